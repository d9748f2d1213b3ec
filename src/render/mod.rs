//! Salt's renderers: Jinja, YAML, JSON and GPG.

mod environment;

use std::fmt;

use anyhow::{Result, bail};

use crate::data::{Map, Value};
pub use environment::{Environment, Returns};

/// A file to render.
pub struct Source<'a> {
    pub saltenv: &'a str,
    /// Relative to the roots, as in a `salt://` URL. Relative imports start here.
    pub path: &'a str,
    /// How messages name the file: its path in dom0.
    pub origin: &'a str,
    /// The dotted name, where an SLS is being rendered or its state is running.
    pub sls: Option<&'a str>,
    pub bytes: &'a [u8],
}

/// The data of an SLS, top or pillar file.
pub struct Rendered {
    pub data: Value,
}

impl Rendered {
    /// The source line, from 1, of the key that `keys` lead to. Two levels are kept: an ID and
    /// its state, or an environment and its target.
    pub fn line_of(&self, _keys: &[&Value]) -> Option<u32> {
        None // SKELETON
    }
}

/// A fault in a file. Callers that report `FILE:LINE` find it with `downcast_ref`.
#[derive(Clone, Debug)]
pub struct SourceError {
    pub origin: String,
    pub line: Option<u32>,
    pub cause: String,
    pub excerpt: String,
}

impl fmt::Display for SourceError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}: {}", self.origin, self.cause) // SKELETON
    }
}

impl std::error::Error for SourceError {}

/// Runs the file's renderer line, by default Jinja and then YAML.
pub fn render_data(_: &dyn Environment, _: &Source, _variables: &Map) -> Result<Rendered> {
    bail!("SKELETON")
}

/// Runs Jinja alone, as for `template: jinja`.
pub fn render_text(_: &dyn Environment, _: &Source, _variables: &Map) -> Result<String> {
    bail!("SKELETON")
}
