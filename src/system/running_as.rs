//! The global arguments `runas` and `umask`, for as long as one state runs.

use std::cell::RefCell;

use nix::sys::stat::{Mode, umask};

thread_local! {
    static USER: RefCell<Option<String>> = const { RefCell::new(None) };
}

/// Whom a program runs as when it names no user itself.
pub fn default_user() -> Option<String> {
    USER.with_borrow(Clone::clone)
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
