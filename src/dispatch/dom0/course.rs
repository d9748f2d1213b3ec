//! What a controller's frames have said so far, and whether its verdict fits that.

use std::cell::{Cell, RefCell};

use anyhow::{Context, Result, bail};

use super::SafeText;
use super::boundary::ControllerVerdict;
use crate::engine::Status;

/// Far above what the engine lets runs nest.
const MAX_NESTED_STATES: usize = 256;

#[derive(Default)]
pub struct Course {
    pub is_ready: Cell<bool>,
    /// Numbers and IDs, the outermost first: a state may hold a run of its own.
    running_states: RefCell<Vec<(u32, SafeText)>>,
    has_last_state_failed: Cell<bool>,
    last_complaint: RefCell<Option<SafeText>>,
}

impl Course {
    pub fn start_state(&self, number: u32, id: SafeText) -> Result<()> {
        let mut running = self.running_states.borrow_mut();
        if running.len() == MAX_NESTED_STATES {
            bail!("it began over {MAX_NESTED_STATES} states at once");
        }
        running.push((number, id));
        Ok(())
    }

    /// Returns the state's ID.
    pub fn finish_state(&self, number: u32, status: Status) -> Result<SafeText> {
        let innermost = self.running_states.borrow_mut().pop();
        let (_, id) = innermost
            .filter(|(started, _)| *started == number)
            .context("it finished a state that it had not started")?;
        self.has_last_state_failed.set(status == Status::Failed);
        Ok(id)
    }

    /// The number and ID of the innermost one.
    pub fn running_state(&self) -> Option<(u32, SafeText)> {
        self.running_states.borrow().last().cloned()
    }

    /// A failure is always believed. A success must fit what came before; a failed state can be
    /// made good only by a later one, through `onfail`.
    pub fn check(&self, verdict: ControllerVerdict) -> Result<ControllerVerdict> {
        let is_failure = matches!(
            verdict,
            ControllerVerdict::Failed { .. } | ControllerVerdict::LostTarget(_)
        );
        let is_complete = self.is_ready.get() && self.running_states.borrow().is_empty();
        if is_failure || (is_complete && !self.has_last_state_failed.get()) {
            return Ok(verdict);
        }
        bail!("it claimed a success that contradicts its own progress")
    }

    /// Keeps a line of standard error, if it could explain a lost stream.
    pub fn hear_complaint(&self, line: &SafeText) {
        if let Some(complaint) = as_cause(line.as_str()) {
            self.last_complaint
                .replace(Some(SafeText::clean(complaint)));
        }
    }

    pub fn take_last_complaint(&self) -> Option<SafeText> {
        self.last_complaint.take()
    }
}

/// qrexec writes `DATE qrexec-client[PID]: FILE:LINE:FUNCTION: TEXT`. Its last line about a broken
/// stream says no more than that, and would push out the qube's own last words.
fn as_cause(line: &str) -> Option<String> {
    let Some((_, logged)) = line.split_once(" qrexec-client[") else {
        return (!line.trim().is_empty()).then(|| line.to_owned());
    };
    let text = logged.splitn(3, ": ").last()?;
    (!text.starts_with("vchan connection closed early")).then(|| format!("qrexec-client: {text}"))
}
