//! The states that decide whether a unit starts at boot, or can start at all.

use anyhow::{Context, Result, bail};

use super::{DESIRED, not_available, not_yet_present, would};
use crate::data::arguments::Truthy;
use crate::engine::{Machine, Outcome, StateCall};
use crate::system::systemd::{MasksToLift, Startup, Unit};
use crate::{arguments, map};

arguments! {
    pub struct Disabled {
        root: Truthy<String>,
    }
    ignored ["no_block"] "there is nothing to wait for";
}

arguments! {
    pub struct Enabled {
        place: Disabled,
        masks: MasksToLift,
    }
}

pub fn enabled(machine: &Machine, call: &StateCall, arguments: Enabled) -> Result<Outcome> {
    let unit = Unit::new(&call.name)?.under_root(arguments.place.root.0);
    set_startup(machine, &call.name, &unit, &arguments.masks, true, DESIRED)
}

pub fn disabled(machine: &Machine, call: &StateCall, arguments: Disabled) -> Result<Outcome> {
    let unit = Unit::new(&call.name)?.under_root(arguments.root.0);
    // A package may bring it, and enable it.
    if call.follows_changes && unit.startup()? == Startup::NoUnitFile {
        return Ok(not_yet_present(&call.name, "disabled"));
    }
    set_startup(
        machine,
        &call.name,
        &unit,
        &MasksToLift::default(),
        false,
        DESIRED,
    )
}

/// `state` is what the comment says about the unit besides.
pub fn set_startup(
    machine: &Machine,
    name: &str,
    unit: &Unit,
    masks: &MasksToLift,
    enable: bool,
    state: &str,
) -> Result<Outcome> {
    let goal = if enable { "enabled" } else { "disabled" };
    let permit = match (unit.startup()?, machine.permit()) {
        (Startup::NoUnitFile, _) if !enable => return Ok(Outcome::unchanged(not_available(name))),
        (Startup::NoUnitFile, None) => return Ok(not_yet_present(name, goal)),
        (Startup::NoUnitFile, Some(_)) => bail!(not_available(name)),
        (Startup::Fixed, _) if !enable => {
            let outcome = Outcome::unchanged(format!(
                "Service {name} is static, so there is nothing to disable"
            ));
            return Ok(outcome.with_warning(format!(
                "other units may still start {name}; service.masked prevents that"
            )));
        }
        (startup, _) if startup.counts_as_enabled() == enable => {
            return Ok(Outcome::unchanged(format!(
                "Service {name} is already {goal}, and is {state}"
            )));
        }
        (_, None) => return Ok(would(format!("Service {name} set to be {goal}"))),
        (_, Some(permit)) => permit,
    };
    let negation = if enable { "" } else { "not " };
    let failure = format!("Failed when setting service {name} to {negation}start at boot");
    unit.lift_masks(permit, masks)?;
    unit.set_enabled(permit, enable).context(failure.clone())?;
    if unit.startup()?.counts_as_enabled() != enable {
        bail!("{failure}: systemctl reported no error, and the unit is still not {goal}");
    }
    Ok(Outcome::changed(
        format!("Service {name} has been {goal}, and is {state}"),
        map! { name => true },
    ))
}

arguments! {
    pub struct Masking {
        runtime: bool = false,
    }
}

impl Masking {
    pub fn set(self, machine: &Machine, name: &str, masked: bool) -> Result<Outcome> {
        let (unit, runtime) = (Unit::new(name)?, self.runtime);
        let scope = if runtime { "runtime " } else { "" };
        let (verb, tense) = if masked {
            ("mask", "is")
        } else {
            ("unmask", "was")
        };
        if unit.is_masked(runtime) == masked {
            return Ok(Outcome::unchanged(format!(
                "Service {name} {tense} already {scope}{verb}ed"
            )));
        }
        let changes =
            map! { format!("{scope}masked") => map! { "old" => !masked, "new" => masked } };
        let Some(permit) = machine.permit() else {
            return Ok(Outcome::would_change(
                format!("Service {name} would be {scope}{verb}ed"),
                changes,
            ));
        };
        unit.set_masked(permit, masked, runtime)?;
        if unit.is_masked(runtime) != masked {
            bail!("Failed to {verb} service {name}");
        }
        Ok(Outcome::changed(
            format!("Service {name} was {scope}{verb}ed"),
            changes,
        ))
    }
}
