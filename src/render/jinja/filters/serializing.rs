//! Filters that write and read YAML and JSON.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Result, bail};
use minijinja::Value;

use crate::data::yaml::{self, Flow};
use crate::data::{self, ParseError, json, wrap};
use crate::map;
use crate::render::jinja::builtin::{Builtin, Call};
use crate::render::jinja::imports::JinjaModule;
use crate::render::jinja::python::LentMap;
use crate::render::jinja::python::{View, from_data, items, to_data, type_name, view};
use crate::render::jinja::remembered;
use crate::render::{SourceError, hearing};

pub const FILTERS: &[Builtin] = &[
    Builtin("yaml", "value flow_style=", |call| {
        to_yaml(call, &call.data()?, Flow::Always)
    }),
    Builtin("dict_to_sls_yaml_params", "value flow_style=", |call| {
        let entries = call.dict()?.entries()?;
        let parameter =
            |(key, value): &(Value, Value)| Ok(map! { to_data(key)? => to_data(value)? });
        to_yaml(
            call,
            &entries.iter().map(parameter).collect::<Result<_>>()?,
            Flow::Never,
        )
    }),
    Builtin("yaml_dquote", "text", |call| {
        Ok(yaml::double_quoted(&call.printed()?, false)?.into())
    }),
    Builtin("yaml_squote", "text", |call| {
        Ok(single_quoted(&call.printed()?).into())
    }),
    Builtin("yaml_encode", "data", |call| match view(call.value()) {
        View::Text(text) => Ok(yaml::double_quoted(text, false)?.into()),
        View::List(_) | View::Dict(_) => bail!("yaml_encode() only works with YAML scalar data"),
        _ => to_yaml(call, &call.data()?, Flow::Always),
    }),
    Builtin("json", "value sort_keys= indent=", |call| {
        Ok(to_json(call, true, false)?.into())
    }),
    Builtin(
        "tojson",
        "val indent= sort_keys= ensure_ascii= separators=",
        |call| {
            let escapes = [
                ('<', r"\u003c"),
                ('>', r"\u003e"),
                ('&', r"\u0026"),
                ('\'', r"\u0027"),
            ];
            let text = to_json(call, false, true)?;
            Ok(escapes
                .into_iter()
                .fold(text, |text, (special, escape)| {
                    text.replace(special, escape)
                })
                .into())
        },
    ),
    Builtin("pprint", "value", |call| {
        Ok(wrap::pretty(&call.data()?)?.into())
    }),
    Builtin("load_yaml", "value", |call| load(call, yaml::parse)),
    Builtin("load_json", "value", |call| load(call, json::parse)),
    Builtin("load_text", "value", |call| match view(call.value()) {
        View::Other => Ok(call.printed()?.into()),
        _ => Ok(call.value().clone()),
    }),
];

fn to_yaml(call: &Call, value: &data::Value, default: Flow) -> Result<Value> {
    let chosen = call.given("flow_style").map(to_data).transpose()?;
    let layout = yaml::YamlLayout {
        flow: chosen.as_ref().map_or(default, Flow::from_option),
        ..yaml::YamlLayout::default()
    };
    let text = yaml::dump(value, layout)?;
    Ok(text.trim().trim_end_matches("\n...").into())
}

/// In single quotes, YAML reads a run of newlines as one fewer.
fn single_quoted(text: &str) -> String {
    let mut quoted = String::from('\'');
    for character in text.chars() {
        if character == '\'' || (character == '\n' && !quoted.ends_with('\n')) {
            quoted.push(character);
        }
        quoted.push(character);
    }
    quoted + "'"
}

fn to_json(call: &Call, sorts_keys: bool, escapes_unicode: bool) -> Result<String> {
    let separators = call
        .get("separators")
        .map(items)
        .transpose()?
        .unwrap_or_default();
    let layout = json::JsonLayout {
        indent: call
            .get("indent")
            .map(|_| call.size_or("indent", 0))
            .transpose()?,
        sort_keys: call.flag("sort_keys", sorts_keys),
        ensure_ascii: call.flag("ensure_ascii", escapes_unicode),
        separators: match separators.as_slice() {
            [] => None,
            [comma, colon] if comma.len().max(colon.len()) < Some(16) => {
                Some((call.as_text(comma)?, call.as_text(colon)?))
            }
            _ => bail!("separators must be two short strings"),
        },
    };
    json::dump_within_limit(&call.data()?, layout)
}

/// By filter and file: the text, and what it was read as.
type ImportedData = HashMap<(&'static str, String), (String, Arc<data::Map>)>;

thread_local! {
    /// Many SLS files import the same defaults.
    static IMPORTED: RefCell<ImportedData> = RefCell::default();
}

fn load(call: &Call, parse: fn(&str) -> Result<data::Value, ParseError>) -> Result<Value> {
    if !matches!(view(call.value()), View::Text(_) | View::Other) {
        bail!(
            "{} needs text, not '{}'",
            call.name,
            type_name(call.value())
        );
    }
    let text = call.printed()?;
    if hearing::note_load(&text, parse) {
        // A later import must come here again.
        remembered::spoil();
    }
    let module = call.value().downcast_object_ref::<JinjaModule>();
    let key = module.map(|module| (call.name, module.origin()));
    let known = key.as_ref().and_then(|key| {
        IMPORTED.with_borrow(|imported| {
            Some(
                imported
                    .get(key)
                    .filter(|(known, _)| *known == text)?
                    .1
                    .clone(),
            )
        })
    });
    if let Some(map) = known {
        return Ok(LentMap::new(map).into_value());
    }
    match (parse(&text), module) {
        (Ok(data::Value::Map(map)), Some(_)) => {
            let map = Arc::new(map);
            IMPORTED.with_borrow_mut(|imported| {
                imported.extend(key.map(|key| (key, (text.into_owned(), map.clone()))))
            });
            Ok(LentMap::new(map).into_value())
        }
        (Ok(value), _) => from_data(&value),
        (Err(fault), Some(module)) => bail!(SourceError::new(&module.origin(), &text, fault)),
        (Err(fault), None) => {
            let line = fault
                .line
                .and_then(|line| text.lines().nth(line.saturating_sub(1) as usize));
            let shown: String = line.unwrap_or_default().trim().chars().take(80).collect();
            bail!("{} failed: {}, at '{shown}'", call.name, fault.cause)
        }
    }
}
