//! Errors that point at a line of a file.

use std::borrow::Cow;
use std::fmt;

use crate::data::{ParseError, secrets, text};

/// How many lines an excerpt shows above the one at fault.
pub const LINES_BEFORE: u32 = 2;

/// A fault in a file. Callers that report `FILE:LINE` find it with `downcast_ref`.
#[derive(Clone, Debug)]
pub struct SourceError {
    pub origin: String,
    pub line: Option<u32>,
    pub cause: String,
    /// The lines around the fault, numbered, and then what imported the file. May be empty.
    pub excerpt: String,
}

impl SourceError {
    /// A fault in `text`, which is the content of the file called `origin`.
    pub fn new(origin: &str, text: &str, fault: ParseError) -> Self {
        Self {
            origin: origin.to_owned(),
            line: fault.line,
            cause: fault.cause,
            excerpt: fault
                .line
                .map(|line| excerpt(text, line))
                .unwrap_or_default(),
        }
    }

    /// For a pillar file, whose values are not known while it does not render: leaves only the
    /// indentation and the keys of its lines.
    pub fn hide_values(&mut self) {
        self.hide_value_in_cause();
        let hide = |line: &str| {
            let Some((number, text)) = line.split_once(" | ") else {
                return line.to_owned();
            };
            let rest = text.trim_start_matches([' ', '\t', '-']);
            // A name that the cause quotes anyway, or Jinja with no value written in it.
            let is_value = |character: char| character.is_numeric() || "'\"".contains(character);
            let is_plain_jinja = [("{{", "}}"), ("{%", "%}")].iter().any(|(start, end)| {
                let inside = rest
                    .strip_prefix(start)
                    .and_then(|rest| rest.strip_suffix(end));
                inside.is_some_and(|code| !code.contains(is_value) && !code.contains('}'))
            });
            if is_plain_jinja || self.cause.contains(&format!("SLS '{rest}'")) {
                return line.to_owned();
            }
            let is_in_key =
                |character: char| character.is_alphanumeric() || "_-.".contains(character);
            let key = rest.split_once(':').filter(|(key, after)| {
                key.chars().all(is_in_key) && (after.is_empty() || after.starts_with(' '))
            });
            let (kept, hidden) =
                text.split_at(text.len() - key.map_or(rest, |(_, value)| value.trim_start()).len());
            format!(
                "{number} | {kept}{}",
                if hidden.is_empty() { "" } else { "..." }
            )
        };
        self.excerpt = Vec::from_iter(self.excerpt.lines().map(hide)).join("\n");
    }

    /// To YAML, a password that begins with `*`, `&` or `!` is an alias, an anchor or a tag.
    fn hide_value_in_cause(&mut self) {
        const BEFORE_VALUE: [&str; 3] = [
            "found undefined alias",
            "found duplicate anchor",
            "could not determine a constructor for the tag",
        ];
        let cause = &self.cause;
        if let Some(start) = BEFORE_VALUE.iter().find(|start| cause.starts_with(**start)) {
            self.cause = format!("{start}; if it is text, quote it");
        } else if let Some((_, tag)) = cause.rsplit_once("' is not a valid !!") {
            self.cause = format!("the value is not a valid !!{tag}");
        }
    }

    /// A file's text, or an error that says what is wrong with its encoding.
    pub fn decode<'a>(origin: &str, bytes: &'a [u8]) -> Result<Cow<'a, str>, Self> {
        text::decode(bytes).map_err(|fault| Self::new(origin, "", fault))
    }
}

impl fmt::Display for SourceError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.origin)?;
        if let Some(line) = self.line {
            write!(out, ":{line}")?;
        }
        write!(out, ": {}", secrets::mask(&self.cause))?;
        self.excerpt
            .lines()
            .try_for_each(|line| write!(out, "\n{line}"))
    }
}

impl std::error::Error for SourceError {}

/// The numbered lines around `line`.
pub fn excerpt(text: &str, line: u32) -> String {
    excerpt_of((1..).zip(text.lines()), line)
}

/// The same from lines that are already numbered, which need not start at 1.
pub fn excerpt_of(lines: impl Iterator<Item = (u32, impl AsRef<str>)>, line: u32) -> String {
    const WIDEST_LINE: usize = 160;
    let digits = line.saturating_add(1).to_string().len();
    let shown = lines.skip_while(|(number, _)| number + LINES_BEFORE < line);
    let numbered = shown
        .take_while(|(number, _)| number - 1 <= line)
        .map(|(number, text)| {
            let marker = if number == line { '>' } else { ' ' };
            let text: String = secrets::mask(text.as_ref())
                .chars()
                .take(WIDEST_LINE)
                .collect();
            format!("{marker} {number:>digits$} | {text}")
                .trim_end()
                .to_owned()
        });
    numbered.collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::yaml;

    #[test]
    fn a_password_that_yaml_takes_for_syntax_is_not_quoted() {
        for value in [
            "*hunter2",
            "!hunter2",
            "!hunter2 []",
            "!!int hunter2",
            "[&hunter2, &hunter2]",
        ] {
            let text = format!("password: {value}\n");
            let mut error = SourceError::new("p.sls", &text, yaml::parse(&text).unwrap_err());
            error.hide_values();
            assert!(!error.to_string().contains("hunter2"), "{error}");
        }
    }
}
