//! `/etc/salt/minion` and `minion.d`.

use std::path::PathBuf;

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};

use crate::data::Map;

/// What the command line says about configuration.
#[derive(Clone, Debug, Default)]
pub struct ConfigOverrides {
    pub config_dir: Option<PathBuf>,
    pub id: Option<String>,
    pub file_root: Option<PathBuf>,
    pub pillar_root: Option<PathBuf>,
    /// Plain options such as `state_output`, which win over the files.
    pub options: Map,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Config {
    pub id: String,
    /// Salt's `opts`, with defaults filled in.
    pub opts: Map,
}

impl Config {
    pub fn load(_: &ConfigOverrides) -> Result<Self> {
        bail!("SKELETON")
    }

    /// The same configuration under a qube's name, for rendering its pillar and top in dom0.
    #[must_use]
    pub fn with_id(&self, id: &str) -> Self {
        Self {
            id: id.to_owned(),
            opts: self.opts.clone(),
        } // SKELETON
    }

    /// What a qube's disposable and the qube itself may know: the options that compiling and
    /// running need, and nothing that is dom0's own, such as its static grains or a password.
    #[must_use]
    pub fn for_qube(&self, id: &str) -> Self {
        self.with_id(id) // SKELETON
    }
}
