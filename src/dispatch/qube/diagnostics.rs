//! Log messages of a controller or an agent. They reach dom0 on standard error.

use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use tracing::Level;
use tracing::level_filters::LevelFilter;

use crate::data::secrets;
use crate::dispatch::frames::{DEBUG_PREFIX, LINE_OVERHEAD, MAX_ERROR_OUTPUT};
use crate::system::log;

/// Well within dom0's limit, so that a talkative tree cannot fail its run.
const MAX_WRITTEN: usize = MAX_ERROR_OUTPUT / 4;
/// dom0 splits a longer line, and the rest would have no prefix.
const MAX_LINE: usize = 1000;

static IS_DEBUGGING: AtomicBool = AtomicBool::new(false);
static WRITTEN: AtomicUsize = AtomicUsize::new(0);

pub fn start() {
    let most = || match IS_DEBUGGING.load(Ordering::Relaxed) {
        true => LevelFilter::DEBUG,
        false => LevelFilter::WARN,
    };
    log::start(most, write);
}

pub fn set_debugging(is_debugging: bool) {
    IS_DEBUGGING.store(is_debugging, Ordering::Relaxed);
}

fn write(level: Level, message: &str) {
    let prefix = match level {
        Level::ERROR | Level::WARN => log::label(level),
        _ => DEBUG_PREFIX.to_owned(),
    };
    for line in message.lines() {
        let line = match level <= Level::WARN {
            true => secrets::mask_derived(line),
            false => line.into(),
        };
        let line = format!("{prefix}{line:.MAX_LINE$}\n");
        let cost = line.len() + LINE_OVERHEAD;
        let text = match WRITTEN.fetch_add(cost, Ordering::Relaxed) {
            before if before > MAX_WRITTEN => return,
            before if before + cost > MAX_WRITTEN => "[WARNING ] further messages are left out\n",
            _ => &line,
        };
        // A lost stream must not disturb the running state.
        let _ = io::stderr().write_all(text.as_bytes());
    }
}
