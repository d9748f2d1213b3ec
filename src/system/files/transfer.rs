//! Copying, moving and linking.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::Path;

use anyhow::{Context, Result, bail};
use nix::fcntl::AT_FDCWD;
use nix::sys::stat::{UtimensatFlags, utimensat};
use nix::sys::time::TimeSpec;

use super::permissions::{Account, Permissions, mode_of};
use crate::system::atomic::{Overrides, Replacement};
use crate::system::paths;

/// With the original's mode, unless `overrides` has one.
pub fn copy_file(from: &Path, to: &Path, overrides: Overrides) -> io::Result<()> {
    let metadata = from.metadata()?;
    if !metadata.is_file() {
        return Err(io::Error::other(format!(
            "{} is not a regular file",
            from.display()
        )));
    }
    let mut copy = Replacement::begin(to)?;
    io::copy(&mut File::open(from)?, &mut copy)?;
    let mode = overrides.mode.unwrap_or(mode_of(&metadata));
    copy.commit(
        crate::system::Permit::unconverted(),
        Overrides {
            mode: Some(mode),
            ..overrides
        },
        mode,
    )
}

/// The owner and group that a file has.
pub fn owner_of(metadata: &fs::Metadata) -> Permissions {
    Permissions {
        user: Some(Account::user(&metadata.uid().into())),
        group: Some(Account::group(&metadata.gid().into())),
        mode: None,
    }
}

/// Copies what a directory holds into another, with links as links, and modes and times kept.
/// With no `owner`, each entry keeps its own.
pub fn copy_tree(from: &Path, to: &Path, owner: Option<&Permissions>) -> Result<()> {
    let mut entries = vec![(from.to_owned(), to.to_owned(), from.metadata()?)];
    for original in paths::below(from, None)? {
        let (copy, metadata) = (
            to.join(original.strip_prefix(from)?),
            original.symlink_metadata()?,
        );
        entries.push((original, copy, metadata));
    }
    for (original, copy, metadata) in &entries {
        let copied = if metadata.is_symlink() {
            fs::read_link(original).and_then(|target| place_link(&target, copy))
        } else if metadata.is_dir() {
            Permissions::default()
                .with_mode(Some(0o700))
                .create_directories(copy)?;
            Ok(())
        } else {
            copy_file(
                original,
                copy,
                Overrides {
                    mode: Some(0o600),
                    ..Overrides::default()
                },
            )
        };
        copied.with_context(|| format!("cannot copy {}", original.display()))?;
    }
    // Inside out, so that nobody else can enter a directory while we work in it.
    for (_, copy, metadata) in entries.iter().rev() {
        let wanted = owner
            .cloned()
            .unwrap_or_else(|| owner_of(metadata))
            .with_mode(Some(mode_of(metadata)));
        wanted.apply(copy, &copy.symlink_metadata()?)?;
        let accessed = TimeSpec::new(metadata.atime(), metadata.atime_nsec());
        let modified = TimeSpec::new(metadata.mtime(), metadata.mtime_nsec());
        utimensat(
            AT_FDCWD,
            copy,
            &accessed,
            &modified,
            UtimensatFlags::NoFollowSymlink,
        )?;
    }
    Ok(())
}

/// Makes a link, atomically in place of any file or link that is there.
pub fn place_link(target: &Path, link: &Path) -> io::Result<()> {
    let staged = tempfile::Builder::new()
        .prefix(".qubesctl-")
        .make_in(paths::parent(link), |name| symlink(target, name))?;
    staged.persist(link).map_err(|refused| refused.error)
}

/// Renames, or copies and removes when `to` is on another file system.
pub fn relocate(from: &Path, to: &Path) -> Result<()> {
    match fs::rename(from, to) {
        Err(error) if error.kind() == ErrorKind::CrossesDevices => {}
        renamed => return Ok(renamed?),
    }
    let metadata = from.symlink_metadata()?;
    if metadata.is_symlink() {
        place_link(&fs::read_link(from)?, to)?;
    } else if metadata.is_dir() {
        copy_tree(from, to, None)?;
    } else {
        copy_file(from, to, owner_of(&metadata).overrides())?;
    }
    paths::remove(from)?;
    Ok(())
}

/// Creates the file if need be. A time that is not given is now.
pub fn touch(path: &Path, accessed: Option<i64>, modified: Option<i64>) -> Result<()> {
    let time = |seconds: Option<i64>| {
        seconds.map_or(TimeSpec::UTIME_NOW, |seconds| TimeSpec::new(seconds, 0))
    };
    let touch = || -> io::Result<()> {
        if !path.exists() {
            File::options().append(true).create(true).open(path)?;
        }
        Ok(utimensat(
            AT_FDCWD,
            path,
            &time(accessed),
            &time(modified),
            UtimensatFlags::FollowSymlink,
        )?)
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
