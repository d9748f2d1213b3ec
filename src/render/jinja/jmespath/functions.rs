//! The functions of JMESPath.

use anyhow::{Result, bail, ensure};
use minijinja::Value;

use super::parser::QueryNode;
use super::{evaluate, kind};
use crate::data::json;
use crate::render::jinja::python::{self, Dict, List, NONE, View, operators, view};
use crate::render::jinja::run::spend_on_text;

pub fn call(name: &str, arguments: &[QueryNode], current: &Value) -> Result<Value> {
    let applied = |node, list| {
        let list = evaluate(list, current)?;
        ensure!(
            kind(&list) == "array",
            "{name}() needs an array, not {}",
            kind(&list)
        );
        let items = python::items(&list)?;
        let results = items.iter().map(|item| evaluate(node, item));
        Ok((results.collect::<Result<Vec<_>>>()?, items))
    };
    match (name, arguments) {
        ("map", [QueryNode::Reference(node), list]) => List::list(applied(node, list)?.0),
        ("sort_by" | "min_by" | "max_by", [list, QueryNode::Reference(node)]) => {
            let (keys, items) = applied(node, list)?;
            in_order(name, keys, items)
        }
        _ => {
            let values = arguments.iter().map(|node| evaluate(node, current));
            let values = values.collect::<Result<Vec<_>>>()?;
            let result = on_values(name, &values)?;
            spend_on_text(values.iter().chain([&result]).map(python::text_bytes).sum())?;
            Ok(result)
        }
    }
}

fn on_values(name: &str, values: &[Value]) -> Result<Value> {
    let first = values.first().unwrap_or(&NONE);
    let text = |place: usize| {
        values
            .get(place)
            .and_then(Value::as_str)
            .unwrap_or_default()
    };
    let kinds: Vec<_> = values.iter().map(kind).collect();
    Ok(match (name, kinds.as_slice(), view(first)) {
        ("type", [kind], _) => (*kind).into(),
        ("not_null", [_, ..], _) => values
            .iter()
            .find(|value| !value.is_none())
            .unwrap_or(&NONE)
            .clone(),
        ("to_array", ["array"], _)
        | ("to_string", ["string"], _)
        | ("to_number", ["number"], _)
        | ("ceil" | "floor", [_], View::Int(_)) => first.clone(),
        ("to_array", [_], _) => List::list(values.to_vec())?,
        ("to_string", [_], _) => {
            let layout = json::JsonLayout {
                ensure_ascii: true,
                separators: Some((",", ":")),
                ..json::JsonLayout::default()
            };
            json::dump(&python::to_data(first)?, layout).into()
        }
        ("to_number", [_], _) => Some(python::number_or_text(text(0))?)
            .filter(Value::is_number)
            .into(),
        ("abs", ["number"], _) => operators::absolute(first)?,
        ("ceil", [_], View::Float(number)) => python::truncated(number.ceil())?,
        ("floor", [_], View::Float(number)) => python::truncated(number.floor())?,
        ("length", ["string" | "array" | "object"], _) => python::length(first)?.into(),
        ("contains", ["string" | "array", _], _) => python::contains(first, &values[1])?.into(),
        ("starts_with", ["string", "string"], _) => text(0).starts_with(text(1)).into(),
        ("ends_with", ["string", "string"], _) => text(0).ends_with(text(1)).into(),
        ("reverse", ["string" | "array"], _) => python::slice(first, &NONE, &NONE, &(-1).into())?,
        ("join", ["string", "array"], _) => {
            let parts = python::items(&values[1])?;
            python::join(
                parts
                    .iter()
                    .map(|part| python::require_text(part, "join()")),
                text(0),
            )?
        }
        ("keys", ["object"], _) => List::list(python::items(first)?)?,
        ("values", ["object"], View::Dict(dict)) => List::list(dict.values()?)?,
        ("merge", [_, ..], _) if kinds.iter().all(|kind| *kind == "object") => {
            let mappings = values.iter().filter_map(Value::downcast_object_ref);
            Dict::of(
                mappings
                    .map(Dict::entries)
                    .collect::<Result<Vec<_>>>()?
                    .concat(),
            )?
        }
        ("sort" | "min" | "max", ["array"], View::List(list)) => {
            in_order(name, list.items()?, list.items()?)?
        }
        ("avg", ["array"], _) if !first.is_true() => NONE.clone(),
        ("sum" | "avg", ["array"], View::List(list)) => {
            let numbers = list.items()?;
            ensure!(are_all("number", &numbers), "{name}() needs numbers");
            let sum = operators::sum(0.into(), &numbers)?;
            match name {
                "avg" => operators::apply("/", &sum, &numbers.len().into())?,
                _ => sum,
            }
        }
        _ => bail!("there is no function {name}({})", kinds.join(", ")),
    })
}

fn are_all(wanted: &str, values: &[Value]) -> bool {
    values.iter().all(|value| kind(value) == wanted)
}

/// The sorted items or, for `min` and `max`, the first of those at one end.
fn in_order(name: &str, keys: Vec<Value>, items: Vec<Value>) -> Result<Value> {
    ensure!(
        are_all("number", &keys) || are_all("string", &keys),
        "{name}() needs only numbers or only strings"
    );
    let keyed = keys.into_iter().zip(items).collect();
    let sorted = python::sort_by_keys(keyed, name.starts_with("max"))?;
    match name.starts_with("sort") {
        true => List::list(sorted),
        false => Ok(sorted.into_iter().next().into()),
    }
}
