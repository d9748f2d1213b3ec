//! Keeps a program that root runs in a user's directory from that user's links.
//!
//! A program opens its own paths, so checking them first leaves the user time to swap in a link.
//! It therefore starts in a mount namespace in which the kernel follows no link in that directory.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use nix::mount::{MsFlags, mount};
use nix::sched::{CloneFlags, unshare};
use nix::sys::statvfs::{FsFlags, statvfs};
use nix::unistd::Uid;

use super::{LastLink, Pinned, is_another_user, real_path};

const NO_LINKS: MsFlags = MsFlags::from_bits_retain(libc::MS_NOSYMFOLLOW);
const NOTHING: Option<&str> = None;

#[derive(Clone, Debug, Default)]
pub struct Fence {
    /// The topmost directories in which another user can replace something on the way.
    grounds: Vec<PathBuf>,
    /// If there are any, the program sees nothing else of the grounds.
    held: Vec<PathBuf>,
    /// Some user owns a part of the way already, and not just might come to.
    is_needed: bool,
}

impl Fence {
    /// Returns the path to give to the program. A user's links to their own are resolved in it, and
    /// any other is an error.
    pub fn around(&mut self, path: &Path, last: LastLink) -> Result<PathBuf> {
        let real = real_path(path, last)?;
        if !Uid::effective().is_root() {
            return Ok(path.to_owned());
        }
        let Some((ground, is_owned)) = ground_of(&real) else {
            return Ok(ground_of(path).map_or_else(|| path.to_owned(), |_| real));
        };
        self.is_needed |= is_owned;
        if !self.grounds.iter().any(|known| known == ground) {
            self.grounds.push(ground.to_owned());
        }
        Ok(real)
    }

    /// For a program such as git, which resolves links itself. It finds `path` as it is at the
    /// start, below directories that are root's.
    pub fn hold(&mut self, path: &Path) {
        let is_inside = self.grounds.iter().any(|ground| path.starts_with(ground));
        if self.is_needed && is_inside && !path.iter().any(|part| part == "..") {
            self.held.push(path.to_owned());
        }
    }

    pub fn is_needed(&self) -> bool {
        self.is_needed
    }

    /// Runs `work` on a thread with mounts of its own, which a program that it starts inherits.
    pub fn within<T: Send>(&self, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
        let Some(first) = self.grounds.first() else {
            return work();
        };
        let fenced = || match self.raise() {
            Err(error) if self.is_needed => Err(error.context(format!(
                "another user can change {}, and root cannot keep a program from their links here; \
                 run it as that user",
                first.display()
            ))),
            // The kernel follows no stranger's link that lies directly in such a place as /tmp.
            _ => work(),
        };
        let done = std::thread::scope(|scope| scope.spawn(fenced).join());
        done.map_err(|_| anyhow!("the program could not be started"))?
    }

    fn raise(&self) -> Result<()> {
        unshare(CloneFlags::CLONE_FS | CloneFlags::CLONE_NEWNS).context("no mount namespace")?;
        mount(
            NOTHING,
            "/",
            NOTHING,
            MsFlags::MS_REC | MsFlags::MS_SLAVE,
            NOTHING,
        )?;
        let mut held = Vec::new();
        for path in outermost(&self.held) {
            match Pinned::open(path, LastLink::Follow) {
                Err(error) if super::is_missing(&error) => {}
                pinned => held.push((path, pinned?)),
            }
        }
        for ground in outermost(&self.grounds) {
            let inside = || held.iter().filter(|(path, _)| path.starts_with(ground));
            if self.held.is_empty() || inside().any(|(path, _)| *path == ground) {
                bind(ground, ground)?;
                continue;
            }
            mount(
                Some("tmpfs"),
                ground,
                Some("tmpfs"),
                MsFlags::empty(),
                Some("mode=755"),
            )?;
            for (path, pinned) in inside() {
                match (pinned.metadata.is_dir(), path.parent()) {
                    (false, Some(parent)) => {
                        fs::create_dir_all(parent).and_then(|()| fs::write(path, ""))
                    }
                    _ => fs::create_dir_all(path),
                }?;
                bind(&pinned.path(), path)?;
            }
        }
        Ok(())
    }
}

fn outermost(paths: &[PathBuf]) -> Vec<&Path> {
    let mut paths = Vec::from_iter(paths.iter().map(PathBuf::as_path));
    paths.sort();
    paths.dedup_by(|later, earlier| later.starts_with(earlier));
    paths
}

fn bind(source: &Path, target: &Path) -> Result<()> {
    mount(
        Some(source),
        target,
        NOTHING,
        MsFlags::MS_BIND | MsFlags::MS_REC,
        NOTHING,
    )?;
    // A remount drops what it does not name. These have the same bits in both sets.
    let kept = FsFlags::ST_RDONLY | FsFlags::ST_NOSUID | FsFlags::ST_NODEV | FsFlags::ST_NOEXEC;
    let kept = MsFlags::from_bits_retain((statvfs(target)?.flags() & kept).bits());
    let flags = MsFlags::MS_REMOUNT | MsFlags::MS_BIND | NO_LINKS | kept;
    Ok(mount(NOTHING, target, NOTHING, flags, NOTHING)?)
}

/// The topmost directory of `path` that another user can change, and whether one has a hold on it.
fn ground_of(path: &Path) -> Option<(&Path, bool)> {
    const STICKY: u32 = 0o1000;
    let mut shared = None;
    for part in Vec::from_iter(path.ancestors()).into_iter().rev() {
        let Ok(found) = part.symlink_metadata() else {
            return shared.map(|shared| (shared, false));
        };
        let is_open = found.mode() & 0o002 != 0 || (found.mode() & 0o020 != 0 && found.gid() != 0);
        match (is_another_user(found.uid()), shared.take()) {
            (true, Some(shared)) => return Some((shared, true)),
            _ if !found.is_dir() => {}
            (true, None) => return Some((part, true)),
            _ if is_open && found.mode() & STICKY == 0 => return Some((part, true)),
            _ => shared = is_open.then_some(part),
        }
    }
    shared.map(|shared| (shared, false))
}
