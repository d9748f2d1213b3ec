//! `git.latest` on a checkout that exists. Nothing local is lost without a `force_` argument.

use anyhow::{Context, Result, bail};

use super::goal::{Goal, Kind, short};
use super::latest::Checkout;
use crate::data::Value;
use crate::map;
use crate::system::download::redact;

/// Returns the state's comment.
pub fn update(checkout: &mut Checkout, goal: &Goal) -> Result<String> {
    let call = checkout.call;
    let force_reset = call
        .params
        .get("force_reset")
        .unwrap_or(&Value::Bool(false));
    if !matches!(force_reset, Value::Bool(_)) && force_reset.as_str() != Some("remote-changes") {
        bail!("'force_reset' must be one of True, False, or 'remote-changes'");
    }
    let before = checkout.git.commit_of("HEAD")?;
    let is_dirty = !checkout
        .git
        .read(&[
            "status",
            "--porcelain",
            "--untracked-files=no",
            "--ignore-submodules",
        ])?
        .is_empty();
    let current_branch = checkout.git.branch()?;
    let other_branch = checkout
        .branch
        .clone()
        .filter(|branch| current_branch.as_ref() != Some(branch));
    let is_there = goal.is(before.as_deref()) && other_branch.is_none();
    if is_dirty && is_there && *force_reset != Value::Bool(true) {
        let hint = "Set 'force_reset' to True to purge uncommitted changes.";
        return Ok(format!(
            "{}, but with uncommitted changes. {hint}",
            checkout.up_to_date()
        ));
    }

    set_url(checkout, goal)?;
    fetch(checkout, goal, force_reset.is_true())?;
    if !is_there || is_dirty {
        move_head(
            checkout,
            goal,
            other_branch,
            is_dirty,
            force_reset.is_true(),
        )?;
    }
    let after = if call.test {
        Some(goal.commit.clone())
    } else {
        checkout.git.commit_of("HEAD")?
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
    if checkout.track(goal)? && checkout.changes.is_empty() {
        checkout.changes.insert("tracking", goal.upstream());
    }
    if checkout.update_submodules()? && !has_moved {
        checkout.changes.insert("submodules", true);
    }
    Ok(match (has_moved, checkout.steps.is_empty()) {
        (true, _) => checkout.summary(),
        (false, true) => checkout.up_to_date(),
        (false, false) => {
            let tense = if call.test { "that would be " } else { "" };
            format!(
                "{}\n\nChanges {tense}made: {}",
                checkout.up_to_date(),
                checkout.summary()
            )
        }
    })
}

fn set_url(checkout: &mut Checkout, goal: &Goal) -> Result<()> {
    let (url, remote) = (&checkout.call.name, &goal.remote);
    let current = checkout.git.ask(&[
        "config",
        "--local",
        "--get",
        &format!("remote.{remote}.url"),
    ])?;
    let verb = match &current {
        Some(current) if current == url => return Ok(()),
        Some(_) => "set-url",
        None => "add",
    };
    checkout.step(
        &["remote", verb, "--", remote, url],
        &format!("Remote '{remote}'"),
        &format!("set to {}", redact(url)),
    )?;
    checkout.changes.insert(
        "remote",
        map! { "old" => current.as_deref().map(redact), "new" => redact(url) },
    );
    Ok(())
}

/// Fetches if the goal or a tag is missing, and drops the tags that the remote has dropped.
fn fetch(checkout: &mut Checkout, goal: &Goal, may_move_tag: bool) -> Result<()> {
    let (params, test) = (&checkout.call.params, checkout.call.test);
    let (remote, rev) = (&goal.remote, &goal.rev);
    let local_copy = checkout.git.commit_of(&match goal.kind {
        Kind::Branch => format!("refs/remotes/{remote}/{rev}"),
        Kind::Tag => format!("refs/tags/{rev}"),
        Kind::Head | Kind::Commit => goal.commit.clone(),
    })?;
    if let Some(local) = local_copy
        .as_deref()
        .filter(|local| goal.kind == Kind::Tag && !goal.is(Some(local)) && !may_move_tag)
    {
        bail!(
            "'{rev}' is a tag, but the remote SHA1 for this tag ({}) doesn't match the local SHA1 ({}). Set 'force_reset' \
             to True to force this update.",
            short(&goal.commit),
            short(local)
        );
    }

    // A shallow clone stays small: it gets only the reference that it follows.
    let is_shallow = params.get("depth").is_some();
    let wants_tags = params.flag("fetch_tags", true) && !is_shallow;
    let local_tags = if wants_tags {
        checkout.git.refs("tags")?
    } else {
        goal.tags.clone()
    };
    let lacking = |tags: &[String], other: &[String]| {
        let other = std::collections::HashSet::<&String>::from_iter(other);
        Vec::from_iter(tags.iter().filter(|tag| !other.contains(tag)).cloned())
    };
    let (new_tags, deleted_tags) = (
        lacking(&goal.tags, &local_tags),
        lacking(&local_tags, &goal.tags),
    );
    if !deleted_tags.is_empty() && params.flag("sync_tags", true) {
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
    if goal.is(local_copy.as_deref()) && new_tags.is_empty() {
        return Ok(());
    }

    if test {
        checkout
            .steps
            .push(format!("Remote '{remote}' would be fetched"));
    } else {
        let heads = if is_shallow { rev } else { "*" };
        let tags = if wants_tags { "*" } else { rev };
        let refspecs = [
            (!is_shallow || goal.kind == Kind::Branch)
                .then(|| format!("refs/heads/{heads}:refs/remotes/{remote}/{heads}")),
            (wants_tags || goal.kind == Kind::Tag)
                .then(|| format!("+refs/tags/{tags}:refs/tags/{tags}")),
        ];
        let mut command = vec!["fetch"];
        command.extend(params.flag("force_fetch", false).then_some("--force"));
        command.extend(
            ["--", remote]
                .into_iter()
                .chain(refspecs.iter().flatten().map(String::as_str)),
        );
        checkout.git.read(&command).context(
            "Fetch failed. Set 'force_fetch' to True to force the fetch if the failure was due to not being able to fast-forward",
        )?;
        checkout.steps.push(format!(
            "{} was fetched, resulting in updated refs",
            redact(&checkout.call.name)
        ));
        checkout
            .git
            .commit_of(&goal.commit)?
            .with_context(|| format!("Fetch did not successfully retrieve rev '{rev}'"))?;
    }
    if !new_tags.is_empty() {
        checkout.changes.insert("new_tags", new_tags);
    }
    Ok(())
}

fn move_head(
    checkout: &mut Checkout,
    goal: &Goal,
    other_branch: Option<String>,
    mut is_dirty: bool,
    may_reset: bool,
) -> Result<()> {
    let start = other_branch
        .as_ref()
        .map_or("HEAD".to_owned(), |branch| format!("refs/heads/{branch}"));
    let base = checkout.git.commit_of(&start)?;
    // A dry run has not fetched, so it may not know.
    let is_known = checkout.git.commit_of(&goal.commit)?.is_some();
    let is_fast_forward = match &base {
        Some(base) if is_known => checkout
            .git
            .ask(&["merge-base", "--is-ancestor", base, &goal.commit])?
            .is_some(),
        _ => true,
    };
    let force_checkout = checkout.call.params.flag("force_checkout", false);
    if other_branch.is_some() && is_dirty {
        if !force_checkout {
            bail!(
                "The checkout has uncommitted changes. Set 'force_checkout' to True to discard them and proceed."
            );
        }
        is_dirty = false;
    }
    let (from, to) = (
        short(base.as_deref().unwrap_or_default()),
        short(&goal.commit),
    );
    if is_dirty && !may_reset {
        bail!(
            "Repository would be updated from {from} to {to}, but there are uncommitted changes. Set 'force_reset' to True \
             (or 'remote-changes') to force this update and discard these changes."
        );
    }
    if !is_fast_forward && !may_reset {
        bail!(
            "Repository would be updated to {to}, but this is not a fast-forward merge. Set 'force_reset' to True to force this update."
        );
    }

    if let Some(branch) = other_branch {
        let old = checkout.git.branch()?;
        let mut command = vec!["checkout", "--quiet"];
        command.extend(force_checkout.then_some("--force"));
        command.extend(if base.is_some() {
            vec![&branch, "--"]
        } else {
            vec!["-b", &branch, &goal.commit, "--"]
        });
        checkout.step(&command, &format!("Branch '{branch}'"), "checked out")?;
        checkout
            .changes
            .insert("branch", map! { "old" => old, "new" => branch });
        if base.is_none() || goal.is(base.as_deref()) {
            return Ok(());
        }
    }
    if is_dirty || !is_fast_forward {
        checkout.step(
            &["reset", "--hard", &goal.commit, "--"],
            "Repository",
            &format!("hard-reset to {}", goal.label()),
        )?;
        checkout.changes.insert("forced update", true);
        return Ok(());
    }
    let done = if is_known {
        format!("fast-forwarded to {}", goal.label())
    } else {
        format!("updated from {from} to {to}")
    };
    checkout.step(&["merge", "--ff-only", &goal.commit], "Repository", &done)
}
