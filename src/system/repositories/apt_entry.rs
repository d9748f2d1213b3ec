//! One entry of apt's sources, as the one-line format writes it.

use std::fmt;

use anyhow::{Context, Result, bail};

use crate::data::Map;
use crate::map;
use crate::system::config_file::one_line;

/// The `signed-by` of a stanza that holds its key itself.
pub const EMBEDDED_KEY: &str = "(embedded)";

/// `deb [OPTION=VALUE ...] URI SUITE COMPONENT ... # COMMENT`, perhaps commented out.
#[derive(Clone, Debug, PartialEq)]
pub struct AptEntry {
    pub disabled: bool,
    pub kind: String,
    pub options: Vec<String>,
    pub uri: String,
    pub suite: String,
    pub components: Vec<String>,
    pub comment: String,
}

impl AptEntry {
    pub fn parse(line: &str) -> Option<Self> {
        let entry = line.trim().trim_start_matches('#').trim_start();
        let (entry, comment) = entry.split_once('#').unwrap_or((entry, ""));
        let (kind, rest) = entry
            .split_once(char::is_whitespace)
            .filter(|(kind, _)| ["deb", "deb-src"].contains(kind))?;
        let (options, rest) = match rest.trim_start().strip_prefix('[') {
            Some(bracketed) => bracketed.split_once(']')?,
            None => ("", rest),
        };
        let mut words = rest.split_whitespace().map(str::to_owned);
        Some(Self {
            disabled: line.trim_start().starts_with('#'),
            kind: kind.to_owned(),
            options: options.split_whitespace().map(str::to_owned).collect(),
            uri: words.next().filter(|uri| uri.contains(':'))?,
            suite: words.next()?,
            components: words.collect(),
            comment: comment.trim().to_owned(),
        })
    }

    /// A state's name, which may be a YAML block of several lines.
    pub fn named(name: &str) -> Result<Self> {
        if name
            .trim()
            .lines()
            .skip(1)
            .any(|line| Self::parse(line).is_some())
        {
            bail!(
                "{name:?} holds several entries; give each a state of its own, or list them under 'names'"
            );
        }
        let line = Vec::from_iter(name.split_whitespace()).join(" ");
        Self::parse(one_line("a repository", &line)?)
            .with_context(|| format!("'{line}' is not a complete entry as in a sources file: deb [OPTIONS] URI SUITE [COMPONENTS]"))
    }

    pub fn set_option(&mut self, name: &str, value: &str) {
        self.options
            .retain(|option| option.split('=').next() != Some(name));
        self.options.push(format!("{name}={value}"));
    }

    pub fn option(&self, name: &str) -> Option<&str> {
        self.options
            .iter()
            .find_map(|option| option.strip_prefix(name)?.strip_prefix('='))
    }

    /// The URI without its scheme, login and last slash: apt keeps its lists by that.
    pub fn place(&self) -> &str {
        let rest = self.uri.split_once(':').map_or("", |(_, rest)| rest);
        rest.rsplit('@').next().unwrap_or(rest).trim_matches('/')
    }

    /// apt then demands of both the same keys, and the same trust.
    pub fn shares_release_with(&self, other: &Self) -> bool {
        (self.place(), &self.suite) == (other.place(), &other.suite)
    }

    /// Whether this entry offers some of the packages that `other` stands for.
    pub fn overlaps(&self, other: &Self) -> bool {
        let architectures = self.option("arch").zip(other.option("arch"));
        let share = |(own, others): (&str, &str)| {
            own.split(',')
                .any(|name| others.split(',').any(|it| it == name))
        };
        (&self.kind, &self.suite) == (&other.kind, &other.suite)
            && self.uri.trim_end_matches('/') == other.uri.trim_end_matches('/')
            && architectures.is_none_or(share)
            && (other.components.is_empty()
                || other
                    .components
                    .iter()
                    .any(|it| self.components.contains(it)))
    }

    /// What is left of this entry without the components of one that it overlaps.
    pub fn without(&self, other: &Self) -> Option<Self> {
        let mut rest = self.clone();
        rest.components
            .retain(|it| !other.components.is_empty() && !other.components.contains(it));
        (!rest.components.is_empty()).then_some(rest)
    }

    /// With the order of options and components taken out.
    pub fn canonical(&self) -> Self {
        let mut sorted = self.clone();
        sorted.options.sort();
        sorted.components.sort();
        sorted.uri.truncate(self.uri.trim_end_matches('/').len());
        sorted
    }

    pub fn settings(&self) -> Map {
        let architectures = Vec::from_iter(
            self.option("arch")
                .into_iter()
                .flat_map(|names| names.split(',')),
        );
        map! {
            "comps" => self.components.clone(), "disabled" => self.disabled, "uri" => &self.uri, "line" => self.to_string(),
            "architectures" => architectures, "signedby" => self.option("signed-by").unwrap_or_default(),
        }
    }
}

impl fmt::Display for AptEntry {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            out,
            "{}{}",
            if self.disabled { "# " } else { "" },
            self.kind
        )?;
        if !self.options.is_empty() {
            write!(out, " [{}]", self.options.join(" "))?;
        }
        write!(out, " {} {}", self.uri, self.suite)?;
        self.components
            .iter()
            .try_for_each(|component| write!(out, " {component}"))?;
        if !self.comment.is_empty() {
            write!(out, " # {}", self.comment)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entries_keep_every_part() {
        let line = "# deb [arch=amd64 signed-by=/k.gpg] tor+https://example.org/debian bookworm main contrib # why";
        let entry = AptEntry::parse(line).unwrap();
        assert_eq!(entry.option("signed-by"), Some("/k.gpg"));
        assert_eq!(entry.to_string(), line);
        assert_eq!(AptEntry::parse("# deb packages are fine"), None);
    }
}
