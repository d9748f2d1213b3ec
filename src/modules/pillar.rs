//! `pillar.*`

use std::rc::Rc;

use anyhow::{Result, bail};

use super::lookup;
use crate::data::arguments::{Given, Rest};
use crate::data::{Args, Map, Value, merge};
use crate::engine::{Function, PillarSource, Session};
use crate::render::Environment;
use crate::tree::pillar::{PillarRequest, ensure_known};
use crate::{arguments, function};

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    function!(Anywhere, "pillar.get", "The value at a path such as `a:b`.", (asked: PillarGet), |machine| get(machine, asked)),
    function!(Anywhere, "pillar.fetch", "The same as `pillar.get`.", (asked: PillarGet), |machine| get(machine, asked)),
    function!(Controller, "pillar.items", "The whole pillar, rendered anew.", (asked: PillarItems), |session| items(session, asked)),
    function!(Controller, "pillar.data", "The same as `pillar.items`.", (asked: PillarItems), |session| items(session, asked)),
    function!(Anywhere, "pillar.item", "Each path with its value.", (keys: Rest, default: Option<Value>, delimiter: String = ":", of: PillarEnvironments), |machine| {
        item(machine, &of, &keys.0, &delimiter, default)
    }),
    function!(Anywhere, "pillar.raw", "The pillar in use, or one top-level value.", (key: Option<Value>), |machine| raw(machine, key)),
    function!(Anywhere, "pillar.keys", "The keys of the mapping at a path.", (key: Value, delimiter: String = ":"), |machine| {
        match find(machine, &PillarEnvironments::default(), &key, &delimiter)? {
            Some(Value::Map(map)) => Ok(map.keys().collect()),
            Some(_) => bail!("Pillar value in key {key} is not a dict"),
            None => bail!("Pillar key not found: {key}"),
        }
    }),
    function!(Controller, "pillar.ls", "The top-level keys.", (asked: PillarItems), |session| {
        Ok(items(session, asked)?.as_map().into_iter().flat_map(Map::keys).collect())
    }),
    function!(Controller, "pillar.obfuscate", "The pillar with types in place of values.", (asked: PillarItems), |session| Ok(types_of(&items(session, asked)?))),
    function!(Anywhere, "pillar.filter_by", "Picks from a mapping by a pillar value.", (lookup_dict: Map, pillar: Value, merge: Option<Value>, default: Given, base: Option<Value>), |machine| {
        let data = pillar_for(machine, &PillarEnvironments::default(), std::slice::from_ref(&pillar), ":")?;
        let chosen = lookup::choose(&data, &pillar, &lookup_dict, default.0.as_ref(), base.as_ref())?;
        lookup::overlay(chosen, merge.as_ref(), false)
    }),
    function!(Controller, "pillar.file_exists", "Whether the pillar roots have a file.", (path: String, saltenv: Option<String>), |session| file_exists(session, &path, saltenv)),
];

arguments! {
    #[derive(Default)]
    struct PillarEnvironments {
        pillarenv: Option<String>,
        saltenv: Option<String>,
    }
}

arguments! {
    struct PillarGet {
        key: Value,
        default: Given,
        merge: bool = false,
        merge_nested_lists: Option<bool>,
        delimiter: String = ":",
        of: PillarEnvironments,
    }
}

arguments! {
    struct PillarItems {
        keys: Rest,
        pillar: Option<Map>,
        of: PillarEnvironments,
    }
}

/// The pillar in use, or that of the environment which the call names, to look up `keys` in.
fn pillar_for(
    machine: &dyn Environment,
    of: &PillarEnvironments,
    keys: &[Value],
    delimiter: &str,
) -> Result<Rc<Map>> {
    let pillar = if of.pillarenv.is_none() && of.saltenv.is_none() {
        machine.pillar()?
    } else {
        let environments = Args::new()
            .with_keyword("pillarenv", of.pillarenv.clone())
            .with_keyword("saltenv", of.saltenv.clone());
        let rendered = machine.call("pillar.items", environments)?;
        Rc::new(rendered.as_map().cloned().unwrap_or_default())
    };
    for key in keys.iter().filter_map(Value::as_str) {
        ensure_known(&pillar, key.split(delimiter).next().unwrap_or(key))?;
    }
    Ok(pillar)
}

fn find(
    machine: &dyn Environment,
    of: &PillarEnvironments,
    key: &Value,
    delimiter: &str,
) -> Result<Option<Value>> {
    let pillar = pillar_for(machine, of, std::slice::from_ref(key), delimiter)?;
    Ok(lookup::find(&pillar, key, delimiter).cloned())
}

fn get(machine: &dyn Environment, asked: PillarGet) -> Result<Value> {
    let option = |name| machine.opts().get(name).is_some_and(Value::is_true);
    let Some(found) = find(machine, &asked.of, &asked.key, &asked.delimiter)? else {
        if asked.default.0.is_none() && option("pillar_raise_on_missing") {
            bail!("Pillar key not found: {}", asked.key);
        }
        return Ok(asked.default.0.unwrap_or("".into()));
    };
    Ok(match (asked.default.0.filter(|_| asked.merge), found) {
        (Some(Value::Map(mut merged)), Value::Map(found)) => {
            let joins_lists =
                (asked.merge_nested_lists).unwrap_or_else(|| option("pillar_merge_lists"));
            merge::update(&mut merged, found, joins_lists);
            merged.into()
        }
        (Some(Value::List(mut merged)), Value::List(mut found)) => {
            found.retain(|item| !merged.contains(item));
            merged.append(&mut found);
            merged.into()
        }
        (_, found) => found,
    })
}

fn item(
    machine: &dyn Environment,
    of: &PillarEnvironments,
    keys: &[Value],
    delimiter: &str,
    default: Option<Value>,
) -> Result<Value> {
    let pillar = pillar_for(machine, of, keys, delimiter)?;
    let default = default.unwrap_or("".into());
    let with_value = |key| {
        (
            key,
            lookup::find(&pillar, key, delimiter).unwrap_or(&default),
        )
    };
    Ok(Map::from_iter(keys.iter().map(with_value)).into())
}

fn items(session: &Session, PillarItems { keys, pillar, of }: PillarItems) -> Result<Value> {
    if !keys.0.is_empty() {
        return item(session, &of, &keys.0, ":", None);
    }
    let follows_saltenv = session.config().flag("pillarenv_from_saltenv");
    let pillar = session.pillar_afresh(&PillarRequest {
        pillarenv: of.pillarenv.or(of.saltenv.filter(|_| follows_saltenv)),
        overrides: pillar.unwrap_or_default(),
    })?;
    ensure_known(&pillar, "*")?;
    Ok(pillar.into())
}

fn raw(machine: &dyn Environment, key: Option<Value>) -> Result<Value> {
    let pillar = machine.pillar()?;
    let key = key.filter(Value::is_true);
    ensure_known(
        &pillar,
        &key.as_ref().map_or("*".to_owned(), Value::to_string),
    )?;
    Ok(match key {
        Some(key) => pillar.lookup(&key).cloned().unwrap_or(Map::new().into()),
        None => Map::clone(&pillar).into(),
    })
}

fn types_of(value: &Value) -> Value {
    match value {
        Value::Map(map) => {
            Map::from_iter(map.iter().map(|(key, value)| (key, types_of(value)))).into()
        }
        Value::List(items) => items.iter().map(types_of).collect(),
        scalar => format!("<{}>", scalar.type_name()).into(),
    }
}

fn file_exists(session: &Session, path: &str, only: Option<String>) -> Result<Value> {
    let roots = match session.pillar_source() {
        PillarSource::Roots { roots, .. } => roots,
        PillarSource::Unfinished => session.files(),
        PillarSource::Rendered(_) => bail!("the pillar roots stay in dom0"),
    };
    for saltenv in only.map_or_else(|| roots.environments(), |only| vec![only]) {
        if roots.is_file(&saltenv, path)? {
            return Ok(true.into());
        }
    }
    Ok(false.into())
}
