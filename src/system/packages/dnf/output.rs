//! Reading what dnf prints.

use crate::system::packages::{PackageInventory, Scheme, sorted};

/// As rpm names it.
pub const NATIVE: &str = std::env::consts::ARCH;
pub const ARCHITECTURES: &[&str] = &["noarch", "x86_64", "i686", "i386", "aarch64", "ppc64le"];
/// The part of an upgrade's progress that downloading stands for.
const DOWNLOAD_SHARE: f64 = 0.4;

/// Finds each `NAME.ARCH VERSION-RELEASE`, which dnf may wrap over lines. In dom0 this text
/// comes from the update qube, so only words made of a package name's characters are taken.
pub fn parse_listing(untrusted_listing: &str) -> PackageInventory {
    let plain = |word: &str| {
        word.starts_with(|c: char| c.is_ascii_alphanumeric())
            && word
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || b"._+-:~^".contains(&byte))
    };
    let untrusted_words: Vec<&str> = untrusted_listing.split_whitespace().collect();
    let mut found = PackageInventory::new();
    for &[package, version] in untrusted_words.array_windows() {
        if let Some((name, architecture)) = package.rsplit_once('.')
            && ARCHITECTURES.contains(&architecture)
            && plain(name)
            && plain(version)
            && version.contains('-')
        {
            let (name, version) = entry(name, architecture, version);
            found.entry(name).or_default().push(version);
        }
    }
    sorted(found, Scheme::Rpm)
}

/// A foreign package goes by `name.architecture`, and epoch 0 is left out.
pub fn entry(name: &str, architecture: &str, version: &str) -> (String, String) {
    let native = ["noarch", NATIVE].contains(&architecture);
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

/// The ID in dnf's complaint about a repository that it could not fetch.
pub fn unreachable_repository(said: &str) -> Option<&str> {
    let complaints = said
        .lines()
        .filter(|line| line.contains("Failed to download metadata"));
    complaints.rev().find_map(|line| {
        let (_, rest) = line.split_once(" for repo")?;
        rest.split(['\'', '"']).nth(1)
    })
}

/// Collects the packages that a transaction's table lists as skipped.
#[derive(Default)]
pub struct SkippedPackages {
    is_inside: bool,
    pub names: Vec<String>,
}

impl SkippedPackages {
    pub fn read(&mut self, line: &str) {
        if !line.starts_with(' ') && !line.starts_with("(add '") {
            self.is_inside = line.starts_with("Skipping packages with ");
        } else if self.is_inside
            && !line.starts_with("  ")
            && let Some(name) = line.strip_prefix(' ').and_then(|row| row.split(' ').next())
        {
            // dnf 4 moves the rest of a row with a long name to the next line.
            let architecture = line.split_whitespace().nth(1).unwrap_or(NATIVE);
            let (name, _) = entry(name, architecture, "");
            if !self.names.contains(&name) {
                self.names.push(name);
            }
        }
    }
}

/// Follows the counters in dnf's output.
#[derive(Default)]
pub struct DnfMeter {
    installing: bool,
}

impl DnfMeter {
    /// Steps of dnf 4 whose counters are not the transaction's.
    const COUNTED_APART: [&str; 3] = ["Preparing", "Verifying", "Running scriptlet"];

    pub fn read(&mut self, line: &str) -> Option<f64> {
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
    use crate::system::packages::newest;

    fn percentages(output: &str) -> Vec<f64> {
        let mut meter = DnfMeter::default();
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
        let listing = "Using sys-firewall as UpdateVM\nAvailable Upgrades\na-long-name.noarch\n   2:1.0~rc1-1.fc41  updates\n\
                       glibc.i686 2.40-3 updates\nglibc.src 2.40-3 source\n--evil.noarch 1-1 x\nbell.noarch 1-1\x07 x\n";
        let found = Vec::from_iter(newest(parse_listing(listing)));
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
