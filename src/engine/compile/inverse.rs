//! The arguments that change other states: the `_in` requisites, `prereq` and `use`.

use std::cell::OnceCell;
use std::collections::HashMap;

use super::extend::{self, Exclusions, Finder};
use super::first_entry;
use super::high::{Clause, High};
use crate::data::Value;
use crate::engine::fault::{Fault, Place};
use crate::map;

const REWRITTEN: [&str; 8] = [
    "require_in",
    "watch_in",
    "onfail_in",
    "onchanges_in",
    "use",
    "use_in",
    "prereq",
    "prereq_in",
];
/// What `use` leaves behind, besides the above.
const NOT_INHERITED: [&str; 7] = [
    "name",
    "names",
    "require",
    "watch",
    "onfail",
    "onfail_stop",
    "onchanges",
];

/// Each state that has `require_in: sls:` is written into every state of that SLS.
const MOST_ADDITIONS: usize = 500_000;

/// A state, by its module and its ID or name.
type Reference<'a> = (&'a str, &'a str);

/// An argument to be merged into a state.
struct Addition {
    module: String,
    name: String,
    item: Value,
    asked_at: Place,
}

pub(super) fn apply(high: &mut High) {
    let mut planner = Planner {
        high,
        finder: Finder::default(),
        by_sls: OnceCell::new(),
        by_name: OnceCell::new(),
        additions: Vec::new(),
        faults: Vec::new(),
        warnings: Vec::new(),
    };
    planner.plan();
    let Planner {
        finder,
        additions,
        faults,
        warnings,
        ..
    } = planner;
    high.faults.extend(faults);
    high.warnings.extend(warnings);
    for addition in additions {
        if let Some(target) =
            finder.find_one(high, &addition.module, &addition.name, &addition.asked_at)
            && let Some(clause) = high.declarations[target].clause_mut(&addition.module)
        {
            extend::merge(clause, addition.item);
        }
    }
}

/// Works out every addition before any is made, so that `use` is not inherited in turn.
struct Planner<'a> {
    high: &'a High,
    finder: Finder,
    by_sls: OnceCell<HashMap<&'a str, Vec<Reference<'a>>>>,
    by_name: OnceCell<HashMap<&'a str, Reference<'a>>>,
    additions: Vec<Addition>,
    faults: Vec<Fault>,
    warnings: Vec<Fault>,
}

fn clauses(high: &High) -> impl Iterator<Item = (&str, &Clause)> {
    high.declarations.iter().flat_map(|(id, declaration)| {
        declaration
            .clauses
            .iter()
            .map(move |clause| (id.as_str(), clause))
    })
}

impl<'a> Planner<'a> {
    fn plan(&mut self) {
        let excluded = Exclusions::of(self.high);
        for (id, clause) in clauses(self.high) {
            for (key, value) in clause
                .arguments()
                .filter(|(key, _)| REWRITTEN.contains(key))
            {
                if !key.starts_with("use") && excluded.names_sls(&clause.place.sls.name) {
                    continue;
                }
                for other in self.references(key, value, &clause.place) {
                    self.link(key, id, clause, other);
                }
                if self.additions.len() > MOST_ADDITIONS {
                    self.additions.clear();
                    return self.faults.push(clause.place.mentioning(key).fault(format!(
                        "The _in requisites, prereq and use make more than the limit of {MOST_ADDITIONS} links"
                    )));
                }
            }
        }
    }

    fn references(&mut self, key: &str, value: &'a Value, place: &Place) -> Vec<Reference<'a>> {
        let entries: Vec<(Option<&str>, &Value)> = match value {
            Value::Map(entries) => entries
                .iter()
                .map(|(module, name)| (module.as_str(), name))
                .collect(),
            Value::List(entries) => entries
                .iter()
                .map(|entry| {
                    first_entry(entry).map_or((None, entry), |(module, name)| (Some(module), name))
                })
                .collect(),
            _ => {
                self.warnings.push(
                    place
                        .mentioning(key)
                        .fault(format!("'{key}' is ignored, because it is not a list")),
                );
                Vec::new()
            }
        };
        let mut references = Vec::new();
        for (module, name) in entries {
            let refusal = |message| place.mentioning(key).fault(message);
            match (module, name.as_str()) {
                (_, None) => self.faults.push(refusal(format!(
                    "Illegal requisite \"{name}\", please check your syntax."
                ))),
                (Some("sls"), Some(sls)) => references.extend_from_slice(self.states_of_sls(sls)),
                (Some(module), Some(name)) => match module.split_once('.') {
                    Some((meant, _)) => self.faults.push(refusal(format!(
                        "Invalid requisite in {key}: {module} for {name}, in SLS '{}'. \
                         Requisites must not contain dots, did you mean '{meant}'?",
                        place.sls.name
                    ))),
                    None => references.push((module, name)),
                },
                (None, Some(name)) => match self.state_called(name) {
                    Some(reference) => references.push(reference),
                    // A `prereq` that names nothing fails its state when it runs.
                    None if key == "prereq" => {}
                    None => self.warn_of_no_match(key, name, place),
                },
            }
        }
        references
    }

    fn warn_of_no_match(&mut self, key: &str, name: &str, place: &Place) {
        let warning = place.mentioning(name).fault(format!(
            "'{key}: {name}' is ignored, because there is no such state"
        ));
        let candidates = self.high.suggestible_ids(self.warnings.len());
        self.warnings.push(warning.suggesting(name, candidates));
    }

    fn states_of_sls(&self, sls: &str) -> &[Reference<'a>] {
        let by_sls = self.by_sls.get_or_init(|| {
            let mut by_sls: HashMap<_, Vec<_>> = HashMap::new();
            for (id, clause) in clauses(self.high) {
                by_sls
                    .entry(clause.place.sls.name.as_str())
                    .or_default()
                    .push((clause.module.as_str(), id));
            }
            by_sls
        });
        by_sls.get(sls).map_or(&[], Vec::as_slice)
    }

    /// The first state under an ID, else the first with that `name`.
    fn state_called(&self, name: &'a str) -> Option<Reference<'a>> {
        if let Some(declaration) = self.high.declarations.get(name) {
            return Some((&declaration.clauses.first()?.module, name));
        }
        let by_name = self.by_name.get_or_init(|| {
            let mut by_name = HashMap::new();
            for (id, clause) in clauses(self.high) {
                for name in clause
                    .items
                    .iter()
                    .filter_map(|item| item.get("name")?.as_str())
                {
                    by_name.entry(name).or_insert((clause.module.as_str(), id));
                }
            }
            by_name
        });
        by_name.get(name).copied()
    }

    fn link(&mut self, key: &str, id: &str, clause: &Clause, other: Reference) {
        let (own, place) = ((clause.module.as_str(), id), &clause.place);
        if let Some(requisite) = key.strip_suffix("_in").filter(|_| key != "use_in") {
            self.add_requisite(other, requisite, own, place);
            if key == "prereq_in" {
                self.add_requisite(own, "prerequired", other, place);
            }
            return;
        }
        let (high, (module, name)) = (self.high, other);
        let found = self.finder.find(high, module, name);
        if found.is_empty() && key != "prereq" {
            self.warn_of_no_match(key, name, place);
        }
        for (other_id, declaration) in found
            .into_iter()
            .filter_map(|index| high.declarations.get_index(index))
        {
            let Some(other_clause) = declaration.clause(module) else {
                continue;
            };
            match key {
                "prereq" => self.add_requisite((module, other_id), "prerequired", own, place),
                "use" => self.inherit(id, clause, other_clause),
                _ => self.inherit(other_id, other_clause, clause),
            }
        }
    }

    fn add(&mut self, (module, name): Reference, item: Value, place: &Place) {
        self.additions.push(Addition {
            module: module.to_owned(),
            name: name.to_owned(),
            item,
            asked_at: place.clone(),
        });
    }

    fn add_requisite(
        &mut self,
        state: Reference,
        requisite: &str,
        (module, name): Reference,
        place: &Place,
    ) {
        self.add(
            state,
            map! { requisite => vec![map! { module => name }] }.into(),
            place,
        );
    }

    fn inherit(&mut self, heir_id: &str, heir: &Clause, donor: &Clause) {
        for item in donor
            .items
            .iter()
            .filter(|item| item.as_map().is_some_and(|entries| entries.len() == 1))
        {
            let is_inherited = first_entry(item).is_some_and(|(key, _)| {
                !REWRITTEN.contains(&key)
                    && !NOT_INHERITED.contains(&key)
                    && !heir.arguments().any(|(own, _)| own == key)
            });
            if is_inherited {
                self.add((&heir.module, heir_id), item.clone(), &heir.place);
            }
        }
    }
}
