//! `git.*`: checkouts and git's configuration.

mod checkout;
mod config;
mod detached;
mod goal;
mod latest;
mod update;

use anyhow::{Context, Result};

use self::checkout::{Checkout, Origin, RefName};
use crate::engine::{Machine, Outcome, State, StateCall};
use crate::{arguments, map, state};

#[rustfmt::skip]
pub const STATES: &[State] = &[
    state!(Host, "git.latest", "Clones a repository, and keeps the checkout at a branch, tag or commit.", latest::GitLatest, latest::latest),
    state!(Host, "git.detached", "Checks a revision out, on no branch.", detached::Detached, detached::detached),
    state!(Host, "git.cloned", "Clones a repository once.", GitCloned, cloned),
    state!(Host, "git.config_set", "Sets a key in a repository's or a user's configuration.", config::GitSetting, config::set),
    state!(Host, "git.config_unset", "Removes the keys that match from a repository's or a user's configuration.", config::Unsetting, config::unset),
];

arguments! {
    struct GitCloned {
        origin: Origin,
        branch: Option<RefName>,
    }
}

fn cloned(
    machine: &Machine,
    call: &StateCall,
    GitCloned { origin, branch }: GitCloned,
) -> Result<Outcome> {
    Checkout::run(machine, call, &origin, |checkout| match branch {
        _ if checkout.is_cloned() => switch_branch(checkout, branch.map(|branch| branch.0)),
        branch => {
            let branch = branch.as_ref().map(|branch| branch.0.as_str());
            let options =
                Vec::from_iter(branch.into_iter().flat_map(|branch| ["--branch", branch]));
            checkout.clone_afresh(None, &options)?;
            let (url, target) = (&checkout.remote.shown, checkout.target);
            let with_branch = branch
                .map(|branch| format!(" with branch '{branch}'"))
                .unwrap_or_default();
            let tense = if checkout.permit.is_none() {
                "would be "
            } else {
                ""
            };
            Ok(format!("{url} {tense}cloned to {target}{with_branch}"))
        }
    })
}

fn switch_branch(checkout: &mut Checkout, branch: Option<String>) -> Result<String> {
    let git = &checkout.git;
    let current = git.branch()?.unwrap_or("HEAD".to_owned());
    let exists = format!("Repository already exists at {}", checkout.target);
    let Some(branch) = branch else {
        return Ok(exists);
    };
    // `branch` may name a tag, as `git clone --branch` allows.
    let tagged = git.commit_of(&format!("refs/tags/{branch}"))?;
    if branch == current || (tagged.is_some() && tagged == git.commit_of("HEAD")?) {
        return Ok(format!("{exists} and is checked out to branch '{branch}'"));
    }
    let comment = match checkout.permit {
        None => format!("Branch would be changed to '{branch}'"),
        Some(permit) => {
            git.change(permit, &["checkout", "--quiet", &branch, "--"])
                .with_context(|| format!("Failed to change branch to '{branch}'"))?;
            format!("Branch changed to '{branch}'")
        }
    };
    checkout
        .changes
        .insert("branch", map! { "old" => current, "new" => branch });
    Ok(comment)
}
