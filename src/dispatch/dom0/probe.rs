//! Asking a qube, over a new connection, what became of an agent whose stream was lost, and whether
//! its owner is at work in it.
//!
//! The answer is an exit code, and no byte from the qube is read. It is the qube's word, but it
//! decides nothing except that qube's own shutdown and root.

use std::io::Write;
use std::process::Stdio;
use std::thread::sleep;
use std::time::{Duration, Instant};

use crate::dispatch::qube::BUSY_LOCK;
use crate::qubes::qrexec;

const PATIENCE: Duration = Duration::from_secs(10);

/// Exit codes that neither the shell nor qrexec gives by itself.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum AgentStatus {
    Busy = 75,
    /// It finished what it had begun.
    Finished = 76,
    /// It died, or its state needed a file that could no longer be fetched.
    CutOff = 77,
}

/// `None` if the qube could not be asked. It takes a second to say that an agent is busy.
pub fn ask(qube: &str) -> Option<AgentStatus> {
    let all = [
        AgentStatus::Busy,
        AgentStatus::Finished,
        AgentStatus::CutOff,
    ];
    let [busy, finished, cut_off] = all.map(|status| status as i32);
    let code = exit_code_of(
        qube,
        &format!(
            "exec flock --wait 1 --conflict-exit-code {busy} {BUSY_LOCK} \
             sh -c 'test -s {BUSY_LOCK} && exit {finished}; exit {cut_off}'"
        ),
    )?;
    all.into_iter().find(|status| *status as i32 == code)
}

/// Whether somebody has a terminal open in the qube. Those of root's programs, as apt's, are root's.
pub fn has_open_terminal(qube: &str) -> bool {
    const YES: i32 = 78;
    let line =
        format!("for it in /dev/pts/[0-9]*; do [ -c $it -a ! -O $it ] && exit {YES}; done; exit 0");
    exit_code_of(qube, &line) == Some(YES)
}

fn exit_code_of(qube: &str, line: &str) -> Option<i32> {
    let mut probe = qrexec::root_shell(qube)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .ok()?;
    if let Some(mut shell) = probe.stdin.take() {
        let _ = writeln!(shell, "{line}");
    }
    let give_up = Instant::now() + PATIENCE;
    while matches!(probe.try_wait(), Ok(None)) && Instant::now() < give_up {
        sleep(Duration::from_millis(10));
    }
    let _ = probe.kill();
    probe.wait().ok()?.code()
}
