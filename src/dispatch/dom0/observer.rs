//! Reports dom0's own states as a qube's are reported.

use std::cell::Cell;
use std::time::Duration;

use super::warnings::Warnings;
use super::{Event, QubeWarning, Reporter, SafeText, interrupt};
use crate::dispatch::Phase;
use crate::engine::{Observer, Outcome};

pub struct Dom0Observer<'a> {
    name: &'a str,
    reporter: &'a dyn Reporter,
    phase: Cell<Phase>,
    warnings: Warnings,
}

impl<'a> Dom0Observer<'a> {
    pub fn begin(name: &'a str, reporter: &'a dyn Reporter, phase: Phase) -> Self {
        reporter.event(name, &Event::Phase(phase));
        Self {
            name,
            reporter,
            phase: Cell::new(phase),
            warnings: Warnings::default(),
        }
    }

    /// For dom0's report.
    pub fn take_warnings(&self) -> Vec<QubeWarning> {
        self.warnings.take()
    }

    fn tell(&self, event: &Event) {
        self.reporter.event(self.name, event);
    }

    fn warn(&self, warning: QubeWarning) {
        self.warnings
            .add(warning, |warning| self.tell(&Event::Warning(warning)));
    }
}

impl Observer for Dom0Observer<'_> {
    fn state_started(&self, id: &str, number: usize, total: usize) {
        if self.phase.replace(Phase::Apply) != Phase::Apply {
            self.tell(&Event::Phase(Phase::Apply));
        }
        self.tell(&Event::StateStarted {
            number: number as u32,
            total: total as u32,
            id: &SafeText::clean(id),
        });
    }

    fn state_finished(&self, id: &str, number: usize, outcome: &Outcome, took: Duration) {
        let id = SafeText::clean(id);
        for text in &outcome.warnings {
            self.warn(QubeWarning {
                state: Some(id.clone()),
                text: SafeText::clean_lines(text),
            });
        }
        self.tell(&Event::StateFinished {
            number: number as u32,
            id: &id,
            status: outcome.status,
            changed: !outcome.changes.is_empty(),
            took,
        });
    }

    fn warning(&self, text: &str) {
        self.warn(QubeWarning::general(text));
    }

    fn progress(&self, percent: f32) {
        self.tell(&Event::Percent(percent));
    }

    fn is_cancelled(&self) -> bool {
        interrupt::is_cancelled()
    }
}
