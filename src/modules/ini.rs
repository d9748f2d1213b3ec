//! `ini.*`: files of sections and options, in the layout that Salt writes.

use std::path::Path;

use anyhow::{Result, bail};

use super::file::document::Document;
use super::file::{path_argument, text};
use crate::data::{Map, Value};
use crate::engine::{Function, Params};
use crate::map;
use crate::system::config_file::one_line;

pub const FUNCTIONS: &[Function] = &[
    Function::host(
        "ini.get_ini",
        "file_name, separator=, encoding=",
        "All sections and options.",
        |_, params| edit(params, |ini| Ok(ini.to_map().into())),
    ),
    Function::host(
        "ini.get_section",
        "file_name, section, separator=, encoding=",
        "The options of a section.",
        |_, params| {
            edit(params, |ini| {
                Ok(ini.options(&section_of(params)?).unwrap_or_default().into())
            })
        },
    ),
    Function::host(
        "ini.get_option",
        "file_name, section, option, separator=, encoding=",
        "The value of an option.",
        |_, params| {
            let option = params.required_text("option")?;
            edit(params, |ini| {
                Ok(ini
                    .options(&section_of(params)?)
                    .unwrap_or_default()
                    .get(&option)
                    .into())
            })
        },
    ),
    Function::host(
        "ini.set_option",
        "file_name, sections=, separator=, encoding=, no_spaces=",
        "Set options.",
        |_, params| {
            edit(params, |ini| {
                Ok(ini
                    .update(params.map("sections")?.unwrap_or(&Map::new()))?
                    .into())
            })
        },
    ),
    Function::host(
        "ini.remove_option",
        "file_name, section, option, separator=, encoding=",
        "Remove an option.",
        |_, params| {
            edit(params, |ini| {
                Ok(ini
                    .remove_option(&section_of(params)?, &params.required_text("option")?)
                    .into())
            })
        },
    ),
    Function::host(
        "ini.remove_section",
        "file_name, section, separator=, encoding=",
        "Remove a section.",
        |_, params| {
            edit(params, |ini| {
                Ok(ini.remove_section(&section_of(params)?).into())
            })
        },
    ),
];

fn section_of(params: &Params) -> Result<String> {
    Ok(params.text("section")?.unwrap_or_default())
}

fn edit(params: &Params, change: impl FnOnce(&mut Ini) -> Result<Value>) -> Result<Value> {
    let mut ini = Ini::open(&path_argument(params, "file_name")?, params)?;
    let value = change(&mut ini)?;
    ini.save()?;
    Ok(value)
}

/// The name of the section that holds the options before the first heading.
pub const TOP: &str = "";

const BYTE_ORDER_MARK: &str = "\u{feff}";

pub struct Ini {
    document: Document,
    separator: String,
    has_spaces: bool,
    /// [`TOP`] comes first.
    sections: indexmap::IndexMap<String, Vec<Line>>,
    is_changed: bool,
}

/// An option, or with no key a comment or anything else that is kept as it is.
struct Line {
    key: Option<String>,
    text: String,
}

impl Ini {
    pub fn open(path: &Path, params: &Params) -> Result<Self> {
        let document = Document::open_or_empty(path, params)?;
        let separator = params.text("separator")?.unwrap_or_else(|| "=".to_owned());
        if one_line("'separator'", &separator)?.is_empty() {
            bail!("'separator' cannot be empty");
        }
        let mut sections = indexmap::IndexMap::from([(TOP.to_owned(), Vec::<Line>::new())]);
        let (mut current, mut indentation) = (0, 0);
        for line in document.text.trim_start_matches(BYTE_ORDER_MARK).lines() {
            let content = line.trim_start();
            let heading = content
                .trim_end()
                .strip_prefix('[')
                .and_then(|rest| rest.strip_suffix(']'));
            if let Some(name) = heading.filter(|name| !name.is_empty()) {
                let section = sections.entry(name.to_owned());
                (current, indentation) = (section.index(), 0);
                section.or_default();
                continue;
            }
            let (lines, depth) = (&mut sections[current], line.len() - content.len());
            let is_prose = content.is_empty() || content.starts_with(['#', ';']);
            let continues = depth > indentation && lines.iter().any(|line| line.key.is_some());
            match (lines.last_mut(), split_option(content, &separator)) {
                (Some(last), _) if !is_prose && continues => last.text += &format!("\n{line}"),
                (_, Some((key, value))) if !is_prose => {
                    indentation = depth;
                    lines.push(Line {
                        key: Some(key.to_owned()),
                        text: value.to_owned(),
                    });
                }
                (None, _) if content.is_empty() => {}
                _ => lines.push(Line {
                    key: None,
                    text: line.to_owned(),
                }),
            }
        }
        for lines in sections.values_mut() {
            while lines
                .pop_if(|last| last.key.is_none() && last.text.trim().is_empty())
                .is_some()
            {}
        }
        Ok(Self {
            document,
            separator,
            has_spaces: !params.flag("no_spaces", false),
            sections,
            is_changed: false,
        })
    }

    /// Of a key that is repeated, the last value.
    pub fn options(&self, section: &str) -> Option<Map> {
        let lines = self.sections.get(section)?.iter();
        Some(
            lines
                .filter_map(|line| Some((line.key.as_ref()?, text::displayable(&line.text))))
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
        let (key, text) = (key.to_string(), value.to_string());
        // Whatever would be read back as something else is refused.
        if one_line("A key", &key)?.trim() != key
            || key.is_empty()
            || key.starts_with(['#', ';'])
            || key.contains(&self.separator)
        {
            bail!("'{key}' cannot be the key of an option");
        }
        let is_continuation =
            |line: &str| line.starts_with([' ', '\t']) && !line.trim_start().starts_with('[');
        if value.as_map().is_some()
            || text.contains('\r')
            || !text.split('\n').skip(1).all(is_continuation)
        {
            bail!("The value of '{key}' must be text, with any further lines indented");
        }
        let text = text.trim_start_matches([' ', '\t']).to_owned();
        let before = self
            .options(section)
            .and_then(|mut options| options.remove(&key));
        if before.as_ref().and_then(Value::as_str) == Some(&text) {
            return Ok(None);
        }
        let lines = &self.sections[section];
        // A new option takes the place of its own line, commented out.
        let is_commented = |line: &Line| {
            let option = split_option(
                line.text.trim_start_matches('#').trim_start(),
                &self.separator,
            );
            line.key.is_none() && option.is_some_and(|(commented, _)| commented == key)
        };
        let own = lines
            .iter()
            .position(|line| line.key.as_ref() == Some(&key));
        let place = own.or_else(|| lines.iter().position(is_commented));
        let change = (key.clone(), transition(before, &text));
        let lines = &mut self.sections[section];
        if let Some(place) = place {
            lines.remove(place);
        }
        lines.retain(|line| line.key.as_ref() != Some(&key));
        lines.insert(
            place.unwrap_or(lines.len()),
            Line {
                key: Some(key),
                text,
            },
        );
        self.is_changed = true;
        Ok(Some(change))
    }

    pub fn remove_option(&mut self, section: &str, key: &str) -> Option<Value> {
        let value = self.options(section)?.remove(key)?;
        self.sections[section].retain(|line| line.key.as_deref() != Some(key));
        self.is_changed = true;
        Some(value)
    }

    pub fn remove_section(&mut self, section: &str) -> Option<Map> {
        let options = self.options(section).filter(|_| section != TOP)?;
        self.sections.shift_remove(section);
        self.is_changed = true;
        Some(options)
    }

    /// A file whose options are unchanged keeps its own layout.
    pub fn save(&self) -> Result<()> {
        if !self.is_changed {
            return Ok(());
        }
        let separator = match self.separator.trim() {
            "" => self.separator.clone(),
            bare if self.has_spaces => format!(" {bare} "),
            bare => bare.to_owned(),
        };
        let mut written = String::new();
        for (name, lines) in &self.sections {
            if name != TOP {
                written += &format!("{}[{name}]\n", if written.is_empty() { "" } else { "\n" });
            }
            for Line { key, text } in lines {
                written += &match key {
                    Some(key) => format!("{key}{separator}{text}\n"),
                    None => format!("{text}\n"),
                };
            }
        }
        let original = &self.document.text;
        let mark = if original.starts_with(BYTE_ORDER_MARK) {
            BYTE_ORDER_MARK
        } else {
            ""
        };
        self.document.save(&format!(
            "{mark}{}",
            written.replace('\n', text::ending_of(original))
        ))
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
