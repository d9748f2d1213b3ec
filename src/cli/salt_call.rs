//! dom0's own part of a command, which is `salt-call --local`.

use std::io::IsTerminal;
use std::time::Instant;

use anyhow::Result;

use super::flags::Flags;
use super::presenter::Presenter;
use super::{completion, console, document, status};
use crate::data::{Value, spelling::nearest, text::is_printable_ascii};
use crate::dispatch::Task;
use crate::dispatch::dom0::local::Tree;
use crate::dispatch::dom0::{Conductor, Dom0Observer, Ending, Failure, QubeReport};
use crate::engine::{CallError, Execution};
use crate::output::{Line, Style};
use crate::system::Mode;

/// Returns `salt-call`'s exit code.
pub fn run(
    tree: &Tree,
    conductor: &Conductor,
    task: &Task,
    flags: &Flags,
    presenter: &Presenter,
) -> u8 {
    let (name, began) = (tree.config.id.as_str(), Instant::now());
    let observer = Dom0Observer::begin(name, presenter, task.first_phase());
    let perform = || conductor.in_dom0(&observer, |session| task.perform(session));
    let performed = presenter.showing_life(name, perform);
    let mode = performed
        .as_ref()
        .map_or(task.mode(), |performed| performed.mode);
    let record = |ending, changed, changes| {
        let time_by_phase = vec![(task.first_phase(), began.elapsed())];
        presenter.record(&QubeReport {
            changed,
            changes,
            is_dry_run: mode == Mode::Dry,
            time_by_phase,
            warnings: observer.take_warnings(),
            ..QubeReport::new(name, ending)
        });
    };
    let performed = match performed {
        Ok(performed) => performed,
        Err(error) => {
            record(
                Failure::of_task(task.first_phase(), &error).into(),
                0,
                Vec::new(),
            );
            return if presenter.is_short() {
                1
            } else {
                report_error(task, &error)
            };
        }
    };
    status::made::remember(flags, task, &performed);
    if performed.has_nothing_to_do && !flags.selection().is_empty() {
        record(Ending::NOTHING_TO_DO, 0, Vec::new());
        if !presenter.is_short() {
            console::print(false, |page| {
                page.line(Style::Plain, &format!("{name}: SKIP (nothing to do)"))
            });
        }
        return 0;
    }
    let ending = performed
        .failure
        .as_ref()
        .map_or(Ending::Succeeded, |(phase, cause)| {
            Failure::of_task(*phase, cause).into()
        });
    record(ending, performed.changed, performed.changes());
    if presenter.is_short() {
        return performed.failure.is_some().into();
    }
    let is_clean = performed.changed == 0 && performed.failure.is_none();
    if flags.is_plan() && is_clean && flags.salt.out_file.is_none() {
        console::print(false, |page| {
            page.line(Style::Plain, &format!("{name}: OK"))
        });
    } else if let Err(error) = print_result(tree, task, flags, &performed.execution) {
        console::complain(&format!("{error:#}"));
        return 1;
    }
    let passes_through = tree
        .config
        .opts
        .get("retcode_passthrough")
        .is_some_and(Value::is_true);
    let code = match performed.execution.retcode {
        0 => 0,
        // As the kernel would cut it, except that a failure never becomes 0.
        retcode if passes_through => (retcode as u8).max(1),
        _ => 1,
    };
    // Freeing a large result piece by piece would only delay the exit.
    std::mem::forget(performed);
    code
}

fn print_result(tree: &Tree, task: &Task, flags: &Flags, execution: &Execution) -> Result<()> {
    if flags.salt.versions_report {
        console::print(false, |page| {
            page.line(Style::Plain, &execution.answer.to_value().to_string())
        });
        return Ok(());
    }
    let write =
        |sink: &mut dyn FnMut(Line)| task.write("local", execution, &tree.config.opts, sink);
    if let Some(path) = &flags.salt.out_file {
        let mut text = String::new();
        write(&mut |line| text.extend([&line.text, "\n"]))?;
        return document::write_out_file(path, &text);
    }
    // What is for people may reach a terminal through `tee`; what is for programs stays exact.
    let is_for_programs = matches!(task.outputter.as_deref(), Some("json" | "yaml" | "txt"))
        && !std::io::stdout().is_terminal();
    let mut written = Ok(());
    console::print(flags.wants_color(), |page| {
        written = write(&mut |line| {
            let text = if is_for_programs || is_printable_ascii(&line.text) {
                line.text
            } else {
                console::without_controls(&line.text)
            };
            page.line(line.style, &text);
        });
    });
    written
}

fn report_error(task: &Task, error: &anyhow::Error) -> u8 {
    let (text, code) = match error.downcast_ref() {
        Some(CallError::Unavailable(name)) if *name == task.function => {
            (format!("{error:#}{}", hint_for(name)), 255)
        }
        Some(CallError::InvalidArguments(_)) => (format!("{error:#}"), 1),
        _ => (format!("Error running '{}': {error:#}", task.function), 1),
    };
    console::print_error(&text);
    code
}

fn hint_for(unknown: &str) -> String {
    match nearest(unknown, completion::commands_and_functions()) {
        Some(near) => format!("\nDid you mean '{near}'?"),
        None if unknown.contains('.') => String::new(),
        None => "\n`qubesctl --help` lists the commands.".to_owned(),
    }
}
