//! `git.latest`: the first clone, and what it shares with later updates.

use std::path::Path;

use anyhow::{Context, Result, bail};

use super::goal::{Goal, Kind};
use super::{name_argument, update};
use crate::data::Map;
use crate::engine::{Machine, Outcome, StateCall};
use crate::map;
use crate::modules::git::Git;
use crate::system::download::redact;
use crate::system::paths;

/// One run of the state, with what it has done so far.
pub struct Checkout<'a> {
    pub call: &'a StateCall,
    pub target: String,
    /// Runs in `target`.
    pub git: Git,
    /// The local branch to be on, if the state names one.
    pub branch: Option<String>,
    pub steps: Vec<String>,
    pub changes: Map,
}

pub fn latest(_: &Machine, call: &StateCall) -> Result<Outcome> {
    let params = &call.params;
    let target = params.required_text("target")?;
    if !target.starts_with('/') {
        bail!("target '{target}' is not an absolute path");
    }
    if Path::new(&target).is_file() {
        bail!("Target '{target}' exists and is a regular file, cannot proceed");
    }
    let remote = name_argument(call, "remote")?.unwrap_or("origin".to_owned());
    let rev = name_argument(call, "rev")?.unwrap_or("HEAD".to_owned());
    let refs = Git::for_remote(None, &call.name, params)?
        .remote_refs(&call.name)
        .context("Failed to check remote refs")?;
    let goal = Goal::find(&refs, &rev, &remote)?;
    if params.int("depth")?.is_some()
        && !goal
            .as_ref()
            .is_some_and(|goal| matches!(goal.kind, Kind::Branch | Kind::Tag))
    {
        bail!(
            "When 'depth' is used, 'rev' must be set to the name of a branch or tag on the remote repository"
        );
    }

    let is_cloned = Path::new(&target).join(".git").exists();
    let (git, branch) = (
        Git::for_remote(Some(&target), &call.name, params)?,
        name_argument(call, "branch")?,
    );
    let mut checkout = Checkout {
        call,
        target,
        git,
        branch,
        steps: Vec::new(),
        changes: Map::new(),
    };
    let result = match &goal {
        _ if !is_cloned => checkout.clone_first(goal.as_ref(), &remote),
        Some(goal) => update::update(&mut checkout, goal),
        None if checkout.git.commit_of("HEAD")?.is_none() => Ok(checkout.up_to_date()),
        None => bail!(
            "Remote repository is empty, cannot update from a non-empty to an empty repository"
        ),
    };
    let outcome = match result {
        Ok(comment) if call.test && !checkout.changes.is_empty() => {
            Outcome::would_change(comment, Map::new())
        }
        Ok(comment) => Outcome::unchanged(comment),
        Err(error) if call.test => return Err(error),
        Err(error) if checkout.steps.is_empty() => Outcome::from(error),
        Err(error) => Outcome::failed(format!(
            "{error:#}\n\nChanges already made: {}",
            checkout.summary()
        )),
    };
    Ok(outcome.with_changes(checkout.changes))
}

impl Checkout<'_> {
    pub fn summary(&self) -> String {
        self.steps.join(". ") + if self.steps.len() > 1 { "." } else { "" }
    }

    pub fn up_to_date(&self) -> String {
        format!("Repository {} is up-to-date", self.target)
    }

    /// Runs git unless this is a dry run, and notes the step in the fitting tense.
    pub fn step(&mut self, arguments: &[&str], subject: &str, done: &str) -> Result<()> {
        if !self.call.test {
            self.git.read(arguments)?;
        }
        self.steps.push(format!(
            "{subject} {} {done}",
            if self.call.test { "would be" } else { "was" }
        ));
        Ok(())
    }

    fn clone_first(&mut self, goal: Option<&Goal>, remote: &str) -> Result<String> {
        let (call, target) = (self.call, self.target.clone());
        let url = redact(&call.name);
        let contents = Vec::from_iter(
            Path::new(&target)
                .read_dir()
                .into_iter()
                .flatten()
                .flatten(),
        );
        if !contents.is_empty() {
            if !call.params.flag("force_clone", false) {
                bail!(
                    "Target '{target}' exists, is non-empty and is not a git repository. Set the 'force_clone' option to \
                     True to remove this directory's contents and proceed with cloning the remote repository"
                );
            }
            if paths::is_root(target.as_ref()) {
                bail!("Refusing to empty / for 'force_clone'");
            }
            self.changes.insert("forced clone", true);
        }
        if call.test {
            self.changes.insert("new", format!("{url} => {target}"));
            return Ok(match contents.is_empty() {
                true => format!("Repository {url} would be cloned to {target}"),
                false => format!(
                    "Target directory {target} exists. Since force_clone=True, the contents of {target} would be deleted, \
                     and {url} would be cloned into this directory."
                ),
            });
        }
        for path in contents.iter().map(std::fs::DirEntry::path) {
            paths::remove(&path).with_context(|| format!("Unable to remove {}", path.display()))?;
        }

        let mut options = vec!["--origin", remote];
        let depth = call.params.int("depth")?.map(|depth| depth.to_string());
        if let (Some(depth), Some(goal)) = (&depth, goal) {
            options.extend(["--depth", depth, "--branch", &goal.rev]);
        }
        Git::for_remote(None, &call.name, &call.params)?
            .clone_into(&call.name, &target, &options)?;
        self.changes.insert("new", format!("{url} => {target}"));
        self.steps.push(format!("{url} cloned to {target}"));
        let Some(goal) = goal else {
            return Ok(self.summary());
        };

        if let Some(branch) = &self.branch
            && self.git.branch()?.as_ref() != Some(branch)
        {
            let start = goal.upstream().unwrap_or_else(|| goal.commit.clone());
            self.git
                .read(&["checkout", "--quiet", "-b", branch, &start, "--"])?;
            self.steps.push(format!(
                "Branch '{branch}' checked out, with {} as a starting point",
                goal.label()
            ));
        }
        if !goal.is(self.git.commit_of("HEAD")?.as_deref()) {
            self.step(
                &["reset", "--hard", &goal.commit, "--"],
                "Repository",
                &format!("reset to {}", goal.label()),
            )?;
        }
        self.track(goal)?;
        self.changes.insert(
            "revision",
            map! { "old" => None::<&str>, "new" => self.git.commit_of("HEAD")? },
        );
        self.update_submodules()?;
        Ok(self.summary())
    }

    /// A checkout of a branch tracks it; one of a tag or commit tracks nothing. Says if it had to act.
    pub fn track(&mut self, goal: &Goal) -> Result<bool> {
        let Some(branch) = self.git.branch()?.filter(|_| goal.kind != Kind::Head) else {
            return Ok(false);
        };
        let current = self.git.read(&[
            "for-each-ref",
            "--format=%(upstream:short)",
            &format!("refs/heads/{branch}"),
        ])?;
        match goal.upstream() {
            None if !current.is_empty() => {
                self.step(&["branch", "--unset-upstream"], "Tracking branch", "unset")?
            }
            Some(upstream) if upstream != current => {
                let done = format!(
                    "{} to {upstream}",
                    if current.is_empty() { "set" } else { "updated" }
                );
                self.step(
                    &["branch", "--set-upstream-to", &upstream],
                    "Tracking branch",
                    &done,
                )?;
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// Says if any submodule was not at its recorded commit.
    pub fn update_submodules(&mut self) -> Result<bool> {
        if !self.call.params.flag("submodules", false) {
            return Ok(false);
        }
        let status = self.git.read(&["submodule", "status", "--recursive"])?;
        let is_behind = status.lines().any(|line| !line.starts_with(' '));
        if is_behind && !self.call.test {
            self.git
                .read(&["submodule", "update", "--init", "--recursive"])
                .context("Failed to update submodules")?;
        }
        Ok(is_behind)
    }
}
