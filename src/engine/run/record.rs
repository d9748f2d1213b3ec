//! What a state did, while its run is under way.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::graph;
use crate::data::Value;
use crate::engine::compile::Low;
use crate::engine::{Outcome, StateReport, Status, Timing};

#[derive(Clone)]
pub struct Record {
    pub outcome: Outcome,
    /// False when `onchanges` or `onfail` passed the state over.
    pub ran: bool,
    /// `onlyif`, `unless` or `creates` held it back, so it does not react to `watch` either.
    pub is_held_back: bool,
    pub has_reacted: bool,
    pub started: Timestamp,
    pub took: Duration,
}

impl Record {
    pub fn new(outcome: Outcome) -> Self {
        Self {
            outcome,
            ran: true,
            is_held_back: false,
            has_reacted: false,
            started: Timestamp::now(),
            took: Duration::ZERO,
        }
    }

    pub fn passed_over(comment: &str) -> Self {
        Self {
            ran: false,
            ..Self::new(Outcome::unchanged(comment))
        }
    }

    pub fn timed(action: impl FnOnce() -> Self) -> Self {
        let (started, clock) = (Timestamp::now(), Instant::now());
        let record = action();
        Self {
            started,
            took: clock.elapsed(),
            ..record
        }
    }

    pub fn report_on(self, low: Low) -> StateReport {
        StateReport {
            id: low.id,
            name: low.name,
            module: low.module,
            function: low.function,
            sls: low.sls.name.clone(),
            place: low.place,
            outcome: self.outcome,
            ran: self.ran,
            is_guarded_out: self.is_held_back,
            has_reacted: self.has_reacted,
            timing: Some(Timing {
                started: self.started,
                took: self.took,
            }),
        }
    }
}

/// A failure does not count when an `onfail` state with `onfail_stop: False` made up for it.
pub fn has_failed(finished: &[(Low, Record)]) -> bool {
    let is_remedy = |(low, record): &&(Low, Record)| {
        low.arguments.get("onfail_stop") == Some(&Value::Bool(false))
            && record.outcome.status == Status::Succeeded
    };
    let remedied: HashSet<_> = finished
        .iter()
        .filter(is_remedy)
        .flat_map(|(low, _)| graph::entries(low, "onfail"))
        .map(|(module, id)| (module, id.as_str()))
        .collect();
    finished.iter().any(|(low, record)| {
        record.outcome.status == Status::Failed
            && !remedied.contains(&(low.module.as_str(), Some(low.id.as_str())))
    })
}
