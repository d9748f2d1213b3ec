//! The roles that run inside qubes. None of this runs in dom0.

mod agent;
mod boot;
mod busy;
mod controller;
mod diagnostics;
mod for_log;
mod protocol;
mod remote_files;
mod remote_host;
mod sender;
mod shortening;
mod target_host;
mod update;
mod uplink;
mod visit;
mod wire;

use std::fs::File;
use std::io;
use std::os::fd::AsFd;

use anyhow::{Context, Result};
use nix::unistd;

use super::Role;

pub(super) use busy::BUSY_LOCK;

/// The descriptor through which the bootstrap line executes the binary.
pub(super) const BINARY_FD: i32 = 3;

pub fn play(role: Role) -> Result<()> {
    diagnostics::start();
    // Both are only tidiness.
    let _ = unistd::close(BINARY_FD);
    let _ = nix::sys::prctl::set_name(c"qubesctl");
    let (input, output) = take_stream().context("cannot take over the stream to dom0")?;
    match role {
        Role::Controller => controller::run(input, output),
        Role::Sender => sender::run(input, output),
        Role::Agent | Role::Visitor => agent::run(input, output, role == Role::Visitor),
    }
}

/// Moves the stream off standard input and output, where a child process could inherit it.
#[expect(clippy::disallowed_methods, reason = "it opens only /dev/null")]
fn take_stream() -> io::Result<(File, File)> {
    let input = io::stdin().as_fd().try_clone_to_owned()?;
    let output = io::stdout().as_fd().try_clone_to_owned()?;
    let null = File::options().read(true).write(true).open("/dev/null")?;
    unistd::dup2_stdin(&null)?;
    unistd::dup2_stdout(&null)?;
    Ok((input.into(), output.into()))
}
