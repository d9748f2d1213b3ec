//! Undoing what a killed run left: its disposables, and the qubes that it started.

use std::io::Write;
use std::process::Stdio;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};

use super::claims::{self, Claim, ClaimRecord};
use super::disposable;
use super::target::{self, Restored};
use crate::dispatch::qube::BUSY_LOCK;
use crate::qubes::{Admin, Power, Qube, qrexec};

const PROBE_PATIENCE: Duration = Duration::from_secs(5);
const BUSY: i32 = 75;

pub enum Undone {
    Nothing,
    /// What was done about it.
    Leftover(&'static str),
    /// An agent of the dead run is still in a state, so its record stays.
    StillBusy,
}

/// A live run holds the claims on its qubes, so they are never touched. `tell` gets a qube's
/// name and what was done to it.
pub fn sweep(admin: &Admin, qubes: &[Qube], tell: impl Fn(&str, &str)) {
    let mut names = claims::claimed_qubes();
    names.extend(
        qubes
            .iter()
            .filter(|qube| is_named_as_ours(qube))
            .map(|qube| qube.name.clone()),
    );
    names.sort();
    names.dedup();
    for name in names {
        match Claim::try_take(&name)
            .and_then(|claim| claim.map_or(Ok(Undone::Nothing), |claim| undo(admin, &claim)))
        {
            Ok(Undone::Nothing) => {}
            Ok(Undone::Leftover(done)) => tell(&name, done),
            Ok(Undone::StillBusy) => tell(&name, "it is still finishing a state of an earlier run"),
            Err(error) => tell(
                &name,
                &format!("cannot clean up after an earlier run: {error:#}"),
            ),
        }
    }
}

fn is_named_as_ours(qube: &Qube) -> bool {
    qube.class == "DispVM" && disposable::is_our_name(&qube.name)
}

/// Also called for a target whose claim was waited for, since its holder may have been killed.
pub fn undo(admin: &Admin, claim: &Claim) -> Result<Undone> {
    let record = claim.record();
    if record.is_none() && !disposable::is_our_name(claim.qube()) {
        return Ok(Undone::Nothing);
    }
    if matches!(record, Some(ClaimRecord::Started { xid: None, .. })) {
        target::await_start(admin, claim.qube());
    }
    let mut done = Undone::Nothing;
    if let Some(qube) = admin.qube(claim.qube())? {
        let was_preloaded =
            matches!(&record, Some(ClaimRecord::Preloaded { uuid }) if *uuid == qube.uuid);
        if let Some(ClaimRecord::Started { xid, revisions }) = &record {
            let is_same_boot = match (qube.state, xid) {
                // Only a rollback can be left to do, and it checks the revisions itself.
                (Power::Halted, _) => revisions.is_some(),
                (_, Some(xid)) => admin.property(&qube.name, "xid")?.value == *xid,
                (_, None) => true,
            };
            if is_same_boot {
                return restore(admin, claim, &qube);
            }
        } else if was_preloaded || is_named_as_ours(&qube) {
            disposable::remove(admin, &qube.name)?;
            done = Undone::Leftover("removed; an earlier run left it behind");
        }
    }
    claim.clear_record();
    Ok(done)
}

fn restore(admin: &Admin, claim: &Claim, qube: &Qube) -> Result<Undone> {
    if qube.state == Power::Running && is_busy(&qube.name) {
        return Ok(Undone::StillBusy);
    }
    match target::restore(admin, claim, true) {
        Ok(Restored::AsItWas) => Ok(Undone::Leftover(
            "shut down, as it was before the run that started it",
        )),
        Ok(Restored::RolledBack) => Ok(Undone::Leftover(
            "rolled back; an earlier run did not finish",
        )),
        Ok(Restored::StillProvidesNetwork) => {
            // It is in real use now, and no longer ours to stop.
            claim.clear_record();
            Ok(Undone::Leftover(
                "left running; it provides the network of running qubes",
            ))
        }
        Err(failure) => bail!(
            failure
                .cause
                .iter()
                .map(ToString::to_string)
                .collect::<Vec<_>>()
                .join(" ")
        ),
    }
}

/// Whether an agent is still at work. The exit code is the qube's word, but it decides nothing
/// except that qube's own shutdown, and no byte from the qube is read.
pub fn is_busy(qube: &str) -> bool {
    let mut command = qrexec::root_shell(qube);
    let Ok(mut probe) = command
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
    else {
        return false;
    };
    if let Some(mut shell) = probe.stdin.take() {
        let _ = writeln!(
            shell,
            "exec flock --wait 1 --conflict-exit-code {BUSY} {BUSY_LOCK} true"
        );
    }
    let give_up = Instant::now() + PROBE_PATIENCE;
    while matches!(probe.try_wait(), Ok(None)) && Instant::now() < give_up {
        sleep(Duration::from_millis(10));
    }
    let _ = probe.kill();
    probe.wait().is_ok_and(|status| status.code() == Some(BUSY))
}
