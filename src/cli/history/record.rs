//! The record of one run: JSON Lines, which are only ever added to.
//!
//! A run that is killed leaves every line but perhaps the last, so its record can still be read.

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};

use super::command_line::RecordedCommand;
use super::tree_stamp::TreeStamp;
use crate::cli::summary::MachineVerdict;

pub const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
#[serde(tag = "line", rename_all = "snake_case")]
pub enum RecordLine {
    Began(RunHeader),
    Planned { machines: Vec<String> },
    Verdict(MachineRecord),
    Ended(RunEnd),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct RunHeader {
    pub version: u32,
    pub id: String,
    pub began_ms: i64,
    pub command: RecordedCommand,
    pub starter: Starter,
    /// The first run of which this one is a retry.
    pub retry_of: Option<String>,
    pub tree: Option<TreeStamp>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Starter {
    User,
    /// With `--no-record`, as scheduled jobs and the qrexec service are.
    Background,
    /// A state of another run, which fails in its place.
    AnotherRun,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct MachineRecord {
    pub machine: String,
    pub verdict: MachineVerdict,
    /// The `salt.state` or `salt.function` that reached it, with a task of its own.
    pub step: Option<String>,
    /// Its pillar asked for that.
    pub is_dry_run: bool,
    /// How many states changed something.
    pub changed: u32,
    /// The first of them, each as its line in a plan.
    pub changes: Vec<String>,
    /// There were more changes than these.
    pub is_cut: bool,
    /// Why it failed, or was skipped or held back.
    pub cause: Vec<String>,
    pub warnings: Vec<String>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct RunEnd {
    pub ended_ms: i64,
    pub exit_code: u8,
    /// A qube still waits to move to another template, which takes dom0's states.
    pub has_moves_left: bool,
}

pub struct RunRecord {
    pub header: RunHeader,
    pub planned: Vec<String>,
    pub verdicts: Vec<MachineRecord>,
    /// `None` while it runs, and for good if it was killed.
    pub end: Option<RunEnd>,
    pub is_running: bool,
}

impl MachineRecord {
    pub fn new(machine: &str, verdict: MachineVerdict) -> Self {
        Self {
            machine: machine.to_owned(),
            verdict,
            step: None,
            is_dry_run: false,
            changed: 0,
            changes: Vec::new(),
            is_cut: false,
            cause: Vec::new(),
            warnings: Vec::new(),
        }
    }
}

impl RecordLine {
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let mut bytes = serde_json::to_vec(self)?;
        bytes.push(b'\n');
        Ok(bytes)
    }
}

impl RunRecord {
    pub fn parse(bytes: &[u8], is_running: bool) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        let mut lines = bytes.split(|byte| *byte == b'\n');
        let first = lines.next().unwrap_or_default();
        let Versioned { version } = serde_json::from_slice(first).context("it is damaged")?;
        if version != VERSION {
            bail!("it is of version {version}, which this release does not know");
        }
        let mut record = Self {
            header: serde_json::from_slice(first).context("it is damaged")?,
            planned: Vec::new(),
            verdicts: Vec::new(),
            end: None,
            is_running,
        };
        for line in lines.filter_map(|line| serde_json::from_slice(line).ok()) {
            match line {
                RecordLine::Began(_) => {}
                RecordLine::Planned { machines } => record.planned.extend(machines),
                RecordLine::Verdict(verdict) => record.verdicts.push(verdict),
                RecordLine::Ended(end) => record.end = Some(end),
            }
        }
        Ok(record)
    }

    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let machines = self.planned.clone();
        let lines = [
            RecordLine::Began(self.header.clone()),
            RecordLine::Planned { machines },
        ]
        .into_iter()
        .chain(self.verdicts.iter().cloned().map(RecordLine::Verdict))
        .chain(self.end.map(RecordLine::Ended));
        let lines: Result<Vec<_>> = lines.map(|line| line.to_bytes()).collect();
        Ok(lines?.concat())
    }

    /// How the command itself ended there; not one of its steps.
    pub fn own_record(&self, machine: &str) -> Option<&MachineRecord> {
        let mut own = self.verdicts.iter().filter(|its| its.step.is_none());
        own.rfind(|its| its.machine == machine)
    }

    /// The same for a run and all its retries.
    pub fn first_id(&self) -> &str {
        self.header.retry_of.as_ref().unwrap_or(&self.header.id)
    }
}
