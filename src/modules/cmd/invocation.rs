//! One command, run with the options that every `cmd` function and state shares.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use nix::unistd::{AccessFlags, Uid, User, access};

use crate::data::{Map, Value};
use crate::engine::Params;
use crate::map;
use crate::modules::file::permissions::mode_argument;
use crate::system::process::{DEFAULT_PATH, Program};
use crate::system::{environment, paths, running_as};

/// Set to `C` unless `env` has them, so that output can be parsed.
const LOCALE_VARIABLES: &str = "LC_CTYPE LC_NUMERIC LC_TIME LC_COLLATE LC_MONETARY LC_MESSAGES LC_PAPER LC_NAME \
                                LC_ADDRESS LC_TELEPHONE LC_MEASUREMENT LC_IDENTIFICATION LANGUAGE";

const LOGIN_TIMEOUT: Duration = Duration::from_secs(10);

pub enum Line {
    /// Read by the shell.
    Shell(String),
    /// Run as they are.
    Words(Vec<String>),
}

impl Line {
    pub fn new(command: &Value, uses_shell: bool) -> Result<Self> {
        Ok(match command {
            // As in Python, the shell reads the first item. More would be its `$0`, `$1` and so on,
            // which is never what was meant, so a longer list runs as it is.
            Value::List(words) if uses_shell && words.len() == 1 => {
                Self::Shell(words[0].to_string())
            }
            Value::List(words) => Self::Words(words.iter().map(Value::to_string).collect()),
            text if uses_shell => Self::Shell(text.to_string()),
            text => Self::Words(split_words(&text.to_string())?),
        })
    }
}

/// Python's `shlex.split`, in which `#` starts no comment.
pub fn split_words(text: &str) -> Result<Vec<String>> {
    // No argument can hold a NUL, so one can stand in for the `#`.
    let words = shlex::split(&text.replace('#', "\0")).filter(|_| !text.contains('\0'));
    let words = words.with_context(|| format!("No closing quotation in: {text}"))?;
    Ok(words
        .into_iter()
        .map(|word| word.replace('\0', "#"))
        .collect())
}

pub struct Ran {
    pub pid: u32,
    /// `None` while it runs in the background.
    pub retcode: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    pub timed_out: bool,
}

impl Ran {
    pub fn has_failed(&self) -> bool {
        self.retcode.is_some_and(|retcode| retcode != 0)
    }

    pub fn into_map(self) -> Map {
        map! { "pid" => self.pid, "retcode" => self.retcode, "stdout" => self.stdout, "stderr" => self.stderr }
    }
}

pub fn run(line: &Line, params: &Params, merges_stderr: bool) -> Result<Ran> {
    let successes = success_retcodes(params)?;
    let program = program(line, params)?.merge_stderr(merges_stderr);
    if params.flag("bg", false) {
        let pid = program.start_detached(crate::system::Permit::unconverted())?;
        return Ok(Ran {
            pid,
            retcode: None,
            stdout: String::new(),
            stderr: String::new(),
            timed_out: false,
        });
    }
    let finished = program.run(crate::system::Permit::unconverted())?;
    let mut ran = Ran {
        pid: finished.pid,
        retcode: Some(finished.retcode),
        stdout: finished.stdout,
        stderr: finished.stderr,
        timed_out: finished.timed_out,
    };
    if params.flag("rstrip", true) {
        ran.stdout.truncate(ran.stdout.trim_end().len());
        ran.stderr.truncate(ran.stderr.trim_end().len());
    }
    let says = |name, output: &str| {
        listed(params, name)
            .iter()
            .any(|wanted| output.contains(wanted))
    };
    if ran.timed_out {
        let shown = match line {
            Line::Shell(text) => Value::from(text),
            Line::Words(words) => words.iter().collect(),
        };
        ran.stdout = format!(
            "{shown} : Timed out after {} seconds",
            params.required("timeout")?
        );
        ran.stderr.clear();
        ran.retcode = Some(1);
    } else if successes.contains(&finished.retcode)
        || says("success_stdout", &ran.stdout)
        || says("success_stderr", &ran.stderr)
    {
        ran.retcode = Some(0);
    }
    if params.flag("hide_output", false) {
        ran.stdout.clear();
        ran.stderr.clear();
    }
    Ok(ran)
}

/// A list, or text with commas.
fn listed(params: &Params, name: &str) -> Vec<String> {
    match params.get(name) {
        Some(Value::Str(text)) => text.split(',').map(|item| item.trim().to_owned()).collect(),
        _ => params.list(name).iter().map(Value::to_string).collect(),
    }
}

fn success_retcodes(params: &Params) -> Result<Vec<i32>> {
    let parsed: Result<_, _> = listed(params, "success_retcodes")
        .iter()
        .map(|code| code.parse())
        .collect();
    parsed.map_err(|_| anyhow!("success_retcodes must be a list of integers"))
}

/// An empty text counts as not given.
pub fn option(params: &Params, name: &str) -> Result<Option<String>> {
    if params.flag(name, false) {
        params.text(name)
    } else {
        Ok(None)
    }
}

/// The call's own `runas`, or that of the state which makes the call.
pub fn runas(params: &Params) -> Result<Option<User>> {
    let name = option(params, "runas")?.or_else(running_as::default_user);
    name.map(|name| {
        User::from_name(&name)?.with_context(|| format!("User '{name}' is not available"))
    })
    .transpose()
}

fn program(line: &Line, params: &Params) -> Result<Program> {
    let shell = option(params, "shell")?.or_else(|| environment::get("SHELL"));
    let shell = shell.unwrap_or_else(|| "/bin/sh".to_owned());
    let program = match line {
        Line::Shell(_)
            if !Path::new(&shell).is_file()
                || access(shell.as_str(), AccessFlags::X_OK).is_err() =>
        {
            bail!("The shell {shell} is not available")
        }
        Line::Shell(text) => Program::new(&shell).arg("-c").arg(text),
        Line::Words(words) => Program::default().args(words),
    };
    let runas = runas(params)?;
    let mut program = program
        .cwd(working_directory(params, runas.as_ref())?)
        .user(runas.as_ref().map(|user| user.name.as_str()))
        .group(option(params, "group")?.as_deref())
        .umask(mode_argument(params, "umask")?)
        .clean_env(params.flag("clean_env", false))
        .timeout(timeout(params)?);
    for (name, value) in variables(params, runas.as_ref(), &shell)? {
        program = program.env(name, value);
    }
    Ok(match params.text("stdin")? {
        Some(text) if params.flag("stdin_raw_newlines", false) => program.stdin(text),
        Some(text) => program.stdin(text.replace("\\n", "\n")),
        None => program,
    })
}

fn timeout(params: &Params) -> Result<Option<Duration>> {
    let Some(text) = option(params, "timeout")? else {
        return Ok(None);
    };
    let duration = text
        .parse()
        .ok()
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration
        .map(Some)
        .with_context(|| format!("Error: timeout {text} must be a number"))
}

/// The home directory by default.
fn working_directory(params: &Params, runas: Option<&User>) -> Result<PathBuf> {
    if let Some(given) = option(params, "cwd")? {
        if !given.starts_with('/') || !Path::new(&given).is_dir() {
            bail!("Specified cwd '{given}' either not absolute or does not exist");
        }
        return Ok(given.into());
    }
    let home = runas.map_or_else(|| paths::expand_user("~").into(), |user| user.dir.clone());
    Ok(
        if home.is_dir() && access(&home, AccessFlags::X_OK).is_ok() {
            home
        } else {
            "/".into()
        },
    )
}

fn variables(
    params: &Params,
    runas: Option<&User>,
    shell: &str,
) -> Result<BTreeMap<String, String>> {
    let mut variables = BTreeMap::new();
    if params.flag("reset_system_locale", true) {
        variables.extend(
            LOCALE_VARIABLES
                .split_whitespace()
                .map(|name| (name.to_owned(), "C".to_owned())),
        );
    }
    if let Some(user) = runas {
        variables.extend(login_variables(user, shell));
    }
    for entry in params.list("env").iter().filter(|entry| entry.is_true()) {
        let entries = entry
            .as_map()
            .context("Invalidly-formatted 'env' parameter. See documentation.")?;
        let text = |value: &Value| {
            if value.is_null() {
                String::new()
            } else {
                value.to_string()
            }
        };
        variables.extend(
            entries
                .iter()
                .map(|(name, value)| (name.to_string(), text(value))),
        );
    }
    if let Some(user) = runas {
        variables.insert("USER".to_owned(), user.name.clone());
        variables.insert("HOME".to_owned(), user.dir.to_string_lossy().into_owned());
    }
    if let Some(first) = option(params, "prepend_path")? {
        let rest = variables
            .remove("PATH")
            .or_else(|| environment::get("PATH"));
        variables.insert(
            "PATH".to_owned(),
            format!("{first}:{}", rest.as_deref().unwrap_or(DEFAULT_PATH)),
        );
    }
    Ok(variables)
}

/// What the user's profile sets. As in Salt, a login that fails or hangs sets nothing.
fn login_variables(user: &User, shell: &str) -> Vec<(String, String)> {
    if !Uid::effective().is_root() {
        return Vec::new();
    }
    // The first NUL sets the variables apart from whatever the profile prints.
    let login = Program::new("su").user(Some("root")).args([
        "-s",
        shell,
        "-c",
        "printf '\\000'; env -0",
        "-l",
        "--",
        &user.name,
    ]);
    let output = login
        .timeout(Some(LOGIN_TIMEOUT))
        .run(crate::system::Permit::unconverted())
        .map(|finished| finished.stdout)
        .unwrap_or_default();
    let Some((_, listed)) = output
        .rsplit_once('\0')
        .and_then(|(complete, _)| complete.split_once('\0'))
    else {
        return Vec::new();
    };
    let pairs = listed.split('\0').filter_map(|entry| entry.split_once('='));
    pairs
        .map(|(name, value)| (name.to_owned(), value.to_owned()))
        .collect()
}
