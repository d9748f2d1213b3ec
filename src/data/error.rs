//! A fault in a text, before it is known which file the text came from.

use std::fmt;

#[derive(Clone, Debug, PartialEq)]
pub struct ParseError {
    /// From 1.
    pub line: Option<u32>,
    pub cause: String,
}

impl ParseError {
    pub fn at(line: impl TryInto<u32>, cause: impl Into<String>) -> Self {
        Self {
            line: line.try_into().ok(),
            cause: cause.into(),
        }
    }
}

impl fmt::Display for ParseError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(out, "line {line}: {}", self.cause),
            None => out.write_str(&self.cause),
        }
    }
}

impl std::error::Error for ParseError {}
