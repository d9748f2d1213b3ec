//! `grains.*`

mod write;

use std::rc::Rc;

use anyhow::Result;

use super::lookup;
use crate::data::{Map, Value, parse_word};
use crate::engine::{Function, Params};
use crate::render::Environment;
use crate::tree::grains;

const GET: &str = "key, default=, delimiter=, ordered=";

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    Function::anywhere("grains.get", GET, "The value at a path such as `a:b`.", get),
    Function::anywhere("grains.fetch", GET, "The same as `grains.get`.", get),
    Function::anywhere("grains.items", "sanitize=", "All grains.", items),
    Function::anywhere("grains.item", "*keys, default=, delimiter=, sanitize=", "Each path with its value.", item),
    Function::anywhere("grains.ls", "", "The names of all grains.", ls),
    Function::anywhere("grains.has_value", "key", "Whether there is such a grain.", has_value),
    Function::anywhere("grains.equals", "key, value", "Whether a grain has a value, compared as text.", equals),
    Function::anywhere("grains.filter_by", "lookup_dict, grain=, merge=, default=, base=", "Picks from a mapping by a grain, by default `os_family`.", filter_by),
    Function::host("grains.setval", "key, val, destructive=, refresh_pillar=", "Writes a grain to `/etc/salt/grains`.", write::setval),
    Function::host("grains.setvals", "grains, destructive=, refresh_pillar=", "Writes several grains.", write::setvals),
    Function::host("grains.set", "key, val=, force=, destructive=, delimiter=", "Writes a nested grain.", write::set),
    Function::host("grains.append", "key, val, convert=, delimiter=", "Adds to a list grain.", write::append),
    Function::host("grains.remove", "key, val, delimiter=", "Takes from a list grain.", write::remove),
    Function::host("grains.delval", "key, destructive=, force=", "Sets a grain to `None`.", write::delval),
    Function::host("grains.delkey", "key, force=", "Removes a grain.", write::delkey),
];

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

fn find(machine: &dyn Environment, params: &Params) -> Result<Option<Value>> {
    let key = params.required("key")?;
    let grains = grains_for(
        machine,
        std::slice::from_ref(key),
        &lookup::delimiter(params)?,
    )?;
    Ok(lookup::find(&grains, key, &lookup::delimiter(params)?).cloned())
}

fn get(machine: &dyn Environment, params: &Params) -> Result<Value> {
    Ok(find(machine, params)?.unwrap_or_else(|| lookup::default(params)))
}

fn items(machine: &dyn Environment, params: &Params) -> Result<Value> {
    Ok(sanitized(grains::all(machine)?.into(), params))
}

fn item(machine: &dyn Environment, params: &Params) -> Result<Value> {
    let grains = grains_for(machine, &params.rest, &lookup::delimiter(params)?)?;
    let found = lookup::item(&grains, params, &lookup::default(params))?;
    Ok(sanitized(found, params))
}

/// With `sanitize=True`, without the machine's names.
fn sanitized(mut grains: Value, params: &Params) -> Value {
    if let (Value::Map(grains), true) = (&mut grains, params.flag("sanitize", false)) {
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
    grains
}

fn ls(machine: &dyn Environment, _: &Params) -> Result<Value> {
    let mut names: Vec<_> = grains::all(machine)?.keys().map(Value::to_string).collect();
    names.sort();
    Ok(names.into())
}

fn has_value(machine: &dyn Environment, params: &Params) -> Result<Value> {
    Ok(find(machine, params)?.is_some().into())
}

fn equals(machine: &dyn Environment, params: &Params) -> Result<Value> {
    let wanted = Value::from(params.get("value")).to_string();
    Ok((get(machine, params)?.to_string() == wanted).into())
}

fn filter_by(machine: &dyn Environment, params: &Params) -> Result<Value> {
    let key = params.get("grain").cloned().unwrap_or("os_family".into());
    let grains = grains_for(machine, std::slice::from_ref(&key), ":")?;
    lookup::filter_by(&grains, &key, params)
}
