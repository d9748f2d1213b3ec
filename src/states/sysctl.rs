//! `sysctl.present`.

use anyhow::{Context, Result};

use crate::data::Map;
use crate::engine::{Machine, Outcome, State, StateCall};
use crate::map;
use crate::modules::sysctl::Setting;

pub const STATES: &[State] = &[State::host(
    "sysctl.present",
    "Changes a kernel setting, also for later boots.",
    "value config",
    present,
)];

fn present(_: &Machine, call: &StateCall) -> Result<Outcome> {
    let setting = Setting::new(&call.name, &call.params)?;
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
    if call.test {
        return Ok(Outcome::would_change(comment, Map::new()));
    }
    setting
        .persist()
        .with_context(|| format!("Failed to set {name} to {value}"))?;
    Ok(Outcome::changed(
        format!("Updated sysctl value {name} = {value}"),
        map! { name => call.params.required("value")? },
    ))
}
