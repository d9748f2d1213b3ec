//! The user's tree: configuration, roots, tops, pillar and the checks before a run.

mod config;
mod files;
pub mod grains;
pub mod pillar;
pub mod preflight;
mod roots;
pub mod tops;

use anyhow::Result;

use crate::data::Map;
pub use config::{Config, ConfigOverrides};
pub use files::{Entry, EntryKind, Files, Sha256};
pub use roots::Roots;

/// What dom0 knows about its qubes.
pub trait QubeFacts {
    /// The value of the pillar key `qubes`; `None` for an unknown qube.
    fn pillar_of(&self, qube: &str) -> Result<Option<Map>>;
}
