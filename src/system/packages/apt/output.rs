//! Reading what apt prints.

use std::collections::BTreeMap;

use crate::system::packages::Upgrades;

/// The part of an upgrade's progress that downloading stands for.
const DOWNLOAD_SHARE: f64 = 0.4;

/// One package in the output of `apt-cache policy`.
#[derive(Debug, Default, PartialEq)]
pub struct AptPolicy {
    pub candidate: Option<String>,
    pub versions: Vec<String>,
}

/// Reads `dlstatus:ITEM:PERCENT:TEXT` and `pmstatus:PACKAGE[:ARCHITECTURE]:PERCENT:TEXT`.
pub fn parse_status(line: &str) -> Option<f64> {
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

pub fn parse_policies(listing: &str) -> BTreeMap<String, AptPolicy> {
    let mut policies: Vec<(String, AptPolicy)> = Vec::new();
    for line in listing.lines() {
        if let Some(name) = line.strip_suffix(':').filter(|name| !name.contains(' ')) {
            policies.push((name.to_owned(), AptPolicy::default()));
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

pub fn parse_simulation(simulation: &str) -> Upgrades {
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
            AptPolicy {
                candidate: Some("1.6".into()),
                versions: vec!["1.6".into(), "1.5".into()]
            }
        );
        assert_eq!(policies["awk"], AptPolicy::default());
    }
}
