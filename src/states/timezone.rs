//! `timezone.system`.

use anyhow::{Context, Result};

use crate::data::Map;
use crate::engine::{Machine, Outcome, State, StateCall};
use crate::modules::timezone;

pub const STATES: &[State] = &[State::host(
    "timezone.system",
    "Sets the system's time zone.",
    "utc",
    system,
)];

fn system(_: &Machine, call: &StateCall) -> Result<Outcome> {
    let name = &call.name;
    let wants_utc = call.params.flag("utc", true);
    let zone_differs = !timezone::is_current(name).with_context(|| {
        format!("Unable to compare desired timezone '{name}' to system timezone")
    })?;
    let clock_differs = wants_utc && timezone::clock_is_local()?;
    if !zone_differs && !clock_differs {
        let clock = if wants_utc {
            format!(", UTC already set to {name}")
        } else {
            String::new()
        };
        return Ok(Outcome::unchanged(format!(
            "Timezone {name} already set{clock}"
        )));
    }
    let (mut parts, mut changes) = (Vec::new(), Map::new());
    if call.test {
        parts.extend(zone_differs.then(|| format!("Timezone {name} needs to be set")));
        parts.extend(clock_differs.then(|| "UTC needs to be set to True".to_owned()));
        return Ok(Outcome::would_change(parts.join(", "), changes));
    }
    if zone_differs {
        timezone::set(name)?;
        parts.push(format!("Set timezone {name}"));
        changes.insert("timezone", name);
    }
    if clock_differs {
        if let Err(error) = timezone::set_clock_to_utc() {
            return Ok(Outcome::from(error).with_changes(changes));
        }
        parts.push("Set UTC to True".to_owned());
        changes.insert("utc", true);
    }
    Ok(Outcome::changed(parts.join(", "), changes))
}
