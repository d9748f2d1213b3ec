//! The lock that is held while states may be running in this machine.
//!
//! It outlives a run in dom0 that was killed or lost its stream, and keeps the next one from
//! starting a second package manager. Its file is empty unless the last holder ended in order,
//! which is how dom0 learns that no state was cut off.

use std::fs::File;
use std::io::Write;

pub const BUSY_LOCK: &str = "/run/qubesctl.lock";

/// `None` without a lock: a full `/run`, or not being root, is no reason not to work.
pub struct Busy(Option<File>);

impl Busy {
    /// Waits for an earlier agent to finish its state.
    #[expect(clippy::disallowed_methods, reason = "it is our own lock")]
    pub fn begin() -> Self {
        let take = || {
            let lock = File::create(BUSY_LOCK)?;
            if lock.try_lock().is_err() {
                tracing::warn!("waiting for a state of an earlier run to finish");
                lock.lock()?;
            }
            lock.set_len(0).map(|()| lock)
        };
        Self(take().ok())
    }

    pub fn end_in_order(self) {
        if let Some(mut lock) = self.0 {
            let _ = lock.write_all(b"finished\n");
        }
    }
}
