//! The commands that are not Salt functions. `--help`, the man page and the completions list them.

use std::fmt::Write as _;

use anyhow::Result;
use clap::Args;

use super::flags::Flags;
use super::run_log::RunLog;
use super::saved_plan;
use super::{apply, check, doctor, explain};
use crate::dispatch::dom0::local::Tree;

pub struct Subcommand {
    /// The name and then its arguments, as `--help` shows them.
    pub form: &'static str,
    /// At most 55 characters.
    pub summary: &'static str,
    /// Adds the flags that only this command takes: `OwnFlags::augment_args`, or `no_flags`.
    /// `Flags::own` reads them back.
    pub flags: fn(clap::Command) -> clap::Command,
    /// Returns the exit code.
    pub run: fn(&Tree, &Flags, &RunLog) -> Result<u8>,
}

pub const ALL: &[Subcommand] = &[
    Subcommand {
        form: "plan [SLS]",
        summary: "Show what would change",
        flags: saved_plan::SaveFlags::augment_args,
        run: apply::run,
    },
    Subcommand {
        form: "apply [SLS]",
        summary: "Check the tree, then apply it to dom0 and the qubes",
        flags: saved_plan::PlanFlags::augment_args,
        run: apply::run,
    },
    Subcommand {
        form: "check [SLS]...",
        summary: "Find faults in the tree; starts no qube",
        flags: no_flags,
        run: |tree, flags, _| check::run(tree, flags),
    },
    Subcommand {
        form: "explain QUBE [SLS]",
        summary: "Show which SLS apply, or why one does not",
        flags: no_flags,
        run: |tree, flags, _| explain::run(tree, flags),
    },
    super::status::COMMAND,
    super::history::COMMAND,
    super::import::COMMAND,
    super::pull::COMMAND,
    doctor::COMMAND,
    super::selftest::COMMAND,
];

pub fn no_flags(parser: clap::Command) -> clap::Command {
    parser
}

impl Subcommand {
    pub fn name(&self) -> &'static str {
        self.form
            .split_once(' ')
            .map_or(self.form, |(name, _)| name)
    }

    pub fn named(name: &str) -> Option<&'static Self> {
        ALL.iter().find(|command| command.name() == name)
    }

    /// Of a flag that several commands take, the first declaration counts.
    pub fn add_flags(&self, mut parser: clap::Command) -> clap::Command {
        let own = (self.flags)(clap::Command::new(self.name()));
        for flag in own.get_arguments() {
            if (parser.get_arguments()).all(|known| known.get_id() != flag.get_id()) {
                parser = parser.arg(flag.clone().help_heading(format!("With {}", self.name())));
            }
        }
        parser
    }
}

/// The table in `--help`.
pub fn table() -> String {
    let mut table = "\
Commands:
  FUNCTION [ARGS]     Run a Salt function, such as state.highstate,
                      in dom0 and then in the chosen qubes
"
    .to_owned();
    for command in ALL {
        let _ = writeln!(table, "  {:<19} {}", command.form, command.summary);
    }
    table
        + "  ssh TARGET COMMAND  Be salt-ssh; see `qubesctl ssh --help`
  generate WHAT       Print the man page (man), or the completions
                      for bash, zsh or fish"
}
