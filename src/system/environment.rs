//! The environment variables that states see and pass on.
//!
//! Changing the process's own is unsound while other threads run, so `environ.setenv` keeps its
//! changes here, and every program that a state starts gets them.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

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
