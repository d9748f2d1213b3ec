//! Mappings that change in place and are shared between names, as Python's are.
//!
//! No lock is held while another value is looked at, because that value may be the same mapping.

use std::cmp::Ordering;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard};

use anyhow::{Result, bail};
use indexmap::IndexMap;
use minijinja::Value;
use minijinja::value::{DynObject, Enumerator, Object};

use super::containers::{locked, same_or_not};
use super::convert::key_from_data;
use super::{LentMap, List, View, as_int, defined, discard, to_data, type_name, view};
use crate::data;
use crate::render::jinja::explain::to_engine;
use crate::render::jinja::run::spend;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DictKind {
    Plain,
    /// See [`data::Map::ordered`].
    Ordered,
    Namespace,
    /// See [`crate::render::Returns::Status`].
    Status,
}

/// By the key as plain data: the key as the template gave it, and the value.
type DictEntries = IndexMap<data::Value, (Value, Value), foldhash::fast::RandomState>;

pub struct Dict {
    pub kind: DictKind,
    entries: Mutex<DictEntries>,
    /// Until all of it is needed. `entries` then has only those that were asked for.
    lent: Mutex<Option<LentMap>>,
}

impl Dict {
    pub fn empty(kind: DictKind) -> Self {
        Self {
            kind,
            entries: Mutex::default(),
            lent: Mutex::default(),
        }
    }

    pub fn lent(lent: LentMap) -> Self {
        let dict = Self::empty(match lent.map().is_ordered() {
            true => DictKind::Ordered,
            false => DictKind::Plain,
        });
        *dict.lender() = Some(lent);
        dict
    }

    fn lender(&self) -> MutexGuard<'_, Option<LentMap>> {
        locked(&self.lent)
    }

    /// Copies the entries that are still lent. The template may have changed the others.
    fn complete(&self) -> Result<MutexGuard<'_, DictEntries>> {
        let lent = self.lender().take();
        if let Some(lent) = lent {
            let mut asked_for = std::mem::take(&mut *self.lock());
            for key in lent.map().keys() {
                let value = match asked_for.swap_remove(key) {
                    Some((_, value)) => Some(value),
                    None => lent.entry(key)?,
                };
                self.insert(key_from_data(key)?, value.unwrap_or_default())?;
            }
        }
        Ok(self.lock())
    }

    #[expect(
        clippy::new_ret_no_self,
        reason = "a mapping is nearly always a shared value"
    )]
    pub fn new(
        kind: DictKind,
        entries: impl IntoIterator<Item = (impl Into<Value>, Value)>,
    ) -> Result<Value> {
        let dict = Self::empty(kind);
        for (key, value) in entries {
            dict.insert(key.into(), value)?;
        }
        Ok(Value::from_object(dict))
    }

    pub fn of(entries: impl IntoIterator<Item = (impl Into<Value>, Value)>) -> Result<Value> {
        Self::new(DictKind::Plain, entries)
    }

    fn lock(&self) -> MutexGuard<'_, DictEntries> {
        locked(&self.entries)
    }

    pub fn len(&self) -> usize {
        let lent = self.lender().as_ref().map(|lent| lent.map().len());
        lent.unwrap_or_else(|| self.lock().len())
    }

    pub fn get(&self, key: &Value) -> Result<Option<Value>> {
        let hashed = hashable(key)?;
        let own = |entries: MutexGuard<DictEntries>| Some(entries.get(&hashed)?.1.clone());
        if let Some(value) = own(self.lock()) {
            return Ok(Some(value));
        }
        let lent = self.lender().as_ref().map(|lent| lent.entry(&hashed));
        Ok(match lent.transpose()? {
            Some(Some(value)) => {
                self.lock().insert(hashed, (key.clone(), value.clone()));
                Some(value)
            }
            // The data may have it as another kind of number.
            Some(None) if hashed.as_str().is_none() => own(self.complete()?),
            _ => None,
        })
    }

    pub fn insert(&self, key: Value, value: Value) -> Result<()> {
        spend(1)?;
        let hashed = hashable(&key)?;
        self.complete()?
            .entry(hashed)
            .or_insert((key, Value::UNDEFINED))
            .1 = value;
        Ok(())
    }

    pub fn remove(&self, key: &Value) -> Result<Option<Value>> {
        let key = hashable(key)?;
        spend(self.len() / 64)?;
        Ok(self.complete()?.shift_remove(&key).map(|(_, value)| value))
    }

    pub fn pop_last(&self) -> Result<Option<(Value, Value)>> {
        Ok(self.complete()?.pop().map(|(_, entry)| entry))
    }

    pub fn entries(&self) -> Result<Vec<(Value, Value)>> {
        spend(self.len())?;
        Ok(self.complete()?.values().cloned().collect())
    }

    /// Without those that are still lent, and so unchanged.
    pub fn entries_read(&self) -> Vec<(data::Value, Value)> {
        let entries = self.lock();
        let by_data = entries
            .iter()
            .map(|(key, (_, value))| (key.clone(), value.clone()));
        by_data.collect()
    }

    pub fn values(&self) -> Result<Vec<Value>> {
        Ok(self
            .entries()?
            .into_iter()
            .map(|(_, value)| value)
            .collect())
    }

    /// Each entry as a tuple.
    pub fn pairs(&self) -> Result<Vec<Value>> {
        self.entries()?
            .into_iter()
            .map(|(key, value)| List::tuple(vec![key, value]))
            .collect()
    }

    /// For a status: whether the call succeeded.
    pub fn has_passed(&self) -> bool {
        self.get(&"retcode".into())
            .ok()
            .flatten()
            .is_none_or(|retcode| as_int(&retcode) == Some(0))
    }
}

/// Equal keys give equal data: `1`, `1.0` and `True` are one key.
pub fn hashable(key: &Value) -> Result<data::Value> {
    match view(defined(key)?) {
        View::Bool(flag) => Ok(i64::from(flag).into()),
        View::Float(number) if number == (number as i64) as f64 => Ok((number as i64).into()),
        View::List(list) if list.kind.name() == "tuple" => to_data(key),
        View::List(_) | View::Dict(_) => bail!("unhashable type: '{}'", type_name(key)),
        _ => to_data(key),
    }
}

impl Object for Dict {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        self.get(key).ok()?
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Values(match self.complete() {
            Ok(entries) => entries.values().map(|(key, _)| key.clone()).collect(),
            Err(error) => vec![to_engine(error).into()],
        })
    }

    fn is_true(self: &Arc<Self>) -> bool {
        match self.kind {
            DictKind::Namespace => true,
            DictKind::Status => self.has_passed(),
            DictKind::Plain | DictKind::Ordered => self.len() > 0,
        }
    }

    fn custom_cmp(self: &Arc<Self>, other: &DynObject) -> Option<Ordering> {
        Some(same_or_not(&Value::from_dyn_object(self.clone()), other))
    }

    fn render(self: &Arc<Self>, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, out)
    }
}

// It does not show its content, which may be the mapping itself.
impl fmt::Debug for Dict {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("<dict>")
    }
}

impl Drop for Dict {
    fn drop(&mut self) {
        let entries = std::mem::take(&mut *self.lock());
        discard(entries.into_values().map(|(_, value)| value).collect());
    }
}
