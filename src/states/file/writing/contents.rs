//! Giving a file new contents, or telling how they would differ.

use std::fs::Metadata;
use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result, bail};

use super::{CurrentFile, ManagedFile};
use crate::engine::Outcome;
use crate::map;
use crate::states::file::content::{Content, start_of};
use crate::states::file::preview;
use crate::system::atomic::Replacement;
use crate::system::checksum::Algorithm;
use crate::system::disk::{self, LastLink};
use crate::system::files::disclosure::FileSecrecy;
use crate::system::files::mode::{mode_of, searchable};
use crate::system::files::planned::{Planned, not_known_yet};
use crate::system::files::shown;
use crate::system::files::text::{self, DIFF_LIMIT};
use crate::system::paths;
use crate::system::source::SourceHost;

impl ManagedFile<'_> {
    fn cannot_write(&self) -> String {
        format!("cannot write {}", self.path.display())
    }

    /// Of the new contents, in a file that has `mode` unless the state names one.
    fn secrecy(&self, content: Option<&Content>, mode: u32) -> FileSecrecy {
        let of_content = content.map_or(FileSecrecy::Open, |content| content.secrecy);
        of_content.max(FileSecrecy::of_mode(self.permissions.mode.unwrap_or(mode)))
    }

    fn note_planned(&self, start: Option<&[u8]>, secrecy: FileSecrecy) {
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

    pub(super) fn create(&self, path: &Path, content: Option<&Content>) -> Result<Outcome> {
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
    pub(super) fn replace(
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
        let mut old_secrecy = FileSecrecy::of_mode(mode_of(metadata));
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
                    old_secrecy = FileSecrecy::of_mode(mode_of(&target));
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
