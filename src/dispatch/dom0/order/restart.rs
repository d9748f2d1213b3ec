//! Shutting down and starting qubes that the user had running. None is ever killed.

use std::collections::BTreeMap;
use std::thread;

use anyhow::{Context, Result};

use super::layout::Layout;
use crate::dispatch::dom0::claims::Claim;
use crate::dispatch::dom0::power::persist;
use crate::dispatch::dom0::{disposable, power_permit, shutdown_limit};
use crate::qubes::{Admin, Power, Qube};

/// A management disposable or a preloaded one, which no user works in.
pub fn is_internal_disposable(admin: &Admin, qube: &Qube) -> bool {
    let is_internal = || {
        let feature = admin.feature(&qube.name, "internal");
        feature.map_or_else(
            |error| error.is_no_such_qube(),
            |set| set.is_some_and(|it| !it.is_empty()),
        )
    };
    qube.class == "DispVM" && (disposable::is_our_name(&qube.name) || is_internal())
}

pub fn vanishes_when_halted(admin: &Admin, qube: &Qube) -> Result<bool> {
    Ok(qube.class == "DispVM" && has_flag(admin, &qube.name, "auto_cleanup")?)
}

pub fn has_flag(admin: &Admin, qube: &str, property: &str) -> Result<bool> {
    let properties = admin.properties(qube)?;
    Ok(properties
        .get(property)
        .is_some_and(|it| it.value == "True"))
}

/// Why a restart would cost the user more than a restart, if it would.
pub fn reason_to_leave(admin: &Admin, qube: &Qube) -> Result<Option<&'static str>> {
    let globals = admin.global_properties()?;
    let guivm = globals.get("default_guivm");
    Ok(if vanishes_when_halted(admin, qube)? {
        Some("it would vanish")
    } else if guivm.is_some_and(|guivm| guivm.value == qube.name) {
        Some("it holds the desktop")
    } else if !matches!(admin.power(&qube.name)?, Power::Running | Power::Halted) {
        Some("it is paused, or starting or stopping")
    } else {
        None
    })
}

/// Also one whose clients stay up: they get their network back when it does.
pub fn halt(admin: &Admin, qube: &str) -> Result<()> {
    let limit = shutdown_limit(admin, qube)?;
    Ok(admin.shutdown(power_permit(), qube, true, limit)?)
}

/// Halts the clients before their netvms, calls `meanwhile`, and starts the netvms before their
/// clients. Whatever fails, each qube that went down is started again.
pub fn restart<'q>(
    admin: &Admin,
    layout: &Layout,
    qubes: &[&'q str],
    meanwhile: impl FnOnce(),
) -> Vec<(&'q str, Result<()>)> {
    let mut by_depth = BTreeMap::<_, Vec<_>>::new();
    for &qube in qubes {
        let depth = layout.netvms(qube).len();
        by_depth.entry(depth).or_default().push(qube);
    }
    let mut results = Vec::new();
    for level in by_depth.values_mut().rev() {
        for (qube, halted) in side_by_side(&std::mem::take(level), |qube| halt(admin, qube)) {
            match halted.context("it was not shut down") {
                Ok(()) => level.push(qube),
                failure => results.push((qube, failure)),
            }
        }
    }
    meanwhile();
    for level in by_depth.values() {
        results.extend(side_by_side(level, |qube| {
            let started = persist(|| admin.start(power_permit(), qube));
            started.context("it did not start again")
        }));
    }
    results
}

pub fn side_by_side<'q>(
    qubes: &[&'q str],
    work: impl Fn(&str) -> Result<()> + Sync,
) -> Vec<(&'q str, Result<()>)> {
    thread::scope(|scope| {
        let threads = Vec::from_iter(qubes.iter().map(|qube| scope.spawn(|| work(qube))));
        let results = threads.into_iter().map(|thread| {
            let joined = thread.join();
            joined.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        });
        qubes.iter().copied().zip(results).collect()
    })
}

pub fn claim(qube: &str) -> Result<Claim> {
    Claim::try_take(qube)?.context("another run is working on it")
}
