//! A file in the making, of which a killed process or a crashed qube leaves no part.

#![expect(clippy::disallowed_methods, reason = "`atomic` has the permit")]

use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use nix::fcntl::{AT_FDCWD, AtFlags};
use nix::unistd::linkat;
use tempfile::{Builder, TempPath};

use super::checksum::Algorithm;

const PREFIX: &str = ".qubesctl-";

/// Readable by us alone.
pub struct Staged {
    pub file: File,
    directory: PathBuf,
    /// Only where the file system, or a missing `/proc`, allows no file without a name.
    name: Option<TempPath>,
}

impl Staged {
    pub fn create_in(directory: &Path) -> io::Result<Self> {
        let unnamed = File::options()
            .read(true)
            .write(true)
            .mode(0o600)
            .custom_flags(libc::O_TMPFILE)
            .open(directory);
        let (file, name) = match unnamed {
            Ok(file) if path_of_descriptor(&file).exists() => (file, None),
            _ => {
                let named = Builder::new().prefix(PREFIX).tempfile_in(directory)?;
                let (file, name) = named.into_parts();
                (file, Some(name))
            }
        };
        Ok(Self {
            file,
            directory: directory.to_owned(),
            name,
        })
    }

    /// Valid in this process only.
    pub fn path(&self) -> PathBuf {
        let held = path_of_descriptor(&self.file);
        match &self.name {
            Some(name) if !held.exists() => name.to_path_buf(),
            _ => held,
        }
    }

    pub fn rename_to(&mut self, path: &Path) -> io::Result<()> {
        let name = match self.name.take() {
            Some(name) => name,
            None => self.give_name(path)?,
        };
        Ok(name.persist(path)?)
    }

    /// Linux replaces a file only by renaming, so for an instant ours needs a name. It follows from
    /// `path`, so that the next attempt removes what a crash in that instant has left.
    fn give_name(&self, path: &Path) -> io::Result<TempPath> {
        let link = |name: &Path| -> io::Result<()> {
            let follow = AtFlags::AT_SYMLINK_FOLLOW;
            let unnamed = path_of_descriptor(&self.file);
            Ok(linkat(AT_FDCWD, &unnamed, AT_FDCWD, name, follow)?)
        };
        let usual = passing_name(path);
        let _ = fs::remove_file(self.directory.join(&usual));
        let named = (Builder::new().prefix(&usual).rand_bytes(0))
            .make_in(&self.directory, link)
            .or_else(|_| Builder::new().prefix(PREFIX).make_in(&self.directory, link));
        Ok(named?.into_temp_path())
    }
}

fn passing_name(path: &Path) -> String {
    let digest =
        Algorithm::Sha256.of_bytes(path.file_name().unwrap_or_default().as_encoded_bytes());
    format!("{PREFIX}{:.16}", digest.hex())
}

fn path_of_descriptor(file: &File) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn nothing_shows_in_the_directory_until_the_file_is_whole() {
        // tmpfs has had files without a name since Linux 3.11.
        let directory = tempfile::tempdir_in("/dev/shm").unwrap();
        let count = || fs::read_dir(&directory).unwrap().count();
        let mut staged = Staged::create_in(directory.path()).unwrap();
        staged.file.write_all(b"new").unwrap();
        assert_eq!(
            (count(), fs::read(staged.path()).unwrap()),
            (0, b"new".into())
        );

        let path = directory.path().join("file");
        fs::write(&path, "old").unwrap();
        fs::write(directory.path().join(passing_name(&path)), "of a crash").unwrap();
        staged.rename_to(&path).unwrap();
        assert_eq!((count(), fs::read(&path).unwrap()), (1, b"new".into()));
    }
}
