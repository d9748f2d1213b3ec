//! Lists that change in place and are shared between names, as Python's are.
//!
//! No lock is held while another value is looked at, because that value may be the same container.

use std::cell::RefCell;
use std::cmp::Ordering;
use std::collections::hash_map::{Entry, HashMap};
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::{Result, ensure};
use minijinja::Value;
use minijinja::value::{DynObject, Enumerator, Object, ObjectRepr};

use super::lent::LentList;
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

/// With the items that were asked for, by position.
type LentItems = (LentList, HashMap<usize, Value>);

pub struct List {
    pub kind: ListKind,
    items: Mutex<Vec<Value>>,
    /// Until all of it is needed. `items` is empty till then.
    lent: Mutex<Option<Box<LentItems>>>,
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
            lent: Mutex::default(),
        }))
    }

    pub fn lent(lent: LentList) -> Value {
        Value::from_object(Self {
            kind: ListKind::List,
            items: Mutex::default(),
            lent: Mutex::new(Some(Box::new((lent, HashMap::new())))),
        })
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

    /// Copies the items that are still lent. The template may have changed the others.
    pub fn lock(&self) -> MutexGuard<'_, Vec<Value>> {
        let mut items = locked(&self.items);
        if let Some((lent, mut asked_for)) = locked(&self.lent).take().map(|lent| *lent) {
            // The next step fails if this was too much.
            let _ = spend(lent.items().len());
            let item = |place| asked_for.remove(&place).or_else(|| lent.item(place));
            *items = (0..lent.items().len()).filter_map(item).collect();
        }
        items
    }

    pub fn len(&self) -> usize {
        let lent = locked(&self.lent).as_ref().map(|lent| lent.0.items().len());
        lent.unwrap_or_else(|| self.lock().len())
    }

    pub fn get(&self, place: usize) -> Option<Value> {
        if let Some((lent, asked_for)) = locked(&self.lent).as_deref_mut() {
            return Some(match asked_for.entry(place) {
                Entry::Occupied(known) => known.get().clone(),
                Entry::Vacant(free) => free.insert(lent.item(place)?).clone(),
            });
        }
        self.lock().get(place).cloned()
    }

    /// With their places, and without those that are still lent, and so unchanged.
    pub fn items_read(&self) -> Vec<(usize, Value)> {
        let asked_for = locked(&self.lent).as_ref().map(|lent| lent.1.clone());
        match asked_for {
            Some(asked_for) => asked_for.into_iter().collect(),
            None => self.lock().iter().cloned().enumerate().collect(),
        }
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

pub(super) fn same_or_not(value: &Value, other: &DynObject) -> Ordering {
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

// It does not show its content, which may be the list itself.
impl fmt::Debug for List {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "<{}>", self.kind.name())
    }
}

impl Drop for List {
    fn drop(&mut self) {
        let mut items = std::mem::take(&mut *locked(&self.items));
        let lent = locked(&self.lent).take();
        items.extend(lent.into_iter().flat_map(|lent| lent.1.into_values()));
        discard(items);
    }
}

pub(super) fn locked<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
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
