//! What a run leaves behind for programs and for later commands.

use anyhow::Result;

use super::events::EventLog;
use super::flags::Flags;
use crate::dispatch::dom0::{Event, QubeReport};

pub struct RunLog {
    events: Option<EventLog>,
}

impl RunLog {
    pub fn open(flags: &Flags) -> Result<Self> {
        Ok(Self {
            events: flags.events.as_deref().map(EventLog::open).transpose()?,
        })
    }

    pub fn planned(&self, qubes: &[&str]) {
        if let Some(events) = &self.events {
            events.planned(qubes);
        }
    }

    pub fn event(&self, qube: &str, event: &Event) {
        if let Some(events) = &self.events {
            events.event(qube, event);
        }
    }

    pub fn finished(&self, report: &QubeReport) {
        if let Some(events) = &self.events {
            events.finished(report);
        }
    }

    pub fn close(self, exit_code: u8) {
        if let Some(events) = &self.events {
            events.close(exit_code);
        }
    }
}
