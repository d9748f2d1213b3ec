//! A result as dom0's log may keep it. The owner's terminal gets it whole.
//!
//! A log is for finding out what failed and what changed. What a successful command printed serves
//! neither, and could be any secret.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use crate::data::{Map, Value, secrets};
use crate::engine::{Answer, Execution, Outcome, StateCall, StateReport, Status};
use crate::system::paths;

const LEFT_OUT: &str = "<not logged; --show-output prints it>";
/// The functions of these modules return names and versions, and no file's or program's text.
const TELLING_NAMES: [&str; 6] = ["grains", "pkg", "saltutil", "service", "sys", "test"];
/// What a state changed about a file, as opposed to in it.
const ATTRIBUTES: [&str; 5] = ["group", "mode", "newfile", "removed", "user"];
/// A key of [`Outcome::particulars`].
const IS_PRIVATE: &str = "is in a private directory";

/// In the target: notes whether a state's changes are to files that only their owner can reach.
pub fn note_privacy(call: &StateCall, outcome: &mut Outcome) {
    let shows_all = call
        .params
        .named
        .get("show_changes")
        .is_some_and(Value::is_true);
    if shows_all || outcome.changes.is_empty() || call.function.starts_with("cmd.") {
        return;
    }
    let name = paths::expand_user(&call.name);
    let named = outcome.changes.keys().filter_map(Value::as_str);
    if named
        .chain([&*name])
        .any(|path| is_private(Path::new(path)))
    {
        outcome.particulars.insert(IS_PRIVATE, true);
    }
}

fn is_private(path: &Path) -> bool {
    let is_closed = |it: &Path| {
        it.metadata()
            .is_ok_and(|it| it.is_dir() && it.mode() & 0o011 == 0)
    };
    let real = || path.canonicalize().unwrap_or_else(|_| path.to_owned());
    path.is_absolute() && real().ancestors().any(is_closed)
}

/// Returns whether anything had to go.
pub fn redact(function: &str, execution: &mut Execution) -> bool {
    let mut redaction = Redaction::default();
    match &mut execution.answer {
        Answer::Value(value) if execution.retcode == 0 && !tells_names(function) => {
            redaction.leave_out(value)
        }
        Answer::Value(value) => redaction.mask_value(value),
        Answer::States(report) => report
            .states
            .iter_mut()
            .for_each(|it| redaction.of_state(it)),
        Answer::NotRun(errors) | Answer::NotShown(errors) => {
            errors.iter_mut().for_each(|error| redaction.mask(error))
        }
    }
    redaction.has_changed
}

fn tells_names(function: &str) -> bool {
    (function.split_once('.')).is_some_and(|(module, _)| TELLING_NAMES.contains(&module))
}

#[derive(Default)]
struct Redaction {
    has_changed: bool,
}

impl Redaction {
    fn of_state(&mut self, state: &mut StateReport) {
        let outcome = &mut state.outcome;
        let has_failed = outcome.status == Status::Failed;
        if outcome.particulars.contains(IS_PRIVATE) {
            self.leave_out_contents(&mut outcome.changes);
            // A dry run may go on with the lines that it would write.
            if let Some(end) = outcome.comment.find('\n').filter(|_| !has_failed) {
                outcome.comment.truncate(end);
                self.has_changed = true;
            }
        }
        let is_output = |key: &Value| match &*state.module {
            "cmd" => matches!(key.as_str(), Some("stdout" | "stderr")),
            "module" | "salt" => !tells_names(&key.to_text()),
            _ => false,
        };
        outcome.changes.retain(|key, value| {
            match key.as_str() {
                _ if is_output(key) && !has_failed => self.leave_out(value),
                Some("pid" | "retcode") => {}
                _ => self.mask_value(value),
            }
            true
        });
        self.finish_map(&mut outcome.changes);
        let texts = [&mut state.id, &mut outcome.comment].into_iter();
        texts
            .chain(&mut outcome.warnings)
            .for_each(|text| self.mask(text));
        let names = outcome.name.iter_mut().chain([&mut state.name]);
        names.for_each(|name| self.mask_value(name));
    }

    fn leave_out(&mut self, value: &mut Value) {
        if value.is_true() && !matches!(value, Value::Bool(_)) {
            (*value, self.has_changed) = (LEFT_OUT.into(), true);
        }
    }

    fn leave_out_contents(&mut self, changes: &mut Map) {
        changes.retain(|key, value| {
            match value {
                _ if ATTRIBUTES.contains(&&*key.to_text()) => {}
                Value::Map(inner) => self.leave_out_contents(inner),
                Value::Str(text) if text == "New file" => {}
                _ => self.leave_out(value),
            }
            true
        });
    }

    fn mask(&mut self, text: &mut String) {
        if !secrets::are_any_known() {
            return;
        }
        let masked = String::from_iter(text.split_inclusive('\n').map(secrets::mask_all));
        if masked != *text {
            (*text, self.has_changed) = (masked, true);
        }
    }

    fn mask_value(&mut self, value: &mut Value) {
        match value {
            Value::Null | Value::Bool(_) => {}
            Value::Str(text) => self.mask(text),
            Value::List(items) => items.iter_mut().for_each(|item| self.mask_value(item)),
            Value::Map(map) => {
                map.values_mut().for_each(|item| self.mask_value(item));
                self.finish_map(map);
            }
            Value::Int(_) | Value::Float(_) | Value::Bytes(_) => {
                let text = value.to_string();
                let masked = secrets::mask_all(&text);
                if masked != text {
                    (*value, self.has_changed) = ((*masked).into(), true);
                }
            }
        }
    }

    /// After its values. A key can be a path or a package.
    fn finish_map(&mut self, map: &mut Map) {
        // What a pillar value has replaced was one too, and no pillar holds it any more.
        for (old, new) in [("old", "new"), ("before", "after")] {
            let is_from_pillar = map
                .get(new)
                .is_some_and(|new| new.to_text().contains("<pillar:"));
            (map.get_mut(old).filter(|_| is_from_pillar).into_iter())
                .for_each(|old| self.leave_out(old));
        }
        let masked = |key: &Value| secrets::mask_all(&key.to_text()).into_owned();
        if secrets::are_any_known() && map.keys().any(|key| masked(key) != key.to_text()) {
            let entries = std::mem::take(map).into_iter();
            *map = entries.map(|(key, value)| (masked(&key), value)).collect();
            self.has_changed = true;
        }
    }
}
