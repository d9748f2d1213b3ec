//! The flags of `qubesctl`. `--help`, the man page and the completions are made from them.

mod groups;
mod reading;

use std::io::IsTerminal;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::{ArgMatches, FromArgMatches, Parser};

use super::commands::{self, Subcommand};
use crate::data::{self, Map};
use crate::dispatch::Task;
use crate::dispatch::dom0::{JobOptions, Route, RunOptions, Selection};
use crate::qubes::DOM0;
use crate::tree::{Config, ConfigOverrides};
use groups::{OrderFlags, RunFlags, SaltFlags};
pub use groups::{QubeChoice, name_of};
pub use reading::Usage;

pub const DOM0_ONLY: &str = "--dom0-only";

const EXIT_CODES: &str = "\
Exit codes:
  0    success, or nothing to do
  1    dom0 failed, a qube could not be reached or cleaned up,
       or check or doctor found a fault
  2    a usage error, or an unknown name in --targets
  3    plan found something to change
  20   rendering, a state or the function failed in a qube
  130  interrupted";

/// Configure dom0 and qubes from Salt states
#[derive(Parser, Debug)]
#[command(name = "qubesctl", version, infer_long_args = true, args_override_self = true, disable_version_flag = true, after_help = format!("{}\n\n{EXIT_CODES}", commands::table()))]
pub struct Flags {
    /// A command and its arguments, which are YAML or key=YAML
    #[arg(value_name = "COMMAND")]
    pub command: Vec<String>,

    /// Be `salt-call --local`; must come first
    #[arg(long)]
    pub dom0_only: bool,

    /// Answer yes to every question; needed where there is no terminal to ask on
    #[arg(long)]
    pub yes: bool,

    /// Write progress as JSON Lines to FILE; with -, to stdout, and the usual output to stderr
    #[arg(long, value_name = "FILE")]
    pub events: Option<PathBuf>,

    #[command(flatten, next_help_heading = "Choosing qubes")]
    pub qubes: QubeChoice,

    #[command(flatten, next_help_heading = "Running")]
    pub run: RunFlags,

    #[command(flatten)]
    pub order: OrderFlags,

    #[command(flatten, next_help_heading = "As in salt-call")]
    pub salt: SaltFlags,

    /// The command line as it was given.
    #[arg(skip)]
    pub words: Vec<String>,

    /// The run that `--retry-failed` has made these flags from.
    #[arg(skip)]
    pub retry_of: Option<String>,

    #[arg(skip)]
    matches: ArgMatches,
}

impl Flags {
    /// An SLS that is written for a qube must not reach dom0 by a forgotten --skip-dom0.
    pub fn spare_dom0(&mut self) {
        let chosen = self.chosen();
        if (self.is_apply() || self.is_plan()) && !self.is_highstate() && !chosen.is_empty() {
            self.run.skip_dom0 |= !chosen.targets.iter().any(|name| name == DOM0);
        }
    }

    /// The flags that the chosen `Subcommand` has declared.
    pub fn own<T: FromArgMatches>(&self) -> Result<T> {
        Ok(T::from_arg_matches(&self.matches)?)
    }

    pub fn subcommand(&self) -> Option<&'static Subcommand> {
        Subcommand::named(self.command.first()?)
    }

    /// The words after the command or function.
    pub fn arguments(&self) -> &[String] {
        self.command.get(1..).unwrap_or_default()
    }

    pub fn is_plan(&self) -> bool {
        self.command.first().is_some_and(|word| word == "plan")
    }

    pub fn is_apply(&self) -> bool {
        self.command.first().is_some_and(|word| word == "apply")
    }

    fn is_highstate(&self) -> bool {
        let call = self.call();
        call.is_ok_and(|(function, args)| Task::would_be_highstate(function, &args))
    }

    fn call(&self) -> Result<(&str, data::Args)> {
        let (function, words) = self
            .command
            .split_first()
            .context("no function was given")?;
        let mut args = data::Args::from_words(words);
        if self.is_plan() {
            args.keyword.insert("test", true);
        }
        let is_ours = self.is_plan() || self.is_apply();
        Ok((if is_ours { "state.apply" } else { function }, args))
    }

    pub fn task(&self, config: &Config) -> Result<Task> {
        let (function, args) = self.call()?;
        let mut task = Task::new(function, args, config)?;
        task.outputter = self.salt.out.clone();
        Ok(task)
    }

    /// What the options say, without the command's default.
    fn chosen(&self) -> Selection {
        let qubes = &self.qubes;
        let classes = [
            (qubes.templates, "TemplateVM"),
            (qubes.standalones, "StandaloneVM"),
            (qubes.app, "AppVM"),
        ];
        let targets = qubes.targets.iter().flat_map(|names| names.split(','));
        Selection {
            targets: targets
                .map(str::trim)
                .filter(|name| !name.is_empty())
                .map(str::to_owned)
                .collect(),
            all: qubes.all,
            classes: classes
                .into_iter()
                .filter_map(|(is_given, class)| is_given.then_some(class))
                .collect(),
            tags: qubes.tags.clone(),
            based_on: qubes.based_on.clone(),
            exclude: qubes.exclude.clone(),
        }
    }

    pub fn selection(&self) -> Selection {
        let (qubes, mut selection) = (&self.qubes, self.chosen());
        let takes_all = self.is_plan() || (self.is_apply() && self.is_highstate());
        if takes_all && !self.dom0_only && qubes.targets.is_none() && selection.is_empty() {
            selection.all = true;
        }
        selection
    }

    pub fn run_options(&self) -> RunOptions {
        let run = &self.run;
        let jobs = JobOptions {
            route: if run.direct {
                Route::Direct
            } else {
                Route::Disposable
            },
            skip_top_check: run.skip_top_check,
            timeout: run.timeout,
            rollback: run.rollback,
            keep_running: run.keep_running,
            command_line: shlex::try_join(self.command.iter().map(String::as_str))
                .unwrap_or_default(),
        };
        RunOptions {
            jobs,
            concurrency: run.max_concurrency,
            keeps_going: self.order.keep_going,
            restarts: self.order.restart,
            only_changed: self.order.changed,
            is_whole: self.is_plan() || self.is_apply(),
            has_dom0: !run.skip_dom0,
        }
    }

    pub fn config_overrides(&self) -> ConfigOverrides {
        let salt = &self.salt;
        let mut options = Map::new();
        options.extend(salt.out_indent.map(|indent| ("output_indent", indent)));
        options.extend(
            salt.state_output
                .as_ref()
                .map(|mode| ("state_output", mode)),
        );
        if let Some(verbose) = &salt.state_verbose {
            options.insert("state_verbose", data::parse_word(verbose));
        } else if salt.output_diff || self.is_plan() {
            options.insert("state_verbose", false);
        }
        if salt.retcode_passthrough {
            options.insert("retcode_passthrough", true);
        }
        ConfigOverrides {
            config_dir: salt.config_dir.clone(),
            id: salt.id.clone(),
            file_root: salt.file_root.clone(),
            pillar_root: salt.pillar_root.clone(),
            is_master: false,
            options,
        }
    }

    pub fn wants_color(&self) -> bool {
        let is_declined = self.salt.no_color
            || std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
        self.salt.force_color || (!is_declined && std::io::stdout().is_terminal())
    }
}
