//! Log messages of a controller or an agent. They reach dom0 on standard error.

use std::fmt;
use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use tracing::field::Field;
use tracing::span::{Attributes, Id, Record};
use tracing::subscriber::Interest;
use tracing::{Event, Level, Metadata, Subscriber};

use crate::data::secrets;
use crate::dispatch::frames::{DEBUG_PREFIX, LINE_OVERHEAD, MAX_ERROR_OUTPUT};

/// Well within dom0's limit, so that a talkative tree cannot fail its run.
const MAX_WRITTEN: usize = MAX_ERROR_OUTPUT / 4;
/// dom0 splits a longer line, and the rest would have no prefix.
const MAX_LINE: usize = 1000;

static IS_DEBUGGING: AtomicBool = AtomicBool::new(false);
static WRITTEN: AtomicUsize = AtomicUsize::new(0);

pub fn start() {
    let _ = tracing::subscriber::set_global_default(Diagnostics);
}

pub fn set_debugging(is_debugging: bool) {
    IS_DEBUGGING.store(is_debugging, Ordering::Relaxed);
}

fn write(level: Level, message: &str) {
    let prefix = match level {
        Level::ERROR => "[ERROR   ] ",
        Level::WARN => "[WARNING ] ",
        _ => DEBUG_PREFIX,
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

/// We use events only, never spans.
struct Diagnostics;

impl Subscriber for Diagnostics {
    /// The level is not known until dom0 has spoken.
    fn register_callsite(&self, _: &'static Metadata<'static>) -> Interest {
        Interest::sometimes()
    }

    fn enabled(&self, metadata: &Metadata) -> bool {
        let is_debugging = IS_DEBUGGING.load(Ordering::Relaxed);
        let most = if is_debugging {
            Level::DEBUG
        } else {
            Level::WARN
        };
        metadata.is_event() && *metadata.level() <= most
    }

    fn event(&self, event: &Event) {
        event.record(&mut |_: &Field, message: &dyn fmt::Debug| {
            write(*event.metadata().level(), &format!("{message:?}"))
        });
    }

    fn new_span(&self, _: &Attributes) -> Id {
        Id::from_u64(1)
    }
    fn record(&self, _: &Id, _: &Record) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}
