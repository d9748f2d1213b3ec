//! `file.symlink`: a symbolic link with the right target and owner.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Context, Result, bail};

use super::{clean, shown, target_of};
use crate::engine::{Machine, Outcome, StateCall};
use crate::map;
use crate::modules::file::permissions::{
    Account, Permissions, group_name, mode_argument, user_name,
};
use crate::modules::file::transfer;
use crate::system::paths;

pub const ARGUMENTS: &str = "target force backupname makedirs user owner group mode atomic disallow_copy_and_unlink \
    inherit_user_and_group follow_symlinks";

pub fn symlink(_: &Machine, call: &StateCall) -> Result<Outcome> {
    let params = &call.params;
    let path = target_of(call)?;
    let mut owner = Permissions::owner_from(params).with_mode(mode_argument(params, "mode")?);
    if params.flag("inherit_user_and_group", false)
        && let Some(link) = path
            .symlink_metadata()
            .ok()
            .filter(fs::Metadata::is_symlink)
    {
        owner
            .user
            .get_or_insert_with(|| Account::user(&user_name(link.uid())));
        owner
            .group
            .get_or_insert_with(|| Account::group(&group_name(link.gid())));
    }
    let link = Link {
        path: &path,
        target: &params.required_text("target")?,
        owner: &owner.or_default_owner(),
        is_forced: params.flag("force", false),
        creates_parents: params.flag("makedirs", false),
    };
    link.settle(call)
}

pub struct Link<'a> {
    pub path: &'a Path,
    pub target: &'a str,
    /// With both a user and a group. The mode is for the directories that are created above it.
    pub owner: &'a Permissions,
    pub is_forced: bool,
    pub creates_parents: bool,
}

impl Link<'_> {
    pub fn settle(&self, call: &StateCall) -> Result<Outcome> {
        let unknown = self.owner.unknown_accounts();
        if !unknown.is_empty() && !call.test {
            let ending = if unknown.len() > 1 { "." } else { "" };
            bail!(
                "{} does not exist{ending}",
                unknown.join(" does not exist. ")
            );
        }
        let (name, target) = (self.path.display(), self.target);
        let current = fs::read_link(self.path).ok();
        if current
            .as_ref()
            .is_some_and(|current| paths::normalize(current) == paths::normalize(Path::new(target)))
        {
            return self.settle_owner(call.test);
        }
        let is_in_the_way = current.is_none() && paths::is_present(self.path);
        if is_in_the_way {
            self.make_way(call)?;
        }
        if call.test {
            return Ok(self.preview(current.is_some(), is_in_the_way));
        }
        let parent = paths::parent(self.path);
        if !self.creates_parents && !parent.is_dir() {
            bail!("Directory {} for symlink is not present", parent.display());
        }
        self.owner.create_directories(parent)?;
        transfer::place_link(Path::new(target), self.path)
            .with_context(|| format!("Unable to create new symlink {name} -> {target}"))?;
        self.owner
            .apply(self.path, &self.path.symlink_metadata()?)?;
        Ok(Outcome::changed(
            format!("Created new symlink {name} -> {target}"),
            map! { "new" => shown(self.path) },
        ))
    }

    fn settle_owner(&self, is_dry_run: bool) -> Result<Outcome> {
        let (name, current) = (self.path.display(), self.path.symlink_metadata()?);
        let given = |account: &Option<Account>| {
            account
                .as_ref()
                .map(|account| account.given.to_string())
                .unwrap_or_default()
        };
        let wanted = format!("{}:{}", given(&self.owner.user), given(&self.owner.group));
        Ok(
            match (self.owner.differences(&current).is_empty(), is_dry_run) {
                (true, true) => Outcome::unchanged(format!("The symlink {name} is present")),
                (true, false) => {
                    Outcome::unchanged(format!("Symlink {name} is present and owned by {wanted}"))
                }
                (false, true) => {
                    let old = format!("{}:{}", user_name(current.uid()), group_name(current.gid()));
                    let comment = format!(
                        "The symlink {name} is present, but the ownership of the symlink would be changed from {old} to {wanted}"
                    );
                    Outcome::would_change(comment, map! { "ownership" => old })
                }
                (false, false) => {
                    self.owner.apply(self.path, &current)?;
                    Outcome::changed(
                        format!("Set ownership of symlink {name} to {wanted}"),
                        map! { "ownership" => wanted },
                    )
                }
            },
        )
    }

    fn preview(&self, is_link: bool, is_in_the_way: bool) -> Outcome {
        let (name, target) = (shown(self.path), self.target);
        let (mut comment, changes) = if is_link {
            (
                format!("Link {name} target is set to be changed to {target}"),
                map! { "change" => name },
            )
        } else if is_in_the_way {
            let comment = format!(
                "The file or directory {name} is set for removal to make way for a new symlink targeting {target}"
            );
            (comment, map! {})
        } else {
            (
                format!("Symlink {name} to {target} is set for creation"),
                map! { "new" => name },
            )
        };
        let parent = paths::parent(self.path);
        match (parent.is_dir(), self.creates_parents) {
            (true, _) => {}
            (false, true) => comment.push_str(&format!("\n{} will be created", parent.display())),
            (false, false) => comment.push_str(&format!(
                "\nDirectory {} for symlink is not present",
                parent.display()
            )),
        }
        Outcome::would_change(comment, changes)
    }

    /// Moves what is in the way to `backupname`, or checks that the link may replace it.
    fn make_way(&self, call: &StateCall) -> Result<()> {
        let (name, params) = (self.path.display(), &call.params);
        let Some(given) = params.text("backupname")? else {
            if self.is_forced || params.flag("atomic", false) {
                if self.path.is_dir() {
                    bail!(
                        "Directory exists where the symlink {name} should be; set backupname to move it away"
                    );
                }
                return Ok(());
            }
            if call.test {
                bail!(
                    "File or directory exists where the symlink {name} should be. Did you mean to use force?"
                );
            }
            bail!(
                "{} exists where the symlink {name} should be",
                if self.path.is_dir() {
                    "Directory"
                } else {
                    "File"
                }
            );
        };
        if !given.starts_with('/') && given.contains('/') {
            bail!("Backupname must be an absolute path or a file name: {given}");
        }
        let backup = paths::parent(self.path).join(given);
        if paths::is_present(&backup) && !self.is_forced {
            bail!(
                "Symlink & backup dest exists and Force not set. {name} -> {} - backup: {}",
                self.target,
                backup.display()
            );
        }
        transfer::refuse_overlap(self.path, &backup)?;
        if call.test {
            return Ok(());
        }
        clean::remove(&backup)?;
        let moved = match params.flag("disallow_copy_and_unlink", false) {
            true => fs::rename(self.path, &backup).map_err(Into::into),
            false => transfer::relocate(self.path, &backup),
        };
        moved.with_context(|| format!("Unable to rename {name} to backup {}", backup.display()))
    }
}
