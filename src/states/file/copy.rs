//! `file.copy` and `file.rename`: from one path of the host to another.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Context, Result, bail};

use super::content::start_of;
use super::{clean, preview, shown, target_of};
use crate::engine::{Machine, Outcome, StateCall};
use crate::system::atomic::Overrides;
use crate::system::checksum::Algorithm;
use crate::system::disk::{self, LastLink, Workshop};
use crate::system::files::disclosure::{Disclosure, FileSecrecy};
use crate::system::files::mode::{OptionalMode, mode_of, searchable};
use crate::system::files::permissions::{Ownership, Permissions, mode_to_keep};
use crate::system::files::planned::{PathKind, Planned, PlannedFiles};
use crate::system::files::text::DIFF_LIMIT;
use crate::system::files::{HomePath, transfer};
use crate::system::source::SourceHost;
use crate::system::{Permit, paths};
use crate::{arguments, map};

arguments! {
    pub struct Transfer {
        source: HomePath,
        force: bool = false,
        makedirs: bool = false,
    }
}

arguments! {
    pub struct Copy {
        transfer: Transfer,
        preserve: bool = false,
        ownership: Ownership,
        mode: OptionalMode,
        dir_mode: OptionalMode,
        subdir: bool = false,
        show_changes: Disclosure,
    }
}

pub fn copy(machine: &Machine, call: &StateCall, asked: Copy) -> Result<Outcome> {
    let (mut path, planned) = (target_of(call, LastLink::Keep)?, machine.planned_files());
    let (source, from) = (&*asked.transfer.source, shown(&asked.transfer.source));
    let missing = || format!("Source file \"{from}\" is not present");
    if !planned.has(source, LastLink::Follow)? {
        bail!(missing());
    }
    let mut comment = format!("Copied \"{from}\" to \"{}\"", path.display());
    if asked.subdir && planned.kind(&path, LastLink::Follow)? == Some(PathKind::Directory) {
        let name = source.file_name();
        path.push(name.with_context(|| format!("Source \"{from}\" has no name for 'subdir'"))?);
    }
    if let Some(outcome) = asked.transfer.refusal(&planned, &path)? {
        return Ok(outcome);
    }
    let name = shown(&path);
    let Some(permit) = machine.permit() else {
        let mut outcome = Outcome::would_change(
            format!("File \"{from}\" is set to be copied to \"{name}\""),
            map! {},
        );
        let floor = asked.mode.0.map_or(FileSecrecy::Open, FileSecrecy::of_mode);
        if let Planned::File { contents, secrecy } =
            plan_copy(&planned, source, LastLink::Follow, &path, floor)?
        {
            outcome.previews.push(preview::of_new_file(
                &path,
                contents.as_deref(),
                secrecy,
                asked.show_changes,
            ));
        }
        return Ok(outcome);
    };
    let original = disk::look(source, LastLink::Follow)?.with_context(missing)?;
    let owner = asked.ownership.look_up().or_default_owner();
    let wanted_for = |original: &Metadata| match asked.preserve {
        true => transfer::owner_of(original).with_mode(Some(mode_of(original))),
        false => {
            let changes_owner = !owner.differences(original).is_empty();
            owner.with_mode(asked.mode.0.or(Some(mode_to_keep(original, changes_owner))))
        }
    };
    let wanted = wanted_for(&original);
    wanted.require_accounts()?;
    let for_parents = wanted.with_mode(asked.dir_mode.0.or(wanted.mode.map(searchable)));
    asked.transfer.prepare_parent(permit, &path, &for_parents)?;

    let mut changes = map! { &name => &from };
    if !asked.preserve {
        // Salt reports what differs from a plain copy, which is ours and has the original's mode.
        let ours = Permissions::default().or_default_owner().overrides();
        changes.extend(
            wanted
                .user
                .iter()
                .filter(|user| user.id != ours.uid)
                .map(|user| ("user", &user.given)),
        );
        changes.extend(
            wanted
                .group
                .iter()
                .filter(|group| group.id != ours.gid)
                .map(|group| ("group", &group.given)),
        );
        changes.extend(
            Permissions::default()
                .with_mode(wanted.mode)
                .differences(&original),
        );
    }
    if original.is_file()
        && path.is_file()
        && Algorithm::Sha256
            .of_file(source)?
            .matches_file(&path)
            .unwrap_or(false)
    {
        comment.push_str(" - files are identical but force flag is set");
    }
    place_copy(permit, source, &path, &wanted, |file| {
        wanted_for(file).overrides()
    })
    .with_context(|| format!("Failed to copy \"{from}\" to \"{name}\""))?;
    Ok(Outcome::changed(comment, changes))
}

/// What is there is removed only when the copy is complete.
fn place_copy(
    permit: Permit,
    source: &Path,
    path: &Path,
    wanted: &Permissions,
    of_file: impl FnOnce(&Metadata) -> Overrides,
) -> Result<()> {
    if source.is_file() && !path.is_dir() {
        return Ok(transfer::copy_file(permit, source, path, of_file)?);
    }
    let workshop = Workshop::create_in(permit, paths::parent(path))?;
    let staged = workshop.path().join("copy");
    if source.is_dir() {
        transfer::copy_tree(permit, source, &staged, Some(wanted))?;
        wanted.apply_to_new(permit, &staged)?;
    } else {
        transfer::copy_file(permit, source, &staged, of_file)?;
    }
    clean::remove(permit, path)?;
    Ok(disk::rename(permit, staged, path)?)
}

/// Notes, and returns, what would be at `path`.
fn plan_copy(
    planned: &PlannedFiles,
    source: &Path,
    last: LastLink,
    path: &Path,
    floor: FileSecrecy,
) -> Result<Planned> {
    let (contents, secrecy) = match (planned.at(source, last), disk::look(source, last)?) {
        (Some(Planned::File { contents, secrecy }), _) => (contents, secrecy),
        (None, Some(found)) if found.is_file() => {
            let is_small = found.len() <= DIFF_LIMIT as u64;
            (
                is_small
                    .then(|| start_of(source))
                    .transpose()?
                    .map(Into::into),
                FileSecrecy::of_mode(found.mode()),
            )
        }
        _ => {
            planned.note(path, Planned::Unknown);
            return Ok(Planned::Unknown);
        }
    };
    let secrecy = secrecy.max(floor);
    planned.note(path, Planned::Absent);
    planned.note_file(path, contents.as_deref(), secrecy);
    Ok(Planned::File { contents, secrecy })
}

pub fn rename(machine: &Machine, call: &StateCall, asked: Transfer) -> Result<Outcome> {
    let (path, planned) = (target_of(call, LastLink::Keep)?, machine.planned_files());
    let (source, name, from) = (&*asked.source, shown(&path), shown(&asked.source));
    if planned.kind(source, LastLink::Keep)?.is_none() {
        if planned.kind(&path, LastLink::Keep)?.is_none() {
            planned.doubt_absence(source)?;
        }
        return Ok(Outcome::unchanged(format!(
            "Source file \"{from}\" has already been moved out of place"
        )));
    }
    if let Some(outcome) = asked.refusal(&planned, &path)? {
        return Ok(outcome);
    }
    let Some(permit) = machine.permit() else {
        plan_copy(&planned, source, LastLink::Keep, &path, FileSecrecy::Open)?;
        planned.note(source, Planned::Absent);
        return Ok(Outcome::would_change(
            format!("File \"{from}\" is set to be moved to \"{name}\""),
            map! {},
        ));
    };
    asked.prepare_parent(permit, &path, &Permissions::default())?;
    transfer::relocate_over(permit, source, &path)
        .with_context(|| format!("Failed to move \"{from}\" to \"{name}\""))?;
    Ok(Outcome::changed(
        format!("Moved \"{from}\" to \"{name}\""),
        map! { name => from },
    ))
}

impl Transfer {
    /// The outcome when the path is taken.
    fn refusal(&self, planned: &PlannedFiles, path: &Path) -> Result<Option<Outcome>> {
        if planned.kind(path, LastLink::Keep)?.is_some() && !self.force {
            let comment = format!(
                "The target file \"{}\" exists and will not be overwritten",
                path.display()
            );
            return Ok(Some(Outcome::unchanged(comment)));
        }
        transfer::refuse_overlap(&self.source, path).map(|()| None)
    }

    fn prepare_parent(&self, permit: Permit, path: &Path, permissions: &Permissions) -> Result<()> {
        let parent = paths::parent(path);
        if !self.makedirs && !parent.is_dir() {
            bail!("The target directory {} is not present", parent.display());
        }
        permissions.create_directories(permit, parent)
    }
}
