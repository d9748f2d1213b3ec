//! The execution modules. To add one, write its file and list its `FUNCTIONS` here.

pub mod qvm;
pub mod debug;

use crate::engine::Function;

// One line per module.
#[rustfmt::skip]
pub const ALL: &[&[Function]] = &[
    debug::FUNCTIONS,
    qvm::FUNCTIONS,
];
