//! Plain data that a template sees without copying more of it than it reads.

use std::cell::RefCell;
use std::rc::{Rc, Weak};
use std::sync::Arc;

use anyhow::Result;
use minijinja::Value;

use super::{Dict, List, from_data};
use crate::data::{self, Map};
use crate::render::jinja::explain::to_engine;

/// A place inside data that many renderings share.
#[derive(Clone)]
struct SharedPlace {
    root: Arc<Map>,
    /// Keys, and positions in lists.
    path: Vec<data::Value>,
}

#[derive(Clone)]
pub struct LentMap(SharedPlace);

pub struct LentList(SharedPlace);

impl SharedPlace {
    /// `None` for the root.
    fn data(&self) -> Option<&data::Value> {
        let (first, rest) = self.path.split_first()?;
        (rest.iter()).try_fold(self.root.lookup(first)?, |at, step| match at {
            data::Value::List(items) => items.get(step.as_int()? as usize),
            _ => at.as_map()?.lookup(step),
        })
    }

    fn below(&self, step: data::Value) -> Self {
        let mut below = self.clone();
        below.path.push(step);
        below
    }

    /// A template's own copy of `found`, which is at `step`.
    fn lend(&self, step: data::Value, found: &data::Value) -> Result<Value> {
        match found {
            data::Value::Map(_) => Ok(LentMap(self.below(step)).into_value()),
            data::Value::List(_) => Ok(List::lent(LentList(self.below(step)))),
            scalar => from_data(scalar),
        }
    }
}

impl LentMap {
    pub fn new(root: Arc<Map>) -> Self {
        let path = Vec::new();
        Self(SharedPlace { root, path })
    }

    /// The engine's values must be `Send`, so this takes one copy for all that ask for the same pillar.
    pub fn of_pillar(pillar: &Rc<Map>) -> Self {
        thread_local! {
            static LATEST: RefCell<(Weak<Map>, Arc<Map>)> = RefCell::default();
        }
        LATEST.with_borrow_mut(|(original, copy)| {
            if !original.ptr_eq(&Rc::downgrade(pillar)) {
                (*original, *copy) = (Rc::downgrade(pillar), Arc::new(Map::clone(pillar)));
            }
            Self::new(copy.clone())
        })
    }

    pub fn map(&self) -> &Map {
        (self.0.data().and_then(data::Value::as_map)).unwrap_or(&self.0.root)
    }

    /// The entry, if it is a mapping.
    pub fn inner(&self, key: &data::Value) -> Option<Self> {
        self.map().lookup(key)?.as_map()?;
        Some(Self(self.0.below(key.clone())))
    }

    pub fn entry(&self, key: &data::Value) -> Result<Option<Value>> {
        let found = self.map().lookup(key);
        (found.map(|found| self.0.lend(key.clone(), found))).transpose()
    }

    pub fn into_value(self) -> Value {
        Value::from_object(Dict::lent(self))
    }
}

impl LentList {
    pub fn items(&self) -> &[data::Value] {
        (self.0.data().and_then(data::Value::as_list)).unwrap_or_default()
    }

    /// Past the limit on a template's work it is an invalid value, which fails the rendering.
    pub fn item(&self, place: usize) -> Option<Value> {
        let item = self.0.lend(place.into(), self.items().get(place)?);
        Some(item.unwrap_or_else(|error| to_engine(error).into()))
    }
}
