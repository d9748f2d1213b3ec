//! `config.*`: options, with grains and pillar behind them.

use std::rc::Rc;

use anyhow::Result;

use super::lookup;
use crate::data::merge::{self, Strategy};
use crate::data::{Map, Value};
use crate::engine::{Function, Params};
use crate::render::Environment;
use crate::system::glob;

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    Function::anywhere("config.get", "key, default=, delimiter=, merge=, omit_opts=, omit_pillar=, omit_master=, omit_grains=", "The value at a path in the options, grains or pillar.", get),
    Function::anywhere("config.option", "value, default=, omit_opts=, omit_grains=, omit_pillar=, omit_master=, omit_all=, wildcard=", "A top-level value of the options, grains or pillar.", option),
    Function::anywhere("config.merge", "value, default=, omit_opts=, omit_master=, omit_pillar=", "A top-level value, joined from options and pillar.", merged),
    Function::anywhere("config.items", "", "All options.", items),
    Function::anywhere("config.dot_vals", "value", "The options whose names start with `VALUE.`.", dot_vals),
    Function::anywhere("config.backup_mode", "backup=", "The argument, or else the option `backup_mode`.", backup_mode),
];

/// Strongest first. Each has its `omit_` argument.
const SOURCES: [&str; 4] = ["opts", "grains", "pillar", "master"];

/// Loaded one at a time, so that a value found in the options needs neither grains nor pillar.
fn sources<'a>(
    machine: &'a dyn Environment,
    params: &'a Params,
    names: &'a [&str],
    only_key: Option<&'a str>,
) -> impl DoubleEndedIterator<Item = Result<Rc<Map>>> {
    let is_used = |name: &&&str| {
        !params.flag("omit_all", false) && !params.flag(&format!("omit_{name}"), false)
    };
    names.iter().filter(is_used).map(move |name| match *name {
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

fn get(machine: &dyn Environment, params: &Params) -> Result<Value> {
    let (key, delimiter) = (params.required("key")?, lookup::delimiter(params)?);
    let find = |data: &Map| lookup::find(data, key, &delimiter).cloned();
    let first_key = lookup::first_key(key, &delimiter);
    let Some(strategy) = params.text("merge")? else {
        for source in sources(machine, params, &SOURCES, Some(&first_key)) {
            if let Some(found) = find(&*source?) {
                return Ok(found);
            }
        }
        return Ok(lookup::default(params));
    };
    let strategy = match strategy.as_str() {
        "overwrite" => Strategy::Overwrite,
        _ => Strategy::Recurse,
    };
    let mut all = Map::new();
    for source in sources(machine, params, &SOURCES, Some(&first_key)).rev() {
        merge::merge(&mut all, Rc::unwrap_or_clone(source?), strategy, false);
    }
    Ok(find(&all).unwrap_or_else(|| lookup::default(params)))
}

fn option(machine: &dyn Environment, params: &Params) -> Result<Value> {
    let name = params.required_text("value")?;
    let default = params.get("default").cloned();
    if params.flag("wildcard", false) {
        let is_wanted = |key: &str| glob::matches(&name, key);
        let found = select(sources(machine, params, &SOURCES, None).rev(), is_wanted)?;
        return Ok(default.filter(|_| found.is_empty()).unwrap_or(found.into()));
    }
    for source in sources(machine, params, &SOURCES, Some(&name)) {
        if let Some(found) = source?.get(&name) {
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

fn merged(machine: &dyn Environment, params: &Params) -> Result<Value> {
    let name = params.required_text("value")?;
    let mut joined = Value::Null;
    for source in sources(machine, params, &["opts", "master", "pillar"], None) {
        joined = match (joined, source?.get(&name).cloned()) {
            (Value::Null, Some(first)) => first,
            (Value::Map(stronger), Some(Value::Map(mut weaker))) => {
                weaker.extend(stronger);
                weaker.into()
            }
            (Value::List(first), Some(Value::List(more))) => [first, more].concat().into(),
            (joined, _) => joined,
        };
    }
    Ok(match joined {
        Value::Null => lookup::default(params),
        joined => joined,
    })
}

fn items(machine: &dyn Environment, _: &Params) -> Result<Value> {
    Ok(Rc::unwrap_or_clone(machine.opts()).into())
}

fn dot_vals(machine: &dyn Environment, params: &Params) -> Result<Value> {
    let prefix = params.required_text("value")? + ".";
    let sources = sources(machine, params, &["master", "opts"], None);
    Ok(select(sources, |key| key.starts_with(&prefix))?.into())
}

fn backup_mode(machine: &dyn Environment, params: &Params) -> Result<Value> {
    let opts = machine.opts();
    let given = params.get("backup").filter(|backup| backup.is_true());
    Ok(given.or(opts.get("backup_mode")).into())
}
