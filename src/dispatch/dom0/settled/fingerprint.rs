//! Digests of what a qube's run depends on, but for the state roots.

use anyhow::Result;
use serde::Serialize;
use sha2::{Digest, Sha256};

use crate::data::Map;
use crate::dispatch::Task;
use crate::dispatch::dom0::bases_of;
use crate::dispatch::dom0::local::Tree;
use crate::qubes::{Admin, Qube};
use crate::tree::Files;

/// The others tell of one boot, or of a backup.
pub fn is_lasting_property(name: &str) -> bool {
    !matches!(
        name,
        "backup_timestamp" | "start_time" | "stubdom_uuid" | "stubdom_xid" | "xid"
    )
}

/// The others come and go as qubes look for updates and disposables are preloaded.
pub fn is_lasting_feature(name: &str) -> bool {
    !matches!(
        name,
        "last-update" | "last-updates-check" | "updates-available" | "preload-dispvm"
    )
}

pub fn without_output_options(options: &Map) -> Map {
    let is_for_output = |name: &str| {
        matches!(
            name,
            "output" | "output_indent" | "retcode_passthrough" | "state_output" | "state_verbose"
        )
    };
    options
        .iter()
        .filter(|(name, _)| !name.as_str().is_some_and(is_for_output))
        .collect()
}

#[derive(Default)]
pub struct Fingerprint(Sha256);

impl Fingerprint {
    pub fn of(value: &impl Serialize) -> Result<String> {
        let mut fingerprint = Self::default();
        fingerprint.add(value)?;
        Ok(fingerprint.finish())
    }

    pub fn add(&mut self, value: &impl Serialize) -> Result<()> {
        self.0.update(postcard::to_stdvec(value)?);
        Ok(())
    }

    pub fn finish(self) -> String {
        hex::encode(&self.0.finalize()[..16])
    }
}

/// The same for a run and its preview, and for `state.apply` and what that stands for.
pub fn of_task(task: &Task) -> Result<String> {
    let mut keywords: Map = task.args.keyword.clone();
    keywords.retain(|key, _| {
        let key = key.to_text().to_lowercase();
        !matches!(key.as_str(), "mods" | "pillar" | "queue" | "terse" | "test")
    });
    let is_plain = matches!(
        task.function.as_str(),
        "state.apply" | "state.sls" | "state.test"
    ) && task.args.positional.len() <= 1;
    if task.is_highstate() || is_plain {
        Fingerprint::of(&(task.named_sls(), keywords))
    } else {
        Fingerprint::of(&(
            &task.function,
            &task.args.positional,
            task.named_sls(),
            keywords,
        ))
    }
}

/// Our version, and the options that the qube's run gets.
pub fn of_program(tree: &Tree, qube: &str) -> Result<String> {
    let options = without_output_options(&tree.config.for_qube(qube).opts);
    let size = std::fs::metadata("/proc/self/exe")?.len();
    let environments = tree.states.environments();
    Fingerprint::of(&(env!("CARGO_PKG_VERSION"), size, options, environments))
}

pub fn of_settings(admin: &Admin, qube: &str) -> Result<String> {
    let mut properties = admin.properties(qube)?;
    properties.retain(|name, _| is_lasting_property(name));
    let properties = Vec::from_iter(properties.iter().map(|(name, it)| (name, &it.value)));
    let mut features = admin.features(qube, is_lasting_feature)?;
    features.sort_keys();
    Fingerprint::of(&(
        properties,
        features,
        admin.tags(qube)?,
        admin.firewall(qube)?,
    ))
}

/// Each shutdown and each revert leaves a new revision. `None` where a volume keeps none.
pub fn of_own_disks(admin: &Admin, qube: &Qube) -> Result<Option<String>> {
    let volumes: &[_] = match qube.class.as_str() {
        "TemplateVM" | "StandaloneVM" => &["root", "private"],
        "AppVM" => &["private"],
        _ => return Ok(None),
    };
    let mut fingerprint = Fingerprint::default();
    for volume in volumes {
        let Some(revisions) = revisions(admin, &qube.name, volume)? else {
            return Ok(None);
        };
        fingerprint.add(&revisions)?;
    }
    Ok(Some(fingerprint.finish()))
}

/// A new clone has no revision yet, and is told by its UUID until it has.
pub fn of_template_disk(admin: &Admin, qube: &Qube) -> Result<Option<String>> {
    let Some(template) = bases_of(admin, qube, &[])?.pop() else {
        return Ok(Some(String::new()));
    };
    let Some(revisions) = revisions(admin, &template, "root")? else {
        return Ok(None);
    };
    Fingerprint::of(&(admin.property(&template, "uuid")?.value, revisions)).map(Some)
}

fn revisions(admin: &Admin, qube: &str, volume: &str) -> Result<Option<(u64, Vec<String>)>> {
    let info = admin.volume(qube, volume)?;
    if info.revisions_to_keep < 1 {
        return Ok(None);
    }
    Ok(Some((info.size, admin.volume_snapshots(qube, volume)?)))
}
