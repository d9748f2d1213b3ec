//! Shows a run: each qube's result in the original's layout, live lines, and events.

use std::sync::{Mutex, MutexGuard, PoisonError};

use super::console::{self, Page};
use super::flags::Flags;
use super::live::Live;
use super::run_log::RunLog;
use super::summary::Outcomes;
use crate::dispatch::Task;
use crate::dispatch::dom0::{Ending, Event, Failure, QubeReport, Reporter, RootNews, SafeText};
use crate::output::Style;
use crate::qubes::Admin;

pub struct Presenter<'a> {
    shows_output: bool,
    /// Output only where something would change.
    is_plan: bool,
    is_dry_run: bool,
    shows_phases: bool,
    has_color: bool,
    live: Option<Live>,
    log: &'a RunLog,
    outcomes: Mutex<Outcomes>,
}

impl<'a> Presenter<'a> {
    pub fn new(flags: &Flags, task: &Task, log: &'a RunLog) -> Self {
        let shows_phases = flags.salt.out.as_deref() == Some("profile");
        Self {
            shows_output: flags.run.show_output || shows_phases,
            is_plan: flags.is_plan(),
            is_dry_run: task.is_dry_run(),
            shows_phases,
            has_color: flags.wants_color(),
            live: console::is_interactive().then(Live::default),
            log,
            outcomes: Mutex::default(),
        }
    }

    pub fn outcomes(&self) -> MutexGuard<'_, Outcomes> {
        self.outcomes.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Takes note of a result without printing it.
    pub fn record(&self, report: &QubeReport) {
        self.outcomes().add(report);
        if let Some(live) = &self.live {
            live.finished(&report.qube);
        }
        self.log.finished(report);
    }

    /// For people only: a pipe gets exactly the original's lines.
    pub fn print_summary(&self, admin: &Admin) {
        if let Some(live) = &self.live {
            live.clear();
            let lines = self.outcomes().summary(admin, self.is_dry_run);
            console::print(self.has_color, |page| {
                lines
                    .iter()
                    .for_each(|line| page.line(line.style, &line.text))
            });
        }
    }

    fn print_report(&self, page: &mut Page, report: &mut QubeReport) {
        let qube = SafeText::clean(&report.qube);
        let has_news = report.changed > 0 || matches!(report.ending, Ending::Failed(_));
        let shows_output =
            (self.shows_output || (self.is_plan && has_news)) && !report.output.is_empty();
        if shows_output {
            page.line(Style::Plain, &format!("{qube}:"));
            console::remember_failure(
                report
                    .output
                    .replay(|style, text| page.line(style, &format!("  {text}"))),
            );
        }
        match &report.ending {
            Ending::Succeeded if shows_output => {}
            Ending::Succeeded => page.line(Style::Green, &format!("{qube}: OK")),
            Ending::Skipped(reason) => page.line(Style::Plain, &format!("{qube}: SKIP ({reason})")),
            Ending::NotFound => page.line(Style::Red, &format!("{qube}: ERROR (vm not found)")),
            Ending::Cancelled => page.line(Style::Yellow, &format!("{qube}: ERROR (cancelled)")),
            Ending::HeldBack { by } => page.line(
                Style::Yellow,
                &format!("{qube}: ERROR (held back, since {by} failed)"),
            ),
            // The output has just said what failed.
            Ending::Failed(failures)
                if shows_output && failures.iter().all(|failure| failure.is_of_task) => {}
            Ending::Failed(failures) => {
                let details = report
                    .log_path
                    .as_ref()
                    .map(|path| format!(", details in {}", path.display()));
                let code = report.ending.exit_code();
                page.line(
                    Style::Red,
                    &format!(
                        "{qube}: ERROR (exit code {code}{})",
                        details.unwrap_or_default()
                    ),
                );
                failures
                    .iter()
                    .for_each(|failure| print_failure(page, failure));
            }
        }
        if self.shows_phases {
            for (phase, time) in &report.time_by_phase {
                page.line(
                    Style::Plain,
                    &format!(
                        "  {:<9}{:>10.1} ms",
                        phase.name(),
                        time.as_secs_f64() * 1000.0
                    ),
                );
            }
        }
    }
}

fn print_failure(page: &mut Page, failure: &Failure) {
    for (index, line) in failure.cause.iter().enumerate() {
        let label = if index == 0 {
            format!("{}: ", failure.phase.name())
        } else {
            "  ".to_owned()
        };
        page.line(Style::Red, &format!("  {label}{line}"));
    }
}

impl Reporter for Presenter<'_> {
    fn planned(&self, qubes: &[&str]) {
        if let Some(live) = &self.live {
            live.planned(qubes.len());
        }
        self.log.planned(qubes);
    }

    fn event(&self, qube: &str, event: &Event) {
        if let Event::Note(text)
        | Event::Root {
            news: RootNews::Restarted | RootNews::Moved | RootNews::WaitsToMove,
            text,
            ..
        } = event
        {
            console::print_error(&format!("{qube}: {}", SafeText::clean(text)));
        }
        if let Some(live) = &self.live {
            live.event(qube, event);
        }
        self.log.event(qube, event);
    }

    fn finished(&self, report: &mut QubeReport) {
        self.record(report);
        console::print(self.has_color, |page| self.print_report(page, report));
    }
}
