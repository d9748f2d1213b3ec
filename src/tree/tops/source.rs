//! A top file as it was read, before it is rendered for any machine.

use std::sync::{Arc, OnceLock};

use anyhow::Result;

use super::drop_ins::is_top_file;
use super::{TopFile, environment_order};
use crate::data::{Map, Value, text, yaml};
use crate::render::{self, Environment, TemplateFile};
use crate::tree::{Config, EntryKind, Files};

pub struct TopSource {
    saltenv: String,
    path: String,
    origin: String,
    bytes: Arc<[u8]>,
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
            bytes: bytes.into(),
            parsed: OnceLock::new(),
        }))
    }

    /// By environment, and then in byte order of their names.
    pub fn read_drop_ins(files: &dyn Files, config: &Config, directory: &str) -> Result<Vec<Self>> {
        let order = environment_order(files, config);
        let mut entries = files.list("base", directory)?;
        entries.retain(|entry| entry.kind == EntryKind::File && is_top_file(&entry.path));
        entries.sort_by_cached_key(|entry| {
            let holds = |name| entry.path.starts_with(&format!("{directory}/{name}/"));
            order.iter().position(holds).unwrap_or(order.len())
        });
        let read = |path: &str| Self::read(files, "base", path).transpose();
        entries
            .iter()
            .filter_map(|entry| read(&entry.path))
            .collect()
    }

    pub fn origin(&self) -> &str {
        &self.origin
    }

    /// By the text alone.
    pub fn has_section(&self, saltenv: &str) -> bool {
        let opens = |line: &str| {
            let key = line
                .split_once(':')
                .map(|(key, _)| key.trim_matches(['"', '\'']));
            key == Some(saltenv)
        };
        text::decode(&self.bytes).is_ok_and(|text| text.lines().any(opens))
    }

    /// Without a machine. `None` if it needs one, or has a fault that rendering will report.
    pub fn parse_plain(&self, nodegroups: &Map) -> Option<TopFile> {
        let text = text::decode(&self.bytes).ok().filter(|_| self.is_plain)?;
        let document = yaml::parse_document(&text).ok()?;
        let line_of = |keys: &[&Value]| document.lines.find(keys);
        TopFile::parse(
            &self.origin,
            &self.bytes,
            &document.value,
            &line_of,
            nodegroups,
        )
        .ok()
    }

    pub fn mentions(&self, word: &str) -> bool {
        text::decode(&self.bytes).is_ok_and(|text| text.contains(word))
    }

    pub fn render(&self, machine: &dyn Environment, nodegroups: &Map) -> Result<Arc<TopFile>> {
        if let Some(parsed) = self.parsed.get() {
            return Ok(parsed.clone());
        }
        let source = TemplateFile {
            saltenv: &self.saltenv,
            path: &self.path,
            origin: &self.origin,
            sls: None,
            bytes: &self.bytes,
        };
        let rendered = render::render_data(machine, &source, &Map::new())?;
        let line_of = |keys: &[&Value]| rendered.line_of(keys);
        let parsed = Arc::new(TopFile::parse(
            &self.origin,
            &self.bytes,
            &rendered.data,
            &line_of,
            nodegroups,
        )?);
        if self.is_plain {
            self.parsed.get_or_init(|| parsed.clone());
        }
        Ok(parsed)
    }
}
