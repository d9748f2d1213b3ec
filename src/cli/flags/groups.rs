//! The options that every command takes, as `--help` groups them.

use std::path::PathBuf;
use std::time::Duration;

use clap::builder::PossibleValuesParser;
use clap::{ArgAction, Args};

use crate::cli::logging;
use crate::dispatch::dom0::Concurrency;
use crate::output::OUTPUTTERS;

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
pub struct OrderFlags {
    /// Configure a qube even if its template or its netvm has failed
    #[arg(long)]
    pub keep_going: bool,
    /// Shut a changed template down, and restart the running qubes on it; none is killed
    #[arg(long)]
    pub restart: bool,
    /// Leave out a qube if nothing has changed for it since its last successful run
    #[arg(long)]
    pub changed: bool,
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
    /// `salt-ssh --out-file-append`
    #[arg(skip)]
    pub appends_to_out_file: bool,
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

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let duration = text
        .parse()
        .ok()
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration
        .filter(|duration| !duration.is_zero())
        .ok_or("it must be a number of seconds above 0")
}
