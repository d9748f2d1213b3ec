//! Shell completion. The shell's script asks this program, so names are always current.

use std::ffi::OsStr;
use std::io::Write;

use anyhow::{Context, Result};
use clap::Command;
use clap_complete::env::{CompleteEnv, Shells};
use clap_complete::{ArgValueCompleter, CompletionCandidate};

use super::commands::{self, Subcommand};
use super::flags::Flags;
use crate::dispatch::CATALOG;
use crate::qubes::Admin;
use crate::tree::{Config, ConfigOverrides, Files, Roots, sls};

const VARIABLE: &str = "QUBESCTL_COMPLETE";
const TAKE_SLS: &[&str] = &[
    "state.apply",
    "state.sls",
    "state.show_sls",
    "state.show_low_sls",
    "state.sls_id",
    "apply",
    "check",
    "explain",
    "plan",
];

/// Answers and exits, if it is a shell that is asking.
pub fn answer_shell(command: fn() -> Command) {
    CompleteEnv::with_factory(|| with_completers(command()))
        .var(VARIABLE)
        .complete();
}

pub fn write_script(shell: &str, program: &str, sink: &mut dyn Write) -> Result<()> {
    let shells = Shells::builtins();
    let completer = shells
        .completer(shell)
        .with_context(|| format!("there is no completion for {shell}"))?;
    completer.write_registration(VARIABLE, program, program, program, sink)?;
    if shell == "zsh" {
        // zsh loads an installed script at the first Tab, which clap's script alone leaves unanswered.
        writeln!(
            sink,
            r#"[[ $funcstack[1] != _{program} ]] || $_comps[{program}] "$@""#
        )?;
    }
    Ok(())
}

/// What a command line can start with.
pub fn commands_and_functions() -> impl Iterator<Item = &'static str> {
    let functions = CATALOG.all_functions().map(|function| function.name);
    let commands = commands::ALL.iter().map(Subcommand::name);
    commands.chain(["generate"]).chain(functions)
}

fn with_completers(command: Command) -> Command {
    command.mut_args(|argument| match argument.get_id().as_str() {
        "command" => argument.add(ArgValueCompleter::new(command_word)),
        "targets" | "exclude" | "based_on" | "skip" => {
            argument.add(ArgValueCompleter::new(|typed: &OsStr| {
                in_list(typed, qube_names())
            }))
        }
        _ => argument,
    })
}

fn command_word(typed: &OsStr) -> Vec<CompletionCandidate> {
    // The shell passes the whole line after `--`.
    let line: Vec<_> = std::env::args()
        .skip_while(|word| word != "--")
        .skip(1)
        .collect();
    let before = line.split_last().map_or(&[][..], |(_, before)| before);
    let so_far = Flags::documented()
        .ignore_errors(true)
        .try_get_matches_from(before)
        .ok();
    let so_far: Vec<&String> = so_far
        .iter()
        .flat_map(|matches| matches.get_many("command"))
        .flatten()
        .collect();
    let names = match so_far.as_slice() {
        [] => commands_and_functions().map(str::to_owned).collect(),
        [command] if *command == "explain" => qube_names(),
        [command, ..] if TAKE_SLS.contains(&command.as_str()) => sls_names().unwrap_or_default(),
        _ => Vec::new(),
    };
    in_list(typed, names)
}

/// Completes the last of some names separated by commas.
fn in_list(typed: &OsStr, mut names: Vec<String>) -> Vec<CompletionCandidate> {
    let typed = typed.to_string_lossy();
    let (done, begun) = typed.split_at(typed.rfind(',').map_or(0, |comma| comma + 1));
    names.retain(|name| name.starts_with(begun));
    names.sort();
    names.dedup();
    names
        .iter()
        .map(|name| CompletionCandidate::new(format!("{done}{name}")))
        .collect()
}

fn qube_names() -> Vec<String> {
    Admin::new()
        .list()
        .into_iter()
        .flatten()
        .map(|qube| qube.name)
        .collect()
}

fn sls_names() -> Result<Vec<String>> {
    let roots = Roots::states(&Config::load(&ConfigOverrides::default())?);
    let mut names = Vec::new();
    for saltenv in roots.environments() {
        names.extend(sls::matching(&roots, &saltenv, "*")?);
    }
    Ok(names)
}
