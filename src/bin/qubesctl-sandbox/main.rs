//! A simulated Qubes host on any Linux machine. It is not a security boundary.
//!
//! This one program is also the first process of each qube and every Qubes tool inside the
//! sandbox; the name that it is called by chooses the part.

#![allow(clippy::disallowed_methods, reason = "not a part of qubesctl")]

mod cli;
mod demo;
mod faults;
mod host;
mod layers;
mod machine;
mod namespaces;
mod paths;
mod qubesd;
mod qubesdb;
mod release;
mod sys;
mod template_features;
mod tools;
mod yaml;

use std::path::PathBuf;
use std::process::ExitCode;

use machine::{agent, boot, cgroup, job};

fn main() -> ExitCode {
    let path = PathBuf::from(std::env::args_os().next().unwrap_or_default());
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let result = match &*name {
        boot::NAME => boot::main(),
        agent::NAME => agent::main(),
        cgroup::REMOVER => cgroup::remover_main(),
        job::NAME => job::main(),
        _ => tools::find(&name).unwrap_or(cli::main)(),
    };
    ExitCode::from(result.unwrap_or_else(|error| {
        eprintln!("{name}: {error:#}");
        1
    }))
}
