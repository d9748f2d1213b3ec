//! Bringing one file into line, for the states that write whole files.

mod contents;
mod options;

use std::fs::{File, Metadata};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

pub use self::options::Writing;
use super::content::Content;
use super::shown;
use crate::data::Map;
use crate::engine::{Machine, Outcome};
use crate::map;
use crate::system::Permit;
use crate::system::disk::{self, LastLink};
use crate::system::files::mode::ModeOrKeep;
use crate::system::files::permissions::Permissions;
use crate::system::files::planned::{Planned, not_known_yet};
use crate::system::source::SourceHost;

/// A file, and how a state wants it apart from its contents.
pub struct ManagedFile<'a> {
    machine: &'a Machine<'a>,
    writing: &'a Writing,
    pub path: PathBuf,
    permissions: Permissions,
    follows_source_mode: bool,
    pub creates_parents: bool,
    /// It has a `source`.
    pub is_copy: bool,
}

/// What is at the path now.
struct CurrentFile {
    /// Where a link leads, if it is to be followed.
    path: PathBuf,
    metadata: Option<Metadata>,
    /// For reading, if that came at no cost.
    opened: Option<File>,
    /// What an earlier state of a dry run would have put there.
    planned: Option<Planned>,
}

impl<'a> ManagedFile<'a> {
    pub fn new(
        machine: &'a Machine<'a>,
        writing: &'a Writing,
        path: PathBuf,
        mode: ModeOrKeep,
    ) -> Result<Self> {
        let permissions = writing.ownership.look_up().with_mode(mode.bits);
        // In a dry run, an earlier state may be about to add them.
        if machine.permit().is_some() {
            permissions.require_accounts()?;
        }
        Ok(Self {
            machine,
            writing,
            path,
            permissions,
            follows_source_mode: mode.is_keep,
            creates_parents: writing.makedirs,
            is_copy: false,
        })
    }

    /// For `mode: keep`.
    pub fn follow_source_mode(&mut self, mode: Option<u32>) {
        if self.follows_source_mode {
            self.permissions.mode = mode;
        }
    }

    fn observe(&self, will_read: bool) -> Result<CurrentFile> {
        let last = if self.writing.follow_symlinks {
            LastLink::Follow
        } else {
            LastLink::Keep
        };
        let (mut path, planned) = (
            self.path.clone(),
            self.machine.planned_files().at(&self.path, last),
        );
        match planned {
            Some(Planned::Absent | Planned::Link(_)) => {
                return Ok(CurrentFile {
                    path,
                    metadata: None,
                    opened: None,
                    planned: None,
                });
            }
            Some(Planned::Unknown) => return Err(not_known_yet(&path)),
            _ => {}
        }
        let (mut metadata, opened) = will_read
            .then(|| disk::open_if_plain(&path))
            .flatten()
            .unzip();
        if metadata.is_none() {
            metadata = disk::look(&path, LastLink::Keep)?;
        }
        if metadata.as_ref().is_some_and(Metadata::is_symlink) && last == LastLink::Follow {
            path = disk::real_path(&path, last)?;
            metadata = disk::look(&path, LastLink::Keep)?;
        }
        let is_directory = match &planned {
            Some(planned) => matches!(planned, Planned::Directory),
            None => metadata.as_ref().is_some_and(|found| !found.is_file()) && self.path.is_dir(),
        };
        if is_directory {
            bail!("Specified target {} is a directory", self.path.display());
        }
        metadata.take_if(|found| planned.is_some() && !found.is_file());
        Ok(CurrentFile {
            path,
            metadata,
            opened,
            planned,
        })
    }

    /// Sees to the owner and mode alone. `None` when there is no such file yet.
    pub fn keep_contents(&self) -> Result<Option<Outcome>> {
        let current = self.observe(false)?;
        let Some(metadata) = &current.metadata else {
            return Ok(current
                .planned
                .map(|_| self.would_change(map! { "newfile" => shown(&self.path) })));
        };
        let (name, mut changes) = (
            self.path.display(),
            self.differences(&current.path, metadata),
        );
        let needs_permissions = !changes.is_empty();
        changes.extend(
            self.writing
                .attribute_differences(&current.path, metadata)?,
        );
        Ok(Some(match (changes.is_empty(), self.machine.permit()) {
            (true, None) => Outcome::unchanged(format!("File {name} not updated")),
            (true, Some(_)) => Outcome::unchanged(format!(
                "File {name} exists with proper permissions. No changes made."
            )),
            (false, None) => self.would_change(changes),
            (false, Some(permit)) => {
                self.repair(permit, &current.path, metadata, needs_permissions)?;
                Outcome::changed("", changes)
            }
        }))
    }

    fn differences(&self, path: &Path, metadata: &Metadata) -> Map {
        self.machine
            .planned_files()
            .plan_permissions(path, &self.permissions, metadata)
    }

    fn repair(
        &self,
        permit: Permit,
        path: &Path,
        metadata: &Metadata,
        needs_permissions: bool,
    ) -> Result<()> {
        if needs_permissions {
            self.writing.unlocked(permit, path, || {
                self.permissions.apply(permit, path, metadata)
            })?;
        }
        self.writing.set_attributes(permit, path).map(drop)
    }

    /// With no content, the file must not exist yet, and is created empty.
    pub fn settle(&self, content: Option<&Content>) -> Result<Outcome> {
        let mut current = self.observe(true)?;
        let (Some(metadata), Some(content)) = (&current.metadata, content) else {
            return self.create(&current.path, content);
        };
        let name = self.path.display();
        if !metadata.is_file() && !metadata.is_symlink() {
            bail!("Specified target {name} is not a regular file");
        }
        let mut changes = self.differences(&current.path, metadata);
        let needs_permissions = !changes.is_empty();
        changes.extend(
            self.writing
                .attribute_differences(&current.path, metadata)?,
        );
        let may_differ = current.planned.is_some()
            || metadata.is_symlink()
            || !content.is_in(&current.path, metadata, current.opened.take())?;
        let diff = if may_differ {
            self.replace(&current, metadata, content)?
        } else {
            None
        };
        let needs_permissions = needs_permissions && diff.is_none();
        let changes = Map::from_iter(
            diff.map(|diff| ("diff".into(), diff.into()))
                .into_iter()
                .chain(changes),
        );
        Ok(match (changes.is_empty(), self.machine.permit()) {
            (true, None) => Outcome::unchanged(format!("The file {name} is in the correct state")),
            (true, Some(_)) => Outcome::unchanged(format!("File {name} is in the correct state")),
            (false, None) => self.would_change(changes),
            (false, Some(permit)) => {
                match self.repair(permit, &current.path, metadata, needs_permissions) {
                    Ok(()) => Outcome::changed(format!("File {name} updated"), changes),
                    Err(error) => Outcome::from(error).with_changes(
                        changes
                            .into_iter()
                            .filter(|(key, _)| key.as_str() == Some("diff"))
                            .collect(),
                    ),
                }
            }
        })
    }

    fn would_change(&self, changes: Map) -> Outcome {
        let note = "Note: No changes made, actual changes may\nbe different due to other states.";
        Outcome::would_change(
            format!(
                "The file {} is set to be changed\n{note}",
                self.path.display()
            ),
            changes,
        )
    }
}
