//! `qvm-run`, `qvm-start`, `qvm-shutdown`, `qvm-kill`, `qvm-pause` and `qvm-unpause`.

use std::fs::File;

use anyhow::{Result, ensure};
use clap::{Args, Parser};

use super::admin::{self, call, unless};
use super::qrexec::{self, Client};
use crate::machine::job::DEFAULT_USER;
use crate::qubesd::model::DOM0;

#[derive(Args)]
struct Targets {
    /// Every qube that is up
    #[arg(long)]
    all: bool,
    #[arg(long, value_name = "QUBE")]
    exclude: Vec<String>,
    #[arg(short, long)]
    quiet: bool,
    #[arg(required_unless_present = "all")]
    qubes: Vec<String>,
}

#[derive(Parser)]
struct Plain {
    #[command(flatten)]
    targets: Targets,
}

#[derive(Parser)]
struct Start {
    #[arg(long)]
    skip_if_running: bool,
    #[arg(short, long)]
    quiet: bool,
    #[arg(required = true)]
    qubes: Vec<String>,
}

#[derive(Parser)]
struct Shutdown {
    #[arg(long)]
    wait: bool,
    /// Also a qube that others get their network from
    #[arg(long)]
    force: bool,
    /// Accepted; the qube's `shutdown_timeout` counts
    #[arg(long)]
    timeout: Option<f64>,
    #[command(flatten)]
    targets: Targets,
}

/// Runs a command in a qube, and starts the qube if it is halted.
#[derive(Parser)]
#[command(args_override_self = true)]
struct Run {
    /// Connect the standard streams
    #[arg(short, long)]
    pass_io: bool,
    #[arg(short, long, default_value = DEFAULT_USER)]
    user: String,
    #[arg(short, long)]
    quiet: bool,
    #[arg(short, long, alias = "no-auto")]
    no_autostart: bool,
    /// COMMAND is a qrexec service
    #[arg(long)]
    service: bool,
    /// Accepted and ignored, as are the options on colour and filtering
    #[arg(short = 'a', long = "autostart", aliases = [
        "auto", "gui", "no-gui", "nogui", "no-color-output", "no-colour-output", "no-color-stderr", "no-colour-stderr",
        "filter-escape-chars", "no-filter-escape-chars",
    ])]
    ignored: bool,
    qube: String,
    /// One word is a shell command; several are a program and its arguments
    #[arg(required = true)]
    command: Vec<String>,
}

impl Targets {
    fn names(self) -> Result<Vec<String>> {
        if !self.all {
            return Ok(self.qubes);
        }
        let up = admin::qubes()?
            .into_iter()
            .filter(|qube| qube.state != "Halted")
            .map(|qube| qube.name);
        Ok(up
            .filter(|name| name != DOM0 && !self.exclude.contains(name))
            .collect())
    }
}

/// A qube that is down already counts as done.
fn call_each(method: &str, argument: &str, targets: Targets) -> Result<u8> {
    for name in targets.names()? {
        unless("QubesVMNotStartedError", call(method, argument, &name, ""))?;
    }
    Ok(0)
}

pub fn kill() -> Result<u8> {
    call_each("vm.Kill", "", Plain::parse().targets)
}

pub fn pause() -> Result<u8> {
    call_each("vm.Pause", "", Plain::parse().targets)
}

pub fn unpause() -> Result<u8> {
    call_each("vm.Unpause", "", Plain::parse().targets)
}

pub fn shutdown() -> Result<u8> {
    let Shutdown {
        wait,
        force,
        targets,
        ..
    } = Shutdown::parse();
    // Qubes that go down together may be each other's network.
    let force = force || targets.all || targets.qubes.len() > 1;
    let flags: Vec<&str> = [force.then_some("force"), wait.then_some("wait")]
        .into_iter()
        .flatten()
        .collect();
    call_each("vm.Shutdown", &flags.join("+"), targets)
}

fn is_halted(name: &str) -> Result<bool> {
    Ok(admin::field(&call("vm.CurrentState", "", name, "")?, "power_state") == "Halted")
}

pub fn start() -> Result<u8> {
    let options = Start::parse();
    for name in &options.qubes {
        ensure!(
            options.skip_if_running || is_halted(name)?,
            "domain {name} is already running"
        );
        call("vm.Start", "", name, "")?;
    }
    Ok(0)
}

pub fn run() -> Result<u8> {
    let run = Run::parse();
    if run.no_autostart {
        ensure!(
            !is_halted(&run.qube)?,
            "Domain is powered off: '{}'",
            run.qube
        );
    } else {
        call("vm.Start", "", &run.qube, "")?;
    }
    let text = match &run.command[..] {
        [line] => line.clone(),
        words => shlex::try_join(words.iter().map(String::as_str))?,
    };
    if !run.pass_io {
        if !run.quiet {
            eprintln!("Running '{text}' on {}", run.qube);
        }
        qrexec::release_streams()?;
        nix::unistd::dup2_stderr(File::create("/dev/null")?)?;
    }
    let command = if run.service {
        format!("QUBESRPC {text} dom0")
    } else {
        format!("exec /bin/bash -c {}", shlex::try_quote(&text)?)
    };
    Client {
        qube: run.qube,
        command: format!("{}:{command}", run.user),
        ..Client::default()
    }
    .call()
}
