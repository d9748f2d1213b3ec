//! Who hears how a run is going.

use std::time::Duration;

use super::Outcome;
use crate::data::Value;

pub trait Observer {
    /// `number` counts from 1.
    fn state_started(&self, _id: &str, _number: usize, _total: usize) {}
    /// A state may hold a run of its own, whose states start and finish before it does.
    fn state_finished(&self, _id: &str, _number: usize, _outcome: &Outcome, _took: Duration) {}
    /// One that belongs to no state, such as a write that a dry run held back while rendering.
    fn warning(&self, text: &str) {
        tracing::warn!("{text}");
    }
    /// A value that a function was given, or that it returned.
    fn function_handled(&self, _function: &str, _value: &Value) {}
    /// How far the running state or function has come, from 0 to 100.
    fn progress(&self, _percent: f32) {}
    /// Asked between states: a running state is never cut short.
    fn is_cancelled(&self) -> bool {
        false
    }
}

pub struct Unobserved;

impl Observer for Unobserved {}
