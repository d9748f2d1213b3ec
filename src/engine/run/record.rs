//! What a state did, while its run is under way.

use std::cell::LazyCell;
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
pub fn has_failed(finished: &[(&Low, &Record)]) -> bool {
    let with = |status| {
        let ended_so = move |(_, record): &&(_, &Record)| record.outcome.status == status;
        finished.iter().filter(ended_so).map(|(low, _)| *low)
    };
    let remedied = LazyCell::new(|| -> HashSet<_> {
        with(Status::Succeeded)
            .filter(|low| low.arguments.get("onfail_stop") == Some(&Value::Bool(false)))
            .flat_map(|low| graph::entries(low, "onfail"))
            .map(|(module, id)| (module, id.as_str()))
            .collect()
    });
    with(Status::Failed).any(|low| !remedied.contains(&(&*low.module, Some(&*low.id))))
}
