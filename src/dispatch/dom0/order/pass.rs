//! One pass over some qubes: those of a step, or those that the command line chose.

use std::collections::{HashMap, HashSet};
use std::sync::RwLock;

use anyhow::Result;
use indexmap::IndexMap;

use super::layout::Layout;
use super::{OrderProgress, RunOptions, dependencies, stale, unseen};
use crate::dispatch::dom0::settled::{Settledness, Standing};
use crate::dispatch::dom0::{
    Ending, Event, Failure, Jobs, QubeReport, QubeTarget, QubeWarning, Reporter, RootNews,
    SafeText, Selection, interrupt, preparation,
};
use crate::dispatch::schedule::{Footing, Graph, locked};
use crate::dispatch::{Phase, Task};
use crate::qubes::{Admin, Qube};

/// What a qube is to do in its turn.
#[derive(Clone, Copy)]
pub(super) struct PassAssignment<'a> {
    pub task: &'a Task,
    pub step: Option<&'a str>,
    /// The command has nothing more to apply to the qube afterwards.
    pub is_last: bool,
}

pub(super) struct Pass<'a> {
    pub jobs: &'a Jobs<'a>,
    pub options: &'a RunOptions,
    pub reporter: &'a dyn Reporter,
    pub selection: &'a Selection,
    pub progress: &'a OrderProgress,
    pub layout: Layout,
    pub settledness: Settledness<'a>,
    /// It gives the pass its kind: with states or without, real or dry.
    pub task: &'a Task,
    /// `None` for a qube that only moves.
    pub turns: IndexMap<String, Option<PassAssignment<'a>>>,
    /// No top entry can match them.
    pub idle: HashSet<String>,
    /// Every job shares it, and whatever would disturb a job has it alone.
    pub quiet: RwLock<()>,
}

impl Pass<'_> {
    pub fn admin(&self) -> &Admin {
        &self.jobs.tree().admin
    }

    /// Whether states are applied for real. Only then is one qube built on another.
    pub fn builds(&self) -> bool {
        self.task.applies_states() && !self.task.is_dry_run()
    }

    pub fn has_turn(&self, qube: &str) -> bool {
        self.turns.contains_key(qube)
    }

    /// Whether a qube may be moved onto this template.
    pub fn is_ready(&self, template: &str) -> bool {
        // While steps are running, a later one may yet build a template that no top names.
        let is_in_step = self
            .turns
            .values()
            .flatten()
            .any(|turn| turn.step.is_some());
        let needs_nothing = !is_in_step
            && !self.selection.is_excluded(template)
            && !preparation::has_work(self.jobs.tree(), &Task::highstate(), template);
        locked(&self.progress.ready).contains(template)
            || needs_nothing
            || self.layout.qube(template).is_some_and(|qube| {
                !self.has_turn(template)
                    && self.settledness.standing(&Task::highstate(), qube) == Standing::Settled
            })
    }

    pub fn note(&self, qube: &str, text: &str) {
        self.reporter.event(qube, &Event::Note(text));
    }

    fn has_work(&self, qube: &str) -> bool {
        let Some(Some(assignment)) = self.turns.get(qube) else {
            return false;
        };
        self.options.jobs.skip_top_check
            || preparation::has_work(self.jobs.tree(), assignment.task, qube)
    }

    pub fn graph(&self) -> Result<Graph> {
        let mut qubes = Vec::from_iter(self.turns.keys().map(String::as_str));
        let is_template = |name| {
            self.layout
                .qube(name)
                .is_some_and(|it| it.class == "TemplateVM")
        };
        qubes.sort_by_key(|name| (!is_template(name), *name));
        let mut awaited = HashMap::new();
        if self.task.applies_states() {
            for netvm in qubes.iter().flat_map(|qube| self.layout.netvms(qube)) {
                let is_moving = self.layout.next_template(netvm).is_some();
                awaited
                    .entry(netvm)
                    .or_insert_with(|| is_moving || self.has_work(netvm));
            }
        }
        // A netvm that failed in an earlier step holds its clients back too.
        let has_failed = |netvm: &str| self.progress.scheduler.failure_of(netvm).is_some();
        dependencies::graph(
            &self.layout,
            &qubes,
            |netvm| {
                awaited
                    .get(netvm)
                    .is_some_and(|awaited| *awaited || has_failed(netvm))
            },
            |base| self.options.keeps_going || !self.has_work(base),
        )
    }

    /// `on_report` sees each report before it is shown.
    pub fn run(&self, graph: &Graph, concurrency: usize, on_report: impl Fn(&QubeReport) + Sync) {
        if self.builds() {
            self.resume_restarts();
        }
        let turn = |name: &str, blocker: Option<&str>| {
            let (Some(qube), Some(assignment)) = (self.layout.qube(name), self.turns.get(name))
            else {
                return Footing::AsBefore;
            };
            let moved = match self.layout.next_template(name) {
                Some(template) => self.try_move(qube, template),
                None => Ok(()),
            };
            let Some(assignment) = assignment else {
                if let Err(error) = moved {
                    locked(&self.progress.unmoved).push(name.to_owned());
                    self.note(name, &format!("{error:#}"));
                }
                return Footing::AsBefore;
            };
            let mut report = match moved {
                Ok(()) => self.attempt(qube, assignment.task, blocker),
                Err(error) => QubeReport::new(name, Failure::new(Phase::Prepare, error).into()),
            };
            report.step = assignment.step.map(str::to_owned);
            let footing = self.conclude(qube, assignment, &mut report);
            on_report(&report);
            self.reporter.finished(&mut report);
            footing
        };
        self.progress.scheduler.run(graph, concurrency, turn);
    }

    fn attempt(&self, qube: &Qube, task: &Task, blocker: Option<&str>) -> QubeReport {
        let name = qube.name.as_str();
        if interrupt::is_cancelled() {
            return QubeReport::new(name, Ending::Cancelled);
        }
        if let Some(by) = blocker.filter(|_| self.builds() && !self.options.keeps_going)
            && (self.is_waiting_to_move(name) || self.has_work(name))
        {
            return QubeReport::new(name, Ending::HeldBack { by: by.to_owned() });
        }
        if self.options.has_dom0 && preparation::is_for_dom0_only(task) {
            return QubeReport::new(name, Ending::Skipped("the tops are kept in dom0"));
        }
        if self.jobs.tree().is_only_foreseen(name) {
            return unseen::preview(self.jobs.tree(), task, name);
        }
        if self.options.only_changed && task.applies_states() {
            match self.settledness.standing(task, qube) {
                Standing::Settled => return QubeReport::new(name, Ending::UNCHANGED),
                Standing::Changed(reason) | Standing::Unknown(reason) => {
                    tracing::info!("{name} is looked at, since {reason}")
                }
                Standing::NeverRun => {}
            }
        }
        if task.applies_states() {
            self.mark_if_outdated(name);
        }
        if self.may_restart()
            && self.layout.was_running(name)
            && let Some(failure) = self.renew(&[qube]).pop()
        {
            return QubeReport::new(name, failure.into());
        }
        let stale_root = task
            .applies_states()
            .then(|| self.stale_root(name))
            .flatten();
        let disks = (self.builds() && !self.idle.contains(name))
            .then(|| self.settledness.disks_before(qube));
        let up_to_date = self.up_to_date_on(qube);
        let mut report = {
            let _among_others = self.quiet.read();
            self.jobs.run(&QubeTarget::new(qube), task)
        };
        if let Some(disks) = disks {
            self.settledness.remember(task, qube, disks, &report);
        }
        let is_whole = report.is_dry_run || matches!(report.ending, Ending::Succeeded);
        let counts_changes = task.applies_states() || self.options.jobs.route.update().is_some();
        if counts_changes && is_whole && (report.is_dry_run || report.changed == 0) {
            for derived in up_to_date {
                stale::note_same_root(self.admin(), derived, name);
            }
        }
        let was_reached = report
            .time_by_phase
            .iter()
            .any(|(phase, _)| *phase == Phase::Push);
        if was_reached && task.applies_states() {
            self.name_stale_root(&mut report, stale_root);
        }
        report
    }

    fn name_stale_root(&self, report: &mut QubeReport, stale_root: Option<(String, String)>) {
        let hint = match stale_root {
            Some((template, reason)) => {
                let text = format!("configured on an old root, since {reason}");
                self.tell(&report.qube, RootNews::Stale, &template, &text);
                let warning = QubeWarning::general(&text);
                self.reporter.event(&report.qube, &Event::Warning(&warning));
                report.warnings.push(warning);
                format!("hint: it was {text}; see --restart")
            }
            None => return,
        };
        if let Ending::Failed(failures) = &mut report.ending
            && let Some(failure) = failures.iter_mut().find(|failure| failure.is_of_task)
        {
            failure.cause.push(SafeText::clean(hint));
        }
    }

    pub fn is_waiting_to_move(&self, qube: &str) -> bool {
        self.layout.next_template(qube).is_some()
            && locked(&self.progress.moved)
                .iter()
                .all(|moved| moved != qube)
    }

    /// Passes the outcome on to the qubes that depend on this one.
    fn conclude(
        &self,
        qube: &Qube,
        assignment: &PassAssignment,
        report: &mut QubeReport,
    ) -> Footing {
        let footing = match report.ending {
            Ending::Succeeded => Footing::Sound,
            Ending::Skipped(_) if report.ending.is_skipped_as(&Ending::UNCHANGED) => Footing::Sound,
            Ending::Failed(_) => Footing::Failed,
            Ending::HeldBack { .. } => Footing::HeldBack,
            Ending::Skipped(_) | Ending::NotFound | Ending::Cancelled => Footing::AsBefore,
        };
        // The qube's own pillar can make its run a dry one.
        if !self.builds() || (report.is_dry_run && footing == Footing::Sound) {
            return Footing::AsBefore;
        }
        if let Some(step) = assignment.step {
            let mut failed = locked(&self.progress.failed_steps);
            let key = (qube.name.clone(), step.to_owned());
            if footing == Footing::Failed {
                failed.insert(key);
            } else if footing == Footing::Sound {
                failed.remove(&key);
                if failed.iter().any(|(name, _)| *name == qube.name) {
                    return Footing::AsBefore;
                }
            }
        }
        if footing == Footing::Sound && assignment.is_last {
            locked(&self.progress.ready).insert(qube.name.clone());
        }
        locked(&self.progress.involved).insert(qube.name.clone());
        if footing == Footing::Sound {
            self.progress.scheduler.forget_failure(&qube.name);
            for failure in self.hand_down(qube, report.changed > 0) {
                report.ending.add_failure(failure);
            }
        }
        footing
    }
}
