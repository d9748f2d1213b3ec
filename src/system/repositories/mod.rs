//! Where the package managers fetch from: apt's sources and keys, and dnf's `.repo` files.

pub mod apt;
mod apt_check;
mod apt_entry;
mod apt_file;
mod apt_keys;
pub mod copr;
pub mod dnf;
pub mod ppa;

use std::fs;
use std::path::PathBuf;

use anyhow::{Result, bail};

pub use apt_keys::{AptKeyId, KeyOptions};

use crate::data::arguments::{CommaList, Keywords};
use crate::data::{Map, Value};
use crate::system::{Permit, config_file, disk};
use crate::{arguments, map};

arguments! {
    /// apt's arguments are no error under dnf, and the reverse, so that one state serves both.
    pub struct RepositoryOptions {
        enabled: Option<String>,
        disabled: Option<String>,
        comments: Option<Vec<String>>,
        // apt
        file: Option<PathBuf>,
        clean_file: bool = false,
        consolidate: bool = false,
        uri: Option<String>,
        dist: Option<String>,
        comps: Option<CommaList>,
        architectures: CommaList = [],
        signedby: CommaList = [],
        key: KeyOptions,
        ppa: Option<String>,
        // dnf
        humanname: Option<String>,
        copr: Option<String>,
        basedir: CommaList = [],
        settings: Keywords,
    }
}

impl RepositoryOptions {
    fn is_enabled(&self) -> Result<bool> {
        match (&self.enabled, &self.disabled) {
            (Some(_), Some(_)) => bail!("Only one of enabled/disabled is allowed"),
            (Some(enabled), None) => Ok(is_on(enabled)),
            (None, disabled) => Ok(!disabled.as_deref().is_some_and(is_on)),
        }
    }
}

/// Files with their new contents; `None` removes one.
#[derive(Default)]
pub struct FileEdits(Vec<(PathBuf, Option<Vec<u8>>)>);

impl FileEdits {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn write_lines(&mut self, path: PathBuf, lines: &[String]) {
        let text = String::from_iter(lines.iter().flat_map(|line| [line, "\n"]));
        self.0.push((path, Some(text.into_bytes())));
    }

    /// A file that would be left blank goes.
    fn shorten(&mut self, path: PathBuf, lines: &[String]) {
        match lines.iter().all(|line| line.trim().is_empty()) {
            true => self.0.push((path, None)),
            false => self.write_lines(path, lines),
        }
    }

    /// All of them or none. Returns the edits that put the files back.
    pub fn apply(self, permit: Permit) -> Result<Self> {
        let mut undo = Self::default();
        for (path, contents) in self.0 {
            let before = path.exists().then(|| fs::read(&path)).transpose()?;
            let done = match contents {
                Some(bytes) => config_file::write(permit, &path, &bytes),
                None => disk::remove_file(permit, &path).map_err(Into::into),
            };
            if let Err(error) = done {
                let _ = undo.apply(permit);
                return Err(error);
            }
            undo.0.insert(0, (path, before));
        }
        Ok(undo)
    }
}

/// As Salt and dnf read a switch.
fn is_on(value: &str) -> bool {
    ["1", "true", "yes", "on"].contains(&value.to_lowercase().as_str())
}

/// Salt's `changes`: each setting that differs, old and new.
fn differences(old: &Map, new: &Map) -> Map {
    let differing = new
        .iter()
        .filter(|(key, value)| old.lookup(key).unwrap_or(&Value::Null) != *value);
    differing
        .map(|(key, value)| (key, map! { "new" => value, "old" => old.lookup(key) }))
        .collect()
}
