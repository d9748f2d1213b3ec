//! `grains`, `pillar` and `opts`.

use std::rc::Rc;
use std::sync::OnceLock;

use anyhow::{Result, anyhow};
use minijinja::Value;
use minijinja::value::Object;

use super::python::{Dict, DictKind, LentMap, Missing, View, contains, from_data, to_data, view};
use super::remembered::{self, ImportQuestion};
use super::run;
use crate::data::{self, Args};

/// `grains`, `pillar` or `opts`, fetched a key at a time: a template that reads only
/// `grains['id']` must not make dom0 start the qube.
#[derive(Debug)]
pub struct Facts {
    name: &'static str,
    /// The entries handed out so far, which the template may have changed.
    fetched: Dict,
    whole: OnceLock<Value>,
}

impl Facts {
    pub const NAMES: [&str; 3] = ["grains", "pillar", "opts"];

    pub fn named(name: &str) -> Option<Value> {
        Some(Value::from_object(Self {
            name: Self::NAMES.into_iter().find(|known| *known == name)?,
            fetched: Dict::empty(DictKind::Plain),
            whole: OnceLock::new(),
        }))
    }

    fn fetch_all(&self) -> Result<Rc<data::Map>> {
        run::current(|run| match self.name {
            "grains" => match run.env.call("grains.items", Args::new())? {
                data::Value::Map(grains) => Ok(grains.into()),
                other => Err(anyhow!("grains.items gave a {}", other.type_name())),
            },
            "pillar" => run.env.pillar(),
            _ => Ok(run.env.opts()),
        })
    }

    /// A mapping that answers for `key` as the whole would.
    pub fn part(&self, key: &Value) -> Result<Value> {
        let (None, Some(name)) = (self.whole.get(), key.as_str()) else {
            return self.whole();
        };
        if self.fetched.get(key)?.is_none() {
            let entry = match self.name {
                "grains" => run::current(|run| run.env.grain(name))?
                    .as_ref()
                    .map(from_data),
                "pillar" => LentMap::of_pillar(&self.fetch_all()?)
                    .entry(&name.into())
                    .transpose(),
                _ => self.fetch_all()?.get(name).map(from_data),
            };
            if let Some(entry) = entry {
                self.fetched.insert(key.clone(), entry?)?;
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
        if let Some(whole) = self.whole.get() {
            return Ok(whole.clone());
        }
        let whole = match self.name {
            "pillar" => Dict::lent(LentMap::of_pillar(&self.fetch_all()?)),
            _ => Dict::from_map(&*self.fetch_all()?, 0)?,
        };
        for (key, value) in self.fetched.entries()? {
            whole.insert(key, value)?;
        }
        Ok(self.whole.get_or_init(|| Value::from_object(whole)).clone())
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
