//! Running git.

mod access;
mod configuration;

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

pub use self::access::{GitLogin, GitRemote, GitUser};
pub use self::configuration::GitConfiguration;
use super::disk::{self, Fence, LastLink};
use super::process::{Finished, Program};
use super::{Permit, Purpose, running_as};

/// git, in a repository or outside one.
pub struct Git {
    program: Program,
    fence: Fence,
}

impl Git {
    pub fn new(repository: Option<&str>, user: &GitUser) -> Result<Self> {
        let user = user.user.0.as_deref();
        let (repository, fence) = repository
            .map(|path| fenced(path, user))
            .transpose()?
            .unzip();
        let git = Program::new("git")
            .user(user)
            .cwd("/")
            .env("LC_ALL", "C")
            .env("GIT_TERMINAL_PROMPT", "0")
            // Or merely looking would rewrite the index.
            .arg("--no-optional-locks");
        Ok(Self {
            program: git.args(repository.iter().flat_map(|path| [Path::new("-C"), path])),
            fence: fence.unwrap_or_default(),
        })
    }

    #[must_use]
    pub fn talking_to(mut self, remote: &GitRemote) -> Self {
        remote.local_paths().for_each(|path| self.fence.hold(path));
        self.program = remote.equip(self.program);
        self
    }

    fn run(&self, purpose: impl Into<Purpose>, arguments: &[&str]) -> Result<Finished> {
        let git = self.program.clone().fenced(self.fence.clone());
        git.args(arguments).run(purpose)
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

/// The path to give to git for a repository, and what keeps root's git from a user's links.
fn fenced(repository: &str, user: Option<&str>) -> Result<(PathBuf, Fence)> {
    let (mut path, mut fence) = (PathBuf::from(repository), Fence::default());
    if !path.is_absolute() {
        bail!("'{repository}' is not an absolute path");
    }
    if running_as::is_ourselves(user) {
        disk::check(path.join(".git"), LastLink::Follow)?;
        path = fence.around(&path, LastLink::Follow)?;
        fence.hold(&path);
    }
    Ok((path, fence))
}

/// Its owner could change the new repository's hooks under root's git, which refuses such a
/// repository afterwards for the same reason.
pub fn refuse_users_directory(target: &str, user: &GitUser) -> Result<()> {
    let found = Path::new(target).metadata();
    if running_as::is_ourselves(user.user.0.as_deref())
        && found.is_ok_and(|found| disk::is_another_user(found.uid()))
    {
        bail!("'{target}' belongs to another user; name them as 'user' to clone into it");
    }
    Ok(())
}

pub fn clone(
    permit: Permit,
    remote: &GitRemote,
    user: &GitUser,
    target: &str,
    options: &[&str],
) -> Result<()> {
    let (path, fence) = fenced(target, user.user.0.as_deref())?;
    // Only what exists can be held.
    let is_made_here = fence.is_needed() && !path.exists();
    if is_made_here {
        disk::create_dir_all(permit, &path, 0o777)
            .with_context(|| format!("cannot create {target}"))?;
    }
    refuse_users_directory(target, user)?;
    let name = path.to_string_lossy();
    let arguments = [&["clone", "--quiet"], options, &["--", &remote.url, &name]].concat();
    let git = Git {
        fence,
        ..Git::new(None, user)?
    };
    let cloned = git.talking_to(remote).change(permit, &arguments);
    if cloned.is_err() && is_made_here {
        let _ = disk::remove_dir(permit, &path);
    }
    cloned.context("Clone failed")
}
