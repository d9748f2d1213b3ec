//! `sudo`, `qubesdb-read`, `xl info` and the menu tools.

use std::env;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;

use anyhow::{Context, Result};
use clap::Parser;

use super::admin::{self, call, field};
use crate::machine::job::Job;
use crate::machine::wire;
use crate::paths::inside;
use crate::qubesdb;

/// Runs a command as another user, with no password, as Qubes OS allows.
#[derive(Parser)]
#[command(args_override_self = true)]
struct Sudo {
    #[arg(short, long, default_value = "root")]
    user: String,
    /// Start in the user's home
    #[arg(short = 'i', long)]
    login: bool,
    #[arg(short = 'E', long)]
    preserve_env: bool,
    /// Accepted and ignored, as is -H
    #[arg(short, long, short_alias = 'H')]
    non_interactive: bool,
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<String>,
}

/// Other users go through the agent, so it needs no set-user-id bit and works without root too.
pub fn sudo() -> Result<u8> {
    let sudo = Sudo::parse();
    let signals = wire::hold_signals()?;
    // `env` takes any `NAME=VALUE` that stands before the command.
    let mut job = Job::foreground(&sudo.user, [vec!["env".to_owned()], sudo.command].concat());
    job.directory = env::current_dir().ok().filter(|_| !sudo.login);
    if sudo.preserve_env {
        job.environment.extend(
            env::vars_os()
                .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok())),
        );
    }
    job.environment
        .extend(env::var("USER").map(|user| ("SUDO_USER".to_owned(), user)));
    if nix::unistd::geteuid().is_root() {
        // As under the real sudo, the command is then a descendant of its caller.
        return Err(job.command()?.exec().into());
    }
    wire::run_in_foreground(&UnixStream::connect(inside::AGENT)?, job, signals)
}

#[derive(Parser)]
struct QubesdbRead {
    #[arg(short)]
    quiet: bool,
    #[arg(required = true)]
    keys: Vec<String>,
}

pub fn qubesdb_read() -> Result<u8> {
    let options = QubesdbRead::parse();
    for key in &options.keys {
        match qubesdb::read(key) {
            None if options.quiet => return Ok(1),
            value => println!(
                "{}",
                value.with_context(|| format!("Failed to read {key}"))?
            ),
        }
    }
    Ok(0)
}

#[derive(Parser)]
enum Xl {
    /// The host's memory in MiB; each running qube takes its `memory`
    Info { key: Option<String> },
}

pub fn xl() -> Result<u8> {
    let Xl::Info { key } = Xl::parse();
    let total: u64 = qubesdb::read(qubesdb::HOST_MEMORY)
        .context("this is not dom0")?
        .parse()?;
    let mut free = total;
    for qube in admin::qubes()?.iter().filter(|qube| qube.state != "Halted") {
        let state = admin::unless(
            "QubesVMNotFoundError",
            call("vm.CurrentState", "", &qube.name, ""),
        )?;
        free = free.saturating_sub(
            field(&state.unwrap_or_default(), "mem")
                .parse()
                .unwrap_or(0)
                / 1024,
        );
    }
    for (name, value) in [
        ("nr_cpus", 4),
        ("total_memory", total),
        ("free_memory", free),
    ] {
        match &key {
            None => println!("{name:23}: {value}"),
            Some(key) if key == name => println!("{value}"),
            Some(_) => {}
        }
    }
    Ok(0)
}

pub fn menus() -> Result<u8> {
    eprintln!("sandbox stand-in: there is no desktop, so no menu was changed");
    Ok(0)
}
