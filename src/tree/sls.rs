//! From dotted SLS names to files and back.

use std::collections::BTreeSet;

use anyhow::Result;

use super::{EntryKind, Files};
use crate::system::glob;

/// The path of `a.b`: `a/b.sls`, or else `a/b/init.sls`.
pub fn find(files: &dyn Files, saltenv: &str, name: &str) -> Result<Option<String>> {
    let stem = name.replace('.', "/");
    for path in [format!("{stem}.sls"), format!("{stem}/init.sls")] {
        if files.is_file(saltenv, &path)? {
            return Ok(Some(path));
        }
    }
    Ok(None)
}

/// macOS leaves `._NAME` beside a file that it copies, and Emacs `.#NAME` beside one that it edits.
pub fn is_litter(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or_default();
    name.starts_with("._") || name.starts_with(".#")
}

/// The dotted name of a file that ends in `extension`.
pub fn name_of(path: &str, extension: &str) -> Option<String> {
    let stem = path.strip_suffix(extension)?;
    Some(stem.strip_suffix("/init").unwrap_or(stem).replace('/', "."))
}

/// The SLS of an environment that a glob matches, sorted. Only the directory that the pattern
/// starts with is walked.
pub fn matching(files: &dyn Files, saltenv: &str, pattern: &str) -> Result<Vec<String>> {
    let fixed = pattern.split(['*', '?', '[']).next().unwrap_or_default();
    let (directory, _) = fixed.rsplit_once('.').unwrap_or_default();
    let entries = files.list(saltenv, &directory.replace('.', "/"))?;
    let names: BTreeSet<_> = entries
        .iter()
        .filter(|entry| entry.kind == EntryKind::File && !is_litter(&entry.path))
        .filter_map(|entry| name_of(&entry.path, ".sls"))
        .filter(|name| glob::matches(pattern, name))
        .collect();
    Ok(names.into_iter().collect())
}

/// The SLS that a name or glob stands for; none if there is no such file.
pub fn expand(files: &dyn Files, saltenv: &str, pattern: &str) -> Result<Vec<String>> {
    if glob::has_wildcard(pattern) {
        return matching(files, saltenv, pattern);
    }
    let path = find(files, saltenv, pattern)?;
    Ok(path.iter().map(|_| pattern.to_owned()).collect())
}

/// Like [`expand`], but a name with no file stays, so that it can be reported.
pub fn expand_or_keep(files: &dyn Files, saltenv: &str, pattern: &str) -> Result<Vec<String>> {
    let mut names = expand(files, saltenv, pattern)?;
    if names.is_empty() {
        names.push(pattern.to_owned());
    }
    Ok(names)
}
