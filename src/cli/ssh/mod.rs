//! `salt-ssh`, or `qubesctl ssh`: the same tree on ordinary hosts.

mod flags;
mod results;
mod settings;
mod terminal;

use anyhow::{Context, Result, bail};
use clap::Parser;

use super::flags::{Flags, Usage};
use super::presenter::Presenter;
use super::run_log::RunLog;
use super::{check, console, doctor, document, explain, logging};
use crate::data::{Map, Value};
use crate::dispatch::dom0::local::Tree;
use crate::dispatch::dom0::{Ending, QubeReport, Reporter, interrupt};
use crate::dispatch::ssh::{Roster, SshRun, Terminal};
use crate::dispatch::{Task, UsageError};
use crate::output;
use crate::tree::Config;
use flags::SshFlags;
use results::{HOST_FAILED, NO_MATCH, SaltResults};
use terminal::OwnTerminal;

pub const NAME: &str = "salt-ssh";

const USAGE: u8 = 64;
/// `plan` found something to change.
const DRIFT: u8 = 3;

/// One command line, with its hosts chosen.
struct SshCommand<'a> {
    tree: Tree,
    roster: Roster,
    hosts: Vec<String>,
    /// Listed in the target, and not in the roster.
    unknown: Vec<String>,
    /// The part of the command line that `qubesctl` has too.
    common: &'a Flags,
    log: &'a RunLog,
}

pub fn run(words: &[String]) -> Result<u8> {
    let flags = match SshFlags::try_parse_from(
        [NAME].into_iter().chain(words.iter().map(String::as_str)),
    ) {
        Ok(flags) => flags,
        Err(error) => {
            return Ok(error
                .print()
                .map(|()| if error.use_stderr() { USAGE } else { 0 })?);
        }
    };
    if let Err(error) = settings::hide_passwords(&flags) {
        console::complain(&format!(
            "other users can see the password in this command line: {error:#}"
        ));
    }
    if let Some(option) = flags.lacking() {
        console::complain(&format!("salt-ssh's option {option} is not supported"));
        return Ok(USAGE);
    }
    let given = settings::given(&flags)?;
    let common = match common_flags(&given, &flags.command) {
        Ok(common) => common,
        Err(Usage::Shown(_)) => return Ok(USAGE),
        Err(Usage::Failed(error)) => return Err(error),
    };
    logging::start(common.salt.log_level);
    // Before anything can fail, or the file would still tell of an earlier run's success.
    let log = RunLog::open(&common)?;
    let code = run_with(&flags, given, &common, &log);
    log.close(*code.as_ref().unwrap_or(&1));
    code
}

/// What `qubesctl` would make of the same options.
fn common_flags(given: &Map, command: &[String]) -> Result<Flags, Usage> {
    let mut words = Vec::new();
    for (setting, option) in [
        ("output", "out"),
        ("output_file", "out-file"),
        ("output_indent", "out-indent"),
        ("state_output", "state-output"),
        ("state_verbose", "state-verbose"),
        ("log_level", "log-level"),
        ("events", "events"),
        ("host_timeout", "timeout"),
    ] {
        words.extend(
            given
                .get(setting)
                .filter(|value| !value.is_null())
                .map(|value| format!("--{option}={value}")),
        );
    }
    for (setting, option) in [("force_color", "--force-color"), ("no_color", "--no-color")] {
        words.extend(
            given
                .get(setting)
                .filter(|value| value.is_true())
                .map(|_| option.to_owned()),
        );
    }
    let is_raw = given.get("raw_shell").is_some_and(Value::is_true);
    words.push("--".to_owned());
    match command {
        _ if is_raw || command.is_empty() => words.push("cmd.run".to_owned()),
        _ => words.extend_from_slice(command),
    }
    let mut flags = Flags::read(&words)?;
    flags.salt.appends_to_out_file = given.get("output_file_append").is_some_and(Value::is_true);
    Ok(flags)
}

fn run_with(flags: &SshFlags, given: Map, common: &Flags, log: &RunLog) -> Result<u8> {
    let mut options = common.config_overrides().options;
    options.extend(given);
    let mut config = settings::load(options)?;
    let only_looks = ["check", "explain"].contains(&&*common.command[0]);
    if config.flag("ssh_askpass") && !only_looks && !flags.hosts {
        let password = OwnTerminal::default().ask("Password:", true);
        config.opts.insert(
            "ssh_passwd",
            password.context("--askpass got no password; it needs a terminal")?,
        );
    }
    let tree = Tree::new(config);
    let roster = Roster::load(&tree)?;
    let Some(target) = flags.target.as_deref().filter(|_| !flags.hosts) else {
        return list_hosts(&roster, &tree.config, common).map(|()| 0);
    };
    let (hosts, unknown) = roster.choose(&tree.config, flags.choice(), target)?;
    for name in &unknown {
        console::complain(&format!(
            "the roster {} has no host '{name}'",
            roster.origin
        ));
    }
    if hosts.is_empty() {
        console::complain(&format!(
            "No matching targets found in roster {}.",
            roster.origin
        ));
        return Ok(NO_MATCH);
    }
    let command = SshCommand {
        tree,
        roster,
        hosts,
        unknown,
        common,
        log,
    };
    let least = if command.unknown.is_empty() {
        0
    } else {
        NO_MATCH
    };
    let code = match common.command[0].as_str() {
        _ if command.tree.config.flag("raw_shell") => command.run_raw(&flags.command.join(" "))?,
        "check" => match check::run_on(&command.tree, common, &command.roster_hosts())? {
            code @ (0 | 1) => code.max(least),
            _ => USAGE,
        },
        "explain" => command.explain()?.max(least),
        _ => match common.task(&command.tree.config) {
            Err(error) if error.is::<UsageError>() => {
                console::complain(&error.to_string());
                USAGE
            }
            Ok(task) if !doctor::preflight_of(&command.tree.config, &task) => 1,
            Ok(task) if common.is_plan() || common.is_apply() => command.run_for_people(&task)?,
            task => command.run_function(task?)?,
        },
    };
    Ok(if interrupt::is_cancelled() {
        interrupt::EXIT_CODE
    } else {
        code
    })
}

fn list_hosts(roster: &Roster, config: &Config, common: &Flags) -> Result<()> {
    let mut hosts = Map::new();
    hosts.extend(roster.addresses());
    let outputter = config.text("output").unwrap_or_else(|| "nested".to_owned());
    let lines = output::format_value(&outputter, &roster.origin, &hosts.into(), &config.opts)?;
    document::deliver(common, &lines)
}

impl SshCommand<'_> {
    fn run_function(&self, mut task: Task) -> Result<u8> {
        let results = SaltResults::new(&self.tree.config, self.common, self.log);
        task.outputter = Some(results.outputter_of_hosts());
        self.reach(&results, |run| run.perform(&task))?;
        results.finish()
    }

    fn run_raw(&self, command: &str) -> Result<u8> {
        let results = SaltResults::new(&self.tree.config, self.common, self.log);
        self.reach(&results, |run| {
            run.perform_raw(command, |id, result| results.keep_raw(id, result))
        })?;
        results.finish()
    }

    /// `plan` and `apply`, which look as they do for qubes.
    fn run_for_people(&self, task: &Task) -> Result<u8> {
        if self.common.is_apply()
            && !check::before_apply_on(&self.tree, self.common, task, &self.roster_hosts())?
        {
            return Ok(1);
        }
        let presenter = Presenter::new(self.common, self.log);
        self.reach(&presenter, |run| run.perform(task))?;
        let has_changes = presenter.outcomes().has_changes();
        let code = match presenter.outcomes().exit_code() {
            0 if self.common.is_plan() && has_changes => DRIFT,
            code @ (0 | NO_MATCH) => code,
            _ => HOST_FAILED,
        };
        presenter.finish(code).map(|()| code)
    }

    fn reach(
        &self,
        reporter: &dyn Reporter,
        work: impl FnOnce(&SshRun) -> Result<()>,
    ) -> Result<()> {
        let concurrency = match self
            .tree
            .config
            .text("ssh_max_procs")
            .map(|count| count.parse())
        {
            None => 25,
            Some(Ok(count)) => count,
            Some(Err(_)) => bail!("ssh_max_procs must be a number"),
        };
        interrupt::listen(console::complain)?;
        reporter.planned(&Vec::from_iter(
            self.unknown.iter().chain(&self.hosts).map(String::as_str),
        ));
        for name in &self.unknown {
            reporter.finished(&mut QubeReport::new(name, Ending::NotFound));
        }
        work(&SshRun {
            tree: &self.tree,
            roster: &self.roster,
            hosts: &self.hosts,
            concurrency,
            timeout: self.common.run.timeout,
            terminal: &OwnTerminal::default(),
            reporter,
        })
    }

    /// Each ID with the options, grains among them, that are known without asking the host.
    fn roster_hosts(&self) -> Vec<(String, Map)> {
        let known = |id: &String| {
            (
                id.clone(),
                self.roster.run_options_of(&self.tree.config, id),
            )
        };
        self.hosts.iter().map(known).collect()
    }

    fn explain(&self) -> Result<u8> {
        let Some(sls) = explain::named_sls(self.common.arguments()) else {
            console::complain("the form is `salt-ssh TARGET explain [SLS]`");
            return Ok(USAGE);
        };
        if !doctor::preflight(&self.tree.config, "explain") {
            return Ok(1);
        }
        let mut lines = Vec::new();
        for (id, options) in self.roster_hosts() {
            // Under no host's name, or that host would be taken for this machine.
            let mut config = self.tree.config.with_id("");
            config.opts.extend(options);
            lines.extend(explain::lines(&Tree::new(config), &id, sls)?);
        }
        document::deliver(self.common, &lines).map(|()| 0)
    }
}
