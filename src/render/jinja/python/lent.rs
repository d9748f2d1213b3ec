//! Mappings of plain data that a template sees without copying more of them than it reads.

use std::cell::RefCell;
use std::rc::{Rc, Weak};
use std::sync::Arc;

use anyhow::Result;
use minijinja::Value;

use super::{Dict, from_data};
use crate::data::{self, Map};

/// A mapping inside data that many renderings share.
#[derive(Clone)]
pub struct LentMap {
    root: Arc<Map>,
    path: Vec<data::Value>,
}

impl LentMap {
    pub fn new(root: Arc<Map>) -> Self {
        let path = Vec::new();
        Self { root, path }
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
        self.path.iter().fold(&self.root, |map, key| {
            // `inner` has seen that each step is a mapping.
            map.lookup(key).and_then(data::Value::as_map).unwrap_or(map)
        })
    }

    /// The entry, if it is a mapping.
    pub fn inner(&self, key: &data::Value) -> Option<Self> {
        self.map().lookup(key)?.as_map()?;
        let mut inner = self.clone();
        inner.path.push(key.clone());
        Some(inner)
    }

    /// A template's own copy of an entry.
    pub fn entry(&self, key: &data::Value) -> Result<Option<Value>> {
        match self.inner(key) {
            Some(inner) => Ok(Some(inner.into_value())),
            None => self.map().lookup(key).map(from_data).transpose(),
        }
    }

    pub fn into_value(self) -> Value {
        Value::from_object(Dict::lent(self))
    }
}
