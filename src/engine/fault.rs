//! Where a state was written, and errors that point there.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::fmt;
use std::rc::Rc;

use crate::data::spelling::{mentions, nearest};
use crate::render::{LINES_BEFORE, SourceError, excerpt_of};

/// An SLS file that has been read.
#[derive(Debug, Default)]
pub struct SlsFile {
    pub saltenv: String,
    pub name: String,
    /// Its path in dom0; empty for a state given on the command line.
    pub origin: String,
    /// The SLS that included it, the one that included that, and so on.
    pub included_from: Vec<String>,
    pub source: SourceText,
}

/// A file's bytes, indexed by line once a fault needs it.
#[derive(Debug, Default)]
pub struct SourceText {
    pub bytes: Vec<u8>,
    line_starts: OnceCell<Vec<usize>>,
}

impl From<Vec<u8>> for SourceText {
    fn from(bytes: Vec<u8>) -> Self {
        let line_starts = OnceCell::new();
        Self { bytes, line_starts }
    }
}

impl SourceText {
    /// Each line with its number, from 1.
    pub fn lines_from(&self, first: u32) -> impl Iterator<Item = (u32, Cow<'_, str>)> {
        let starts = self.line_starts.get_or_init(|| {
            let is_start = |at: &usize| *at == 0 || self.bytes[at - 1] == b'\n';
            (0..self.bytes.len()).filter(is_start).collect()
        });
        let first = first.max(1);
        let start = starts.get(first as usize - 1);
        let rest = start.map_or(&[][..], |&start| &self.bytes[start..]);
        let lines = rest.split_inclusive(|&byte| byte == b'\n');
        (first..).zip(lines.map(|line| String::from_utf8_lossy(line.trim_ascii_end())))
    }
}

#[derive(Clone, Debug, Default)]
pub struct Place {
    pub sls: Rc<SlsFile>,
    pub line: Option<u32>,
}

impl Place {
    /// The target of a top entry.
    pub fn in_top(origin: &str, source: &[u8], line: Option<u32>) -> Self {
        let sls = Rc::new(SlsFile {
            origin: origin.to_owned(),
            source: source.to_vec().into(),
            ..SlsFile::default()
        });
        Self { sls, line }
    }

    /// The line in the indented block below this one that mentions `text`, else this one. Lines are
    /// kept only for IDs and states, so this is how an argument or an include is found.
    #[must_use]
    pub fn mentioning(&self, text: &str) -> Self {
        /// Without it, a fault in each entry of a long list would take quadratic time.
        const LONGEST_BLOCK: usize = 1000;
        let indentation = |line: &str| line.len() - line.trim_start().len();
        let found = self.line.and_then(|start| {
            let mut lines = self.sls.source.lines_from(start).take(LONGEST_BLOCK);
            let outer = indentation(&lines.next()?.1);
            let is_inside = |line: &str| {
                let first = line.trim_start().chars().next();
                indentation(line) > outer || first.is_none_or(|first| "-{#".contains(first))
            };
            lines
                .take_while(|(_, line)| is_inside(line))
                .find(|(_, line)| mentions(line, text))
        });
        Self {
            sls: self.sls.clone(),
            line: found.map(|(number, _)| number).or(self.line),
        }
    }

    /// `FILE:LINE`, if a file has it.
    pub fn location(&self) -> Option<String> {
        let origin = Some(&self.sls.origin).filter(|origin| !origin.is_empty())?;
        Some(
            self.line
                .map_or_else(|| origin.clone(), |line| format!("{origin}:{line}")),
        )
    }

    pub fn fault(&self, message: impl Into<String>) -> Fault {
        let excerpt = |line: u32| {
            let lines = self
                .sls
                .source
                .lines_from(line.saturating_sub(LINES_BEFORE));
            excerpt_of(lines, line)
        };
        Fault {
            message: message.into(),
            origin: self.sls.origin.clone(),
            line: self.line,
            excerpt: self.line.map(excerpt).unwrap_or_default(),
            included_from: self.sls.included_from.clone(),
            missing_state: None,
        }
    }

    /// A fault at the line that refers to a state that is not there.
    pub fn lacking(&self, state: &str, message: String) -> Fault {
        Fault {
            missing_state: Some(state.to_owned()),
            ..self.mentioning(state).fault(message)
        }
    }

    /// A failure to render this file, at the place that the renderer names: maybe an import.
    pub fn render_fault(&self, error: &anyhow::Error) -> Fault {
        let heading = format!(
            "Rendering SLS '{}:{}' failed",
            self.sls.saltenv, self.sls.name
        );
        Fault {
            included_from: self.sls.included_from.clone(),
            ..Fault::from_error(&heading, error)
        }
        .or_in(&self.sls.origin)
    }
}

/// Something wrong with a tree.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Fault {
    /// In Salt's words where Salt has some, since scripts look for them.
    pub message: String,
    /// Empty when no file is at fault.
    pub origin: String,
    pub line: Option<u32>,
    pub excerpt: String,
    pub included_from: Vec<String>,
    /// The ID or name that was looked for in vain, if that is the fault.
    pub missing_state: Option<String>,
}

impl Fault {
    pub fn new(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            ..Self::default()
        }
    }

    /// Keeps the file and line if the error has them.
    pub fn from_error(heading: &str, error: &anyhow::Error) -> Self {
        match error.downcast_ref::<SourceError>() {
            Some(source) => Self {
                message: match source.cause.starts_with(heading) {
                    true => source.cause.clone(),
                    false => format!("{heading}: {}", source.cause),
                },
                origin: source.origin.clone(),
                line: source.line,
                excerpt: source.excerpt.clone(),
                ..Self::default()
            },
            None => {
                let fault = Self::from_text(&format!("{error:#}"));
                let message = format!("{heading}: {}", fault.message);
                Self { message, ..fault }
            }
        }
    }

    /// Keeps the file and line of a message that starts with `/FILE:LINE: ` or `/FILE: `.
    pub fn from_text(text: &str) -> Self {
        let is_path = |(place, _): &(&str, &str)| place.starts_with('/') && !place.contains(' ');
        let Some((place, message)) = text.split_once(": ").filter(is_path) else {
            return Self::new(text);
        };
        let numbered = place.rsplit_once(':');
        let numbered = numbered.and_then(|(origin, line)| Some((origin, line.parse().ok()?)));
        Self {
            origin: numbered.map_or(place, |(origin, _)| origin).to_owned(),
            line: numbered.map(|(_, line)| line),
            ..Self::new(message)
        }
    }

    #[must_use]
    pub fn or_in(mut self, origin: &str) -> Self {
        if self.origin.is_empty() {
            origin.clone_into(&mut self.origin);
        }
        self
    }

    /// Adds the candidate that `name` is most likely a misspelling of, if there is one.
    #[must_use]
    pub fn suggesting(
        self,
        name: &str,
        candidates: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Self {
        self.with_suggestion(nearest(name, candidates))
    }

    #[must_use]
    pub fn with_suggestion(mut self, near: Option<String>) -> Self {
        if let Some(near) = near {
            self.message = format!("{}\nDid you mean '{near}'?", self.message.trim_end());
        }
        self
    }

    /// The excerpt and the chain of includes.
    pub fn context(&self) -> String {
        let mut context = self.excerpt.trim_end().to_owned();
        if !self.included_from.is_empty() {
            context += &format!("\n  included from {}", self.included_from.join(", from "));
        }
        context.trim_start_matches('\n').to_owned()
    }

    /// `FILE:LINE`, or as much of it as is known.
    pub fn location(&self) -> String {
        match self.line {
            Some(line) => format!("{}:{line}", self.origin),
            None => self.origin.clone(),
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.message.trim_end())?;
        if !self.origin.is_empty() {
            write!(out, "\n  at {}", self.location())?;
        }
        let context = self.context();
        context.lines().try_for_each(|line| write!(out, "\n{line}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_a_whole_word_in_its_own_block_only() {
        let source = b"base:\r\n  a:\n  # web\n  - web.base\n\n  - web\n  b:\n  - db";
        let place = Place::in_top("top.sls", source, Some(2));
        assert_eq!(place.mentioning("web").line, Some(6));
        assert_eq!(place.mentioning("db").line, Some(2));
    }
}
