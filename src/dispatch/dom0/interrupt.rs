//! Signals. The first SIGINT starts nothing new. A second, or SIGTERM or SIGHUP, aborts the
//! running qubes and still cleans up. One more ends the process, and the next run cleans up.

use std::sync::atomic::{AtomicBool, AtomicU8, Ordering};
use std::thread;

use anyhow::{Context, Result};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use crate::system::shield;

pub const EXIT_CODE: u8 = 130;

const CANCELLING: u8 = 1;
const ABORTING: u8 = 2;

static LEVEL: AtomicU8 = AtomicU8::new(0);
static HAS_QUBES_TO_RESTORE: AtomicBool = AtomicBool::new(false);

/// `announce` tells the user what a signal has set off.
pub fn listen(announce: fn(&str)) -> Result<()> {
    let mut signals =
        Signals::new([SIGINT, SIGTERM, SIGHUP]).context("cannot listen for signals")?;
    shield::raise();
    thread::spawn(move || {
        for signal in signals.forever() {
            let least = if signal == SIGINT {
                CANCELLING
            } else {
                ABORTING
            };
            let level = (LEVEL.load(Ordering::SeqCst) + 1).max(least);
            LEVEL.store(level, Ordering::SeqCst);
            if level >= ABORTING {
                shield::terminate_running();
            }
            match level {
                CANCELLING => {
                    announce("starting nothing new; interrupt again to abort what is running")
                }
                ABORTING if HAS_QUBES_TO_RESTORE.load(Ordering::SeqCst) => {
                    announce("aborting, and cleaning up")
                }
                _ => {
                    announce("aborted");
                    std::process::exit(EXIT_CODE.into());
                }
            }
        }
    });
    Ok(())
}

/// From here on an abort has something to clean up.
pub(super) fn begin_qubes() {
    HAS_QUBES_TO_RESTORE.store(true, Ordering::SeqCst);
}

pub fn is_cancelled() -> bool {
    LEVEL.load(Ordering::SeqCst) >= CANCELLING
}

pub fn is_aborted() -> bool {
    LEVEL.load(Ordering::SeqCst) >= ABORTING
}
