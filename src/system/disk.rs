//! The calls that change the file system.

#![expect(clippy::disallowed_methods, reason = "each takes a permit")]

use std::fs::{self, DirBuilder, File, OpenOptions, Permissions};
use std::io::Result;
use std::os::unix::fs::{self as unix, DirBuilderExt, PermissionsExt};
use std::path::Path;

use super::Permit;

/// The umask narrows `mode`.
pub fn create_dir(_: Permit, path: impl AsRef<Path>, mode: u32) -> Result<()> {
    DirBuilder::new().mode(mode).create(path)
}

/// The umask narrows `mode`.
pub fn create_dir_all(_: Permit, path: impl AsRef<Path>, mode: u32) -> Result<()> {
    DirBuilder::new().recursive(true).mode(mode).create(path)
}

pub fn remove_file(_: Permit, path: impl AsRef<Path>) -> Result<()> {
    fs::remove_file(path)
}

pub fn remove_dir(_: Permit, path: impl AsRef<Path>) -> Result<()> {
    fs::remove_dir(path)
}

pub fn remove_dir_all(_: Permit, path: impl AsRef<Path>) -> Result<()> {
    fs::remove_dir_all(path)
}

pub fn rename(_: Permit, from: impl AsRef<Path>, to: impl AsRef<Path>) -> Result<()> {
    fs::rename(from, to)
}

pub fn symlink(_: Permit, target: impl AsRef<Path>, link: impl AsRef<Path>) -> Result<()> {
    unix::symlink(target, link)
}

pub fn set_mode(_: Permit, path: impl AsRef<Path>, mode: u32) -> Result<()> {
    fs::set_permissions(path, Permissions::from_mode(mode))
}

pub fn chown(_: Permit, path: impl AsRef<Path>, uid: Option<u32>, gid: Option<u32>) -> Result<()> {
    unix::chown(path, uid, gid)
}

/// For what [`super::atomic`] cannot replace, such as a file of `/proc`.
pub fn write_in_place(_: Permit, path: impl AsRef<Path>, bytes: &[u8]) -> Result<()> {
    fs::write(path, bytes)
}

pub fn open(_: Permit, path: impl AsRef<Path>, options: &OpenOptions) -> Result<File> {
    options.open(path)
}

/// Makes a link, atomically in place of any file or link that is there.
pub fn place_link(_: Permit, target: impl AsRef<Path>, link: impl AsRef<Path>) -> Result<()> {
    super::files::transfer::place_link(target.as_ref(), link.as_ref())
}

/// Removes a file, a link or a whole directory, and says whether there was one.
pub fn remove(_: Permit, path: impl AsRef<Path>) -> Result<bool> {
    super::paths::remove(path.as_ref())
}

/// Adds to the end of a file, which is created if need be.
pub fn append(_: Permit, path: impl AsRef<Path>, bytes: &[u8]) -> Result<()> {
    let mut file = File::options().append(true).create(true).open(path)?;
    std::io::Write::write_all(&mut file, bytes)
}

pub fn read(path: impl AsRef<Path>) -> Result<Vec<u8>> {
    fs::read(path)
}
