//! A command line as the history keeps it: enough to run it again, less what may be a secret.

use std::fmt;

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};

use crate::cli::flags::{Flags, name_of};
use crate::data::{Args, Value};

/// Stands for an argument, or for a keyword's value, that was not recorded.
const HIDDEN: &str = "***";

/// These belong to one call: a retry must not overwrite its files, or inherit its consent.
const UNRECORDED_OPTIONS: [&str; 3] = ["--events", "--out-file", "--yes"];

/// Their positional arguments are names: of SLS, tops, packages, services or qubes.
const TAKE_NAMES: [&str; 12] = [
    "apply",
    "pull",
    "state.apply",
    "state.highstate",
    "state.orch",
    "state.sls",
    "state.top",
    "pkg.",
    "qvm.s",
    "saltutil.",
    "service.",
    "top.",
];
const PUBLIC_KEYWORDS: [&str; 5] = ["exclude", "mods", "pillarenv", "saltenv", "test"];

const LOOKING_MODULES: [&str; 7] = [
    "config", "defaults", "hashutil", "match", "pillar", "slsutil", "sys",
];
/// The first word of a function's own name, as in `pkg.list_pkgs`.
const LOOKING_VERBS: [&str; 20] = [
    "available",
    "check",
    "disabled",
    "echo",
    "enabled",
    "get",
    "has",
    "info",
    "is",
    "item",
    "items",
    "list",
    "ls",
    "ping",
    "read",
    "show",
    "status",
    "version",
    "versions",
    "which",
];

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct RecordedCommand {
    pub program: String,
    /// Each is one word, with paths made absolute.
    pub options: Vec<String>,
    /// The function or command, and its arguments.
    pub words: Vec<String>,
}

/// How much of a machine a command covers. Its success mends no failure of a broader one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Hash)]
pub enum Breadth {
    Look,
    Function,
    SomeStates,
    Highstate,
}

impl RecordedCommand {
    pub fn of(flags: &Flags) -> Self {
        let mut options = flags.given_options();
        options.retain(|word| !UNRECORDED_OPTIONS.contains(&name_of(word)));
        let function = flags.command.first().cloned().unwrap_or_default();
        let takes_names = TAKE_NAMES.iter().any(|start| function.starts_with(start));
        let arguments = (flags.arguments().iter()).map(|word| without_secret(word, takes_names));
        Self {
            program: "qubesctl".to_owned(),
            options,
            words: [function].into_iter().chain(arguments).collect(),
        }
    }

    pub fn function(&self) -> &str {
        self.words.first().map_or("", String::as_str)
    }

    fn arguments(&self) -> &[String] {
        self.words.get(1..).unwrap_or_default()
    }

    /// Each as it is shown: `***` or `pillar=***`.
    pub fn hidden(&self) -> impl Iterator<Item = &String> {
        self.arguments().iter().filter(|word| is_hidden(word))
    }

    pub fn breadth(&self) -> Breadth {
        let function = self.function();
        let (module, name) = function.split_once('.').unwrap_or((function, ""));
        let verb = name.split('_').next().unwrap_or_default();
        let args = Args::from_words(self.arguments());
        let names_sls = !args.positional.is_empty() || args.keyword.contains("mods");
        let is_look = LOOKING_MODULES.contains(&module)
            || (LOOKING_VERBS.contains(&verb) && module != "cp")
            || name.ends_with("_exists");
        match function {
            _ if is_look => Breadth::Look,
            _ if self.has_saved_plan() => Breadth::SomeStates,
            "apply" | "state.apply" | "state.highstate" if !names_sls => Breadth::Highstate,
            _ if matches!(module, "apply" | "state") => Breadth::SomeStates,
            _ => Breadth::Function,
        }
    }

    /// Its SLS and its machines are then in that file.
    pub fn has_saved_plan(&self) -> bool {
        self.options.iter().any(|word| name_of(word) == "--plan")
    }

    /// Whether `--retry-failed` could run it.
    pub fn is_task(&self) -> bool {
        self.function() == "apply" || self.function().contains('.')
    }

    /// Its words, with `given` in the places of those that are hidden.
    pub fn filled_with(&self, given: &[String]) -> Result<Vec<String>> {
        let mut given = given.to_vec();
        let mut words = self.words.clone();
        for word in words.iter_mut().filter(|word| is_hidden(word)) {
            let keyword = keyword_of(word);
            match given.iter().position(|other| keyword_of(other) == keyword) {
                Some(place) => *word = given.remove(place),
                None => bail!(
                    "the history does not hold the arguments shown as {HIDDEN}, since they may be \
                     secrets. Give them again:\n  qubesctl --retry-failed {}",
                    Vec::from_iter(self.hidden().map(|word| word.replace(HIDDEN, "..."))).join(" ")
                ),
            }
        }
        if !given.is_empty() {
            bail!(
                "--retry-failed takes `plan`, and the arguments that are shown as {HIDDEN}; \
                 it takes no other command or argument"
            );
        }
        Ok(words)
    }

    /// The arguments of a process that would run it.
    pub fn to_arguments(&self) -> Vec<String> {
        let needs_end = self.words.iter().any(|word| word.starts_with('-'));
        let end = needs_end.then(|| "--".to_owned());
        let options = self.options.iter().cloned();
        options.chain(end).chain(self.words.clone()).collect()
    }
}

/// As one would type it in a shell.
impl fmt::Display for RecordedCommand {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.program)?;
        for word in self.to_arguments() {
            let is_plain = |c: char| c.is_ascii_alphanumeric() || "_.,/:=+-".contains(c);
            match shlex::try_quote(&word) {
                Ok(quoted) if !is_hidden(&word) && !word.chars().all(is_plain) => {
                    write!(out, " {quoted}")?;
                }
                _ => write!(out, " {word}")?,
            }
        }
        Ok(())
    }
}

fn without_secret(word: &str, takes_names: bool) -> String {
    let is_names = |text: &str| {
        let is_of_name = |c: char| c.is_alphanumeric() || "_.,*/:+-".contains(c);
        text.chars().all(is_of_name) && !text.contains("://")
    };
    let args = Args::from_words(&[word.to_owned()]);
    match args.keyword.iter().next() {
        None if takes_names && is_names(word) => word.to_owned(),
        None => HIDDEN.to_owned(),
        Some((_, Value::Bool(_) | Value::Null)) => word.to_owned(),
        Some(_) if takes_names && PUBLIC_KEYWORDS.contains(&name_of(word)) => word.to_owned(),
        Some((keyword, _)) => format!("{keyword}={HIDDEN}"),
    }
}

fn keyword_of(word: &str) -> Option<String> {
    let args = Args::from_words(&[word.to_owned()]);
    args.keyword.keys().next().map(Value::to_string)
}

fn is_hidden(word: &str) -> bool {
    word.split_once('=').map_or(word, |(_, value)| value) == HIDDEN
}
