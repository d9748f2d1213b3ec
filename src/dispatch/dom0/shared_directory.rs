//! A directory in which others may write too, so that root must follow no link in or to it.

#![expect(
    clippy::disallowed_methods,
    reason = "it holds our own locks, records and logs"
)]

use std::fs::{DirBuilder, File, OpenOptions, Permissions};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};

use nix::dir::Dir;
use nix::errno::Errno;
use nix::fcntl::{AtFlags, OFlag, openat, renameat};
use nix::sys::stat::{Mode, fstatat};
use nix::unistd::{UnlinkatFlags, unlinkat};

const LONGEST_READ: u64 = 64 << 10;

pub struct SharedDirectory(File);

impl SharedDirectory {
    pub fn open(path: &str) -> io::Result<Self> {
        let flags = libc::O_DIRECTORY | libc::O_NOFOLLOW;
        let opened = OpenOptions::new().read(true).custom_flags(flags).open(path);
        opened.map(Self)
    }

    pub fn open_or_create(path: &str) -> io::Result<Self> {
        match Self::open(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                DirBuilder::new().recursive(true).mode(0o770).create(path)?;
                let directory = Self::open(path)?;
                // Undoes the umask. If another user's run was quicker, that one does it.
                let _ = directory.0.set_permissions(Permissions::from_mode(0o2770));
                Ok(directory)
            }
            opened => opened,
        }
    }

    pub fn names(&self) -> io::Result<Vec<String>> {
        let mut listing = Dir::openat(&self.0, ".", OFlag::O_CLOEXEC, Mode::empty())?;
        let entries = listing.iter().flatten();
        Ok(entries
            .filter_map(|entry| Some(entry.file_name().to_str().ok()?.to_owned()))
            .collect())
    }

    /// A regular file, and nothing else.
    pub fn open_file(&self, name: &str, flags: OFlag) -> io::Result<File> {
        let flags = flags | OFlag::O_NOFOLLOW | OFlag::O_NONBLOCK | OFlag::O_CLOEXEC;
        let mode = Mode::from_bits_truncate(0o640);
        let file = File::from(openat(&self.0, name, flags, mode)?);
        if !file.metadata()?.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        Ok(file)
    }

    /// Whether `name` still leads to `file`.
    pub fn holds(&self, name: &str, file: &File) -> io::Result<bool> {
        match fstatat(&self.0, name, AtFlags::AT_SYMLINK_NOFOLLOW) {
            Err(Errno::ENOENT) => Ok(false),
            found => Ok(found?.st_ino == file.metadata()?.ino()),
        }
    }

    pub fn read(&self, name: &str) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        let file = self.open_file(name, OFlag::O_RDONLY)?;
        file.take(LONGEST_READ).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    /// Atomic, if only one process at a time replaces this name.
    pub fn replace(&self, name: &str, bytes: &[u8]) -> io::Result<()> {
        let staged = format!(".{name}");
        self.remove(&staged);
        let mut file = self.open_file(&staged, OFlag::O_WRONLY | OFlag::O_CREAT | OFlag::O_EXCL)?;
        file.set_permissions(Permissions::from_mode(0o640))
            .and_then(|()| file.write_all(bytes))
            .and_then(|()| Ok(renameat(&self.0, &*staged, &self.0, name)?))
            .inspect_err(|_| self.remove(&staged))
    }

    pub fn remove(&self, name: &str) {
        let _ = unlinkat(&self.0, name, UnlinkatFlags::NoRemoveDir);
    }
}
