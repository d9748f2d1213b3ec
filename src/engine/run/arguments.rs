//! Sorts a state's arguments into its own, the engine's, the unknown and the unsupported.

use std::borrow::Cow;
use std::collections::HashSet;

use crate::data::spelling::nearest;
use crate::data::{Map, Value};
use crate::engine::compile::Low;
use crate::engine::fault::Fault;
use crate::engine::{Session, State, StateBody, keywords};
use crate::extensions::{Definition, Kind};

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
    unsupported: Names,
}

/// A state's arguments as its function gets them.
pub struct Sorted {
    pub own: Map,
    /// The name of each argument that is ignored, and the warning for it.
    pub ignored: Vec<(String, String)>,
    pub umask: Option<u32>,
}

impl Signature {
    pub fn of(session: &Session, low: &Low) -> Result<Self, Box<Fault>> {
        let (name, catalog) = (low.full_name(), session.catalog());
        let built_in = catalog.state(&name);
        let fault = |error: anyhow::Error| low.place.fault(format!("{error:#}"));
        let own = session.inventory(Kind::States, &name, built_in.is_some());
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
            unsupported: state.refused().into_iter().map(Cow::from).collect(),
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
            unsupported: Names::default(),
        }
    }

    pub fn takes(&self, argument: &str) -> bool {
        self.own.contains(argument)
    }

    pub fn sort(&self, low: &Low) -> Result<Sorted, Box<Fault>> {
        if low.name.as_str().is_none() {
            let (name, sls, kind) = (&low.name, &low.sls.name, low.name.type_name());
            return Err(low
                .place
                .fault(format!(
                    "ID '{name}' in SLS '{sls}' is not formed as a string, but is a {kind}"
                ))
                .into());
        }
        let mut sorted = Sorted {
            own: Map::new(),
            ignored: Vec::new(),
            umask: umask_of(low)?,
        };
        let has_conditions =
            || low.arguments.contains("onlyif") || low.arguments.contains("unless");
        let mut variables = self.has_template_source(low).then(Map::new);
        for (key, value) in &low.arguments {
            let name = key.as_str().unwrap_or_default();
            if self.takes(name) {
                sorted.own.insert(key, value);
            } else if keywords::is_global(name) {
                // The engine's own.
            } else if self.unsupported.contains(name) || keywords::UNSUPPORTED.contains(&name) {
                if !value.is_null() {
                    let message = format!(
                        "The argument '{name}' of {} is not supported",
                        self.state.name
                    );
                    return Err(low.place.mentioning(name).fault(message).into());
                }
            } else if self.takes("**") {
                sorted.own.insert(key, value);
            } else {
                if let Some(variables) = &mut variables {
                    variables.insert(key, value);
                }
                if !(keywords::FOR_CONDITIONS.contains(&name) && has_conditions()) {
                    let warning = self.warning_for(key, variables.is_some());
                    sorted
                        .ignored
                        .extend(warning.map(|text| (key.to_string(), text)));
                }
            }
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

    /// A template's variable gets one only if it looks like a misspelt argument.
    fn warning_for(&self, key: &Value, is_variable: bool) -> Option<String> {
        let candidates = self
            .state
            .accepted()
            .into_iter()
            .chain(["name", "names"])
            .chain(keywords::REQUISITES)
            // `user` is far more often misplaced than a misspelling of `use`.
            .chain(
                keywords::OTHER_GLOBALS
                    .into_iter()
                    .filter(|key| *key != "use"),
            );
        let hint =
            nearest(&key.to_string(), candidates).map(|near| format!(" Did you mean '{near}'?"));
        let (fate, hint) = match is_variable {
            true => ("only its template sees it", hint?),
            false => ("is ignored", hint.unwrap_or_default()),
        };
        let state = self.state.name;
        Some(format!(
            "'{key}' is not an argument of {state}, and {fate}.{hint}"
        ))
    }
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
