//! Choosing paths by pattern, and removing what a directory should not hold.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::shown;
use crate::data::Map;
use crate::data::regex::Regex;
use crate::engine::{Params, REQUIRED_FILES};
use crate::system::{glob, paths};

/// Whether any pattern of the argument matches: a glob, or a regular expression after `E@`.
pub fn matches_any(params: &Params, argument: &str, relative: &str) -> Result<bool> {
    for pattern in params.texts(argument)? {
        let matches = match pattern.strip_prefix("E@") {
            Some(expression) => Regex::new(expression)?.is_found_in(relative)?,
            None => glob::matches(&pattern, relative),
        };
        if matches {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Before anything changes: a variable that is empty makes `/` of a state's name.
pub fn refuse_root(directory: &Path, params: &Params) -> Result<()> {
    if params.flag("clean", false) && paths::is_root(directory) {
        bail!("Refusing to clean /");
    }
    Ok(())
}

/// What `clean` removes below `root`: all but `managed`, what `exclude_pat` matches, the files
/// and whole directories of required states, and the directories that lead to any of these.
pub fn strays(root: &Path, managed: &[PathBuf], params: &Params) -> Result<Vec<PathBuf>> {
    if !root.is_dir() {
        return Ok(Vec::new());
    }
    let required = params
        .texts(REQUIRED_FILES)?
        .into_iter()
        .map(|name| PathBuf::from(paths::expand_user(&name)));
    let required: HashSet<PathBuf> = required.filter(|path| path.starts_with(root)).collect();
    let present = paths::below(root, None)?;
    let mut kept: HashSet<&Path> = managed.iter().flat_map(|path| path.ancestors()).collect();
    for path in &present {
        let is_required = path.ancestors().any(|ancestor| required.contains(ancestor));
        if is_required
            || matches_any(
                params,
                "exclude_pat",
                &path.strip_prefix(root)?.to_string_lossy(),
            )?
        {
            kept.extend(path.ancestors());
        }
    }
    Ok(present
        .iter()
        .filter(|path| !kept.contains(path.as_path()))
        .cloned()
        .collect())
}

/// Without those that go with their directory.
pub fn outermost(strays: &[PathBuf]) -> Vec<&Path> {
    let mut outermost: Vec<&Path> = Vec::new();
    for path in strays {
        if outermost
            .last()
            .is_none_or(|directory| !path.starts_with(directory))
        {
            outermost.push(path);
        }
    }
    outermost
}

pub fn remove(path: &Path) -> Result<bool> {
    paths::remove(path).with_context(|| format!("Could not remove '{}'", path.display()))
}

/// Lists under `removed` what is gone, also when one of them fails.
pub fn remove_each(doomed: Vec<&Path>, changes: &mut Map) -> Result<()> {
    let mut gone = Vec::new();
    let result = doomed
        .into_iter()
        .try_for_each(|path| remove(path).map(|_| gone.push(shown(path))));
    changes.extend((!gone.is_empty()).then_some(("removed", gone)));
    result
}
