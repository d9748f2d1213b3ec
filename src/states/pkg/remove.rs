//! `pkg.removed` and `pkg.purged`.

use std::collections::BTreeSet;

use anyhow::{Result, bail};

use super::conclude;
use crate::engine::{Machine, Outcome, StateCall};
use crate::system::packages::{
    Naming, PackageTarget, Packages, RemovalOptions, Versioning, WantedPackage, names,
};
use crate::{arguments, map};

arguments! {
    pub struct PackageRemoved {
        naming: Naming,
        versioning: Versioning,
        options: RemovalOptions,
    }
}

pub fn removed(machine: &Machine, call: &StateCall, arguments: PackageRemoved) -> Result<Outcome> {
    take_off(machine, call, arguments, false)
}

pub fn purged(machine: &Machine, call: &StateCall, arguments: PackageRemoved) -> Result<Outcome> {
    take_off(machine, call, arguments, true)
}

fn take_off(
    machine: &Machine,
    call: &StateCall,
    arguments: PackageRemoved,
    purge: bool,
) -> Result<Outcome> {
    machine.with_packages(arguments.options.into(), |packages| {
        let wanted = packages.wanted(Some(&call.name), &arguments.naming, &arguments.versioning)?;
        uninstall(
            machine,
            packages,
            packages.to_remove(&wanted, purge)?,
            purge,
        )
    })
}

fn sorted_names(targets: &[PackageTarget]) -> Vec<&str> {
    Vec::from_iter(BTreeSet::from_iter(
        targets.iter().map(|target| target.name.as_str()),
    ))
}

fn uninstall(
    machine: &Machine,
    packages: &Packages,
    wanted: Vec<WantedPackage>,
    purge: bool,
) -> Result<Outcome> {
    let targets = packages.removable(&wanted, purge)?;
    if targets.is_empty() {
        let at_version = wanted.iter().any(|package| package.version.is_some())
            && packages
                .manager
                .installed_among(&names(&wanted))?
                .keys()
                .any(|name| names(&wanted).contains(&name.as_str()));
        return Ok(Outcome::unchanged(match (purge, at_version) {
            (true, _) => "None of the targeted packages are installed or partially installed",
            (false, true) => {
                "All specified packages (matching specified versions) are already absent"
            }
            (false, false) => "All specified packages are already absent",
        }));
    }
    let verb = if purge { "purge" } else { "remove" };
    let going = sorted_names(&targets);
    let Some(permit) = machine.permit() else {
        let changes = going
            .iter()
            .map(|&name| (name, map! { "new" => format!("{verb}d"), "old" => "" }));
        let comment = format!(
            "The following packages will be {verb}d: {}.",
            going.join(", ")
        );
        return Ok(Outcome::would_change(comment, changes.collect()));
    };
    Ok(conclude(packages.remove(permit, &targets, purge)?, |_| {
        let remaining = packages.removable(&wanted, purge)?;
        if !remaining.is_empty() {
            bail!(
                "The following packages failed to {verb}: {}.",
                sorted_names(&remaining).join(", ")
            );
        }
        let mut absent = names(&wanted);
        absent.retain(|name| !going.contains(name));
        absent.sort_unstable();
        Ok(match absent.is_empty() {
            true => format!("All targeted packages were {verb}d."),
            false => format!(
                "The following packages were not installed: {} The following packages were {verb}d: {}.",
                absent.join(", "),
                going.join(", ")
            ),
        })
    }))
}
