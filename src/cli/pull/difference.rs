//! How a pulled tree differs from a directory. The user agrees on the strength of this, so every
//! byte of a text that changes is shown, and none can pass for another.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write as _;
use std::fs::{self, Metadata};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use walkdir::WalkDir;

use crate::data::SafeText;
use crate::dispatch::dom0::fetch::{PulledEntry, PulledTree};
use crate::output::Style;
use crate::system::diff;

/// Comparing takes up to the square of this, so longer texts are shown whole.
const MOST_LINES_COMPARED: usize = 5_000;

/// Returns how many paths differ.
pub fn show(
    directory: &Path,
    new: &PulledTree,
    mut print: impl FnMut(Style, &SafeText),
) -> Result<usize> {
    let old = listing(directory).with_context(|| format!("cannot read {}", directory.display()))?;
    let mut print = |style, text: &str| print(style, &SafeText::clean(text));
    let [mut added, mut changed, mut removed] = [0; 3];
    for path in BTreeSet::from_iter(old.keys().chain(new.keys())) {
        let found = old.get(path).map(|(_, found)| found);
        let Some(entry) = new.get(path) else {
            removed += 1;
            print(Style::Red, &format!("- {path}"));
            continue;
        };
        let (is_executable, untrusted_content) = match entry {
            PulledEntry::File {
                is_executable,
                untrusted_content,
            } => (*is_executable, untrusted_content),
            PulledEntry::Directory if found.is_some_and(Metadata::is_dir) => continue,
            PulledEntry::Directory => {
                added += 1;
                let note = found.map_or("", |_| " (in place of a file)");
                print(Style::Green, &format!("+ {path}/{note}"));
                continue;
            }
        };
        let note = if is_executable { " (executable)" } else { "" };
        let mut before = Vec::new();
        if let Some((file, found)) = old.get(path).filter(|(_, found)| found.is_file()) {
            before = fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
            let was_executable = found.permissions().mode() & 0o100 != 0;
            if (&before, was_executable) == (untrusted_content, is_executable) {
                continue;
            }
            changed += 1;
            let is_lost = was_executable && !is_executable;
            let note = if is_lost {
                " (no longer executable)"
            } else {
                note
            };
            print(Style::Yellow, &format!("~ {path}{note}"));
        } else {
            added += 1;
            let other = found.map_or("", |_| " (in place of a link or directory)");
            print(Style::Green, &format!("+ {path}{note}{other}"));
        }
        if before != *untrusted_content {
            show_content(&before, untrusted_content, &mut print);
        }
    }
    if added + changed + removed > 0 {
        print(
            Style::Plain,
            &format!("{added} to add, {changed} to change, {removed} to remove."),
        );
    }
    Ok(added + changed + removed)
}

/// A `.git` counts as one entry.
fn listing(directory: &Path) -> Result<BTreeMap<String, (PathBuf, Metadata)>> {
    let mut found = BTreeMap::new();
    let mut entries = WalkDir::new(directory).min_depth(1).into_iter();
    while let Some(entry) = entries.next().filter(|_| directory.exists()).transpose()? {
        if entry.file_name() == ".git" && entry.file_type().is_dir() {
            entries.skip_current_dir();
        }
        let path = escaped(entry.path().strip_prefix(directory)?.as_os_str().as_bytes());
        found.insert(
            path,
            (entry.path().to_owned(), fs::symlink_metadata(entry.path())?),
        );
    }
    Ok(found)
}

fn show_content(before: &[u8], untrusted_content: &[u8], print: &mut impl FnMut(Style, &str)) {
    if is_binary(untrusted_content) {
        let size = untrusted_content.len();
        return print(Style::Red, &format!("    binary, {size} bytes: NOT SHOWN"));
    }
    let before = if is_binary(before) { &[] } else { before };
    let mut show = |line: &str| {
        let style = match line.chars().next() {
            Some('+') => Style::Green,
            Some('-') => Style::Red,
            _ => Style::Plain,
        };
        print(style, &format!("    {line}"));
    };
    if before.is_empty()
        || lines(before)
            .chain(lines(untrusted_content))
            .nth(MOST_LINES_COMPARED)
            .is_some()
    {
        for (sign, text) in [('-', before), ('+', untrusted_content)] {
            lines(text).for_each(|line| format!("{sign}{line}").lines().for_each(&mut show));
        }
        return;
    }
    let texts = [before, untrusted_content].map(|text| Vec::from_iter(lines(text)));
    let [old, new] = texts
        .each_ref()
        .map(|lines| Vec::from_iter(lines.iter().map(String::as_str)));
    // The first two lines name no file.
    diff::unified(&old, &new).lines().skip(2).for_each(show);
}

/// One NUL must not hide a script or a template, so it also has to be no UTF-8 and no UTF-16.
fn is_binary(bytes: &[u8]) -> bool {
    let is_utf16 = matches!(bytes, [0xff, 0xfe, ..] | [0xfe, 0xff, ..]);
    bytes.contains(&0) && !is_utf16 && !bytes.starts_with(b"#!") && str::from_utf8(bytes).is_err()
}

/// These are compared as they are shown, so no two lines may look alike.
fn lines(text: &[u8]) -> impl Iterator<Item = String> {
    let lines = text.split_inclusive(|byte| *byte == b'\n');
    lines.map(|line| match line.strip_suffix(b"\n") {
        Some(whole) => escaped(whole) + "\n",
        None => escaped(line) + "\n\\ no newline at the end\n",
    })
}

/// A backslash stays as it is, unless it would read as the start of an escape.
fn escaped(bytes: &[u8]) -> String {
    let mut text = String::new();
    for (place, &byte) in bytes.iter().enumerate() {
        let feigns_escape = matches!(bytes[place..], [b'\\', b't' | b'x', ..]);
        let _ = match byte {
            b'\t' => write!(text, "\\t"),
            b' '..=b'~' if !feigns_escape => write!(text, "{}", char::from(byte)),
            _ => write!(text, "\\x{byte:02x}"),
        };
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_byte_cannot_hide_behind_the_text_of_its_escape() {
        let shown = |before: &str, after: &str| {
            let mut lines = Vec::new();
            let mut keep = |_, line: &str| lines.push(line.trim_start().to_owned());
            show_content(before.as_bytes(), after.as_bytes(), &mut keep);
            lines[1..].join("|")
        };
        // To YAML, a carriage return ends the comment.
        assert_eq!(
            shown("# \\x0did: cmd.run\n", "# \rid: cmd.run\n"),
            r"-# \x5cx0did: cmd.run|+# \x0did: cmd.run"
        );
        assert_eq!(shown("\\t\\n\n", "\t\\n\n"), r"-\x5ct\n|+\t\n");
        assert_eq!(shown("a\n", "a"), r"-a|+a|\ no newline at the end");
    }
}
