//! The agent of a machine. It starts programs on the descriptors that callers send, so their
//! streams never pass through it.

use std::collections::HashMap;
use std::io::{self, Read};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::os::unix::process::ExitStatusExt;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use anyhow::{Result, anyhow};
use nix::sys::signal::{SigSet, Signal, kill};
use nix::unistd::Pid;

use super::job::Job;
use super::wire::{self, Request};

/// The name under which the agent runs beside systemd, with its socket as standard input.
pub const NAME: &str = "qrexec-agent";

const SHUTDOWN_GRACE: Duration = Duration::from_secs(2);
const EVERY_OTHER_PROCESS: Pid = Pid::from_raw(-1);

#[derive(Default)]
struct Agent {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// Who waits for which process.
    callers: HashMap<Pid, UnixStream>,
    paused: bool,
}

pub fn main() -> Result<u8> {
    serve(&io::stdin().as_fd().try_clone_to_owned()?.into())
}

pub fn serve(listener: &UnixListener) -> Result<u8> {
    let child_ended = SigSet::from(Signal::SIGCHLD);
    child_ended.thread_block()?;
    let agent = Arc::new(Agent::default());
    let reaper = Arc::clone(&agent);
    thread::spawn(move || {
        while child_ended.wait().is_ok() {
            reaper.report_exits();
        }
    });
    loop {
        let (connection, _) = listener.accept()?;
        let agent = Arc::clone(&agent);
        // A caller learns of a failure from the connection closing without an exit code.
        thread::spawn(move || agent.handle(&connection));
    }
}

impl Agent {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn handle(&self, connection: &UnixStream) -> Result<()> {
        match wire::receive(connection)? {
            (Request::Run(job), streams) => return self.run(&job, streams, connection),
            (Request::Pause, _) => self.set_paused(true),
            (Request::Resume, _) => self.set_paused(false),
            (Request::Terminate, _) => {
                let _ = kill(EVERY_OTHER_PROCESS, Signal::SIGTERM);
                drop(
                    self.changed
                        .wait_timeout_while(self.lock(), SHUTDOWN_GRACE, |state| {
                            !state.callers.is_empty()
                        }),
                );
            }
        }
        wire::answer(connection, 0);
        Ok(())
    }

    fn run(&self, job: &Job, streams: Vec<OwnedFd>, mut connection: &UnixStream) -> Result<()> {
        let [input, output, errors] = streams
            .try_into()
            .map_err(|_| anyhow!("a job needs three streams"))?;
        // Locked across the start, so that the exit cannot be collected before its caller is known.
        let mut state = self
            .changed
            .wait_while(self.lock(), |state| state.paused)
            .unwrap_or_else(PoisonError::into_inner);
        let pid = super::pid_of(
            &job.command()?
                .stdin(input)
                .stdout(output)
                .stderr(errors)
                .spawn()?,
        );
        state.callers.insert(pid, connection.try_clone()?);
        drop(state);

        let mut signal = [0];
        while connection.read_exact(&mut signal).is_ok() {
            if self.lock().callers.contains_key(&pid) {
                kill(pid, Signal::try_from(i32::from(signal[0]))?)?;
            }
        }
        Ok(())
    }

    fn set_paused(&self, paused: bool) {
        let mut state = self.lock();
        state.paused = paused;
        let _ = kill(
            EVERY_OTHER_PROCESS,
            if paused {
                Signal::SIGSTOP
            } else {
                Signal::SIGCONT
            },
        );
        self.changed.notify_all();
    }

    fn report_exits(&self) {
        let mut state = self.lock();
        while let Some((pid, status)) = crate::sys::reap_child() {
            if let Some(caller) = state.callers.remove(&pid) {
                let code = status.code().or(status.signal().map(|signal| 128 + signal));
                wire::answer(&caller, code.unwrap_or(255) as u8);
            }
        }
        self.changed.notify_all();
    }
}
