//! The arguments that change other states: the `_in` requisites, `prereq` and `use`.

use std::cell::OnceCell;
use std::collections::HashMap;

use indexmap::IndexMap;

use super::extend::{self, Exclusions, Finder};
use super::first_entry;
use super::high::{Clause, Declaration, High};
use crate::data::Value;
use crate::engine::fault::{Fault, Place};
use crate::map;
use crate::system::glob;

pub(super) const REWRITTEN: [&str; 8] = [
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

/// A state, and the one entry of its `names` if that is what was named.
type Referent<'a> = (Reference<'a>, Option<&'a str>);

/// An argument to be merged into a state.
struct RequisiteAddition {
    module: String,
    name: String,
    entry: Option<String>,
    item: Value,
    asked_at: Place,
}

/// `positions` are those of the declarations that have such an argument.
pub(super) fn apply(high: &mut High, positions: &[usize]) {
    let mut planner = Planner {
        high,
        finder: Finder::default(),
        by_sls: OnceCell::new(),
        by_name: OnceCell::new(),
        by_any_name: OnceCell::new(),
        additions: Vec::new(),
        faults: Vec::new(),
        warnings: Vec::new(),
    };
    planner.plan(positions);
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
            match addition.entry {
                Some(entry) => clause
                    .by_entry
                    .entry(entry)
                    .or_default()
                    .push(addition.item),
                None => extend::merge(clause, addition.item),
            }
        }
    }
}

/// Works out every addition before any is made, so that `use` is not inherited in turn.
struct Planner<'a> {
    high: &'a High,
    finder: Finder,
    by_sls: OnceCell<IndexMap<&'a str, Vec<Reference<'a>>>>,
    by_name: OnceCell<HashMap<&'a str, Reference<'a>>>,
    by_any_name: OnceCell<IndexMap<&'a str, Vec<Referent<'a>>>>,
    additions: Vec<RequisiteAddition>,
    faults: Vec<Fault>,
    warnings: Vec<Fault>,
}

fn clauses(high: &High) -> impl Iterator<Item = (&str, &Clause)> {
    high.declarations.iter().flat_map(clauses_of)
}

fn clauses_of<'a>(
    (id, declaration): (&'a String, &'a Declaration),
) -> impl Iterator<Item = (&'a str, &'a Clause)> {
    (declaration.clauses.iter()).map(move |clause| (id.as_str(), clause))
}

fn called<T: Clone>(index: &IndexMap<&str, Vec<T>>, pattern: &str) -> Vec<T> {
    if !glob::has_wildcard(pattern) {
        return index.get(pattern).cloned().unwrap_or_default();
    }
    let matching = index
        .iter()
        .filter(|(name, _)| glob::matches(pattern, name));
    matching.flat_map(|(_, states)| states.clone()).collect()
}

impl<'a> Planner<'a> {
    fn plan(&mut self, positions: &[usize]) {
        let excluded = Exclusions::of(self.high);
        let declarations = &self.high.declarations;
        let chosen = positions
            .iter()
            .filter_map(|&at| declarations.get_index(at));
        for (id, clause) in chosen.flat_map(clauses_of) {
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

    fn references(&mut self, key: &str, value: &'a Value, place: &Place) -> Vec<Referent<'a>> {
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
                (Some("sls"), Some(sls)) => {
                    references.extend(
                        self.states_of_sls(sls)
                            .into_iter()
                            .map(|state| (state, None)),
                    );
                }
                (Some(module), Some(name)) if let Some((meant, _)) = module.split_once('.') => {
                    self.faults.push(refusal(format!(
                        "Invalid requisite in {key}: {module} for {name}, in SLS '{}'. \
                         Requisites must not contain dots, did you mean '{meant}'?",
                        place.sls.name
                    )));
                }
                (Some(module), Some(name)) => {
                    let is_plain = self.finder.find(self.high, module, name).len() == 1;
                    let found = if is_plain {
                        Vec::new()
                    } else {
                        self.matching(module, name)
                    };
                    // One that names nothing is refused when it is to be extended.
                    references.extend(found.is_empty().then_some(((module, name), None)));
                    references.extend(found);
                }
                (None, Some(name)) => {
                    let plain = self.state_called(name).map(|state| vec![(state, None)]);
                    let found = plain.unwrap_or_else(|| self.matching("id", name));
                    // A `prereq` that names nothing fails its state when it runs.
                    if found.is_empty() && key != "prereq" {
                        self.warn_of_no_match(key, name, place);
                    }
                    references.extend(found);
                }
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

    fn states_of_sls(&self, sls: &str) -> Vec<Reference<'a>> {
        let by_sls = self.by_sls.get_or_init(|| {
            let mut by_sls: IndexMap<_, Vec<_>> = IndexMap::new();
            for (id, clause) in clauses(self.high) {
                by_sls
                    .entry(clause.place.sls.name.as_str())
                    .or_default()
                    .push((clause.module.as_str(), id));
            }
            by_sls
        });
        called(by_sls, sls)
    }

    /// The forms that `require` takes and Salt's `_in` requisites do not: `id:`, a glob, an entry of
    /// `names`, and a name that several states have.
    fn matching(&self, module: &str, pattern: &str) -> Vec<Referent<'a>> {
        let by_any_name = self.by_any_name.get_or_init(|| {
            let mut index: IndexMap<_, Vec<_>> = IndexMap::new();
            for (id, clause) in clauses(self.high) {
                let state = (clause.module.as_str(), id);
                index.entry(id).or_default().push((state, None));
                for (key, value) in clause
                    .arguments()
                    .filter(|(key, _)| matches!(*key, "name" | "names"))
                {
                    let name_of =
                        |entry| first_entry(entry).map(|(name, _)| name).or(entry.as_str());
                    for name in value.one_or_many().iter().filter_map(name_of) {
                        let entry = (key == "names").then_some(name);
                        index.entry(name).or_default().push((state, entry));
                    }
                }
            }
            index
        });
        let mut found = called(by_any_name, pattern);
        found.retain(|((other, _), _)| module == "id" || *other == module);
        found.dedup();
        found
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

    fn link(&mut self, key: &str, id: &str, clause: &Clause, (other, entry): Referent) {
        let (own, place) = ((clause.module.as_str(), id), &clause.place);
        if let Some(requisite) = key.strip_suffix("_in").filter(|_| key != "use_in") {
            self.add_requisite((other, entry), requisite, own, place);
            if key == "prereq_in" {
                let other = (other.0, entry.unwrap_or(other.1));
                self.add_requisite((own, None), "prerequired", other, place);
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
                "prereq" => {
                    self.add_requisite(((module, other_id), entry), "prerequired", own, place)
                }
                "use" => self.inherit(id, clause, other_clause),
                _ => self.inherit(other_id, other_clause, clause),
            }
        }
    }

    fn add(&mut self, ((module, name), entry): Referent, item: Value, place: &Place) {
        self.additions.push(RequisiteAddition {
            module: module.to_owned(),
            name: name.to_owned(),
            entry: entry.map(str::to_owned),
            item,
            asked_at: place.clone(),
        });
    }

    fn add_requisite(
        &mut self,
        state: Referent,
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
                self.add(((&heir.module, heir_id), None), item.clone(), &heir.place);
            }
        }
    }
}
