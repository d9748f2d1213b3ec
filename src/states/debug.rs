//! The stock `debug` state.

use crate::engine::{Outcome, State};
use crate::qubes::debug::{DebugSwitches, DebuggedStates};
use crate::state;

pub const STATES: &[State] = &[state!(
    Host,
    "debug.mode",
    "Make the qvm states that follow list their Admin API calls",
    DebugSwitches,
    |machine, _, switches| Ok(Outcome::unchanged(
        machine.memory::<DebuggedStates>().switch(switches)
    ))
)];
