//! Replacing a file so that a reader, or a crash, sees the old one or the new one.

use std::fs::{self, Permissions};
use std::io::Write;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use anyhow::{Context, Result};

/// An existing file keeps its owner and mode; a new one gets `new_mode`.
pub fn write(path: &Path, bytes: &[u8], new_mode: u32) -> Result<()> {
    // SKELETON: extended attributes, streaming, links.
    let replace = || -> Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(Path::new("/")))?;
        file.write_all(bytes)?;
        let mut mode = new_mode;
        if let Ok(old) = fs::metadata(path) {
            std::os::unix::fs::fchown(file.as_file(), Some(old.uid()), Some(old.gid()))?;
            mode = old.mode();
        }
        file.as_file()
            .set_permissions(Permissions::from_mode(mode))?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        Ok(())
    };
    replace().with_context(|| format!("cannot write {}", path.display()))
}
