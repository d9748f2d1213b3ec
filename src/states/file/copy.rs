//! `file.copy` and `file.rename`: from one path of the host to another.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail};

use super::{clean, shown, target_of};
use crate::engine::{Machine, Outcome, StateCall};
use crate::map;
use crate::modules::file::permissions::{Permissions, mode_argument, mode_of, searchable};
use crate::modules::file::{path_argument, transfer};
use crate::system::checksum::Algorithm;
use crate::system::paths;

pub const ARGUMENTS: &str = "source force makedirs preserve user owner group mode dir_mode subdir";

pub fn copy(_: &Machine, call: &StateCall) -> Result<Outcome> {
    let (params, mut path) = (&call.params, target_of(call)?);
    let source = path_argument(params, "source")?;
    let from = shown(&source);
    let original = source
        .metadata()
        .ok()
        .with_context(|| format!("Source file \"{from}\" is not present"))?;
    let wanted = if params.flag("preserve", false) {
        transfer::owner_of(&original).with_mode(Some(mode_of(&original)))
    } else {
        let mode = mode_argument(params, "mode")?.unwrap_or(mode_of(&original));
        Permissions::owner_from(params)
            .or_default_owner()
            .with_mode(Some(mode))
    };
    let mut comment = format!("Copied \"{from}\" to \"{}\"", path.display());
    if params.flag("subdir", false) && path.is_dir() {
        path.push(from.rsplit('/').next().unwrap_or_default());
    }
    if let Some(outcome) = held_back(&source, &path, "copied", call)? {
        return Ok(outcome);
    }
    wanted.require_accounts()?;
    let for_parents =
        wanted.with_mode(mode_argument(params, "dir_mode")?.or(wanted.mode.map(searchable)));
    prepare_parent(&path, &for_parents, call)?;

    let name = shown(&path);
    let mut changes = map! { &name => &from };
    if !params.flag("preserve", false) {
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
        && Algorithm::Sha256.of_file(&source)?.matches_file(&path)?
    {
        comment.push_str(" - files are identical but force flag is set");
    }
    place_copy(&source, &path, &wanted)
        .with_context(|| format!("Failed to copy \"{from}\" to \"{name}\""))?;
    Ok(Outcome::changed(comment, changes))
}

/// What is there is removed only when the copy is complete.
fn place_copy(source: &Path, path: &Path, wanted: &Permissions) -> Result<()> {
    if source.is_file() && !path.is_dir() {
        return Ok(transfer::copy_file(source, path, wanted.overrides())?);
    }
    let staging = tempfile::Builder::new()
        .prefix(".qubesctl-")
        .tempdir_in(paths::parent(path))?;
    let staged = staging.path().join("copy");
    if source.is_dir() {
        transfer::copy_tree(source, &staged, Some(wanted))?;
        wanted.apply(&staged, &staged.metadata()?)?;
    } else {
        transfer::copy_file(source, &staged, wanted.overrides())?;
    }
    clean::remove(path)?;
    Ok(fs::rename(staged, path)?)
}

pub fn rename(_: &Machine, call: &StateCall) -> Result<Outcome> {
    let (path, source) = (target_of(call)?, path_argument(&call.params, "source")?);
    let (name, from) = (shown(&path), shown(&source));
    if !paths::is_present(&source) {
        return Ok(Outcome::unchanged(format!(
            "Source file \"{from}\" has already been moved out of place"
        )));
    }
    if let Some(outcome) = held_back(&source, &path, "moved", call)? {
        return Ok(outcome);
    }
    prepare_parent(&path, &Permissions::default(), call)?;
    if path.is_dir() || source.is_dir() {
        clean::remove(&path)?;
    }
    transfer::relocate(&source, &path)
        .with_context(|| format!("Failed to move \"{from}\" to \"{name}\""))?;
    Ok(Outcome::changed(
        format!("Moved \"{from}\" to \"{name}\""),
        map! { name => from },
    ))
}

/// The outcome when the path is taken, or in a dry run.
fn held_back(source: &Path, path: &Path, verb: &str, call: &StateCall) -> Result<Option<Outcome>> {
    let (name, from) = (path.display(), source.display());
    if paths::is_present(path) && !call.params.flag("force", false) {
        return Ok(Some(Outcome::unchanged(format!(
            "The target file \"{name}\" exists and will not be overwritten"
        ))));
    }
    transfer::refuse_overlap(source, path)?;
    Ok(call.test.then(|| {
        Outcome::would_change(
            format!("File \"{from}\" is set to be {verb} to \"{name}\""),
            map! {},
        )
    }))
}

fn prepare_parent(path: &Path, permissions: &Permissions, call: &StateCall) -> Result<()> {
    let parent = paths::parent(path);
    if !call.params.flag("makedirs", false) && !parent.is_dir() {
        bail!("The target directory {} is not present", parent.display());
    }
    permissions.create_directories(parent)
}
