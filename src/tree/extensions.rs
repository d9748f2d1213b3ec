//! A user's own Python modules: the files in `_modules`, `_states` and the like.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::tops::environment_order;
use super::{Config, EntryKind, Files};
use crate::system::{Permit, atomic, disk, paths};

/// As `saltutil.sync_all` names them.
#[rustfmt::skip]
pub const KINDS: [&str; 20] = [
    "tops", "clouds", "beacons", "modules", "states", "sdb", "grains", "renderers", "returners",
    "output", "utils", "log_handlers", "executors", "proxymodules", "engines", "thorium",
    "serializers", "matchers", "pillar", "wrapper",
];

/// What the Qubes packages install. All that these do is built in, so they are never loaded.
#[rustfmt::skip]
const STOCK: &[(&str, &[&str])] = &[
    ("grains", &["boot_mode", "pci_devs", "redefined_dom0_grains", "whonix"]),
    ("modules", &["debug", "ext_module_qvm", "module_utils", "qubes", "qubes_dom0_update", "topd"]),
    ("pillar", &super::pillar::QUBES_EXT_PILLARS),
    ("states", &["debug", "ext_state_qvm", "status"]),
    ("utils", &["__init__", "fileinfo", "matcher", "nulltype", "pathinfo", "pathutils", "qubes_utils", "toputils"]),
];

#[derive(Clone, Debug, PartialEq)]
pub struct Extension {
    pub saltenv: String,
    /// Relative to the roots, such as `_modules/hello.py`.
    pub path: String,
    /// Relative to its kind's directory, such as `hello.py` or `package/__init__.py`.
    pub file: String,
}

impl Extension {
    /// The name of the module or package that the file belongs to.
    pub fn module(&self) -> &str {
        self.file.split(['/', '.']).next().unwrap_or_default()
    }
}

fn directory_of(kind: &str) -> &str {
    match kind {
        "proxymodules" => "proxy",
        other => other,
    }
}

fn is_users_own(kind: &str, file: &str) -> bool {
    let stock = STOCK.iter().find(|(stock_kind, _)| *stock_kind == kind);
    let is_stock = |stem| stock.is_some_and(|(_, names)| names.contains(&stem));
    let stem = file.strip_suffix(".py").or(file.strip_suffix(".zip"));
    stem.is_some_and(|stem| !is_stock(stem) && !stem.starts_with('.'))
}

/// The user's files of one kind from every environment, by name. As in Salt, a later
/// environment's file replaces an earlier one's.
pub fn find(files: &dyn Files, config: &Config, kind: &str) -> Result<Vec<Extension>> {
    let directory = format!("_{}/", directory_of(kind));
    let mut found = BTreeMap::new();
    for saltenv in environment_order(files, config) {
        for entry in files.list(&saltenv, directory.trim_end_matches('/'))? {
            let file = entry.path.strip_prefix(&directory).unwrap_or_default();
            if entry.kind == EntryKind::File && is_users_own(kind, file) {
                let extension = Extension {
                    saltenv: saltenv.clone(),
                    file: file.to_owned(),
                    path: entry.path,
                };
                found.insert(extension.file.clone(), extension);
            }
        }
    }
    Ok(found.into_values().collect())
}

fn cache_of(config: &Config, kind: &str) -> Result<PathBuf> {
    let cache = config.text("extension_modules");
    let cache = cache.context("the option 'extension_modules' is empty")?;
    Ok(Path::new(&cache).join(directory_of(kind)))
}

/// Makes `extension_modules` hold the user's files of one kind, and names those whose contents
/// changed. Salt's copies of the stock modules stay, so that the original keeps working.
pub fn sync(permit: Permit, files: &dyn Files, config: &Config, kind: &str) -> Result<Vec<String>> {
    let cache = cache_of(config, kind)?;
    let extensions = find(files, config, kind)?;
    let mut changed = Vec::new();
    for Extension {
        saltenv,
        path,
        file,
    } in &extensions
    {
        let bytes = files.read(saltenv, path)?;
        let bytes = bytes.with_context(|| format!("salt://{path} has just been removed"))?;
        let copy = cache.join(file);
        if fs::read(&copy).is_ok_and(|cached| cached == bytes) {
            continue;
        }
        let parent = paths::parent(&copy);
        disk::create_dir_all(permit, parent, 0o777)
            .with_context(|| format!("cannot create {}", parent.display()))?;
        atomic::write(permit, &copy, &bytes, 0o600)?;
        let (stem, _) = file.rsplit_once('.').unwrap_or((file, ""));
        changed.push(format!("{}.{}", directory_of(kind), stem.replace('/', ".")));
    }
    remove_copies(permit, config, kind, &extensions)?;
    Ok(changed)
}

/// Removes the copies of the user's files, except those that are still `wanted`.
pub fn remove_copies(
    permit: Permit,
    config: &Config,
    kind: &str,
    wanted: &[Extension],
) -> Result<()> {
    let cache = cache_of(config, kind)?;
    if !cache.is_dir() {
        return Ok(());
    }
    let cannot_clean = || format!("cannot clean {}", cache.display());
    for copy in crate::system::disk::below(&cache, None).with_context(cannot_clean)? {
        let file = copy.strip_prefix(&cache)?.to_string_lossy();
        if is_users_own(kind, &file) && !wanted.iter().any(|kept| kept.file == file) {
            disk::remove(permit, &copy).with_context(cannot_clean)?;
        }
    }
    Ok(())
}
