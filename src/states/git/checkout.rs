//! What the states that clone have in common.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, bail};

use crate::data::arguments::FromValue;
use crate::data::{Map, Value};
use crate::engine::{Machine, Outcome, StateCall};
use crate::system::download::redact;
use crate::system::git::{self, Git, GitLogin, GitRemote, GitUser};
use crate::system::process::NotThereYet;
use crate::system::{Permit, disk, paths};
use crate::{arguments, map};

arguments! {
    pub struct Origin {
        target: String,
        user: GitUser,
        login: GitLogin,
    }
}

/// The name of a revision or remote, which git must not take for an option.
pub struct RefName(pub String);

impl FromValue for RefName {
    const TYPE_NAME: &'static str = "text";

    fn from_value(argument: &str, value: &Value) -> Result<Self> {
        match String::from_value(argument, value)? {
            name if name.is_empty() || name.starts_with('-') => {
                bail!("Invalid '{argument}' argument")
            }
            name => Ok(Self(name)),
        }
    }
}

impl From<&str> for RefName {
    fn from(name: &str) -> Self {
        Self(name.to_owned())
    }
}

/// One run of a state, with what it has done so far.
pub struct Checkout<'a> {
    pub permit: Option<Permit>,
    pub target: &'a str,
    user: &'a GitUser,
    pub remote: GitRemote,
    /// Runs in `target`.
    pub git: Git,
    pub steps: Vec<String>,
    pub changes: Map,
}

impl<'a> Checkout<'a> {
    /// `work` returns the comment.
    pub fn run(
        machine: &Machine,
        call: &StateCall,
        origin: &'a Origin,
        work: impl FnOnce(&mut Self) -> Result<String>,
    ) -> Result<Outcome> {
        let Origin {
            target,
            user,
            login,
        } = origin;
        if !target.starts_with('/') {
            bail!("target '{target}' is not an absolute path");
        }
        if Path::new(target).is_file() {
            bail!("Target '{target}' exists and is a regular file, cannot proceed");
        }
        let remote = GitRemote::new(machine, &call.name, user, login)?;
        let git = Git::new(Some(target), user)?.talking_to(&remote);
        let mut checkout = Self {
            permit: machine.permit(),
            target,
            user,
            remote,
            git,
            steps: Vec::new(),
            changes: Map::new(),
        };
        let mut outcome = match (work(&mut checkout), checkout.permit) {
            (Ok(comment), None) if !checkout.changes.is_empty() => {
                Outcome::would_change(comment, checkout.changes)
            }
            (Ok(comment), _) => Outcome::changed(comment, checkout.changes),
            (Err(error), None) => machine.outcome_of(error),
            (Err(error), Some(_)) if checkout.steps.is_empty() => {
                Outcome::from(error).with_changes(checkout.changes)
            }
            (Err(error), Some(_)) => {
                let comment = format!("{error:#}\n\nChanges already made: {}", checkout.summary());
                Outcome::failed(comment).with_changes(checkout.changes)
            }
        };
        outcome.name = Some(checkout.remote.shown.into());
        Ok(outcome)
    }

    pub fn is_cloned(&self) -> bool {
        Path::new(self.target).join(".git").exists()
    }

    pub fn summary(&self) -> String {
        self.steps.join(". ") + if self.steps.len() > 1 { "." } else { "" }
    }

    pub fn up_to_date(&self) -> String {
        format!("Repository {} is up-to-date", self.target)
    }

    /// Runs git unless this is a dry run, and notes the step in the fitting tense.
    pub fn step(&mut self, arguments: &[&str], subject: &str, done: &str) -> Result<()> {
        let tense = match self.permit {
            Some(permit) => self.git.change(permit, arguments).map(|()| "was")?,
            None => "would be",
        };
        self.steps.push(format!("{subject} {tense} {done}"));
        Ok(())
    }

    pub fn remote_refs(&self) -> Result<BTreeMap<String, String>> {
        let git = Git::new(None, self.user)?.talking_to(&self.remote);
        // An earlier state may bring the repository, the key or the server's entry in known_hosts.
        let refs = git.remote_refs(&self.remote.url);
        refs.map_err(|error| NotThereYet(format!("Failed to check remote refs: {error:#}")).into())
    }

    /// `force_clone` is `None` for a state that has no such argument.
    pub fn clone_afresh(&mut self, force_clone: Option<bool>, options: &[&str]) -> Result<()> {
        let (url, target) = (&self.remote.shown, self.target);
        let contents = Vec::from_iter(Path::new(target).read_dir().into_iter().flatten().flatten());
        let occupied =
            format!("Target '{target}' exists, is non-empty and is not a git repository");
        match force_clone {
            _ if contents.is_empty() => {}
            None => bail!(occupied),
            Some(false) => bail!(
                "{occupied}. Set the 'force_clone' option to True to remove this directory's contents and proceed with \
                 cloning the remote repository"
            ),
            Some(true) if paths::is_root(target.as_ref()) => {
                bail!("Refusing to empty / for 'force_clone'")
            }
            Some(true) => drop(self.changes.insert("forced clone", true)),
        }
        git::refuse_users_directory(target, self.user)?;
        self.steps.push(match self.permit {
            None if contents.is_empty() => format!("Repository {url} would be cloned to {target}"),
            None => format!(
                "Target directory {target} exists. Since force_clone=True, the contents of {target} would be deleted, \
                 and {url} would be cloned into this directory."
            ),
            Some(permit) => {
                for path in contents.iter().map(std::fs::DirEntry::path) {
                    disk::remove(permit, &path).with_context(|| format!("Unable to remove {}", path.display()))?;
                }
                git::clone(permit, &self.remote, self.user, target, options)?;
                format!("{url} cloned to {target}")
            }
        });
        self.changes.insert("new", format!("{url} => {target}"));
        Ok(())
    }

    pub fn set_url(&mut self, name: &str) -> Result<()> {
        let (url, shown) = (self.remote.url.clone(), self.remote.shown.clone());
        let current =
            self.git
                .ask(&["config", "--local", "--get", &format!("remote.{name}.url")])?;
        let verb = match &current {
            Some(current) if *current == url => return Ok(()),
            Some(_) => "set-url",
            None => "add",
        };
        self.step(
            &["remote", verb, "--", name, &url],
            &format!("Remote '{name}'"),
            &format!("set to {shown}"),
        )?;
        self.changes.insert(
            "remote",
            map! { "old" => current.as_deref().map(redact), "new" => redact(&url) },
        );
        Ok(())
    }

    /// Says if any submodule was not at its recorded commit.
    pub fn update_submodules(&mut self) -> Result<bool> {
        let status = self.git.read(&["submodule", "status", "--recursive"])?;
        let is_behind = status.lines().any(|line| !line.starts_with(' '));
        if let Some(permit) = self.permit.filter(|_| is_behind) {
            self.git
                .change(permit, &["submodule", "update", "--init", "--recursive"])
                .context("Failed to update submodules")?;
        }
        Ok(is_behind)
    }
}
