//! The agent: in the target, it runs one function or state when told.

use std::cell::RefCell;
use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Write};

use anyhow::{Result, anyhow, bail};

use super::protocol::{self, FromAgent, Need, Reply, Request, Supplied, ToAgent, no_file_data};
use crate::data::Map;
use crate::dispatch::CATALOG;
use crate::dispatch::frames::AGENT_MARKER;
use crate::engine::{Host, LocalHost, Supplier, Template};
use crate::tree::{Entry, Sha256};

struct Agent<'a> {
    host: LocalHost<'a>,
    input: RefCell<BufReader<File>>,
    output: RefCell<BufWriter<File>>,
}

pub fn run(input: File, mut output: File) -> Result<()> {
    let _busy = super::become_busy();
    output.write_all(AGENT_MARKER)?;
    let mut input = BufReader::new(input);
    if input.fill_buf()?.is_empty() {
        // The controller never started. Its own complaint is the one to show.
        return Ok(());
    }
    let ToAgent::Hello(config, own_modules) = protocol::receive(&mut input, no_file_data)? else {
        bail!("the controller did not begin with its greeting");
    };
    let agent = Agent {
        host: LocalHost::new(&config, &CATALOG, &own_modules),
        input: RefCell::new(input),
        output: RefCell::new(BufWriter::new(output)),
    };
    // The end of the stream is noticed only here, so a running state always finishes.
    while let Ok(ToAgent::Request(request)) = agent.receive(no_file_data) {
        agent.serve(request)?;
    }
    Ok(())
}

impl Agent<'_> {
    fn receive(&self, on_file_data: impl FnMut(&[u8]) -> Result<()>) -> Result<ToAgent> {
        protocol::receive(&mut *self.input.borrow_mut(), on_file_data)
    }

    fn send(&self, message: &FromAgent) -> Result<()> {
        protocol::send(&mut *self.output.borrow_mut(), message)
    }

    fn serve(&self, request: Request) -> Result<()> {
        let reply = match request {
            Request::Grains => self.host.grains().map(Reply::Grains),
            Request::Call(mut call) => {
                CATALOG.default_to_shell(&call.name, &mut call.args);
                self.host.call_function(&call, self).map(Reply::Returned)
            }
            Request::Run(call) => self.host.run_state(&call, self).map(Reply::Outcome),
            Request::Inventory(kind, function) => self
                .host
                .inventory(kind, &function, self)
                .map(Reply::Inventory),
        };
        self.send(&FromAgent::Reply(reply.map_err(Into::into)))
    }

    fn ask(&self, need: Need) -> Result<Supplied> {
        self.ask_with_data(need, no_file_data)
    }

    fn ask_with_data(
        &self,
        need: Need,
        mut on_file_data: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<Supplied> {
        self.send(&FromAgent::Need(need))?;
        loop {
            match self.receive(&mut on_file_data)? {
                ToAgent::Supplied(supplied) => return Ok(supplied?),
                ToAgent::Request(request) => self.serve(request)?,
                ToAgent::Hello(..) => return Err(out_of_turn()),
            }
        }
    }
}

fn out_of_turn() -> anyhow::Error {
    anyhow!("the controller answered out of turn")
}

impl Supplier for Agent<'_> {
    fn stat(&self, url: &str) -> Result<Option<Entry>> {
        match self.ask(Need::Stat(url.to_owned()))? {
            Supplied::Stat(entry) => Ok(entry),
            _ => Err(out_of_turn()),
        }
    }

    fn list(&self, url: &str) -> Result<Vec<Entry>> {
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

    fn report_progress(&self, percent: f32) {
        // A lost stream must not disturb the running state.
        let _ = self.send(&FromAgent::Progress(percent));
    }
}
