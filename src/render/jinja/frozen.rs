//! What imported files defined, as plain data from which each importer gets a copy of its own.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context, Result};
use minijinja::Value;

use super::imports::JinjaModule;
use super::python::{self, DictKind, LentMap, ListKind, View, deeper, from_data, view};
use crate::data::limits::MAX_TEXT_BYTES;
use crate::data::{self, Map};

/// Keys and list positions, from the number of a module down.
type DataPath = Vec<data::Value>;

/// A file, and then those that it imported. They may share lists and mappings.
pub struct FrozenModules {
    /// Each module's variables, by its number.
    exports: Arc<Map>,
    /// Each module's template, and what it printed.
    files: Vec<(String, Arc<str>)>,
    /// Where a list or mapping appears again, and where it appeared first.
    aliases: Vec<(DataPath, DataPath)>,
}

impl FrozenModules {
    /// `None` if they hold what would not be the same as data, such as a tuple or a macro.
    pub fn of(modules: &[Value]) -> Option<Self> {
        let (mut freezer, mut exports, mut files) = (Freezer::default(), Map::new(), Vec::new());
        for (number, value) in modules.iter().enumerate() {
            let module = value.downcast_object_ref::<JinjaModule>()?;
            let mut variables = Map::new();
            for name in module.exports.try_iter().ok()? {
                if let Some(text) = name.as_str().filter(|name| !name.starts_with("__")) {
                    freezer.path = vec![number.into()];
                    let variable = module.exports.get_item(&name).ok()?;
                    variables.insert(text, freezer.below(text.into(), &variable)?);
                }
            }
            exports.insert(number, variables);
            files.push((module.template.clone(), value.to_string().into()));
        }
        Some(Self {
            exports: exports.into(),
            files,
            aliases: freezer.aliases,
        })
    }

    pub fn templates(&self) -> impl Iterator<Item = &str> {
        self.files.iter().map(|(template, _)| template.as_str())
    }

    /// Nothing is copied until it is read.
    pub fn thaw(&self) -> Result<Vec<Value>> {
        let all = LentMap::new(self.exports.clone()).into_value();
        let follow = |path: &[data::Value]| {
            let step = |at: Value, step| python::item(&at, &from_data(step)?);
            path.iter().try_fold(all.clone(), step)
        };
        for (again, first) in &self.aliases {
            let (last, above) = again.split_last().context("an alias has no place")?;
            let shared = follow(first)?;
            match (view(&follow(above)?), last.as_int()) {
                (View::List(list), Some(place)) => list.lock()[place as usize] = shared,
                (View::Dict(dict), _) => dict.insert(from_data(last)?, shared)?,
                _ => {}
            }
        }
        let module = |(number, (template, printed)): (usize, &(String, Arc<str>))| {
            let exports = follow(&[number.into()])?;
            Ok(JinjaModule::recalled(exports, template, printed.clone()))
        };
        self.files.iter().enumerate().map(module).collect()
    }
}

/// A value that no template can change.
pub fn scalar(value: &Value) -> Option<data::Value> {
    Some(match view(value) {
        View::None => data::Value::Null,
        View::Bool(flag) => flag.into(),
        View::Int(number) => number.into(),
        View::Float(number) => number.into(),
        View::Text(text) if !value.is_safe() => text.into(),
        _ => return None,
    })
}

#[derive(Default)]
struct Freezer {
    path: DataPath,
    /// One text can be in a list many times, and each time is copied.
    bytes: usize,
    /// By address.
    seen: HashMap<usize, DataPath>,
    aliases: Vec<(DataPath, DataPath)>,
}

impl Freezer {
    fn below(&mut self, step: data::Value, value: &Value) -> Option<data::Value> {
        deeper(self.path.len()).ok()?;
        self.bytes += python::text_bytes(value) + step.as_str().map_or(0, str::len);
        (self.bytes <= MAX_TEXT_BYTES).then_some(())?;
        self.path.push(step);
        let frozen = self.freeze(value);
        self.path.pop();
        frozen
    }

    fn freeze(&mut self, value: &Value) -> Option<data::Value> {
        Some(match view(value) {
            View::List(list) if list.kind != ListKind::List => return None,
            View::List(list) if self.is_repeat(list) => data::Value::Null,
            View::Dict(dict) if self.is_repeat(dict) => data::Value::Null,
            View::List(list) => (list.items().ok()?.iter().enumerate())
                .map(|(place, item)| self.below(place.into(), item))
                .collect::<Option<_>>()?,
            View::Dict(dict) => {
                let mut map = match dict.kind {
                    DictKind::Plain => Map::new(),
                    DictKind::Ordered => Map::ordered(),
                    DictKind::Namespace | DictKind::Status => return None,
                };
                for (key, value) in dict.entries().ok()? {
                    map.insert(scalar(&key)?, self.below(scalar(&key)?, &value)?);
                }
                map.into()
            }
            _ => scalar(value)?,
        })
    }

    fn is_repeat<T>(&mut self, container: &T) -> bool {
        let address = std::ptr::from_ref(container).addr();
        let first = self.seen.entry(address).or_insert(self.path.clone());
        let is_repeat = *first != self.path;
        if is_repeat {
            self.aliases.push((self.path.clone(), first.clone()));
        }
        is_repeat
    }
}
