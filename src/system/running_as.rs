//! The global arguments `runas` and `umask`, for as long as one state runs.

use std::cell::RefCell;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use nix::sys::stat::{Mode, umask};
use nix::unistd::{Uid, User};

thread_local! {
    static USER: RefCell<Option<String>> = const { RefCell::new(None) };
}

/// Whom a program runs as when it names no user itself.
pub fn default_user() -> Option<String> {
    USER.with_borrow(Clone::clone)
}

/// Whether a program for `user` would run with our own rights, and not with another user's.
pub fn is_ourselves(user: Option<&str>) -> bool {
    let name = user.map(str::to_owned).or_else(default_user);
    name.is_none_or(
        |name| matches!(User::from_name(&name), Ok(Some(user)) if user.uid == Uid::effective()),
    )
}

/// Whether nobody but root and `uid` can put something else in the place of what is at `path`.
pub fn is_safe_from_others(path: &Path, uid: Uid) -> bool {
    path.ancestors().all(|part| match part.symlink_metadata() {
        Ok(found) => {
            let is_shared = found.mode() & 0o022 != 0 && found.mode() & 0o1000 == 0;
            [0, uid.as_raw()].contains(&found.uid()) && !is_shared
        }
        Err(_) => false,
    })
}

/// Puts back the earlier user and umask when it is dropped.
#[must_use]
pub struct RunningAs {
    outer_user: Option<String>,
    outer_umask: Option<Mode>,
}

impl RunningAs {
    /// What is `None` stays as it is.
    pub fn enter(user: Option<&str>, mask: Option<u32>) -> Self {
        Self {
            outer_user: USER.replace(user.map(str::to_owned).or_else(default_user)),
            outer_umask: mask.map(|mask| umask(Mode::from_bits_truncate(mask))),
        }
    }
}

impl Drop for RunningAs {
    fn drop(&mut self) {
        USER.set(self.outer_user.take());
        if let Some(mask) = self.outer_umask {
            umask(mask);
        }
    }
}

/// For a program that works on our own files, whatever the state's `runas` is.
pub fn as_ourselves<T>(make: impl FnOnce() -> T) -> T {
    let user = USER.take();
    let made = make();
    USER.set(user);
    made
}
