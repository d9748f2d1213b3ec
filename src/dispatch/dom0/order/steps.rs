//! `salt.state` and `salt.function` in dom0: each is a pass over its targets.

use std::rc::Rc;
use std::sync::Mutex;

use anyhow::{Context, Result, bail};
use indexmap::IndexMap;

use super::pass::PassAssignment;
use super::{Conductor, Survey};
use crate::dispatch::Task;
use crate::dispatch::dom0::local::Tree;
use crate::dispatch::dom0::{Ending, Event, QubeReport, has_work};
use crate::dispatch::schedule::locked;
use crate::engine::{AbsentHost, Reach, Step, StepEnding, StepVerdict, Unobserved};
use crate::qubes::{DOM0, Foresight, Ledger};
use crate::system::Mode;
use crate::tree::matchers::TargetRule;
use crate::tree::preflight::{self, TreeUse};

impl Reach for Conductor<'_> {
    fn run(&self, step: &Step) -> Result<Vec<StepVerdict>> {
        let mut task =
            Task::new(step.function, step.args.clone(), &self.tree.config)?.within(self.task);
        task.outputter.clone_from(&self.task.outputter);
        // The command's own preflight has not asked for what only a highstate needs.
        if task.is_highstate() && !self.task.is_highstate() {
            let mut findings = preflight::inspect(&self.tree.config).into_iter();
            if let Some(finding) = findings.find(|finding| finding.stops(TreeUse::Highstate)) {
                anyhow::bail!(finding.message);
            }
        }
        let survey = self.survey(&task, task.is_dry_run())?;
        let mut verdicts = Vec::new();
        let mut targets = targets_of(&survey, step.target)?;
        let mut pass_over =
            |machine: &str, ending| verdicts.push(StepVerdict::new(machine, ending));
        for name in step.target.names() {
            if name != DOM0 && survey.all.iter().all(|qube| qube.name != name) {
                pass_over(name, StepEnding::Absent("there is no such qube".to_owned()));
            }
        }
        for name in targets.extract_if(.., |name| self.selection.is_excluded(name)) {
            pass_over(&name, StepEnding::Excluded);
        }
        if targets.is_empty() {
            return Ok(verdicts);
        }

        let due = self.due_qubes(&survey, &task)?;
        let stands_for_command = self.is_covered_by(&task);
        let mut turns = IndexMap::new();
        for name in &targets {
            let assignment = PassAssignment {
                task: &task,
                step: Some(step.id),
                is_last: stands_for_command || !due.contains(name),
            };
            turns.insert(name.clone(), Some(assignment));
        }
        // The command would configure these later, and the step must not be built on them before.
        let layout = self.layout(&survey, &task, targets.iter().chain(&due).cloned())?;
        let mut unexplored = targets.clone();
        while let Some(name) = unexplored.pop() {
            for earlier in layout
                .next_bases(&name)
                .into_iter()
                .chain(layout.netvms(&name))
            {
                let is_due = due.iter().any(|name| name == earlier) && !turns.contains_key(earlier);
                let is_moving = layout.next_template(earlier).is_some();
                if is_due && (is_moving || has_work(survey.jobs.tree(), self.task, earlier)) {
                    turns.insert(earlier.to_owned(), Some(self.own_assignment()));
                    unexplored.push(earlier.to_owned());
                }
            }
        }

        let names = Vec::from_iter(targets.iter().map(String::as_str));
        let begun = Event::Step {
            id: step.id,
            qubes: &names,
        };
        self.reporter.event(&self.tree.config.id, &begun);
        let (reached, progress) = (Mutex::new(Vec::new()), &self.progress);
        let most_at_once = step
            .batch
            .map_or(usize::MAX, |batch| batch.of(targets.len()));
        let pass = self.pass(&survey, &task, turns)?;
        self.perform(&pass, &survey, &[], most_at_once, |report| {
            let has_run = !matches!(report.ending, Ending::Cancelled | Ending::HeldBack { .. });
            if report.step.is_none() || (stands_for_command && has_run) {
                locked(&progress.done).insert(report.qube.clone());
            }
            if report.step.is_some() {
                if stands_for_command && due.contains(&report.qube) {
                    let mut failed = locked(&progress.failed_highstates);
                    match report.ending {
                        Ending::Failed(_) => failed.insert(report.qube.clone(), step.id.to_owned()),
                        _ => failed.shift_remove(&report.qube),
                    };
                }
                locked(&reached).push(verdict_of(report, task.is_dry_run()));
            }
        })?;
        verdicts.append(&mut locked(&reached));
        verdicts.sort_by(|left, right| left.machine.cmp(&right.machine));
        Ok(verdicts)
    }
}

impl Conductor<'_> {
    /// The qubes whose highstate the command has yet to apply, if the step is of the same kind.
    fn due_qubes(&self, survey: &Survey, step: &Task) -> Result<Vec<String>> {
        let is_alike = step.applies_states() && step.is_dry_run() == self.task.is_dry_run();
        if !is_alike || !self.task.is_highstate() || self.selection.is_empty() {
            return Ok(Vec::new());
        }
        // A later state may yet give the tag that `--tags` asks for.
        let qubes = survey.jobs.tree().qubes();
        let chosen = self.selection.choose_known(qubes, &survey.all)?.into_iter();
        let names = chosen.map(|qube| qube.name);
        Ok(names.filter(|name| !self.is_done(name)).collect())
    }

    /// Whether the command's own task would only repeat the step's.
    fn is_covered_by(&self, step: &Task) -> bool {
        let agree_on = |key: &str| step.args.keyword.get(key) == self.task.args.keyword.get(key);
        self.task.is_highstate()
            && step.is_highstate()
            && step.is_dry_run() == self.task.is_dry_run()
            && ["saltenv", "pillarenv", "exclude", "whitelist"]
                .into_iter()
                .all(agree_on)
            && (agree_on("pillar") || self.task.args.keyword.get("pillar").is_none())
    }
}

/// As on the command line, only its full name chooses a disposable.
fn targets_of(survey: &Survey, rule: &TargetRule) -> Result<Vec<String>> {
    let (mut targets, named) = (Vec::new(), rule.names());
    for qube in &survey.all {
        let is_eligible = qube.class != "DispVM" || named.contains(&qube.name.as_str());
        let matches = || {
            let matches = is_target(survey.jobs.tree(), rule, &qube.name);
            matches.with_context(|| format!("cannot tell whether 'tgt' means {}", qube.name))
        };
        if qube.name != DOM0 && is_eligible && matches()? {
            targets.push(qube.name.clone());
        }
    }
    Ok(targets)
}

/// No qube is started to be asked for its grains.
fn is_target(tree: &Tree, rule: &TargetRule, qube: &str) -> Result<bool> {
    let absent = AbsentHost::default();
    let known = tree.with_qube_session(qube, &absent, Mode::Dry, &Unobserved, |it| {
        rule.matches_without_grains(it)
    })?;
    if let Some(answer) = known {
        return Ok(answer);
    }
    let presumed = AbsentHost::presuming(tree.presumed_grains(qube)?);
    match tree.with_qube_session(qube, &presumed, Mode::Dry, &Unobserved, |session| {
        rule.matches(session)
    }) {
        Err(error) if presumed.was_asked() => {
            bail!("{error:#}; match on pillar instead, such as I@qubes:tags:NAME")
        }
        answer => answer,
    }
}

/// dom0's states learn nothing that a qube said, but for the count.
fn verdict_of(report: &QubeReport, is_dry_step: bool) -> StepVerdict {
    let ending = match &report.ending {
        Ending::Succeeded if report.is_dry_run && !is_dry_step && report.changed > 0 => {
            StepEnding::Failed("its pillar has `test: True`, so nothing was applied".to_owned())
        }
        Ending::Succeeded => StepEnding::Succeeded,
        skipped
            if [Ending::NOTHING_TO_DO, Ending::UNCHANGED]
                .iter()
                .any(|it| skipped.is_skipped_as(it)) =>
        {
            StepEnding::Succeeded
        }
        Ending::Skipped(obstacle) => StepEnding::Absent((*obstacle).to_owned()),
        Ending::NotFound => StepEnding::Absent("there is no such qube".to_owned()),
        Ending::Cancelled => StepEnding::Failed("cancelled".to_owned()),
        Ending::HeldBack { by } => StepEnding::Failed(format!("held back, since {by} failed")),
        Ending::Failed(_) => StepEnding::Failed(match &report.log_path {
            Some(path) => format!("details in {}", path.display()),
            None => "it failed".to_owned(),
        }),
    };
    StepVerdict {
        changed: report.changed,
        ..StepVerdict::new(&report.qube, ending)
    }
}

/// Takes every step to succeed with a change, so that what waits for one is seen too.
struct Unreached;

impl Reach for Unreached {
    fn run(&self, _: &Step) -> Result<Vec<StepVerdict>> {
        Ok(vec![StepVerdict {
            changed: 1,
            ..StepVerdict::new("its qubes", StepEnding::Succeeded)
        }])
    }
}

/// What dom0's states would do to the qubes. It changes nothing and starts no qube.
pub fn foresee(tree: &Tree, task: &Task) -> Foresight {
    let (task, ledger) = (task.preview(), Rc::<Ledger>::default());
    ledger.defer_moves();
    // If it fails, the real run says why, and removes nothing that was not seen here.
    let _ = tree.with_dom0_session(Mode::Dry, &Unobserved, &Unreached, &ledger, |it| {
        task.perform(it)
    });
    ledger.foresight(&tree.admin)
}
