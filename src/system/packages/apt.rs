//! Debian's apt.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::dpkg::{Database, qualified};
use super::run::Invocation;
use super::{Action, Inventory, Manager, Options, Progress, Scheme, Target, Upgrades, sorted};

/// Qubes checks for updates some minutes after boot, and holds apt's locks meanwhile.
const LOCK_PATIENCE: Duration = Duration::from_secs(600);
/// The part of an upgrade's progress that downloading stands for.
const DOWNLOAD_SHARE: f64 = 0.4;
/// How an apt without `APT::Update::Error-Mode` mentions a repository that it could not fetch.
const FAILED_REFRESH: &[&str] = &[
    "W: Failed to fetch",
    "W: Some index files failed to download",
];

pub struct Apt {
    /// As dpkg names it, such as `amd64`.
    pub architecture: String,
}

/// One package in the output of `apt-cache policy`.
#[derive(Debug, Default, PartialEq)]
struct Policy {
    candidate: Option<String>,
    versions: Vec<String>,
}

impl Apt {
    fn policies(&self, names: &[&str], options: &Options) -> Result<BTreeMap<String, Policy>> {
        let listing = Invocation::new("apt-cache", ["-q", "policy"])
            .args(release(options))
            .args(names)
            .read()?;
        Ok(parse_policies(&listing))
    }
}

impl Manager for Apt {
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

    fn installed(&self) -> Result<Inventory> {
        Ok(Database::read(&self.architecture)?.installed)
    }

    fn unfinished(&self) -> Result<Inventory> {
        Ok(Database::read(&self.architecture)?.unfinished)
    }

    fn leftovers(&self) -> Result<Option<Inventory>> {
        Ok(Some(Database::read(&self.architecture)?.leftovers))
    }

    fn cache(&self) -> (&'static [&'static str], &'static str) {
        (&["/var/cache/apt/archives"], ".deb")
    }

    fn inspect(&self, file: &Path) -> Result<(String, String)> {
        let format = "--showformat=${Package} ${Architecture} ${Version}";
        let line =
            Invocation::new("dpkg-deb", ["--show", format, &file.to_string_lossy()]).read()?;
        let [name, architecture, version] =
            super::run::words(&line).context("dpkg-deb printed no name and version")?;
        Ok((
            qualified(name, architecture, &self.architecture),
            version.to_owned(),
        ))
    }

    fn refresh(&self, options: &Options) -> Result<()> {
        let update = apt_get(options).args(["-o", "APT::Update::Error-Mode=any", "update"]);
        transact(&update.failing_on(FAILED_REFRESH), &mut |_| ())
    }

    fn candidates(&self, names: &[&str], options: &Options) -> Result<BTreeMap<String, String>> {
        let policies = self.policies(names, options)?.into_iter();
        Ok(policies
            .filter_map(|(name, policy)| Some((name, policy.candidate?)))
            .collect())
    }

    fn available(&self, names: &[&str], options: &Options) -> Result<Inventory> {
        let policies = self.policies(names, options)?.into_iter();
        Ok(sorted(
            policies
                .map(|(name, policy)| (name, policy.versions))
                .collect(),
            Scheme::Debian,
        ))
    }

    fn upgrades(&self, options: &Options) -> Result<Upgrades> {
        let simulation = apt_get(options)
            .args(release(options))
            .args(["--simulate", upgrade_verb(options)]);
        Ok(parse_simulation(&simulation.read()?))
    }

    fn install(&self, action: Action, targets: &[Target], options: &Options) -> Result<()> {
        let recommends = options.install_recommends;
        let install = changing(options)
            .flag("--install-recommends", recommends == Some(true))
            .flag("--no-install-recommends", recommends == Some(false))
            .flag("--only-upgrade", options.only_upgrade)
            .flag("--allow-downgrades", action == Action::Downgrade)
            .flag("--reinstall", action == Action::Reinstall)
            .args(["install"])
            .args(targets.iter().map(Target::file_or_pinned_name));
        transact(&install, &mut |_| ())
    }

    fn remove(&self, targets: &[Target], purge: bool, options: &Options) -> Result<()> {
        let verb = if purge { "purge" } else { "remove" };
        let remove = apt_get(options)
            .args(["-y", verb])
            .args(targets.iter().map(|target| &target.name));
        transact(&remove, &mut |_| ())
    }

    fn upgrade(&self, only: &[&str], options: &Options, progress: Progress) -> Result<()> {
        // apt closes its status descriptor for the packages' scripts, so it cannot be their output.
        let upgrade = changing(options)
            .with_descriptor_3()
            .args(["-o", "APT::Status-Fd=3"]);
        let upgrade = match only {
            [] => upgrade.args([upgrade_verb(options)]),
            _ => upgrade.args(["--only-upgrade", "install"]).args(only),
        };
        transact(&upgrade, progress)
    }

    fn unneeded(&self) -> Result<Vec<String>> {
        let simulation = apt_get(&Options::default())
            .args(["--simulate", "autoremove"])
            .read()?;
        let removed = simulation
            .lines()
            .filter_map(|line| line.strip_prefix("Remv ")?.split(' ').next());
        Ok(removed.map(str::to_owned).collect())
    }

    fn held(&self) -> Result<BTreeSet<String>> {
        Ok(Database::read(&self.architecture)?.held)
    }

    fn set_held(&self, name: &str, held: bool) -> Result<()> {
        Invocation::new("apt-mark", [if held { "hold" } else { "unhold" }, name])
            .read()
            .map(drop)
    }

    fn install_overrides_holds(&self) -> bool {
        true
    }
}

fn apt_get(options: &Options) -> Invocation {
    Invocation::new("apt-get", ["-q"])
        .env(options.env.iter().cloned())
        .env([
            ("DEBIAN_FRONTEND", "noninteractive"),
            ("APT_LISTBUGS_FRONTEND", "none"),
            ("APT_LISTCHANGES_FRONTEND", "none"),
            (
                if options.force_conf_new {
                    "UCF_FORCE_CONFFNEW"
                } else {
                    "UCF_FORCE_CONFFOLD"
                },
                "1",
            ),
        ])
}

/// apt-get with the options that installing and upgrading share.
fn changing(options: &Options) -> Invocation {
    let conffiles: &[&str] = match options.force_conf_new {
        true => &["-o", "DPkg::Options::=--force-confnew"],
        false => &[
            "-o",
            "DPkg::Options::=--force-confold",
            "-o",
            "DPkg::Options::=--force-confdef",
        ],
    };
    apt_get(options)
        .args(["-y", "-o", "Dpkg::Use-Pty=0"])
        .args(conffiles)
        .args(release(options))
        .flag("--force-yes", options.force_yes)
        .flag("--allow-unauthenticated", options.skip_verify)
        .flag("--allow-downgrades", options.allow_downgrades)
        .flag("--download-only", options.download_only)
}

fn release(options: &Options) -> Option<String> {
    options
        .from_repo
        .as_ref()
        .map(|release| format!("--target-release={release}"))
}

fn upgrade_verb(options: &Options) -> &'static str {
    if options.dist_upgrade {
        "dist-upgrade"
    } else {
        "upgrade"
    }
}

/// Runs apt-get, waiting for its turn if another one is at work.
fn transact(invocation: &Invocation, progress: Progress) -> Result<()> {
    let started = Instant::now();
    loop {
        let mut locked = false;
        let outcome = invocation.transact(&mut |line| {
            locked |= line.starts_with("E: Could not get lock");
            let percent = parse_status(line).inspect(|&percent| progress(percent));
            percent.is_none()
        });
        if outcome.is_ok() || !locked || started.elapsed() > LOCK_PATIENCE {
            return outcome;
        }
        std::thread::sleep(Duration::from_secs(1));
    }
}

/// Reads `dlstatus:ITEM:PERCENT:TEXT` and `pmstatus:PACKAGE[:ARCHITECTURE]:PERCENT:TEXT`.
fn parse_status(line: &str) -> Option<f64> {
    let (kind, rest) = line.split_once(':')?;
    let percent = || {
        rest.split(':')
            .skip(1)
            .find_map(|field| field.parse::<f64>().ok())
    };
    match kind {
        "dlstatus" => Some(percent()? * DOWNLOAD_SHARE),
        "pmstatus" => Some(100.0 * DOWNLOAD_SHARE + percent()? * (1.0 - DOWNLOAD_SHARE)),
        _ => None,
    }
}

fn parse_policies(listing: &str) -> BTreeMap<String, Policy> {
    let mut policies: Vec<(String, Policy)> = Vec::new();
    for line in listing.lines() {
        if let Some(name) = line.strip_suffix(':').filter(|name| !name.contains(' ')) {
            policies.push((name.to_owned(), Policy::default()));
        } else if let Some((_, policy)) = policies.last_mut() {
            if let Some(candidate) = line.strip_prefix("  Candidate: ") {
                policy.candidate = (candidate != "(none)").then(|| candidate.to_owned());
            } else if let Some(entry) = line.strip_prefix("     ").or(line.strip_prefix(" *** "))
                && let Some(version) = entry.split(' ').next().filter(|word| !word.is_empty())
            {
                policy.versions.push(version.to_owned());
            }
        }
    }
    policies.into_iter().collect()
}

fn parse_simulation(simulation: &str) -> Upgrades {
    let configured = simulation.lines().filter_map(|line| {
        let (name, rest) = line.strip_prefix("Conf ")?.split_once(" (")?;
        Some((name.to_owned(), rest.split(' ').next()?.to_owned()))
    });
    let kept_back = simulation
        .lines()
        .skip_while(|line| !line.ends_with("have been kept back:"))
        .skip(1)
        .take_while(|line| line.starts_with(' '))
        .flat_map(str::split_whitespace);
    Upgrades {
        pending: configured.collect(),
        kept_back: kept_back.map(str::to_owned).collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn status_lines_give_one_rising_scale() {
        assert_eq!(
            parse_status("dlstatus:2:50.0000:Retrieving file 2 of 4"),
            Some(20.0)
        );
        assert_eq!(
            parse_status("pmstatus:libc6:i386:50.0000:Unpacking libc6:i386"),
            Some(70.0)
        );
        assert_eq!(
            parse_status("pmerror:jq:80.0000:post-installation script failed"),
            None
        );
    }

    #[test]
    fn policies_list_versions_and_not_their_origins() {
        let listing = "jq:\n  Installed: 1.5\n  Candidate: 1.6\n  Version table:\n     1.6 500\n        500 file:/repo ./ Packages\n \
                       *** 1.5 100\n        100 /var/lib/dpkg/status\nawk:\n  Installed: (none)\n  Candidate: (none)\n  Version table:\n";
        let policies = parse_policies(listing);
        assert_eq!(
            policies["jq"],
            Policy {
                candidate: Some("1.6".into()),
                versions: vec!["1.6".into(), "1.5".into()]
            }
        );
        assert_eq!(policies["awk"], Policy::default());
    }
}
