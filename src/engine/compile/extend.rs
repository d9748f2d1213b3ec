//! `extend` and `exclude`: one SLS changing or removing the states of another.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};

use super::first_entry;
use super::high::{Clause, High};
use crate::data::Value;
use crate::engine::fault::Place;
use crate::engine::keywords;
use crate::system::glob;

/// Finds a state as `extend` and the `_in` requisites do: by ID, else by the value of any argument.
#[derive(Default)]
pub(super) struct Finder {
    by_argument: OnceCell<HashMap<(String, String), Vec<usize>>>,
}

impl Finder {
    /// Positions among the declarations.
    pub fn find(&self, high: &High, module: &str, name: &str) -> Vec<usize> {
        match high.declarations.get_full(name) {
            Some((index, _, declaration)) if declaration.clause(module).is_some() => vec![index],
            _ => {
                let by_argument = self.by_argument.get_or_init(|| index_arguments(high));
                by_argument
                    .get(&(module.to_owned(), name.to_owned()))
                    .cloned()
                    .unwrap_or_default()
            }
        }
    }

    /// The one state that is to be extended; anything else is a fault at `place`.
    pub fn find_one(
        &self,
        high: &mut High,
        module: &str,
        name: &str,
        place: &Place,
    ) -> Option<usize> {
        if let [index] = self.find(high, module, name)[..] {
            return Some(index);
        }
        let (saltenv, sls) = (&place.sls.saltenv, &place.sls.name);
        let fault = place.lacking(name, format!(
            "Cannot extend ID '{name}' in '{saltenv}:{sls}'. It is not part of the high state.\n\
             This is likely due to a missing include statement or an incorrectly typed ID.\n\
             Ensure that a state with an ID of '{name}' is available\n\
             in environment '{saltenv}' and to SLS '{sls}'"
        ));
        let candidates = high.suggestible_ids(high.faults.len());
        let fault = fault.suggesting(name, candidates);
        high.faults.push(fault);
        None
    }
}

fn index_arguments(high: &High) -> HashMap<(String, String), Vec<usize>> {
    let mut index: HashMap<_, Vec<usize>> = HashMap::new();
    for (position, declaration) in high.declarations.values().enumerate() {
        for clause in &declaration.clauses {
            for value in clause.arguments().filter_map(|(_, value)| value.as_str()) {
                index
                    .entry((clause.module.clone(), value.to_owned()))
                    .or_default()
                    .push(position);
            }
        }
    }
    index
}

pub(super) fn apply_extensions(high: &mut High) {
    let finder = Finder::default();
    let excluded = Exclusions::of(high);
    for (id, extension) in std::mem::take(&mut high.extensions) {
        let Some(first) = extension.clauses.first() else {
            continue;
        };
        let target = high
            .declarations
            .get_index_of(&id)
            .or_else(|| finder.find_one(high, &first.module, &id, &extension.place));
        let Some(target) = target.filter(|_| !excluded.names_sls(&extension.place.sls.name)) else {
            continue;
        };
        let declaration = &mut high.declarations[target];
        for clause in extension.clauses {
            match declaration.clause_mut(&clause.module) {
                Some(existing) => clause
                    .items
                    .into_iter()
                    .for_each(|item| merge(existing, item)),
                None => declaration.clauses.push(clause),
            }
        }
    }
}

/// Requisites add up; a function or any other argument replaces the one that is there.
pub(super) fn merge(clause: &mut Clause, item: Value) {
    let mut is_merged = false;
    let addition = first_entry(&item);
    for existing in &mut clause.items {
        let existing_key = first_entry(existing).map(|(key, _)| key);
        let is_same = match addition {
            Some((key, _)) => {
                existing_key == Some(key) || (key, existing_key) == ("name", Some("names"))
            }
            None => item.as_str().is_some() && existing.as_str().is_some(),
        };
        if !is_same {
            continue;
        }
        is_merged = true;
        if let Some((key, Value::List(more))) = addition
            && keywords::is_requisite(key)
            && let Value::Map(argument) = existing
            && let Some(Value::List(entries)) = argument.get_mut(key)
        {
            entries.extend_from_slice(more);
        } else {
            existing.clone_from(&item);
        }
    }
    if !is_merged {
        clause.items.push(item);
    }
}

#[derive(Default)]
pub(super) struct Exclusions {
    sls_patterns: Vec<String>,
    ids: HashSet<String>,
}

impl Exclusions {
    pub fn of(high: &High) -> Self {
        let mut exclusions = Self::default();
        for entry in &high.exclusions {
            match first_entry(entry).unwrap_or(("sls", entry)) {
                ("sls", Value::Str(pattern)) => exclusions.sls_patterns.push(pattern.clone()),
                ("id", Value::Str(id)) => drop(exclusions.ids.insert(id.clone())),
                _ => {}
            }
        }
        exclusions
    }

    /// Only an SLS that is excluded by its very name loses its say over other states.
    pub fn names_sls(&self, sls: &str) -> bool {
        self.sls_patterns.iter().any(|pattern| pattern == sls)
    }
}

pub(super) fn apply_exclusions(high: &mut High) {
    if high.exclusions.is_empty() {
        return;
    }
    let excluded = Exclusions::of(high);
    high.exclusions.clear();
    high.declarations.retain(|id, declaration| {
        let sls = &declaration.place.sls.name;
        !excluded.ids.contains(id)
            && !excluded
                .sls_patterns
                .iter()
                .any(|pattern| glob::matches(pattern, sls))
    });
}
