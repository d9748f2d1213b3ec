//! What the check found, each thing once however many machines it concerns.

use indexmap::{IndexMap, IndexSet};

use crate::data::secrets;
use crate::engine::Fault;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Severity {
    /// The answer depends on a qube that is not running.
    Unjudged,
    Warning,
    /// A run would fail.
    Fault,
}

pub struct Finding {
    pub severity: Severity,
    pub fault: Fault,
    /// Empty when it concerns the tree as a whole.
    pub machines: IndexSet<String>,
}

#[derive(Default)]
pub struct Findings(IndexMap<(Severity, String, Option<u32>, String), Finding>);

impl Findings {
    pub fn add(&mut self, severity: Severity, mut fault: Fault, machine: Option<&str>) {
        fault.message = secrets::mask(&fault.message).into_owned();
        let key = (
            severity,
            fault.origin.clone(),
            fault.line,
            fault.message.clone(),
        );
        let finding = self.0.entry(key).or_insert_with(|| Finding {
            severity,
            fault,
            machines: IndexSet::new(),
        });
        finding.machines.extend(machine.map(str::to_owned));
    }

    /// By file and line, with the faults last, where a terminal still shows them.
    pub fn into_sorted(mut self) -> Vec<Finding> {
        self.0.sort_keys();
        self.0.into_values().collect()
    }
}
