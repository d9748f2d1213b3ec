//! `file.keyvalue`: lines of `KEY=value` in a configuration file.

use std::collections::HashMap;

use anyhow::{Result, bail};

use super::target_of;
use crate::data::{Map, Value};
use crate::engine::{Machine, Outcome, StateCall};
use crate::system::disk::LastLink;
use crate::system::files::disclosure::Disclosure;
use crate::system::files::document::Document;
use crate::system::files::encoding::displayable;
use crate::system::files::{edit, text};
use crate::system::source::SourceHost;
use crate::{arguments, map};

arguments! {
    pub struct KeyValue {
        key: Option<Value>,
        value: Option<Value>,
        key_values: Option<Value>,
        separator: String = "=",
        append_if_not_found: bool = false,
        prepend_if_not_found: bool = false,
        show_changes: Disclosure,
        ignore_if_missing: bool = false,
        create_if_missing: bool = false,
        count: i64 = 1,
        // What is taken from the start of a line that is commented out.
        uncomment: Option<String>,
        key_ignore_case: bool = false,
        value_ignore_case: bool = false,
    }
}

struct WantedKey {
    key: String,
    value: Value,
    /// How many more lines may have the key. Below zero, any number.
    allowed: i64,
    is_in_file: bool,
}

struct KeyEditor<'a> {
    asked: &'a KeyValue,
    settings: Vec<WantedKey>,
    /// The place of each key's first setting.
    places: HashMap<String, usize>,
    ending: &'static str,
    diff: Vec<String>,
    changed_lines: usize,
}

pub fn keyvalue(machine: &Machine, call: &StateCall, asked: KeyValue) -> Result<Outcome> {
    let (path, planned) = (target_of(call, LastLink::Follow)?, machine.planned_files());
    let (name, settings) = (path.display(), settings(&asked)?);
    let document = Document::foresee(&path, Default::default(), &planned)?;
    if !document.exists && !asked.create_if_missing {
        planned.doubt_absence(&path)?;
        let comment = format!("unable to open {name}");
        return Ok(if asked.ignore_if_missing {
            Outcome::unchanged(comment)
        } else {
            Outcome::failed(comment)
        });
    }
    let places = settings.iter().enumerate().rev();
    let mut editor = KeyEditor {
        asked: &asked,
        places: places
            .map(|(place, setting)| (folded(&setting.key, asked.key_ignore_case), place))
            .collect(),
        settings,
        ending: text::ending_of(&document.text),
        diff: Vec::new(),
        changed_lines: 0,
    };
    let mut edited: String = text::lines(&document.text)
        .into_iter()
        .map(|line| editor.edit_line(line))
        .collect();
    if asked.append_if_not_found || !document.exists {
        edited = editor.append_missing(edited);
    } else if asked.prepend_if_not_found {
        edited = editor.prepend_missing(edited);
    }
    if edited == document.text {
        return Ok(Outcome::unchanged(""));
    }
    let count = editor.changed_lines;
    let diff = asked
        .show_changes
        .show(document.secrecy, || displayable(&editor.diff.concat()));
    let Some(permit) = machine.permit() else {
        document.plan(&planned, &edited)?;
        return Ok(Outcome::would_change(
            format!("File {name} is set to be changed ({count} lines)"),
            map! { "diff" => diff },
        ));
    };
    document.save(permit, &edited)?;
    Ok(Outcome::changed(
        format!("Changed {count} lines"),
        map! { "diff" => diff },
    ))
}

fn folded(text: &str, ignores_case: bool) -> String {
    if ignores_case {
        text.to_lowercase()
    } else {
        text.to_owned()
    }
}

fn settings(asked: &KeyValue) -> Result<Vec<WantedKey>> {
    let wanted: Map = match (
        asked.key.as_ref().zip(asked.value.as_ref()),
        &asked.key_values,
    ) {
        (Some(_), Some(_)) => bail!("file.keyvalue can not combine key_values with key and value"),
        (Some((key, value)), None) => map! { key => value },
        (None, Some(Value::Map(wanted))) if !wanted.is_empty() => wanted.clone(),
        (None, Some(other)) if other.is_true() => {
            bail!("file.keyvalue key and value not supplied and key_values is not a dictionary")
        }
        (None, _) => bail!("file.keyvalue key and value not supplied and key_values is empty"),
    };
    let setting = |(key, value): (Value, Value)| {
        let key = key.to_string();
        // A further line would be a setting of its own, and be added again by every run.
        if format!("{key}{value}").trim_end().contains(['\n', '\r']) {
            bail!("The key {key:?} and its value must fit on one line");
        }
        Ok(WantedKey {
            key,
            value,
            allowed: asked.count,
            is_in_file: false,
        })
    };
    wanted.into_iter().map(setting).collect()
}

impl KeyEditor<'_> {
    /// The line as it should be; empty when it should go.
    fn edit_line(&mut self, line: &str) -> String {
        let marks = self.asked.uncomment.as_deref().unwrap_or(" \t");
        let active = line.trim_start_matches(|letter| marks.contains(letter));
        let Some((key, value)) = active.split_once(&self.asked.separator) else {
            return line.to_owned();
        };
        let Some(&place) = self.places.get(&folded(key, self.asked.key_ignore_case)) else {
            return line.to_owned();
        };
        let (setting, ignores_case) = (&mut self.settings[place], self.asked.value_ignore_case);
        let allowed = setting.allowed;
        setting.allowed -= i64::from(allowed > 0);
        setting.is_in_file |= active.len() == line.len();
        let is_right = match active.len() < line.len() {
            true => allowed <= 0,
            false => {
                allowed != 0
                    && folded(value.trim(), ignores_case)
                        == folded(setting.value.to_string().trim(), ignores_case)
            }
        };
        if is_right {
            return line.to_owned();
        }
        self.changed_lines += 1;
        self.diff.push(format!("- {line}"));
        if allowed == 0 {
            return String::new();
        }
        let new = format!("{key}{}{}", self.asked.separator, setting.value);
        self.diff.push(match &setting.value {
            Value::Str(_) => format!("+ {new}\n"),
            other => format!("+ {} (from {} type)\n", new.trim_end(), other.type_name()),
        });
        new + self.ending
    }

    fn missing_lines(&mut self) -> Vec<String> {
        let is_missing = |it: &&WantedKey| it.allowed > 0 || (it.allowed < 0 && !it.is_in_file);
        let missing = self.settings.iter().filter(is_missing);
        let lines: Vec<_> = missing
            .map(|setting| {
                format!(
                    "{}{}{}{}",
                    setting.key, self.asked.separator, setting.value, self.ending
                )
            })
            .collect();
        self.changed_lines += lines.len();
        lines
    }

    fn append_missing(&mut self, text: String) -> String {
        let lines = self.missing_lines();
        if lines.is_empty() {
            return text;
        }
        self.diff.push("- <EOF>\n".to_owned());
        self.diff
            .extend(lines.iter().map(|line| format!("+ {line}")));
        self.diff.push("+ <EOF>\n".to_owned());
        edit::appended(&text, &lines.concat())
    }

    /// Each goes to the very start, so they end up in reverse, as in Salt.
    fn prepend_missing(&mut self, text: String) -> String {
        let mut lines = self.missing_lines();
        if lines.is_empty() {
            return text;
        }
        lines.reverse();
        let added = lines.iter().map(|line| format!("+ {line}"));
        self.diff
            .splice(..0, std::iter::once("  <SOF>\n".to_owned()).chain(added));
        lines.concat() + &text
    }
}
