//! Arch's pacman.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Context, Result, bail};

use super::lists::ListAccess;
use super::run::{ManagerInvocation, words};
use super::{
    InstallAction, Intent, ManagerOptions, PackageGroup, PackageInventory, PackageManager,
    PackageTarget, Progress, Providers, Scheme, UpgradeOptions, Upgrades, newest,
};
use crate::system::{Permit, glob};

const LISTS: &str = "/var/lib/pacman/sync";
/// Holds a directory `NAME-VERSION-RELEASE` for each installed package.
const DATABASE: &str = "/var/lib/pacman/local";
/// How pacman mentions a failed install script or hook, while it exits with 0.
const FAILED_TRANSACTION: &[&str] = &["error: command failed to execute correctly"];

pub(super) struct Pacman {
    pub access: ListAccess,
}

impl Pacman {
    /// In a dry run it works on a copy of the lists.
    fn looking(&self, command: ManagerInvocation) -> Result<ManagerInvocation> {
        let Some(private) = self.access.private_directory()? else {
            return Ok(command);
        };
        private.copy_of("sync", LISTS)?;
        private.link("local", DATABASE)?;
        let command = command.args(["--logfile", "/dev/null", "--dbpath"]);
        Ok(command.args([private.0]))
    }

    fn sync<const N: usize>(&self, arguments: [&str; N]) -> Result<ManagerInvocation> {
        self.looking(ManagerInvocation::new("pacman", ["--sync"]).args(arguments))
    }
}

impl PackageManager for Pacman {
    fn scheme(&self) -> Scheme {
        Scheme::Rpm
    }

    fn installed(&self) -> Result<PackageInventory> {
        // Read directly, so that a settled `pkg.installed` starts no process.
        let entries =
            std::fs::read_dir(DATABASE).with_context(|| format!("cannot read {DATABASE}"))?;
        let mut installed = PackageInventory::new();
        for entry in entries {
            let directory = entry?.file_name().to_string_lossy().into_owned();
            if let Some((dash, _)) = directory.rmatch_indices('-').nth(1) {
                installed.insert(
                    directory[..dash].to_owned(),
                    vec![directory[dash + 1..].to_owned()],
                );
            }
        }
        Ok(installed)
    }

    fn installed_providers(&self, names: &[&str], intent: Intent) -> Result<Providers> {
        // pacman removes a group's members, but no package for a name that it merely provides.
        let heading = match intent {
            Intent::Keep => "%PROVIDES%",
            Intent::Remove => "%GROUPS%",
        };
        let mut providers = Providers::new();
        for file in glob::expand(&Path::new(DATABASE).join("*/desc")) {
            let description = String::from_utf8_lossy(&std::fs::read(file)?).into_owned();
            let section = |heading| {
                let lines = description.lines().skip_while(move |&line| line != heading);
                lines.skip(1).take_while(|line| !line.is_empty())
            };
            for provided in section(heading).filter_map(|line| line.split('=').next()) {
                if names.contains(&provided) {
                    let found = providers.entry(provided.to_owned()).or_default();
                    found.extend(section("%NAME%").map(str::to_owned));
                }
            }
        }
        Ok(providers)
    }

    fn offered_providers(&self, name: &str, _: &ManagerOptions) -> Result<Option<Vec<String>>> {
        let chosen = self.sync([
            "-dd",
            "--noconfirm",
            "--print",
            "--print-format",
            "%n",
            name,
        ])?;
        let chosen = chosen.read_allowing(|said| said.contains("target not found"))?;
        Ok(Some(chosen.lines().map(str::to_owned).collect()))
    }

    fn group(&self, name: &str, options: &ManagerOptions) -> Result<Option<PackageGroup>> {
        let members = self.sync(["--groups", "--quiet", name])?;
        let members = members.read_allowing(|said| !said.contains("error:"))?;
        if members.trim().is_empty() || !self.available(&[name], options)?.is_empty() {
            return Ok(None);
        }
        Ok(Some(PackageGroup {
            mandatory: Vec::new(),
            default: members.lines().map(str::to_owned).collect(),
        }))
    }

    fn has_lists(&self) -> bool {
        !glob::expand(&Path::new(LISTS).join("*.db")).is_empty()
    }

    fn verify(&self, _name: &str, _switches: &[String]) -> Result<String> {
        bail!("'pkg_verify' needs rpm or dpkg")
    }

    fn cache(&self) -> (&'static [&'static str], &'static str) {
        (&["/var/cache/pacman/pkg"], ".pkg.tar.zst")
    }

    fn inspect(&self, file: &Path) -> Result<(String, String)> {
        let found = newest(parse_listing(&query(&["--file", &file.to_string_lossy()])?));
        found
            .into_iter()
            .next()
            .with_context(|| format!("{} is not a pacman package", file.display()))
    }

    fn refresh(&self, options: &ManagerOptions) -> Result<()> {
        self.looking(transaction("-Sy", options))?
            .transact(self.access.purpose(), &mut |_| true)
    }

    fn candidates(
        &self,
        names: &[&str],
        options: &ManagerOptions,
    ) -> Result<BTreeMap<String, String>> {
        self.available(names, options).map(newest)
    }

    fn available(&self, names: &[&str], _options: &ManagerOptions) -> Result<PackageInventory> {
        let mut found = PackageInventory::new();
        for line in self.sync(["--list"])?.read()?.lines() {
            let mut fields = line.split(' ').skip(1);
            if let (Some(name), Some(version)) = (fields.next(), fields.next())
                && names.iter().any(|pattern| glob::matches(pattern, name))
            {
                // The first repository that has a package hides the others.
                found
                    .entry(name.to_owned())
                    .or_insert_with(|| vec![version.to_owned()]);
            }
        }
        Ok(found)
    }

    fn upgrades(&self, _: &ManagerOptions, _: &UpgradeOptions) -> Result<Upgrades> {
        let listing = self
            .sync(["-u", "--noconfirm", "--print", "--print-format", "%n %v"])?
            .read()?;
        Ok(Upgrades {
            pending: newest(parse_listing(&listing)),
            kept_back: Vec::new(),
        })
    }

    fn install(
        &self,
        permit: Permit,
        action: InstallAction,
        targets: &[PackageTarget],
        options: &ManagerOptions,
    ) -> Result<()> {
        let from_files = targets.iter().any(|target| target.file.is_some());
        transaction(if from_files { "--upgrade" } else { "--sync" }, options)
            .flag("--sysupgrade", options.system_upgrade && !from_files)
            .flag("--needed", action == InstallAction::Install)
            .flag("--downloadonly", options.only_downloads())
            .args(targets.iter().map(PackageTarget::file_or_pinned_name))
            .transact(permit, &mut |_| true)
    }

    fn remove(
        &self,
        permit: Permit,
        targets: &[PackageTarget],
        purge: bool,
        options: &ManagerOptions,
    ) -> Result<()> {
        let remove = transaction(if purge { "-Rsc" } else { "-R" }, options);
        remove
            .args(targets.iter().map(|target| &target.name))
            .transact(permit, &mut |_| true)
    }

    fn upgrade(
        &self,
        permit: Permit,
        only: &[&str],
        options: &ManagerOptions,
        _: &UpgradeOptions,
        _: Progress,
    ) -> Result<Vec<String>> {
        if !only.is_empty() {
            bail!("Arch supports no partial upgrades: leave out `pkgs`");
        }
        transaction("-Su", options)
            .flag("--downloadonly", options.only_downloads())
            .transact(permit, &mut |_| true)?;
        Ok(Vec::new())
    }

    fn clean(&self, permit: Permit) -> Result<()> {
        ManagerInvocation::new("pacman", ["--noconfirm", "-Sc"]).transact(permit, &mut |_| false)
    }

    fn unneeded(&self) -> Result<Vec<String>> {
        Ok(parse_listing(&query(&["--deps", "--unrequired"])?)
            .into_keys()
            .collect())
    }

    fn held(&self) -> Result<BTreeSet<String>> {
        Ok(BTreeSet::new())
    }

    fn set_held(&self, _: Permit, _name: &str, _held: bool) -> Result<()> {
        bail!("pacman cannot hold packages: list them under IgnorePkg in /etc/pacman.conf")
    }
}

fn transaction(operation: &str, options: &ManagerOptions) -> ManagerInvocation {
    ManagerInvocation::new("pacman", [operation, "--noprogressbar", "--noconfirm"])
        .env(options.variables())
        .failing_on(FAILED_TRANSACTION)
}

fn query(arguments: &[&str]) -> Result<String> {
    // Finding nothing is exit code 1.
    ManagerInvocation::new("pacman", ["--query"])
        .args(arguments)
        .read_allowing(|said| !said.contains("error:"))
}

fn parse_listing(listing: &str) -> PackageInventory {
    listing
        .lines()
        .filter_map(words)
        .map(|[name, version]| (name.to_owned(), vec![version.to_owned()]))
        .collect()
}
