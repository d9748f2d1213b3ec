//! Putting a root volume back as it was before a boot, through its revisions.

use std::thread::sleep;
use std::time::Instant;

use anyhow::{Result, bail};

use super::claims::{Claim, ClaimRecord};
use super::power::{self, POLL, persist, power_permit};
use crate::qubes::{Admin, Qube};

const ROOT: &str = "root";

/// Whether what the qube writes to its root outlasts its shutdown.
pub fn is_kept(qube: &Qube) -> bool {
    matches!(qube.class.as_str(), "TemplateVM" | "StandaloneVM")
}

pub fn keeps_revisions(admin: &Admin, qube: &str) -> Result<bool> {
    Ok(admin.volume(qube, ROOT)?.revisions_to_keep > 0)
}

pub fn revisions(admin: &Admin, qube: &str) -> Result<Vec<String>> {
    Ok(persist(|| admin.volume_snapshots(qube, ROOT))?)
}

/// What the user can run instead of [`put_back`], once the qube is down.
pub fn revert_command(qube: &str) -> String {
    format!("`qvm-volume revert {qube}:{ROOT}`")
}

/// `before` are the revisions while the qube was up. Its shutdown adds one, with what the volume
/// held at the start, but possibly well after the qube reads as halted.
pub fn put_back(admin: &Admin, claim: &Claim, before: &[String]) -> Result<()> {
    let qube = claim.qube();
    let (began, limit) = (Instant::now(), power::shutdown_limit(admin, qube)?);
    let mut saved = revisions(admin, qube)?;
    while saved.iter().all(|revision| before.contains(revision)) {
        if began.elapsed() >= limit {
            bail!("qubesd has not saved it after {} s", limit.as_secs());
        }
        sleep(POLL.max(began.elapsed() / 20));
        saved = revisions(admin, qube)?;
    }
    let added = Vec::from_iter(saved.iter().filter(|revision| !before.contains(revision)));
    let [revision] = added[..] else {
        bail!("it has {} new revisions instead of one", added.len());
    };
    // After the revert the newest revision is the bad one, so the advice would then do harm.
    let _ = claim.set_record(&ClaimRecord::Reverting {
        revisions: saved.clone(),
    });
    Ok(persist(|| {
        admin
            .revert_volume(power_permit(), qube, ROOT, revision)
            .or_else(|error| {
                // Only the answer may have been lost, and a revert makes a revision itself.
                let now = persist(|| admin.volume_snapshots(qube, ROOT))?;
                let is_done = now.iter().any(|revision| !saved.contains(revision));
                if is_done { Ok(()) } else { Err(error) }
            })
    })?)
}
