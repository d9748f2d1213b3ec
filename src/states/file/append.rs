//! `file.append` and `file.prepend`: text that must be somewhere in a file.

use anyhow::{Context, Result, bail};

use super::{preview, shown, target_of};
use crate::data::arguments::{Given, Truthy};
use crate::data::{Map, Value, python};
use crate::engine::{Machine, Outcome, StateCall};
use crate::system::disk::LastLink;
use crate::system::files::disclosure::{Disclosure, FileSecrecy};
use crate::system::files::document::Document;
use crate::system::files::edit;
use crate::system::files::encoding::{EncodingArguments, displayable};
use crate::system::files::line_index::LineIndex;
use crate::system::files::permissions::Permissions;
use crate::system::files::text::{self, DIFF_LIMIT};
use crate::system::source::{FileSource, SourceHost, Templating};
use crate::system::{Permit, diff, paths};
use crate::{arguments, map};

arguments! {
    pub struct TextSources {
        source: Truthy<Vec<String>>,
        source_hash: Truthy<Vec<String>>,
        sources: Truthy<Vec<String>>,
        source_hashes: Truthy<Vec<String>>,
        templating: Templating,
        // `template: None` switches the default off too.
        named_template as "template": Given,
    }
}

arguments! {
    pub struct TextAddition {
        text: Option<Value>,
        sources: TextSources,
        makedirs: bool = false,
        encoding: EncodingArguments,
        show_changes: Disclosure,
    }
}

arguments! {
    pub struct Append {
        addition: TextAddition,
        ignore_whitespace: bool = true,
    }
}

arguments! {
    pub struct Prepend {
        addition: TextAddition,
        header: bool = false,
    }
}

pub fn append(machine: &Machine, call: &StateCall, wanted: Append) -> Result<Outcome> {
    let (document, chunks) = wanted.addition.observe(machine, call)?;
    let index = LineIndex::of(&document.text);
    let mut lacking = Vec::from_iter(chunks.iter().map(String::as_str));
    if wanted.ignore_whitespace {
        lacking.retain(|chunk| !index.holds_words(chunk));
    } else {
        lacking.retain(|chunk| !index.starts_a_line(chunk));
        lacking = edit::not_found(&document.text, &lacking);
    }
    let missing = Vec::from_iter(lacking.into_iter().flat_map(python::lines));
    let edited = match missing.is_empty() {
        true => document.text.clone(),
        false => edit::appended(&document.text, &joined(&missing, &document)),
    };
    let write = |permit| document.append(permit, &edited[document.text.len()..]);
    wanted.addition.conclude(
        machine,
        &document,
        &edited,
        ("Appended", missing.len()),
        append_diff,
        write,
    )
}

pub fn prepend(machine: &Machine, call: &StateCall, wanted: Prepend) -> Result<Outcome> {
    let (document, chunks) = wanted.addition.observe(machine, call)?;
    let index = LineIndex::of(&document.text);
    let lacking = chunks
        .iter()
        .filter(|chunk| wanted.header || !index.holds_words(chunk));
    let mut missing: Vec<&str> = lacking.flat_map(|chunk| python::lines(chunk)).collect();
    if wanted.header
        && python::lines(&document.text)
            .take(missing.len())
            .eq(missing.iter().copied())
    {
        missing.clear();
    }
    let edited = joined(&missing, &document) + &document.text;
    let write = |permit| document.save(permit, &edited);
    wanted.addition.conclude(
        machine,
        &document,
        &edited,
        ("Prepended", missing.len()),
        text::diff,
        write,
    )
}

impl TextSources {
    /// A file of the roots is a Jinja template by default, as in Salt. Any other was not written by
    /// the tree's author, so it is one only if the state says so.
    pub fn renders(&self, is_in_the_roots: bool) -> bool {
        self.templating.is_asked_for() || (self.named_template.0.is_none() && is_in_the_roots)
    }

    pub fn texts(&self, machine: &Machine) -> Result<(Vec<String>, FileSecrecy)> {
        let either = |one: &Truthy<Vec<String>>, many: &Truthy<Vec<String>>, names| match (
            &one.0, &many.0,
        ) {
            (Some(_), Some(_)) => bail!("{names} are mutually exclusive"),
            (one, many) => Ok(one.clone().or_else(|| many.clone()).unwrap_or_default()),
        };
        let urls = either(&self.source, &self.sources, "source and sources")?;
        let mut hashes = either(
            &self.source_hash,
            &self.source_hashes,
            "source_hash and source_hashes",
        )?
        .into_iter();
        let (mut texts, mut secrecy) = (Vec::new(), FileSecrecy::Open);
        for url in urls {
            let source = FileSource::new(machine, &url)?.with_hash(hashes.next());
            source
                .find()?
                .with_context(|| format!("Failed to load template file {}", source.shown))?;
            let is_hashed = source.has_hash() && !source.is_in_the_roots();
            let demanded = if is_hashed {
                source.demanded_checksum(None)?
            } else {
                None
            };
            secrecy = secrecy.max(source.secrecy());
            texts.push(match self.renders(source.is_in_the_roots()) {
                true => source.render(&Map::new(), demanded.as_ref())?,
                false => String::from_utf8(source.read(demanded.as_ref())?)
                    .with_context(|| format!("{} is not UTF-8", source.shown))?,
            });
        }
        Ok((texts, secrecy))
    }
}

impl TextAddition {
    /// The file, which need not exist, and the pieces of text that it should hold.
    fn observe(&self, machine: &Machine, call: &StateCall) -> Result<(Document, Vec<String>)> {
        let path = target_of(call, LastLink::Follow)?;
        let (mut chunks, secrecy) = self.sources.texts(machine)?;
        if chunks.is_empty() {
            let text = self
                .text
                .as_ref()
                .context("No text found to add: give 'text', 'source' or 'sources'")?;
            chunks = text.one_or_many().iter().map(Value::to_string).collect();
        }
        if machine.permit().is_some() && !self.makedirs && !paths::parent(&path).is_dir() {
            bail!("{}: file not found", path.display());
        }
        let mut document =
            Document::foresee(&path, self.encoding.chosen(), &machine.planned_files())?;
        document.secrecy = document.secrecy.max(secrecy);
        Ok((document, chunks))
    }

    fn conclude(
        &self,
        machine: &Machine,
        document: &Document,
        edited: &str,
        (verb, count): (&str, usize),
        diff: fn(&str, &str) -> String,
        write: impl FnOnce(Permit) -> Result<()>,
    ) -> Result<Outcome> {
        let name = shown(&document.path);
        if count == 0 && document.exists {
            return Ok(Outcome::unchanged(format!(
                "File {name} is in correct state"
            )));
        }
        let diff = || map! { "diff" => self.show_changes.show(document.secrecy, || diff(&document.text, edited)) };
        let Some(permit) = machine.permit() else {
            document.plan(&machine.planned_files(), edited)?;
            if document.exists {
                return Ok(Outcome::would_change(
                    format!("File {name} is set to be updated"),
                    diff(),
                ));
            }
            return Ok(Outcome {
                previews: vec![preview::of_edit(document, edited, self.show_changes)],
                ..Outcome::would_change(
                    format!("File {name} is set to be created"),
                    map! { "new" => name },
                )
            });
        };
        Permissions::default().create_directories(permit, paths::parent(&document.path))?;
        write(permit)?;
        let changes = if count == 0 {
            map! { "new" => name }
        } else {
            diff()
        };
        Ok(Outcome::changed(format!("{verb} {count} lines"), changes))
    }
}

fn joined(lines: &[&str], document: &Document) -> String {
    let ending = text::ending_of(&document.text);
    lines.iter().flat_map(|line| [line, ending]).collect()
}

/// Salt compares lines without their endings here, and joins the diff with newlines.
fn append_diff(old: &str, new: &str) -> String {
    if new.len() > DIFF_LIMIT {
        return text::diff(old, new);
    }
    let (old, new): (Vec<_>, Vec<_>) = (python::lines(old).collect(), python::lines(new).collect());
    displayable(&diff::unified_with(&old, &new, ("", ""), "\n"))
}
