//! `git.latest` on a checkout that exists. Nothing local is lost without a `force_` argument.

use std::collections::HashSet;

use anyhow::{Context, Result, bail};

use super::checkout::Checkout;
use super::goal::{GitGoal, RevisionKind, short};
use super::latest::{ForceReset, GitLatest};
use crate::map;
use crate::system::glob;

/// Returns the state's comment.
pub fn update(checkout: &mut Checkout, wanted: &GitLatest, goal: &GitGoal) -> Result<String> {
    let before = checkout.git.commit_of("HEAD")?;
    let (is_dirty, current_branch) = (checkout.git.is_dirty()?, checkout.git.branch()?);
    let branch = wanted.branch.as_ref().map(|branch| branch.0.as_str());
    let other_branch = branch.filter(|branch| current_branch.as_deref() != Some(branch));
    let is_there = goal.is(before.as_deref()) && other_branch.is_none();
    if is_dirty && is_there && wanted.force_reset != Some(ForceReset::Always) {
        let hint = "Set 'force_reset' to True to purge uncommitted changes.";
        return Ok(format!(
            "{}, but with uncommitted changes. {hint}",
            checkout.up_to_date()
        ));
    }
    let stays = !wanted.update_head && other_branch.is_none() && !is_there;
    let head_move = HeadMove {
        wanted,
        goal,
        other_branch,
        is_dirty,
    };
    let has_to_move = !stays && (!is_there || is_dirty);
    if has_to_move {
        head_move.judge(checkout)?;
    }

    checkout.set_url(&goal.remote)?;
    let has_fetched = fetch(checkout, wanted, goal)?;
    if stays {
        checkout
            .changes
            .extend(has_fetched.then_some(("fetched", &goal.commit)));
        checkout.steps.push(format!(
            "HEAD is not at {}, and stays, since update_head=False",
            goal.label()
        ));
        return Ok(checkout.summary());
    }
    if has_to_move {
        head_move.make(checkout)?;
    }
    let after = match checkout.permit {
        None => Some(goal.commit.clone()),
        Some(_) => checkout.git.commit_of("HEAD")?,
    };
    if !goal.is(after.as_deref()) {
        bail!("Failed to update repository");
    }
    let has_moved = !goal.is(before.as_deref());
    if has_moved {
        // As in Salt, the new revision stands for a change of branch too.
        checkout.changes.remove("branch");
        checkout
            .changes
            .insert("revision", map! { "old" => before, "new" => after });
    }
    if track(checkout, goal)? && checkout.changes.is_empty() {
        checkout.changes.insert("tracking", goal.upstream());
    }
    if wanted.submodules && checkout.update_submodules()? && !has_moved {
        checkout.changes.insert("submodules", true);
    }
    Ok(match (has_moved, checkout.steps.is_empty()) {
        (true, _) => checkout.summary(),
        (false, true) => checkout.up_to_date(),
        (false, false) => {
            let tense = if checkout.permit.is_none() {
                "that would be "
            } else {
                ""
            };
            format!(
                "{}\n\nChanges {tense}made: {}",
                checkout.up_to_date(),
                checkout.summary()
            )
        }
    })
}

/// A checkout of a branch tracks it; one of a tag or commit tracks nothing. Says if it had to act.
pub fn track(checkout: &mut Checkout, goal: &GitGoal) -> Result<bool> {
    let Some(branch) = checkout
        .git
        .branch()?
        .filter(|_| goal.kind != RevisionKind::Head)
    else {
        return Ok(false);
    };
    let reference = format!("refs/heads/{branch}");
    let current = checkout
        .git
        .read(&["for-each-ref", "--format=%(upstream:short)", &reference])?;
    match goal.upstream() {
        None if !current.is_empty() => {
            checkout.step(&["branch", "--unset-upstream"], "Tracking branch", "unset")?
        }
        Some(upstream) if upstream != current => {
            let done = format!(
                "{} to {upstream}",
                if current.is_empty() { "set" } else { "updated" }
            );
            checkout.step(
                &["branch", "--set-upstream-to", &upstream],
                "Tracking branch",
                &done,
            )?;
        }
        _ => return Ok(false),
    }
    Ok(true)
}

/// Fetches if the goal or a tag is missing, and says so. Drops the tags that the remote has dropped.
fn fetch(checkout: &mut Checkout, wanted: &GitLatest, goal: &GitGoal) -> Result<bool> {
    let (remote, rev) = (&goal.remote, &goal.rev);
    let local_copy = checkout.git.commit_of(&match goal.kind {
        RevisionKind::Branch => format!("refs/remotes/{remote}/{rev}"),
        RevisionKind::Tag => format!("refs/tags/{rev}"),
        RevisionKind::Head | RevisionKind::Commit => goal.commit.clone(),
    })?;
    let is_at_hand = goal.is(local_copy.as_deref());
    if let Some(local) =
        local_copy.filter(|_| goal.kind == RevisionKind::Tag && !is_at_hand && !wanted.may_reset())
    {
        bail!(
            "'{rev}' is a tag, but the remote SHA1 for this tag ({}) doesn't match the local SHA1 ({}). Set 'force_reset' \
             to True to force this update.",
            short(&goal.commit),
            short(&local)
        );
    }

    // A shallow clone stays small: it gets only the reference that it follows.
    let is_shallow = wanted.depth.is_some();
    let wants_tags = wanted.fetch_tags && !is_shallow;
    let local_tags = if wants_tags {
        checkout.git.refs("tags")?
    } else {
        goal.tags.clone()
    };
    let lacking = |tags: &[String], other: &[String]| {
        let other = HashSet::<&String>::from_iter(other);
        let is_lacking =
            |tag: &&String| !other.contains(tag) && glob::matches(&wanted.refspec_tag.0, tag);
        Vec::from_iter(tags.iter().filter(is_lacking).cloned())
    };
    let (new_tags, deleted_tags) = (
        lacking(&goal.tags, &local_tags),
        lacking(&local_tags, &goal.tags),
    );
    let fetches = !is_at_hand || !new_tags.is_empty();
    match checkout.permit {
        _ if !fetches => {}
        None => checkout
            .steps
            .push(format!("Remote '{remote}' would be fetched")),
        Some(permit) => {
            let heads = |heads: &str| format!("refs/heads/{heads}:refs/remotes/{remote}/{heads}");
            let tags = |tags: &str| format!("+refs/tags/{tags}:refs/tags/{tags}");
            let refspecs = [
                (!is_shallow).then(|| heads(&wanted.refspec_branch.0)),
                wants_tags.then(|| tags(&wanted.refspec_tag.0)),
                (goal.kind == RevisionKind::Branch).then(|| heads(rev)),
                (goal.kind == RevisionKind::Tag).then(|| tags(rev)),
            ];
            let mut command = vec!["fetch"];
            command.extend(wanted.force_fetch.then_some("--force"));
            command.extend((wanted.refspec_tag.0 != "*").then_some("--no-tags"));
            command.extend(
                ["--", remote]
                    .into_iter()
                    .chain(refspecs.iter().flatten().map(String::as_str)),
            );
            checkout.git.change(permit, &command).context(
                "Fetch failed. Set 'force_fetch' to True to force the fetch if the failure was due to not being able to fast-forward",
            )?;
            checkout.steps.push(format!(
                "{} was fetched, resulting in updated refs",
                checkout.remote.shown
            ));
            let found = checkout.git.commit_of(&goal.commit)?;
            found.with_context(|| format!("Fetch did not successfully retrieve rev '{rev}'"))?;
        }
    }
    if !new_tags.is_empty() {
        checkout.changes.insert("new_tags", new_tags);
    }
    if !deleted_tags.is_empty() && wanted.sync_tags {
        let delete = Vec::from_iter(
            ["tag", "--delete", "--"]
                .into_iter()
                .chain(deleted_tags.iter().map(String::as_str)),
        );
        checkout.step(
            &delete,
            "Every tag that the remote lacks",
            &format!("removed: {}", deleted_tags.join(", ")),
        )?;
        checkout.changes.insert("deleted_tags", deleted_tags);
    }
    Ok(fetches)
}

struct HeadMove<'a> {
    wanted: &'a GitLatest,
    goal: &'a GitGoal,
    other_branch: Option<&'a str>,
    is_dirty: bool,
}

impl HeadMove<'_> {
    /// Fails if something local would be lost. Otherwise gives the commit that the branch is at,
    /// and whether the move is a fast-forward, which is not known before the goal is fetched.
    fn judge(&self, checkout: &Checkout) -> Result<(Option<String>, Option<bool>)> {
        let (git, goal) = (&checkout.git, &self.goal.commit);
        let start = self
            .other_branch
            .map_or("HEAD".to_owned(), |branch| format!("refs/heads/{branch}"));
        let base = git.commit_of(&start)?;
        let is_fast_forward = match (&base, git.commit_of(goal)?) {
            (_, None) => None,
            (None, _) => Some(true),
            (Some(base), _) => Some(
                git.ask(&["merge-base", "--is-ancestor", base, goal])?
                    .is_some(),
            ),
        };
        let (from, to) = (short(base.as_deref().unwrap_or_default()), short(goal));
        match self.other_branch {
            Some(_) if self.is_dirty && !self.wanted.force_checkout => {
                bail!(
                    "The checkout has uncommitted changes. Set 'force_checkout' to True to discard them and proceed."
                )
            }
            _ if self.wanted.may_reset() => {}
            None if self.is_dirty => bail!(
                "Repository would be updated from {from} to {to}, but there are uncommitted changes. Set 'force_reset' to True \
                 (or 'remote-changes') to force this update and discard these changes."
            ),
            _ if is_fast_forward == Some(false) => bail!(
                "Repository would be updated to {to}, but this is not a fast-forward merge. Set 'force_reset' to True to force this update."
            ),
            _ => {}
        }
        Ok((base, is_fast_forward))
    }

    fn make(&self, checkout: &mut Checkout) -> Result<()> {
        let (goal, (base, is_fast_forward)) = (self.goal, self.judge(checkout)?);
        if let Some(branch) = self.other_branch {
            let old = checkout.git.branch()?;
            let mut command = vec!["checkout", "--quiet"];
            command.extend(self.wanted.force_checkout.then_some("--force"));
            command.extend(if base.is_some() {
                vec![branch, "--"]
            } else {
                vec!["-b", branch, &goal.commit, "--"]
            });
            checkout.step(&command, &format!("Branch '{branch}'"), "checked out")?;
            checkout
                .changes
                .insert("branch", map! { "old" => old, "new" => branch });
            if base.is_none() || goal.is(base.as_deref()) {
                return Ok(());
            }
        }
        if (self.is_dirty && self.other_branch.is_none()) || is_fast_forward == Some(false) {
            checkout.step(
                &["reset", "--hard", &goal.commit, "--"],
                "Repository",
                &format!("hard-reset to {}", goal.label()),
            )?;
            checkout.changes.insert("forced update", true);
            return Ok(());
        }
        let done = match is_fast_forward {
            Some(_) => format!("fast-forwarded to {}", goal.label()),
            None => format!(
                "updated from {} to {}",
                short(base.as_deref().unwrap_or_default()),
                short(&goal.commit)
            ),
        };
        checkout.step(&["merge", "--ff-only", &goal.commit], "Repository", &done)
    }
}
