//! What an earlier run learnt of an archive. With it, a state that has nothing to do needs
//! neither a transfer nor a copy of the archive.

use std::io::{self, Seek};
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::engine::Machine;
use crate::system::archive::{Archive, Member};
use crate::system::checksum::{Algorithm, Checksum};
use crate::system::source::cache_directory;
use crate::system::{Permit, atomic, disk, paths};

/// A file that starts otherwise is ignored, and the archive is read again.
const VERSION: &[u8] = b"qubesctl archive index 1\n";

#[derive(Serialize, Deserialize)]
pub struct ArchiveIndex {
    pub sha256: Vec<u8>,
    /// The `source_hash` that the archive was found to have.
    verified: Option<Vec<u8>>,
    pub members: Vec<Member>,
}

impl ArchiveIndex {
    pub fn location(machine: &Machine, source: &str, destination: &Path) -> PathBuf {
        let key =
            Algorithm::Sha256.of_bytes(format!("{source}\0{}", destination.display()).as_bytes());
        cache_directory(machine)
            .join("archive_index")
            .join(key.hex())
    }

    pub fn of(archive: &Archive, verified: Option<&Checksum>) -> Result<Self> {
        let members = archive.members()?;
        let sha256 = match verified {
            Some(known) if known.algorithm == Algorithm::Sha256 => known.digest.clone(),
            _ => {
                let (mut file, mut hasher) = (&archive.file, Algorithm::Sha256.hasher());
                file.rewind()?;
                io::copy(&mut file, &mut hasher)?;
                hasher.finish().digest
            }
        };
        Ok(Self {
            sha256,
            verified: verified.map(|checksum| checksum.digest.clone()),
            members,
        })
    }

    pub fn describes(&self, checksum: &Checksum) -> bool {
        self.sha256 == checksum.digest || self.verified.as_ref() == Some(&checksum.digest)
    }

    pub fn load(path: &Path) -> Option<Self> {
        postcard::from_bytes(disk::read(path).ok()?.strip_prefix(VERSION)?).ok()
    }

    pub fn save(&self, permit: Permit, path: &Path) -> Result<()> {
        disk::create_dir_all(permit, paths::parent(path), 0o777)?;
        atomic::write(
            permit,
            path,
            &[VERSION, &postcard::to_stdvec(self)?].concat(),
            0o600,
        )
    }
}

/// Which archive a state last extracted, noted on the directory itself. The index does not last as
/// long: a new version often has a new URL, and an app qube loses its cache when it shuts down.
pub struct ExtractionMark<'a> {
    directory: &'a Path,
    attribute: String,
}

impl<'a> ExtractionMark<'a> {
    pub fn of(directory: &'a Path, state_id: &str) -> Self {
        let key = Algorithm::Sha256.of_bytes(state_id.as_bytes()).hex();
        Self {
            directory,
            attribute: format!("user.qubesctl.archive.1.{key:.16}"),
        }
    }

    /// The archive's SHA-256.
    pub fn read(&self) -> Option<Vec<u8>> {
        xattr::get_deref(self.directory, &self.attribute).ok()?
    }

    /// A file system without extended attributes has only the index.
    pub fn write(&self, permit: Permit, sha256: &[u8]) -> Result<()> {
        if self.read().as_deref() == Some(sha256) {
            return Ok(());
        }
        let directory = disk::Pinned::open(self.directory, disk::LastLink::Follow)?;
        match directory.set_extended_attribute(permit, &self.attribute, sha256) {
            Err(error) if error.kind() == io::ErrorKind::Unsupported => Ok(()),
            written => Ok(written?),
        }
    }
}
