//! Who runs a command, where and with which variables, and what counts as its success.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use nix::unistd::{AccessFlags, Uid, User, access};

use super::{CommandLine, Ran};
use crate::arguments;
use crate::data::Value;
use crate::data::arguments::{Arguments, CommaList, FromValue, Params, Truthy};
use crate::system::process::{DEFAULT_PATH, Program};
use crate::system::{Purpose, environment, paths, running_as};

/// Set to `C` unless `env` has them, so that output can be parsed.
const LOCALE_VARIABLES: &str = "LC_CTYPE LC_NUMERIC LC_TIME LC_COLLATE LC_MONETARY LC_MESSAGES LC_PAPER LC_NAME \
                                LC_ADDRESS LC_TELEPHONE LC_MEASUREMENT LC_IDENTIFICATION LANGUAGE";

const LOGIN_TIMEOUT: Duration = Duration::from_secs(10);

arguments! {
    #[derive(Clone)]
    pub struct CommandOptions {
        cwd: Truthy<String>,
        stdin: Option<String>,
        runas: Truthy<String>,
        group: Truthy<String>,
        shell: Truthy<String>,
        env: Truthy<Variables>,
        clean_env: bool = false,
        prepend_path: Truthy<String>,
        umask: Option<Umask>,
        stdin_raw_newlines: bool = false,
        timeout: Truthy<Duration>,
        bg: bool = false,
        redirect_stderr: Option<bool>,
        success_retcodes: Option<ExitCodes>,
        success_stdout: Option<Phrases>,
        success_stderr: Option<Phrases>,
        hide_output: bool = false,
        rstrip: bool = true,
        reset_system_locale: bool = true,
    }
    ignored ["output_loglevel", "use_vt", "log_callback"] "it steers Salt's log";
    ignored ["password"] "only Windows needs it";
    unsupported ["root"] "write chroot into the command";
    unsupported ["output_encoding"] "output is read as UTF-8; pipe it through iconv";
}

#[derive(Clone)]
pub struct Variables(Vec<(String, String)>);

impl FromValue for Variables {
    const TYPE_NAME: &'static str = "mapping";

    fn from_value(_: &str, value: &Value) -> Result<Self> {
        let text = |value: &Value| match value {
            Value::Null => String::new(),
            value => value.to_string(),
        };
        let mut variables = Vec::new();
        for entry in value.one_or_many().iter().filter(|entry| entry.is_true()) {
            let entries = entry
                .as_map()
                .context("Invalidly-formatted 'env' parameter. See documentation.")?;
            variables.extend(
                entries
                    .iter()
                    .map(|(name, value)| (name.to_string(), text(value))),
            );
        }
        Ok(Self(variables))
    }
}

#[derive(Clone, Copy)]
pub struct Umask(Option<u32>);

impl FromValue for Umask {
    const TYPE_NAME: &'static str = "octal digits";

    fn from_value(name: &str, value: &Value) -> Result<Self> {
        let text = value.to_string();
        let digits = text.trim_matches(['"', '\'']).trim_start_matches("0o");
        match u32::from_str_radix(digits, 8) {
            Ok(mask) if mask <= 0o7777 => Ok(Self(Some(mask))),
            _ if text.is_empty() => Ok(Self(None)),
            _ => bail!("'{name}' must be octal digits such as '022', not '{value}'"),
        }
    }
}

#[derive(Clone)]
pub struct ExitCodes(Vec<i32>);

impl FromValue for ExitCodes {
    const TYPE_NAME: &'static str = "list";

    fn from_value(name: &str, value: &Value) -> Result<Self> {
        let codes = CommaList::from_value(name, value)?.0;
        let parsed: Result<_, _> = codes.iter().map(|code| code.parse()).collect();
        parsed
            .map(Self)
            .map_err(|_| anyhow!("{name} must be a list of integers"))
    }
}

/// A list, whose items may hold commas, or one text with commas between the items.
#[derive(Clone)]
pub struct Phrases(Vec<String>);

impl FromValue for Phrases {
    const TYPE_NAME: &'static str = "list";

    fn from_value(name: &str, value: &Value) -> Result<Self> {
        Ok(Self(match value {
            Value::Str(_) => CommaList::from_value(name, value)?.0,
            _ => value.one_or_many().iter().map(Value::to_string).collect(),
        }))
    }
}

impl Default for CommandOptions {
    fn default() -> Self {
        Self::parse(&Params::default()).expect("every option has a default")
    }
}

impl CommandOptions {
    /// The call's own `runas`, or that of the state which makes the call.
    pub fn user(&self) -> Result<Option<User>> {
        let name = self.runas.0.clone().or_else(running_as::default_user);
        name.map(|name| {
            User::from_name(&name)?.with_context(|| format!("User '{name}' is not available"))
        })
        .transpose()
    }

    pub(super) fn counts_as_success(&self, ran: &Ran) -> bool {
        let says = |phrases: &Option<Phrases>, output: &str| {
            let mut phrases = phrases.iter().flat_map(|phrases| &phrases.0);
            phrases.any(|phrase| output.contains(phrase))
        };
        let mut codes = self.success_retcodes.iter().flat_map(|codes| &codes.0);
        codes.any(|code| Some(*code) == ran.retcode)
            || says(&self.success_stdout, &ran.stdout)
            || says(&self.success_stderr, &ran.stderr)
    }

    pub(super) fn program(&self, line: &CommandLine, purpose: Purpose) -> Result<Program> {
        let shell = self.shell.0.clone().or_else(|| environment::get("SHELL"));
        let shell = shell.unwrap_or_else(|| "/bin/sh".to_owned());
        let program = match line {
            CommandLine::Shell(_)
                if !Path::new(&shell).is_file()
                    || access(shell.as_str(), AccessFlags::X_OK).is_err() =>
            {
                bail!("The shell {shell} is not available")
            }
            CommandLine::Shell(text) => Program::new(&shell).arg("-c").arg(text),
            CommandLine::Words(words) => Program::default().args(words),
        };
        let user = self.user()?;
        let mut program = program
            .cwd(self.working_directory(user.as_ref())?)
            .user(user.as_ref().map(|user| user.name.as_str()))
            .group(self.group.0.as_deref())
            .umask(self.umask.and_then(|umask| umask.0))
            .clean_env(self.clean_env)
            .merge_stderr(self.redirect_stderr == Some(true))
            .timeout(self.timeout.0);
        for (name, value) in self.variables(user.as_ref(), &shell, purpose) {
            program = program.env(name, value);
        }
        Ok(match &self.stdin {
            Some(text) if self.stdin_raw_newlines => program.stdin(text.as_str()),
            Some(text) => program.stdin(text.replace("\\n", "\n")),
            None => program,
        })
    }

    /// The home directory by default.
    fn working_directory(&self, user: Option<&User>) -> Result<PathBuf> {
        if let Some(given) = &self.cwd.0 {
            if !given.starts_with('/') || !Path::new(given).is_dir() {
                bail!("Specified cwd '{given}' either not absolute or does not exist");
            }
            return Ok(given.into());
        }
        let home = user.map_or_else(|| paths::expand_user("~").into(), |user| user.dir.clone());
        let can_enter = home.is_dir() && access(&home, AccessFlags::X_OK).is_ok();
        Ok(if can_enter { home } else { "/".into() })
    }

    fn variables(
        &self,
        user: Option<&User>,
        shell: &str,
        purpose: Purpose,
    ) -> BTreeMap<String, String> {
        let mut variables = BTreeMap::new();
        if self.reset_system_locale {
            let names = LOCALE_VARIABLES.split_whitespace();
            variables.extend(names.map(|name| (name.to_owned(), "C".to_owned())));
        }
        if let Some(user) = user {
            variables.extend(login_variables(user, shell, purpose));
        }
        variables.extend(self.env.0.iter().flat_map(|given| given.0.clone()));
        if let Some(user) = user {
            variables.insert("USER".to_owned(), user.name.clone());
            variables.insert("HOME".to_owned(), user.dir.to_string_lossy().into_owned());
        }
        if let Some(first) = &self.prepend_path.0 {
            let rest = variables
                .remove("PATH")
                .or_else(|| environment::get("PATH"));
            let path = format!("{first}:{}", rest.as_deref().unwrap_or(DEFAULT_PATH));
            variables.insert("PATH".to_owned(), path);
        }
        variables
    }
}

/// What the user's profile sets. As in Salt, a login that fails or hangs sets nothing.
fn login_variables(user: &User, shell: &str, purpose: Purpose) -> Vec<(String, String)> {
    if !Uid::effective().is_root() {
        return Vec::new();
    }
    // The first NUL sets the variables apart from whatever the profile prints.
    let script = "printf '\\000'; env -0";
    let login = Program::new("su")
        .user(Some("root"))
        .args(["-s", shell, "-c", script, "-l", "--", &user.name]);
    let output = login
        .timeout(Some(LOGIN_TIMEOUT))
        .run(purpose)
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
