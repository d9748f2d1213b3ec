//! `pkg.*`: packages that are to be installed, removed, upgraded or held.

mod comments;
mod download;
mod group;
mod hold;
mod install;
mod remove;
mod upgrade;

use anyhow::{Context, Result};

use crate::data::Map;
use crate::engine::{Machine, Outcome, State};
use crate::state;
use crate::system::packages::{
    Family, PackageInventory, PackageTransaction, Packages, WantedPackage,
};
use crate::system::source::FileSource;
use crate::system::{Permit, debconf};

#[rustfmt::skip]
pub const STATES: &[State] = &[
    state!(Host, "pkg.installed", "Installs packages, at any version or at a given one.", install::PackageInstalled, install::installed, on_watch = install::installed),
    state!(Host, "pkg.latest", "Installs packages, and upgrades them when a newer version can be had.", upgrade::PackageLatest, upgrade::latest, on_watch = upgrade::latest),
    state!(Host, "pkg.uptodate", "Upgrades every package.", upgrade::UpToDate, upgrade::uptodate),
    state!(Host, "pkg.group_installed", "Installs the packages of a group of dnf's or pacman's.", group::GroupInstalled, group::installed),
    state!(Host, "pkg.downloaded", "Downloads packages into the package manager's cache.", download::Downloaded, download::downloaded),
    state!(Host, "pkg.removed", "Removes packages.", remove::PackageRemoved, remove::removed, on_watch = remove::removed),
    state!(Host, "pkg.purged", "Removes packages with their configuration.", remove::PackageRemoved, remove::purged, on_watch = remove::purged),
    state!(Host, "pkg.held", "Keeps packages at their installed version.", hold::Held, hold::held),
    state!(Host, "pkg.unheld", "Lets held packages be upgraded again.", hold::Unheld, hold::unheld),
];

/// A failed transaction fails the state and keeps its changes; `verify` judges one that succeeded,
/// and gives the comment.
fn conclude(
    transaction: PackageTransaction,
    verify: impl FnOnce(&Map) -> Result<String>,
) -> Outcome {
    let PackageTransaction { changes, result } = transaction;
    match result.and_then(|()| verify(&changes)) {
        Ok(comment) => Outcome::changed(comment, changes),
        Err(error) => Outcome::from(error).with_changes(changes),
    }
}

/// The packages that `inventory` does not hold at a fitting version.
fn lacking<'a>(
    packages: &Packages,
    wanted: &'a [WantedPackage],
    inventory: &PackageInventory,
    allows_updates: bool,
) -> Result<Vec<&'a WantedPackage>> {
    let mut lacking = Vec::new();
    for package in wanted {
        let mut requirement = package.requirement()?;
        if allows_updates {
            requirement = requirement.map(|requirement| requirement.allowing_updates());
        }
        let scheme = packages.manager.scheme();
        let fits = |version: &String| {
            requirement
                .as_ref()
                .is_none_or(|it| it.is_met_by(version, scheme))
        };
        if !inventory.get(&package.name).into_iter().flatten().any(fits) {
            lacking.push(package);
        }
    }
    Ok(lacking)
}

/// The argument `debconf`: a file of answers for the packages that are about to be installed.
fn preseed(
    machine: &Machine,
    packages: &Packages,
    permit: Permit,
    file: Option<&str>,
) -> Result<()> {
    let Some(file) = file.filter(|_| packages.family == Family::Debian) else {
        return Ok(());
    };
    let text = String::from_utf8(FileSource::new(machine, file)?.read(None)?);
    debconf::set(
        permit,
        &debconf::parse(&text.context("'debconf' is not UTF-8")?)?,
    )
}

fn labels(packages: &[&WantedPackage]) -> String {
    Vec::from_iter(packages.iter().map(|package| package.label())).join(", ")
}
