//! `ext_pillar`: the three stock Qubes ones are built in, and there are no others.

use std::path::Path;

use anyhow::{Result, bail};

use crate::data::{Map, Value};
use crate::map;
use crate::tree::{Config, QubeFacts};

pub const QUBES_EXT_PILLARS: [&str; 3] = ["qvm_features", "qvm_prefs", "qvm_tags"];

/// Stands under `qubes` in place of the values, with the reason why they are missing.
const UNAVAILABLE: &str = "_unavailable";

fn configured(config: &Config) -> Vec<String> {
    let mut names = Vec::new();
    for entry in config.list("ext_pillar") {
        match entry {
            Value::Map(entry) => names.extend(entry.keys()),
            other => names.push(other),
        }
    }
    names.retain(|name| !config.list("exclude_ext_pillar").contains(name));
    names.into_iter().map(Value::to_string).collect()
}

/// Going on without a source of pillar would change what matches and what is written.
pub fn ensure_supported(config: &Config) -> Result<()> {
    let directory = config.directory();
    let directory = directory.display();
    let is_foreign = |name: &String| !QUBES_EXT_PILLARS.contains(&name.as_str());
    if let Some(name) = configured(config).into_iter().find(is_foreign) {
        bail!(
            "the ext_pillar '{name}' is not supported; move its values into a pillar SLS and \
             remove it from {directory}"
        );
    }
    if config.flag("decrypt_pillar") {
        bail!(
            "decrypt_pillar is not supported; start the encrypted files with '#!yaml|gpg' and \
             remove it from {directory}"
        );
    }
    Ok(())
}

pub fn values(config: &Config, facts: &dyn QubeFacts) -> Result<Map> {
    let sources = configured(config);
    if sources.is_empty() {
        return Ok(Map::new());
    }
    let mut values = match facts.pillar_of(&config.id) {
        Ok(Some(values)) => values,
        Ok(None) => return Ok(Map::new()),
        // Nobody asked for these values on a machine that is not a dom0 and has no configuration,
        // so there the failure waits until something reads them.
        Err(error)
            if config.flag("qubes_defaults") && !Path::new("/etc/qubes-release").exists() =>
        {
            return Ok(map! { "qubes" => map! { UNAVAILABLE => format!("{error:#}") } });
        }
        Err(error) => return Err(error),
    };
    values.retain(|key, _| {
        let source = match key.as_str() {
            Some("features") => "qvm_features",
            Some("tags") => "qvm_tags",
            _ => "qvm_prefs",
        };
        sources.iter().any(|name| name == source)
    });
    Ok(map! { "qubes" => values })
}

/// Fails if the top-level `key` (`*` for all) has values that qubesd could not be asked for.
pub fn ensure_known(pillar: &Map, key: &str) -> Result<()> {
    match pillar.get("qubes").and_then(|qubes| qubes.get(UNAVAILABLE)) {
        Some(cause) if key == "qubes" || key == "*" => {
            bail!("the pillar key 'qubes' is unknown: {cause}")
        }
        _ => Ok(()),
    }
}
