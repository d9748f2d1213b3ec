//! `grains.*`

mod write;

use std::rc::Rc;

use anyhow::Result;

use self::write::GrainPath;
use super::lookup;
use crate::data::arguments::{Given, Ignored, Rest};
use crate::data::{Map, Value, parse_word};
use crate::engine::Function;
use crate::render::Environment;
use crate::tree::grains;
use crate::{arguments, function, map};

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    function!(Anywhere, "grains.get", "The value at a path such as `a:b`.", (query: GrainQuery), |env| query.answer(env)),
    function!(Anywhere, "grains.fetch", "The same as `grains.get`.", (query: GrainQuery), |env| query.answer(env)),
    function!(Anywhere, "grains.items", "All grains.", (sanitize: bool = false), |env| Ok(sanitized(grains::all(env)?, sanitize))),
    function!(Anywhere, "grains.item", "Each path with its value.", (keys: Rest, default: Value = "", delimiter: String = ":", sanitize: bool = false), |env| {
        let grains = grains_for(env, &keys.0, &delimiter)?;
        let with_value = |key| (key, lookup::find(&grains, key, &delimiter).unwrap_or(&default));
        Ok(sanitized(keys.0.iter().map(with_value).collect(), sanitize))
    }),
    function!(Anywhere, "grains.ls", "The names of all grains.", (), |env| ls(env)),
    function!(Anywhere, "grains.has_value", "Whether there is such a grain.", (key: Value), |env| Ok(find(env, &key, ":")?.is_some().into())),
    function!(Anywhere, "grains.equals", "Whether a grain has a value, compared as text.", (key: Value, value: Value), |env| {
        Ok((find(env, &key, ":")?.unwrap_or("".into()).to_string() == value.to_string()).into())
    }),
    function!(Anywhere, "grains.filter_by", "Picks from a mapping by a grain, by default `os_family`.",
        (lookup_dict: Map, grain: Option<Value>, merge: Option<Value>, default: Given, base: Option<Value>), |env| {
        let key = grain.unwrap_or("os_family".into());
        let grains = grains_for(env, std::slice::from_ref(&key), ":")?;
        let chosen = lookup::choose(&grains, &key, &lookup_dict, default.0.as_ref(), base.as_ref())?;
        lookup::overlay(chosen, merge.as_ref(), false)
    }),
    function!(Changing, "grains.setval", "Writes a grain to `/etc/salt/grains`.", (key: Value, val: Value, destructive: bool = false, _refresh_pillar: Ignored), |machine, permit| {
        write::store(machine, permit, map! { key => val }, destructive)
    }),
    function!(Changing, "grains.setvals", "Writes several grains.", (grains: Map, destructive: bool = false, _refresh_pillar: Ignored), |machine, permit| {
        write::store(machine, permit, grains, destructive)
    }),
    function!(Changing, "grains.set", "Writes a nested grain.", (key: String, val: Value = "", force: bool = false, destructive: bool = false, delimiter: String = ":"), |machine, permit| {
        GrainPath::new(machine, permit, key, delimiter)?.set(val, force, destructive)
    }),
    function!(Changing, "grains.append", "Adds to a list grain.", (key: String, val: Value, convert: bool = false, delimiter: String = ":"), |machine, permit| {
        GrainPath::new(machine, permit, key, delimiter)?.append(val, convert)
    }),
    function!(Changing, "grains.remove", "Takes from a list grain.", (key: String, val: Value, delimiter: String = ":"), |machine, permit| {
        GrainPath::new(machine, permit, key, delimiter)?.remove(&val)
    }),
    function!(Changing, "grains.delval", "Sets a grain to `None`.", (key: String, destructive: bool = false, force: bool = false), |machine, permit| {
        GrainPath::new(machine, permit, key, ":".to_owned())?.set(Value::Null, force, destructive)
    }),
    function!(Changing, "grains.delkey", "Removes a grain.", (key: String, force: bool = false), |machine, permit| {
        GrainPath::new(machine, permit, key, ":".to_owned())?.set(Value::Null, force, true)
    }),
];

arguments! {
    struct GrainQuery {
        key: Value,
        default: Value = "",
        delimiter: String = ":",
        _ordered: Ignored,
    }
}

impl GrainQuery {
    fn answer(self, env: &dyn Environment) -> Result<Value> {
        Ok(find(env, &self.key, &self.delimiter)?.unwrap_or(self.default))
    }
}

/// The grains to look `keys` up in. A question about `id` alone must not boot a qube.
fn grains_for(machine: &dyn Environment, keys: &[Value], delimiter: &str) -> Result<Rc<Map>> {
    let mut named = Map::new();
    for key in keys {
        let name = lookup::first_key(key, delimiter);
        match machine.grain(&name)? {
            Some(value) => drop(named.insert(name, value)),
            // YAML may have read its name as a number.
            None if parse_word(&name).as_str().is_none() => named.extend(&*machine.grains()?),
            None => {}
        }
    }
    Ok(Rc::new(named))
}

fn find(machine: &dyn Environment, key: &Value, delimiter: &str) -> Result<Option<Value>> {
    let grains = grains_for(machine, std::slice::from_ref(key), delimiter)?;
    Ok(lookup::find(&grains, key, delimiter).cloned())
}

/// With `sanitize`, without the machine's names.
fn sanitized(mut grains: Map, sanitize: bool) -> Value {
    if sanitize {
        for (name, stand_in) in [
            ("domain", "DOMAINNAME"),
            ("fqdn", "MINION.DOMAINNAME"),
            ("id", "MINION.DOMAINNAME"),
            ("host", "MINION"),
            ("localhost", "MINION"),
            ("nodename", "MINION"),
        ] {
            if let Some(value) = grains.get_mut(name) {
                *value = stand_in.into();
            }
        }
    }
    grains.into()
}

fn ls(machine: &dyn Environment) -> Result<Value> {
    let mut names: Vec<_> = grains::all(machine)?.keys().map(Value::to_string).collect();
    names.sort();
    Ok(names.into())
}
