//! Upgrading a whole system, for `pkg.uptodate`, `pkg.upgrade` and the updater alike.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};

use super::{Family, PackageTransaction, Packages, UpgradeOptions, Upgrades, newest};
use crate::data::Map;
use crate::system::Permit;

/// The part of an upgrade's progress that the refresh stands for, in percent.
const REFRESH_SHARE: f64 = 10.0;

impl Packages {
    /// What upgrading `only`, or everything, would do. It warns of what is kept back.
    pub fn pending(
        &self,
        only: Option<&[&str]>,
        upgrade: &UpgradeOptions,
    ) -> Result<BTreeMap<String, String>> {
        let Upgrades {
            mut pending,
            mut kept_back,
        } = self.manager.upgrades(&self.options, upgrade)?;
        if let Some(only) = only {
            pending.retain(|name, _| only.contains(&name.as_str()));
            kept_back.retain(|name| only.contains(&name.as_str()));
        }
        self.leave_out_downloaded(&mut pending)?;
        if !kept_back.is_empty() {
            let (tool, cause) = match (self.family, upgrade.dist_upgrade) {
                (Family::RedHat, _) => ("dnf", "locked"),
                (_, Some(true)) => ("apt", "held or in conflict"),
                _ => ("apt", "held, or in need of dist_upgrade"),
            };
            let names = kept_back.join(", ");
            self.warn(format!(
                "{tool} keeps back these upgrades ({cause}): {names}"
            ));
        }
        Ok(pending)
    }

    /// What upgrading everything would install in the place of other packages. dnf may choose
    /// among them, so unlike what is pending they need not all arrive.
    pub fn replacements(&self, upgrade: &UpgradeOptions) -> Result<BTreeMap<String, String>> {
        if upgrade.obsoletes == Some(false) {
            return Ok(BTreeMap::new());
        }
        let mut replacements = newest(self.manager.replacements(&self.options, upgrade)?);
        self.leave_out_downloaded(&mut replacements)?;
        Ok(replacements)
    }

    /// With `downloadonly`, a version that is in the cache has been dealt with.
    pub fn leave_out_downloaded(&self, pending: &mut BTreeMap<String, String>) -> Result<()> {
        if self.options.only_downloads() {
            let cached = self.manager.downloaded()?;
            pending.retain(|name, new| !cached.get(name).is_some_and(|all| all.contains(new)));
        }
        Ok(())
    }

    /// Upgrades what is pending, and checks that all of it did change. With `is_thorough` the
    /// manager runs even if its list is empty: dnf's leaves out a package that replaces another.
    pub fn bring_up_to_date(
        &self,
        permit: Permit,
        only: Option<&[&str]>,
        upgrade: &UpgradeOptions,
        is_thorough: bool,
        progress: &dyn Fn(f32),
    ) -> Result<PackageTransaction> {
        // Before the list of upgrades, which apt refuses while dependencies are broken.
        let mut mended = Map::new();
        if self.manager.is_interrupted()? {
            mended = self.watch(permit, &[], || Ok(()))?.changes;
        }
        let mut pending = self.pending(only, upgrade)?;
        let mut transaction = PackageTransaction {
            changes: Map::new(),
            result: Ok(()),
        };
        if !pending.is_empty() || is_thorough {
            let named = Vec::from_iter(only.iter().flat_map(|_| pending.keys()).cloned());
            let named = Vec::from_iter(named.iter().map(String::as_str));
            let skipped;
            (transaction, skipped) = self.upgrade(permit, &named, upgrade, progress)?;
            pending.retain(|name, _| !skipped.contains(name));
            let unchanged = check_all_changed(&pending, &transaction.changes);
            transaction.result = transaction.result.and(unchanged);
        }
        mended.extend(transaction.changes);
        transaction.changes = mended;
        Ok(transaction)
    }

    /// Upgrades `only`, or everything. Also gives what dnf passed over, of which it has warned.
    pub fn upgrade(
        &self,
        permit: Permit,
        only: &[&str],
        upgrade: &UpgradeOptions,
        progress: &dyn Fn(f32),
    ) -> Result<(PackageTransaction, Vec<String>)> {
        let mut reported = 0.0;
        let mut report = |percent: f64| {
            let overall = REFRESH_SHARE + percent.clamp(0.0, 100.0) * (1.0 - REFRESH_SHARE / 100.0);
            // Never backwards, and 100 only once the upgrade is known to have succeeded.
            if overall > reported && overall < 100.0 {
                reported = overall;
                progress(overall as f32);
            }
        };
        report(0.0);
        let mut skipped = Vec::new();
        let transaction = self.watch(permit, &[], || {
            let upgraded =
                (self.manager).upgrade(permit, only, &self.options, upgrade, &mut report);
            skipped = upgraded.context("Problem encountered upgrading packages")?;
            Ok(())
        })?;
        if !skipped.is_empty() {
            self.warn(format!(
                "dnf cannot resolve these upgrades, and passed over them: {}",
                skipped.join(", ")
            ));
        }
        if transaction.result.is_ok() {
            progress(100.0);
        }
        Ok((transaction, skipped))
    }
}

/// Fails with the names of the `pending` packages that a transaction left as they were.
pub fn check_all_changed(pending: &BTreeMap<String, String>, changes: &Map) -> Result<()> {
    let names = pending.keys().map(String::as_str);
    let failed = Vec::from_iter(names.filter(|name| !changes.contains(name)));
    if !failed.is_empty() {
        bail!(
            "The following packages failed to update: {}",
            failed.join(", ")
        );
    }
    Ok(())
}
