//! Putting a pulled tree in the place of a directory, whole or not at all.

use std::fs::{self, File, OpenOptions};
use std::io::Write;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use nix::fcntl::{AT_FDCWD, RenameFlags, renameat2};

use crate::dispatch::dom0::fetch::{PulledEntry, PulledTree};
use crate::system::{Permit, disk};

const NEW_DIRECTORY_MODE: u32 = 0o750;

/// The directory that `given` means, which need not exist.
pub fn resolve(given: &Path) -> Result<PathBuf> {
    let given = std::path::absolute(given)?;
    let resolved =
        given
            .canonicalize()
            .or_else(|error| match given.parent().zip(given.file_name()) {
                Some((parent, name)) if !given.is_symlink() => {
                    Ok(parent.canonicalize()?.join(name))
                }
                _ => Err(error),
            });
    let path = resolved.with_context(|| format!("--to: cannot find {}", given.display()))?;
    let shown = path.display();
    ensure!(
        path.is_dir() || !path.exists(),
        "--to: {shown} is not a directory"
    );
    ensure!(
        path.components().count() > 2,
        "--to: pull replaces a directory whole, and {shown} is one of the system's own"
    );
    Ok(path)
}

/// Returns where the old directory is now.
pub fn replace(permit: Permit, directory: &Path, tree: &PulledTree) -> Result<Option<PathBuf>> {
    let staged = directory.with_added_extension("incoming");
    let previous = directory.with_added_extension("previous");
    let old = fs::metadata(directory).ok();
    let swap = || {
        // A killed pull leaves one.
        disk::remove(permit, &staged)?;
        disk::create_dir(permit, &staged, 0o700)?;
        fill(permit, &staged, tree)?;
        if let Some(old) = &old {
            disk::chown(permit, &staged, None, Some(old.gid()))?;
        }
        disk::set_mode(
            permit,
            &staged,
            old.as_ref()
                .map_or(NEW_DIRECTORY_MODE, |old| old.mode() & 0o7777),
        )?;
        nix::unistd::syncfs(File::open(&staged)?)?;
        if old.is_none() {
            disk::rename(permit, &staged, directory)?;
            return anyhow::Ok(None);
        }
        exchange(permit, &staged, directory)?;
        Ok(Some(()))
    };
    let swapped = swap().inspect_err(|_| drop(disk::remove(permit, &staged)));
    let shown = directory.display();
    if swapped
        .with_context(|| format!("cannot replace {shown}, so it is as it was"))?
        .is_none()
    {
        return Ok(None);
    }
    let kept =
        disk::remove(permit, &previous).and_then(|_| disk::rename(permit, &staged, &previous));
    Ok(Some(if kept.is_ok() { previous } else { staged }))
}

fn exchange(_: Permit, one: &Path, other: &Path) -> nix::Result<()> {
    renameat2(AT_FDCWD, one, AT_FDCWD, other, RenameFlags::RENAME_EXCHANGE)
}

/// A directory sorts before what is in it.
fn fill(permit: Permit, staged: &Path, tree: &PulledTree) -> Result<()> {
    for (path, entry) in tree {
        let path = staged.join(path);
        let mode = match entry {
            PulledEntry::Directory => disk::create_dir(permit, &path, 0o700).map(|()| 0o755)?,
            PulledEntry::File {
                is_executable,
                untrusted_content,
            } => {
                let mut options = OpenOptions::new();
                options.write(true).create_new(true).mode(0o600);
                disk::open(permit, &path, &options)?.write_all(untrusted_content)?;
                if *is_executable { 0o755 } else { 0o644 }
            }
        };
        disk::set_mode(permit, &path, mode)?;
    }
    Ok(())
}
