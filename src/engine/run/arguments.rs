//! Sorts a state's arguments into its own, the engine's, the unknown and the unsupported.

use std::collections::HashSet;

use crate::data::{Map, Value};
use crate::engine::compile::Low;
use crate::engine::fault::{Fault, nearest};
use crate::engine::{Catalog, State, keywords};

type Names = HashSet<&'static str, foldhash::fast::RandomState>;

/// A state function, with its lists of arguments ready for look-up.
pub struct Signature {
    pub state: &'static State,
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
    pub fn of(catalog: &Catalog, low: &Low) -> Result<Self, Box<Fault>> {
        let name = low.full_name();
        let Some(state) = catalog.state(&name) else {
            let message = match low.sls.name.as_str() {
                "" => format!("Specified state '{name}' was not found"),
                sls => format!(
                    "State '{name}' was not found in SLS '{sls}'\nReason: '{name}' is not available."
                ),
            };
            return Err(low
                .place
                .fault(message)
                .suggesting(&name, catalog.all_states().map(|state| state.name))
                .into());
        };
        Ok(Self {
            state,
            own: state.arguments.split_whitespace().collect(),
            unsupported: state.unsupported.split_whitespace().collect(),
        })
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
            } else if !(keywords::FOR_CONDITIONS.contains(&name) && has_conditions()) {
                sorted
                    .ignored
                    .push((key.to_string(), self.warning_for(key)));
            }
        }
        Ok(sorted)
    }

    fn warning_for(&self, key: &Value) -> String {
        const OFTEN_MISSPELT: [&str; 9] = [
            "name",
            "require",
            "require_in",
            "watch",
            "watch_in",
            "onchanges",
            "onlyif",
            "unless",
            "creates",
        ];
        let candidates = self
            .state
            .arguments
            .split_whitespace()
            .chain(OFTEN_MISSPELT);
        let hint =
            nearest(&key.to_string(), candidates).map(|near| format!(" Did you mean '{near}'?"));
        format!(
            "'{key}' is not an argument of {}, and is ignored.{}",
            self.state.name,
            hint.unwrap_or_default()
        )
    }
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
