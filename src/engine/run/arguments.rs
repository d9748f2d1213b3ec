//! Sorts a state's arguments into its own, the engine's, the unknown and the unsupported.

use std::borrow::Cow;
use std::collections::HashSet;

use super::{slots, strays};
use crate::data::arguments::{Declared, Shape};
use crate::data::{Map, Value};
use crate::engine::compile::Low;
use crate::engine::fault::Fault;
use crate::engine::{Session, State, StateBody, keywords};
use crate::extensions::{Definition, ModuleKind};

type Names = HashSet<Cow<'static, str>, foldhash::fast::RandomState>;

/// Stands for any state of a user's module. The host finds the function by the call's name.
const ON_HOST: StateBody = StateBody::Host(|machine, call| Ok(machine.run_state(call)));
const OWN_STATE: State = State::declaring::<()>("a module of your own", "", ON_HOST);
const OWN_WATCHING_STATE: State = OWN_STATE.on_watch(ON_HOST);

/// A state function, with its lists of arguments ready for look-up.
pub struct Signature {
    pub state: &'static State,
    pub is_users_own: bool,
    own: Names,
    /// Empty for a user's own.
    declared: Vec<Declared>,
}

/// A state's arguments as its function gets them.
pub struct SortedArguments {
    pub own: Map,
    /// The name of each argument that is ignored, and the warning for it.
    pub ignored: Vec<(String, String)>,
    pub umask: Option<u32>,
    /// The options of its `onlyif` and `unless` commands.
    pub for_guards: Map,
    state: &'static State,
}

impl SortedArguments {
    /// What the state's parser would say of the values, unless a slot is yet to give one.
    pub fn value_fault(&self, low: &Low) -> Option<Fault> {
        if self.own.values().any(slots::is_in) {
            return None;
        }
        let message = format!(
            "{:#}",
            (self.state.validate)(&self.own.clone().into()).err()?
        );
        let quoted = message.split('\'').nth(1).unwrap_or_default();
        let place = low.place.mentioning(quoted);
        Some(place.fault(format!("{} of '{}': {message}", self.state.name, low.id)))
    }
}

impl Signature {
    pub fn of(session: &Session, low: &Low) -> Result<Self, Box<Fault>> {
        let (name, catalog) = (low.full_name(), session.catalog());
        let built_in = catalog.state(&name);
        let fault = |error: anyhow::Error| low.place.fault(format!("{error:#}"));
        let own = session.inventory(ModuleKind::States, &name, built_in.is_some());
        let own = own.map_err(fault)?;
        if let Some(definition) = own.find(&name).map_err(fault)? {
            let reacts = own.get(&format!("{}.mod_watch", low.module)).is_some();
            return Ok(Self::of_own(definition, reacts));
        }
        let Some(state) = built_in else {
            let mut message = match low.sls.name.as_str() {
                "" => format!("Specified state '{name}' was not found"),
                sls => format!(
                    "State '{name}' was not found in SLS '{sls}'\nReason: '{name}' is not available."
                ),
            };
            if let Some(refusal) = own.refusal {
                message += &format!("\n{refusal}");
            }
            return Err(low
                .place
                .fault(message)
                .suggesting(&name, catalog.all_states().map(|state| state.name))
                .into());
        };
        Ok(Self {
            state,
            is_users_own: false,
            own: state.accepted().into_iter().map(Cow::from).collect(),
            declared: state.arguments(),
        })
    }

    /// It takes the global arguments that it lists, and Python sorts out the others.
    fn of_own(definition: &Definition, reacts: bool) -> Self {
        let listed = definition.parameters.iter().cloned().map(Cow::from);
        Self {
            state: if reacts {
                &OWN_WATCHING_STATE
            } else {
                &OWN_STATE
            },
            is_users_own: true,
            own: listed.chain([Cow::from("**")]).collect(),
            declared: Vec::new(),
        }
    }

    pub fn takes(&self, argument: &str) -> bool {
        self.own.contains(argument)
    }

    pub fn sort(&self, session: &Session, low: &Low) -> Result<SortedArguments, Box<Fault>> {
        if low.name.as_str().is_none() {
            let (name, sls, kind) = (&low.name, &low.sls.name, low.name.type_name());
            return Err(low
                .place
                .fault(format!(
                    "ID '{name}' in SLS '{sls}' is not formed as a string, but is a {kind}"
                ))
                .into());
        }
        let mut sorted = SortedArguments {
            own: Map::with_capacity(low.arguments.len()),
            ignored: Vec::new(),
            umask: umask_of(low)?,
            for_guards: self.guard_options(session, low),
            state: self.state,
        };
        let mut slips = Vec::new();
        let mut variables = self.has_template_source(low).then(Map::new);
        for (key, value) in &*low.arguments {
            let name = key.as_str().unwrap_or_default();
            if self.takes(name) {
                sorted.own.insert(key, value);
            } else if keywords::is_global(name) {
                // The engine's own.
            } else if let Some(reason) = self.refusal_of(name) {
                if !value.is_null() {
                    let state = self.state.name;
                    let message =
                        format!("The argument '{name}' of {state} is not supported: {reason}");
                    let message = message.trim_end_matches([':', ' ']);
                    return Err(low.place.mentioning(name).fault(message).into());
                }
            } else {
                let is_for_guards = sorted.for_guards.contains(name);
                let stray = strays::Stray {
                    session,
                    low,
                    key: key.to_string(),
                    is_users_own: self.is_users_own,
                    is_variable: variables.is_some(),
                };
                let warning = match is_for_guards {
                    true => None,
                    false => stray
                        .judge(self.own.iter().map(|name| &**name))
                        .unwrap_or_else(|slip| {
                            slips.push(slip);
                            None
                        }),
                };
                if self.takes("**")
                    && !(is_for_guards && low.module == "module" && !is_named_call(low))
                {
                    sorted.own.insert(key, value);
                } else if let Some(variables) = &mut variables {
                    variables.insert(key, value);
                } else {
                    sorted.ignored.extend(warning.map(|text| (stray.key, text)));
                }
            }
        }
        let joined = |mut first: Box<Fault>, next: Box<Fault>| {
            first.message += &format!("\n{}", next.message);
            first
        };
        if let Some(fault) = slips.into_iter().reduce(joined) {
            return Err(fault);
        }
        if let Some(variables) = variables.filter(|variables| !variables.is_empty()) {
            add_defaults(&mut sorted.own, variables);
        }
        Ok(sorted)
    }

    /// A template that is given as `contents` does not see the other arguments.
    fn has_template_source(&self, low: &Low) -> bool {
        let has = |name| low.arguments.get(name).is_some_and(Value::is_true);
        self.state.shows_others_to_template
            && has("template")
            && (has("source") || !self.takes("contents"))
    }

    fn refusal_of(&self, argument: &str) -> Option<&'static str> {
        let of_state = self
            .declared
            .iter()
            .find_map(|declared| match declared.shape {
                Shape::Unsupported(reason) if declared.name == argument => Some(reason),
                _ => None,
            });
        of_state.or_else(|| keywords::refusal_of(argument))
    }

    /// `shell` is the login shell of `user.present`, and must not run its guards. So a state's own
    /// argument is for them too only where the state runs a command in the same way.
    fn guard_options(&self, session: &Session, low: &Low) -> Map {
        if !low.arguments.contains("onlyif") && !low.arguments.contains("unless") {
            return Map::new();
        }
        let excluded = low.arguments.get("cmd_opts_exclude");
        let excluded = excluded.map_or(&[][..], Value::one_or_many);
        let called = strays::called_function(session, low);
        let is_own = |name: &str| match called {
            Some(function) if function.name.starts_with("cmd.") => false,
            Some(function) => function.arguments().iter().any(|own| own.name == name),
            None => low.module != "cmd" && self.takes(name),
        };
        let is_meant = |name: &&str| {
            (*name == "runas" || !is_own(name))
                && !excluded.iter().any(|other| other.as_str() == Some(name))
        };
        let given = |name| {
            Some((
                name,
                low.arguments.get(name).filter(|value| !value.is_null())?,
            ))
        };
        let names = keywords::FOR_CONDITIONS.into_iter();
        names.filter(is_meant).filter_map(given).collect()
    }
}

/// The old style of `module.run`, in which `name` is the function and the arguments are its own.
fn is_named_call(low: &Low) -> bool {
    let mut keys = low.arguments.keys().filter_map(Value::as_str);
    !keys.any(|key| key.contains('.'))
}

/// Passed as `defaults`, a variable cannot be taken for an option. The state's own `defaults` win.
fn add_defaults(arguments: &mut Map, mut variables: Map) {
    match arguments.get("defaults") {
        None | Some(Value::Null) => {}
        Some(Value::Map(defaults)) => variables.extend(defaults),
        // The state refuses these.
        Some(_) => return,
    }
    arguments.insert("defaults", variables);
}

/// Its digits are octal, whether it is written as a number or as text.
fn umask_of(low: &Low) -> Result<Option<u32>, Box<Fault>> {
    let Some(umask) = low.arguments.get("umask").filter(|umask| !umask.is_null()) else {
        return Ok(None);
    };
    match u32::from_str_radix(umask.to_string().trim_start_matches("0o"), 8) {
        Ok(bits) => Ok(Some(bits)),
        Err(_) => Err(low
            .place
            .mentioning("umask")
            .fault(format!("Invalid umask: {umask}"))
            .into()),
    }
}
