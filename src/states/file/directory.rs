//! `file.directory`: a directory, and the owner and mode of what it holds.

use std::fs::{self, Metadata};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::{clean, shown, target_of};
use crate::data::Map;
use crate::engine::{Machine, Outcome, Params, StateCall};
use crate::map;
use crate::modules::file::permissions::{Permissions, mode_argument};
use crate::modules::file::transfer::refuse_overlap;
use crate::system::paths;

pub const ARGUMENTS: &str = "user owner group mode dir_mode file_mode makedirs recurse max_depth children_only \
    follow_symlinks clean exclude_pat force backupname allow_symlink __required_files__";

const RECURSE_WORDS: [&str; 6] = [
    "user",
    "group",
    "mode",
    "ignore_files",
    "ignore_dirs",
    "silent",
];

/// A path whose owner or mode is wrong.
struct Repair {
    path: PathBuf,
    current: Metadata,
    wanted: Permissions,
    differences: Map,
}

pub fn directory(_: &Machine, call: &StateCall) -> Result<Outcome> {
    let params = &call.params;
    let path = target_of(call)?.components().as_path().to_owned();
    if params.get("max_depth").is_some() && params.flag("clean", false) {
        bail!("Cannot specify both max_depth and clean");
    }
    clean::refuse_root(&path, params)?;
    let mode = mode_argument(params, "dir_mode")?.or(mode_argument(params, "mode")?);
    let wanted = Permissions::owner_from(params).with_mode(mode);
    if !call.test {
        wanted.require_accounts()?;
    }
    let recursion = Recursion::new(params, &wanted)?;

    let is_in_the_way = if path.is_symlink() {
        path.is_file() || params.flag("force", false) || !params.flag("allow_symlink", true)
    } else {
        path.is_file()
    };
    let mut changes = if is_in_the_way {
        make_way(&path, call)?
    } else {
        Map::new()
    };
    if is_in_the_way || !path.is_dir() {
        if !call.test && !params.flag("makedirs", false) && !paths::parent(&path).is_dir() {
            bail!("No directory to create {} in", path.display());
        }
        let created = create(&path, &wanted, call.test)?;
        changes.extend(created.changes.clone());
        return Ok(created.with_changes(changes));
    }

    let follows_links = params.flag("follow_symlinks", false);
    let mut repairs = recursion.repairs(&path, params)?;
    if !params.flag("children_only", false) {
        repairs.extend(Repair::needed(path.clone(), &wanted, follows_links));
    }
    let strays = if params.flag("clean", false) {
        clean::strays(&path, &[], params)?
    } else {
        Vec::new()
    };
    let mut outcome = settle(&path, &repairs, &strays, call)?;
    if recursion.is_silent && !call.test && !outcome.changes.is_empty() {
        let changes = &mut outcome.changes;
        changes.retain(|key, _| !key.to_string().starts_with('/'));
        changes.insert("recursion", "Changes silenced");
    }
    Ok(outcome)
}

/// One directory with its parents, and nothing that it holds.
pub fn ensure(path: &Path, wanted: &Permissions, call: &StateCall) -> Result<Outcome> {
    if path.is_file() {
        bail!("Specified location {} exists and is a file", path.display());
    }
    if !path.is_dir() {
        return create(path, wanted, call.test);
    }
    settle(
        path,
        Repair::needed(path.to_owned(), wanted, false).as_slice(),
        &[],
        call,
    )
}

fn create(path: &Path, wanted: &Permissions, is_dry_run: bool) -> Result<Outcome> {
    let changes = map! { shown(path) => map! { "directory" => "new" } };
    if is_dry_run {
        return Ok(preview(changes));
    }
    wanted.create_directories(path)?;
    Ok(Outcome::changed("", changes))
}

fn settle(
    path: &Path,
    repairs: &[Repair],
    strays: &[PathBuf],
    call: &StateCall,
) -> Result<Outcome> {
    let described = |repairs: &[Repair]| -> Map {
        let describe = |repair: &Repair| (shown(&repair.path), repair.differences.clone());
        repairs.iter().map(describe).collect()
    };
    let mut changes = described(repairs);
    changes.extend(
        strays
            .iter()
            .map(|stray| (shown(stray), map! { "removed" => "Removed due to clean" })),
    );
    if changes.is_empty() {
        return Ok(Outcome::unchanged(format!(
            "The directory {} is in the correct state",
            path.display()
        )));
    }
    if call.test {
        return Ok(preview(changes));
    }
    for (done, repair) in repairs.iter().enumerate() {
        if let Err(error) = repair.wanted.apply(&repair.path, &repair.current) {
            return Ok(Outcome::from(error).with_changes(described(&repairs[..done])));
        }
    }
    // Salt repeats at the top the last value of each kind that it set, from the outside in.
    let (top, below): (Vec<_>, Vec<_>) = repairs.iter().partition(|repair| repair.path == path);
    changes.extend(
        top.into_iter()
            .chain(below)
            .flat_map(|repair| &repair.differences),
    );
    if strays.is_empty() {
        let part = if call.params.flag("children_only", false) {
            "/*"
        } else {
            ""
        };
        return Ok(Outcome::changed(
            format!("Directory {}{part} updated", path.display()),
            changes,
        ));
    }
    let mut removed = Map::new();
    if let Err(error) = clean::remove_each(clean::outermost(strays), &mut removed) {
        removed.extend(described(repairs));
        return Ok(Outcome::from(error).with_changes(removed));
    }
    changes.extend(removed);
    Ok(Outcome::changed(
        format!("Files cleaned from directory {}", path.display()),
        changes,
    ))
}

fn preview(changes: Map) -> Outcome {
    let mut comment = "The following files will be changed:\n".to_owned();
    for (path, differences) in &changes {
        for (key, value) in differences.as_map().into_iter().flatten() {
            comment.push_str(&format!("{path}: {key} - {value}\n"));
        }
    }
    Outcome::would_change(comment, changes)
}

/// Moves or removes the file or link that stands where the directory should be.
fn make_way(path: &Path, call: &StateCall) -> Result<Map> {
    let is_forced = call.params.flag("force", false);
    let mut changes = Map::new();
    if let Some(backup) = call.params.text("backupname")? {
        let is_taken = paths::is_present(Path::new(&backup));
        if is_taken && !is_forced {
            bail!("File exists where the backup target {backup} should go");
        }
        refuse_overlap(path, Path::new(&backup))?;
        if call.test {
            changes.extend(is_taken.then(|| {
                (
                    "forced",
                    format!("Existing file at backup path {backup} would be removed"),
                )
            }));
            changes.insert(
                "backup",
                format!("{} would be renamed to {backup}", path.display()),
            );
        } else {
            clean::remove(Path::new(&backup))?;
            fs::rename(path, &backup)
                .with_context(|| format!("cannot rename {} to {backup}", path.display()))?;
        }
        return Ok(changes);
    }
    let kind = if path.is_file() { "File" } else { "Symlink" };
    if !is_forced {
        bail!(
            "Specified location {} exists and is a {}",
            path.display(),
            kind.to_lowercase()
        );
    }
    if !call.test {
        clean::remove(path)?;
    }
    changes.insert(
        "forced",
        format!(
            "{kind} {} forcibly replaced",
            if call.test { "would be" } else { "was" }
        ),
    );
    Ok(changes)
}

impl Repair {
    fn needed(path: PathBuf, wanted: &Permissions, follows_links: bool) -> Option<Self> {
        let followed = follows_links.then(|| path.metadata().ok()).flatten();
        let current = followed.or_else(|| path.symlink_metadata().ok())?;
        let differences = wanted.differences(&current);
        (!differences.is_empty()).then(|| Self {
            path,
            current,
            wanted: wanted.clone(),
            differences,
        })
    }
}

/// What `recurse` asks of the files and of the directories below.
#[derive(Default)]
struct Recursion {
    files: Option<Permissions>,
    directories: Option<Permissions>,
    is_silent: bool,
}

impl Recursion {
    fn new(params: &Params, top: &Permissions) -> Result<Self> {
        if !params.flag("recurse", false) {
            return Ok(Self::default());
        }
        params
            .required("recurse")?
            .as_list()
            .context("\"recurse\" must be formed as a list of strings")?;
        let words = params.texts("recurse")?;
        let has = |word: &str| words.iter().any(|given| given == word);
        if !words
            .iter()
            .all(|word| RECURSE_WORDS.contains(&word.as_str()))
        {
            bail!(
                "Types for \"recurse\" limited to \"{}\".",
                RECURSE_WORDS.join("\", \"")
            );
        }
        if has("ignore_files") && has("ignore_dirs") {
            bail!(
                "Must not specify \"recurse\" options \"ignore_files\" and \"ignore_dirs\" at the same time."
            );
        }
        let below = |mode: Option<u32>| Permissions {
            user: top.user.clone().filter(|_| has("user")),
            group: top.group.clone().filter(|_| has("group")),
            mode: mode.filter(|_| has("mode")),
        };
        let file_mode = mode_argument(params, "file_mode")?.or(top.mode);
        Ok(Self {
            files: (!has("ignore_files")).then(|| below(file_mode)),
            directories: (!has("ignore_dirs")).then(|| below(top.mode)),
            is_silent: has("silent"),
        })
    }

    /// In the order of Python's `os.walk`: a directory's files, its directories, then theirs.
    fn repairs(&self, top: &Path, params: &Params) -> Result<Vec<Repair>> {
        if self.files.is_none() && self.directories.is_none() {
            return Ok(Vec::new());
        }
        let max_depth = params
            .int("max_depth")?
            .map(|depth| usize::try_from(depth).unwrap_or(0));
        let follows_links = params.flag("follow_symlinks", false);
        let needed = |path: PathBuf| {
            let wanted = if path.is_dir() {
                &self.directories
            } else {
                &self.files
            };
            Repair::needed(path, wanted.as_ref()?, follows_links)
        };
        let mut repairs: Vec<Repair> = paths::below(top, max_depth)?
            .into_iter()
            .filter_map(needed)
            .collect();
        repairs.sort_by_cached_key(|repair| {
            (
                paths::parent(&repair.path).to_owned(),
                repair.current.is_dir(),
            )
        });
        Ok(repairs)
    }
}
