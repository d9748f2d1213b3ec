//! `PROGRAM generate WHAT`: man pages, completions and reference pages, made from the code.

mod reference;

use std::io::{self, Write};

use anyhow::Result;
use clap::Command;

use super::{completion, console};
use reference::{functions_page, states_page};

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
