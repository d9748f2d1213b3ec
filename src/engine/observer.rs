//! Who hears how a run is going.

use std::time::Duration;

use super::Outcome;

pub trait Observer {
    /// `number` counts from 1.
    fn state_started(&self, _id: &str, _number: usize, _total: usize) {}
    fn state_finished(&self, _id: &str, _outcome: &Outcome, _took: Duration) {}
    /// How far the running state or function has come, from 0 to 100.
    fn progress(&self, _percent: f32) {}
    /// Asked between states: a running state is never cut short.
    fn is_cancelled(&self) -> bool {
        false
    }
}

pub struct Unobserved;

impl Observer for Unobserved {}
