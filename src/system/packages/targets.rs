//! From the packages that a state wants to the exact versions and files of a transaction.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use tempfile::NamedTempFile;

use super::{PackageInventory, PackageTarget, Packages, WantedPackage, names};
use crate::system::scratch;
use crate::system::source::FileSource;

impl Packages {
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

    /// The package in `source`, with its version. A download lasts as long as `downloads` does.
    pub fn fetch(
        &self,
        package: &WantedPackage,
        source: &FileSource,
        downloads: &mut Vec<NamedTempFile>,
    ) -> Result<PackageTarget> {
        let file = match source.local_path() {
            Some(path) if path.is_absolute() => path.to_owned(),
            _ => {
                // The managers tell a file from a name by its ending.
                let mut file = scratch::file_in(std::env::temp_dir(), self.manager.cache().1)?;
                source.copy_to(file.as_file_mut(), None)?;
                let path = file.path().to_owned();
                downloads.push(file);
                path
            }
        };
        let (name, version) = self.manager.inspect(&file)?;
        if name != package.name {
            bail!(
                "{} holds the package {name}, not {}",
                source.shown,
                package.name
            );
        }
        Ok(PackageTarget {
            name,
            version: Some(version),
            file: Some(file.to_string_lossy().into_owned()),
        })
    }

    /// Chooses the newest version in the repositories that meets the package's conditions.
    pub fn resolve(&self, packages: &[&WantedPackage]) -> Result<Vec<PackageTarget>> {
        let versioned = names(
            packages
                .iter()
                .copied()
                .filter(|package| package.version.is_some()),
        );
        let mut available = PackageInventory::new();
        if !versioned.is_empty() {
            available = self.manager.available(&versioned, &self.options)?;
            // dnf does not list as available the version that is installed.
            for (name, installed) in self.manager.installed_among(&versioned)? {
                available.entry(name).or_default().extend(installed);
            }
        }
        let scheme = self.manager.scheme();
        let resolve = |package: &&WantedPackage| {
            let mut target = PackageTarget {
                name: package.name.clone(),
                version: None,
                file: None,
            };
            if !self.manager.is_package(&package.name) {
                target.version.clone_from(&package.version);
            } else if let Some(requirement) = package.requirement()? {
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

    /// The packages that `remove` would take off: what is installed at a fitting version.
    pub fn removable(&self, packages: &[WantedPackage], purge: bool) -> Result<Vec<PackageTarget>> {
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
            let target = |version: Option<&String>| PackageTarget {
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
}
