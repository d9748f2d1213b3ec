//! The quick look at the tree before each run, and the repairs of `qubesctl doctor --fix`.

use anyhow::{Result, bail};

use super::Config;

pub struct Finding {
    /// One line, which names the fix.
    pub message: String,
    /// Whether a run would be wrong, and so must not start.
    pub is_fatal: bool,
}

impl Finding {
    /// Makes the repair and says what it did; `None` when only the user can.
    pub fn repair(&self) -> Result<Option<String>> {
        bail!("SKELETON")
    }
}

/// Changes nothing.
pub fn inspect(_: &Config) -> Vec<Finding> {
    Vec::new() // SKELETON
}
