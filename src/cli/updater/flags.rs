//! The flags of `qubes-vm-update`. `--help`, the man page and the completions are made from them.

use std::path::PathBuf;

use clap::{Args, Parser, ValueEnum};

use crate::dispatch::UpdateOptions;
use crate::dispatch::dom0::Concurrency;
use crate::dispatch::dom0::update::{Choice, UpdateNeed, exit};

const EXIT_CODES: &str = "\
Exit codes; the highest wins:
  0    done
  1    a qube cannot be updated, or dom0 is at fault
  11   a template did not shut down
  12   a qube did not shut down to get its template's update
  13   a service qube did not start again
  21   an error in a qube: 22 before, 23 refreshing, 24 upgrading, 25 cleaning
  26   a qube did not start
  40   the connection to a qube failed
  64   an unknown name in --targets
  100  no updates, with --signal-no-updates
  130  cancelled";

/// Update the packages of templates and standalones
#[derive(Parser, Debug)]
#[command(name = super::NAME, version, infer_long_args = true, args_override_self = true, after_help = EXIT_CODES)]
pub struct UpdaterFlags {
    /// Only print which qubes would be updated
    #[arg(long)]
    pub dry_run: bool,

    /// Update N qubes at a time, or `auto` for as many as fit in memory [default: the number of CPUs]
    #[arg(long, short = 'x', value_name = "N")]
    max_concurrency: Option<Concurrency>,

    /// Exit with 100 if there was nothing to update
    #[arg(long)]
    signal_no_updates: bool,

    #[command(flatten, next_help_heading = "Choosing qubes")]
    qubes: QubeFlags,

    #[command(flatten, next_help_heading = "In each qube")]
    steps: StepFlags,

    #[command(flatten, next_help_heading = "Afterwards")]
    pub apply: ApplyFlags,

    #[command(flatten, next_help_heading = "Output")]
    pub output: OutputFlags,
}

#[derive(Args, Debug)]
struct QubeFlags {
    /// Every template and standalone; the default
    #[arg(long)]
    all: bool,

    /// Every template
    #[arg(long, short = 'T')]
    templates: bool,

    /// Every standalone
    #[arg(long, short = 'S')]
    standalones: bool,

    /// Every running app qube, in place and until its next start
    #[arg(long, short = 'A')]
    apps: bool,

    /// These qubes, separated by commas
    #[arg(long, value_name = "NAMES")]
    targets: Option<String>,

    /// Not these qubes
    #[arg(long, value_name = "NAMES")]
    skip: Option<String>,

    /// Update the chosen qubes even if no updates are known
    #[arg(long, conflicts_with = "update_if_available")]
    force_update: bool,

    /// Update only those with known updates
    #[arg(long)]
    update_if_available: bool,

    /// Update those with known updates, or last checked over DAYS ago; the default [default: 7]
    #[arg(long, value_name = "DAYS")]
    update_if_stale: Option<u32>,
}

#[derive(Args, Debug)]
struct StepFlags {
    /// Use the package lists that the qube has
    #[arg(long)]
    no_refresh: bool,

    /// Upgrade even after a failed refresh; the result is still an error
    #[arg(long, short = 'f')]
    force_upgrade: bool,

    /// Remove no package: no dist-upgrade, no obsoletes, and old kernels stay
    #[arg(long)]
    leave_obsolete: bool,

    /// Keep the downloaded packages
    #[arg(long)]
    no_cleanup: bool,
}

#[derive(Args, Debug)]
#[group(multiple = false)]
pub struct ApplyFlags {
    /// Restart the running service qubes whose template was updated
    #[arg(long, short = 'r', visible_alias = "restart")]
    pub apply_to_sys: bool,

    /// Do so, and shut down the template's other qubes
    #[arg(long, short = 'R')]
    pub apply_to_all: bool,

    /// Restart nothing; the default
    #[arg(long)]
    no_apply: bool,
}

#[derive(Args, Debug)]
pub struct OutputFlags {
    /// Print the package manager's lines, as NAME:out: and NAME:err:
    #[arg(long, short = 'v', visible_alias = "verbose", conflicts_with = "quiet")]
    pub show_output: bool,

    /// Print only failures, to stderr
    #[arg(long, short = 'q')]
    pub quiet: bool,

    /// Show no live lines on a terminal
    #[arg(long, conflicts_with = "just_print_progress")]
    pub no_progress: bool,

    /// Write the GUI's status lines to stderr
    #[arg(long)]
    pub just_print_progress: bool,

    /// Write progress as JSON Lines to FILE; with -, to stdout, and the usual output to stderr
    #[arg(long, value_name = "FILE")]
    pub events: Option<PathBuf>,

    /// What goes to /var/log/qubes/qubes-vm-update.log
    #[arg(long, value_name = "LEVEL", ignore_case = true, default_value = "info")]
    pub log: LogLevel,
}

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, ValueEnum)]
pub enum LogLevel {
    Debug,
    Info,
    Warning,
    Error,
    Critical,
}

impl UpdaterFlags {
    pub fn choice(&self, is_after_r4_3: bool) -> Choice {
        let qubes = &self.qubes;
        // The GUI may pass its setting for staleness along with either of the others.
        let need = if qubes.force_update {
            UpdateNeed::Regardless
        } else if qubes.update_if_available {
            UpdateNeed::KnownUpdates
        } else {
            UpdateNeed::Stale(qubes.update_if_stale)
        };
        // A script's list that came out empty does not mean every qube.
        let is_narrowed =
            qubes.templates || qubes.standalones || qubes.apps || qubes.targets.is_some();
        Choice {
            all: qubes.all || !is_narrowed,
            templates: qubes.templates,
            standalones: qubes.standalones,
            apps: qubes.apps,
            targets: names(qubes.targets.as_deref()),
            skip: names(qubes.skip.as_deref()),
            need,
            is_after_r4_3,
        }
    }

    pub fn update_options(&self) -> UpdateOptions {
        UpdateOptions {
            refreshes: !self.steps.no_refresh,
            is_forced: self.steps.force_upgrade,
            removes_obsolete: !self.steps.leave_obsolete,
            cleans_cache: !self.steps.no_cleanup,
        }
    }

    pub fn concurrency(&self) -> Concurrency {
        let cpus = || std::thread::available_parallelism().map_or(1, usize::from);
        self.max_concurrency
            .unwrap_or_else(|| Concurrency::AtMost(cpus()))
    }

    /// The exit code of a run in which nothing failed.
    pub fn success_code(&self, has_updates: bool) -> u8 {
        if self.signal_no_updates && !has_updates {
            exit::NO_UPDATES
        } else {
            0
        }
    }

    pub fn applies_updates(&self) -> bool {
        self.apply.apply_to_sys || self.apply.apply_to_all
    }
}

/// `--dry-run` itself may print a space after each comma.
fn names(list: Option<&str>) -> Vec<String> {
    let names = list.unwrap_or_default().split(',').map(str::trim);
    names
        .filter(|name| !name.is_empty())
        .map(str::to_owned)
        .collect()
}
