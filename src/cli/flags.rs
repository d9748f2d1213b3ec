//! The flags of `qubesctl`. `--help`, the man page and the completions are made from them.

use std::io::IsTerminal;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::builder::PossibleValuesParser;
use clap::error::{ContextKind, ErrorKind};
use clap::parser::ValueSource;
use clap::{ArgAction, ArgMatches, Args, CommandFactory, FromArgMatches, Parser};

use super::commands::{self, Subcommand};
use super::order_flags::OrderFlags;
use super::{abbreviations, console, logging};
use crate::data::{self, Map};
use crate::dispatch::Task;
use crate::dispatch::dom0::{Concurrency, JobOptions, Route, RunOptions, Selection};
use crate::output::OUTPUTTERS;
use crate::qubes::DOM0;
use crate::tree::Config;
use crate::tree::ConfigOverrides;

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

#[derive(Args, Debug, Default)]
pub struct QubeChoice {
    /// Qubes by name or glob, separated by commas
    #[arg(long, value_name = "NAMES", conflicts_with = "all")]
    pub targets: Option<String>,
    /// Every qube but disposables
    #[arg(long)]
    pub all: bool,
    /// Every template
    #[arg(long)]
    pub templates: bool,
    /// Every standalone qube
    #[arg(long)]
    pub standalones: bool,
    /// Every app qube
    #[arg(long)]
    pub app: bool,
    /// Only qubes with one of these tags
    #[arg(long, value_name = "TAGS", value_delimiter = ',')]
    pub tags: Vec<String>,
    /// Only qubes based on one of these templates
    #[arg(long, value_name = "TEMPLATE", value_delimiter = ',')]
    pub based_on: Vec<String>,
    /// Leave out these qubes, by name or glob
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    pub exclude: Vec<String>,
    /// Run the last command that failed again, where it failed; followed by `plan`, preview that
    #[arg(long, conflicts_with_all = ["targets", "all", "templates", "standalones", "app", "tags", "based_on"])]
    pub retry_failed: bool,
}

impl QubeChoice {
    /// Whether `option`, such as `--targets=work`, names or narrows the qubes.
    pub fn is_made_by(option: &str) -> bool {
        const CHOOSING: [&str; 8] = [
            "--all",
            "--app",
            "--based-on",
            "--exclude",
            "--standalones",
            "--tags",
            "--targets",
            "--templates",
        ];
        CHOOSING.contains(&name_of(option))
    }
}

/// `--targets` of `--targets=work`.
pub fn name_of(option: &str) -> &str {
    option.split_once('=').map_or(option, |(name, _)| name)
}

#[derive(Args, Debug)]
pub struct RunFlags {
    /// Leave dom0 alone
    #[arg(long)]
    pub skip_dom0: bool,
    /// Print each qube's result, and not only OK or ERROR
    #[arg(long)]
    pub show_output: bool,
    /// How many qubes at a time; `auto` goes by the host's memory
    #[arg(long, value_name = "N", default_value = "4")]
    pub max_concurrency: Concurrency,
    /// Start a qube even if no top entry matches it
    #[arg(long)]
    pub skip_top_check: bool,
    /// Accepted for old scripts: modules are read afresh on every run
    #[arg(long)]
    pub sync_extmods: bool,
    /// Give up on a qube after this long, even in the middle of a state
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub timeout: Option<Duration>,
    /// Put a halted template's root back after any failure, and not only when a state was cut off
    #[arg(long)]
    pub rollback: bool,
    /// Leave a qube running for a look, if it was started for this run and failed
    #[arg(long)]
    pub keep_running: bool,
    /// Keep this run out of what --retry-failed remembers
    #[arg(long)]
    pub no_record: bool,
    /// Use no disposable. The cost: each target can read every file in the state roots, and dom0
    /// reads frames from the target itself
    #[arg(long)]
    pub direct: bool,
}

#[derive(Args, Debug)]
pub struct SaltFlags {
    /// The configuration, instead of /etc/salt
    #[arg(short, long, value_name = "DIR")]
    pub config_dir: Option<PathBuf>,
    /// Act under this name
    #[arg(long)]
    pub id: Option<String>,
    /// The only state root
    #[arg(long, value_name = "DIR")]
    pub file_root: Option<PathBuf>,
    /// The only pillar root
    #[arg(long, value_name = "DIR")]
    pub pillar_root: Option<PathBuf>,
    /// The format of results
    #[arg(long, alias = "output", value_name = "FORMAT", value_parser = PossibleValuesParser::new(OUTPUTTERS))]
    pub out: Option<String>,
    /// The indentation of JSON and YAML; -1 for one line
    #[arg(
        long,
        alias = "output-indent",
        value_name = "N",
        allow_negative_numbers = true
    )]
    pub out_indent: Option<i64>,
    /// Write dom0's result, or the whole of a plan, to FILE
    #[arg(long, alias = "output-file", value_name = "FILE")]
    pub out_file: Option<PathBuf>,
    /// full, terse, mixed, changes or filter, each also with _id
    #[arg(long, alias = "state_output", value_name = "MODE")]
    pub state_output: Option<String>,
    /// False hides the states that changed nothing
    #[arg(long, alias = "state_verbose", value_name = "BOOL")]
    pub state_verbose: Option<String>,
    /// The same as --state-verbose=False
    #[arg(long)]
    pub output_diff: bool,
    /// Colour also on a pipe; dom0 adds it, so it is safe
    #[arg(long, alias = "force-colour")]
    pub force_color: bool,
    /// No colour
    #[arg(long, alias = "no-colour")]
    pub no_color: bool,
    /// What to log on stderr
    #[arg(short, long, value_name = "LEVEL", default_value = "warning")]
    pub log_level: logging::Level,
    /// Exit with the function's own code; Qubes' configuration turns this on
    #[arg(long)]
    pub retcode_passthrough: bool,
    /// The same as grains.items
    #[arg(short, long)]
    pub grains: bool,
    /// The same as sys.doc
    #[arg(short, long, alias = "documentation")]
    pub doc: bool,
    /// Print the versions of this program and of the Salt that it matches
    #[arg(short = 'V', long)]
    pub versions_report: bool,
    #[arg(long, hide = true)]
    pub local: bool,
    /// Print the version
    #[arg(long, action = ArgAction::Version)]
    pub version: Option<bool>,
}

/// Why there is no command to run.
pub enum Usage {
    /// Help, or a usage error, has been printed; this is the exit code.
    Shown(u8),
    Failed(anyhow::Error),
}

impl Flags {
    pub fn read(words: &[String]) -> Result<Self, Usage> {
        let is_dom0_only = words.first().is_some_and(|word| word == DOM0_ONLY);
        let expanded = expanded(words);
        let mut flags = Self::parse_words(&expanded).map_err(|error| {
            let _ = error.print();
            let was_salt_calls = !is_dom0_only && follows_function(&error, &expanded);
            Usage::Shown(if was_salt_calls {
                1
            } else {
                error.exit_code() as u8
            })
        })?;
        if flags.dom0_only && !is_dom0_only {
            console::complain("--dom0-only must be the first argument");
            return Err(Usage::Shown(2));
        }
        let shortcuts = [
            (flags.salt.grains, "grains.items"),
            (flags.salt.doc, "sys.doc"),
            (flags.salt.versions_report, "test.versions_report"),
        ];
        if let Some((_, function)) = shortcuts.into_iter().find(|(is_given, _)| *is_given) {
            flags.command.insert(0, function.to_owned());
        }
        if flags.command.is_empty() && !flags.qubes.retry_failed {
            if flags.run.skip_dom0 && flags.selection().is_empty() {
                return Err(Usage::Shown(0));
            }
            console::print_error(&Self::documented().render_help().to_string());
            return Err(Usage::Shown(1));
        }
        flags.spare_dom0();
        flags.words = words.to_vec();
        Ok(flags)
    }

    /// An SLS that is written for a qube must not reach dom0 by a forgotten --skip-dom0.
    pub fn spare_dom0(&mut self) {
        let chosen = self.chosen();
        if (self.is_apply() || self.is_plan()) && !self.is_highstate() && !chosen.is_empty() {
            self.run.skip_dom0 |= !chosen.targets.iter().any(|name| name == DOM0);
        }
    }

    /// For a command line from the history.
    pub fn parse_quietly(words: &[String]) -> Option<Self> {
        Self::parse_words(&expanded(words)).ok()
    }

    fn parse_words(words: &[String]) -> Result<Self, clap::Error> {
        let line = || std::iter::once("qubesctl").chain(words.iter().map(String::as_str));
        // Options may stand before the command, so only its own parser can tell where it is.
        let is_chosen = |command: &&Subcommand| {
            let lenient = command.add_flags(Self::parser()).ignore_errors(true);
            let matches = lenient.disable_help_flag(true).try_get_matches_from(line());
            matches.is_ok_and(|matches| {
                (matches.get_one::<String>("command")).is_some_and(|word| word == command.name())
            })
        };
        let chosen = (words.iter().filter_map(|word| Subcommand::named(word))).find(is_chosen);
        let parser = chosen.map_or_else(Self::parser, |command| command.add_flags(Self::parser()));
        let matches = parser.try_get_matches_from(line()).map_err(|error| {
            if error.kind() == ErrorKind::DisplayHelp && chosen.is_none() {
                let everything = Self::documented().try_get_matches_from(line());
                everything.err().unwrap_or(error)
            } else {
                error
            }
        })?;
        let mut flags = Self::from_arg_matches(&matches)?;
        flags.run.skip_dom0 |= flags.qubes.exclude.iter().any(|name| name == DOM0);
        Ok(Self { matches, ..flags })
    }

    /// The flags that every command takes.
    fn parser() -> clap::Command {
        let parser = Self::command();
        // One by one: for a conflict with a group, clap's message would list all its members.
        let for_qubes: Vec<_> = (parser.get_groups())
            .filter(|group| ["QubeChoice", "RunFlags"].contains(&group.get_id().as_str()))
            .flat_map(|group| group.get_args().cloned())
            .filter(|flag| flag != "no_record")
            .collect();
        parser.mut_args(|flag| match flag.get_id().as_str() {
            "dom0_only" => flag.conflicts_with_all(&for_qubes),
            _ => flag,
        })
    }

    /// With the flags of every command, for `--help`, the man page and the completions.
    pub fn documented() -> clap::Command {
        (commands::ALL.iter()).fold(Self::parser(), |parser, command| command.add_flags(parser))
    }

    /// Each option that was given, as one word in its long form, with paths made absolute.
    pub fn given_options(&self) -> Vec<String> {
        const AS_COMMAND: [&str; 4] = ["doc", "grains", "retry-failed", "versions-report"];
        let mut words = Vec::new();
        for flag in Self::documented().get_arguments() {
            let id = flag.get_id().as_str();
            let is_given = self.matches.ids().any(|known| known == id)
                && self.matches.value_source(id) == Some(ValueSource::CommandLine);
            let Some(name) =
                (flag.get_long()).filter(|name| is_given && !AS_COMMAND.contains(name))
            else {
                continue;
            };
            if !flag.get_action().takes_values() {
                words.push(format!("--{name}"));
                continue;
            }
            let is_path = self.matches.try_get_many::<PathBuf>(id).is_ok();
            for value in self.matches.get_raw(id).into_iter().flatten() {
                let absolute = std::path::absolute(value)
                    .ok()
                    .filter(|_| is_path && value != "-");
                words.push(format!(
                    "--{name}={}",
                    absolute.unwrap_or(value.into()).display()
                ));
            }
        }
        words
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

/// `salt-call` has other options than the original, and so other abbreviations.
fn expanded(words: &[String]) -> Vec<String> {
    match words.first() {
        Some(first) if first == DOM0_ONLY => words.to_vec(),
        _ => abbreviations::expand(words),
    }
}

/// The original gave everything after the function to `salt-call`, so an unknown option there
/// was dom0's failure (exit 1) and not a usage error (exit 2).
fn follows_function(error: &clap::Error, words: &[String]) -> bool {
    let unknown = error
        .get(ContextKind::InvalidArg)
        .filter(|_| error.kind() == ErrorKind::UnknownArgument);
    let place = unknown.and_then(|option| {
        words
            .iter()
            .position(|word| word.starts_with(&option.to_string()))
    });
    place.is_some_and(|place| {
        Flags::parse_words(&words[..place]).is_ok_and(|before| !before.command.is_empty())
    })
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let duration = text
        .parse()
        .ok()
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration
        .filter(|duration| !duration.is_zero())
        .ok_or("it must be a number of seconds above 0")
}
