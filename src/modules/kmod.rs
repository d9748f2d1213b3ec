//! `kmod.*`: kernel modules, now and at boot.

use std::collections::BTreeSet;

use anyhow::{Result, bail};

use crate::engine::{Function, Params};
use crate::system::config_file;
use crate::system::process::Program;

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    Function::host("kmod.mod_list", "only_persist=", "The loaded modules, or those loaded at boot.", |_, params| {
        Ok(if params.flag("only_persist", false) { persistent()? } else { loaded()? }.into_iter().collect())
    }),
    Function::host("kmod.is_loaded", "mod", "Whether a module is loaded.", |_, params| Ok(loaded()?.contains(&named(params)?).into())),
    Function::host("kmod.check_available", "mod", "Whether the kernel has a module.", |_, params| Ok(file_of(&named(params)?)?.is_some().into())),
    Function::host("kmod.load", "mod, persist=", "Loads a module, and returns those that came with it.", |_, params| {
        Ok(load(&named(params)?, params.flag("persist", false))?.into_iter().collect())
    }),
    Function::host("kmod.remove", "mod, persist=, comment=", "Unloads a module.", |_, params| {
        Ok(remove(&named(params)?, params.flag("persist", false), params.flag("comment", true))?.into_iter().collect())
    }),
];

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

fn named(params: &Params) -> Result<String> {
    canonical(&params.required_text("mod")?)
}

pub fn loaded() -> Result<BTreeSet<String>> {
    let listing = Program::new("lsmod").output(crate::system::Permit::unconverted())?;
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
        .run(crate::system::Permit::unconverted())?;
    Ok((found.retcode == 0).then(|| found.stdout.trim().to_owned()))
}

/// Returns the modules that were loaded or entered for boot.
pub fn load(module: &str, persist: bool) -> Result<BTreeSet<String>> {
    let before = loaded()?;
    Program::new("modprobe")
        .arg(module)
        .output(crate::system::Permit::unconverted())?;
    let mut affected = &loaded()? - &before;
    if persist && !persistent()?.contains(module) {
        let mut lines = config_file::read_lines(AT_BOOT)?;
        lines.retain(|line| line.trim_start_matches('#').trim() != module);
        lines.push(module.to_owned());
        config_file::write_lines(crate::system::Permit::unconverted(), AT_BOOT, &lines)?;
        affected.insert(module.to_owned());
    }
    Ok(affected)
}

/// Returns the modules that were unloaded or struck off for boot.
pub fn remove(module: &str, persist: bool, comment_out: bool) -> Result<BTreeSet<String>> {
    let before = loaded()?;
    if before.contains(module) {
        Program::new("rmmod")
            .arg(module)
            .output(crate::system::Permit::unconverted())?;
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
        config_file::write_lines(
            crate::system::Permit::unconverted(),
            AT_BOOT,
            &Vec::from_iter(lines),
        )?;
        affected.insert(module.to_owned());
    }
    Ok(affected)
}
