//! The states that care only whether a path is there.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Result, anyhow, bail};

use super::{clean, name_of, shown, target_of};
use crate::data::Value;
use crate::engine::{Machine, Outcome, StateCall};
use crate::system::disk::{self, LastLink};
use crate::system::files::disclosure::FileSecrecy;
use crate::system::files::permissions::Permissions;
use crate::system::files::planned::{NotKnownYet, PathKind, Planned, not_known_yet};
use crate::system::files::prune::Pruning;
use crate::system::files::transfer::{self, Seconds};
use crate::system::paths;
use crate::system::source::SourceHost;
use crate::{arguments, map};

/// Where packages put their files.
const SYSTEM_DIRECTORIES: [&str; 5] = ["/etc", "/lib", "/opt", "/usr", "/var"];

pub fn absent(machine: &Machine, call: &StateCall, (): ()) -> Result<Outcome> {
    let (path, planned) = (name_of(call)?, machine.planned_files());
    let name = shown(&path);
    let Some(kind) = planned.kind(&path, LastLink::Keep)? else {
        let comment = format!("File {name} is not present");
        // A tree often removes a file that the package before it brings.
        let doubt = planned.excuse(anyhow!("{comment}"), &["pkg"]);
        return match doubt.is::<NotKnownYet>()
            && SYSTEM_DIRECTORIES.iter().any(|top| path.starts_with(top))
        {
            true => Err(doubt),
            false => Ok(Outcome::unchanged(comment)),
        };
    };
    if kind == PathKind::Directory && paths::is_root(&path) {
        bail!("Refusing to make \"/\" absent");
    }
    let kind = if kind == PathKind::Directory {
        "Directory"
    } else {
        "File"
    };
    let changes = map! { "removed" => &name };
    let Some(permit) = machine.permit() else {
        planned.note(&path, Planned::Absent);
        return Ok(Outcome::would_change(
            format!("{kind} {name} is set for removal"),
            changes,
        ));
    };
    clean::remove(permit, &path)?;
    Ok(Outcome::changed(
        format!("Removed {} {name}", kind.to_lowercase()),
        changes,
    ))
}

/// That something is there is no secret, so any link is followed.
fn is_there(machine: &Machine, path: &Path) -> Result<bool> {
    match machine.planned_files().at(path, LastLink::Follow) {
        None => Ok(disk::glimpse(path, LastLink::Follow)?.is_some()),
        Some(Planned::Unknown) => Err(not_known_yet(path)),
        Some(planned) => Ok(!matches!(planned, Planned::Absent)),
    }
}

pub fn exists(machine: &Machine, call: &StateCall, (): ()) -> Result<Outcome> {
    let name = paths::expand_user(&call.name);
    if !is_there(machine, name.as_ref())? {
        machine.planned_files().doubt_absence(name.as_ref())?;
        bail!("Specified path {name} does not exist");
    }
    Ok(Outcome::unchanged(format!("Path {name} exists")))
}

pub fn missing(machine: &Machine, call: &StateCall, (): ()) -> Result<Outcome> {
    let name = paths::expand_user(&call.name);
    if is_there(machine, name.as_ref())? {
        return Err(machine
            .planned_files()
            .excuse(anyhow!("Specified path {name} exists"), &["cmd", "pkg"]));
    }
    Ok(Outcome::unchanged(format!("Path {name} is missing")))
}

arguments! {
    pub struct Touch {
        atime: Option<Seconds>,
        mtime: Option<Seconds>,
        makedirs: bool = false,
    }
}

pub fn touch(machine: &Machine, call: &StateCall, wanted: Touch) -> Result<Outcome> {
    let (path, planned) = (name_of(call)?, machine.planned_files());
    let (name, mut current) = (shown(&path), disk::look(&path, LastLink::Follow)?);
    let [accessed, modified] = [wanted.atime, wanted.mtime].map(|time| time.map(|time| time.0));
    let foreseen = planned.at(&path, LastLink::Follow);
    current.take_if(|_| matches!(foreseen, Some(Planned::Absent)));
    let times = current
        .as_ref()
        .map(|current| (Some(current.atime()), Some(current.mtime())));
    if foreseen.is_none() && times == Some((accessed, modified)) {
        return Ok(Outcome::unchanged(format!(
            "File {name} exists and has the correct times"
        )));
    }
    let changes = map! { if current.is_some() { "touched" } else { "new" } => &name };
    let Some(permit) = machine.permit() else {
        if current.is_some() {
            return Ok(Outcome::would_change(
                format!("Times set to be updated on file {name}"),
                changes,
            ));
        }
        if matches!(foreseen, None | Some(Planned::Absent)) {
            planned.note_file(&path, Some(&[]), FileSecrecy::of_mode(paths::masked(0o666)));
        }
        return Ok(Outcome::would_change(
            format!("File {name} is set to be created"),
            changes,
        ));
    };
    if !wanted.makedirs && !paths::parent(&path).is_dir() {
        bail!("Directory not present to touch file {name}");
    }
    Permissions::default().create_directories(permit, paths::parent(&path))?;
    transfer::touch(permit, &path, wanted.atime, wanted.mtime)?;
    let comment = match current {
        Some(current) if current.is_dir() => format!("Updated times on directory {name}"),
        Some(_) => format!("Updated times on file {name}"),
        None => format!("Created empty file {name}"),
    };
    Ok(Outcome::changed(comment, changes))
}

arguments! {
    pub struct Prune {
        pruning: Pruning,
        ignore_errors: bool = false,
    }
}

pub fn pruned(machine: &Machine, call: &StateCall, mut wanted: Prune) -> Result<Outcome> {
    let (path, planned) = (target_of(call, LastLink::Follow)?, machine.planned_files());
    let name = shown(&path);
    if planned.kind(&path, LastLink::Follow)? != Some(PathKind::Directory) {
        return Ok(Outcome::unchanged(format!(
            "Directory {name} is not present"
        )));
    }
    planned.require_nothing_within(&path)?;
    wanted.pruning.recurse |= wanted.ignore_errors;
    let mut pruned = wanted.pruning.run(machine.permit(), &path)?;
    if !pruned.kept.is_empty() && !wanted.ignore_errors {
        let failure = anyhow!(
            "Failed to remove directory {name}: {} is not empty",
            pruned.kept[0].0.display()
        );
        return Ok(match machine.permit() {
            Some(_) => Outcome::failed(format!("Failed to remove directory {name}"))
                .with_changes(pruned.to_map()),
            None => planned.excuse(failure, &["cmd", "pkg"]).into(),
        });
    }
    pruned.deleted.sort();
    Ok(match machine.permit() {
        _ if pruned.deleted.is_empty() => {
            Outcome::unchanged(format!("Nothing to remove from directory {name}"))
        }
        None => {
            pruned
                .deleted
                .iter()
                .rev()
                .for_each(|gone| planned.note(gone, Planned::Absent));
            Outcome::would_change(
                format!("Directory {name} is set for removal"),
                map! { "deleted" => name },
            )
        }
        Some(_) if wanted.pruning.recurse => Outcome::changed(
            format!("Recursively removed empty directories under {name}"),
            map! { "deleted" => Value::from_iter(pruned.deleted.iter().map(|gone| shown(gone))) },
        ),
        Some(_) => Outcome::changed(
            format!("Removed directory {name}"),
            map! { "deleted" => name },
        ),
    })
}
