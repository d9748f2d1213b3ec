//! The methods of lists, tuples and mappings.

use anyhow::{Context, Result, bail};
use minijinja::Value;

use super::access::place_of;
use super::{Dict, List, ListKind, NONE, View, equal, items, sort_by_keys, to_repr, view};
use crate::render::jinja::builtin::{Builtin, Call};
use crate::render::jinja::run::spend;

/// A method that changes its owner returns `None`.
fn done(_: ()) -> Value {
    NONE.clone()
}

pub const SEQUENCE: &[Builtin] = &[
    Builtin("index", "self value", |call| Ok(position(call)?.into())),
    Builtin("count", "self value", |call| {
        let count = |count, item| anyhow::Ok(count + usize::from(equal(item, call.at("value"))?));
        Ok(call.items()?.iter().try_fold(0, count)?.into())
    }),
];

pub const LIST: &[Builtin] = &[
    Builtin("append", "self ?object", |call| {
        call.list()?
            .extend(vec![call.at("object").clone()])
            .map(done)
    }),
    Builtin("extend", "self iterable", |call| {
        call.list()?.extend(items(call.at("iterable"))?).map(done)
    }),
    Builtin("insert", "self index ?object", insert),
    Builtin("remove", "self value", |call| {
        let place = position(call)?;
        call.list()?.lock().remove(place);
        Ok(NONE.clone())
    }),
    Builtin("pop", "self index=", |call| {
        let mut items = call.list()?.lock();
        let place = place_of(call.int("index")?.unwrap_or(-1), items.len());
        let place = place.context("pop index out of range")?;
        spend((items.len() - place) / 64)?;
        Ok(items.remove(place))
    }),
    Builtin("clear", "self", |call| replace_items(call, Vec::new())),
    Builtin("reverse", "self", |call| {
        replace_items(call, call.items()?.into_iter().rev().collect())
    }),
    Builtin("sort", "self reverse=", |call| {
        let keyed = call
            .items()?
            .into_iter()
            .map(|item| (item.clone(), item))
            .collect();
        replace_items(call, sort_by_keys(keyed, call.flag("reverse", false))?)
    }),
    Builtin("copy", "self", |call| List::list(call.items()?)),
];

pub const DICT: &[Builtin] = &[
    Builtin("get", "self key ?default=", |call| {
        Ok(call
            .dict()?
            .get(call.at("key"))?
            .unwrap_or_else(|| call.at("default").clone()))
    }),
    Builtin("items", "self", |call| {
        List::new(ListKind::DictView("dict_items"), call.dict()?.pairs()?)
    }),
    Builtin("keys", "self", |call| {
        List::new(ListKind::DictView("dict_keys"), call.items()?)
    }),
    Builtin("values", "self", |call| {
        List::new(ListKind::DictView("dict_values"), call.dict()?.values()?)
    }),
    Builtin("update", "self entries= / **kwargs", |call| {
        let dict = call.dict()?;
        entries_given(call)?
            .into_iter()
            .try_for_each(|(key, value)| dict.insert(key, value))
            .map(done)
    }),
    Builtin("setdefault", "self key ?default=", |call| {
        match call.dict()?.get(call.at("key"))? {
            Some(value) => Ok(value),
            None => {
                call.dict()?
                    .insert(call.at("key").clone(), call.at("default").clone())?;
                Ok(call.at("default").clone())
            }
        }
    }),
    Builtin("pop", "self key ?default=", |call| {
        match call
            .dict()?
            .remove(call.at("key"))?
            .or(call.given("default").cloned())
        {
            Some(value) => Ok(value),
            None => bail!("the mapping has no key {}", to_repr(call.at("key"))?),
        }
    }),
    Builtin("popitem", "self", |call| {
        let (key, value) = call
            .dict()?
            .pop_last()?
            .context("popitem(): dictionary is empty")?;
        List::tuple(vec![key, value])
    }),
    Builtin("clear", "self", |call| {
        while call.dict()?.pop_last()?.is_some() {}
        Ok(NONE.clone())
    }),
    Builtin("copy", "self", |call| {
        Dict::new(call.dict()?.kind, call.dict()?.entries()?)
    }),
    Builtin("fromkeys", "self iterable value=", |call| {
        Dict::of(
            items(call.at("iterable"))?
                .into_iter()
                .map(|key| (key, call.at("value").clone())),
        )
    }),
];

pub const STATUS: &[Builtin] = &[
    Builtin("passed", "self", |call| {
        Ok(call.dict()?.has_passed().into())
    }),
    Builtin("failed", "self", |call| {
        Ok((!call.dict()?.has_passed()).into())
    }),
];

/// The arguments of `dict()` and `update()`: `entries`, a mapping or a list of pairs, and keywords.
pub fn entries_given(call: &Call) -> Result<Vec<(Value, Value)>> {
    let pair = |pair: &Value| match <[Value; 2]>::try_from(items(pair)?) {
        Ok([key, value]) => Ok((key, value)),
        Err(_) => bail!("{}() needs a mapping or a list of pairs", call.name),
    };
    let mut entries = match call
        .given("entries")
        .map(|entries| (entries, view(entries)))
    {
        None => Vec::new(),
        Some((_, View::Dict(dict))) => dict.entries()?,
        Some((pairs, _)) => items(pairs)?.iter().map(pair).collect::<Result<_>>()?,
    };
    entries.extend(
        call.extra
            .keyword
            .iter()
            .map(|(key, value)| (key.into(), value.clone())),
    );
    Ok(entries)
}

fn position(call: &Call) -> Result<usize> {
    match call.list()?.position(call.at("value"))? {
        Some(place) => Ok(place),
        None => bail!("{} is not in list", to_repr(call.at("value"))?),
    }
}

fn insert(call: &Call) -> Result<Value> {
    let (list, index) = (call.list()?, call.int("index")?.unwrap_or_default());
    let length = list.len();
    let place = place_of(index, length).unwrap_or(if index < 0 { 0 } else { length });
    List::make_room(length, 1)?;
    spend((length - place) / 64)?;
    list.lock().insert(place, call.at("object").clone());
    Ok(NONE.clone())
}

fn replace_items(call: &Call, items: Vec<Value>) -> Result<Value> {
    *call.list()?.lock() = items;
    Ok(NONE.clone())
}
