//! `pkgrepo.managed` and `pkgrepo.absent`, for apt's sources and dnf's `.repo` files.

use anyhow::{Context, Result, bail};

use crate::data::Map;
use crate::data::arguments::CommaList;
use crate::engine::{Machine, Outcome, State, StateCall};
use crate::render::Environment;
use crate::system::packages::{Family, ManagerOptions, PackageLists, Packages};
use crate::system::repositories::apt::{self, AptPlan};
use crate::system::repositories::copr::CoprProject;
use crate::system::repositories::ppa::PersonalArchive;
use crate::system::repositories::{AptKeyId, RepositoryOptions, dnf};
use crate::{arguments, map, state};

#[rustfmt::skip]
pub const STATES: &[State] = &[
    state!(Host, "pkgrepo.managed", "Configures a package repository. Under dnf every other argument is a key of the repository's section.", ManagedRepository, managed),
    state!(Host, "pkgrepo.absent", "Removes a package repository.", RepositoryAbsent, absent),
];

arguments! {
    struct ManagedRepository {
        repository: RepositoryOptions,
        refresh: bool = true,
        refresh_db: Option<bool>,
    }
    ignored ["strict_config"] "a repository's file is edited by line, and not parsed as a whole";
    unsupported ["ppa_auth"] "every user could read the password in the sources; put it in /etc/apt/auth.conf.d";
    unsupported ["repo"] "Salt refuses it too; the repository is the state's name";
}

arguments! {
    struct RepositoryAbsent {
        copr: Option<String>,
        ppa: Option<String>,
        keyid: Vec<AptKeyId> = [],
        basedir: CommaList = [],
    }
    ignored ["ppa_auth"] "removing a PPA needs no password";
    ignored ["keyid_ppa"] "a PPA's key is in its entry, and goes with it; for an older one give keyid";
}

const DRY_RUN_CAVEAT: &str = "This may cause pkg states to behave differently than stated if this action is repeated \
                              without test=True, due to the differences in the configured repositories.";

/// Whether it is apt; otherwise it is dnf.
fn uses_apt(machine: &Machine) -> Result<bool> {
    match Family::of(&*machine.grains()?)? {
        Family::Arch => bail!(
            "pkgrepo does not manage pacman's repositories: edit /etc/pacman.conf with a file state"
        ),
        family => Ok(family == Family::Debian),
    }
}

fn name_for_apt(name: &str, ppa: Option<&str>) -> String {
    ppa.map_or(name.to_owned(), |ppa| {
        format!("ppa:{}", ppa.trim_start_matches("ppa:"))
    })
}

fn managed(machine: &Machine, call: &StateCall, arguments: ManagedRepository) -> Result<Outcome> {
    let name = call.name.trim();
    let changes = match uses_apt(machine)? {
        true => managed_in_apt(machine, name, &arguments),
        false => {
            managed_in_dnf(machine, name, &arguments.repository).map(|changes| (changes, Ok(())))
        }
    };
    let failure = || format!("Failed to configure repo '{name}'");
    let (changes, refreshed) = changes.with_context(failure)?;
    Ok(match (refreshed.with_context(failure), machine.permit()) {
        (Err(error), _) => Outcome::from(error).with_changes(changes),
        _ if changes.is_empty() => {
            Outcome::unchanged(format!("Package repo '{name}' already configured"))
        }
        (_, None) => Outcome::would_change(
            format!("Package repo '{name}' would be configured. {DRY_RUN_CAVEAT}"),
            changes,
        ),
        (_, Some(_)) => Outcome::changed(format!("Configured package repo '{name}'"), changes),
    })
}

/// The changes, and how the refresh after them went.
fn managed_in_apt(
    machine: &Machine,
    name: &str,
    arguments: &ManagedRepository,
) -> Result<(Map, Result<()>)> {
    let options = &arguments.repository;
    let (mut entry, mut added) = (name_for_apt(name, options.ppa.as_deref()), None);
    if let Some(archive) = PersonalArchive::named(&entry)? {
        let changes = map! { "repo" => &entry };
        entry = match (archive.entry()?, machine.permit()) {
            (Some(entry), _) => entry,
            (None, None) => return Ok((changes, Ok(()))),
            (None, Some(permit)) => {
                added = Some(changes);
                archive.add(permit)?
            }
        };
    }
    let mut plan = AptPlan::of(machine, &entry, options)?;
    let changes = added.clone().unwrap_or(plan.changes.clone());
    let Some(permit) = machine.permit().filter(|_| !changes.is_empty()) else {
        return Ok((changes, Ok(())));
    };
    let undo = plan.apply(permit, machine, options)?;
    machine.memory::<PackageLists>().forget();
    if !arguments.refresh_db.unwrap_or(arguments.refresh) {
        return Ok((changes, Ok(())));
    }
    match machine.with_packages(ManagerOptions::default(), Packages::refresh) {
        // It would fail every later update, while this state said that all was well.
        Err(error) if added.is_none() && plan.is_blamed_in(&format!("{error:#}")) => {
            undo.apply(permit)?;
            Err(error.context("apt cannot fetch from it, so its sources were put back"))
        }
        refreshed => Ok((changes, refreshed)),
    }
}

fn managed_in_dnf(machine: &Machine, name: &str, options: &RepositoryOptions) -> Result<Map> {
    let (mut id, mut added) = (name.to_owned(), None);
    if let Some(project) = CoprProject::of(name, options.copr.as_deref())? {
        id = project.id();
        if !dnf::exists(&id)? {
            // Salt names it in one way beforehand and in another afterwards.
            let Some(permit) = machine.permit() else {
                return Ok(map! { "repo" => name });
            };
            project.enable(permit)?;
            added = Some(map! { "repo" => project.to_string() });
        }
    }
    let (changes, edits) = dnf::plan(&id, name, options)?;
    let changes = added.unwrap_or(changes);
    if let Some(permit) = machine.permit().filter(|_| !changes.is_empty()) {
        edits.apply(permit)?;
        machine.memory::<PackageLists>().forget();
    }
    Ok(changes)
}

fn absent(machine: &Machine, call: &StateCall, arguments: RepositoryAbsent) -> Result<Outcome> {
    let mut name = call.name.trim().to_owned();
    let edits = if uses_apt(machine)? {
        name = name_for_apt(&name, arguments.ppa.as_deref());
        apt::without(&name, &arguments.keyid)?
    } else if let Some(project) = CoprProject::of(&name, arguments.copr.as_deref())? {
        name = project.to_string();
        dnf::without(&project.id(), &[])?
    } else {
        dnf::without(&name, &arguments.basedir.0)?
    };
    if edits.is_empty() {
        return Ok(Outcome::unchanged(format!("Package repo {name} is absent")));
    }
    let Some(permit) = machine.permit() else {
        let comment = format!("Package repo '{name}' will be removed. {DRY_RUN_CAVEAT}");
        return Ok(Outcome::would_change(comment, Map::new()));
    };
    edits.apply(permit)?;
    machine.memory::<PackageLists>().forget();
    Ok(Outcome::changed(
        format!("Removed repo {name}"),
        map! { "repo" => name },
    ))
}
