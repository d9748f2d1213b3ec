//! `locale.present` and `locale.system`.

use anyhow::{Context, Result};

use crate::data::Map;
use crate::engine::{Machine, Outcome, State, StateCall};
use crate::system::locale;
use crate::{map, state};

pub const STATES: &[State] = &[
    state!(Host, "locale.present", "Generates a locale.", (), present),
    state!(
        Host,
        "locale.system",
        "Sets the system's `LANG`.",
        (),
        system
    ),
];

fn present(machine: &Machine, call: &StateCall, (): ()) -> Result<Outcome> {
    let name = &call.name;
    if locale::exists(name)? {
        return Ok(Outcome::unchanged(format!(
            "Locale {name} is already present"
        )));
    }
    let Some(permit) = machine.permit() else {
        return Ok(Outcome::would_change(
            format!("Locale {name} needs to be generated"),
            Map::new(),
        ));
    };
    locale::generate(permit, name).with_context(|| format!("Failed to generate locale {name}"))?;
    Ok(Outcome::changed(
        format!("Generated locale {name}"),
        map! { "locale" => name },
    ))
}

fn system(machine: &Machine, call: &StateCall, (): ()) -> Result<Outcome> {
    let name = &call.name;
    if locale::system()? == *name {
        return Ok(Outcome::unchanged(format!(
            "System locale {name} already set"
        )));
    }
    let Some(permit) = machine.permit() else {
        return Ok(Outcome::would_change(
            format!("System locale {name} needs to be set"),
            Map::new(),
        ));
    };
    locale::set_system(permit, name).context("Failed to set system locale")?;
    Ok(Outcome::changed(
        format!("Set system locale {name}"),
        map! { "locale" => name },
    ))
}
