//! The execution modules. To add one, write its file and list its `FUNCTIONS` here.

mod config;
mod cp;
mod grains;
mod lookup;
mod matching;
mod pillar;
mod saltutil;
mod top;

pub mod qvm;
pub mod alternatives;
pub mod cmd;
pub mod cron;
pub mod debug;
pub mod environ;
pub mod file;
mod temp;
pub mod fetch;
pub mod git;
pub mod group;
pub mod kmod;
pub mod locale;
pub mod mount;
pub mod pip;
pub mod pkg;
pub mod service;
pub mod user;
pub mod state;
mod sys;
mod test;
pub mod sysctl;
mod temp;
mod test;
pub mod timezone;
pub mod user;

use crate::engine::Function;

// One line per module.
#[rustfmt::skip]
pub const ALL: &[&[Function]] = &[
    alternatives::FUNCTIONS,
    config::FUNCTIONS,
    cp::FUNCTIONS,
    cron::FUNCTIONS,
    git::FUNCTIONS,
    grains::FUNCTIONS,
    kmod::FUNCTIONS,
    locale::FUNCTIONS,
    matching::FUNCTIONS,
    mount::FUNCTIONS,
    pillar::FUNCTIONS,
    pip::FUNCTIONS,
    saltutil::FUNCTIONS,
    sysctl::FUNCTIONS,
    timezone::FUNCTIONS,
    top::FUNCTIONS,
    cmd::FUNCTIONS,
    debug::FUNCTIONS,
    environ::FUNCTIONS,
    file::change::FUNCTIONS,
    file::inspect::FUNCTIONS,
    temp::FUNCTIONS,
    group::FUNCTIONS,
    pkg::FUNCTIONS,
    qvm::FUNCTIONS,
    service::FUNCTIONS,
    state::FUNCTIONS,
    sys::FUNCTIONS,
    test::FUNCTIONS,
    user::FUNCTIONS,
];
