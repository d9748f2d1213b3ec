//! Which version of the tree a run had.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use walkdir::WalkDir;

use crate::tree::{Config, Files, Roots};

/// A larger file counts by its size and the time of its last change, which no program can set,
/// so that an installer in the tree slows no run.
const LARGEST_READ: u64 = 1 << 20;
/// A root such as `/` must not hold a run up either. Past this there is no digest.
const MAX_ENTRIES: usize = 50_000;

#[derive(Clone, Serialize, Deserialize)]
pub struct TreeStamp {
    /// Of the names and contents of the files in the state and pillar roots.
    pub digest: String,
    /// The commit that is checked out in each git repository that holds a root.
    pub commits: BTreeMap<String, String>,
}

impl TreeStamp {
    pub fn of(config: &Config) -> Option<Self> {
        let mut directories = Vec::new();
        for roots in [Roots::states(config), Roots::pillar(config)] {
            let environments = roots.environments();
            directories.extend(environments.iter().flat_map(|name| roots.directories(name)));
        }
        Some(Self {
            digest: digest(&directories)?,
            commits: directories
                .iter()
                .filter_map(|root| commit_of(root))
                .collect(),
        })
    }
}

fn digest(roots: &[PathBuf]) -> Option<String> {
    let (mut hasher, mut count, mut bytes) = (Sha256::new(), 0, Vec::new());
    for (number, root) in roots.iter().enumerate() {
        let walk = WalkDir::new(root).follow_links(true).sort_by_file_name();
        let entries = (walk.into_iter()).filter_entry(|entry| entry.file_name() != ".git");
        for entry in entries.flatten() {
            count += 1;
            if count > MAX_ENTRIES {
                return None;
            }
            if !entry.file_type().is_file() {
                continue;
            }
            let (Ok(metadata), Ok(name)) =
                (fs::metadata(entry.path()), entry.path().strip_prefix(root))
            else {
                continue;
            };
            hasher.update(format!("{number} {name:?} {}\n", metadata.len()));
            bytes.clear();
            if metadata.len() > LARGEST_READ {
                hasher.update(format!("{}.{}", metadata.ctime(), metadata.ctime_nsec()));
            } else if let Ok(file) = File::open(entry.path()) {
                let _ = file.take(LARGEST_READ).read_to_end(&mut bytes);
                hasher.update(&bytes);
            }
        }
    }
    Some(hex::encode(&hasher.finalize()[..6]))
}

/// Read from git's files: dom0 has no git, and running it would obey the repository's settings.
fn commit_of(root: &Path) -> Option<(String, String)> {
    let read = |path: PathBuf| Some(fs::read_to_string(path).ok()?.trim().to_owned());
    let root = fs::canonicalize(root).ok()?;
    let top = root.ancestors().find(|above| above.join(".git").exists())?;
    let own = match read(top.join(".git")) {
        Some(pointer) => top.join(pointer.strip_prefix("gitdir: ")?),
        None => top.join(".git"),
    };
    let common = own.join(read(own.join("commondir")).unwrap_or_default());
    let head = read(own.join("HEAD"))?;
    let commit = match head.strip_prefix("ref: ") {
        None => head,
        Some(branch) => read(common.join(branch)).or_else(|| {
            let packed = read(common.join("packed-refs"))?;
            let mut lines = packed.lines().filter_map(|line| line.split_once(' '));
            Some(lines.find(|(_, name)| *name == branch)?.0.to_owned())
        })?,
    };
    let is_commit = matches!(commit.len(), 40 | 64) && hex::decode(&commit).is_ok();
    is_commit.then(|| (top.to_string_lossy().into_owned(), commit))
}
