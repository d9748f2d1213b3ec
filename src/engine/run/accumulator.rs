//! Text that `file.accumulated` states collect for a file that is managed later in the run.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};

use indexmap::{IndexMap, IndexSet};

use crate::data::{Map, Value};
use crate::engine::StateCall;

#[derive(Default)]
struct Accumulator {
    chunks: IndexSet<Value>,
    /// The IDs in the `require_in` and `watch_in` of the states that fed it.
    readers: HashSet<String>,
}

/// By file, then by the accumulator's name.
#[derive(Default)]
pub struct Accumulators(RefCell<HashMap<String, IndexMap<String, Accumulator>>>);

impl Accumulators {
    /// Returns whether any chunk was new.
    pub fn add(
        &self,
        file: &str,
        name: &str,
        chunks: &[Value],
        readers: impl IntoIterator<Item = String>,
    ) -> bool {
        let mut files = self.0.borrow_mut();
        let accumulator = files
            .entry(file.to_owned())
            .or_default()
            .entry(name.to_owned())
            .or_default();
        accumulator.readers.extend(readers);
        let before = accumulator.chunks.len();
        accumulator.chunks.extend(chunks.iter().cloned());
        accumulator.chunks.len() > before
    }

    pub(super) fn clear(&self) {
        self.0.borrow_mut().clear();
    }

    /// Puts the text for the call's file into its arguments, so that the host needs no memory of it.
    pub(super) fn deliver(&self, call: &mut StateCall) {
        let files = self.0.borrow();
        let Some(accumulators) = files.get(&call.name) else {
            return;
        };
        let arguments = &mut call.params.named;
        if call.function == "file.managed" {
            let all: Map = accumulators
                .iter()
                .map(|(name, accumulator)| (name, accumulator.chunks.iter().collect::<Value>()))
                .collect();
            let context = arguments.entry("context").or_default();
            if context.is_null() {
                *context = Map::new().into();
            }
            if let Value::Map(context) = context {
                context.insert("accumulator", all);
            }
        } else if call.function == "file.blockreplace" {
            // A block takes the accumulators that name its state, or all if none does.
            let is_named = accumulators
                .values()
                .any(|accumulator| accumulator.readers.contains(&call.id));
            let chosen = accumulators
                .values()
                .filter(|accumulator| !is_named || accumulator.readers.contains(&call.id));
            let own = arguments.get("content").filter(|content| content.is_true());
            let lines: Vec<_> = own
                .into_iter()
                .chain(chosen.flat_map(|accumulator| &accumulator.chunks))
                .map(Value::to_string)
                .collect();
            arguments.insert("content", lines.join("\n"));
        }
    }
}
