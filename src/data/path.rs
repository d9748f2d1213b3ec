//! Salt's `a:b:0` paths into nested data.

use super::args::parse_word;
use super::{Map, Value};

/// Salt's `traverse_dict_and_list`.
pub fn traverse<'a>(root: &'a Map, path: &str, delimiter: &str) -> Option<&'a Value> {
    if delimiter.is_empty() {
        return entry(root, path);
    }
    let mut keys = path.split(delimiter);
    let first = entry(root, keys.next()?)?;
    keys.try_fold(first, step)
}

/// One step of a path: a key, an index, or a key of one of a list's mappings.
pub fn step<'a>(value: &'a Value, key: &str) -> Option<&'a Value> {
    match value {
        Value::Map(map) => entry(map, key),
        Value::List(items) => {
            let mut maps = items.iter().filter_map(Value::as_map);
            let Ok(index) = key.trim().parse::<i64>() else {
                return maps.find_map(|map| map.get(key));
            };
            let from_start = if index < 0 {
                index + items.len() as i64
            } else {
                index
            };
            maps.find_map(|map| map.lookup(&Value::Int(index)))
                .or_else(|| items.get(usize::try_from(from_start).ok()?))
        }
        _ => None,
    }
}

/// A path is text, but it also finds the keys that YAML read as numbers or booleans.
fn entry<'a>(map: &'a Map, key: &str) -> Option<&'a Value> {
    map.get(key).or_else(|| map.lookup(&parse_word(key)))
}
