//! Salt's outputters. They make styled lines; dom0 alone turns styles into colour.

mod line;

use anyhow::{Result, bail};

use crate::data::{Map, Value};
pub use line::{Line, Style};

/// The names that `--out` takes.
pub const OUTPUTTERS: &[&str] = &[
    "highstate",
    "nested",
    "json",
    "yaml",
    "txt",
    "quiet",
    "profile",
];

/// Formats `{host: value}`. `opts` holds `state_output`, `state_verbose`, `output_indent` and
/// the like.
pub fn format(_outputter: &str, _host: &str, _value: &Value, _opts: &Map) -> Result<Vec<Line>> {
    bail!("SKELETON")
}
