//! Finding a path one name at a time, so that root never acts for another user.
//!
//! A link is a user's if they own it or the directory that it is in. It is followed only to what
//! they own, or to what lies directly in a directory of theirs. Each directory is held open on the
//! way, so nothing that is renamed or replaced meanwhile can lead elsewhere.

#![expect(
    clippy::disallowed_methods,
    reason = "it only opens directories and links"
)]

use std::ffi::OsStr;
use std::fs::{self, File, Metadata};
use std::io::{Error, ErrorKind, Result};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};
use std::sync::LazyLock;

use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, OFlag, openat, readlinkat};
use nix::sys::stat::Mode;
use nix::sys::statfs::{PROC_SUPER_MAGIC, fstatfs};

use super::owners::{is_another_user, refusal};

/// As many links as the kernel follows in one path.
const LINK_LIMIT: usize = 40;

/// Only a bare chroot lacks it, and nobody else runs there.
static HAS_PROC: LazyLock<bool> = LazyLock::new(|| Path::new("/proc/self/fd").is_dir());

/// What is done with a link that is the last part of a path.
#[derive(Clone, Copy, PartialEq)]
pub enum LastLink {
    Follow,
    Keep,
}

/// A name in a directory that is held open. Nothing need be there.
pub struct DiskPlace {
    held: File,
    /// Of `held`, with no link in it.
    real: PathBuf,
    rest: RestOfPath,
}

enum RestOfPath {
    /// The place is `held` itself: `/`, `a/..`, or what a link of `/proc` stands for.
    Nothing,
    Name(PathBuf),
    /// Its first part is missing or is no directory.
    Unreachable(PathBuf, Errno),
}

impl DiskPlace {
    pub fn find(path: &Path, last: LastLink) -> Result<Self> {
        if path.as_os_str().is_empty() {
            return Err(Errno::ENOENT.into());
        }
        let (start, real) = match path.is_absolute() {
            true => ("/", "/".into()),
            false => (".", std::env::current_dir()?),
        };
        let held = hold(AT_FDCWD, start.as_ref(), OFlag::O_DIRECTORY)?;
        Self::at(held, real).walk(path, last, &mut 0)
    }

    fn at(held: File, real: PathBuf) -> Self {
        Self {
            held,
            real,
            rest: RestOfPath::Nothing,
        }
    }

    /// Names it in this process, while `self` lives. A call that takes this must not follow a
    /// link at its end, unless [`Self::is_held`].
    pub fn path(&self) -> Result<PathBuf> {
        match &self.rest {
            RestOfPath::Nothing if self.held.metadata()?.is_dir() => Ok(self.directory().join(".")),
            RestOfPath::Nothing => Ok(self.directory()),
            RestOfPath::Name(name) => Ok(self.directory().join(name)),
            RestOfPath::Unreachable(_, cause) => Err((*cause).into()),
        }
    }

    pub fn is_held(&self) -> bool {
        matches!(self.rest, RestOfPath::Nothing)
    }

    /// As [`Self::path`], of the closest directory on the way that exists.
    pub fn directory(&self) -> PathBuf {
        name_of(&self.held, &self.real)
    }

    pub fn directory_owner(&self) -> Result<u32> {
        Ok(self.held.metadata()?.uid())
    }

    /// With no link above its last part.
    pub fn real_path(&self) -> PathBuf {
        match &self.rest {
            RestOfPath::Nothing => self.real.clone(),
            RestOfPath::Name(rest) | RestOfPath::Unreachable(rest, _) => self.real.join(rest),
        }
    }

    pub fn metadata(&self) -> Result<Metadata> {
        match self.rest {
            RestOfPath::Nothing => self.held.metadata(),
            _ => fs::symlink_metadata(self.path()?),
        }
    }

    fn walk(mut self, path: &Path, last: LastLink, links: &mut usize) -> Result<Self> {
        let mut passed = None;
        let mut parts = path.components().peekable();
        while let Some(part) = parts.next() {
            match part {
                Component::RootDir if self.real != Path::new("/") => {
                    self = Self::at(
                        hold(AT_FDCWD, "/".as_ref(), OFlag::O_DIRECTORY)?,
                        "/".into(),
                    );
                }
                Component::ParentDir => self = self.climb()?,
                Component::Normal(name) => {
                    self = self.enter()?;
                    self.extend(name);
                    if parts.peek().is_some() || last == LastLink::Follow {
                        let link;
                        (self, link) = self.follow(links)?;
                        passed = link.or(passed);
                    }
                }
                _ => {}
            }
            // `link/..` is where the link's owner wants it to be, too.
            if let (Component::ParentDir, Some(link)) = (part, &passed) {
                self.require_allowed_by(link)?;
            }
        }
        Ok(self)
    }

    fn extend(&mut self, name: &OsStr) {
        match &mut self.rest {
            RestOfPath::Unreachable(rest, _) => rest.push(name),
            rest => *rest = RestOfPath::Name(name.into()),
        }
    }

    /// Takes hold of the directory that it names.
    fn enter(mut self) -> Result<Self> {
        let RestOfPath::Name(name) = &self.rest else {
            return Ok(self);
        };
        match hold(&self.held, name, OFlag::O_DIRECTORY | OFlag::O_NOFOLLOW) {
            Ok(held) => return Ok(Self::at(held, self.real.join(name))),
            Err(cause @ (Errno::ENOENT | Errno::ENOTDIR)) => {
                self.rest = RestOfPath::Unreachable(name.clone(), cause);
            }
            Err(cause) => return Err(cause.into()),
        }
        Ok(self)
    }

    fn climb(self) -> Result<Self> {
        let mut inside = self.enter()?;
        if let RestOfPath::Unreachable(rest, _) = &mut inside.rest {
            rest.push("..");
            return Ok(inside);
        }
        inside.real.pop();
        // By name: a user can move the directory that we hold to below another one.
        let mut above = Self::at(
            hold(AT_FDCWD, "/".as_ref(), OFlag::O_DIRECTORY)?,
            "/".into(),
        );
        for name in inside.real.iter().skip(1) {
            above.extend(name);
            above = above.enter()?;
        }
        Ok(above)
    }

    /// Where it leads if it is a link, and whose link that was.
    fn follow(self, links: &mut usize) -> Result<(Self, Option<UsersLink>)> {
        let RestOfPath::Name(name) = &self.rest else {
            return Ok((self, None));
        };
        let link = match hold(&self.held, name, OFlag::O_NOFOLLOW) {
            Err(Errno::ENOENT | Errno::ENOTDIR) => return Ok((self, None)),
            link => link?,
        };
        let found = link.metadata()?;
        if !found.is_symlink() {
            return Ok((self, None));
        }
        let path = self.real_path();
        *links += 1;
        if *links > LINK_LIMIT {
            return Err(Error::other(format!(
                "{} is a loop of symbolic links",
                path.display()
            )));
        }
        let users = [found.uid(), self.directory_owner()?];
        let user = users.into_iter().find(|&uid| is_another_user(uid));
        let target = PathBuf::from(readlinkat(&link, "")?);
        let reached = if fstatfs(&self.held)?.filesystem_type() == PROC_SUPER_MAGIC {
            // Such a link stands for an open file, whatever its text says.
            Self::at(
                hold(&self.held, name, OFlag::empty())?,
                self.real.join(target),
            )
        } else {
            Self::at(self.held, self.real).walk(&target, LastLink::Follow, links)?
        };
        let link = user.map(|user| UsersLink { path, user });
        link.iter()
            .try_for_each(|link| reached.require_allowed_by(link))?;
        Ok((reached, link))
    }

    fn require_allowed_by(&self, link: &UsersLink) -> Result<()> {
        let is_theirs = match &self.rest {
            // `missing/..` may lead anywhere once we have created `missing`.
            RestOfPath::Unreachable(rest, _) if rest.iter().any(|part| part == "..") => false,
            _ if self.directory_owner()? == link.user => true,
            _ => self.metadata().is_ok_and(|found| found.uid() == link.user),
        };
        if is_theirs {
            return Ok(());
        }
        let (link, user, target) = (link.path.display(), link.user, self.real_path());
        Err(refusal(user, |user| {
            format!(
                "{link} is a link of {user} and leads to {}, which does not belong to {user}",
                target.display()
            )
        }))
    }
}

struct UsersLink {
    path: PathBuf,
    user: u32,
}

fn hold(directory: impl AsFd, name: &Path, flags: OFlag) -> nix::Result<File> {
    let flags = flags | OFlag::O_PATH | OFlag::O_CLOEXEC;
    openat(directory, name, flags, Mode::empty()).map(File::from)
}

/// A path for an open file, in this process.
pub fn name_of(file: &File, real: &Path) -> PathBuf {
    match *HAS_PROC {
        true => format!("/proc/self/fd/{}", file.as_raw_fd()).into(),
        false => real.to_owned(),
    }
}

pub fn is_missing(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}
