//! Top files as they were read, so that many qubes can be matched without reading them again.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use anyhow::Result;

use super::TopFile;
use crate::data::{Map, text};
use crate::render::{self, Environment, Source};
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

pub struct TopSource {
    saltenv: String,
    path: String,
    origin: String,
    bytes: Vec<u8>,
    /// Whether it has no Jinja and no renderer line, and so is the same for every machine.
    is_plain: bool,
    parsed: OnceLock<Arc<TopFile>>,
}

impl TopSource {
    pub fn read(files: &dyn Files, saltenv: &str, path: &str) -> Result<Option<Self>> {
        let is_plain = |text: &str| {
            !text.starts_with("#!") && !["{{", "{%", "{#"].iter().any(|tag| text.contains(tag))
        };
        Ok(files.read(saltenv, path)?.map(|bytes| Self {
            saltenv: saltenv.to_owned(),
            path: path.to_owned(),
            origin: files.origin(saltenv, path),
            is_plain: text::decode(&bytes).is_ok_and(|text| is_plain(&text)),
            bytes,
            parsed: OnceLock::new(),
        }))
    }

    pub fn mentions(&self, word: &str) -> bool {
        text::decode(&self.bytes).is_ok_and(|text| text.contains(word))
    }

    pub fn render(&self, machine: &dyn Environment, nodegroups: &Map) -> Result<Arc<TopFile>> {
        if let Some(parsed) = self.parsed.get() {
            return Ok(parsed.clone());
        }
        let source = Source {
            saltenv: &self.saltenv,
            path: &self.path,
            origin: &self.origin,
            sls: None,
            bytes: &self.bytes,
        };
        let rendered = render::render_data(machine, &source, &Map::new())?;
        let parsed = Arc::new(TopFile::parse(&self.origin, &rendered, nodegroups)?);
        if self.is_plain {
            self.parsed.get_or_init(|| parsed.clone());
        }
        Ok(parsed)
    }
}
