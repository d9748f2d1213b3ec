//! One run at a time changes dom0.

use std::path::Path;
use std::thread::sleep;

use anyhow::{Result, bail};
use nix::unistd::geteuid;

use super::claims::{Claim, ClaimRecord};
use super::power::POLL;
use super::{Event, Reporter, interrupt};
use crate::dispatch::{CATALOG, Task};
use crate::engine::FunctionBody;
use crate::qubes::DOM0;
use crate::system::descent;

/// Only Qubes OS has it, and the locks are kept below it.
const RUN_DIRECTORY: &str = "/var/run/qubes";

/// Held until it is dropped.
pub struct Dom0Lock(Option<Claim>);

impl Dom0Lock {
    /// Waits for any other run that is changing this machine, unless `task` only looks or a state
    /// of that run has started us. It fails if the user interrupts the wait.
    pub fn take(task: &Task, reporter: &dyn Reporter) -> Result<Self> {
        if !may_change(task) || !Path::new(RUN_DIRECTORY).is_dir() {
            return Ok(Self(None));
        }
        let mut has_told = false;
        loop {
            match Claim::try_take(DOM0) {
                Ok(Some(claim)) => {
                    let pid = std::process::id().cast_signed();
                    claim.set_record(&ClaimRecord::Held { pid })?;
                    return Ok(Self(Some(claim)));
                }
                Ok(None) if is_held_by_own_run() => return Ok(Self(None)),
                Ok(None) => {}
                // A user who may not lock can change only their own files.
                Err(_) if !geteuid().is_root() => return Ok(Self(None)),
                Err(error) => return Err(error),
            }
            if !std::mem::replace(&mut has_told, true) {
                reporter.event(DOM0, &Event::Note("waiting for another run in dom0"));
            }
            if interrupt::is_cancelled() {
                bail!("interrupted while waiting for another run in dom0");
            }
            sleep(POLL);
        }
    }
}

impl Drop for Dom0Lock {
    fn drop(&mut self) {
        self.0.iter().for_each(Claim::clear_record);
    }
}

fn may_change(task: &Task) -> bool {
    if task.is_dry_run() {
        return false;
    }
    match task.function.split_once('.') {
        Some(("state", name)) => !name.starts_with("show_") && !name.ends_with("_exists"),
        Some(("cmd", name)) => !matches!(name, "which" | "which_bin" | "has_exec"),
        // One that is not built in may be from the user's own modules, which can do anything.
        _ => CATALOG
            .function(&task.function)
            .is_none_or(|function| matches!(function.body, FunctionBody::Changing(_))),
    }
}

fn is_held_by_own_run() -> bool {
    matches!(Claim::record_of(DOM0), Some(ClaimRecord::Held { pid }) if descent::is_started_by(pid))
}
