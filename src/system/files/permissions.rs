//! The owner, group and mode that a file should have.

use std::fs::{self, DirBuilder, File, Metadata};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;

use anyhow::{Context, Result, bail};
use nix::fcntl::AtFlags;
use nix::unistd::{Gid, Group, Uid, User, fchownat};

use crate::data::arguments::{FromValue, Params};
use crate::data::{Map, Value};
use crate::system::atomic::{self, Overrides};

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

/// The digits are octal also in a number: YAML's `644` and `0644` both arrive as 644.
pub fn parse_mode(name: &str, value: &Value) -> Result<u32> {
    let text = value.to_string();
    let digits = text.trim_matches(['"', '\'']).trim_start_matches("0o");
    let mode = u32::from_str_radix(digits, 8)
        .ok()
        .filter(|mode| *mode <= 0o7777);
    mode.with_context(|| format!("'{name}' must be octal digits such as '0644', not '{value}'"))
}

/// A `mode` or `umask` argument.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FileMode(pub u32);

impl FromValue for FileMode {
    const TYPE_NAME: &'static str = "mode";

    fn from_value(name: &str, value: &Value) -> Result<Self> {
        parse_mode(name, value).map(Self)
    }
}

pub fn mode_argument(params: &Params, name: &str) -> Result<Option<u32>> {
    let given = params.get(name).filter(|value| value.as_str() != Some(""));
    given.map(|value| parse_mode(name, value)).transpose()
}

pub fn mode_of(metadata: &Metadata) -> u32 {
    metadata.mode() & 0o7777
}

pub fn show_mode(mode: u32) -> String {
    format!("{mode:04o}")
}

/// For the directories above a file: whoever may use the file may enter them.
pub fn searchable(file_mode: u32) -> u32 {
    let classes = [0o700, 0o070, 0o007]
        .into_iter()
        .filter(|class| file_mode & class != 0);
    classes.fold(file_mode & 0o777, |mode, class| mode | (class & 0o111))
}

/// What is `None` is left as it is.
#[derive(Clone, Debug, Default)]
pub struct Permissions {
    pub user: Option<Account>,
    pub group: Option<Account>,
    pub mode: Option<u32>,
}

impl Permissions {
    /// From `user` (or its old spelling `owner`) and `group`.
    pub fn owner_from(params: &Params) -> Self {
        let given = |name| params.get(name).filter(|value| value.as_str() != Some(""));
        Self {
            user: given("user").or(given("owner")).map(Account::user),
            group: given("group").map(Account::group),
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
        let mut changes = Map::new();
        for (key, account, id) in [
            ("user", &self.user, current.uid()),
            ("group", &self.group, current.gid()),
        ] {
            if let Some(account) = account.as_ref().filter(|account| account.id != Some(id)) {
                changes.insert(key, &account.given);
            }
        }
        if let Some(mode) = self
            .mode
            .filter(|&mode| mode != mode_of(current) && !current.is_symlink())
        {
            changes.insert("mode", show_mode(mode));
        }
        changes
    }

    /// Changes what `current` describes: the link itself, or what it leads to.
    pub fn apply(&self, path: &Path, current: &Metadata) -> Result<()> {
        let Overrides { uid, gid, mode } = self.overrides();
        let (uid, gid) = (
            uid.filter(|&uid| uid != current.uid()),
            gid.filter(|&gid| gid != current.gid()),
        );
        let changes_owner = uid.is_some() || gid.is_some();
        let mode = mode.unwrap_or(mode_of(current));
        // A change of owner drops the set-ID bits, so the mode is set again.
        let changes_mode = !current.is_symlink() && (changes_owner || mode != mode_of(current));
        if !changes_owner && !changes_mode {
            return Ok(());
        }
        let file = pin(path, current)?;
        if changes_owner {
            let (uid, gid) = (uid.map(Uid::from_raw), gid.map(Gid::from_raw));
            fchownat(&file, "", uid, gid, AtFlags::AT_EMPTY_PATH)
                .map_err(std::io::Error::from)
                .with_context(|| format!("cannot change the owner of {}", path.display()))?;
        }
        if changes_mode {
            // `fchmod` refuses such a descriptor; glibc takes the same way round.
            let pinned = format!("/proc/self/fd/{}", file.as_raw_fd());
            fs::set_permissions(pinned, fs::Permissions::from_mode(mode))
                .with_context(|| format!("cannot change the mode of {}", path.display()))?;
        }
        Ok(())
    }

    /// Creates a directory and those missing above it, each with these permissions.
    pub fn create_directories(&self, directory: &Path) -> Result<()> {
        let is_missing = |path: &&Path| !path.as_os_str().is_empty() && !path.is_dir();
        let missing: Vec<&Path> = directory.ancestors().take_while(is_missing).collect();
        // `a/..` comes to exist with `a`.
        for path in missing
            .into_iter()
            .rev()
            .filter(|path| path.file_name().is_some())
        {
            let created = DirBuilder::new()
                .mode(self.mode.unwrap_or(0o777))
                .create(path);
            created.with_context(|| format!("cannot create the directory {}", path.display()))?;
            self.apply(path, &path.symlink_metadata()?)?;
            atomic::label_by_policy(crate::system::Permit::unconverted(), path);
        }
        Ok(())
    }
}

/// The very file that was `observed`. A user may since have put a link in its place, or above it.
fn pin(path: &Path, observed: &Metadata) -> Result<File> {
    let no_follow = if observed.is_symlink() {
        libc::O_NOFOLLOW
    } else {
        0
    };
    let file = File::options()
        .read(true)
        .custom_flags(libc::O_PATH | no_follow)
        .open(path)
        .with_context(|| format!("cannot change {}", path.display()))?;
    let found = file.metadata()?;
    if (found.dev(), found.ino()) != (observed.dev(), observed.ino()) {
        bail!("{} was replaced while the state ran", path.display());
    }
    Ok(file)
}

#[cfg(test)]
mod tests {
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
        assert!(open.apply(&own, &observed).is_err());
        assert_eq!(other.metadata().unwrap().mode(), before.mode());
    }

    #[test]
    fn modes_are_octal_in_every_spelling() {
        for given in [
            Value::Int(644),
            "644".into(),
            "0644".into(),
            "0o644".into(),
            "'0644'".into(),
        ] {
            assert_eq!(parse_mode("mode", &given).unwrap(), 0o644);
        }
        for given in [
            Value::Int(689),
            Value::Int(-1),
            "u+x".into(),
            "17777".into(),
        ] {
            assert!(parse_mode("mode", &given).is_err());
        }
    }
}
