//! The arguments of a call, before they are matched with a function's parameters.

use serde::{Deserialize, Serialize};

use super::{Map, Value, yaml};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Args {
    pub positional: Vec<Value>,
    pub keyword: Map,
}

impl Args {
    pub fn new() -> Self {
        Self::default()
    }

    #[must_use]
    pub fn with(mut self, value: impl Into<Value>) -> Self {
        self.positional.push(value.into());
        self
    }

    #[must_use]
    pub fn with_keyword(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.keyword.insert(name, value);
        self
    }

    /// Reads the words after the function on a command line: each is YAML, or `key=YAML`.
    pub fn from_words(words: &[String]) -> Self {
        let mut args = Self::new();
        for word in words {
            match split_keyword(word) {
                Some((name, value)) => drop(args.keyword.insert(name, parse_word(value))),
                None => args.positional.push(parse_word(word)),
            }
        }
        args
    }
}

/// `name=value`, but not `a==b`, `1=2` or a value of several lines.
fn split_keyword(word: &str) -> Option<(&str, &str)> {
    let (name, value) = word.split_once('=')?;
    let value = value.strip_suffix('\n').unwrap_or(value);
    let is_name = name.starts_with(|first: char| first.is_alphabetic() || first == '_')
        && name
            .chars()
            .all(|next| next.is_alphanumeric() || "_.-".contains(next));
    (is_name && !value.starts_with('=') && !value.contains('\n')).then_some((name, value))
}

/// Salt's `yamlify_arg`: YAML, except where that would surprise someone who typed plain text.
pub fn parse_word(word: &str) -> Value {
    let trimmed = word.trim();
    let is_underscored_number = word.contains('_')
        && trimmed
            .bytes()
            .all(|byte| byte == b'_' || byte.is_ascii_digit());
    if matches!(trimmed, "" | "---" | "...")
        || is_underscored_number
        || word.contains(['\t', '\r', '\n'])
    {
        return word.into();
    }
    if word == "None" {
        return Value::Null;
    }
    match (yaml::parse(word), word.contains('#')) {
        (Err(_), _) | (Ok(Value::Str(_) | Value::Null), true) => word.into(),
        (Ok(Value::Map(_)), false) if !word.starts_with('{') => word.into(),
        (Ok(Value::List(_)), false) if !word.starts_with('[') => word.into(),
        _ if matches!(word, "|" | "!") => word.into(),
        (Ok(value), _) => value,
    }
}
