//! `sysctl.present`.

use anyhow::{Context, Result};

use crate::data::arguments::FromValue;
use crate::data::{Map, Value};
use crate::engine::{Machine, Outcome, State, StateCall};
use crate::system::sysctl::KernelSetting;
use crate::{arguments, map, state};

pub const STATES: &[State] = &[state!(
    Host,
    "sysctl.present",
    "Changes a kernel setting, also for later boots.",
    SysctlPresent,
    present
)];

arguments! {
    struct SysctlPresent {
        value: Value,
        config: Option<String>,
    }
}

fn present(machine: &Machine, call: &StateCall, arguments: SysctlPresent) -> Result<Outcome> {
    anyhow::ensure!(!arguments.value.is_null(), "'value' is required");
    let text = String::from_value("value", &arguments.value)?;
    let setting = KernelSetting::new(&call.name, &text, arguments.config)?;
    let (name, value) = (&call.name, &setting.value);
    let comment = match (setting.is_active(), setting.new_lines()?) {
        (true, None) => {
            return Ok(Outcome::unchanged(format!(
                "Sysctl value {name} = {value} is already set"
            )));
        }
        (true, Some(_)) => format!(
            "Sysctl value is currently set on the running system but not in a config file. Sysctl option {name} set to be \
             changed to {value} in config file."
        ),
        (false, _) => format!("Sysctl option {name} set to be changed to {value}"),
    };
    let Some(permit) = machine.permit() else {
        return Ok(Outcome::would_change(comment, Map::new()));
    };
    setting
        .persist(permit)
        .with_context(|| format!("Failed to set {name} to {value}"))?;
    Ok(Outcome::changed(
        format!("Updated sysctl value {name} = {value}"),
        map! { name => arguments.value },
    ))
}
