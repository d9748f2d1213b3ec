//! Which SLS apply, and in which order.

use anyhow::{Result, bail};

use super::{Config, Files};
use crate::render::Environment;

#[derive(Clone, Debug, Default)]
pub struct TopRequest {
    /// Only this environment.
    pub saltenv: Option<String>,
    /// Another file than `top.sls`, as for `state.top`.
    pub top_file: Option<String>,
}

/// An SLS that a top entry gives to this machine.
#[derive(Clone, Debug)]
pub struct TopMatch {
    pub saltenv: String,
    /// As written: it may be a glob.
    pub sls: String,
    /// The file and line of the entry's target.
    pub origin: String,
    pub line: Option<u32>,
    pub target: String,
    pub matcher: String,
}

/// In the order in which they apply, each SLS once.
pub fn matches(
    _: &dyn Environment,
    _: &dyn Files,
    _: &Config,
    _: &TopRequest,
) -> Result<Vec<TopMatch>> {
    bail!("SKELETON")
}
