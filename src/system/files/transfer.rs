//! Copying, moving and linking.

use std::fs::{File, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};
use nix::sys::time::TimeSpec;

use super::mode::mode_of;
use super::permissions::{Account, Permissions, mode_to_keep};
use crate::data::Value;
use crate::data::arguments::FromValue;
use crate::system::atomic::{Overrides, Replacement};
use crate::system::disk::{self, LastLink, Pinned};
use crate::system::{Permit, paths};

/// `choose` is given the very file that is copied, which its owner may have replaced since a look.
/// The copy has that file's mode unless it says otherwise.
pub fn copy_file(
    permit: Permit,
    from: &Path,
    to: &Path,
    choose: impl FnOnce(&Metadata) -> Overrides,
) -> io::Result<()> {
    let mut original = disk::open_to_read(from)?;
    let metadata = original.metadata()?;
    if !metadata.is_file() {
        return Err(io::Error::other(format!(
            "{} is not a regular file",
            from.display()
        )));
    }
    let mut copy = Replacement::begin(to)?;
    io::copy(&mut original, &mut copy)?;
    let overrides = choose(&metadata);
    let changes_owner =
        (overrides.uid, overrides.gid) != (Some(metadata.uid()), Some(metadata.gid()));
    let mode = overrides
        .mode
        .unwrap_or_else(|| mode_to_keep(&metadata, changes_owner));
    copy.commit(
        permit,
        Overrides {
            mode: Some(mode),
            ..overrides
        },
        mode,
    )
}

pub fn copy_with_owner(permit: Permit, from: &Path, to: &Path) -> Result<()> {
    copy_file(permit, from, to, |original| owner_of(original).overrides())
        .with_context(|| format!("cannot copy {} to {}", from.display(), to.display()))
}

/// The owner and group that a file has.
pub fn owner_of(metadata: &Metadata) -> Permissions {
    Permissions {
        user: Some(Account::user(&metadata.uid().into())),
        group: Some(Account::group(&metadata.gid().into())),
        mode: None,
    }
}

/// Copies what a directory holds into another, with links as links, and modes and times kept.
/// With no `owner`, each entry keeps its own.
pub fn copy_tree(
    permit: Permit,
    from: &Path,
    to: &Path,
    owner: Option<&Permissions>,
) -> Result<()> {
    let owner_for = |original: &Metadata| {
        owner.map_or_else(|| owner_of(original), |owner| owner.with_mode(None))
    };
    let mut entries = vec![(
        from.to_owned(),
        to.to_owned(),
        Pinned::open(from, LastLink::Follow)?.metadata,
    )];
    for original in disk::below(from, None)? {
        let metadata = Pinned::open(&original, LastLink::Keep)?.metadata;
        let copy = to.join(original.strip_prefix(from)?);
        entries.push((original, copy, metadata));
    }
    for (original, copy, metadata) in &entries {
        let copy_one = || -> Result<()> {
            if metadata.is_dir() {
                return Permissions::default()
                    .with_mode(Some(0o700))
                    .create_directories(permit, copy);
            }
            if !metadata.is_symlink() {
                return Ok(copy_file(permit, original, copy, |file| {
                    owner_for(file).overrides()
                })?);
            }
            disk::place_link(permit, disk::read_link(original)?, copy)?;
            // Given to root, a user's link would be followed anywhere.
            let owner = owner_for(metadata);
            match owner.overrides().uid.is_some_and(disk::is_another_user) {
                false if disk::is_another_user(metadata.uid()) => owner_of(metadata),
                _ => owner,
            }
            .apply_to_new(permit, copy)
        };
        copy_one().with_context(|| format!("cannot copy {}", original.display()))?;
    }
    // Inside out, so that nobody else can enter a directory while we work in it.
    for (_, copy, metadata) in entries.iter().rev() {
        let placed = Pinned::open(copy, LastLink::Keep)?;
        if metadata.is_dir() {
            let wanted = owner_for(metadata).with_mode(Some(mode_of(metadata)));
            wanted.apply(permit, copy, &placed.metadata)?;
        }
        let accessed = TimeSpec::new(metadata.atime(), metadata.atime_nsec());
        let modified = TimeSpec::new(metadata.mtime(), metadata.mtime_nsec());
        placed.set_times(permit, accessed, modified)?;
    }
    Ok(())
}

/// Renames, or copies and removes when `to` is on another file system. A copy that fails leaves
/// nothing behind.
pub fn relocate(permit: Permit, from: &Path, to: &Path) -> Result<()> {
    relocate_by(permit, from, to, |from| disk::rename(permit, from, to))
}

/// As [`relocate`], in place of whatever is at `to`. That is removed only when the new one is whole.
pub fn relocate_over(permit: Permit, from: &Path, to: &Path) -> Result<()> {
    use ErrorKind::{AlreadyExists, DirectoryNotEmpty, IsADirectory, NotADirectory};
    relocate_by(permit, from, to, |from| {
        match disk::rename(permit, from, to).map_err(|error| (error.kind(), error)) {
            Err((AlreadyExists | DirectoryNotEmpty | IsADirectory | NotADirectory, _)) => {
                disk::remove(permit, to)?;
                disk::rename(permit, from, to)
            }
            renamed => renamed.map_err(|(_, error)| error),
        }
    })
}

fn relocate_by(
    permit: Permit,
    from: &Path,
    to: &Path,
    rename: impl Fn(&Path) -> io::Result<()>,
) -> Result<()> {
    match rename(from) {
        Err(error) if error.kind() == ErrorKind::CrossesDevices => {}
        renamed => return Ok(renamed?),
    }
    let metadata = Pinned::open(from, LastLink::Keep)?.metadata;
    if metadata.is_file() && !to.is_dir() {
        // This can also take the place of a file that is a mount point.
        copy_with_owner(permit, from, to)?;
    } else {
        let workshop = disk::Workshop::create_in(permit, paths::parent(to))?;
        let copy = workshop.path().join("copy");
        if metadata.is_dir() {
            copy_tree(permit, from, &copy, None)?;
        } else if metadata.is_symlink() {
            // It stays its owner's link, with no more trust than it had.
            disk::symlink(permit, disk::read_link(from)?, &copy)?;
            owner_of(&metadata).apply_to_new(permit, &copy)?;
        } else {
            copy_with_owner(permit, from, &copy)?;
        }
        rename(&copy)?;
    }
    disk::remove(permit, from)?;
    Ok(())
}

/// Since 1970.
#[derive(Clone, Copy)]
pub struct Seconds(pub i64);

impl FromValue for Seconds {
    const TYPE_NAME: &'static str = "number";

    fn from_value(name: &str, value: &Value) -> Result<Self> {
        let seconds = i64::from_value(name, value);
        seconds
            .map(Self)
            .map_err(|_| anyhow!("atime and mtime must be integers"))
    }
}

/// Creates the file if need be. A time that is not given is now.
pub fn touch(
    permit: Permit,
    path: &Path,
    accessed: Option<Seconds>,
    modified: Option<Seconds>,
) -> Result<()> {
    let time = |seconds: Option<Seconds>| {
        seconds.map_or(TimeSpec::UTIME_NOW, |seconds| TimeSpec::new(seconds.0, 0))
    };
    let touch = || -> io::Result<()> {
        if disk::look(path, LastLink::Follow)?.is_none() {
            disk::open(permit, path, File::options().append(true).create(true))?;
        }
        Pinned::open(path, LastLink::Follow)?.set_times(permit, time(accessed), time(modified))
    };
    touch().with_context(|| format!("cannot touch {}", path.display()))
}

/// Removing `destination` to make room must not take `source` with it, nor the reverse.
pub fn refuse_overlap(source: &Path, destination: &Path) -> Result<()> {
    // A link is itself. `/` and `a/..` have no name of their own.
    let located = |path: &Path| {
        let path = std::path::absolute(path).ok()?;
        match path.file_name() {
            Some(name) => Some(paths::parent(&path).canonicalize().ok()?.join(name)),
            None => path.canonicalize().ok(),
        }
    };
    let Some(destination) = located(destination) else {
        return Ok(());
    };
    for source in [located(source), source.canonicalize().ok()]
        .into_iter()
        .flatten()
    {
        if source.starts_with(&destination) || destination.starts_with(&source) {
            bail!(
                "{} and {} are the same, or one lies inside the other",
                source.display(),
                destination.display()
            );
        }
    }
    Ok(())
}
