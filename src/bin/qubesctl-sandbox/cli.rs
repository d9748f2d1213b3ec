//! The command line.

use std::path::PathBuf;

use anyhow::Result;
use clap::Parser;

use crate::host::{self, description::Description};
use crate::release::Release;

/// A simulated Qubes OS host, for trying qubesctl and testing Salt trees.
///
/// Each qube is a set of Linux namespaces over this machine's own distribution. The sandbox shares
/// this machine's kernel and, by default, its network: it is not a security boundary.
#[derive(Parser)]
#[command(name = "qubesctl-sandbox", version)]
enum Command {
    /// Show the main job on a throw-away host
    Demo,
    /// Make a fresh host in DIR, with all its qubes halted
    Init {
        dir: PathBuf,
        /// A YAML file that describes the host
        #[arg(long, value_name = "FILE")]
        host: Option<PathBuf>,
        /// The Qubes OS release, 4.2 or 4.3 [default: 4.3]
        #[arg(long)]
        release: Option<Release>,
        /// Show a directory or file of this machine in dom0, which cannot change the original
        #[arg(long, value_name = "SOURCE:TARGET", value_parser = parse_mount)]
        mount: Vec<(PathBuf, PathBuf)>,
    },
    /// Run a command as root in the dom0 of the host in DIR
    Run {
        dir: PathBuf,
        #[arg(required = true, trailing_var_arg = true, allow_hyphen_values = true)]
        command: Vec<String>,
    },
}

fn parse_mount(text: &str) -> Result<(PathBuf, PathBuf), &'static str> {
    text.rsplit_once(':')
        .map(|(source, target)| (source.into(), target.into()))
        .ok_or("it has no colon")
}

pub fn main() -> Result<u8> {
    match Command::parse() {
        Command::Demo => crate::demo::run(),
        Command::Init {
            dir,
            host,
            release,
            mount,
        } => {
            let mut description = host
                .as_deref()
                .map(Description::load)
                .transpose()?
                .unwrap_or_default();
            description.release = release.unwrap_or(description.release);
            description
                .mounts
                .extend(mount.into_iter().map(|(source, target)| (target, source)));
            host::init(&dir, description).map(|()| 0)
        }
        Command::Run { dir, command } => host::run(&dir, command),
    }
}
