//! `environ.setenv`: variables for the commands of later states.

use anyhow::{Result, bail};

use crate::data::Value;
use crate::engine::{Machine, Outcome, State, StateCall};
use crate::system::environment::{self, Clearing};
use crate::{arguments, map, state};

pub const STATES: &[State] = &[state!(
    Host,
    "environ.setenv",
    "Set environment variables for the rest of the run.",
    Setenv,
    setenv
)];

arguments! {
    struct Setenv {
        value: Value,
        clearing: Clearing,
    }
}

fn setenv(machine: &Machine, call: &StateCall, arguments: Setenv) -> Result<Outcome> {
    let wanted = match arguments.value {
        Value::Map(variables) => variables,
        value @ (Value::Str(_) | Value::Bool(false)) => map! { &call.name => value },
        _ => bail!("Environ value must be string, dict or False"),
    };
    let settings = environment::settings(&wanted, &arguments.clearing)?;
    let mut differences = settings.clone();
    differences
        .retain(|name, value| environment::get(&name.to_string()).as_deref() != value.as_str());
    Ok(match (differences.is_empty(), machine.permit().is_none()) {
        (true, true) => {
            Outcome::unchanged("Environ values are already set with the correct values")
        }
        (true, false) => {
            Outcome::unchanged("Environ values were already set with the correct values")
        }
        (false, true) => Outcome::would_change("Environ values will be changed", differences),
        (false, false) => {
            environment::apply(&settings);
            Outcome::changed("Environ values were set", settings)
        }
    })
}
