//! dom0's changes to a mounted directory. They give way to a later edit of the original.
//!
//! Even a change of mode makes the overlay copy a file, and the copy would hide the original for good.

use std::collections::BTreeSet;
use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use crate::layers::opaque_attribute;
use crate::paths;

pub struct MountedTree<'a> {
    pub original: &'a Path,
    /// The upper layer of the overlay.
    pub changes: PathBuf,
}

/// Seconds and nanoseconds.
type ChangeTime = (i64, i64);

/// What the last run left. Without it, as after an earlier release, the copies' own times decide.
#[derive(Default, Serialize, Deserialize)]
struct LastSeen {
    format: u32,
    /// Every edit before this shows.
    began: Option<ChangeTime>,
    /// The changes that hide something of the original, which tells a removal from a new file.
    hiding: BTreeSet<String>,
}

const FORMAT: u32 = 1;

fn change_time(metadata: &Metadata) -> ChangeTime {
    (metadata.ctime(), metadata.ctime_nsec())
}

impl<'a> MountedTree<'a> {
    pub fn new(number: usize, original: &'a Path) -> Self {
        let changes = Path::new(paths::MOUNT_CHANGES).join(number.to_string());
        Self { original, changes }
    }

    /// Before a run: drops each change whose original has been edited or removed.
    pub fn show_edits(&self) -> Result<()> {
        let show = || {
            let seen = self.last_seen();
            // The file system's clock is coarser than ours, and it is the one that stamps an edit.
            fs::create_dir_all(paths::MOUNT_CHANGES)?;
            let now = change_time(&tempfile::tempfile_in(paths::MOUNT_CHANGES)?.metadata()?);
            if self.changes.exists() {
                self.drop_outdated(Path::new(""), &seen)?;
            }
            self.save(Some(now))
        };
        show().with_context(|| {
            format!(
                "cannot bring dom0's view of {} up to date",
                self.original.display()
            )
        })
    }

    /// After a run.
    pub fn note_changes(&self) -> Result<()> {
        self.save(self.last_seen().began)
    }

    fn last_seen(&self) -> LastSeen {
        let bytes = fs::read(self.changes.with_extension("json")).unwrap_or_default();
        let seen = serde_json::from_slice::<LastSeen>(&bytes).ok();
        seen.filter(|seen| seen.format == FORMAT)
            .unwrap_or_default()
    }

    fn save(&self, began: Option<ChangeTime>) -> Result<()> {
        let changes = WalkDir::new(&self.changes)
            .min_depth(1)
            .into_iter()
            .flatten();
        let hides = |change: walkdir::DirEntry| {
            let path = change.path().strip_prefix(&self.changes).ok()?;
            self.original.join(path).symlink_metadata().ok()?;
            Some(path.to_string_lossy().into_owned())
        };
        let hiding = changes.filter_map(hides).collect();
        let seen = LastSeen {
            format: FORMAT,
            began,
            hiding,
        };
        Ok(fs::write(
            self.changes.with_extension("json"),
            serde_json::to_vec(&seen)?,
        )?)
    }

    fn drop_outdated(&self, directory: &Path, seen: &LastSeen) -> Result<()> {
        for entry in fs::read_dir(self.changes.join(directory))? {
            let entry = entry?;
            let (path, change, own) = (
                directory.join(entry.file_name()),
                entry.path(),
                entry.metadata()?,
            );
            let original = self.original.join(&path);
            let since = seen.began.unwrap_or(change_time(&own));
            let is_edited = || {
                let all = WalkDir::new(&original)
                    .follow_root_links(false)
                    .into_iter()
                    .flatten();
                all.flat_map(|entry| entry.path().symlink_metadata())
                    .any(|metadata| change_time(&metadata) >= since)
            };
            let found = original.symlink_metadata().ok();
            let is_removed = found.is_none() && seen.hiding.contains(&*path.to_string_lossy());
            if !own.is_dir() {
                if is_removed || is_edited() {
                    fs::remove_file(&change)?;
                }
            } else if found.is_some_and(|found| !found.is_dir()) && is_edited() {
                fs::remove_dir_all(&change)?;
            } else {
                if xattr::get(&change, opaque_attribute())?.is_some() && is_edited() {
                    xattr::remove(&change, opaque_attribute())?;
                }
                self.drop_outdated(&path, seen)?;
                if is_removed && fs::read_dir(&change)?.next().is_none() {
                    fs::remove_dir(&change)?;
                }
            }
        }
        Ok(())
    }
}
