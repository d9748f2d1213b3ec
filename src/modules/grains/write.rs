//! The functions that keep grains in `/etc/salt/grains`.

use std::rc::Rc;

use anyhow::{Result, ensure};

use crate::data::path::traverse;
use crate::data::{Map, Value, yaml};
use crate::engine::Machine;
use crate::map;
use crate::render::Environment;
use crate::system::{Permit, config_file};
use crate::tree::grains;

const MAX_KEYS: usize = 32;

/// With `destructive`, a null removes its grain.
pub fn store(machine: &Machine, permit: Permit, new: Map, destructive: bool) -> Result<Value> {
    let config = machine.config();
    let mut stored = grains::read_static(config)?;
    stored.extend(&new);
    stored.retain(|key, _| !(destructive && new.lookup(key).is_some_and(Value::is_null)));
    let text = yaml::dump(&stored.into(), yaml::YamlLayout::default())?;
    config_file::write(permit, grains::static_file(config), text.as_bytes())?;
    machine.forget_grains();
    Ok(new.into())
}

/// A path into the grains as they are now.
pub struct GrainPath<'a> {
    machine: &'a Machine<'a>,
    permit: Permit,
    grains: Rc<Map>,
    key: String,
    delimiter: String,
}

impl<'a> GrainPath<'a> {
    pub fn new(
        machine: &'a Machine<'a>,
        permit: Permit,
        key: String,
        delimiter: String,
    ) -> Result<Self> {
        ensure!(!delimiter.is_empty(), "'delimiter' must not be empty");
        ensure!(
            key.split(&delimiter).count() <= MAX_KEYS,
            "'key' has more than the limit of {MAX_KEYS} parts"
        );
        Ok(Self {
            machine,
            permit,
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

    fn store_list(&self, items: Vec<Value>) -> Result<Value> {
        match self.grain_with(items.into(), false, false) {
            Ok(grain) => store(self.machine, self.permit, grain, false),
            Err(objection) => Ok(objection.into()),
        }
    }

    pub fn append(&self, new: Value, converts: bool) -> Result<Value> {
        let key = &self.key;
        let mut items = match self.value().cloned() {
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
        self.store_list(items)
    }

    pub fn remove(&self, old: &Value) -> Result<Value> {
        let key = &self.key;
        let Some(items) = self.value().map_or(Some(&[][..]), Value::as_list) else {
            return Ok(format!("The key {key} is not a valid list").into());
        };
        let Some(index) = items.iter().position(|item| item == old) else {
            return Ok(format!("The val {old} was not in the list {key}").into());
        };
        let mut items = items.to_vec();
        items.remove(index);
        self.store_list(items)
    }

    pub fn set(&self, value: Value, force: bool, destructive: bool) -> Result<Value> {
        let report = |comment: &str, changes: Value, result: bool| -> Result<Value> {
            Ok(map! { "comment" => comment, "changes" => changes, "result" => result }.into())
        };
        let refuse = |objection: &str| {
            self.machine.set_retcode(1);
            report(objection, Map::new().into(), false)
        };
        let key = &self.key;
        let is_complex = |value: &Value| matches!(value, Value::List(_) | Value::Map(_));
        let overwrite = "is a dict or a list. Use 'force=True' to overwrite.";
        match self.value() {
            Some(old) if *old == value && !(destructive && value.is_null()) => {
                report("Grain is already set", Map::new().into(), true)
            }
            Some(old) if !force && is_complex(old) => {
                refuse(&format!("The key '{key}' exists but {overwrite}"))
            }
            Some(old) if !force && !old.is_null() && is_complex(&value) => refuse(&format!(
                "The key '{key}' exists and the given value {overwrite}"
            )),
            _ => match self.grain_with(value, force, destructive) {
                Ok(grain) => report(
                    "",
                    store(self.machine, self.permit, grain, destructive)?,
                    true,
                ),
                Err(objection) => refuse(&objection),
            },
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
