//! What Salt would run and we cannot. Going on without it would change what matches or is written.

use anyhow::Result;

use super::PreflightFinding;
use crate::data::Value;
use crate::tree::{Config, Files, Roots, extensions, pillar};

const RENDERERS: [&str; 4] = ["jinja", "yaml", "json", "gpg"];
/// A file chooses these for itself: as the default, they would render the tops too.
const RENDERERS_BY_LINE: [&str; 4] = ["stateconf", "py", "pydsl", "pyobjects"];

pub fn options(config: &Config) -> Vec<PreflightFinding> {
    let mut refused = Vec::new();
    for backend in config.list("fileserver_backend") {
        if !matches!(backend.as_str(), Some("roots" | "root")) {
            refused.push(format!("the fileserver '{backend}'"));
        }
    }
    let renderers = config.text("renderer").unwrap_or_default();
    // `yaml_jinja` is the old way to write `jinja|yaml`.
    let stages = renderers
        .split('|')
        .flat_map(|stage| stage.split_whitespace().next());
    for name in stages.flat_map(|stage| stage.split('_')) {
        if !RENDERERS.contains(&name) {
            refused.push(format!("the renderer '{name}'"));
        }
    }
    for option in ["master_tops", "grains_dirs", "fileserver_ignoresymlinks"] {
        if let Some(value) = config.text(option) {
            refused.push(format!("'{option}: {value}'"));
        }
    }
    if config.flag("disabled_requisites") {
        refused.push("'disabled_requisites'".to_owned());
    }
    if config.opts.get("fileserver_followsymlinks") == Some(&Value::Bool(false)) {
        refused.push("'fileserver_followsymlinks: False'".to_owned());
    }

    let directory = config.directory();
    let refusal = |what| {
        format!(
            "{what} is not supported; remove it from {}",
            directory.display()
        )
    };
    let of_pillar = pillar::ensure_supported(config).err();
    let messages = refused.iter().map(refusal);
    let messages = messages.chain(of_pillar.map(|error| error.to_string()));
    messages.map(PreflightFinding::fatal).collect()
}

/// An extension that has a name of its own fails by that name where it is used, so only those
/// that would replace a built-in one matter here.
pub fn extensions(config: &Config) -> Result<Vec<PreflightFinding>> {
    let roots = Roots::states(config);
    let mut findings = Vec::new();
    for kind in ["renderers", "matchers"] {
        for extension in extensions::find(&roots, config, kind)? {
            let name = extension.module();
            let what = match kind {
                "renderers" if RENDERERS.contains(&name) || RENDERERS_BY_LINE.contains(&name) => {
                    "renderer"
                }
                "matchers" => "matcher",
                _ => continue,
            };
            let origin = roots.origin(&extension.saltenv, &extension.path);
            findings.push(PreflightFinding::fatal(format!(
                "the {what} '{name}' in {origin} cannot be run; remove it"
            )));
        }
    }
    Ok(findings)
}
