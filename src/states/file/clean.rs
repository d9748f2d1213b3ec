//! Choosing paths by pattern, and removing what a directory should not hold.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::shown;
use crate::arguments;
use crate::data::arguments::FromValue;
use crate::data::regex::Regex;
use crate::data::{Map, Value};
use crate::engine::Machine;
use crate::system::files::planned::Planned;
use crate::system::source::SourceHost;
use crate::system::{Permit, disk, glob, paths};

/// A glob, or a regular expression after `E@`.
pub enum PathPattern {
    Glob(String),
    Expression(Regex),
}

impl FromValue for PathPattern {
    const TYPE_NAME: &'static str = "pattern";

    fn from_value(name: &str, value: &Value) -> Result<Self> {
        let pattern = String::from_value(name, value)?;
        Ok(match pattern.strip_prefix("E@") {
            Some(expression) => Self::Expression(Regex::new(expression)?),
            None => Self::Glob(pattern),
        })
    }
}

pub fn matches_any(patterns: &[PathPattern], relative: &str) -> Result<bool> {
    for pattern in patterns {
        let matches = match pattern {
            PathPattern::Expression(expression) => expression.is_found_in(relative)?,
            PathPattern::Glob(pattern) => glob::matches(pattern, relative),
        };
        if matches {
            return Ok(true);
        }
    }
    Ok(false)
}

arguments! {
    pub struct Cleaning {
        clean: bool = false,
        exclude_pat: Vec<PathPattern> = [],
        // From the engine: the names of the file states that this one requires.
        __required_files__: Vec<String> = [],
    }
}

/// Before anything changes: a variable that is empty makes `/` of a state's name.
pub fn refuse_root(directory: &Path, cleaning: &Cleaning) -> Result<()> {
    if cleaning.clean && paths::is_root(directory) {
        bail!("Refusing to clean /");
    }
    Ok(())
}

/// What `clean` removes below `root`: all but `managed`, what `exclude_pat` matches, the files
/// and whole directories of required states, and the directories that lead to any of these.
pub fn strays(root: &Path, managed: &[PathBuf], cleaning: &Cleaning) -> Result<Vec<PathBuf>> {
    if !cleaning.clean || !root.is_dir() {
        return Ok(Vec::new());
    }
    let required = cleaning
        .__required_files__
        .iter()
        .map(|name| PathBuf::from(paths::expand_user(name)));
    let required: HashSet<PathBuf> = required.filter(|path| path.starts_with(root)).collect();
    let present = disk::below(root, None)?;
    let mut kept: HashSet<&Path> = managed.iter().flat_map(|path| path.ancestors()).collect();
    for path in &present {
        let is_required = path.ancestors().any(|ancestor| required.contains(ancestor));
        if is_required
            || matches_any(
                &cleaning.exclude_pat,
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

pub fn remove(permit: Permit, path: &Path) -> Result<bool> {
    disk::remove(permit, path).with_context(|| format!("Could not remove '{}'", path.display()))
}

/// Lists under `removed` what is gone, also when one of them fails.
pub fn remove_each(permit: Permit, doomed: Vec<&Path>, changes: &mut Map) -> Result<()> {
    let mut gone = Vec::new();
    let result = doomed
        .into_iter()
        .try_for_each(|path| remove(permit, path).map(|_| gone.push(shown(path))));
    changes.extend((!gone.is_empty()).then_some(("removed", gone)));
    result
}

/// For the later states of a dry run.
pub fn note_removals(machine: &Machine, doomed: &[PathBuf]) {
    let planned = machine.planned_files();
    outermost(doomed)
        .into_iter()
        .for_each(|path| planned.note(path, Planned::Absent));
}
