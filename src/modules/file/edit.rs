//! The `file.*` functions that write text.

use anyhow::Result;

use crate::data::Value;
use crate::data::arguments::{Given, Ignored, Keywords, Rest};
use crate::engine::{Function, Machine};
use crate::system::files::disclosure::Disclosure;
use crate::system::files::document::{BackupSuffix, Document};
use crate::system::files::edit::{self, BlockAnchors, MarkedBlock, Substitution};
use crate::system::files::encoding::{EncodingArguments, TextEncoding};
use crate::system::files::line::{self, LineEdit};
use crate::system::files::{HomePath, text};
use crate::system::{Permit, atomic, paths};
use crate::{arguments, function};

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    function!(Changing, "file.write", "Replace a file with these lines.", (given: LinesToWrite), |_, permit| {
        let (count, text, encoding) = given.read();
        atomic::write(permit, &given.path, &encoding.encode(text)?, paths::masked(0o666))?;
        Ok(format!("Wrote {count} lines to \"{}\"", given.path.display()).into())
    }),
    function!(Changing, "file.append", "Add lines to the end of a file.", (given: LinesToWrite), |_, permit| {
        let (count, text, encoding) = given.read();
        let document = Document::open(&given.path, encoding)?;
        document.append(permit, &edit::appended(&document.text, &text)[document.text.len()..])?;
        Ok(format!("Wrote {count} lines to \"{}\"", given.path.display()).into())
    }),
    function!(Changing, "file.prepend", "Add lines to the start of a file.", (given: LinesToWrite), |_, permit| {
        let (count, text, encoding) = given.read();
        let document = Document::open_or_empty(&given.path, encoding)?;
        document.save(permit, &(text + &document.text))?;
        Ok(format!("Prepended {count} lines to \"{}\"", given.path.display()).into())
    }),
    function!(Host, "file.replace", "Replace what a regular expression matches in a file.",
        (path: HomePath, wanted: Substitution, backup: BackupSuffix = ".bak", dry_run: bool = false, search_only: bool = false,
         show_changes: Disclosure, ignore_if_missing: bool = false, _preserve_inode: Ignored, backslash_literal: bool = false,
         encoding: Option<TextEncoding>), |machine| {
        if ignore_if_missing && !path.exists() {
            return Ok(false.into());
        }
        let document = Document::open(&path, encoding.unwrap_or_default())?;
        if search_only {
            let regex = edit::file_regex(&wanted.pattern, edit::flags_or_multiline(wanted.flags))?;
            return Ok(regex.is_found_in(&document.text)?.into());
        }
        let edited = edit::replace(&document.text, &wanted, backslash_literal, encoding.is_some())?;
        let permit = permit_unless(dry_run || edited == document.text, machine, "file.replace");
        save(permit, &document, &edited, &backup, show_changes)
    }),
    function!(Host, "file.blockreplace", "Replace the text between two markers in a file.",
        (path: HomePath, marker_start: String = "#-- start managed zone --", marker_end: String = "#-- end managed zone --",
         content: String = "", append_if_not_found: bool = false, prepend_if_not_found: bool = false, backup: BackupSuffix = ".bak",
         dry_run: bool = false, show_changes: Disclosure, append_newline: Given, anchors: BlockAnchors), |machine| {
        let document = Document::open(&path, TextEncoding::default())?;
        // The function's default is not the state's, which a null asks for.
        let append_newline = append_newline.0.map_or(Some(false), |given| (!given.is_null()).then(|| given.is_true()));
        let markers = (&*marker_start, &*marker_end);
        let block = MarkedBlock { markers, append_if_not_found, prepend_if_not_found, anchors: &anchors, append_newline };
        let edited = edit::replace_block(&document.text, &content, &block)?;
        let permit = permit_unless(dry_run || edited == document.text, machine, "file.blockreplace");
        save(permit, &document, &edited, &backup, show_changes)
    }),
    function!(Changing, "file.line", "Insert, replace or delete a line of a file.",
        (path: HomePath, wanted: LineEdit, show_changes: Disclosure, backup: bool = false, quiet: bool = false, indent: bool = true), |_, permit| {
        if quiet && !path.is_file() {
            return Ok(false.into());
        }
        let document = Document::open(&path, TextEncoding::default())?;
        let edited = line::edit(&document.text, &wanted, indent)?;
        if edited == document.text {
            return Ok(false.into());
        }
        save(Some(permit), &document, &edited, &line::backup_suffix(backup), show_changes)
    }),
    function!(Changing, "file.comment", "Comment out the lines that match.", (marking: LineMarking), |_, permit| marking.apply(permit, edit::comment)),
    function!(Changing, "file.uncomment", "Uncomment the lines that match.", (marking: LineMarking), |_, permit| marking.apply(permit, edit::uncomment)),
];

arguments! {
    struct LinesToWrite {
        path: HomePath,
        lines: Rest,
        args: Given,
        encoding: EncodingArguments,
        _kwargs: Keywords,
    }
}

impl LinesToWrite {
    /// Those that follow the path or stand in `args=`, as their number and their text.
    fn read(&self) -> (usize, String, TextEncoding) {
        let lines = match &self.args.0 {
            Some(Value::Null) => &[],
            Some(given) => given.one_or_many(),
            None => &self.lines.0,
        };
        (
            lines.len(),
            lines.iter().map(|line| format!("{line}\n")).collect(),
            self.encoding.chosen(),
        )
    }
}

/// With `dry_run=True` these only look, so a dry run holds them back only when they would write.
fn permit_unless(only_looks: bool, machine: &Machine, function: &str) -> Option<Permit> {
    if !only_looks && machine.permit().is_none() {
        machine.hold(function);
    }
    machine.permit().filter(|_| !only_looks)
}

/// Returns the diff, or whether there is one.
fn save(
    permit: Option<Permit>,
    document: &Document,
    edited: &str,
    backup: &BackupSuffix,
    disclosure: Disclosure,
) -> Result<Value> {
    if let Some(permit) = permit {
        document.save_with_backup(permit, edited, backup)?;
    }
    Ok(match edited != document.text {
        is_changed if disclosure.is_switched_off() => is_changed.into(),
        false => "".into(),
        true => disclosure
            .show(document.secrecy, || text::diff(&document.text, edited))
            .into(),
    })
}

arguments! {
    struct LineMarking {
        path: HomePath,
        regex: String,
        char: String = "#",
        backup: BackupSuffix = ".bak",
        show_changes: Disclosure,
    }
}

impl LineMarking {
    fn apply(&self, permit: Permit, edit: fn(&str, &str, &str) -> Result<String>) -> Result<Value> {
        let document = Document::open(&self.path, TextEncoding::default())?;
        let edited = edit(&document.text, &self.regex, &self.char)?;
        if edited == document.text {
            return Ok(false.into());
        }
        document.save_with_backup(permit, &edited, &self.backup)?;
        // Salt compares only the lines that it changed.
        let pairs = text::lines(&document.text)
            .into_iter()
            .zip(text::lines(&edited));
        let (old, new): (String, String) = pairs.filter(|(old, new)| old != new).unzip();
        Ok(self
            .show_changes
            .show(document.secrecy, || text::diff(&old, &new))
            .into())
    }
}
