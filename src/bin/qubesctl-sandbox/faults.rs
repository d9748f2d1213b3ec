//! Delays and failures that a test asks for, in a file of dom0 that may change during a run.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result};
use qubesctl::system::glob;
use serde::{Deserialize, Serialize};

use crate::paths::inside;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Faults {
    pub calls: Vec<CallFault>,
    /// By qube name pattern.
    pub qubes: indexmap::IndexMap<String, serde_yaml::Mapping>,
}

/// What happens to the Admin API calls that match.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CallFault {
    /// A pattern for `METHOD` or `METHOD+ARGUMENT`.
    #[serde(default = "anything")]
    pub method: String,
    #[serde(default = "anything")]
    pub qube: String,
    /// The first matching call that is hit, from 1. Without it, all are.
    pub nth: Option<u32>,
    /// How many are hit from the nth on; 1 by default.
    pub times: Option<u32>,
    pub fault: CallOutcome,
    /// The call takes effect, and only its answer is lost or replaced.
    #[serde(default)]
    pub after: bool,
    /// How long a `delay` or a `restart` lasts.
    #[serde(default)]
    pub ms: u64,
    /// The exception type and the message of an `error`.
    pub error: Option<String>,
    pub message: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CallOutcome {
    Empty,
    Hang,
    Error,
    Restart,
    Delay,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct QubeFaults {
    pub boot_ms: u64,
    /// How long each qrexec connection takes to open.
    pub connect_ms: u64,
    /// What each round trip on a qrexec stream takes, on top of the sandbox's own time.
    pub latency_us: u64,
    pub shutdown_ms: u64,
    /// How long after the halt the volumes are committed.
    pub commit_ms: u64,
    pub fails_to_boot: bool,
    /// The hypervisor refuses it, as for want of memory.
    pub cannot_be_created: bool,
    /// With systemd, its start returns as a real one does: before its services are up.
    pub still_booting: bool,
    pub dies_after_ms: Option<u64>,
    pub ignores_shutdown: bool,
    pub loses_qrexec: bool,
    pub noexec: Vec<PathBuf>,
    /// Directories on a nearly full disk, with the KiB that are left.
    pub full: BTreeMap<PathBuf, u64>,
    /// Bash scripts that run in place of qrexec services.
    pub services: BTreeMap<String, String>,
    /// Keeps every byte that dom0 sends to the qube.
    pub record: bool,
    /// Cuts each qrexec stream once the qube has sent this much on it.
    pub cut_after_bytes: Option<u64>,
    /// Cuts the streams that are open when this file appears in dom0.
    pub cut_when: Option<PathBuf>,
}

fn anything() -> String {
    "*".to_owned()
}

impl Faults {
    /// Reads the file of the dom0 whose `/` is at `dom0_root`.
    pub fn load(dom0_root: &Path) -> Result<Self> {
        let text = match fs::read(dom0_root.join(inside::FAULTS.trim_start_matches('/'))) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Self::default()),
            other => other.context(inside::FAULTS)?,
        };
        let faults: Self = crate::yaml::parse(&text).context(inside::FAULTS)?;
        faults.check().context(inside::FAULTS)?;
        Ok(faults)
    }

    pub fn check(&self) -> Result<()> {
        for (pattern, settings) in &self.qubes {
            serde_yaml::from_value::<QubeFaults>(settings.clone().into())
                .with_context(|| format!("qubes: {pattern}"))?;
        }
        Ok(())
    }

    /// The settings of all matching patterns; a later pattern overrides an earlier one, key by key.
    pub fn of_qube(&self, name: &str) -> Result<QubeFaults> {
        let matching = self
            .qubes
            .iter()
            .filter(|(pattern, _)| glob::matches(pattern, name));
        let merged: serde_yaml::Mapping = matching
            .flat_map(|(_, settings)| settings.clone())
            .collect();
        Ok(serde_yaml::from_value(merged.into())?)
    }
}

/// Counts matching calls, from zero again whenever the rules change.
#[derive(Default)]
pub struct CallCounter {
    rules: Vec<CallFault>,
    counts: Vec<u32>,
}

impl CallCounter {
    /// Counts this call, and returns the first rule that hits it.
    pub fn hit(
        &mut self,
        rules: &[CallFault],
        method: &str,
        argument: &str,
        qube: &str,
    ) -> Option<CallFault> {
        if self.rules != rules {
            *self = Self {
                rules: rules.to_vec(),
                counts: vec![0; rules.len()],
            };
        }
        let mut first_hit = None;
        for (rule, count) in self.rules.iter().zip(&mut self.counts) {
            let method_matches = glob::matches(&rule.method, method)
                || glob::matches(&rule.method, &format!("{method}+{argument}"));
            if !method_matches || !glob::matches(&rule.qube, qube) {
                continue;
            }
            *count += 1;
            let first = rule.nth.unwrap_or(1);
            let times = rule.times.or(rule.nth.map(|_| 1)).unwrap_or(u32::MAX);
            if count
                .checked_sub(first)
                .is_some_and(|earlier_hits| earlier_hits < times)
            {
                first_hit = first_hit.or(Some(rule));
            }
        }
        first_hit.cloned()
    }
}
