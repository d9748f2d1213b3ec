//! `service.*`: systemd's units.

use anyhow::Result;

use crate::data::arguments::Ignored;
use crate::data::{Map, Value};
use crate::engine::Function;
use crate::system::systemd::{self, MasksToLift, Unit, unit_files};
use crate::system::{Permit, glob};
use crate::{arguments, function};

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    function!(Changing, "service.start", "Starts a unit.", (order: UnitOrder), |_, permit| order.give(permit, "start")),
    function!(Changing, "service.stop", "Stops a unit.", (name: String, no_block: bool = false), |_, permit| {
        Unit::new(&name)?.control(permit, "stop", !no_block).map(|()| true.into())
    }),
    function!(Changing, "service.restart", "Restarts a unit.", (order: UnitOrder), |_, permit| order.give(permit, "restart")),
    function!(Changing, "service.reload", "Has a unit reread its configuration.", (order: UnitOrder), |_, permit| order.give(permit, "reload")),
    function!(Changing, "service.force_reload", "Reloads a running unit, or restarts it if it cannot.", (order: UnitOrder), |_, permit| order.give(permit, "force-reload")),
    function!(Host, "service.status", "Whether a unit is running or starting; for a pattern, each unit that matches.", (name: String, _sig: Ignored), |_| status(&name)),
    function!(Changing, "service.enable", "Has a unit start at boot.", (order: UnitOrder), |_, permit| {
        order.unmasked_unit(permit)?.set_enabled(permit, true).map(|()| true.into())
    }),
    function!(Changing, "service.disable", "Has a unit not start at boot.", (name: String, _no_block: Ignored), |_, permit| {
        Unit::new(&name)?.set_enabled(permit, false).map(|()| true.into())
    }),
    function!(Host, "service.enabled", "Whether a unit starts at boot.", (name: String), |_| Ok(Unit::new(&name)?.startup()?.counts_as_enabled().into())),
    function!(Host, "service.disabled", "Whether a unit does not start at boot.", (name: String), |_| Ok((!Unit::new(&name)?.startup()?.counts_as_enabled()).into())),
    function!(Host, "service.available", "Whether a unit exists.", (name: String), |_| Ok(Unit::new(&name)?.exists()?.into())),
    function!(Host, "service.missing", "Whether a unit does not exist.", (name: String), |_| Ok((!Unit::new(&name)?.exists()?).into())),
    function!(Changing, "service.mask", "Keeps a unit from being started.", (name: String, runtime: bool = false), |_, permit| {
        Unit::new(&name)?.set_masked(permit, true, runtime).map(|()| true.into())
    }),
    function!(Changing, "service.unmask", "Lets a masked unit be started again.", (name: String, runtime: bool = false), |_, permit| {
        Unit::new(&name)?.set_masked(permit, false, runtime).map(|()| true.into())
    }),
    function!(Host, "service.masked", "Whether a unit is masked.", (name: String, runtime: bool = false), |_| Ok(Unit::new(&name)?.is_masked(runtime).into())),
    function!(Host, "service.get_all", "Every unit that has a file.", (), |_| Ok(unit_files(None)?.into_iter().collect())),
    function!(Host, "service.get_enabled", "The units that start at boot.", (), |_| Ok(unit_files(Some("enabled"))?.into_iter().collect())),
    function!(Host, "service.get_disabled", "The units that could start at boot and do not.", (), |_| Ok(unit_files(Some("disabled"))?.into_iter().collect())),
    function!(Changing, "service.systemctl_reload", "Has systemd reread its unit files.", (), |_, permit| systemd::daemon_reload(permit).map(|()| true.into())),
];

arguments! {
    struct UnitOrder {
        name: String,
        no_block: bool = false,
        masks: MasksToLift,
    }
}

impl UnitOrder {
    fn unmasked_unit(&self, permit: Permit) -> Result<Unit> {
        let unit = Unit::new(&self.name)?;
        unit.lift_masks(permit, &self.masks)?;
        Ok(unit)
    }

    fn give(&self, permit: Permit, verb: &str) -> Result<Value> {
        self.unmasked_unit(permit)?
            .control(permit, verb, !self.no_block)?;
        Ok(true.into())
    }
}

fn status(name: &str) -> Result<Value> {
    if !name.contains(['*', '?', '[']) {
        return Ok(Unit::new(name)?.is_up()?.into());
    }
    let mut answers = Map::new();
    for unit in unit_files(None)?
        .iter()
        .filter(|unit| glob::matches(name, unit))
    {
        answers.insert(unit, Unit::new(unit)?.is_up()?);
    }
    Ok(answers.into())
}
