//! How agents are spoken to.
//!
//! A request is one byte that carries the caller's descriptors, a length, and JSON. Each later
//! byte from the caller is a signal for the program. The answer is one byte, the exit code.

use std::io::{IoSlice, Read, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::{io, thread};

use anyhow::{Context, Result};
use nix::sys::signal::{SigSet, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::sys::socket::{ControlMessage, MsgFlags, sendmsg};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::job::Job;

#[derive(Serialize, Deserialize)]
pub enum Request {
    /// Comes with standard input, output and error.
    Run(Job),
    Pause,
    Resume,
    /// Asks all processes to end, and gives them a moment.
    Terminate,
}

pub fn send(
    mut connection: &UnixStream,
    request: &impl Serialize,
    streams: &[BorrowedFd],
) -> Result<()> {
    let json = serde_json::to_vec(request)?;
    let descriptors: Vec<_> = streams.iter().map(AsRawFd::as_raw_fd).collect();
    let rights = [ControlMessage::ScmRights(&descriptors)];
    sendmsg::<()>(
        connection.as_raw_fd(),
        &[IoSlice::new(&[0])],
        &rights,
        MsgFlags::MSG_NOSIGNAL,
        None,
    )?;
    connection.write_all(&[&json.len().to_ne_bytes(), json.as_slice()].concat())?;
    Ok(())
}

pub fn receive<T: DeserializeOwned>(mut connection: &UnixStream) -> Result<(T, Vec<OwnedFd>)> {
    let streams = crate::sys::receive_descriptors(connection)?;
    let mut length = [0; size_of::<usize>()];
    connection.read_exact(&mut length)?;
    let mut json = Vec::new();
    connection
        .take(usize::from_ne_bytes(length) as u64)
        .read_to_end(&mut json)?;
    Ok((serde_json::from_slice(&json)?, streams))
}

pub fn answer(mut connection: &UnixStream, code: u8) {
    // A caller that has left needs no answer.
    let _ = connection.write_all(&[code]);
}

/// `None` when the machine stopped first.
pub fn exit_code(mut connection: &UnixStream) -> Option<u8> {
    let mut code = [0];
    connection.read_exact(&mut code).ok().map(|()| code[0])
}

/// Holds back the signals that [`run_in_foreground`] passes on. Call it before starting threads.
pub fn hold_signals() -> Result<SignalFd> {
    let signals = SigSet::from_iter([
        Signal::SIGINT,
        Signal::SIGTERM,
        Signal::SIGHUP,
        Signal::SIGQUIT,
    ]);
    signals.thread_block()?;
    Ok(SignalFd::with_flags(&signals, SfdFlags::SFD_CLOEXEC)?)
}

/// Runs a job as if it were this process: with its streams, its signals and its exit code.
pub fn run_in_foreground(connection: &UnixStream, job: Job, signals: SignalFd) -> Result<u8> {
    send(
        connection,
        &Request::Run(job),
        &[
            io::stdin().as_fd(),
            io::stdout().as_fd(),
            io::stderr().as_fd(),
        ],
    )?;
    let mut forward = connection.try_clone()?;
    thread::spawn(move || {
        while let Ok(Some(signal)) = signals.read_signal() {
            // The terminal signals the whole process group, so the job has had those already.
            if signal.ssi_code != libc::SI_KERNEL {
                let _ = forward.write_all(&[signal.ssi_signo as u8]);
            }
        }
    });
    exit_code(connection).context("the machine stopped while the command ran")
}
