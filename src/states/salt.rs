//! `salt.state` and `salt.function`: a run within the run, here or, from dom0, in qubes.

use anyhow::{Result, bail, ensure};

use crate::data::arguments::{CommaList, Truthy};
use crate::data::{Args, Map, Value};
use crate::engine::{
    Batch, Outcome, PillarSource, Session, State, StateCall, Status, Step, StepEnding, StepTarget,
    StepVerdict,
};
use crate::render::Environment;
use crate::system::Mode;
use crate::tree::matchers::{self, TargetRule};
use crate::{arguments, map, state};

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
    struct Targeting {
        tgt: Value,
        tgt_type: String = "glob",
        batch: Option<Batch>,
        fail_minions: CommaList = [],
    }
    ignored ["timeout"] "a step waits for its machines; --timeout limits that";
    unsupported ["subset"] "name the machines instead";
    unsupported ["ssh", "roster"] "a step reaches only dom0 and qubes";
    unsupported ["ret", "ret_config", "ret_kwargs"] "there are no returners";
}

arguments! {
    struct StateStep {
        targeting: Targeting,
        highstate: bool = false,
        top: Truthy<String>,
        sls: CommaList = [],
        saltenv: Truthy<String>,
        pillar: Truthy<Map>,
        pillarenv: Truthy<String>,
        exclude: Truthy<Value>,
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

/// What the machines of one step have answered.
#[derive(Default)]
struct Returns {
    verdicts: Vec<StepVerdict>,
    /// The whole result of this machine, if it is a target.
    own: Option<Value>,
    warnings: Vec<String>,
}

fn apply(session: &Session, call: &StateCall, step: StateStep) -> Result<Outcome> {
    let mut args = Args::new();
    let function = match (&step.top.0, step.sls.0.as_slice()) {
        _ if step.highstate => "state.highstate",
        (Some(top), _) => {
            args = args.with(top);
            "state.top"
        }
        (None, []) => bail!("No highstate or sls specified, no execution made"),
        (None, names) => {
            args = args.with(names.join(","));
            "state.sls"
        }
    };
    // Salt lets `test: False` out of a dry run.
    let is_dry = session.mode() == Mode::Dry || step.test;
    args.keyword = map! {
        "saltenv" => step.saltenv.0, "pillar" => step.pillar.0, "pillarenv" => step.pillarenv.0,
        "exclude" => step.exclude.0, "test" => is_dry,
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

/// Where a step runs.
struct Destinations {
    is_here: bool,
    others: Option<TargetRule>,
    warning: Option<String>,
}

impl Targeting {
    fn resolve(&self, session: &Session) -> Result<Destinations> {
        let (id, tgt) = (session.id(), &self.tgt);
        let nodegroups = matchers::nodegroups(&session.config().opts);
        let target = StepTarget::parse(tgt, &self.tgt_type, &nodegroups)?;
        let mut destinations = Destinations {
            is_here: true,
            others: None,
            warning: None,
        };
        let is_in_qube = matches!(session.pillar_source(), PillarSource::Rendered(_));
        if target.is_only(id) {
            return Ok(destinations);
        }
        if !is_in_qube && !session.config().is_qubes() {
            let warning = format!("'tgt: {tgt}' has no effect: without a master, it means {id}");
            destinations.warning =
                Some(warning).filter(|_| !target.rule.matches(session).unwrap_or(false));
            return Ok(destinations);
        }
        if let Some(flaw) = target.rule.flaw() {
            bail!("'tgt: {tgt}' can match nothing: {flaw}");
        }
        if session.reach().is_none() {
            let names_another = target.rule.names().iter().any(|name| *name != id);
            ensure!(
                !names_another && target.rule.matches(session)?,
                "'tgt: {tgt}' is not {id}, and only a state of dom0 reaches another machine"
            );
            return Ok(destinations);
        }
        destinations.is_here = target.names_dom0(id) && target.rule.matches(session)?;
        destinations.others = Some(target.rule);
        Ok(destinations)
    }

    /// This machine goes first, and as on the command line no qube follows its failure.
    fn run(
        &self,
        session: &Session,
        call: &StateCall,
        function: &str,
        args: &Args,
    ) -> Result<Returns> {
        let destinations = self.resolve(session)?;
        let mut returns = Returns::default();
        returns.warnings.extend(destinations.warning);
        if destinations.is_here {
            let execution = session.invoke(function, args.clone())?;
            let report = execution.answer.report();
            let has_failed = execution.retcode != 0;
            let ending = if has_failed {
                StepEnding::Failed(String::new())
            } else {
                StepEnding::Succeeded
            };
            returns.verdicts.push(StepVerdict {
                changed: report.map_or(0, |report| report.changed().count() as u32),
                ..StepVerdict::new(session.id(), ending)
            });
            returns.own = Some(execution.answer.into_value());
        }
        if let (Some(target), Some(reach)) = (&destinations.others, session.reach()) {
            if returns.verdicts.iter().any(StepVerdict::has_failed) {
                let warning = format!("no qube was run, since {} failed", session.id());
                returns.warnings.push(warning);
                return Ok(returns);
            }
            let step = Step {
                id: &call.id,
                target,
                function,
                args,
                batch: self.batch,
            };
            returns.verdicts.extend(reach.run(&step)?);
        }
        Ok(returns)
    }
}

impl Returns {
    fn with(&self, is_wanted: impl Fn(&StepVerdict) -> bool) -> Vec<&StepVerdict> {
        self.verdicts.iter().filter(|it| is_wanted(it)).collect()
    }

    fn is_empty(&self) -> bool {
        !self.verdicts.iter().any(StepVerdict::has_run)
    }

    fn failed(&self, targeting: &Targeting, expects_all: bool) -> Vec<&StepVerdict> {
        self.with(|it| {
            let is_missed = expects_all && matches!(it.ending, StepEnding::Absent(_));
            (it.has_failed() || is_missed) && !targeting.fail_minions.0.contains(&it.machine)
        })
    }

    fn results(&self, session: &Session, verdicts: &[&StepVerdict]) -> Map {
        let result = |it: &StepVerdict| match &self.own {
            Some(own) if it.machine == session.id() => own.clone(),
            _ => map! { "result" => !it.has_failed(), "changed" => it.changed as usize }.into(),
        };
        verdicts
            .iter()
            .map(|it| (&it.machine, result(it)))
            .collect()
    }

    /// A step that succeeds without one of its qubes says so.
    fn with_warnings(&self, mut outcome: Outcome) -> Outcome {
        outcome.warnings.extend(self.warnings.iter().cloned());
        if outcome.status != Status::Failed {
            let remarks = self.verdicts.iter().filter_map(reason);
            outcome
                .warnings
                .extend(remarks.map(|remark| format!("done without {remark}")));
        }
        outcome
    }
}

fn names(verdicts: &[&StepVerdict]) -> String {
    Vec::from_iter(verdicts.iter().map(|it| it.machine.as_str())).join(", ")
}

/// A line for each.
fn reasons(verdicts: &[&StepVerdict]) -> String {
    let reasons = verdicts.iter().filter_map(|it| reason(it));
    reasons.map(|reason| format!("\n{reason}")).collect()
}

fn reason(verdict: &StepVerdict) -> Option<String> {
    let reason = match &verdict.ending {
        StepEnding::Succeeded => "",
        StepEnding::Failed(reason) | StepEnding::Absent(reason) => reason,
        StepEnding::Excluded => "--exclude names it",
    };
    (!reason.is_empty()).then(|| format!("{}: {reason}", verdict.machine))
}
