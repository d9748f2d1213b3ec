//! The stock `debug` state.

use crate::engine::{Outcome, State};
use crate::modules::debug;

pub const STATES: &[State] = &[State::host(
    "debug.mode",
    debug::SUMMARY,
    "enable enable-all disable disable-all",
    |machine, call| debug::switch(machine, &call.params).map(Outcome::unchanged),
)];
