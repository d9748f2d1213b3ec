//! The answer of one of our commands: lines for people, or with `--out json` one document.

use std::path::Path;

use anyhow::Result;

use super::console;
use super::flags::Flags;
use crate::data::json;
use crate::data::yaml::{self, YamlLayout};
use crate::output::{Line, Style};
use crate::system::{Permit, atomic};

/// Returns the exit code.
pub fn print(
    flags: &Flags,
    as_lines: impl FnOnce() -> Vec<Line>,
    as_json: impl FnOnce() -> serde_json::Value,
) -> Result<u8> {
    let as_text = |text: String| (text.lines().map(|line| Line::new(Style::Plain, line))).collect();
    let lines = match flags.salt.out.as_deref() {
        None => as_lines(),
        Some("json") if flags.salt.out_indent.is_some_and(i64::is_negative) => {
            as_text(as_json().to_string())
        }
        Some("json") => as_text(serde_json::to_string_pretty(&as_json())?),
        Some("yaml") => {
            let layout = YamlLayout {
                flow: yaml::Flow::Never,
                ..YamlLayout::default()
            };
            as_text(yaml::dump(&json::parse(&as_json().to_string())?, layout)?)
        }
        Some("quiet") => Vec::new(),
        Some(other) => {
            return usage_error(&format!(
                "this command takes --out json, yaml or quiet, and not {other}"
            ));
        }
    };
    let clean = |line: &Line| console::without_controls(&line.text);
    match &flags.salt.out_file {
        Some(path) => {
            let text = String::from_iter(lines.iter().map(|line| clean(line) + "\n"));
            write_out_file(path, &text)?;
        }
        None => console::print(flags.wants_color(), |page| {
            (lines.iter()).for_each(|line| page.line(line.style, &clean(line)));
        }),
    }
    Ok(0)
}

#[expect(
    clippy::disallowed_methods,
    reason = "--out-file asks for it, in a dry run too"
)]
pub fn write_out_file(path: &Path, text: &str) -> Result<()> {
    atomic::write(Permit::grant(), path, text.as_bytes(), 0o600)
}

pub fn usage_error(text: &str) -> Result<u8> {
    console::complain(text);
    Ok(2)
}
