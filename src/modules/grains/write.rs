//! The functions that keep grains in `/etc/salt/grains`.

use std::fs;
use std::rc::Rc;

use anyhow::{Context, Result, ensure};

use crate::data::path::traverse;
use crate::data::{Map, Value, yaml};
use crate::engine::{Machine, Params};
use crate::map;
use crate::modules::lookup;
use crate::render::Environment;
use crate::system::atomic;
use crate::tree::grains;

const MAX_KEYS: usize = 32;

/// With `destructive`, a null removes its grain.
fn store(machine: &Machine, new: Map, destructive: bool) -> Result<Value> {
    let config = machine.config();
    let mut stored = grains::read_static(config)?;
    stored.extend(&new);
    stored.retain(|key, _| !(destructive && new.lookup(key).is_some_and(Value::is_null)));
    let text = yaml::dump(&stored.into(), yaml::Layout::default())?;
    let directory = config.directory();
    fs::create_dir_all(&directory)
        .with_context(|| format!("cannot create {}", directory.display()))?;
    atomic::write(
        crate::system::Permit::unconverted(),
        &grains::static_file(config),
        text.as_bytes(),
        0o644,
    )?;
    machine.forget_grains();
    Ok(new.into())
}

pub fn setval(machine: &Machine, params: &Params) -> Result<Value> {
    let new = map! { params.required("key")? => params.get("val") };
    store(machine, new, params.flag("destructive", false))
}

pub fn setvals(machine: &Machine, params: &Params) -> Result<Value> {
    let new = params.map("grains")?.context("'grains' is required")?;
    store(machine, new.clone(), params.flag("destructive", false))
}

/// A path into the grains as they are now.
struct Place {
    grains: Rc<Map>,
    key: String,
    delimiter: String,
}

impl Place {
    fn of(machine: &Machine, params: &Params) -> Result<Self> {
        let (key, delimiter) = (params.required_text("key")?, lookup::delimiter(params)?);
        ensure!(!delimiter.is_empty(), "'delimiter' must not be empty");
        ensure!(
            key.split(&delimiter).count() <= MAX_KEYS,
            "'key' has more than the limit of {MAX_KEYS} parts"
        );
        Ok(Self {
            grains: machine.grains()?,
            key,
            delimiter,
        })
    }

    fn value(&self) -> Option<&Value> {
        traverse(&self.grains, &self.key, &self.delimiter)
    }

    /// The top-level grain as it would be with `value` here, or else Salt's objection.
    fn grain_with(&self, mut value: Value, force: bool, destructive: bool) -> Result<Map, String> {
        let mut key = self.key.as_str();
        while let Some((parent, last)) = key.rsplit_once(&self.delimiter) {
            let around = traverse(&self.grains, parent, &self.delimiter).cloned();
            value = match around.unwrap_or(Map::new().into()) {
                Value::Map(mut map) if destructive && value.is_null() => {
                    map.remove(last);
                    map.into()
                }
                Value::Map(mut map) => {
                    map.insert(last, value);
                    map.into()
                }
                Value::List(items) => list_with(items, last, &value),
                old if force || old.as_str() == Some(last) => map! { last => value }.into(),
                old => {
                    return Err(format!(
                        "The key '{parent}' value is '{old}', which is different from the \
                         provided key '{last}'. Use 'force=True' to overwrite."
                    ));
                }
            };
            key = parent;
        }
        Ok(map! { key => value })
    }

    fn store_list(&self, machine: &Machine, items: Vec<Value>) -> Result<Value> {
        match self.grain_with(items.into(), false, false) {
            Ok(grain) => store(machine, grain, false),
            Err(objection) => Ok(objection.into()),
        }
    }
}

fn list_with(mut items: Vec<Value>, key: &str, value: &Value) -> Value {
    let mut is_placed = false;
    for item in &mut items {
        match item {
            Value::Str(text) if text == key => *item = map! { key => value }.into(),
            Value::Map(map) if map.contains(key) => drop(map.insert(key, value)),
            _ => continue,
        }
        is_placed = true;
    }
    items.extend((!is_placed).then(|| map! { key => value }.into()));
    items.into()
}

pub fn append(machine: &Machine, params: &Params) -> Result<Value> {
    let place = Place::of(machine, params)?;
    let (key, new) = (&place.key, Value::from(params.get("val")));
    let converts = params.flag("convert", false);
    let mut items = match place.value().cloned() {
        None => Vec::new(),
        Some(Value::List(items)) => items,
        Some(Value::Null) if converts => Vec::new(),
        Some(single) if converts => vec![single],
        Some(_) => return Ok(format!("The key {key} is not a valid list").into()),
    };
    match new {
        new if items.contains(&new) => {
            return Ok(format!("The val {new} was already in the list {key}").into());
        }
        Value::List(several) => items.extend(several),
        new => items.push(new),
    }
    place.store_list(machine, items)
}

pub fn remove(machine: &Machine, params: &Params) -> Result<Value> {
    let place = Place::of(machine, params)?;
    let (key, old) = (&place.key, Value::from(params.get("val")));
    let Some(items) = place.value().map_or(Some(&[][..]), Value::as_list) else {
        return Ok(format!("The key {key} is not a valid list").into());
    };
    let Some(index) = items.iter().position(|item| *item == old) else {
        return Ok(format!("The val {old} was not in the list {key}").into());
    };
    let mut items = items.to_vec();
    items.remove(index);
    place.store_list(machine, items)
}

pub fn set(machine: &Machine, params: &Params) -> Result<Value> {
    let value = params.named.get("val").cloned().unwrap_or("".into());
    set_to(machine, params, value, params.flag("destructive", false))
}

pub fn delval(machine: &Machine, params: &Params) -> Result<Value> {
    set_to(
        machine,
        params,
        Value::Null,
        params.flag("destructive", false),
    )
}

pub fn delkey(machine: &Machine, params: &Params) -> Result<Value> {
    set_to(machine, params, Value::Null, true)
}

fn set_to(machine: &Machine, params: &Params, value: Value, destructive: bool) -> Result<Value> {
    let report = |comment: &str, changes: Value, result: bool| -> Result<Value> {
        Ok(map! { "comment" => comment, "changes" => changes, "result" => result }.into())
    };
    let refuse = |objection: &str| {
        machine.set_retcode(1);
        report(objection, Map::new().into(), false)
    };
    let place = Place::of(machine, params)?;
    let (key, force) = (&place.key, params.flag("force", false));
    let is_complex = |value: &Value| matches!(value, Value::List(_) | Value::Map(_));
    let overwrite = "is a dict or a list. Use 'force=True' to overwrite.";
    match place.value() {
        Some(old) if *old == value && !(destructive && value.is_null()) => {
            report("Grain is already set", Map::new().into(), true)
        }
        Some(old) if !force && is_complex(old) => {
            refuse(&format!("The key '{key}' exists but {overwrite}"))
        }
        Some(old) if !force && !old.is_null() && is_complex(&value) => refuse(&format!(
            "The key '{key}' exists and the given value {overwrite}"
        )),
        _ => match place.grain_with(value, force, destructive) {
            Ok(grain) => report("", store(machine, grain, destructive)?, true),
            Err(objection) => refuse(&objection),
        },
    }
}
