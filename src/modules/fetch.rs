//! A copy on the host of a file that a state names by URL.

use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result, bail};

use crate::engine::Machine;

pub fn to_file(machine: &Machine, url: &str, destination: &Path) -> Result<()> {
    if !url.starts_with("salt://") {
        bail!("{url} is neither an absolute path nor a salt:// URL");
    }
    let mut file = File::create(destination)
        .with_context(|| format!("cannot create {}", destination.display()))?;
    machine.supplier().fetch(url, &mut file)
}
