//! `qubes-vm-update`: the backend of the GUI updater. docs/updater.md has its protocol.

mod display;
mod flags;

use anyhow::Result;
use clap::{CommandFactory, Parser};

use super::{completion, console, generate};
use crate::dispatch::Phase;
use crate::dispatch::dom0::update::{self, Chosen, Restarts, UnknownQubes, exit};
use crate::dispatch::dom0::{Ending, Failure, QubeReport, Reporter, interrupt};
use crate::output::Style;
use crate::qubes::{Admin, DOM0};
use display::Display;
use flags::UpdaterFlags;

pub const NAME: &str = "qubes-vm-update";

pub fn run(words: &[String]) -> Result<u8> {
    completion::answer_shell(UpdaterFlags::command);
    if let [first, what @ ..] = words
        && first == "generate"
    {
        return generate::run(UpdaterFlags::command(), what);
    }
    let line = Vec::from_iter([NAME].into_iter().chain(words.iter().map(String::as_str)));
    let flags = match UpdaterFlags::try_parse_from(&line) {
        Ok(flags) => flags,
        Err(error) => {
            let _ = error.print();
            return Ok(error.exit_code() as u8);
        }
    };
    if !flags.dry_run {
        interrupt::listen(|text| console::print_error(&format!("{NAME}: {text}")))?;
    }
    let (admin, is_after_r4_3) = (Admin::new(), update::is_after_r4_3());
    let chosen = match flags.choice(is_after_r4_3).choose(&admin) {
        Err(error) if error.is::<UnknownQubes>() => {
            console::print_error(&error.to_string());
            return Ok(exit::UNKNOWN_QUBE);
        }
        chosen => chosen?,
    };
    if flags.dry_run {
        print_lines(&preview(&admin, &flags, &chosen, is_after_r4_3)?);
        return Ok(flags.success_code(!chosen.is_empty()));
    }
    update(&admin, &flags, &chosen, &line.join(" "))
}

fn update(admin: &Admin, flags: &UpdaterFlags, chosen: &Chosen, command_line: &str) -> Result<u8> {
    let display = Display::open(&flags.output, command_line)?;
    if !flags.output.quiet {
        print_lines(&remarks(chosen));
    }
    let (qubes, options) = (chosen.qubes(), flags.update_options());
    let dom0 = chosen.has_dom0.then_some(DOM0).into_iter();
    display.begin(&Vec::from_iter(
        dom0.chain(qubes.iter().map(String::as_str)),
    ));
    if chosen.has_dom0 {
        update::update_dom0(options.refreshes, command_line, &display);
    }
    if !qubes.is_empty() {
        let concurrency = flags.concurrency();
        let run = update::update_qubes(qubes.clone(), options, concurrency, command_line, &display);
        // A caller waits for a `done` line for each qube.
        if let Err(error) = run {
            for qube in &qubes {
                let ending = Ending::from(Failure::new(Phase::Prepare, &error));
                display.finished(&mut QubeReport::new(qube, ending));
            }
        }
    }
    let updated = display.updated();
    if flags.applies_updates() && !interrupt::is_cancelled() {
        let fail = |qube: &str, code, error| display.fail(qube, code, &error);
        if let Err(error) = update::apply_updates(admin, &updated, flags.apply.apply_to_all, fail) {
            display.fail(DOM0, exit::GENERAL, &error.context("nothing was restarted"));
        }
    }
    let code = match display.exit_code() {
        _ if interrupt::is_cancelled() => interrupt::EXIT_CODE,
        0 => flags.success_code(!updated.is_empty()),
        failure => failure,
    };
    display.close(admin, code);
    Ok(code)
}

/// The GUI finds the names by their line, after its first colon; so remarks come last.
fn preview(
    admin: &Admin,
    flags: &UpdaterFlags,
    chosen: &Chosen,
    is_after_r4_3: bool,
) -> Result<Vec<String>> {
    let mut lines = Vec::new();
    let qubes = chosen.qubes();
    if is_after_r4_3 && !chosen.is_empty() {
        lines.push(if chosen.has_dom0 {
            format!("The admin VM ({DOM0}) will be updated.")
        } else {
            "The admin VM will not be updated.".to_owned()
        });
        if chosen.independent.is_empty() {
            lines.push("No templates and standalones will be updated.".to_owned());
        }
    }
    for (kind, names) in [
        ("templates and standalones", &chosen.independent),
        ("qubes", &chosen.derived),
    ] {
        let listed = match is_after_r4_3 {
            true => format!(" {}", names.join(", ")),
            false => names.join(","),
        };
        if !names.is_empty() {
            lines.push(format!("Following {kind} will be updated:{listed}"));
        }
    }
    if flags.applies_updates() && !qubes.is_empty() {
        let mut restarts = Restarts::after(admin, &qubes)?;
        restarts.others.retain(|_| flags.apply.apply_to_all);
        let lists = [
            ("templates will be shutdown", restarts.templates),
            ("qubes CAN be restarted", restarts.services),
            ("qubes CAN be shutdown", restarts.others),
        ];
        lines.extend(lists.map(|(what, names)| format!("Following {what}: {}", names.join(","))));
    }
    if !flags.output.quiet {
        lines.extend(remarks(chosen));
    }
    Ok(lines)
}

/// None has a colon, which would make it a list of names to the GUI.
fn remarks(chosen: &Chosen) -> Vec<String> {
    let skipped = |(qube, reason): &(String, &str)| format!("Skipped {qube} ({reason})");
    let mut lines = Vec::from_iter(chosen.left_out.iter().map(skipped));
    if chosen.is_empty() {
        lines.push("No qube selected for update".to_owned());
    }
    lines
}

fn print_lines(lines: &[String]) {
    console::print(false, |page| {
        lines.iter().for_each(|line| page.line(Style::Plain, line))
    });
}
