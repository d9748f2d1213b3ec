//! What a command gave: a value, or what each state of a run did.

use std::time::Duration;

use jiff::Timestamp;

use super::{Outcome, Place, Status};
use crate::data::{Map, Value};
use crate::system::{Mode, clock};

/// The result of a call.
pub struct Execution {
    pub answer: Answer,
    /// What `salt-call --retcode-passthrough` exits with.
    pub retcode: i32,
}

pub enum Answer {
    Value(Value),
    States(RunReport),
    /// The errors that kept a run from starting.
    NotRun(Vec<String>),
    /// The errors that kept states from being shown.
    NotShown(Vec<String>),
}

pub struct RunReport {
    pub mode: Mode,
    /// In the order in which they finished.
    pub states: Vec<StateReport>,
    /// Why a highstate had nothing to run. Its one state then says so, as in Salt.
    pub vacancy: Option<Vacancy>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Vacancy {
    NoTopMatches,
    NoStates,
}

pub struct StateReport {
    pub id: String,
    /// As it is written. The outcome may have another.
    pub name: Value,
    pub module: String,
    pub function: String,
    /// The SLS that declares the ID; empty for a state from the command line.
    pub sls: String,
    pub place: Place,
    pub outcome: Outcome,
    /// False when `onchanges` or `onfail` passed the state over.
    pub ran: bool,
    /// `onlyif`, `unless` or `creates` kept it from running.
    pub is_guarded_out: bool,
    /// It was called again, to react to `watch`.
    pub has_reacted: bool,
    /// `None` for the state that stands for a vacancy.
    pub timing: Option<Timing>,
}

#[derive(Clone, Copy)]
pub struct Timing {
    pub started: Timestamp,
    pub took: Duration,
}

impl From<Value> for Execution {
    fn from(value: Value) -> Self {
        Self {
            answer: Answer::Value(value),
            retcode: 0,
        }
    }
}

impl Answer {
    pub fn report(&self) -> Option<&RunReport> {
        match self {
            Self::States(report) => Some(report),
            _ => None,
        }
    }

    /// As Salt returns it, for templates and for programs.
    pub fn to_value(&self) -> Value {
        match self {
            Self::Value(value) => value.clone(),
            Self::States(report) => report.to_value(),
            Self::NotRun(errors) | Self::NotShown(errors) => errors.iter().collect(),
        }
    }

    pub fn into_value(self) -> Value {
        match self {
            Self::Value(value) => value,
            other => other.to_value(),
        }
    }
}

impl RunReport {
    pub fn vacant(mode: Mode, vacancy: Vacancy) -> Self {
        let mut outcome = Outcome::failed(match vacancy {
            Vacancy::NoTopMatches => {
                "No Top file or master_tops data matches found. Please see master log for details."
            }
            Vacancy::NoStates => "No states found for this minion",
        });
        outcome.name = Some("No States".into());
        let state = StateReport {
            id: "states".to_owned(),
            name: "states".into(),
            module: "no".to_owned(),
            function: "None".to_owned(),
            sls: String::new(),
            place: Place::default(),
            outcome,
            ran: true,
            is_guarded_out: false,
            has_reacted: false,
            timing: None,
        };
        Self {
            mode,
            states: vec![state],
            vacancy: Some(vacancy),
        }
    }

    pub fn failed(&self) -> impl Iterator<Item = &StateReport> {
        let states = self.states.iter();
        states.filter(|state| state.outcome.status == Status::Failed)
    }

    /// Those that changed something, or would have.
    pub fn changed(&self) -> impl Iterator<Item = &StateReport> {
        self.states.iter().filter(|state| state.has_work())
    }

    pub fn to_value(&self) -> Value {
        // Salt numbers its calls, and a reaction is a second one.
        let mut reactions = 0;
        let entries = self.states.iter().enumerate().map(|(number, state)| {
            reactions += usize::from(state.has_reacted);
            (state.tag(), state.to_map(number + reactions))
        });
        Map::from_iter(entries).into()
    }
}

impl StateReport {
    /// Whether it changed something, or would have.
    pub fn has_work(&self) -> bool {
        self.outcome.status == Status::WouldChange || !self.outcome.changes.is_empty()
    }

    /// It succeeded with no change.
    pub fn is_clean(&self) -> bool {
        self.outcome.status == Status::Succeeded && self.outcome.changes.is_empty()
    }

    /// The name that the state itself gave, if it gave one.
    pub fn reported_name(&self) -> &Value {
        self.outcome.name.as_ref().unwrap_or(&self.name)
    }

    fn tag(&self) -> String {
        let name = self.name.to_text();
        [&*self.module, &self.id, &name, &self.function].join("_|-")
    }

    fn to_map(&self, number: usize) -> Map {
        let outcome = &self.outcome;
        let mut entries = Map::from_iter([
            ("name", self.reported_name().clone()),
            ("changes", outcome.changes.clone().into()),
            ("result", outcome.status.to_value()),
            ("comment", outcome.comment.as_str().into()),
        ]);
        let Some(timing) = self.timing else {
            entries.insert("__run_num__", number);
            return entries;
        };
        entries.insert("__sls__", Some(&self.sls).filter(|name| !name.is_empty()));
        entries.insert("__run_num__", number);
        entries.insert("start_time", timing.start_time());
        entries.insert("duration", timing.milliseconds());
        entries.insert("__id__", &self.id);
        if !outcome.warnings.is_empty() {
            entries.insert("warnings", outcome.warnings.clone());
        }
        if !self.ran {
            entries.insert("__state_ran__", false);
        }
        if self.is_guarded_out {
            entries.insert("skip_watch", true);
        }
        entries
    }
}

impl Timing {
    /// The local time of day.
    pub fn start_time(self) -> String {
        let time = clock::local_zone().to_datetime(self.started).time();
        format!("{time:.6}")
    }

    pub fn milliseconds(self) -> f64 {
        self.took.as_micros() as f64 / 1000.0
    }
}
