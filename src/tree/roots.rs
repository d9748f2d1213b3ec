//! The state or pillar roots on this machine.

use std::io::Write;

use anyhow::{Result, bail};

use super::{Config, Entry, Files, Sha256};

/// `Send` and `Sync`: the qubes of one run share it.
pub struct Roots {}

impl Roots {
    pub fn states(_: &Config) -> Self {
        Self {} // SKELETON
    }

    pub fn pillar(_: &Config) -> Self {
        Self {} // SKELETON
    }

    /// The state roots less everything that resolves into the pillar roots: all that a
    /// disposable may list or read.
    pub fn offered_to_qubes(_: &Config) -> Result<Self> {
        bail!("SKELETON")
    }
}

impl Files for Roots {
    fn environments(&self) -> Vec<String> {
        Vec::new() // SKELETON
    }
    fn stat(&self, _: &str, _: &str) -> Result<Option<Entry>> {
        bail!("SKELETON")
    }
    fn list(&self, _: &str, _: &str) -> Result<Vec<Entry>> {
        bail!("SKELETON")
    }
    fn copy_to(&self, _: &str, _: &str, _: &mut dyn Write) -> Result<()> {
        bail!("SKELETON")
    }
    fn digest(&self, _: &str, _: &str) -> Result<Sha256> {
        bail!("SKELETON")
    }
    fn origin(&self, _: &str, path: &str) -> String {
        path.to_owned() // SKELETON
    }
}
