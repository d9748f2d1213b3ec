//! Jinja's rules for a macro's arguments, in front of a minijinja macro that takes them by position.

use std::fmt;
use std::sync::Arc;

use anyhow::{Result, bail};
use minijinja::value::{Object, ObjectRepr};
use minijinja::{Error, State, Value};

use super::builtin::JinjaArguments;
use super::explain::to_engine;
use super::python::{Dict, List, Missing};

/// The variables that a macro gets only when its body mentions them.
pub const SPECIAL_PARAMETERS: [&str; 3] = ["caller", "varargs", "kwargs"];

#[derive(Debug)]
pub struct Macro {
    body: Value,
    name: String,
    declared: Vec<String>,
    special: Vec<String>,
}

impl Macro {
    /// `declared` and `special` are parameter names, separated by spaces.
    pub fn wrap(body: &Value, name: &str, declared: &str, special: &str) -> Value {
        let words = |text: &str| text.split_whitespace().map(str::to_owned).collect();
        Value::from_object(Self {
            body: body.clone(),
            name: name.to_owned(),
            declared: words(declared),
            special: words(special),
        })
    }

    fn bind(&self, mut arguments: JinjaArguments) -> Result<Vec<Value>> {
        let mut positional = std::mem::take(&mut arguments.positional).into_iter();
        let mut values = Vec::new();
        for parameter in &self.declared {
            let given = positional
                .next()
                .or_else(|| arguments.take_keyword(parameter));
            values.push(given.map_or_else(|| Missing::parameter(parameter), Missing::passed_on));
        }
        for parameter in &self.special {
            values.push(match parameter.as_str() {
                "varargs" => List::tuple(positional.by_ref().collect())?,
                "kwargs" => Dict::of(std::mem::take(&mut arguments.keyword))?,
                _ => arguments
                    .take_keyword(parameter)
                    .unwrap_or_else(|| Missing::parameter(parameter)),
            });
        }
        let name = &self.name;
        if let Some((keyword, _)) = arguments.keyword.first() {
            bail!("macro '{name}' takes no keyword argument '{keyword}'");
        }
        if positional.next().is_some() {
            bail!(
                "macro '{name}' takes not more than {} argument(s)",
                self.declared.len()
            );
        }
        Ok(values)
    }
}

impl Object for Macro {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn get_value(self: &Arc<Self>, attribute: &Value) -> Option<Value> {
        let takes = |special: &str| self.special.iter().any(|name| name == special).into();
        match attribute.as_str()? {
            "name" => Some(Value::from(&self.name)),
            "arguments" => List::tuple(self.declared.iter().map(Value::from).collect()).ok(),
            "caller" => Some(takes("caller")),
            "catch_varargs" => Some(takes("varargs")),
            "catch_kwargs" => Some(takes("kwargs")),
            _ => None,
        }
    }

    fn call(self: &Arc<Self>, state: &mut State, values: &[Value]) -> Result<Value, Error> {
        let values = self
            .bind(JinjaArguments::split(values))
            .map_err(to_engine)?;
        self.body.call(state, &values)
    }

    fn render(self: &Arc<Self>, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "<Macro '{}'>", self.name)
    }
}
