//! `salt.state`: a run within the run. Salt without a master has it on this machine too, whatever
//! the target.

use anyhow::{Result, bail};

use crate::data::Args;
use crate::engine::{Outcome, Session, State, StateCall, Status};
use crate::map;
use crate::render::Environment;
use crate::system::glob;

pub const STATES: &[State] = &[State::controller(
    "salt.state",
    "Apply SLS files to this machine, in a run of their own.",
    "tgt tgt_type sls top highstate saltenv pillar pillarenv exclude test allow_fail fail_minions \
     expect_minions concurrent queue timeout",
    state,
)];

fn state(session: &Session, call: &StateCall) -> Result<Outcome> {
    let (params, id) = (&call.params, session.id());
    let target = params.required("tgt")?.to_string();
    let may_fail = params.int("allow_fail")?.is_some_and(|count| count > 0)
        || params
            .texts("fail_minions")?
            .iter()
            .any(|names| names.split(',').any(|name| name.trim() == id));
    // Salt lets `test: False` out of a dry run.
    let test = call.test || params.flag("test", false);
    let (function, args) = inner_run(call, test)?;
    let answer = session.invoke(function, args)?.answer;

    let has_failed = answer
        .report()
        .is_none_or(|report| report.failed().next().is_some());
    let mut states = answer
        .report()
        .into_iter()
        .flat_map(|report| &report.states);
    let has_changes = states.any(|state| !state.outcome.changes.is_empty());
    let mut outcome = if !has_failed && !has_changes {
        Outcome::unchanged(format!("States ran successfully. No changes made to {id}."))
    } else {
        let changes = map! { "out" => "highstate", "ret" => map! { id => answer.to_value() } };
        Outcome::changed(format!("States ran successfully. Updating {id}."), changes)
    };
    if has_failed && !may_fail {
        outcome.status = Status::Failed;
        outcome.comment = format!("Run failed on minions: {id}");
    } else if test && !outcome.changes.is_empty() {
        outcome.status = Status::WouldChange;
    }
    let is_glob = params.text("tgt_type")?.is_none_or(|kind| kind == "glob");
    if is_glob && !glob::matches(&target, id) {
        let warning = format!("'tgt: {target}' has no effect: salt.state always runs on {id}");
        outcome.warnings.push(warning);
    }
    Ok(outcome)
}

fn inner_run(call: &StateCall, test: bool) -> Result<(&'static str, Args)> {
    let (params, mut args) = (&call.params, Args::new());
    let given = |name| params.get(name).filter(|value| value.is_true());
    let function = if given("highstate").is_some() {
        "state.highstate"
    } else if let Some(top) = given("top") {
        args.positional.push(top.clone());
        "state.top"
    } else if let Some(sls) = given("sls") {
        args.positional.push(sls.clone());
        "state.sls"
    } else {
        bail!("No highstate or sls specified, no execution made");
    };
    for name in ["saltenv", "pillar", "pillarenv", "exclude"] {
        args.keyword.extend(given(name).map(|value| (name, value)));
    }
    args.keyword.extend(test.then_some(("test", true)));
    Ok((function, args))
}
