//! Small system files that a state reads whole, edits by line and replaces.

use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Context, Result};

use super::{Permit, atomic, disk, paths};

/// A file that does not exist reads as empty.
pub fn read_bytes(path: &Path) -> Result<Vec<u8>> {
    match disk::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        other => other.with_context(|| format!("cannot read {}", path.display())),
    }
}

/// Other encodings are refused, since writing the lines back would damage them.
pub fn read_lines(path: impl AsRef<Path>) -> Result<Vec<String>> {
    let path = path.as_ref();
    let text = String::from_utf8(read_bytes(path)?)
        .with_context(|| format!("{} is not UTF-8", path.display()))?;
    Ok(text
        .trim_start_matches('\u{feff}')
        .lines()
        .map(str::to_owned)
        .collect())
}

/// Creates missing directories, and follows a link instead of replacing it.
pub fn write(permit: Permit, path: impl AsRef<Path>, bytes: &[u8]) -> Result<()> {
    let path = path.as_ref();
    let path = disk::resolve(path).with_context(|| format!("cannot write {}", path.display()))?;
    let directory = paths::parent(&path);
    disk::create_dir_all(permit, directory, 0o777)
        .with_context(|| format!("cannot create {}", directory.display()))?;
    atomic::write(permit, &path, bytes, 0o644)
}

pub fn write_lines(permit: Permit, path: impl AsRef<Path>, lines: &[String]) -> Result<()> {
    write(
        permit,
        path,
        String::from_iter(lines.iter().flat_map(|line| [line, "\n"])).as_bytes(),
    )
}

/// Keeps a value that goes into a line-based file from adding lines of its own.
pub fn one_line<'a>(what: &str, text: &'a str) -> Result<&'a str> {
    anyhow::ensure!(
        !text.contains(['\n', '\r', '\0']),
        "{what} must be a single line, not {text:?}"
    );
    Ok(text)
}
