//! Installing, removing and holding packages, and finding out what that changed.

use std::cmp::Ordering;
use std::collections::BTreeSet;

use anyhow::{Context, Result, anyhow, bail};

use super::{Family, InstallAction, Installing, PackageInventory, PackageTarget, Packages};
use crate::data::{Map, Value};
use crate::map;
use crate::system::Permit;

/// What a transaction changed, also when it then failed.
#[must_use]
pub struct PackageTransaction {
    pub changes: Map,
    pub result: Result<()>,
}

impl Packages {
    pub fn install(
        &self,
        permit: Permit,
        targets: &[PackageTarget],
        how: Installing,
    ) -> Result<PackageTransaction> {
        let reinstall = how.reinstall;
        let installed = self.manager.installed_among(&names_of(targets))?;
        let action_for = |target: &PackageTarget| {
            let Some(present) = installed
                .get(&target.name)
                .and_then(|versions| versions.first())
            else {
                return InstallAction::Install;
            };
            match target.version.as_ref().map_or(Ordering::Equal, |version| {
                self.manager.scheme().compare(version, present)
            }) {
                Ordering::Less => InstallAction::Downgrade,
                Ordering::Equal if reinstall => InstallAction::Reinstall,
                _ => InstallAction::Install,
            }
        };
        let mut transaction = self.lifting_holds(permit, targets, how.update_holds, || {
            let (mut packages, others): (Vec<_>, Vec<_>) = targets
                .iter()
                .cloned()
                .partition(|target| self.manager.is_package(&target.name));
            if !others.is_empty() {
                // First, so that dnf counts a group's members as the group's.
                self.manager
                    .install(permit, InstallAction::Install, &others, &self.options)?;
                let now = self.manager.installed_among(&names_of(&packages))?;
                packages.retain(|it| {
                    it.version.is_some() || now.get(&it.name) == installed.get(&it.name)
                });
            }
            for action in [
                InstallAction::Install,
                InstallAction::Downgrade,
                InstallAction::Reinstall,
            ] {
                let batch = packages
                    .iter()
                    .filter(|target| action_for(target) == action);
                let batch = Vec::from_iter(batch.cloned());
                if !batch.is_empty() {
                    self.manager
                        .install(permit, action, &batch, &self.options)?;
                }
            }
            Ok(())
        })?;
        for target in targets
            .iter()
            .filter(|target| action_for(target) == InstallAction::Reinstall)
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
        permit: Permit,
        targets: &[PackageTarget],
        update_holds: bool,
        change: impl FnOnce() -> Result<()>,
    ) -> Result<PackageTransaction> {
        let mut held = self.manager.held()?;
        held.retain(|name| targets.iter().any(|target| target.name == *name));
        if !held.is_empty() && !self.manager.install_overrides_holds() && !update_holds {
            bail!(
                "The following package(s) could not be updated because they are being held: {}. Set 'update_holds' \
                 to True to temporarily unhold these packages so that they can be updated.",
                Vec::from_iter(held).join(", ")
            );
        }
        let set_held = |hold| {
            held.iter()
                .try_for_each(|name| self.manager.set_held(permit, name, hold))
        };
        self.watch(permit, targets, || {
            set_held(false).and_then(|()| change()).and(set_held(true))
        })
    }

    pub fn remove(
        &self,
        permit: Permit,
        targets: &[PackageTarget],
        purge: bool,
    ) -> Result<PackageTransaction> {
        let leftovers = if purge {
            self.manager.leftovers()?
        } else {
            None
        };
        let unfinished = self.manager.unfinished()?;
        let mut transaction = self.watch(permit, targets, || match targets {
            [] => Ok(()),
            _ => self
                .manager
                .remove(permit, targets, purge, &self.options)
                .context("Problem encountered removing package(s)"),
        })?;
        let mut gone = differences(&unfinished, &self.manager.unfinished()?);
        gone.retain(|name, _| {
            targets
                .iter()
                .any(|target| name.as_str() == Some(&target.name))
        });
        transaction.changes.extend(gone);
        if let Some(before) = leftovers {
            let purged = differences(&before, &self.manager.leftovers()?.unwrap_or_default());
            transaction.changes = map! { "removed" => purged, "installed" => transaction.changes };
        }
        Ok(transaction)
    }

    /// Holds or releases one package. Returns the comment, and the changes if there are any.
    pub fn set_held(&self, permit: Permit, name: &str, hold: bool) -> Result<(String, Map)> {
        if self.manager.held()?.contains(name) == hold {
            return Ok((self.already_held(name, hold), Map::new()));
        }
        self.manager.set_held(permit, name, hold)?;
        if self.manager.held()?.contains(name) != hold {
            bail!(
                "Package {name} was unable to be {}.",
                if hold { "held" } else { "unheld" }
            );
        }
        let (state, old, new) = match (hold, self.family == Family::Debian) {
            (true, true) => ("now being held", "install", "hold"),
            (true, false) => ("now being held", "", "hold"),
            (false, true) => ("no longer being held", "hold", "install"),
            (false, false) => ("no longer held", "hold", ""),
        };
        Ok((
            format!("Package {name} is {state}."),
            map! { "old" => old, "new" => new },
        ))
    }

    pub fn already_held(&self, name: &str, hold: bool) -> String {
        let state = match (hold, self.family == Family::Debian) {
            (true, _) => "already set to be held",
            (false, true) => "already set not to be held",
            (false, false) => "not being held",
        };
        format!("Package {name} is {state}.")
    }

    /// Finds the changes by looking before and after, since a manager's own account may be wrong.
    /// A transaction that was cut off is finished first.
    pub(super) fn watch(
        &self,
        permit: Permit,
        targets: &[PackageTarget],
        change: impl FnOnce() -> Result<()>,
    ) -> Result<PackageTransaction> {
        let mut others = names_of(targets);
        others.retain(|name| !self.manager.is_package(name));
        let look = || {
            if self.options.only_downloads() {
                return self.manager.downloaded();
            }
            let mut all = self.manager.installed()?;
            if !others.is_empty() {
                all.extend(self.manager.installed_among(&others)?);
            }
            Ok(all)
        };
        let before = look()?;
        if !self.options.only_downloads() && self.manager.is_interrupted()? {
            // A failure is no reason to stop: the change may bring the package that mends it.
            self.warn(match self.manager.resume(permit, &self.options) {
                Ok(()) => {
                    "dpkg had been interrupted; 'dpkg --configure -a' finished its work".to_owned()
                }
                Err(error) => {
                    format!("dpkg has work left from before, and cannot finish it: {error:#}")
                }
            });
        }
        let result = change();
        Ok(PackageTransaction {
            changes: differences(&before, &look()?),
            result,
        })
    }
}

fn names_of(targets: &[PackageTarget]) -> Vec<&str> {
    targets.iter().map(|target| target.name.as_str()).collect()
}

/// One package's entry in what `pkg.hold` returns, which `pkg.held` shows as its changes.
pub fn hold_report(name: &str, (comment, changes): (String, Map)) -> Map {
    map! { "name" => name, "changes" => changes, "result" => true, "comment" => comment }
}

impl PackageTransaction {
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
pub fn joined(inventory: &PackageInventory, name: &str) -> String {
    inventory
        .get(name)
        .map(|versions| versions.join(","))
        .unwrap_or_default()
}

fn differences(before: &PackageInventory, after: &PackageInventory) -> Map {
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
