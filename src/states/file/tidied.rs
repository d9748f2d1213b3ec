//! `file.tidied`: removing what is old or large from a directory.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Context, Result, bail};
use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};

use super::{clean, shown, target_of};
use crate::data::regex::Regex;
use crate::data::{Map, Value};
use crate::engine::{Machine, Outcome, Params, StateCall};
use crate::map;

pub const ARGUMENTS: &str = "age size matches exclude full_path_match rmdirs rmlinks followlinks time_comparison \
    age_size_logical_operator age_size_only";

pub fn tidied(_: &Machine, call: &StateCall) -> Result<Outcome> {
    let (params, root) = (&call.params, target_of(call)?);
    let name = root.display();
    if !root.is_dir() {
        bail!("{name} does not exist or is not a directory.");
    }
    let rule = Rule::new(params)?;
    let walk = walkdir::WalkDir::new(root.join(""))
        .min_depth(1)
        .follow_links(params.flag("followlinks", false))
        .contents_first(true)
        .sort_by(|one, other| one.file_name().cmp(other.file_name()));
    let mut doomed = Vec::new();
    for entry in walk {
        let path = entry?.path().to_owned();
        if rule.condemns(&path)? {
            doomed.push(path);
        }
    }
    if doomed.is_empty() {
        return Ok(Outcome::unchanged(format!(
            "Nothing to remove from directory {name}"
        )));
    }
    if call.test {
        return Ok(Outcome::would_change(
            format!("{name} is set for tidy"),
            map! { "removed" => doomed.iter().map(|path| shown(path)).collect::<Value>() },
        ));
    }
    let mut changes = Map::new();
    if let Err(error) = clean::remove_each(doomed.iter().map(AsRef::as_ref).collect(), &mut changes)
    {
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

struct Rule<'a> {
    params: &'a Params,
    matches: Vec<Regex>,
    exclude: Vec<Regex>,
    days: i64,
    bytes: u64,
    time_of: fn(&Metadata) -> i64,
    /// From whether it is old enough and whether it is large enough.
    combine: fn(bool, bool) -> bool,
    now: ZonedDateTime,
}

impl<'a> Rule<'a> {
    /// Where Salt would fall back on a default, a misspelt word fails: it decides what is deleted.
    fn new(params: &'a Params) -> Result<Self> {
        let word =
            |name| Ok::<_, anyhow::Error>(params.text(name)?.map(|word| word.to_lowercase()));
        let compiled = |name| {
            params
                .texts(name)?
                .iter()
                .map(|pattern| Regex::new(pattern))
                .collect::<Result<Vec<_>>>()
        };
        let size = word("size")?.unwrap_or_else(|| "0".to_owned());
        Ok(Self {
            params,
            matches: compiled("matches")?,
            exclude: compiled("exclude")?,
            days: params.int("age")?.unwrap_or(0),
            bytes: parse_size(&size)
                .with_context(|| format!("'size' must be like 500, 10M or 1GB, not '{size}'"))?,
            time_of: match word("time_comparison")?.as_deref() {
                None | Some("atime") => Metadata::atime,
                Some("mtime") => Metadata::mtime,
                Some("ctime") => Metadata::ctime,
                Some(other) => {
                    bail!("'time_comparison' must be atime, mtime or ctime, not '{other}'")
                }
            },
            combine: match (
                word("age_size_only")?.as_deref(),
                word("age_size_logical_operator")?.as_deref(),
            ) {
                (Some("age"), _) => |is_old, _| is_old,
                (Some("size"), _) => |_, is_large| is_large,
                (Some(other), _) => bail!("'age_size_only' must be age or size, not '{other}'"),
                (None, None | Some("or")) => |is_old, is_large| is_old || is_large,
                (None, Some("and")) => |is_old, is_large| is_old && is_large,
                (None, Some(other)) => {
                    bail!("'age_size_logical_operator' must be AND or OR, not '{other}'")
                }
            },
            now: ZonedDateTime::now(),
        })
    }

    fn condemns(&self, path: &Path) -> Result<bool> {
        let Ok(found) = path.symlink_metadata() else {
            return Ok(false);
        };
        let is_spared = (found.is_dir() && !self.params.flag("rmdirs", false))
            || (found.is_symlink() && !self.params.flag("rmlinks", true));
        let size = if found.is_dir() || found.is_symlink() {
            0
        } else {
            found.len()
        };
        if is_spared
            || !(self.combine)(
                self.age_in_days(&found, self.now.time_zone())? >= self.days,
                size >= self.bytes,
            )
        {
            return Ok(false);
        }
        let name = if self.params.flag("full_path_match", false) {
            path.as_os_str()
        } else {
            path.file_name().unwrap_or_default()
        };
        let any = |patterns: &[Regex]| {
            patterns.iter().try_fold(false, |found, pattern| {
                Ok::<_, anyhow::Error>(found || pattern.matches_start(&name.to_string_lossy())?)
            })
        };
        Ok((self.params.get("matches").is_none() || any(&self.matches)?) && !any(&self.exclude)?)
    }

    /// By the calendar, as Salt counts.
    fn age_in_days(&self, found: &Metadata, zone: &TimeZone) -> Result<i64> {
        let then = Timestamp::from_second((self.time_of)(found))?
            .to_zoned_datetime(zone.clone())
            .date();
        Ok(i64::from(self.now.date().since(then)?.get_days().abs()))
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
