//! A target's power: started if it is halted, and then put back as it was.

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};

use super::Failure;
use super::claims::{Claim, ClaimRecord};
use crate::dispatch::Phase;
use crate::qubes::{Admin, Cause, Power, Qube};

const ROOT_VOLUME: &str = "root";
const START_PATIENCE: Duration = Duration::from_secs(3);

/// Why a qube cannot be configured, if it cannot.
pub fn obstacle(admin: &Admin, qube: &Qube) -> Result<Option<&'static str>> {
    if qube.class == "RemoteVM" {
        return Ok(Some("a remote qube"));
    }
    let inherited = |feature| {
        admin
            .feature_with_template(&qube.name, feature)
            .map(Option::unwrap_or_default)
    };
    Ok(if inherited("os")? == "Windows" {
        Some("Windows cannot be managed")
    } else if inherited("qrexec")?.is_empty() {
        Some("no qrexec agent")
    } else if qube.state == Power::Halted
        && admin
            .feature(&qube.name, "prohibit-start")?
            .is_some_and(|why| !why.is_empty())
    {
        Some("prohibit-start is set")
    } else {
        None
    })
}

/// What [`restore`] did, beyond the expected.
pub enum Restored {
    AsItWas,
    RolledBack,
    /// A qube that was started meanwhile needs it.
    StillProvidesNetwork,
}

/// Notes that the qube is about to be started. Returns whether it has to be.
pub fn plan_start(admin: &Admin, claim: &Claim, may_roll_back: bool) -> Result<bool> {
    let qube = claim.qube();
    match admin.power(qube)? {
        Power::Halted => {}
        Power::Running => return Ok(false),
        // Somebody else is starting it; Start waits for that.
        Power::Transient => return Ok(true),
        Power::Paused => bail!("the qube is paused; unpause it first"),
        other => bail!("the qube is in the state {other:?}"),
    }
    let revisions = may_roll_back
        .then(|| revisions_for_rollback(admin, qube))
        .transpose()?;
    claim.set_record(&ClaimRecord::Started {
        xid: None,
        revisions,
    })?;
    Ok(true)
}

fn revisions_for_rollback(admin: &Admin, qube: &str) -> Result<Vec<String>> {
    if admin.volume(qube, ROOT_VOLUME)?.revisions_to_keep < 1 {
        bail!(
            "--rollback needs a revision; run `qvm-volume config {qube}:root revisions_to_keep 1`"
        );
    }
    Ok(admin.volume_snapshots(qube, ROOT_VOLUME)?)
}

pub fn start(admin: &Admin, claim: &Claim) -> Result<()> {
    let qube = claim.qube();
    admin
        .start(crate::system::Permit::unconverted(), qube)
        .inspect_err(|error| {
            if matches!(error.cause, Cause::Timeout(_)) {
                await_start(admin, qube);
            }
        })?;
    if let Some(ClaimRecord::Started {
        xid: None,
        revisions,
    }) = claim.record()
    {
        let xid = Some(admin.property(qube, "xid")?.value);
        claim.set_record(&ClaimRecord::Started { xid, revisions })?;
    }
    Ok(())
}

/// qubesd carries on with a start that nobody waits for any more, and for its first moments the
/// qube still reads as halted.
pub fn await_start(admin: &Admin, qube: &str) {
    let give_up = Instant::now() + START_PATIENCE;
    while matches!(admin.power(qube), Ok(Power::Halted)) && Instant::now() < give_up {
        sleep(Duration::from_millis(20));
    }
}

/// Undoes what the claim's record says. If that fails, the record stays for the next run.
pub fn restore(admin: &Admin, claim: &Claim, has_failed: bool) -> Result<Restored, Failure> {
    let qube = claim.qube();
    let Some(ClaimRecord::Started { xid, revisions }) = claim.record() else {
        return Ok(Restored::AsItWas);
    };
    if !has_failed && revisions.is_some() {
        // Work that succeeded stays, even if we die before the qube is down.
        let record = ClaimRecord::Started {
            xid: xid.clone(),
            revisions: None,
        };
        claim
            .set_record(&record)
            .map_err(|error| Failure::new(Phase::Shutdown, error))?;
    }
    let stopped = stop(admin, qube).map_err(|error| Failure::new(Phase::Shutdown, error))?;
    if stopped == Stopped::InUse {
        return Ok(Restored::StillProvidesNetwork);
    }
    let mut restored = Ok(Restored::AsItWas);
    if let Some(before) = revisions.filter(|_| has_failed && xid.is_some()) {
        let rolled_back =
            roll_back(admin, qube, &before).map_err(|error| Failure::new(Phase::Rollback, error));
        restored = rolled_back.map(|()| Restored::RolledBack);
    }
    claim.clear_record();
    if stopped == Stopped::Killed && restored.is_ok() {
        return Err(Failure::new(
            Phase::Shutdown,
            "the qube did not halt within its shutdown_timeout, and was killed",
        ));
    }
    restored
}

#[derive(PartialEq)]
enum Stopped {
    Halted,
    Killed,
    InUse,
}

fn stop(admin: &Admin, qube: &str) -> Result<Stopped> {
    match admin.qube(qube)?.map(|listed| listed.state) {
        None | Some(Power::Halted) => return Ok(Stopped::Halted),
        Some(Power::Paused) => admin.unpause(crate::system::Permit::unconverted(), qube)?,
        Some(_) => {}
    }
    match admin.shutdown(
        crate::system::Permit::unconverted(),
        qube,
        false,
        admin.shutdown_timeout(qube)?,
    ) {
        Ok(()) => Ok(Stopped::Halted),
        // As `qvm-shutdown --wait` does.
        Err(error) if matches!(error.cause, Cause::StillRunning(_)) => {
            admin.kill(crate::system::Permit::unconverted(), qube)?;
            Ok(Stopped::Killed)
        }
        // R4.2 has no exception of its own for this.
        Err(error)
            if error.is("QubesVMInUseError")
                || error.to_string().contains("other VMs connected") =>
        {
            Ok(Stopped::InUse)
        }
        Err(error) => Err(error.into()),
    }
}

/// A shutdown keeps what the volume held before the start as one new revision.
fn roll_back(admin: &Admin, qube: &str, before: &[String]) -> Result<()> {
    let mut added = admin.volume_snapshots(qube, ROOT_VOLUME)?;
    added.retain(|revision| !before.contains(revision));
    let [revision] = added.as_slice() else {
        bail!(
            "the root volume has {} new revisions instead of one, and was left as it is",
            added.len()
        );
    };
    admin
        .revert_volume(
            crate::system::Permit::unconverted(),
            qube,
            ROOT_VOLUME,
            revision,
        )
        .context("the root volume was left as it is")
}
