//! What a file changes in `grains`, `pillar` and `opts`, for the files that are rendered after it.
//!
//! As in Salt, only those variables show it. Functions and managed files see the run's own.

use std::cell::RefCell;
use std::sync::Arc;

use anyhow::{Result, bail};
use indexmap::IndexMap;
use minijinja::Value;
use scoped_tls_hkt::scoped_thread_local;

use super::facts::Facts;
use super::python::{LentMap, View, to_data, view};
use super::run;
use crate::data::{self, Map, harmless};
use crate::render::{TemplateFile, hearing};

/// The variable, and a top-level key of it.
type FactKey = (&'static str, data::Value);
/// `None` for a key that was removed.
pub(super) type ChangedFacts = Vec<(FactKey, Option<data::Value>)>;

/// Of the files of one compilation.
#[derive(Default)]
pub struct FactEdits {
    /// Each as a mapping with that key alone, or with none; or the file whose edit is refused.
    entries: IndexMap<FactKey, Result<LentMap, String>>,
}

struct EditedFile<'a> {
    earlier: &'a FactEdits,
    source: &'a TemplateFile<'a>,
    /// With whether a target has answered with syntax. They are of the first rendering, since a
    /// second one has harmless answers in place of the real ones.
    own: RefCell<Option<(ChangedFacts, bool)>>,
}

scoped_thread_local!(static FILE: for<'a> &'a EditedFile<'a>);

impl FactEdits {
    /// `render` renders `source`, which sees the edits so far and adds its own.
    pub fn around<T>(&mut self, source: &TemplateFile, render: impl FnOnce() -> T) -> T {
        let file = EditedFile {
            earlier: self,
            source,
            own: RefCell::default(),
        };
        let rendered = FILE.set(&file, render);
        let (edits, has_heard_syntax) = file.own.into_inner().unwrap_or_default();
        for (key, value) in edits {
            // A later file would take such an answer for the author's text, and paste it unchecked.
            let is_in_doubt = |value: &data::Value| harmless::value(value) != *value;
            let entry = if has_heard_syntax && value.iter().chain([&key.1]).any(is_in_doubt) {
                Err(source.origin.to_owned())
            } else {
                let alone = Map::from_iter(value.map(|value| (key.1.clone(), value)));
                Ok(LentMap::new(Arc::new(alone)))
            };
            self.entries.insert(key, entry);
        }
        rendered
    }
}

/// Nothing for a template that the file has another function render.
fn in_file<T>(work: impl FnOnce(&EditedFile) -> T) -> Option<T> {
    let is_current =
        |file: &EditedFile| run::current(|run| std::ptr::addr_eq(run.source, file.source));
    FILE.is_set()
        .then(|| FILE.with(|file| is_current(file).then(|| work(file))))?
}

/// The keys of a variable that earlier files have changed.
pub(super) fn keys_of(facts: &str) -> Vec<data::Value> {
    let keys = in_file(|file| {
        let keys = file
            .earlier
            .entries
            .keys()
            .filter(|(name, _)| *name == facts);
        keys.map(|(_, key)| key.clone()).collect()
    });
    keys.unwrap_or_default()
}

/// A mapping that answers for `key`, if an earlier file has changed that.
pub(super) fn edited(facts: &'static str, key: &data::Value) -> Result<Option<LentMap>> {
    let entry = in_file(|file| file.earlier.entries.get(&(facts, key.clone())).cloned());
    match entry.flatten().transpose() {
        Ok(entry) => Ok(entry),
        Err(origin) => bail!(
            "{origin} has changed {facts}, and may have put an answer from the target there, \
             which cannot pass to another file. Ask the target in this file"
        ),
    }
}

/// To be called when a template has run to its end.
pub(super) fn collect() {
    let edits_of = |name| {
        let variable = run::current(|run| run.context.already_made(name))?;
        Some(variable.downcast_object_ref::<Facts>()?.edits())
    };
    in_file(|file| {
        let edits = || {
            Facts::NAMES
                .into_iter()
                .filter_map(edits_of)
                .flatten()
                .collect()
        };
        file.own
            .borrow_mut()
            .get_or_insert_with(|| (edits(), hearing::has_answers()));
    });
}

/// It looks only at what the template has read, so a large pillar costs nothing.
pub(super) fn differs(value: &Value, original: Option<&data::Value>) -> bool {
    run::free_of_charge(|| match (view(value), original) {
        (View::Dict(dict), Some(data::Value::Map(original))) => {
            let differs_at = |(key, value): &(_, Value)| differs(value, original.lookup(key));
            dict.len() != original.len() || dict.entries_read().iter().any(differs_at)
        }
        (View::List(list), Some(data::Value::List(original))) => {
            let differs_at = |(place, item): &(usize, Value)| differs(item, original.get(*place));
            list.len() != original.len() || list.items_read().iter().any(differs_at)
        }
        (View::Dict(_) | View::List(_), _) => true,
        (_, original) => to_data(value).ok().as_ref() != original,
    })
}
