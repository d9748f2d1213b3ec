//! Who is working on which qube, and what must be undone if that run is killed.
//!
//! A claim is a lock on `NAME.lock`, which the kernel releases however the process ends. A
//! record `NAME.json` whose claim is free is therefore a dead run's.

use std::fs::{File, TryLockError};
use std::io;

use anyhow::{Context, Result, bail};
use nix::fcntl::OFlag;
use serde::{Deserialize, Serialize};

use super::shared_directory::SharedDirectory;
use crate::qubes::is_qube_name;

/// Its parent is open to the group `qubes`, whose members update qubes without sudo.
const DIRECTORY: &str = "/var/run/qubes/qubesctl";
const RECORD_VERSION: u32 = 1;

/// What a run has done to a qube and not yet undone.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum ClaimRecord {
    /// It was halted.
    Started {
        /// Tells this boot from a later one by the user. Unknown until the qube is up.
        xid: Option<String>,
        /// The root volume's revisions, until the run knows that its work there is to stay.
        revisions: Option<Vec<String>>,
    },
    /// It is down, and its root is about to be put back. These are the revisions before that.
    Reverting { revisions: Vec<String> },
    /// A preloaded disposable, whose name does not show that it is ours.
    Preloaded { uuid: Option<String> },
    /// dom0, which this process is changing.
    Held { pid: i32 },
}

#[derive(Serialize, Deserialize)]
struct ClaimVersion {
    version: u32,
    #[serde(flatten)]
    record: ClaimRecord,
}

pub struct Claim {
    qube: String,
    directory: SharedDirectory,
    _lock: File,
}

impl Claim {
    /// `None` while another run, or another thread of this one, has it.
    pub fn try_take(qube: &str) -> Result<Option<Self>> {
        if !is_qube_name(qube) {
            bail!("{qube:?} is not a qube's name");
        }
        let name = format!("{qube}.lock");
        let cannot_lock = || format!("cannot lock {DIRECTORY}/{name}");
        let directory = SharedDirectory::open_or_create(DIRECTORY).with_context(cannot_lock)?;
        let lock = lock(&directory, &name).with_context(cannot_lock)?;
        Ok(lock.map(|lock| Self {
            qube: qube.to_owned(),
            directory,
            _lock: lock,
        }))
    }

    pub fn qube(&self) -> &str {
        &self.qube
    }

    /// One that we cannot read counts as none: guessing could shut down a qube in use.
    pub fn record(&self) -> Option<ClaimRecord> {
        read_record(&self.directory, &self.qube)
    }

    /// The record of a claim that another process may hold.
    pub fn record_of(qube: &str) -> Option<ClaimRecord> {
        read_record(&SharedDirectory::open(DIRECTORY).ok()?, qube)
    }

    pub fn set_record(&self, record: &ClaimRecord) -> Result<()> {
        let stored = ClaimVersion {
            version: RECORD_VERSION,
            record: record.clone(),
        };
        let name = self.record_name();
        self.directory
            .replace(&name, &serde_json::to_vec(&stored)?)
            .with_context(|| format!("cannot write {DIRECTORY}/{name}"))
    }

    pub fn clear_record(&self) {
        self.directory.remove(&self.record_name());
    }

    fn record_name(&self) -> String {
        format!("{}.json", self.qube)
    }
}

impl Drop for Claim {
    /// Unlinked while still locked; `lock` copes with that.
    fn drop(&mut self) {
        self.directory.remove(&format!("{}.lock", self.qube));
    }
}

/// The qubes that have a lock or a record, of live and of dead runs, each once.
pub fn claimed_qubes() -> Vec<String> {
    let names = SharedDirectory::open(DIRECTORY).and_then(|directory| directory.names());
    let mut qubes: Vec<_> = (names.unwrap_or_default().iter())
        .filter_map(|name| Some(name.rsplit_once('.')?.0.to_owned()))
        .filter(|stem| is_qube_name(stem))
        .collect();
    qubes.sort();
    qubes.dedup();
    qubes
}

fn read_record(directory: &SharedDirectory, qube: &str) -> Option<ClaimRecord> {
    let bytes = directory.read(&format!("{qube}.json")).ok()?;
    let stored: ClaimVersion = serde_json::from_slice(&bytes).ok()?;
    (stored.version == RECORD_VERSION).then_some(stored.record)
}

fn lock(directory: &SharedDirectory, name: &str) -> io::Result<Option<File>> {
    loop {
        // Opened for reading, which is enough to lock another user's file.
        let file = directory.open_file(name, OFlag::O_RDONLY | OFlag::O_CREAT)?;
        match file.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => return Ok(None),
            Err(TryLockError::Error(error)) => return Err(error),
        }
        // The last holder may have unlinked it in between.
        if directory.holds(name, &file)? {
            return Ok(Some(file));
        }
    }
}
