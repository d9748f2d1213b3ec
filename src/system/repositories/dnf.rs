//! dnf's `.repo` files. Only the keys that a state names are touched.

use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::{FileEdits, RepositoryOptions, differences, is_on};
use crate::data::arguments::FromValue;
use crate::data::{Map, Value};
use crate::map;
use crate::system::{config_file, glob};

const DIRECTORY: &str = "/etc/yum.repos.d";
/// dnf reads these too.
const OTHER_DIRECTORIES: [&str; 3] = [
    "/etc/yum/repos.d",
    "/etc/distro.repos.d",
    "/usr/share/dnf5/repos.d",
];
/// A repository has exactly one of these.
const LOCATIONS: [&str; 3] = ["baseurl", "mirrorlist", "metalink"];

/// One repository within its file.
struct RepoSection {
    file: PathBuf,
    lines: Vec<String>,
    /// From its `[header]` to the next one.
    span: Range<usize>,
}

impl RepoSection {
    /// Without `directories`, in the one for the administrator's files.
    fn find(id: &str, directories: &[String]) -> Result<Option<Self>> {
        let header = format!("[{id}]");
        let default = directories.is_empty().then_some(DIRECTORY);
        let directories = directories.iter().map(String::as_str).chain(default);
        for file in
            directories.flat_map(|directory| glob::expand(&Path::new(directory).join("*.repo")))
        {
            let lines = config_file::read_lines(&file)?;
            if let Some(start) = lines.iter().position(|line| line.trim_end() == header) {
                let length = lines
                    .iter()
                    .skip(start + 1)
                    .take_while(|line| !line.starts_with('['))
                    .count();
                return Ok(Some(Self {
                    file,
                    lines,
                    span: start..start + 1 + length,
                }));
            }
        }
        Ok(None)
    }

    fn body(&self) -> &[String] {
        self.lines.get(self.span.clone()).unwrap_or_default()
    }

    /// The lines of a key, which go on as long as they are indented, and its value.
    fn entry(&self, key: &str) -> Option<(Range<usize>, String)> {
        let mut lines = self.body().iter().zip(self.span.start..);
        let (first, start) = lines.find_map(|(line, index)| {
            Some((
                line.strip_prefix(key)?.trim_start().strip_prefix('=')?,
                index,
            ))
        })?;
        let more = lines
            .map(|(line, _)| line.as_str())
            .take_while(|line| line.starts_with([' ', '\t']) && !line.trim().is_empty());
        let parts = Vec::from_iter([first].into_iter().chain(more).map(str::trim));
        Some((start..start + parts.len(), parts.join("\n")))
    }

    /// The place for new lines: before the blank ones at the end.
    fn end(&self) -> Range<usize> {
        let end = self.span.end
            - self
                .body()
                .iter()
                .rev()
                .take_while(|line| line.trim().is_empty())
                .count();
        end..end
    }

    fn replace(&mut self, place: Range<usize>, lines: Vec<String>) {
        self.span.end = self.span.end + lines.len() - place.len();
        self.lines.splice(place, lines);
    }

    /// `None` removes the key. Indenting keeps a value's further lines from becoming keys or sections.
    fn set(&mut self, key: &str, value: Option<&str>) {
        let place = self
            .entry(key)
            .map_or_else(|| self.end(), |(place, _)| place);
        let lines = value.into_iter().flat_map(str::lines).enumerate();
        self.replace(
            place,
            lines
                .map(|(index, line)| {
                    if index == 0 {
                        format!("{key}={line}")
                    } else {
                        format!(" {line}")
                    }
                })
                .collect(),
        );
    }
}

/// The keys and values that the state asks for; a null removes the key.
fn wanted(
    state_name: &str,
    options: &RepositoryOptions,
    section: Option<&RepoSection>,
) -> Result<Map> {
    let current = |key: &str| Some(section?.entry(key)?.1);
    // A switch that already means the same is left as it is spelt.
    let switch = |key: &str, on: bool| {
        current(key)
            .filter(|value| is_on(value) == on)
            .unwrap_or(u8::from(on).to_string())
    };
    let mut wanted = Map::new();
    for (key, value) in &options.settings.0 {
        let key = key.to_string();
        if key.is_empty()
            || !key
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
        {
            bail!("{key:?} is not a key of a dnf repository");
        }
        let text = match value {
            Value::Bool(on) => switch(&key, *on),
            Value::Null => String::new(),
            _ => {
                let texts = Vec::<String>::from_value(&key, value)?;
                let lines = texts
                    .iter()
                    .flat_map(|text| text.split(['\n', '\r']))
                    .map(str::trim);
                Vec::from_iter(lines.filter(|line| !line.is_empty())).join("\n")
            }
        };
        wanted.insert(key, (!text.is_empty()).then_some(text));
    }
    let takes_states_name = current("name").is_none() || options.copr.is_some();
    if let Some(name) = options
        .humanname
        .as_deref()
        .or(takes_states_name.then_some(state_name))
    {
        wanted.insert("name", config_file::one_line("'humanname'", name.trim())?);
    }
    let enabled = options.is_enabled()?;
    if !enabled || section.is_none() || current("enabled").is_some() {
        wanted.insert("enabled", switch("enabled", enabled));
    }
    match LOCATIONS
        .iter()
        .filter(|key| wanted.get(key).is_some_and(Value::is_true))
        .count()
    {
        0 if section.is_none() => {
            bail!(
                "The repo does not exist and needs to be created, but either a baseurl or a mirrorlist needs to be given"
            )
        }
        0 => {}
        1 => LOCATIONS
            .into_iter()
            .for_each(|key| _ = wanted.entry(key).or_default()),
        _ => bail!("Only one of 'baseurl', 'mirrorlist' and 'metalink' can be specified"),
    }
    Ok(wanted)
}

pub fn exists(id: &str) -> Result<bool> {
    Ok(RepoSection::find(id, &[])?.is_some())
}

/// Whether the repository's own file says `skip_if_unavailable`, as that of every Copr does.
pub fn may_be_skipped(id: &str) -> Result<bool> {
    let directories = Vec::from_iter(
        [DIRECTORY]
            .into_iter()
            .chain(OTHER_DIRECTORIES)
            .map(str::to_owned),
    );
    let setting = RepoSection::find(id, &directories)?
        .and_then(|section| section.entry("skip_if_unavailable"));
    Ok(setting.is_some_and(|(_, value)| is_on(&value)))
}

/// What differs, as Salt's `changes`, and the edits that put it right.
pub fn plan(id: &str, state_name: &str, options: &RepositoryOptions) -> Result<(Map, FileEdits)> {
    if id.is_empty()
        || !id
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"-_.:".contains(&byte))
    {
        bail!("{id:?} is not the ID of a dnf repository");
    }
    let found = RepoSection::find(id, &options.basedir.0)?;
    let wanted = wanted(state_name, options, found.as_ref())?;
    let is_new = found.is_none();
    let mut section = match found {
        Some(section) => section,
        None => {
            let directory = options.basedir.0.first().map_or(DIRECTORY, String::as_str);
            let file = Path::new(directory).join(format!("{id}.repo"));
            let mut lines = config_file::read_lines(&file)?;
            lines.push(format!("[{id}]"));
            RepoSection {
                file,
                span: lines.len() - 1..lines.len(),
                lines,
            }
        }
    };
    let current = Map::from_iter(
        wanted
            .keys()
            .filter_map(|key| Some((key, section.entry(&key.to_string())?.1))),
    );
    let mut changes = differences(&current, &wanted);
    for (key, change) in &changes {
        section.set(&key.to_string(), change.get("new").and_then(Value::as_str));
    }
    let comments = options.comments.iter().flatten();
    let comments = comments.flat_map(|text| text.trim_end().split(['\n', '\r']));
    let comments = comments.map(|line| format!("# {}", line.trim_start_matches(['#', ' '])));
    let comments = Vec::from_iter(comments.filter(|line| !section.body().contains(line)));
    if !comments.is_empty() {
        changes.insert(
            "comments",
            map! { "new" => comments.clone(), "old" => Value::Null },
        );
        section.replace(section.end(), comments);
    }
    if is_new {
        changes = map! { "repo" => id };
    }
    let mut edits = FileEdits::default();
    edits.write_lines(section.file, &section.lines);
    Ok((changes, edits))
}

/// The edit that takes the repository out of its file.
pub fn without(id: &str, directories: &[String]) -> Result<FileEdits> {
    let mut edits = FileEdits::default();
    if let Some(mut section) = RepoSection::find(id, directories)? {
        section.lines.drain(section.span);
        edits.shorten(section.file, &section.lines);
    }
    Ok(edits)
}
