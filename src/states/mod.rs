//! The state modules. To add one, write its file and list its `STATES` here.

mod status;
mod qvm;
mod debug;

use crate::engine::State;

// One line per module.
#[rustfmt::skip]
pub const ALL: &[&[State]] = &[
    debug::STATES,
    qvm::STATES,
    status::STATES,
];
