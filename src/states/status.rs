//! The stock `status` state.

use crate::engine::{Outcome, State};
use crate::{arguments, state};

pub const STATES: &[State] = &[state!(
    Host,
    "status.create",
    "Show a message, as a failure if `result` is false",
    Create,
    |_, _, Create { comment, result }| Ok(match result {
        Some(false) => Outcome::failed(comment),
        _ => Outcome::unchanged(comment),
    })
)];

arguments! {
    struct Create {
        comment: String,
        result: Option<bool>,
    }
}
