//! Everything that is noted about one qube's run, within that qube's budget.

use std::cell::{Cell, RefCell};
use std::time::Instant;

use anyhow::{Context, Result, bail};

use super::log::{Log, without_secrets};
use super::warnings::Warnings;
use super::{Ending, Event, Failure, QubeReport, QubeWarning, Reporter, SafeText};
use crate::dispatch::Phase;
use crate::dispatch::frames::{LINE_OVERHEAD, OUTPUT_BUDGET};
use crate::dispatch::inquiries::Inquiries;
use crate::output::{Change, Style};
use crate::system::Mode;

/// Kept back for dom0's own lines, so that the log stays within its limit.
const RESERVE: usize = 256 << 10;

pub struct Journal<'a> {
    qube: &'a str,
    reporter: &'a dyn Reporter,
    log_name: String,
    /// Opened on first use: a qube that is skipped gets none.
    log: RefCell<Option<Log>>,
    report: RefCell<QubeReport>,
    warnings: Warnings,
    phase: Cell<(Phase, Instant)>,
    budget: Cell<usize>,
    room_for_changes: Cell<usize>,
}

impl<'a> Journal<'a> {
    pub fn begin(qube: &'a str, log_name: String, reporter: &'a dyn Reporter) -> Self {
        reporter.event(qube, &Event::Phase(Phase::Prepare));
        Self {
            qube,
            reporter,
            log_name,
            log: RefCell::default(),
            report: RefCell::new(QubeReport::new(qube, Ending::Cancelled)),
            warnings: Warnings::default(),
            phase: Cell::new((Phase::Prepare, Instant::now())),
            budget: Cell::new(OUTPUT_BUDGET - RESERVE),
            room_for_changes: Cell::new(Change::BUDGET),
        }
    }

    pub fn open_log(&self, command: &str) -> Result<()> {
        if self.log.borrow().is_none() {
            let mut log = Log::open(&self.log_name)?;
            let command = without_secrets(command);
            log.write(
                "calling ",
                &SafeText::clean(format!("'{command:.4096}'...")).for_keeping(),
            );
            log.flush()?;
            self.log.replace(Some(log));
        }
        Ok(())
    }

    pub fn phase(&self) -> Phase {
        self.phase.get().0
    }

    pub fn enter(&self, phase: Phase) {
        if phase != self.phase() {
            self.close_phase(phase);
            self.tell(&Event::Phase(phase));
        }
    }

    /// A failure in the current phase.
    pub fn failure(&self, cause: impl std::fmt::Display) -> Failure {
        Failure::new(self.phase(), cause)
    }

    pub fn tell(&self, event: &Event) {
        self.reporter.event(self.qube, event);
    }

    pub fn note(&self, text: &str) {
        self.log("", &SafeText::clean(text));
        self.tell(&Event::Note(text));
    }

    /// Counted against the budget only if it comes from a qube; see [`Journal::charge`].
    pub fn warn(&self, warning: QubeWarning) {
        self.warnings.add(warning, |warning| {
            self.log(
                "warning: ",
                &SafeText::clean(warning.to_string()).for_keeping(),
            );
            self.tell(&Event::Warning(warning));
        });
    }

    /// Counts a line or an event of `length` bytes from a qube.
    pub fn charge(&self, length: usize) -> Result<()> {
        let Some(left) = self.budget.get().checked_sub(length + LINE_OVERHEAD) else {
            bail!(
                "the output is over the limit of {} MiB",
                OUTPUT_BUDGET >> 20
            );
        };
        self.budget.set(left);
        Ok(())
    }

    pub fn output(&self, style: Style, text: &SafeText) -> Result<()> {
        self.show(style, text)?;
        self.log("output: ", text);
        Ok(())
    }

    /// A line of the result as the controller has redacted it.
    pub fn log_output(&self, text: &SafeText) -> Result<()> {
        self.charge(text.as_str().len())?;
        self.log("output: ", text);
        Ok(())
    }

    pub fn show(&self, style: Style, text: &SafeText) -> Result<()> {
        self.charge(text.as_str().len())?;
        self.tell(&Event::Output(text));
        let output = &mut self.report.borrow_mut().output;
        // dom0 prints the heading itself.
        if output.is_empty() && text.as_str().strip_suffix(':') == Some(self.qube) {
            return Ok(());
        }
        output.push(style, text).context("cannot keep the output")
    }

    /// Changes stay in memory until the run ends, so they have a smaller budget of their own.
    pub fn change(&self, change: Change) -> Result<()> {
        let left = self.room_for_changes.get().checked_sub(change.size());
        let left = left.context("its list of changes is over the limit")?;
        self.room_for_changes.set(left);
        self.report.borrow_mut().changes.push(change);
        Ok(())
    }

    pub fn error_output(&self, label: &'static str, text: &SafeText) -> Result<()> {
        self.charge(text.as_str().len())?;
        self.log(label, &text.for_keeping());
        self.debug(text.as_str());
        self.tell(&Event::ErrorOutput(text));
        Ok(())
    }

    pub fn set_mode(&self, mode: Mode) {
        self.report.borrow_mut().is_dry_run = mode == Mode::Dry;
    }

    /// What a controller or an agent did. It is for the terminal alone, since a tree can put
    /// anything in it.
    pub fn debug(&self, text: &str) {
        tracing::debug!("{}: {text}", self.qube);
    }

    /// On this machine, whose pillar may have asked for one.
    pub fn is_dry_run(&self) -> bool {
        self.report.borrow().is_dry_run
    }

    pub fn set_inquiries(&self, inquiries: Inquiries) -> Result<()> {
        if self
            .report
            .borrow_mut()
            .inquiries
            .replace(inquiries)
            .is_some()
        {
            bail!("it said twice what it had asked for");
        }
        Ok(())
    }

    pub fn set_pillar_fingerprint(&self, fingerprint: String) {
        self.report.borrow_mut().pillar_fingerprint = Some(fingerprint);
    }

    pub fn set_changed(&self, changed: u32) {
        self.report.borrow_mut().changed = changed;
    }

    pub fn finish(self, ending: Ending, exit_code: u8) -> QubeReport {
        self.close_phase(self.phase());
        if let Ending::Failed(failures) = &ending {
            for failure in failures {
                self.log("failed in phase ", &SafeText::clean(failure.phase.name()));
                failure
                    .cause
                    .iter()
                    .for_each(|line| self.log("cause: ", &line.for_keeping()));
            }
        }
        self.log("exit code: ", &SafeText::clean(exit_code.to_string()));
        let mut log = self.log.take();
        if let Some(Err(error)) = log.as_mut().map(Log::flush) {
            self.tell(&Event::Note(&format!("{error:#}")));
        }
        QubeReport {
            ending,
            warnings: self.warnings.take(),
            log_path: log.map(|log| log.path().to_owned()),
            ..self.report.into_inner()
        }
    }

    fn close_phase(&self, next: Phase) {
        let (phase, began) = self.phase.replace((next, Instant::now()));
        self.report
            .borrow_mut()
            .time_by_phase
            .push((phase, began.elapsed()));
    }

    fn log(&self, label: &'static str, text: &SafeText) {
        if let Some(log) = &mut *self.log.borrow_mut() {
            log.write(label, text);
        }
    }
}
