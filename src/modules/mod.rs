//! The execution modules. To add one, write its file and list its `FUNCTIONS` here.

mod alternatives;
pub mod archive;
mod cmd;
mod config;
mod cp;
mod cron;
mod debconf;
mod debug;
mod defaults;
mod environ;
pub mod file;
mod gem;
mod git;
mod grains;
mod group;
mod hashutil;
pub mod hosts;
pub mod ini;
mod kmod;
mod locale;
mod log;
mod lookup;
mod matching;
mod mine;
mod mount;
mod network;
mod npm;
mod pillar;
mod pip;
mod pkg;
pub mod qvm;
mod random;
mod saltutil;
mod service;
mod slsutil;
pub mod ssh;
pub mod state;
mod status;
mod sys;
mod sysctl;
mod temp;
mod test;
mod timezone;
mod top;
mod user;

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
    debconf::FUNCTIONS,
    debug::FUNCTIONS,
    defaults::FUNCTIONS,
    environ::FUNCTIONS,
    file::change::FUNCTIONS,
    file::edit::FUNCTIONS,
    file::inspect::FUNCTIONS,
    file::read::FUNCTIONS,
    gem::FUNCTIONS,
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
    mine::FUNCTIONS,
    mount::FUNCTIONS,
    network::FUNCTIONS,
    network::peers::FUNCTIONS,
    npm::FUNCTIONS,
    pillar::FUNCTIONS,
    pip::FUNCTIONS,
    pkg::FUNCTIONS,
    qvm::FUNCTIONS,
    random::FUNCTIONS,
    saltutil::FUNCTIONS,
    service::FUNCTIONS,
    slsutil::FUNCTIONS,
    ssh::FUNCTIONS,
    state::FUNCTIONS,
    status::FUNCTIONS,
    sys::FUNCTIONS,
    sysctl::FUNCTIONS,
    temp::FUNCTIONS,
    test::FUNCTIONS,
    timezone::FUNCTIONS,
    top::FUNCTIONS,
    user::FUNCTIONS,
];
