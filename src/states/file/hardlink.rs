//! `file.hardlink`: another name for a file.

use std::os::unix::fs::MetadataExt;

use anyhow::{Context, Result, bail};

use super::{shown, target_of};
use crate::engine::{Machine, Outcome, StateCall};
use crate::system::disk::{self, LastLink};
use crate::system::files::HomePath;
use crate::system::files::mode::OptionalMode;
use crate::system::files::permissions::Ownership;
use crate::system::files::planned::{PathKind, Planned};
use crate::system::paths;
use crate::system::source::SourceHost;
use crate::{arguments, map};

arguments! {
    pub struct Hardlink {
        target: HomePath,
        force: bool = false,
        makedirs: bool = false,
        // These are for the directories that are created above it.
        ownership: Ownership,
        dir_mode: OptionalMode,
    }
}

pub fn hardlink(machine: &Machine, call: &StateCall, wanted: Hardlink) -> Result<Outcome> {
    let (path, planned) = (target_of(call, LastLink::Keep)?, machine.planned_files());
    let (original, name, target) = (&*wanted.target, shown(&path), wanted.target.display());
    if !original.is_absolute() {
        bail!("Specified target {target} is not an absolute path");
    }
    if !planned.has(original, LastLink::Follow)? {
        bail!("Target {target} for hard link does not exist");
    }
    for (direction, end) in [("to", &*path), ("from", original)] {
        if planned.kind(end, LastLink::Keep)? == Some(PathKind::Directory) {
            bail!(
                "Unable to hard link {direction} directory {}",
                end.display()
            );
        }
    }
    let mut current = disk::look(&path, LastLink::Keep)?;
    current.take_if(|_| matches!(planned.at(&path, LastLink::Keep), Some(Planned::Absent)));
    let identity = |found: &std::fs::Metadata| (found.dev(), found.ino());
    let is_same = current.is_some()
        && current.as_ref().map(identity)
            == disk::look(original, LastLink::Keep)?.as_ref().map(identity);
    if is_same && planned.at(original, LastLink::Keep).is_none() {
        return Ok(Outcome::unchanged(match machine.permit() {
            Some(_) => format!("Target of hard link {name} is already pointing to {target}"),
            None => format!("The hard link {name} is presently targetting {target}"),
        }));
    }
    // Replacing it would lose its contents.
    let is_only_name = current.as_ref().is_some_and(|found| found.nlink() == 1);
    if is_only_name && !wanted.force {
        bail!("File exists where the hard link {name} should be");
    }
    let Some(permit) = machine.permit() else {
        planned.note(&path, Planned::Absent);
        planned.note(&path, Planned::SOME_FILE);
        return Ok(match current {
            None => Outcome::would_change(
                format!("Hard link {name} to {target} is set for creation"),
                map! { "new" => name },
            ),
            Some(_) => Outcome::would_change(
                format!("Link {name} target is set to be changed to {target}"),
                map! { "change" => name },
            ),
        });
    };
    let (parent, owner) = (paths::parent(&path), wanted.ownership.look_up());
    owner.require_accounts()?;
    if !wanted.makedirs && !parent.is_dir() {
        bail!(
            "Directory {} for hard link is not present",
            parent.display()
        );
    }
    owner
        .with_mode(wanted.dir_mode.0)
        .create_directories(permit, parent)?;
    disk::place_hard_link(permit, original, &path)
        .with_context(|| format!("Unable to create new hard link {name} -> {target}"))?;
    let done = if current.is_some() && !is_only_name {
        "Set target of"
    } else {
        "Created new"
    };
    let mut changes = crate::data::Map::from_iter(
        is_only_name.then_some(("forced", "File for hard link was forcibly replaced")),
    );
    changes.insert("new", &name);
    Ok(Outcome::changed(
        format!("{done} hard link {name} -> {target}"),
        changes,
    ))
}
