//! `timezone.system`.

use anyhow::{Context, Result};

use crate::data::Map;
use crate::engine::{Machine, Outcome, State, StateCall};
use crate::system::timezone;
use crate::{arguments, state};

pub const STATES: &[State] = &[state!(
    Host,
    "timezone.system",
    "Sets the system's time zone.",
    System,
    system
)];

arguments! {
    struct System {
        utc: bool = true,
    }
}

fn system(machine: &Machine, call: &StateCall, arguments: System) -> Result<Outcome> {
    let (name, wants_utc) = (&call.name, arguments.utc);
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
    let Some(permit) = machine.permit() else {
        parts.extend(zone_differs.then(|| format!("Timezone {name} needs to be set")));
        parts.extend(clock_differs.then(|| "UTC needs to be set to True".to_owned()));
        return Ok(Outcome::would_change(parts.join(", "), changes));
    };
    if zone_differs {
        timezone::set(permit, name)?;
        parts.push(format!("Set timezone {name}"));
        changes.insert("timezone", name);
    }
    if clock_differs {
        if let Err(error) = timezone::set_clock_to_utc(permit) {
            return Ok(Outcome::from(error).with_changes(changes));
        }
        parts.push("Set UTC to True".to_owned());
        changes.insert("utc", true);
    }
    Ok(Outcome::changed(parts.join(", "), changes))
}
