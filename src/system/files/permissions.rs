//! The owner, group and mode that a file should have.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Context, Result, bail};
use nix::unistd::{Gid, Group, Uid, User};

pub use super::mode::FileMode;
use super::mode::{mode_of, show_mode};
use crate::arguments;
use crate::data::{Map, Value};
use crate::system::Permit;
use crate::system::atomic::{self, Overrides};
use crate::system::disk::{self, LastLink, Pinned};

arguments! {
    #[derive(Clone, Debug, Default)]
    pub struct Ownership {
        user: Option<Value>,
        // The old spelling of `user`.
        owner: Option<Value>,
        group: Option<Value>,
    }
}

impl Ownership {
    pub fn look_up(&self) -> Permissions {
        let user = self.user.as_ref().filter(|user| user.as_str() != Some(""));
        Permissions::owned_by(user.or(self.owner.as_ref()), self.group.as_ref())
    }
}

/// A user or group, by name or number.
#[derive(Clone, Debug)]
pub struct Account {
    pub given: Value,
    /// `None` when there is no such account. In a dry run, an earlier state may be about to add it.
    pub id: Option<u32>,
}

impl Account {
    pub fn user(given: &Value) -> Self {
        Self::look_up(given, |name| {
            Some(User::from_name(name).ok()??.uid.as_raw())
        })
    }

    pub fn group(given: &Value) -> Self {
        Self::look_up(given, |name| {
            Some(Group::from_name(name).ok()??.gid.as_raw())
        })
    }

    fn look_up(given: &Value, by_name: fn(&str) -> Option<u32>) -> Self {
        let id = match given {
            // The largest number means "leave it as it is" to `chown`.
            Value::Int(number) => u32::try_from(*number).ok().filter(|&id| id != u32::MAX),
            name => name.as_str().and_then(by_name),
        };
        Self {
            given: given.clone(),
            id,
        }
    }
}

/// The name, or the number when it has none.
pub fn user_name(uid: u32) -> Value {
    let user = User::from_uid(Uid::from_raw(uid)).ok().flatten();
    user.map_or(uid.into(), |user| user.name.into())
}

pub fn group_name(gid: u32) -> Value {
    let group = Group::from_gid(Gid::from_raw(gid)).ok().flatten();
    group.map_or(gid.into(), |group| group.name.into())
}

/// What is `None` is left as it is.
#[derive(Clone, Debug, Default)]
pub struct Permissions {
    pub user: Option<Account>,
    pub group: Option<Account>,
    pub mode: Option<u32>,
}

impl Permissions {
    pub fn owned_by(user: Option<&Value>, group: Option<&Value>) -> Self {
        let is_given = |account: &&Value| !account.is_null() && account.as_str() != Some("");
        Self {
            user: user.filter(is_given).map(Account::user),
            group: group.filter(is_given).map(Account::group),
            mode: None,
        }
    }

    /// Our own user where none is named, and the user's primary group where no group is.
    #[must_use]
    pub fn or_default_owner(self) -> Self {
        let user = self.user.unwrap_or_else(|| {
            let uid = Uid::effective().as_raw();
            Account {
                given: user_name(uid),
                id: Some(uid),
            }
        });
        let group = self.group.unwrap_or_else(|| {
            let entry = user
                .id
                .and_then(|uid| User::from_uid(Uid::from_raw(uid)).ok()?);
            let gid = entry.map_or(0, |entry| entry.gid.as_raw());
            Account {
                given: group_name(gid),
                id: Some(gid),
            }
        });
        Self {
            user: Some(user),
            group: Some(group),
            mode: self.mode,
        }
    }

    #[must_use]
    pub fn with_mode(&self, mode: Option<u32>) -> Self {
        Self {
            mode,
            ..self.clone()
        }
    }

    /// `User NAME` and `Group NAME`, for those that do not exist.
    pub fn unknown_accounts(&self) -> Vec<String> {
        let accounts = [("User", &self.user), ("Group", &self.group)].into_iter();
        accounts
            .filter_map(|(kind, account)| {
                let unknown = account.as_ref().filter(|account| account.id.is_none())?;
                Some(format!("{kind} {}", unknown.given))
            })
            .collect()
    }

    pub fn require_accounts(&self) -> Result<()> {
        let unknown = self.unknown_accounts();
        if !unknown.is_empty() {
            // With Salt's space after the user's sentence.
            let ending = if self.group.as_ref().is_some_and(|group| group.id.is_none()) {
                ""
            } else {
                " "
            };
            bail!(
                "{} is not available{ending}",
                unknown.join(" is not available ")
            );
        }
        Ok(())
    }

    pub fn overrides(&self) -> Overrides {
        let id = |account: &Option<Account>| account.as_ref()?.id;
        Overrides {
            uid: id(&self.user),
            gid: id(&self.group),
            mode: self.mode,
        }
    }

    /// As `changes` shows them. A link has no mode.
    pub fn differences(&self, current: &Metadata) -> Map {
        self.differences_after(&Self::default(), current)
    }

    /// As they would be once `earlier` is applied.
    pub fn differences_after(&self, earlier: &Self, current: &Metadata) -> Map {
        let mut changes = Map::new();
        for (key, wanted, earlier, id) in [
            ("user", &self.user, &earlier.user, current.uid()),
            ("group", &self.group, &earlier.group, current.gid()),
        ] {
            let differs = |wanted: &&Account| match earlier {
                Some(earlier) => {
                    earlier.id != wanted.id
                        || (wanted.id.is_none() && earlier.given != wanted.given)
                }
                None => wanted.id != Some(id),
            };
            changes.extend(
                wanted
                    .as_ref()
                    .filter(differs)
                    .map(|wanted| (key, &wanted.given)),
            );
        }
        let differs =
            |&mode: &u32| mode != earlier.mode.unwrap_or(mode_of(current)) && !current.is_symlink();
        changes.extend(
            self.mode
                .filter(differs)
                .map(|mode| ("mode", show_mode(mode))),
        );
        changes
    }

    /// With `earlier` for what it leaves as it is.
    #[must_use]
    pub fn over(&self, earlier: Self) -> Self {
        Self {
            user: self.user.clone().or(earlier.user),
            group: self.group.clone().or(earlier.group),
            mode: self.mode.or(earlier.mode),
        }
    }

    /// Changes what `current` describes: the link itself, or what it leads to.
    pub fn apply(&self, permit: Permit, path: &Path, current: &Metadata) -> Result<()> {
        let Overrides { uid, gid, mode } = self.overrides();
        let (uid, gid) = (
            uid.filter(|&uid| uid != current.uid()),
            gid.filter(|&gid| gid != current.gid()),
        );
        let changes_owner = uid.is_some() || gid.is_some();
        let mode = mode.unwrap_or_else(|| mode_to_keep(current, changes_owner));
        // A change of owner drops the set-ID bits, so the mode is set again.
        let changes_mode = !current.is_symlink() && (changes_owner || mode != mode_of(current));
        if !changes_owner && !changes_mode {
            return Ok(());
        }
        let file = Pinned::again(path, current)
            .with_context(|| format!("cannot change {}", path.display()))?;
        if changes_owner {
            file.set_owner(permit, uid, gid)
                .with_context(|| format!("cannot change the owner of {}", path.display()))?;
        }
        if changes_mode {
            file.set_mode(permit, mode)
                .with_context(|| format!("cannot change the mode of {}", path.display()))?;
        }
        Ok(())
    }

    /// As [`Self::apply`], to whatever is at `path` now. A link is not followed.
    pub fn apply_to_new(&self, permit: Permit, path: &Path) -> Result<()> {
        let found = disk::look(path, LastLink::Keep)?;
        let found =
            found.with_context(|| format!("{} was removed while the state ran", path.display()))?;
        self.apply(permit, path, &found)
    }

    /// Creates a directory and those missing above it, each with these permissions.
    pub fn create_directories(&self, permit: Permit, directory: &Path) -> Result<()> {
        for path in disk::missing_directories(directory)? {
            disk::create_dir(permit, path, self.mode.unwrap_or(0o777))
                .with_context(|| format!("cannot create the directory {}", path.display()))?;
            self.apply_to_new(permit, path)?;
            atomic::label_by_policy(permit, path);
        }
        Ok(())
    }
}

/// A program that a user has made set-ID must not become so for somebody else.
pub fn mode_to_keep(original: &Metadata, changes_owner: bool) -> u32 {
    match changes_owner && original.is_file() && disk::is_another_user(original.uid()) {
        true => mode_of(original) & !0o6000,
        false => mode_of(original),
    }
}

#[cfg(test)]
#[expect(clippy::disallowed_methods, reason = "a test")]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_link_that_takes_the_place_of_an_observed_file_is_not_followed() {
        let scratch = tempfile::tempdir().unwrap();
        let [own, other] = ["own", "other"].map(|name| scratch.path().join(name));
        fs::write(&own, "").unwrap();
        fs::write(&other, "").unwrap();
        let [observed, before] = [&own, &other].map(|path| path.metadata().unwrap());
        fs::remove_file(&own).unwrap();
        std::os::unix::fs::symlink(&other, &own).unwrap();

        let open = Permissions::default().with_mode(Some(0o777));
        assert!(open.apply(Permit::grant(), &own, &observed).is_err());
        assert_eq!(other.metadata().unwrap().mode(), before.mode());
    }
}
