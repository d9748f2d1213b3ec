//! Running a program for a state or function.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, bail};

/// A program and how to run it. No shell is involved, so arguments stay text. It never inherits
/// standard input or output, which in an agent are the stream to the controller.
#[derive(Clone, Debug, Default)]
pub struct Program {
    argv: Vec<OsString>,
    env: Vec<(OsString, OsString)>,
    cwd: Option<PathBuf>,
    user: Option<String>,
    stdin: Option<Vec<u8>>,
    timeout: Option<Duration>,
}

#[derive(Clone, Debug)]
pub struct Finished {
    pub pid: u32,
    /// Minus the signal's number when one killed it, as in Python.
    pub retcode: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Program {
    pub fn new(program: impl AsRef<OsStr>) -> Self {
        Self::default().arg(program)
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

    /// With that user's groups, `HOME` and `USER`; `None` keeps ours.
    #[must_use]
    pub fn user(mut self, user: Option<&str>) -> Self {
        self.user = user.map(str::to_owned);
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

    /// Fails only when the program cannot be started.
    pub fn run(&self) -> Result<Finished> {
        self.run_watching(&mut |_| {})
    }

    /// Like [`Program::run`], and shows each line of standard output as it comes.
    pub fn run_watching(&self, _on_line: &mut dyn FnMut(&str)) -> Result<Finished> {
        bail!("SKELETON")
    }

    /// Standard output, or an error with the program's own words when it does not exit with 0.
    pub fn output(&self) -> Result<String> {
        let finished = self.run()?;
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

/// Where `name` is on `PATH`.
pub fn which(name: &str) -> Option<PathBuf> {
    let path = std::env::var_os("PATH")?;
    std::env::split_paths(&path)
        .map(|directory| directory.join(name))
        .find(|file| {
            file.is_file() && nix::unistd::access(file, nix::unistd::AccessFlags::X_OK).is_ok()
        })
}
