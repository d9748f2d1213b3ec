//! The target as a controller sees it. The target may be hostile.

use std::cell::{Cell, RefCell};
use std::io::{self, BufWriter, Read, Write};

use anyhow::{Context, Result, anyhow, bail};

use super::protocol::{
    self, AnswersAhead, FromAgent, Greeting, Need, RemoteError, Reply, Request, Supplied, ToAgent,
    no_file_data,
};
use super::uplink::{Relay, Uplink};
use super::wire;
use crate::data::{Map, Value};
use crate::dispatch::CATALOG;
use crate::dispatch::frames::{AGENT_MARKER, MAX_NOISE};
use crate::dispatch::orders::Briefing;
use crate::engine::{FunctionCall, Host, Outcome, Returned, StateCall, Supplier};
use crate::extensions::{Inventory, ModuleKind, Sources};
use crate::system::process::activity;

/// How deep templates and the functions that they call may nest.
const MAX_NESTED_REQUESTS: usize = 16;

pub struct RemoteHost<'a> {
    uplink: &'a Uplink,
    own_modules: &'a Sources,
    /// Those of them that the target has.
    sent_modules: RefCell<Sources>,
    depth: Cell<usize>,
    /// Why the stream can no longer be used. A template or a requisite may swallow an error, so
    /// the verdict looks here too.
    loss: RefCell<Option<String>>,
}

impl<'a> RemoteHost<'a> {
    pub fn greet(
        uplink: &'a Uplink,
        briefing: &Briefing,
        own_modules: &'a Sources,
    ) -> Result<Self> {
        skip_to_marker(uplink.relay()).context("the agent did not start in the target")?;
        let for_grains = own_modules.needed_for(ModuleKind::Grains, "", false);
        let host = Self {
            uplink,
            own_modules,
            sent_modules: RefCell::new(for_grains.clone()),
            depth: Cell::new(0),
            loss: RefCell::default(),
        };
        host.send(&ToAgent::Hello(Box::new(Greeting {
            config: briefing.config.clone(),
            own_modules: for_grains,
            boot_limit: briefing.boot_limit,
            is_debugging: briefing.is_debugging,
        })))?;
        Ok(host)
    }

    pub fn loss(&self) -> Option<String> {
        self.loss.borrow().clone()
    }

    fn lose(&self, cause: &anyhow::Error) -> anyhow::Error {
        let mut loss = self.loss.borrow_mut();
        anyhow!(
            loss.get_or_insert_with(|| format!("lost the target: {cause:#}"))
                .clone()
        )
    }

    fn wrong_reply(&self) -> anyhow::Error {
        self.lose(&anyhow!("it answered another question"))
    }

    fn send(&self, message: &ToAgent) -> Result<()> {
        protocol::send(&mut BufWriter::new(self.uplink.relay()), message)
    }

    fn request(&self, request: Request, supplier: Option<&dyn Supplier>) -> Result<Reply> {
        if let Some(loss) = self.loss() {
            bail!(loss);
        }
        if self.depth.get() == MAX_NESTED_REQUESTS {
            bail!("templates and functions call each other over {MAX_NESTED_REQUESTS} deep");
        }
        self.depth.set(self.depth.get() + 1);
        let reply = self.exchange(request, supplier);
        self.depth.set(self.depth.get() - 1);
        Ok(reply.map_err(|cause| self.lose(&cause))??)
    }

    /// What the tree asks of the target decides that, and never the target.
    fn send_modules_for(&self, request: &Request) -> Result<()> {
        let (kind, function) = match request {
            Request::Grains => return Ok(()),
            Request::Call(call) => (ModuleKind::Modules, &call.name),
            Request::Run(call) | Request::RunPrepared(call, _) => {
                (ModuleKind::States, &call.function)
            }
            Request::Inventory(kind, function) => (*kind, function),
        };
        if self.own_modules.is_empty() {
            return Ok(());
        }
        let is_built_in = match kind {
            ModuleKind::States => CATALOG.state(function).is_some(),
            _ => CATALOG.function(function).is_some(),
        };
        let needed = self.own_modules.needed_for(kind, function, is_built_in);
        let new = self.sent_modules.borrow_mut().absorb(needed);
        match new.is_empty() {
            true => Ok(()),
            false => self.send(&ToAgent::Modules(new)),
        }
    }

    /// The outer error is the stream's, the inner one the request's.
    fn exchange(
        &self,
        request: Request,
        supplier: Option<&dyn Supplier>,
    ) -> Result<Result<Reply, RemoteError>> {
        self.send_modules_for(&request)?;
        self.send(&ToAgent::Request(request))?;
        loop {
            match (
                protocol::receive(&mut self.uplink.relay(), no_file_data)?,
                supplier,
            ) {
                (FromAgent::Reply(reply), _) => return Ok(reply),
                (FromAgent::Progress(percent), Some(supplier)) => supplier.report_progress(percent),
                (FromAgent::Activity(untrusted_line), _) => activity::tell(&untrusted_line),
                (FromAgent::Need(need), Some(supplier)) => {
                    let supplied = self.supply(need, supplier).map_err(Into::into);
                    if let Some(loss) = self.loss() {
                        bail!(loss);
                    }
                    self.send(&ToAgent::Supplied(supplied))?;
                }
                (_, None) => bail!("it spoke out of turn"),
            }
        }
    }

    fn supply(&self, untrusted_need: Need, supplier: &dyn Supplier) -> Result<Supplied> {
        tracing::debug!("controller: the running call asks for more");
        // The supplier serves only what the running call declares.
        Ok(match untrusted_need {
            Need::Stat(url) => Supplied::Stat(supplier.stat(&url)?),
            Need::List(url) => Supplied::List(supplier.list(&url)?),
            Need::Digest(url) => Supplied::Digest(supplier.digest(&url)?),
            Need::Render(template, variables) => {
                Supplied::Rendered(supplier.render(&template, &variables)?)
            }
            Need::Pillar => Supplied::Pillar(supplier.pillar()?),
            Need::PillarValue(key, delimiter) => {
                Supplied::PillarValue(supplier.pillar_value(&key, &delimiter)?)
            }
            Need::Fetch(url) => {
                supplier.fetch(&url, &mut FileData(self.uplink.relay()))?;
                Supplied::Fetched
            }
        })
    }
}

impl Host for RemoteHost<'_> {
    fn grains(&self) -> Result<Map> {
        let Reply::Grains(untrusted_grains) = self.request(Request::Grains, None)? else {
            return Err(self.wrong_reply());
        };
        let suspect = untrusted_grains
            .iter()
            .find(|(name, value)| could_inject(name) || could_inject(value));
        if let Some((name, _)) = suspect {
            let name = name.to_string();
            let cause = anyhow!(
                "its grain '{}' holds a control character or a salt:// URL",
                name.escape_default()
            );
            return Err(self.lose(&cause));
        }
        Ok(untrusted_grains)
    }

    fn call_function(&self, call: &FunctionCall, supplier: &dyn Supplier) -> Result<Returned> {
        match self.request(Request::Call(call.clone()), Some(supplier))? {
            Reply::Returned(returned) => Ok(returned),
            _ => Err(self.wrong_reply()),
        }
    }

    fn run_state(&self, call: &StateCall, supplier: &dyn Supplier) -> Result<Outcome> {
        let request = match AnswersAhead::gather(supplier) {
            answers if answers.is_empty() => Request::Run(call.clone()),
            answers => Request::RunPrepared(call.clone(), answers),
        };
        match self.request(request, Some(supplier))? {
            Reply::Outcome(outcome) => Ok(outcome),
            _ => Err(self.wrong_reply()),
        }
    }

    fn inventory(
        &self,
        kind: ModuleKind,
        function: &str,
        supplier: &dyn Supplier,
    ) -> Result<Inventory> {
        match self.request(
            Request::Inventory(kind, function.to_owned()),
            Some(supplier),
        )? {
            Reply::Inventory(inventory) => Ok(inventory),
            _ => Err(self.wrong_reply()),
        }
    }
}

/// Templates paste grains into YAML, where a line break begins a state of the target's choosing
/// and a URL names a file that the state would then be served.
fn could_inject(value: &Value) -> bool {
    let breaks_line = |c: char| c.is_control() || matches!(c, '\u{2028}' | '\u{2029}');
    let is_suspect = |text: &str| text.contains(breaks_line) || text.contains("salt://");
    match value {
        Value::Str(text) => is_suspect(text),
        Value::Bytes(bytes) => is_suspect(&String::from_utf8_lossy(bytes)),
        Value::List(items) => items.iter().any(could_inject),
        Value::Map(map) => map.keys().chain(map.values()).any(could_inject),
        Value::Null | Value::Bool(_) | Value::Int(_) | Value::Float(_) => false,
    }
}

fn skip_to_marker(mut relay: Relay) -> Result<()> {
    let mut seen = Vec::new();
    while !seen.ends_with(AGENT_MARKER) {
        if seen.len() > MAX_NOISE {
            bail!("it printed over {MAX_NOISE} bytes first");
        }
        let mut byte = [0];
        relay.read_exact(&mut byte).map_err(wire::name_the_end)?;
        seen.extend(byte);
    }
    Ok(())
}

/// Sends what is written to it as the content of the file being fetched.
struct FileData<'a>(Relay<'a>);

impl Write for FileData<'_> {
    fn write(&mut self, data: &[u8]) -> io::Result<usize> {
        protocol::send_file_data(&mut self.0, data)?;
        Ok(data.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
