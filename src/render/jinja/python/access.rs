//! Jinja's `a.b`, `a[b]`, `a[b:c]` and `a(b)`.

use anyhow::{Context, Result, bail, ensure};
use minijinja::{ErrorKind, State, Value};

use super::{
    DictKind, List, ListKind, Missing, View, as_int, collection_methods, defined, items,
    text_methods, to_repr, type_name, view,
};
use crate::render::jinja::builtin::{self, Builtin, Callable, JinjaArguments};
use crate::render::jinja::facts::Facts;
use crate::render::jinja::salt::Functions;

fn method(value: &Value, name: &str) -> Option<&'static Builtin> {
    let table = match view(value) {
        View::Text(_) => text_methods::TEXT,
        View::Bytes(_) => text_methods::BYTES,
        View::List(list) if list.kind == ListKind::List => collection_methods::LIST,
        View::List(_) => &[],
        View::Dict(dict) if dict.kind == DictKind::Namespace => return None,
        View::Dict(dict) if dict.kind == DictKind::Status => collection_methods::STATUS,
        View::Dict(_) => &[],
        _ => return None,
    };
    let shared = match view(value) {
        View::List(_) => collection_methods::SEQUENCE,
        View::Dict(_) => collection_methods::DICT,
        _ => &[],
    };
    builtin::find(table, name).or_else(|| builtin::find(shared, name))
}

fn bound_method(value: &Value, name: &str) -> Option<Value> {
    let builtin = method(value, name)?;
    Some(Value::from_object(Callable {
        builtin,
        receiver: Some(value.clone()),
    }))
}

/// `value.name`: a method if there is one, or else an entry.
pub fn attribute(value: &Value, name: &str) -> Result<Value> {
    if let Some(facts) = value.downcast_object_ref::<Facts>() {
        let is_method = builtin::find(collection_methods::DICT, name).is_some();
        return match is_method {
            true => attribute(&facts.whole()?, name),
            false => item(value, &name.into()),
        };
    }
    bound_method(value, name).map_or_else(|| item(value, &name.into()), Ok)
}

/// Python's `getattr`, which never finds a mapping's entries.
pub fn attribute_alone(value: &Value, name: &str) -> Result<Value> {
    match type_name(value) {
        "dict" => Ok(bound_method(value, name).unwrap_or_else(|| {
            Missing::because(format!("'dict object' has no attribute '{name}'"))
        })),
        _ => attribute(value, name),
    }
}

/// `value[key]`: an entry if there is one, or else a method.
pub fn item(value: &Value, key: &Value) -> Result<Value> {
    if let Some(facts) = value.downcast_object_ref::<Facts>() {
        return facts
            .lacking(key)?
            .map_or_else(|| item(&facts.part(key)?, key), Ok);
    }
    let place = |length: usize| place_of(as_int(key)?, length);
    defined(key)?;
    let found = match view(value) {
        View::Missing(missing) => return Err(missing.error()),
        View::Dict(dict) => dict.get(key).ok().flatten(),
        View::List(list) => match (list.kind, key.as_str()) {
            (ListKind::Group, Some("grouper")) => list.get(0),
            (ListKind::Group, Some("list")) => list.get(1),
            _ => place(list.len()).and_then(|place| list.get(place)),
        },
        View::Text(text) => place(text.chars().count())
            .and_then(|place| text.chars().nth(place))
            .map(Value::from),
        View::Bytes(bytes) => place(bytes.len())
            .and_then(|place| bytes.get(place).copied())
            .map(Value::from),
        View::Other => value
            .get_item(key)
            .ok()
            .filter(|found| !found.is_undefined()),
        _ => None,
    };
    match found.or_else(|| bound_method(value, key.as_str()?)) {
        Some(found) => Ok(found),
        None => {
            let owner = if value.is_none() {
                "None".to_owned()
            } else {
                format!("{} object", type_name(value))
            };
            Ok(Missing::because(match key.as_str() {
                Some(name) => format!("'{owner}' has no attribute '{name}'"),
                None => format!("{owner} has no element {}", to_repr(key)?),
            }))
        }
    }
}

/// An index that may count from the end.
pub fn place_of(index: i64, length: usize) -> Option<usize> {
    let from_start = if index < 0 {
        index + length as i64
    } else {
        index
    };
    usize::try_from(from_start)
        .ok()
        .filter(|&place| place < length)
}

pub fn slice(value: &Value, start: &Value, stop: &Value, step: &Value) -> Result<Value> {
    let bound = |bound: &Value| match view(defined(bound)?) {
        View::None => Ok(None),
        _ => as_int(bound)
            .context("slice indices must be integers or None")
            .map(Some),
    };
    let (start, stop, step) = (bound(start)?, bound(stop)?, bound(step)?.unwrap_or(1));
    ensure!(step != 0, "slice step cannot be zero");
    match view(defined(value)?) {
        View::Text(text) => {
            let characters: Vec<char> = text.chars().collect();
            let part = String::from_iter(pick(&characters, start, stop, step)).into();
            super::derived::note("slice", value, &part);
            Ok(part)
        }
        View::Bytes(bytes) => Ok(Value::from_bytes(pick(bytes, start, stop, step))),
        View::List(list) => List::new(
            list.kind.of_a_part(),
            pick(&items(value)?, start, stop, step),
        ),
        _ => bail!("'{}' object cannot be sliced", type_name(value)),
    }
}

pub fn pick<T: Clone>(items: &[T], start: Option<i64>, stop: Option<i64>, step: i64) -> Vec<T> {
    let length = items.len() as i64;
    // Going backwards, the bounds are the same as going forwards but one place later.
    let backwards = i64::from(step < 0);
    let place = |index: i64| {
        let from_start = if index < 0 { index + length } else { index };
        from_start.saturating_add(backwards).clamp(0, length) as usize
    };
    let (low, high) = if step < 0 {
        (stop, start)
    } else {
        (start, stop)
    };
    let chosen = items
        .get(low.map_or(0, place)..high.map_or(items.len(), place))
        .unwrap_or_default();
    let stride = step.unsigned_abs() as usize;
    match step < 0 {
        true => chosen.iter().rev().step_by(stride).cloned().collect(),
        false => chosen.iter().step_by(stride).cloned().collect(),
    }
}

/// `{% set namespace.name = value %}`
pub fn assign(namespace: &Value, name: &str, value: &Value) -> Result<Value> {
    match view(defined(namespace)?) {
        View::Dict(dict) if dict.kind == DictKind::Namespace => {
            dict.insert(name.into(), value.clone())?
        }
        _ => bail!("cannot assign attribute on non-namespace object"),
    }
    Ok(namespace.clone())
}

pub fn call(state: &mut State, callee: &Value, values: &[Value]) -> Result<Value> {
    match view(callee) {
        View::Other | View::Missing(_) => Ok(callee.call(state, values)?),
        _ => bail!("'{}' object is not callable", type_name(callee)),
    }
}

/// `None` when the value has no such method.
pub fn call_builtin_method(
    value: &Value,
    name: &str,
    arguments: JinjaArguments,
) -> Option<Result<Value>> {
    Some(method(value, name)?.call(arguments.preceded_by(value)))
}

pub fn call_method(
    state: &mut State,
    value: &Value,
    name: &str,
    values: &[Value],
) -> Result<Value> {
    if let Some(facts) = value.downcast_object_ref::<Facts>() {
        let mapping = match (name, values.first()) {
            ("get", Some(key)) => facts.part(key)?,
            _ => facts.whole()?,
        };
        return call_method(state, &mapping, name, values);
    }
    if let ("get", [function, default @ ..]) = (name, values)
        && value.downcast_object_ref().is_some_and(Functions::is_all)
    {
        let found = item(value, function)?;
        return Ok(match view(&found) {
            View::Missing(_) => default.first().unwrap_or(&super::NONE).clone(),
            _ => found,
        });
    }
    if let Some(result) = call_builtin_method(value, name, JinjaArguments::split(values)) {
        return result;
    }
    // minijinja's `loop` has methods that are not attributes.
    if matches!(view(value), View::Other) && matches!(name, "cycle" | "changed" | "next" | "reset")
    {
        ensure!(
            name != "cycle" || !values.is_empty(),
            "no items for cycling given"
        );
        // A loop keeps what `changed` is given, and only our lists can be dropped at any depth.
        let packed = [List::tuple(values.to_vec())?];
        let values = if name == "changed" { &packed } else { values };
        match value.call_method(state, name, values) {
            Err(error) if error.kind() == ErrorKind::UnknownMethod => {}
            result => return Ok(result?),
        }
    }
    call(state, &attribute(value, name)?, values)
}
