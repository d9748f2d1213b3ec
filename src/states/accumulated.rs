//! `file.accumulated`. It writes nothing, so unlike the other file states it runs at the controller.

use anyhow::{Context, Result, bail};

use crate::data::Value;
use crate::engine::{Outcome, Session, State, StateCall};

pub const STATES: &[State] = &[State::controller(
    "file.accumulated",
    "Collect text for a file.managed template or a file.blockreplace.",
    "filename text require_in watch_in",
    accumulated,
)];

fn accumulated(session: &Session, call: &StateCall) -> Result<Outcome> {
    let (name, params) = (&call.name, &call.params);
    let filename = params.required_text("filename")?;
    params
        .get("text")
        .context("No text supplied for accumulator")?;
    let dependents = params
        .list("require_in")
        .iter()
        .chain(params.list("watch_in"));
    let readers: Vec<_> = dependents
        .filter_map(|entry| entry.get("file"))
        .map(Value::to_string)
        .collect();
    if readers.is_empty() {
        bail!("Orphaned accumulator {name} in {}:{}", call.sls, call.id);
    }
    if !session
        .accumulators()
        .add(&filename, name, params.list("text"), readers)
    {
        return Ok(Outcome::unchanged(""));
    }
    Ok(Outcome::unchanged(format!(
        "Accumulator {name} for file {filename} was charged by text"
    )))
}
