//! One command from start to end: dom0, the steps that its states declare, and then the qubes.
//!
//! `pass` gives each qube its turn. `roots` and `moves` are what happens between the turns.

mod dependencies;
mod layout;
mod moves;
mod pass;
pub(super) mod restart;
mod roots;
mod stale;
mod steps;
mod unseen;

use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::sync::{Mutex, RwLock};

use anyhow::Result;
use indexmap::IndexMap;

use super::local::Tree;
use super::settled::Settledness;
use super::{
    Concurrency, Ending, Event, Failure, JobOptions, Jobs, QubeReport, Reporter, RootNews,
    Selection, interrupt, preparation,
};
use crate::dispatch::schedule::{Scheduler, locked};
use crate::dispatch::{Phase, Task};
use crate::engine::{Observer, Session};
use crate::qubes::{Ledger, Qube};
use layout::Layout;
use pass::{Pass, PassAssignment};
pub use stale::{StaleMark, needs_restart};
pub use steps::foresee;

pub struct RunOptions {
    pub jobs: JobOptions,
    pub concurrency: Concurrency,
    pub keeps_going: bool,
    pub restarts: bool,
    /// `--changed`
    pub only_changed: bool,
    /// `apply` and `plan`: a qube moves to a new template only when that is ready, and a preview
    /// has the qubes that dom0 would create.
    pub is_whole: bool,
    /// The command runs in dom0 too.
    pub has_dom0: bool,
}

/// What the passes of one command know of each other.
#[derive(Default)]
struct OrderProgress {
    scheduler: Scheduler,
    /// A step has run the command's own task there.
    done: Mutex<HashSet<String>>,
    /// The chosen qubes among those for which it failed, each with its step.
    failed_highstates: Mutex<IndexMap<String, String>>,
    /// By qube and step. Only the same step, or the command's own turn, makes one good.
    failed_steps: Mutex<HashSet<(String, String)>>,
    /// All that the command applies there has succeeded.
    ready: Mutex<HashSet<String>>,
    involved: Mutex<HashSet<String>>,
    moved: Mutex<Vec<String>>,
    /// Their move failed, and no report says so.
    unmoved: Mutex<Vec<String>>,
    /// Why `--restart` has left a qube as it is.
    left: Mutex<HashMap<String, String>>,
}

pub struct Conductor<'a> {
    tree: &'a Tree,
    task: &'a Task,
    selection: &'a Selection,
    options: &'a RunOptions,
    reporter: &'a dyn Reporter,
    /// What dom0's states have put off, or would have done.
    ledger: Rc<Ledger>,
    progress: OrderProgress,
}

/// The qubes as they are before a pass starts any.
struct Survey<'a> {
    jobs: Jobs<'a>,
    all: Vec<Qube>,
}

impl<'a> Conductor<'a> {
    pub fn new(
        tree: &'a Tree,
        task: &'a Task,
        selection: &'a Selection,
        options: &'a RunOptions,
        reporter: &'a dyn Reporter,
    ) -> Self {
        let ledger = Rc::<Ledger>::default();
        if options.is_whole {
            ledger.defer_moves();
        }
        Self {
            tree,
            task,
            selection,
            options,
            reporter,
            ledger,
            progress: OrderProgress::default(),
        }
    }

    /// From now on dom0's states remove no other qube that has disks of its own.
    pub fn allow_removals(&self, qubes: Vec<String>) {
        self.ledger.allow_removals(qubes);
    }

    /// The engine in dom0, whose steps reach the qubes.
    pub fn in_dom0<T>(&self, observer: &dyn Observer, work: impl FnOnce(&Session) -> T) -> T {
        self.tree
            .with_dom0_session(self.task.mode(), observer, self, &self.ledger, work)
    }

    /// Every chosen qube gets a report, unless a step has given it one. An `Err` means that none
    /// was touched.
    pub fn configure_qubes(&self) -> Result<()> {
        let moves = self.ledger.pending_moves();
        self.preview_moves()?;
        if self.selection.is_empty() && moves.is_empty() {
            return Ok(());
        }
        let survey = self.survey(self.task, self.options.is_whole && self.task.is_dry_run())?;
        let selected = self
            .selection
            .choose(survey.jobs.tree().qubes(), &survey.all)?;
        for name in self.selection.unknown_exclusions(&survey.all) {
            self.note(name, "--exclude names it, but there is no such qube");
        }
        let mut turns = IndexMap::from_iter(moves.into_iter().map(|it| (it.qube, None)));
        let due = selected
            .qubes
            .into_iter()
            .filter(|qube| !self.is_done(&qube.name));
        turns.extend(due.map(|qube| (qube.name, Some(self.own_assignment()))));
        let pass = self.pass(&survey, self.task, turns)?;
        self.perform(&pass, &survey, &selected.unknown, usize::MAX, |_| {})?;
        // A step may tolerate the failure of a qube, but the command has chosen that qube too.
        for (qube, step) in locked(&self.progress.failed_highstates).drain(..) {
            let cause = format!("its highstate failed in the step '{step}'");
            let ending = Failure::of_task(Phase::Apply, cause).into();
            self.reporter.planned(&[&qube]);
            self.reporter.finished(&mut QubeReport::new(&qube, ending));
        }
        Ok(())
    }

    /// The chosen qubes that have not had their turn.
    pub fn qubes_not_run(&self) -> Result<Vec<String>> {
        if self.selection.is_empty() {
            return Ok(Vec::new());
        }
        let admin = &self.tree.admin;
        let chosen = self.selection.choose_known(admin, &admin.list()?)?;
        let names = chosen.into_iter().map(|qube| qube.name);
        Ok(names.filter(|name| !self.is_done(name)).collect())
    }

    fn is_done(&self, qube: &str) -> bool {
        locked(&self.progress.done).contains(qube)
    }

    fn own_assignment(&self) -> PassAssignment<'a> {
        PassAssignment {
            task: self.task,
            step: None,
            is_last: true,
        }
    }

    /// dom0's states may have changed the tree and the qubes, so each pass looks afresh.
    fn survey(&self, task: &Task, foresees: bool) -> Result<Survey<'a>> {
        let foreseen = || {
            self.tree
                .foreseeing(self.ledger.foresight(&self.tree.admin))
        };
        let foreseen = foresees.then(foreseen);
        let tree = foreseen.as_ref().unwrap_or(self.tree);
        let jobs = Jobs::new(tree, &self.options.jobs, self.reporter);
        let aborted = || interrupt::is_aborted().then(|| "aborted by a signal".to_owned());
        let admin = jobs.tree().admin.giving_up_when(aborted);
        jobs.sweep(&admin.list()?, task.is_dry_run());
        // The sweep may have shut down what a killed run left.
        let all = match tree.foresight() {
            Some(foresight) => foresight.list()?,
            None => admin.list()?,
        };
        Ok(Survey { jobs, all })
    }

    fn pass<'p>(
        &'p self,
        survey: &'p Survey,
        task: &'p Task,
        turns: IndexMap<String, Option<PassAssignment<'p>>>,
    ) -> Result<Pass<'p>> {
        let is_idle = |name: &String| {
            let is_idle = |it: &PassAssignment| {
                preparation::is_idle_by_name(survey.jobs.tree(), it.task, name)
            };
            !self.options.jobs.skip_top_check && turns[name].as_ref().is_some_and(is_idle)
        };
        let idle: HashSet<_> = turns.keys().filter(|name| is_idle(name)).cloned().collect();
        let in_question = turns
            .keys()
            .filter(|name| self.options.restarts || !idle.contains(*name));
        Ok(Pass {
            layout: self.layout(survey, task, in_question.cloned())?,
            idle,
            jobs: &survey.jobs,
            settledness: Settledness::of_jobs(&survey.jobs),
            options: self.options,
            reporter: self.reporter,
            selection: self.selection,
            progress: &self.progress,
            task,
            turns,
            quiet: RwLock::default(),
        })
    }

    fn layout(
        &self,
        survey: &Survey,
        task: &Task,
        qubes: impl Iterator<Item = String>,
    ) -> Result<Layout> {
        let mut moves = self.ledger.pending_moves();
        moves.retain(|_| task.applies_states() && !task.is_dry_run());
        let moves = moves.into_iter().map(|it| (it.qube, it.to)).collect();
        Layout::read(survey.jobs.tree().qubes(), survey.all.clone(), qubes, moves)
    }

    /// `unknown` are names that no qube has.
    fn perform(
        &self,
        pass: &Pass,
        survey: &Survey,
        unknown: &[String],
        most_at_once: usize,
        on_report: impl Fn(&QubeReport) + Sync,
    ) -> Result<()> {
        let graph = pass.graph()?;
        let concurrency = self
            .options
            .concurrency
            .resolve(pass.admin(), &survey.all)?;
        let mut planned = Vec::from_iter(unknown.iter().map(String::as_str));
        planned.extend(
            graph
                .names()
                .into_iter()
                .filter(|name| pass.turns[*name].is_some()),
        );
        self.reporter.planned(&planned);
        for name in unknown {
            self.reporter
                .finished(&mut QubeReport::new(name, Ending::NotFound));
        }
        pass.run(&graph, concurrency.min(most_at_once), on_report);
        survey.jobs.finish();
        for qube in locked(&self.progress.moved).drain(..) {
            self.ledger.move_done(&qube);
        }
        Ok(())
    }

    fn note(&self, qube: &str, text: &str) {
        self.reporter.event(qube, &Event::Note(text));
    }

    fn tell(&self, qube: &str, news: RootNews, template: &str, text: &str) {
        self.reporter.event(
            qube,
            &Event::Root {
                news,
                template,
                text,
            },
        );
    }
}
