//! Filters that read and change mappings.

use anyhow::{Context, Result, bail, ensure};
use minijinja::Value;

use crate::data::parse_word;
use crate::render::jinja::builtin::{Builtin, Call, JinjaArguments};
use crate::render::jinja::jmespath;
use crate::render::jinja::python::{
    self, Dict, DictKind, List, ListKind, NONE, View, equal, from_data, to_text, view,
};
use crate::render::jinja::run::spend_on_text;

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
    Builtin("json_query", "data expr", |call| {
        jmespath::search(call.text_at("expr")?, call.value())
    }),
    Builtin("mysql_to_dict", "data key", read_table),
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
        match step(&value, key)? {
            Some(found) => value = found,
            None => return Ok(call.at("default").clone()),
        }
    }
    Ok(value)
}

/// As [`crate::data::path::step`], but what it finds is the template's own value and not a copy.
fn step(value: &Value, key: &Value) -> Result<Option<Value>> {
    match view(value) {
        View::Dict(dict) => match (dict.get(key)?, key.as_str()) {
            (None, Some(word)) => Ok(dict.get(&from_data(&parse_word(word))?).ok().flatten()),
            (entry, _) => Ok(entry),
        },
        View::List(list) => {
            let index = python::parse_int(&to_text(key)?, 10);
            let key = index.map_or_else(|| key.clone(), Value::from);
            let entry = |item: &Value| item.downcast_object_ref::<Dict>()?.get(&key).ok()?;
            let found = list.items()?.iter().find_map(entry);
            Ok(found.or_else(|| list.get(python::place_of(index?, list.len())?)))
        }
        _ => Ok(None),
    }
}

/// The rows of a table that the `mysql` client printed, by the column `key`.
fn read_table(call: &Call) -> Result<Value> {
    let lines = call.items()?;
    let (table, mut names) = (Dict::empty(DictKind::Plain), Vec::new());
    for line in &lines {
        let line = call.as_text(line)?;
        spend_on_text(line.len())?;
        let cells = line.split('|').map(str::trim).skip(1);
        if line.is_empty() || line.starts_with('+') {
            continue;
        } else if names.is_empty() {
            List::make_room(0, cells.clone().count())?;
            names.extend(cells.map(Value::from));
            continue;
        }
        // What follows the last bar is no column.
        let cells = cells.take(names.len() - 1).map(python::number_or_text);
        let cells = cells.collect::<Result<Vec<_>>>()?;
        ensure!(
            cells.len() + 1 == names.len(),
            "the row '{line:.80}' is too short"
        );
        let row = Dict::of(names.iter().cloned().zip(cells))?;
        let label = call.as_dict(&row)?.get(call.at("key"))?;
        table.insert(
            label.with_context(|| format!("the table has no column '{}'", call.at("key")))?,
            row,
        )?;
    }
    Ok(Value::from_object(table))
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
        JinjaArguments::default().preceded_by(call.at("value")),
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
