//! Top files as they were read, so that many qubes can be matched without reading them again.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Result;

use super::TopSource;
use crate::tree::Files;

#[derive(Default)]
pub struct TopCache(Mutex<HashMap<String, Arc<[TopSource]>>>);

/// What `load` gives, kept under `key` where the roots have a cache.
pub(super) fn remembered(
    files: &dyn Files,
    key: String,
    load: impl FnOnce() -> Result<Vec<TopSource>>,
) -> Result<Arc<[TopSource]>> {
    let Some(TopCache(known)) = files.top_cache() else {
        return Ok(load()?.into());
    };
    let mut known = known.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(sources) = known.get(&key) {
        return Ok(sources.clone());
    }
    Ok(known.entry(key).or_insert(load()?.into()).clone())
}
