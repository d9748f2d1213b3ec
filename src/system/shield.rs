//! Keeps the terminal's Ctrl-C from the programs that states run, which are to finish.

use std::process::Child;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

static IS_RAISED: AtomicBool = AtomicBool::new(false);
static RUNNING: Mutex<Vec<Pid>> = Mutex::new(Vec::new());

/// From now on each program gets a session of its own, and so no terminal, as in a qube.
/// The caller takes on the duty of calling [`terminate_running`].
pub fn raise() {
    IS_RAISED.store(true, Ordering::SeqCst);
}

pub fn terminate_running() {
    for group in running().iter() {
        let _ = killpg(*group, Signal::SIGTERM);
    }
}

pub(super) fn is_raised() -> bool {
    IS_RAISED.load(Ordering::SeqCst)
}

fn running() -> MutexGuard<'static, Vec<Pid>> {
    RUNNING.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Lists a program for as long as it is waited for.
pub(super) struct Running(Pid);

impl Running {
    pub fn of(child: &Child) -> Self {
        let group = Pid::from_raw(child.id().cast_signed());
        running().push(group);
        Self(group)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        running().retain(|group| *group != self.0);
    }
}
