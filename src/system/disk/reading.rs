//! Looking at files. What is read may end up in a diff or a copy, so the rule for links holds too.

use std::ffi::OsString;
use std::fs::{self, File, Metadata};
use std::io::{Read, Result};
use std::path::{Path, PathBuf};

use nix::fcntl::{AT_FDCWD, OFlag, OpenHow, ResolveFlag, openat2};

use super::owners::is_plain;
use super::place::{DiskPlace, LastLink, is_missing, name_of};
use super::{Pinned, open_at};

/// Most paths have no link in them, which the kernel can tell in one call.
fn open_if_linkless(path: &Path, flags: OFlag) -> Option<File> {
    let how = OpenHow::new()
        .flags(flags | OFlag::O_CLOEXEC)
        .resolve(ResolveFlag::RESOLVE_NO_SYMLINKS);
    openat2(AT_FDCWD, path, how).ok().map(File::from)
}

/// Fails if a user's link on the way leads to what is not theirs. Nothing need be at `path`.
pub fn check(path: impl AsRef<Path>, last: LastLink) -> Result<()> {
    match open_if_linkless(path.as_ref(), OFlag::O_PATH) {
        Some(_) => Ok(()),
        None => DiskPlace::find(path.as_ref(), last).map(drop),
    }
}

/// `None` when nothing is there.
pub fn look(path: impl AsRef<Path>, last: LastLink) -> Result<Option<Metadata>> {
    let found = match open_if_linkless(path.as_ref(), OFlag::O_PATH) {
        Some(file) => file.metadata(),
        None => DiskPlace::find(path.as_ref(), last).and_then(|place| place.metadata()),
    };
    match found {
        Err(error) if is_missing(&error) => Ok(None),
        found => found.map(Some),
    }
}

/// Fails only for a user's link to what is not theirs. As in Salt, any other obstacle is an absence.
pub fn glimpse(path: &Path, last: LastLink) -> Result<Option<Metadata>> {
    let wants_directory = path.as_os_str().as_encoded_bytes().ends_with(b"/");
    match look(
        path,
        if wants_directory {
            LastLink::Follow
        } else {
            last
        },
    ) {
        Err(error) if super::owners::is_refusal(&error) => Err(error),
        found => Ok(found
            .ok()
            .flatten()
            .filter(|found| found.is_dir() || !wants_directory)),
    }
}

/// With no link in it, but for a last one that is kept. Nothing need be there.
pub fn real_path(path: impl AsRef<Path>, last: LastLink) -> Result<PathBuf> {
    Ok(DiskPlace::find(path.as_ref(), last)?.real_path())
}

/// What a link finally leads to, whether or not that exists. Anything else is itself.
pub fn resolve(path: &Path) -> Result<PathBuf> {
    match look(path, LastLink::Keep)? {
        Some(found) if found.is_symlink() => real_path(path, LastLink::Follow),
        _ => Ok(path.to_owned()),
    }
}

pub fn read_link(path: impl AsRef<Path>) -> Result<PathBuf> {
    let place = DiskPlace::find(path.as_ref(), LastLink::Keep)?;
    fs::read_link(place.path()?)
}

pub fn open_to_read(path: impl AsRef<Path>) -> Result<File> {
    match open_if_linkless(path.as_ref(), OFlag::O_RDONLY | OFlag::O_NONBLOCK) {
        Some(file) if is_plain(&file.metadata()?) => Ok(file),
        _ => open_at(
            &DiskPlace::find(path.as_ref(), LastLink::Follow)?,
            File::options().read(true),
        ),
    }
}

/// A shortcut for [`look`] and then [`open_to_read`]. `None` unless it is a plain file with no link
/// on its way.
pub fn open_if_plain(path: &Path) -> Option<(Metadata, File)> {
    // Only so that no device is opened. What counts is the file that is then held.
    fs::symlink_metadata(path).ok().filter(Metadata::is_file)?;
    let file = open_if_linkless(path, OFlag::O_RDONLY | OFlag::O_NONBLOCK)?;
    Some((file.metadata().ok().filter(is_plain)?, file))
}

pub fn read(path: impl AsRef<Path>) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    open_to_read(path)?.read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Everything below a directory, by name, each directory before what it holds. `directory` may
/// be a link; those below it are not followed.
pub fn below(directory: &Path, max_depth: Option<usize>) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    let mut pending = vec![(directory.to_owned(), true, 0)];
    while let Some((path, is_directory, depth)) = pending.pop() {
        if is_directory && max_depth.is_none_or(|limit| depth < limit) {
            let last = if depth == 0 {
                LastLink::Follow
            } else {
                LastLink::Keep
            };
            let inside = entries(&path, last)?.into_iter().rev();
            pending.extend(
                inside.map(|(name, is_directory)| (path.join(name), is_directory, depth + 1)),
            );
        }
        found.extend((depth > 0).then_some(path));
    }
    Ok(found)
}

/// Sorted, each with whether it is a directory.
fn entries(directory: &Path, last: LastLink) -> Result<Vec<(OsString, bool)>> {
    let pinned = Pinned::open(directory, last)?;
    if !pinned.metadata.is_dir() {
        return Err(nix::errno::Errno::ENOTDIR.into());
    }
    let mut entries = Vec::new();
    for entry in fs::read_dir(name_of(&pinned.file, directory))? {
        let entry = entry?;
        entries.push((entry.file_name(), entry.file_type()?.is_dir()));
    }
    entries.sort();
    Ok(entries)
}
