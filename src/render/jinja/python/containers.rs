//! Lists and mappings that change in place and are shared between names, as Python's are.
//!
//! No lock is held while another value is looked at, because that value may be the same container.

use std::cell::RefCell;
use std::cmp::Ordering;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::{Result, bail, ensure};
use indexmap::IndexMap;
use minijinja::Value;
use minijinja::value::{DynObject, Enumerator, Object, ObjectRepr};

use super::{View, as_int, defined, to_data, type_name, view};
use crate::data;
use crate::data::limits::MAX_LIST_ITEMS;
use crate::render::jinja::run::spend;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ListKind {
    List,
    Tuple,
    /// One of `groupby`'s tuples.
    Group,
    /// Keeps the order in which items came, where Python's order is arbitrary.
    Set,
    Range {
        start: i64,
        stop: i64,
        step: i64,
    },
    /// `dict_keys` and its like.
    DictView(&'static str),
    /// What `map` and `select` give. It is true even when empty.
    Generator,
}

impl ListKind {
    /// The kind of a slice, sum or repetition.
    pub fn of_a_part(self) -> Self {
        if self.name() == "tuple" {
            Self::Tuple
        } else {
            Self::List
        }
    }

    /// Whether order means nothing, `<` asks for a subset and `-` takes items away.
    pub fn is_set(self) -> bool {
        matches!(self, Self::Set | Self::DictView(_))
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::List => "list",
            Self::Tuple | Self::Group => "tuple",
            Self::Set => "set",
            Self::Range { .. } => "range",
            Self::DictView(name) => name,
            Self::Generator => "generator",
        }
    }
}

pub struct List {
    pub kind: ListKind,
    items: Mutex<Vec<Value>>,
}

impl List {
    #[expect(
        clippy::new_ret_no_self,
        reason = "a list exists only as a shared value"
    )]
    pub fn new(kind: ListKind, items: Vec<Value>) -> Result<Value> {
        Self::make_room(0, items.len())?;
        Ok(Value::from_object(Self {
            kind,
            items: Mutex::new(items),
        }))
    }

    pub fn list(items: Vec<Value>) -> Result<Value> {
        Self::new(ListKind::List, items)
    }

    pub fn tuple(items: Vec<Value>) -> Result<Value> {
        Self::new(ListKind::Tuple, items)
    }

    /// Stops at the limit, however many items there are.
    pub fn collect(
        kind: ListKind,
        items: impl IntoIterator<Item = impl Into<Value>>,
    ) -> Result<Value> {
        Self::new(
            kind,
            items
                .into_iter()
                .take(MAX_LIST_ITEMS + 1)
                .map(Into::into)
                .collect(),
        )
    }

    /// To be called before a list of `length` gains `added` items.
    pub fn make_room(length: usize, added: usize) -> Result<()> {
        ensure!(
            length.saturating_add(added) <= MAX_LIST_ITEMS,
            "a list grows past the limit of {MAX_LIST_ITEMS} items"
        );
        spend(added)
    }

    pub fn lock(&self) -> MutexGuard<'_, Vec<Value>> {
        self.items.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn len(&self) -> usize {
        self.lock().len()
    }

    pub fn get(&self, place: usize) -> Option<Value> {
        self.lock().get(place).cloned()
    }

    pub fn items(&self) -> Result<Vec<Value>> {
        spend(self.len())?;
        Ok(self.lock().clone())
    }

    pub fn extend(&self, items: Vec<Value>) -> Result<()> {
        Self::make_room(self.len(), items.len())?;
        self.lock().extend(items);
        Ok(())
    }
}

impl Object for List {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Seq
    }

    fn get_value(self: &Arc<Self>, place: &Value) -> Option<Value> {
        self.get(place.as_usize()?)
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Iter(Box::new(Cursor {
            list: self.clone(),
            place: 0,
        }))
    }

    fn is_true(self: &Arc<Self>) -> bool {
        self.kind == ListKind::Generator || self.len() > 0
    }

    /// Only `loop.changed()` leaves a comparison to minijinja, which would follow a cycle for ever.
    fn custom_cmp(self: &Arc<Self>, other: &DynObject) -> Option<Ordering> {
        Some(same_or_not(&Value::from_dyn_object(self.clone()), other))
    }

    fn render(self: &Arc<Self>, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, out)
    }
}

fn same_or_not(value: &Value, other: &DynObject) -> Ordering {
    match super::equal(value, &Value::from(other)) {
        Ok(true) => Ordering::Equal,
        _ => Ordering::Less,
    }
}

struct Cursor {
    list: Arc<List>,
    place: usize,
}

impl Iterator for Cursor {
    type Item = Value;

    fn next(&mut self) -> Option<Value> {
        self.list.get(self.place).inspect(|_| self.place += 1)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let left = self.list.len().saturating_sub(self.place);
        (left, Some(left))
    }
}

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
}

impl Dict {
    pub fn empty(kind: DictKind) -> Self {
        Self {
            kind,
            entries: Mutex::default(),
        }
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
        self.entries.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn len(&self) -> usize {
        self.lock().len()
    }

    pub fn get(&self, key: &Value) -> Result<Option<Value>> {
        let key = hashable(key)?;
        Ok(self.lock().get(&key).map(|(_, value)| value.clone()))
    }

    pub fn insert(&self, key: Value, value: Value) -> Result<()> {
        spend(1)?;
        let hashed = hashable(&key)?;
        self.lock()
            .entry(hashed)
            .or_insert((key, Value::UNDEFINED))
            .1 = value;
        Ok(())
    }

    pub fn remove(&self, key: &Value) -> Result<Option<Value>> {
        let key = hashable(key)?;
        spend(self.len() / 64)?;
        Ok(self.lock().shift_remove(&key).map(|(_, value)| value))
    }

    pub fn pop_last(&self) -> Option<(Value, Value)> {
        self.lock().pop().map(|(_, entry)| entry)
    }

    pub fn entries(&self) -> Result<Vec<(Value, Value)>> {
        spend(self.len())?;
        Ok(self.lock().values().cloned().collect())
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
        Enumerator::Values(self.lock().values().map(|(key, _)| key.clone()).collect())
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

// Neither shows its content, which may be the container itself.
impl fmt::Debug for List {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "<{}>", self.kind.name())
    }
}

impl fmt::Debug for Dict {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("<dict>")
    }
}

impl Drop for List {
    fn drop(&mut self) {
        discard(std::mem::take(&mut *self.lock()));
    }
}

impl Drop for Dict {
    fn drop(&mut self) {
        let entries = std::mem::take(&mut *self.lock());
        discard(entries.into_values().map(|(_, value)| value).collect());
    }
}

/// Drops values in a loop instead of by recursion: a template can nest lists a million deep.
pub fn discard(mut values: Vec<Value>) {
    thread_local! {
        static WAITING: RefCell<Option<Vec<Value>>> = const { RefCell::new(None) };
    }
    let is_outermost = WAITING.with_borrow_mut(|waiting| {
        let was_idle = waiting.is_none();
        waiting.get_or_insert_default().append(&mut values);
        was_idle
    });
    if is_outermost {
        while let Some(value) = WAITING.with_borrow_mut(|waiting| waiting.as_mut()?.pop()) {
            drop(value);
        }
        WAITING.set(None);
    }
}
