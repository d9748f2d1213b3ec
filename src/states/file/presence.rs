//! The states that care only whether a path is there.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Result, bail};

use super::{clean, shown, target_of};
use crate::engine::{Machine, Outcome, StateCall};
use crate::map;
use crate::modules::file::permissions::Permissions;
use crate::modules::file::transfer;
use crate::system::paths;

pub fn absent(_: &Machine, call: &StateCall) -> Result<Outcome> {
    let path = target_of(call)?;
    let name = shown(&path);
    let Ok(found) = path.components().as_path().symlink_metadata() else {
        return Ok(Outcome::unchanged(format!("File {name} is not present")));
    };
    if found.is_dir() && paths::is_root(&path) {
        bail!("Refusing to make \"/\" absent");
    }
    let (kind, changes) = (
        if found.is_dir() { "Directory" } else { "File" },
        map! { "removed" => &name },
    );
    if call.test {
        return Ok(Outcome::would_change(
            format!("{kind} {name} is set for removal"),
            changes,
        ));
    }
    clean::remove(&path)?;
    Ok(Outcome::changed(
        format!("Removed {} {name}", kind.to_lowercase()),
        changes,
    ))
}

pub fn exists(_: &Machine, call: &StateCall) -> Result<Outcome> {
    let name = paths::expand_user(&call.name);
    if !Path::new(&name).exists() {
        bail!("Specified path {name} does not exist");
    }
    Ok(Outcome::unchanged(format!("Path {name} exists")))
}

pub fn missing(_: &Machine, call: &StateCall) -> Result<Outcome> {
    let name = paths::expand_user(&call.name);
    if Path::new(&name).exists() {
        bail!("Specified path {name} exists");
    }
    Ok(Outcome::unchanged(format!("Path {name} is missing")))
}

pub fn touch(_: &Machine, call: &StateCall) -> Result<Outcome> {
    let (params, path) = (&call.params, target_of(call)?);
    let (name, current) = (shown(&path), path.metadata().ok());
    let (accessed, modified) = (params.int("atime")?, params.int("mtime")?);
    if current.as_ref().is_some_and(|current| {
        (accessed, modified) == (Some(current.atime()), Some(current.mtime()))
    }) {
        return Ok(Outcome::unchanged(format!(
            "File {name} exists and has the correct times"
        )));
    }
    let changes = map! { if current.is_some() { "touched" } else { "new" } => &name };
    if call.test {
        return Ok(match current {
            Some(_) => {
                Outcome::would_change(format!("Times set to be updated on file {name}"), changes)
            }
            None => Outcome::would_change(format!("File {name} is set to be created"), changes),
        });
    }
    if !params.flag("makedirs", false) && !paths::parent(&path).is_dir() {
        bail!("Directory not present to touch file {name}");
    }
    Permissions::default().create_directories(paths::parent(&path))?;
    transfer::touch(&path, accessed, modified)?;
    let comment = match current {
        Some(current) if current.is_dir() => format!("Updated times on directory {name}"),
        Some(_) => format!("Updated times on file {name}"),
        None => format!("Created empty file {name}"),
    };
    Ok(Outcome::changed(comment, changes))
}
