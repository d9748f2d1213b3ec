//! The short form of a run: one line for each thing that a state changed, or would change.

mod doubt;
mod files;
pub(super) mod made;
mod others;
mod qubes;

use std::borrow::Cow;

use super::{Change, ChangeKind};
use crate::data::secrets;
use crate::data::{Map, SafeText, Value};
use crate::engine::{Answer, FilePreview, RunReport, StateReport, Status};
use made::MadeThing;

const MAX_DETAILS: usize = 40;
/// A policy file must be read to its end.
const MAX_SENSITIVE_DETAILS: usize = 200;
const MAX_LINE_LENGTH: usize = 500;

/// One state's result, of this run or of one that a state held.
struct Reported<'a> {
    id: &'a str,
    name: Cow<'a, str>,
    module: &'a str,
    function: &'a str,
    comment: Cow<'a, str>,
    changes: &'a Map,
    previews: &'a [FilePreview],
    particulars: &'a Map,
}

struct Draft {
    kind: ChangeKind,
    is_sensitive: bool,
    summary: String,
    details: Vec<String>,
    /// What it makes, or removes.
    things: Vec<MadeThing>,
    /// The SLS of its state, if that ran inside another.
    inner_sls: Option<String>,
}

/// In the order of the run, and within [`Change::BUDGET`].
pub fn changes_of(answer: &Answer) -> Vec<Change> {
    match answer {
        Answer::States(report) => of_states(report),
        Answer::NotRun(errors) => {
            let failed = |error| Draft::new(ChangeKind::Failed, error).into_change(None);
            errors.iter().take(MAX_DETAILS).map(failed).collect()
        }
        Answer::Value(_) | Answer::NotShown(_) => Vec::new(),
    }
}

/// For a qube that does not exist yet, of whose states only the text is known.
pub fn unseen_change(kind: ChangeKind, state: &str, function: &str, summary: &str) -> Change {
    Change {
        state: shown(state),
        function: shown(function),
        ..Draft::new(kind, summary).into_change(None)
    }
}

fn of_states(report: &RunReport) -> Vec<Change> {
    let (mut changes, mut size, mut left_out) = (Vec::new(), 0, 0);
    for state in report.states.iter().filter(|_| report.vacancy.is_none()) {
        for mut draft in drafts_of(state) {
            // What is sensitive may use the room that the rest must leave.
            let room = Change::BUDGET / if draft.is_sensitive { 4 } else { 8 } * 3;
            if size > room / 2 && !draft.details.is_empty() {
                draft.details = vec!["(too much to show)".to_owned()];
            }
            if size > room {
                left_out += 1;
                continue;
            }
            changes.push(draft.into_change(Some(state)));
            size += changes.last().map_or(0, Change::size);
        }
    }
    if left_out > 0 {
        let summary = format!("{left_out} more changes are too many to list; try --out highstate");
        changes.push(Draft::new(ChangeKind::Unknown, summary).into_change(None));
    }
    changes.extend(doubt::about_later_states(report).map(|draft| draft.into_change(None)));
    changes
}

fn drafts_of(state: &StateReport) -> Vec<Draft> {
    if state.is_clean() && !state.outcome.is_unknown {
        return Vec::new();
    }
    let outcome = &state.outcome;
    let reported = Reported {
        id: &state.id,
        name: state.reported_name().to_text(),
        module: &state.module,
        function: &state.function,
        comment: outcome.comment.as_str().into(),
        changes: &outcome.changes,
        previews: &outcome.previews,
        particulars: &outcome.particulars,
    };
    let remark = |kind| Draft::new(kind, format!("{}: {}", state.id, outcome.comment));
    match outcome.status {
        // A failed command's "changes" are only its output.
        Status::Failed if outcome.changes.is_empty() || reported.is_command() => {
            vec![remark(ChangeKind::Failed)]
        }
        Status::Failed => {
            let mut drafts = reported.drafts();
            drafts.push(remark(ChangeKind::Failed));
            drafts
        }
        // What it would do is known, but not whether it can.
        _ if outcome.is_unknown && reported.module == "qvm" && !outcome.changes.is_empty() => {
            let mut drafts = reported.drafts();
            let doubt = outcome.warnings.last().unwrap_or(&outcome.comment);
            drafts.push(Draft::new(
                ChangeKind::Unknown,
                format!("{}: {doubt}", state.id),
            ));
            drafts
        }
        _ if outcome.is_unknown => {
            let mut draft = remark(ChangeKind::Unknown);
            draft.is_sensitive = files::is_sensitive(&reported.name);
            vec![draft]
        }
        _ => reported.drafts(),
    }
}

impl Reported<'_> {
    /// At least one: a state that has work never goes unlisted.
    fn drafts(&self) -> Vec<Draft> {
        let drafts = match self.module {
            "file" => files::drafts(self),
            "qvm" => qubes::drafts(self),
            "pkg" => others::packages(self),
            "salt" => others::step(self),
            _ if self.is_command() => vec![others::command(self)],
            _ => files::previewed(self),
        };
        match drafts.is_empty() {
            true => vec![others::any(self)],
            false => drafts,
        }
    }

    fn is_command(&self) -> bool {
        matches!(self.module, "cmd" | "module")
    }
}

impl Draft {
    /// What follows the first line of `text` goes under it.
    fn new(kind: ChangeKind, text: impl AsRef<str>) -> Self {
        let mut lines = text.as_ref().trim().lines();
        Self {
            kind,
            is_sensitive: kind == ChangeKind::Remove,
            things: Vec::new(),
            inner_sls: None,
            summary: lines.next().unwrap_or_default().to_owned(),
            details: (lines
                .filter(|line| !line.trim().is_empty())
                .map(str::to_owned))
            .collect(),
        }
    }

    fn sensitive_if(mut self, is_sensitive: bool) -> Self {
        self.is_sensitive |= is_sensitive;
        self
    }

    fn about(mut self, thing: Option<MadeThing>) -> Self {
        self.things.extend(thing);
        self
    }

    /// Notes a file that is new or removed.
    fn about_file(self, path: &str) -> Self {
        let is_whole = matches!(self.kind, ChangeKind::Add | ChangeKind::Remove);
        let path = path.trim_end_matches('/').to_owned();
        self.about((is_whole && path.starts_with('/')).then_some(MadeThing::File { path }))
    }

    fn with_details(mut self, details: impl IntoIterator<Item = String>) -> Self {
        self.details.extend(details);
        self
    }

    fn into_change(mut self, state: Option<&StateReport>) -> Change {
        let most = match self.kind {
            // The verdict gives the cause of the first, and the log that of all.
            ChangeKind::Failed => 0,
            _ if self.is_sensitive => MAX_SENSITIVE_DETAILS,
            _ => MAX_DETAILS,
        };
        let left_out = self.details.len().saturating_sub(most);
        self.details.truncate(most);
        if left_out > 0 && most > 0 {
            self.details.push(format!("({left_out} more lines)"));
        }
        let of_state =
            |text: fn(&StateReport) -> String| shown(&state.map(text).unwrap_or_default());
        Change {
            kind: self.kind,
            is_sensitive: self.is_sensitive,
            state: of_state(|state| state.id.clone()),
            function: of_state(|state| format!("{}.{}", state.module, state.function)),
            place: of_state(|state| state.place.location().unwrap_or_default()),
            summary: shown(&self.summary),
            details: self.details.iter().map(|line| shown(line)).collect(),
        }
    }
}

/// What is not ASCII is spelt out. To drop it would show another text than the one that is written.
fn shown(line: &str) -> SafeText {
    let mut text = String::new();
    for character in secrets::mask_certain(line).chars() {
        if text.len() >= MAX_LINE_LENGTH {
            text += " (the rest is left out)";
            break;
        }
        match character {
            ' '..='~' | '\t' => text.push(character),
            _ => text.extend(character.escape_default()),
        }
    }
    SafeText::clean(text)
}

/// `{old: a, new: b}`, in which Salt's states say most things.
fn old_and_new(value: &Value) -> Option<(&Value, &Value)> {
    let pair = |old, new| Some((value.get(old)?, value.get(new)?));
    pair("old", "new").or_else(|| pair("before", "after"))
}

fn word(value: &Value) -> String {
    match value {
        Value::Null => "none".to_owned(),
        Value::Str(text) if text.is_empty() => "''".to_owned(),
        Value::Str(text) => text.replace('\n', "\\n"),
        other => other.to_string(),
    }
}

/// `key: old -> new`
fn setting(key: &Value, value: &Value) -> String {
    match old_and_new(value) {
        Some((old, new)) => format!("{key}: {} -> {}", word(old), word(new)),
        None => format!("{key}: {}", word(value)),
    }
}
