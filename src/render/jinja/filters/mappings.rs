//! Filters that read and change mappings.

use anyhow::{Context, Result, bail};
use minijinja::Value;

use crate::data::path;
use crate::render::jinja::builtin::{Arguments, Builtin, Call};
use crate::render::jinja::python::{
    self, Dict, DictKind, List, ListKind, NONE, View, equal, from_data, to_text, view,
};

pub const FILTERS: &[Builtin] = &[
    Builtin("items", "?value", |call| match view(call.value()) {
        View::Missing(_) => List::new(ListKind::Generator, Vec::new()),
        _ => List::new(ListKind::Generator, call.dict()?.pairs()?),
    }),
    Builtin("traverse", "data key ?default= delimiter=", traverse),
    Builtin(
        "set_dict_key_value",
        "in_dict keys value delimiter= ordered_dict=",
        |call| {
            let (parent, key) = descend(call)?;
            call.as_dict(&parent)?
                .insert(key, call.at("value").clone())?;
            Ok(call.value().clone())
        },
    ),
    Builtin(
        "update_dict_key_value",
        "in_dict keys value delimiter= ordered_dict=",
        |call| change_entry(call, "update", new_dict(call)),
    ),
    Builtin(
        "append_dict_key_value",
        "in_dict keys value delimiter= ordered_dict=",
        |call| change_entry(call, "append", List::list(Vec::new())?),
    ),
    Builtin(
        "extend_dict_key_value",
        "in_dict keys value delimiter= ordered_dict=",
        |call| change_entry(call, "extend", List::list(Vec::new())?),
    ),
    Builtin("compare_dicts", "old new", compare),
    Builtin("to_entries", "data", |call| {
        let entries = match view(call.value()) {
            View::Dict(dict) => dict.entries()?,
            _ => (0_i64..)
                .map(Value::from)
                .zip(call.list()?.items()?)
                .collect(),
        };
        let entry = |(key, value)| Dict::of([("key", key), ("value", value)]);
        List::list(entries.into_iter().map(entry).collect::<Result<_>>()?)
    }),
    Builtin("from_entries", "entries", from_entries),
];

fn traverse(call: &Call) -> Result<Value> {
    let keys = match view(call.at("key")) {
        View::Text(keys) => keys
            .split(call.text_or("delimiter", ":")?)
            .map(Value::from)
            .collect(),
        View::List(keys) => keys.items()?,
        _ => vec![call.at("key").clone()],
    };
    let mut value = call.value().clone();
    for key in &keys {
        // A plain key keeps the entry itself, and spares a copy of all the others.
        let entry = match view(&value) {
            View::Dict(dict) => dict.get(key)?,
            _ => None,
        };
        value = match entry {
            Some(entry) => entry,
            None => match path::step(&python::to_data(&value)?, &to_text(key)?) {
                Some(found) => from_data(found)?,
                None => return Ok(call.at("default").clone()),
            },
        };
    }
    Ok(value)
}

fn new_dict(call: &Call) -> Value {
    let kind = if call.flag("ordered_dict", false) {
        DictKind::Ordered
    } else {
        DictKind::Plain
    };
    Value::from_object(Dict::empty(kind))
}

/// The mapping that holds the last of `keys`, made where it is missing, and that key.
fn descend(call: &Call) -> Result<(Value, Value)> {
    let mut keys: Vec<_> = call
        .text_at("keys")?
        .split(call.text_or("delimiter", ":")?)
        .map(Value::from)
        .collect();
    let last = keys.pop().unwrap_or_default();
    let mut parent = call.value().clone();
    for key in keys {
        let dict = call.as_dict(&parent)?;
        let child = dict
            .get(&key)?
            .filter(|child| matches!(view(child), View::Dict(_)));
        let child = child.unwrap_or_else(|| new_dict(call));
        dict.insert(key, child.clone())?;
        parent = child;
    }
    Ok((parent, last))
}

fn change_entry(call: &Call, method: &str, empty: Value) -> Result<Value> {
    let (parent, key) = descend(call)?;
    let parent = call.as_dict(&parent)?;
    let entry = parent
        .get(&key)?
        .filter(|entry| !entry.is_none())
        .unwrap_or(empty);
    parent.insert(key, entry.clone())?;
    match python::call_builtin_method(
        &entry,
        method,
        Arguments::default().preceded_by(call.at("value")),
    ) {
        Some(result) => result.map(|_| call.value().clone()),
        None => bail!(
            "The last key contains a {}, which cannot {method}.",
            python::type_name(&entry)
        ),
    }
}

fn compare(call: &Call) -> Result<Value> {
    let (old, new) = (call.dict()?, call.as_dict(call.at("new"))?);
    let differences = Dict::empty(DictKind::Plain);
    for (key, _) in old.entries()?.into_iter().chain(new.entries()?) {
        let sides = match (old.get(&key)?, new.get(&key)?) {
            (Some(old), Some(new)) if equal(&old, &new)? => continue,
            (Some(old), None) => [("new", "".into()), ("old", old)],
            (old, new) => [
                ("old", old.unwrap_or("".into())),
                ("new", new.context("no such key")?),
            ],
        };
        differences.insert(key, Dict::of(sides)?)?;
    }
    Ok(Value::from_object(differences))
}

fn from_entries(call: &Call) -> Result<Value> {
    let mapping = Dict::empty(DictKind::Plain);
    for entry in call.items()? {
        let fields = call.as_dict(&entry)?.entries()?;
        let field = |wanted: &str| {
            let is_wanted = |name: &Value| {
                name.as_str()
                    .is_some_and(|name| name.eq_ignore_ascii_case(wanted))
            };
            fields
                .iter()
                .find(|(name, _)| is_wanted(name))
                .map_or(&*NONE, |(_, value)| value)
                .clone()
        };
        if let Some(key) = [field("key"), field("name")]
            .into_iter()
            .find(Value::is_true)
        {
            mapping.insert(key, field("value"))?;
        }
    }
    Ok(Value::from_object(mapping))
}
