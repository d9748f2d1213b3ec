//! `cmd.*`: commands and scripts, always or when something they watch has changed.

use std::path::Path;

use anyhow::{Result, bail};

use crate::data::arguments::{FromValue, Truthy};
use crate::data::{Map, Value};
use crate::engine::{Machine, Outcome, SourceRendering, State, StateCall, Status};
use crate::system::Purpose;
use crate::system::command::{CommandLine, CommandOptions, Ran, script, split_words};
use crate::system::process::NotThereYet;
use crate::system::source::{FileSource, SourceHost, Templating};
use crate::{arguments, map, state};

#[rustfmt::skip]
pub const STATES: &[State] = &[
    state!(Host, "cmd.run", "Run a command in the shell.", Command, run, on_watch = run),
    state!(Host, "cmd.wait", "Run a command when a watched state has changed.", Command, wait, on_watch = run),
    state!(Host, "cmd.watch", "Another name for cmd.wait.", Command, wait, on_watch = run),
    state!(Host, "cmd.script", "Fetch a script and run it.", Script, run_script, on_watch = run_script).showing_others_to_template().rendering(SourceRendering::Script),
    state!(Host, "cmd.wait_script", "Run a script when a watched state has changed.", Script, wait, on_watch = run_script).showing_others_to_template().rendering(SourceRendering::Script),
];

arguments! {
    struct Command {
        options: CommandOptions,
        templating: Templating,
        stateful: Option<Stateful>,
        ignore_timeout: bool = false,
    }
    ignored ["ignore_retcode"] "in a state it only quietens Salt's log; success_retcodes decides the result";
}

arguments! {
    struct Script {
        source: Option<String>,
        args: Truthy<Value>,
        command: Command,
        // The controller, which hands out the script, reads it.
        _saltenv: Option<String>,
    }
}

enum Stateful {
    No,
    /// With the command that stands for it in a dry run, if it has one.
    Yes(Option<String>),
}

impl FromValue for Stateful {
    const TYPE_NAME: &'static str = "flag or list";

    fn from_value(_: &str, value: &Value) -> Result<Self> {
        let test_name = value
            .one_or_many()
            .first()
            .and_then(|first| first.get("test_name"));
        Ok(match value {
            Value::Bool(true) | Value::List(_) | Value::Map(_) => {
                Self::Yes(test_name.map(Value::to_string))
            }
            _ => Self::No,
        })
    }
}

fn wait<Arguments>(_: &Machine, _: &StateCall, _: Arguments) -> Result<Outcome> {
    Ok(Outcome::unchanged(""))
}

fn run(machine: &Machine, call: &StateCall, command: Command) -> Result<Outcome> {
    let Some((purpose, text)) = command.to_run(machine, call)? else {
        let comment = format!("Command \"{}\" would have been executed", call.name);
        return Ok(command.preview(comment, map! { "cmd" => &call.name }));
    };
    let line = match command.templating.is_asked_for() {
        true => machine.render_own_text(text.to_owned(), &Map::new())?,
        false => text.to_owned(),
    };
    let ran = CommandLine::Shell(line).run(purpose, &command.options)?;
    Ok(command.report(
        call,
        (purpose, text),
        format!("Command \"{text}\" run"),
        ran,
    ))
}

fn run_script(machine: &Machine, call: &StateCall, script: Script) -> Result<Outcome> {
    let command = &script.command;
    let Some((purpose, text)) = command.to_run(machine, call)? else {
        return Ok(command.preview(
            format!("Command '{}' would have been executed", call.name),
            Map::new(),
        ));
    };
    let source = FileSource::new(machine, script.source.as_deref().unwrap_or(text))?;
    // Without `args`, what follows the first word of the name is passed to the script.
    let from_name = text.split_once(' ').map(|(_, rest)| Value::from(rest));
    let arguments = script.args.0.as_ref().or(from_name.as_ref());
    Ok(
        match script::run(
            purpose,
            &source,
            &command.templating,
            arguments,
            &command.options,
        )? {
            Some(ran) => {
                command.report(call, (purpose, text), format!("Command '{text}' run"), ran)
            }
            None => Outcome::failed(format!(
                "Unable to cache script {} from saltenv '{}'",
                source.shown, call.saltenv
            ))
            .with_changes(script::not_found()),
        },
    )
}

impl Command {
    /// In a dry run, only the `test_name` of a stateful command is run.
    fn to_run<'a>(
        &'a self,
        machine: &Machine,
        call: &'a StateCall,
    ) -> Result<Option<(Purpose, &'a str)>> {
        let chosen = match (machine.permit(), &self.stateful) {
            (Some(permit), _) => (permit.into(), call.name.as_str()),
            (None, Some(Stateful::Yes(Some(test_name)))) => {
                (Purpose::AuthorsOwn, test_name.as_str())
            }
            (None, _) => return Ok(None),
        };
        if let Some(directory) = &self.options.cwd.0
            && self.options.root.0.is_none()
            && !Path::new(directory).is_dir()
        {
            bail!(NotThereYet(format!(
                "Desired working directory \"{directory}\" is not available"
            )));
        }
        Ok(Some(chosen))
    }

    fn is_stateful(&self) -> bool {
        matches!(self.stateful, Some(Stateful::Yes(_)))
    }

    /// Only a stateful command itself can tell what it would change.
    fn preview(&self, comment: String, changes: Map) -> Outcome {
        match self.is_stateful() {
            true => Outcome::unknown(""),
            false => Outcome::would_change(comment, changes),
        }
    }

    fn report(
        &self,
        call: &StateCall,
        (purpose, text): (Purpose, &str),
        comment: String,
        mut ran: Ran,
    ) -> Outcome {
        if ran.timed_out && self.ignore_timeout {
            ran.retcode = Some(0);
        }
        let has_failed = ran.has_failed();
        let mut outcome = match self.is_stateful() {
            true => interpret(ran),
            false => Outcome::changed(comment, ran.into_map()),
        };
        let is_preview = !matches!(purpose, Purpose::Change(_));
        if has_failed {
            outcome.status = Status::Failed;
        } else if is_preview && outcome.status == Status::Succeeded && !outcome.changes.is_empty() {
            outcome.status = Status::WouldChange;
        }
        if text != call.name {
            outcome.name = Some(text.into());
        }
        outcome
    }
}

/// A stateful command says what it did: in a JSON object, or in a last line of `name=value` pairs.
fn interpret(mut ran: Ran) -> Outcome {
    if ran.stdout.is_empty() {
        return Outcome::unchanged(ran.stderr);
    }
    let (before, last_line) = ran
        .stdout
        .trim_end()
        .rsplit_once('\n')
        .unwrap_or(("", &ran.stdout));
    let (mut said, other_output) = match crate::data::json::parse(&ran.stdout) {
        Ok(Value::Map(said)) => (said, ""),
        Ok(_) => return Outcome::failed("script JSON output must be a JSON object (e.g., {})!"),
        Err(_) => match pairs(last_line) {
            Some(said) => (said, before),
            None => {
                let comment = "Failed parsing script output! Stdout must be JSON or a line of name=value pairs.";
                return Outcome::failed(comment).with_changes(ran.into_map());
            }
        },
    };
    let comment = said
        .remove("comment")
        .map_or(String::new(), |comment| comment.to_string());
    let changed = said
        .get("changed")
        .map_or("no".to_owned(), Value::to_string);
    match changed.to_lowercase().as_str() {
        "false" | "no" | "0" => Outcome::unchanged(comment),
        "true" | "yes" | "1" => {
            ran.stdout = other_output.to_owned();
            for (key, value) in ran.into_map() {
                said.entry(key).or_insert(value);
            }
            Outcome::changed(comment, said)
        }
        _ => Outcome::failed(format!("Failed parsing boolean value: {changed}")),
    }
}

fn pairs(line: &str) -> Option<Map> {
    let words = split_words(line).ok()?;
    words
        .iter()
        .map(|word| {
            word.split_once('=')
                .filter(|(_, value)| !value.contains('='))
        })
        .collect()
}
