//! `pkg.installed` and `pkg.downloaded`.

use anyhow::{Result, bail};

use super::conclude;
use crate::data::{Map, Value};
use crate::engine::{Machine, Outcome, StateCall, Status};
use crate::map;
use crate::modules::pkg::{Packages, Wanted, joined, names, set_held};
use crate::system::packages::{Inventory, Target};

pub fn installed(machine: &Machine, call: &StateCall) -> Result<Outcome> {
    let packages = Packages::new(machine, &call.params)?;
    let mut wanted = packages.wanted(Some(&call.name))?;
    if wanted.is_empty() {
        return Ok(Outcome::unchanged("No packages to install provided"));
    }
    let refreshed = pin_latest(&packages, &mut wanted)?;
    let mut outcome = match wanted.iter().any(|package| package.source.is_some()) {
        true => from_files(&packages, call, &wanted)?,
        false => from_repositories(&packages, call, &wanted, refreshed)?,
    };
    if let Some(hold) = call
        .params
        .get("hold")
        .filter(|_| outcome.status != Status::Failed)
    {
        for name in names(&wanted) {
            if let Err(error) =
                apply_hold(machine, &packages, call, name, hold.is_true(), &mut outcome)
            {
                return Ok(Outcome::from(error).with_changes(outcome.changes));
            }
        }
    }
    Ok(outcome)
}

/// Replaces `version: latest` with the number that it stands for. Says whether any package had it.
fn pin_latest(packages: &Packages, wanted: &mut [Wanted]) -> Result<bool> {
    let is_latest = |package: &Wanted| package.version.as_deref() == Some("latest");
    if !wanted.iter().any(is_latest) {
        return Ok(false);
    }
    packages.refresh_once()?;
    let asking = names(wanted.iter().filter(|package| is_latest(package)));
    let (newer, present) = (
        packages.newer_versions(&asking)?,
        packages.manager.installed_among(&asking)?,
    );
    for package in wanted.iter_mut().filter(|package| is_latest(package)) {
        package.version = newer
            .get(&package.name)
            .or_else(|| present.get(&package.name)?.last())
            .cloned();
    }
    Ok(true)
}

/// The packages that `inventory` does not hold at a fitting version.
fn lacking<'a>(
    packages: &Packages,
    call: &StateCall,
    wanted: &'a [Wanted],
    inventory: &Inventory,
) -> Result<Vec<&'a Wanted>> {
    let mut lacking = Vec::new();
    for package in wanted {
        let mut requirement = package.requirement()?;
        if call.params.flag("allow_updates", false) {
            requirement = requirement.map(|requirement| requirement.allowing_updates());
        }
        let fits = |version: &String| {
            requirement
                .as_ref()
                .is_none_or(|it| it.is_met_by(version, packages.manager.scheme()))
        };
        if !inventory.get(&package.name).into_iter().flatten().any(fits) {
            lacking.push(package);
        }
    }
    Ok(lacking)
}

fn from_repositories(
    packages: &Packages,
    call: &StateCall,
    wanted: &[Wanted],
    refreshed: bool,
) -> Result<Outcome> {
    let present = packages.manager.installed_among(&names(wanted))?;
    let missing = lacking(packages, call, wanted, &present)?;
    let chosen = if call.params.flag("reinstall", false) {
        wanted.iter().collect()
    } else {
        missing.clone()
    };
    if chosen.is_empty() {
        let at_version = wanted.iter().any(|package| package.version.is_some());
        let ending = if at_version {
            " and are at the desired version"
        } else {
            ""
        };
        return Ok(Outcome::unchanged(format!(
            "All specified packages are already installed{ending}"
        )));
    }
    if call.test {
        // An earlier state of the real run may add the repository, so what is unknown now is no error.
        let newer = packages
            .newer_versions(&names(chosen.iter().copied()))
            .unwrap_or_default();
        let preview = |package: &Wanted| match package.version {
            None => newer.get(&package.name).cloned(),
            Some(_) => packages.resolve(&[package]).ok()?.pop()?.version,
        };
        let changes = chosen.iter().map(|package| {
            let new = preview(package).unwrap_or("installed".to_owned());
            (
                &package.name,
                map! { "new" => new, "old" => joined(&present, &package.name) },
            )
        });
        return Ok(would_install(&chosen, &missing, changes.collect()));
    }
    if !refreshed {
        packages.refresh_once()?;
    }
    let transaction = packages.install(packages.resolve(&chosen)?)?;
    Ok(conclude(transaction, |_| {
        let failed = lacking(
            packages,
            call,
            wanted,
            &packages.manager.installed_among(&names(wanted))?,
        )?;
        report(wanted, &chosen, &missing, &failed)
    }))
}

fn from_files(packages: &Packages, call: &StateCall, wanted: &[Wanted]) -> Result<Outcome> {
    let present = packages.manager.installed_among(&names(wanted))?;
    let directory = tempfile::tempdir()?;
    let holds = |inventory: &Inventory, target: &Target| {
        inventory
            .get(&target.name)
            .into_iter()
            .flatten()
            .any(|version| Some(version) == target.version.as_ref())
    };
    let (mut chosen, mut missing, mut targets) = (Vec::new(), Vec::new(), Vec::new());
    for package in wanted {
        // A dry run needs the file only to compare its version.
        let source = package
            .source
            .as_ref()
            .filter(|_| !call.test || present.contains_key(&package.name));
        let target = source
            .map(|source| packages.fetch(package, source, &directory))
            .transpose()?;
        let is_missing = !target
            .as_ref()
            .is_some_and(|target| holds(&present, target));
        missing.extend(is_missing.then_some(package));
        if is_missing || call.params.flag("reinstall", false) {
            chosen.push(package);
            targets.extend(target);
        }
    }
    if chosen.is_empty() {
        return Ok(Outcome::unchanged(
            "All specified packages are already installed",
        ));
    }
    if call.test {
        let changes = names(chosen.iter().copied()).into_iter();
        let changes = changes.map(|name| {
            (
                name,
                map! { "new" => "installed", "old" => joined(&present, name) },
            )
        });
        return Ok(would_install(&chosen, &missing, changes.collect()));
    }
    packages.refresh_once()?;
    Ok(conclude(packages.install(targets.clone())?, |_| {
        let now = packages.manager.installed_among(&names(wanted))?;
        let failed = chosen
            .iter()
            .zip(&targets)
            .filter(|(_, target)| !holds(&now, target));
        report(
            wanted,
            &chosen,
            &missing,
            &Vec::from_iter(failed.map(|(package, _)| *package)),
        )
    }))
}

fn without<'a>(
    packages: impl IntoIterator<Item = &'a Wanted>,
    others: &[&Wanted],
) -> Vec<&'a Wanted> {
    packages
        .into_iter()
        .filter(|package| others.iter().all(|other| other.name != package.name))
        .collect()
}

fn labels(packages: &[&Wanted]) -> String {
    Vec::from_iter(packages.iter().map(|package| package.label())).join(", ")
}

fn would_install(chosen: &[&Wanted], missing: &[&Wanted], changes: Map) -> Outcome {
    let mut lines = Vec::new();
    if !missing.is_empty() {
        let missing = names(missing.iter().copied()).join(", ");
        lines.push(format!(
            "The following packages would be installed/updated: {missing}"
        ));
    }
    let again = without(chosen.iter().copied(), missing);
    if !again.is_empty() {
        lines.push(format!(
            "The following packages would be reinstalled: {}",
            labels(&again)
        ));
    }
    Outcome::would_change(lines.join("\n"), changes)
}

/// Salt's comment. `chosen` is `missing` and what was reinstalled.
fn report(
    wanted: &[Wanted],
    chosen: &[&Wanted],
    missing: &[&Wanted],
    failed: &[&Wanted],
) -> Result<Outcome> {
    let counted = |count: usize| match count {
        1 => "1 targeted package was".to_owned(),
        _ => format!("{count} targeted packages were"),
    };
    let mut lines = Vec::new();
    if !failed.is_empty() {
        lines.push(format!(
            "The following packages failed to install/update: {}",
            labels(failed)
        ));
    }
    let installed = without(missing.iter().copied(), failed);
    match labels(&installed) {
        none if none.is_empty() => {}
        short if short.len() < 20 => lines.push(format!(
            "The following packages were installed/updated: {short}"
        )),
        _ => lines.push(format!("{} installed/updated.", counted(installed.len()))),
    }
    let untouched = without(without(wanted, chosen), failed);
    match untouched.len() {
        0 => {}
        1..=20 => lines.push(format!(
            "The following packages were already installed: {}",
            labels(&untouched)
        )),
        many => lines.push(format!("{} already installed", counted(many))),
    }
    for package in without(chosen.iter().copied(), missing) {
        lines.push(format!("Package {} was reinstalled.", package.label()));
    }
    if !failed.is_empty() {
        bail!(lines.join("\n"));
    }
    Ok(Outcome::unchanged(lines.join("\n")))
}

fn apply_hold(
    machine: &Machine,
    packages: &Packages,
    call: &StateCall,
    name: &str,
    hold: bool,
    outcome: &mut Outcome,
) -> Result<()> {
    let (comment, changes) = if call.test && packages.manager.held()?.contains(name) != hold {
        outcome.status = Status::WouldChange;
        (
            format!(
                "Package {name} is set {} held.",
                if hold { "to be" } else { "not to be" }
            ),
            Map::new(),
        )
    } else {
        set_held(machine, packages, name, hold)?
    };
    outcome.comment += &format!("\n{comment}");
    if let Some(Value::Map(versions)) = outcome.changes.get_mut(name) {
        // Salt writes the hold on a second line under the version.
        for (side, state) in changes {
            let version = versions
                .lookup(&side)
                .map(Value::to_string)
                .unwrap_or_default();
            versions.insert(side, format!("{version}\n{state}").trim_start());
        }
    } else if !changes.is_empty() {
        outcome.changes.insert(name, changes);
    }
    Ok(())
}

pub fn downloaded(machine: &Machine, call: &StateCall) -> Result<Outcome> {
    let mut packages = Packages::new(machine, &call.params)?;
    packages.options.download_only = true;
    let wanted = packages.wanted(Some(&call.name))?;
    if wanted.is_empty() {
        return Ok(Outcome::unchanged("No packages to download provided"));
    }
    let missing = lacking(&packages, call, &wanted, &packages.manager.downloaded()?)?;
    if missing.is_empty() {
        let at_version = wanted.iter().any(|package| package.version.is_some());
        let versions = if at_version {
            " (matching specified versions)"
        } else {
            ""
        };
        return Ok(Outcome::unchanged(format!(
            "All specified packages{versions} are already downloaded"
        )));
    }
    let summary = names(missing.iter().copied()).join(", ");
    if call.test {
        return Ok(Outcome::would_change(
            format!("The following packages would be downloaded: {summary}"),
            Map::new(),
        ));
    }
    packages.refresh_once()?;
    Ok(conclude(
        packages.install(packages.resolve(&missing)?)?,
        |_| {
            let failed = lacking(&packages, call, &wanted, &packages.manager.downloaded()?)?;
            if !failed.is_empty() {
                bail!(
                    "The following packages failed to download: {}",
                    labels(&failed)
                );
            }
            Ok(Outcome::unchanged(format!(
                "Packages downloaded: {summary}"
            )))
        },
    ))
}
