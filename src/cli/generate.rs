//! `PROGRAM generate WHAT`: man pages, completions and reference pages, made from the code.

use std::fmt::Write as _;
use std::io::{self, Write};

use anyhow::Result;
use clap::Command;

use super::{completion, console};
use crate::dispatch::CATALOG;
use crate::engine::{FunctionBody, State};

const NOTICE: &str = "This page is generated from the code by `qubesctl generate";

pub fn run(command: Command, what: &[String]) -> Result<u8> {
    let mut stdout = io::stdout().lock();
    let words: Vec<_> = what.iter().map(String::as_str).collect();
    let name = words
        .get(1)
        .map_or(command.get_name(), |name| name)
        .to_owned();
    match words.as_slice() {
        ["man"] | ["man", _] => write_man_page(command.name(name), &mut stdout)?,
        [shell @ ("bash" | "zsh" | "fish")] | [shell @ ("bash" | "zsh" | "fish"), _] => {
            completion::write_script(shell, &name, &mut stdout)?;
        }
        ["states"] => stdout.write_all(states_page()?.as_bytes())?,
        ["functions"] => stdout.write_all(functions_page()?.as_bytes())?,
        _ => {
            console::complain(
                "generate takes man, bash, zsh or fish, each with an optional program name; or states, or functions",
            );
            return Ok(2);
        }
    }
    Ok(0)
}

/// clap_mangen's own page would list each option in the synopsis, and reflow the closing tables.
fn write_man_page(mut command: Command, sink: &mut dyn Write) -> io::Result<()> {
    let usage = command.render_usage().to_string();
    let tables = command.get_after_help().cloned().unwrap_or_default();
    let page = clap_mangen::Man::new(command);
    page.render_title(sink)?;
    page.render_name_section(sink)?;
    writeln!(
        sink,
        ".SH SYNOPSIS\n{}",
        usage.trim_start_matches("Usage: ")
    )?;
    page.render_options_section(sink)?;
    for table in tables.to_string().split("\n\n") {
        let (title, rows) = table.split_once(":\n").unwrap_or(("Notes", table));
        let rows = rows.replace('-', r"\-");
        writeln!(sink, ".SH {}\n.nf\n{rows}\n.fi", title.to_uppercase())?;
    }
    Ok(())
}

fn states_page() -> Result<String> {
    let mut page = format!(
        "# States\n\n{NOTICE} states`.\n\n\
         Every state also takes `name`, the requisites and the global arguments. An argument under \
         \"Refused\" is one that Salt honours and we do not: the state fails and names it. Any other \
         unknown argument is ignored, with a warning in the result.\n"
    );
    let mut states: Vec<&State> = CATALOG.all_states().collect();
    states.sort_by_key(|state| state.name);
    for states in states.chunk_by(|a, b| module_of(a.name) == module_of(b.name)) {
        writeln!(
            page,
            "\n## {}\n\n| State | Arguments | Refused |\n|---|---|---|",
            module_of(states[0].name)
        )?;
        for state in states {
            let watch = if state.on_watch.is_some() {
                " Reacts to `watch`."
            } else {
                ""
            };
            let (arguments, refused) = (
                listed(&state.accepted().join(" ")),
                state.refused().join(", "),
            );
            writeln!(
                page,
                "| `{}`: {}{watch} | {arguments} | {refused} |",
                state.name,
                sentence(state.summary)
            )?;
        }
    }
    Ok(page)
}

fn functions_page() -> Result<String> {
    let mut page = format!(
        "# Functions\n\n{NOTICE} functions`.\n\n\
         Functions are called on the command line, by `module.run`, and in templates as \
         `salt['module.function'](...)`. For a qube, a \"host\" function runs in that qube and any \
         other in its disposable. An argument that ends in `=` is optional.\n"
    );
    let mut functions: Vec<_> = CATALOG.all_functions().collect();
    functions.sort_by_key(|function| function.name);
    for functions in functions.chunk_by(|a, b| module_of(a.name) == module_of(b.name)) {
        writeln!(
            page,
            "\n## {}\n\n| Function | Runs on | Purpose |\n|---|---|---|",
            module_of(functions[0].name)
        )?;
        for function in functions {
            let place = if matches!(
                function.body,
                FunctionBody::Host(_) | FunctionBody::Changing(_)
            ) {
                "host"
            } else {
                "controller"
            };
            let signature = function.parameters();
            writeln!(
                page,
                "| `{}({})` | {place} | {} |",
                function.name,
                signature.join(", "),
                sentence(function.summary)
            )?;
        }
    }
    Ok(page)
}

fn module_of(name: &str) -> &str {
    name.split_once('.').map_or(name, |(module, _)| module)
}

fn listed(arguments: &str) -> String {
    let names = arguments
        .split_whitespace()
        // The engine passes these itself.
        .filter(|name| !name.starts_with("__"))
        .map(|name| if name == "**" { "any other" } else { name });
    names.collect::<Vec<_>>().join(", ")
}

fn sentence(summary: &str) -> String {
    format!("{}.", summary.trim_end_matches('.').replace('|', "\\|"))
}
