//! Names that the package manager resolves: patterns, groups, and what a package provides.

use std::collections::BTreeSet;

use anyhow::{Result, bail};

use super::{Intent, Packages, WantedPackage, names};
use crate::system::glob;

impl Packages {
    /// Puts packages in the place of each name that stands for them. A name that only the
    /// repositories can resolve to a provider stays, for the manager.
    pub fn to_install(&self, wanted: &[WantedPackage]) -> Result<Vec<WantedPackage>> {
        let present = self.manager.installed_among(&names(wanted))?;
        let mut all = Vec::new();
        for package in wanted {
            let name = package.name.as_str();
            let is_package = self.manager.is_package(name);
            let meant = match glob::has_wildcard(name) {
                true => self.matching_in_repositories(name)?,
                false if is_package && present.contains_key(name) => Vec::new(),
                false => self.members(name)?,
            };
            // dnf keeps a record of its groups, by which it later removes them.
            if meant.is_empty() || !is_package {
                all.push(package.clone());
            }
            all.extend(meant.iter().map(|name| package.renamed(name)));
        }
        self.with_installed_providers(&all, Intent::Keep)
    }

    /// The same for a download, which has only packages to show for itself.
    pub fn to_download(&self, wanted: &[WantedPackage]) -> Result<Vec<WantedPackage>> {
        let mut all = self.to_install(wanted)?;
        all.retain(|package| self.manager.is_package(&package.name));
        if all.is_empty() {
            bail!(
                "Only packages can be downloaded, not {}",
                names(wanted).join(", ")
            );
        }
        self.with_offered_providers(&mut all)?;
        Ok(all)
    }

    /// The same for what is there already: a pattern matches among `present`.
    pub fn among(
        &self,
        wanted: &[WantedPackage],
        present: impl Fn() -> Result<BTreeSet<String>>,
        intent: Intent,
    ) -> Result<Vec<WantedPackage>> {
        let installed = self.manager.installed_among(&names(wanted))?;
        let is_installed_package =
            |name| self.manager.is_package(name) && installed.contains_key(name);
        let mut all = Vec::new();
        for package in wanted {
            let name = package.name.as_str();
            let mut meant = if glob::has_wildcard(name) {
                self.refuse_pattern_of_others(name)?;
                let matching = present()?.into_iter();
                Vec::from_iter(matching.filter(|each| glob::matches(name, each)))
            } else if intent == Intent::Keep && !is_installed_package(name) {
                let (members, present) = (self.members(name)?, present()?);
                let members = members.into_iter().filter(|each| present.contains(each));
                members.collect()
            } else {
                Vec::new()
            };
            if meant.is_empty() && !glob::has_wildcard(name) {
                meant.push(name.to_owned());
            }
            all.extend(meant.iter().map(|name| package.renamed(name)));
        }
        self.with_installed_providers(&all, intent)
    }

    /// For a hold. A pattern that matches nothing is an error, unless this is a dry run.
    pub fn among_installed(&self, wanted: &[WantedPackage]) -> Result<Vec<WantedPackage>> {
        let installed = || Ok(self.manager.installed()?.into_keys().collect());
        let all = self.among(wanted, installed, Intent::Keep)?;
        let is_matched = |pattern: &&str| all.iter().any(|it| glob::matches(pattern, &it.name));
        let mut patterns = names(wanted)
            .into_iter()
            .filter(|name| glob::has_wildcard(name));
        match patterns.find(|pattern| !is_matched(pattern)) {
            Some(pattern) if !self.access.is_dry() => {
                bail!("No installed package matches '{pattern}'")
            }
            _ => Ok(all),
        }
    }

    /// For a removal. What is half installed counts, and with `purge` what has left its settings.
    pub fn to_remove(&self, wanted: &[WantedPackage], purge: bool) -> Result<Vec<WantedPackage>> {
        let present = || {
            let mut present = self.manager.installed()?;
            present.extend(self.manager.unfinished()?);
            present.extend(
                self.manager
                    .leftovers()?
                    .filter(|_| purge)
                    .unwrap_or_default(),
            );
            Ok(present.into_keys().collect())
        };
        self.among(wanted, present, Intent::Remove)
    }

    /// Renames what the repositories have under no such name, if one package provides it.
    pub fn with_offered_providers(&self, wanted: &mut [WantedPackage]) -> Result<()> {
        let asked = names(&*wanted);
        let mut known = self.manager.installed_among(&asked)?;
        if asked.iter().all(|name| known.contains_key(*name)) {
            return Ok(());
        }
        known.extend(self.manager.available(&asked, &self.options)?);
        for package in wanted {
            if known.get(&package.name).is_none_or(Vec::is_empty)
                && let Some([only]) = self.offered_providers(&package.name)?.as_deref()
            {
                package.name.clone_from(only);
            }
        }
        Ok(())
    }

    /// `None` when only an installation can tell.
    pub fn offered_providers(&self, name: &str) -> Result<Option<Vec<String>>> {
        if !self.manager.is_package(name) {
            return Ok(None);
        }
        self.manager.offered_providers(name, &self.options)
    }

    /// The names among `names` that are installed or in a repository. A group may list others.
    pub fn obtainable(&self, names: &[String]) -> Result<Vec<String>> {
        let asked = Vec::from_iter(names.iter().map(String::as_str));
        let mut known = self.manager.installed_among(&asked)?;
        let absent = Vec::from_iter(asked.into_iter().filter(|name| !known.contains_key(*name)));
        if !absent.is_empty() {
            known.extend(self.manager.available(&absent, &self.options)?);
        }
        let names = names.iter().filter(|name| known.contains_key(*name));
        Ok(names.cloned().collect())
    }

    /// What installing a group brings; nothing if `name` is no group.
    fn members(&self, name: &str) -> Result<Vec<String>> {
        match self.manager.group(name, &self.options)? {
            Some(group) => self.obtainable(&[group.mandatory, group.default].concat()),
            None => Ok(Vec::new()),
        }
    }

    fn matching_in_repositories(&self, pattern: &str) -> Result<Vec<String>> {
        self.refuse_pattern_of_others(pattern)?;
        self.refresh_once()?;
        let mut known = self.manager.available(&[pattern], &self.options)?;
        known.extend(self.manager.installed()?);
        let is_foreign = |name: &str| name.contains(':') || name.ends_with(".i686");
        known.retain(|name, versions| {
            !versions.is_empty()
                && glob::matches(pattern, name)
                && is_foreign(name) == is_foreign(pattern)
        });
        // In a dry run, an earlier state may be about to add the repository.
        if known.is_empty() && !self.access.is_dry() {
            bail!("No package matches '{pattern}'");
        }
        Ok(known.into_keys().collect())
    }

    fn refuse_pattern_of_others(&self, pattern: &str) -> Result<()> {
        if !self.manager.is_package(pattern) {
            bail!("'{pattern}': a pattern stands for packages only; name each group or template");
        }
        Ok(())
    }

    /// A name stands for its installed providers, unless a package of that name can be had.
    fn with_installed_providers(
        &self,
        wanted: &[WantedPackage],
        intent: Intent,
    ) -> Result<Vec<WantedPackage>> {
        let present = self.manager.installed_among(&names(wanted))?;
        let mut absent = names(wanted);
        absent.retain(|name| !present.contains_key(*name) && self.manager.is_package(name));
        let mut providers = match absent.is_empty() {
            true => Default::default(),
            false => self.manager.installed_providers(&absent, intent)?,
        };
        let mut doubtful = Vec::from_iter(providers.keys().cloned());
        // Whoever removes a package that another has replaced does not mean the successor.
        doubtful.retain(|name| intent == Intent::Remove || !self.manager.is_obsoleted(name));
        if !doubtful.is_empty() {
            if !self.manager.has_lists() {
                self.refresh_once()?;
            }
            let doubtful = Vec::from_iter(doubtful.iter().map(String::as_str));
            match self.manager.candidates(&doubtful, &self.options) {
                Ok(real) => providers.retain(|name, _| !real.contains_key(name)),
                Err(error) if intent == Intent::Remove => return Err(error),
                Err(error) => self.warn(format!(
                    "Installed packages provide {}. Whether there are packages of those names \
                     could not be asked: {error:#}",
                    doubtful.join(", ")
                )),
            }
        }
        let mut all = Vec::new();
        for package in wanted {
            match providers.get(&package.name) {
                Some(names) => all.extend(names.iter().map(|name| package.renamed(name))),
                None => all.push(package.clone()),
            }
        }
        let mut seen = BTreeSet::new();
        all.retain(|package| seen.insert(package.label()));
        Ok(all)
    }
}
