//! The environment variables that states see and pass on.
//!
//! Changing the process's own is unsound while other threads run, so `environ.setenv` keeps its
//! changes here, and every program that a state starts gets them.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::{Result, bail};

use crate::arguments;
use crate::data::{Map, Value};

/// `None` stands for a variable that was unset.
type Changes = BTreeMap<String, Option<String>>;

pub(super) fn changes() -> MutexGuard<'static, Changes> {
    static CHANGES: Mutex<Changes> = Mutex::new(BTreeMap::new());
    CHANGES.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn get(name: &str) -> Option<String> {
    match changes().get(name) {
        Some(changed) => changed.clone(),
        None => std::env::var_os(name).map(|value| value.to_string_lossy().into_owned()),
    }
}

pub fn set(name: &str, value: Option<&str>) {
    changes().insert(name.to_owned(), value.map(str::to_owned));
}

pub fn all() -> BTreeMap<String, String> {
    let mut all: BTreeMap<String, String> = std::env::vars_os()
        .map(|(name, value)| {
            (
                name.to_string_lossy().into_owned(),
                value.to_string_lossy().into_owned(),
            )
        })
        .collect();
    for (name, value) in changes().iter() {
        match value {
            Some(value) => all.insert(name.clone(), value.clone()),
            None => all.remove(name),
        };
    }
    all
}

arguments! {
    pub struct Clearing {
        false_unsets: bool = false,
        clear_all: bool = false,
    }
    ignored ["update_minion"] "there is no minion daemon";
    ignored ["permanent"] "it is for Windows";
}

/// The text that each variable gets, or null to unset it, by `false_unsets` and `clear_all`.
pub fn settings(wanted: &Map, clearing: &Clearing) -> Result<Map> {
    let cleared = if clearing.false_unsets {
        Value::Null
    } else {
        "".into()
    };
    let mut settings = Map::new();
    if clearing.clear_all {
        let others: Vec<String> = all()
            .into_keys()
            .filter(|name| !wanted.contains(name))
            .collect();
        settings.extend(others.iter().map(|name| (name, &cleared)));
    }
    for (name, value) in wanted {
        if name
            .as_str()
            .is_none_or(|name| name.is_empty() || name.contains(['=', '\0']))
        {
            bail!("'{name}' cannot be the name of an environment variable");
        }
        match value {
            Value::Bool(false) => settings.insert(name, &cleared),
            Value::Str(text) if !text.contains('\0') => settings.insert(name, value),
            _ => bail!("The value of {name} must be text or False; put it in quotes"),
        };
    }
    Ok(settings)
}

pub fn apply(settings: &Map) {
    for (name, value) in settings {
        set(&name.to_string(), value.as_str());
    }
}
