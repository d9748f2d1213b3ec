//! The main job: a function in dom0, and then in the chosen qubes.

use anyhow::Result;

use super::flags::Flags;
use super::presenter::Presenter;
use super::run_log::RunLog;
use super::saved_plan::{PlanFlags, PlanInProgress, SaveFlags, SavedPlan};
use super::{check, console, doctor, salt_call};
use crate::data::Value;
use crate::dispatch::dom0::local::Tree;
use crate::dispatch::dom0::{Conductor, Dom0Lock, Ending, QubeReport, interrupt, order};
use crate::dispatch::{Task, UsageError};
use crate::qubes::DOM0;

const USAGE: u8 = 2;
/// `plan` found something to change.
const DRIFT: u8 = 3;

pub fn run(tree: &Tree, given: &Flags, log: &RunLog) -> Result<u8> {
    let plan_path = given
        .is_apply()
        .then(|| given.own::<PlanFlags>())
        .transpose()?;
    let Some(path) = plan_path.and_then(|own| own.plan) else {
        return run_as(tree, given, log, &|_| Ok(()));
    };
    let plan = SavedPlan::read(&path)?;
    let flags = plan.bind(given, &given.task(&tree.config)?)?;
    run_as(tree, &flags, log, &|task| {
        plan.verify(&path, tree, task, flags.retry_of.is_some())
    })
}

/// `verify` may refuse an `apply`. It is asked when no other run can change dom0 any more.
fn run_as(
    tree: &Tree,
    flags: &Flags,
    log: &RunLog,
    verify: &dyn Fn(&Task) -> Result<()>,
) -> Result<u8> {
    let task = match flags.task(&tree.config) {
        Err(error) if error.is::<UsageError>() => {
            console::complain(&error.to_string());
            return Ok(USAGE);
        }
        task => task?,
    };
    let (selection, options) = (flags.selection(), flags.run_options());
    if flags.is_apply() && !task.is_highstate() && selection.is_empty() && !flags.dom0_only {
        console::complain(
            "name the machines for this SLS, as in `--targets work` or `--targets dom0,work`",
        );
        return Ok(USAGE);
    }
    let presenter = Presenter::new(flags, log);
    if !doctor::preflight_of(&tree.config, &task) {
        return presenter.finish(1).map(|()| 1);
    }
    if let Some(word) = task.test_by_position().and_then(Value::as_str) {
        console::complain(&format!(
            "this is a dry run, since '{word}' stands in the place of test=; \
             to apply several SLS, write `state.sls A,B`"
        ));
    }
    if !flags.is_apply() && (task.function.starts_with("state.") || !selection.is_empty()) {
        interrupt::listen(console::complain)?;
    }
    let conductor = Conductor::new(tree, &task, &selection, &options, &presenter);
    let lock = || Dom0Lock::take(&task, &presenter);
    let mut lock = (!flags.run.skip_dom0).then(lock).transpose()?;
    let save_path = flags
        .is_plan()
        .then(|| flags.own::<SaveFlags>())
        .transpose()?;
    let to_save = save_path.and_then(|own| own.save);
    let to_save = to_save
        .map(|path| PlanInProgress::begin(path, tree, &task))
        .transpose()?;
    if flags.is_apply() && !may_apply(tree, &task, flags, &conductor, verify)? {
        return presenter.finish(1).map(|()| 1);
    }

    let mut code = 0;
    if !flags.run.skip_dom0 {
        code = salt_call::run(tree, &conductor, &task, flags, &presenter);
    }
    lock.take_if(|_| !conductor.has_pending_moves());
    if code != 0 {
        if !flags.dom0_only {
            console::print_error("DOM0 configuration failed, not continuing");
            name_qubes_not_run(&conductor, &presenter);
        }
        // Only Salt's own functions have `salt-call`'s codes.
        if !flags.dom0_only || flags.is_plan() || flags.is_apply() {
            code = 1;
        }
        conductor.abandon_moves("dom0 failed");
    } else if let Err(error) = conductor.configure_qubes() {
        console::complain(&format!("{error:#}"));
        conductor.abandon_moves("no qube was run");
        code = 1;
    } else {
        let is_complete = conductor.complete_moves();
        code = presenter.outcomes().exit_code().max((!is_complete).into());
    }
    conductor.name_needed_restarts();
    if interrupt::is_cancelled() {
        code = interrupt::EXIT_CODE;
    } else if code == 0 && flags.is_plan() && presenter.outcomes().has_changes() {
        code = DRIFT;
    }
    if let Some(plan) = to_save {
        if !matches!(code, 0 | DRIFT) {
            console::complain("the plan failed, so it was not saved");
        } else if let Err(error) = plan.save(tree, &task, flags) {
            console::complain(&format!("the plan was not saved: {error:#}"));
            code = 1;
        }
    }
    presenter.finish(code)?;
    Ok(code)
}

/// All that `apply` settles before its first change.
fn may_apply(
    tree: &Tree,
    task: &Task,
    flags: &Flags,
    conductor: &Conductor,
    verify: &dyn Fn(&Task) -> Result<()>,
) -> Result<bool> {
    verify(task)?;
    if !check::before_apply(tree, flags, task)? {
        return Ok(false);
    }
    if !flags.yes && !flags.run.skip_dom0 && !task.is_dry_run() {
        let removed = order::foresee(tree, task).removed().into_iter();
        let lost = Vec::from_iter(removed.filter(|it| it.has_own_disks).map(|it| it.name));
        let question = format!(
            "This removes {}, with all the files there. Go on?",
            lost.join(", ")
        );
        if !lost.is_empty() && !console::confirm(&question, false)? {
            console::complain("nothing was changed");
            return Ok(false);
        }
        if !lost.is_empty() {
            // The answer may have taken a while.
            verify(task)?;
        }
        conductor.allow_removals(lost);
    }
    // Not before the question, which a signal should simply end.
    interrupt::listen(console::complain)?;
    Ok(true)
}

fn name_qubes_not_run(conductor: &Conductor, presenter: &Presenter) {
    // Without qubesd there are no names to give, and dom0's failure has said so.
    let qubes = conductor.qubes_not_run().unwrap_or_default();
    if qubes.is_empty() || interrupt::is_cancelled() {
        return;
    }
    for qube in &qubes {
        let by = DOM0.to_owned();
        presenter.record(&QubeReport::new(qube, Ending::HeldBack { by }));
    }
    console::complain(&format!(
        "not run: {}. If the command is meant only for qubes, add --skip-dom0",
        qubes.join(", ")
    ));
}
