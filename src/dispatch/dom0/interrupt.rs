//! Signals. The first SIGINT, or a closed terminal, starts nothing new. A second SIGINT, or
//! SIGTERM, aborts the running qubes and still cleans up. One more ends the process.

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
    // As under `nohup`: whoever started us has asked that these have no effect.
    let ignored = ignored_signals().unwrap_or(0);
    let heeded = [SIGINT, SIGTERM, SIGHUP]
        .into_iter()
        .filter(|signal| ignored >> (signal - 1) & 1 == 0);
    let mut signals = Signals::new(heeded).context("cannot listen for signals")?;
    shield::raise();
    thread::spawn(move || {
        for signal in signals.forever() {
            let before = LEVEL.load(Ordering::SeqCst);
            let level = match signal {
                // A terminal and its shell may each send one.
                SIGHUP if before >= CANCELLING => continue,
                SIGTERM => (before + 1).max(ABORTING),
                _ => before + 1,
            };
            LEVEL.store(level, Ordering::SeqCst);
            if level >= ABORTING {
                shield::terminate_running();
            } else if signal == SIGINT {
                shield::stop_what_is_safe();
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

/// A bit for each, from signal 1 up.
fn ignored_signals() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let mask = status
        .lines()
        .find_map(|line| line.strip_prefix("SigIgn:"))?;
    u64::from_str_radix(mask.trim(), 16).ok()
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
