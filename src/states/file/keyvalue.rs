//! `file.keyvalue`: lines of `KEY=value` in a configuration file.

use anyhow::{Result, bail};

use super::target_of;
use crate::data::{Map, Value};
use crate::engine::{Machine, Outcome, Params, StateCall};
use crate::map;
use crate::modules::file::document::Document;
use crate::modules::file::{edit, text};

pub const ARGUMENTS: &str = "key value key_values separator append_if_not_found prepend_if_not_found \
    show_changes ignore_if_missing create_if_missing count uncomment key_ignore_case value_ignore_case";

struct Setting {
    key: String,
    value: Value,
    /// How many more lines may have the key. Below zero, any number.
    allowed: i64,
}

struct Editor<'a> {
    params: &'a Params,
    settings: Vec<Setting>,
    separator: String,
    /// What is taken from the start of a line that is commented out.
    comment_marks: String,
    ending: &'static str,
    diff: Vec<String>,
    changed_lines: usize,
}

pub fn keyvalue(_: &Machine, call: &StateCall) -> Result<Outcome> {
    let (params, path) = (&call.params, target_of(call)?);
    let (name, settings) = (path.display(), settings(params)?);
    let document = Document::open_or_empty(&path, params)?;
    if !document.exists && !params.flag("create_if_missing", false) {
        let comment = format!("unable to open {name}");
        return Ok(if params.flag("ignore_if_missing", false) {
            Outcome::unchanged(comment)
        } else {
            Outcome::failed(comment)
        });
    }
    let mut editor = Editor {
        params,
        settings,
        separator: params.text("separator")?.unwrap_or_else(|| "=".to_owned()),
        comment_marks: params
            .text("uncomment")?
            .unwrap_or_else(|| " \t".to_owned()),
        ending: text::ending_of(&document.text),
        diff: Vec::new(),
        changed_lines: 0,
    };
    let mut edited: String = text::lines(&document.text)
        .into_iter()
        .map(|line| editor.edit_line(line))
        .collect();
    if params.flag("append_if_not_found", false) || !document.exists {
        edited = editor.append_missing(edited);
    } else if params.flag("prepend_if_not_found", false) {
        edited = editor.prepend_missing(edited);
    }
    if edited == document.text {
        return Ok(Outcome::unchanged(""));
    }
    let count = editor.changed_lines;
    let diff = if params.flag("show_changes", true) {
        text::displayable(&editor.diff.concat())
    } else {
        text::HIDDEN_DIFF.to_owned()
    };
    if call.test {
        return Ok(Outcome::would_change(
            format!("File {name} is set to be changed ({count} lines)"),
            map! { "diff" => diff },
        ));
    }
    document.save(&edited)?;
    Ok(Outcome::changed(
        format!("Changed {count} lines"),
        map! { "diff" => diff },
    ))
}

fn settings(params: &Params) -> Result<Vec<Setting>> {
    let wanted: Map = match (
        params.get("key").zip(params.get("value")),
        params.get("key_values"),
    ) {
        (Some(_), Some(_)) => bail!("file.keyvalue can not combine key_values with key and value"),
        (Some((key, value)), None) => map! { key => value },
        (None, Some(Value::Map(wanted))) if !wanted.is_empty() => wanted.clone(),
        (None, Some(other)) if other.is_true() => {
            bail!("file.keyvalue key and value not supplied and key_values is not a dictionary")
        }
        (None, _) => bail!("file.keyvalue key and value not supplied and key_values is empty"),
    };
    let allowed = params.int("count")?.unwrap_or(1);
    Ok(wanted
        .into_iter()
        .map(|(key, value)| Setting {
            key: key.to_string(),
            value,
            allowed,
        })
        .collect())
}

impl Editor<'_> {
    /// The line as it should be; empty when it should go.
    fn edit_line(&mut self, line: &str) -> String {
        let active = line.trim_start_matches(|letter| self.comment_marks.contains(letter));
        let is_same = |flag, one: &str, other: &str| {
            one == other
                || (self.params.flag(flag, false) && one.to_lowercase() == other.to_lowercase())
        };
        let Some((key, value)) = active.split_once(&self.separator) else {
            return line.to_owned();
        };
        let Some(setting) = self
            .settings
            .iter_mut()
            .find(|setting| is_same("key_ignore_case", key, &setting.key))
        else {
            return line.to_owned();
        };
        let allowed = setting.allowed;
        setting.allowed -= i64::from(allowed > 0);
        let is_right = match active.len() < line.len() {
            true => allowed <= 0,
            false => {
                allowed != 0
                    && is_same(
                        "value_ignore_case",
                        value.trim(),
                        setting.value.to_string().trim(),
                    )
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
        let new = format!("{key}{}{}", self.separator, setting.value);
        self.diff.push(match &setting.value {
            Value::Str(_) => format!("+ {new}\n"),
            other => format!("+ {} (from {} type)\n", new.trim_end(), other.type_name()),
        });
        new + self.ending
    }

    fn missing_lines(&mut self) -> Vec<String> {
        let missing = self.settings.iter().filter(|setting| setting.allowed > 0);
        let lines: Vec<_> = missing
            .map(|setting| {
                format!(
                    "{}{}{}{}",
                    setting.key, self.separator, setting.value, self.ending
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
