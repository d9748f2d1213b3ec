//! salt-ssh's command line. Its options become settings under Salt's own names for them.

use std::path::PathBuf;

use clap::Parser;

use crate::data::{Map, Value};
use crate::dispatch::ssh::HostChoice;

const COMMANDS_AND_CODES: &str = "\
Commands:
  FUNCTION [ARGS]  Run a Salt function, such as state.apply
  plan [SLS]       Show what would change
  apply [SLS]      Check the tree, and then apply it
  check [SLS]...   Find faults in the tree; connects to no host
  explain [SLS]    Show which SLS apply; connects to no host

Exit codes:
  0    success
  1    the configuration or the roster cannot be used, or check found a fault
  2    the target matches no host, or names one that the roster lacks
  3    plan found something to change
  20   a host failed, or could not be reached
  64   a usage error
  130  interrupted";

/// Configure ordinary hosts from Salt states, over ssh
#[derive(Parser)]
#[command(name = "salt-ssh", version, infer_long_args = true, args_override_self = true, after_help = COMMANDS_AND_CODES)]
pub struct SshFlags {
    /// IDs of the roster, as a glob
    #[arg(required_unless_present = "hosts")]
    pub target: Option<String>,
    /// A command and its arguments, which are YAML or key=YAML
    #[arg(value_name = "COMMAND", required_unless_present = "hosts")]
    pub command: Vec<String>,

    /// The directory of `master` and `roster`, instead of /etc/salt
    #[arg(short, long, value_name = "DIR")]
    config_dir: Option<String>,
    /// Options in a file, instead of ./Saltfile or ~/.salt/Saltfile
    #[arg(long, value_name = "FILE")]
    pub saltfile: Option<PathBuf>,
    /// COMMAND is for the host's shell
    #[arg(short, long = "raw", alias = "raw-shell")]
    raw: bool,
    /// Run each host's ssh_pre_flight script first
    #[arg(long)]
    pre_flight: bool,
    /// Give up on a host after this long, even in the middle of a state
    #[arg(long, value_name = "SECONDS")]
    timeout: Option<String>,

    /// TARGET is a regular expression
    #[arg(short = 'E', long, group = "choice", help_heading = "Hosts")]
    pcre: bool,
    /// TARGET is a list, separated by commas
    #[arg(short = 'L', long, group = "choice", help_heading = "Hosts")]
    list: bool,
    /// TARGET is one of ssh_list_nodegroups
    #[arg(short = 'N', long, group = "choice", help_heading = "Hosts")]
    nodegroup: bool,
    /// flat or sshconfig
    #[arg(long, value_name = "KIND", help_heading = "Hosts")]
    roster: Option<String>,
    /// The flat roster, instead of `roster` beside `master`
    #[arg(long, value_name = "FILE", help_heading = "Hosts")]
    roster_file: Option<String>,
    /// List the roster's hosts
    #[arg(short = 'H', long, help_heading = "Hosts")]
    pub hosts: bool,
    /// How many hosts at a time [default: 25]
    #[arg(long, value_name = "N", help_heading = "Hosts")]
    max_procs: Option<u32>,

    /// Whom to log in as, where the roster does not say [default: root]
    #[arg(long, help_heading = "Login")]
    user: Option<String>,
    /// The private key
    #[arg(long = "priv", value_name = "FILE", help_heading = "Login")]
    key: Option<String>,
    /// The key's passphrase
    #[arg(long, value_name = "TEXT", help_heading = "Login")]
    pub priv_passwd: Option<String>,
    /// The password for the login and for sudo; --askpass keeps it out of your shell's history
    #[arg(long, value_name = "TEXT", help_heading = "Login")]
    pub passwd: Option<String>,
    /// Ask for that password
    #[arg(long, help_heading = "Login")]
    askpass: bool,
    /// Offer no key but the named one
    #[arg(long, help_heading = "Login")]
    identities_only: bool,
    /// Become root through sudo
    #[arg(long, help_heading = "Login")]
    sudo: bool,
    /// Accept the key of a new host; a changed key is still refused
    #[arg(short, long, help_heading = "Login")]
    ignore_host_keys: bool,
    /// Check no host key, so that anyone on the way can pose as the host
    #[arg(long, help_heading = "Login")]
    no_host_keys: bool,
    /// One more `-o` for ssh; may be repeated
    #[arg(long, value_name = "KEY=VALUE", help_heading = "Login")]
    ssh_option: Vec<String>,
    /// As ssh's -R, separated by commas
    #[arg(long, value_name = "FORWARDS", help_heading = "Login")]
    remote_port_forwards: Option<String>,

    /// highstate, nested, json, yaml, txt, quiet or profile
    #[arg(long, alias = "output", value_name = "FORMAT", help_heading = "Output")]
    out: Option<String>,
    /// The indentation of JSON and YAML; -1 for one line
    #[arg(
        long,
        alias = "output-indent",
        value_name = "N",
        allow_negative_numbers = true,
        help_heading = "Output"
    )]
    out_indent: Option<i64>,
    /// Write the results to FILE
    #[arg(
        long,
        alias = "output-file",
        value_name = "FILE",
        help_heading = "Output"
    )]
    out_file: Option<String>,
    /// Add to that file, and do not replace it
    #[arg(long, alias = "output-file-append", help_heading = "Output")]
    out_file_append: bool,
    /// Print one document for all hosts, at the end
    #[arg(short = 's', long = "static", help_heading = "Output")]
    is_static: bool,
    /// full, terse, mixed, changes or filter, each also with _id
    #[arg(
        long,
        alias = "state_output",
        value_name = "MODE",
        help_heading = "Output"
    )]
    state_output: Option<String>,
    /// False hides the states that changed nothing
    #[arg(
        long,
        alias = "state_verbose",
        value_name = "BOOL",
        help_heading = "Output"
    )]
    state_verbose: Option<String>,
    /// Colour also on a pipe
    #[arg(long, alias = "force-colour", help_heading = "Output")]
    force_color: bool,
    /// No colour
    #[arg(long, alias = "no-colour", help_heading = "Output")]
    no_color: bool,
    /// What to log on stderr [default: warning]
    #[arg(short, long, value_name = "LEVEL", help_heading = "Output")]
    log_level: Option<String>,
    /// Write progress as JSON Lines to FILE; with -, to stdout
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    events: Option<String>,

    #[command(flatten)]
    _without_effect: WithoutEffect,
    #[command(flatten)]
    lacking: Lacking,
}

// These are about Salt's Python payload, its caches and its job IDs. We have none of those.
#[derive(clap::Args)]
struct WithoutEffect {
    #[arg(short, long, hide = true)]
    wipe: bool,
    #[arg(short = 'W', long, hide = true)]
    rand_thin_dir: bool,
    #[arg(short = 't', long, alias = "thin", hide = true)]
    regen_thin: bool,
    #[arg(long, alias = "refresh-cache", hide = true)]
    refresh: bool,
    #[arg(short, long, hide = true)]
    verbose: bool,
    #[arg(long, hide = true, aliases = ["min-extra-modules", "python2-bin", "python3-bin", "extra-filerefs", "jid"])]
    thin_extra_modules: Option<String>,
}

// Known so that they can be refused by name.
#[derive(clap::Args)]
struct Lacking {
    #[arg(short = 'G', long, hide = true)]
    grain: bool,
    #[arg(short = 'P', long, hide = true)]
    grain_pcre: bool,
    #[arg(short = 'R', long, hide = true)]
    range: bool,
    #[arg(long, hide = true)]
    key_deploy: bool,
    #[arg(long, hide = true)]
    update_roster: bool,
    #[arg(long, hide = true)]
    no_parse: Option<String>,
    #[arg(long, hide = true)]
    log_file: Option<String>,
    #[arg(long, hide = true)]
    log_file_level: Option<String>,
}

impl SshFlags {
    pub fn choice(&self) -> HostChoice {
        match (self.pcre, self.list, self.nodegroup) {
            (true, ..) => HostChoice::Pcre,
            (_, true, _) => HostChoice::List,
            (.., true) => HostChoice::Nodegroup,
            _ => HostChoice::Glob,
        }
    }

    /// An option of Salt's that was given and that we lack.
    pub fn lacking(&self) -> Option<&'static str> {
        let given = &self.lacking;
        let options = [
            (given.grain, "--grain"),
            (given.grain_pcre, "--grain-pcre"),
            (given.range, "--range"),
            (given.key_deploy, "--key-deploy"),
            (given.update_roster, "--update-roster"),
            (given.no_parse.is_some(), "--no-parse"),
            (given.log_file.is_some(), "--log-file"),
            (given.log_file_level.is_some(), "--log-file-level"),
        ];
        options
            .into_iter()
            .find_map(|(is_given, name)| is_given.then_some(name))
    }

    /// What was given, as a Saltfile or `master` would say it.
    pub fn settings(&self) -> Map {
        let texts = [
            ("config_dir", &self.config_dir),
            ("host_timeout", &self.timeout),
            ("roster", &self.roster),
            ("roster_file", &self.roster_file),
            ("ssh_user", &self.user),
            ("ssh_priv", &self.key),
            ("ssh_priv_passwd", &self.priv_passwd),
            ("ssh_passwd", &self.passwd),
            ("ssh_remote_port_forwards", &self.remote_port_forwards),
            ("output", &self.out),
            ("output_file", &self.out_file),
            ("state_output", &self.state_output),
            ("log_level", &self.log_level),
            ("events", &self.events),
        ];
        let switches = [
            ("raw_shell", self.raw),
            ("ssh_run_pre_flight", self.pre_flight),
            ("ssh_askpass", self.askpass),
            ("ssh_identities_only", self.identities_only),
            ("ssh_sudo", self.sudo),
            ("ignore_host_keys", self.ignore_host_keys),
            ("no_host_keys", self.no_host_keys),
            ("output_file_append", self.out_file_append),
            ("static", self.is_static),
            ("force_color", self.force_color),
            ("no_color", self.no_color),
        ];
        let mut settings = Map::new();
        settings.extend(
            texts
                .into_iter()
                .filter_map(|(name, text)| Some((name, text.as_ref()?))),
        );
        settings.extend(switches.into_iter().filter(|(_, is_given)| *is_given));
        settings.extend(self.max_procs.map(|count| ("ssh_max_procs", count)));
        settings.extend(self.out_indent.map(|indent| ("output_indent", indent)));
        settings.extend(
            (self.state_verbose.as_deref())
                .map(|word| ("state_verbose", crate::data::parse_word(word))),
        );
        if !self.ssh_option.is_empty() {
            settings.insert("ssh_options", Value::from(self.ssh_option.clone()));
        }
        settings
    }
}
