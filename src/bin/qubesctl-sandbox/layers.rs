//! Volumes as stacks of overlay layers.
//!
//! A boot writes to a new layer, which never changes once the qube has stopped. So a clone, a
//! revision and an app qube's view of its template are each just a list of layer numbers.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::{FileTypeExt, MetadataExt, lchown};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::{namespaces, paths};

/// A layer has a directory for each of these, and `rest` for everything else. The kernel refuses
/// one overlay of the whole `/` when its other layers lie below `/`.
pub const SYSTEM_PARTS: [&str; 3] = ["usr", "etc", "var"];
pub const REST: &str = "rest";

/// Deeper stacks are merged, since each layer slows down every lookup.
const MAX_DEPTH: usize = 12;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Layer(u32);

/// The content of a volume at one moment.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Stack {
    /// The root file system under the layers: `/`, or an unpacked one. A private volume has none.
    pub system: Option<PathBuf>,
    /// The oldest first.
    pub layers: Vec<Layer>,
}

/// Hands out layer numbers.
#[derive(Default, Serialize, Deserialize)]
pub struct Allocator(u32);

impl Layer {
    pub fn path(self) -> PathBuf {
        Path::new(paths::LAYERS).join(self.0.to_string())
    }
}

impl Allocator {
    pub fn create(&mut self) -> Result<Layer> {
        // A killed run may have left layers that the stored state does not count.
        loop {
            self.0 += 1;
            let layer = Layer(self.0);
            if !layer.path().exists() {
                fs::create_dir_all(layer.path()).context("cannot create a disk layer")?;
                return Ok(layer);
            }
        }
    }
}

impl Stack {
    /// Merges all layers but the first, which many volumes share, once there are too many.
    pub fn compact(&mut self, allocator: &mut Allocator) -> Result<()> {
        if self.layers.len() > MAX_DEPTH {
            let merged = allocator.create()?;
            for layer in &self.layers[1..] {
                merge(&layer.path(), &merged.path())
                    .with_context(|| format!("cannot merge {}", layer.path().display()))?;
            }
            self.layers.truncate(1);
            self.layers.push(merged);
        }
        Ok(())
    }
}

/// Deletes every layer that is not in `used`.
pub fn collect_garbage(used: &BTreeSet<Layer>) -> Result<()> {
    for entry in fs::read_dir(paths::LAYERS)? {
        let entry = entry?;
        let number = entry
            .file_name()
            .to_str()
            .and_then(|name| name.parse().ok());
        if number.is_some_and(|number| !used.contains(&Layer(number))) {
            fs::remove_dir_all(entry.path())?;
        }
    }
    Ok(())
}

/// Makes a directory of a layer hide what the layers below have there.
pub fn make_opaque(directory: &Path) -> Result<()> {
    fs::create_dir_all(directory)?;
    xattr::set(directory, opaque_attribute(), b"y").with_context(|| {
        format!(
            "cannot mark {}: put the sandbox on a file system with extended attributes",
            directory.display()
        )
    })
}

pub fn opaque_attribute() -> &'static str {
    if namespaces::is_rootless() {
        "user.overlay.opaque"
    } else {
        "trusted.overlay.opaque"
    }
}

/// Gives `to` the owner and the mode of `from`.
pub fn copy_permissions(from: &fs::Metadata, to: &Path) -> Result<()> {
    if !namespaces::is_rootless() {
        lchown(to, Some(from.uid()), Some(from.gid()))?;
    }
    Ok(fs::set_permissions(to, from.permissions())?)
}

/// Lays the layer directory `upper` over `merged`, with hard links in place of copies.
fn merge(upper: &Path, merged: &Path) -> Result<()> {
    for entry in fs::read_dir(upper)? {
        let entry = entry?;
        let (from, to) = (entry.path(), merged.join(entry.file_name()));
        let metadata = entry.metadata()?;
        let hides_older =
            !metadata.is_dir() || xattr::get(&from, opaque_attribute())?.as_deref() == Some(b"y");
        let older = to.symlink_metadata().ok();
        let replaces_file = older.as_ref().is_some_and(|older| !older.is_dir());
        if replaces_file {
            fs::remove_file(&to)?;
        } else if older.is_some() && hides_older {
            fs::remove_dir_all(&to)?;
        }
        if metadata.is_dir() {
            fs::create_dir_all(&to)?;
            if hides_older || replaces_file {
                make_opaque(&to)?;
            }
            merge(&from, &to)?;
            copy_permissions(&metadata, &to)?;
        } else if !metadata.file_type().is_socket() {
            // A whiteout is a device node, and is linked like any file.
            fs::hard_link(&from, &to)?;
        }
    }
    Ok(())
}
