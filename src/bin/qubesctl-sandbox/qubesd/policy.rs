//! A subset of qrexec's policy: no `!include`, no `@dispvm`, and `ask` is a refusal.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use super::model::{DOM0, Model, Qube};
use crate::release::Release;

/// Where an allowed call goes.
pub struct Grant {
    pub target: String,
    pub user: Option<String>,
    pub autostart: bool,
}

struct Rule {
    service: String,
    argument: String,
    source: String,
    target: String,
    allows: bool,
    options: BTreeMap<String, String>,
}

/// The first matching rule decides. One bad file name or line anywhere denies every call.
pub fn decide(
    model: &Model,
    dom0_root: &Path,
    source: &str,
    target: &str,
    call: &str,
) -> Option<Grant> {
    let (service, argument) = call.split_once('+').unwrap_or((call, ""));
    let source = model.qubes.get(source)?;
    let target = model
        .qubes
        .get(if target == "@adminvm" { DOM0 } else { target });
    let rule = load(dom0_root, model.release)?.into_iter().find(|rule| {
        [service, "*"].contains(&rule.service.as_str())
            && (rule.argument == "*" || rule.argument.strip_prefix('+') == Some(argument))
            && names(&rule.source, source)
            && target.map_or(
                ["@default", "@anyvm", "*"].contains(&rule.target.as_str()),
                |target| names(&rule.target, target),
            )
    });
    let Rule { mut options, .. } = rule.filter(|rule| rule.allows)?;
    let target = options
        .remove("target")
        .or(target.map(|target| target.name.clone()))?;
    Some(Grant {
        target: if target == "@adminvm" {
            DOM0.into()
        } else {
            target
        },
        user: options.remove("user"),
        autostart: options
            .remove("autostart")
            .is_none_or(|value| value != "no"),
    })
}

fn names(token: &str, qube: &Qube) -> bool {
    match token.split_once(':') {
        Some(("@tag", tag)) => qube.tags.contains(tag),
        Some(("@type", class)) => qube.class.name() == class,
        _ => {
            token == "*"
                || token == qube.name
                || token
                    == if qube.name == DOM0 {
                        "@adminvm"
                    } else {
                        "@anyvm"
                    }
        }
    }
}

fn load(dom0_root: &Path, release: Release) -> Option<Vec<Rule>> {
    let directories: &[&str] = release.pick(
        &["etc/qubes/policy.d"],
        &["etc/qubes/policy.d", "run/qubes/policy.d"],
    );
    let entries = directories
        .iter()
        .flat_map(|directory| fs::read_dir(dom0_root.join(directory)))
        .flatten()
        .flatten();
    let files: BTreeMap<String, PathBuf> = entries
        .map(|entry| (entry.file_name().to_string_lossy().into(), entry.path()))
        .collect();
    let mut rules = Vec::new();
    for (name, path) in files
        .iter()
        .filter(|(name, _)| name.ends_with(".policy") && !name.starts_with('.'))
    {
        if !name
            .chars()
            .all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || "_.-".contains(c))
        {
            return None;
        }
        let text = fs::read_to_string(path).ok()?;
        for line in text
            .lines()
            .map(str::trim)
            .filter(|line| !line.is_empty() && !line.starts_with(['#', '!']))
        {
            rules.push(parse(line)?);
        }
    }
    Some(rules)
}

fn parse(line: &str) -> Option<Rule> {
    let words: Vec<&str> = line.split_whitespace().collect();
    let [
        service,
        argument,
        source,
        target,
        action @ ("allow" | "deny" | "ask"),
        ref options @ ..,
    ] = words[..]
    else {
        return None;
    };
    let options = options.iter().map(|option| {
        option
            .split_once('=')
            .map(|(key, value)| (key.into(), value.into()))
    });
    let options: BTreeMap<String, String> = options.collect::<Option<_>>()?;
    let is_known = |key: &String| {
        ["user", "target", "default_target", "autostart", "notify"].contains(&key.as_str())
    };
    ((argument == "*" || argument.starts_with('+')) && options.keys().all(is_known)).then(|| Rule {
        service: service.into(),
        argument: argument.into(),
        source: source.into(),
        target: target.into(),
        allows: action == "allow",
        options,
    })
}
