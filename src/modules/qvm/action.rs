//! What a `qvm` state and the function of the same name share: one action on one qube.

use anyhow::{Result, bail, ensure};

use crate::data::{Map, Value};
use crate::engine::{Outcome, Params, Status};
use crate::map;
use crate::qubes::{Editor, Qube};

pub struct Action {
    /// The name of its state, such as `qvm.present`.
    pub name: &'static str,
    pub summary: &'static str,
    /// As for a state: separated by spaces, with `**` for any.
    pub arguments: &'static str,
    /// What its argument `flags` may hold.
    pub flags: &'static str,
    /// Arguments and flags that it would be dangerous to ignore.
    pub unsupported: &'static str,
    /// The key that the original nests this action's changes under.
    pub changes_key: Option<&'static str>,
    pub body: fn(&mut Job) -> Result<()>,
}

/// An action under way. What it has recorded is reported even when it then fails.
pub struct Job<'a> {
    pub editor: &'a Editor,
    /// The qube's name.
    pub name: &'a str,
    pub params: &'a Params,
    /// What the function prints instead of the comment.
    pub stdout: Option<String>,
    flags: Vec<String>,
    lines: Vec<String>,
    changes: Map,
    warnings: Vec<String>,
    answered_no: bool,
}

/// How an action ended. An `error` is not an answer: Jinja must not take it for "no".
pub struct Report {
    pub outcome: Outcome,
    pub error: Option<anyhow::Error>,
    pub stdout: Option<String>,
}

impl Action {
    /// An action with no arguments.
    pub(super) const fn new(
        name: &'static str,
        summary: &'static str,
        body: fn(&mut Job) -> Result<()>,
    ) -> Self {
        Self {
            name,
            summary,
            arguments: "flags",
            flags: "quiet",
            unsupported: "",
            changes_key: Some(name),
            body,
        }
    }

    pub fn perform(&self, editor: &Editor, name: &str, params: &Params) -> Report {
        let mut job = Job {
            editor,
            name,
            params,
            stdout: None,
            flags: Vec::new(),
            lines: Vec::new(),
            changes: Map::new(),
            warnings: Vec::new(),
            answered_no: false,
        };
        let error = self
            .read_flags(&mut job)
            .and_then(|()| (self.body)(&mut job))
            .err();
        job.lines
            .extend(error.iter().map(|error| format!("{error:#}")));

        let mut outcome = Outcome::unchanged(job.lines.join("\n"));
        outcome.warnings = job.warnings;
        if error.is_some() || job.answered_no {
            outcome.status = Status::Failed;
        } else if editor.is_dry_run() && !job.changes.is_empty() {
            outcome.status = Status::WouldChange;
        }
        outcome.changes = match self.changes_key {
            Some(key) if !job.changes.is_empty() => map! { key => job.changes },
            _ => job.changes,
        };
        Report {
            outcome,
            error,
            stdout: job.stdout,
        }
    }

    /// The engine does this for a state's own arguments, but not for those of a function or of a part of `qvm.vm`.
    pub fn unknown_arguments(&self, params: &Params) -> Vec<String> {
        let unknown = params
            .named
            .keys()
            .filter(|key| !holds(self.arguments, &key.to_string()) && !holds(self.arguments, "**"));
        unknown
            .map(|key| format!("{} has no argument '{key}'; it was ignored", self.name))
            .collect()
    }

    /// Reads bare words such as `enable a b` as the argument `enable: [a, b]`.
    pub fn read_verb(&self, params: &mut Params) -> Result<()> {
        let Some(verb) = params
            .rest
            .first()
            .map(ToString::to_string)
            .filter(|_| holds(self.arguments, "list"))
        else {
            return Ok(());
        };
        ensure!(
            holds(self.arguments, &verb),
            "{}: '{verb}' is not one of: {}",
            self.name,
            self.arguments
        );
        let values = params.rest.split_off(1);
        ensure!(
            !values.is_empty() || verb == "list",
            "{}: nothing follows '{verb}'; it can also be given as {verb}='[...]'",
            self.name
        );
        params.named.insert(verb, values);
        params.rest.clear();
        Ok(())
    }

    fn read_flags(&self, job: &mut Job) -> Result<()> {
        job.flags = job.params.texts("flags")?;
        let mut given = job
            .params
            .named
            .keys()
            .filter_map(Value::as_str)
            .chain(job.flags.iter().map(String::as_str));
        if let Some(word) = given.find(|word| holds(self.unsupported, word)) {
            bail!("{} does not support '{word}'", self.name);
        }
        let unknown = job.flags.iter().filter(|flag| !holds(self.flags, flag));
        job.warnings.extend(
            unknown.map(|flag| format!("{} has no flag '{flag}'; it was ignored", self.name)),
        );
        Ok(())
    }
}

fn holds(words: &str, word: &str) -> bool {
    words.split_whitespace().any(|known| known == word)
}

impl Job<'_> {
    /// The qube, which must exist.
    pub fn qube(&self) -> Result<Qube> {
        self.editor.existing(self.name)
    }

    pub fn has_flag(&self, flag: &str) -> bool {
        self.flags.iter().any(|given| given == flag)
    }

    /// Whether to list instead of changing: when `list` is given, or none of `verbs`.
    pub fn only_lists(&self, verbs: &[&str]) -> bool {
        self.params.named.contains("list")
            || !verbs.iter().any(|verb| self.params.named.contains(verb))
    }

    pub fn say(&mut self, line: impl Into<String>) {
        self.lines.push(line.into());
    }

    /// Says that something is already as it should be.
    pub fn skip(&mut self, line: impl std::fmt::Display) {
        self.say(format!("[SKIP] {line}"));
    }

    /// Says what happened to the qube, or in a dry run what would.
    pub fn say_done(&mut self, participle: impl std::fmt::Display) {
        let verb = if self.editor.is_dry_run() {
            "would be"
        } else {
            "was"
        };
        self.say(format!("'{}' {verb} {participle}.", self.name));
    }

    /// The verdict of a check.
    pub fn answer(&mut self, yes: bool, line: impl Into<String>) {
        self.answered_no |= !yes;
        self.say(line);
    }

    pub fn warn(&mut self, warning: String) {
        self.warnings.push(warning);
    }

    pub fn record(&mut self, key: &str, value: impl Into<Value>) {
        self.changes.insert(key, value);
    }

    pub fn changed(&mut self, key: &str, old: impl Into<Value>, new: impl Into<Value>) {
        self.record(key, map! { "old" => old, "new" => new });
    }
}
