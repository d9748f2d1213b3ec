//! What the history says of each machine.

use std::collections::HashMap;

use anyhow::Result;

use super::command_line::Breadth;
use super::record::RunRecord;
use super::tree_stamp::TreeStamp;
use super::{standing, store};
use crate::cli::summary::MachineVerdict;
use crate::dispatch::dom0::local::Tree;

pub struct History {
    runs: Vec<RunRecord>,
    /// By machine, the ID of the newest run of states whose failure there stands.
    failures: HashMap<String, String>,
    tree: Option<TreeStamp>,
}

pub struct LastRun {
    pub id: String,
    pub began_ms: i64,
    pub verdict: MachineVerdict,
    /// Whether the roots are as they were then, if that is known.
    pub has_same_tree: Option<bool>,
}

impl History {
    pub fn read(tree: &Tree) -> Result<Self> {
        let mut runs = store::read_all()?;
        runs.retain(|run| run.header.command.breadth() >= Breadth::SomeStates);
        let failures = standing::failures(&runs, &tree.admin).into_iter().rev();
        let failures = failures.flat_map(|failure| {
            (failure.machines.into_iter()).map(|machine| (machine, failure.run.header.id.clone()))
        });
        Ok(Self {
            failures: failures.collect(),
            runs,
            tree: TreeStamp::of(&tree.config),
        })
    }

    /// Its last real run of states. Being skipped or held back is none.
    pub fn last_run(&self, machine: &str) -> Option<LastRun> {
        use MachineVerdict::{Changed, Failed, Unchanged};
        let has_run = |verdict| matches!(verdict, Changed | Unchanged | Failed);
        self.runs.iter().rev().find_map(|run| {
            let mut records = run.verdicts.iter();
            let record = records
                .rfind(|its| its.machine == machine && !its.is_dry_run && has_run(its.verdict))?;
            let trees = run.header.tree.as_ref().zip(self.tree.as_ref());
            Some(LastRun {
                id: run.header.id.clone(),
                began_ms: run.header.began_ms,
                verdict: record.verdict,
                has_same_tree: trees.map(|(then, now)| then.digest == now.digest),
            })
        })
    }

    pub fn standing_failure(&self, machine: &str) -> Option<String> {
        self.failures.get(machine).cloned()
    }
}
