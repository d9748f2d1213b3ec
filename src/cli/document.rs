//! The answer of one of our commands: lines for people, or with `--out json` one document.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use anyhow::{Context, Result};
use nix::errno::Errno;
use nix::unistd::{AccessFlags, eaccess};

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
    deliver(flags, &lines).map(|()| 0)
}

/// To `--out-file`, or else to standard output.
pub fn deliver(flags: &Flags, lines: &[Line]) -> Result<()> {
    let clean = |line: &Line| console::without_controls(&line.text);
    let Some(path) = &flags.salt.out_file else {
        console::print(flags.wants_color(), |page| {
            (lines.iter()).for_each(|line| page.line(line.style, &clean(line)));
        });
        return Ok(());
    };
    let text = String::from_iter(lines.iter().map(|line| clean(line) + "\n"));
    match flags.salt.appends_to_out_file {
        true => append(path, &text).with_context(|| format!("cannot write {}", path.display())),
        false => write_out_file(path, &text),
    }
}

/// Before the run, whose result would otherwise be lost.
pub fn check_out_file(flags: &Flags) -> Result<()> {
    let Some(path) = &flags.salt.out_file else {
        return Ok(());
    };
    let whole = std::path::absolute(path)?;
    let writable = match whole.parent() {
        _ if path.is_dir() => Err(Errno::EISDIR),
        Some(directory) if !path.exists() => eaccess(directory, AccessFlags::W_OK),
        _ => Ok(()),
    };
    writable.with_context(|| format!("cannot write {}", path.display()))
}

#[expect(
    clippy::disallowed_methods,
    reason = "--out-file asks for it, in a dry run too"
)]
pub fn write_out_file(path: &Path, text: &str) -> Result<()> {
    atomic::write(Permit::grant(), path, text.as_bytes(), 0o600)
}

/// In place, since other runs may add to the same file.
#[expect(clippy::disallowed_methods, reason = "--out-file-append asks for it")]
fn append(path: &Path, text: &str) -> io::Result<()> {
    let mut options = File::options();
    let mut file = options.append(true).create(true).mode(0o600).open(path)?;
    file.write_all(text.as_bytes())
}

pub fn usage_error(text: &str) -> Result<u8> {
    console::complain(text);
    Ok(2)
}
