//! The latest output of a program that takes long, on its way to the live line of a terminal.
//!
//! It goes to no log, event or record. Programs that only look are not heard, since what they print
//! may be a secret that a template asked for.

use std::time::{Duration, Instant};

use scoped_tls_hkt::scoped_thread_local;

use crate::system::Purpose;

/// A program that is quicker than this costs nothing.
const INTERVAL: Duration = Duration::from_millis(500);

scoped_thread_local!(static LISTENER: for<'a> &'a (dyn Fn(&str) + 'a));

/// `listener` hears the programs that this thread runs during `work`.
pub fn heard_by<T>(listener: &dyn Fn(&str), work: impl FnOnce() -> T) -> T {
    LISTENER.set(listener, work)
}

pub fn unheard<T>(work: impl FnOnce() -> T) -> T {
    heard_by(&|_| {}, work)
}

pub fn is_heard() -> bool {
    LISTENER.is_set()
}

pub fn tell(line: &str) {
    if is_heard() {
        LISTENER.with(|listener| listener(line));
    }
}

/// Keeps a program's latest line, and tells it now and then.
pub(in crate::system) struct Pulse {
    is_heard: bool,
    told_at: Instant,
    untold: Option<String>,
}

impl Pulse {
    pub fn of(purpose: Purpose) -> Self {
        Self {
            is_heard: matches!(purpose, Purpose::Change(_)) && is_heard(),
            told_at: Instant::now(),
            untold: None,
        }
    }

    /// `output` is all that a stream has given. A progress bar ends its lines with `\r`.
    pub fn note(&mut self, output: &[u8]) {
        if !self.is_heard {
            return;
        }
        let end = &output[output.len().saturating_sub(4096)..];
        let mut lines = end.rsplit(|byte| matches!(byte, b'\n' | b'\r'));
        if let Some(line) = lines.find(|line| !line.trim_ascii().is_empty()) {
            self.untold = Some(String::from_utf8_lossy(line.trim_ascii()).into_owned());
        }
    }

    pub fn beat(&mut self) {
        if let Some(line) = (self.untold).take_if(|_| self.told_at.elapsed() >= INTERVAL) {
            tell(&line);
            self.told_at = Instant::now();
        }
    }
}
