//! All that a plan was made from, each thing under a name that a message can give.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::data::Map;
use crate::dispatch::Task;
use crate::dispatch::dom0::local::Tree;
use crate::dispatch::dom0::power_permit;
use crate::dispatch::dom0::settled::fingerprint::{self, Fingerprint};
use crate::engine::{AbsentHost, Session, Unobserved};
use crate::qubes::{DOM0, Qube};
use crate::render::Environment;
use crate::system::{Mode, atomic, disk, random};
use crate::tree::{EntryKind, Files};

/// Without it, nobody can try guesses at a secret against a plan's digests.
const KEY_FILE: &str = "/var/lib/qubesctl/plan.key";

pub struct PlanKey(Vec<u8>);

impl PlanKey {
    pub fn read() -> Option<Self> {
        fs::read(KEY_FILE)
            .ok()
            .filter(|key| !key.is_empty())
            .map(Self)
    }

    pub fn read_or_create() -> Result<Self> {
        if let Some(key) = Self::read() {
            return Ok(key);
        }
        let (key, path) = (random::bytes(32)?, Path::new(KEY_FILE));
        disk::create_dir_all(power_permit(), path.parent().unwrap_or(path), 0o700)?;
        atomic::write(power_permit(), path, &key, 0o600)?;
        Ok(Self(key))
    }

    pub fn digest(&self, value: &impl Serialize) -> Result<String> {
        Fingerprint::of(&(&self.0, value))
    }
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
pub struct Premises(BTreeMap<String, String>);

impl Premises {
    /// The files of the roots but the plan itself, the configuration, and the command's arguments.
    pub fn of_tree(tree: &Tree, task: &Task, key: &PlanKey, plan: &Path) -> Result<Self> {
        let mut premises = Self::default();
        let plan = fs::canonicalize(plan).ok();
        let is_plan = |path: &PathBuf| {
            let has_its_name = |plan: &&PathBuf| plan.file_name() == path.file_name();
            plan.as_ref()
                .filter(has_its_name)
                .is_some_and(|plan| fs::canonicalize(path).is_ok_and(|it| it == *plan))
        };
        for (roots, option) in [(&tree.states, "saltenv"), (&tree.pillar, "pillarenv")] {
            for saltenv in roots
                .environments()
                .into_iter()
                .chain(task.keyword_text(option))
            {
                for file in roots.list_located(&saltenv, "")? {
                    let entry = &file.entry;
                    if entry.path.split('/').any(|part| part == ".git") || is_plan(&file.path) {
                        continue;
                    }
                    let is_file = entry.kind == EntryKind::File;
                    let content = is_file
                        .then(|| roots.digest(&saltenv, &entry.path))
                        .transpose()?;
                    let digest = key.digest(&(entry.mode, &entry.link_target, content))?;
                    premises.0.insert(file.path.display().to_string(), digest);
                }
            }
        }
        premises.add(
            key,
            "the configuration".to_owned(),
            &fingerprint::without_output_options(&tree.config.opts),
        )?;
        premises.add(
            key,
            "the version of qubesctl".to_owned(),
            &env!("CARGO_PKG_VERSION"),
        )?;
        for (name, value) in task
            .args
            .keyword
            .iter()
            .filter(|(name, _)| !matches!(name.as_str(), Some("test" | "mods")))
        {
            premises.add(key, format!("the argument {name}="), value)?;
        }
        Ok(premises)
    }

    /// Of every machine, since a step or a template of dom0's may reach any.
    pub fn of_machines(tree: &Tree, task: &Task, key: &PlanKey) -> Result<Self> {
        let (tree, mut premises) = (&tree.remembering_tops(), Self::default());
        // A pillar that does not render is the same for as long as it does not.
        let pillar_of = |session: &Session| {
            let session = session
                .without_writes()
                .with_pillar(task.pillar_request(session.config()));
            let mut pillar = Map::clone(&*session.pillar().ok()?);
            pillar.remove("master");
            Some(pillar)
        };
        let own = tree.with_local_session(Mode::Real, &Unobserved, pillar_of);
        premises.add(key, format!("the pillar of {}", tree.config.id), &own)?;
        if !tree.config.is_qubes() {
            return Ok(premises);
        }
        for (name, property) in tree.admin.global_properties()? {
            premises.add(key, format!("the global property {name}"), &property.value)?;
        }
        for qube in tree.admin.list()? {
            let cleans_up = || {
                tree.admin
                    .property(&qube.name, "auto_cleanup")
                    .map(|it| it.value == "True")
            };
            if qube.class == "DispVM"
                && (qube.name.starts_with("disp-mgmt") || cleans_up().unwrap_or(true))
            {
                continue;
            }
            if qube.name != DOM0 {
                let pillar = tree.with_qube_session(
                    &qube.name,
                    &AbsentHost::default(),
                    Mode::Real,
                    &Unobserved,
                    pillar_of,
                );
                premises.add(key, format!("the pillar of {}", qube.name), &pillar)?;
            }
            let name = qube.name.clone();
            premises
                .add_settings(tree, key, qube)
                .with_context(|| format!("cannot read the settings of {name}"))?;
        }
        Ok(premises)
    }

    fn add_settings(&mut self, tree: &Tree, key: &PlanKey, qube: Qube) -> Result<()> {
        let name = qube.name.clone();
        let mut settings = tree.admin.snapshot(qube)?;
        settings
            .properties
            .retain(|name, _| fingerprint::is_lasting_property(name));
        settings
            .features
            .retain(|name, _| fingerprint::is_lasting_feature(name));
        settings.features.sort_keys();
        let properties = Vec::from_iter(
            settings
                .properties
                .iter()
                .map(|(name, it)| (name, it.is_default, &it.value)),
        );
        let devices = Vec::from_iter(settings.devices.iter().map(|device| format!("{device:?}")));
        let volumes = Vec::from_iter(settings.volumes.iter().map(|(name, it)| (name, it.size)));
        self.add(key, format!("the properties of {name}"), &properties)?;
        self.add(key, format!("the features of {name}"), &settings.features)?;
        self.add(key, format!("the tags of {name}"), &settings.tags)?;
        self.add(key, format!("the firewall of {name}"), &settings.firewall)?;
        self.add(key, format!("the devices of {name}"), &devices)?;
        self.add(key, format!("the volumes of {name}"), &volumes)
    }

    fn add(&mut self, key: &PlanKey, name: String, value: &impl Serialize) -> Result<()> {
        self.0.insert(name, key.digest(value)?);
        Ok(())
    }

    pub fn differences_from(&self, saved: &Self) -> Vec<String> {
        let differing = self
            .0
            .iter()
            .filter_map(|(name, digest)| match saved.0.get(name) {
                None => Some(format!("new: {name}")),
                Some(then) => (then != digest).then(|| format!("changed: {name}")),
            });
        let gone = saved.0.keys().filter(|name| !self.0.contains_key(*name));
        differing
            .chain(gone.map(|name| format!("missing: {name}")))
            .collect()
    }
}
