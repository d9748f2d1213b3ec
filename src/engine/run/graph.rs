//! Which states each requisite names.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};

use crate::data::Value;
use crate::engine::compile::{Low, first_entry};
use crate::engine::fault::Fault;
use crate::engine::keywords;
use crate::system::glob;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Require,
    RequireAny,
    Watch,
    WatchAny,
    Prereq,
    OnFail,
    OnFailAny,
    OnFailAll,
    OnChanges,
    OnChangesAny,
    /// The other side of a `prereq`: that state goes first.
    Prerequired,
}

/// In the order in which Salt runs what a state depends on.
const KINDS: [(&str, Kind); 11] = [
    ("require", Kind::Require),
    ("require_any", Kind::RequireAny),
    ("watch", Kind::Watch),
    ("watch_any", Kind::WatchAny),
    ("prereq", Kind::Prereq),
    ("onfail", Kind::OnFail),
    ("onfail_any", Kind::OnFailAny),
    ("onfail_all", Kind::OnFailAll),
    ("onchanges", Kind::OnChanges),
    ("onchanges_any", Kind::OnChangesAny),
    ("prerequired", Kind::Prerequired),
];

/// For a state that has no reaction to `watch`, it is a `require` and comes right after those.
const KINDS_WITHOUT_REACTION: [(&str, Kind); 4] = [
    ("require", Kind::Require),
    ("watch", Kind::Require),
    ("require_any", Kind::RequireAny),
    ("watch_any", Kind::RequireAny),
];

#[derive(Clone, Copy)]
pub struct Edge {
    pub kind: Kind,
    pub group: usize,
}

/// A requisite that names no state.
pub struct Dangling {
    pub key: &'static str,
    pub module: String,
    pub name: String,
}

#[derive(Default)]
pub struct Requisites {
    pub edges: Vec<Edge>,
    pub dangling: Vec<Dangling>,
}

/// A requisite is resolved to a *group* of states, shared by all that write the same one. So a
/// thousand states that require an SLS of a thousand make a thousand edges, not a million.
pub struct Graph {
    /// By state.
    pub requisites: Vec<Requisites>,
    pub groups: Vec<Vec<usize>>,
}

impl Graph {
    pub fn new(
        states: &[Low],
        sls_names: &HashSet<String>,
        reacts_to_watch: impl Fn(&Low) -> bool,
    ) -> Self {
        let mut resolver = Resolver {
            index: Index::new(states),
            sls_names,
            known: HashMap::new(),
            groups: Vec::new(),
        };
        let requisites = states
            .iter()
            .map(|low| resolver.requisites_of(low, &reacts_to_watch))
            .collect();
        Self {
            requisites,
            groups: resolver.groups,
        }
    }
}

/// The states by what they can be called.
pub struct Index<'a> {
    states: &'a [Low],
    by_id_or_name: OnceCell<HashMap<&'a str, Vec<usize>>>,
    by_sls: OnceCell<HashMap<&'a str, Vec<usize>>>,
}

impl<'a> Index<'a> {
    pub fn new(states: &'a [Low]) -> Self {
        Self {
            states,
            by_id_or_name: OnceCell::new(),
            by_sls: OnceCell::new(),
        }
    }

    fn build<I: Iterator<Item = &'a str>>(
        &self,
        keys: impl Fn(&'a Low) -> I,
    ) -> HashMap<&'a str, Vec<usize>> {
        let mut index: HashMap<_, Vec<usize>> = HashMap::new();
        for (position, low) in self.states.iter().enumerate() {
            for key in keys(low) {
                let positions = index.entry(key).or_default();
                if positions.last() != Some(&position) {
                    positions.push(position);
                }
            }
        }
        index
    }

    /// The states with exactly this ID or name. The module `id` stands for any.
    pub fn called(&self, module: &str, name: &str) -> Vec<usize> {
        let named = self
            .by_id_or_name
            .get_or_init(|| self.build(id_and_name))
            .get(name)
            .into_iter()
            .flatten();
        named
            .copied()
            .filter(|&position| is_of(&self.states[position], module))
            .collect()
    }

    /// An SLS stands also for what was first included through it.
    fn in_sls(&self, sls: &str) -> Vec<usize> {
        let lineage = |low: &'a Low| {
            std::iter::once(&low.sls.name)
                .chain(&low.sls.included_from)
                .map(String::as_str)
        };
        self.by_sls
            .get_or_init(|| self.build(lineage))
            .get(sls)
            .cloned()
            .unwrap_or_default()
    }

    fn matching(&self, module: &str, pattern: &str) -> Vec<usize> {
        let scan = |is_match: &dyn Fn(&Low) -> bool| {
            (0..self.states.len())
                .filter(|&at| is_match(&self.states[at]))
                .collect()
        };
        match (module, glob::has_wildcard(pattern)) {
            ("sls", false) => self.in_sls(pattern),
            ("sls", true) => scan(&|low| glob::matches(pattern, &low.sls.name)),
            (_, false) => self.called(module, pattern),
            (_, true) => scan(&|low| {
                is_of(low, module) && id_and_name(low).any(|name| glob::matches(pattern, name))
            }),
        }
    }
}

fn id_and_name(low: &Low) -> impl Iterator<Item = &str> {
    std::iter::once(low.id.as_str()).chain(low.name.as_str())
}

fn is_of(low: &Low, module: &str) -> bool {
    module == "id" || low.module == module
}

/// The module and the name in each entry of a requisite; a bare name has the module `id`.
pub fn entries<'a>(
    low: &'a Low,
    key: &str,
) -> impl Iterator<Item = (&'a str, &'a Value)> + use<'a> {
    let entries = low.arguments.get(key).map(Value::one_or_many);
    entries
        .into_iter()
        .flatten()
        .map(|entry| first_entry(entry).unwrap_or(("id", entry)))
        .map(|(module, name)| (module.split('.').next().unwrap_or(module), name))
        .filter(|(_, name)| !name.is_null())
}

struct Resolver<'a> {
    index: Index<'a>,
    sls_names: &'a HashSet<String>,
    known: HashMap<(&'a str, &'a str), Option<usize>>,
    groups: Vec<Vec<usize>>,
}

impl<'a> Resolver<'a> {
    fn requisites_of(
        &mut self,
        low: &'a Low,
        reacts_to_watch: impl Fn(&Low) -> bool,
    ) -> Requisites {
        let mut requisites = Requisites::default();
        if !low
            .arguments
            .keys()
            .filter_map(Value::as_str)
            .any(keywords::is_requisite)
        {
            return requisites;
        }
        let (waiting, others) = KINDS.split_at(KINDS_WITHOUT_REACTION.len());
        let waiting = if reacts_to_watch(low) {
            waiting
        } else {
            &KINDS_WITHOUT_REACTION
        };
        for &(key, kind) in waiting.iter().chain(others) {
            for (module, name) in entries(low, key) {
                match name.as_str().and_then(|name| self.group(module, name)) {
                    Some(group) => requisites.edges.push(Edge { kind, group }),
                    None => requisites.dangling.push(Dangling {
                        key,
                        module: module.to_owned(),
                        name: name.to_string(),
                    }),
                }
            }
        }
        requisites
    }

    fn group(&mut self, module: &'a str, name: &'a str) -> Option<usize> {
        *self.known.entry((module, name)).or_insert_with(|| {
            let members = self.index.matching(module, name);
            // An SLS that rendered to nothing can still be required.
            let is_empty_sls =
                || module == "sls" && self.sls_names.iter().any(|sls| glob::matches(name, sls));
            (!members.is_empty() || is_empty_sls()).then(|| {
                self.groups.push(members);
                self.groups.len() - 1
            })
        })
    }
}

impl Dangling {
    /// A fault at the requisite's line, with what may have been meant.
    pub fn fault(
        &self,
        message: String,
        low: &Low,
        states: &[Low],
        sls_names: &HashSet<String>,
    ) -> Fault {
        /// Searching takes a pass over the states for each requisite.
        const MOST_STATES_SEARCHED: usize = 5_000;
        let mut fault = low.place.lacking(&self.name, message);
        if self.module == "sls" {
            let mut names: Vec<_> = sls_names.iter().collect();
            names.sort();
            return fault.suggesting(&self.name, names);
        }
        let states = &states[..states.len().min(MOST_STATES_SEARCHED)];
        if let Some(other) = states
            .iter()
            .find(|other| id_and_name(other).any(|name| name == self.name))
        {
            fault.message = format!(
                "{}\nDid you mean '{}: {}'?",
                fault.message.trim_end(),
                other.module,
                self.name
            );
            return fault;
        }
        fault.suggesting(
            &self.name,
            states
                .iter()
                .filter(|other| is_of(other, &self.module))
                .flat_map(id_and_name),
        )
    }
}

/// `a needs b needs a`, cut short if it is long.
pub fn describe_cycle(states: &[Low], cycle: impl Iterator<Item = usize>) -> String {
    const MOST_SHOWN: usize = 12;
    let mut ids: Vec<_> = cycle
        .take(MOST_SHOWN + 1)
        .map(|state| states[state].id.as_str())
        .collect();
    if ids.len() > MOST_SHOWN {
        ids[MOST_SHOWN] = "...";
    }
    ids.join(" needs ")
}
