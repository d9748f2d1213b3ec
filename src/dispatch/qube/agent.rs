//! The agent: in the target, it runs one function or state when told.

use std::cell::{Cell, RefCell};
use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Write};

use anyhow::{Result, anyhow, bail};
use tempfile::TempDir;

use super::busy::Busy;
use super::protocol::{
    self, AnswersAhead, FromAgent, Greeting, Need, Reply, Request, Supplied, ToAgent, no_file_data,
};
use super::target_host::TargetHost;
use super::wire::MAX_MESSAGE;
use crate::data::{Map, Value};
use crate::dispatch::CATALOG;
use crate::dispatch::frames::AGENT_MARKER;
use crate::engine::{Host, LocalHost, Supplier, Template};
use crate::system::process::activity;
use crate::system::scratch;
use crate::tree::{Config, RootEntry, Sha256};

struct Agent<'a> {
    host: TargetHost<'a>,
    /// A state asked for something, and the stream was gone.
    has_starved: Cell<bool>,
    /// Of the request that is being served.
    answers: RefCell<AnswersAhead>,
    input: RefCell<BufReader<File>>,
    output: RefCell<BufWriter<File>>,
}

pub fn run(input: File, mut output: File, leaves_nothing: bool) -> Result<()> {
    let busy = Busy::begin().leaving_nothing(leaves_nothing);
    output.write_all(AGENT_MARKER)?;
    let mut input = BufReader::new(input);
    if input.fill_buf()?.is_empty() {
        // The controller never started. Its own complaint is the one to show.
        return Ok(());
    }
    let ToAgent::Hello(greeting) = protocol::receive(&mut input, no_file_data)? else {
        bail!("the controller did not begin with its greeting");
    };
    let Greeting {
        mut config,
        own_modules,
        boot_limit,
        is_debugging,
    } = *greeting;
    super::diagnostics::set_debugging(is_debugging);
    let _cache = leaves_nothing
        .then(|| cache_in_scratch(&mut config))
        .transpose()?;
    let agent = Agent {
        host: TargetHost::new(LocalHost::new(&config, &CATALOG, &own_modules), boot_limit),
        has_starved: Cell::new(false),
        answers: RefCell::default(),
        input: RefCell::new(input),
        output: RefCell::new(BufWriter::new(output)),
    };
    // A lost stream must not disturb the running state.
    let pass_on = |line: &str| drop(agent.send(&FromAgent::Activity(line.to_owned())));
    // The end of the stream is noticed only here, so a running state always finishes.
    while let Ok(ToAgent::Request(request)) = agent.receive(no_file_data) {
        if activity::heard_by(&pass_on, || agent.serve(request)).is_err() {
            break;
        }
    }
    if !agent.has_starved.get() {
        busy.end_in_order();
    }
    Ok(())
}

/// Downloads and the user's modules then go when the run ends.
fn cache_in_scratch(config: &mut Config) -> Result<TempDir> {
    // Not /tmp by choice, since that is often memory.
    let cache = scratch::directory_in("/var/tmp").or_else(|_| scratch::directory())?;
    let path = cache.path().display();
    config.opts.insert("cachedir", path.to_string());
    config
        .opts
        .insert("extension_modules", format!("{path}/extmods"));
    Ok(cache)
}

impl Agent<'_> {
    fn receive(&self, mut on_file_data: impl FnMut(&[u8]) -> Result<()>) -> Result<ToAgent> {
        loop {
            match protocol::receive(&mut *self.input.borrow_mut(), &mut on_file_data)? {
                ToAgent::Modules(more) => self.host.add_own_modules(more),
                message => return Ok(message),
            }
        }
    }

    fn send(&self, message: &FromAgent) -> Result<()> {
        protocol::send(&mut *self.output.borrow_mut(), message)
    }

    fn serve(&self, request: Request) -> Result<()> {
        let outer_answers = self.answers.take();
        let reply = match request {
            Request::Grains => self.host.grains().map(Reply::Grains),
            Request::Call(mut call) => {
                CATALOG.default_to_shell(&call.name, &mut call.args);
                self.host.call_function(&call, self).map(Reply::Returned)
            }
            Request::Run(call) => self.host.run_state(&call, self).map(Reply::Outcome),
            Request::RunPrepared(call, answers) => {
                self.answers.replace(answers);
                self.host.run_state(&call, self).map(Reply::Outcome)
            }
            Request::Inventory(kind, function) => self
                .host
                .inventory(kind, &function, self)
                .map(Reply::Inventory),
        };
        self.answers.replace(outer_answers);
        let reply = FromAgent::Reply(reply.map_err(Into::into));
        self.send(&reply).or_else(|error| {
            if !error.is::<protocol::TooLarge>() {
                return Err(error);
            }
            let cause = anyhow!(
                "it ran, but its result is over the limit of {} MiB",
                MAX_MESSAGE >> 20
            );
            self.send(&FromAgent::Reply(Err(cause.into())))
        })
    }

    fn ask(&self, need: Need) -> Result<Supplied> {
        self.ask_with_data(need, no_file_data)
    }

    fn ask_with_data(
        &self,
        need: Need,
        mut on_file_data: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<Supplied> {
        if let Some(answer) = self.answers.borrow().to(&need) {
            return Ok(answer?);
        }
        let starve = |error: &anyhow::Error| {
            if !error.is::<protocol::TooLarge>() {
                self.has_starved.set(true);
            }
        };
        self.send(&FromAgent::Need(need)).inspect_err(starve)?;
        loop {
            match self.receive(&mut on_file_data).inspect_err(starve)? {
                ToAgent::Supplied(supplied) => return Ok(supplied?),
                ToAgent::Request(request) => self.serve(request).inspect_err(starve)?,
                ToAgent::Hello(..) | ToAgent::Modules(_) => return Err(out_of_turn()),
            }
        }
    }
}

fn out_of_turn() -> anyhow::Error {
    anyhow!("the controller answered out of turn")
}

impl Supplier for Agent<'_> {
    fn stat(&self, url: &str) -> Result<Option<RootEntry>> {
        match self.ask(Need::Stat(url.to_owned()))? {
            Supplied::Stat(entry) => Ok(entry),
            _ => Err(out_of_turn()),
        }
    }

    fn list(&self, url: &str) -> Result<Vec<RootEntry>> {
        match self.ask(Need::List(url.to_owned()))? {
            Supplied::List(entries) => Ok(entries),
            _ => Err(out_of_turn()),
        }
    }

    fn fetch(&self, url: &str, sink: &mut dyn Write) -> Result<()> {
        // After a failed write the rest is still read, or the next state would find it.
        let mut written = Ok(());
        let supplied = self.ask_with_data(Need::Fetch(url.to_owned()), |data| {
            if written.is_ok() {
                written = sink.write_all(data);
            }
            Ok(())
        })?;
        match supplied {
            Supplied::Fetched => Ok(written?),
            Supplied::Contents(bytes) => Ok(sink.write_all(&bytes)?),
            _ => Err(out_of_turn()),
        }
    }

    fn digest(&self, url: &str) -> Result<Sha256> {
        match self.ask(Need::Digest(url.to_owned()))? {
            Supplied::Digest(digest) => Ok(digest),
            _ => Err(out_of_turn()),
        }
    }

    fn render(&self, template: &Template, variables: &Map) -> Result<String> {
        match self.ask(Need::Render(template.clone(), variables.clone()))? {
            Supplied::Rendered(text) => Ok(text),
            _ => Err(out_of_turn()),
        }
    }

    fn pillar(&self) -> Result<Map> {
        match self.ask(Need::Pillar)? {
            Supplied::Pillar(pillar) => Ok(pillar),
            _ => Err(out_of_turn()),
        }
    }

    fn pillar_value(&self, key: &str, delimiter: &str) -> Result<Option<Value>> {
        match self.ask(Need::PillarValue(key.to_owned(), delimiter.to_owned()))? {
            Supplied::PillarValue(value) => Ok(value),
            _ => Err(out_of_turn()),
        }
    }

    fn report_progress(&self, percent: f32) {
        // A lost stream must not disturb the running state.
        let _ = self.send(&FromAgent::Progress(percent));
    }
}
