//! Replacing a file so that a reader, or a crash, sees the old one or the new one.

#![expect(
    clippy::disallowed_methods,
    reason = "nothing shows before a commit, which takes a permit"
)]

use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, ErrorKind, Seek, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use nix::errno::Errno;
use nix::fcntl::{FallocateFlags, fallocate};
use nix::sys::statfs::{PROC_SUPER_MAGIC, SYSFS_MAGIC, statfs};
use xattr::FileExt;

use super::Permit;
use super::disk::{self, DiskPlace, LastLink};
use super::files::permissions::mode_to_keep;
use super::process::Program;
use super::selinux;
use super::staged::Staged;

const ACCESS_LIST: &str = "system.posix_acl_access";

/// These vouch for the old contents, so they must not pass to the new.
const INTEGRITY_ATTRIBUTES: [&str; 2] = ["security.ima", "security.evm"];

/// An existing file keeps its owner, mode and extended attributes; a new one gets `new_mode`.
/// A link is followed and stays a link.
pub fn write(permit: Permit, path: &Path, bytes: &[u8], new_mode: u32) -> Result<()> {
    let replace = || -> io::Result<()> {
        if is_kernel_interface(path) {
            return disk::write_in_place(permit, path, bytes);
        }
        let mut replacement = Replacement::begin(&disk::resolve(path)?)?;
        replacement.write_all(bytes)?;
        replacement.commit(permit, Overrides::default(), new_mode)
    };
    replace().with_context(|| format!("cannot write {}", path.display()))
}

/// Devices, pipes and the files of `/proc` and `/sys` can be written to but not replaced.
fn is_kernel_interface(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|found| !found.is_file())
        || statfs(path)
            .is_ok_and(|found| [PROC_SUPER_MAGIC, SYSFS_MAGIC].contains(&found.filesystem_type()))
}

/// What the new file has instead of the old one's.
#[derive(Clone, Copy, Debug, Default)]
pub struct Overrides {
    pub uid: Option<u32>,
    pub gid: Option<u32>,
    pub mode: Option<u32>,
}

/// The next contents of a path, readable by us alone until committed. Dropping it leaves nothing.
pub struct Replacement {
    staged: Staged,
    /// After `staged`, which names its directory through this.
    _near: DiskPlace,
    path: PathBuf,
}

impl Replacement {
    /// The parent directory need not exist before [`Replacement::commit`]. A link at `path` is
    /// replaced, not followed.
    pub fn begin(path: &Path) -> io::Result<Self> {
        if path.as_os_str().as_encoded_bytes().ends_with(b"/") {
            return Err(Errno::EISDIR.into());
        }
        let near = DiskPlace::find(path, LastLink::Keep)?;
        Ok(Self {
            staged: Staged::create_in(&near.directory())?,
            _near: near,
            path: path.to_owned(),
        })
    }

    /// Where the new contents are until they are committed. Valid in this process only.
    pub fn staged_path(&self) -> PathBuf {
        self.staged.path()
    }

    /// The file has its final owner and mode before it appears under its name.
    pub fn commit(mut self, permit: Permit, overrides: Overrides, new_mode: u32) -> io::Result<()> {
        let place = DiskPlace::find(&self.path, LastLink::Keep)?;
        let held = place.path()?;
        let old = place.metadata().ok().filter(Metadata::is_file);
        let file = &self.staged.file;
        let kept_mode = old.as_ref().map(|old| {
            let changes_owner = overrides.uid.is_some_and(|uid| uid != old.uid())
                || overrides.gid.is_some_and(|gid| gid != old.gid());
            mode_to_keep(old, changes_owner)
        });
        let mode = overrides.mode.or(kept_mode).unwrap_or(new_mode);
        set_owner(
            file,
            overrides.uid.or(old.as_ref().map(Metadata::uid)),
            overrides.gid.or(old.as_ref().map(Metadata::gid)),
        )?;
        // After the owner, whose change drops file capabilities and the set-ID bits.
        if old.is_some() {
            copy_extended_attributes(&held, file)?;
        }
        file.set_permissions(Permissions::from_mode(mode))?;
        // A crash can lose nothing where nothing was, so a new file is spared the wait.
        if old.is_some() {
            file.sync_all()?;
        }
        match self.staged.rename_to(&held) {
            Ok(()) if old.is_none() => label_by_policy(permit, &place.real_path()),
            Ok(()) => {}
            // A mount point, as every file in Qubes' bind-dirs is, can only be overwritten.
            Err(error) if error.kind() == ErrorKind::ResourceBusy => {
                overwrite(permit, &self.path, &self.staged.file)?;
            }
            Err(error) => return Err(error),
        }
        Ok(())
    }
}

impl Write for Replacement {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.staged.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Asks only for what differs: without privilege, the rest would be refused.
fn set_owner(file: &File, uid: Option<u32>, gid: Option<u32>) -> io::Result<()> {
    let current = file.metadata()?;
    match (
        uid.filter(|&uid| uid != current.uid()),
        gid.filter(|&gid| gid != current.gid()),
    ) {
        (None, None) => Ok(()),
        (uid, gid) => fchown(file, uid, gid),
    }
}

/// Access lists and the SELinux label are among them.
fn copy_extended_attributes(old: &Path, new: &File) -> io::Result<()> {
    let names = match xattr::list(old) {
        Err(error) if error.kind() == ErrorKind::Unsupported => return Ok(()),
        names => names?,
    };
    // The directory's default list must not open a file that had none.
    if matches!(new.get_xattr(ACCESS_LIST), Ok(Some(_))) {
        new.remove_xattr(ACCESS_LIST)?;
    }
    for name in names.filter(|name| !INTEGRITY_ATTRIBUTES.iter().any(|skipped| name == skipped)) {
        if let Some(value) = xattr::get(old, &name)?
            && new.get_xattr(&name)?.as_ref() != Some(&value)
        {
            new.set_xattr(&name, &value)?;
        }
    }
    Ok(())
}

fn overwrite(permit: Permit, path: &Path, mut staged: &File) -> io::Result<()> {
    let wanted = staged.metadata()?;
    let mut file = disk::open(permit, path, File::options().write(true))?;
    // Its disk is not the one that had room for the staged file.
    let length = wanted.len().try_into().unwrap_or(i64::MAX);
    let reserved = fallocate(&file, FallocateFlags::FALLOC_FL_KEEP_SIZE, 0, length);
    if let Err(full @ (Errno::ENOSPC | Errno::EDQUOT | Errno::EFBIG)) = reserved {
        // Gives back what it did get.
        file.set_len(file.metadata()?.len())?;
        return Err(full.into());
    }
    set_owner(&file, Some(wanted.uid()), Some(wanted.gid()))?;
    file.set_permissions(wanted.permissions())?;
    staged.rewind()?;
    io::copy(&mut staged, &mut file)?;
    file.set_len(wanted.len())?;
    file.sync_all()
}

/// A new file inherits its directory's SELinux label, where the policy may name another. As in
/// Salt, a machine without `restorecon` keeps the inherited one.
pub fn label_by_policy(permit: Permit, path: &Path) {
    if selinux::mode() == "Enforcing" {
        let _ = Program::new("restorecon")
            .user(Some("root"))
            .arg("--")
            .arg(path)
            .run(permit);
    }
}
