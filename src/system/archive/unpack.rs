//! Unpacking in two steps. Every member is first written to a private directory, under a number
//! and not under its name; then each is renamed into place. So a damaged archive or a full disk
//! leaves the destination as it was.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, lchown, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use nix::fcntl::AT_FDCWD;
use nix::sys::stat::{UtimensatFlags, utimensat};
use nix::sys::time::TimeSpec;
use nix::unistd::{Group, Uid, User};
use tempfile::TempDir;

use super::read::Attributes;
use super::{Archive, Kind, Member, Selection};
use crate::system::paths;

/// Refuses members that a link would lead out of `destination`: one of the archive's own, or one
/// that is there and is not among the paths that will be `removed` first.
pub fn refuse_escapes(
    members: &[(PathBuf, &Member)],
    destination: &Path,
    removed: &[PathBuf],
) -> Result<()> {
    let links = members
        .iter()
        .filter(|(_, member)| matches!(member.kind, Kind::Link(_)));
    let links: HashSet<&Path> = links.map(|(path, _)| path.as_path()).collect();
    let root = destination.canonicalize().ok();
    let mut checked = HashSet::new();
    for (path, member) in members {
        if member.kind == Kind::Special {
            bail!(
                "The archive's member '{}' is a device or a pipe",
                member.shown()
            );
        }
        let directories = path.ancestors().skip(usize::from(!member.is_directory()));
        for directory in directories.take_while(|directory| checked.insert(*directory)) {
            let on_disk = destination.join(directory);
            let leads_out = !removed.iter().any(|gone| on_disk.starts_with(gone))
                && root
                    .as_ref()
                    .zip(on_disk.canonicalize().ok())
                    .is_some_and(|(root, real)| !real.starts_with(root));
            if leads_out || links.contains(directory) {
                bail!(
                    "The archive's member '{}' would be written through the link {}",
                    member.shown(),
                    on_disk.display()
                );
            }
        }
    }
    Ok(())
}

/// An unpacked archive that is not in its place yet. Dropping it leaves nothing.
pub struct Staged {
    directory: TempDir,
    items: Vec<Item>,
}

struct Item {
    path: PathBuf,
    kind: Kind,
    mode: u32,
    owner: (Option<u32>, Option<u32>),
    modified: Option<i64>,
}

impl Staged {
    /// Works in `near`, or in the closest directory above it that exists.
    pub fn unpack(archive: &Archive, selection: &Selection, near: &Path) -> Result<Self> {
        let near = paths::nearest_directory(near);
        let directory = private_directory(near)
            .with_context(|| format!("cannot write in {}", near.display()))?;
        let mut staged = Self {
            directory,
            items: Vec::new(),
        };
        let mut files = HashMap::new();
        let mut owners = HashMap::new();
        let keeps_owners = !selection.ignores_owners && Uid::effective().is_root();
        let allowed_bits = paths::masked(0o777);
        archive.visit(&mut |member, attributes, contents| {
            let Some(path) = selection.path_of(&member)? else {
                return Ok(());
            };
            let Attributes {
                mode,
                user,
                group,
                modified,
            } = attributes;
            let default_mode = if member.is_directory() { 0o777 } else { 0o666 };
            let mode = mode.filter(|_| !selection.ignores_modes);
            let item = Item {
                path,
                kind: member.kind.clone(),
                mode: mode.map_or(default_mode & allowed_bits, |mode| mode & 0o7777),
                owner: if keeps_owners {
                    *owners.entry((user, group)).or_insert_with_key(local_owner)
                } else {
                    (None, None)
                },
                modified,
            };
            let slot = staged.slot(staged.items.len());
            item.write(&slot, contents, &files)
                .with_context(|| format!("cannot unpack '{}'", member.shown()))?;
            if matches!(member.kind, Kind::File | Kind::HardLink(_)) {
                files.insert(member.untrusted_name, slot);
            }
            staged.items.push(item);
            Ok(())
        })?;
        Ok(staged)
    }

    fn slot(&self, index: usize) -> PathBuf {
        self.directory.path().join(index.to_string())
    }

    pub fn place(self, destination: &Path) -> Result<()> {
        let root = destination.canonicalize()?;
        let mut directories = Vec::new();
        // Links come last, so that no member can meet one that the archive brought.
        let (links, others): (Vec<_>, Vec<_>) = self
            .items
            .iter()
            .enumerate()
            .partition(|(_, item)| matches!(item.kind, Kind::Link(_)));
        for (index, item) in others.into_iter().chain(links) {
            let mut place = || -> Result<()> {
                match item
                    .path
                    .file_name()
                    .filter(|_| item.kind != Kind::Directory)
                {
                    Some(name) => item.move_to(
                        &self.slot(index),
                        &enter(&root, paths::parent(&item.path))?.join(name),
                    )?,
                    None => directories.push((enter(&root, &item.path)?, item)),
                }
                Ok(())
            };
            place().with_context(|| {
                format!("cannot write {}", destination.join(&item.path).display())
            })?;
        }
        self.directory.close()?;
        // Inside out, since a directory's mode may shut us out.
        directories.sort_by(|(one, _), (other, _)| other.cmp(one));
        for (path, item) in directories {
            item.set_attributes(&path)
                .with_context(|| format!("cannot change {}", path.display()))?;
        }
        Ok(())
    }
}

impl Item {
    /// `files` has the slots of the earlier members, by name: all that a hard link can reach.
    fn write(
        &self,
        slot: &Path,
        contents: &mut dyn Read,
        files: &HashMap<Vec<u8>, PathBuf>,
    ) -> Result<()> {
        match &self.kind {
            Kind::Directory => return Ok(()),
            Kind::Special => bail!("it is a device or a pipe"),
            Kind::HardLink(target) => {
                let original = files.get(target).with_context(|| {
                    format!(
                        "it is a hard link to '{}', which is no file of the archive",
                        String::from_utf8_lossy(target)
                    )
                })?;
                return Ok(fs::hard_link(original, slot)?);
            }
            Kind::Link(target) => symlink(OsStr::from_bytes(target), slot)?,
            Kind::File => drop(io::copy(contents, &mut File::create_new(slot)?)?),
        }
        Ok(self.set_attributes(slot)?)
    }

    /// Takes the place of a file or link that is there, and never follows one.
    fn move_to(&self, slot: &Path, path: &Path) -> io::Result<()> {
        match fs::rename(slot, path) {
            Err(error) if error.kind() == ErrorKind::CrossesDevices => {}
            renamed => return renamed,
        }
        let directory = private_directory(paths::parent(path))?;
        let copy = directory.path().join("copy");
        match fs::read_link(slot) {
            Ok(target) => symlink(target, &copy)?,
            Err(_) => drop(fs::copy(slot, &copy)?),
        }
        self.set_attributes(&copy)?;
        fs::rename(copy, path)
    }

    fn set_attributes(&self, path: &Path) -> io::Result<()> {
        if self.owner != (None, None) {
            lchown(path, self.owner.0, self.owner.1)?;
        }
        if !matches!(self.kind, Kind::Link(_)) {
            fs::set_permissions(path, Permissions::from_mode(self.mode))?;
        }
        if let Some(time) = self.modified.map(|seconds| TimeSpec::new(seconds, 0)) {
            utimensat(
                AT_FDCWD,
                path,
                &time,
                &time,
                UtimensatFlags::NoFollowSymlink,
            )?;
        }
        Ok(())
    }
}

fn private_directory(parent: &Path) -> io::Result<TempDir> {
    tempfile::Builder::new()
        .prefix(".qubesctl-")
        .permissions(Permissions::from_mode(0o700))
        .tempdir_in(parent)
}

/// The real path of a directory below `root`, created if need be. A link may not lead out.
fn enter(root: &Path, relative: &Path) -> Result<PathBuf> {
    let mut real = root.to_owned();
    for part in relative {
        real.push(part);
        match real.symlink_metadata() {
            Err(_) => fs::create_dir(&real)?,
            Ok(found) if found.is_dir() => {}
            Ok(_) => match real.canonicalize() {
                Ok(target) if target.starts_with(root) && target.is_dir() => real = target,
                _ => bail!(
                    "{} is not a directory within {}",
                    real.display(),
                    root.display()
                ),
            },
        }
    }
    Ok(real)
}

type Account = Option<(String, u32)>;

fn local_owner((user, group): &(Account, Account)) -> (Option<u32>, Option<u32>) {
    let uid = |(name, id): &(String, u32)| {
        User::from_name(name)
            .ok()
            .flatten()
            .map_or(*id, |user| user.uid.as_raw())
    };
    let gid = |(name, id): &(String, u32)| {
        Group::from_name(name)
            .ok()
            .flatten()
            .map_or(*id, |group| group.gid.as_raw())
    };
    (user.as_ref().map(uid), group.as_ref().map(gid))
}
