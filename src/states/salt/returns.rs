//! What the machines of a step have answered.

use super::targeting::Targeting;
use crate::data::{Map, Value};
use crate::engine::{FilePreview, Outcome, Session, Status, StepEnding, StepVerdict};
use crate::map;
use crate::render::Environment;

#[derive(Default)]
pub struct StepReturns {
    pub verdicts: Vec<StepVerdict>,
    /// The whole result of this machine, if it is a target.
    pub own: Option<Value>,
    /// Of the files that its states change, for the short plan.
    pub previews: Vec<FilePreview>,
    pub warnings: Vec<String>,
}

impl StepReturns {
    pub fn with(&self, is_wanted: impl Fn(&StepVerdict) -> bool) -> Vec<&StepVerdict> {
        self.verdicts.iter().filter(|it| is_wanted(it)).collect()
    }

    pub fn is_empty(&self) -> bool {
        !self.verdicts.iter().any(StepVerdict::has_run)
    }

    pub fn failed(&self, targeting: &Targeting, expects_all: bool) -> Vec<&StepVerdict> {
        self.with(|it| {
            let is_missed = expects_all && matches!(it.ending, StepEnding::Absent(_));
            (it.has_failed() || is_missed) && !targeting.fail_minions.0.contains(&it.machine)
        })
    }

    pub fn results(&self, session: &Session, verdicts: &[&StepVerdict]) -> Map {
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
    pub fn with_warnings(&self, mut outcome: Outcome) -> Outcome {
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

pub fn names(verdicts: &[&StepVerdict]) -> String {
    Vec::from_iter(verdicts.iter().map(|it| it.machine.as_str())).join(", ")
}

/// A line for each.
pub fn reasons(verdicts: &[&StepVerdict]) -> String {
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
