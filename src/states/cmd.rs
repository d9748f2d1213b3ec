//! `cmd.*`: commands and scripts, always or when something they watch has changed.

use std::path::Path;

use anyhow::{Result, bail};

use crate::data::{Map, Value};
use crate::engine::{Machine, Outcome, State, StateBody, StateCall, Status};
use crate::map;
use crate::modules::cmd::invocation::{Ran, option, split_words};
use crate::modules::cmd::{self, script};

macro_rules! with_shared_arguments {
    ($own:literal) => {
        concat!(
            $own,
            " cwd runas group shell env clean_env prepend_path umask stdin stdin_raw_newlines timeout bg template",
            " stateful success_retcodes success_stdout success_stderr hide_output rstrip reset_system_locale",
            // These steer Salt's log, or matter on Windows alone.
            " output_loglevel use_vt ignore_retcode password"
        )
    };
}

const COMMAND: &str = with_shared_arguments!("ignore_timeout redirect_stderr");
const SCRIPT: &str = with_shared_arguments!("source args context defaults saltenv");
const UNSUPPORTED: &str = "root output_encoding";

pub const STATES: &[State] = &[
    State::host("cmd.run", "Run a command in the shell.", COMMAND, run)
        .unsupported(UNSUPPORTED)
        .on_watch(StateBody::Host(run)),
    State::host(
        "cmd.wait",
        "Run a command when a watched state has changed.",
        COMMAND,
        wait,
    )
    .unsupported(UNSUPPORTED)
    .on_watch(StateBody::Host(run)),
    State::host("cmd.watch", "Another name for cmd.wait.", COMMAND, wait)
        .unsupported(UNSUPPORTED)
        .on_watch(StateBody::Host(run)),
    State::host(
        "cmd.script",
        "Fetch a script and run it.",
        SCRIPT,
        run_script,
    )
    .showing_others_to_template()
    .unsupported(UNSUPPORTED)
    .on_watch(StateBody::Host(run_script)),
    State::host(
        "cmd.wait_script",
        "Run a script when a watched state has changed.",
        SCRIPT,
        wait,
    )
    .showing_others_to_template()
    .unsupported(UNSUPPORTED)
    .on_watch(StateBody::Host(run_script)),
];

fn wait(_: &Machine, _: &StateCall) -> Result<Outcome> {
    Ok(Outcome::unchanged(""))
}

fn run(machine: &Machine, call: &StateCall) -> Result<Outcome> {
    let params = &call.params;
    let Some(command) = command_to_run(call)? else {
        let comment = format!("Command \"{}\" would have been executed", call.name);
        return Ok(preview(call, comment, map! { "cmd" => &call.name }));
    };
    let mut ran = cmd::run(
        machine,
        params,
        &command.as_str().into(),
        true,
        params.flag("redirect_stderr", false),
    )?;
    if ran.timed_out && params.flag("ignore_timeout", false) {
        ran.retcode = Some(0);
    }
    Ok(report(
        call,
        &command,
        format!("Command \"{command}\" run"),
        ran,
    ))
}

fn run_script(machine: &Machine, call: &StateCall) -> Result<Outcome> {
    let params = &call.params;
    let Some(command) = command_to_run(call)? else {
        return Ok(preview(
            call,
            format!("Command '{}' would have been executed", call.name),
            Map::new(),
        ));
    };
    let source = params.text("source")?.unwrap_or_else(|| command.clone());
    // Without `args`, what follows the first word of the name is passed to the script.
    let from_name = command.split_once(' ').map(|(_, rest)| Value::from(rest));
    let arguments = params
        .get("args")
        .filter(|given| given.is_true())
        .or(from_name.as_ref());
    Ok(match script::run(machine, params, &source, arguments)? {
        Some(ran) => report(call, &command, format!("Command '{command}' run"), ran),
        None => Outcome::failed(format!(
            "Unable to cache script {source} from saltenv '{}'",
            call.saltenv
        ))
        .with_changes(script::not_found()),
    })
}

/// In a dry run, only the `test_name` of a stateful command is run.
fn command_to_run(call: &StateCall) -> Result<Option<String>> {
    let params = &call.params;
    if params
        .get("env")
        .is_some_and(|env| !matches!(env, Value::List(_) | Value::Map(_)))
    {
        bail!("Invalidly-formatted 'env' parameter. See documentation.");
    }
    let command = if call.test {
        let test_name = params
            .list("stateful")
            .first()
            .and_then(|first| first.get("test_name"));
        test_name.map(Value::to_string)
    } else {
        Some(call.name.clone())
    };
    if let Some(directory) = option(params, "cwd")?
        && command.is_some()
        && !Path::new(&directory).is_dir()
    {
        bail!("Desired working directory \"{directory}\" is not available");
    }
    Ok(command)
}

fn is_stateful(call: &StateCall) -> bool {
    matches!(
        call.params.get("stateful"),
        Some(Value::Bool(true) | Value::List(_))
    )
}

/// Only a stateful command itself can tell what it would change.
fn preview(call: &StateCall, comment: String, changes: Map) -> Outcome {
    if is_stateful(call) {
        Outcome::would_change("", Map::new())
    } else {
        Outcome::would_change(comment, changes)
    }
}

fn report(call: &StateCall, command: &str, comment: String, ran: Ran) -> Outcome {
    let has_failed = ran.has_failed();
    let mut outcome = if is_stateful(call) {
        interpret(ran)
    } else {
        Outcome::changed(comment, ran.into_map())
    };
    if has_failed {
        outcome.status = Status::Failed;
    } else if call.test && outcome.status == Status::Succeeded && !outcome.changes.is_empty() {
        outcome.status = Status::WouldChange;
    }
    if command != call.name {
        outcome.name = Some(command.into());
    }
    outcome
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
