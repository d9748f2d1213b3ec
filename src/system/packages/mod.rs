//! The package managers, behind one interface.
//!
//! Exit code 0 is not trusted: each manager also looks for the failures that its tool only mentions.

mod apt;
mod dnf;
mod dpkg;
mod pacman;
mod run;
mod version;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Result, bail};

pub use apt::Apt;
pub use dnf::Dnf;
pub use pacman::Pacman;
pub use run::showing_output;
pub use version::{Requirement, Scheme};

/// Versions by package name, oldest first. Kernels are installed in several versions at once.
pub type Inventory = BTreeMap<String, Vec<String>>;

/// Told how far a transaction has come, from 0 to 100.
pub type Progress<'a> = &'a mut dyn FnMut(f64);

/// What a state may ask of a transaction. A manager passes over the options of the others.
#[derive(Debug, Default, Clone)]
pub struct Options {
    pub from_repo: Option<String>,
    pub skip_verify: bool,
    pub download_only: bool,
    pub env: Vec<(String, String)>,
    // apt
    pub install_recommends: Option<bool>,
    pub only_upgrade: bool,
    pub force_yes: bool,
    pub force_conf_new: bool,
    pub allow_downgrades: bool,
    pub dist_upgrade: bool,
    // dnf
    pub enable_repos: Vec<String>,
    pub disable_repos: Vec<String>,
    pub disable_excludes: Option<String>,
    pub exclude: Vec<String>,
    pub setopt: Vec<String>,
    pub security: bool,
    pub minimal: bool,
    // pacman
    pub system_upgrade: bool,
}

/// How a package gets onto the system.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Install,
    Downgrade,
    Reinstall,
}

/// One package of a transaction.
#[derive(Debug, Clone)]
pub struct Target {
    pub name: String,
    /// An exact version; without one the manager chooses.
    pub version: Option<String>,
    /// A package file to use instead of the repositories.
    pub file: Option<String>,
}

impl Target {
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

pub trait Manager {
    fn scheme(&self) -> Scheme;

    /// The name under which `installed` lists a package: without the machine's own architecture.
    fn normalize<'a>(&self, name: &'a str) -> &'a str {
        name
    }

    fn installed(&self) -> Result<Inventory>;

    /// An inventory that covers at least `names`, where that is cheaper than a full one.
    fn installed_among(&self, _names: &[&str]) -> Result<Inventory> {
        self.installed()
    }

    /// Packages whose installation failed half way.
    fn unfinished(&self) -> Result<Inventory> {
        Ok(Inventory::new())
    }

    /// Removed packages whose configuration files remain; `None` if the manager has no such notion.
    fn leftovers(&self) -> Result<Option<Inventory>> {
        Ok(None)
    }

    /// The directories that hold downloaded packages, and the ending of their names.
    fn cache(&self) -> (&'static [&'static str], &'static str);

    /// The name and version inside a package file.
    fn inspect(&self, file: &Path) -> Result<(String, String)>;

    /// Fetches the package lists. One unreachable repository is an error.
    fn refresh(&self, options: &Options) -> Result<()>;

    /// The version that an installation would choose, for the names that the repositories know.
    fn candidates(&self, names: &[&str], options: &Options) -> Result<BTreeMap<String, String>>;

    /// Every version in the repositories.
    fn available(&self, names: &[&str], options: &Options) -> Result<Inventory>;

    fn upgrades(&self, options: &Options) -> Result<Upgrades>;

    fn install(&self, action: Action, targets: &[Target], options: &Options) -> Result<()>;

    fn remove(&self, targets: &[Target], purge: bool, options: &Options) -> Result<()>;

    /// Upgrades the named packages, or all of them if `only` is empty.
    fn upgrade(&self, only: &[&str], options: &Options, progress: Progress) -> Result<()>;

    /// Packages that were installed as dependencies and that nothing needs any more.
    fn unneeded(&self) -> Result<Vec<String>>;

    fn held(&self) -> Result<BTreeSet<String>>;

    fn set_held(&self, name: &str, held: bool) -> Result<()>;

    /// Whether installing a held package by name moves it to another version, as in Salt on Debian.
    fn install_overrides_holds(&self) -> bool {
        false
    }

    /// The packages in the download cache.
    fn downloaded(&self) -> Result<Inventory> {
        let (directories, ending) = self.cache();
        let mut found = Inventory::new();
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

fn sorted(mut inventory: Inventory, scheme: Scheme) -> Inventory {
    for versions in inventory.values_mut() {
        versions.sort_by(|a, b| scheme.compare(a, b));
        versions.dedup();
    }
    inventory
}

fn newest(inventory: Inventory) -> BTreeMap<String, String> {
    inventory
        .into_iter()
        .filter_map(|(name, mut versions)| Some((name, versions.pop()?)))
        .collect()
}
