//! Salt's ways of merging two mappings.

use std::collections::HashSet;

use anyhow::{Result, bail};

use super::{Map, Value};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Strategy {
    #[default]
    Recurse,
    /// A top-level key of the second mapping replaces that of the first.
    Overwrite,
    /// A key that both have gets a list of both values; keys of the second alone are dropped.
    List,
    /// As `Recurse`, but lists are never joined.
    None,
}

impl Strategy {
    /// Reads `pillar_source_merging_strategy` and its like.
    pub fn from_name(name: &str) -> Result<Self> {
        Ok(match name {
            "smart" | "recurse" => Self::Recurse,
            "overwrite" => Self::Overwrite,
            "list" => Self::List,
            "none" => Self::None,
            "aggregate" => {
                bail!("the merging strategy 'aggregate' needs yamlex, which is not supported")
            }
            _ => {
                tracing::warn!("Unknown merging strategy '{name}', fallback to recurse");
                Self::Recurse
            }
        })
    }
}

pub fn merge(base: &mut Map, overlay: Map, strategy: Strategy, merge_lists: bool) {
    match strategy {
        Strategy::Recurse => update(base, overlay, merge_lists),
        Strategy::None => update(base, overlay, false),
        Strategy::Overwrite => base.extend(overlay),
        Strategy::List => {
            for (key, value) in overlay {
                if let Some(earlier) = base.lookup_mut(&key) {
                    *earlier = Value::List(vec![std::mem::take(earlier), value]);
                }
            }
        }
    }
}

/// Merges mappings at every depth. With `merge_lists`, a list gains the items that it lacks.
pub fn update(base: &mut Map, overlay: Map, merge_lists: bool) {
    for (key, value) in overlay {
        match (base.entry(key).or_default(), value) {
            (Value::Map(base), Value::Map(overlay)) => update(base, overlay, merge_lists),
            (Value::List(base), Value::List(mut overlay)) if merge_lists => {
                let present: HashSet<&Value> = base.iter().collect();
                overlay.retain(|item| !present.contains(item));
                base.append(&mut overlay);
            }
            (slot, value) => *slot = value,
        }
    }
}
