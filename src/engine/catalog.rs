//! How functions and states declare themselves. The docs' tables and `sys.*` come from here.

use std::collections::HashMap;
use std::sync::OnceLock;

use anyhow::Result;

use super::{CallError, Execution, Machine, Outcome, Params, Session, StateCall, Supplier};
use crate::data::arguments::{self, Declared, Shape};
use crate::data::{Args, Value};
use crate::render::{Environment, Returns};
use crate::system::Permit;

/// An execution function.
pub struct Function {
    /// `module.function`
    pub name: &'static str,
    declared: &'static [Declared],
    pub summary: &'static str,
    pub returns: Returns,
    /// A `salt://` URL among its arguments names a file that the host is to be served.
    pub reads_sources: bool,
    pub body: FunctionBody,
}

/// Where a function runs, and what it may use there.
#[derive(Clone, Copy)]
pub enum FunctionBody {
    /// Needs only grains, pillar, options or other functions, so it runs where it is called.
    Anywhere(fn(&dyn Environment, &Params) -> Result<Value>),
    /// Needs the roots or the engine. A host cannot call it.
    Controller(fn(&Session, &Params) -> Result<Value>),
    /// Likewise, with an exit code and perhaps a report of states.
    Reporting(fn(&Session, &Params) -> Result<Execution>),
    Host(fn(&Machine, &Params) -> Result<Value>),
    /// Changes its host. A dry run holds it back, and says so.
    Changing(fn(&Machine, &Params, Permit) -> Result<Value>),
}

impl Function {
    /// For [`function!`](crate::function).
    pub const fn declaring(
        name: &'static str,
        summary: &'static str,
        declared: &'static [Declared],
        body: FunctionBody,
    ) -> Self {
        Self {
            name,
            declared,
            summary,
            returns: Returns::Data,
            reads_sources: false,
            body,
        }
    }

    pub fn arguments(&self) -> Vec<Declared> {
        arguments::flatten(self.declared)
    }

    /// The words of its Python signature, with their `=`, `*` and `**`.
    pub fn parameters(&self) -> Vec<String> {
        let arguments = self.arguments().into_iter();
        arguments
            .filter(|argument| {
                !matches!(argument.shape, Shape::Unsupported(_) | Shape::KeywordsOnly)
            })
            .map(|argument| argument.as_parameter())
            .collect()
    }

    pub fn bind(&self, args: Args) -> Result<Params, CallError> {
        Params::bind(self.name, &self.arguments(), args)
            .map_err(|error| CallError::InvalidArguments(error.0))
    }

    pub const fn reading_sources(mut self) -> Self {
        self.reads_sources = true;
        self
    }

    pub const fn returning_status(mut self) -> Self {
        self.returns = Returns::Status;
        self
    }
}

/// Declares a function. Its arguments, written as in [`arguments!`](crate::arguments), are the
/// body's variables.
///
/// ```text
/// function!(Host, "file.file_exists", "Whether it is a file.", (path: PathBuf), |_| Ok(path.is_file().into()))
/// function!(Changing, "file.remove", "Removes it.", (path: PathBuf), |_, permit| remove(permit, &path))
/// ```
#[macro_export]
macro_rules! function {
    (
        $kind:ident, $name:expr, $summary:expr,
        ($($field:ident $(as $spelling:literal)? : $type:ty $(= $default:expr)?),* $(,)?),
        |$place:pat_param $(, $permit:pat_param)?| $body:expr $(,)?
    ) => {{
        use $crate::data::arguments::Arguments as _;
        $crate::arguments! { struct Declaration { $($field $(as $spelling)?: $type $(= $default)?),* } }
        $crate::engine::Function::declaring(
            $name,
            $summary,
            Declaration::DECLARED,
            $crate::engine::FunctionBody::$kind(|$place, params $(, $permit)?| {
                let Declaration { $($field),* } = Declaration::parse(params)?;
                $body
            }),
        )
    }};
}

/// Declares a state. Its body gets the machine or session, the call, and the parsed arguments.
///
/// ```text
/// state!(Host, "service.running", "Starts a unit.", Running, running, on_watch = restart)
/// ```
#[macro_export]
macro_rules! state {
    ($kind:ident, $name:expr, $summary:expr, $arguments:ty, $body:expr $(, on_watch = $reaction:expr)? $(,)?) => {
        $crate::engine::State::declaring::<$arguments>($name, $summary, $crate::state!(@body $kind, $arguments, $body))
            $(.on_watch($crate::state!(@body $kind, $arguments, $reaction)))?
    };
    (@body Host, $($rest:tt)*) => { $crate::state!(@on Host, $crate::engine::Machine, $($rest)*) };
    (@body Controller, $($rest:tt)*) => { $crate::state!(@on Controller, $crate::engine::Session, $($rest)*) };
    (@on $kind:ident, $place:ty, $arguments:ty, $body:expr) => {
        $crate::engine::StateBody::$kind(|place, call| {
            let body: fn(&$place, &$crate::engine::StateCall, $arguments) -> anyhow::Result<$crate::engine::Outcome> = $body;
            body(place, call, $crate::data::arguments::Arguments::parse(&call.params)?)
        })
    };
}

/// A state function.
pub struct State {
    /// `module.function`
    pub name: &'static str,
    pub summary: &'static str,
    declared: &'static [Declared],
    /// Parses the arguments, and no more.
    pub validate: fn(&Params) -> Result<()>,
    /// The arguments that it does not declare are variables of its `source`, if that is a template.
    pub shows_others_to_template: bool,
    pub rendering: SourceRendering,
    /// Asks at the controller what the body will ask of it, so that the answers travel with the state.
    pub asks_ahead: fn(&StateCall, &dyn Supplier) -> Result<()>,
    pub body: StateBody,
    /// Salt's `mod_watch`.
    pub on_watch: Option<StateBody>,
}

/// What a target may have the controller render for a state.
#[derive(Clone, Copy, PartialEq)]
pub enum SourceRendering {
    /// Its source or its text, if it has `template`.
    WhenAsked,
    /// Also a `salt://` source without `template`.
    RootsByDefault,
    /// As `WhenAsked`, and its name may be its source.
    Script,
}

/// An `Err` fails the state, with the error as its comment.
#[derive(Clone, Copy)]
pub enum StateBody {
    Controller(fn(&Session, &StateCall) -> Result<Outcome>),
    Host(fn(&Machine, &StateCall) -> Result<Outcome>),
}

impl State {
    /// For [`state!`](crate::state).
    pub const fn declaring<A: arguments::Arguments>(
        name: &'static str,
        summary: &'static str,
        body: StateBody,
    ) -> Self {
        Self {
            declared: A::DECLARED,
            validate: |params| A::parse(params).map(drop),
            name,
            summary,
            shows_others_to_template: false,
            rendering: SourceRendering::WhenAsked,
            asks_ahead: |_, _| Ok(()),
            body,
            on_watch: None,
        }
    }

    /// Its arguments besides `name`.
    pub fn arguments(&self) -> Vec<Declared> {
        arguments::flatten(self.declared)
    }

    pub fn accepted(&self) -> Vec<&'static str> {
        let name = |argument: Declared| match argument.shape {
            Shape::Unsupported(_) => None,
            Shape::Keywords => Some("**"),
            _ => Some(argument.name),
        };
        self.arguments().into_iter().filter_map(name).collect()
    }

    pub fn refused(&self) -> Vec<&'static str> {
        let arguments = self.arguments().into_iter();
        arguments
            .filter(|argument| matches!(argument.shape, Shape::Unsupported(_)))
            .map(|argument| argument.name)
            .collect()
    }

    pub const fn showing_others_to_template(mut self) -> Self {
        self.shows_others_to_template = true;
        self
    }

    pub const fn rendering(mut self, rendering: SourceRendering) -> Self {
        self.rendering = rendering;
        self
    }

    pub const fn asking_ahead(mut self, ask: fn(&StateCall, &dyn Supplier) -> Result<()>) -> Self {
        self.asks_ahead = ask;
        self
    }

    pub const fn on_watch(mut self, body: StateBody) -> Self {
        self.on_watch = Some(body);
        self
    }
}

/// Everything that is built in, one inner slice per module.
pub struct Catalog {
    functions: &'static [&'static [Function]],
    states: &'static [&'static [State]],
    states_by_name: OnceLock<HashMap<&'static str, &'static State, foldhash::fast::RandomState>>,
}

impl Catalog {
    pub const fn new(
        functions: &'static [&'static [Function]],
        states: &'static [&'static [State]],
    ) -> Self {
        Self {
            functions,
            states,
            states_by_name: OnceLock::new(),
        }
    }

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
        if self.function(name).is_some_and(|function| {
            function
                .arguments()
                .iter()
                .any(|argument| argument.name == "python_shell")
        }) {
            args.keyword.entry("python_shell").or_insert(true.into());
        }
    }

    pub fn state(&self, name: &str) -> Option<&'static State> {
        let by_name = || self.all_states().map(|state| (state.name, state)).collect();
        self.states_by_name.get_or_init(by_name).get(name).copied()
    }
}
