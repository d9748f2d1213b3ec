//! Which states each requisite names.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use super::index::Index;
use crate::data::Value;
use crate::engine::compile::{Low, first_entry};
use crate::engine::keywords;
use crate::system::glob;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RequisiteKind {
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
const KINDS: [(&str, RequisiteKind); 11] = [
    ("require", RequisiteKind::Require),
    ("require_any", RequisiteKind::RequireAny),
    ("watch", RequisiteKind::Watch),
    ("watch_any", RequisiteKind::WatchAny),
    ("prereq", RequisiteKind::Prereq),
    ("onfail", RequisiteKind::OnFail),
    ("onfail_any", RequisiteKind::OnFailAny),
    ("onfail_all", RequisiteKind::OnFailAll),
    ("onchanges", RequisiteKind::OnChanges),
    ("onchanges_any", RequisiteKind::OnChangesAny),
    ("prerequired", RequisiteKind::Prerequired),
];

/// For a state that has no reaction to `watch`, it is a `require` and comes right after those.
const KINDS_WITHOUT_REACTION: [(&str, RequisiteKind); 4] = [
    ("require", RequisiteKind::Require),
    ("watch", RequisiteKind::Require),
    ("require_any", RequisiteKind::RequireAny),
    ("watch_any", RequisiteKind::RequireAny),
];

#[derive(Clone, Copy)]
pub struct Edge {
    pub kind: RequisiteKind,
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
pub struct RequisiteGraph {
    /// By state.
    pub requisites: Vec<Rc<Requisites>>,
    pub groups: Vec<Vec<usize>>,
}

impl RequisiteGraph {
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
        let mut shared = HashMap::new();
        let of_state = |low| {
            let low: &Low = low;
            if Rc::strong_count(&low.arguments) == 1 {
                return Rc::new(resolver.requisites_of(low, &reacts_to_watch));
            }
            let of_names = shared.entry(Rc::as_ptr(&low.arguments)).or_insert_with(|| {
                let requisites = resolver.requisites_of(low, &reacts_to_watch);
                Rc::new(resolver.joined(requisites))
            });
            Rc::clone(of_names)
        };
        let requisites = states.iter().map(of_state).collect();
        Self {
            requisites,
            groups: resolver.groups,
        }
    }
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

    /// One edge of each kind, so that each of many `names` need not walk a long list.
    fn joined(&mut self, requisites: Requisites) -> Requisites {
        let join = |edges: &[Edge]| {
            let members = edges.iter().flat_map(|edge| &self.groups[edge.group]);
            self.groups.push(members.copied().collect());
            Edge {
                kind: edges[0].kind,
                group: self.groups.len() - 1,
            }
        };
        let of_one_kind = requisites
            .edges
            .chunk_by(|left, right| left.kind == right.kind);
        Requisites {
            edges: of_one_kind.map(join).collect(),
            dangling: requisites.dangling,
        }
    }

    fn group(&mut self, module: &'a str, name: &'a str) -> Option<usize> {
        *self.known.entry((module, name)).or_insert_with(|| {
            let members = self.index.matching(module, name);
            // An SLS that rendered to nothing can still be required.
            let was_rendered = || match glob::has_wildcard(name) {
                true => self.sls_names.iter().any(|sls| glob::matches(name, sls)),
                false => self.sls_names.contains(name),
            };
            (!members.is_empty() || module == "sls" && was_rendered()).then(|| {
                self.groups.push(members);
                self.groups.len() - 1
            })
        })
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
