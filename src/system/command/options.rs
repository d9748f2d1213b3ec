//! Who runs a command, where and with which variables, and what counts as its success.

use std::collections::BTreeMap;
use std::ffi::CString;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use nix::unistd::{AccessFlags, Uid, User, access};

use super::values::{ExitCodes, Phrases, Umask, Variables};
use super::{CommandLine, Ran, shell};
use crate::arguments;
use crate::data::arguments::{Arguments, Params, Truthy};
use crate::system::disk::{self, LastLink, Pinned};
use crate::system::files::encoding::TextEncoding;
use crate::system::process::{self, DEFAULT_PATH, NotThereYet, Program};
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
        root: Truthy<String>,
        output_encoding: Truthy<TextEncoding>,
    }
    ignored ["output_loglevel", "use_vt", "log_callback"] "it steers Salt's log";
    ignored ["password"] "only Windows needs it";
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
        name.as_deref().map(process::user_named).transpose()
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

    /// The directory has to be kept until the program has started.
    pub(super) fn program(
        &self,
        line: &CommandLine,
        purpose: Purpose,
    ) -> Result<(Program, Option<Pinned>)> {
        let shell = self
            .shell
            .0
            .clone()
            .or_else(|| environment::get("SHELL").filter(|_| self.root.0.is_none()));
        let shell = shell.unwrap_or_else(|| "/bin/sh".to_owned());
        let is_usable =
            || Path::new(&shell).is_file() && access(shell.as_str(), AccessFlags::X_OK).is_ok();
        let program = match line {
            CommandLine::Shell(_) if self.root.0.is_none() && !is_usable() => {
                bail!(NotThereYet(format!("The shell {shell} is not available")))
            }
            CommandLine::Shell(text) => shell::reading(&shell, text),
            CommandLine::Words(words) => Program::default().args(words),
        };
        let (user, (program, directory)) = match &self.root.0 {
            Some(root) => (None, (self.jailed(program, root)?, None)),
            None => {
                let user = self.user()?;
                let name = user.as_ref().map(|user| user.name.as_str());
                let program = program.user(name).group(self.group.0.as_deref());
                let entered = self.enter(program, user.as_ref())?;
                (user, entered)
            }
        };
        let mut program = program
            .umask(self.umask.and_then(|umask| umask.0))
            .decoding(self.output_encoding.0)
            .clean_env(self.clean_env)
            .merge_stderr(self.redirect_stderr == Some(true))
            .timeout(self.timeout.0);
        for (name, value) in self.variables(user.as_ref(), &shell, purpose) {
            program = program.env(name, value);
        }
        let program = match &self.stdin {
            Some(text) if self.stdin_raw_newlines => program.stdin(text.as_str()),
            Some(text) => program.stdin(text.replace("\\n", "\n")),
            None => program,
        };
        Ok((program, directory))
    }

    /// The user, group and directory are those of the system under `root`. Its `/dev`, `/proc`
    /// and `/sys` are mounted for this command alone.
    fn jailed(&self, program: Program, root: &str) -> Result<Program> {
        const MOUNT: &str = r#"for d in dev proc sys; do [ ! -d "$0/$d" ] || mount --rbind "/$d" "$0/$d" || exit; done; exec "$@""#;
        if !root.starts_with('/') || !Path::new(root).is_dir() {
            bail!(NotThereYet(format!(
                "Specified root '{root}' either not absolute or does not exist"
            )));
        }
        disk::check(root, LastLink::Follow)?;
        let user = self.runas.0.clone().or_else(running_as::default_user);
        let group = self
            .group
            .0
            .as_ref()
            .map_or(String::new(), |group| format!(":{group}"));
        let identity = format!("--userspec={}{group}", user.as_deref().unwrap_or("0"));
        let directory = self.cwd.0.as_deref().unwrap_or("/");
        Ok(program
            .wrapped_in(&["/bin/sh", "-c", r#"cd -- "$0" && exec "$@""#, directory])
            .wrapped_in(&[
                "unshare", "--mount", "/bin/sh", "-c", MOUNT, root, "chroot", &identity, root,
            ])
            .user(Some("root")))
    }

    /// Root enters the directory, as in Salt, unless the way leads through a user's link to what
    /// is not theirs. Then only a command that has left root's rights behind may try.
    fn enter(&self, program: Program, user: Option<&User>) -> Result<(Program, Option<Pinned>)> {
        let directory = self.working_directory(user)?;
        let is_another_user = user.is_some_and(|user| user.uid != Uid::effective());
        match Pinned::open(&directory, LastLink::Follow) {
            Ok(held) => Ok((program.cwd(held.path()), Some(held))),
            Err(error) if error.kind() == ErrorKind::PermissionDenied && is_another_user => Ok((
                program.cwd_as_user(CString::new(
                    directory.into_os_string().into_encoded_bytes(),
                )?),
                None,
            )),
            Err(error) => {
                Err(error).with_context(|| format!("cannot enter {}", directory.display()))
            }
        }
    }

    /// The home directory by default.
    fn working_directory(&self, user: Option<&User>) -> Result<PathBuf> {
        if let Some(given) = &self.cwd.0 {
            if !given.starts_with('/') || !Path::new(given).is_dir() {
                bail!(NotThereYet(format!(
                    "Specified cwd '{given}' either not absolute or does not exist"
                )));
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
