//! `git.detached`.

use std::path::Path;

use anyhow::{Context, Result, bail};

use super::checkout::{Checkout, Origin, RefName};
use super::goal::GitGoal;
use crate::engine::{Machine, Outcome, StateCall};
use crate::{arguments, map};

arguments! {
    pub struct Detached {
        rev: RefName,
        origin: Origin,
        remote: RefName = "origin",
        fetch_remote: bool = true,
        hard_reset: bool = false,
        submodules: bool = false,
        force_clone: bool = false,
        force_checkout: bool = false,
    }
}

pub fn detached(machine: &Machine, call: &StateCall, wanted: Detached) -> Result<Outcome> {
    Checkout::run(machine, call, &wanted.origin, |checkout| {
        let commit = wanted.commit(checkout)?;
        if !checkout.is_cloned() {
            checkout.clone_afresh(
                Some(wanted.force_clone),
                &["--no-checkout", "--origin", &wanted.remote.0],
            )?;
            if checkout.permit.is_none() {
                return Ok(checkout.summary());
            }
            // As in Salt, the new HEAD stands for the clone.
            checkout.changes.remove("new");
        } else {
            checkout.set_url(&wanted.remote.0)?;
        }
        // A run that failed after its clone has left one with no files.
        let own = Path::new(checkout.target).join(".git");
        wanted.check_out(
            checkout,
            &commit,
            own.is_dir() && !own.join("index").exists(),
        )?;
        if wanted.submodules && checkout.update_submodules()? {
            let tense = if checkout.permit.is_some() {
                "were"
            } else {
                "would be"
            };
            checkout.steps.push(format!("Submodules {tense} updated"));
            if checkout.changes.is_empty() {
                checkout.changes.insert("submodules", true);
            }
        }
        Ok(match checkout.steps.is_empty() {
            true => "Already checked out at correct revision".to_owned(),
            false => checkout.summary(),
        })
    })
}

impl Detached {
    /// Perhaps abbreviated. The server is not asked about a commit that is at hand.
    fn commit(&self, checkout: &Checkout) -> Result<String> {
        let (rev, remote) = (&self.rev.0, &self.remote.0);
        if checkout.is_cloned() {
            let is_commit = rev.len() >= 7 && rev.bytes().all(|byte| byte.is_ascii_hexdigit());
            if is_commit && let Some(commit) = checkout.git.commit_of(rev)? {
                return Ok(commit);
            }
            if !self.fetch_remote {
                let branch = checkout
                    .git
                    .commit_of(&format!("refs/remotes/{remote}/{rev}"))?;
                let found = branch.or(checkout.git.commit_of(rev)?);
                return found.with_context(|| format!("Revision '{rev}' does not exist"));
            }
        }
        let goal = GitGoal::find(&checkout.remote_refs()?, rev, remote)?;
        Ok(goal.context("The remote repository is empty")?.commit)
    }

    fn check_out(&self, checkout: &mut Checkout, commit: &str, is_new: bool) -> Result<()> {
        let remote = &self.remote.0;
        if checkout.git.commit_of(commit)?.is_none() {
            let heads = format!("+refs/heads/*:refs/remotes/{remote}/*");
            let fetch = ["fetch", "--", remote, &heads, "+refs/tags/*:refs/tags/*"];
            checkout
                .step(&fetch, &format!("Remote {remote}"), "fetched")
                .context("Fetch failed")?;
        }
        let commit = match checkout.git.commit_of(commit)? {
            Some(full) => full,
            None if checkout.permit.is_none() => commit.to_owned(),
            None => bail!("Revision '{}' does not exist", self.rev.0),
        };
        if self.hard_reset && !is_new && checkout.git.is_dirty()? {
            checkout.step(
                &["reset", "--hard", "HEAD", "--"],
                "Repository",
                "reset to HEAD",
            )?;
            checkout.changes.insert("hard reset", true);
        }
        let old = checkout.git.commit_of("HEAD")?.filter(|_| !is_new);
        if old.as_ref() != Some(&commit) {
            let mut command = vec!["checkout", "--quiet", "--detach"];
            command.extend((self.force_checkout || is_new).then_some("--force"));
            command.extend([&commit, "--"]);
            checkout.step(
                &command,
                &format!("Commit ID {commit}"),
                &format!("checked out at {}", checkout.target),
            )?;
            checkout
                .changes
                .insert("HEAD", map! { "old" => old, "new" => commit });
        }
        Ok(())
    }
}
