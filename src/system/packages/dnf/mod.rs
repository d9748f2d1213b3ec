//! dnf 4 and dnf 5, and dom0's `qubes-dom0-update`, which passes dnf's options to the update qube.

mod command;
mod groups;
mod output;
mod templates;

use std::collections::{BTreeMap, BTreeSet};
use std::fs::read_to_string;
use std::path::Path;

use anyhow::{Context, Result};

use super::lists::ListAccess;
use super::run::{ManagerInvocation, words};
use super::{
    InstallAction, Intent, ManagerOptions, PackageGroup, PackageInventory, PackageManager,
    PackageTarget, Progress, Providers, Scheme, UpgradeOptions, Upgrades, newest, sorted,
};
use crate::system::{Permit, glob};
use output::{ARCHITECTURES, DnfMeter, NATIVE, SkippedPackages, entry};

const QUERY_FORMAT: &str =
    "--queryformat=%{NAME} %{ARCH} %|EPOCH?{%{EPOCH}:}|%{VERSION}-%{RELEASE}\\n";
/// What dnf may say about a transaction that it did not complete, while it exits with 0.
const FAILED_TRANSACTION: &[&str] = &[
    "scriptlet failed",
    " scriptlet in rpm package",
    "Non-critical error in ",
];

pub(super) struct Dnf {
    /// dom0 has no network: whatever needs a repository goes through `qubes-dom0-update`.
    pub in_dom0: bool,
    pub access: ListAccess,
}

impl Dnf {
    fn is_template(&self, name: &str) -> bool {
        self.in_dom0 && name.starts_with(templates::PREFIX)
    }

    /// dom0 takes a file only with a signature that rpm knows, as it does a download.
    fn install_in_dom0(
        &self,
        permit: Permit,
        action: &str,
        files: &[&PackageTarget],
        options: &ManagerOptions,
    ) -> Result<()> {
        self.local(action)?
            .args(["-y", "--disablerepo=*", "--setopt=localpkg_gpgcheck=1"])
            .flag("--nogpgcheck", options.skip_verify)
            .args(files.iter().copied().map(specification))
            .failing_on(FAILED_TRANSACTION)
            .transact(permit, &mut |_| true)
    }
}

fn query(selection: &[&str]) -> Result<PackageInventory> {
    let query = ["--query", "--nodigest", "--nosignature", QUERY_FORMAT];
    // The exit code counts the packages that are not installed; real trouble is on stderr.
    let is_harmless = |line: &str| !line.contains("error:") || line.starts_with("error: file ");
    let listing = ManagerInvocation::new("rpm", query)
        .args(selection)
        .read_allowing(|said| said.lines().all(is_harmless))?;
    let mut found = PackageInventory::new();
    for [name, architecture, version] in listing.lines().filter_map(words) {
        let (name, version) = entry(name, architecture, version);
        found.entry(name).or_default().push(version);
    }
    Ok(sorted(found, Scheme::Rpm))
}

impl PackageManager for Dnf {
    fn scheme(&self) -> Scheme {
        Scheme::Rpm
    }

    fn normalize<'a>(&self, name: &'a str) -> &'a str {
        match name.rsplit_once('.') {
            Some((bare, "noarch" | NATIVE)) => bare,
            _ => name,
        }
    }

    fn installed(&self) -> Result<PackageInventory> {
        query(&["--all"])
    }

    fn installed_among(&self, names: &[&str]) -> Result<PackageInventory> {
        let (groups, others): (Vec<&str>, Vec<&str>) = (names.iter())
            .filter(|name| !glob::has_wildcard(name))
            .partition(|name| name.starts_with('@'));
        let mut found = match others.is_empty() {
            true => PackageInventory::new(),
            false => query(&others)?,
        };
        for group in groups {
            if self.has_group(group)? {
                found.insert(group.to_owned(), vec!["installed".to_owned()]);
            }
        }
        for template in others.into_iter().filter(|name| self.is_template(name)) {
            if let Some(version) = templates::installed_version(template)? {
                found.insert(template.to_owned(), vec![version]);
            }
        }
        Ok(found)
    }

    fn is_package(&self, name: &str) -> bool {
        !name.starts_with('@') && !self.is_template(name)
    }

    fn installed_providers(&self, names: &[&str], _: Intent) -> Result<Providers> {
        let providing = |names: &[&str]| query(&[&["--whatprovides"], names].concat());
        // `NAME-VERSION` is a name to dnf too.
        let has_version = |name: &str| {
            name.split('-')
                .skip(1)
                .any(|part| part.starts_with(|c: char| c.is_ascii_digit()))
        };
        let is_any_provided = !providing(names)?.is_empty();
        let mut providers = Providers::new();
        for &name in names {
            let mut found = PackageInventory::new();
            if is_any_provided {
                found = providing(&[name])?;
            }
            if found.is_empty() && has_version(name) {
                found = query(&[name])?;
            }
            if !found.is_empty() {
                providers.insert(name.to_owned(), found.into_keys().collect());
            }
        }
        Ok(providers)
    }

    fn offered_providers(
        &self,
        name: &str,
        options: &ManagerOptions,
    ) -> Result<Option<Vec<String>>> {
        if self.in_dom0 {
            return Ok(None);
        }
        let listing = self.reaching_repositories("repoquery", options, |dnf| {
            let provided = format!("--whatprovides={name}");
            dnf.args(["--quiet", "--queryformat=%{name}\\n", &provided])
                .read()
        })?;
        let names = BTreeSet::from_iter(listing.split_whitespace().map(str::to_owned));
        Ok(Some(Vec::from_iter(names)))
    }

    fn is_obsoleted(&self, name: &str) -> bool {
        query(&["--whatobsoletes", name]).is_ok_and(|successors| !successors.is_empty())
    }

    fn group(&self, name: &str, options: &ManagerOptions) -> Result<Option<PackageGroup>> {
        match name.strip_prefix('@') {
            // The update qube lists packages, but not groups.
            Some(id) if !self.in_dom0 => {
                self.read_group(id.trim_start_matches(['^', '-']), options)
            }
            _ => Ok(None),
        }
    }

    fn verify(&self, name: &str, switches: &[String]) -> Result<String> {
        ManagerInvocation::new("rpm", ["--verify"])
            .args(switches.iter().map(|switch| format!("--{switch}")))
            .args([name])
            .read_allowing(str::is_empty)
    }

    fn cache(&self) -> (&'static [&'static str], &'static str) {
        let directories = &[
            "/var/cache/dnf",
            "/var/cache/libdnf5",
            "/var/lib/qubes/updates/rpm",
        ];
        (directories, ".rpm")
    }

    fn inspect(&self, file: &Path) -> Result<(String, String)> {
        let found = newest(query(&[
            "--nomanifest",
            "--package",
            &file.to_string_lossy(),
        ])?);
        let first = found.into_iter().next();
        first.with_context(|| format!("{} is not an rpm package", file.display()))
    }

    fn refresh(&self, options: &ManagerOptions) -> Result<()> {
        self.access.lists.left_out.take();
        if self.in_dom0 {
            // `--clean` also deletes what dom0 has downloaded.
            let anew = if self.access.is_dry() {
                "--refresh"
            } else {
                "--clean"
            };
            return self.list(&[anew, "--upgrades"], options).map(drop);
        }
        self.reaching_repositories("makecache", options, |dnf| {
            dnf.args(["--refresh"])
                .transact(self.access.purpose(), &mut |_| true)
        })
    }

    fn candidates(
        &self,
        names: &[&str],
        options: &ManagerOptions,
    ) -> Result<BTreeMap<String, String>> {
        self.list_available(&[], names, options).map(newest)
    }

    fn available(&self, names: &[&str], options: &ManagerOptions) -> Result<PackageInventory> {
        self.list_available(&["--showduplicates"], names, options)
    }

    fn upgrades(&self, options: &ManagerOptions, upgrade: &UpgradeOptions) -> Result<Upgrades> {
        let mut pending = newest(self.list_upgrades(options, upgrade)?);
        // Unlike dnf 4, dnf 5 lists upgrades that its locks forbid.
        let locks = locked_in_dnf5();
        let is_locked = |name: &String| locks.iter().any(|lock| glob::matches(lock, name));
        let kept_back = pending.extract_if(.., |name, _| is_locked(name));
        let kept_back = kept_back.map(|(name, _)| name).collect();
        Ok(Upgrades { pending, kept_back })
    }

    fn replacements(
        &self,
        options: &ManagerOptions,
        upgrade: &UpgradeOptions,
    ) -> Result<PackageInventory> {
        let listing = self.check_update(options, upgrade)?;
        let (_, pairs) = listing.split_once(command::OBSOLETING).unwrap_or_default();
        // Each stands above the installed package that it replaces.
        let mut listed = output::parse_listing(pairs);
        let installed = self.installed_among(&Vec::from_iter(listed.keys().map(String::as_str)))?;
        listed.retain(|name, _| !installed.contains_key(name));
        Ok(listed)
    }

    fn install(
        &self,
        permit: Permit,
        action: InstallAction,
        targets: &[PackageTarget],
        options: &ManagerOptions,
    ) -> Result<()> {
        let (verb, switches): (_, &[&str]) = match action {
            InstallAction::Install => ("install", &["--best", "--allowerasing"]),
            InstallAction::Downgrade => ("downgrade", &[]),
            InstallAction::Reinstall => ("reinstall", &[]),
        };
        let (mut files, mut others) = (Vec::new(), Vec::new());
        for target in targets {
            match &target.file {
                None if self.is_template(&target.name) => {
                    templates::install(permit, target, options)?
                }
                Some(_) if self.in_dom0 => files.push(target),
                _ => others.push(specification(target)),
            }
        }
        if !files.is_empty() {
            self.install_in_dom0(permit, verb, &files, options)?;
        }
        if others.is_empty() {
            return Ok(());
        }
        self.transaction(verb, options, |dnf| {
            dnf.args(switches)
                .args(&others)
                .transact(permit, &mut |_| true)
        })
    }

    fn remove(
        &self,
        permit: Permit,
        targets: &[PackageTarget],
        _purge: bool,
        options: &ManagerOptions,
    ) -> Result<()> {
        let mut others = Vec::new();
        for target in targets {
            // A template from before R4.1 is a package.
            match self.is_template(&target.name) && query(&[&target.name])?.is_empty() {
                true => templates::remove(permit, &target.name)?,
                false => others.push(specification(target)),
            }
        }
        if others.is_empty() {
            return Ok(());
        }
        self.local("remove")?
            .env(options.variables())
            .args(["-y"])
            .args(options.dnf_settings())
            .args(others)
            .failing_on(FAILED_TRANSACTION)
            .transact(permit, &mut |_| true)
    }

    fn upgrade(
        &self,
        permit: Permit,
        only: &[&str],
        options: &ManagerOptions,
        upgrade: &UpgradeOptions,
        progress: Progress,
    ) -> Result<Vec<String>> {
        let mut options = options.clone();
        if only.is_empty() {
            // One package that cannot be resolved must not hold up the security updates.
            options.prefer_setting("best=0");
        }
        let (mut meter, mut skipped) = (DnfMeter::default(), SkippedPackages::default());
        let verb = if upgrade.minimal {
            "upgrade-minimal"
        } else {
            "upgrade"
        };
        self.transaction(verb, &options, |dnf| {
            let dnf = dnf.args(command::narrowing(upgrade)).args(only);
            dnf.transact(permit, &mut |line| {
                meter.read(line).into_iter().for_each(&mut *progress);
                skipped.read(line);
                true
            })
        })?;
        // A package that was asked for by name must change.
        Ok(if only.is_empty() {
            skipped.names
        } else {
            Vec::new()
        })
    }

    fn clean(&self, permit: Permit) -> Result<()> {
        ManagerInvocation::new("dnf", ["clean", "packages"]).transact(permit, &mut |_| false)
    }

    fn unneeded(&self) -> Result<Vec<String>> {
        let query = [
            "--quiet",
            "--disablerepo=*",
            "--unneeded",
            "--queryformat=%{name}.%{arch}\\n",
        ];
        let listing = self.local("repoquery")?.args(query).read()?;
        let names = listing.split_whitespace();
        Ok(names.map(|name| self.normalize(name).to_owned()).collect())
    }

    fn held(&self) -> Result<BTreeSet<String>> {
        // The lists are read directly, since dnf 4 has its `versionlock` command only with a plugin.
        let list = read_to_string("/etc/dnf/plugins/versionlock.list").unwrap_or_default();
        let in_dnf4 = list
            .lines()
            .filter(|line| !line.starts_with(['#', '!']))
            .filter_map(|line| line.rsplitn(3, '-').nth(2));
        Ok(in_dnf4.map(str::to_owned).chain(locked_in_dnf5()).collect())
    }

    fn set_held(&self, permit: Permit, name: &str, held: bool) -> Result<()> {
        let verb = if held { "add" } else { "delete" };
        ManagerInvocation::new("dnf", ["versionlock", verb, name]).transact(permit, &mut |_| true)
    }
}

/// Names, or patterns of names.
fn locked_in_dnf5() -> Vec<String> {
    let toml = read_to_string("/etc/dnf/versionlock.toml").unwrap_or_default();
    toml.lines()
        .filter_map(|line| line.strip_prefix("name = \"")?.strip_suffix('"'))
        .map(str::to_owned)
        .collect()
}

/// `name-version.architecture`, as dnf wants it.
fn specification(target: &PackageTarget) -> String {
    match (&target.file, &target.version, target.name.rsplit_once('.')) {
        (Some(file), ..) => file.clone(),
        (None, None, _) => target.name.clone(),
        (None, Some(version), Some((name, architecture)))
            if ARCHITECTURES.contains(&architecture) =>
        {
            format!("{name}-{version}.{architecture}")
        }
        (None, Some(version), _) => format!("{}-{version}", target.name),
    }
}
