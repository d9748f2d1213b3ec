//! Debian's apt.

mod command;
mod output;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Context, Result};

use super::dpkg::{DpkgDatabase, qualified};
use super::lists::ListAccess;
use super::run::ManagerInvocation;
use super::{
    InstallAction, Intent, ManagerOptions, PackageInventory, PackageManager, PackageTarget,
    Progress, Providers, Scheme, UpgradeOptions, Upgrades, sorted,
};
use crate::system::{Permit, glob};
use command::{
    NO_GUESSING, apt_get, changing, conffile_switches, release, transact, unattended, upgrade_verb,
};
use output::{AptPolicy, parse_policies, parse_simulation};

const LISTS: &str = "/var/lib/apt/lists";
/// How an apt without `APT::Update::Error-Mode` mentions a repository that it could not fetch.
const FAILED_REFRESH: &[&str] = &[
    "W: Failed to fetch",
    "W: Some index files failed to download",
];

pub(super) struct Apt {
    /// As dpkg names it, such as `amd64`.
    pub architecture: String,
    pub access: ListAccess,
}

impl Apt {
    fn database(&self) -> Result<DpkgDatabase> {
        DpkgDatabase::read(&self.architecture)
    }

    /// In a dry run it keeps away from the system's caches and logs, and runs no hook of a refresh.
    fn looking(&self, command: ManagerInvocation) -> Result<ManagerInvocation> {
        let Some(private) = self.access.private_directory()? else {
            return Ok(command);
        };
        let directory = private.0.display();
        let mut settings = format!(
            "Dir::Cache::pkgcache \"{directory}/pkgcache.bin\";\n\
             Dir::Cache::srcpkgcache \"{directory}/srcpkgcache.bin\";\n\
             Dir::Log \"{directory}\";\n"
        );
        for hook in ["Pre-Invoke", "Post-Invoke", "Post-Invoke-Success"] {
            settings += &format!("#clear APT::Update::{hook};\n");
        }
        if private.0.join("lists").exists() {
            settings += &format!("Dir::State::Lists \"{directory}/lists\";\n");
        }
        Ok(command.args(["-c".into(), private.file("apt.conf", &settings)?]))
    }

    fn apt_cache(&self, query: &str) -> Result<ManagerInvocation> {
        self.looking(ManagerInvocation::new("apt-cache", ["-q", query]))
    }

    fn policies(
        &self,
        names: &[&str],
        options: &ManagerOptions,
    ) -> Result<BTreeMap<String, AptPolicy>> {
        let policy = self.apt_cache("policy")?.args(release(options));
        Ok(parse_policies(&policy.args(names).read()?))
    }
}

impl PackageManager for Apt {
    fn scheme(&self) -> Scheme {
        Scheme::Debian
    }

    fn normalize<'a>(&self, name: &'a str) -> &'a str {
        match name.rsplit_once(':') {
            Some((bare, architecture))
                if ["all", "any", &self.architecture].contains(&architecture) =>
            {
                bare
            }
            _ => name,
        }
    }

    fn installed(&self) -> Result<PackageInventory> {
        Ok(self.database()?.installed)
    }

    fn installed_providers(&self, names: &[&str], intent: Intent) -> Result<Providers> {
        let database = self.database()?;
        let of = |name: &str| match name.split_once('/') {
            // `NAME/RELEASE`
            Some((bare, _)) => database.installed.get(bare).map(|_| vec![bare.to_owned()]),
            // apt removes no package for a name that it merely provides.
            None if intent == Intent::Remove => None,
            None => database.providers.get(name).cloned(),
        };
        let found = names
            .iter()
            .filter_map(|&name| Some((name.to_owned(), of(name)?)));
        Ok(found.collect())
    }

    fn offered_providers(&self, name: &str, _: &ManagerOptions) -> Result<Option<Vec<String>>> {
        let description = self
            .apt_cache("showpkg")?
            .args(NO_GUESSING)
            .args([name])
            .read()?;
        let lines = description.lines();
        let providers = lines.skip_while(|line| !line.starts_with("Reverse Provides:"));
        let providers = providers
            .skip(1)
            .filter_map(|line| line.split_whitespace().next());
        Ok(Some(Vec::from_iter(BTreeSet::from_iter(
            providers.map(str::to_owned),
        ))))
    }

    fn has_lists(&self) -> bool {
        !glob::expand(&Path::new(LISTS).join("*_Packages*")).is_empty()
    }

    fn verify(&self, name: &str, _switches: &[String]) -> Result<String> {
        ManagerInvocation::new("dpkg", ["--verify", name]).read_allowing(str::is_empty)
    }

    fn is_interrupted(&self) -> Result<bool> {
        let database = self.database()?;
        Ok(database.has_journal || !database.unfinished.is_empty())
    }

    fn resume(&self, permit: Permit, options: &ManagerOptions) -> Result<()> {
        let configure = unattended("dpkg", options)
            .args(conffile_switches(options))
            .args(["--configure", "-a"]);
        if transact(permit, &configure, &mut |_| ()).is_ok() && !self.is_interrupted()? {
            return Ok(());
        }
        // It was cut off while unpacking, so a package is yet to be fetched.
        let fetch = changing(options).args(["--fix-broken", "--no-remove", "install"]);
        transact(permit, &fetch, &mut |_| ())
    }

    fn unfinished(&self) -> Result<PackageInventory> {
        Ok(self.database()?.unfinished)
    }

    fn leftovers(&self) -> Result<Option<PackageInventory>> {
        Ok(Some(self.database()?.leftovers))
    }

    fn cache(&self) -> (&'static [&'static str], &'static str) {
        (&["/var/cache/apt/archives"], ".deb")
    }

    fn inspect(&self, file: &Path) -> Result<(String, String)> {
        let format = "--showformat=${Package} ${Architecture} ${Version}";
        let line = ManagerInvocation::new("dpkg-deb", ["--show", format, &file.to_string_lossy()])
            .read()?;
        let [name, architecture, version] =
            super::run::words(&line).context("dpkg-deb printed no name and version")?;
        Ok((
            qualified(name, architecture, &self.architecture),
            version.to_owned(),
        ))
    }

    fn refresh(&self, options: &ManagerOptions) -> Result<()> {
        if let Some(private) = self.access.private_directory()? {
            private.copy_of("lists", LISTS)?;
        }
        let update = self
            .looking(apt_get(options))?
            .args(["-o", "APT::Update::Error-Mode=any", "update"])
            .failing_on(FAILED_REFRESH);
        transact(self.access.purpose(), &update, &mut |_| ())
    }

    fn candidates(
        &self,
        names: &[&str],
        options: &ManagerOptions,
    ) -> Result<BTreeMap<String, String>> {
        let policies = self.policies(names, options)?.into_iter();
        Ok(policies
            .filter_map(|(name, policy)| Some((name, policy.candidate?)))
            .collect())
    }

    fn available(&self, names: &[&str], options: &ManagerOptions) -> Result<PackageInventory> {
        let policies = self.policies(names, options)?.into_iter();
        Ok(sorted(
            policies
                .map(|(name, policy)| (name, policy.versions))
                .collect(),
            Scheme::Debian,
        ))
    }

    fn upgrades(&self, options: &ManagerOptions, upgrade: &UpgradeOptions) -> Result<Upgrades> {
        let simulation = self
            .looking(apt_get(options))?
            .args(release(options))
            .args(["--simulate", upgrade_verb(upgrade)]);
        Ok(parse_simulation(&simulation.read()?))
    }

    fn install(
        &self,
        permit: Permit,
        action: InstallAction,
        targets: &[PackageTarget],
        options: &ManagerOptions,
    ) -> Result<()> {
        let recommends = options.install_recommends;
        let install = changing(options)
            .flag("--install-recommends", recommends == Some(true))
            .flag("--no-install-recommends", recommends == Some(false))
            .flag("--only-upgrade", options.only_upgrade)
            .flag("--allow-downgrades", action == InstallAction::Downgrade)
            .flag("--reinstall", action == InstallAction::Reinstall)
            .args(["install"])
            .args(targets.iter().map(PackageTarget::file_or_pinned_name));
        transact(permit, &install, &mut |_| ())
    }

    fn remove(
        &self,
        permit: Permit,
        targets: &[PackageTarget],
        purge: bool,
        options: &ManagerOptions,
    ) -> Result<()> {
        let verb = if purge { "purge" } else { "remove" };
        let remove = apt_get(options)
            .args(["-y", verb])
            .args(targets.iter().map(|target| &target.name));
        transact(permit, &remove, &mut |_| ())
    }

    fn upgrade(
        &self,
        permit: Permit,
        only: &[&str],
        options: &ManagerOptions,
        upgrade: &UpgradeOptions,
        progress: Progress,
    ) -> Result<Vec<String>> {
        // apt closes its status descriptor for the packages' scripts, so it cannot be their output.
        let command = changing(options)
            .flag("--allow-downgrades", upgrade.allow_downgrades)
            .with_descriptor_3()
            .args(["-o", "APT::Status-Fd=3"]);
        let command = match only {
            [] => command.args([upgrade_verb(upgrade)]),
            _ => command.args(["--only-upgrade", "install"]).args(only),
        };
        transact(permit, &command, progress).map(|()| Vec::new())
    }

    fn clean(&self, permit: Permit) -> Result<()> {
        transact(
            permit,
            &ManagerInvocation::new("apt-get", ["clean"]),
            &mut |_| (),
        )
    }

    fn unneeded(&self) -> Result<Vec<String>> {
        let simulation = self
            .looking(apt_get(&ManagerOptions::default()))?
            .args(["--simulate", "autoremove"])
            .read()?;
        let removed = simulation
            .lines()
            .filter_map(|line| line.strip_prefix("Remv ")?.split(' ').next());
        Ok(removed.map(str::to_owned).collect())
    }

    fn held(&self) -> Result<BTreeSet<String>> {
        Ok(self.database()?.held)
    }

    fn set_held(&self, permit: Permit, name: &str, held: bool) -> Result<()> {
        ManagerInvocation::new("apt-mark", [if held { "hold" } else { "unhold" }, name])
            .transact(permit, &mut |_| true)
    }

    fn install_overrides_holds(&self) -> bool {
        true
    }
}
