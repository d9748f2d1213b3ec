//! How a directory compares with the archive that it should hold.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::system::Permit;
use crate::system::archive::{Member, MemberKind};
use crate::system::disk::{self, LastLink, Pinned};
use crate::system::files::permissions::Permissions;
use crate::system::files::planned::{PathKind, Planned, PlannedFiles};

pub struct Destination<'a> {
    pub directory: &'a Path,
    /// Each with its path in the directory.
    pub members: Vec<(PathBuf, &'a Member)>,
}

#[derive(Default)]
pub struct Comparison {
    pub lacks_members: bool,
    /// What is there as a file where the archive has a directory, and so on.
    pub of_wrong_type: Vec<PathBuf>,
}

impl Destination<'_> {
    pub fn compare(&self, planned: &PlannedFiles) -> Result<Comparison> {
        let mut comparison = Comparison::default();
        for (relative, member) in &self.members {
            let path = self.directory.join(relative);
            // The destination itself may be a link.
            let last = if relative.as_os_str().is_empty() {
                LastLink::Follow
            } else {
                LastLink::Keep
            };
            let found = match planned.kind(&path, last) {
                // Behind a user's link, which is either removed or refused.
                Err(_) if disk::check(&path, last).is_err() => None,
                found => found.with_context(|| format!("cannot read {}", path.display()))?,
            };
            let wanted = (
                member.is_directory(),
                matches!(member.kind, MemberKind::Link(_)),
            );
            match found {
                Some(found)
                    if (found == PathKind::Directory, found == PathKind::Link) != wanted =>
                {
                    comparison
                        .of_wrong_type
                        .push(self.as_listed(relative, member.is_directory()));
                }
                Some(_) => {}
                None => comparison.lacks_members = true,
            }
        }
        Ok(comparison)
    }

    /// What a dry run does instead of extracting.
    pub fn plan(&self, planned: &PlannedFiles, removed: &[PathBuf]) {
        removed
            .iter()
            .for_each(|path| planned.note(path, Planned::Absent));
        for (relative, member) in &self.members {
            let path = self.directory.join(relative);
            match &member.kind {
                MemberKind::Directory
                    if matches!(planned.kind(&path, LastLink::Follow), Ok(Some(_))) => {}
                MemberKind::Directory => planned.note(&path, Planned::Directory),
                MemberKind::Link(_) => planned.note(&path, Planned::Unknown),
                _ => planned.note(&path, Planned::SOME_FILE),
            }
        }
    }

    /// With a slash after what the archive has as a directory.
    fn as_listed(&self, relative: &Path, is_directory: bool) -> PathBuf {
        let path = self.directory.join(relative);
        if is_directory { path.join("") } else { path }
    }

    /// What the archive puts directly into the directory, with its directories first.
    pub fn top_level(&self) -> Vec<PathBuf> {
        let mut tops = BTreeMap::new();
        for (path, member) in &self.members {
            if let Some(top) = path.iter().next() {
                let is_directory = member.is_directory() || top != path.as_os_str();
                tops.insert(
                    (!is_directory, top),
                    self.as_listed(top.as_ref(), is_directory),
                );
            }
        }
        tops.into_values().collect()
    }

    /// Gives `owner` what the archive brought, or all of `only`. True if any had another.
    pub fn enforce(
        &self,
        owner: &Permissions,
        only: Option<&Path>,
        planned: &PlannedFiles,
        permit: Option<Permit>,
    ) -> Result<bool> {
        let mut owned = BTreeSet::new();
        if let Some(only) = only {
            // Without its slash, so that a link is not followed.
            let top = only.components().as_path();
            let found = top
                .symlink_metadata()
                .with_context(|| format!("cannot change the owner of {}", top.display()))?;
            owned.insert(top.to_owned());
            if found.is_dir() {
                owned.extend(disk::below(top, None)?);
            }
        }
        // Not all that is in its directories: for a member `etc/motd`, that is the whole of `/etc`.
        for (path, _) in self.members.iter().filter(|_| only.is_none()) {
            if path.as_os_str().is_empty() {
                owned.insert(disk::real_path(self.directory, LastLink::Follow)?);
            }
            let named = path.ancestors().filter(|it| !it.as_os_str().is_empty());
            owned.extend(named.map(|relative| self.directory.join(relative)));
        }
        let (ids, mut differed) = (owner.overrides(), false);
        for path in owned {
            let cannot_change = || format!("cannot change the owner of {}", path.display());
            let found = match disk::look(&path, LastLink::Keep)? {
                // An earlier state of a dry run would make it.
                None if permit.is_none() => continue,
                found => found.with_context(cannot_change)?,
            };
            let differs = !planned.plan_permissions(&path, owner, &found).is_empty();
            differed |= differs;
            // This drops the set-ID bits, which the archive meant for another owner.
            if let Some(permit) = permit.filter(|_| differs) {
                Pinned::again(&path, &found)
                    .and_then(|file| file.set_owner(permit, ids.uid, ids.gid))
                    .with_context(cannot_change)?;
            }
        }
        Ok(differed)
    }
}
