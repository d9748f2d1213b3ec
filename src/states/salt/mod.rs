//! `salt.state` and `salt.function`: a run within the run, here or, from dom0, in qubes.

mod returns;
mod targeting;

use anyhow::Result;

use crate::data::{Args, Map, Value};
use crate::engine::{
    Outcome, Session, State, StateCall, Status, StepEnding, StepScope, StepStates, StepVerdict,
};
use crate::render::Environment;
use crate::system::Mode;
use crate::{arguments, map, state};
use returns::{names, reasons};
use targeting::Targeting;

pub const STATES: &[State] = &[
    state!(
        Controller,
        "salt.state",
        "Applies states in a run of their own: from dom0 in qubes, or on this machine.",
        StateStep,
        apply
    ),
    state!(
        Controller,
        "salt.function",
        "Calls a function: from dom0 in qubes, or on this machine.",
        FunctionStep,
        call_function
    ),
];

arguments! {
    struct StateStep {
        targeting: Targeting,
        scope: StepScope,
        test: bool = false,
        allow_fail: usize = 0_usize,
        expect_minions: bool = true,
    }
    ignored ["concurrent", "queue"] "a run always waits for another on the same machine";
}

arguments! {
    struct FunctionStep {
        targeting: Targeting,
        arg: Option<Value>,
        kwarg: Option<Map>,
        expect_minions: bool = false,
    }
    unsupported ["fail_function"] "dom0 sees only whether the function failed";
}

fn apply(session: &Session, call: &StateCall, step: StateStep) -> Result<Outcome> {
    let scope = step.scope;
    let (function, mut args) = match scope.states()? {
        StepStates::Highstate => ("state.highstate", Args::new()),
        StepStates::OfTop(top) => ("state.top", Args::new().with(top)),
        StepStates::Named(names) => ("state.sls", Args::new().with(names.join(","))),
    };
    // Salt lets `test: False` out of a dry run.
    let is_dry = session.mode() == Mode::Dry || step.test;
    args.keyword = map! {
        "saltenv" => scope.saltenv.0, "pillar" => scope.pillar.0, "pillarenv" => scope.pillarenv.0,
        "exclude" => scope.exclude.0, "test" => is_dry,
    };
    args.keyword.retain(|_, value| value.is_true());

    let returns = step.targeting.run(session, call, function, &args)?;
    let failed = returns.failed(&step.targeting, step.expect_minions);
    let changed =
        returns.with(|it| it.changed > 0 || it.has_failed() && it.machine == session.id());
    let unchanged = returns.with(|it| it.ending == StepEnding::Succeeded && it.changed == 0);
    let mut outcome = Outcome::unchanged("States ran successfully.");
    if !changed.is_empty() {
        outcome.changes =
            map! { "out" => "highstate", "ret" => returns.results(session, &changed) };
        outcome.comment += &format!(" Updating {}.", names(&changed));
        if is_dry {
            outcome.status = Status::WouldChange;
        }
    }
    if !unchanged.is_empty() {
        outcome.comment += &format!(" No changes made to {}.", names(&unchanged));
    }
    if returns.is_empty() && step.expect_minions {
        outcome = Outcome::failed(format!(
            "No minions returned{}",
            reasons(&returns.with(|_| true))
        ));
    } else if failed.len() > step.allow_fail {
        outcome.status = Status::Failed;
        outcome.comment = format!(
            "Run failed on minions: {}{}",
            names(&failed),
            reasons(&failed)
        );
    }
    outcome.previews.clone_from(&returns.previews);
    Ok(returns.with_warnings(outcome))
}

fn call_function(session: &Session, call: &StateCall, step: FunctionStep) -> Result<Outcome> {
    let (function, tgt) = (&call.name, &step.targeting.tgt);
    let args = Args {
        positional: match step.arg {
            Some(Value::Str(words)) => words.split_whitespace().map(Value::from).collect(),
            other => other.map_or_else(Vec::new, |arg| arg.one_or_many().to_vec()),
        },
        keyword: step.kwarg.unwrap_or_default(),
    };
    if session.mode() == Mode::Dry {
        step.targeting.resolve(session)?;
        let comment = format!("Function {function} would be executed on target {tgt}");
        return Ok(Outcome::would_change(comment, Map::new()));
    }
    let returns = step.targeting.run(session, call, function, &args)?;
    let failed = returns.failed(&step.targeting, step.expect_minions);
    if returns.is_empty() {
        let comment = format!("No minions responded{}", reasons(&returns.with(|_| true)));
        return Ok(returns.with_warnings(Outcome::failed(comment)));
    }
    let ran = returns.with(StepVerdict::has_run);
    let changes = map! { "ret" => returns.results(session, &ran) };
    let comment = format!(
        "Function ran successfully. Function {function} ran on {}.",
        names(&ran)
    );
    let mut outcome = Outcome::changed(comment, changes);
    if !failed.is_empty() {
        let (names, reasons) = (names(&failed), reasons(&failed));
        outcome.status = Status::Failed;
        outcome.comment =
            format!("Running function {function} failed on minions: {names}{reasons}");
    }
    Ok(returns.with_warnings(outcome))
}
