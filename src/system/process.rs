//! Running a program for a state or function.

pub mod activity;

use std::ffi::{CString, OsStr, OsString};
use std::io::ErrorKind;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::{AccessFlags, Gid, Group, Pid, Uid, User, access, getgrouplist};

use super::disk::Fence;
use super::environment;
use super::ffi::{self, ChildIdentity};
use super::files::encoding::TextEncoding;
use super::pipes::{self, Stream};
use super::running_as;
use super::{Purpose, shield};

/// Where programs are looked for when `PATH` is not set.
pub const DEFAULT_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/// A program, account or directory is missing. In a dry run, an earlier state may have provided it.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct NotThereYet(pub String);

pub fn user_named(name: &str) -> Result<User> {
    let missing = || NotThereYet(format!("User '{name}' is not available"));
    Ok(User::from_name(name)?.ok_or_else(missing)?)
}

/// A program and how to run it. No shell is involved, so arguments stay text. It never inherits
/// standard input or output, which in an agent are the stream to the controller.
#[derive(Clone, Debug, Default)]
pub struct Program {
    argv: Vec<OsString>,
    env: Vec<(OsString, OsString)>,
    cwd: Option<PathBuf>,
    users_cwd: Option<CString>,
    user: Option<String>,
    group: Option<String>,
    umask: Option<u32>,
    has_clean_env: bool,
    merges_stderr: bool,
    encoding: Option<TextEncoding>,
    stdin: Option<Vec<u8>>,
    timeout: Option<Duration>,
    fence: Fence,
}

#[derive(Clone, Debug)]
pub struct Finished {
    pub pid: u32,
    /// Minus the signal's number when one killed it, as in Python.
    pub retcode: i32,
    pub stdout: String,
    pub stderr: String,
    /// It was killed, with its children, when its timeout ran out.
    pub timed_out: bool,
}

impl Program {
    pub fn new(program: impl AsRef<OsStr>) -> Self {
        Self::default().arg(program).user(None)
    }

    #[must_use]
    pub fn arg(self, argument: impl AsRef<OsStr>) -> Self {
        self.args([argument])
    }

    #[must_use]
    pub fn args(mut self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.argv.extend(
            arguments
                .into_iter()
                .map(|argument| argument.as_ref().to_owned()),
        );
        self
    }

    /// Makes the program and its arguments the last arguments of `wrapper`.
    #[must_use]
    pub fn wrapped_in(mut self, wrapper: &[&str]) -> Self {
        self.argv.splice(..0, wrapper.iter().map(OsString::from));
        self
    }

    #[must_use]
    pub fn env(mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        self.env
            .push((name.as_ref().to_owned(), value.as_ref().to_owned()));
        self
    }

    #[must_use]
    pub fn cwd(mut self, directory: impl AsRef<Path>) -> Self {
        self.cwd = Some(directory.as_ref().to_owned());
        self
    }

    /// Like [`Program::cwd`], but it is the program's user who has to get there.
    #[must_use]
    pub fn cwd_as_user(mut self, directory: CString) -> Self {
        self.users_cwd = Some(directory);
        self
    }

    /// With that user's groups, `HOME` and `USER`; `None` keeps ours, or the state's `runas`.
    #[must_use]
    pub fn user(mut self, user: Option<&str>) -> Self {
        self.user = user.map(str::to_owned).or_else(running_as::default_user);
        self
    }

    /// Instead of the user's primary group.
    #[must_use]
    pub fn group(mut self, group: Option<&str>) -> Self {
        self.group = group.map(str::to_owned);
        self
    }

    #[must_use]
    pub fn umask(mut self, umask: Option<u32>) -> Self {
        self.umask = umask;
        self
    }

    /// Passes on none of our own variables.
    #[must_use]
    pub fn clean_env(mut self, is_clean: bool) -> Self {
        self.has_clean_env = is_clean;
        self
    }

    /// Sends standard error to standard output.
    #[must_use]
    pub fn merge_stderr(mut self, merges: bool) -> Self {
        self.merges_stderr = merges;
        self
    }

    /// What its output is in, if not UTF-8.
    #[must_use]
    pub fn decoding(mut self, encoding: Option<TextEncoding>) -> Self {
        self.encoding = encoding;
        self
    }

    #[must_use]
    pub fn stdin(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.stdin = Some(bytes.into());
        self
    }

    #[must_use]
    pub fn timeout(mut self, timeout: Option<Duration>) -> Self {
        self.timeout = timeout;
        self
    }

    /// For [`Program::run`] and its like, in a directory that another user can change.
    #[must_use]
    pub fn fenced(mut self, fence: Fence) -> Self {
        self.fence = fence;
        self
    }

    /// Fails only when the program cannot be started.
    pub fn run(&self, purpose: impl Into<Purpose>) -> Result<Finished> {
        self.run_watching(purpose, &mut |_| {})
    }

    /// Like [`Program::run`], and shows each line of standard output as it comes.
    pub fn run_watching(
        &self,
        purpose: impl Into<Purpose>,
        on_line: &mut dyn FnMut(&str),
    ) -> Result<Finished> {
        let purpose = purpose.into();
        let pulse = &mut activity::Pulse::of(purpose);
        let mut command = self.command(purpose)?;
        let (reader, writer) = std::io::pipe()?;
        command.stderr(if self.merges_stderr {
            writer.try_clone()?.into()
        } else {
            Stdio::piped()
        });
        command.stdout(writer);
        if self.stdin.is_some() {
            command.stdin(Stdio::piped());
        }
        if shield::is_raised() {
            ffi::start_in_own_session(&mut command);
        } else if self.timeout.is_some() {
            command.process_group(0);
        }
        let mut child = self.fence.within(|| spawn(command))?;
        let _running = shield::Running::of(&child);
        pipes::feed(&mut child, self.stdin.clone().unwrap_or_default());

        let (mut stdout, mut stderr) =
            (Stream::new(Some(reader)), Stream::new(child.stderr.take()));
        let deadline = self
            .timeout
            .and_then(|timeout| Instant::now().checked_add(timeout));
        let timed_out = !pipes::collect(
            &mut child,
            &mut stdout,
            &mut stderr,
            deadline,
            pulse,
            on_line,
        )?;
        if timed_out {
            let _ = killpg(Pid::from_raw(child.id().cast_signed()), Signal::SIGKILL);
            child.kill()?;
            pipes::collect(&mut child, &mut stdout, &mut stderr, None, pulse, on_line)?;
        }
        let status = child.wait()?;
        Ok(Finished {
            pid: child.id(),
            retcode: status
                .code()
                .unwrap_or_else(|| -status.signal().unwrap_or(1)),
            stdout: stdout.into_text(self.encoding),
            stderr: stderr.into_text(self.encoding),
            timed_out,
        })
    }

    /// Starts it with no input or output, and returns its process ID without waiting.
    pub fn start_detached(&self, purpose: impl Into<Purpose>) -> Result<u32> {
        let mut command = self.command(purpose)?;
        command
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0);
        let child = spawn(command)?;
        let pid = child.id();
        pipes::reap_later(child);
        Ok(pid)
    }

    /// For a caller that talks to the program while it runs.
    #[expect(
        clippy::disallowed_methods,
        reason = "the caller has named its purpose"
    )]
    pub fn command(&self, _: impl Into<Purpose>) -> Result<Command> {
        let (program, arguments) = self.argv.split_first().context("the command is empty")?;
        let mut command = Command::new(program);
        command.args(arguments).stdin(Stdio::null());
        if self.has_clean_env {
            command.env_clear();
        } else {
            for (name, value) in environment::changes().iter() {
                match value {
                    Some(value) => command.env(name, value),
                    None => command.env_remove(name),
                };
            }
            // A child must not report to systemd in our name.
            if std::env::var_os("NOTIFY_SOCKET").is_some() {
                command.env_remove("NOTIFY_SOCKET");
            }
        }
        if let Some(directory) = &self.cwd {
            command.current_dir(directory);
        }
        self.set_identity(&mut command)?;
        command.envs(self.env.iter().map(|(name, value)| (name, value)));
        Ok(command)
    }

    fn set_identity(&self, command: &mut Command) -> Result<()> {
        let mut identity = ChildIdentity {
            umask: self.umask,
            directory: self.users_cwd.clone(),
            ..ChildIdentity::default()
        };
        if let Some(name) = &self.user {
            let user = user_named(name)?;
            command
                .env("HOME", &user.dir)
                .env("USER", name)
                .env("LOGNAME", name);
            // Becoming ourselves needs no privilege.
            if user.uid != Uid::effective() {
                let groups = getgrouplist(&CString::new(name.as_str())?, user.gid)?;
                identity.groups = Some(groups.into_iter().map(Gid::as_raw).collect());
                identity.uid = Some(user.uid.as_raw());
                identity.gid = Some(user.gid.as_raw());
            }
        }
        if let Some(name) = &self.group {
            let group = Group::from_name(name)?
                .ok_or_else(|| NotThereYet(format!("Group '{name}' is not available")))?;
            identity.gid = Some(group.gid.as_raw());
        }
        // Otherwise the standard library can take the much cheaper `posix_spawn`.
        if identity.gid.is_some() || identity.umask.is_some() || identity.directory.is_some() {
            ffi::start_as(command, identity);
        }
        Ok(())
    }

    /// Standard output, or an error with the program's own words when it does not exit with 0.
    pub fn output(&self, purpose: impl Into<Purpose>) -> Result<String> {
        let finished = self.run(purpose)?;
        if finished.retcode != 0 {
            let words = if finished.stderr.trim().is_empty() {
                &finished.stdout
            } else {
                &finished.stderr
            };
            let command = self.argv.join(OsStr::new(" "));
            bail!(
                "'{}' exited with {}: {}",
                command.display(),
                finished.retcode,
                words.trim()
            );
        }
        Ok(finished.stdout)
    }
}

/// Takes the command, so that our copies of the child's ends of its pipes are closed.
fn spawn(mut command: Command) -> Result<Child> {
    command.spawn().map_err(|error| {
        let failure = format!("cannot run '{}'", command.get_program().display());
        match error.kind() {
            ErrorKind::NotFound => NotThereYet(format!("{failure}: {error}")).into(),
            _ => anyhow::Error::new(error).context(failure),
        }
    })
}

/// Where `name` is on `PATH`.
pub fn which(name: &str) -> Option<PathBuf> {
    let path = environment::get("PATH").unwrap_or_else(|| DEFAULT_PATH.to_owned());
    std::env::split_paths(&path)
        .map(|directory| directory.join(name))
        .find(|file| file.is_file() && access(file, AccessFlags::X_OK).is_ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shell(script: &str) -> Program {
        Program::new("sh").args(["-c", script])
    }

    #[test]
    fn both_streams_and_the_exit_code_come_back() {
        let finished = shell("cat; echo oops >&2; exit 3")
            .stdin("fed")
            .run(Purpose::Look)
            .unwrap();
        assert_eq!(
            (finished.retcode, &*finished.stdout, &*finished.stderr),
            (3, "fed", "oops\n")
        );
    }

    #[test]
    fn more_than_a_pipe_holds_goes_in_and_out() {
        let finished = Program::new("cat")
            .stdin(vec![b'x'; 1 << 20])
            .run(Purpose::Look)
            .unwrap();
        assert_eq!(finished.stdout.len(), 1 << 20);
    }

    #[test]
    fn lines_are_shown_as_they_come_with_an_unfinished_last_one() {
        let mut lines = Vec::new();
        let program = shell("printf 'a\\nb'; sleep 0.05; printf 'c\\nd'");
        program
            .run_watching(Purpose::Look, &mut |line| lines.push(line.to_owned()))
            .unwrap();
        assert_eq!(lines, ["a", "bc", "d"]);
    }

    #[test]
    fn a_timeout_kills_a_program_that_closed_its_output() {
        let program = shell("exec sleep 60 >&- 2>&-").timeout(Some(Duration::from_millis(50)));
        let finished = program.run(Purpose::Look).unwrap();
        assert_eq!((finished.timed_out, finished.retcode), (true, -9));
    }
}
