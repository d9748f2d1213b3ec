//! A mapping that keeps insertion order, as Python's does.

use indexmap::{Equivalent, IndexMap};
use serde::{Deserialize, Serialize};

use super::Value;

type MapEntries = IndexMap<Value, Value, foldhash::fast::RandomState>;

/// Keys are nearly always text, but YAML also allows `1:` and `yes:`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Map {
    /// Boxed to keep `Value` small.
    entries: Box<MapEntries>,
    is_ordered: bool,
}

impl PartialEq for Map {
    fn eq(&self, other: &Self) -> bool {
        self.entries == other.entries
    }
}

/// Builds a [`Map`]: `map! { "old" => 1, "new" => "two" }`.
#[macro_export]
macro_rules! map {
    () => { $crate::data::Map::new() };
    ($($key:expr => $value:expr),+ $(,)?) => {{
        let mut map = $crate::data::Map::new();
        $(map.insert($key, $value);)+
        map
    }};
}

#[derive(Hash)]
struct TextKey<'a>(&'a str);

impl Equivalent<Value> for TextKey<'_> {
    fn equivalent(&self, key: &Value) -> bool {
        key.as_str() == Some(self.0)
    }
}

impl Map {
    pub fn new() -> Self {
        Self::default()
    }

    /// Python's `OrderedDict`, which is what an SLS or pillar file yields. Every map keeps its
    /// order, but Salt sorts the others when it writes them as YAML or as nested output.
    pub fn ordered() -> Self {
        Self {
            is_ordered: true,
            ..Self::default()
        }
    }

    pub fn is_ordered(&self) -> bool {
        self.is_ordered
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// See [`Value::weight`].
    pub fn weight(&self) -> usize {
        self.keys().chain(self.values()).map(Value::weight).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn get(&self, key: &str) -> Option<&Value> {
        self.entries.get(&TextKey(key))
    }

    pub fn get_mut(&mut self, key: &str) -> Option<&mut Value> {
        self.entries.get_mut(&TextKey(key))
    }

    /// Like [`Map::get`], for a key of any type.
    pub fn lookup(&self, key: &Value) -> Option<&Value> {
        self.entries.get(key)
    }

    pub fn contains(&self, key: &str) -> bool {
        self.get(key).is_some()
    }

    /// A key that is already there keeps its place.
    pub fn insert(&mut self, key: impl Into<Value>, value: impl Into<Value>) -> Option<Value> {
        self.entries.insert(key.into(), value.into())
    }

    pub fn entry(&mut self, key: impl Into<Value>) -> indexmap::map::Entry<'_, Value, Value> {
        self.entries.entry(key.into())
    }

    pub fn remove(&mut self, key: &str) -> Option<Value> {
        self.entries.shift_remove(&TextKey(key))
    }

    pub fn retain(&mut self, keep: impl FnMut(&Value, &mut Value) -> bool) {
        self.entries.retain(keep);
    }

    pub fn iter(&self) -> indexmap::map::Iter<'_, Value, Value> {
        self.entries.iter()
    }

    pub fn keys(&self) -> indexmap::map::Keys<'_, Value, Value> {
        self.entries.keys()
    }

    pub fn values(&self) -> indexmap::map::Values<'_, Value, Value> {
        self.entries.values()
    }

    pub fn values_mut(&mut self) -> indexmap::map::ValuesMut<'_, Value, Value> {
        self.entries.values_mut()
    }
}

impl<K: Into<Value>, V: Into<Value>> Extend<(K, V)> for Map {
    fn extend<I: IntoIterator<Item = (K, V)>>(&mut self, entries: I) {
        let entries = entries.into_iter();
        self.entries
            .extend(entries.map(|(key, value)| (key.into(), value.into())));
    }
}

impl<K: Into<Value>, V: Into<Value>> FromIterator<(K, V)> for Map {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(entries: I) -> Self {
        let mut map = Self::new();
        map.extend(entries);
        map
    }
}

impl IntoIterator for Map {
    type Item = (Value, Value);
    type IntoIter = indexmap::map::IntoIter<Value, Value>;

    fn into_iter(self) -> Self::IntoIter {
        self.entries.into_iter()
    }
}

impl<'a> IntoIterator for &'a Map {
    type Item = (&'a Value, &'a Value);
    type IntoIter = indexmap::map::Iter<'a, Value, Value>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}
