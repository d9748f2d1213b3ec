//! The state modules. To add one, write its file and list its `STATES` here.

mod accumulated;
mod cmd;
mod debug;
mod environ;
mod file;
mod group;
mod module;
mod pkg;
mod qvm;
mod service;
mod status;
mod test;
mod user;

use crate::engine::State;

// One line per module.
#[rustfmt::skip]
pub const ALL: &[&[State]] = &[
    accumulated::STATES,
    cmd::STATES,
    debug::STATES,
    environ::STATES,
    file::STATES,
    group::STATES,
    module::STATES,
    pkg::STATES,
    qvm::STATES,
    service::STATES,
    status::STATES,
    test::STATES,
    user::STATES,
];
