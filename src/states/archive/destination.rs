//! How a directory compares with the archive that it should hold.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::os::unix::fs::lchown;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::modules::file::permissions::Permissions;
use crate::system::archive::{Kind, Member};
use crate::system::paths;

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
    pub fn compare(&self) -> Result<Comparison> {
        let mut comparison = Comparison::default();
        for (relative, member) in &self.members {
            let path = self.directory.join(relative);
            match path.symlink_metadata() {
                Ok(found) => {
                    let wanted = (member.is_directory(), matches!(member.kind, Kind::Link(_)));
                    if (found.is_dir(), found.is_symlink()) != wanted {
                        comparison
                            .of_wrong_type
                            .push(self.as_listed(relative, member.is_directory()));
                    }
                }
                Err(error)
                    if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
                {
                    comparison.lacks_members = true;
                }
                Err(error) => {
                    return Err(error).with_context(|| format!("cannot read {}", path.display()));
                }
            }
        }
        Ok(comparison)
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
        is_dry_run: bool,
    ) -> Result<bool> {
        let mut owned = Vec::new();
        if only.is_none()
            && self
                .members
                .iter()
                .any(|(path, _)| path.as_os_str().is_empty())
        {
            owned.push(self.directory.join(""));
        }
        for top in only.map_or_else(|| self.top_level(), |only| vec![only.to_owned()]) {
            // Without its slash, so that a link is not followed.
            let top = top.components().as_path();
            let found = top
                .symlink_metadata()
                .with_context(|| format!("cannot change the owner of {}", top.display()))?;
            owned.push(top.to_owned());
            if found.is_dir() {
                owned.extend(paths::below(top, None)?);
            }
        }
        let (ids, mut differed) = (owner.overrides(), false);
        for path in owned {
            if !owner.differences(&path.symlink_metadata()?).is_empty() {
                differed = true;
                // This drops the set-ID bits, which the archive meant for another owner.
                if !is_dry_run {
                    lchown(&path, ids.uid, ids.gid).with_context(|| {
                        format!("cannot change the owner of {}", path.display())
                    })?;
                }
            }
        }
        Ok(differed)
    }
}
