//! `config.*`: options, with grains and pillar behind them.

use std::rc::Rc;

use anyhow::Result;

use super::lookup;
use crate::data::arguments::Given;
use crate::data::merge::{self, Strategy};
use crate::data::{Map, Value};
use crate::engine::Function;
use crate::function;
use crate::render::Environment;
use crate::system::glob;

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    function!(Anywhere, "config.get", "The value at a path in the options, grains or pillar.",
        (key: Value, default: Given, delimiter: String = ":", merge: Option<String>, omit_opts: bool = false, omit_pillar: bool = false, omit_master: bool = false, omit_grains: bool = false), |machine| {
        let names = unless_omitted([omit_opts, omit_grains, omit_pillar, omit_master]);
        let found = get(machine, &names, &key, &delimiter, merge.as_deref())?;
        Ok(found.or(default.0).unwrap_or("".into()))
    }),
    function!(Anywhere, "config.option", "A top-level value of the options, grains or pillar.",
        (value: String, default: Option<Value>, omit_opts: bool = false, omit_grains: bool = false, omit_pillar: bool = false, omit_master: bool = false, omit_all: bool = false, wildcard: bool = false), |machine| {
        let names = unless_omitted([omit_opts, omit_grains, omit_pillar, omit_master].map(|omit| omit || omit_all));
        option(machine, &names, &value, default, wildcard)
    }),
    function!(Anywhere, "config.merge", "A top-level value, joined from options and pillar.",
        (value: String, default: Given, omit_opts: bool = false, omit_master: bool = false, omit_pillar: bool = false), |machine| {
        let names = [("opts", omit_opts), ("master", omit_master), ("pillar", omit_pillar)];
        let names: Vec<_> = names.into_iter().filter_map(|(name, omit)| (!omit).then_some(name)).collect();
        Ok(merged(machine, &names, &value)?.or(default.0).unwrap_or("".into()))
    }),
    function!(Anywhere, "config.items", "All options.", (), |machine| Ok(Rc::unwrap_or_clone(machine.opts()).into())),
    function!(Anywhere, "config.dot_vals", "The options whose names start with `VALUE.`.", (value: String), |machine| {
        let prefix = value + ".";
        Ok(select(sources(machine, &["master", "opts"], None), |key| key.starts_with(&prefix))?.into())
    }),
    function!(Anywhere, "config.backup_mode", "The argument, or else the option `backup_mode`.", (backup: Option<Value>), |machine| {
        Ok(backup.filter(Value::is_true).or_else(|| machine.opts().get("backup_mode").cloned()).into())
    }),
];

/// Strongest first.
const SOURCES: [&str; 4] = ["opts", "grains", "pillar", "master"];

fn unless_omitted(omitted: [bool; 4]) -> Vec<&'static str> {
    let all = SOURCES.into_iter().zip(omitted);
    all.filter_map(|(name, omit)| (!omit).then_some(name))
        .collect()
}

/// Loaded one at a time, so that a value found in the options needs neither grains nor pillar.
fn sources<'a>(
    machine: &'a dyn Environment,
    names: &'a [&str],
    only_key: Option<&'a str>,
) -> impl DoubleEndedIterator<Item = Result<Rc<Map>>> {
    names.iter().map(move |name| match *name {
        "opts" => Ok(machine.opts()),
        "grains" => match only_key {
            Some(key) => Ok(Rc::new(Map::from_iter(
                machine.grain_as_option(key)?.map(|grain| (key, grain)),
            ))),
            None => machine.grains(),
        },
        "pillar" => machine.pillar(),
        _ => {
            let pillar = machine.pillar()?;
            let master = pillar.get("master").and_then(Value::as_map);
            Ok(Rc::new(master.cloned().unwrap_or_default()))
        }
    })
}

fn get(
    machine: &dyn Environment,
    names: &[&str],
    key: &Value,
    delimiter: &str,
    merge: Option<&str>,
) -> Result<Option<Value>> {
    let find = |data: &Map| lookup::find(data, key, delimiter).cloned();
    let first_key = lookup::first_key(key, delimiter);
    let Some(strategy) = merge else {
        for source in sources(machine, names, Some(&first_key)) {
            if let Some(found) = find(&*source?) {
                return Ok(Some(found));
            }
        }
        return Ok(None);
    };
    let strategy = match strategy {
        "overwrite" => Strategy::Overwrite,
        _ => Strategy::Recurse,
    };
    let mut all = Map::new();
    for source in sources(machine, names, Some(&first_key)).rev() {
        merge::merge(&mut all, Rc::unwrap_or_clone(source?), strategy, false);
    }
    Ok(find(&all))
}

fn option(
    machine: &dyn Environment,
    names: &[&str],
    name: &str,
    default: Option<Value>,
    is_glob: bool,
) -> Result<Value> {
    if is_glob {
        let is_wanted = |key: &str| glob::matches(name, key);
        let found = select(sources(machine, names, None).rev(), is_wanted)?;
        return Ok(default.filter(|_| found.is_empty()).unwrap_or(found.into()));
    }
    for source in sources(machine, names, Some(name)) {
        if let Some(found) = source?.get(name) {
            return Ok(found.clone());
        }
    }
    Ok(default.unwrap_or("".into()))
}

/// Later sources win.
fn select(
    sources: impl Iterator<Item = Result<Rc<Map>>>,
    is_wanted: impl Fn(&str) -> bool,
) -> Result<Map> {
    let mut found = Map::new();
    for source in sources {
        let is_wanted = |(key, _): &(&Value, &Value)| key.as_str().is_some_and(&is_wanted);
        found.extend(source?.iter().filter(is_wanted));
    }
    Ok(found)
}

fn merged(machine: &dyn Environment, names: &[&str], name: &str) -> Result<Option<Value>> {
    let mut joined = Value::Null;
    for source in sources(machine, names, None) {
        joined = match (joined, source?.get(name).cloned()) {
            (Value::Null, Some(first)) => first,
            (Value::Map(stronger), Some(Value::Map(mut weaker))) => {
                weaker.extend(stronger);
                weaker.into()
            }
            (Value::List(first), Some(Value::List(more))) => [first, more].concat().into(),
            (joined, _) => joined,
        };
    }
    Ok(Some(joined).filter(|joined| !joined.is_null()))
}
