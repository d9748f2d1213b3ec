//! `cmd.*`: running commands on the host. Their author wrote them, so a dry run runs them too.

use std::fs;

use anyhow::{Context, Result, bail};

use crate::data::arguments::{DeclaredLater, Keywords};
use crate::data::{Map, Value};
use crate::engine::{Function, Machine};
use crate::system::command::{CommandLine, CommandOptions, Ran, script};
use crate::system::source::{FileSource, SourceHost, Templating};
use crate::system::{Purpose, process};
use crate::{arguments, function, map};

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    function!(Host, "cmd.run", "Run a command and return its output.", (cmd: Value, how: CommandInvocation), |machine| how.output(machine, &cmd)),
    function!(Host, "cmd.shell", "Run a command in the shell and return its output.",
        (cmd: Value, _cwd: DeclaredLater, _stdin: DeclaredLater, _runas: DeclaredLater, _group: DeclaredLater, _shell: DeclaredLater, _env: DeclaredLater, how: CommandInvocation), |machine| {
        CommandInvocation { python_shell: how.python_shell.or(Some(true)), ..how }.output(machine, &cmd)
    }),
    function!(Host, "cmd.run_stdout", "Run a command and return its standard output.", (cmd: Value, how: CommandInvocation), |machine| {
        Ok(how.merging_stderr(false).run(machine, &cmd)?.stdout.into())
    }),
    function!(Host, "cmd.run_stderr", "Run a command and return its standard error.", (cmd: Value, how: CommandInvocation), |machine| {
        Ok(how.merging_stderr(false).run(machine, &cmd)?.stderr.into())
    }),
    function!(Host, "cmd.run_all", "Run a command and return its process ID, exit code and output.", (cmd: Value, how: CommandInvocation), |machine| {
        Ok(how.run(machine, &cmd)?.into_map().into())
    }),
    function!(Host, "cmd.run_chroot", "As `cmd.run_all`, in the system under `root`.", (_root: DeclaredLater, cmd: Value, how: CommandInvocation), |machine| {
        anyhow::ensure!(how.options.root.0.is_some(), "'root' is required");
        Ok(CommandInvocation { python_shell: Some(true), ..how }.run(machine, &cmd)?.into_map().into())
    }),
    function!(Host, "cmd.retcode", "Run a command and return its exit code.", (cmd: Value, how: CommandInvocation), |machine| {
        Ok(how.merging_stderr(true).run(machine, &cmd)?.retcode.into())
    }),
    function!(Host, "cmd.run_bg", "Start a command in the background and return its process ID.",
        (cmd: Value, _cwd: DeclaredLater, _runas: DeclaredLater, how: CommandInvocation), |machine| {
        let how = CommandInvocation { options: CommandOptions { bg: true, ..how.options }, ..how };
        Ok(map! { "pid" => how.run(machine, &cmd)?.pid }.into())
    }),
    function!(Host, "cmd.script", "Fetch a script and run it.", (source: String, args: Option<Value>, how: CommandInvocation), |machine| {
        Ok(how.script(machine, &source, args)?.into())
    }).reading_sources(),
    function!(Host, "cmd.script_retcode", "Fetch a script, run it and return its exit code.", (source: String, args: Option<Value>, how: CommandInvocation), |machine| {
        Ok(how.script(machine, &source, args)?.remove("retcode").into())
    }).reading_sources(),
    function!(Host, "cmd.exec_code", "Give code to an interpreter and return its standard output.", (code: Code), |machine| Ok(code.run(machine)?.stdout.into())),
    function!(Host, "cmd.exec_code_all", "Give code to an interpreter and return its exit code and output.", (code: Code), |machine| {
        Ok(code.run(machine)?.into_map().into())
    }),
    function!(Host, "cmd.which", "The path of a program, or nothing.", (cmd: String), |_| Ok(which(&cmd).into())),
    function!(Host, "cmd.which_bin", "The path of the first of these programs that exists.", (cmds: Vec<String>), |_| {
        Ok(cmds.iter().find_map(|name| which(name)).into())
    }),
    function!(Host, "cmd.has_exec", "Whether a program exists.", (cmd: String), |_| Ok(which(&cmd).is_some().into())),
    function!(Host, "cmd.shells", "The login shells of /etc/shells.", (), |_| shells()),
];

arguments! {
    struct CommandInvocation {
        _cwd: DeclaredLater,
        _stdin: DeclaredLater,
        _runas: DeclaredLater,
        _group: DeclaredLater,
        _shell: DeclaredLater,
        python_shell: Option<bool>,
        _env: DeclaredLater,
        _clean_env: DeclaredLater,
        templating: Templating,
        options: CommandOptions,
        ignore_retcode: bool = false,
        raise_err: bool = false,
        _kwargs: Keywords,
    }
}

impl CommandInvocation {
    fn merging_stderr(mut self, merges: bool) -> Self {
        self.options.redirect_stderr = Some(merges);
        self
    }

    fn run(&self, machine: &Machine, command: &Value) -> Result<Ran> {
        let uses_shell = self.python_shell.unwrap_or(false);
        let line = match command {
            Value::Null => bail!("'cmd' is required"),
            Value::Str(text) if self.templating.is_asked_for() => CommandLine::new(
                &machine.render_own_text(text.clone(), &Map::new())?.into(),
                uses_shell,
            )?,
            command => CommandLine::new(command, uses_shell)?,
        };
        self.run_line(machine, &line)
    }

    fn run_line(&self, machine: &Machine, line: &CommandLine) -> Result<Ran> {
        let ran = line.run(Purpose::AuthorsOwn, &self.options)?;
        self.pass_on(machine, ran.retcode);
        Ok(ran)
    }

    fn pass_on(&self, machine: &Machine, retcode: Option<i32>) {
        machine.set_retcode(retcode.filter(|_| !self.ignore_retcode).unwrap_or(0));
    }

    fn output(mut self, machine: &Machine, command: &Value) -> Result<Value> {
        self.options.redirect_stderr.get_or_insert(true);
        let ran = self.run(machine, command)?;
        if ran.has_failed() && self.raise_err && !self.ignore_retcode {
            bail!("{}", ran.stdout);
        }
        Ok(ran.stdout.into())
    }

    fn script(&self, machine: &Machine, source: &str, arguments: Option<Value>) -> Result<Map> {
        let source = FileSource::new(machine, source)?;
        let ran = script::run(
            Purpose::AuthorsOwn,
            &source,
            &self.templating,
            arguments.as_ref(),
            &self.options,
        )?;
        self.pass_on(machine, ran.as_ref().map_or(Some(1), |ran| ran.retcode));
        Ok(ran.map_or_else(script::not_found, Ran::into_map))
    }
}

arguments! {
    struct Code {
        lang: String,
        code: String,
        _cwd: DeclaredLater,
        args: Vec<String> = [],
        how: CommandInvocation,
    }
}

impl Code {
    fn run(self, machine: &Machine) -> Result<Ran> {
        let file = script::stage(&self.how.options, "", |file| {
            Ok(file.write_all(self.code.as_bytes())?)
        })?;
        let mut words = vec![self.lang, file.to_string_lossy().into_owned()];
        words.extend(self.args);
        self.how.run_line(machine, &CommandLine::Words(words))
    }
}

fn which(name: &str) -> Option<String> {
    Some(process::which(name)?.to_string_lossy().into_owned())
}

fn shells() -> Result<Value> {
    let listed = fs::read_to_string("/etc/shells").context("cannot read /etc/shells")?;
    let lines = listed.lines().map(str::trim);
    Ok(lines
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
        .collect())
}
