//! The states that edit a file which is already there.

use std::path::Path;

use anyhow::{Context, Result, bail};

use super::append::TextSources;
use super::target_of;
use super::writing::{ManagedFile, Writing};
use crate::data::arguments::Arguments;
use crate::data::{Map, Value};
use crate::engine::{Machine, Outcome, StateCall, Status};
use crate::system::disk::LastLink;
use crate::system::files::disclosure::{Disclosure, FileSecrecy};
use crate::system::files::document::{BackupSuffix, Document};
use crate::system::files::edit::{self, BlockAnchors, MarkedBlock, Substitution};
use crate::system::files::encoding::TextEncoding;
use crate::system::files::line::{self, LineEdit};
use crate::system::files::mode::ModeOrKeep;
use crate::system::files::permissions::Ownership;
use crate::system::files::text;
use crate::system::source::SourceHost;
use crate::{arguments, map};

const UNCHANGED: &str = "No changes needed to be made";

pub fn existing(machine: &Machine, path: &Path, encoding: TextEncoding) -> Result<Document> {
    let planned = machine.planned_files();
    if !planned.has(path, LastLink::Follow)? {
        bail!("{}: file not found", path.display());
    }
    Document::foresee(path, encoding, &planned)
}

fn conclude(
    machine: &Machine,
    document: &Document,
    edited: &str,
    backup: &BackupSuffix,
    disclosure: Disclosure,
    preview: &str,
) -> Result<Outcome> {
    if edited == document.text {
        return Ok(Outcome::unchanged(UNCHANGED));
    }
    let diff: Value = match disclosure.is_switched_off() {
        true => true.into(),
        false => disclosure
            .show(document.secrecy, || text::diff(&document.text, edited))
            .into(),
    };
    let Some(permit) = machine.permit() else {
        document.plan(&machine.planned_files(), edited)?;
        return Ok(Outcome::would_change(preview, map! { "diff" => diff }));
    };
    document.save_with_backup(permit, edited, backup)?;
    Ok(Outcome::changed(
        "Changes were made",
        map! { "diff" => diff },
    ))
}

arguments! {
    pub struct Replace {
        substitution: Substitution,
        backup: BackupSuffix = ".bak",
        show_changes: Disclosure,
        ignore_if_missing: bool = false,
        backslash_literal: bool = false,
        encoding: Option<TextEncoding>,
    }
}

pub fn replace(machine: &Machine, call: &StateCall, wanted: Replace) -> Result<Outcome> {
    let path = target_of(call, LastLink::Follow)?;
    if wanted.ignore_if_missing && !machine.planned_files().has(&path, LastLink::Follow)? {
        return Ok(Outcome::unchanged(UNCHANGED));
    }
    let document = existing(machine, &path, wanted.encoding.unwrap_or_default())?;
    let edited = edit::replace(
        &document.text,
        &wanted.substitution,
        wanted.backslash_literal,
        wanted.encoding.is_some(),
    )?;
    conclude(
        machine,
        &document,
        &edited,
        &wanted.backup,
        wanted.show_changes,
        "Changes would have been made",
    )
}

arguments! {
    pub struct BlockEdit {
        marker_start: String = "#-- start managed zone --",
        marker_end: String = "#-- end managed zone --",
        content: String = "",
        sources: TextSources,
        append_if_not_found: bool = false,
        prepend_if_not_found: bool = false,
        anchors: BlockAnchors,
        append_newline: Option<bool>,
        backup: BackupSuffix = ".bak",
        show_changes: Disclosure,
    }
}

pub fn blockreplace(machine: &Machine, call: &StateCall, wanted: BlockEdit) -> Result<Outcome> {
    let mut document = existing(
        machine,
        &target_of(call, LastLink::Follow)?,
        TextEncoding::default(),
    )?;
    let (texts, secrecy) = wanted.sources.texts(machine)?;
    document.secrecy = document.secrecy.max(secrecy);
    let block = MarkedBlock {
        markers: (&wanted.marker_start, &wanted.marker_end),
        append_if_not_found: wanted.append_if_not_found,
        prepend_if_not_found: wanted.prepend_if_not_found,
        anchors: &wanted.anchors,
        append_newline: wanted.append_newline,
    };
    let edited = edit::replace_block(&document.text, &(wanted.content + &texts.concat()), &block)
        .context("Encountered error managing block")?;
    conclude(
        machine,
        &document,
        &edited,
        &wanted.backup,
        wanted.show_changes,
        "Changes would be made",
    )
}

arguments! {
    pub struct LineArguments {
        edit: LineEdit,
        indent: bool = true,
        show_changes: Disclosure,
        backup: bool = false,
        create: bool = false,
        ownership: Ownership,
        file_mode: ModeOrKeep,
    }
    ignored ["quiet"] "a missing file fails the state in Salt too";
}

pub fn line(machine: &Machine, call: &StateCall, wanted: LineArguments) -> Result<Outcome> {
    let path = target_of(call, LastLink::Follow)?;
    let writing = Writing {
        ownership: wanted.ownership,
        ..Writing::parse(&Map::new().into())?
    };
    let file = ManagedFile::new(machine, &writing, path.clone(), wanted.file_mode)?;
    let mut document = match wanted.create {
        true => Document::foresee(&path, TextEncoding::default(), &machine.planned_files())?,
        false => existing(machine, &path, TextEncoding::default())?,
    };
    let secrecy = wanted.file_mode.bits.map(FileSecrecy::of_mode);
    document.secrecy = document.secrecy.max(secrecy.unwrap_or_default());
    let edited = line::edit(&document.text, &wanted.edit, wanted.indent)?;
    let prepared = match file.keep_contents()? {
        // It is an earlier state that would create it.
        Some(outcome) if outcome.changes.contains("newfile") => Outcome::unchanged(""),
        Some(outcome) => outcome,
        None => file.settle(None)?,
    };
    let backup = line::backup_suffix(wanted.backup);
    let outcome = conclude(
        machine,
        &document,
        &edited,
        &backup,
        wanted.show_changes,
        "Changes would be made",
    )?;
    // Salt says nothing of a new owner or mode. That alone must not pass for no change.
    Ok(match prepared.status {
        _ if !outcome.changes.is_empty() || prepared.changes.is_empty() => outcome,
        Status::Succeeded => Outcome::changed("Changes were made", prepared.changes),
        _ => prepared,
    })
}
