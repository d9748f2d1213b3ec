//! Filters that look at an attribute of each item, or apply another filter or test to it.

use anyhow::{Context, Result, bail};
use minijinja::Value;

use crate::render::jinja::builtin::{Builtin, Call, JinjaArguments};
use crate::render::jinja::python::operators::sum;
use crate::render::jinja::python::{
    self, List, ListKind, NONE, View, equal, sort_by_keys, text_bytes, to_text, view,
};
use crate::render::jinja::run::spend_on_text;
use crate::render::jinja::tests;

pub const FILTERS: &[Builtin] = &[
    Builtin("default", "?value ?default_value= boolean=", |call| {
        let is_missing = matches!(view(call.value()), View::Missing(_));
        Ok(
            match is_missing || (call.flag("boolean", false) && !call.value().is_true()) {
                true => call.given("default_value").cloned().unwrap_or("".into()),
                false => call.value().clone(),
            },
        )
    }),
    Builtin("attr", "obj name", |call| {
        python::attribute_alone(call.value(), call.text_at("name")?)
    }),
    Builtin("method_call", "obj f_name *args **kwargs", |call| {
        let result =
            python::call_builtin_method(call.value(), call.text_at("f_name")?, call.extra.clone());
        result.unwrap_or_else(|| Ok(NONE.clone()))
    }),
    Builtin("join", "value d= attribute=", |call| {
        let separator = call
            .given("d")
            .map(to_text)
            .transpose()?
            .unwrap_or_default();
        python::join(attributes(call)?.iter().map(to_text), &separator)
    }),
    Builtin("sum", "iterable attribute= start=", |call| {
        sum(
            call.given("start").cloned().unwrap_or(0.into()),
            &attributes(call)?,
        )
    }),
    Builtin("map", "value *args **kwargs", map),
    Builtin("select", "value *args **kwargs", select),
    Builtin("reject", "value *args **kwargs", select),
    Builtin("selectattr", "value attribute *args **kwargs", select),
    Builtin("rejectattr", "value attribute *args **kwargs", select),
    Builtin(
        "sort",
        "value reverse= case_sensitive= attribute=",
        |call| {
            let paths = match view(call.at("attribute")) {
                View::Text(paths) => paths.split(',').map(Value::from).collect(),
                _ => vec![call.at("attribute").clone()],
            };
            let key = |item: &Value| {
                let parts = paths.iter().map(|path| folded(call, follow(item, path)?));
                List::list(parts.collect::<Result<_>>()?)
            };
            List::list(sort(call, call.items()?, key)?)
        },
    ),
    Builtin("sorted_ignorecase", "to_sort", |call| {
        List::list(sort(call, call.items()?, |item| {
            call.as_text(item).and_then(|_| folded(call, item.clone()))
        })?)
    }),
    Builtin("dictsort", "value case_sensitive= by= reverse=", |call| {
        let place = match call.text_or("by", "key")? {
            "key" => 0,
            "value" => 1,
            _ => bail!("You can only sort by either \"key\" or \"value\""),
        };
        let key = |pair: &Value| folded(call, pair.get_item_by_index(place)?);
        List::list(sort(call, call.dict()?.pairs()?, key)?)
    }),
    Builtin(
        "groupby",
        "value attribute default= case_sensitive=",
        group_by,
    ),
];

/// Follows a path such as `address.city` or `ports.0`. `None` leads to the item itself.
fn follow(item: &Value, path: &Value) -> Result<Value> {
    match view(path) {
        View::None => Ok(item.clone()),
        View::Text(path) => path.split('.').try_fold(item.clone(), |value, step| {
            python::item(
                &value,
                &step.parse::<u32>().map_or(step.into(), Value::from),
            )
        }),
        _ => python::item(item, path),
    }
}

fn follow_or(item: &Value, path: &Value, default: Option<&Value>) -> Result<Value> {
    match (
        follow(item, path),
        default.filter(|default| !default.is_none()),
    ) {
        (Err(_), Some(default)) => Ok(default.clone()),
        (Ok(found), Some(default)) if matches!(view(&found), View::Missing(_)) => {
            Ok(default.clone())
        }
        (found, _) => found,
    }
}

fn attributes(call: &Call) -> Result<Vec<Value>> {
    call.items()?
        .iter()
        .map(|item| follow(item, call.at("attribute")))
        .collect()
}

/// Jinja takes a false value, such as `None`, for an empty list here.
fn items_if_any(call: &Call) -> Result<Vec<Value>> {
    if call.value().is_true() {
        call.items()
    } else {
        Ok(Vec::new())
    }
}

/// Takes the name of a filter or test off the front of the extra arguments.
fn split_name(call: &Call) -> Result<Option<(&str, JinjaArguments)>> {
    let Some((name, rest)) = call.extra.positional.split_first() else {
        return Ok(None);
    };
    let arguments = JinjaArguments {
        positional: rest.to_vec(),
        keyword: call.extra.keyword.clone(),
    };
    Ok(Some((call.as_text(name)?, arguments)))
}

fn apply(builtin: &Builtin, item: &Value, arguments: &JinjaArguments) -> Result<Value> {
    let result = builtin.call(arguments.clone().preceded_by(item))?;
    spend_on_text(text_bytes(item).max(text_bytes(&result)))?;
    Ok(result)
}

fn map(call: &Call) -> Result<Value> {
    let items = items_if_any(call)?;
    let mapped: Result<_> = if let Some((name, arguments)) = split_name(call)? {
        // Only a template that wants to overflow the stack maps `map` more often than lists nest.
        python::deeper(arguments.positional.len())?;
        let filter = super::named(name)?;
        items
            .iter()
            .map(|item| apply(filter, item, &arguments))
            .collect()
    } else {
        let mut keywords = call.extra.clone();
        let path = keywords
            .take_keyword("attribute")
            .context("map requires a filter argument")?;
        let default = keywords.take_keyword("default");
        items
            .iter()
            .map(|item| follow_or(item, &path, default.as_ref()))
            .collect()
    };
    List::new(ListKind::Generator, mapped?)
}

fn select(call: &Call) -> Result<Value> {
    let test = split_name(call)?;
    let mut kept = Vec::new();
    for item in items_if_any(call)? {
        let subject = follow(&item, call.at("attribute"))?;
        let passes = match &test {
            Some((name, arguments)) => apply(tests::named(name)?, &subject, arguments)?.is_true(),
            None => python::is_true(&subject)?,
        };
        kept.extend((passes == call.name.starts_with("select")).then_some(item));
    }
    List::new(ListKind::Generator, kept)
}

fn folded(call: &Call, key: Value) -> Result<Value> {
    spend_on_text(text_bytes(&key))?;
    Ok(match view(&key) {
        View::Text(text) if !call.flag("case_sensitive", false) => text.to_lowercase().into(),
        _ => key,
    })
}

fn sort(
    call: &Call,
    items: Vec<Value>,
    key: impl Fn(&Value) -> Result<Value>,
) -> Result<Vec<Value>> {
    let keyed = items.into_iter().map(|item| Ok((key(&item)?, item)));
    sort_by_keys(keyed.collect::<Result<_>>()?, call.flag("reverse", false))
}

fn group_by(call: &Call) -> Result<Value> {
    let label = |item: &Value| follow_or(item, call.at("attribute"), call.get("default"));
    let key = |item: &Value| folded(call, label(item)?);
    let mut groups: Vec<(Value, Vec<Value>)> = Vec::new();
    for item in sort(call, call.items()?, key)? {
        match groups.last_mut() {
            Some((label, members)) if equal(&folded(call, label.clone())?, &key(&item)?)? => {
                members.push(item)
            }
            _ => groups.push((label(&item)?, vec![item])),
        }
    }
    let group = |(label, members)| List::new(ListKind::Group, vec![label, List::list(members)?]);
    List::list(groups.into_iter().map(group).collect::<Result<_>>()?)
}
