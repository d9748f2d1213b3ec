//! The case files.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use indexmap::IndexMap;
use serde::{Deserialize, Deserializer};
use serde_yaml::{Mapping, Value};
use sha2::{Digest, Sha256};

#[derive(Deserialize, Default)]
#[serde(default, deny_unknown_fields)]
pub struct Case {
    pub sls: Option<String>,
    pub files: IndexMap<String, String>,
    pub config: serde_json::Map<String, serde_json::Value>,
    pub setup: Option<String>,
    #[serde(deserialize_with = "one_or_many")]
    pub run: Vec<String>,
    pub comments: bool,
    #[serde(deserialize_with = "one_or_many")]
    pub ignore: Vec<String>,
    #[serde(deserialize_with = "one_or_many")]
    pub says: Vec<String>,
    #[serde(deserialize_with = "one_or_many")]
    pub needs: Vec<String>,
    pub differs: Option<String>,
    /// For a case that differs: each place in Salt's answer, and what qubesctl has there.
    pub ours: IndexMap<String, serde_json::Value>,
}

impl Case {
    /// A digest of all that Salt was given, by which a stale recording is recognised.
    pub fn digest(&self) -> String {
        let input = serde_json::json!([self.sls, self.files, self.config, self.setup, self.run]);
        hex::encode(&Sha256::digest(input.to_string())[..6])
    }

    pub fn unmet_need(&self) -> Option<&str> {
        let is_met = |need: &str| match need {
            "root" => nix::unistd::geteuid().is_root(),
            program => crate::scratch::SYSTEM_PATH
                .split(':')
                .any(|dir| Path::new(dir).join(program).exists()),
        };
        self.needs
            .iter()
            .map(String::as_str)
            .find(|need| !is_met(need))
    }
}

fn one_or_many<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "a string or a list of strings")]
    enum OneOrMany {
        One(String),
        Many(Vec<String>),
    }
    Ok(match OneOrMany::deserialize(deserializer)? {
        OneOrMany::One(text) => vec![text],
        OneOrMany::Many(texts) => texts,
    })
}

pub fn directory() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/salt")
}

/// The names of the case files, without their extension.
pub fn file_names() -> Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in fs::read_dir(directory().join("cases"))? {
        let name = entry?.file_name().to_string_lossy().into_owned();
        names.extend(name.strip_suffix(".yaml").map(str::to_owned));
    }
    names.sort();
    Ok(names)
}

pub fn load(file: &str) -> Result<Vec<(String, Case)>> {
    let path = directory().join(format!("cases/{file}.yaml"));
    parse(&path).with_context(|| path.display().to_string())
}

fn parse(path: &Path) -> Result<Vec<(String, Case)>> {
    let mut document: Value = serde_yaml::from_str(&fs::read_to_string(path)?)?;
    document.apply_merge()?;
    let mut entries: IndexMap<String, Value> = serde_yaml::from_value(document)?;
    let defaults: Mapping = entries
        .shift_remove("_defaults")
        .map(serde_yaml::from_value)
        .transpose()?
        .unwrap_or_default();
    let mut cases = Vec::new();
    for (name, own) in entries
        .into_iter()
        .filter(|(name, _)| !name.starts_with('_'))
    {
        let mut fields = defaults.clone();
        fields.extend(serde_yaml::from_value::<Mapping>(own).context(name.clone())?);
        let mut case: Case = serde_yaml::from_value(fields.into()).context(name.clone())?;
        if case.run.is_empty() {
            case.run.push("state.sls case".to_owned());
        }
        cases.push((name, case));
    }
    Ok(cases)
}
