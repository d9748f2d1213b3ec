//! A function's or state's arguments by name, before they are read as their types.

use serde::{Deserialize, Serialize};

use super::{Declared, Shape};
use crate::data::spelling::nearest;
use crate::data::{Args, Map, Value};

/// The arguments do not fit the function's declaration.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct BindError(pub String);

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
    /// Matches `args` with a function's flattened declaration, as Python would.
    pub fn bind(function: &str, declared: &[Declared], args: Args) -> Result<Self, BindError> {
        let invalid = |cause: String| Err(BindError(format!("{function}() {cause}")));
        let mut params = Self::from(args.keyword);
        let mut positional = args.positional.into_iter();
        let mut takes_any_keyword = false;
        for &Declared { name, shape } in declared {
            match shape {
                Shape::Keywords => takes_any_keyword = true,
                Shape::KeywordsOnly if positional.len() > 0 => break,
                Shape::KeywordsOnly => {}
                Shape::Rest => params.rest.extend(positional.by_ref()),
                _ => match (positional.next(), params.named.contains(name)) {
                    (Some(_), true) => {
                        return invalid(format!("got multiple values for argument '{name}'"));
                    }
                    (Some(value), false) => drop(params.named.insert(name, value)),
                    (None, false) if matches!(shape, Shape::Required { .. }) => {
                        return invalid(format!(
                            "missing 1 required positional argument: '{name}'"
                        ));
                    }
                    (None, _) => {}
                },
            }
            if let Shape::Unsupported(reason) = shape
                && params.named.get(name).is_some_and(Value::is_true)
            {
                return invalid(format!("does not support the argument '{name}': {reason}"));
            }
        }
        if positional.next().is_some() {
            return invalid("was given too many positional arguments".to_owned());
        }
        let is_known = |key: &Value| {
            let mut named = declared.iter().filter(|argument| argument.is_named());
            takes_any_keyword || named.any(|argument| key.as_str() == Some(argument.name))
        };
        match params.named.keys().find(|key| !is_known(key)) {
            Some(key) => {
                let near = nearest(&key.to_string(), declared.iter().map(|known| known.name));
                let hint = near.map_or(String::new(), |near| format!(" (did you mean '{near}'?)"));
                invalid(format!("got an unexpected keyword argument '{key}'{hint}"))
            }
            None => Ok(params),
        }
    }
}
