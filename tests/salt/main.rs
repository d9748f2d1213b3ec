//! The comparison with real Salt. `README.md` beside this file describes the cases and the options.

#![allow(clippy::disallowed_methods, reason = "not a part of qubesctl")]

mod case;
mod differences;
mod observe;
mod program;
mod recording;
mod scratch;
mod tree;

use std::process::ExitCode;

use anyhow::Result;
use libtest_mimic::{Arguments, Trial};
use nix::sys::stat::{Mode, umask};

fn main() -> Result<ExitCode> {
    umask(Mode::from_bits_truncate(0o022));
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.first().map(String::as_str) {
        Some("--record") => recording::record(&arguments[1..]).map(|()| ExitCode::SUCCESS),
        Some("--tree") => tree::compare(&arguments[1..]),
        _ => Ok(libtest_mimic::run(&Arguments::from_args(), trials()?).exit_code()),
    }
}

/// One test for each case.
fn trials() -> Result<Vec<Trial>> {
    let mut trials = Vec::new();
    for file in case::file_names()? {
        let mut recordings = recording::load(&file)?;
        for (name, case) in case::load(&file)? {
            let recorded = recordings.shift_remove(&name);
            let lacking = case.unmet_need().map(|need| format!("needs {need}"));
            let replay = move || {
                recording::replay(&case, recorded).map_err(|error| format!("{error:#}").into())
            };
            let trial = Trial::test(format!("{file}::{name}"), replay);
            trials.push(
                trial
                    .with_ignored_flag(lacking.is_some())
                    .with_kind(lacking.unwrap_or_default()),
            );
        }
    }
    Ok(trials)
}
