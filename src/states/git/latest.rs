//! `git.latest`: its arguments, the first clone, and bare repositories.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, bail};

use super::checkout::{Checkout, Origin, RefName};
use super::goal::{GitGoal, RevisionKind};
use super::update;
use crate::data::Value;
use crate::data::arguments::FromValue;
use crate::engine::{Machine, Outcome, StateCall};
use crate::{arguments, map};

arguments! {
    pub struct GitLatest {
        origin: Origin,
        rev: RefName = "HEAD",
        branch: Option<RefName>,
        remote: RefName = "origin",
        depth: Option<u32>,
        submodules: bool = false,
        bare: bool = false,
        mirror: bool = false,
        update_head: bool = true,
        fetch_tags: bool = true,
        // Salt's default deletes the tags that the owner of the checkout has made.
        sync_tags: bool = false,
        refspec_branch: RefName = "*",
        refspec_tag: RefName = "*",
        force_checkout: bool = false,
        force_clone: bool = false,
        force_fetch: bool = false,
        force_reset: Option<ForceReset>,
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum ForceReset {
    Never,
    ForRemoteChanges,
    Always,
}

impl FromValue for ForceReset {
    const TYPE_NAME: &'static str = "flag or remote-changes";

    fn from_value(_: &str, value: &Value) -> Result<Self> {
        match value {
            Value::Bool(false) => Ok(Self::Never),
            Value::Bool(true) => Ok(Self::Always),
            Value::Str(word) if word == "remote-changes" => Ok(Self::ForRemoteChanges),
            _ => bail!("'force_reset' must be one of True, False, or 'remote-changes'"),
        }
    }
}

impl GitLatest {
    pub fn may_reset(&self) -> bool {
        self.force_reset
            .is_some_and(|when| when != ForceReset::Never)
    }
}

pub fn latest(machine: &Machine, call: &StateCall, wanted: GitLatest) -> Result<Outcome> {
    Checkout::run(machine, call, &wanted.origin, |checkout| {
        let refs = checkout.remote_refs()?;
        if wanted.bare || wanted.mirror {
            return keep_bare(checkout, &wanted, refs);
        }
        let goal = GitGoal::find(&refs, &wanted.rev.0, &wanted.remote.0)?;
        let is_named =
            |goal: &GitGoal| matches!(goal.kind, RevisionKind::Branch | RevisionKind::Tag);
        if wanted.depth.is_some() && !goal.as_ref().is_some_and(is_named) {
            bail!(
                "When 'depth' is used, 'rev' must be set to the name of a branch or tag on the remote repository"
            );
        }
        match &goal {
            _ if !checkout.is_cloned() => clone_first(checkout, &wanted, goal.as_ref()),
            Some(goal) => update::update(checkout, &wanted, goal),
            None if checkout.git.commit_of("HEAD")?.is_none() => Ok(checkout.up_to_date()),
            None => bail!(
                "Remote repository is empty, cannot update from a non-empty to an empty repository"
            ),
        }
    })
}

fn clone_first(
    checkout: &mut Checkout,
    wanted: &GitLatest,
    goal: Option<&GitGoal>,
) -> Result<String> {
    let mut options = vec!["--origin", &wanted.remote.0];
    let depth = wanted.depth.map(|depth| depth.to_string());
    if let (Some(depth), Some(goal)) = (&depth, goal) {
        options.extend(["--depth", depth, "--branch", &goal.rev]);
    }
    checkout.clone_afresh(Some(wanted.force_clone), &options)?;
    let (Some(permit), Some(goal)) = (checkout.permit, goal) else {
        return Ok(checkout.summary());
    };
    if let Some(RefName(branch)) = &wanted.branch
        && checkout.git.branch()?.as_ref() != Some(branch)
    {
        let start = goal.upstream().unwrap_or_else(|| goal.commit.clone());
        checkout
            .git
            .change(permit, &["checkout", "--quiet", "-b", branch, &start, "--"])?;
        checkout.steps.push(format!(
            "Branch '{branch}' checked out, with {} as a starting point",
            goal.label()
        ));
    }
    if !goal.is(checkout.git.commit_of("HEAD")?.as_deref()) {
        checkout.step(
            &["reset", "--hard", &goal.commit, "--"],
            "Repository",
            &format!("reset to {}", goal.label()),
        )?;
    }
    update::track(checkout, goal)?;
    let head = checkout.git.commit_of("HEAD")?;
    checkout
        .changes
        .insert("revision", map! { "old" => None::<&str>, "new" => head });
    if wanted.submodules {
        checkout.update_submodules()?;
    }
    Ok(checkout.summary())
}

/// A mirror follows every reference. Another bare repository may be pushed to, so its branches
/// only move forward. Neither loses a branch that the remote has dropped.
fn keep_bare(
    checkout: &mut Checkout,
    wanted: &GitLatest,
    refs: BTreeMap<String, String>,
) -> Result<String> {
    if wanted.rev.0 != "HEAD" {
        bail!("'rev' is not compatible with the 'mirror' and 'bare' arguments");
    }
    let name = wanted.remote.0.as_str();
    if !Path::new(checkout.target).join("refs").is_dir() {
        let form = if wanted.mirror { "--mirror" } else { "--bare" };
        checkout.clone_afresh(Some(wanted.force_clone), &[form, "--origin", name])?;
        if checkout.permit.is_some() {
            let head = checkout.git.commit_of("HEAD")?;
            checkout
                .changes
                .insert("revision", map! { "old" => None::<&str>, "new" => head });
        }
        return Ok(checkout.summary());
    }
    checkout.set_url(name)?;
    let prefixes: &[&str] = if wanted.mirror {
        &["refs/"]
    } else {
        &["refs/heads/", "refs/tags/"]
    };
    let is_followed = |name: &str| {
        !name.ends_with("^{}") && prefixes.iter().any(|prefix| name.starts_with(prefix))
    };
    let local = checkout.git.remote_refs(".")?;
    let moved = refs
        .iter()
        .filter(|(name, commit)| is_followed(name) && local.get(*name) != Some(commit));
    let moved = Vec::from_iter(moved.map(|(name, _)| name));
    if !moved.is_empty() {
        let refspecs = Vec::from_iter(prefixes.iter().map(|prefix| format!("{prefix}*:{prefix}*")));
        let mut fetch = vec!["fetch", "--atomic"];
        fetch.extend((wanted.mirror || wanted.force_fetch).then_some("--force"));
        fetch.extend(
            ["--", name]
                .into_iter()
                .chain(refspecs.iter().map(String::as_str)),
        );
        checkout.step(
            &fetch,
            &format!("Bare repository at {}", checkout.target),
            "fetched",
        )?;
        let (old, new) = (local.get("HEAD"), checkout.git.commit_of("HEAD")?);
        match old == new.as_ref() {
            true => checkout.changes.insert("updated refs", moved),
            false => checkout
                .changes
                .insert("revision", map! { "old" => old, "new" => new }),
        };
    }
    Ok(if checkout.steps.is_empty() {
        checkout.up_to_date()
    } else {
        checkout.summary()
    })
}
