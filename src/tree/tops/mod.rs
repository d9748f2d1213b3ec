//! Which SLS apply, and in which order.

mod cache;
pub mod drop_ins;
mod file;
mod gather;
mod index;
mod source;

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::{Context, Result};

use super::{Config, Files, warn_once};
use crate::data::Value;
use crate::render::Environment;
pub use cache::TopCache;
pub use file::{TopEntry, TopFile};
pub use gather::{drop_in_request, reads_drop_ins};
pub use index::TopIndex;
pub use source::TopSource;

#[derive(Clone, Debug, Default)]
pub struct TopRequest {
    /// Only this environment.
    pub saltenv: Option<String>,
    /// Another file than `top.sls`, as for `state.top`.
    pub top_file: Option<String>,
}

/// An SLS that a top entry gives to this machine.
#[derive(Clone, Debug)]
pub struct TopMatch {
    pub saltenv: String,
    /// As written: it may be a glob.
    pub sls: String,
    /// The file and line of the entry's target.
    pub origin: String,
    pub source: Arc<[u8]>,
    pub line: Option<u32>,
    pub target: String,
    pub matcher: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TopKind {
    States,
    Pillar,
}

/// The top files of a tree, rendered for one machine.
pub struct Top {
    kind: TopKind,
    /// The environments that there are, in the order in which they apply.
    order: Vec<String>,
    only_saltenv: Option<String>,
    /// Every `top.sls` with its includes, then the drop-ins.
    parts: Vec<Part>,
}

struct Part {
    file: Arc<TopFile>,
    /// The sections that do not count, each with the reason.
    ignored: Vec<(String, String)>,
}

impl Part {
    fn reason_to_ignore(&self, entry: &TopEntry) -> Option<&str> {
        let mut ignored = self.ignored.iter();
        let (_, reason) = ignored.find(|(section, _)| *section == entry.saltenv)?;
        Some(reason)
    }
}

/// In the order in which they apply, each SLS once.
pub fn matches(
    machine: &dyn Environment,
    files: &dyn Files,
    config: &Config,
    request: &TopRequest,
) -> Result<Vec<TopMatch>> {
    let top = Top::read(TopKind::States, machine, files, config, request)?;
    top.warn_of_ignored_sections();
    top.matches(machine)
}

impl Top {
    /// The entries that count, in the order in which they apply.
    pub fn entries(&self) -> Vec<&TopEntry> {
        let is_asked_for = |entry: &TopEntry| {
            let only = self.only_saltenv.as_ref();
            only.is_none_or(|only| *only == entry.saltenv)
        };
        let mut entries: Vec<_> = self
            .all_entries()
            .filter_map(|(entry, ignored)| ignored.is_none().then_some(entry))
            .filter(|entry| is_asked_for(entry))
            .collect();
        entries.sort_by_key(|entry| {
            let order = (self.kind == TopKind::Pillar).then_some(entry.order);
            (self.rank(&entry.saltenv), order)
        });
        entries
    }

    /// The entries in sections that do not count, each with the reason.
    pub fn ignored_entries(&self) -> impl Iterator<Item = (&TopEntry, &str)> {
        let entries = self.all_entries();
        entries.filter_map(|(entry, ignored)| Some((entry, ignored?)))
    }

    fn all_entries(&self) -> impl Iterator<Item = (&TopEntry, Option<&str>)> {
        self.parts.iter().flat_map(|part| {
            let entries = part.file.entries.iter();
            entries.map(|entry| (entry, part.reason_to_ignore(entry)))
        })
    }

    fn warn_of_ignored_sections(&self) {
        for part in &self.parts {
            for (section, reason) in &part.ignored {
                let origin = &part.file.origin;
                warn_once(format!(
                    "{origin}: the '{section}:' section is ignored: {reason}"
                ));
            }
        }
    }

    fn rank(&self, saltenv: &str) -> usize {
        let place = self.order.iter().position(|name| name == saltenv);
        place.unwrap_or(self.order.len())
    }

    /// In the order in which they apply, each SLS once.
    pub fn matches(&self, machine: &dyn Environment) -> Result<Vec<TopMatch>> {
        let applies = |entry: &TopEntry| entry.rule.matches(machine);
        self.matches_by(&applies)
    }

    /// Like [`Top::matches`], with another judge of each entry.
    pub fn matches_by(&self, applies: &dyn Fn(&TopEntry) -> Result<bool>) -> Result<Vec<TopMatch>> {
        let mut found = Vec::new();
        for entry in self.entries() {
            self.collect(entry, applies, &mut found)?;
        }
        found.sort_by_key(|found| self.rank(&found.saltenv));
        let mut seen = HashSet::new();
        found.retain(|found| seen.insert((found.saltenv.clone(), found.sls.clone())));
        Ok(found)
    }

    fn collect(
        &self,
        entry: &TopEntry,
        applies: &dyn Fn(&TopEntry) -> Result<bool>,
        found: &mut Vec<TopMatch>,
    ) -> Result<()> {
        let cannot_match = || format!("{}: cannot match '{}'", entry.place(), entry.target);
        if !applies(entry).with_context(cannot_match)? {
            return Ok(());
        }
        for item in &entry.items {
            match item {
                file::TopItem::Sls(sls) => found.push(entry.giving(&entry.saltenv, sls)),
                _ if self.kind == TopKind::Pillar => {}
                // Loading it fails if there is no such environment.
                file::TopItem::Foreign { saltenv, sls } => found.push(entry.giving(saltenv, sls)),
                file::TopItem::Subfilter(inner) => self.collect(inner, applies, found)?,
            }
        }
        Ok(())
    }
}

/// `env_order`, then `base`, `user` and the rest as configured.
pub fn environment_order(files: &dyn Files, config: &Config) -> Vec<String> {
    let preferred = config.list("env_order").iter().map(Value::to_string);
    let preferred: Vec<_> = preferred.chain(["base".into(), "user".into()]).collect();
    let mut environments = files.environments();
    environments.sort_by_key(|name| {
        let place = preferred.iter().position(|preferred| preferred == name);
        place.unwrap_or(preferred.len())
    });
    environments
}
