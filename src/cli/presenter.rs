//! Shows a run: each qube's result in the original's layout, live lines, and the summary.

use std::mem;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::console::{self, ConsolePage};
use super::flags::Flags;
use super::in_order::InOrder;
use super::live::Live;
use super::run_log::RunLog;
use super::summary::Outcomes;
use super::{document, plan_document, short_plan, verdict_lines};
use crate::data::secrets;
use crate::dispatch::dom0::{Ending, Event, QubeReport, QubeWarning, Reporter, RootNews, SafeText};
use crate::output::{Line, Style};
use crate::qubes::DOM0;
use crate::system::process::activity;

pub struct Presenter<'a> {
    flags: &'a Flags,
    live: Option<Live>,
    log: &'a RunLog,
    outcomes: Mutex<Outcomes>,
    /// A pipe gets the same order on every run. A person gets each result at once.
    waiting: Mutex<InOrder>,
    /// For the short form, which is printed at the end so that it can show like qubes once.
    gathered: Option<Mutex<Vec<QubeReport>>>,
}

impl<'a> Presenter<'a> {
    pub fn new(flags: &'a Flags, log: &'a RunLog) -> Self {
        Self {
            flags,
            live: console::is_interactive().then(Live::default),
            log,
            outcomes: Mutex::default(),
            waiting: Mutex::default(),
            gathered: wants_short_form(flags).then(Mutex::default),
        }
    }

    pub fn outcomes(&self) -> MutexGuard<'_, Outcomes> {
        locked(&self.outcomes)
    }

    /// On a terminal, the live line gets the output of the programs that `work` runs in dom0.
    pub fn showing_life<T>(&self, name: &str, work: impl FnOnce() -> T) -> T {
        let Some(live) = &self.live else {
            return work();
        };
        let show = |line: &str| {
            let line = SafeText::clean(secrets::mask(line).as_bytes());
            live.event(name, &Event::Activity(&line));
        };
        activity::heard_by(&show, work)
    }

    /// Whether dom0's result is shown with the qubes', and not by itself in Salt's layout.
    pub fn is_short(&self) -> bool {
        self.gathered.is_some()
    }

    /// Takes note of a result that its caller prints, unless the form [is short](Self::is_short).
    pub fn record(&self, report: &QubeReport) {
        self.print_waiting();
        self.note(report);
        if self.is_short() {
            return self.print_report(detached(report));
        }
        // Salt's layout has only the warnings of states, and a plan leaves out unchanged ones.
        let is_unsaid = |warning: &&QubeWarning| warning.state.is_none() || self.flags.is_plan();
        for warning in report.warnings.iter().filter(is_unsaid) {
            console::print_error(&format!("{}: warning: {warning}", report.qube));
        }
    }

    /// The summary is for people. A pipe gets only what is left for them to do.
    pub fn finish(&self, exit_code: u8) -> anyhow::Result<()> {
        self.print_waiting();
        let outcomes = self.outcomes();
        let has_summary = self.live.as_ref().is_some_and(Live::clear);
        let mut summary = match (has_summary, self.is_short()) {
            (true, true) => outcomes.short_summary(),
            (true, false) => outcomes.summary(),
            (false, _) => outcomes.left_to_do(),
        };
        if has_summary {
            summary.insert(0, Line::new(Style::Plain, ""));
        }
        let Some(gathered) = &self.gathered else {
            self.print(self.is_for_programs(), |page| page.lines(&summary));
            return Ok(());
        };
        let mut reports = locked(gathered);
        // dom0 ends after the qubes of its steps, but a reader expects it first.
        reports.sort_by_key(|report| report.qube != DOM0);
        let as_lines = || {
            let mut lines = short_plan::lines(&reports, has_summary);
            lines.extend(
                summary
                    .into_iter()
                    .skip(usize::from(has_summary && lines.is_empty())),
            );
            let is_clean = has_summary && exit_code == 0;
            let clean = is_clean.then(|| Line::new(Style::Green, "Nothing to change."));
            lines.extend(short_plan::totals(&reports, self.flags.is_plan()).or(clean));
            lines
        };
        let as_json = || plan_document::of(&reports, &outcomes, exit_code);
        document::print(self.flags, as_lines, as_json).map(drop)
    }

    fn note(&self, report: &QubeReport) {
        self.outcomes().add(report);
        if let Some(live) = &self.live {
            live.finished(&report.qube);
        }
        self.log.finished(report);
    }

    fn waiting(&self) -> MutexGuard<'_, InOrder> {
        locked(&self.waiting)
    }

    fn print_waiting(&self) {
        (self.waiting().rest().into_iter()).for_each(|report| self.print_report(report));
    }

    /// Whether standard output is for a result that another program reads.
    fn is_for_programs(&self) -> bool {
        self.flags.dom0_only || matches!(self.flags.salt.out.as_deref(), Some("json" | "yaml"))
    }

    fn print(&self, is_aside: bool, fill: impl FnOnce(&mut ConsolePage)) {
        match is_aside {
            true => console::print_aside(fill),
            false => console::print(self.flags.wants_color(), fill),
        }
    }

    fn print_report(&self, mut report: QubeReport) {
        if let Some(gathered) = &self.gathered {
            return locked(gathered).push(report);
        }
        let qube = SafeText::clean(&report.qube);
        let shows_phases = self.flags.salt.out.as_deref() == Some("profile");
        let has_news = report.changed > 0 || matches!(report.ending, Ending::Failed(_));
        let is_ours = self.flags.is_plan() || self.flags.is_apply();
        let shows_output = (self.flags.run.show_output || shows_phases || (is_ours && has_news))
            && !report.output.is_empty();
        let is_said = match &report.ending {
            Ending::Succeeded => shows_output,
            Ending::Failed(failures) => shows_output && failures.iter().all(|its| its.is_of_task),
            _ => false,
        };
        let mut warnings = verdict_lines::warnings(&report);
        let is_aside = report.step.is_some() && self.is_for_programs();
        self.print(is_aside, |page| {
            if shows_output {
                page.line(Style::Plain, &format!("{qube}:"));
                let indented = |style, text: &_| page.line(style, &format!("  {text}"));
                console::remember_failure(report.output.replay(indented));
            }
            if !is_said {
                let verdict = verdict_lines::verdict(&report);
                page.line(verdict.style, &format!("{qube}: {}", verdict.text));
                page.lines(&verdict_lines::causes(&report.ending));
            }
            if !(shows_output && self.is_for_programs()) {
                page.lines(&mem::take(&mut warnings));
            }
            for (phase, time) in report.time_by_phase.iter().filter(|_| shows_phases) {
                let (name, milliseconds) = (phase.name(), time.as_secs_f64() * 1000.0);
                page.line(Style::Plain, &format!("  {name:<9}{milliseconds:>10.1} ms"));
            }
        });
        for warning in warnings {
            console::print_error(&format!("{qube}: {}", warning.text.trim_start()));
        }
    }
}

impl Reporter for Presenter<'_> {
    fn planned(&self, qubes: &[&str]) {
        self.print_waiting();
        self.live.iter().for_each(|live| live.planned(qubes.len()));
        if self.live.is_none() || self.is_short() {
            self.waiting().expect(qubes);
        }
        self.log.planned(qubes);
    }

    fn event(&self, qube: &str, event: &Event) {
        let remark = match event {
            Event::Note(text) => Some(*text),
            Event::Root { news, text, .. } => {
                self.outcomes().add_root_news(qube, *news);
                // A stale root comes as a warning too, and the summary names what needs a restart.
                (!matches!(news, RootNews::Stale | RootNews::NeedsRestart)).then_some(*text)
            }
            _ => None,
        };
        if let Some(text) = remark {
            console::print_error(&format!("{qube}: {}", SafeText::clean(text)));
        }
        if let Event::Step { id, qubes } = event {
            self.print_waiting();
            let (id, qubes) = (SafeText::clean(id), qubes.join(", "));
            console::print_error(&format!("{qube}: step '{id}' goes to {qubes}"));
        }
        if let Some(live) = &self.live {
            live.event(qube, event);
        }
        self.log.event(qube, event);
    }

    fn finished(&self, report: &mut QubeReport) {
        self.note(report);
        // Held while printing, so that no other thread's turn comes in between.
        let mut waiting = self.waiting();
        let mut copy = detached(report);
        if !self.is_short() {
            copy.output = mem::take(&mut report.output);
        }
        (waiting.add(copy).into_iter()).for_each(|due| self.print_report(due));
    }
}

/// `plan` and `apply` have a form of their own, unless an option asks for one of Salt's.
fn wants_short_form(flags: &Flags) -> bool {
    let salt = &flags.salt;
    let is_of_salt = match salt.out.as_deref() {
        None => {
            flags.run.show_output || salt.state_output.is_some() || salt.state_verbose.is_some()
        }
        Some(format) => !matches!(format, "json" | "yaml" | "quiet"),
    };
    (flags.is_plan() || flags.is_apply()) && !is_of_salt
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// What is needed to print `report` later. Its output stays behind.
fn detached(report: &QubeReport) -> QubeReport {
    let mut copy = QubeReport::new(&report.qube, report.ending.clone());
    copy.step.clone_from(&report.step);
    copy.is_unseen = report.is_unseen;
    copy.is_dry_run = report.is_dry_run;
    copy.changed = report.changed;
    copy.warnings.clone_from(&report.warnings);
    copy.changes.clone_from(&report.changes);
    copy.log_path.clone_from(&report.log_path);
    copy.time_by_phase.clone_from(&report.time_by_phase);
    copy
}
