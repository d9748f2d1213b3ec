//! How functions and states declare themselves. The docs' tables and `sys.*` come from here.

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
    /// As in Python, without the defaults' values: `key, default=, *rest, **kwargs`.
    signature: &'static str,
    declared: &'static [Declared],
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
    /// Likewise, with an exit code and perhaps a report of states.
    Reporting(fn(&Session, &Params) -> Result<Execution>),
    Host(fn(&Machine, &Params) -> Result<Value>),
    /// Changes its host. A dry run holds it back, and says so.
    Changing(fn(&Machine, &Params, Permit) -> Result<Value>),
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
            declared: &[],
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

    /// For [`function!`](crate::function).
    pub const fn declaring(
        name: &'static str,
        summary: &'static str,
        declared: &'static [Declared],
        body: FunctionBody,
    ) -> Self {
        Self {
            declared,
            ..Self::new(name, "", summary, body)
        }
    }

    pub fn arguments(&self) -> Vec<Declared> {
        let words = self.signature.split(',').map(str::trim);
        let mut all = arguments::flatten(self.declared);
        all.extend(words.filter(|word| !word.is_empty()).map(|word| Declared {
            name: word.trim_matches(['*', '=']),
            shape: match word {
                _ if word.starts_with("**") => Shape::Keywords,
                _ if word.starts_with('*') => Shape::Rest,
                _ if word.ends_with('=') => UNTYPED,
                _ => Shape::Required { type_name: "any" },
            },
        }));
        all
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

    pub const fn returning_status(mut self) -> Self {
        self.returns = Returns::Status;
        self
    }
}

const UNTYPED: Shape = Shape::Optional {
    type_name: "any",
    default: None,
};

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
    /// The arguments that it honours besides `name`, separated by spaces; `**` stands for any.
    /// One that is in neither list is ignored with a warning.
    arguments: &'static str,
    declared: &'static [Declared],
    /// Parses the arguments, and no more.
    pub validate: fn(&Params) -> Result<()>,
    /// Arguments that Salt honours and we do not. The state fails and names them.
    unsupported: &'static str,
    /// The arguments in neither list are variables of its `source`, if that is a template.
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
            declared: &[],
            validate: |_| Ok(()),
            unsupported: "",
            shows_others_to_template: false,
            rendering: SourceRendering::WhenAsked,
            asks_ahead: |_, _| Ok(()),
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

    /// For [`state!`](crate::state).
    pub const fn declaring<A: arguments::Arguments>(
        name: &'static str,
        summary: &'static str,
        body: StateBody,
    ) -> Self {
        Self {
            declared: A::DECLARED,
            validate: |params| A::parse(params).map(drop),
            ..Self::new(name, summary, "", body)
        }
    }

    /// Its arguments besides `name`.
    pub fn arguments(&self) -> Vec<Declared> {
        let mut all = arguments::flatten(self.declared);
        all.extend(self.arguments.split_whitespace().map(|name| Declared {
            name,
            shape: if name == "**" {
                Shape::Keywords
            } else {
                UNTYPED
            },
        }));
        all.extend(self.unsupported.split_whitespace().map(|name| Declared {
            name,
            shape: Shape::Unsupported(""),
        }));
        all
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

    pub const fn unsupported(mut self, arguments: &'static str) -> Self {
        self.unsupported = arguments;
        self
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
        self.all_states().find(|state| state.name == name)
    }
}
