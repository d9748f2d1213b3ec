//! `git.*`: checkouts and git's configuration.

mod goal;
mod latest;
mod update;

use std::path::Path;

use anyhow::{Context, Result, bail};

use crate::data::Value;
use crate::engine::{Machine, Outcome, State, StateCall};
use crate::map;
use crate::modules::git::{Configuration, Git};
use crate::modules::user::list;
use crate::system::download::redact;

pub const STATES: &[State] = &[
    State::host(
        "git.latest",
        "Clones a repository, and keeps the checkout at a branch, tag or commit.",
        "target rev branch user remote depth submodules fetch_tags sync_tags force_checkout force_clone force_fetch \
         force_reset identity https_user https_pass",
        latest::latest,
    )
    .unsupported("bare mirror update_head refspec_branch refspec_tag output_encoding"),
    State::host("git.cloned", "Clones a repository once.", "target branch user identity https_user https_pass", cloned)
        .unsupported("output_encoding"),
    State::host("git.config_set", "Sets a key in a repository's or a user's configuration.", "value multivar repo global user", config_set)
        .unsupported("output_encoding"),
];

/// A `branch` or `remote` argument, which git must not take for an option.
fn name_argument(call: &StateCall, argument: &str) -> Result<Option<String>> {
    match call.params.text(argument)? {
        Some(name) if name.is_empty() || name.starts_with('-') => {
            bail!("Invalid '{argument}' argument")
        }
        name => Ok(name),
    }
}

fn cloned(_: &Machine, call: &StateCall) -> Result<Outcome> {
    let target = call.params.required_text("target")?;
    let git = Git::new(Some(&target), &call.params).context("invalid 'target' or 'identity'")?;
    let branch = name_argument(call, "branch")?;
    if Path::new(&target)
        .read_dir()
        .map_or(true, |mut entries| entries.next().is_none())
    {
        let url = redact(&call.name);
        let changes = map! { "new" => format!("{url} => {target}") };
        let with_branch = branch
            .as_ref()
            .map(|branch| format!(" with branch '{branch}'"))
            .unwrap_or_default();
        if call.test {
            return Ok(Outcome::would_change(
                format!("{url} would be cloned to {target}{with_branch}"),
                changes,
            ));
        }
        let options = Vec::from_iter(branch.iter().flat_map(|branch| ["--branch", branch]));
        Git::for_remote(None, &call.name, &call.params)?
            .clone_into(&call.name, &target, &options)?;
        return Ok(Outcome::changed(
            format!("{url} cloned to {target}{with_branch}"),
            changes,
        ));
    }
    if !Path::new(&target).join(".git").exists() {
        bail!("Target '{target}' exists, is non-empty and is not a git repository");
    }
    let current = git.branch()?.unwrap_or("HEAD".to_owned());
    let exists = format!("Repository already exists at {target}");
    let Some(branch) = branch else {
        return Ok(Outcome::unchanged(exists));
    };
    // `branch` may name a tag, as `git clone --branch` allows.
    let tagged = git.commit_of(&format!("refs/tags/{branch}"))?;
    if branch == current || (tagged.is_some() && tagged == git.commit_of("HEAD")?) {
        return Ok(Outcome::unchanged(format!(
            "{exists} and is checked out to branch '{branch}'"
        )));
    }
    let changes = map! { "branch" => map! { "old" => current, "new" => &branch } };
    if call.test {
        return Ok(Outcome::would_change(
            format!("Branch would be changed to '{branch}'"),
            changes,
        ));
    }
    git.read(&["checkout", "--quiet", &branch, "--"])
        .with_context(|| format!("Failed to change branch to '{branch}'"))?;
    Ok(Outcome::changed(
        format!("Branch changed to '{branch}'"),
        changes,
    ))
}

fn config_set(_: &Machine, call: &StateCall) -> Result<Outcome> {
    let (key, params) = (&call.name, &call.params);
    let wanted = match (params.text("value")?, params.get("multivar")) {
        (Some(value), None) => vec![value],
        (None, Some(Value::List(_))) => params.texts("multivar")?,
        (None, Some(_)) => list(params, "multivar")?,
        _ => bail!("Exactly one of 'value' and 'multivar' is required"),
    };
    let shown = params.text("value")?.map_or_else(
        || Value::from(wanted.clone()).to_string(),
        |value| format!("'{value}'"),
    );
    let subject = format!(
        "{}'{key}'",
        if params.flag("global", false) {
            "Global key "
        } else {
            ""
        }
    );
    let configuration = Configuration::new(params, "repo")?;
    // An earlier state of the real run may clone the repository.
    let not_yet_there = call.test
        && params
            .text("repo")?
            .is_some_and(|repo| !Path::new(&repo).exists());
    let current = if not_yet_there {
        Vec::new()
    } else {
        configuration.get(key)?
    };
    if current == wanted {
        return Ok(Outcome::unchanged(format!(
            "{subject} is already set to {shown}"
        )));
    }
    let verb = if current.is_empty() {
        "added as"
    } else {
        "set to"
    };
    let change =
        map! { "old" => (!current.is_empty()).then_some(current), "new" => wanted.clone() };
    if call.test {
        return Ok(Outcome::would_change(
            format!("{subject} would be {verb} {shown}"),
            change,
        ));
    }
    configuration
        .set(key, &wanted)
        .with_context(|| format!("Failed to set {subject} to {shown}"))?;
    Ok(Outcome::changed(
        format!("{subject} was {verb} {shown}"),
        map! { key => change },
    ))
}
