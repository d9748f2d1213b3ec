//! Finding the paths below a directory whose owner or mode is wrong.

use std::fs::Metadata;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::directory::Directory;
use crate::data::arguments::FromValue;
use crate::data::{Map, Value};
use crate::system::disk::{self, LastLink};
use crate::system::files::permissions::Permissions;
use crate::system::files::planned::PlannedFiles;
use crate::system::paths;

const RECURSE_WORDS: [&str; 6] = [
    "user",
    "group",
    "mode",
    "ignore_files",
    "ignore_dirs",
    "silent",
];

pub struct Repair {
    pub path: PathBuf,
    pub current: Metadata,
    pub wanted: Permissions,
    pub differences: Map,
}

impl Repair {
    pub fn needed(
        planned: &PlannedFiles,
        path: PathBuf,
        wanted: &Permissions,
        follows_links: bool,
    ) -> Result<Option<Self>> {
        let followed = if follows_links {
            disk::look(&path, LastLink::Follow)?
        } else {
            None
        };
        let Some(current) = followed.map_or_else(
            || disk::look(&path, LastLink::Keep),
            |found| Ok(Some(found)),
        )?
        else {
            return Ok(None);
        };
        let differences = planned.plan_permissions(&path, wanted, &current);
        Ok((!differences.is_empty()).then(|| Self {
            path,
            current,
            wanted: wanted.clone(),
            differences,
        }))
    }
}

/// The argument `recurse`.
pub struct RecurseWords(Vec<String>);

impl FromValue for RecurseWords {
    const TYPE_NAME: &'static str = "list";

    fn from_value(name: &str, value: &Value) -> Result<Self> {
        value
            .as_list()
            .context("\"recurse\" must be formed as a list of strings")?;
        let words = Self(Vec::from_value(name, value)?);
        if !words
            .0
            .iter()
            .all(|word| RECURSE_WORDS.contains(&word.as_str()))
        {
            bail!(
                "Types for \"recurse\" limited to \"{}\".",
                RECURSE_WORDS.join("\", \"")
            );
        }
        if words.has("ignore_files") && words.has("ignore_dirs") {
            bail!(
                "Must not specify \"recurse\" options \"ignore_files\" and \"ignore_dirs\" at the same time."
            );
        }
        Ok(words)
    }
}

impl RecurseWords {
    fn has(&self, word: &str) -> bool {
        self.0.iter().any(|given| given == word)
    }
}

/// What `recurse` asks of the files and of the directories below.
#[derive(Default)]
pub struct Recursion {
    files: Option<Permissions>,
    directories: Option<Permissions>,
    pub is_silent: bool,
}

impl Recursion {
    pub fn new(asked: &Directory, top: &Permissions) -> Self {
        let Some(words) = &asked.recurse.0 else {
            return Self::default();
        };
        let below = |mode: Option<u32>| Permissions {
            user: top.user.clone().filter(|_| words.has("user")),
            group: top.group.clone().filter(|_| words.has("group")),
            mode: mode.filter(|_| words.has("mode")),
        };
        Self {
            files: (!words.has("ignore_files")).then(|| below(asked.file_mode.0.or(top.mode))),
            directories: (!words.has("ignore_dirs")).then(|| below(top.mode)),
            is_silent: words.has("silent"),
        }
    }

    /// In the order of Python's `os.walk`: a directory's files, its directories, then theirs.
    pub fn repairs(
        &self,
        planned: &PlannedFiles,
        top: &Path,
        asked: &Directory,
    ) -> Result<Vec<Repair>> {
        let mut repairs = Vec::new();
        if self.files.is_none() && self.directories.is_none() {
            return Ok(repairs);
        }
        for path in disk::below(top, asked.max_depth)? {
            if let Some(wanted) = if path.is_dir() {
                &self.directories
            } else {
                &self.files
            } {
                repairs.extend(Repair::needed(
                    planned,
                    path,
                    wanted,
                    asked.follow_symlinks,
                )?);
            }
        }
        repairs.sort_by_cached_key(|repair| {
            (
                paths::parent(&repair.path).to_owned(),
                repair.current.is_dir(),
            )
        });
        Ok(repairs)
    }
}
