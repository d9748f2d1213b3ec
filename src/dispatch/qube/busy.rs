//! The lock that is held while states may be running in this machine.
//!
//! It outlives a run in dom0 that was killed or lost its stream, and keeps the next one from
//! starting a second package manager. Its file is empty unless the last holder ended in order,
//! which is how dom0 learns that no state was cut off.

#![expect(clippy::disallowed_methods, reason = "it is our own lock")]

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;

pub const BUSY_LOCK: &str = "/run/qubesctl.lock";

pub struct Busy {
    /// A full `/run`, or not being root, is no reason not to work.
    lock: Option<File>,
    is_removed_after: bool,
}

impl Busy {
    /// Waits for an earlier agent to finish its state.
    pub fn begin() -> Self {
        Self {
            lock: take_lock().ok(),
            is_removed_after: false,
        }
    }

    pub fn leaving_nothing(mut self, leaves_nothing: bool) -> Self {
        self.is_removed_after = leaves_nothing;
        self
    }

    pub fn end_in_order(&self) {
        if let Some(mut lock) = self.lock.as_ref() {
            let _ = lock.write_all(b"finished\n");
        }
    }
}

impl Drop for Busy {
    /// Unlinked while still locked; `take_lock` copes with that.
    fn drop(&mut self) {
        if self.is_removed_after && self.lock.is_some() {
            let _ = fs::remove_file(BUSY_LOCK);
        }
    }
}

fn take_lock() -> io::Result<File> {
    let mut has_told = false;
    loop {
        let lock = File::create(BUSY_LOCK)?;
        if lock.try_lock().is_err() {
            if !std::mem::replace(&mut has_told, true) {
                tracing::warn!("waiting for a state of an earlier run to finish");
            }
            lock.lock()?;
        }
        let inode = lock.metadata()?.ino();
        if fs::metadata(BUSY_LOCK).is_ok_and(|named| named.ino() == inode) {
            return lock.set_len(0).map(|()| lock);
        }
    }
}
