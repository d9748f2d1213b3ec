//! The command line: flags, the commands that they choose, and what people and programs see.

mod abbreviations;
mod apply;
mod check;
mod commands;
mod completion;
mod console;
mod doctor;
mod document;
mod events;
mod explain;
mod flags;
mod generate;
mod history;
mod import;
mod in_order;
mod live;
mod logging;
mod plan_document;
mod presenter;
mod pull;
mod run_log;
mod salt_call;
mod saved_plan;
mod selftest;
mod short_plan;
mod ssh;
mod status;
mod stock;
mod summary;
mod updater;
mod verdict_lines;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Result, anyhow};

use crate::dispatch::dom0::local::Tree;
use crate::dispatch::ssh::askpass;
use crate::dispatch::{Role, qube};
use crate::system::{ffi, schedule};
use crate::tree::Config;
use flags::{Flags, Usage};
use run_log::RunLog;

pub fn main() -> ExitCode {
    ffi::use_builtin_name_services();
    let code = run(std::env::args_os()).unwrap_or_else(|error| {
        console::complain(&format!("{error:#}"));
        1
    });
    ExitCode::from(console::finish(code))
}

fn run(mut arguments: impl Iterator<Item = OsString>) -> Result<u8> {
    let program = arguments.next().unwrap_or_default();
    let as_text = |word: OsString| {
        word.into_string()
            .map_err(|word| anyhow!("the argument {word:?} is not UTF-8"))
    };
    let mut words = arguments.map(as_text).collect::<Result<Vec<_>>>()?;
    if let [word] = words.as_slice()
        && let Some(role) = Role::from_argument(word)
    {
        return qube::play(role).map(|()| 0);
    }
    if askpass::is_called(&program) {
        return askpass::pass_on(&words.concat());
    }
    if Path::new(&program).ends_with(ssh::NAME) {
        return ssh::run(&words);
    }
    if words.first().is_some_and(|word| word == "ssh") {
        return ssh::run(&words[1..]);
    }
    stock::hand_back(&program, &words)?;
    if Path::new(&program).ends_with(updater::NAME) {
        return updater::run(&words);
    }
    completion::answer_shell(Flags::documented);
    if let Some(("generate", what)) = words
        .split_first()
        .map(|(first, rest)| (first.as_str(), rest))
    {
        return generate::run(Flags::documented(), what);
    }
    if Path::new(&program).ends_with("salt-call") {
        words.insert(0, flags::DOM0_ONLY.to_owned());
    }
    if let [.., option, path] = words.as_slice()
        && option == schedule::ARGUMENTS_OPTION
    {
        let arguments = schedule::read_arguments(path)?;
        words.splice(words.len() - 2.., arguments);
    }
    match Flags::read(&words).and_then(history::retry::resolve) {
        Ok(flags) => run_command(&flags),
        Err(Usage::Shown(code)) => Ok(code),
        Err(Usage::Failed(error)) => Err(error),
    }
}

fn run_command(flags: &Flags) -> Result<u8> {
    logging::start(flags.salt.log_level);
    // Before anything can fail, or the file would still tell of an earlier run's success.
    let mut log = RunLog::open(flags)?;
    let code = run_on_tree(flags, &mut log);
    log.close(*code.as_ref().unwrap_or(&1));
    code
}

fn run_on_tree(flags: &Flags, log: &mut RunLog) -> Result<u8> {
    let tree = Tree::new(Config::load(&flags.config_overrides())?);
    log.begin_record(flags, &tree.config);
    match flags.subcommand() {
        Some(command) => (command.run)(&tree, flags, log),
        None => apply::run(&tree, flags, log),
    }
}
