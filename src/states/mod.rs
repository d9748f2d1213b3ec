//! The state modules. To add one, write its file and list its `STATES` here.

mod accumulated;
mod alternatives;
mod archive;
mod cmd;
mod cron;
mod debconf;
mod debug;
mod environ;
mod file;
mod firewall;
mod gem;
mod git;
mod gpg;
mod grains;
mod group;
mod host;
mod ini;
mod kmod;
mod locale;
mod module;
mod mount;
mod npm;
mod pip;
mod pkg;
mod pkgrepo;
pub mod qvm;
mod salt;
mod schedule;
mod selinux;
mod service;
mod ssh_auth;
mod ssh_known_hosts;
mod status;
mod sysctl;
mod test;
mod timezone;
mod user;

use crate::engine::State;

// One line per module.
#[rustfmt::skip]
pub const ALL: &[&[State]] = &[
    accumulated::STATES,
    alternatives::STATES,
    archive::STATES,
    cmd::STATES,
    cron::STATES,
    debconf::STATES,
    debug::STATES,
    environ::STATES,
    file::STATES,
    firewall::firewalld::STATES,
    firewall::iptables::STATES,
    firewall::nftables::STATES,
    gem::STATES,
    git::STATES,
    gpg::STATES,
    grains::STATES,
    group::STATES,
    host::STATES,
    ini::STATES,
    kmod::STATES,
    locale::STATES,
    module::STATES,
    mount::STATES,
    npm::STATES,
    pip::STATES,
    pkg::STATES,
    pkgrepo::STATES,
    qvm::STATES,
    salt::STATES,
    schedule::STATES,
    selinux::STATES,
    service::STATES,
    ssh_auth::STATES,
    ssh_known_hosts::STATES,
    status::STATES,
    sysctl::STATES,
    test::STATES,
    timezone::STATES,
    user::STATES,
];
