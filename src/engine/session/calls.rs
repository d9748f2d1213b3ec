//! Calling a function, on the controller or on the host.

use anyhow::{Result, bail};

use super::Session;
use crate::data::{Args, Map, Value, secrets};
use crate::engine::{Answer, DeclaredFiles, Execution, FunctionBody, FunctionCall};
use crate::extensions::{Inventory, ModuleKind};
use crate::render::{Environment, hearing};
use crate::system::Mode;

/// The failures of a call that have exit codes of their own.
#[derive(Debug, thiserror::Error)]
pub enum CallError {
    #[error("'{0}' is not available.")]
    Unavailable(String),
    #[error("Passed invalid arguments: {0}.")]
    InvalidArguments(String),
}

impl Session<'_> {
    /// Runs the function of a command line.
    pub fn execute(&self, name: &str, mut args: Args) -> Result<Execution> {
        self.catalog().default_to_shell(name, &mut args);
        if name.starts_with("state.") {
            self.check_own_modules()?;
        }
        self.invoke(name, args)
    }

    /// Like [`Environment::call`], with the exit code and the typed report.
    pub fn invoke(&self, name: &str, args: Args) -> Result<Execution> {
        let tell = |value: &Value| self.observer().function_handled(name, value);
        (args.positional.iter().chain(args.keyword.values())).for_each(tell);
        let execution = self.run_tracing_secrets(name, args)?;
        if let Answer::Value(value) = &execution.answer {
            tell(value);
        }
        Ok(execution)
    }

    fn run_tracing_secrets(&self, name: &str, args: Args) -> Result<Execution> {
        let note: fn(&str, &dyn Fn() -> Vec<String>) = match name.split('.').next() {
            _ if !secrets::are_any_known() => return self.run_function(name, args),
            Some("hashutil" | "random") => |source, made| secrets::note_derived(source, made),
            Some(module) if module == "cmd" || self.catalog().function(name).is_none() => {
                |source, made| secrets::note_output(source, made)
            }
            _ => return self.run_function(name, args),
        };
        let given = args.positional.iter().chain(args.keyword.values());
        let given = Vec::from_iter(given.flat_map(texts_in)).join(" ");
        let execution = self.run_function(name, args)?;
        // A failure's text is its cause.
        if let (Answer::Value(value), 0) = (&execution.answer, execution.retcode) {
            note(&given, &|| texts_in(value));
        }
        Ok(execution)
    }

    fn run_function(&self, name: &str, args: Args) -> Result<Execution> {
        let inner = self.under(self.context.inside_call_of(name)?);
        let built_in = self.catalog().function(name);
        let own = self.inventory(ModuleKind::Modules, name, built_in.is_some())?;
        if own.find(name)?.is_some() {
            self.repeatability().doubt();
            return inner.call_own(name, args);
        }
        let Some(function) = built_in else {
            if let Some(reason) = own.refusal.as_deref().or(self.own_modules().fault()) {
                tracing::warn!("{reason}");
            }
            bail!(CallError::Unavailable(name.to_owned()));
        };
        self.repeatability().note_function(name, function.body);
        match (name.split('.').next(), function.body) {
            (Some("top" | "saltutil"), FunctionBody::Controller(_)) => {
                self.admit_to_this_machine(name)?
            }
            (Some("cp" | "slsutil"), FunctionBody::Controller(_)) => {
                let given = args.positional.iter().chain(args.keyword.values());
                let urls = given
                    .filter_map(Value::as_str)
                    .filter(|it| it.starts_with("salt://"));
                urls.for_each(hearing::note_path);
            }
            _ => {}
        }
        match function.body {
            FunctionBody::Anywhere(body) => body(&inner, &function.bind(args)?).map(Into::into),
            FunctionBody::Controller(body) => body(&inner, &function.bind(args)?).map(Into::into),
            FunctionBody::Reporting(body) => body(&inner, &function.bind(args)?),
            FunctionBody::Host(_) | FunctionBody::Changing(_) => {
                let params = function.bind(args.clone())?;
                let saltenv = self.context.saltenv();
                let supplier = DeclaredFiles::of_function(&inner, saltenv, &params.named)
                    .if_it_reads_sources(function);
                inner.call_on_host(name, args, self.mode(), &supplier)
            }
        }
    }

    /// Without a module or its grains other states would run, so none does.
    fn check_own_modules(&self) -> Result<()> {
        if let Some(fault) = self.own_modules().fault() {
            bail!("{fault}");
        }
        if self.own_modules().has(ModuleKind::Grains) {
            self.repeatability().doubt();
            self.grains()?;
        }
        Ok(())
    }

    /// What the user's modules have in the place of `function`; all they have, if that is empty.
    /// The host is asked only if their text leaves room for it.
    pub fn inventory(
        &self,
        kind: ModuleKind,
        function: &str,
        is_built_in: bool,
    ) -> Result<Inventory> {
        let sources = self.own_modules();
        let is_possible = match function {
            "" => sources.has(kind),
            _ => sources.may_define(kind, function, is_built_in),
        };
        // Or the target could have any of them sent to it.
        if !is_possible || self.is_targets_text {
            return Ok(Inventory::default());
        }
        let no_arguments = Map::new();
        let supplier = DeclaredFiles::of_function(self, "base", &no_arguments);
        self.host().inventory(kind, function, &supplier)
    }

    fn call_on_host(
        &self,
        name: &str,
        args: Args,
        mode: Mode,
        supplier: &DeclaredFiles,
    ) -> Result<Execution> {
        let call = FunctionCall {
            name: name.to_owned(),
            args,
            mode,
            umask: self.context.umask(),
            runas: self.context.user().map(str::to_owned),
        };
        let returned = self.host().call_function(&call, supplier)?;
        for warning in &returned.warnings {
            self.observer().warning(warning);
        }
        if name.starts_with("grains.") {
            self.forget_grains();
        }
        Ok(Execution {
            answer: Answer::Value(returned.value),
            retcode: returned.retcode,
        })
    }

    fn call_own(&self, name: &str, args: Args) -> Result<Execution> {
        let mut arguments = args.keyword.clone();
        arguments.insert("*args", args.positional.clone());
        let saltenv = self.context.saltenv();
        let supplier = DeclaredFiles::of_function(self, saltenv, &arguments)
            .for_own(ModuleKind::Modules, name);
        let returned = self.call_on_host(name, args, self.context.mode_asked(), &supplier);
        if self.own_modules().mention("grains.") {
            self.forget_grains();
        }
        returned
    }
}

fn texts_in(value: &Value) -> Vec<String> {
    match value {
        Value::Str(text) => vec![text.to_string()],
        Value::Bytes(bytes) => vec![String::from_utf8_lossy(bytes).into_owned()],
        Value::List(items) => items.iter().flat_map(texts_in).collect(),
        Value::Map(map) => map.values().flat_map(texts_in).collect(),
        _ => Vec::new(),
    }
}
