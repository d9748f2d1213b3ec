//! `pkgrepo.managed` and `pkgrepo.absent`, for apt's one-line sources and dnf's `.repo` files.

mod apt;
mod copr;
mod dnf;

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use crate::data::{Map, Value};
use crate::engine::{Machine, Outcome, Params, State, StateCall};
use crate::map;
use crate::modules::pkg::Family;
use crate::system::glob;
use copr::Project;

pub const STATES: &[State] = &[
    State::host(
        "pkgrepo.managed",
        "Configures a package repository. Under dnf every other argument is a key of the repository's section.",
        "enabled disabled humanname comments file clean_file dist comps architectures key_url key_text aptkey \
         allow_insecure_key copr refresh refresh_db **",
        managed,
    )
    .unsupported("ppa ppa_auth keyid keyserver consolidate repo basedir strict_config"),
    State::host("pkgrepo.absent", "Removes a package repository.", "copr", absent).unsupported("ppa ppa_auth keyid keyid_ppa basedir"),
];

const DRY_RUN_CAVEAT: &str = "This may cause pkg states to behave differently than stated if this action is repeated \
                              without test=True, due to the differences in the configured repositories.";

/// What differs, and how to put it right.
struct Plan<'a> {
    changes: Map,
    apply: Box<dyn FnOnce() -> Result<()> + 'a>,
}

fn managed(machine: &Machine, call: &StateCall) -> Result<Outcome> {
    let name = &call.name;
    let family = Family::of(machine)?;
    let plan = match family {
        Family::Debian => apt::managed(machine, call)?,
        Family::RedHat => match Project::of(call)? {
            Some(project) => project.managed(call)?,
            None => dnf::managed(name, call)?,
        },
        Family::Arch => bail!(
            "pkgrepo does not manage pacman's repositories: edit /etc/pacman.conf with a file state"
        ),
    };
    let Some(Plan { changes, apply }) = plan else {
        return Ok(Outcome::unchanged(format!(
            "Package repo '{name}' already configured"
        )));
    };
    if call.test {
        return Ok(Outcome::would_change(
            format!("Package repo '{name}' would be configured. {DRY_RUN_CAVEAT}"),
            changes,
        ));
    }
    if let Err(error) = apply() {
        bail!("Failed to configure repo '{name}': {error:#}");
    }
    let refreshes = family == Family::Debian
        && call
            .params
            .flag("refresh_db", call.params.flag("refresh", true));
    Ok(
        match crate::modules::pkg::repositories_changed(machine, refreshes) {
            Ok(()) => Outcome::changed(format!("Configured package repo '{name}'"), changes),
            Err(error) => Outcome::failed(format!("Failed to configure repo '{name}': {error:#}"))
                .with_changes(changes),
        },
    )
}

fn absent(machine: &Machine, call: &StateCall) -> Result<Outcome> {
    let mut name = call.name.clone();
    let edits = match Family::of(machine)? {
        Family::Debian => apt::without(&name)?,
        Family::RedHat => match Project::of(call)? {
            Some(project) => {
                name = project.to_string();
                dnf::without(&project.id())?
            }
            None => dnf::without(&name)?,
        },
        Family::Arch => bail!(
            "pkgrepo does not manage pacman's repositories: edit /etc/pacman.conf with a file state"
        ),
    };
    if edits.is_empty() {
        return Ok(Outcome::unchanged(format!("Package repo {name} is absent")));
    }
    if call.test {
        return Ok(Outcome::would_change(
            format!("Package repo '{name}' will be removed. {DRY_RUN_CAVEAT}"),
            Map::new(),
        ));
    }
    for (file, lines) in edits {
        if lines.iter().all(|line| line.trim().is_empty()) && file != Path::new(apt::MAIN_LIST) {
            std::fs::remove_file(&file)?;
        } else {
            crate::system::config_file::write_lines(
                crate::system::Permit::unconverted(),
                &file,
                &lines,
            )?;
        }
    }
    crate::modules::pkg::repositories_changed(machine, false)?;
    Ok(Outcome::changed(
        format!("Removed repo {name}"),
        map! { "repo" => name },
    ))
}

fn files(pattern: &str) -> Vec<PathBuf> {
    let mut files = glob::expand(Path::new(pattern));
    files.sort();
    files
}

/// As Salt and dnf read a switch.
fn is_on(value: &str) -> bool {
    ["1", "true", "yes", "on"].contains(&value.to_lowercase().as_str())
}

fn is_enabled(params: &Params) -> Result<bool> {
    match (params.text("enabled")?, params.text("disabled")?) {
        (Some(_), Some(_)) => bail!("Only one of enabled/disabled is allowed"),
        (Some(enabled), None) => Ok(is_on(&enabled)),
        (None, disabled) => Ok(!disabled.as_deref().is_some_and(is_on)),
    }
}

/// Salt's `changes`: each setting that differs, old and new.
fn differences(old: &Map, new: &Map) -> Map {
    let differing = new
        .iter()
        .filter(|(key, value)| old.lookup(key).unwrap_or(&Value::Null) != *value);
    differing
        .map(|(key, value)| (key, map! { "new" => value, "old" => old.lookup(key) }))
        .collect()
}
