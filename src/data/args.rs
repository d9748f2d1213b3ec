//! The arguments of a call, before they are matched with a function's parameters.

use serde::{Deserialize, Serialize};

use super::{Map, Value};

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
    pub fn from_words(_words: &[String]) -> anyhow::Result<Self> {
        anyhow::bail!("SKELETON")
    }
}
