//! One very file or directory, whatever happens to its name.

#![expect(clippy::disallowed_methods, reason = "each change takes a permit")]

use std::fs::{self, File, Metadata, Permissions};
use std::io::{Error, Result};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use nix::fcntl::{AT_FDCWD, AtFlags};
use nix::sys::stat::{UtimensatFlags, utimensat};
use nix::sys::time::TimeSpec;
use nix::unistd::{Gid, Uid, fchownat};
use tempfile::{Builder, TempDir};

use super::owners::{is_another_user, refuse_traps};
use super::place::{DiskPlace, LastLink, name_of};
use crate::system::Permit;

pub struct Pinned {
    pub(super) file: File,
    place: DiskPlace,
    /// As it was when it was opened.
    pub metadata: Metadata,
}

impl Pinned {
    pub fn open(path: &Path, last: LastLink) -> Result<Self> {
        let place = DiskPlace::find(path, last)?;
        let no_follow = if place.is_held() { 0 } else { libc::O_NOFOLLOW };
        let file = File::options()
            .read(true)
            .custom_flags(libc::O_PATH | no_follow)
            .open(place.path()?)?;
        let metadata = file.metadata()?;
        if metadata.is_file() {
            refuse_traps(&place, &metadata)?;
        }
        Ok(Self {
            file,
            place,
            metadata,
        })
    }

    /// The one that was `observed`: the link itself, or what it leads to.
    pub fn again(path: &Path, observed: &Metadata) -> Result<Self> {
        let last = if observed.is_symlink() {
            LastLink::Keep
        } else {
            LastLink::Follow
        };
        let pinned = Self::open(path, last)?;
        if (pinned.metadata.dev(), pinned.metadata.ino()) != (observed.dev(), observed.ino()) {
            return Err(Error::other("it was replaced while the state ran"));
        }
        Ok(pinned)
    }

    /// Leads to it in this process, while `self` lives.
    pub fn path(&self) -> PathBuf {
        name_of(&self.file, &self.place.real_path())
    }

    pub fn set_owner(&self, _: Permit, uid: Option<u32>, gid: Option<u32>) -> Result<()> {
        let (uid, gid) = (uid.map(Uid::from_raw), gid.map(Gid::from_raw));
        Ok(fchownat(&self.file, "", uid, gid, AtFlags::AT_EMPTY_PATH)?)
    }

    /// A link has none.
    pub fn set_mode(&self, _: Permit, mode: u32) -> Result<()> {
        match self.metadata.is_symlink() {
            true => Ok(()),
            // `fchmod` refuses such a descriptor; glibc takes the same way round.
            false => fs::set_permissions(self.path(), Permissions::from_mode(mode)),
        }
    }

    pub fn set_times(&self, _: Permit, accessed: TimeSpec, modified: TimeSpec) -> Result<()> {
        let (path, flags) = match self.metadata.is_symlink() {
            true => (self.place.path()?, UtimensatFlags::NoFollowSymlink),
            false => (self.path(), UtimensatFlags::FollowSymlink),
        };
        Ok(utimensat(AT_FDCWD, &path, &accessed, &modified, flags)?)
    }

    pub fn set_extended_attribute(&self, _: Permit, name: &str, value: &[u8]) -> Result<()> {
        xattr::set_deref(self.path(), name, value)
    }
}

/// A directory that only we can enter, beside where its contents will go. Dropping it removes it.
pub struct Workshop {
    /// Before `_parent`, through which it is removed.
    _name: TempDir,
    _parent: Pinned,
    inside: Pinned,
}

impl Workshop {
    pub fn create_in(_: Permit, parent: &Path) -> Result<Self> {
        let parent = Pinned::open(parent, LastLink::Follow)?;
        let name = Builder::new()
            .prefix(".qubesctl-")
            .permissions(Permissions::from_mode(0o700))
            .tempdir_in(parent.path())?;
        // The parent's owner can put another one under that name.
        let inside = Pinned::open(name.path(), LastLink::Keep)?;
        let owner = inside.metadata.uid();
        if !inside.metadata.is_dir()
            || (is_another_user(owner) && owner != owner_of_new_files(&parent)?)
        {
            return Err(Error::other(
                "its working directory was replaced while the state ran",
            ));
        }
        Ok(Self {
            _name: name,
            _parent: parent,
            inside,
        })
    }

    /// Valid in this process only.
    pub fn path(&self) -> PathBuf {
        self.inside.path()
    }
}

/// On a FAT stick or a network share it is not us.
fn owner_of_new_files(directory: &Pinned) -> Result<u32> {
    Ok(tempfile::tempfile_in(directory.path())?.metadata()?.uid())
}
