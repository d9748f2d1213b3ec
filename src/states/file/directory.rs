//! `file.directory`: a directory, and the owner and mode of what it holds.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::clean::{self, Cleaning};
use super::repairs::{RecurseWords, Recursion, Repair};
use super::{shown, target_of};
use crate::data::Map;
use crate::data::arguments::Truthy;
use crate::engine::{Machine, Outcome, StateCall};
use crate::system::disk::{self, LastLink};
use crate::system::files::mode::OptionalMode;
use crate::system::files::permissions::{Ownership, Permissions};
use crate::system::files::planned::Planned;
use crate::system::files::transfer;
use crate::system::paths;
use crate::system::source::SourceHost;
use crate::{arguments, map};

arguments! {
    pub struct Directory {
        ownership: Ownership,
        mode: OptionalMode,
        dir_mode: OptionalMode,
        file_mode: OptionalMode,
        makedirs: bool = false,
        recurse: Truthy<RecurseWords>,
        max_depth: Option<usize>,
        children_only: bool = false,
        follow_symlinks: bool = false,
        cleaning: Cleaning,
        force: bool = false,
        backupname: Option<String>,
        allow_symlink: bool = true,
    }
    ignored ["win_owner", "win_perms", "win_deny_perms", "win_inheritance", "win_perms_reset"] "it is for Windows";
}

pub fn directory(machine: &Machine, call: &StateCall, asked: Directory) -> Result<Outcome> {
    let path = target_of(call, LastLink::Keep)?
        .components()
        .as_path()
        .to_owned();
    if asked.max_depth.is_some() && asked.cleaning.clean {
        bail!("Cannot specify both max_depth and clean");
    }
    clean::refuse_root(&path, &asked.cleaning)?;
    let wanted = asked
        .ownership
        .look_up()
        .with_mode(asked.dir_mode.0.or(asked.mode.0));
    if machine.permit().is_some() {
        wanted.require_accounts()?;
    }
    if is_made_anew(machine, &path) {
        return create(machine, &path, &wanted);
    }
    let is_in_the_way =
        path.is_file() || (path.is_symlink() && (asked.force || !asked.allow_symlink));
    let mut changes = match is_in_the_way {
        true => make_way(machine, &path, &asked)?,
        false => disk::check(&path, LastLink::Follow).map(|()| Map::new())?,
    };
    if is_in_the_way || !path.is_dir() {
        if machine.permit().is_some() && !asked.makedirs && !paths::parent(&path).is_dir() {
            bail!("No directory to create {} in", path.display());
        }
        let mut created = create(machine, &path, &wanted)?;
        if changes.contains("backup") {
            created.comment = format!(
                "{} would be backed up and replaced with a new directory",
                path.display()
            );
        }
        changes.extend(created.changes.clone());
        return Ok(created.with_changes(changes));
    }

    let recursion = Recursion::new(&asked, &wanted);
    let mut repairs = recursion.repairs(&machine.planned_files(), &path, &asked)?;
    if !asked.children_only {
        repairs.extend(own_repairs(machine, &path, &wanted, asked.follow_symlinks)?);
    }
    let strays = clean::strays(&path, &[], &asked.cleaning)?;
    let mut outcome = settle(machine, &path, &repairs, &strays, asked.children_only)?;
    if outcome.changes.is_empty() && asked.recurse.0.is_some() {
        machine.planned_files().require_nothing_within(&path)?;
    }
    if recursion.is_silent && machine.permit().is_some() && !outcome.changes.is_empty() {
        let changes = &mut outcome.changes;
        changes.retain(|key, _| !key.to_string().starts_with('/'));
        changes.insert("recursion", "Changes silenced");
    }
    Ok(outcome)
}

/// Whether an earlier state of a dry run would have removed what the disk has there.
pub fn is_made_anew(machine: &Machine, path: &Path) -> bool {
    matches!(
        machine.planned_files().at(path, LastLink::Keep),
        Some(Planned::Absent | Planned::Directory)
    )
}

/// One directory with its parents, and nothing that it holds.
pub fn ensure(machine: &Machine, path: &Path, wanted: &Permissions) -> Result<Outcome> {
    let found = if is_made_anew(machine, path) {
        None
    } else {
        disk::look(path, LastLink::Follow)?
    };
    match found {
        Some(found) if found.is_file() => {
            bail!("Specified location {} exists and is a file", path.display())
        }
        Some(found) if found.is_dir() => settle(
            machine,
            path,
            &own_repairs(machine, path, wanted, false)?,
            &[],
            false,
        ),
        _ => create(machine, path, wanted),
    }
}

/// A link that stands for the directory has no mode, so the directory gets that in any case.
fn own_repairs(
    machine: &Machine,
    path: &Path,
    wanted: &Permissions,
    follows_link: bool,
) -> Result<Vec<Repair>> {
    let planned = machine.planned_files();
    let mut repairs = Vec::from_iter(Repair::needed(
        &planned,
        path.to_owned(),
        wanted,
        follows_link,
    )?);
    if !follows_link && path.is_symlink() {
        let mode = Permissions::default().with_mode(wanted.mode);
        repairs.extend(Repair::needed(
            &planned,
            disk::resolve(path)?,
            &mode,
            false,
        )?);
    }
    Ok(repairs)
}

fn create(machine: &Machine, path: &Path, wanted: &Permissions) -> Result<Outcome> {
    let changes = map! { shown(path) => map! { "directory" => "new" } };
    let Some(permit) = machine.permit() else {
        machine.planned_files().note(path, Planned::Directory);
        return Ok(preview(changes));
    };
    wanted.create_directories(permit, path)?;
    Ok(Outcome::changed("", changes))
}

fn settle(
    machine: &Machine,
    path: &Path,
    repairs: &[Repair],
    strays: &[PathBuf],
    is_for_children: bool,
) -> Result<Outcome> {
    let described = |repairs: &[Repair]| -> Map {
        let describe = |repair: &Repair| (shown(&repair.path), repair.differences.clone());
        repairs.iter().map(describe).collect()
    };
    let mut changes = described(repairs);
    changes.extend(
        strays
            .iter()
            .map(|stray| (shown(stray), map! { "removed" => "Removed due to clean" })),
    );
    if changes.is_empty() {
        return Ok(Outcome::unchanged(format!(
            "The directory {} is in the correct state",
            path.display()
        )));
    }
    let Some(permit) = machine.permit() else {
        clean::note_removals(machine, strays);
        return Ok(preview(changes));
    };
    for (done, repair) in repairs.iter().enumerate() {
        if let Err(error) = repair.wanted.apply(permit, &repair.path, &repair.current) {
            return Ok(Outcome::from(error).with_changes(described(&repairs[..done])));
        }
    }
    // Salt repeats at the top the last value of each kind that it set, from the outside in.
    let (top, below): (Vec<_>, Vec<_>) = repairs.iter().partition(|repair| repair.path == path);
    changes.extend(
        top.into_iter()
            .chain(below)
            .flat_map(|repair| &repair.differences),
    );
    if strays.is_empty() {
        let part = if is_for_children { "/*" } else { "" };
        return Ok(Outcome::changed(
            format!("Directory {}{part} updated", path.display()),
            changes,
        ));
    }
    let mut removed = Map::new();
    if let Err(error) = clean::remove_each(permit, clean::outermost(strays), &mut removed) {
        removed.extend(described(repairs));
        return Ok(Outcome::from(error).with_changes(removed));
    }
    changes.extend(removed);
    Ok(Outcome::changed(
        format!("Files cleaned from directory {}", path.display()),
        changes,
    ))
}

fn preview(changes: Map) -> Outcome {
    let mut comment = "The following files will be changed:\n".to_owned();
    for (path, differences) in &changes {
        for (key, value) in differences.as_map().into_iter().flatten() {
            comment.push_str(&format!("{path}: {key} - {value}\n"));
        }
    }
    Outcome::would_change(comment, changes)
}

/// Moves or removes the file or link that stands where the directory should be.
fn make_way(machine: &Machine, path: &Path, asked: &Directory) -> Result<Map> {
    let is_forced = asked.force;
    let mut changes = Map::new();
    if let Some(given) = &asked.backupname {
        // A bare name is beside the file, and not wherever we happen to run.
        let kept = paths::parent(path).join(given);
        let (backup, is_taken) = (kept.display(), paths::is_present(&kept));
        if is_taken && !is_forced {
            bail!("File exists where the backup target {backup} should go");
        }
        transfer::refuse_overlap(path, &kept)?;
        disk::check(&kept, LastLink::Keep)?;
        if let Some(permit) = machine.permit() {
            transfer::relocate_over(permit, path, &kept)
                .with_context(|| format!("cannot rename {} to {backup}", path.display()))?;
        } else {
            changes.extend(is_taken.then(|| {
                (
                    "forced",
                    format!("Existing file at backup path {backup} would be removed"),
                )
            }));
            changes.insert(
                "backup",
                format!("{} would be renamed to {backup}", path.display()),
            );
        }
        return Ok(changes);
    }
    let kind = if path.is_file() { "File" } else { "Symlink" };
    if !is_forced {
        bail!(
            "Specified location {} exists and is a {}",
            path.display(),
            kind.to_lowercase()
        );
    }
    let tense = match machine.permit() {
        Some(permit) => clean::remove(permit, path).map(|_| "was")?,
        None => "would be",
    };
    changes.insert("forced", format!("{kind} {tense} forcibly replaced"));
    Ok(changes)
}
