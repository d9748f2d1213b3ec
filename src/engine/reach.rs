//! How a state of dom0 reaches other machines. The engine knows no more of them than this.

use anyhow::{Context, Result};

use crate::data::arguments::{CommaList, FromValue};
use crate::data::{Args, Map, Value};
use crate::tree::matchers::TargetRule;

pub trait Reach {
    /// One verdict for each other machine that the step's target means at this moment.
    fn run(&self, step: &Step) -> Result<Vec<StepVerdict>>;
}

/// What `salt.state` or `salt.function` asks of other machines.
pub struct Step<'a> {
    pub id: &'a str,
    pub target: &'a TargetRule,
    pub function: &'a str,
    pub args: &'a Args,
    pub batch: Option<Batch>,
}

/// All that dom0's states learn of a machine. None of it is text from there.
pub struct StepVerdict {
    pub machine: String,
    pub ending: StepEnding,
    /// How many states changed something, or would have.
    pub changed: u32,
}

#[derive(PartialEq)]
pub enum StepEnding {
    Succeeded,
    Failed(String),
    /// It does not exist or cannot be managed, for this reason.
    Absent(String),
    /// The command line leaves it out.
    Excluded,
}

impl StepVerdict {
    pub fn new(machine: &str, ending: StepEnding) -> Self {
        Self {
            machine: machine.to_owned(),
            ending,
            changed: 0,
        }
    }

    pub fn has_failed(&self) -> bool {
        matches!(self.ending, StepEnding::Failed(_))
    }

    pub fn has_run(&self) -> bool {
        self.has_failed() || self.ending == StepEnding::Succeeded
    }
}

/// How many machines a step works on at a time.
#[derive(Clone, Copy)]
pub enum Batch {
    Count(usize),
    Percent(f64),
}

impl Batch {
    pub fn of(self, machines: usize) -> usize {
        match self {
            Self::Count(count) => count,
            Self::Percent(percent) => ((machines as f64 * percent / 100.0) as usize).max(1),
        }
    }
}

impl FromValue for Batch {
    const TYPE_NAME: &'static str = "number or percentage";

    fn from_value(name: &str, value: &Value) -> Result<Self> {
        let text = value.to_text();
        let batch = match text.trim().strip_suffix('%') {
            Some(percent) => percent
                .parse()
                .ok()
                .filter(|it| *it > 0.0)
                .map(Self::Percent),
            None => text
                .trim()
                .parse()
                .ok()
                .filter(|it| *it > 0)
                .map(Self::Count),
        };
        batch.with_context(|| {
            format!("'{name}' must be a number above 0 or like 25%, not '{value}'")
        })
    }
}

/// What a step's `tgt` means where the step stands.
pub struct StepTarget {
    pub rule: TargetRule,
}

impl StepTarget {
    /// A list is a list of names, whatever `tgt_type` says.
    pub fn parse(tgt: &Value, tgt_type: &str, nodegroups: &Map) -> Result<Self> {
        let rule = match tgt {
            Value::List(_) => TargetRule::Names(Vec::<String>::from_value("tgt", tgt)?),
            _ if tgt_type == "list" => TargetRule::Names(CommaList::from_value("tgt", tgt)?.0),
            _ => TargetRule::parse(tgt_type, &String::from_value("tgt", tgt)?, nodegroups)?,
        };
        Ok(Self { rule })
    }

    /// As in Salt without a master, a bare `*` is the machine itself and no other.
    pub fn is_bare_star(&self) -> bool {
        matches!(&self.rule, TargetRule::Glob(pattern) if pattern == "*")
    }

    /// Whether it can mean no other machine than `id`.
    pub fn is_only(&self, id: &str) -> bool {
        self.is_bare_star()
            || matches!(&self.rule, TargetRule::Names(names) if !names.is_empty() && names.iter().all(|name| name == id))
    }

    /// Whether it may mean dom0, which no pattern does: `not work` must not configure dom0.
    pub fn names_dom0(&self, dom0: &str) -> bool {
        self.is_bare_star() || self.rule.names().contains(&dom0)
    }
}
