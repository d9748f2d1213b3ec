//! Keeps the terminal's Ctrl-C from the programs that states run, which are to finish.

use std::cell::Cell;
use std::process::Child;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

static IS_RAISED: AtomicBool = AtomicBool::new(false);
static IS_STOPPING: AtomicBool = AtomicBool::new(false);
/// Each program's group, and whether it is safe to stop.
static RUNNING: Mutex<Vec<(Pid, bool)>> = Mutex::new(Vec::new());

thread_local!(static IS_SAFE_TO_STOP: Cell<bool> = const { Cell::new(false) });

/// From now on each program gets a session of its own, and so no terminal, as in a qube.
/// The caller takes on the duty of calling [`terminate_running`].
pub fn raise() {
    IS_RAISED.store(true, Ordering::SeqCst);
}

pub fn terminate_running() {
    for (group, _) in running().iter() {
        let _ = killpg(*group, Signal::SIGTERM);
    }
}

/// The programs that `work` starts leave nothing half done when they are ended, as a refresh does.
pub fn safe_to_stop<T>(work: impl FnOnce() -> T) -> T {
    let before = IS_SAFE_TO_STOP.replace(true);
    let result = work();
    IS_SAFE_TO_STOP.set(before);
    result
}

/// Ends the programs that are safe to stop: those that run now, and any that starts later.
pub fn stop_what_is_safe() {
    IS_STOPPING.store(true, Ordering::SeqCst);
    for (group, _) in running().iter().filter(|(_, is_safe)| *is_safe) {
        let _ = killpg(*group, Signal::SIGTERM);
    }
}

pub(super) fn is_raised() -> bool {
    IS_RAISED.load(Ordering::SeqCst)
}

fn running() -> MutexGuard<'static, Vec<(Pid, bool)>> {
    RUNNING.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Lists a program for as long as it is waited for.
pub(super) struct Running(Pid);

impl Running {
    pub fn of(child: &Child) -> Self {
        let group = Pid::from_raw(child.id().cast_signed());
        running().push((group, IS_SAFE_TO_STOP.get()));
        if IS_STOPPING.load(Ordering::SeqCst) {
            stop_what_is_safe();
        }
        Self(group)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        running().retain(|(group, _)| *group != self.0);
    }
}
