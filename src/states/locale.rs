//! `locale.present` and `locale.system`.

use anyhow::{Context, Result};

use crate::data::Map;
use crate::engine::{Machine, Outcome, State, StateCall};
use crate::map;
use crate::modules::locale;

pub const STATES: &[State] = &[
    State::host("locale.present", "Generates a locale.", "", present),
    State::host("locale.system", "Sets the system's `LANG`.", "", system),
];

fn present(_: &Machine, call: &StateCall) -> Result<Outcome> {
    let name = &call.name;
    if locale::exists(name)? {
        return Ok(Outcome::unchanged(format!(
            "Locale {name} is already present"
        )));
    }
    if call.test {
        return Ok(Outcome::would_change(
            format!("Locale {name} needs to be generated"),
            Map::new(),
        ));
    }
    locale::generate(name).with_context(|| format!("Failed to generate locale {name}"))?;
    Ok(Outcome::changed(
        format!("Generated locale {name}"),
        map! { "locale" => name },
    ))
}

fn system(machine: &Machine, call: &StateCall) -> Result<Outcome> {
    let name = &call.name;
    if locale::system(machine)? == *name {
        return Ok(Outcome::unchanged(format!(
            "System locale {name} already set"
        )));
    }
    if call.test {
        return Ok(Outcome::would_change(
            format!("System locale {name} needs to be set"),
            Map::new(),
        ));
    }
    locale::set_system(machine, name).context("Failed to set system locale")?;
    Ok(Outcome::changed(
        format!("Set system locale {name}"),
        map! { "locale" => name },
    ))
}
