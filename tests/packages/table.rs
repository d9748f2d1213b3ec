//! The files in `tables/`.

use std::path::PathBuf;

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value;

use crate::sandbox::Package;

/// One qube, and the cases that run in it one after another.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Table {
    pub systemd: bool,
    /// All runs in a new network namespace, whose packet filter is its own.
    pub own_network: bool,
    /// The qube is the system in `DNF5_ROOT`.
    pub dnf5: bool,
    /// Without it, qubesctl meets a qube that has no Python.
    pub python: bool,
    /// Why Salt cannot run this table.
    pub without_salt: Option<String>,
    pub apt: Vec<Published>,
    pub dnf: Vec<Published>,
    pub setup: String,
    pub look: String,
    pub cases: IndexMap<String, Case>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Published {
    name: String,
    version: String,
    depends: Option<String>,
    recommends: Option<String>,
    script: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Case {
    pub before: String,
    pub sls: String,
    pub look: Option<String>,
    pub calls: Vec<String>,
    pub says: IndexMap<String, String>,
    pub ours: Vec<Exception>,
}

/// What qubesctl gives where Salt's answer does not count.
#[derive(Deserialize)]
pub struct Exception {
    pub why: String,
    #[serde(flatten)]
    pub answers: IndexMap<String, Value>,
}

pub fn path(relative: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "tests/packages", relative]
        .iter()
        .collect()
}

impl Table {
    pub fn load(name: &str) -> Self {
        let text = std::fs::read_to_string(path(&format!("tables/{name}.yaml"))).unwrap();
        serde_yaml::from_str(&text).unwrap_or_else(|error| panic!("{name}.yaml: {error}"))
    }
}

impl Case {
    /// Each ID with its function.
    pub fn states(&self) -> Vec<(String, String)> {
        let states: Option<IndexMap<String, IndexMap<String, serde_yaml::Value>>> =
            serde_yaml::from_str(&self.sls).unwrap();
        let pairs = states.into_iter().flatten();
        pairs
            .map(|(id, body)| (id, body.into_keys().next().unwrap()))
            .collect()
    }
}

impl Published {
    pub fn package(&self) -> Package<'_> {
        let mut package = Package::new(&self.name, &self.version);
        if let Some(name) = &self.depends {
            package = package.depends(name);
        }
        if let Some(name) = &self.recommends {
            package = package.recommends(name);
        }
        self.script
            .as_ref()
            .map_or(package, |script| package.script(script))
    }
}
