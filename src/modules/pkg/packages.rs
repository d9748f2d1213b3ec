//! The machine's package manager for one call: when to refresh, and what a transaction changed.

use std::cell::Cell;
use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use tempfile::TempDir;

use super::request::{self, Wanted, names};
use crate::data::{Map, Value};
use crate::engine::{Machine, Params};
use crate::map;
use crate::modules::file::source::Source;
use crate::render::Environment;
use crate::system::download::redact;
use crate::system::packages::{Action, Apt, Dnf, Inventory, Manager, Options, Pacman, Target};

/// How the error starts when the package lists could not be fetched. The updater looks for it.
pub const REFRESH_FAILED: &str = "Problem encountered refreshing the package lists";
/// How the error starts when the lists were fetched and the upgrade failed.
pub const UPGRADE_FAILED: &str = "Problem encountered upgrading packages";
/// The part of an upgrade's progress that the refresh stands for, in percent.
const REFRESH_SHARE: f64 = 10.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Family {
    Debian,
    RedHat,
    Arch,
}

impl Family {
    pub fn of(machine: &Machine) -> Result<Self> {
        match grain(machine, "os_family")?.as_str() {
            "Debian" => Ok(Self::Debian),
            "RedHat" => Ok(Self::RedHat),
            "Arch" => Ok(Self::Arch),
            other => bail!(
                "packages are managed on the Debian, RedHat and Arch families, not on '{other}'"
            ),
        }
    }
}

fn grain(machine: &Machine, name: &str) -> Result<String> {
    Ok(machine
        .grains()?
        .get(name)
        .map(Value::to_string)
        .unwrap_or_default())
}

/// Whether this run has refreshed the package lists.
#[derive(Default)]
struct Refreshed(Cell<bool>);

/// Makes the package lists count as stale, and with `refresh` fetches them at once.
pub fn repositories_changed(machine: &Machine, refresh: bool) -> Result<()> {
    machine.memory::<Refreshed>().0.set(false);
    Packages::new(machine, &Params::default())?.refresh_if_asked(refresh)
}

/// What a transaction changed, also when it then failed.
#[must_use]
pub struct Transaction {
    pub changes: Map,
    pub result: Result<()>,
}

pub struct Packages<'a> {
    machine: &'a Machine<'a>,
    params: &'a Params,
    pub manager: Box<dyn Manager>,
    pub options: Options,
}

impl<'a> Packages<'a> {
    pub fn new(machine: &'a Machine<'a>, params: &'a Params) -> Result<Self> {
        let manager: Box<dyn Manager> = match Family::of(machine)? {
            Family::Debian => Box::new(Apt {
                architecture: grain(machine, "osarch")?,
            }),
            Family::RedHat => Box::new(Dnf {
                architecture: std::env::consts::ARCH.to_owned(),
                in_dom0: grain(machine, "virtual")?.eq_ignore_ascii_case("qubes")
                    || grain(machine, "virtual_subtype")?.eq_ignore_ascii_case("xen dom0"),
            }),
            Family::Arch => Box::new(Pacman),
        };
        Ok(Self {
            machine,
            params,
            manager,
            options: request::options(params)?,
        })
    }

    pub fn wanted(&self, name: Option<&str>) -> Result<Vec<Wanted>> {
        Wanted::all(&*self.manager, name, self.params)
    }

    pub fn refresh(&self) -> Result<()> {
        let valid_for = Duration::from_secs(
            self.params
                .int("cache_valid_time")?
                .unwrap_or(0)
                .unsigned_abs(),
        );
        let lists_changed = Path::new("/var/lib/apt/lists")
            .metadata()
            .and_then(|lists| lists.modified());
        if lists_changed.is_ok_and(|time| time.elapsed().is_ok_and(|age| age < valid_for)) {
            return Ok(());
        }
        self.manager
            .refresh(&self.options)
            .context(REFRESH_FAILED)?;
        self.machine.memory::<Refreshed>().0.set(true);
        Ok(())
    }

    /// Refreshes as the `refresh` argument says, or else as `default` does.
    pub fn refresh_if_asked(&self, default: bool) -> Result<()> {
        if self.params.get("refresh").map_or(default, Value::is_true) {
            self.refresh()
        } else {
            Ok(())
        }
    }

    /// Without a `refresh` argument, the first state of a run that needs the lists refreshes them.
    pub fn refresh_once(&self) -> Result<()> {
        self.refresh_if_asked(!self.machine.memory::<Refreshed>().0.get())
    }

    /// The candidates that are newer than what is installed.
    pub fn newer_versions(&self, names: &[&str]) -> Result<BTreeMap<String, String>> {
        let installed = self.manager.installed_among(names)?;
        let mut candidates = self.manager.candidates(names, &self.options)?;
        candidates.retain(|name, candidate| {
            let mut versions = installed.get(name).into_iter().flatten();
            names.contains(&name.as_str())
                && versions.all(|old| self.manager.scheme().compare(old, candidate).is_lt())
        });
        Ok(candidates)
    }

    /// The file that a package's `source` names, with the version in it. It lasts as long as `directory`.
    pub fn fetch(&self, package: &Wanted, source: &str, directory: &TempDir) -> Result<Target> {
        let file = match source.strip_prefix("file://").unwrap_or(source) {
            local if local.starts_with('/') => local.to_owned(),
            url => {
                // The managers tell a file from a name by its ending.
                let ending = self.manager.cache().1;
                let file = directory
                    .path()
                    .join(format!("{}{ending}", package.name.replace(['/', ':'], "_")));
                Source::new(self.machine, self.params, url)?
                    .copy_to(&mut File::create(&file)?, None)?;
                file.to_string_lossy().into_owned()
            }
        };
        let (name, version) = self.manager.inspect(Path::new(&file))?;
        if name != package.name {
            let source = redact(source);
            bail!("{source} holds the package {name}, not {}", package.name);
        }
        Ok(Target {
            name,
            version: Some(version),
            file: Some(file),
        })
    }

    /// Chooses the newest version in the repositories that meets the package's conditions.
    pub fn resolve(&self, packages: &[&Wanted]) -> Result<Vec<Target>> {
        let versioned = names(
            packages
                .iter()
                .copied()
                .filter(|package| package.version.is_some()),
        );
        let mut available = Inventory::new();
        if !versioned.is_empty() {
            available = self.manager.available(&versioned, &self.options)?;
            // dnf does not list as available the version that is installed.
            for (name, installed) in self.manager.installed_among(&versioned)? {
                available.entry(name).or_default().extend(installed);
            }
        }
        let scheme = self.manager.scheme();
        let resolve = |package: &&Wanted| {
            let mut target = Target {
                name: package.name.clone(),
                version: None,
                file: None,
            };
            if let Some(requirement) = package.requirement()? {
                let versions = available
                    .get(&package.name)
                    .map(Vec::as_slice)
                    .unwrap_or_default();
                let fitting = versions
                    .iter()
                    .filter(|version| requirement.is_met_by(version, scheme));
                let best = fitting
                    .max_by(|a, b| scheme.compare(a, b))
                    .with_context(|| {
                        let known = if versions.is_empty() {
                            "none".to_owned()
                        } else {
                            versions.join(", ")
                        };
                        format!(
                            "No version matching '{}' could be found (available: {known})",
                            package.label()
                        )
                    })?;
                target.version = Some(best.clone());
            }
            Ok(target)
        };
        packages.iter().map(resolve).collect()
    }

    pub fn install(&self, targets: Vec<Target>) -> Result<Transaction> {
        let reinstall = self.params.flag("reinstall", false);
        let installed = self.manager.installed_among(&Vec::from_iter(
            targets.iter().map(|target| target.name.as_str()),
        ))?;
        let action_for = |target: &Target| {
            let Some(present) = installed
                .get(&target.name)
                .and_then(|versions| versions.first())
            else {
                return Action::Install;
            };
            match target.version.as_ref().map_or(Ordering::Equal, |version| {
                self.manager.scheme().compare(version, present)
            }) {
                Ordering::Less => Action::Downgrade,
                Ordering::Equal if reinstall => Action::Reinstall,
                _ => Action::Install,
            }
        };
        let mut transaction = self.lifting_holds(&targets, || {
            for action in [Action::Install, Action::Downgrade, Action::Reinstall] {
                let batch = Vec::from_iter(
                    targets
                        .iter()
                        .filter(|target| action_for(target) == action)
                        .cloned(),
                );
                if !batch.is_empty() {
                    self.manager.install(action, &batch, &self.options)?;
                }
            }
            Ok(())
        })?;
        for target in targets
            .iter()
            .filter(|target| action_for(target) == Action::Reinstall)
        {
            if transaction.result.is_ok() && !transaction.changes.contains(&target.name) {
                let version = joined(&installed, &target.name);
                transaction
                    .changes
                    .insert(&target.name, map! { "old" => &version, "new" => &version });
            }
        }
        transaction.result = transaction
            .result
            .context("Problem encountered installing package(s)");
        Ok(transaction)
    }

    /// Runs `change` with the holds on `targets` lifted, and puts them back whatever happens.
    fn lifting_holds(
        &self,
        targets: &[Target],
        change: impl FnOnce() -> Result<()>,
    ) -> Result<Transaction> {
        let mut held = self.manager.held()?;
        held.retain(|name| targets.iter().any(|target| target.name == *name));
        if !held.is_empty()
            && !self.manager.install_overrides_holds()
            && !self.params.flag("update_holds", false)
        {
            bail!(
                "The following package(s) could not be updated because they are being held: {}. Set 'update_holds' \
                 to True to temporarily unhold these packages so that they can be updated.",
                Vec::from_iter(held).join(", ")
            );
        }
        let set_held = |hold| {
            held.iter()
                .try_for_each(|name| self.manager.set_held(name, hold))
        };
        self.watch(|| set_held(false).and_then(|()| change()).and(set_held(true)))
    }

    /// The packages that `remove` would take off: what is installed at a fitting version.
    pub fn removable(&self, packages: &[Wanted], purge: bool) -> Result<Vec<Target>> {
        let mut present = self.manager.installed_among(&names(packages))?;
        present.extend(self.manager.unfinished()?);
        if purge {
            present.extend(self.manager.leftovers()?.unwrap_or_default());
        }
        let mut targets = Vec::new();
        for package in packages {
            let Some(versions) = present.get(&package.name) else {
                continue;
            };
            let target = |version: Option<&String>| Target {
                name: package.name.clone(),
                version: version.cloned(),
                file: None,
            };
            match package.requirement()? {
                None => targets.push(target(None)),
                Some(requirement) => {
                    let fitting = versions
                        .iter()
                        .filter(|version| requirement.is_met_by(version, self.manager.scheme()));
                    targets.extend(fitting.map(Some).map(target));
                }
            }
        }
        Ok(targets)
    }

    pub fn remove(&self, targets: &[Target], purge: bool) -> Result<Transaction> {
        let leftovers = if purge {
            self.manager.leftovers()?
        } else {
            None
        };
        let unfinished = self.manager.unfinished()?;
        let mut transaction = self.watch(|| match targets {
            [] => Ok(()),
            _ => self
                .manager
                .remove(targets, purge, &self.options)
                .context("Problem encountered removing package(s)"),
        })?;
        transaction
            .changes
            .extend(differences(&unfinished, &self.manager.unfinished()?));
        if let Some(before) = leftovers {
            let purged = differences(&before, &self.manager.leftovers()?.unwrap_or_default());
            transaction.changes = map! { "removed" => purged, "installed" => transaction.changes };
        }
        Ok(transaction)
    }

    /// Upgrades `only`, or everything. The lists are to be refreshed before.
    pub fn upgrade(&self, only: &[&str]) -> Result<Transaction> {
        let mut reported = 0.0;
        let mut report = |percent: f64| {
            let overall = REFRESH_SHARE + percent.clamp(0.0, 100.0) * (1.0 - REFRESH_SHARE / 100.0);
            // Never backwards, and 100 only once the upgrade is known to have succeeded.
            if overall > reported && overall < 100.0 {
                reported = overall;
                self.machine.report_progress(overall as f32);
            }
        };
        report(0.0);
        let transaction = self.watch(|| {
            self.manager
                .upgrade(only, &self.options, &mut report)
                .context(UPGRADE_FAILED)
        })?;
        if transaction.result.is_ok() {
            self.machine.report_progress(100.0);
        }
        Ok(transaction)
    }

    /// Finds the changes by looking before and after, since a manager's own account may be wrong.
    fn watch(&self, change: impl FnOnce() -> Result<()>) -> Result<Transaction> {
        let look = || {
            if self.options.download_only {
                self.manager.downloaded()
            } else {
                self.manager.installed()
            }
        };
        let before = look()?;
        let result = change();
        Ok(Transaction {
            changes: differences(&before, &look()?),
            result,
        })
    }
}

impl Transaction {
    /// A function's value; its error also tells what changed before the failure.
    pub fn into_value(self) -> Result<Value> {
        match self.result {
            Ok(()) => Ok(self.changes.into()),
            Err(error) if self.changes.is_empty() => Err(error),
            Err(error) => Err(anyhow!(
                "{error:#}\n\nChanges already made: {}",
                Value::Map(self.changes)
            )),
        }
    }
}

/// A package's versions as Salt shows them; empty if it is not there.
pub fn joined(inventory: &Inventory, name: &str) -> String {
    inventory
        .get(name)
        .map(|versions| versions.join(","))
        .unwrap_or_default()
}

fn differences(before: &Inventory, after: &Inventory) -> Map {
    BTreeSet::from_iter(before.keys().chain(after.keys()))
        .into_iter()
        .filter(|&name| before.get(name) != after.get(name))
        .map(|name| {
            (
                name,
                map! { "old" => joined(before, name), "new" => joined(after, name) },
            )
        })
        .collect()
}
