//! What a host may ask of the controller while it runs one state or function.

use std::io::Write;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::data::path::traverse;
use crate::data::{Map, Value};
use crate::tree::{RootEntry, Sha256};

/// What to render with the running call's `defaults`, `context` and other arguments.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Template {
    /// A `salt://` URL.
    Source(String),
    /// Text that the host has: `contents`, a file of its own or a download.
    Text(String),
}

/// A `url` is `salt://PATH` or `salt://PATH?saltenv=ENV`. It must stand in the running call's
/// arguments, or lie below a directory that does.
pub trait Supplier {
    fn stat(&self, url: &str) -> Result<Option<RootEntry>>;

    /// Everything below a directory, with paths relative to it.
    fn list(&self, url: &str) -> Result<Vec<RootEntry>>;

    fn fetch(&self, url: &str, sink: &mut dyn Write) -> Result<()>;

    /// Reads the whole file, so compare sizes first.
    fn digest(&self, url: &str) -> Result<Sha256>;

    /// Jinja or Python. Refused unless the call has a `template` argument. `variables` are those that
    /// only the host knows; the call's own win over them.
    fn render(&self, template: &Template, variables: &Map) -> Result<String>;

    /// The host's own pillar.
    fn pillar(&self) -> Result<Map>;

    /// One value of it, as `pillar.get` finds it.
    fn pillar_value(&self, key: &str, delimiter: &str) -> Result<Option<Value>> {
        Ok(traverse(&self.pillar()?, key, delimiter).cloned())
    }

    /// Puts to `listener` the questions that the running state is sure to ask.
    fn ask_ahead(&self, _listener: &dyn Supplier) {}

    /// How far a long call has come, from 0 to 100.
    fn report_progress(&self, percent: f32);
}
