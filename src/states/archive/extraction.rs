//! Deciding whether an archive has to be extracted, and doing it.

use std::cell::OnceCell;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};

use super::Extracted;
use super::destination::Destination;
use crate::data::{Map, Value};
use crate::engine::{Machine, Outcome, StateCall};
use crate::system::archive::{
    Archive, ArchiveFormat, ArchiveListing, Member, MemberSelection, StagedArchive, refuse_escapes,
    selection_from,
};
use crate::system::checksum::Checksum;
use crate::system::files::permissions::Permissions;
use crate::system::source::{FileSource, SourceHost};
use crate::system::{Permit, disk, paths};

pub(super) struct Extraction<'a> {
    machine: &'a Machine<'a>,
    asked: &'a Extracted,
    pub directory: PathBuf,
    pub source: FileSource<'a>,
    pub demanded: Option<Checksum>,
    format: ArchiveFormat,
    selection: MemberSelection,
    owner: Permissions,
    /// Fetched only when it is needed.
    archive: OnceCell<Archive>,
}

impl<'a> Extraction<'a> {
    pub fn new(
        machine: &'a Machine<'a>,
        call: &StateCall,
        asked: &'a Extracted,
        directory: PathBuf,
    ) -> Result<Self> {
        let owner = asked.ownership.look_up();
        if let Some(account) = owner
            .unknown_accounts()
            .first()
            .filter(|_| machine.permit().is_some())
        {
            bail!("{account} does not exist");
        }
        let source = FileSource::choose(
            machine,
            &asked.source,
            asked.source_hash.as_ref(),
            &asked.fetching,
        )?
        .signing(&asked.signing);
        source.require(&call.saltenv)?;
        let format = ArchiveFormat::choose(asked.archive_format.as_deref(), source.file_name())?;
        if format != ArchiveFormat::Zip && asked.password.0.is_some() {
            bail!("The 'password' argument is only supported for zip archives");
        }
        let mut selection = selection_from(asked.options.as_deref().unwrap_or_default(), format)?;
        selection.ignores_modes = format == ArchiveFormat::Zip && !asked.extract_perms;
        Ok(Self {
            machine,
            asked,
            directory,
            demanded: source.demanded_checksum(None)?,
            source,
            format,
            selection,
            owner,
            archive: OnceCell::new(),
        })
    }

    /// `None` when only a download could tell.
    pub fn checksum(&self) -> Result<Option<Checksum>> {
        match &self.demanded {
            Some(demanded) => Ok(Some(demanded.clone())),
            None => self.source.checksum(),
        }
    }

    pub fn archive(&self) -> Result<&Archive> {
        if let Some(archive) = self.archive.get() {
            return Ok(archive);
        }
        let opened = Archive::fetch(
            &self.source,
            self.demanded.as_ref(),
            self.format,
            self.asked.password.0.clone(),
            &self.directory,
        )?;
        Ok(self.archive.get_or_init(|| opened))
    }

    pub fn cannot_extract(&self) -> String {
        format!("Cannot extract {}", self.source.shown)
    }

    pub fn settle(&self, members: &[Member], has_new_hash: bool) -> Result<Outcome> {
        let destination = Destination {
            directory: &self.directory,
            members: self.selection.choose(members)?,
        };
        let (source, directory) = (&self.source.shown, self.directory.display());
        if destination.members.is_empty() {
            bail!("No files were extracted from {source}");
        }
        if self.asked.enforce_toplevel
            && !ArchiveListing::of(members, &self.selection, self.format).has_one_top_directory()
        {
            bail!(
                "Archive does not have a single top-level directory. To extract it anyway, set 'enforce_toplevel' to False, \
                 and perhaps 'name' to a directory of its own below {directory}"
            );
        }
        let found = destination.compare(&self.machine.planned_files())?;
        let reason = if found.lacks_members {
            ", due to absence of one or more files/dirs"
        } else if self.asked.overwrite || !found.of_wrong_type.is_empty() {
            ""
        } else if has_new_hash {
            ", due to source_hash update"
        } else {
            return self.keep(&destination);
        };
        let in_the_way = self.in_the_way(&destination, found.of_wrong_type)?;
        refuse_escapes(&destination.members, &self.directory, &in_the_way)?;
        let Some(permit) = self.machine.permit() else {
            destination.plan(&self.machine.planned_files(), &in_the_way);
            let cleaning = if self.asked.clean {
                ", after cleaning destination path(s)"
            } else {
                ""
            };
            let comment =
                format!("Archive {source} would be extracted to {directory}{cleaning}{reason}");
            return Ok(Outcome::would_change(comment, Map::new()));
        };
        let near = if self.asked.clean_parent {
            paths::parent(&self.directory)
        } else {
            &self.directory
        };
        let staged = StagedArchive::unpack(permit, self.archive()?, &self.selection, near)
            .with_context(|| self.cannot_extract())?;
        let mut changes = Map::new();
        Ok(
            match self.replace(permit, &destination, &in_the_way, staged, &mut changes) {
                Ok(()) => Outcome::changed(
                    format!("{source} extracted to {directory}{reason}"),
                    changes,
                ),
                Err(error) => Outcome::from(error).with_changes(changes),
            },
        )
    }

    /// Nothing is missing, so only the owner can be wrong.
    fn keep(&self, destination: &Destination) -> Result<Outcome> {
        const PRESENT: &str = "All files in archive are already present";
        let mut changes = Map::new();
        self.enforce_owner(destination, &mut changes)?;
        Ok(if self.machine.permit().is_none() && !changes.is_empty() {
            Outcome::would_change(
                format!("{PRESENT}. Ownership would be updated on one or more files/directories."),
                changes,
            )
        } else {
            Outcome::changed(PRESENT, changes)
        })
    }

    /// What has to be removed first.
    fn in_the_way(
        &self,
        destination: &Destination,
        of_wrong_type: Vec<PathBuf>,
    ) -> Result<Vec<PathBuf>> {
        if self.asked.clean_parent {
            return Ok(vec![self.directory.clone()]);
        }
        if self.asked.clean {
            return Ok(destination.top_level());
        }
        if !of_wrong_type.is_empty() && !self.asked.force {
            let listed: String = of_wrong_type
                .iter()
                .map(|path| format!("\n- {}", path.display()))
                .collect();
            bail!(
                "These paths exist, but as another type of file than in the archive. Set 'force' to True to remove them.\n{listed}"
            );
        }
        // What lies behind a link is not ours to remove.
        let root = self.directory.canonicalize().unwrap_or_default();
        let is_inside = |path: &PathBuf| {
            paths::parent(path)
                .canonicalize()
                .is_ok_and(|parent| parent.starts_with(&root))
        };
        Ok(of_wrong_type.into_iter().filter(is_inside).collect())
    }

    /// Notes each step in `changes`, so that a failure reports what was done before it.
    fn replace(
        &self,
        permit: Permit,
        destination: &Destination,
        in_the_way: &[PathBuf],
        staged: StagedArchive,
        changes: &mut Map,
    ) -> Result<()> {
        let mut removed = Vec::new();
        for path in in_the_way {
            if disk::remove(permit, path)
                .with_context(|| format!("cannot remove {}", path.display()))?
            {
                removed.push(path.to_string_lossy().into_owned());
                if self.asked.clean_parent {
                    changes.insert(
                        "removed",
                        format!(
                            "Directory {} was removed prior to the extraction",
                            path.display()
                        ),
                    );
                } else {
                    changes.insert("removed", removed.clone());
                }
            }
        }
        if !self.directory.is_dir() {
            Permissions {
                user: self.owner.user.clone(),
                ..Permissions::default()
            }
            .create_directories(permit, &self.directory)?;
            changes.insert(
                "directories_created",
                vec![self.directory.to_string_lossy().into_owned()],
            );
        }
        staged.place(&self.directory)?;
        // Salt lists what Python's tarfile says, which has no slashes, unless there are options.
        let has_slashes = self.format == ArchiveFormat::Zip || self.asked.options.is_some();
        let names = destination
            .members
            .iter()
            .map(|(_, member)| match member.shown() {
                name if has_slashes => name,
                name => name.trim_end_matches('/').to_owned(),
            });
        let limit = self.asked.trim_output.0;
        changes.insert("extracted_files", Value::from_iter(names.take(limit)));
        self.enforce_owner(destination, changes)
    }

    fn enforce_owner(&self, destination: &Destination, changes: &mut Map) -> Result<()> {
        let only = &self.asked.enforce_ownership_on;
        if (self.owner.user.is_some() || self.owner.group.is_some())
            && destination.enforce(
                &self.owner,
                only.as_deref(),
                &self.machine.planned_files(),
                self.machine.permit(),
            )?
        {
            changes.insert("updated ownership", true);
        }
        Ok(())
    }
}
