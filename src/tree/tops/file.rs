//! One top file, from its rendered data to entries that are ready to match.

use std::sync::Arc;

use anyhow::{Result, bail, ensure};

use super::TopMatch;
use crate::data::{Map, Value};
use crate::render::{SourceError, excerpt};
use crate::tree::matchers::{self, TargetRule};
use crate::tree::warn_once;

#[derive(Debug, Default)]
pub struct TopFile {
    pub origin: String,
    /// SLS names or globs, and the `salt://` directory of drop-ins that `top.get_top` asks for.
    pub includes: Vec<String>,
    /// In file order.
    pub entries: Vec<TopEntry>,
}

/// A target and what it is given.
#[derive(Debug)]
pub struct TopEntry {
    pub saltenv: String,
    pub origin: String,
    pub source: Arc<[u8]>,
    pub line: Option<u32>,
    pub target: String,
    /// What `match:` says, where the entry has one.
    pub stated_matcher: Option<String>,
    pub rule: TargetRule,
    pub(super) items: Vec<TopItem>,
    /// These two are for pillar only.
    pub(super) order: i64,
    pub ignore_missing: bool,
}

#[derive(Debug)]
pub(super) enum TopItem {
    Sls(String),
    /// `- ENVIRONMENT: SLS`
    Foreign {
        saltenv: String,
        sls: String,
    },
    /// Applies where both it and the entry around it match.
    Subfilter(Box<TopEntry>),
}

impl TopEntry {
    pub fn matcher(&self) -> &str {
        self.stated_matcher.as_deref().unwrap_or("compound")
    }

    /// `FILE:LINE`
    pub fn place(&self) -> String {
        place(&self.origin, self.line)
    }

    /// Every SLS name or glob below the target, with its environment.
    pub fn mentions(&self) -> Vec<(&str, &str)> {
        let mut mentions = Vec::new();
        for item in &self.items {
            match item {
                TopItem::Sls(sls) => mentions.push((self.saltenv.as_str(), sls.as_str())),
                TopItem::Foreign { saltenv, sls } => mentions.push((saltenv, sls)),
                TopItem::Subfilter(inner) => mentions.extend(inner.mentions()),
            }
        }
        mentions
    }

    pub fn giving(&self, saltenv: &str, sls: &str) -> TopMatch {
        TopMatch {
            saltenv: saltenv.to_owned(),
            sls: sls.to_owned(),
            origin: self.origin.clone(),
            source: self.source.clone(),
            line: self.line,
            target: self.target.clone(),
            matcher: self.matcher().to_owned(),
        }
    }
}

impl TopMatch {
    /// `FILE:LINE`
    pub fn place(&self) -> String {
        place(&self.origin, self.line)
    }
}

fn place(origin: &str, line: Option<u32>) -> String {
    line.map_or_else(|| origin.to_owned(), |line| format!("{origin}:{line}"))
}

impl TopFile {
    pub(super) fn parse(
        origin: &str,
        source: &Arc<[u8]>,
        data: &Value,
        line_of: &dyn Fn(&[&Value]) -> Option<u32>,
        nodegroups: &Map,
    ) -> Result<Self> {
        let fault = |keys: &[&Value], cause: String| SourceError {
            origin: origin.to_owned(),
            line: line_of(keys),
            cause: format!("Unable to render top file: {cause}"),
            excerpt: line_of(keys)
                .map(|line| excerpt(&String::from_utf8_lossy(source), line))
                .unwrap_or_default(),
        };
        let mut file = Self {
            origin: origin.to_owned(),
            ..Self::default()
        };
        let sections = match data {
            Value::Null => return Ok(file),
            Value::Map(sections) => sections,
            _ => bail!(fault(
                &[],
                "it must start with an environment, such as 'base:'".into()
            )),
        };
        for (section, body) in sections {
            match (section.as_str(), body) {
                (Some("include"), Value::List(names)) => {
                    file.includes = names.iter().map(Value::to_string).collect();
                }
                (Some("include"), _) => bail!(fault(&[section], "'include' must be a list".into())),
                (_, Value::Map(targets)) => {
                    for (target, items) in targets {
                        let reader = EntryReader {
                            saltenv: &section.to_string(),
                            origin,
                            source,
                            line: line_of(&[section, target]),
                            nodegroups,
                        };
                        let at_target = |error| fault(&[section, target], format!("{error:#}"));
                        file.entries
                            .push(reader.read(target, items).map_err(at_target)?);
                    }
                }
                _ => bail!(fault(
                    &[section],
                    format!(
                        "no targets found in '{section}'; the form is ENVIRONMENT: TARGET: [SLS]"
                    )
                )),
            }
        }
        Ok(file)
    }

    /// The environments that it has entries for.
    pub fn sections(&self) -> Vec<&str> {
        let mut sections: Vec<_> = self.entries.iter().map(|entry| &*entry.saltenv).collect();
        sections.dedup();
        sections
    }
}

struct EntryReader<'a> {
    saltenv: &'a str,
    origin: &'a str,
    source: &'a Arc<[u8]>,
    line: Option<u32>,
    nodegroups: &'a Map,
}

impl EntryReader<'_> {
    fn read(&self, target: &Value, items: &Value) -> Result<TopEntry> {
        let Value::List(items) = items else {
            bail!("the SLS for '{target}' are not formed as a list; write each as '- NAME'");
        };
        let mut entry = TopEntry {
            saltenv: self.saltenv.to_owned(),
            origin: self.origin.to_owned(),
            source: self.source.clone(),
            line: self.line,
            target: target.to_string(),
            stated_matcher: None,
            rule: TargetRule::Never(format!(
                "YAML reads the target as {target}, not as text; quote it"
            )),
            items: Vec::new(),
            order: 0,
            ignore_missing: false,
        };
        for item in items {
            match item {
                Value::Str(sls) if !sls.is_empty() => entry.items.push(TopItem::Sls(sls.clone())),
                Value::Map(settings) => {
                    for (name, value) in settings {
                        self.apply_setting(&mut entry, &name.to_string(), value)?;
                    }
                }
                _ => bail!("'{item}' under '{target}' is not the name of an SLS"),
            }
        }
        if let Some(target) = target.as_str() {
            // Web pages and word processors put them in, and to YAML they are part of the name.
            if target.starts_with(['‘', '’', '“', '”']) {
                bail!("{target} is in typographic quotes, which no name has; use ' instead");
            }
            entry.rule = TargetRule::parse(entry.matcher(), target, self.nodegroups)?;
        }
        // Jinja makes an empty target of an empty list of names.
        if let Some(flaw) = entry.rule.flaw().filter(|_| !entry.target.is_empty()) {
            let apart = matchers::with_parentheses_apart(&entry.target);
            let meant = TargetRule::parse(entry.matcher(), &apart, self.nodegroups)?;
            ensure!(
                apart != entry.target && meant.flaw().is_none(),
                "the target '{target}' is malformed: {flaw}"
            );
            // Trees in wide use have such entries, and their machines have never had those states.
            warn_once(format!("{}: {flaw}; write '{apart}'", entry.place()));
        }
        Ok(entry)
    }

    fn apply_setting(&self, entry: &mut TopEntry, name: &str, value: &Value) -> Result<()> {
        match (name, value) {
            ("match", matcher) => entry.stated_matcher = Some(matcher.to_string()),
            ("order", order) => entry.order = order.to_string().parse().unwrap_or(0),
            ("ignore_missing", flag) => entry.ignore_missing |= flag.is_true(),
            ("subfilter", Value::Map(targets)) => {
                for (target, items) in targets {
                    let one = items.as_str().map(|sls| Value::from(vec![sls]));
                    let inner = self.read(target, one.as_ref().unwrap_or(items))?;
                    entry.items.push(TopItem::Subfilter(Box::new(inner)));
                }
            }
            (_, Value::Bool(_)) => warn_once(format!(
                "{}: '{name}:' is ignored: it is neither 'match:' nor an environment",
                entry.place()
            )),
            (saltenv, Value::Str(_) | Value::Int(_)) => {
                entry.items.push(TopItem::Foreign {
                    saltenv: saltenv.to_owned(),
                    sls: value.to_string(),
                });
            }
            _ => bail!(
                "'{name}:' under '{}' is not the name of an SLS",
                entry.target
            ),
        }
        Ok(())
    }
}
