//! `file.find`: walking a tree, and printing or deleting what passes every test.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Context, Result, bail};

use super::document::read_whole;
use super::permissions::{Account, group_name, user_name};
use crate::data::regex::{Regex, RegexFlags};
use crate::data::{Map, Value};
use crate::system::checksum::Algorithm;
use crate::system::disk::{self, LastLink};
use crate::system::{Permit, glob, paths};

const TYPE_LETTERS: &str = "bcdflps";

enum Criterion {
    Name(Regex),
    Type(String),
    Owner(Vec<u32>),
    Group(Vec<u32>),
    Size(u64, u64),
    ModifiedSince(i64),
    ModifiedUntil(i64),
    Contents(Regex),
}

#[derive(Default)]
pub struct FileSearch {
    tests: Vec<Criterion>,
    columns: Option<Vec<String>>,
    pub deletes: bool,
}

/// The letter that `find` has for its type, and the word that `file.stats` has.
pub fn type_of(metadata: &Metadata) -> (&'static str, &'static str) {
    match metadata.mode() & libc::S_IFMT {
        libc::S_IFDIR => ("d", "dir"),
        libc::S_IFLNK => ("l", "link"),
        libc::S_IFBLK => ("b", "block"),
        libc::S_IFCHR => ("c", "char"),
        libc::S_IFIFO => ("p", "pipe"),
        libc::S_IFSOCK => ("s", "socket"),
        _ => ("f", "file"),
    }
}

impl FileSearch {
    pub fn new(words: &[Value], options: &Map) -> Result<Self> {
        let mut search = Self::default();
        for (option, value) in options {
            if (option.as_str(), value) != (Some("delete"), &Value::Bool(false)) {
                search.add(&option.to_string(), &value.to_string())?;
            }
        }
        if words.contains(&"delete".into()) {
            search.add("delete", "f")?;
        }
        // A pattern that lacks its `name=` would otherwise spare nothing.
        let is_stray = |word: &&Value| !matches!(word.as_str(), Some("delete" | "print"));
        if let Some(word) = words.iter().find(is_stray).filter(|_| search.deletes) {
            bail!(
                "file.find has no use for \"{word}\", so nothing is deleted; write a test as name=PATTERN"
            );
        }
        // Reading a file comes last.
        search
            .tests
            .sort_by_key(|test| matches!(test, Criterion::Contents(_)));
        Ok(search)
    }

    /// Without a permit, it lists what it would delete.
    pub fn run(
        &self,
        permit: Option<Permit>,
        pattern: &str,
        min_depth: usize,
        max_depth: Option<usize>,
    ) -> Result<Value> {
        let pattern = paths::expand_user(pattern);
        let mut found = Vec::new();
        for mut top in glob::expand(Path::new(&pattern)) {
            if pattern.ends_with('/') {
                top.push("");
            }
            disk::check(&top, LastLink::Keep)?;
            let below = if top.is_dir() {
                disk::below(&top, max_depth)?
            } else {
                Vec::new()
            };
            let top_depth = top.components().count();
            for path in std::iter::once(top).chain(below) {
                // A link that we may not follow counts as itself. An entry may have gone with its directory.
                let look = |last| disk::look(&path, last).ok().flatten();
                let Some(metadata) = look(LastLink::Follow).or_else(|| look(LastLink::Keep)) else {
                    continue;
                };
                if path.components().count() - top_depth >= min_depth
                    && self.passes(&path, &metadata)?
                {
                    self.act(&path, &metadata, permit, &mut found)?;
                }
            }
        }
        found.sort_by_cached_key(|row: &Value| {
            let cells = row.as_list().unwrap_or(std::slice::from_ref(row));
            Vec::from_iter(cells.iter().map(|cell| (cell.as_int(), cell.to_string())))
        });
        Ok(found.into())
    }

    fn add(&mut self, option: &str, value: &str) -> Result<()> {
        let case = if option.starts_with('i') {
            RegexFlags::IGNORECASE
        } else {
            RegexFlags::NONE
        };
        let test = match option {
            _ if value.is_empty() => bail!("missing value for \"{option}\" option"),
            "print" => {
                self.columns = Some(words(value).map(str::to_owned).collect());
                return Ok(());
            }
            "name" | "iname" => {
                let pattern = value
                    .replace('.', "\\.")
                    .replace('?', ".?")
                    .replace('*', ".*")
                    + "$";
                Criterion::Name(Regex::with_flags(&pattern, case)?)
            }
            "regex" | "iregex" => Criterion::Name(Regex::with_flags(value, case)?),
            "type" => type_test(value)?,
            "delete" => {
                self.deletes = true;
                type_test(if matches!(value, "a" | "all") {
                    TYPE_LETTERS
                } else {
                    value
                })?
            }
            "owner" => Criterion::Owner(ids(value, "user", Account::user)?),
            "group" => Criterion::Group(ids(value, "group", Account::group)?),
            "size" => size_test(value).with_context(|| format!("invalid size: \"{value}\""))?,
            "mtime" => {
                age_test(value).with_context(|| format!("invalid time interval: '{value}'"))?
            }
            "grep" => Criterion::Contents(Regex::new(value)?),
            _ => bail!("file.find has no option \"{option}\""),
        };
        self.tests.push(test);
        Ok(())
    }

    fn passes(&self, path: &Path, metadata: &Metadata) -> Result<bool> {
        for test in &self.tests {
            let passes = match test {
                Criterion::Name(regex) => regex.matches_start(&base_name(path))?,
                Criterion::Type(letters) => letters.contains(type_of(metadata).0),
                Criterion::Owner(uids) => uids.contains(&metadata.uid()),
                Criterion::Group(gids) => gids.contains(&metadata.gid()),
                Criterion::Size(least, most) => (*least..=*most).contains(&metadata.len()),
                Criterion::ModifiedSince(time) => metadata.mtime() >= *time,
                Criterion::ModifiedUntil(time) => metadata.mtime() <= *time,
                Criterion::Contents(regex) => {
                    metadata.is_file()
                        && regex.is_found_in(&String::from_utf8_lossy(&read_whole(path)?))?
                }
            };
            if !passes {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn act(
        &self,
        path: &Path,
        metadata: &Metadata,
        permit: Option<Permit>,
        found: &mut Vec<Value>,
    ) -> Result<()> {
        if let Some(columns) = &self.columns {
            let mut cells = columns
                .iter()
                .map(|column| cell(column, path, metadata))
                .collect::<Result<Vec<_>>>()?;
            found.push(if cells.len() == 1 {
                cells.remove(0)
            } else {
                cells.into()
            });
        }
        if let Some(permit) = permit.filter(|_| self.deletes) {
            disk::remove(permit, path)
                .with_context(|| format!("cannot remove {}", path.display()))?;
        }
        if self.deletes || self.columns.is_none() {
            found.push(cell("path", path, metadata)?);
        }
        Ok(())
    }
}

/// Empty after a trailing slash, as in Python.
fn base_name(path: &Path) -> String {
    path.to_string_lossy()
        .rsplit('/')
        .next()
        .unwrap_or_default()
        .to_owned()
}

fn cell(column: &str, path: &Path, metadata: &Metadata) -> Result<Value> {
    Ok(match column {
        "path" => path.to_string_lossy().as_ref().into(),
        "name" => base_name(path).into(),
        "size" => metadata.len().into(),
        "type" => type_of(metadata).0.into(),
        "mode" => (metadata.mode() & 0o777).into(),
        "mtime" => metadata.mtime().into(),
        "user" => user_name(metadata.uid()),
        "group" => group_name(metadata.gid()),
        "md5" if metadata.is_file() => Algorithm::Md5.of_file(path)?.hex().into(),
        "md5" => "".into(),
        _ => bail!("file.find cannot print \"{column}\""),
    })
}

fn words(list: &str) -> impl Iterator<Item = &str> {
    list.split([',', ' ']).filter(|word| !word.is_empty())
}

fn type_test(letters: &str) -> Result<Criterion> {
    let letters: String = words(letters).collect();
    if let Some(unknown) = letters
        .chars()
        .find(|&letter| !TYPE_LETTERS.contains(letter))
    {
        bail!("invalid file type \"{unknown}\"");
    }
    Ok(Criterion::Type(letters))
}

fn ids(names: &str, kind: &str, look_up: fn(&Value) -> Account) -> Result<Vec<u32>> {
    let id = |name: &str| name.parse().ok().or_else(|| look_up(&name.into()).id);
    words(names)
        .map(|name| id(name).with_context(|| format!("no such {kind} \"{name}\"")))
        .collect()
}

/// `+1m` is at least a mebibyte, `-1k` at most a kibibyte, `2k` from two to under three.
fn size_test(text: &str) -> Option<Criterion> {
    let text = text.trim().to_lowercase();
    let digits = text.trim_start_matches(['+', '-']);
    let power = digits.chars().last().and_then(|unit| "bkmgt".find(unit));
    let number: f64 = digits[..digits.len() - usize::from(power.is_some())]
        .trim()
        .parse()
        .ok()?;
    let unit = 1u64 << (10 * power.unwrap_or(0));
    let bytes = (number * unit as f64) as u64;
    Some(match text.chars().next()? {
        '-' => Criterion::Size(0, bytes),
        '+' => Criterion::Size(bytes, u64::MAX),
        _ => Criterion::Size(bytes, bytes.saturating_add(unit - 1)),
    })
}

/// `1w2d` is at least that old, `-3h` at most.
fn age_test(text: &str) -> Option<Criterion> {
    let text = text.trim().to_lowercase();
    let mut seconds = 0.0;
    for part in text
        .trim_start_matches(['+', '-'])
        .split_inclusive(|letter: char| letter.is_ascii_alphabetic())
    {
        let units = [
            ('s', 1.0),
            ('m', 60.0),
            ('h', 3600.0),
            ('d', 86400.0),
            ('w', 604_800.0),
        ];
        let (number, length) = units
            .into_iter()
            .find_map(|(unit, length)| Some((part.strip_suffix(unit)?, length)))?;
        seconds += number.trim().parse::<f64>().ok()? * length;
    }
    let time = jiff::Timestamp::now()
        .as_second()
        .saturating_sub(seconds as i64);
    Some(if text.starts_with('-') {
        Criterion::ModifiedSince(time)
    } else {
        Criterion::ModifiedUntil(time)
    })
}
