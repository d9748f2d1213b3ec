//! The calls that read and change the file system. None follows a user's link to what is not that
//! user's: see [`place`].

#![expect(clippy::disallowed_methods, reason = "each takes a permit")]

mod fence;
mod owners;
mod pinned;
mod place;
mod reading;

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{Error, ErrorKind, Result, Write};
use std::os::unix::fs::{self as unix, DirBuilderExt, OpenOptionsExt};
use std::path::Path;

use nix::fcntl::{FcntlArg, OFlag, fcntl};

pub use self::fence::Fence;
pub use self::owners::is_another_user;
pub use self::pinned::{Pinned, Workshop};
pub use self::place::{DiskPlace, LastLink, is_missing};
pub use self::reading::{
    below, check, glimpse, look, open_if_plain, open_to_read, read, read_link, real_path, resolve,
};
use super::{Permit, paths};

/// For a call that does not follow a link at the end of its path.
fn at<T>(path: impl AsRef<Path>, call: impl FnOnce(&Path) -> Result<T>) -> Result<T> {
    let place = DiskPlace::find(path.as_ref(), LastLink::Keep)?;
    call(&place.path()?)
}

/// The umask narrows `mode`.
pub fn create_dir(_: Permit, path: impl AsRef<Path>, mode: u32) -> Result<()> {
    at(path, |path| DirBuilder::new().mode(mode).create(path))
}

/// `directory` and those above it, as far as they are not there, from the top down.
pub fn missing_directories(directory: &Path) -> Result<Vec<&Path>> {
    let mut missing = Vec::new();
    for path in directory
        .ancestors()
        .filter(|path| !path.as_os_str().is_empty())
    {
        if look(path, LastLink::Follow)?.is_some_and(|found| found.is_dir()) {
            break;
        }
        // `a/..` comes to exist with `a`.
        missing.extend(path.file_name().map(|_| path));
    }
    missing.reverse();
    Ok(missing)
}

/// The umask narrows `mode`.
pub fn create_dir_all(permit: Permit, path: impl AsRef<Path>, mode: u32) -> Result<()> {
    for directory in missing_directories(path.as_ref())? {
        match create_dir(permit, directory, mode) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists && directory.is_dir() => {}
            created => created?,
        }
    }
    Ok(())
}

pub fn remove_file(_: Permit, path: impl AsRef<Path>) -> Result<()> {
    at(path, |path| fs::remove_file(path))
}

pub fn remove_dir(_: Permit, path: impl AsRef<Path>) -> Result<()> {
    at(path, |path| fs::remove_dir(path))
}

/// Links below it are removed, and never followed.
pub fn remove_dir_all(_: Permit, path: impl AsRef<Path>) -> Result<()> {
    at(path, |path| fs::remove_dir_all(path))
}

/// Removes a file, a link or a whole directory, and says whether there was one.
pub fn remove(permit: Permit, path: impl AsRef<Path>) -> Result<bool> {
    let path = path.as_ref();
    match look(path, LastLink::Keep)? {
        Some(found) if !found.is_dir() => remove_file(permit, path)?,
        Some(_) if paths::is_root(path) => return Err(Error::other("it is the root directory")),
        Some(_) => remove_dir_all(permit, path)?,
        None => return Ok(false),
    }
    Ok(true)
}

pub fn rename(_: Permit, from: impl AsRef<Path>, to: impl AsRef<Path>) -> Result<()> {
    at(from, |from| at(to, |to| fs::rename(from, to)))
}

pub fn symlink(_: Permit, target: impl AsRef<Path>, link: impl AsRef<Path>) -> Result<()> {
    at(link, |link| unix::symlink(target, link))
}

/// An `original` that is a link is not followed.
pub fn hard_link(_: Permit, original: impl AsRef<Path>, link: impl AsRef<Path>) -> Result<()> {
    at(original, |original| {
        at(link, |link| fs::hard_link(original, link))
    })
}

/// Makes a link, atomically in place of any file or link that is there.
pub fn place_link(_: Permit, target: impl AsRef<Path>, link: impl AsRef<Path>) -> Result<()> {
    place(link.as_ref(), |name| unix::symlink(&target, name))
}

pub fn place_hard_link(_: Permit, original: &Path, link: &Path) -> Result<()> {
    at(original, |original| {
        place(link, |name| fs::hard_link(original, name))
    })
}

fn place(path: &Path, make: impl FnMut(&Path) -> Result<()>) -> Result<()> {
    at(path, |path| {
        let made = tempfile::Builder::new()
            .prefix(".qubesctl-")
            .make_in(paths::parent(path), make)?;
        made.persist(path).map_err(|refused| refused.error)
    })
}

pub fn set_mode(permit: Permit, path: impl AsRef<Path>, mode: u32) -> Result<()> {
    Pinned::open(path.as_ref(), LastLink::Follow)?.set_mode(permit, mode)
}

pub fn chown(
    permit: Permit,
    path: impl AsRef<Path>,
    uid: Option<u32>,
    gid: Option<u32>,
) -> Result<()> {
    Pinned::open(path.as_ref(), LastLink::Follow)?.set_owner(permit, uid, gid)
}

/// For what [`super::atomic`] cannot replace, such as a file of `/proc`.
pub fn write_in_place(permit: Permit, path: impl AsRef<Path>, bytes: &[u8]) -> Result<()> {
    open(
        permit,
        path,
        File::options().write(true).create(true).truncate(true),
    )?
    .write_all(bytes)
}

/// Adds all of `bytes` to the end of a file, or none. The file is created if need be.
pub fn append(permit: Permit, path: impl AsRef<Path>, bytes: &[u8]) -> Result<()> {
    let place = DiskPlace::find(path.as_ref(), LastLink::Follow)?;
    let is_new = place.metadata().is_err();
    let mut file = open_at(&place, File::options().append(true).create(true))?;
    if !file.metadata()?.is_file() {
        return file.write_all(bytes);
    }
    let written = append_whole(permit, &mut file, bytes);
    if written.is_err() && is_new {
        fs::remove_file(place.path()?)?;
    }
    written
}

/// In one call, so that the part that fitted is the file's end, whoever else appends.
fn append_whole(_: Permit, file: &mut File, bytes: &[u8]) -> Result<()> {
    let count = file.write(bytes)?;
    if count == bytes.len() {
        return Ok(());
    }
    let end = std::io::Seek::stream_position(file)?;
    file.set_len(end.saturating_sub(count as u64))?;
    Err(nix::errno::Errno::ENOSPC.into())
}

/// Custom flags in `options` are not heeded.
pub fn open(_: Permit, path: impl AsRef<Path>, options: &OpenOptions) -> Result<File> {
    open_at(&DiskPlace::find(path.as_ref(), LastLink::Follow)?, options)
}

fn open_at(place: &DiskPlace, options: &OpenOptions) -> Result<File> {
    // Before it is opened, which may truncate it; and after, since it may have been replaced.
    if let Ok(found) = place.metadata() {
        owners::refuse_traps(place, &found)?;
    }
    let no_follow = if place.is_held() { 0 } else { libc::O_NOFOLLOW };
    let file = options
        .clone()
        .custom_flags(no_follow | libc::O_NONBLOCK)
        .open(place.path()?)?;
    owners::refuse_traps(place, &file.metadata()?)?;
    let flags = OFlag::from_bits_retain(fcntl(&file, FcntlArg::F_GETFL)?);
    fcntl(&file, FcntlArg::F_SETFL(flags - OFlag::O_NONBLOCK))?;
    Ok(file)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn removing_a_link_with_a_trailing_slash_spares_its_target() {
        let scratch = tempfile::tempdir().unwrap();
        fs::create_dir_all(scratch.path().join("real/kept")).unwrap();
        unix::symlink("real", scratch.path().join("link")).unwrap();
        assert!(remove(Permit::grant(), scratch.path().join("link/")).unwrap());
        assert!(scratch.path().join("real/kept").is_dir());
        assert!(!paths::is_present(&scratch.path().join("link")));
    }

    #[test]
    fn a_place_stays_where_it_was_found_when_a_link_takes_its_directory() {
        let scratch = tempfile::tempdir().unwrap();
        let [own, moved, other] = ["own", "moved", "other"].map(|name| scratch.path().join(name));
        fs::create_dir(&own).unwrap();
        fs::create_dir(&other).unwrap();
        let place = DiskPlace::find(&own.join("file"), LastLink::Follow).unwrap();
        fs::rename(&own, &moved).unwrap();
        unix::symlink(&other, &own).unwrap();
        open_at(&place, File::options().write(true).create(true)).unwrap();
        assert!(moved.join("file").exists() && !other.join("file").exists());

        fs::remove_file(moved.join("file")).unwrap();
        unix::symlink(other.join("file"), moved.join("file")).unwrap();
        assert!(open_at(&place, File::options().write(true).create(true)).is_err());
        assert!(!other.join("file").exists());
    }
}
