//! Filters, tests, methods and global functions, and how arguments reach them.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use minijinja::value::{Kwargs, Object, ObjectRepr};
use minijinja::{Error, State, Value};

use super::explain::to_engine;
use super::python::{self, Dict, List, check_size, defined, require_text, type_name};
use crate::data;

/// A name, a signature and a body.
///
/// The signature is Python's without the defaults' values: `s width= *args **kwargs`. It starts
/// with the value that is filtered or tested, or whose method is called. Only a parameter marked
/// `?` accepts an undefined value. A signature with `/` gives every keyword to `**kwargs`.
#[derive(Debug)]
pub struct Builtin(
    pub &'static str,
    pub &'static str,
    pub fn(&Call) -> Result<Value>,
);

pub fn find(table: &'static [Builtin], name: &str) -> Option<&'static Builtin> {
    table.iter().find(|builtin| builtin.0 == name)
}

#[derive(Clone, Default)]
pub struct JinjaArguments {
    pub positional: Vec<Value>,
    pub keyword: Vec<(String, Value)>,
}

impl JinjaArguments {
    /// minijinja passes all keyword arguments as one last value.
    pub fn split(values: &[Value]) -> Self {
        let mut positional = values.to_vec();
        let keywords = positional
            .pop_if(|last| last.is_kwargs())
            .map(Kwargs::try_from);
        let keyword = match keywords {
            Some(Ok(keywords)) => {
                let entry = |name: &str| (name.to_owned(), keywords.peek(name).unwrap_or_default());
                keywords.args().map(entry).collect()
            }
            _ => Vec::new(),
        };
        Self {
            positional,
            keyword,
        }
    }

    #[must_use]
    pub fn preceded_by(mut self, first: &Value) -> Self {
        self.positional.insert(0, first.clone());
        self
    }

    pub fn take_keyword(&mut self, name: &str) -> Option<Value> {
        let place = self
            .keyword
            .iter()
            .position(|(keyword, _)| keyword == name)?;
        Some(self.keyword.remove(place).1)
    }
}

impl Builtin {
    pub fn call(&self, arguments: JinjaArguments) -> Result<Value> {
        let call = self.bind(arguments)?;
        let result = (self.2)(&call)?;
        python::derived::note(self.0, call.value(), &result);
        check_size(result.as_str().map_or(0, str::len))?;
        Ok(result)
    }

    fn bind(&self, mut arguments: JinjaArguments) -> Result<Call> {
        let name = self.0;
        let mut positional = std::mem::take(&mut arguments.positional).into_iter();
        let mut call = Call {
            name,
            named: Vec::new(),
            extra: JinjaArguments::default(),
        };
        let takes_keywords = !self.1.contains('/');
        for word in self.1.split_whitespace().filter(|word| *word != "/") {
            let parameter = word.trim_matches(['?', '=']);
            if word.starts_with("**") {
                call.extra.keyword = std::mem::take(&mut arguments.keyword);
            } else if word.starts_with('*') {
                call.extra.positional.extend(positional.by_ref());
            } else if let Some(value) = positional
                .next()
                .or_else(|| takes_keywords.then(|| arguments.take_keyword(parameter))?)
            {
                if !word.starts_with('?') {
                    defined(&value)?;
                }
                call.named.push((parameter, value));
            } else if !word.ends_with('=') {
                bail!("{name}() is missing its argument '{parameter}'");
            }
        }
        if let Some((keyword, _)) = arguments.keyword.first() {
            bail!("{name}() got an unexpected keyword argument '{keyword}'");
        }
        if positional.next().is_some() {
            bail!("{name}() was given too many arguments");
        }
        Ok(call)
    }
}

/// The arguments of one call, by name. Unless a method says otherwise, `None` counts as not given.
pub struct Call {
    pub name: &'static str,
    named: Vec<(&'static str, Value)>,
    /// What `*args` and `**kwargs` took.
    pub extra: JinjaArguments,
}

impl Call {
    /// The first argument.
    pub fn value(&self) -> &Value {
        self.named.first().map_or(&python::NONE, |(_, value)| value)
    }

    /// `str()` of the first argument.
    pub fn printed(&self) -> Result<Cow<'_, str>> {
        python::to_text(self.value())
    }

    /// The first argument, which must be text.
    pub fn text(&self) -> Result<&str> {
        self.as_text(self.value())
    }

    pub fn items(&self) -> Result<Vec<Value>> {
        python::items(self.value())
    }

    pub fn data(&self) -> Result<data::Value> {
        python::to_data(self.value())
    }

    pub fn list(&self) -> Result<&List> {
        self.value()
            .downcast_object_ref()
            .with_context(|| self.needs("a list", self.value()))
    }

    pub fn dict(&self) -> Result<&Dict> {
        self.as_dict(self.value())
    }

    /// An argument, even if it is `None`.
    pub fn given(&self, name: &str) -> Option<&Value> {
        self.named
            .iter()
            .find(|(parameter, _)| *parameter == name)
            .map(|(_, value)| value)
    }

    pub fn get(&self, name: &str) -> Option<&Value> {
        self.given(name).filter(|value| !value.is_none())
    }

    /// An argument, or `None`.
    pub fn at(&self, name: &str) -> &Value {
        self.given(name).unwrap_or(&python::NONE)
    }

    pub fn flag(&self, name: &str, default: bool) -> bool {
        self.given(name).map_or(default, Value::is_true)
    }

    pub fn text_at(&self, name: &str) -> Result<&str> {
        self.as_text(self.at(name))
    }

    pub fn text_or<'a>(&'a self, name: &str, default: &'a str) -> Result<&'a str> {
        self.get(name)
            .map_or(Ok(default), |value| self.as_text(value))
    }

    pub fn int(&self, name: &str) -> Result<Option<i64>> {
        let read = |value| python::as_int(value).with_context(|| self.needs("an integer", value));
        self.get(name).map(read).transpose()
    }

    /// A count or width; one below zero is zero.
    pub fn size_or(&self, name: &str, default: usize) -> Result<usize> {
        let size = self
            .int(name)?
            .map_or(default, |size| usize::try_from(size).unwrap_or(0));
        check_size(size)?;
        Ok(size)
    }

    pub fn as_text<'a>(&self, value: &'a Value) -> Result<&'a str> {
        require_text(value, self.name)
    }

    pub fn as_dict<'a>(&self, value: &'a Value) -> Result<&'a Dict> {
        value
            .downcast_object_ref()
            .with_context(|| self.needs("a mapping", value))
    }

    fn needs(&self, wanted: &str, value: &Value) -> String {
        format!("{} needs {wanted}, not '{}'", self.name, type_name(value))
    }
}

/// A global function, or a method with the value that it was taken from.
#[derive(Debug)]
pub struct Callable {
    pub builtin: &'static Builtin,
    pub receiver: Option<Value>,
}

impl Object for Callable {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn call(self: &Arc<Self>, _: &mut State, values: &[Value]) -> Result<Value, Error> {
        let arguments = self
            .receiver
            .iter()
            .fold(JinjaArguments::split(values), JinjaArguments::preceded_by);
        self.builtin.call(arguments).map_err(to_engine)
    }

    fn render(self: &Arc<Self>, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "<built-in method {}>", self.builtin.0)
    }
}
