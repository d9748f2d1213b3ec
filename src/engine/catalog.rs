//! How functions and states declare themselves. The docs' tables and `sys.*` come from here.

use anyhow::Result;

use super::{Machine, Outcome, Params, Session, StateCall};
use crate::data::{Args, Value};
use crate::render::{Environment, Returns};

/// An execution function.
pub struct Function {
    /// `module.function`
    pub name: &'static str,
    /// As in Python, without the defaults' values: `key, default=, *rest, **kwargs`.
    pub signature: &'static str,
    pub summary: &'static str,
    pub returns: Returns,
    pub body: FunctionBody,
}

/// Where a function runs, and what it may use there.
#[derive(Clone, Copy)]
pub enum FunctionBody {
    /// Needs only grains, pillar, options or other functions, so it runs where it is called.
    Anywhere(fn(&dyn Environment, &Params) -> Result<Value>),
    /// Needs the roots or the engine. A host cannot call it.
    Controller(fn(&Session, &Params) -> Result<Value>),
    Host(fn(&Machine, &Params) -> Result<Value>),
}

impl Function {
    const fn new(
        name: &'static str,
        signature: &'static str,
        summary: &'static str,
        body: FunctionBody,
    ) -> Self {
        Self {
            name,
            signature,
            summary,
            returns: Returns::Data,
            body,
        }
    }

    pub const fn anywhere(
        name: &'static str,
        signature: &'static str,
        summary: &'static str,
        body: fn(&dyn Environment, &Params) -> Result<Value>,
    ) -> Self {
        Self::new(name, signature, summary, FunctionBody::Anywhere(body))
    }

    pub const fn controller(
        name: &'static str,
        signature: &'static str,
        summary: &'static str,
        body: fn(&Session, &Params) -> Result<Value>,
    ) -> Self {
        Self::new(name, signature, summary, FunctionBody::Controller(body))
    }

    pub const fn host(
        name: &'static str,
        signature: &'static str,
        summary: &'static str,
        body: fn(&Machine, &Params) -> Result<Value>,
    ) -> Self {
        Self::new(name, signature, summary, FunctionBody::Host(body))
    }

    /// The words of its signature, with their `=`, `*` and `**`.
    pub fn parameters(&self) -> impl Iterator<Item = &'static str> + use<> {
        super::params::parameters(self.signature)
    }

    pub const fn returning_status(mut self) -> Self {
        self.returns = Returns::Status;
        self
    }
}

/// A state function.
pub struct State {
    /// `module.function`
    pub name: &'static str,
    pub summary: &'static str,
    /// The arguments that it honours besides `name`, separated by spaces; `**` stands for any.
    /// One that is in neither list is ignored with a warning.
    pub arguments: &'static str,
    /// Arguments that Salt honours and we do not. The state fails and names them.
    pub unsupported: &'static str,
    /// The arguments in neither list are variables of its `source`, if that is a template.
    pub shows_others_to_template: bool,
    pub body: StateBody,
    /// Salt's `mod_watch`.
    pub on_watch: Option<StateBody>,
}

/// An `Err` fails the state, with the error as its comment.
#[derive(Clone, Copy)]
pub enum StateBody {
    Controller(fn(&Session, &StateCall) -> Result<Outcome>),
    Host(fn(&Machine, &StateCall) -> Result<Outcome>),
}

impl State {
    const fn new(
        name: &'static str,
        summary: &'static str,
        arguments: &'static str,
        body: StateBody,
    ) -> Self {
        Self {
            name,
            summary,
            arguments,
            unsupported: "",
            shows_others_to_template: false,
            body,
            on_watch: None,
        }
    }

    pub const fn host(
        name: &'static str,
        summary: &'static str,
        arguments: &'static str,
        body: fn(&Machine, &StateCall) -> Result<Outcome>,
    ) -> Self {
        Self::new(name, summary, arguments, StateBody::Host(body))
    }

    pub const fn controller(
        name: &'static str,
        summary: &'static str,
        arguments: &'static str,
        body: fn(&Session, &StateCall) -> Result<Outcome>,
    ) -> Self {
        Self::new(name, summary, arguments, StateBody::Controller(body))
    }

    pub const fn unsupported(mut self, arguments: &'static str) -> Self {
        self.unsupported = arguments;
        self
    }

    pub const fn showing_others_to_template(mut self) -> Self {
        self.shows_others_to_template = true;
        self
    }

    pub const fn on_watch(mut self, body: StateBody) -> Self {
        self.on_watch = Some(body);
        self
    }
}

/// Everything that is built in, one inner slice per module.
pub struct Catalog {
    pub functions: &'static [&'static [Function]],
    pub states: &'static [&'static [State]],
}

impl Catalog {
    pub fn all_functions(&self) -> impl Iterator<Item = &'static Function> + use<> {
        self.functions.iter().copied().flatten()
    }

    pub fn all_states(&self) -> impl Iterator<Item = &'static State> + use<> {
        self.states.iter().copied().flatten()
    }

    pub fn function(&self, name: &str) -> Option<&'static Function> {
        self.all_functions().find(|function| function.name == name)
    }

    /// As under `salt-call`, a command goes through the shell unless `python_shell` says otherwise.
    /// That holds for a command line and for every call in a qube, but not for dom0's templates.
    pub fn default_to_shell(&self, name: &str, args: &mut Args) {
        if self
            .function(name)
            .is_some_and(|function| function.signature.contains("python_shell="))
        {
            args.keyword.entry("python_shell").or_insert(true.into());
        }
    }

    pub fn state(&self, name: &str) -> Option<&'static State> {
        self.all_states().find(|state| state.name == name)
    }
}
