//! The file that says, for one qube, what its last successful runs depended on. It holds only digests.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::system::{Permit, atomic, disk};

const DIRECTORY: &str = "/var/lib/qubesctl/settled";
const VERSION: u32 = 1;

#[derive(Default, Serialize, Deserialize)]
pub struct SettledRecord {
    version: u32,
    /// `None` if the qube was left running, or a volume keeps no revision.
    pub machine: Option<MachineFingerprint>,
    /// By the task's fingerprint. There are several only if the later ones changed nothing.
    pub tasks: BTreeMap<String, SettledTask>,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub struct MachineFingerprint {
    pub settings: String,
    pub own_disks: String,
    pub template_disk: String,
}

#[derive(Serialize, Deserialize)]
pub struct SettledTask {
    pub program: String,
    pub pillar: String,
    /// The SLS that the tops gave. `None` where the top files are among `answers` instead.
    pub tops: Option<String>,
    pub answers: BTreeMap<u64, String>,
    pub is_repeatable: bool,
}

impl SettledRecord {
    /// One that cannot be read counts as none, which costs a boot.
    pub fn read(qube: &str) -> Self {
        let record = fs::read(path_of(qube))
            .ok()
            .and_then(|bytes| serde_json::from_slice(&bytes).ok());
        record
            .filter(|it: &Self| it.version == VERSION)
            .unwrap_or_default()
    }

    pub fn write(mut self, permit: Permit, qube: &str) -> Result<()> {
        self.version = VERSION;
        disk::create_dir_all(permit, DIRECTORY, 0o700)?;
        atomic::write(permit, &path_of(qube), &serde_json::to_vec(&self)?, 0o600)
    }

    pub fn remove(permit: Permit, qube: &str) {
        let _ = disk::remove_file(permit, path_of(qube));
    }
}

fn path_of(qube: &str) -> PathBuf {
    Path::new(DIRECTORY).join(format!("{qube}.json"))
}
