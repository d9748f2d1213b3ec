//! Salt's matchers: whether a target such as `I@qubes:type:template and not whonix-*` means
//! this machine.

mod compound;
mod nested;

use anyhow::{Result, bail};

use super::grains;
use crate::data::regex::Regex;
use crate::data::subnet::Subnet;
use crate::data::{Map, Value};
use crate::map;
use crate::render::Environment;
use crate::system::glob;
pub use compound::with_parentheses_apart;
use nested::PatternKind;

/// A target, parsed once and then matched against any number of machines.
#[derive(Clone, Debug, PartialEq)]
pub enum TargetRule {
    /// Salt lets a faulty target match nothing. The text says what the fault is.
    Never(String),
    Names(Vec<String>),
    Glob(String),
    Regex(String),
    Grain(Lookup),
    Pillar(Lookup),
    Address(Subnet),
    Not(Box<TargetRule>),
    All(Vec<TargetRule>),
    Any(Vec<TargetRule>),
}

/// `key:subkey:pattern`
#[derive(Clone, Debug, PartialEq)]
pub struct Lookup {
    expression: String,
    delimiter: String,
    comparison: PatternKind,
}

/// What may be asked about a machine, cheapest first: pillar takes a rendering, and a qube's
/// grains take a boot.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Knowledge {
    Name,
    Pillar,
    Grains,
}

impl TargetRule {
    /// `matcher` is the value of `match:`. This is also the entry point for fuzzing.
    pub fn parse(matcher: &str, target: &str, nodegroups: &Map) -> Result<Self> {
        match matcher {
            "compound" => compound::parse(target, nodegroups),
            "nodegroup" => compound::parse_nodegroup(target, nodegroups),
            _ => Self::simple(matcher, target, ":"),
        }
    }

    /// Any matcher but `compound` and `nodegroup`.
    pub fn simple(matcher: &str, target: &str, delimiter: &str) -> Result<Self> {
        let lookup = |rule: fn(Lookup) -> Self, comparison| {
            if delimiter.is_empty() || !target.contains(delimiter) {
                return Self::Never(format!("'{target}' needs the form KEY{delimiter}VALUE"));
            }
            rule(Lookup {
                expression: target.to_owned(),
                delimiter: delimiter.to_owned(),
                comparison,
            })
        };
        Ok(match matcher {
            "glob" if glob::has_wildcard(target) => Self::Glob(target.to_owned()),
            "glob" => Self::Names(vec![target.to_owned()]),
            "list" => Self::Names(target.split(',').map(str::to_owned).collect()),
            "pcre" => Self::Regex(target.to_owned()),
            "grain" => lookup(Self::Grain, PatternKind::Glob),
            "grain_pcre" => lookup(Self::Grain, PatternKind::Regex),
            "pillar" => lookup(Self::Pillar, PatternKind::Glob),
            "pillar_pcre" => lookup(Self::Pillar, PatternKind::Regex),
            "pillar_exact" => lookup(Self::Pillar, PatternKind::Exact),
            "ipcidr" => match Subnet::parse(target) {
                Some(subnet) => Self::Address(subnet),
                None => Self::Never(format!("'{target}' is no address or network")),
            },
            _ => bail!(
                "there is no matcher '{matcher}'; use compound, glob, list, pcre, nodegroup, \
                 grain, grain_pcre, pillar, pillar_pcre, pillar_exact or ipcidr"
            ),
        })
    }

    /// Asks for pillar, and then for grains, only where the answer depends on them.
    pub fn matches(&self, machine: &dyn Environment) -> Result<bool> {
        self.matches_as(machine.id(), machine)
    }

    /// Like [`TargetRule::matches`], with names compared to `id`.
    pub fn matches_as(&self, id: &str, machine: &dyn Environment) -> Result<bool> {
        for known in [Knowledge::Name, Knowledge::Pillar, Knowledge::Grains] {
            if let Some(answer) = self.decide(id, machine, known)? {
                return Ok(answer);
            }
        }
        let mut grains = self.grains_compared().into_iter();
        if let Some(grain) = grains.find(|grain| machine.is_grain_of_dom0(grain)) {
            super::warn_once(format!(
                "a target in the pillar compares dom0's grain '{grain}', so it matches no qube; \
                 match on the name, or on I@qubes:..."
            ));
        }
        Ok(false)
    }

    /// `None` when only the machine's grains can tell.
    pub fn matches_without_grains(&self, machine: &dyn Environment) -> Result<Option<bool>> {
        match self.decide(machine.id(), machine, Knowledge::Name)? {
            None => self.decide(machine.id(), machine, Knowledge::Pillar),
            answer => Ok(answer),
        }
    }

    /// `None` when the answer needs more than is `known`.
    fn decide(
        &self,
        id: &str,
        machine: &dyn Environment,
        known: Knowledge,
    ) -> Result<Option<bool>> {
        Ok(Some(match self {
            Self::Never(_) => false,
            Self::Names(names) => names.iter().any(|name| name == id),
            Self::Glob(pattern) => glob::matches(pattern, id),
            Self::Regex(pattern) => Regex::new(pattern)?.matches_start(id)?,
            Self::Grain(lookup) if lookup.first_key() == "id" => {
                lookup.matches(&map! { "id" => machine.id() })?
            }
            Self::Pillar(_) if known < Knowledge::Pillar => return Ok(None),
            Self::Grain(_) | Self::Address(_) if known < Knowledge::Grains => return Ok(None),
            // It would be the same for every qube, and so give each the others' pillar.
            Self::Grain(_) | Self::Address(_)
                if self
                    .grains_compared()
                    .iter()
                    .any(|grain| machine.is_grain_of_dom0(grain)) =>
            {
                return Ok(None);
            }
            Self::Pillar(lookup) => {
                let pillar = machine.pillar()?;
                super::pillar::ensure_known(&pillar, lookup.first_key())?;
                lookup.matches(&pillar)?
            }
            Self::Grain(lookup) => match lookup.first_key() {
                "*" => lookup.matches(&grains::all(machine)?)?,
                key => {
                    let grain = machine.grain(key)?.map(|value| (key, value));
                    lookup.matches(&Map::from_iter(grain))?
                }
            },
            Self::Address(subnet) => has_address_in(*subnet, machine.grain(grain_of(*subnet))?),
            Self::Not(rule) => return Ok(rule.decide(id, machine, known)?.map(|answer| !answer)),
            Self::All(rules) | Self::Any(rules) => {
                let decisive = matches!(self, Self::Any(_));
                let mut otherwise = Some(!decisive);
                for rule in rules {
                    match rule.decide(id, machine, known)? {
                        Some(answer) if answer == decisive => return Ok(Some(decisive)),
                        Some(_) => {}
                        None => otherwise = None,
                    }
                }
                return Ok(otherwise);
            }
        }))
    }

    /// The machines that it asks for by their full names.
    pub fn names(&self) -> Vec<&str> {
        match self {
            Self::Names(names) => names.iter().map(String::as_str).collect(),
            Self::All(rules) | Self::Any(rules) => rules.iter().flat_map(Self::names).collect(),
            _ => Vec::new(),
        }
    }

    /// The grains that it compares, by their top-level names.
    pub fn grains_compared(&self) -> Vec<&str> {
        match self {
            Self::Grain(lookup) => vec![lookup.first_key()],
            Self::Address(subnet) => vec![grain_of(*subnet)],
            Self::Not(rule) => rule.grains_compared(),
            Self::All(rules) | Self::Any(rules) => {
                rules.iter().flat_map(Self::grains_compared).collect()
            }
            _ => Vec::new(),
        }
    }

    /// Why this target, or a part of it, can never match anything.
    pub fn flaw(&self) -> Option<String> {
        let has_parenthesis = |word: &str| word.starts_with('(') || word.ends_with(')');
        let touching = |word| format!("the parenthesis in '{word}' needs spaces around it");
        match self {
            Self::Never(reason) => Some(reason.clone()),
            Self::Glob(word) if has_parenthesis(word) => Some(touching(word)),
            Self::Names(names) => names.iter().find_map(|name| {
                if has_parenthesis(name) {
                    Some(touching(name))
                } else if glob::has_wildcard(name) || name.contains(' ') {
                    Some(format!("a list takes '{name}' as an exact name"))
                } else if name.contains(',') {
                    Some(format!("a list is written 'L@{name}'"))
                } else if let [letter @ b'A'..=b'Z', b'@', _, ..] = name.as_bytes() {
                    Some(format!("there is no matcher '{}@'", char::from(*letter)))
                } else {
                    None
                }
            }),
            Self::Not(rule) => rule.flaw(),
            Self::All(rules) | Self::Any(rules) => rules.iter().find_map(Self::flaw),
            _ => None,
        }
    }
}

impl Lookup {
    fn first_key(&self) -> &str {
        let mut keys = self.expression.split(&self.delimiter);
        keys.next().unwrap_or_default()
    }

    fn matches(&self, data: &Map) -> Result<bool> {
        nested::matches(data, &self.expression, &self.delimiter, self.comparison)
    }
}

fn grain_of(subnet: Subnet) -> &'static str {
    if subnet.address().is_ipv4() {
        "ipv4"
    } else {
        "ipv6"
    }
}

fn has_address_in(subnet: Subnet, grain: Option<Value>) -> bool {
    let listed = grain.as_ref().and_then(Value::as_list);
    let addresses = listed.into_iter().flatten();
    addresses
        .filter_map(|address| address.as_str()?.parse().ok())
        .any(|address| subnet.contains(address))
}

/// The `nodegroups` option.
pub fn nodegroups(opts: &Map) -> Map {
    let groups = opts.get("nodegroups").and_then(Value::as_map);
    groups.cloned().unwrap_or_default()
}
