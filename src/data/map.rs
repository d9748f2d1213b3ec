//! A mapping that keeps insertion order, as Python's does.

use std::ops::Range;
use std::{fmt, iter, vec};

use indexmap::{Equivalent, IndexMap};
use serde::{Deserialize, Serialize};

use super::Value;

/// Most mappings are a state's argument or a few of them, and a search beats hashing those.
const MOST_SEARCHED: usize = 8;

/// Keys are nearly always text, but YAML also allows `1:` and `yes:`.
#[derive(Clone, Default, Deserialize)]
#[serde(from = "(Vec<(Value, Value)>, bool)")]
pub struct Map {
    entries: MapEntries,
    is_ordered: bool,
}

#[derive(Clone)]
enum MapEntries {
    Few(Vec<(Value, Value)>),
    Many(Box<IndexMap<Value, Value, foldhash::fast::RandomState>>),
}

impl Default for MapEntries {
    fn default() -> Self {
        Self::Few(Vec::new())
    }
}

impl PartialEq for Map {
    fn eq(&self, other: &Self) -> bool {
        let is_shared = |(key, value)| other.lookup(key) == Some(value);
        self.len() == other.len() && self.iter().all(is_shared)
    }
}

impl fmt::Debug for Map {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_map().entries(self).finish()
    }
}

impl Serialize for Map {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (Vec::from_iter(self), self.is_ordered).serialize(serializer)
    }
}

impl From<(Vec<(Value, Value)>, bool)> for Map {
    fn from((entries, is_ordered): (Vec<(Value, Value)>, bool)) -> Self {
        Self {
            is_ordered,
            ..Self::from_iter(entries)
        }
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

    pub fn with_capacity(entries: usize) -> Self {
        Self {
            entries: MapEntries::Few(Vec::with_capacity(entries.min(MOST_SEARCHED))),
            is_ordered: false,
        }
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
        match &self.entries {
            MapEntries::Few(few) => few.len(),
            MapEntries::Many(many) => many.len(),
        }
    }

    /// See [`Value::weight`].
    pub fn weight(&self) -> usize {
        self.keys().chain(self.values()).map(Value::weight).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    fn position(&self, key: &Value) -> Option<usize> {
        match (&self.entries, key) {
            (_, Value::Str(text)) => self.position_of_text(text),
            (MapEntries::Few(few), _) => few.iter().position(|(other, _)| key == other),
            (MapEntries::Many(many), _) => many.get_index_of(key),
        }
    }

    fn position_of_text(&self, key: &str) -> Option<usize> {
        match &self.entries {
            // The lengths first: each state is asked for some eighty arguments that it lacks.
            MapEntries::Few(few) => few.iter().position(|(other, _)| {
                matches!(other, Value::Str(text) if text.len() == key.len() && text == key)
            }),
            MapEntries::Many(many) => many.get_index_of(&TextKey(key)),
        }
    }

    fn at(&self, position: usize) -> Option<(&Value, &Value)> {
        match &self.entries {
            MapEntries::Few(few) => few.get(position).map(|(key, value)| (key, value)),
            MapEntries::Many(many) => many.get_index(position),
        }
    }

    fn value_at(&mut self, position: usize) -> &mut Value {
        match &mut self.entries {
            MapEntries::Few(few) => &mut few[position].1,
            MapEntries::Many(many) => &mut many[position],
        }
    }

    /// For a key that is not there yet.
    fn push(&mut self, key: Value, value: Value) {
        match &mut self.entries {
            MapEntries::Few(few) if few.len() < MOST_SEARCHED => {
                few.reserve_exact(usize::from(few.is_empty()));
                few.push((key, value));
            }
            MapEntries::Few(few) => {
                let many = few.drain(..).chain([(key, value)]).collect();
                self.entries = MapEntries::Many(Box::new(many));
            }
            MapEntries::Many(many) => drop(many.insert(key, value)),
        }
    }

    pub fn get(&self, key: &str) -> Option<&Value> {
        Some(self.at(self.position_of_text(key)?)?.1)
    }

    pub fn get_mut(&mut self, key: &str) -> Option<&mut Value> {
        Some(self.value_at(self.position_of_text(key)?))
    }

    /// Like [`Map::get`], for a key of any type.
    pub fn lookup(&self, key: &Value) -> Option<&Value> {
        Some(self.at(self.position(key)?)?.1)
    }

    pub fn lookup_mut(&mut self, key: &Value) -> Option<&mut Value> {
        Some(self.value_at(self.position(key)?))
    }

    pub fn contains(&self, key: &str) -> bool {
        self.get(key).is_some()
    }

    /// A key that is already there keeps its place.
    pub fn insert(&mut self, key: impl Into<Value>, value: impl Into<Value>) -> Option<Value> {
        self.set(key.into(), value.into())
    }

    fn set(&mut self, key: Value, value: Value) -> Option<Value> {
        if let Some(old) = self.lookup_mut(&key) {
            return Some(std::mem::replace(old, value));
        }
        self.push(key, value);
        None
    }

    /// Gives the key back if it is already there.
    pub fn insert_new(&mut self, key: Value, value: Value) -> Result<(), Value> {
        if self.position(&key).is_some() {
            return Err(key);
        }
        self.push(key, value);
        Ok(())
    }

    pub fn entry(&mut self, key: impl Into<Value>) -> MapSlot<'_> {
        MapSlot(self, key.into())
    }

    pub fn remove(&mut self, key: &str) -> Option<Value> {
        let position = self.position_of_text(key)?;
        match &mut self.entries {
            MapEntries::Few(few) => Some(few.remove(position).1),
            MapEntries::Many(many) => Some(many.shift_remove_index(position)?.1),
        }
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&Value, &mut Value) -> bool) {
        let keep: &mut dyn FnMut(&Value, &mut Value) -> bool = &mut keep;
        match &mut self.entries {
            MapEntries::Few(few) => few.retain_mut(|(key, value)| keep(key, value)),
            MapEntries::Many(many) => many.retain(keep),
        }
    }

    pub fn iter(&self) -> MapIter<'_> {
        MapIter(self, 0..self.len())
    }

    pub fn keys(&self) -> MapHalves<'_> {
        self.iter().map(|(key, _)| key)
    }

    pub fn values(&self) -> MapHalves<'_> {
        self.iter().map(|(_, value)| value)
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        let (few, many) = match &mut self.entries {
            MapEntries::Few(few) => (&mut few[..], None),
            MapEntries::Many(many) => (&mut [][..], Some(many.values_mut())),
        };
        (few.iter_mut().map(|(_, value)| value)).chain(many.into_iter().flatten())
    }
}

/// A key, which may be there or not.
pub struct MapSlot<'a>(&'a mut Map, Value);

impl<'a> MapSlot<'a> {
    pub fn or_default(self) -> &'a mut Value {
        self.or_insert(Value::Null)
    }

    pub fn or_insert(self, value: Value) -> &'a mut Value {
        self.or_insert_with(|| value)
    }

    pub fn or_insert_with(self, value: impl FnOnce() -> Value) -> &'a mut Value {
        let Self(map, key) = self;
        let position = map.position(&key).unwrap_or_else(|| {
            map.push(key, value());
            map.len() - 1
        });
        map.value_at(position)
    }
}

#[derive(Clone)]
pub struct MapIter<'a>(&'a Map, Range<usize>);

pub type MapHalves<'a> = iter::Map<MapIter<'a>, fn((&'a Value, &'a Value)) -> &'a Value>;

impl<'a> Iterator for MapIter<'a> {
    type Item = (&'a Value, &'a Value);

    fn next(&mut self) -> Option<Self::Item> {
        self.0.at(self.1.next()?)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.1.size_hint()
    }
}

impl DoubleEndedIterator for MapIter<'_> {
    fn next_back(&mut self) -> Option<Self::Item> {
        self.0.at(self.1.next_back()?)
    }
}

impl ExactSizeIterator for MapIter<'_> {}

impl<K: Into<Value>, V: Into<Value>> Extend<(K, V)> for Map {
    fn extend<I: IntoIterator<Item = (K, V)>>(&mut self, entries: I) {
        for (key, value) in entries {
            self.insert(key, value);
        }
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
    type IntoIter = vec::IntoIter<(Value, Value)>;

    fn into_iter(self) -> Self::IntoIter {
        match self.entries {
            MapEntries::Few(few) => few.into_iter(),
            MapEntries::Many(many) => Vec::from_iter(*many).into_iter(),
        }
    }
}

impl<'a> IntoIterator for &'a Map {
    type Item = (&'a Value, &'a Value);
    type IntoIter = MapIter<'a>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `IndexMap` is the model, on both sides of the size at which a map begins to hash.
    #[test]
    fn it_behaves_as_an_index_map_at_every_size() {
        let mut dice = fastrand::Rng::with_seed(7);
        for keys in (2..4 * MOST_SEARCHED).cycle().take(200) {
            let (mut map, mut model) = (Map::ordered(), IndexMap::<Value, Value>::new());
            for step in 0..60 {
                let (name, value) = (dice.usize(..keys).to_string(), Value::from(step));
                let key = Value::from(&name);
                match dice.u8(..6) {
                    0 => assert_eq!(map.remove(&name), model.shift_remove(&key)),
                    1 => assert_eq!(map.get(&name), model.get(&key)),
                    2 => assert_eq!(
                        map.entry(&key).or_insert(value.clone()),
                        model.entry(key).or_insert(value)
                    ),
                    _ => assert_eq!(map.insert(&key, &value), model.insert(key, value)),
                }
            }
            let sent: Map = postcard::from_bytes(&postcard::to_stdvec(&map).unwrap()).unwrap();
            assert!(sent.is_ordered() && sent.iter().eq(&model));
            assert_eq!(map, model.into_iter().rev().collect());
        }
    }
}
