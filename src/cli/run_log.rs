//! What a run leaves behind for programs and for later commands: its events and its record.

use anyhow::Result;

use super::document;
use super::events::EventLog;
use super::flags::Flags;
use super::history::{self, Recorder};
use crate::dispatch::dom0::{Event, QubeReport};
use crate::tree::Config;

pub struct RunLog {
    events: Option<EventLog>,
    recorder: Option<Recorder>,
}

impl RunLog {
    pub fn open(flags: &Flags) -> Result<Self> {
        let events = flags.events.as_deref().map(EventLog::open).transpose()?;
        document::check_out_file(flags)?;
        Ok(Self {
            events,
            recorder: None,
        })
    }

    pub fn begin_record(&mut self, flags: &Flags, config: &Config) {
        self.recorder = Recorder::begin(history::run_id(), flags, config);
    }

    pub fn planned(&self, qubes: &[&str]) {
        (self.recorder.iter()).for_each(|recorder| recorder.planned(qubes));
        self.events.iter().for_each(|events| events.planned(qubes));
    }

    pub fn event(&self, qube: &str, event: &Event) {
        (self.recorder.iter()).for_each(|recorder| recorder.event(event));
        (self.events.iter()).for_each(|events| events.event(qube, event));
    }

    pub fn finished(&self, report: &QubeReport) {
        (self.recorder.iter()).for_each(|recorder| recorder.finished(report));
        (self.events.iter()).for_each(|events| events.finished(report));
    }

    /// The record first: whoever reads the last event may ask the history at once.
    pub fn close(self, exit_code: u8) {
        (self.recorder.iter()).for_each(|recorder| recorder.close(exit_code));
        (self.events.iter()).for_each(|events| events.close(exit_code));
    }
}
