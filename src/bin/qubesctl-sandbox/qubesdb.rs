//! What dom0 told a qube about itself at boot.

use std::collections::BTreeMap;

pub fn read(key: &str) -> Option<String> {
    let json = std::fs::read(crate::paths::inside::QUBESDB).ok()?;
    serde_json::from_slice::<BTreeMap<String, String>>(&json)
        .ok()?
        .remove(key)
}

/// dom0's entry for the host's memory in MiB.
pub const HOST_MEMORY: &str = "/sandbox/memory";
