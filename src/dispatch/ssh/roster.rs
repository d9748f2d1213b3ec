//! The roster: which hosts there are, and which of them a command is for.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::host::RosterHost;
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
    /// By ID, each host's fields with the defaults filled in.
    entries: Vec<(String, Map)>,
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
        let defaults = defaults(config);
        let mut entries = Vec::new();
        for (id, entry) in &listed {
            let id = id.to_string();
            ensure!(
                !id.is_empty() && SafeText::clean(&id).as_str() == id,
                "{origin}: the ID {id:?} is not printable ASCII"
            );
            let mut fields = defaults.clone();
            match entry {
                Value::Map(own) => fields.extend(own),
                Value::Str(_) => fields.extend(map! { "host" => entry }),
                other => bail!(
                    "{origin}: '{id}' must have an address or fields, and has a {}",
                    other.type_name()
                ),
            }
            entries.push((id, fields));
        }
        Ok(Self { origin, entries })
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
        for (id, _) in &self.entries {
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
        self.entries.iter().map(|(id, fields)| {
            let address = fields.get("host").filter(|host| host.is_true());
            (id.as_str(), address.map_or(id.clone(), Value::to_string))
        })
    }

    /// What the roster and `master` say about a host, which is more than the host's own word.
    pub fn grains_of(&self, config: &Config, id: &str) -> Map {
        let of_roster = self.fields(id).and_then(|fields| fields.get("grains"));
        let mut grains = Map::new();
        for given in [config.opts.get("ssh_grains"), of_roster] {
            grains.extend(given.and_then(Value::as_map).into_iter().flatten());
        }
        grains
    }

    pub(super) fn host(&self, id: &str) -> Result<RosterHost> {
        let fields = self.fields(id).context("it is not in the roster")?;
        RosterHost::of(id, fields).with_context(|| format!("{}: '{id}'", self.origin))
    }

    fn fields(&self, id: &str) -> Option<&Map> {
        let entry = self.entries.iter().find(|(listed, _)| listed == id);
        entry.map(|(_, fields)| fields)
    }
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
    let without_excerpt = |error: anyhow::Error| match error.downcast::<SourceError>() {
        Ok(fault) => anyhow::Error::from(SourceError {
            excerpt: String::new(),
            ..fault
        }),
        Err(other) => other,
    };
    match rendered.map_err(without_excerpt)?.data {
        Value::Map(entries) => Ok(entries),
        other => bail!(
            "{origin}: expected lines of 'ID: HOST', but found a {}",
            other.type_name()
        ),
    }
}
