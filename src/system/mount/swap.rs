//! Swap devices and files.

use anyhow::{Context, Result};

use super::{device_path, hold, real_path};
use crate::data::{Map, Value};
use crate::system::process::Program;
use crate::system::{Permit, ffi};

/// By path, as `mount.swaps` gives them.
pub fn active() -> Result<Map> {
    let listing = std::fs::read_to_string("/proc/swaps").context("cannot read /proc/swaps")?;
    let entries = listing.lines().skip(1).filter_map(|line| {
        let mut fields = line.split_whitespace();
        let path = fields.next()?.replace("\\040", " ");
        Some((
            path,
            Map::from_iter(["type", "size", "used", "priority"].into_iter().zip(fields)),
        ))
    });
    Ok(entries.collect())
}

/// `None` when it is not in use.
pub fn facts(device: &str) -> Result<Option<Map>> {
    let Ok(path) = device_path(device) else {
        return Ok(None);
    };
    Ok(active()?
        .get(&real_path(&path).to_string_lossy())
        .and_then(Value::as_map)
        .cloned())
}

pub fn switch_on(permit: Permit, device: &str, priority: Option<i64>) -> Result<()> {
    if let Some(held) = hold(device, None)? {
        return ffi::swap_on(permit, &held.path(), priority)
            .with_context(|| format!("cannot swap to {device}"));
    }
    let priority = priority.map(|priority| format!("--priority={priority}"));
    Program::new("swapon")
        .args(priority)
        .args(["--", device])
        .output(permit)
        .map(drop)
}

pub fn switch_off(permit: Permit, device: &str) -> Result<()> {
    if let Some(held) = hold(device, None)? {
        return ffi::swap_off(permit, &held.path())
            .with_context(|| format!("cannot stop swapping to {device}"));
    }
    Program::new("swapoff")
        .args(["--", device])
        .output(permit)
        .map(drop)
}
