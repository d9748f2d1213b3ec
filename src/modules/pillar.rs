//! `pillar.*`

use std::rc::Rc;

use anyhow::{Result, bail};

use super::lookup;
use crate::data::{Args, Map, Value, merge};
use crate::engine::{Function, Params, PillarSource, Session};
use crate::render::Environment;
use crate::tree::pillar::{PillarRequest, ensure_known};

const GET: &str = "key, default=, merge=, merge_nested_lists=, delimiter=, pillarenv=, saltenv=";
const ITEMS: &str = "*keys, pillar=, pillarenv=, saltenv=";

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    Function::anywhere("pillar.get", GET, "The value at a path such as `a:b`.", get),
    Function::anywhere("pillar.fetch", GET, "The same as `pillar.get`.", get),
    Function::controller("pillar.items", ITEMS, "The whole pillar, rendered anew.", items),
    Function::controller("pillar.data", ITEMS, "The same as `pillar.items`.", items),
    Function::anywhere("pillar.item", "*keys, default=, delimiter=, pillarenv=, saltenv=", "Each path with its value.", item),
    Function::anywhere("pillar.raw", "key=", "The pillar in use, or one top-level value.", raw),
    Function::anywhere("pillar.keys", "key, delimiter=", "The keys of the mapping at a path.", keys),
    Function::controller("pillar.ls", ITEMS, "The top-level keys.", ls),
    Function::controller("pillar.obfuscate", ITEMS, "The pillar with types in place of values.", obfuscate),
    Function::anywhere("pillar.filter_by", "lookup_dict, pillar, merge=, default=, base=", "Picks from a mapping by a pillar value.", filter_by),
    Function::controller("pillar.file_exists", "path, saltenv=", "Whether the pillar roots have a file.", file_exists),
];

/// The pillar in use, or that of the environment which the call names, to look up `keys` in.
fn pillar_for(machine: &dyn Environment, params: &Params, keys: &[Value]) -> Result<Rc<Map>> {
    let mut environments = Args::new();
    for name in ["pillarenv", "saltenv"] {
        environments
            .keyword
            .extend(params.get(name).map(|value| (name, value)));
    }
    let pillar = if environments.keyword.is_empty() {
        machine.pillar()?
    } else {
        let rendered = machine.call("pillar.items", environments)?;
        Rc::new(rendered.as_map().cloned().unwrap_or_default())
    };
    let delimiter = lookup::delimiter(params)?;
    for key in keys.iter().filter_map(Value::as_str) {
        ensure_known(&pillar, key.split(&delimiter).next().unwrap_or(key))?;
    }
    Ok(pillar)
}

fn find(machine: &dyn Environment, params: &Params) -> Result<Option<Value>> {
    let key = params.required("key")?;
    let pillar = pillar_for(machine, params, std::slice::from_ref(key))?;
    Ok(lookup::find(&pillar, key, &lookup::delimiter(params)?).cloned())
}

fn get(machine: &dyn Environment, params: &Params) -> Result<Value> {
    let option = |name| machine.opts().get(name).is_some_and(Value::is_true);
    let Some(found) = find(machine, params)? else {
        if !params.named.contains("default") && option("pillar_raise_on_missing") {
            bail!("Pillar key not found: {}", params.required("key")?);
        }
        return Ok(lookup::default(params));
    };
    if !params.flag("merge", false) {
        return Ok(found);
    }
    Ok(match (lookup::default(params), found) {
        (Value::Map(mut merged), Value::Map(found)) => {
            let asked = params.get("merge_nested_lists").map(Value::is_true);
            let joins_lists = asked.unwrap_or_else(|| option("pillar_merge_lists"));
            merge::update(&mut merged, found, joins_lists);
            merged.into()
        }
        (Value::List(mut merged), Value::List(mut found)) => {
            found.retain(|item| !merged.contains(item));
            merged.append(&mut found);
            merged.into()
        }
        (_, found) => found,
    })
}

fn item(machine: &dyn Environment, params: &Params) -> Result<Value> {
    let pillar = pillar_for(machine, params, &params.rest)?;
    lookup::item(&pillar, params, params.get("default").unwrap_or(&"".into()))
}

fn items(session: &Session, params: &Params) -> Result<Value> {
    if !params.rest.is_empty() {
        return item(session, params);
    }
    let follows_saltenv = session.config().flag("pillarenv_from_saltenv");
    let saltenv = params.text("saltenv")?.filter(|_| follows_saltenv);
    let pillar = session.pillar_afresh(&PillarRequest {
        pillarenv: params.text("pillarenv")?.or(saltenv),
        overrides: params.map("pillar")?.cloned().unwrap_or_default(),
    })?;
    ensure_known(&pillar, "*")?;
    Ok(pillar.into())
}

fn raw(machine: &dyn Environment, params: &Params) -> Result<Value> {
    let pillar = machine.pillar()?;
    let key = params.get("key").filter(|key| key.is_true());
    ensure_known(&pillar, &key.map_or("*".to_owned(), Value::to_string))?;
    Ok(match key {
        Some(key) => pillar.lookup(key).cloned().unwrap_or(Map::new().into()),
        None => Map::clone(&pillar).into(),
    })
}

fn keys(machine: &dyn Environment, params: &Params) -> Result<Value> {
    let key = params.required("key")?;
    match find(machine, params)? {
        Some(Value::Map(map)) => Ok(map.keys().collect()),
        Some(_) => bail!("Pillar value in key {key} is not a dict"),
        None => bail!("Pillar key not found: {key}"),
    }
}

fn ls(session: &Session, params: &Params) -> Result<Value> {
    let pillar = items(session, params)?;
    Ok(pillar.as_map().into_iter().flat_map(Map::keys).collect())
}

fn obfuscate(session: &Session, params: &Params) -> Result<Value> {
    fn types_of(value: &Value) -> Value {
        match value {
            Value::Map(map) => {
                Map::from_iter(map.iter().map(|(key, value)| (key, types_of(value)))).into()
            }
            Value::List(items) => items.iter().map(types_of).collect(),
            scalar => format!("<{}>", scalar.type_name()).into(),
        }
    }
    Ok(types_of(&items(session, params)?))
}

fn filter_by(machine: &dyn Environment, params: &Params) -> Result<Value> {
    let key = params.required("pillar")?;
    let pillar = pillar_for(machine, params, std::slice::from_ref(key))?;
    lookup::filter_by(&pillar, key, params)
}

fn file_exists(session: &Session, params: &Params) -> Result<Value> {
    let roots = match session.pillar_source() {
        PillarSource::Roots { roots, .. } => roots,
        PillarSource::Unfinished => session.files(),
        PillarSource::Rendered(_) => bail!("the pillar roots stay in dom0"),
    };
    let path = params.required_text("path")?;
    let only = params.text("saltenv")?;
    for saltenv in only.map_or_else(|| roots.environments(), |only| vec![only]) {
        if roots.is_file(&saltenv, &path)? {
            return Ok(true.into());
        }
    }
    Ok(false.into())
}
