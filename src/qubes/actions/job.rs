//! An action under way.

use std::fmt::Display;
use std::path::PathBuf;

use anyhow::{Result, ensure};

use crate::data::arguments::Given;
use crate::data::{Map, Value};
use crate::map;
use crate::qubes::{Editor, Qube};

pub struct QubeJob<'a> {
    pub(super) editor: &'a Editor,
    /// The qube's name.
    pub(super) name: &'a str,
    /// The properties that `prefs` sets in the same `qvm.vm`.
    pub(super) left_to_prefs: &'a [String],
    pub(super) notes: JobNotes,
}

/// What an action has recorded. It is reported even when the action then fails.
#[derive(Default)]
pub(super) struct JobNotes {
    pub lines: Vec<String>,
    pub changes: Map,
    /// For the short plan alone.
    pub particulars: Map,
    pub warnings: Vec<String>,
    pub answered_no: bool,
    /// What the function prints instead of the lines.
    pub stdout: Option<String>,
    /// A file to remove once it is sure that the new qube stays.
    pub spent_image: Option<PathBuf>,
}

/// Whether an action has nothing to change, and so lists what it finds.
pub(super) fn only_lists(list: &Given, has_changes: bool) -> Result<bool> {
    ensure!(
        list.0.is_none() || !has_changes,
        "give either 'list' or something to change"
    );
    Ok(!has_changes)
}

impl QubeJob<'_> {
    /// The qube, which must exist.
    pub(super) fn qube(&self) -> Result<Qube> {
        self.editor.existing(self.name)
    }

    pub(super) fn say(&mut self, line: impl Into<String>) {
        self.notes.lines.push(line.into());
    }

    /// Says that something is already as it should be.
    pub(super) fn skip(&mut self, line: impl Display) {
        self.say(format!("[SKIP] {line}"));
    }

    /// Says what happened to the qube, or in a dry run what would.
    pub(super) fn say_done(&mut self, participle: impl Display) {
        let verb = self.editor.permit().map_or("would be", |_| "was");
        self.say(format!("'{}' {verb} {participle}.", self.name));
    }

    /// The verdict of a check.
    pub(super) fn answer(&mut self, yes: bool, line: impl Into<String>) {
        self.notes.answered_no |= !yes;
        self.say(line);
    }

    pub(super) fn warn(&mut self, warning: String) {
        self.notes.warnings.push(warning);
    }

    pub(super) fn record(&mut self, key: &str, value: impl Into<Value>) {
        self.notes.changes.insert(key, value);
    }

    pub(super) fn particular(&mut self, key: &str, value: impl Into<Value>) {
        self.notes.particulars.insert(key, value);
    }

    pub(super) fn changed(&mut self, key: &str, old: impl Into<Value>, new: impl Into<Value>) {
        self.record(key, map! { "old" => old, "new" => new });
    }
}
