//! What the states of a run did, and Salt's form of it.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::graph;
use crate::data::{Map, Value};
use crate::engine::compile::Low;
use crate::engine::{Outcome, Status};
use crate::system::clock;

#[derive(Clone)]
pub struct Record {
    pub outcome: Outcome,
    /// False when `onchanges` or `onfail` passed the state over.
    pub ran: bool,
    /// `onlyif`, `unless` or `creates` held it back, so it does not react to `watch` either.
    pub is_held_back: bool,
    pub started: Timestamp,
    pub took: Duration,
}

impl Record {
    pub fn new(outcome: Outcome) -> Self {
        Self {
            outcome,
            ran: true,
            is_held_back: false,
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
}

/// The states in the order in which they finished.
#[derive(Default)]
pub struct Report {
    pub(super) finished: Vec<(Low, Record)>,
}

impl Report {
    /// A failure does not count when an `onfail` state with `onfail_stop: False` made up for it.
    pub fn has_failed(&self) -> bool {
        let is_remedy = |(low, record): &&(Low, Record)| {
            low.arguments.get("onfail_stop") == Some(&Value::Bool(false))
                && record.outcome.status == Status::Succeeded
        };
        let remedied: HashSet<_> = self
            .finished
            .iter()
            .filter(is_remedy)
            .flat_map(|(low, _)| graph::entries(low, "onfail"))
            .map(|(module, id)| (module, id.as_str()))
            .collect();
        self.finished.iter().any(|(low, record)| {
            record.outcome.status == Status::Failed
                && !remedied.contains(&(low.module.as_str(), Some(low.id.as_str())))
        })
    }

    /// `FILE:LINE` of the first state that failed, if a file has it.
    pub fn place_of_failure(&self) -> Option<String> {
        let mut finished = self.finished.iter();
        let (low, _) = finished.find(|(_, record)| record.outcome.status == Status::Failed)?;
        (!low.place.sls.origin.is_empty()).then(|| low.place.fault("").location())
    }

    /// Drops the states that succeeded with no change, for `terse=True`.
    pub fn keep_eventful(&mut self) {
        self.finished.retain(|(_, record)| {
            record.outcome.status != Status::Succeeded || !record.outcome.changes.is_empty()
        });
    }

    pub fn into_value(self) -> Value {
        let zone = clock::local_zone();
        let entry = |(number, (low, record)): (usize, (Low, Record))| {
            (low.tag(), result_of(low, record, number, zone))
        };
        self.finished
            .into_iter()
            .enumerate()
            .map(entry)
            .collect::<Map>()
            .into()
    }
}

fn result_of(low: Low, record: Record, number: usize, zone: &TimeZone) -> Map {
    let outcome = record.outcome;
    let time = zone.to_datetime(record.started).time();
    let mut entries = Map::from_iter([
        ("name", outcome.name.unwrap_or(low.name)),
        ("changes", outcome.changes.into()),
        ("result", outcome.status.to_value()),
        ("comment", outcome.comment.into()),
        (
            "__sls__",
            Some(&low.sls.name).filter(|name| !name.is_empty()).into(),
        ),
        ("__run_num__", number.into()),
        ("start_time", format!("{time:.6}").into()),
        ("duration", (record.took.as_micros() as f64 / 1000.0).into()),
        ("__id__", low.id.into()),
    ]);
    if !outcome.warnings.is_empty() {
        entries.insert("warnings", outcome.warnings);
    }
    if !record.ran {
        entries.insert("__state_ran__", false);
    }
    if record.is_held_back {
        entries.insert("skip_watch", true);
    }
    entries
}
