//! `pkg.latest` and `pkg.uptodate`.
//!
//! Both refresh the package lists in a dry run too: without that it could only guess.

use std::collections::BTreeMap;

use anyhow::{Result, bail};

use super::conclude;
use crate::data::Map;
use crate::engine::{Machine, Outcome, StateCall};
use crate::map;
use crate::modules::pkg::{Packages, joined, names};
use crate::system::packages::{Inventory, Scheme, Target, Upgrades};

fn preview(pending: &BTreeMap<String, String>, present: &Inventory) -> Map {
    pending
        .iter()
        .map(|(name, new)| (name, map! { "new" => new, "old" => joined(present, name) }))
        .collect()
}

/// Fails with the names of the `pending` packages that the transaction left as they were.
fn check_all_changed(pending: &BTreeMap<String, String>, changes: &Map) -> Result<()> {
    let failed = Vec::from_iter(
        pending
            .keys()
            .map(String::as_str)
            .filter(|name| !changes.contains(name)),
    );
    if !failed.is_empty() {
        bail!(
            "The following packages failed to update: {}",
            failed.join(", ")
        );
    }
    Ok(())
}

pub fn latest(machine: &Machine, call: &StateCall) -> Result<Outcome> {
    let packages = Packages::new(machine, &call.params)?;
    let wanted = packages.wanted(Some(&call.name))?;
    let mut all = names(&wanted);
    all.sort_unstable();
    if all.is_empty() {
        return Ok(Outcome::unchanged("No packages to install provided"));
    }
    packages.refresh_once()?;
    let (newer, present) = (
        packages.newer_versions(&all)?,
        packages.manager.installed_among(&all)?,
    );
    let (stale, current): (Vec<&str>, Vec<&str>) =
        all.iter().partition(|&&name| newer.contains_key(name));
    let unknown = current.iter().filter(|&&name| !present.contains_key(name));
    let problems =
        Vec::from_iter(unknown.map(|name| format!("No information found for '{name}'.")));
    if !problems.is_empty() {
        bail!(problems.join(" "));
    }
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
    if call.test {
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
        return Ok(Outcome::would_change(
            lines.join("\n"),
            preview(&newer, &present),
        ));
    }
    let targets = newer.iter().map(|(name, version)| Target {
        name: name.clone(),
        version: Some(version.clone()),
        file: None,
    });
    Ok(conclude(packages.install(targets.collect())?, |changes| {
        check_all_changed(&newer, changes)?;
        let mut parts = vec![format!(
            "The following packages were successfully installed/upgraded: {}",
            stale.join(", ")
        )];
        parts.extend(up_to_date("were", current.join(", ")));
        Ok(Outcome::unchanged(parts.join(" ")))
    }))
}

pub fn uptodate(machine: &Machine, call: &StateCall) -> Result<Outcome> {
    let packages = Packages::new(machine, &call.params)?;
    let wanted = packages.wanted(None)?;
    packages.refresh_if_asked(false)?;
    let Upgrades {
        mut pending,
        mut kept_back,
    } = packages.manager.upgrades(&packages.options)?;
    let mut only = names(&wanted);
    if call.params.get("pkgs").is_some() {
        pending.retain(|name, _| only.contains(&name.as_str()));
        kept_back.retain(|name| only.contains(&name.as_str()));
        only.retain(|&name| pending.contains_key(name));
    }
    let outcome = if pending.is_empty() {
        Outcome::unchanged("System is already up-to-date")
    } else if call.test {
        Outcome::would_change(
            "System update will be performed",
            preview(&pending, &packages.manager.installed()?),
        )
    } else {
        conclude(packages.upgrade(&only)?, |changes| {
            check_all_changed(&pending, changes)?;
            Ok(Outcome::unchanged("Upgrade ran successfully"))
        })
    };
    if kept_back.is_empty() {
        return Ok(outcome);
    }
    let (tool, cause) = match (packages.manager.scheme(), packages.options.dist_upgrade) {
        (Scheme::Rpm, _) => ("dnf", "locked"),
        (_, true) => ("apt", "held or in conflict"),
        (_, false) => ("apt", "held, or in need of dist_upgrade"),
    };
    Ok(outcome.with_warning(format!(
        "{tool} keeps back these upgrades ({cause}): {}",
        kept_back.join(", ")
    )))
}
