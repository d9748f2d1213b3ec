//! Putting a pulled tree in the place of a directory, whole or not at all.

use std::fs::{self, File, OpenOptions};
use std::io::Write;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use nix::fcntl::{AT_FDCWD, RenameFlags, renameat2};
use sha2::{Digest, Sha256};
use walkdir::WalkDir;

use crate::dispatch::dom0::fetch::{PulledEntry, PulledTree};
use crate::system::Permit;
use crate::system::disk::{self, LastLink, Pinned};

const NEW_DIRECTORY_MODE: u32 = 0o750;
/// The attribute in which a pulled directory carries its digest. The name has the format's version.
const SEAL: &str = "user.qubesctl.pulled.1";
const UNFINISHED: &[u8] = b"unfinished";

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

/// Returns where the old directory is now, and then the older ones that had to make way.
pub fn replace(permit: Permit, directory: &Path, tree: &PulledTree) -> Result<Vec<PathBuf>> {
    let staged = directory.with_added_extension("incoming");
    let previous = directory.with_added_extension("previous");
    let old = fs::metadata(directory).ok();
    // A killed pull leaves one, with half of the new tree or all of the old.
    let mut kept = Vec::from_iter(clear(permit, &staged, &previous)?);
    let swap = || {
        disk::create_dir(permit, &staged, 0o700)?;
        seal(permit, &staged, UNFINISHED);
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
        seal(permit, &staged, &digest_of(&staged)?);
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
        return Ok(kept);
    }
    let moved = clear(permit, &previous, &previous).and_then(|older| {
        kept.extend(older);
        Ok(disk::rename(permit, &staged, &previous)?)
    });
    kept.insert(0, if moved.is_ok() { previous } else { staged });
    Ok(kept)
}

/// Frees the name `old`. Only a tree that is as a pull made it is deleted; any other gets a number
/// after the name `previous`, which is returned.
fn clear(permit: Permit, old: &Path, previous: &Path) -> Result<Option<PathBuf>> {
    let is_free = |path: &Path| path.symlink_metadata().is_err();
    if is_free(old) {
        return Ok(None);
    }
    let is_pulled =
        |seal: Vec<u8>| seal == UNFINISHED || digest_of(old).is_ok_and(|now| now == seal);
    if xattr::get(old, SEAL).ok().flatten().is_some_and(is_pulled) {
        disk::remove(permit, old)?;
        return Ok(None);
    }
    let mut numbered = (1_u32..).map(|number| previous.with_added_extension(number.to_string()));
    let kept = numbered
        .find(|path| is_free(path))
        .context("no name is free")?;
    disk::rename(permit, old, &kept)?;
    Ok(Some(kept))
}

/// Where the file system has no such attributes, every old tree is kept.
fn seal(permit: Permit, directory: &Path, value: &[u8]) {
    let pinned = Pinned::open(directory, LastLink::Keep);
    let _ = pinned.and_then(|it| it.set_extended_attribute(permit, SEAL, value));
}

fn digest_of(directory: &Path) -> Result<Vec<u8>> {
    let mut digest = Sha256::new();
    for entry in WalkDir::new(directory).min_depth(1).sort_by_file_name() {
        let entry = entry?;
        let (path, found) = (entry.path(), entry.path().symlink_metadata()?);
        digest.update(path.strip_prefix(directory)?.as_os_str().as_encoded_bytes());
        digest.update(format!("\0{:o}\0", found.mode()));
        if found.is_file() {
            digest.update(found.len().to_le_bytes());
            digest.update(fs::read(path)?);
        }
    }
    Ok(digest.finalize().to_vec())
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
