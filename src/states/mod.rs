//! The state modules. To add one, write its file and list its `STATES` here.

mod status;
mod qvm;
mod cmd;
mod debug;
mod environ;
mod file;
mod group;
mod pkg;
mod service;
mod user;
mod accumulated;
mod module;
mod test;
mod grains;

use crate::engine::State;

// One line per module.
#[rustfmt::skip]
pub const ALL: &[&[State]] = &[
    accumulated::STATES,
    cmd::STATES,
    debug::STATES,
    environ::STATES,
    file::STATES,
    grains::STATES,
    group::STATES,
    module::STATES,
    pkg::STATES,
    qvm::STATES,
    service::STATES,
    status::STATES,
    test::STATES,
    user::STATES,
];
