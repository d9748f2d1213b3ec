//! `file.accumulated`. It writes nothing, so unlike the other file states it runs at the controller.

use anyhow::{Context, Result, bail};

use crate::data::Value;
use crate::engine::{Outcome, Session, State, StateCall};
use crate::{arguments, state};

pub const STATES: &[State] = &[state!(
    Controller,
    "file.accumulated",
    "Collect text for a file.managed template or a file.blockreplace.",
    Accumulated,
    accumulated,
)];

arguments! {
    struct Accumulated {
        filename: String,
        text: Option<Vec<Value>>,
        require_in: Vec<Value> = [],
        watch_in: Vec<Value> = [],
    }
}

fn accumulated(session: &Session, call: &StateCall, asked: Accumulated) -> Result<Outcome> {
    let (name, filename) = (&call.name, &asked.filename);
    let text = asked.text.context("No text supplied for accumulator")?;
    let dependents = asked.require_in.iter().chain(&asked.watch_in);
    let readers: Vec<_> = dependents
        .filter_map(|entry| {
            entry
                .get("file")
                .or(entry.get("id"))
                .or(entry.as_str().and(Some(entry)))
        })
        .map(Value::to_string)
        .collect();
    if readers.is_empty() {
        bail!("Orphaned accumulator {name} in {}:{}", call.sls, call.id);
    }
    if !session.accumulators().add(filename, name, &text, readers) {
        return Ok(Outcome::unchanged(""));
    }
    Ok(Outcome::unchanged(format!(
        "Accumulator {name} for file {filename} was charged by text"
    )))
}
