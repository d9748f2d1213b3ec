//! The execution modules. To add one, write its file and list its `FUNCTIONS` here.

pub mod alternatives;
pub mod archive;
pub mod cmd;
mod config;
mod cp;
pub mod cron;
pub mod debug;
mod defaults;
pub mod environ;
pub mod file;
pub mod git;
mod grains;
pub mod group;
mod hashutil;
pub mod hosts;
pub mod ini;
pub mod kmod;
pub mod locale;
mod log;
mod lookup;
mod matching;
pub mod mount;
mod network;
mod pillar;
pub mod pip;
pub mod pkg;
pub mod qvm;
mod saltutil;
pub mod serializer;
pub mod service;
mod slsutil;
pub mod ssh;
pub mod state;
mod sys;
pub mod sysctl;
mod temp;
mod test;
pub mod timezone;
mod top;
pub mod user;

use crate::engine::Function;

// One line per module.
#[rustfmt::skip]
pub const ALL: &[&[Function]] = &[
    alternatives::FUNCTIONS,
    archive::FUNCTIONS,
    cmd::FUNCTIONS,
    config::FUNCTIONS,
    cp::FUNCTIONS,
    cron::FUNCTIONS,
    debug::FUNCTIONS,
    defaults::FUNCTIONS,
    environ::FUNCTIONS,
    file::change::FUNCTIONS,
    file::edit::FUNCTIONS,
    file::inspect::FUNCTIONS,
    file::read::FUNCTIONS,
    git::FUNCTIONS,
    grains::FUNCTIONS,
    group::FUNCTIONS,
    hashutil::FUNCTIONS,
    hosts::FUNCTIONS,
    ini::FUNCTIONS,
    kmod::FUNCTIONS,
    locale::FUNCTIONS,
    log::FUNCTIONS,
    matching::FUNCTIONS,
    mount::FUNCTIONS,
    network::FUNCTIONS,
    pillar::FUNCTIONS,
    pip::FUNCTIONS,
    pkg::FUNCTIONS,
    qvm::FUNCTIONS,
    saltutil::FUNCTIONS,
    service::FUNCTIONS,
    slsutil::FUNCTIONS,
    ssh::FUNCTIONS,
    state::FUNCTIONS,
    sys::FUNCTIONS,
    sysctl::FUNCTIONS,
    temp::FUNCTIONS,
    test::FUNCTIONS,
    timezone::FUNCTIONS,
    top::FUNCTIONS,
    user::FUNCTIONS,
];
