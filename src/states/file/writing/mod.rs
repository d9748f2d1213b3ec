//! Bringing one file into line, for the states that write whole files.

mod options;

use std::fs::Metadata;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

pub use self::options::Writing;
use super::content::{Content, start_of};
use super::{preview, shown};
use crate::data::Map;
use crate::engine::{Machine, Outcome};
use crate::map;
use crate::system::atomic::Replacement;
use crate::system::checksum::Algorithm;
use crate::system::disk::{self, LastLink};
use crate::system::files::disclosure::Secrecy;
use crate::system::files::mode::{ModeOrKeep, mode_of, searchable};
use crate::system::files::permissions::Permissions;
use crate::system::files::planned::{Planned, not_known_yet};
use crate::system::files::text::{self, DIFF_LIMIT};
use crate::system::source::SourceHost;
use crate::system::{Permit, paths};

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

    fn observe(&self) -> Result<CurrentFile> {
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
                    planned: None,
                });
            }
            Some(Planned::Unknown) => return Err(not_known_yet(&path)),
            _ => {}
        }
        let mut metadata = disk::look(&path, LastLink::Keep)?;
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
            planned,
        })
    }

    /// Sees to the owner and mode alone. `None` when there is no such file yet.
    pub fn keep_contents(&self) -> Result<Option<Outcome>> {
        let current = self.observe()?;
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
        let current = self.observe()?;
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
            || !content.is_in(&current.path, metadata)?;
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

    fn cannot_write(&self) -> String {
        format!("cannot write {}", self.path.display())
    }

    /// Of the new contents, in a file that has `mode` unless the state names one.
    fn secrecy(&self, content: Option<&Content>, mode: u32) -> Secrecy {
        let of_content = content.map_or(Secrecy::Open, |content| content.secrecy);
        of_content.max(Secrecy::of_mode(self.permissions.mode.unwrap_or(mode)))
    }

    fn note_planned(&self, start: Option<&[u8]>, secrecy: Secrecy) {
        let planned = self.machine.planned_files();
        if !self.writing.follow_symlinks {
            planned.note(&self.path, Planned::Absent);
        }
        planned.note_file(
            &self.path,
            start.filter(|start| start.len() <= DIFF_LIMIT),
            secrecy,
        );
    }

    fn create(&self, path: &Path, content: Option<&Content>) -> Result<Outcome> {
        let default_mode = paths::masked(0o666);
        let secrecy = self.secrecy(content, default_mode);
        let shown_with = |mut outcome: Outcome, start: Option<&[u8]>| {
            let mut new =
                preview::of_new_file(&self.path, start, secrecy, self.writing.show_changes);
            new.text = self
                .writing
                .obfuscation(self.machine)
                .map_or(new.text, str::to_owned);
            outcome.previews.push(new);
            outcome
        };
        let Some(permit) = self.machine.permit() else {
            let start = match content {
                Some(content) => content
                    .is_worth_trying()
                    .then(|| content.write_to(&mut io::sink()))
                    .transpose()?,
                None => Some(Vec::new()),
            };
            self.note_planned(start.as_deref(), secrecy);
            return Ok(shown_with(
                self.would_change(map! { "newfile" => shown(&self.path) }),
                start.as_deref(),
            ));
        };
        let parent = paths::parent(path);
        if !self.creates_parents && !parent.is_dir() {
            bail!("Parent directory not present");
        }
        let mut staged = Replacement::begin(path).with_context(|| self.cannot_write())?;
        let start = content.map_or(Ok(Vec::new()), |content| content.write_to(&mut staged))?;
        let (comment, mut changes) = match content {
            Some(_) => (
                format!("File {} updated", self.path.display()),
                map! { "diff" => "New file" },
            ),
            None => (
                "Empty file".to_owned(),
                map! { "new" => format!("file {} created", self.path.display()) },
            ),
        };
        self.writing
            .run_check(permit, &staged.staged_path(), &self.permissions)?;

        // Salt reports what differs from a private file of its own, and a default mode only for a copy.
        let reported_mode = self
            .permissions
            .mode
            .or(self.is_copy.then_some(default_mode));
        changes.extend(
            self.permissions
                .with_mode(reported_mode)
                .differences(&staged.staged_path().metadata()?),
        );

        let directory_mode = self
            .writing
            .dir_mode
            .0
            .or(self.permissions.mode.map(searchable));
        self.permissions
            .with_mode(directory_mode)
            .create_directories(permit, parent)?;
        staged
            .commit(permit, self.permissions.overrides(), default_mode)
            .with_context(|| self.cannot_write())?;
        let outcome = match self.writing.set_attributes(permit, path) {
            Ok(set) => Outcome::changed(comment, changes.into_iter().chain(set).collect()),
            Err(error) => Outcome::from(error).with_changes(changes),
        };
        Ok(shown_with(outcome, Some(&start)))
    }

    /// Returns the diff; `None` when the contents turn out to be what is there.
    fn replace(
        &self,
        current: &CurrentFile,
        metadata: &Metadata,
        content: &Content,
    ) -> Result<Option<String>> {
        let (path, permit) = (&current.path, self.machine.permit());
        let mut staged = permit
            .map(|_| Replacement::begin(path))
            .transpose()
            .with_context(|| self.cannot_write())?;
        let mut hasher = Algorithm::Sha256.hasher();
        let sink: &mut dyn Write = match &mut staged {
            Some(staged) => staged,
            None => &mut hasher,
        };
        let new = content.write_to(sink)?;
        let mut old_secrecy = Secrecy::of_mode(mode_of(metadata));
        let old = match &current.planned {
            Some(Planned::File {
                contents: Some(planned),
                ..
            }) if **planned == *new => return Ok(None),
            Some(Planned::File {
                contents: Some(planned),
                secrecy,
            }) => {
                old_secrecy = *secrecy;
                Some(planned.to_vec())
            }
            Some(_) => return Err(not_known_yet(path)),
            // The link goes, so it does not matter whose it is. What we may not follow is not shown.
            None if metadata.is_symlink() => match disk::look(path, LastLink::Follow) {
                Ok(Some(target)) if target.is_file() => {
                    old_secrecy = Secrecy::of_mode(mode_of(&target));
                    Some(start_of(path)?).filter(|old| *old != new)
                }
                _ => None,
            },
            None => {
                if content.is_unknown_until_fetched() {
                    let fetched = match &staged {
                        Some(staged) => Algorithm::Sha256.of_file(&staged.staged_path())?,
                        None => hasher.finish(),
                    };
                    if fetched.matches_file(path)? {
                        return Ok(None);
                    }
                }
                Some(start_of(path)?)
            }
        };
        let secrecy = self.secrecy(Some(content), mode_of(metadata));
        let diff = match (old, self.writing.obfuscation(self.machine)) {
            (None, _) => "Replace symbolic link with regular file".to_owned(),
            (_, Some(stand_in)) => stand_in.to_owned(),
            (Some(old), None) => {
                let diff = || text::describe_replacement(&old, &new, ("", ""));
                self.writing
                    .show_changes
                    .show(secrecy.max(old_secrecy), diff)
            }
        };
        let Some((permit, staged)) = permit.zip(staged) else {
            self.note_planned(Some(&new), secrecy);
            return Ok(Some(diff));
        };
        self.writing
            .run_check(permit, &staged.staged_path(), &self.permissions)?;
        if metadata.is_file() {
            self.writing.back_up(permit, self.machine, path)?;
        }
        self.writing.unlocked(permit, path, || {
            staged
                .commit(permit, self.permissions.overrides(), paths::masked(0o666))
                .with_context(|| self.cannot_write())
        })?;
        Ok(Some(diff))
    }
}
