//! `environ.setenv`: variables for the commands of later states.

use anyhow::{Result, bail};

use crate::data::Value;
use crate::engine::{Machine, Outcome, State, StateCall};
use crate::map;
use crate::modules::environ;
use crate::system::environment;

pub const STATES: &[State] = &[State::host(
    "environ.setenv",
    "Set environment variables for the rest of the run.",
    // The last two concern a minion daemon and Windows.
    "value false_unsets clear_all update_minion permanent",
    setenv,
)];

fn setenv(_: &Machine, call: &StateCall) -> Result<Outcome> {
    let wanted = match call.params.required("value")? {
        Value::Map(variables) => variables.clone(),
        value @ (Value::Str(_) | Value::Bool(false)) => map! { &call.name => value },
        _ => bail!("Environ value must be string, dict or False"),
    };
    let settings = environ::settings(&wanted, &call.params)?;
    let mut differences = settings.clone();
    differences
        .retain(|name, value| environment::get(&name.to_string()).as_deref() != value.as_str());
    Ok(match (differences.is_empty(), call.test) {
        (true, true) => {
            Outcome::unchanged("Environ values are already set with the correct values")
        }
        (true, false) => {
            Outcome::unchanged("Environ values were already set with the correct values")
        }
        (false, true) => Outcome::would_change("Environ values will be changed", differences),
        (false, false) => {
            environ::apply(&settings);
            Outcome::changed("Environ values were set", settings)
        }
    })
}
