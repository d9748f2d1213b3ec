//! The package managers, behind one interface.
//!
//! Exit code 0 is not trusted: each manager also looks for the failures that its tool only mentions.

mod apt;
mod dnf;
mod dpkg;
mod lists;
mod machine;
mod names;
mod options;
mod pacman;
pub mod repairs;
mod request;
mod run;
mod targets;
mod transaction;
mod upgrade;
mod verify;
mod version;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Result, bail};

pub use lists::PackageLists;
pub use machine::{Family, Packages};
pub use options::{Installing, ManagerOptions, RemovalOptions, UpgradeOptions};
pub use request::{NamedValues, Naming, Versioning, WantedPackage, names};
pub use run::showing_output;
pub use transaction::{PackageTransaction, hold_report, joined};
pub use upgrade::check_all_changed;
pub use verify::Verifying;
pub use version::{Requirement, Scheme};

use super::Permit;

/// Versions by package name, oldest first. Kernels are installed in several versions at once.
pub type PackageInventory = BTreeMap<String, Vec<String>>;

/// Told how far a transaction has come, from 0 to 100.
pub type Progress<'a> = &'a mut dyn FnMut(f64);

/// How a package gets onto the system.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum InstallAction {
    Install,
    Downgrade,
    Reinstall,
}

/// One package of a transaction.
#[derive(Debug, Clone)]
pub struct PackageTarget {
    pub name: String,
    /// An exact version; without one the manager chooses.
    pub version: Option<String>,
    /// A package file to use instead of the repositories.
    pub file: Option<String>,
}

impl PackageTarget {
    pub fn named(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            version: None,
            file: None,
        }
    }

    /// The word that apt and pacman take: a file, `NAME=VERSION` or `NAME`.
    fn file_or_pinned_name(&self) -> String {
        match (&self.file, &self.version) {
            (Some(file), _) => file.clone(),
            (None, Some(version)) => format!("{}={version}", self.name),
            (None, None) => self.name.clone(),
        }
    }
}

/// What an upgrade would do.
#[derive(Debug, Default)]
pub struct Upgrades {
    pub pending: BTreeMap<String, String>,
    /// Upgrades that are held, or that apt makes only with `dist_upgrade`.
    pub kept_back: Vec<String>,
}

/// The packages that come with a group.
#[derive(Debug, Default)]
pub struct PackageGroup {
    pub mandatory: Vec<String>,
    pub default: Vec<String>,
}

/// The managers resolve fewer names when they remove than when they install.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Intent {
    Keep,
    Remove,
}

/// Packages by the name that stands for them.
pub type Providers = BTreeMap<String, Vec<String>>;

pub trait PackageManager {
    fn scheme(&self) -> Scheme;

    /// The name under which `installed` lists a package: without the machine's own architecture.
    fn normalize<'a>(&self, name: &'a str) -> &'a str {
        name
    }

    fn installed(&self) -> Result<PackageInventory>;

    /// An inventory that covers at least `names`, where that is cheaper than a full one.
    fn installed_among(&self, _names: &[&str]) -> Result<PackageInventory> {
        self.installed()
    }

    /// Not so one of dnf's groups, or a template in dom0. Only `installed_among` lists those.
    fn is_package(&self, _name: &str) -> bool {
        true
    }

    /// For names that no installed package has.
    fn installed_providers(&self, names: &[&str], intent: Intent) -> Result<Providers>;

    /// `None` when the repositories cannot be asked that.
    fn offered_providers(
        &self,
        name: &str,
        options: &ManagerOptions,
    ) -> Result<Option<Vec<String>>>;

    /// Whether an installed package has replaced the one of this name.
    fn is_obsoleted(&self, _name: &str) -> bool {
        false
    }

    fn group(&self, _name: &str, _options: &ManagerOptions) -> Result<Option<PackageGroup>> {
        Ok(None)
    }

    /// Whether a query can be answered without a refresh before it.
    fn has_lists(&self) -> bool {
        true
    }

    /// The lines of `rpm --verify`, or of its like: one for each file that has been altered.
    fn verify(&self, name: &str, switches: &[String]) -> Result<String>;

    /// Whether an earlier transaction was cut off.
    fn is_interrupted(&self) -> Result<bool> {
        Ok(false)
    }

    /// Finishes that transaction.
    fn resume(&self, _: Permit, _options: &ManagerOptions) -> Result<()> {
        Ok(())
    }

    /// Packages whose installation failed half way.
    fn unfinished(&self) -> Result<PackageInventory> {
        Ok(PackageInventory::new())
    }

    /// Removed packages whose configuration files remain; `None` if the manager has no such notion.
    fn leftovers(&self) -> Result<Option<PackageInventory>> {
        Ok(None)
    }

    /// The directories that hold downloaded packages, and the ending of their names.
    fn cache(&self) -> (&'static [&'static str], &'static str);

    /// The name and version inside a package file.
    fn inspect(&self, file: &Path) -> Result<(String, String)>;

    /// Fetches the package lists. An unreachable repository is an error, unless it asks to be skipped.
    fn refresh(&self, options: &ManagerOptions) -> Result<()>;

    /// The version that an installation would choose, for the names that the repositories know.
    fn candidates(
        &self,
        names: &[&str],
        options: &ManagerOptions,
    ) -> Result<BTreeMap<String, String>>;

    /// Every version in the repositories. A name may be a pattern.
    fn available(&self, names: &[&str], options: &ManagerOptions) -> Result<PackageInventory>;

    fn upgrades(&self, options: &ManagerOptions, upgrade: &UpgradeOptions) -> Result<Upgrades>;

    /// The packages that an upgrade would install in the place of others, if `upgrades` lacks them.
    fn replacements(&self, _: &ManagerOptions, _: &UpgradeOptions) -> Result<PackageInventory> {
        Ok(PackageInventory::new())
    }

    fn install(
        &self,
        _: Permit,
        action: InstallAction,
        targets: &[PackageTarget],
        options: &ManagerOptions,
    ) -> Result<()>;

    fn remove(
        &self,
        _: Permit,
        targets: &[PackageTarget],
        purge: bool,
        options: &ManagerOptions,
    ) -> Result<()>;

    /// Upgrades the named packages, or all of them if `only` is empty. Returns those that it
    /// passed over, since their dependencies cannot be met.
    fn upgrade(
        &self,
        _: Permit,
        only: &[&str],
        options: &ManagerOptions,
        upgrade: &UpgradeOptions,
        progress: Progress,
    ) -> Result<Vec<String>>;

    /// Deletes the downloaded packages.
    fn clean(&self, _: Permit) -> Result<()>;

    /// Packages that were installed as dependencies and that nothing needs any more.
    fn unneeded(&self) -> Result<Vec<String>>;

    fn held(&self) -> Result<BTreeSet<String>>;

    fn set_held(&self, _: Permit, name: &str, held: bool) -> Result<()>;

    /// Whether installing a held package by name moves it to another version, as in Salt on Debian.
    fn install_overrides_holds(&self) -> bool {
        false
    }

    /// The packages in the download cache.
    fn downloaded(&self) -> Result<PackageInventory> {
        let (directories, ending) = self.cache();
        let mut found = PackageInventory::new();
        for entry in directories.iter().flat_map(walkdir::WalkDir::new).flatten() {
            let in_progress = entry
                .path()
                .parent()
                .is_some_and(|dir| dir.ends_with("partial"));
            if !in_progress && entry.file_name().to_string_lossy().ends_with(ending) {
                // A damaged file is no download: the manager fetches it again.
                if let Ok((name, version)) = self.inspect(entry.path()) {
                    found.entry(name).or_default().push(version);
                }
            }
        }
        Ok(sorted(found, self.scheme()))
    }
}

/// Refuses a name that a package manager would read as something else.
pub fn check_name(name: &str) -> Result<()> {
    // apt-get reads `install name-` as a request to remove the package.
    let misread = name.starts_with('-') || name.ends_with('-');
    if name.is_empty() || misread || name.contains(char::is_control) {
        bail!("{name:?} is not a package name");
    }
    Ok(())
}

fn sorted(mut inventory: PackageInventory, scheme: Scheme) -> PackageInventory {
    for versions in inventory.values_mut() {
        versions.sort_by(|a, b| scheme.compare(a, b));
        versions.dedup();
    }
    inventory
}

fn newest(inventory: PackageInventory) -> BTreeMap<String, String> {
    inventory
        .into_iter()
        .filter_map(|(name, mut versions)| Some((name, versions.pop()?)))
        .collect()
}
