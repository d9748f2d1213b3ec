//! `--retry-failed`: the command whose failures still stand, on the machines where they do.

use super::command_line::{Breadth, RecordedCommand};
use super::record::RunRecord;
use super::standing::{self, StandingFailure};
use super::{last_run, listing, store};
use crate::cli::console;
use crate::cli::flags::{Flags, QubeChoice, Usage};
use crate::data::Args;
use crate::output::Style;
use crate::qubes::{Admin, DOM0};
use crate::system::glob;

/// With `--retry-failed`, the recorded flags with those given now laid over them.
pub fn resolve(given: Flags) -> Result<Flags, Usage> {
    if !given.qubes.retry_failed {
        return Ok(given);
    }
    let runs = store::read_all().map_err(Usage::Failed)?;
    if runs.is_empty() {
        console::complain("no command has been run yet");
        return Err(Usage::Shown(1));
    }
    let failures = standing::failures(&runs, &Admin::new());
    let mut open = (failures.iter()).filter(|failure| !to_retry(failure, &given).is_empty());
    let Some(failure) = open.next() else {
        let text = why_nothing(&runs, &failures);
        console::print(false, |page| page.line(Style::Plain, &text));
        return Err(Usage::Shown(0));
    };
    let (is_preview, arguments) = without_preview(&given.command);
    let mut command = narrowed(failure, &given);
    let header = &failure.run.header;
    let time = listing::time(header.began_ms);
    let verb = if is_preview { "previewing" } else { "making" };
    console::complain(&format!(
        "{verb} a retry of run {} of {time}:\n  {command}",
        header.id
    ));
    for other in open {
        console::complain(&format!(
            "run {} is left for another --retry-failed; it failed on {}",
            other.run.header.id,
            other.machines.join(", ")
        ));
    }
    if is_preview && (command.breadth() < Breadth::SomeStates || command.has_saved_plan()) {
        console::complain("that command has no preview, so nothing was run");
        return Err(Usage::Shown(0));
    }
    command.words = match last_run::whole_command_of(failure.run) {
        Some(words) if arguments.is_empty() => words,
        _ => command.filled_with(&arguments).map_err(|error| {
            console::complain(&format!("{error:#}"));
            Usage::Shown(2)
        })?,
    };
    if is_preview {
        make_dry(&mut command, given.is_plan());
    }
    let mut flags = Flags::read(&command.to_arguments())?;
    flags.retry_of = Some(failure.run.first_id().to_owned());
    Ok(flags)
}

/// Less those that this call leaves out, which stay for a later one.
fn to_retry<'a>(failure: &'a StandingFailure, given: &Flags) -> Vec<&'a str> {
    let is_left_out = |machine: &str| match machine {
        DOM0 => given.run.skip_dom0,
        qube => (given.qubes.exclude.iter()).any(|pattern| glob::matches(pattern, qube)),
    };
    let machines = failure.machines.iter().map(String::as_str);
    machines.filter(|machine| !is_left_out(machine)).collect()
}

fn narrowed(failure: &StandingFailure, given: &Flags) -> RecordedCommand {
    let machines = to_retry(failure, given);
    let mut command = failure.run.header.command.clone();
    let mut added = given.given_options();
    let options = &mut command.options;
    if !machines.contains(&DOM0) {
        options.append(&mut added);
        options.retain(|word| !QubeChoice::is_made_by(word) && word != "--skip-dom0");
        let targets = format!("--targets={}", machines.join(","));
        options.splice(..0, ["--skip-dom0".to_owned(), targets]);
    } else if options.first().is_some_and(|word| word == "--dom0-only") {
        let fits = |word: &String| Flags::parse_quietly(&[options[0].clone(), word.clone()]);
        added.retain(|word| fits(word).is_some());
    }
    options.append(&mut added);
    command
}

/// `plan` in front, or `test=True` anywhere, asks for a preview.
fn without_preview(words: &[String]) -> (bool, Vec<String>) {
    let is_test = |word: &String| {
        let args = Args::from_words(std::slice::from_ref(word));
        args.keyword.get("test").is_some_and(|test| test.is_true())
    };
    let rest = words.strip_prefix(&["plan".to_owned()]).unwrap_or(words);
    let rest = Vec::from_iter(rest.iter().filter(|word| !is_test(word)).cloned());
    (rest.len() < words.len(), rest)
}

fn make_dry(command: &mut RecordedCommand, is_plan: bool) {
    let names = Args::from_words(&command.words[1..]).positional.len();
    let flags = Flags::parse_quietly(&[command.options.clone(), vec!["x".into()]].concat());
    let has_dom0_and_qubes =
        (flags.as_ref()).is_some_and(|it| !it.run.skip_dom0 && !it.selection().is_empty());
    let can_be_plan = match command.function() {
        // A plan of an SLS in some qubes would leave dom0 out.
        "state.apply" | "state.sls" => names == 0 || (names == 1 && !has_dom0_and_qubes),
        "state.highstate" => names == 0,
        _ => false,
    };
    // Of two, the later would count.
    command.words.retain(|word| !word.starts_with("test="));
    if command.function() == "apply" || (is_plan && can_be_plan) {
        command.words[0] = "plan".to_owned();
        // A plan that names no qube is one of all qubes.
        let is_for_dom0 = |flags: Flags| !flags.dom0_only && flags.selection().is_empty();
        if can_be_plan && flags.is_some_and(is_for_dom0) {
            command.options.push(format!("--targets={DOM0}"));
        }
    } else {
        command.words.push("test=True".to_owned());
    }
}

fn why_nothing(runs: &[RunRecord], left_out: &[StandingFailure]) -> String {
    if !left_out.is_empty() {
        let machines = left_out.iter().flat_map(|failure| failure.machines.clone());
        let machines = Vec::from_iter(machines).join(", ");
        return format!("Nothing is left to retry but what you have left out: {machines}.");
    }
    if let Some(run) = runs.iter().rfind(|run| run.is_running) {
        return format!("Nothing to retry yet: run {} is at work.", run.header.id);
    }
    match runs.iter().rfind(|run| standing::is_retryable(run)) {
        Some(last) if last.end.is_none_or(|end| end.exit_code != 0) => format!(
            "Nothing to retry: where run {} failed, a later run has succeeded, or there is no such qube.",
            last.header.id
        ),
        _ => "No qube failed in the last run.".to_owned(),
    }
}
