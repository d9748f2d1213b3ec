//! The state modules. To add one, write its file and list its `STATES` here.

mod status;
mod qvm;
mod debug;
mod group;
mod pkg;
mod service;
mod user;

use crate::engine::State;

// One line per module.
#[rustfmt::skip]
pub const ALL: &[&[State]] = &[
    debug::STATES,
    qvm::STATES,
    status::STATES,
    group::STATES,
    pkg::STATES,
    service::STATES,
    user::STATES,
];
