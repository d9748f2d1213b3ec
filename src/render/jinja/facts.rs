//! `grains`, `pillar` and `opts`.

use std::fmt;
use std::rc::Rc;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use anyhow::{Result, anyhow};
use indexmap::{IndexMap, IndexSet};
use minijinja::Value;
use minijinja::value::Object;

use super::fact_edits::{self, ChangedFacts};
use super::python::{Dict, DictKind, LentMap, Missing, View, contains, from_data, to_data, view};
use super::remembered::{self, ImportQuestion};
use super::run;
use crate::data::{self, Args};

/// `grains`, `pillar` or `opts`, fetched a key at a time: a template that reads only
/// `grains['id']` must not make dom0 start the qube.
pub struct Facts {
    name: &'static str,
    /// The entries handed out so far, which the template may have changed.
    fetched: Dict,
    /// Where each entry came from, if not from the data beside `whole`.
    origins: Mutex<IndexMap<data::Value, LentMap>>,
    whole: OnceLock<(Value, LentMap)>,
}

impl Facts {
    pub const NAMES: [&str; 3] = ["grains", "pillar", "opts"];

    pub fn named(name: &str) -> Option<Value> {
        Some(Value::from_object(Self {
            name: Self::NAMES.into_iter().find(|known| *known == name)?,
            fetched: Dict::empty(DictKind::Plain),
            origins: Mutex::default(),
            whole: OnceLock::new(),
        }))
    }

    fn fetch_all(&self) -> Result<LentMap> {
        let lent = |map| LentMap::new(Arc::new(map));
        run::current(|run| match self.name {
            "grains" => match run.env.call("grains.items", Args::new())? {
                data::Value::Map(grains) => Ok(lent(grains)),
                other => Err(anyhow!("grains.items gave a {}", other.type_name())),
            },
            "pillar" => Ok(LentMap::of_pillar(&run.env.pillar()?)),
            _ => Ok(lent(Rc::unwrap_or_clone(run.env.opts()))),
        })
    }

    /// A mapping that has the entry, if there is one.
    fn fetch(&self, name: &str) -> Result<LentMap> {
        if let Some(edited) = fact_edits::edited(self.name, &name.into())? {
            return Ok(edited);
        }
        let entry = match self.name {
            "pillar" => return self.fetch_all(),
            "grains" => run::current(|run| run.env.grain(name))?,
            _ => run::current(|run| run.env.opts()).get(name).cloned(),
        };
        let alone = data::Map::from_iter(entry.map(|entry| (name, entry)));
        Ok(LentMap::new(Arc::new(alone)))
    }

    fn origins(&self) -> MutexGuard<'_, IndexMap<data::Value, LentMap>> {
        self.origins.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// What the template has changed.
    pub fn edits(&self) -> ChangedFacts {
        let (origins, whole) = (self.origins(), self.whole.get());
        let dict = whole.and_then(|(whole, _)| whole.downcast_object_ref());
        let (dict, all) = (dict.unwrap_or(&self.fetched), whole.map(|(_, all)| all));
        let (mut edits, read) = (ChangedFacts::new(), dict.entries_read());
        let is_complete = read.len() == dict.len();
        let mut gone = IndexSet::new();
        if let Some(all) = all.filter(|_| is_complete) {
            gone.extend(all.map().keys().chain(origins.keys()));
        }
        for (key, value) in read {
            gone.swap_remove(&key);
            let origin = origins.get(&key).or(all);
            if fact_edits::differs(&value, origin.and_then(|it| it.map().lookup(&key))) {
                // Salt would keep even a list that holds itself, which no later file could use.
                if let Ok(value) = run::free_of_charge(|| to_data(&value)) {
                    edits.push(((self.name, key), Some(value)));
                }
            }
        }
        edits.extend(gone.into_iter().map(|key| ((self.name, key.clone()), None)));
        edits
    }

    /// A mapping that answers for `key` as the whole would.
    pub fn part(&self, key: &Value) -> Result<Value> {
        let (None, Some(name)) = (self.whole.get(), key.as_str()) else {
            return self.whole();
        };
        if self.fetched.get(key)?.is_none() {
            let origin = self.fetch(name)?;
            if let Some(entry) = origin.entry(&name.into())? {
                self.fetched.insert(key.clone(), entry)?;
                self.origins().insert(name.into(), origin);
            }
        }
        let entry = self.fetched.get(key)?;
        match as_scalar(entry.as_ref()) {
            Some(scalar) => {
                remembered::note(|| ImportQuestion::Fact(self.name, name.to_owned(), scalar))
            }
            None => remembered::spoil(),
        }
        Dict::of(entry.map(|entry| (key.clone(), entry)))
    }

    /// The entry, or that there is none; `None` if it is one that a template can change.
    pub fn scalar(&self, name: &str) -> Result<Option<Option<data::Value>>> {
        let (key, part) = (Value::from(name), self.part(&name.into())?);
        let entry = part
            .downcast_object_ref::<Dict>()
            .map(|part| part.get(&key));
        Ok(as_scalar(entry.transpose()?.flatten().as_ref()))
    }

    /// What stands for a grain of Salt's that this machine cannot have.
    pub fn lacking(&self, key: &Value) -> Result<Option<Value>> {
        let name = key.as_str().filter(|_| self.name == "grains");
        let why = name.and_then(|name| run::current(|run| run.env.why_no_grain(name)));
        Ok(match why {
            Some(why) if !contains(&self.part(key)?, key)? => Some(Missing::because(format!(
                "grains['{key}'] is undefined: {why}"
            ))),
            _ => None,
        })
    }

    pub fn whole(&self) -> Result<Value> {
        remembered::spoil();
        if let Some((whole, _)) = self.whole.get() {
            return Ok(whole.clone());
        }
        let all = self.fetch_all()?;
        let whole = Dict::lent(all.clone());
        for key in fact_edits::keys_of(self.name) {
            let Some(origin) = fact_edits::edited(self.name, &key)? else {
                continue;
            };
            match origin.entry(&key)? {
                Some(value) => whole.insert(from_data(&key)?, value)?,
                None => drop(whole.remove(&from_data(&key)?)?),
            }
            self.origins().insert(key, origin);
        }
        for (key, value) in self.fetched.entries()? {
            whole.insert(key, value)?;
        }
        let (whole, _) = self.whole.get_or_init(|| (Value::from_object(whole), all));
        Ok(whole.clone())
    }

    /// The template may have given the name to something else, which is returned as it is.
    pub fn whole_if_facts(value: &Value) -> Result<Value> {
        value
            .downcast_object_ref()
            .map_or_else(|| Ok(value.clone()), Self::whole)
    }
}

fn as_scalar(entry: Option<&Value>) -> Option<Option<data::Value>> {
    match entry.map(view) {
        Some(View::List(_) | View::Dict(_) | View::Missing(_) | View::Other) => None,
        _ => entry.map(to_data).transpose().ok(),
    }
}

impl Object for Facts {}

impl fmt::Debug for Facts {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.name)
    }
}
