//! dnf 4 and dnf 5, and dom0's `qubes-dom0-update`, which passes dnf's options to the update qube.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::read_to_string;
use std::path::Path;

use anyhow::{Context, Result, bail};
use wildmatch::WildMatch;

use super::run::{Invocation, words};
use super::{
    Action, Inventory, Manager, Options, Progress, Scheme, Target, Upgrades, newest, sorted,
};

const QUERY_FORMAT: &str =
    "--queryformat=%{NAME} %{ARCH} %|EPOCH?{%{EPOCH}:}|%{VERSION}-%{RELEASE}\\n";
const ARCHITECTURES: &[&str] = &["noarch", "x86_64", "i686", "i386", "aarch64", "ppc64le"];
/// The part of an upgrade's progress that downloading stands for.
const DOWNLOAD_SHARE: f64 = 0.4;
/// What dnf may say about a transaction that it did not complete, while it exits with 0.
const FAILED_TRANSACTION: &[&str] = &[
    "scriptlet failed",
    " scriptlet in rpm package",
    "Non-critical error in ",
    "Skipping packages with ",
];
/// The words of dnf 4, and of dnf 5.4.
const NOTHING_TO_LIST: [&str; 2] = ["no matching packages to list", "no matches found."];

pub struct Dnf {
    /// As rpm names it, such as `x86_64`.
    pub architecture: String,
    /// dom0 has no network: whatever needs a repository goes through `qubes-dom0-update`.
    pub in_dom0: bool,
}

impl Dnf {
    /// A command that needs the repositories.
    fn remote(&self, action: &str, options: &Options) -> Invocation {
        let command = match self.in_dom0 {
            // After a new Xen it asks whether to reboot, and takes no answer for a yes.
            true => Invocation::new(
                "qubes-dom0-update",
                ["--console", "--show-output", &format!("--action={action}")],
            )
            .input("n\nn\n"),
            false => Invocation::new("dnf", [action]),
        };
        let (disabled, enabled) = match &options.from_repo {
            Some(repo) => (&["*".to_owned()][..], std::slice::from_ref(repo)),
            None => (&options.disable_repos[..], &options.enable_repos[..]),
        };
        command
            .env(options.env.iter().cloned())
            // The second overrides what a repository says about itself. A state's `setopt` overrides both.
            .args([
                "-y",
                "--setopt=skip_if_unavailable=0",
                "--setopt=*.skip_if_unavailable=0",
            ])
            .args(disabled.iter().map(|repo| format!("--disablerepo={repo}")))
            .args(enabled.iter().map(|repo| format!("--enablerepo={repo}")))
            .args(
                options
                    .disable_excludes
                    .iter()
                    .map(|which| format!("--setopt=disable_excludes={which}")),
            )
            .args(
                options
                    .exclude
                    .iter()
                    .map(|pattern| format!("--exclude={pattern}")),
            )
            .args(
                options
                    .setopt
                    .iter()
                    .map(|option| format!("--setopt={option}")),
            )
    }

    fn transaction(&self, action: &str, options: &Options) -> Invocation {
        self.remote(action, options)
            .flag("--nogpgcheck", options.skip_verify)
            .flag("--downloadonly", options.download_only)
            .failing_on(FAILED_TRANSACTION)
    }

    fn list(&self, arguments: &[&str], names: &[&str], options: &Options) -> Result<Inventory> {
        let list = self
            .remote("list", options)
            // A quiet dnf 5 that finds none of the names fails without saying so.
            .flag("--quiet", names.is_empty())
            .args(arguments)
            .args(names);
        let listing = list.read_allowing(|said| {
            let said = said.to_lowercase();
            NOTHING_TO_LIST.iter().any(|words| said.contains(words))
        })?;
        Ok(self.parse_listing(&listing))
    }

    /// Finds each `NAME.ARCH VERSION-RELEASE`, which dnf may wrap over lines. In dom0 this text
    /// comes from the update qube, so only words made of a package name's characters are taken.
    fn parse_listing(&self, untrusted_listing: &str) -> Inventory {
        let plain = |word: &str| {
            word.starts_with(|c: char| c.is_ascii_alphanumeric())
                && word
                    .bytes()
                    .all(|byte| byte.is_ascii_alphanumeric() || b"._+-:~^".contains(&byte))
        };
        let untrusted_words: Vec<&str> = untrusted_listing.split_whitespace().collect();
        let mut found = Inventory::new();
        for &[package, version] in untrusted_words.array_windows() {
            if let Some((name, architecture)) = package.rsplit_once('.')
                && ARCHITECTURES.contains(&architecture)
                && plain(name)
                && plain(version)
                && version.contains('-')
            {
                let (name, version) = self.entry(name, architecture, version);
                found.entry(name).or_default().push(version);
            }
        }
        sorted(found, Scheme::Rpm)
    }

    /// A foreign package goes by `name.architecture`, and epoch 0 is left out.
    fn entry(&self, name: &str, architecture: &str, version: &str) -> (String, String) {
        let native = ["noarch", &self.architecture].contains(&architecture);
        let name = if native {
            name.to_owned()
        } else {
            format!("{name}.{architecture}")
        };
        (
            name,
            version.strip_prefix("0:").unwrap_or(version).to_owned(),
        )
    }

    fn query(&self, selection: &[&str]) -> Result<Inventory> {
        let query = Invocation::new(
            "rpm",
            ["--query", "--nodigest", "--nosignature", QUERY_FORMAT],
        )
        .args(selection);
        // The exit code counts the packages that are not installed; real trouble is on stderr.
        let listing = query.read_allowing(|said| !said.contains("error:"))?;
        let mut found = Inventory::new();
        for [name, architecture, version] in listing.lines().filter_map(words) {
            let (name, version) = self.entry(name, architecture, version);
            found.entry(name).or_default().push(version);
        }
        Ok(sorted(found, Scheme::Rpm))
    }
}

impl Manager for Dnf {
    fn scheme(&self) -> Scheme {
        Scheme::Rpm
    }

    fn normalize<'a>(&self, name: &'a str) -> &'a str {
        match name.rsplit_once('.') {
            Some((bare, architecture))
                if ["noarch", &self.architecture].contains(&architecture) =>
            {
                bare
            }
            _ => name,
        }
    }

    fn installed(&self) -> Result<Inventory> {
        self.query(&["--all"])
    }

    fn installed_among(&self, names: &[&str]) -> Result<Inventory> {
        if names.is_empty() {
            Ok(Inventory::new())
        } else {
            self.query(names)
        }
    }

    fn cache(&self) -> (&'static [&'static str], &'static str) {
        (
            &[
                "/var/cache/dnf",
                "/var/cache/libdnf5",
                "/var/lib/qubes/updates/rpm",
            ],
            ".rpm",
        )
    }

    fn inspect(&self, file: &Path) -> Result<(String, String)> {
        let found = newest(self.query(&["--nomanifest", "--package", &file.to_string_lossy()])?);
        found
            .into_iter()
            .next()
            .with_context(|| format!("{} is not an rpm package", file.display()))
    }

    fn refresh(&self, options: &Options) -> Result<()> {
        match self.in_dom0 {
            true => self
                .list(&["--clean", "--upgrades"], &[], options)
                .map(drop),
            false => self
                .remote("makecache", options)
                .args(["--refresh"])
                .transact(&mut |_| true),
        }
    }

    fn candidates(&self, names: &[&str], options: &Options) -> Result<BTreeMap<String, String>> {
        self.list(&["--available"], names, options).map(newest)
    }

    fn available(&self, names: &[&str], options: &Options) -> Result<Inventory> {
        self.list(&["--available", "--showduplicates"], names, options)
    }

    fn upgrades(&self, options: &Options) -> Result<Upgrades> {
        let arguments: &[&str] = if options.security {
            &["--upgrades", "--security"]
        } else {
            &["--upgrades"]
        };
        let mut pending = newest(self.list(arguments, &[], options)?);
        // Unlike dnf 4, dnf 5 lists upgrades that its locks forbid.
        let locks = Vec::from_iter(locked_in_dnf5().iter().map(|lock| WildMatch::new(lock)));
        let is_locked = |name: &String| locks.iter().any(|lock| lock.matches(name));
        let kept_back = pending.extract_if(.., |name, _| is_locked(name));
        let kept_back = kept_back.map(|(name, _)| name).collect();
        Ok(Upgrades { pending, kept_back })
    }

    fn install(&self, action: Action, targets: &[Target], options: &Options) -> Result<()> {
        let command = match action {
            Action::Install => self
                .transaction("install", options)
                .args(["--best", "--allowerasing"]),
            Action::Downgrade => self.transaction("downgrade", options),
            Action::Reinstall => self.transaction("reinstall", options),
        };
        if self.in_dom0 && targets.iter().any(|target| target.file.is_some()) {
            bail!("qubes-dom0-update installs from repositories only, not from files");
        }
        command
            .args(targets.iter().map(specification))
            .transact(&mut |_| true)
    }

    fn remove(&self, targets: &[Target], _purge: bool, options: &Options) -> Result<()> {
        Invocation::new("dnf", ["remove", "-y"])
            .args(
                options
                    .setopt
                    .iter()
                    .map(|option| format!("--setopt={option}")),
            )
            .args(targets.iter().map(specification))
            .failing_on(FAILED_TRANSACTION)
            .transact(&mut |_| true)
    }

    fn upgrade(&self, only: &[&str], options: &Options, progress: Progress) -> Result<()> {
        let action = if options.minimal {
            "upgrade-minimal"
        } else {
            "upgrade"
        };
        let mut meter = Meter::default();
        self.transaction(action, options)
            .flag("--security", options.security)
            .args(only)
            .transact(&mut |line| {
                if let Some(percent) = meter.read(line) {
                    progress(percent);
                }
                true
            })
    }

    fn unneeded(&self) -> Result<Vec<String>> {
        let query = [
            "repoquery",
            "--quiet",
            "--disablerepo=*",
            "--unneeded",
            "--queryformat=%{name}.%{arch}\\n",
        ];
        let listing = Invocation::new("dnf", query).read()?;
        Ok(listing
            .split_whitespace()
            .map(|name| self.normalize(name).to_owned())
            .collect())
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

    fn set_held(&self, name: &str, held: bool) -> Result<()> {
        Invocation::new(
            "dnf",
            ["versionlock", if held { "add" } else { "delete" }, name],
        )
        .read()
        .map(drop)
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
fn specification(target: &Target) -> String {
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

/// Follows the counters in dnf's output.
#[derive(Default)]
struct Meter {
    installing: bool,
}

impl Meter {
    /// Steps of dnf 4 whose counters are not the transaction's.
    const COUNTED_APART: [&str; 3] = ["Preparing", "Verifying", "Running scriptlet"];

    fn read(&mut self, line: &str) -> Option<f64> {
        let line = line.trim();
        self.installing |= line == "Running transaction";
        let counter = if let Some(rest) = line.strip_prefix(['[', '(']) {
            // dnf 5 always, and dnf 4 while it downloads.
            rest.split([']', ')']).next()?
        } else if self.installing
            && !Self::COUNTED_APART
                .iter()
                .any(|step| line.starts_with(step))
        {
            line.rsplit(' ').next()?
        } else {
            return None;
        };
        let (done, total) = counter.split_once('/')?;
        let (done, total): (u32, u32) = (done.trim().parse().ok()?, total.trim().parse().ok()?);
        let percent = 100.0 * f64::from(done.min(total)) / f64::from(total.max(1));
        Some(match self.installing {
            true => 100.0 * DOWNLOAD_SHARE + percent * (1.0 - DOWNLOAD_SHARE),
            false => percent * DOWNLOAD_SHARE,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn percentages(output: &str) -> Vec<f64> {
        let mut meter = Meter::default();
        output.lines().filter_map(|line| meter.read(line)).collect()
    }

    #[test]
    fn progress_of_dnf4() {
        let output = "(1/2): a-2-1.noarch.rpm  1 MB/s | 6 kB 00:00\nRunning transaction check\nRunning transaction\n  \
                      Preparing  :     1/1 \n  Running scriptlet: a-2-1.noarch  1/1 \n  Upgrading  : a-2-1.noarch   1/2 \n  \
                      Cleanup : a-1-1.noarch  2/2 \n  Verifying  : a-2-1.noarch  1/2 \n";
        assert_eq!(percentages(output), [20.0, 70.0, 100.0]);
    }

    #[test]
    fn progress_of_dnf5() {
        let output = "[ 5/10] a-0:2-1.noarch  100% | 1 MiB/s | 6 KiB | 00m00s\nRunning transaction\n\
                      [2/4] Prepare transaction  100% | 9 B/s | 2 B | 00m00s\n";
        assert_eq!(percentages(output), [20.0, 70.0]);
    }

    #[test]
    fn listings_may_wrap_and_hold_other_text() {
        let dnf = Dnf {
            architecture: "x86_64".into(),
            in_dom0: true,
        };
        let listing = "Using sys-firewall as UpdateVM\nAvailable Upgrades\na-long-name.noarch\n   2:1.0~rc1-1.fc41  updates\n\
                       glibc.i686 2.40-3 updates\nglibc.src 2.40-3 source\n--evil.noarch 1-1 x\nbell.noarch 1-1\x07 x\n";
        let found = Vec::from_iter(newest(dnf.parse_listing(listing)));
        let expected = [
            ("a-long-name", "2:1.0~rc1-1.fc41"),
            ("glibc.i686", "2.40-3"),
        ];
        assert_eq!(
            found,
            expected.map(|(name, version)| (name.to_owned(), version.to_owned()))
        );
    }
}
