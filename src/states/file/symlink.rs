//! `file.symlink`: a symbolic link with the right target and owner.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Context, Result, bail};

use super::{clean, shown, target_of};
use crate::engine::{Machine, Outcome, StateCall};
use crate::system::disk::{self, LastLink};
use crate::system::files::mode::OptionalMode;
use crate::system::files::permissions::{Account, Ownership, Permissions, group_name, user_name};
use crate::system::files::planned::{PathKind, Planned};
use crate::system::files::transfer;
use crate::system::source::SourceHost;
use crate::system::{Permit, paths};
use crate::{arguments, map};

arguments! {
    pub struct Symlink {
        target: String,
        displacing: Displacing,
        makedirs: bool = false,
        ownership: Ownership,
        mode: OptionalMode,
        inherit_user_and_group: bool = false,
    }
    ignored ["follow_symlinks"] "a link that leads nowhere always counts as there";
    ignored ["win_owner", "win_perms", "win_deny_perms", "win_inheritance"] "it is for Windows";
}

arguments! {
    /// What is done with a file that is in the way.
    #[derive(Default)]
    pub struct Displacing {
        force: bool = false,
        backupname: Option<String>,
        atomic: bool = false,
        disallow_copy_and_unlink: bool = false,
    }
}

pub fn symlink(machine: &Machine, call: &StateCall, wanted: Symlink) -> Result<Outcome> {
    let path = target_of(call, LastLink::Keep)?;
    let mut owner = wanted.ownership.look_up().with_mode(wanted.mode.0);
    if wanted.inherit_user_and_group
        && let Some(link) = disk::look(&path, LastLink::Keep)?.filter(Metadata::is_symlink)
    {
        owner
            .user
            .get_or_insert_with(|| Account::user(&user_name(link.uid())));
        owner
            .group
            .get_or_insert_with(|| Account::group(&group_name(link.gid())));
    }
    let link = WantedLink {
        path: &path,
        target: &wanted.target,
        owner: &owner.or_default_owner(),
        displacing: &wanted.displacing,
        creates_parents: wanted.makedirs,
    };
    link.settle(machine)
}

pub struct WantedLink<'a> {
    pub path: &'a Path,
    pub target: &'a str,
    /// With both a user and a group. The mode is for the directories that are created above it.
    pub owner: &'a Permissions,
    pub displacing: &'a Displacing,
    pub creates_parents: bool,
}

impl WantedLink<'_> {
    pub fn settle(&self, machine: &Machine) -> Result<Outcome> {
        let unknown = self.owner.unknown_accounts();
        if !unknown.is_empty() && machine.permit().is_some() {
            let ending = if unknown.len() > 1 { "." } else { "" };
            bail!(
                "{} does not exist{ending}",
                unknown.join(" does not exist. ")
            );
        }
        let (name, target) = (self.path.display(), self.target);
        let planned = machine.planned_files();
        let kind = planned.kind(self.path, LastLink::Keep)?;
        let foreseen = planned.at(self.path, LastLink::Keep);
        let current = disk::read_link(self.path)
            .ok()
            .filter(|_| foreseen.is_none());
        if current
            .as_ref()
            .is_some_and(|current| paths::normalize(current) == paths::normalize(Path::new(target)))
        {
            return self.settle_owner(machine);
        }
        let is_in_the_way = kind.is_some_and(|kind| kind != PathKind::Link);
        if is_in_the_way {
            self.make_way(machine.permit(), kind == Some(PathKind::Directory))?;
        }
        let Some(permit) = machine.permit() else {
            planned.note(self.path, Planned::Link(target.into()));
            return Ok(self.preview(current.is_some(), is_in_the_way));
        };
        let parent = paths::parent(self.path);
        if !self.creates_parents && !parent.is_dir() {
            bail!("Directory {} for symlink is not present", parent.display());
        }
        self.owner.create_directories(permit, parent)?;
        disk::place_link(permit, target, self.path)
            .with_context(|| format!("Unable to create new symlink {name} -> {target}"))?;
        self.owner.apply_to_new(permit, self.path)?;
        Ok(Outcome::changed(
            format!("Created new symlink {name} -> {target}"),
            map! { "new" => shown(self.path) },
        ))
    }

    fn settle_owner(&self, machine: &Machine) -> Result<Outcome> {
        let (name, current) = (self.path.display(), self.path.symlink_metadata()?);
        let given = |account: &Option<Account>| {
            account
                .as_ref()
                .map(|account| account.given.to_string())
                .unwrap_or_default()
        };
        let wanted = format!("{}:{}", given(&self.owner.user), given(&self.owner.group));
        let differences = machine
            .planned_files()
            .plan_permissions(self.path, self.owner, &current);
        Ok(match (differences.is_empty(), machine.permit()) {
            (true, None) => Outcome::unchanged(format!("The symlink {name} is present")),
            (true, Some(_)) => {
                Outcome::unchanged(format!("Symlink {name} is present and owned by {wanted}"))
            }
            (false, None) => {
                let old = format!("{}:{}", user_name(current.uid()), group_name(current.gid()));
                let comment = format!(
                    "The symlink {name} is present, but the ownership of the symlink would be changed from {old} to {wanted}"
                );
                Outcome::would_change(comment, map! { "ownership" => old })
            }
            (false, Some(permit)) => {
                self.owner.apply(permit, self.path, &current)?;
                Outcome::changed(
                    format!("Set ownership of symlink {name} to {wanted}"),
                    map! { "ownership" => wanted },
                )
            }
        })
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
    fn make_way(&self, permit: Option<Permit>, is_directory: bool) -> Result<()> {
        let (name, displacing) = (self.path.display(), self.displacing);
        let Some(given) = &displacing.backupname else {
            if displacing.force || displacing.atomic {
                if is_directory {
                    bail!(
                        "Directory exists where the symlink {name} should be; set backupname to move it away"
                    );
                }
                return Ok(());
            }
            if permit.is_none() {
                bail!(
                    "File or directory exists where the symlink {name} should be. Did you mean to use force?"
                );
            }
            bail!(
                "{} exists where the symlink {name} should be",
                if is_directory { "Directory" } else { "File" }
            );
        };
        if !given.starts_with('/') && given.contains('/') {
            bail!("Backupname must be an absolute path or a file name: {given}");
        }
        let backup = paths::parent(self.path).join(given);
        if paths::is_present(&backup) && !displacing.force {
            bail!(
                "Symlink & backup dest exists and Force not set. {name} -> {} - backup: {}",
                self.target,
                backup.display()
            );
        }
        transfer::refuse_overlap(self.path, &backup)?;
        disk::check(&backup, LastLink::Keep)?;
        let Some(permit) = permit else {
            return Ok(());
        };
        let moved = match displacing.disallow_copy_and_unlink {
            true => clean::remove(permit, &backup)
                .and_then(|_| Ok(disk::rename(permit, self.path, &backup)?)),
            false => transfer::relocate_over(permit, self.path, &backup),
        };
        moved.with_context(|| format!("Unable to rename {name} to backup {}", backup.display()))
    }
}
