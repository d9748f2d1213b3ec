//! Files of our own that vanish with their handle. A dry run may have them too.

#![expect(clippy::disallowed_methods, reason = "nothing here outlives the run")]

use std::fs::{File, Permissions};
use std::io::Result;
use std::os::unix::fs::{PermissionsExt, fchown};
use std::path::Path;

use tempfile::{Builder, NamedTempFile, TempDir};

use super::Permit;
use super::disk::{DiskPlace, LastLink};

const PREFIX: &str = "qubesctl-";

/// Readable by us alone.
pub fn file() -> Result<NamedTempFile> {
    Builder::new().prefix(PREFIX).tempfile()
}

pub fn directory() -> Result<TempDir> {
    Builder::new().prefix(PREFIX).tempdir()
}

/// As [`file`], with a name that ends in `suffix`.
pub fn file_in(directory: impl AsRef<Path>, suffix: &str) -> Result<NamedTempFile> {
    Builder::new()
        .prefix(PREFIX)
        .suffix(suffix)
        .tempfile_in(directory)
}

pub fn directory_in(parent: impl AsRef<Path>) -> Result<TempDir> {
    Builder::new().prefix(PREFIX).tempdir_in(parent)
}

/// Gives a scratch file its mode, and its owner if that is another user.
pub fn hand_over(file: &NamedTempFile, mode: u32, uid: Option<u32>) -> Result<()> {
    file.as_file()
        .set_permissions(Permissions::from_mode(mode))?;
    fchown(file.as_file(), uid, None)
}

/// For what may be large: `/tmp` is in a qube's memory. It has no name.
pub fn large_file() -> Result<File> {
    tempfile::tempfile_in("/var/tmp").or_else(|_| tempfile::tempfile())
}

/// As [`large_file`], on the disk that `path` is or will be on.
pub fn large_file_near(path: &Path) -> Result<File> {
    let place = DiskPlace::find(&path.join("file"), LastLink::Keep)?;
    tempfile::tempfile_in(place.directory()).or_else(|_| large_file())
}

/// Lets a dry run too write below the cache directory or a scratch directory, and nowhere else.
pub fn permit_for_own_files() -> Permit {
    Permit::grant()
}
