//! Firewall rules, in one spelling so that they can be compared.

use std::net::IpAddr;

use anyhow::{Context, Result, bail, ensure};

use super::{Admin, AdminError};
use crate::system::Permit;

/// The fields of a rule, in the order that `qvm-firewall` writes them.
const FIELDS: [&str; 7] = [
    "action",
    "proto",
    "dsthost",
    "dstports",
    "icmptype",
    "specialtarget",
    "expire",
];

/// What no rule at all means, too.
pub const DROP_ALL: &str = "action=drop";
/// An earlier time, in 2001, is a duration that lacks its `+`. A later one is in milliseconds.
const EXPIRIES: std::ops::Range<i64> = 1_000_000_000..100_000_000_000;

impl Admin {
    /// The qube's rules, spelt as [`normal_rule`] spells them.
    pub fn firewall(&self, qube: &str) -> Result<Vec<String>, AdminError> {
        let mut rules = self.names(qube, "admin.vm.firewall.Get", "")?;
        // Later versions of qubesd refuse to be given no rule.
        rules.extend(rules.is_empty().then(|| DROP_ALL.to_owned()));
        Ok(rules
            .into_iter()
            .map(|rule| normal_rule(&rule).unwrap_or(rule))
            .collect())
    }

    /// Replaces all of the qube's rules with at least one.
    pub fn set_firewall(
        &self,
        permit: Permit,
        qube: &str,
        rules: &[String],
    ) -> Result<(), AdminError> {
        let lines: String = rules.iter().map(|rule| format!("{rule}\n")).collect();
        self.call(permit, qube, "admin.vm.firewall.Set", "", lines)
            .map(drop)
    }
}

/// Checks a rule, since qubesd refuses a bad one without a word, and gives it its one spelling.
pub fn normal_rule(rule: &str) -> Result<String> {
    // A line break would start another rule.
    ensure!(
        rule.bytes().all(|byte| (b' '..=b'~').contains(&byte)),
        "a rule is one line of printable ASCII"
    );
    let (words, comment) = rule.split_once("comment=").unwrap_or((rule, ""));
    ensure!(
        !comment.contains('='),
        "the comment comes last, and cannot hold '='"
    );

    let mut given = [None; FIELDS.len()];
    for word in words.split_whitespace() {
        let (key, value) = word
            .split_once('=')
            .with_context(|| format!("'{word}' is not of the form key=value"))?;
        let key = if matches!(key, "dst4" | "dst6") {
            "dsthost"
        } else {
            key
        };
        let position = FIELDS.iter().position(|&field| field == key);
        let position = position.with_context(|| format!("'{key}' is not a field of a rule"))?;
        // A list item that lacks its dash joins the rule before it.
        ensure!(
            given[position].replace(value).is_none(),
            "{key} is given twice; write each rule as an item of its own"
        );
    }
    let [action, proto, ..] = given;
    ensure!(action.is_some(), "missing action=");

    let mut normal = Vec::new();
    for (key, value) in FIELDS.into_iter().zip(given) {
        if let Some(value) = value {
            normal.extend(normal_field(key, value, proto)?);
        }
    }
    if !comment.is_empty() {
        normal.push(format!("comment={comment}"));
    }
    Ok(normal.join(" "))
}

/// qubesd forgets such a rule at once.
pub fn has_expired(normal_rule: &str) -> bool {
    let expiry =
        super::reply::field(normal_rule, "expire").and_then(|seconds| seconds.parse::<i64>().ok());
    expiry.is_some_and(|expiry| expiry < jiff::Timestamp::now().as_second())
}

fn normal_field(key: &str, value: &str, proto: Option<&str>) -> Result<Option<String>> {
    let one_of = |choices: &[&str]| {
        ensure!(
            choices.contains(&value),
            "{key} must be {}, not '{value}'",
            choices.join(" or ")
        );
        Ok(value.to_owned())
    };
    let value = match key {
        "action" => one_of(&["accept", "drop"])?,
        "proto" => one_of(&["tcp", "udp", "icmp"])?,
        "specialtarget" => one_of(&["dns"])?,
        "dsthost" => return destination(value),
        "dstports" => {
            ensure!(
                matches!(proto, Some("tcp" | "udp")),
                "dstports valid only for 'tcp' and 'udp' protocols"
            );
            let (first, last) = value.split_once('-').unwrap_or((value, value));
            match (first.parse::<u16>(), last.parse::<u16>()) {
                (Ok(first), Ok(last)) if first <= last => format!("{first}-{last}"),
                _ => bail!("'{value}' is not a port or a range of ports"),
            }
        }
        "icmptype" => {
            ensure!(
                proto == Some("icmp"),
                "icmptype valid only for 'icmp' protocol"
            );
            value
                .parse::<u8>()
                .ok()
                .context("icmptype must be from 0 to 255")?
                .to_string()
        }
        _ => expiry(value)?.to_string(),
    };
    Ok(Some(format!("{key}={value}")))
}

/// As in `qvm-firewall`, `+600` is in ten minutes.
fn expiry(value: &str) -> Result<i64> {
    let time = match value.strip_prefix('+') {
        Some(delay) => delay
            .parse::<u32>()
            .ok()
            .map(|delay| jiff::Timestamp::now().as_second() + i64::from(delay)),
        None => value.parse().ok().filter(|time| EXPIRIES.contains(time)),
    };
    time.context("expire must be +SECONDS from now, or a time in seconds since 1970")
}

fn destination(value: &str) -> Result<Option<String>> {
    let (host, prefix) = value
        .split_once('/')
        .map_or((value, None), |(host, prefix)| (host, Some(prefix)));
    let (key, bits) = match host.parse() {
        Ok(IpAddr::V4(_)) => ("dst4", 32),
        Ok(IpAddr::V6(_)) => ("dst6", 128),
        Err(_) => {
            let allowed = |byte: u8| {
                byte.is_ascii_lowercase() || byte.is_ascii_digit() || b"-._".contains(&byte)
            };
            ensure!(
                !value.is_empty() && value.bytes().all(allowed),
                "'{value}' is not an address or a lower-case host name"
            );
            return Ok(Some(format!("dsthost={value}")));
        }
    };
    match prefix.map_or(Ok(bits), str::parse::<u8>) {
        // As in `qvm-firewall`, /0 is every destination of both address families.
        Ok(0) => Ok(None),
        Ok(prefix) if prefix <= bits => Ok(Some(format!("{key}={host}/{prefix}"))),
        _ => bail!("the netmask in '{value}' must be from 0 to {bits}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_rule_agree() {
        for (written, normal) in [
            (
                "dstports=443  dsthost=example.com proto=tcp action=accept",
                "action=accept proto=tcp dsthost=example.com dstports=443-443",
            ),
            (
                "action=accept dsthost=192.0.2.1",
                "action=accept dst4=192.0.2.1/32",
            ),
            ("action=drop dst4=fd00::1", "action=drop dst6=fd00::1/128"),
            (
                "action=drop dst4=0.0.0.0/0 comment=the  rest",
                "action=drop comment=the  rest",
            ),
        ] {
            assert_eq!(normal_rule(written).unwrap(), normal);
            assert_eq!(normal_rule(normal).unwrap(), normal);
        }
    }

    #[test]
    fn a_bad_rule_is_explained() {
        for (rule, why) in [
            ("", "missing action="),
            ("accept", "key=value"),
            ("action=reject", "accept or drop"),
            ("action=drop comment=x\naction=accept", "one line"),
            ("action=accept comment=x proto=tcp", "comes last"),
            ("action=accept dstports=80", "only for 'tcp'"),
            ("action=accept proto=tcp dstports=90-80", "range"),
            ("action=accept dst4=10.0.0.0/33", "netmask"),
            ("action=accept dsthost=a/8", "host name"),
            ("action=accept port=1", "not a field"),
            ("action=accept expire=600", "+SECONDS"),
            ("action=accept expire=1900000000000", "+SECONDS"),
            ("action=drop dsthost=a.org action=accept", "given twice"),
            ("action=drop dst4=192.0.2.1 dsthost=a.org", "given twice"),
            ("action=accept expire=+-5", "+SECONDS"),
        ] {
            assert!(
                normal_rule(rule).unwrap_err().to_string().contains(why),
                "{rule}"
            );
        }
    }

    #[test]
    fn only_a_past_expiry_counts() {
        assert!(has_expired("action=accept expire=1"));
        assert!(!has_expired("action=accept expire=41024448000") && !has_expired("action=accept"));
    }
}
