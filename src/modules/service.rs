//! `service.*`: systemd's units.

use std::collections::BTreeSet;

use anyhow::Result;

use crate::data::{Map, Value};
use crate::engine::{Function, Machine, Params};
use crate::system::glob;
use crate::system::systemd::{self, Unit};

const CONTROL: &str = "name, no_block=, unmask=, unmask_runtime=";

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    Function::host("service.start", CONTROL, "Starts a unit.", |_, params| control(params, "start")),
    Function::host("service.stop", "name, no_block=", "Stops a unit.", |_, params| control(params, "stop")),
    Function::host("service.restart", CONTROL, "Restarts a unit.", |_, params| control(params, "restart")),
    Function::host("service.reload", CONTROL, "Has a unit reread its configuration.", |_, params| control(params, "reload")),
    Function::host("service.force_reload", CONTROL, "Reloads a running unit, or restarts it if it cannot.", |_, params| control(params, "force-reload")),
    Function::host("service.status", "name, sig=", "Whether a unit is active; for a pattern, each unit that matches.", status),
    Function::host("service.enable", CONTROL, "Has a unit start at boot.", |_, params| set_enabled(params, true)),
    Function::host("service.disable", "name, no_block=", "Has a unit not start at boot.", |_, params| set_enabled(params, false)),
    Function::host("service.enabled", "name", "Whether a unit starts at boot.", |_, params| Ok(unit(params)?.startup()?.counts_as_enabled().into())),
    Function::host("service.disabled", "name", "Whether a unit does not start at boot.", |_, params| Ok((!unit(params)?.startup()?.counts_as_enabled()).into())),
    Function::host("service.available", "name", "Whether a unit exists.", |_, params| Ok(unit(params)?.exists()?.into())),
    Function::host("service.missing", "name", "Whether a unit does not exist.", |_, params| Ok((!unit(params)?.exists()?).into())),
    Function::host("service.mask", "name, runtime=", "Keeps a unit from being started.", |_, params| set_masked(params, true)),
    Function::host("service.unmask", "name, runtime=", "Lets a masked unit be started again.", |_, params| set_masked(params, false)),
    Function::host("service.masked", "name, runtime=", "Whether a unit is masked.", |_, params| Ok(unit(params)?.is_masked(params.flag("runtime", false)).into())),
    Function::host("service.get_all", "", "Every unit that has a file.", |_, _| Ok(unit_files(None)?.into_iter().collect())),
    Function::host("service.get_enabled", "", "The units that start at boot.", |_, _| Ok(unit_files(Some("--state=enabled"))?.into_iter().collect())),
    Function::host("service.get_disabled", "", "The units that could start at boot and do not.", |_, _| Ok(unit_files(Some("--state=disabled"))?.into_iter().collect())),
    Function::host("service.systemctl_reload", "", "Has systemd reread its unit files.", |_, _| systemd::daemon_reload().map(|()| true.into())),
];

fn unit(params: &Params) -> Result<Unit> {
    Unit::new(&params.required_text("name")?)
}

/// The masks that `unmask` and `unmask_runtime` ask to lift, each as whether it is the runtime one.
pub fn masks_to_lift(unit: &Unit, params: &Params) -> Vec<bool> {
    let asked = |runtime| params.flag(if runtime { "unmask_runtime" } else { "unmask" }, false);
    [false, true]
        .into_iter()
        .filter(|&runtime| asked(runtime) && unit.is_masked(runtime))
        .collect()
}

fn unmasked_unit(params: &Params) -> Result<Unit> {
    let unit = unit(params)?;
    for runtime in masks_to_lift(&unit, params) {
        unit.set_masked(false, runtime)?;
    }
    Ok(unit)
}

fn control(params: &Params, verb: &str) -> Result<Value> {
    unmasked_unit(params)?.control(verb, !params.flag("no_block", false))?;
    Ok(true.into())
}

fn set_enabled(params: &Params, enabled: bool) -> Result<Value> {
    unmasked_unit(params)?.set_enabled(enabled)?;
    Ok(true.into())
}

fn set_masked(params: &Params, masked: bool) -> Result<Value> {
    unit(params)?.set_masked(masked, params.flag("runtime", false))?;
    Ok(true.into())
}

fn status(_: &Machine, params: &Params) -> Result<Value> {
    let name = params.required_text("name")?;
    if !name.contains(['*', '?', '[']) {
        return Ok(Unit::new(&name)?.is_active()?.into());
    }
    let matching = unit_files(None)?
        .into_iter()
        .filter(|unit| glob::matches(&name, unit));
    matching
        .map(|name| Ok((Value::from(&name), Unit::new(&name)?.is_active()?)))
        .collect::<Result<Map>>()
        .map(Value::from)
}

/// Services go by their bare names, other units with their type.
fn unit_files(filter: Option<&str>) -> Result<BTreeSet<String>> {
    let listing = systemd::systemctl(["list-unit-files", "--full", "--no-legend"])
        .args(filter)
        .output(crate::system::Permit::unconverted())?;
    let names = listing
        .lines()
        .filter_map(|line| line.split_whitespace().next());
    Ok(names
        .map(|name| name.strip_suffix(".service").unwrap_or(name).to_owned())
        .collect())
}
