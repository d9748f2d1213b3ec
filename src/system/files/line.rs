//! The edits of `file.line`: one line deleted, replaced or put beside another.

use anyhow::{Context, Result, bail};

use super::document::BackupSuffix;
use super::text::{ending_of, lines, without_ending};
use crate::arguments;
use crate::data::regex::{Regex, RegexFlags};

arguments! {
    pub struct LineEdit {
        content: Option<String>,
        r#match: Option<String>,
        mode: Option<String>,
        location: Option<String>,
        before: Option<String>,
        after: Option<String>,
    }
}

struct LineEditor<'a> {
    /// After a final line ending comes one empty entry, as in Salt.
    lines: Vec<String>,
    content: String,
    ending: &'static str,
    wanted: &'a LineEdit,
    indents: bool,
}

pub fn edit(text: &str, wanted: &LineEdit, indents: bool) -> Result<String> {
    let mode = wanted
        .mode
        .as_ref()
        .context("Mode was not defined. How to process the file?")?
        .to_lowercase();
    let content = wanted.content.clone();
    if content.is_none() && mode != "delete" {
        bail!("Content can only be empty if mode is ['delete']");
    }
    let mut lines: Vec<String> = lines(text).into_iter().map(str::to_owned).collect();
    if text.ends_with('\n') {
        lines.push(String::new());
    }
    let mut editor = LineEditor {
        lines,
        content: content.unwrap_or_default(),
        ending: ending_of(text),
        wanted,
        indents,
    };
    match mode.as_str() {
        "delete" => editor.delete()?,
        "replace" => editor.replace()?,
        "insert" => editor.insert()?,
        "ensure" => editor.ensure()?,
        _ => bail!("Unknown mode: \"{mode}\""),
    }
    Ok(editor.finish())
}

/// The time, when the call asks for a backup.
pub fn backup_suffix(is_wanted: bool) -> BackupSuffix {
    BackupSuffix(is_wanted.then(|| {
        jiff::ZonedDateTime::now()
            .strftime(".%Y-%m-%d-%H-%M-%S")
            .to_string()
    }))
}

impl LineEditor<'_> {
    /// The lines that the pattern is found in, as an expression or as plain text.
    fn find(&self, pattern: &str) -> Result<Vec<usize>> {
        let regex = Regex::with_flags(pattern, RegexFlags::DOTALL)?;
        let mut found = Vec::new();
        for (place, line) in self.lines.iter().enumerate() {
            let unix_line = line.replace("\r\n", "\n");
            if !pattern.is_empty() && (regex.is_found_in(&unix_line)? || line.contains(pattern)) {
                found.push(place);
            }
        }
        Ok(found)
    }

    fn has_neighbour(&self) -> bool {
        self.wanted.before.is_some() || self.wanted.after.is_some()
    }

    fn first_match(&self) -> Result<Option<usize>> {
        let has_neighbour = self.has_neighbour();
        let pattern = self
            .wanted
            .r#match
            .clone()
            .filter(|pattern| !pattern.is_empty());
        let pattern = pattern.unwrap_or_else(|| {
            if has_neighbour {
                String::new()
            } else {
                self.content.clone()
            }
        });
        Ok(self.find(&pattern)?.first().copied())
    }

    /// The one line that `before` or `after` matches.
    fn neighbour(&self, argument: &str, pattern: &Option<String>) -> Result<Option<usize>> {
        match self.find(pattern.as_deref().unwrap_or_default())?[..] {
            [] => Ok(None),
            [place] => Ok(Some(place)),
            _ => bail!("Found more than expected occurrences in \"{argument}\" expression"),
        }
    }

    /// The content, with the indentation of the line at `model`.
    fn indented_like(&self, model: Option<usize>) -> String {
        if !self.indents {
            return self.content.clone();
        }
        let model = model
            .and_then(|place| self.lines.get(place))
            .map_or("", String::as_str);
        let depth = model.len() - model.trim_start_matches([' ', '\t']).len();
        format!("{}{}", &model[..depth], self.content.trim_start())
    }

    /// Salt misses a line that it indented itself, and adds it again on every run.
    fn holds_content(&self, place: Option<usize>, model: Option<usize>) -> bool {
        place
            .and_then(|place| self.lines.get(place))
            .is_some_and(|line| {
                without_ending(line) == without_ending(&self.content)
                    || line.trim_end() == self.indented_like(model).trim_end()
            })
    }

    /// Unless the line at `existing` has the content already.
    fn add(&mut self, place: usize, existing: Option<usize>, model: Option<usize>) {
        if !self.holds_content(existing, model) {
            self.lines.insert(place, self.indented_like(model));
        }
    }

    fn delete(&mut self) -> Result<()> {
        if let Some(place) = self.first_match()? {
            let doomed = self.lines[place].clone();
            self.lines.retain(|line| *line != doomed);
        }
        Ok(())
    }

    fn replace(&mut self) -> Result<()> {
        if let Some(place) = self.first_match()? {
            self.lines[place] = self.indented_like(Some(place));
        }
        Ok(())
    }

    fn insert(&mut self) -> Result<()> {
        match self.wanted.location.as_deref() {
            Some("start") => {
                self.lines
                    .insert(0, format!("{}{}", self.content.trim_end(), self.ending));
                return Ok(());
            }
            Some("end") => {
                let line = self.indented_like(self.lines.len().checked_sub(1));
                // Salt turns the empty entry after a final line ending into a blank line.
                self.lines.push(line);
                return Ok(());
            }
            Some(other) => bail!("'location' must be start or end, not '{other}'"),
            None => {}
        }
        match (
            self.neighbour("after", &self.wanted.after)?,
            self.neighbour("before", &self.wanted.before)?,
        ) {
            (Some(_), Some(before)) => self.add(before, None, Some(before)),
            (Some(after), None) => self.add(after + 1, Some(after + 1), Some(after)),
            (None, Some(before)) => self.add(before, before.checked_sub(1), Some(before)),
            (None, None) if self.has_neighbour() => {
                bail!("Neither before or after was found in file")
            }
            (None, None) => {
                bail!("On insert either \"location\" or \"before/after\" conditions are required.")
            }
        }
        Ok(())
    }

    fn ensure(&mut self) -> Result<()> {
        match (
            self.neighbour("after", &self.wanted.after)?,
            self.neighbour("before", &self.wanted.before)?,
        ) {
            (Some(_), Some(_))
                if self
                    .lines
                    .iter()
                    .any(|line| line.trim_start() == self.content) => {}
            (Some(after), Some(before)) if after + 1 == before => {
                self.add(before, None, Some(after))
            }
            (Some(after), Some(before)) if after + 2 == before => {
                self.lines[after + 1] = self.indented_like(Some(after))
            }
            (Some(_), Some(_)) => {
                bail!("Found more than one line between boundaries \"before\" and \"after\".")
            }
            (Some(after), None) => self.add(after + 1, Some(after + 1), Some(after)),
            (None, Some(before)) => {
                let previous = before.checked_sub(1);
                if !self.holds_content(previous, before.checked_sub(2)) {
                    self.add(before, None, previous);
                }
            }
            (None, None) => {
                bail!(
                    "Wrong conditions? Unable to ensure line without knowing where to put it before and/or after."
                )
            }
        }
        Ok(())
    }

    /// Every line but the last gets an ending.
    fn finish(mut self) -> String {
        let last = self.lines.pop().unwrap_or_default();
        let ended = self
            .lines
            .into_iter()
            .map(|line| match line.ends_with('\n') {
                true => line,
                false => format!("{}{}", line.trim_end(), self.ending),
            });
        ended.chain([last]).collect()
    }
}
