//! The state modules. To add one, write its file and list its `STATES` here.

use crate::engine::State;

// One line per module.
#[rustfmt::skip]
pub const ALL: &[&[State]] = &[
];
