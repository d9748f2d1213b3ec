//! Finding the files that a template imports and includes, and the modules that they make.

use std::fmt;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use indexmap::IndexMap;
use minijinja::value::{Object, ObjectRepr};
use minijinja::{State, Value};

use super::context::{directory_of, location_variables};
use super::python::{List, Missing, View, discard, from_data, items, require_text, view};
use super::remembered::{self, ImportQuestion};
use super::{engine, run};
use crate::data::python::normalize_path;
use crate::data::{Map, text};
use crate::render::{SourceError, TemplateFile};

pub struct Imports {
    /// Where `./name` starts. As in Salt, it moves to the directory of each file that is loaded
    /// by its full path.
    directory: String,
    /// By the name that the template gave.
    files: IndexMap<String, ImportedFile>,
    /// By the engine's name for the file. One that is imported without context runs only once.
    modules: IndexMap<String, Value>,
    just_loaded: Option<Value>,
}

#[derive(Clone)]
struct ImportedFile {
    template: String,
    location: Map,
}

impl Imports {
    pub fn new(source: &TemplateFile) -> Self {
        Self {
            directory: directory_of(source.path).to_owned(),
            files: IndexMap::new(),
            modules: IndexMap::new(),
            just_loaded: None,
        }
    }
}

fn with_imports<T>(work: impl FnOnce(&mut Imports) -> T) -> T {
    run::current(|run| work(&mut run.imports.borrow_mut()))
}

/// The engine's name for a file, if there is one.
pub fn template_of(name: &str) -> Result<Option<String>> {
    Ok(load(name)?.map(|file| file.template))
}

fn load(name: &str) -> Result<Option<ImportedFile>> {
    let file = read(name)?;
    let template = file.as_ref().map(|file| &file.template);
    remembered::note(|| ImportQuestion::File(name.to_owned(), template.cloned()));
    Ok(file)
}

fn read(name: &str) -> Result<Option<ImportedFile>> {
    if let Some(file) = with_imports(|imports| imports.files.get(name).cloned()) {
        return Ok(Some(file));
    }
    let is_relative = matches!(name.split('/').next(), Some("." | ".."));
    let directory = with_imports(|imports| imports.directory.clone());
    let (path, directory) = match is_relative {
        true => (normalize_path(&format!("./{directory}/{name}")), directory),
        false => (normalize_path(name), directory_of(name).to_owned()),
    };
    if matches!(path.split('/').next(), Some("" | "..")) {
        return Ok(None);
    }
    run::current(|run| {
        let Some(bytes) = run.env.load(run.source.saltenv, &path)? else {
            return Ok(None);
        };
        run::spend(name.len() + bytes.len() / 8)?;
        let origin = run.env.origin(run.source.saltenv, &path);
        let content = SourceError::decode(&origin, &bytes)?;
        let file = ImportedFile {
            template: engine::register(
                &origin,
                &text::unix_newlines(&content),
                None,
                &run.options,
            )?,
            location: location_variables(name, &directory),
        };
        let mut imports = run.imports.borrow_mut();
        imports.directory = directory;
        imports.files.insert(name.to_owned(), file.clone());
        Ok(Some(file))
    })
}

/// The first of `names`, which is one name or a list of them, that exists.
fn find(names: &Value, may_be_missing: bool) -> Result<Option<ImportedFile>> {
    let names = match view(names) {
        View::List(_) => items(names)?,
        _ => vec![names.clone()],
    };
    let names = names
        .iter()
        .map(|name| require_text(name, "a template's name"));
    let names = names.collect::<Result<Vec<_>>>()?;
    for name in &names {
        if let Some(file) = load(name)? {
            return Ok(Some(file));
        }
    }
    if may_be_missing {
        return Ok(None);
    }
    let saltenv = run::current(|run| run.source.saltenv.to_owned());
    bail!(
        "Jinja error: TemplateNotFound: no '{}' in saltenv '{saltenv}'",
        names.join("' or '")
    )
}

/// The engine's name for a file. For a missing one it is an empty list, which includes nothing.
pub fn locate(names: &Value, may_be_missing: bool) -> Result<Value> {
    find(names, may_be_missing)?
        .map_or_else(|| List::list(Vec::new()), |file| Ok(file.template.into()))
}

/// Imports without context. `loader` is a macro, so the file sees none of the importer's variables.
pub fn import(
    state: &mut State,
    names: &Value,
    may_be_missing: bool,
    loader: &Value,
) -> Result<Value> {
    let Some(file) = find(names, may_be_missing)? else {
        return Ok("".into());
    };
    if let Some(module) = with_imports(|imports| imports.modules.get(&file.template).cloned()) {
        remembered::spoil();
        return Ok(module);
    }
    let mut arguments = vec![Value::from(&file.template)];
    for value in file.location.values() {
        arguments.push(from_data(value)?);
    }
    let key = format!("{arguments:?}");
    let module = match recalled(&key, state) {
        Some(module) => module,
        None => {
            remembered::begin(with_imports(|imports| imports.modules.len()));
            loader.call(state, &arguments)?;
            let module = JinjaModule::wrap(kept()?, &file.template);
            remembered::finish(&key, &module, None);
            module
        }
    };
    with_imports(|imports| imports.modules.insert(file.template, module.clone()));
    Ok(module)
}

/// Whether a file that is imported with context must run. If not, [`kept`] has its module.
pub fn begin_with_context(state: &State, template: &str) -> bool {
    let module = recalled(template, state);
    match &module {
        Some(module) => keep(module),
        None => remembered::begin(with_imports(|imports| imports.modules.len())),
    }
    module.is_none()
}

pub fn finish_with_context(state: &State, exports: &Value, template: &str) {
    let module = JinjaModule::wrap(exports.clone(), template);
    remembered::finish(template, &module, Some(state));
    keep(&module);
}

/// Those that were imported without context, after the first `skipped`.
pub fn modules_after(skipped: usize) -> Vec<Value> {
    with_imports(|imports| imports.modules.values().skip(skipped).cloned().collect())
}

pub fn is_imported(template: &str) -> bool {
    with_imports(|imports| imports.modules.contains_key(template))
}

/// A failed attempt must leave no trace, since loading a file moves where `./name` starts.
fn recalled(key: &str, state: &State) -> Option<Value> {
    let (directory, known) = with_imports(|it| (it.directory.clone(), it.files.len()));
    let modules = remembered::recall(key, state);
    with_imports(|imports| {
        let Some(mut modules) = modules.map(Vec::into_iter) else {
            imports.directory = directory;
            imports.files.truncate(known);
            return None;
        };
        let asked_for = modules.next();
        for module in modules {
            let template = module
                .downcast_object_ref::<JinjaModule>()?
                .template
                .clone();
            imports.modules.insert(template, module);
        }
        asked_for
    })
}

/// How a module leaves the loader and its scope: a macro can return only text.
pub fn keep(exports: &Value) {
    with_imports(|imports| imports.just_loaded = Some(exports.clone()));
}

pub fn kept() -> Result<Value> {
    with_imports(|imports| imports.just_loaded.take()).context("the import gave nothing")
}

/// What a file defined; printed, it is what the file printed.
#[derive(Debug)]
pub struct JinjaModule {
    pub exports: Value,
    /// For one that did not run again; otherwise `exports` knows.
    printed: Option<Arc<str>>,
    pub template: String,
}

impl JinjaModule {
    pub fn wrap(exports: Value, template: &str) -> Value {
        Value::from_object(Self {
            exports,
            printed: None,
            template: template.to_owned(),
        })
    }

    pub fn recalled(exports: Value, template: &str, printed: Arc<str>) -> Value {
        Value::from_object(Self {
            exports,
            printed: Some(printed),
            template: template.to_owned(),
        })
    }

    pub fn origin(&self) -> String {
        engine::original(&self.template)
            .map(|file| file.origin.clone())
            .unwrap_or_default()
    }
}

/// A template can chain modules, each holding the one before.
impl Drop for JinjaModule {
    fn drop(&mut self) {
        discard(vec![std::mem::take(&mut self.exports)]);
    }
}

impl Object for JinjaModule {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn get_value(self: &Arc<Self>, name: &Value) -> Option<Value> {
        let export = self
            .exports
            .get_item(name)
            .ok()
            .filter(|value| !value.is_undefined());
        Some(export.unwrap_or_else(|| {
            Missing::because(format!("'{name}' is not defined by {}", self.origin()))
        }))
    }

    fn render(self: &Arc<Self>, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.printed {
            Some(printed) => out.write_str(printed),
            None => write!(out, "{}", self.exports),
        }
    }
}
