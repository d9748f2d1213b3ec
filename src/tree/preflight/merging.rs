//! Where our merge of the tops gives another result than the original's.

use std::collections::HashMap;

use anyhow::Result;

use super::PreflightFinding;
use crate::data::Map;
use crate::tree::matchers::{self, TargetRule};
use crate::tree::tops::{self, TopEntry, TopFile, TopKind, TopSource};
use crate::tree::{Config, Files, Roots};

/// Nothing is rendered, so the entries of a top that has Jinja are not seen.
pub fn differences(kind: TopKind, config: &Config) -> Result<Vec<PreflightFinding>> {
    let roots = Roots::of_kind(kind, config);
    let reads_drop_ins = tops::reads_drop_ins(&roots, config)?;
    if !reads_drop_ins && !config.is_qubes() {
        return Ok(Vec::new());
    }
    let nodegroups = matchers::nodegroups(&config.opts);
    let directory = tops::drop_ins::directory_name(config);
    let mut drop_ins = Vec::new();
    if reads_drop_ins {
        drop_ins = TopSource::read_drop_ins(&roots, config, &directory)?;
    }
    let parsed: Vec<_> = drop_ins
        .iter()
        .flat_map(|top| top.parse_plain(&nodegroups))
        .collect();
    let mut findings = borrowed_matchers(&parsed, &nodegroups);
    if kind == TopKind::States {
        drop_ins.extend(TopSource::read(&roots, "base", "top.sls")?);
        findings.extend(shadowed_user_top(&roots, &drop_ins, &nodegroups)?);
    }
    Ok(findings)
}

fn shadowed_user_top(
    roots: &dyn Files,
    others: &[TopSource],
    nodegroups: &Map,
) -> Result<Option<PreflightFinding>> {
    let Some(other) = others.iter().find(|top| top.has_section("user")) else {
        return Ok(None);
    };
    let user_top = TopSource::read(roots, "user", "top.sls")?;
    let Some(user_top) = user_top.filter(|top| top.has_section("user")) else {
        return Ok(None);
    };
    let names = match user_top.parse_plain(nodegroups) {
        Some(file) => sls_of(file.entries.iter().filter(|entry| entry.saltenv == "user")),
        None => "its SLS".to_owned(),
    };
    if names.is_empty() {
        return Ok(None);
    }
    Ok(Some(PreflightFinding::warning(format!(
        "{} applies {names}, which the original would drop because {} has a 'user:' section too; \
         keep the entries for 'user' in one of the two",
        user_top.origin(),
        other.origin()
    ))))
}

/// The original gives all drop-in entries with one target text the `match:` of any one of them.
fn borrowed_matchers(drop_ins: &[TopFile], nodegroups: &Map) -> Vec<PreflightFinding> {
    let entries = || drop_ins.iter().flat_map(|file| &file.entries);
    let mut lenders: HashMap<_, Vec<&TopEntry>> = HashMap::new();
    for entry in entries().filter(|entry| entry.stated_matcher.is_some()) {
        let known = lenders.entry((&entry.saltenv, &entry.target)).or_default();
        if known.iter().all(|other| other.matcher() != entry.matcher()) {
            known.push(entry);
        }
    }
    let judge = |entry: &TopEntry| {
        let makes_a_difference = |lender: &&&TopEntry| {
            let borrowed = TargetRule::parse(lender.matcher(), &entry.target, nodegroups);
            borrowed.is_ok_and(|rule| rule != entry.rule)
        };
        let mut lenders = lenders.get(&(&entry.saltenv, &entry.target))?.iter();
        let lender = lenders.find(makes_a_difference)?;
        Some(PreflightFinding::warning(format!(
            "{}: {} applies where '{}' matches as {}, but the original could use the \
             'match: {}' of {}; give both entries the same 'match:'",
            entry.place(),
            sls_of([entry]),
            entry.target,
            entry.matcher(),
            lender.matcher(),
            lender.place()
        )))
    };
    let gives_any = |entry: &&TopEntry| !entry.mentions().is_empty();
    entries().filter(gives_any).filter_map(judge).collect()
}

fn sls_of<'a>(entries: impl IntoIterator<Item = &'a TopEntry>) -> String {
    let mentions = entries.into_iter().flat_map(TopEntry::mentions);
    let names: indexmap::IndexSet<_> = mentions.map(|(_, sls)| format!("'{sls}'")).collect();
    Vec::from_iter(names).join(", ")
}
