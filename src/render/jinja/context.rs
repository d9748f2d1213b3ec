//! The variables that a template starts with.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;
use minijinja::value::Object;
use minijinja::{State, Value};

use super::explain::to_engine;
use super::facts::Facts;
use super::python::{Missing, from_data};
use super::remembered::{self, ImportQuestion};
use super::salt::Functions;
use super::{globals, run};
use crate::data::{self, Map};
use crate::map;
use crate::render::TemplateFile;

pub struct JinjaVariables<'a> {
    /// The caller's, which hide all others.
    pub given: &'a Map,
    pub about_file: Map,
    /// Each variable is made once, so that changes to a list or mapping last.
    made: RefCell<HashMap<String, Value, foldhash::fast::RandomState>>,
    are_hidden: Cell<bool>,
}

impl<'a> JinjaVariables<'a> {
    pub fn new(source: &TemplateFile, given: &'a Map) -> Self {
        Self {
            given,
            about_file: file_variables(source),
            made: RefCell::default(),
            are_hidden: Cell::new(false),
        }
    }

    pub fn given_as_data(&self, name: &str) -> Option<&data::Value> {
        self.given.get(name).or(self.about_file.get(name))
    }

    pub fn already_made(&self, name: &str) -> Option<Value> {
        self.made.borrow().get(name).cloned()
    }

    pub fn variable(&self, name: &str) -> Result<Value> {
        match self.given_as_data(name) {
            // The template may have changed it.
            Some(data::Value::List(_) | data::Value::Map(_)) => remembered::spoil(),
            given => remembered::note(|| ImportQuestion::Variable(name.to_owned(), given.cloned())),
        }
        if let Some(value) = self.made.borrow().get(name) {
            return Ok(value.clone());
        }
        let value = match self.given_as_data(name) {
            Some(data) => from_data(data)?,
            None if name == "salt" => Functions::all(),
            None => Facts::named(name)
                .or_else(|| globals::named(name))
                .unwrap_or_else(|| Missing::because(format!("'{name}' is undefined"))),
        };
        self.made
            .borrow_mut()
            .insert(name.to_owned(), value.clone());
        Ok(value)
    }
}

/// What minijinja asks for a name that the template has not set.
pub fn root() -> Value {
    Value::from_object(Root)
}

/// A variable that the templates themselves have set, where `state` is.
pub fn own_variable(state: &State, name: &str) -> Option<Value> {
    run::current(|run| {
        run.context.are_hidden.set(true);
        let found = state.lookup(name);
        run.context.are_hidden.set(false);
        found
    })
}

#[derive(Debug)]
struct Root;

impl Object for Root {
    fn get_value(self: &Arc<Self>, name: &Value) -> Option<Value> {
        self.get_value_by_str(name.as_str()?)
    }

    fn get_value_by_str(self: &Arc<Self>, name: &str) -> Option<Value> {
        let value = run::current(|run| {
            (!run.context.are_hidden.get()).then(|| run.context.variable(name))
        })?;
        Some(value.unwrap_or_else(|error| to_engine(error).into()))
    }
}

/// Whether `source` is the SLS itself, and not a template that one of its states uses.
pub fn is_sls_file(source: &TemplateFile) -> bool {
    let stem = source.path.strip_suffix(".sls").unwrap_or_default();
    source.sls.is_some_and(|sls| {
        let as_path = sls.replace('.', "/");
        [Some(stem), stem.strip_suffix("/init")].contains(&Some(&as_path))
    })
}

/// The directory part of a path in the roots; empty at the top.
pub fn directory_of(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(directory, _)| directory)
}

/// `tplfile`, `tpldir` and `tpldot`.
pub fn location_variables(file: &str, directory: &str) -> Map {
    map! {
        "tplfile" => file,
        "tpldir" => if directory.is_empty() { "." } else { directory },
        "tpldot" => directory.replace('/', "."),
    }
}

fn file_variables(source: &TemplateFile) -> Map {
    let file = match source.sls {
        None | Some("") => source.path.rsplit('/').next().unwrap_or_default(),
        Some(_) if is_sls_file(source) => source.path,
        // Salt tells a managed file nothing about the SLS that names it.
        Some(_) => return map! { "saltenv" => source.saltenv },
    };
    let directory = directory_of(file);
    let mut variables = location_variables(file, directory);
    variables.extend(map! {
        "saltenv" => source.saltenv,
        "sls" => source.sls.unwrap_or_default(),
        "tplpath" => source.origin,
        "slspath" => directory,
        "slsdotpath" => directory.replace('/', "."),
        "slscolonpath" => directory.replace('/', ":"),
        "sls_path" => directory.replace('/', "_"),
        // Salt's proxy modules. Trees that forget to set a `proxy` of their own rely on it.
        "proxy" => Map::new(),
    });
    variables
}
