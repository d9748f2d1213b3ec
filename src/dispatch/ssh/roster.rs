//! The roster: which hosts there are, and which of them a command is for.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use indexmap::IndexMap;

use super::host::{self, RosterHost};
use super::ssh_config;
use crate::data::regex::Regex;
use crate::data::{Map, SafeText, Value};
use crate::dispatch::dom0::local::Tree;
use crate::engine::Unobserved;
use crate::map;
use crate::render::{self, SourceError, TemplateFile};
use crate::system::{Mode, glob};
use crate::tree::Config;

/// The options and `master` settings that stand in for a field, where a host lacks it.
const FIELD_DEFAULTS: [(&str, &str); 14] = [
    ("ssh_user", "user"),
    ("ssh_port", "port"),
    ("ssh_passwd", "passwd"),
    ("ssh_priv", "priv"),
    ("ssh_priv_passwd", "priv_passwd"),
    ("ssh_timeout", "timeout"),
    ("ssh_sudo", "sudo"),
    ("ssh_sudo_user", "sudo_user"),
    ("ssh_identities_only", "identities_only"),
    ("ssh_remote_port_forwards", "remote_port_forwards"),
    ("ssh_options", "ssh_options"),
    ("ssh_keepalive", "keepalive"),
    ("ssh_keepalive_interval", "keepalive_interval"),
    ("ssh_keepalive_count_max", "keepalive_count_max"),
];

/// The `minion_opts` that also count on the calling machine, where a run's mode and pillar are decided.
const OPTIONS_OF_RUN: [&str; 3] = ["test", "saltenv", "pillarenv"];

#[derive(Clone, Copy)]
pub enum HostChoice {
    Glob,
    Pcre,
    List,
    Nodegroup,
}

pub struct Roster {
    /// The file that it was read from.
    pub origin: String,
    /// By ID, the fields that each host has of its own.
    entries: IndexMap<String, Map>,
    defaults: Map,
}

impl Roster {
    pub fn load(tree: &Tree) -> Result<Self> {
        let config = &tree.config;
        let kind = config.text("roster").unwrap_or_else(|| "flat".to_owned());
        let (origin, listed) = match kind.as_str() {
            "flat" => {
                let usual = || config.directory().join("roster").display().to_string();
                let origin = config.text("roster_file").unwrap_or_else(usual);
                let origin = super::client::from_home(&origin);
                let listed = render_flat(tree, &origin)?;
                (origin, listed)
            }
            "sshconfig" => {
                let origin = ssh_config::path(config);
                let listed = ssh_config::hosts(Path::new(&origin))?;
                (origin, listed)
            }
            _ => bail!("the roster '{kind}' is not supported; there are flat and sshconfig"),
        };
        let mut entries = IndexMap::new();
        for (id, entry) in &listed {
            let id = id.to_string();
            ensure!(
                !id.is_empty() && SafeText::clean(&id).as_str() == id,
                "{origin}: the ID {id:?} is not printable ASCII"
            );
            let fields = match entry {
                Value::Map(own) => own.clone(),
                Value::Str(_) => map! { "host" => entry },
                other => bail!(
                    "{origin}: '{id}' must have an address or fields, and has a {}",
                    other.type_name()
                ),
            };
            entries.insert(id, fields);
        }
        Ok(Self {
            origin,
            entries,
            defaults: defaults(config),
        })
    }

    /// The IDs that match, in the roster's order, and the listed names that it lacks.
    pub fn choose(
        &self,
        config: &Config,
        choice: HostChoice,
        target: &str,
    ) -> Result<(Vec<String>, Vec<String>)> {
        let split = |text: &str| Vec::from_iter(text.split(',').map(|name| name.trim().to_owned()));
        let mut named = match choice {
            HostChoice::Glob | HostChoice::Pcre => Vec::new(),
            HostChoice::List => split(target),
            HostChoice::Nodegroup => {
                let groups = config.opts.get("ssh_list_nodegroups");
                let group = groups.and_then(|groups| groups.get(target));
                let group = group
                    .with_context(|| format!("ssh_list_nodegroups has no group '{target}'"))?;
                let members = group.one_or_many().iter();
                members.flat_map(|names| split(&names.to_text())).collect()
            }
        };
        let pattern = matches!(choice, HostChoice::Pcre).then(|| Regex::new(target));
        let pattern = pattern.transpose()?;
        let mut chosen = Vec::new();
        for id in self.entries.keys() {
            if match (choice, &pattern) {
                (_, Some(pattern)) => pattern.matches_start(id)?,
                (HostChoice::Glob, _) => glob::matches(target, id),
                _ => named.contains(id),
            } {
                chosen.push(id.clone());
            }
        }
        named.retain(|name| !name.is_empty() && !chosen.contains(name));
        named.sort();
        named.dedup();
        Ok((chosen, named))
    }

    /// Each ID with the address that it stands for.
    pub fn addresses(&self) -> impl Iterator<Item = (&str, String)> {
        self.entries.keys().map(|id| {
            let address = self.field(id, "host").filter(|host| host.is_true());
            (id.as_str(), address.map_or(id.clone(), Value::to_string))
        })
    }

    /// What the roster and `master` say about a host, which is more than the host's own word.
    pub(super) fn grains_of(&self, config: &Config, id: &str) -> Map {
        let options = self.options_of(config, id);
        let sources = [options.get("grains"), config.opts.get("ssh_grains")];
        merged(sources.into_iter().chain([self.field(id, "grains")]))
    }

    /// The host's `minion_opts`, over those for every host.
    pub(super) fn options_of(&self, config: &Config, id: &str) -> Map {
        merged([
            config.opts.get("ssh_minion_opts"),
            self.field(id, "minion_opts"),
        ])
    }

    /// Those that also count on the calling machine, with the grains.
    pub fn run_options_of(&self, config: &Config, id: &str) -> Map {
        let mut options = self.options_of(config, id);
        options.retain(|option, _| OPTIONS_OF_RUN.contains(&&*option.to_text()));
        options.insert("grains", self.grains_of(config, id));
        options
    }

    /// The caller's configuration, with those laid over it.
    pub(super) fn config_of(&self, config: &Config, id: &str) -> Config {
        let mut own = config.clone();
        own.opts.extend(self.run_options_of(config, id));
        own
    }

    pub(super) fn host(&self, id: &str) -> Result<RosterHost> {
        let own = self.entries.get(id).context("it is not in the roster")?;
        let mut fields = self.defaults.clone();
        fields.extend(own);
        let host = host::refuse_slips(own).and_then(|()| RosterHost::of(id, &fields));
        host.with_context(|| format!("{}: '{id}'", self.origin))
    }

    fn field(&self, id: &str, name: &str) -> Option<&Value> {
        self.entries.get(id)?.get(name).or(self.defaults.get(name))
    }
}

fn merged<'a>(mappings: impl IntoIterator<Item = Option<&'a Value>>) -> Map {
    let mut merged = Map::new();
    merged.extend(
        mappings
            .into_iter()
            .flatten()
            .filter_map(Value::as_map)
            .flatten(),
    );
    merged
}

fn defaults(config: &Config) -> Map {
    let mut defaults = Map::new();
    for (option, field) in FIELD_DEFAULTS {
        defaults.extend(config.opts.get(option).map(|value| (field, value)));
    }
    let of_roster = config.opts.get("roster_defaults").and_then(Value::as_map);
    defaults.extend(of_roster.into_iter().flatten());
    defaults
}

fn render_flat(tree: &Tree, origin: &str) -> Result<Map> {
    let bytes = fs::read(origin).with_context(|| format!("cannot read the roster {origin}"))?;
    let file = TemplateFile {
        saltenv: "base",
        path: "roster",
        origin,
        sls: None,
        bytes: &bytes,
    };
    let rendered = tree.with_local_session(Mode::Dry, &Unobserved, |session| {
        // The pillar is the hosts', and is none of the roster's business.
        render::render_data(&session.as_in_disposable(&Map::new()), &file, &Map::new())
    });
    // The lines around a fault may hold a password.
    let without_excerpt = |mut error: anyhow::Error| {
        if let Some(fault) = error.downcast_mut::<SourceError>() {
            fault.excerpt.clear();
            fault.hide_values();
        }
        error
    };
    match rendered.map_err(without_excerpt)?.data {
        Value::Map(entries) => Ok(entries),
        other => bail!(
            "{origin}: expected lines of 'ID: HOST', but found a {}",
            other.type_name()
        ),
    }
}
