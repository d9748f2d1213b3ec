//! What the `state.show_*` functions return.

use anyhow::Result;
use indexmap::IndexSet;

use super::load::SlsChoice;
use crate::data::{Map, Value};
use crate::engine::{High, Low, RunArguments, Session};
use crate::map;
use crate::tree::sls;

pub fn top(session: &Session, run: &RunArguments) -> Result<Value> {
    let mut by_saltenv = Map::new();
    let matches = SlsChoice::Highstate.top_matches(session, run)?;
    for entry in matches.into_iter().flatten() {
        let names = by_saltenv.entry(entry.saltenv);
        if let Value::List(names) = names.or_insert(Value::List(Vec::new())) {
            names.push(entry.sls.into());
        }
    }
    Ok(by_saltenv.into())
}

pub fn low_states(high: High) -> Value {
    high.into_low().iter().map(Low::to_value).collect()
}

pub fn sls_names(high: High) -> Value {
    let states = high.into_low();
    let names: IndexSet<_> = states.iter().map(|low| &low.sls.name).collect();
    names.into_iter().collect()
}

pub fn usage(session: &Session, run: &RunArguments) -> Result<Value> {
    let matches = SlsChoice::Highstate.top_matches(session, run)?;
    let mut usage = Map::new();
    for saltenv in session.files().environments() {
        let is_used = |name: &String| {
            let mut entries = matches.iter().flatten();
            entries.any(|entry| entry.saltenv == saltenv && entry.sls == *name)
        };
        let (used, unused): (Vec<_>, Vec<_>) = sls::matching(session.files(), &saltenv, "*")?
            .into_iter()
            .partition(is_used);
        let counts = map! { "count_all" => used.len() + unused.len(), "count_used" => used.len(), "count_unused" => unused.len() };
        let mut entry = map! { "used" => used, "unused" => unused };
        entry.extend(counts);
        usage.insert(saltenv, entry);
    }
    Ok(usage.into())
}
