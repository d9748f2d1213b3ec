//! What the `pillar` and `grains` functions have in common.

use anyhow::{Result, bail};

use crate::data::{Map, Value, merge, path};
use crate::system::glob;

/// The top-level key that a path starts with.
pub fn first_key(path: &Value, delimiter: &str) -> String {
    match path {
        Value::List(keys) => keys.first().map(Value::to_string).unwrap_or_default(),
        Value::Str(path) if !delimiter.is_empty() => path.split(delimiter).take(1).collect(),
        other => other.to_string(),
    }
}

/// The value at a path, which is text such as `a:b` or a list of keys.
pub fn find<'a>(data: &'a Map, key: &Value, delimiter: &str) -> Option<&'a Value> {
    match key {
        Value::List(keys) => {
            let (first, rest) = keys.split_first()?;
            let step = |at, key: &Value| path::step(at, &key.to_string());
            rest.iter().try_fold(data.lookup(first)?, step)
        }
        Value::Str(path) => path::traverse(data, path, delimiter),
        other => data.lookup(other),
    }
}

/// The choice for the value that `data` has at `key`. `default` and `base` name other choices.
pub fn choose(
    data: &Map,
    key: &Value,
    choices: &Map,
    default: Option<&Value>,
    base: Option<&Value>,
) -> Result<Value> {
    let choice_for = |value: &Value| {
        let value = value.to_string();
        let fits = |key: String| key == value || glob::matches(&key, &value);
        let (_, choice) = choices.iter().find(|(key, _)| fits(key.to_string()))?;
        Some(choice).filter(|choice| !choice.is_null())
    };
    let values = find(data, key, ":").map_or(&[][..], |found| {
        found.as_list().unwrap_or(std::slice::from_ref(found))
    });
    let usual = Value::from("default");
    let fallback = || choices.lookup(default.unwrap_or(&usual));
    let chosen = Value::from(values.iter().find_map(choice_for).or_else(fallback));

    let base = base.and_then(|name| choices.lookup(name));
    Ok(match (base.cloned(), chosen) {
        (Some(base), Value::Null) => base,
        (Some(Value::Map(mut base)), Value::Map(chosen)) => {
            merge::update(&mut base, chosen, false);
            base.into()
        }
        (Some(Value::Map(_)), _) => {
            bail!("filter_by default and look-up values must both be dictionaries.")
        }
        (_, chosen) => chosen,
    })
}

/// Lays the `merge` argument of a `filter_by` over what it chose.
pub fn overlay(chosen: Value, merge: Option<&Value>, joins_lists: bool) -> Result<Value> {
    match (chosen, merge.filter(|merge| merge.is_true())) {
        (chosen, None) => Ok(chosen),
        (Value::Null, Some(merge @ Value::Map(_))) => Ok(merge.clone()),
        (Value::Map(mut chosen), Some(Value::Map(overlay))) => {
            merge::update(&mut chosen, overlay.clone(), joins_lists);
            Ok(chosen.into())
        }
        (chosen, Some(Value::Map(_))) => {
            bail!("filter_by cannot merge into a {}", chosen.type_name())
        }
        _ => bail!("filter_by merge argument must be a dictionary."),
    }
}
