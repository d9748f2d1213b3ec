//! Firewall rules, which are stored and normalised but filter nothing.

use std::collections::BTreeMap;
use std::net::IpAddr;

use super::call::{Call, Refusal, Reply, done, lines, require};
use super::model::{DOM0, Model};

/// The order in which qubesd prints a rule's keys.
const KEYS: [&str; 9] = [
    "action",
    "dsthost",
    "dst4",
    "dst6",
    "proto",
    "dstports",
    "icmptype",
    "specialtarget",
    "expire",
];

pub fn answer(model: &mut Model, call: &Call, action: &str) -> Reply {
    require(call.qube != DOM0 && call.argument.is_empty())?;
    let rules = &mut model.qube_mut(&call.qube)?.firewall;
    match action {
        "Get" => call
            .no_payload()
            .and_then(|()| lines(rules.iter().filter(|rule| !has_expired(rule)))),
        "Reload" => call.no_payload().and_then(|()| done()),
        "Set" if call.payload.is_ascii() => {
            *rules = call
                .payload
                .lines()
                .map(normalise)
                .collect::<Option<_>>()
                .ok_or(Refusal::Silence)?;
            done()
        }
        _ => Err(Refusal::Silence),
    }
}

fn has_expired(rule: &str) -> bool {
    let expiry = rule
        .split(' ')
        .find_map(|word| word.strip_prefix("expire=")?.parse::<i64>().ok());
    expiry.is_some_and(|expiry| expiry < jiff::Timestamp::now().as_second())
}

pub fn normalise(line: &str) -> Option<String> {
    let (options, comment) = match line.split_once("comment=") {
        Some((_, comment)) if comment.contains('=') => return None,
        Some((options, comment)) => (options, Some(format!("comment={comment}"))),
        None => (line, None),
    };
    let mut rule = BTreeMap::new();
    for option in options.trim().split(' ') {
        let (key, value) = option.split_once('=')?;
        let (key, value) = normalise_option(key, value)?;
        rule.insert(key, value);
    }
    let protocol = rule.get("proto").map(String::as_str);
    let is_valid = rule.contains_key("action")
        && (!rule.contains_key("dstports") || matches!(protocol, Some("tcp" | "udp")))
        && (!rule.contains_key("icmptype") || protocol == Some("icmp"));
    let words = KEYS
        .iter()
        .filter_map(|key| Some(format!("{key}={}", rule.get(key)?)));
    is_valid.then(|| words.chain(comment).collect::<Vec<_>>().join(" "))
}

fn normalise_option<'a>(key: &'a str, value: &str) -> Option<(&'a str, String)> {
    let value = match (key, value) {
        ("action", "accept" | "drop")
        | ("proto", "tcp" | "udp" | "icmp")
        | ("specialtarget", "dns") => value.to_owned(),
        ("icmptype", _) => value.parse::<u8>().ok()?.to_string(),
        ("expire", _) => value.parse::<u64>().ok()?.to_string(),
        ("dstports", _) => {
            let (first, last) = value.split_once('-').unwrap_or((value, value));
            let (first, last) = (first.parse::<u16>().ok()?, last.parse::<u16>().ok()?);
            (first <= last).then(|| format!("{first}-{last}"))?
        }
        ("dsthost" | "dst4" | "dst6", _) => return normalise_destination(value),
        _ => return None,
    };
    Some((key, value))
}

fn normalise_destination(value: &str) -> Option<(&'static str, String)> {
    let (address, prefix) = value
        .split_once('/')
        .map_or((value, None), |(address, prefix)| (address, Some(prefix)));
    let (key, bits) = match address.parse() {
        Ok(IpAddr::V4(_)) => ("dst4", 32),
        Ok(IpAddr::V6(_)) => ("dst6", 128),
        Err(_) => {
            let is_host_name = !value.is_empty()
                && value
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || "-._".contains(c));
            return is_host_name.then(|| ("dsthost", value.to_owned()));
        }
    };
    let prefix = prefix.map_or(Some(bits), |prefix| {
        prefix.parse::<u8>().ok().filter(|&prefix| prefix <= bits)
    })?;
    Some((key, format!("{address}/{prefix}")))
}
