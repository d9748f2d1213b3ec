//! States as they are declared: by ID, then by module.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use indexmap::IndexMap;

use super::first_entry;
use crate::data::spelling::MOST_SUGGESTIONS;
use crate::data::{Map, Value};
use crate::engine::fault::{Fault, Place, SlsFile};
use crate::map;

#[derive(Default)]
pub struct High {
    pub(super) declarations: IndexMap<String, Declaration, foldhash::fast::RandomState>,
    pub(super) extensions: Vec<(String, Declaration)>,
    pub(super) exclusions: Vec<Value>,
    /// Every SLS that was rendered, also those with no state.
    pub files: Vec<Rc<SlsFile>>,
    /// The names of those that were asked for and do not exist.
    pub missing_files: Vec<String>,
    /// With any of these, nothing may run.
    pub faults: Vec<Fault>,
    /// What Salt passes over in silence, though it is hardly what was meant.
    pub warnings: Vec<Fault>,
    /// The SLS files that were left out because they could not be rendered here.
    pub unjudged: Vec<Fault>,
}

/// All that stands under one ID.
pub(super) struct Declaration {
    pub place: Place,
    pub clauses: Vec<Clause>,
}

/// One module's list under an ID: the function as text, the arguments as mappings.
pub(super) struct Clause {
    pub module: String,
    pub items: Vec<Value>,
    /// Requisites that other states gave to one entry of its `names`.
    pub by_entry: HashMap<String, Vec<Value>>,
    pub place: Place,
}

impl High {
    pub fn is_empty(&self) -> bool {
        self.declarations.is_empty()
    }

    pub fn sls_names(&self) -> HashSet<String> {
        self.files.iter().map(|file| file.name.clone()).collect()
    }

    /// The IDs among which to look for a misspelt one, after this many faults of its kind.
    pub(super) fn suggestible_ids(&self, earlier: usize) -> impl Iterator<Item = &String> {
        let ids = (earlier < MOST_SUGGESTIONS).then(|| self.declarations.keys());
        ids.into_iter().flatten()
    }

    /// Leaves out what an entry of `exclude` names.
    pub fn exclude(&mut self, entries: impl IntoIterator<Item = Value>) {
        self.exclusions.extend(entries);
    }

    /// As `state.show_sls` prints it.
    pub fn to_value(&self) -> Value {
        let mut high: Map = self
            .declarations
            .iter()
            .map(|(id, declaration)| (id, declaration.to_map()))
            .collect();
        if !self.extensions.is_empty() {
            let extension = |(id, declaration): &(String, Declaration)| {
                let mut body = declaration.to_map();
                body.remove("__sls_included_from__");
                map! { id => body }
            };
            high.insert(
                "__extend__",
                self.extensions.iter().map(extension).collect::<Value>(),
            );
        }
        if !self.exclusions.is_empty() {
            high.insert("__exclude__", self.exclusions.clone());
        }
        high.into()
    }
}

impl Declaration {
    pub fn clause(&self, module: &str) -> Option<&Clause> {
        self.clauses.iter().find(|clause| clause.module == module)
    }

    pub fn clause_mut(&mut self, module: &str) -> Option<&mut Clause> {
        self.clauses
            .iter_mut()
            .find(|clause| clause.module == module)
    }

    fn to_map(&self) -> Map {
        let mut body: Map = self
            .clauses
            .iter()
            .map(|clause| (&clause.module, clause.items.clone()))
            .collect();
        body.extend(provenance(&self.place.sls));
        body
    }
}

impl Clause {
    pub fn functions(&self) -> impl Iterator<Item = &str> {
        self.items.iter().filter_map(Value::as_str)
    }

    /// The first entry of each mapping, which is all that Salt's compiler looks at.
    pub fn arguments(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.items.iter().filter_map(first_entry)
    }
}

/// The keys with which Salt says where a state comes from.
pub(super) fn provenance(sls: &SlsFile) -> Map {
    let mut keys = map! { "__sls__" => &sls.name, "__env__" => &sls.saltenv };
    if !sls.included_from.is_empty() {
        keys.insert("__sls_included_from__", sls.included_from.clone());
    }
    keys
}
