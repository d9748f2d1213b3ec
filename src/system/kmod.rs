//! Kernel modules, now and at boot.

use std::collections::BTreeSet;

use anyhow::{Result, bail};

use super::process::Program;
use super::{Permit, Purpose, config_file};

/// The file that Salt keeps, so that its entries stay managed.
const AT_BOOT: &str = "/etc/modules-load.d/salt_managed.conf";

/// The name as the kernel spells it.
pub fn canonical(name: &str) -> Result<String> {
    if name.is_empty()
        || name.starts_with('-')
        || !name
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
    {
        bail!("{name:?} is not the name of a kernel module");
    }
    Ok(name.replace('-', "_"))
}

pub fn loaded() -> Result<BTreeSet<String>> {
    let listing = Program::new("lsmod").output(Purpose::Look)?;
    Ok(listing
        .lines()
        .skip(1)
        .filter_map(|line| line.split(' ').next())
        .map(str::to_owned)
        .collect())
}

pub fn persistent() -> Result<BTreeSet<String>> {
    Ok(config_file::read_lines(AT_BOOT)?
        .iter()
        .filter_map(|line| canonical(line.trim()).ok())
        .collect())
}

/// A path, or `(builtin)`.
pub fn file_of(module: &str) -> Result<Option<String>> {
    let found = Program::new("modinfo")
        .args(["--field", "filename", module])
        .run(Purpose::Look)?;
    Ok((found.retcode == 0).then(|| found.stdout.trim().to_owned()))
}

/// Returns the modules that were loaded or entered for boot.
pub fn load(permit: Permit, module: &str, persist: bool) -> Result<BTreeSet<String>> {
    let before = loaded()?;
    Program::new("modprobe").arg(module).output(permit)?;
    let mut affected = &loaded()? - &before;
    if persist && !persistent()?.contains(module) {
        let mut lines = config_file::read_lines(AT_BOOT)?;
        lines.retain(|line| line.trim_start_matches('#').trim() != module);
        lines.push(module.to_owned());
        config_file::write_lines(permit, AT_BOOT, &lines)?;
        affected.insert(module.to_owned());
    }
    Ok(affected)
}

/// Returns the modules that were unloaded or struck off for boot.
pub fn remove(
    permit: Permit,
    module: &str,
    persist: bool,
    comment_out: bool,
) -> Result<BTreeSet<String>> {
    let before = loaded()?;
    if before.contains(module) {
        Program::new("rmmod").arg(module).output(permit)?;
    }
    let mut affected = &before - &loaded()?;
    if persist && persistent()?.contains(module) {
        let lines =
            config_file::read_lines(AT_BOOT)?
                .into_iter()
                .filter_map(|line| match canonical(line.trim()) {
                    Ok(name) if name == module => comment_out.then(|| format!("#{line}")),
                    _ => Some(line),
                });
        config_file::write_lines(permit, AT_BOOT, &Vec::from_iter(lines))?;
        affected.insert(module.to_owned());
    }
    Ok(affected)
}
