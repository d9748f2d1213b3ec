//! Who is working on which qube, and what must be undone if that run is killed.
//!
//! A claim is a lock on `NAME.lock`, which the kernel releases however the process ends. A
//! record `NAME.json` whose claim is free is therefore a dead run's.

use std::fs::{self, DirBuilder, File, OpenOptions, Permissions, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};

use crate::qubes::is_qube_name;
use crate::system::atomic;

/// Its parent is open to the group `qubes`, whose members update qubes without sudo.
const DIRECTORY: &str = "/var/run/qubes/qubesctl";
const RECORD_VERSION: u32 = 1;

/// What a run has done to a qube and not yet undone.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Record {
    /// It was halted.
    Started {
        /// Tells this boot from a later one by the user. Unknown until the qube is up.
        xid: Option<String>,
        /// With `--rollback`, the root volume's revisions before the start.
        revisions: Option<Vec<String>>,
    },
    /// A preloaded disposable, whose name does not show that it is ours.
    Preloaded { uuid: Option<String> },
}

#[derive(Serialize, Deserialize)]
struct Versioned {
    version: u32,
    #[serde(flatten)]
    record: Record,
}

pub struct Claim {
    qube: String,
    _lock: File,
}

impl Claim {
    /// `None` while another run, or another thread of this one, has it.
    pub fn try_take(qube: &str) -> Result<Option<Self>> {
        if !is_qube_name(qube) {
            bail!("{qube:?} is not a qube's name");
        }
        let path = file_of(qube, "lock");
        let lock = lock(&path).with_context(|| format!("cannot lock {}", path.display()))?;
        Ok(lock.map(|lock| Self {
            qube: qube.to_owned(),
            _lock: lock,
        }))
    }

    pub fn qube(&self) -> &str {
        &self.qube
    }

    /// One that we cannot read counts as none: guessing could shut down a qube in use.
    pub fn record(&self) -> Option<Record> {
        let bytes = fs::read(file_of(&self.qube, "json")).ok()?;
        let stored: Versioned = serde_json::from_slice(&bytes).ok()?;
        (stored.version == RECORD_VERSION).then_some(stored.record)
    }

    pub fn set_record(&self, record: &Record) -> Result<()> {
        let stored = Versioned {
            version: RECORD_VERSION,
            record: record.clone(),
        };
        // Removed first: a member of `qubes` cannot give the new file to the old one's owner.
        self.clear_foreign_record();
        atomic::write(
            &file_of(&self.qube, "json"),
            &serde_json::to_vec(&stored)?,
            0o660,
        )
    }

    pub fn clear_record(&self) {
        let _ = fs::remove_file(file_of(&self.qube, "json"));
    }

    fn clear_foreign_record(&self) {
        let is_foreign =
            |old: fs::Metadata| old.uid() != nix::unistd::geteuid().as_raw() || !old.is_file();
        if fs::symlink_metadata(file_of(&self.qube, "json")).is_ok_and(is_foreign) {
            self.clear_record();
        }
    }
}

impl Drop for Claim {
    /// Unlinked while still locked; `lock` copes with that.
    fn drop(&mut self) {
        let _ = fs::remove_file(file_of(&self.qube, "lock"));
    }
}

/// The qubes that have a lock or a record, of live and of dead runs, each once.
pub fn claimed_qubes() -> Vec<String> {
    let files = fs::read_dir(DIRECTORY).into_iter().flatten().flatten();
    let stems = files.filter_map(|file| Some(file.path().file_stem()?.to_str()?.to_owned()));
    let mut qubes: Vec<_> = stems.filter(|stem| is_qube_name(stem)).collect();
    qubes.sort();
    qubes.dedup();
    qubes
}

fn file_of(qube: &str, extension: &str) -> PathBuf {
    Path::new(DIRECTORY).join(format!("{qube}.{extension}"))
}

fn lock(path: &Path) -> io::Result<Option<File>> {
    if !Path::new(DIRECTORY).is_dir() {
        DirBuilder::new()
            .recursive(true)
            .mode(0o770)
            .create(DIRECTORY)?;
        // Undoes the umask. If another user's run was quicker, that one does it.
        let _ = fs::set_permissions(DIRECTORY, Permissions::from_mode(0o2770));
    }
    loop {
        // Opened for reading, which is enough to lock another user's file.
        let file = OpenOptions::new()
            .read(true)
            .mode(0o640)
            .custom_flags(libc::O_CREAT | libc::O_NOFOLLOW)
            .open(path)?;
        match file.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => return Ok(None),
            Err(TryLockError::Error(error)) => return Err(error),
        }
        // The last holder may have unlinked it in between.
        match fs::symlink_metadata(path) {
            Ok(current) if current.ino() == file.metadata()?.ino() => return Ok(Some(file)),
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
            _ => {}
        }
    }
}
