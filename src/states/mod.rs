//! The state modules. To add one, write its file and list its `STATES` here.

mod status;
mod qvm;
mod accumulated;
mod alternatives;
mod cmd;
mod cron;
mod debug;
mod environ;
mod file;
mod git;
mod group;
mod pkg;
mod service;
mod kmod;
mod locale;
mod module;
mod mount;
mod pip;
mod pkg;
mod pkgrepo;
mod qvm;
mod schedule;
mod service;
mod status;
mod sysctl;
mod test;
mod timezone;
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
    alternatives::STATES,
    cmd::STATES,
    cron::STATES,
    debug::STATES,
    environ::STATES,
    file::STATES,
    grains::STATES,
    git::STATES,
    group::STATES,
    kmod::STATES,
    locale::STATES,
    module::STATES,
    mount::STATES,
    pip::STATES,
    pkg::STATES,
    pkgrepo::STATES,
    qvm::STATES,
    schedule::STATES,
    service::STATES,
    status::STATES,
    sysctl::STATES,
    test::STATES,
    timezone::STATES,
    user::STATES,
];
