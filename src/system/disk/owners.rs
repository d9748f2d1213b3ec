//! Whose files root must be wary of.

use std::fs::{self, Metadata};
use std::io::{Error, ErrorKind, Result};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::sync::LazyLock;

use nix::unistd::{Uid, User};

use super::place::DiskPlace;

pub fn is_another_user(uid: u32) -> bool {
    uid != 0 && uid != Uid::effective().as_raw() && is_mapped(uid)
}

/// In a container, the files of the machine's root show as those of a user who cannot exist there.
fn is_mapped(uid: u32) -> bool {
    static MAP: LazyLock<Vec<u64>> = LazyLock::new(|| {
        let text = fs::read_to_string("/proc/self/uid_map").unwrap_or_default();
        text.split_whitespace().flat_map(str::parse).collect()
    });
    let covers = |&[first, _, count]: &[u64; 3]| (first..first + count).contains(&uid.into());
    MAP.is_empty() || MAP.as_chunks().0.iter().any(covers)
}

pub fn refusal(uid: u32, describe: impl FnOnce(&str) -> String) -> Error {
    let user = User::from_uid(uid.into()).ok().flatten();
    let name = user.map_or_else(|| format!("user {uid}"), |user| user.name);
    Error::new(ErrorKind::PermissionDenied, describe(&name))
}

pub fn is_refusal(error: &Error) -> bool {
    error.kind() == ErrorKind::PermissionDenied && error.raw_os_error().is_none()
}

/// Whether [`refuse_traps`] has nothing to say, wherever the file is.
pub fn is_plain(found: &Metadata) -> bool {
    found.is_dir() || (found.is_file() && found.nlink() == 1)
}

/// A user's pipe would keep us waiting for ever, and their hard link is a link like any other.
pub fn refuse_traps(place: &DiskPlace, found: &Metadata) -> Result<()> {
    // Fedora and Debian let a user make hard links only to what they may write to anyway.
    static ANYONE_MAY_LINK: LazyLock<bool> = LazyLock::new(|| {
        fs::read("/proc/sys/fs/protected_hardlinks").is_ok_and(|flag| flag.starts_with(b"0"))
    });
    if is_plain(found) {
        return Ok(());
    }
    let (path, user) = (place.real_path(), place.directory_owner()?);
    if found.file_type().is_fifo() && is_another_user(found.uid()) {
        return Err(refusal(found.uid(), |user| {
            format!("{} is a pipe of {user}", path.display())
        }));
    }
    if found.nlink() > 1 && found.uid() != user && is_another_user(user) && *ANYONE_MAY_LINK {
        return Err(refusal(user, |user| {
            format!(
                "{} is a hard link to a file that does not belong to {user}",
                path.display()
            )
        }));
    }
    Ok(())
}
