//! `pkg.installed`.

use anyhow::{Result, bail};

use super::comments::{report, would_install};
use super::{conclude, download, lacking, preseed};
use crate::data::arguments::Truthy;
use crate::data::{Map, Value};
use crate::engine::{Machine, Outcome, StateCall, Status};
use crate::system::Permit;
use crate::system::packages::{
    Installing, ManagerOptions, NamedValues, Naming, PackageInventory, PackageTarget,
    PackageTransaction, Packages, Verifying, Versioning, WantedPackage, joined, names,
};
use crate::system::source::{Fetching, FileSource};
use crate::{arguments, map};

arguments! {
    pub struct PackageInstalled {
        naming: Naming,
        versioning: Versioning,
        sources: Option<NamedValues>,
        allow_updates: bool = false,
        hold: Option<bool>,
        installing: Installing,
        pkg_verify: Truthy<Verifying>,
        debconf: Option<String>,
        verify_ssl: Option<bool>,
        _saltenv: Option<String>,
        options: ManagerOptions,
    }
}

/// One call of the state.
struct Installation<'a> {
    machine: &'a Machine<'a>,
    packages: &'a Packages,
    arguments: &'a PackageInstalled,
}

pub fn installed(
    machine: &Machine,
    call: &StateCall,
    arguments: PackageInstalled,
) -> Result<Outcome> {
    machine.with_packages(arguments.options.clone(), |packages| {
        let PackageInstalled {
            naming,
            versioning,
            sources,
            ..
        } = &arguments;
        let wanted =
            packages.wanted_or_files(Some(&call.name), naming, versioning, sources.as_ref())?;
        if wanted.is_empty() {
            return Ok(Outcome::unchanged("No packages to install provided"));
        }
        if packages.options.only_downloads() {
            return download::download(machine, packages, &wanted);
        }
        let installation = Installation {
            machine,
            packages,
            arguments: &arguments,
        };
        let mut outcome = match wanted.iter().any(|package| package.source.is_some()) {
            true => installation.of_files(&wanted)?,
            false => installation.of_repositories(&wanted)?,
        };
        if let Some(hold) = arguments.hold.filter(|_| outcome.status != Status::Failed)
            && let Err(error) = installation.hold_all(&wanted, hold, &mut outcome)
        {
            return Ok(Outcome::from(error).with_changes(outcome.changes));
        }
        Ok(outcome)
    })
}

impl Installation<'_> {
    fn lacking<'w>(
        &self,
        wanted: &'w [WantedPackage],
    ) -> Result<(Vec<&'w WantedPackage>, PackageInventory)> {
        let present = self.packages.manager.installed_among(&names(wanted))?;
        Ok((
            lacking(
                self.packages,
                wanted,
                &present,
                self.arguments.allow_updates,
            )?,
            present,
        ))
    }

    /// With the packages that the names stand for, and `latest` as the number that it stands for.
    fn understand(&self, wanted: &[WantedPackage]) -> Result<Vec<WantedPackage>> {
        let packages = self.packages;
        let mut wanted = packages.to_install(wanted)?;
        let is_latest = |package: &WantedPackage| package.version.as_deref() == Some("latest");
        if !wanted.iter().any(is_latest) {
            return Ok(wanted);
        }
        packages.refresh_once()?;
        let asking = names(wanted.iter().filter(|package| is_latest(package)));
        let newer = packages.newer_versions(&asking)?;
        let present = packages.manager.installed_among(&asking)?;
        for package in wanted.iter_mut().filter(|package| is_latest(package)) {
            let version = newer
                .get(&package.name)
                .or_else(|| present.get(&package.name)?.last());
            package.version = version.cloned();
        }
        Ok(wanted)
    }

    /// Whether `reinstall` or `pkg_verify` asks for an installed package to be installed again.
    fn is_due_again(&self, name: &str) -> Result<bool> {
        let is_due = self.arguments.installing.reinstall || !self.altered_files(name)?.is_empty();
        Ok(is_due && !name.starts_with('@'))
    }

    fn altered_files(&self, name: &str) -> Result<Vec<String>> {
        match &self.arguments.pkg_verify.0 {
            Some(how) => self.packages.altered_files(name, how),
            None => Ok(Vec::new()),
        }
    }

    fn of_repositories(&self, written: &[WantedPackage]) -> Result<Outcome> {
        let (packages, wanted) = (self.packages, self.understand(written)?);
        let (missing, present) = self.lacking(&wanted)?;
        let mut chosen = Vec::new();
        for package in &wanted {
            if missing.iter().any(|it| it.name == package.name)
                || self.is_due_again(&package.name)?
            {
                chosen.push(package);
            }
        }
        if chosen.is_empty() {
            let ending = match wanted.iter().any(|package| package.version.is_some()) {
                true => " and are at the desired version",
                false => "",
            };
            return Ok(Outcome::unchanged(format!(
                "All specified packages are already installed{ending}"
            )));
        }
        let Some(permit) = self.machine.permit() else {
            // An earlier state of the real run may add the repository, so what is unknown now is no error.
            let newer = packages
                .newer_versions(&names(chosen.iter().copied()))
                .unwrap_or_default();
            let preview = |package: &WantedPackage| match package.version {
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
        };
        packages.refresh_once()?;
        let (mut pinned, free): (Vec<_>, Vec<_>) = chosen
            .iter()
            .copied()
            .cloned()
            .partition(|it| it.version.is_some());
        // A version is the provider's.
        packages.with_offered_providers(&mut pinned)?;
        let targets = packages.resolve(&Vec::from_iter(free.iter().chain(&pinned)))?;
        Ok(conclude(self.install(permit, &targets)?, |_| {
            let now = packages.to_install(&Vec::from_iter(chosen.iter().copied().cloned()))?;
            self.check_unaltered(&now)?;
            report(&wanted, &chosen, &missing, &self.lacking(&now)?.0)
        }))
    }

    fn of_files(&self, wanted: &[WantedPackage]) -> Result<Outcome> {
        let (packages, permit) = (self.packages, self.machine.permit());
        let present = packages.manager.installed_among(&names(wanted))?;
        let holds = |inventory: &PackageInventory, target: &PackageTarget| {
            let mut versions = inventory.get(&target.name).into_iter().flatten();
            versions.any(|version| Some(version) == target.version.as_ref())
        };
        let (mut chosen, mut missing, mut targets, mut downloads) =
            (vec![], vec![], vec![], vec![]);
        for package in wanted {
            // A dry run needs the file only to compare its version.
            let source = package.source.as_ref();
            let source = source.filter(|_| permit.is_some() || present.contains_key(&package.name));
            let target =
                source.map(|source| packages.fetch(package, &self.source(source)?, &mut downloads));
            let target = target.transpose()?;
            let is_missing = !target
                .as_ref()
                .is_some_and(|target| holds(&present, target));
            missing.extend(is_missing.then_some(package));
            if is_missing || self.is_due_again(&package.name)? {
                chosen.push(package);
                targets.extend(target);
            }
        }
        if chosen.is_empty() {
            return Ok(Outcome::unchanged(
                "All specified packages are already installed",
            ));
        }
        let Some(permit) = permit else {
            let changes = names(chosen.iter().copied()).into_iter();
            let changes = changes.map(|name| {
                (
                    name,
                    map! { "new" => "installed", "old" => joined(&present, name) },
                )
            });
            return Ok(would_install(&chosen, &missing, changes.collect()));
        };
        packages.refresh_once()?;
        Ok(conclude(self.install(permit, &targets)?, |_| {
            self.check_unaltered(wanted)?;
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

    fn source(&self, url: &str) -> Result<FileSource<'_>> {
        let fetching = Fetching {
            verify_ssl: self.arguments.verify_ssl,
            ..Fetching::default()
        };
        Ok(FileSource::new(self.machine, url)?.fetching(&fetching))
    }

    fn install(&self, permit: Permit, targets: &[PackageTarget]) -> Result<PackageTransaction> {
        preseed(
            self.machine,
            self.packages,
            permit,
            self.arguments.debconf.as_deref(),
        )?;
        let mut how = self.arguments.installing;
        how.reinstall |= self.arguments.pkg_verify.0.is_some();
        self.packages.install(permit, targets, how)
    }

    fn check_unaltered(&self, installed: &[WantedPackage]) -> Result<()> {
        for name in names(installed) {
            let files = self.altered_files(name)?;
            if !files.is_empty() {
                bail!(
                    "Installing {name} again left these files altered: {}",
                    files.join(", ")
                );
            }
        }
        Ok(())
    }

    fn hold_all(&self, wanted: &[WantedPackage], hold: bool, outcome: &mut Outcome) -> Result<()> {
        let packages = self.packages;
        let mut wanted = packages.to_install(wanted)?;
        wanted.retain(|package| packages.manager.is_package(&package.name));
        for name in names(&wanted) {
            let (comment, changes) = match self.machine.permit() {
                Some(permit) => packages.set_held(permit, name, hold)?,
                None if packages.manager.held()?.contains(name) == hold => {
                    (packages.already_held(name, hold), Map::new())
                }
                None => {
                    outcome.status = Status::WouldChange;
                    let is = if hold { "to be" } else { "not to be" };
                    (format!("Package {name} is set {is} held."), Map::new())
                }
            };
            outcome.comment += &format!("\n{comment}");
            note_hold(&mut outcome.changes, name, changes);
        }
        Ok(())
    }
}

/// Salt writes the hold on a second line under the version.
fn note_hold(all: &mut Map, name: &str, changes: Map) {
    if let Some(Value::Map(versions)) = all.get_mut(name) {
        for (side, state) in changes {
            let version = versions
                .lookup(&side)
                .map(Value::to_string)
                .unwrap_or_default();
            versions.insert(side, format!("{version}\n{state}").trim_start());
        }
    } else if !changes.is_empty() {
        all.insert(name, changes);
    }
}
