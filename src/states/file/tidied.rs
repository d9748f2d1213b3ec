//! `file.tidied`: removing what is old or large from a directory.

use std::collections::HashSet;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};

use super::{clean, shown, target_of};
use crate::data::regex::Regex;
use crate::data::{Map, Value};
use crate::engine::{Machine, Outcome, StateCall};
use crate::system::disk::{self, LastLink};
use crate::system::files::planned::{PathKind, Planned};
use crate::system::source::SourceHost;
use crate::{arguments, map};

arguments! {
    pub struct Tidied {
        age: i64 = 0,
        size: String = "0",
        matches: Option<Vec<String>>,
        exclude: Vec<String> = [],
        full_path_match: bool = false,
        rmdirs: bool = false,
        rmlinks: bool = true,
        followlinks: bool = false,
        time_comparison: String = "atime",
        age_size_logical_operator: String = "OR",
        age_size_only: Option<String>,
    }
}

/// By name, each directory after what it holds.
fn inside_out(
    directory: &Path,
    follows_links: bool,
    above: &mut Vec<(u64, u64)>,
) -> Result<Vec<PathBuf>> {
    let last = if follows_links || above.is_empty() {
        LastLink::Follow
    } else {
        LastLink::Keep
    };
    let Some(found) = disk::look(directory, last)?.filter(Metadata::is_dir) else {
        return Ok(Vec::new());
    };
    let mut paths = Vec::new();
    if above.contains(&(found.dev(), found.ino())) {
        bail!("{} is a loop of symbolic links", directory.display());
    }
    above.push((found.dev(), found.ino()));
    for path in disk::below(directory, Some(1))? {
        paths.extend(inside_out(&path, follows_links, above)?);
        paths.push(path);
    }
    above.pop();
    Ok(paths)
}

pub fn tidied(machine: &Machine, call: &StateCall, asked: Tidied) -> Result<Outcome> {
    let (root, planned) = (target_of(call, LastLink::Follow)?, machine.planned_files());
    let (name, rule) = (root.display(), TidyingRule::new(&asked)?);
    if !planned.has(&root, LastLink::Follow)?
        || planned.kind(&root, LastLink::Follow)? != Some(PathKind::Directory)
    {
        bail!("{name} does not exist or is not a directory.");
    }
    let (mut doomed, mut shelters) = (Vec::new(), HashSet::new());
    for path in inside_out(&root, asked.followlinks, &mut Vec::new())? {
        match rule.judge(&path)? {
            _ if matches!(planned.at(&path, LastLink::Keep), Some(Planned::Absent)) => {}
            TidyingFate::Removed if !shelters.contains(&path) => doomed.push(path),
            TidyingFate::Kept => shelters.extend(path.ancestors().skip(1).map(Path::to_owned)),
            _ => {}
        }
    }
    if doomed.is_empty() {
        planned.require_nothing_within(&root)?;
        return Ok(Outcome::unchanged(format!(
            "Nothing to remove from directory {name}"
        )));
    }
    let Some(permit) = machine.permit() else {
        clean::note_removals(machine, &doomed);
        return Ok(Outcome::would_change(
            format!("{name} is set for tidy"),
            map! { "removed" => doomed.iter().map(|path| shown(path)).collect::<Value>() },
        ));
    };
    let mut changes = Map::new();
    if let Err(error) = clean::remove_each(
        permit,
        doomed.iter().map(AsRef::as_ref).collect(),
        &mut changes,
    ) {
        return Ok(Outcome::from(error).with_changes(changes));
    }
    Ok(Outcome::changed(
        format!(
            "Removed {} files or directories from directory {name}",
            doomed.len()
        ),
        changes,
    ))
}

enum TidyingFate {
    Removed,
    /// It stays unless its directory is removed.
    Unmatched,
    /// It is excluded, too new or too small, so the directories above it stay too.
    Kept,
}

struct TidyingRule<'a> {
    asked: &'a Tidied,
    matches: Vec<Regex>,
    exclude: Vec<Regex>,
    days: i64,
    bytes: u64,
    time_of: fn(&Metadata) -> i64,
    /// From whether it is old enough and whether it is large enough.
    combine: fn(bool, bool) -> bool,
    now: ZonedDateTime,
}

impl<'a> TidyingRule<'a> {
    /// Where Salt would fall back on a default, a misspelt word fails: it decides what is deleted.
    fn new(asked: &'a Tidied) -> Result<Self> {
        let compiled = |patterns: &[String]| {
            patterns
                .iter()
                .map(|pattern| Regex::new(pattern))
                .collect::<Result<Vec<_>>>()
        };
        let size = asked.size.to_lowercase();
        let bytes = parse_size(&size)
            .with_context(|| format!("'size' must be like 500, 10M or 1GB, not '{size}'"))?;
        // Everything meets a limit of 0, so under OR it would undo the other limit.
        let has_both_limits = asked.age > 0 && bytes > 0;
        Ok(Self {
            asked,
            matches: compiled(asked.matches.as_deref().unwrap_or_default())?,
            exclude: compiled(&asked.exclude)?,
            days: asked.age,
            bytes,
            time_of: match &*asked.time_comparison.to_lowercase() {
                "atime" => Metadata::atime,
                "mtime" => Metadata::mtime,
                "ctime" => Metadata::ctime,
                other => {
                    bail!("'time_comparison' must be atime, mtime or ctime, not '{other}'")
                }
            },
            combine: match (
                asked
                    .age_size_only
                    .as_deref()
                    .map(str::to_lowercase)
                    .as_deref(),
                &*asked.age_size_logical_operator.to_lowercase(),
            ) {
                (Some("age"), _) => |is_old, _| is_old,
                (Some("size"), _) => |_, is_large| is_large,
                (Some(other), _) => bail!("'age_size_only' must be age or size, not '{other}'"),
                (None, "or") if has_both_limits => |is_old, is_large| is_old || is_large,
                (None, "or" | "and") => |is_old, is_large| is_old && is_large,
                (None, other) => {
                    bail!("'age_size_logical_operator' must be AND or OR, not '{other}'")
                }
            },
            now: ZonedDateTime::now(),
        })
    }

    fn judge(&self, path: &Path) -> Result<TidyingFate> {
        let Ok(found) = path.symlink_metadata() else {
            return Ok(TidyingFate::Unmatched);
        };
        let is_spared =
            (found.is_dir() && !self.asked.rmdirs) || (found.is_symlink() && !self.asked.rmlinks);
        let size = if found.is_dir() || found.is_symlink() {
            0
        } else {
            found.len()
        };
        let is_old = self.age_in_days(&found, self.now.time_zone())? >= self.days;
        let name = if self.asked.full_path_match {
            path.as_os_str()
        } else {
            path.file_name().unwrap_or_default()
        };
        let any = |patterns: &[Regex]| {
            patterns.iter().try_fold(false, |found, pattern| {
                Ok::<_, anyhow::Error>(found || pattern.matches_start(&name.to_string_lossy())?)
            })
        };
        if is_spared || !(self.combine)(is_old, size >= self.bytes) || any(&self.exclude)? {
            return Ok(TidyingFate::Kept);
        }
        Ok(match self.asked.matches.is_none() || any(&self.matches)? {
            true => TidyingFate::Removed,
            false => TidyingFate::Unmatched,
        })
    }

    /// By the calendar, as Salt counts. What is dated in the future is new.
    fn age_in_days(&self, found: &Metadata, zone: &TimeZone) -> Result<i64> {
        let then = Timestamp::from_second((self.time_of)(found))?
            .to_zoned_datetime(zone.clone())
            .date();
        Ok(i64::from(self.now.date().since(then)?.get_days().max(0)))
    }
}

/// `1k` and `1kib` are 1024, `1kb` is 1000.
fn parse_size(text: &str) -> Option<u64> {
    let (number, unit) = text.split_at(
        text.find(|letter: char| letter.is_ascii_alphabetic())
            .unwrap_or(text.len()),
    );
    let (power, base): (usize, f64) = match unit.split_at_checked(1) {
        None | Some(("b", "")) => (0, 1.0),
        Some((prefix, "" | "ib")) => (1 + "kmgtpe".find(prefix)?, 1024.0),
        Some((prefix, "b")) => (1 + "kmgtpe".find(prefix)?, 1000.0),
        Some(_) => return None,
    };
    Some((number.trim().parse::<f64>().ok()? * base.powi(i32::try_from(power).ok()?)) as u64)
}
