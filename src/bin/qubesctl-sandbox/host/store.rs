//! The file in which a host lasts from one run to the next.

use std::collections::BTreeMap;
use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::description::Network;
use crate::qubesd::model::Model;
use crate::{namespaces, paths};

/// Raise it when the state file or the directory's layout changes.
const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
pub struct Settings {
    pub network: Network,
    /// Paths of this machine, by where they show in dom0.
    pub mounts: BTreeMap<PathBuf, PathBuf>,
}

#[derive(Deserialize)]
struct Version {
    format: u32,
}

#[derive(Serialize, Deserialize)]
struct State<S, M> {
    format: u32,
    /// Layers are marked differently with and without root, so neither can use the other's.
    rootless: bool,
    settings: S,
    model: M,
}

/// Moves into a host's directory and reads its state. The file returned holds the host's lock.
pub fn open(directory: &Path) -> Result<(File, Settings, Model)> {
    std::env::set_current_dir(directory).context("cannot open the sandbox")?;
    let lock = File::open(".")?;
    match lock.try_lock() {
        Err(TryLockError::WouldBlock) => bail!("another run is using this sandbox"),
        other => other?,
    }
    let json = fs::read(paths::STATE)
        .context("this is no sandbox; make one with `qubesctl-sandbox init`")?;
    let damaged = || format!("{} is damaged", paths::STATE);
    let Version { format } = serde_json::from_slice(&json).with_context(damaged)?;
    ensure!(
        format == FORMAT,
        "this sandbox has format {format}, and this program reads format {FORMAT}; make a new one"
    );
    let mut state: State<Settings, Model> = serde_json::from_slice(&json).with_context(damaged)?;
    let maker = if state.rootless {
        "without root"
    } else {
        "by root"
    };
    ensure!(
        state.rootless == namespaces::is_rootless(),
        "this sandbox was made {maker}, and must be run the same way"
    );
    // What qubes wrote before a run was killed is kept, as after a power cut.
    state
        .model
        .qubes
        .values_mut()
        .for_each(|qube| qube.volumes.commit());
    state.model.remove_preloaded();
    Ok((lock, state.settings, state.model))
}

pub fn serialise(settings: &Settings, model: &Model) -> Result<Vec<u8>> {
    Ok(serde_json::to_vec(&State {
        format: FORMAT,
        rootless: namespaces::is_rootless(),
        settings,
        model,
    })?)
}

pub fn save(state: &[u8]) -> Result<()> {
    let draft = Path::new(paths::STATE).with_extension("new");
    fs::write(&draft, state)
        .and_then(|()| fs::rename(&draft, paths::STATE))
        .context("cannot save the sandbox's state")
}
