//! A user's own modules on their host: what they are given, and what they may call.

use std::io::Write;

use anyhow::{Result, bail};

use super::{
    CallError, LocalHost, Machine, Outcome, StateBody, StateCall, Status, Supplier, Template,
};
use crate::data::{Args, Map, Value};
use crate::extensions::{Inventory, ModuleKind, Services, Sources};
use crate::map;
use crate::render::Environment;
use crate::tree::{self, RootEntry, Sha256};

/// Serves the modules that one function or state uses.
struct Bridge<'a> {
    machine: &'a Machine<'a>,
    state: Option<&'a StateCall>,
}

/// Serves the `_grains` modules, which run before there is a pillar or anything to call.
struct GrainsBridge<'a> {
    host: &'a LocalHost<'a>,
    core: &'a Map,
}

impl Machine<'_> {
    pub(super) fn inventory(&self, kind: ModuleKind, function: &str) -> Inventory {
        let bridge = Bridge {
            machine: self,
            state: None,
        };
        self.host.python.inventory(kind, function, &bridge)
    }

    pub(super) fn is_users_own(
        &self,
        kind: ModuleKind,
        name: &str,
        is_built_in: bool,
    ) -> Result<bool> {
        let is_possible = self
            .host
            .python
            .sources()
            .may_define(kind, name, is_built_in);
        Ok(is_possible && self.inventory(kind, name).find(name)?.is_some())
    }

    pub(super) fn call_own(&self, name: &str, args: Args) -> Result<Value> {
        let bridge = Bridge {
            machine: self,
            state: None,
        };
        let reply = self.host.python.call(name, args, &bridge)?;
        if let Some(cause) = reply.get("invalid") {
            bail!(CallError::InvalidArguments(cause.to_string()));
        }
        let retcode = reply.get("retcode").and_then(Value::as_int).unwrap_or(0);
        self.set_retcode(i32::try_from(retcode).unwrap_or(1));
        Ok(reply.get("value").cloned().unwrap_or_default())
    }

    pub(super) fn run_own_state(&self, call: &StateCall) -> Result<Outcome> {
        let (module, fun) = call.function.split_once('.').unwrap_or_default();
        let mut arguments = map! { "name" => &call.name };
        arguments.extend(&call.params.named);
        let mut function = call.function.clone();
        if call.is_watch_reaction {
            function = format!("{module}.mod_watch");
            arguments.insert("sfun", fun);
        }
        let low = map! {
            "state" => module, "fun" => fun, "__id__" => &call.id, "__sls__" => &call.sls,
            "__env__" => &call.saltenv,
        };
        let state = map! {
            "function" => function, "arguments" => arguments, "low" => low, "test" => self.permit().is_none(),
            "umask" => call.umask,
        };
        let bridge = Bridge {
            machine: self,
            state: Some(call),
        };
        Ok(outcome_of(&self.host.python.run_state(state, &bridge)?))
    }
}

impl LocalHost<'_> {
    /// A target gets each module when it first needs it.
    pub fn add_own_modules(&self, more: Sources) {
        self.python.add(more);
    }

    /// Static grains win over a module's, and those over the core grains.
    pub(super) fn add_own_grains(&self, grains: &mut Map) -> Result<()> {
        if self.python.sources().has(ModuleKind::Grains) {
            let bridge = GrainsBridge {
                host: self,
                core: grains,
            };
            let own = self.python.grains(&bridge)?;
            grains.extend(own);
            tree::grains::add_static(self.config, grains)?;
        }
        Ok(())
    }

    fn built_in(&self, kind: ModuleKind) -> Vec<&'static str> {
        match kind {
            ModuleKind::States => self.catalog.all_states().map(|state| state.name).collect(),
            _ => self
                .catalog
                .all_functions()
                .map(|found| found.name)
                .collect(),
        }
    }
}

fn outcome_of(returned: &Value) -> Outcome {
    let field = |key| returned.get(key).unwrap_or(&Value::Null);
    let warnings = field("warnings").as_list().unwrap_or_default();
    Outcome {
        status: match returned.get("result") {
            Some(Value::Bool(true)) => Status::Succeeded,
            Some(Value::Null) => Status::WouldChange,
            _ => Status::Failed,
        },
        comment: field("comment").to_string(),
        changes: field("changes").as_map().cloned().unwrap_or_default(),
        warnings: warnings.iter().map(Value::to_string).collect(),
        name: returned.get("name").cloned(),
        ..Outcome::unchanged("")
    }
}

impl Services for Bridge<'_> {
    fn globals(&self) -> Result<Map> {
        let machine = self.machine;
        let mention = |word| machine.host.python.sources().mention(word);
        let mut globals = map! { "__opts__" => Map::clone(&machine.opts()) };
        // A target gets its pillar only when something there reads it.
        if mention("__pillar__") {
            globals.insert("__pillar__", Map::clone(&*machine.pillar()?));
        }
        if mention("__grains__") {
            globals.insert("__grains__", Map::clone(&*machine.grains()?));
        }
        Ok(globals)
    }

    fn built_in(&self, kind: ModuleKind) -> Vec<&'static str> {
        self.machine.host.built_in(kind)
    }

    fn call(&self, kind: ModuleKind, function: &str, args: Args) -> Result<Value> {
        let supplier = WithVariables::of(self.machine.supplier(), &args.keyword);
        let machine = self.machine.supplied_by(&supplier);
        match (kind, self.state) {
            (ModuleKind::States, Some(outer)) => {
                run_built_in_state(&machine, outer, function, args)
            }
            (ModuleKind::States, None) => {
                bail!("'{function}' can be called only by a running state")
            }
            _ => machine.call_built_in(function, args),
        }
    }
}

fn run_built_in_state(
    machine: &Machine,
    outer: &StateCall,
    function: &str,
    args: Args,
) -> Result<Value> {
    let Some(state) = machine.host.catalog.state(function) else {
        bail!(CallError::Unavailable(function.to_owned()));
    };
    if let StateBody::Controller(_) = state.body {
        bail!("'{function}' is part of the engine, so a module cannot call it");
    }
    let mut named = args.keyword;
    let name = match (&args.positional[..], named.remove("name")) {
        ([name], None) => name.to_string(),
        ([], Some(name)) => name.to_string(),
        _ => bail!("'{function}' takes a name, and its other arguments by keyword"),
    };
    let is_given = |argument: &&str| named.get(argument).is_some_and(|value| !value.is_null());
    if let Some(argument) = state.refused().into_iter().find(is_given) {
        bail!("The argument '{argument}' of {function} is not supported");
    }
    let call = StateCall {
        function: function.to_owned(),
        name,
        params: named.into(),
        is_watch_reaction: false,
        ..outer.clone()
    };
    let outcome = machine.run_built_in_state(&call);
    let mut returned = map! {
        "name" => outcome.name.unwrap_or(call.name.into()),
        "result" => outcome.status.to_value(),
        "changes" => outcome.changes,
        "comment" => outcome.comment,
    };
    if !outcome.warnings.is_empty() {
        returned.insert("warnings", outcome.warnings);
    }
    Ok(returned.into())
}

impl Services for GrainsBridge<'_> {
    fn globals(&self) -> Result<Map> {
        Ok(map! { "__opts__" => self.host.config.opts.clone(), "__grains__" => self.core.clone() })
    }

    fn built_in(&self, kind: ModuleKind) -> Vec<&'static str> {
        self.host.built_in(kind)
    }

    fn call(&self, _: ModuleKind, function: &str, _: Args) -> Result<Value> {
        bail!("'{function}' cannot be called while grains are collected")
    }
}

/// The controller has not seen the `defaults` and `context` that a module passes to a template.
struct WithVariables<'a> {
    inner: &'a dyn Supplier,
    variables: Map,
}

impl<'a> WithVariables<'a> {
    fn of(inner: &'a dyn Supplier, arguments: &Map) -> Self {
        let given = ["defaults", "context"].map(|name| arguments.get(name)?.as_map());
        Self {
            inner,
            variables: given.into_iter().flatten().flatten().collect(),
        }
    }
}

impl Supplier for WithVariables<'_> {
    fn stat(&self, url: &str) -> Result<Option<RootEntry>> {
        self.inner.stat(url)
    }

    fn list(&self, url: &str) -> Result<Vec<RootEntry>> {
        self.inner.list(url)
    }

    fn fetch(&self, url: &str, sink: &mut dyn Write) -> Result<()> {
        self.inner.fetch(url, sink)
    }

    fn digest(&self, url: &str) -> Result<Sha256> {
        self.inner.digest(url)
    }

    fn render(&self, template: &Template, variables: &Map) -> Result<String> {
        let all = variables.iter().chain(&self.variables).collect();
        self.inner.render(template, &all)
    }

    fn pillar(&self) -> Result<Map> {
        self.inner.pillar()
    }

    fn report_progress(&self, percent: f32) {
        self.inner.report_progress(percent);
    }
}
