//! Asks `runner.py` to load and call a user's modules, and answers what they ask in turn.

use std::cell::{Ref, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

use anyhow::{Context, Result, anyhow, bail};
use serde::{Deserialize, Serialize};

use super::process::Process;
use super::sources::module_of;
use super::{ModuleKind, Sources};
use crate::data::{Args, Map, Value};

/// A function of a user's module.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Definition {
    /// `module.function`
    pub name: String,
    pub parameters: Vec<String>,
    pub doc: String,
}

/// What a user's files provide under one module name, or under all.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Inventory {
    pub definitions: Vec<Definition>,
    /// Why a file of that name could not be loaded.
    pub fault: Option<String>,
    /// What the `__virtual__` of a file of that name gave as its reason not to load.
    pub refusal: Option<String>,
}

impl Inventory {
    pub fn get(&self, function: &str) -> Option<&Definition> {
        self.definitions.iter().find(|found| found.name == function)
    }

    /// `None` when the function is not the user's. A module that cannot be loaded is an error,
    /// or the built-in function that it was to replace would run in its place.
    pub fn find(&self, function: &str) -> Result<Option<&Definition>> {
        match (self.get(function), &self.fault) {
            (None, Some(fault)) => bail!("{fault}"),
            (found, _) => Ok(found),
        }
    }
}

/// What a running module can reach besides the user's other modules.
pub trait Services {
    /// `__opts__`, `__grains__` and `__pillar__`, by these names.
    fn globals(&self) -> Result<Map>;
    fn built_in(&self, kind: ModuleKind) -> Vec<&'static str>;
    fn call(&self, kind: ModuleKind, function: &str, args: Args) -> Result<Value>;
}

pub struct Interpreter {
    sources: RefCell<Sources>,
    process: RefCell<Option<Rc<Process>>>,
    loaded: RefCell<HashMap<(ModuleKind, String), Inventory>>,
}

impl Interpreter {
    pub fn new(sources: &Sources) -> Self {
        Self {
            sources: RefCell::new(sources.clone()),
            process: RefCell::default(),
            loaded: RefCell::default(),
        }
    }

    /// Not to be held while a module runs, since more may arrive meanwhile.
    pub fn sources(&self) -> Ref<'_, Sources> {
        self.sources.borrow()
    }

    pub fn add(&self, more: Sources) {
        let new = self.sources.borrow_mut().absorb(more);
        let Some(process) = self.process.borrow().clone() else {
            return;
        };
        let request = vec!["add".into(), Map::new().into(), new.to_value()];
        if process
            .send(&Value::List(request))
            .and_then(|()| process.receive())
            .is_err()
        {
            // The next one starts with them all.
            self.process.take();
        }
    }

    /// Loads what could define `function`; everything, if that is empty. A module that did not
    /// load is tried again the next time, since a state may have installed what it lacked.
    pub fn inventory(
        &self,
        kind: ModuleKind,
        function: &str,
        services: &dyn Services,
    ) -> Inventory {
        let key = (kind, module_of(function).to_owned());
        if let Some(known) = self.loaded.borrow().get(&key)
            && known.get(function).is_some()
        {
            return known.clone();
        }
        let request = vec!["load".into(), kind.name().into(), function.into()];
        let inventory = self.request(request, services).map_or_else(
            |error| Inventory {
                fault: Some(format!(
                    "cannot load {}: {error:#}",
                    self.sources().origins(kind)
                )),
                ..Inventory::default()
            },
            |reply| read_inventory(&reply),
        );
        self.loaded.borrow_mut().insert(key, inventory.clone());
        inventory
    }

    /// A mapping with the function's `value` and `retcode`, or with why the arguments are `invalid`.
    pub fn call(&self, function: &str, args: Args, services: &dyn Services) -> Result<Value> {
        let (positional, keyword) = (args.positional.into(), args.keyword.into());
        let request = vec!["call".into(), function.into(), positional, keyword];
        self.request(request, services)
    }

    /// The state's own return value, checked. `runner.py` says what `state` holds.
    pub fn run_state(&self, state: Map, services: &dyn Services) -> Result<Value> {
        self.request(vec!["state".into(), state.into()], services)
    }

    /// What the `_grains` modules add.
    pub fn grains(&self, services: &dyn Services) -> Result<Map> {
        let process = self.process(services);
        process.with_context(|| {
            format!("cannot run {}", self.sources().origins(ModuleKind::Grains))
        })?;
        match self.request(vec!["grains".into()], services)? {
            Value::Map(grains) => Ok(grains),
            _ => bail!("python3 sent no grains"),
        }
    }

    fn process(&self, services: &dyn Services) -> Result<Rc<Process>> {
        if let Some(running) = self.process.borrow().clone() {
            return Ok(running);
        }
        let process = Rc::new(Process::start()?);
        let built_in = |kind| services.built_in(kind).into();
        let opening = [
            self.sources().to_value(),
            built_in(ModuleKind::Modules),
            built_in(ModuleKind::States),
        ];
        process.send(&Value::List(opening.into()))?;
        self.process.replace(Some(process.clone()));
        Ok(process)
    }

    pub(super) fn request(
        &self,
        mut request: Vec<Value>,
        services: &dyn Services,
    ) -> Result<Value> {
        request.insert(1, services.globals()?.into());
        let process = self.process(services)?;
        // The next request gets a new process: one module's crash does not fail the others.
        let reply = exchange(&process, request, services).inspect_err(|_| {
            self.process.take();
        });
        reply?.map_err(|cause| anyhow!(cause))
    }
}

/// The outer error is the process's, the inner one the request's.
fn exchange(
    process: &Process,
    request: Vec<Value>,
    services: &dyn Services,
) -> Result<Result<Value, String>> {
    process.send(&Value::List(request))?;
    loop {
        let mut message = process.receive()?.into_iter();
        let mut next = || message.next().unwrap_or_default();
        let kind = match next().as_str() {
            Some("ok") => return Ok(Ok(next())),
            Some("error") => return Ok(Err(next().to_string())),
            Some("modules") => ModuleKind::Modules,
            Some("states") => ModuleKind::States,
            _ => bail!("python3 spoke out of turn"),
        };
        let (Value::Str(function), Value::List(positional), Value::Map(keyword)) =
            (next(), next(), next())
        else {
            bail!("python3 sent a malformed call");
        };
        let args = Args {
            positional,
            keyword,
        };
        process.send(&match services.call(kind, &function, args) {
            Ok(value) => vec!["ok".into(), value].into(),
            Err(error) => vec!["error".to_owned(), format!("{error:#}")].into(),
        })?;
    }
}

fn read_inventory(reply: &Value) -> Inventory {
    let text = |value: &Value, key| value.get(key)?.as_str().map(str::to_owned);
    fn list<'v>(value: &'v Value, key: &str) -> impl Iterator<Item = &'v Value> + use<'v> {
        value
            .get(key)
            .and_then(Value::as_list)
            .into_iter()
            .flatten()
    }
    let definition = |found: &Value| Definition {
        name: text(found, "name").unwrap_or_default(),
        parameters: list(found, "parameters").map(Value::to_string).collect(),
        doc: text(found, "doc").unwrap_or_default(),
    };
    Inventory {
        definitions: list(reply, "definitions").map(definition).collect(),
        fault: text(reply, "fault"),
        refusal: text(reply, "refusal"),
    }
}
