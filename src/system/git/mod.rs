//! Running git.

mod access;
mod configuration;

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, bail};

pub use self::access::{GitLogin, GitRemote, GitUser};
pub use self::configuration::GitConfiguration;
use super::disk::{self, LastLink};
use super::process::{Finished, Program};
use super::{Permit, Purpose, running_as};

/// git, in a repository or outside one.
pub struct Git(Program);

impl Git {
    pub fn new(repository: Option<&str>, user: &GitUser) -> Result<Self> {
        let user = user.user.0.as_deref();
        if let Some(path) = repository {
            if !path.starts_with('/') {
                bail!("'{path}' is not an absolute path");
            }
            if running_as::is_ourselves(user) {
                disk::check(Path::new(path).join(".git"), LastLink::Follow)?;
            }
        }
        let git = Program::new("git")
            .user(user)
            .cwd("/")
            .env("LC_ALL", "C")
            .env("GIT_TERMINAL_PROMPT", "0")
            // Or merely looking would rewrite the index.
            .arg("--no-optional-locks");
        Ok(Self(git.args(
            repository.into_iter().flat_map(|path| ["-C", path]),
        )))
    }

    #[must_use]
    pub fn talking_to(self, remote: &GitRemote) -> Self {
        Self(remote.equip(self.0))
    }

    fn run(&self, purpose: impl Into<Purpose>, arguments: &[&str]) -> Result<Finished> {
        self.0.clone().args(arguments).run(purpose)
    }

    /// The error has git's words but not the command, which may hold a secret.
    fn output(&self, purpose: impl Into<Purpose>, arguments: &[&str]) -> Result<String> {
        let finished = self.run(purpose, arguments)?;
        if finished.retcode != 0 {
            bail!(
                "{}",
                format!("{}{}", finished.stdout, finished.stderr).trim()
            );
        }
        Ok(finished.stdout.trim_end_matches('\n').to_owned())
    }

    pub fn read(&self, arguments: &[&str]) -> Result<String> {
        self.output(Purpose::Look, arguments)
    }

    pub fn change(&self, permit: Permit, arguments: &[&str]) -> Result<()> {
        self.output(permit, arguments).map(drop)
    }

    /// For questions to which a silent exit code 1 is "no" or "none".
    pub fn ask(&self, arguments: &[&str]) -> Result<Option<String>> {
        let finished = self.run(Purpose::Look, arguments)?;
        match finished.retcode {
            0 => Ok(Some(finished.stdout.trim_end_matches('\n').to_owned())),
            1 if finished.stderr.is_empty() => Ok(None),
            _ => bail!("{}", finished.stderr.trim()),
        }
    }

    pub fn commit_of(&self, revision: &str) -> Result<Option<String>> {
        self.ask(&[
            "rev-parse",
            "--quiet",
            "--verify",
            "--end-of-options",
            &format!("{revision}^{{commit}}"),
        ])
    }

    /// `None` when HEAD is detached.
    pub fn branch(&self) -> Result<Option<String>> {
        self.ask(&["symbolic-ref", "--quiet", "--short", "HEAD"])
    }

    /// The names under `refs/heads` or `refs/tags`.
    pub fn refs(&self, kind: &str) -> Result<Vec<String>> {
        let names = self.read(&[
            "for-each-ref",
            "--format=%(refname:strip=2)",
            &format!("refs/{kind}/"),
        ])?;
        Ok(names.lines().map(str::to_owned).collect())
    }

    pub fn remote_refs(&self, url: &str) -> Result<BTreeMap<String, String>> {
        let listing = self.read(&["ls-remote", "--", url])?;
        let refs = listing.lines().filter_map(|line| line.split_once('\t'));
        Ok(refs
            .map(|(commit, name)| (name.to_owned(), commit.to_owned()))
            .collect())
    }

    /// Whether a tracked file was edited.
    pub fn is_dirty(&self) -> Result<bool> {
        let status = self.read(&[
            "status",
            "--porcelain",
            "--untracked-files=no",
            "--ignore-submodules",
        ])?;
        Ok(!status.is_empty())
    }
}

pub fn clone(
    permit: Permit,
    remote: &GitRemote,
    user: &GitUser,
    target: &str,
    options: &[&str],
) -> Result<()> {
    // For what it checks about the path.
    Git::new(Some(target), user)?;
    let arguments = [&["clone", "--quiet"], options, &["--", &remote.url, target]].concat();
    Git::new(None, user)?
        .talking_to(remote)
        .change(permit, &arguments)
        .context("Clone failed")
}
