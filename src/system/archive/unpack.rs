//! Unpacking in two steps. Every member is first written to a private directory, under a number
//! and not under its name; then each is renamed into place. So a damaged archive or a full disk
//! leaves the destination as it was.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use nix::sys::time::TimeSpec;
use nix::unistd::{Group, Uid, User};

use super::read::MemberAttributes;
use super::{Archive, Member, MemberKind, MemberSelection};
use crate::system::disk::{self, LastLink, Pinned, Workshop};
use crate::system::{Permit, paths};

/// Refuses members that a link would lead out of `destination`: one of the archive's own, or one
/// that is there and is not among the paths that will be `removed` first.
pub fn refuse_escapes(
    members: &[(PathBuf, &Member)],
    destination: &Path,
    removed: &[PathBuf],
) -> Result<()> {
    let links = members
        .iter()
        .filter(|(_, member)| matches!(member.kind, MemberKind::Link(_)));
    let links: HashSet<&Path> = links.map(|(path, _)| path.as_path()).collect();
    disk::check(destination, LastLink::Follow)?;
    let root = destination.canonicalize().ok();
    let mut checked = HashSet::new();
    for (path, member) in members {
        if member.kind == MemberKind::Special {
            bail!(
                "The archive's member '{}' is a device or a pipe",
                member.shown()
            );
        }
        let directories = path.ancestors().skip(usize::from(!member.is_directory()));
        for directory in directories.take_while(|directory| checked.insert(*directory)) {
            let on_disk = destination.join(directory);
            let stays = !removed.iter().any(|gone| on_disk.starts_with(gone));
            let leads_out = stays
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
            if stays {
                disk::check(&on_disk, LastLink::Follow)?;
            }
        }
    }
    Ok(())
}

/// An unpacked archive that is not in its place yet. Dropping it leaves nothing.
pub struct StagedArchive {
    permit: Permit,
    directory: Workshop,
    items: Vec<UnpackedMember>,
}

struct UnpackedMember {
    path: PathBuf,
    kind: MemberKind,
    mode: u32,
    owner: (Option<u32>, Option<u32>),
    modified: Option<i64>,
}

impl StagedArchive {
    /// Works in `near`, or in the closest directory above it that exists.
    pub fn unpack(
        permit: Permit,
        archive: &Archive,
        selection: &MemberSelection,
        near: &Path,
    ) -> Result<Self> {
        let near = paths::nearest_directory(near);
        let directory = Workshop::create_in(permit, near)
            .with_context(|| format!("cannot write in {}", near.display()))?;
        let mut staged = Self {
            permit,
            directory,
            items: Vec::new(),
        };
        let mut files = HashMap::new();
        let mut owners = HashMap::new();
        let keeps_owners = !selection.ignores_owners && Uid::effective().is_root();
        let allowed_bits = paths::masked(0o777);
        let kept_bits = if selection.obeys_umask {
            allowed_bits
        } else {
            0o7777
        };
        archive.visit(&mut |member, attributes, contents| {
            let Some(path) = selection.path_of(&member)? else {
                return Ok(());
            };
            let MemberAttributes {
                mode,
                user,
                group,
                modified,
            } = attributes;
            let default_mode = if member.is_directory() { 0o777 } else { 0o666 };
            let mode = mode.filter(|_| !selection.ignores_modes);
            let item = UnpackedMember {
                path,
                kind: member.kind.clone(),
                mode: mode.map_or(default_mode & allowed_bits, |mode| mode & kept_bits),
                owner: if keeps_owners && selection.has_numeric_owners {
                    (user.map(|(_, id)| id), group.map(|(_, id)| id))
                } else if keeps_owners {
                    *owners.entry((user, group)).or_insert_with_key(local_owner)
                } else {
                    (None, None)
                },
                modified: modified.filter(|_| !selection.ignores_times),
            };
            let slot = staged.slot(staged.items.len());
            item.write(permit, &slot, contents, &files)
                .with_context(|| format!("cannot unpack '{}'", member.shown()))?;
            if matches!(member.kind, MemberKind::File | MemberKind::HardLink(_)) {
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
        let (permit, root) = (self.permit, disk::real_path(destination, LastLink::Follow)?);
        let mut directories = Vec::new();
        // Links come last, so that no member can meet one that the archive brought.
        let (links, others): (Vec<_>, Vec<_>) = self
            .items
            .iter()
            .enumerate()
            .partition(|(_, item)| matches!(item.kind, MemberKind::Link(_)));
        for (index, item) in others.into_iter().chain(links) {
            let mut place = || -> Result<()> {
                match item
                    .path
                    .file_name()
                    .filter(|_| item.kind != MemberKind::Directory)
                {
                    Some(name) => item.move_to(
                        permit,
                        &self.slot(index),
                        &enter(permit, &root, paths::parent(&item.path))?.join(name),
                    )?,
                    None => directories.push((enter(permit, &root, &item.path)?, item)),
                }
                Ok(())
            };
            place().with_context(|| {
                format!("cannot write {}", destination.join(&item.path).display())
            })?;
        }
        drop(self.directory);
        // Inside out, since a directory's mode may shut us out.
        directories.sort_by(|(one, _), (other, _)| other.cmp(one));
        for (path, item) in directories {
            item.set_attributes(permit, &path)
                .with_context(|| format!("cannot change {}", path.display()))?;
        }
        Ok(())
    }
}

impl UnpackedMember {
    /// `files` has the slots of the earlier members, by name: all that a hard link can reach.
    fn write(
        &self,
        permit: Permit,
        slot: &Path,
        contents: &mut dyn Read,
        files: &HashMap<Vec<u8>, PathBuf>,
    ) -> Result<()> {
        match &self.kind {
            MemberKind::Directory => return Ok(()),
            MemberKind::Special => bail!("it is a device or a pipe"),
            MemberKind::HardLink(target) => {
                let original = files.get(target).with_context(|| {
                    format!(
                        "it is a hard link to '{}', which is no file of the archive",
                        String::from_utf8_lossy(target)
                    )
                })?;
                return Ok(disk::hard_link(permit, original, slot)?);
            }
            MemberKind::Link(target) => disk::symlink(permit, OsStr::from_bytes(target), slot)?,
            MemberKind::File => drop(io::copy(contents, &mut create(permit, slot)?)?),
        }
        Ok(self.set_attributes(permit, slot)?)
    }

    /// Takes the place of a file or link that is there, and never follows one.
    fn move_to(&self, permit: Permit, slot: &Path, path: &Path) -> io::Result<()> {
        match disk::rename(permit, slot, path) {
            Err(error) if error.kind() == ErrorKind::CrossesDevices => {}
            renamed => return renamed,
        }
        let workshop = Workshop::create_in(permit, paths::parent(path))?;
        let copy = workshop.path().join("copy");
        match disk::read_link(slot) {
            Ok(target) => disk::symlink(permit, target, &copy)?,
            Err(_) => drop(io::copy(
                &mut disk::open_to_read(slot)?,
                &mut create(permit, &copy)?,
            )?),
        }
        self.set_attributes(permit, &copy)?;
        disk::rename(permit, copy, path)
    }

    fn set_attributes(&self, permit: Permit, path: &Path) -> io::Result<()> {
        let pinned = Pinned::open(path, LastLink::Keep)?;
        if pinned.metadata.is_dir() != (self.kind == MemberKind::Directory) {
            return Err(io::Error::other("it was replaced while the state ran"));
        }
        if self.owner != (None, None) {
            pinned.set_owner(permit, self.owner.0, self.owner.1)?;
        }
        pinned.set_mode(permit, self.mode)?;
        let time = self.modified.map(|seconds| TimeSpec::new(seconds, 0));
        time.map_or(Ok(()), |time| pinned.set_times(permit, time, time))
    }
}

fn create(permit: Permit, path: &Path) -> io::Result<File> {
    disk::open(permit, path, File::options().write(true).create_new(true))
}

/// The real path of a directory below `root`, created if need be. A link may not lead out.
fn enter(permit: Permit, root: &Path, relative: &Path) -> Result<PathBuf> {
    let mut real = root.to_owned();
    for part in relative {
        real.push(part);
        match disk::look(&real, LastLink::Keep)? {
            None => disk::create_dir(permit, &real, 0o777)?,
            Some(found) if found.is_dir() => {}
            Some(_) => match disk::real_path(&real, LastLink::Follow)? {
                target if target.starts_with(root) && target.is_dir() => real = target,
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

type NamedId = Option<(String, u32)>;

fn local_owner((user, group): &(NamedId, NamedId)) -> (Option<u32>, Option<u32>) {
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
