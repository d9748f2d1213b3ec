//! The stock `status` state.

use anyhow::Result;

use crate::engine::{Machine, Outcome, State, StateCall};

pub const STATES: &[State] = &[State::host(
    "status.create",
    "Show a message, as a failure if `result` is false",
    "comment result",
    create,
)];

fn create(_: &Machine, call: &StateCall) -> Result<Outcome> {
    let comment = call.params.required_text("comment")?;
    Ok(match call.params.get("result") {
        Some(result) if !result.is_true() => Outcome::failed(comment),
        _ => Outcome::unchanged(comment),
    })
}
