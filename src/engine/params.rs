//! A function's or state's arguments by name, read as the type that is needed.

use anyhow::{Result, anyhow, bail};
use serde::{Deserialize, Serialize};

use super::CallError;
use crate::data::{Args, Map, Value};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Params {
    /// In the order given; `**kwargs` are here too.
    pub named: Map,
    /// What `*args` took.
    pub rest: Vec<Value>,
}

impl From<Map> for Params {
    fn from(named: Map) -> Self {
        Self {
            named,
            rest: Vec::new(),
        }
    }
}

impl Params {
    /// Matches `args` with a [`super::Function`]'s signature, as Python would.
    pub fn bind(function: &str, signature: &str, args: Args) -> Result<Self> {
        let invalid = |cause: String| CallError::InvalidArguments(format!("{function}() {cause}"));
        let parameters = || parameters(signature);
        let mut params = Self::from(args.keyword);
        let mut positional = args.positional.into_iter();
        for parameter in parameters().filter(|parameter| !parameter.starts_with("**")) {
            if parameter.starts_with('*') {
                params.rest.extend(positional.by_ref());
                continue;
            }
            let name = parameter.trim_end_matches('=');
            match (positional.next(), params.named.contains(name)) {
                (Some(_), true) => bail!(invalid(format!(
                    "got multiple values for argument '{name}'"
                ))),
                (Some(value), false) => drop(params.named.insert(name, value)),
                (None, false) if name == parameter => {
                    bail!(invalid(format!(
                        "missing 1 required positional argument: '{name}'"
                    )))
                }
                (None, _) => {}
            }
        }
        if positional.next().is_some() {
            bail!(invalid(
                "was given too many positional arguments".to_owned()
            ));
        }
        if !signature.contains("**") {
            let is_known = |key: &Value| {
                parameters().any(|word| key.as_str() == Some(word.trim_end_matches('=')))
            };
            if let Some(key) = params.named.keys().find(|key| !is_known(key)) {
                bail!(invalid(format!(
                    "got an unexpected keyword argument '{key}'"
                )));
            }
        }
        Ok(params)
    }

    /// A null counts as not given.
    pub fn get(&self, name: &str) -> Option<&Value> {
        self.named.get(name).filter(|value| !value.is_null())
    }

    pub fn required(&self, name: &str) -> Result<&Value> {
        self.get(name)
            .ok_or_else(|| anyhow!("'{name}' is required"))
    }

    /// By Python's truth, as Salt reads its flags.
    pub fn flag(&self, name: &str, default: bool) -> bool {
        self.named.get(name).map_or(default, Value::is_true)
    }

    pub fn text(&self, name: &str) -> Result<Option<String>> {
        self.get(name)
            .map(|value| scalar_text(name, value))
            .transpose()
    }

    pub fn required_text(&self, name: &str) -> Result<String> {
        scalar_text(name, self.required(name)?)
    }

    pub fn int(&self, name: &str) -> Result<Option<i64>> {
        let Some(value) = self.get(name) else {
            return Ok(None);
        };
        let number = value
            .as_int()
            .or_else(|| value.as_str()?.trim().parse().ok());
        number
            .map(Some)
            .ok_or_else(|| anyhow!("'{name}' must be a whole number, not '{value}'"))
    }

    /// A list; a single value stands for a list of one.
    pub fn list(&self, name: &str) -> &[Value] {
        self.get(name).map_or(&[], Value::one_or_many)
    }

    pub fn texts(&self, name: &str) -> Result<Vec<String>> {
        self.list(name)
            .iter()
            .map(|item| scalar_text(name, item))
            .collect()
    }

    pub fn map(&self, name: &str) -> Result<Option<&Map>> {
        match self.get(name) {
            None => Ok(None),
            Some(Value::Map(map)) => Ok(Some(map)),
            Some(other) => bail!("'{name}' must be a mapping, not a {}", other.type_name()),
        }
    }
}

/// The words of a signature, with their `=`, `*` and `**`.
pub(super) fn parameters(signature: &str) -> impl Iterator<Item = &str> {
    signature
        .split(',')
        .map(str::trim)
        .filter(|word| !word.is_empty())
}

fn scalar_text(name: &str, value: &Value) -> Result<String> {
    match value {
        Value::List(_) | Value::Map(_) => {
            bail!("'{name}' must be text, not a {}", value.type_name())
        }
        scalar => Ok(scalar.to_string()),
    }
}
