//! Python's equality, order and membership.

use std::collections::HashSet;

use anyhow::{Result, bail};
use minijinja::Value;

use super::dict::hashable;
use super::{
    Dict, List, View, as_float, as_int, deeper, defined, require_text, text_bytes, type_name, view,
};
use crate::render::jinja::facts::Facts;
use crate::render::jinja::run::{spend, spend_on_text};

/// Python's `is`.
pub fn is_same(left: &Value, right: &Value) -> bool {
    minijinja::tests::is_sameas(left, right)
}

pub fn equal(left: &Value, right: &Value) -> Result<bool> {
    equal_at(left, right, 0)
}

fn equal_at(left: &Value, right: &Value, depth: usize) -> Result<bool> {
    spend_on_text(text_bytes(left).min(text_bytes(right)))?;
    Ok(match (view(defined(left)?), view(defined(right)?)) {
        (View::Text(left), View::Text(right)) => left == right,
        (View::Int(left), View::Int(right)) => left == right,
        (View::Bytes(left), View::Bytes(right)) => left == right,
        (View::None, View::None) | (View::Missing(_), View::Missing(_)) => true,
        (View::List(_) | View::Dict(_) | View::Other, _) if is_same(left, right) => true,
        (View::List(left), View::List(right)) => lists_equal(left, right, deeper(depth)?)?,
        (View::Dict(left), View::Dict(right)) => dicts_equal(left, right, deeper(depth)?)?,
        _ => as_float(left).is_some_and(|left| Some(left) == as_float(right)),
    })
}

fn lists_equal(left: &List, right: &List, depth: usize) -> Result<bool> {
    if left.kind.is_set() && right.kind.is_set() {
        return Ok(left.len() == right.len() && is_subset(left, right, depth)?);
    }
    if left.kind.name() != right.kind.name() || left.len() != right.len() {
        return Ok(false);
    }
    for (item, other) in left.items()?.iter().zip(right.items()?) {
        if !equal_at(item, &other, depth)? {
            return Ok(false);
        }
    }
    Ok(true)
}

fn is_subset(part: &List, whole: &List, depth: usize) -> Result<bool> {
    for item in part.items()? {
        if whole.position_at(&item, depth)?.is_none() {
            return Ok(false);
        }
    }
    Ok(true)
}

fn dicts_equal(left: &Dict, right: &Dict, depth: usize) -> Result<bool> {
    for (key, value) in left.entries()? {
        match right.get(&key)? {
            Some(other) if equal_at(&value, &other, depth)? => {}
            _ => return Ok(false),
        }
    }
    Ok(left.len() == right.len())
}

impl List {
    pub fn position(&self, wanted: &Value) -> Result<Option<usize>> {
        self.position_at(wanted, 0)
    }

    fn position_at(&self, wanted: &Value, depth: usize) -> Result<Option<usize>> {
        for (place, item) in (0..).map_while(|place| self.get(place)).enumerate() {
            if equal_at(&item, wanted, depth)? {
                return spend(place).map(|()| Some(place));
            }
        }
        spend(self.len()).map(|()| None)
    }
}

/// Python's `wanted in container`.
pub fn contains(container: &Value, wanted: &Value) -> Result<bool> {
    if let Some(facts) = container.downcast_object_ref::<Facts>() {
        return contains(&facts.part(wanted)?, wanted);
    }
    Ok(match view(defined(container)?) {
        View::Missing(_) => false,
        View::Text(text) => text.contains(require_text(wanted, "'in <string>'")?),
        View::List(list) => list.position(wanted)?.is_some(),
        View::Dict(dict) => dict.get(wanted)?.is_some(),
        View::Other => {
            let found = container.get_item(wanted)?;
            !found.is_undefined() && !matches!(view(&found), View::Missing(_))
        }
        _ => bail!(
            "argument of type '{}' is not iterable",
            type_name(container)
        ),
    })
}

pub fn is_less(left: &Value, right: &Value) -> Result<bool> {
    is_less_at(left, right, 0)
}

fn is_less_at(left: &Value, right: &Value, depth: usize) -> Result<bool> {
    match (view(defined(left)?), view(defined(right)?)) {
        (View::Text(left), View::Text(right)) => return Ok(left < right),
        (View::Bytes(left), View::Bytes(right)) => return Ok(left < right),
        (View::List(left), View::List(right)) if left.kind.is_set() && right.kind.is_set() => {
            return Ok(left.len() < right.len() && is_subset(left, right, deeper(depth)?)?);
        }
        (View::List(left), View::List(right)) if left.kind.name() == right.kind.name() => {
            let depth = deeper(depth)?;
            for (item, other) in left.items()?.iter().zip(&right.items()?) {
                if !equal_at(item, other, depth)? {
                    return is_less_at(item, other, depth);
                }
            }
            return Ok(left.len() < right.len());
        }
        _ => {}
    }
    match (
        as_int(left).zip(as_int(right)),
        as_float(left).zip(as_float(right)),
    ) {
        (Some((left, right)), _) => Ok(left < right),
        (_, Some((left, right))) => Ok(left < right),
        _ => bail!(
            "'{}' and '{}' cannot be put in order",
            type_name(left),
            type_name(right)
        ),
    }
}

/// A stable sort of `(key, item)` pairs, giving the items.
pub fn sort_by_keys(mut keyed: Vec<(Value, Value)>, is_reversed: bool) -> Result<Vec<Value>> {
    if is_reversed {
        keyed.reverse();
    }
    let mut sorted: Vec<_> = merge_sort(keyed)?
        .into_iter()
        .map(|(_, item)| item)
        .collect();
    if is_reversed {
        sorted.reverse();
    }
    Ok(sorted)
}

/// The standard library's sort cannot stop at a comparison that fails.
fn merge_sort(mut first_half: Vec<(Value, Value)>) -> Result<Vec<(Value, Value)>> {
    if first_half.len() < 2 {
        return Ok(first_half);
    }
    spend(first_half.len())?;
    let mut merged = Vec::with_capacity(first_half.len());
    let mut right = merge_sort(first_half.split_off(first_half.len() / 2))?
        .into_iter()
        .peekable();
    for entry in merge_sort(first_half)? {
        while let Some((key, _)) = right.peek()
            && is_less(key, &entry.0)?
        {
            merged.extend(right.next());
        }
        merged.push(entry);
    }
    merged.extend(right);
    Ok(merged)
}

/// Keeps the first of the items that are equal.
pub fn without_repeats(items: Vec<Value>) -> Result<Vec<Value>> {
    let mut seen = HashSet::new();
    let mut kept: Vec<Value> = Vec::new();
    for item in items {
        let is_new = match hashable(&item) {
            Ok(key) => seen.insert(key),
            Err(_) => !contains(&List::list(kept.clone())?, defined(&item)?)?,
        };
        kept.extend(is_new.then_some(item));
    }
    Ok(kept)
}
