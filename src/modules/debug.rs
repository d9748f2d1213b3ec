//! The stock `debug` module.

use crate::data::arguments::{Ignored, Keywords};
use crate::engine::Function;
use crate::qubes::debug::{DebugSwitches, DebuggedStates};
use crate::{function, map};

pub const FUNCTIONS: &[Function] = &[function!(
    Host,
    "debug.mode",
    "Make the qvm states that follow list their Admin API calls",
    (_id: Ignored, switches: DebugSwitches, _kwargs: Keywords),
    |machine| {
        let lines = machine.memory::<DebuggedStates>().switch(switches);
        Ok(map! { "retcode" => 0, "stdout" => lines, "stderr" => "" }.into())
    }
)
.returning_status()];
