//! `defaults.*`: what a formula's `map.jinja` merges its settings with.
//!
//! These return their result. It is the template's side of the call that changes `dest` in place.

use anyhow::{Result, bail};

use crate::data::{Map, Value, merge, path};
use crate::engine::Function;
use crate::function;
use crate::render::{Environment, SourceError};
use crate::system::serializer::Serializer;

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    function!(Anywhere, "defaults.merge", "Merges `src` into `dest` at every depth.",
        (dest: Value, src: Value, merge_lists: bool = false, in_place: bool = true, convert_none: bool = true), |_| {
        let mut merged = destination(dest, in_place, convert_none)?;
        merge::update(&mut merged, mapping(src, convert_none)?, merge_lists);
        Ok(merged.into())
    }),
    function!(Anywhere, "defaults.update", "Lays each value of `dest` over `defaults`.",
        (dest: Value, defaults: Value, merge_lists: bool = true, in_place: bool = true, convert_none: bool = true), |_| {
        let mut nodes = destination(dest, in_place, convert_none)?;
        for node in nodes.values_mut() {
            let mut merged = mapping(defaults.clone(), convert_none)?;
            merge::update(&mut merged, mapping(node.clone(), convert_none)?, merge_lists);
            *node = merged.into();
        }
        Ok(nodes.into())
    }),
    function!(Anywhere, "defaults.deepcopy", "A copy that shares nothing with the original.", (source: Value), |_| Ok(source)),
    function!(Controller, "defaults.get", "For `NAME:PATH`, a value of `salt://NAME/defaults.yaml` or `.json`.", (key: String, default: Value = ""), |session| {
        get(session, &key, default)
    }),
];

fn mapping(value: Value, convert_none: bool) -> Result<Map> {
    match value {
        Value::Map(map) => Ok(map),
        Value::Null if convert_none => Ok(Map::new()),
        other => bail!("only mappings can be merged, not a {}", other.type_name()),
    }
}

fn destination(dest: Value, in_place: bool, convert_none: bool) -> Result<Map> {
    if dest.is_null() && in_place {
        bail!("Can't perform in-place merge into NoneType");
    }
    mapping(dest, convert_none)
}

fn get(env: &dyn Environment, key: &str, default: Value) -> Result<Value> {
    let (formula, key) = key.split_once(':').unwrap_or((key, ""));
    let defaults = load(env, formula)?;
    if key.is_empty() {
        return Ok(defaults);
    }
    let found = key.split(':').try_fold(&defaults, path::step);
    Ok(found.cloned().unwrap_or(default))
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
