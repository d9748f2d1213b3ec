//! Shows an update: to the GUI in its line formats, to people, to programs and in the main log.

use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::Result;

use super::NAME;
use super::flags::{LogLevel, OutputFlags};
use crate::cli::console;
use crate::cli::events::EventLog;
use crate::cli::history::{self, Recorder};
use crate::cli::live::Live;
use crate::cli::summary::{MachineVerdict, Outcomes};
use crate::dispatch::Phase;
use crate::dispatch::dom0::update::{self, Log};
use crate::dispatch::dom0::{Ending, Event, Failure, QubeReport, Reporter, SafeText};
use crate::output::Style;
use crate::qubes::Admin;

/// Longer lines are split: the GUI's reader gives up at 64 KiB.
const LONGEST_LINE: usize = 4096;

pub struct Display<'a> {
    flags: &'a OutputFlags,
    live: Option<Live>,
    events: Option<EventLog>,
    recorder: Option<Recorder>,
    record: Mutex<UpdaterRecord>,
}

struct UpdaterRecord {
    outcomes: Outcomes,
    exit_code: u8,
    log: Option<Log>,
}

impl<'a> Display<'a> {
    pub fn open(flags: &'a OutputFlags, command_line: &str) -> Result<Self> {
        let events = flags.events.as_deref().map(EventLog::open).transpose()?;
        let is_live = !(flags.quiet || flags.no_progress || flags.just_print_progress);
        let log = Log::open(&format!("{NAME}.log"))
            .inspect_err(|error| console::print_error(&format!("{NAME}: {error:#}")));
        let display = Self {
            flags,
            live: (is_live && console::is_interactive()).then(Live::default),
            events,
            recorder: Recorder::of_program(history::run_id(), command_line),
            record: Mutex::new(UpdaterRecord {
                outcomes: Outcomes::default(),
                exit_code: 0,
                log: log.ok(),
            }),
        };
        display.log(LogLevel::Info, &format!("calling '{command_line}'"));
        Ok(display)
    }

    pub fn begin(&self, qubes: &[&str]) {
        for qube in qubes {
            self.status(qube, "pending None");
        }
        if let Some(live) = &self.live {
            live.planned(qubes.len());
        }
        (self.recorder.iter()).for_each(|recorder| recorder.planned(qubes));
        if let Some(events) = &self.events {
            events.planned(qubes);
        }
    }

    /// The qubes that ended in `success`.
    pub fn updated(&self) -> Vec<String> {
        self.record().outcomes.with(MachineVerdict::Changed)
    }

    pub fn exit_code(&self) -> u8 {
        self.record().exit_code
    }

    /// A failure after the updates.
    pub fn fail(&self, qube: &str, code: u8, error: &anyhow::Error) {
        self.complain(
            qube,
            code,
            &[format!("ERROR (exit code {code}): {error:#}")],
        );
    }

    pub fn close(&self, admin: &Admin, exit_code: u8) {
        self.log(LogLevel::Info, &format!("exit code: {exit_code}"));
        if let Some(live) = &self.live {
            live.clear();
            let outcomes = &mut self.record().outcomes;
            // The summary is only a courtesy, so it does without that row if qubesd is gone.
            let _ = outcomes.find_those_to_restart(admin);
            self.print(Style::Plain, "");
            for line in outcomes.summary() {
                self.print(line.style, &line.text);
            }
        }
        (self.recorder.iter()).for_each(|recorder| recorder.close(exit_code));
        if let Some(events) = &self.events {
            events.close(exit_code);
        }
    }

    fn record(&self) -> MutexGuard<'_, UpdaterRecord> {
        self.record.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The GUI takes a qube's result from these lines alone, so no text of a qube goes to stderr
    /// while they do.
    fn status(&self, qube: &str, status: &str) {
        if self.flags.just_print_progress {
            console::print_error(&format!("{qube} {status}"));
        }
    }

    /// The space after the prefix is there on an empty line too: the GUI's reader dies without it.
    fn print_tagged(&self, qube: &str, stream: &str, text: &SafeText) {
        let mut rest = text.as_str();
        loop {
            let (piece, later) = rest.split_at(rest.len().min(LONGEST_LINE));
            self.print(Style::Plain, &format!("{qube}:{stream}: {piece}"));
            if later.is_empty() {
                return;
            }
            rest = later;
        }
    }

    fn print(&self, style: Style, text: &str) {
        let has_color =
            self.live.is_some() && std::env::var_os("NO_COLOR").is_none_or(|set| set.is_empty());
        console::print(has_color, |page| page.line(style, text));
    }

    fn complain(&self, qube: &str, code: u8, lines: &[String]) {
        let mut record = self.record();
        record.exit_code = record.exit_code.max(code);
        drop(record);
        for line in lines {
            self.log(LogLevel::Error, &format!("{qube}: {line}"));
            self.remark(qube, line);
        }
    }

    fn remark(&self, qube: &str, text: &str) {
        let text = SafeText::clean(text);
        if self.flags.show_output || self.flags.just_print_progress {
            self.print_tagged(qube, "err", &text);
        } else {
            console::print_error(&format!("{qube}: {text}"));
        }
    }

    fn log(&self, level: LogLevel, text: &str) {
        if level >= self.flags.log
            && let Some(log) = &mut self.record().log
        {
            log.write("", &SafeText::clean(text));
            // Each qube's own log reports a full disk.
            let _ = log.flush();
        }
    }
}

impl Reporter for Display<'_> {
    /// [`Display::begin`] has done this, for dom0 as well.
    fn planned(&self, _: &[&str]) {}

    fn event(&self, qube: &str, event: &Event) {
        match event {
            Event::Phase(phase) => {
                self.log(LogLevel::Debug, &format!("{qube}: {}", phase.name()));
                if *phase == Phase::Apply {
                    self.status(qube, "updating 0.0");
                }
            }
            Event::Percent(percent) => self.status(qube, &format!("updating {percent:.1}")),
            Event::Output(text) if self.flags.show_output => self.print_tagged(qube, "out", text),
            Event::ErrorOutput(text) => self.remark(qube, text.as_str()),
            Event::Warning(warning) => {
                let text = format!("warning: {warning}");
                self.log(LogLevel::Warning, &format!("{qube}: {text}"));
                self.remark(qube, &text);
            }
            Event::Note(text) => {
                self.log(LogLevel::Warning, &format!("{qube}: {text}"));
                self.remark(qube, text);
            }
            _ => {}
        }
        if let Some(live) = &self.live {
            live.event(qube, event);
        }
        if let Some(events) = &self.events {
            events.event(qube, event);
        }
    }

    fn finished(&self, report: &mut QubeReport) {
        let code = update::exit_code(&report.ending);
        // A qube that could not be updated is a failure in every view of the run.
        if let Ending::Skipped(reason) = report.ending {
            report.ending = Failure::new(Phase::Prepare, reason).into();
        }
        let qube = report.qube.as_str();
        let result = match &report.ending {
            Ending::Succeeded if report.changed > 0 => "success",
            Ending::Succeeded => "no_updates",
            Ending::Cancelled => "cancelled",
            _ => "error",
        };
        if let Some(live) = &self.live {
            live.finished(qube);
        }
        if code != 0 {
            self.complain(qube, code, &failure_lines(report, code));
        } else if !self.flags.quiet && !self.flags.just_print_progress {
            let remark = if report.changed > 0 {
                ""
            } else {
                " (no updates)"
            };
            self.print(Style::Green, &format!("{qube}: OK{remark}"));
        }
        self.log(LogLevel::Info, &format!("{qube}: done {result}"));
        self.status(qube, &format!("done {result}"));
        self.record().outcomes.add(report);
        (self.recorder.iter()).for_each(|recorder| recorder.finished(report));
        if let Some(events) = &self.events {
            events.finished(report);
        }
    }
}

fn failure_lines(report: &QubeReport, code: u8) -> Vec<String> {
    let failures = match &report.ending {
        Ending::Failed(failures) => failures,
        Ending::Cancelled => return vec!["ERROR (cancelled)".to_owned()],
        _ => return vec!["ERROR (vm not found)".to_owned()],
    };
    let log = report.log_path.as_ref();
    let details = log.map(|path| format!(", details in {}", path.display()));
    let mut lines = vec![format!(
        "ERROR (exit code {code}{})",
        details.unwrap_or_default()
    )];
    for failure in failures {
        let mut label = format!("{}:", failure.phase.name());
        for line in &failure.cause {
            lines.push(format!("{label} {line}"));
            label = " ".to_owned();
        }
    }
    lines
}
