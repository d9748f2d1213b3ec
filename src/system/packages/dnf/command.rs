//! dnf's command lines.

use anyhow::Result;

use super::output::{parse_listing, unreachable_repository};
use super::{Dnf, FAILED_TRANSACTION};
use crate::system::packages::run::ManagerInvocation;
use crate::system::packages::{ManagerOptions, PackageInventory, PackageManager, UpgradeOptions};
use crate::system::process::which;
use crate::system::repositories;

/// The words of dnf 4, and of dnf 5.4.
const NOTHING_TO_LIST: [&str; 2] = ["no matching packages to list", "no matches found"];
/// `check-update` exits so when there are upgrades.
const HAS_UPGRADES: i32 = 100;
/// It starts the second part of what `check-update` prints.
pub const OBSOLETING: &str = "Obsoleting ";

impl Dnf {
    /// This machine's own dnf. In a dry run it keeps away from the system's cache, history and logs.
    pub(super) fn local(&self, action: &str) -> Result<ManagerInvocation> {
        let dnf = ManagerInvocation::new("dnf", [action]);
        let Some(private) = self.access.private_directory()? else {
            return Ok(dnf);
        };
        let (dnf, system_cache) = match which("dnf5") {
            Some(_) => (dnf, "/var/cache/libdnf5"),
            // This plugin writes below /var/cache/dnf, whatever `cachedir` is.
            None => (
                dnf.args(["--disableplugin=generate_completion_cache"]),
                "/var/cache/dnf",
            ),
        };
        let cache = private.copy_of("cache", system_cache)?;
        let places = [
            ("cachedir", &cache),
            ("system_cachedir", &cache),
            ("persistdir", &private.copy_of("history", "/var/lib/dnf")?),
            ("logdir", &private.0),
        ];
        Ok(dnf.args(places.map(|(key, path)| format!("--setopt={key}={}", path.display()))))
    }

    fn remote(&self, action: &str, options: &ManagerOptions) -> Result<ManagerInvocation> {
        let command = if self.in_dom0 {
            let action = match action {
                // With any other action than these two, the update qube downloads packages.
                "check-update" => "--check-only".to_owned(),
                _ => format!("--action={action}"),
            };
            ManagerInvocation::new("qubes-dom0-update", ["--console", "--show-output", &action])
                .relaying_a_qube()
                // After a new Xen it asks whether to reboot, and takes no answer for a yes.
                .input("n\nn\n")
        } else {
            self.local(action)?
        };
        let (disabled, enabled) = match options.only_repository() {
            Some(repo) => (&["*".to_owned()][..], std::slice::from_ref(repo)),
            None => (&options.disable_repos[..], &options.enable_repos[..]),
        };
        let option = |name: &'static str| move |value| format!("--{name}={value}");
        Ok(command
            .env(options.variables())
            // dnf 5 skips a repository without naming it, so here each one fails. A state's
            // `setopt` overrides this.
            .args(["-y", "--setopt=skip_if_unavailable=0"])
            .args(["--setopt=*.skip_if_unavailable=0"])
            .args(disabled.iter().map(option("disablerepo")))
            .args(enabled.iter().map(option("enablerepo")))
            .args(
                self.access
                    .lists
                    .left_out
                    .borrow()
                    .iter()
                    .map(option("disablerepo")),
            )
            .args(
                options
                    .disable_excludes
                    .iter()
                    .map(option("setopt=disable_excludes")),
            )
            .args(options.dnf_settings()))
    }

    /// Runs a command that needs the repositories. It is run again without one that cannot be
    /// reached, if that one's own file says `skip_if_unavailable`.
    pub(super) fn reaching_repositories<T>(
        &self,
        action: &str,
        options: &ManagerOptions,
        mut run: impl FnMut(ManagerInvocation) -> Result<T>,
    ) -> Result<T> {
        let left_out = &self.access.lists.left_out;
        loop {
            let result = run(self.remote(action, options)?);
            if let Err(error) = &result
                && let Some(id) = unreachable_repository(&error.to_string())
                && repositories::dnf::may_be_skipped(id)?
                && left_out.borrow_mut().insert(id.to_owned())
            {
                continue;
            }
            for id in left_out.borrow().iter() {
                self.access.warn(format!(
                    "The repository '{id}' cannot be reached, and was left out as its \
                     skip_if_unavailable asks. Its packages get no updates"
                ));
            }
            return result;
        }
    }

    pub(super) fn transaction(
        &self,
        action: &str,
        options: &ManagerOptions,
        mut run: impl FnMut(ManagerInvocation) -> Result<()>,
    ) -> Result<()> {
        self.reaching_repositories(action, options, |dnf| {
            run(dnf
                .flag("--nogpgcheck", options.skip_verify)
                .flag("--downloadonly", options.only_downloads())
                .failing_on(FAILED_TRANSACTION))
        })
    }

    pub(super) fn list(
        &self,
        arguments: &[&str],
        options: &ManagerOptions,
    ) -> Result<PackageInventory> {
        let listing = self.reaching_repositories("list", options, |dnf| {
            dnf.args(arguments).read_allowing(|said| {
                let said = said.to_lowercase();
                NOTHING_TO_LIST.iter().any(|words| said.contains(words))
            })
        })?;
        Ok(parse_listing(&listing))
    }

    pub(super) fn list_available(
        &self,
        switches: &[&str],
        names: &[&str],
        options: &ManagerOptions,
    ) -> Result<PackageInventory> {
        let names = Vec::from_iter(names.iter().copied().filter(|name| self.is_package(name)));
        match names.is_empty() {
            true => Ok(PackageInventory::new()),
            false => self.list(&[&["--available"], switches, &names].concat(), options),
        }
    }

    pub(super) fn list_upgrades(
        &self,
        options: &ManagerOptions,
        upgrade: &UpgradeOptions,
    ) -> Result<PackageInventory> {
        let narrowing = narrowing(upgrade);
        if !upgrade.security && upgrade.advisory_ids.is_empty() {
            let arguments = narrowing.iter().map(String::as_str).chain(["--upgrades"]);
            return self.list(&Vec::from_iter(arguments), options);
        }
        // dnf 5's `list` knows nothing of advisories.
        let listing = self.check_update(options, upgrade)?;
        let upgrades = listing.split(OBSOLETING).next().unwrap_or_default();
        Ok(parse_listing(upgrades))
    }

    pub(super) fn check_update(
        &self,
        options: &ManagerOptions,
        upgrade: &UpgradeOptions,
    ) -> Result<String> {
        self.reaching_repositories("check-update", options, |dnf| {
            dnf.args(narrowing(upgrade))
                .read_allowing_code(HAS_UPGRADES)
        })
    }
}

/// The switches that choose among the upgrades.
pub fn narrowing(upgrade: &UpgradeOptions) -> Vec<String> {
    let excluded = upgrade.exclude.iter();
    let mut switches = Vec::from_iter(excluded.map(|pattern| format!("--exclude={pattern}")));
    switches.extend(upgrade.security.then(|| "--security".to_owned()));
    if !upgrade.advisory_ids.is_empty() {
        switches.push(format!("--advisories={}", upgrade.advisory_ids.join(",")));
    }
    switches.extend(
        upgrade
            .obsoletes
            .map(|on| format!("--setopt=obsoletes={}", u8::from(on))),
    );
    switches
}
