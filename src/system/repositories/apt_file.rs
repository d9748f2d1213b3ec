//! A file of apt's sources, in either format. What an edit does not touch stays as it is written.

use std::ops::Range;
use std::path::PathBuf;

use anyhow::Result;

use super::apt_entry::{AptEntry, EMBEDDED_KEY};
use crate::system::config_file;

/// The options of a one-line entry, and the fields of a stanza that mean the same.
const OPTIONS: [(&str, &str); 23] = [
    ("arch", "Architectures"),
    ("arch+", "Architectures-Add"),
    ("arch-", "Architectures-Remove"),
    ("lang", "Languages"),
    ("lang+", "Languages-Add"),
    ("lang-", "Languages-Remove"),
    ("target", "Targets"),
    ("target+", "Targets-Add"),
    ("target-", "Targets-Remove"),
    ("pdiffs", "PDiffs"),
    ("by-hash", "By-Hash"),
    ("allow-insecure", "Allow-Insecure"),
    ("allow-weak", "Allow-Weak"),
    ("allow-downgrade-to-insecure", "Allow-Downgrade-To-Insecure"),
    ("trusted", "Trusted"),
    ("signed-by", "Signed-By"),
    ("check-valid-until", "Check-Valid-Until"),
    ("valid-until-min", "Valid-Until-Min"),
    ("valid-until-max", "Valid-Until-Max"),
    ("check-date", "Check-Date"),
    ("date-max-future", "Date-Max-Future"),
    ("inrelease-path", "InRelease-Path"),
    ("snapshot", "Snapshot"),
];
/// A stanza stands for every combination of these.
const AXES: [&str; 3] = ["Types", "URIs", "Suites"];

#[derive(Clone, PartialEq)]
pub struct SourcesFile {
    pub path: PathBuf,
    pub lines: Vec<String>,
}

impl SourcesFile {
    pub fn read(path: PathBuf) -> Result<Self> {
        let lines = config_file::read_lines(&path)?;
        Ok(Self { path, lines })
    }

    pub fn has_stanzas(&self) -> bool {
        self.path.extension().is_some_and(|end| end == "sources")
    }

    /// Whether this format can say all that `entry` does.
    pub fn can_hold(&self, entry: &AptEntry) -> bool {
        let is_known = |option: &String| {
            let name = option.split('=').next();
            OPTIONS.iter().any(|(known, _)| Some(*known) == name)
        };
        !self.has_stanzas() || entry.options.iter().all(is_known)
    }

    /// Single lines, or stanzas with the blank lines after them.
    fn blocks(&self) -> impl Iterator<Item = &[String]> {
        let has_stanzas = self.has_stanzas();
        (self.lines).chunk_by(move |line, next| has_stanzas && (!is_blank(line) || is_blank(next)))
    }

    fn entries_of(&self, block: &[String]) -> Vec<AptEntry> {
        match self.has_stanzas() {
            true => Stanza(block.to_vec()).entries(),
            false => Vec::from_iter(block.iter().filter_map(|line| AptEntry::parse(line))),
        }
    }

    pub fn entries(&self) -> Vec<AptEntry> {
        let blocks = self.blocks();
        blocks.flat_map(|block| self.entries_of(block)).collect()
    }

    /// Puts in the place of each entry those that `replace` gives for it.
    pub fn edit(&mut self, mut replace: impl FnMut(&AptEntry) -> Vec<AptEntry>) {
        let mut lines = Vec::new();
        for block in self.blocks() {
            let old = self.entries_of(block);
            let new = Vec::from_iter(old.iter().flat_map(&mut replace));
            match new == old {
                true => lines.extend_from_slice(block),
                false => lines.extend(self.render(block, &new)),
            }
        }
        self.lines = lines;
    }

    pub fn add(&mut self, entry: &AptEntry) {
        if self.has_stanzas() && self.lines.last().is_some_and(|line| !is_blank(line)) {
            self.lines.push(String::new());
        }
        let added = self.render(&[], std::slice::from_ref(entry));
        self.lines.extend(added);
    }

    /// Each new stanza begins as a copy of `block`, and so keeps the fields that we do not know.
    fn render(&self, block: &[String], entries: &[AptEntry]) -> Vec<String> {
        if !self.has_stanzas() {
            return entries.iter().map(AptEntry::to_string).collect();
        }
        let (text, blanks): (Vec<_>, Vec<_>) =
            block.iter().cloned().partition(|line| !is_blank(line));
        let stanzas = combine(entries).into_iter().map(|(entry, axes)| {
            let mut stanza = Stanza(text.clone());
            stanza.describe(entry, &axes);
            stanza.0
        });
        let mut lines = Vec::from_iter(stanzas).join(&String::new());
        if !lines.is_empty() {
            lines.extend(blanks);
        }
        lines
    }
}

fn is_blank(line: &str) -> bool {
    line.trim().is_empty()
}

/// Joins entries wherever one stanza can stand for them, and for nothing more.
fn combine(entries: &[AptEntry]) -> Vec<(&AptEntry, [Vec<&str>; 3])> {
    let mut stanzas = Vec::from_iter(entries.iter().map(|entry| {
        let axes = [&entry.kind, &entry.uri, &entry.suite];
        (entry, axes.map(|value| vec![value.as_str()]))
    }));
    for axis in (0..AXES.len()).rev() {
        let mut joined: Vec<(&AptEntry, [Vec<&str>; 3])> = Vec::new();
        for (entry, axes) in stanzas {
            let fitting = joined.iter_mut().find(|(other, others)| {
                (
                    other.disabled,
                    &other.options,
                    &other.components,
                    &other.comment,
                ) == (
                    entry.disabled,
                    &entry.options,
                    &entry.components,
                    &entry.comment,
                ) && (0..AXES.len()).all(|each| each == axis || others[each] == axes[each])
            });
            match fitting {
                Some((_, others)) => others[axis].extend(&axes[axis]),
                None => joined.push((entry, axes)),
            }
        }
        stanzas = joined;
    }
    stanzas
}

struct Stanza(Vec<String>);

impl Stanza {
    /// A field goes on as long as its lines are indented. Comments may stand among them.
    fn span(&self, field: &str) -> Option<Range<usize>> {
        let is_it = |line: &String| {
            line.split_once(':')
                .is_some_and(|(name, _)| name.trim_end().eq_ignore_ascii_case(field))
        };
        let start = self.0.iter().rposition(is_it)?;
        let rest = self.0.iter().enumerate().skip(start + 1);
        let more =
            rest.take_while(|(_, line)| line.starts_with([' ', '\t', '#']) && !is_blank(line));
        let last = more.filter(|(_, line)| !line.starts_with('#')).last();
        Some(start..last.map_or(start, |(index, _)| index) + 1)
    }

    fn words(&self, field: &str) -> Vec<String> {
        let lines = self.span(field).map_or(&[][..], |span| &self.0[span]);
        let text =
            Vec::from_iter(lines.iter().filter(|line| !line.starts_with('#')).cloned()).join(" ");
        let value = text.split_once(':').map_or("", |(_, value)| value);
        match value.contains("-----BEGIN") {
            true => vec![EMBEDDED_KEY.to_owned()],
            false => value.split_whitespace().map(str::to_owned).collect(),
        }
    }

    /// No words remove the field.
    fn set(&mut self, field: &str, words: &[impl AsRef<str>]) {
        let words = Vec::from_iter(words.iter().map(AsRef::as_ref));
        if self.words(field) != words {
            let line = (!words.is_empty()).then(|| format!("{field}: {}", words.join(" ")));
            let place = self.span(field).unwrap_or(self.0.len()..self.0.len());
            self.0.splice(place, line);
        }
    }

    fn is_disabled(&self) -> bool {
        let value = self.words("Enabled").concat().to_lowercase();
        ["no", "false", "without", "off", "disable", "0"].contains(&value.as_str())
    }

    fn comment(&self) -> &str {
        let last = self.0.iter().rev().find_map(|line| line.strip_prefix('#'));
        last.unwrap_or_default().trim()
    }

    fn entries(&self) -> Vec<AptEntry> {
        let options = OPTIONS.iter().filter_map(|(option, field)| {
            let value = self.words(field).join(",");
            (!value.is_empty()).then(|| format!("{option}={value}"))
        });
        let options = Vec::from_iter(options);
        let [kinds, uris, suites] = AXES.map(|field| self.words(field));
        let mut entries = Vec::new();
        for kind in &kinds {
            for uri in &uris {
                entries.extend(suites.iter().map(|suite| AptEntry {
                    disabled: self.is_disabled(),
                    kind: kind.clone(),
                    options: options.clone(),
                    uri: uri.clone(),
                    suite: suite.clone(),
                    components: self.words("Components"),
                    comment: self.comment().to_owned(),
                }));
            }
        }
        entries
    }

    fn describe(&mut self, entry: &AptEntry, axes: &[Vec<&str>; 3]) {
        for (field, values) in AXES.iter().zip(axes) {
            self.set(field, values);
        }
        self.set("Components", &entry.components);
        for (option, field) in OPTIONS {
            let values = entry
                .option(option)
                .into_iter()
                .flat_map(|value| value.split(','));
            self.set(field, &Vec::from_iter(values));
        }
        if self.is_disabled() != entry.disabled {
            self.set("Enabled", &[if entry.disabled { "no" } else { "yes" }]);
        }
        if self.comment() != entry.comment {
            self.0.push(format!("# {}", entry.comment));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file(text: &str) -> SourcesFile {
        SourcesFile {
            path: "x.sources".into(),
            lines: text.lines().map(str::to_owned).collect(),
        }
    }

    #[test]
    fn taking_one_combination_out_of_a_stanza_leaves_the_others_and_their_key() {
        let key = "Signed-By:\n -----BEGIN PGP PUBLIC KEY BLOCK-----\n .\n mQ==\nX-Own: kept";
        let mut sources = file(&format!(
            "Types: deb deb-src\nuris: http://a\nSuites: one\n two\nComponents: main\n{key}\n\n# End.\n"
        ));
        sources.edit(|entry| match (&*entry.kind, &*entry.suite) {
            ("deb-src", "two") => Vec::new(),
            _ => vec![entry.clone()],
        });
        let expected = format!(
            "Types: deb\nuris: http://a\nSuites: one\n two\nComponents: main\n{key}\n\n\
             Types: deb-src\nuris: http://a\nSuites: one\nComponents: main\n{key}\n\n# End."
        );
        assert_eq!(sources.lines.join("\n"), expected);
    }
}
