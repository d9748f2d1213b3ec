//! How an Admin API call fails.

use std::{io, path::PathBuf, time::Duration};

/// A failed call. A failure does not prove that nothing changed.
#[derive(Debug, thiserror::Error)]
#[error("{call}: {cause}")]
pub struct AdminError {
    /// The method, its argument and the qube, as in `admin.vm.property.Set+memory on work`.
    pub call: String,
    pub cause: Cause,
}

#[derive(Debug, thiserror::Error)]
pub enum Cause {
    /// qubesd raised an exception. Match on `kind`; the texts differ between releases.
    #[error("{message} ({kind})")]
    Refused { kind: String, message: String },
    /// qubesd's answer to an unknown method and to many bad values.
    #[error(
        "qubesd closed the connection without an answer; it does so for a value or a call that it does not accept (see `journalctl -u qubesd`)"
    )]
    NoAnswer,
    #[error("not finished after {} s", .0.as_secs())]
    Timeout(Duration),
    /// qubesd took a shutdown, and the qube did not follow it.
    #[error("the qube is still running after {} s", .0.as_secs())]
    StillRunning(Duration),
    #[error("the qube has halted, but qubesd has not saved its disks after {} s", .0.as_secs())]
    NotSaved(Duration),
    /// The caller stopped waiting; qubesd may still carry the call out.
    #[error("{0}")]
    GaveUp(String),
    #[error("cannot reach qubesd at {}: {error}; is this dom0, and is qubesd running?", socket.display())]
    Unreachable { socket: PathBuf, error: io::Error },
    #[error("the connection to qubesd broke: {0}")]
    Broken(io::Error),
    /// The request was never sent.
    #[error("{0}")]
    BadRequest(String),
    #[error("qubesd's answer is malformed: {0}")]
    BadReply(#[from] super::reply::Malformed),
}

impl AdminError {
    pub(super) fn new(dest: &str, method: &str, arg: &str, cause: Cause) -> Self {
        Self {
            call: describe(dest, method, arg),
            cause,
        }
    }

    /// Whether qubesd raised the exception of this type, such as `QubesVMInUseError`.
    pub fn is(&self, wanted: &str) -> bool {
        matches!(&self.cause, Cause::Refused { kind, .. } if kind == wanted)
    }

    pub(super) fn is_silence(&self) -> bool {
        matches!(self.cause, Cause::NoAnswer)
    }

    pub fn is_no_such_qube(&self) -> bool {
        self.is("QubesVMNotFoundError")
    }
}

/// Turns one of qubesd's exceptions into `None`.
pub(super) fn none_if<T>(
    result: Result<T, AdminError>,
    kind: &str,
) -> Result<Option<T>, AdminError> {
    match result {
        Err(error) if error.is(kind) => Ok(None),
        other => other.map(Some),
    }
}

pub(super) fn describe(dest: &str, method: &str, arg: &str) -> String {
    let plus = if arg.is_empty() { "" } else { "+" };
    format!("{method}{plus}{arg} on {dest}")
        .escape_debug()
        .to_string()
}
