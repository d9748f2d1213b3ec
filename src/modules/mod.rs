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
pub mod cmd;
pub mod debug;
pub mod environ;
pub mod file;
mod temp;
pub mod fetch;
pub mod group;
pub mod pkg;
pub mod service;
pub mod user;
pub mod state;
mod sys;
mod test;

use crate::engine::Function;

// One line per module.
#[rustfmt::skip]
pub const ALL: &[&[Function]] = &[
    config::FUNCTIONS,
    cp::FUNCTIONS,
    grains::FUNCTIONS,
    matching::FUNCTIONS,
    pillar::FUNCTIONS,
    saltutil::FUNCTIONS,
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
