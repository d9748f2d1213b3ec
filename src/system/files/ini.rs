//! Files of sections and options, in the layout that Salt writes.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Result, bail};
use indexmap::IndexMap;

use super::document::Document;
use super::encoding::{TextEncoding, displayable};
use super::planned::PlannedFiles;
use super::text;
use crate::data::{Map, Value};
use crate::system::config_file::one_line;
use crate::{arguments, map};

/// The name of the section that holds the options before the first heading.
pub const TOP: &str = "";

arguments! {
    pub struct IniFormat {
        separator: String = "=",
        encoding: Option<TextEncoding>,
    }
}

pub struct Ini {
    pub document: Document,
    separator: String,
    /// [`TOP`] comes first.
    sections: IndexMap<String, IniSection>,
    is_changed: bool,
}

#[derive(Default)]
struct IniSection {
    /// A removed line leaves a gap, so that the places stay true.
    lines: Vec<Option<IniLine>>,
    places: HashMap<String, Vec<usize>>,
    /// Where an option first stands commented out.
    commented: HashMap<String, usize>,
}

/// An option, or with no key a comment or anything else that is kept as it is.
struct IniLine {
    key: Option<String>,
    text: String,
}

impl IniSection {
    fn of(mut lines: Vec<IniLine>, separator: &str) -> Self {
        while lines.pop_if(|last| last.is_blank()).is_some() {}
        let mut section = Self::default();
        for (place, line) in lines.iter().enumerate() {
            let uncommented =
                || split_option(line.text.trim_start_matches('#').trim_start(), separator);
            if let Some(key) = &line.key {
                section.places.entry(key.clone()).or_default().push(place);
            } else if let Some((key, _)) = uncommented() {
                section.commented.entry(key.to_owned()).or_insert(place);
            }
        }
        section.lines = lines.into_iter().map(Some).collect();
        section
    }

    /// Of a key that is repeated, the last value.
    fn value(&self, key: &str) -> Option<String> {
        let line = self.lines[*self.places.get(key)?.last()?].as_ref()?;
        Some(displayable(&line.text))
    }

    /// Returns where it first stood.
    fn remove(&mut self, key: &str) -> Option<usize> {
        let places = self.places.remove(key)?;
        places.iter().for_each(|&place| self.lines[place] = None);
        places.first().copied()
    }

    /// A new option takes the place of its own line, commented out.
    fn put(&mut self, key: String, text: String) {
        let place = self.remove(&key).or_else(|| self.commented.remove(&key));
        let place = place.unwrap_or_else(|| {
            self.lines.push(None);
            self.lines.len() - 1
        });
        self.places.insert(key.clone(), vec![place]);
        self.lines[place] = Some(IniLine {
            key: Some(key),
            text,
        });
    }
}

impl IniLine {
    fn is_blank(&self) -> bool {
        self.key.is_none() && self.text.trim().is_empty()
    }
}

impl Ini {
    pub fn open(path: &Path, format: &IniFormat, planned: &PlannedFiles) -> Result<Self> {
        let document = Document::foresee(path, format.encoding.unwrap_or_default(), planned)?;
        let separator = format.separator.clone();
        if one_line("'separator'", &separator)?.is_empty() {
            bail!("'separator' cannot be empty");
        }
        let sections = parse(&document.text, &separator).into_iter();
        let sections = sections
            .map(|(name, lines)| (name, IniSection::of(lines, &separator)))
            .collect();
        Ok(Self {
            document,
            separator,
            sections,
            is_changed: false,
        })
    }

    pub fn options(&self, section: &str) -> Option<Map> {
        let lines = self.sections.get(section)?.lines.iter().flatten();
        Some(
            lines
                .filter_map(|line| Some((line.key.as_ref()?, displayable(&line.text))))
                .collect(),
        )
    }

    pub fn to_map(&self) -> Map {
        let mut all = self.options(TOP).unwrap_or_default();
        all.extend(
            self.sections
                .keys()
                .skip(1)
                .map(|name| (name, self.options(name))),
        );
        all
    }

    /// A mapping in `wanted` is a section, anything else an option at the top. Returns the changes.
    pub fn update(&mut self, wanted: &Map) -> Result<Map> {
        let mut changes = Map::new();
        for (name, body) in wanted {
            let Some(options) = body.as_map() else {
                changes.extend(self.set(TOP, name, body)?);
                continue;
            };
            let section = name.to_string();
            let is_new = !self
                .sections
                .contains_key(one_line("A section's name", &section)?);
            self.sections.entry(section.clone()).or_default();
            let mut inner = Map::new();
            for (key, value) in options {
                inner.extend(self.set(&section, key, value)?);
            }
            if is_new {
                self.is_changed = true;
                changes.insert(name, transition(Value::Null, self.options(&section)));
            } else if !inner.is_empty() {
                changes.insert(name, inner);
            }
        }
        Ok(changes)
    }

    fn set(&mut self, section: &str, key: &Value, value: &Value) -> Result<Option<(String, Map)>> {
        let key = key.to_string();
        // Whatever would be read back as something else is refused.
        if one_line("A key", &key)?.trim() != key
            || key.is_empty()
            || key.starts_with(['#', ';'])
            || key.contains(&self.separator)
        {
            bail!("'{key}' cannot be the key of an option");
        }
        let Some(text) = as_written(value, &self.separator) else {
            bail!(
                "The value of '{key}' must be text, with no further line that reads as a heading, a comment or an option"
            );
        };
        let section = &mut self.sections[section];
        let before = section.value(&key);
        if before.as_ref() == Some(&text) {
            return Ok(None);
        }
        let change = (key.clone(), transition(before, &text));
        section.put(key, text);
        self.is_changed = true;
        Ok(Some(change))
    }

    pub fn remove_option(&mut self, section: &str, key: &str) -> Option<Value> {
        let section = self.sections.get_mut(section)?;
        let value = section.value(key)?;
        section.remove(key);
        self.is_changed = true;
        Some(value.into())
    }

    pub fn remove_section(&mut self, section: &str) -> Option<Map> {
        let options = self.options(section).filter(|_| section != TOP)?;
        self.sections.shift_remove(section);
        self.is_changed = true;
        Some(options)
    }

    /// `None` when the options are unchanged: the file then keeps its own layout.
    pub fn edited(&self, has_spaces: bool) -> Option<String> {
        if !self.is_changed {
            return None;
        }
        let separator = match self.separator.trim() {
            "" => self.separator.clone(),
            bare if has_spaces => format!(" {bare} "),
            bare => bare.to_owned(),
        };
        let mut written = String::new();
        for (name, section) in &self.sections {
            if name != TOP {
                written += &format!("{}[{name}]\n", if written.is_empty() { "" } else { "\n" });
            }
            for IniLine { key, text } in section.lines.iter().flatten() {
                written += &match key {
                    Some(key) => format!("{key}{separator}{text}\n"),
                    None => format!("{text}\n"),
                };
            }
        }
        Some(written.replace('\n', text::ending_of(&self.document.text)))
    }
}

fn parse(text: &str, separator: &str) -> IndexMap<String, Vec<IniLine>> {
    let mut sections = IndexMap::from([(TOP.to_owned(), Vec::<IniLine>::new())]);
    // The indentation is that of the last option under the heading.
    let (mut current, mut indentation) = (0, None);
    for line in text.lines() {
        let content = line.trim_start();
        let heading = content
            .trim_end()
            .strip_prefix('[')
            .and_then(|rest| rest.strip_suffix(']'));
        if let Some(name) = heading.filter(|name| !name.is_empty()) {
            let is_repeated = sections.contains_key(name);
            let section = sections.entry(name.to_owned());
            (current, indentation) = (section.index(), None);
            // Each `[Peer]` of WireGuard, or `[Route]` of systemd, is a thing of its own.
            section.or_default().extend(is_repeated.then(|| IniLine {
                key: None,
                text: line.to_owned(),
            }));
            continue;
        }
        let (lines, depth) = (&mut sections[current], line.len() - content.len());
        let is_prose = content.is_empty() || content.starts_with(['#', ';']);
        if !is_prose && indentation.is_some_and(|of_option| depth > of_option) {
            // The empty lines within a value are part of it.
            let mut more = vec![line.to_owned()];
            while let Some(blank) = lines.pop_if(|last| last.is_blank()) {
                more.push(blank.text);
            }
            if let Some(last) = lines.last_mut() {
                last.text
                    .extend(more.iter().rev().flat_map(|line| ["\n", line]));
            }
        } else if let Some((key, value)) = split_option(content, separator).filter(|_| !is_prose) {
            indentation = Some(depth);
            lines.push(IniLine {
                key: Some(key.to_owned()),
                text: value.to_owned(),
            });
        } else if !(content.is_empty() && lines.is_empty()) {
            lines.push(IniLine {
                key: None,
                text: line.to_owned(),
            });
        }
    }
    sections
}

/// Further lines are indented, so that they stay part of the value. One that some programs would
/// still take for an option is written only from a YAML block, or if it is indented already.
fn as_written(value: &Value, separator: &str) -> Option<String> {
    let text = value.to_string().replace("\r\n", "\n");
    if value.as_map().is_some() || text.contains('\r') {
        return None;
    }
    let body = if text.contains('\n') {
        text.trim_end()
    } else {
        &text
    };
    let mut lines = body.split('\n');
    let mut written = lines.next()?.trim_start_matches([' ', '\t']).to_owned();
    for line in lines {
        let is_indented = line.is_empty() || line.starts_with([' ', '\t']);
        let may_be_an_option = !is_indented && line.contains(separator) && !text.ends_with('\n');
        if may_be_an_option || line.trim_start().starts_with(['[', '#', ';']) {
            return None;
        }
        written.extend(["\n", if is_indented { "" } else { "\t" }, line]);
    }
    Some(written)
}

/// Keeps the names in `changes`, and puts `stand_in` for each value.
pub fn conceal(changes: &mut Value, stand_in: &str) {
    match changes {
        Value::Map(map) => map.values_mut().for_each(|inner| conceal(inner, stand_in)),
        Value::Null => {}
        value => *value = stand_in.into(),
    }
}

fn split_option<'a>(line: &'a str, separator: &str) -> Option<(&'a str, &'a str)> {
    let (key, value) = line
        .split_once(separator)
        .filter(|(key, _)| !key.is_empty())?;
    Some((key.trim_end(), value.trim_start()))
}

pub fn transition(before: impl Into<Value>, after: impl Into<Value>) -> Map {
    map! { "before" => before, "after" => after }
}
