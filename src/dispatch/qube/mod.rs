//! The roles that run inside qubes. None of this runs in dom0.

mod agent;
mod controller;
mod protocol;
mod remote_files;
mod remote_host;
mod update;
mod uplink;
mod wire;

use std::fs::{File, OpenOptions};
use std::io;
use std::os::fd::AsFd;

use anyhow::{Context, Result};
use nix::unistd;

use super::Role;

/// Held while states may be running in this qube. It outlives a dom0 run that was killed, and
/// keeps the next one from starting a second package manager or shutting the qube down.
pub(super) const BUSY_LOCK: &str = "/run/qubesctl.lock";

/// The descriptor through which the bootstrap line executes the binary.
pub(super) const BINARY_FD: i32 = 3;

pub fn play(role: Role) -> Result<()> {
    // Both are only tidiness.
    let _ = unistd::close(BINARY_FD);
    let _ = nix::sys::prctl::set_name(c"qubesctl");
    let (input, output) = take_stream().context("cannot take over the stream to dom0")?;
    match role {
        Role::Controller => controller::run(input, output),
        Role::Agent => agent::run(input, output),
    }
}

/// Moves the stream off standard input and output, where a child process could inherit it.
fn take_stream() -> io::Result<(File, File)> {
    let input = io::stdin().as_fd().try_clone_to_owned()?;
    let output = io::stdout().as_fd().try_clone_to_owned()?;
    let null = OpenOptions::new()
        .read(true)
        .write(true)
        .open("/dev/null")?;
    unistd::dup2_stdin(&null)?;
    unistd::dup2_stdout(&null)?;
    Ok((input.into(), output.into()))
}

/// Waits for an earlier agent to finish its state. A full `/run` is no reason not to work.
fn become_busy() -> Option<File> {
    let lock = File::create(BUSY_LOCK).ok()?;
    if lock.try_lock().is_err() {
        tracing::warn!("waiting for a state of an earlier run to finish");
        lock.lock().ok()?;
    }
    Some(lock)
}
