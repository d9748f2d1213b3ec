//! Reading which packages a state or function names, and its options.

use anyhow::{Context, Result, bail};

use crate::data::Value;
use crate::engine::Params;
use crate::system::packages::{Manager, Options, Requirement, check_name};

/// One package as the user wrote it.
#[derive(Clone, Debug)]
pub struct Wanted {
    pub name: String,
    /// Exact, or a pattern, a comparison or `latest`.
    pub version: Option<String>,
    /// The path or URL of a package file.
    pub source: Option<String>,
    ignore_epoch: Option<bool>,
}

impl Wanted {
    /// From `pkgs` or `sources`, or else from `name` and `version`.
    pub fn all(manager: &dyn Manager, name: Option<&str>, params: &Params) -> Result<Vec<Self>> {
        let mut all = Vec::new();
        let mut add = |name: &str, version: Option<String>, source| {
            check_name(name)?;
            let name = if params.flag("normalize", true) {
                manager.normalize(name)
            } else {
                name
            };
            let version = version
                .map(|text| text.trim().to_owned())
                .filter(|text| !text.is_empty());
            let ignore_epoch = params.get("ignore_epoch").map(Value::is_true);
            all.push(Wanted {
                name: name.to_owned(),
                version,
                source,
                ignore_epoch,
            });
            anyhow::Ok(())
        };
        if !params.list("sources").is_empty() {
            if !params.list("pkgs").is_empty() {
                bail!("Only one of \"pkgs\" and \"sources\" is permitted.");
            }
            for (name, source) in entries(params, "sources")? {
                add(
                    &name,
                    None,
                    Some(source.with_context(|| format!("'sources' gives no file for {name}"))?),
                )?;
            }
        } else if params.get("pkgs").is_some() {
            for (name, version) in entries(params, "pkgs")? {
                add(&name, version, None)?;
            }
        } else {
            for name in name.into_iter().flat_map(|names| names.split(',')) {
                add(name, params.text("version")?, None)?;
            }
        }
        Ok(all)
    }

    pub fn requirement(&self) -> Result<Option<Requirement>> {
        let version = self
            .version
            .as_deref()
            .filter(|&version| version != "latest");
        version
            .map(|text| Requirement::parse(text, self.ignore_epoch))
            .transpose()
    }

    /// As Salt's comments name it: `jq`, `jq=1.6` or `jq>=1.6`.
    pub fn label(&self) -> String {
        match &self.version {
            None => self.name.clone(),
            Some(version) if version.starts_with(['<', '>', '=']) => {
                format!("{}{version}", self.name)
            }
            Some(version) => format!("{}={version}", self.name),
        }
    }
}

pub fn names<'a>(packages: impl IntoIterator<Item = &'a Wanted>) -> Vec<&'a str> {
    packages
        .into_iter()
        .map(|package| package.name.as_str())
        .collect()
}

/// Each item is `name` or `name: value`.
fn entries(params: &Params, argument: &str) -> Result<Vec<(String, Option<String>)>> {
    let mut entries = Vec::new();
    for item in params.list(argument) {
        let pairs = match item {
            Value::Map(map) => map.iter().collect(),
            name => vec![(name, &Value::Null)],
        };
        for (name, value) in pairs {
            if name.is_null()
                || [name, value]
                    .iter()
                    .any(|part| matches!(part, Value::List(_) | Value::Map(_)))
            {
                bail!(
                    "Invalidly formatted '{argument}' parameter: {item} is neither a name nor 'name: value'"
                );
            }
            entries.push((
                name.to_string(),
                (!value.is_null()).then(|| value.to_string()),
            ));
        }
    }
    Ok(entries)
}

pub fn options(params: &Params) -> Result<Options> {
    let flag = |name| params.flag(name, false);
    // One text may hold several options; in a list each item is whole.
    let mut setopt = match params.get("setopt") {
        Some(Value::Str(text)) => text
            .split(',')
            .map(|option| option.trim().to_owned())
            .collect(),
        _ => params.texts("setopt")?,
    };
    if !params.flag("obsoletes", true) {
        setopt.push("obsoletes=False".to_owned());
    }
    Ok(Options {
        from_repo: params
            .text("fromrepo")?
            .or(params.text("repo")?)
            .filter(|repo| !repo.is_empty()),
        skip_verify: flag("skip_verify"),
        download_only: flag("downloadonly") || flag("download_only"),
        env: entries(params, "env")?
            .into_iter()
            .map(|(name, value)| (name, value.unwrap_or_default()))
            .collect(),
        install_recommends: params.get("install_recommends").map(Value::is_true),
        only_upgrade: flag("only_upgrade"),
        force_yes: flag("force_yes"),
        force_conf_new: flag("force_conf_new"),
        allow_downgrades: flag("allow_downgrades"),
        dist_upgrade: flag("dist_upgrade"),
        enable_repos: params.texts("enablerepo")?,
        disable_repos: params.texts("disablerepo")?,
        disable_excludes: params.text("disableexcludes")?,
        exclude: params.texts("exclude")?,
        setopt,
        security: flag("security"),
        minimal: flag("minimal"),
        system_upgrade: flag("sysupgrade"),
    })
}
