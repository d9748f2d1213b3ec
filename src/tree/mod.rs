//! The user's tree: configuration, roots, tops, pillar and the checks before a run.

mod config;
pub mod extensions;
mod files;
pub mod grains;
pub mod matchers;
pub mod pillar;
pub mod preflight;
mod roots;
pub mod sls;
pub mod tops;

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

use anyhow::Result;

use crate::data::Map;
pub use config::{Config, ConfigOverrides, read_mapping};
pub use files::{EntryKind, Files, RootEntry, Sha256};
pub use roots::{Roots, normalise};

/// What dom0 knows about its qubes.
pub trait QubeFacts {
    /// The value of the pillar key `qubes`; `None` for an unknown qube.
    fn pillar_of(&self, qube: &str) -> Result<Option<Map>>;
}

/// For a fault in the tree, which would otherwise be reported once for every qube.
fn warn_once(message: String) {
    static SAID: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    let mut said = SAID.lock().unwrap_or_else(PoisonError::into_inner);
    if !said.contains(&message) {
        tracing::warn!("{message}");
        said.insert(message);
    }
}
