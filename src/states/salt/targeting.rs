//! Which machines a step means, and reaching them.

use anyhow::{Result, bail, ensure};

use super::returns::StepReturns;
use crate::arguments;
use crate::data::arguments::CommaList;
use crate::data::{Args, Value};
use crate::engine::{
    Batch, PillarSource, Session, StateCall, Step, StepEnding, StepTarget, StepVerdict,
};
use crate::render::Environment;
use crate::tree::matchers::{self, TargetRule};

arguments! {
    pub struct Targeting {
        tgt: Value,
        tgt_type: String = "glob",
        batch: Option<Batch>,
        fail_minions: CommaList = [],
    }
    ignored ["timeout"] "a step waits for its machines; --timeout limits that";
    unsupported ["subset"] "chance would choose the machines, so no plan could show them; name them";
    unsupported ["ssh", "roster"] "a step reaches only dom0 and qubes";
    unsupported ["ret", "ret_config", "ret_kwargs"] "there are no returners";
}

/// Where a step runs.
pub struct Destinations {
    is_here: bool,
    others: Option<TargetRule>,
    warning: Option<String>,
}

impl Targeting {
    pub fn resolve(&self, session: &Session) -> Result<Destinations> {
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
    pub fn run(
        &self,
        session: &Session,
        call: &StateCall,
        function: &str,
        args: &Args,
    ) -> Result<StepReturns> {
        let destinations = self.resolve(session)?;
        let mut returns = StepReturns::default();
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
            let states = report.iter().flat_map(|report| &report.states);
            returns.previews = Vec::from_iter(states.flat_map(|it| it.outcome.previews.clone()));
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
