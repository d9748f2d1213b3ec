//! `pkg.latest` and `pkg.uptodate`.
//!
//! A dry run of either refreshes a copy of the package lists: without that it could only guess.

use std::collections::BTreeMap;

use anyhow::{Result, bail};

use super::{conclude, preseed};
use crate::data::Map;
use crate::engine::{Machine, Outcome, StateCall, Status};
use crate::render::Environment;
use crate::system::packages::repairs::{self, PermissiveSelinux};
use crate::system::packages::{
    Family, Installing, Intent, ManagerOptions, Naming, PackageInventory, PackageTarget, Packages,
    UpgradeOptions, Versioning, WantedPackage, check_all_changed, joined, names,
};
use crate::{arguments, map};

arguments! {
    pub struct PackageLatest {
        naming: Naming,
        update_holds: bool = false,
        debconf: Option<String>,
        options: ManagerOptions,
    }
    ignored ["watch_flags"] "it is for Gentoo's USE flags";
    unsupported ["sources"] "a file has one version, and Salt refuses it too; use pkg.installed";
}

arguments! {
    pub struct UpToDate {
        naming: Naming,
        qubes_repairs: bool = false,
        upgrade: UpgradeOptions,
        options: ManagerOptions,
    }
}

fn preview(pending: &BTreeMap<String, String>, present: &PackageInventory) -> Map {
    pending
        .iter()
        .map(|(name, new)| (name, map! { "new" => new, "old" => joined(present, name) }))
        .collect()
}

pub fn latest(machine: &Machine, call: &StateCall, arguments: PackageLatest) -> Result<Outcome> {
    machine.with_packages(arguments.options.clone(), |packages| {
        let wanted =
            packages.wanted(Some(&call.name), &arguments.naming, &Versioning::default())?;
        if wanted.is_empty() {
            return Ok(Outcome::unchanged("No packages to install provided"));
        }
        packages.refresh_once()?;
        newest_of(
            machine,
            packages,
            &packages.to_install(&wanted)?,
            &arguments,
        )
    })
}

/// Of the names that are neither installed nor in the lists, those that the manager can resolve.
fn left_to_manager<'a>(packages: &Packages, unknown: Vec<&'a str>) -> Result<Vec<&'a str>> {
    let mut problems = Vec::new();
    for name in &unknown {
        if packages
            .offered_providers(name)?
            .is_some_and(|all| all.is_empty())
        {
            problems.push(format!("No information found for '{name}'."));
        }
    }
    if !problems.is_empty() {
        bail!(problems.join(" "));
    }
    Ok(unknown)
}

fn newest_of(
    machine: &Machine,
    packages: &Packages,
    wanted: &[WantedPackage],
    arguments: &PackageLatest,
) -> Result<Outcome> {
    let mut all = names(wanted);
    all.sort_unstable();
    let (mut newer, present) = (
        packages.newer_versions(&all)?,
        packages.manager.installed_among(&all)?,
    );
    let is_unknown = |name: &&str| !present.contains_key(*name) && !newer.contains_key(*name);
    let unresolved = left_to_manager(packages, all.iter().copied().filter(is_unknown).collect())?;
    packages.leave_out_downloaded(&mut newer)?;
    for name in all.iter().filter(|name| present.contains_key(**name)) {
        if !packages.manager.is_package(name) && !name.starts_with('@') {
            machine.warn(format!(
                "{name} was not compared with the newest: replacing a template discards all that \
                 was done in it, so that is left to 'qvm-template upgrade'"
            ));
        }
    }
    let (stale, current): (Vec<&str>, Vec<&str>) = all
        .iter()
        .partition(|&name| newer.contains_key(*name) || unresolved.contains(name));
    if stale.is_empty() {
        return Ok(Outcome::unchanged(match all.len() {
            1 => format!("Package {} is already up-to-date", all.join("")),
            2..=10 => format!("All packages are up-to-date ({}).", all.join(", ")),
            many => format!("All {many} packages are up-to-date."),
        }));
    }
    let up_to_date = |tense: &str, listed: String| match current.len() {
        0 => None,
        1..=10 => Some(format!(
            "The following packages {tense} already up-to-date: {listed}"
        )),
        many => Some(format!("{many} packages {tense} already up-to-date")),
    };
    let Some(permit) = machine.permit() else {
        let versions = Vec::from_iter(
            current
                .iter()
                .map(|name| format!("{name} ({})", joined(&present, name))),
        );
        let mut lines = vec![format!(
            "The following packages would be installed/upgraded: {}",
            stale.join(", ")
        )];
        lines.extend(up_to_date("are", versions.join(", ")));
        newer.extend(
            unresolved
                .iter()
                .map(|&name| (name.to_owned(), "installed".to_owned())),
        );
        return Ok(Outcome::would_change(
            lines.join("\n"),
            preview(&newer, &present),
        ));
    };
    let targets = Vec::from_iter(stale.iter().map(|&name| PackageTarget {
        version: newer.get(name).cloned(),
        ..PackageTarget::named(name)
    }));
    preseed(machine, packages, permit, arguments.debconf.as_deref())?;
    let how = Installing {
        update_holds: arguments.update_holds,
        reinstall: false,
    };
    Ok(conclude(
        packages.install(permit, &targets, how)?,
        |changes| {
            // A group's members, and the provider of a name, are known only now.
            let resolved = packages.to_install(&Vec::from_iter(
                unresolved.iter().map(|name| WantedPackage::new(name)),
            ))?;
            let now = packages.manager.installed_among(&names(&resolved))?;
            let absent = names(&resolved)
                .into_iter()
                .filter(|name| !now.contains_key(*name));
            newer.extend(absent.map(|name| (name.to_owned(), String::new())));
            check_all_changed(&newer, changes)?;
            let mut parts = vec![format!(
                "The following packages were successfully installed/upgraded: {}",
                stale.join(", ")
            )];
            parts.extend(up_to_date("were", current.join(", ")));
            Ok(parts.join(" "))
        },
    ))
}

pub fn uptodate(machine: &Machine, _: &StateCall, arguments: UpToDate) -> Result<Outcome> {
    machine.with_packages(arguments.options.clone(), |packages| {
        if !arguments.qubes_repairs {
            packages.refresh_if_asked(false)?;
            return upgrade_all(machine, packages, &arguments);
        }
        let begin = |permit| PermissiveSelinux::begin(permit, &*machine.grains()?);
        let selinux = machine.permit().map(begin).transpose()?;
        let mut repaired = Map::new();
        let upgraded = after_repairs(machine, packages, &arguments, &mut repaired);
        let mut outcome = upgraded.unwrap_or_else(Outcome::from);
        if machine.permit().is_none() && !repaired.is_empty() && outcome.status == Status::Succeeded
        {
            outcome = Outcome::would_change("Repairs will be made", Map::new());
        }
        outcome.changes.extend(repaired);
        Ok(match selinux.map_or(Ok(()), |mut selinux| selinux.end()) {
            Ok(()) => outcome,
            Err(error) => Outcome::failed(format!("{}\n{error:#}", outcome.comment))
                .with_changes(outcome.changes),
        })
    })
}

fn after_repairs(
    machine: &Machine,
    packages: &Packages,
    arguments: &UpToDate,
    changes: &mut Map,
) -> Result<Outcome> {
    let permit = machine.permit();
    let made = repairs::repair(permit, packages, &*machine.grains()?)?;
    if !made.is_empty() {
        changes.insert("repairs", made);
    }
    packages.refresh_if_asked(false)?;
    changes.extend(repairs::make_way_for_pipewire(permit, packages)?);
    upgrade_all(machine, packages, arguments)
}

fn upgrade_all(machine: &Machine, packages: &Packages, arguments: &UpToDate) -> Result<Outcome> {
    const SETTLED: &str = "System is already up-to-date";
    let wanted = packages.wanted(None, &arguments.naming, &Versioning::default())?;
    let installed = || Ok(packages.manager.installed()?.into_keys().collect());
    let wanted = match wanted.is_empty() {
        true => wanted,
        false => packages.among(&wanted, installed, Intent::Keep)?,
    };
    let named = names(&wanted);
    let only = arguments.naming.pkgs.as_ref().map(|_| named.as_slice());
    let Some(permit) = machine.permit() else {
        let mut pending = packages.pending(only, &arguments.upgrade)?;
        if only.is_none() {
            pending.extend(packages.replacements(&arguments.upgrade)?);
        }
        return Ok(match pending.is_empty() {
            true => Outcome::unchanged(SETTLED),
            false => Outcome::would_change(
                "System update will be performed",
                preview(&pending, &packages.manager.installed()?),
            ),
        });
    };
    let progress = |percent| machine.report_progress(percent);
    let is_thorough = only.is_none() && packages.family == Family::RedHat;
    let transaction =
        packages.bring_up_to_date(permit, only, &arguments.upgrade, is_thorough, &progress)?;
    Ok(conclude(transaction, |changes| {
        Ok(if changes.is_empty() {
            SETTLED
        } else {
            "Upgrade ran successfully"
        }
        .to_owned())
    }))
}
