//! Where a state was written, and errors that point there.

use std::fmt;
use std::rc::Rc;

use crate::render::{SourceError, excerpt};

/// An SLS file that has been read.
#[derive(Debug, Default)]
pub struct SlsFile {
    pub saltenv: String,
    pub name: String,
    /// Its path in dom0; empty for a state given on the command line.
    pub origin: String,
    /// The SLS that included it, the one that included that, and so on.
    pub included_from: Vec<String>,
    pub source: Vec<u8>,
}

#[derive(Clone, Debug, Default)]
pub struct Place {
    pub sls: Rc<SlsFile>,
    pub line: Option<u32>,
}

impl Place {
    /// The line in the indented block below this one that mentions `text`, else this one. Lines are
    /// kept only for IDs and states, so this is how an argument or an include is found.
    #[must_use]
    pub fn mentioning(&self, text: &str) -> Self {
        let source = String::from_utf8_lossy(&self.sls.source);
        let found = self.line.and_then(|start| {
            (1..)
                .zip(source.lines())
                .skip_while(|(number, _)| *number <= start)
                .take_while(|(_, line)| line.is_empty() || line.starts_with([' ', '-', '{', '#']))
                .find(|(_, line)| mentions(line, text))
        });
        Self {
            sls: self.sls.clone(),
            line: found.map(|(number, _)| number).or(self.line),
        }
    }

    pub fn fault(&self, message: impl Into<String>) -> Fault {
        let source = String::from_utf8_lossy(&self.sls.source);
        Fault {
            message: message.into(),
            origin: self.sls.origin.clone(),
            line: self.line,
            excerpt: self
                .line
                .map(|line| excerpt(&source, line))
                .unwrap_or_default(),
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

fn mentions(line: &str, text: &str) -> bool {
    let continues_name = |next: char| next.is_alphanumeric() || "_-./".contains(next);
    line.match_indices(text).any(|(start, _)| {
        !line[..start].ends_with(continues_name)
            && !line[start + text.len()..].starts_with(continues_name)
    })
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
                message: format!("{heading}: {}", source.cause),
                origin: source.origin.clone(),
                line: source.line,
                excerpt: source.excerpt.clone(),
                ..Self::default()
            },
            None => Self::new(format!("{heading}: {error:#}")),
        }
    }

    #[must_use]
    fn or_in(mut self, origin: &str) -> Self {
        if self.origin.is_empty() {
            origin.clone_into(&mut self.origin);
        }
        self
    }

    /// Adds the candidate that `name` is most likely a misspelling of, if there is one.
    #[must_use]
    pub fn suggesting(
        mut self,
        name: &str,
        candidates: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Self {
        if let Some(near) = nearest(name, candidates) {
            self.message = format!("{}\nDid you mean '{near}'?", self.message.trim_end());
        }
        self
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
        if !self.excerpt.is_empty() {
            write!(out, "\n{}", self.excerpt.trim_end())?;
        }
        if !self.included_from.is_empty() {
            write!(
                out,
                "\n  included from {}",
                self.included_from.join(", from ")
            )?;
        }
        Ok(())
    }
}

/// The candidate within a few edits of `name`: one edit for every four characters, at most three.
pub fn nearest(
    name: &str,
    candidates: impl IntoIterator<Item = impl AsRef<str>>,
) -> Option<String> {
    const LONGEST_NAME: usize = 200;
    let allowed = (name.len() / 4).clamp(1, 3);
    candidates
        .into_iter()
        .filter(|candidate| {
            name.len() <= LONGEST_NAME && candidate.as_ref().len().abs_diff(name.len()) <= allowed
        })
        .map(|candidate| (strsim::osa_distance(name, candidate.as_ref()), candidate))
        .filter(|(distance, _)| (1..=allowed).contains(distance))
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, candidate)| candidate.as_ref().to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn suggests_only_near_names() {
        let names = ["file.managed", "file.absent", "cmd.run"];
        assert_eq!(
            nearest("file.mangaed", names).as_deref(),
            Some("file.managed")
        );
        assert_eq!(nearest("pkg.installed", names), None);
        assert_eq!(nearest("cmd.run", names), None);
    }

    #[test]
    fn finds_a_whole_word_in_its_own_block_only() {
        let source = b"include:\n  - web.base\n  - web\nother:\n  - db\n".to_vec();
        let place = Place {
            sls: Rc::new(SlsFile {
                source,
                ..SlsFile::default()
            }),
            line: Some(1),
        };
        assert_eq!(place.mentioning("web").line, Some(3));
        assert_eq!(place.mentioning("db").line, Some(1));
    }
}
