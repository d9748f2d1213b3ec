//! `defaults.*`: what a formula's `map.jinja` merges its settings with.
//!
//! These return their result. It is the template's side of the call that changes `dest` in place.

use anyhow::{Result, bail};

use super::lookup;
use super::serializer::Serializer;
use crate::data::{Map, Value, merge, path};
use crate::engine::{Function, Params};
use crate::render::{Environment, SourceError};

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    Function::anywhere("defaults.merge", "dest, src, merge_lists=, in_place=, convert_none=", "Merges `src` into `dest` at every depth.", merge),
    Function::anywhere("defaults.update", "dest, defaults, merge_lists=, in_place=, convert_none=", "Lays each value of `dest` over `defaults`.", update),
    Function::anywhere("defaults.deepcopy", "source", "A copy that shares nothing with the original.", |_, params| Ok(params.get("source").into())),
    Function::controller("defaults.get", "key, default=", "For `NAME:PATH`, a value of `salt://NAME/defaults.yaml` or `.json`.", |session, params| get(session, params)),
];

fn mapping(value: Option<&Value>, params: &Params) -> Result<Map> {
    match value.unwrap_or(&Value::Null) {
        Value::Map(map) => Ok(map.clone()),
        Value::Null if params.flag("convert_none", true) => Ok(Map::new()),
        other => bail!("only mappings can be merged, not a {}", other.type_name()),
    }
}

fn destination(params: &Params) -> Result<Map> {
    if params.get("dest").is_none() && params.flag("in_place", true) {
        bail!("Can't perform in-place merge into NoneType");
    }
    mapping(params.get("dest"), params)
}

fn merge(_: &dyn Environment, params: &Params) -> Result<Value> {
    let mut merged = destination(params)?;
    let overlay = mapping(params.get("src"), params)?;
    merge::update(&mut merged, overlay, params.flag("merge_lists", false));
    Ok(merged.into())
}

fn update(_: &dyn Environment, params: &Params) -> Result<Value> {
    let mut nodes = destination(params)?;
    for node in nodes.values_mut() {
        let mut merged = mapping(params.get("defaults"), params)?;
        let own = mapping(Some(node), params)?;
        merge::update(&mut merged, own, params.flag("merge_lists", true));
        *node = merged.into();
    }
    Ok(nodes.into())
}

fn get(env: &dyn Environment, params: &Params) -> Result<Value> {
    let key = params.required_text("key")?;
    let (formula, key) = key.split_once(':').unwrap_or((&key, ""));
    let defaults = load(env, formula)?;
    if key.is_empty() {
        return Ok(defaults);
    }
    let found = key.split(':').try_fold(&defaults, path::step);
    Ok(found.cloned().unwrap_or_else(|| lookup::default(params)))
}

/// As in Salt, only `base` is searched, and Jinja is not run.
fn load(env: &dyn Environment, formula: &str) -> Result<Value> {
    for extension in ["yaml", "json"] {
        let path = format!("{formula}/defaults.{extension}");
        let Some(bytes) = env.load("base", &path)? else {
            continue;
        };
        let origin = env.origin("base", &path);
        let text = SourceError::decode(&origin, &bytes)?;
        let parsed = Serializer::named(extension)?.parse(&text);
        let data = parsed.map_err(|fault| SourceError::new(&origin, &text, fault))?;
        return Ok(if data.is_true() {
            data
        } else {
            Map::new().into()
        });
    }
    Ok(Value::Null)
}
