//! The user that a state describes: how the account differs from it, and making it so.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result, bail};

use super::{REDACTED, UserPresent, existing};
use crate::data::arguments::FromValue;
use crate::data::{Map, Value};
use crate::system::accounts::{self, GECOS_FIELDS, PasswordHash, User};
use crate::system::{Permit, disk};

pub struct DesiredUser<'a> {
    name: &'a str,
    arguments: &'a UserPresent,
    /// Those of `groups` and `optional_groups` that exist.
    pub groups: Vec<String>,
    /// Those of `groups` that do not, and those of `optional_groups` that are only planned.
    pub missing_groups: Vec<String>,
    pub hash: Option<PasswordHash>,
}

impl<'a> DesiredUser<'a> {
    pub fn new(
        name: &'a str,
        arguments: &'a UserPresent,
        planned_groups: &BTreeSet<String>,
    ) -> Result<Self> {
        arguments.account.gecos.over(Default::default())?;
        let all_groups = accounts::groups()?;
        let exists = |name: &String| all_groups.iter().any(|group| group.name == *name);
        let required = arguments.account.groups.iter().flat_map(|groups| &groups.0);
        let optional = arguments.optional_groups.0.iter();
        let optional = optional.filter(|name| exists(name) || planned_groups.contains(*name));
        let (groups, missing_groups) = required.chain(optional).cloned().partition(exists);
        let password = arguments.password.as_ref();
        let hash = match password.filter(|text| !text.is_empty() && !arguments.empty_password) {
            Some(password) if arguments.hash_password => {
                Some(hash_with_present_salt(name, password)?)
            }
            Some(hash) => Some(PasswordHash::from_value("password", &hash.into())?),
            None => None,
        };
        Ok(Self {
            name,
            arguments,
            groups,
            missing_groups,
            hash,
        })
    }

    /// `usermod --unlock` would find out only after the other changes.
    pub fn require_something_to_unlock(&self) -> Result<()> {
        let arguments = self.arguments;
        if arguments.password_lock != Some(false) || self.hash.is_some() || arguments.empty_password
        {
            return Ok(());
        }
        let hash = accounts::shadow(self.name)?.hash;
        if accounts::user(self.name)?.is_none() || ["!", "!!"].contains(&hash.as_str()) {
            bail!(
                "User {} has no password to unlock: give 'password' or 'empty_password'",
                self.name
            );
        }
        Ok(())
    }

    /// What differs, under Salt's names, with the wanted values.
    pub fn differences(&self, user: &User) -> Result<Map> {
        let (arguments, account) = (self.arguments, &self.arguments.account);
        let mut found = Map::new();
        found.extend(
            account
                .uid
                .filter(|&uid| uid != user.uid)
                .map(|uid| ("uid", uid)),
        );
        // Read afresh, since creating the user may have created its group.
        let all_groups = accounts::groups()?;
        let number_of = |name: &str| Some(all_groups.iter().find(|group| group.name == name)?.gid);
        let group = match account.usergroup == Some(true) && number_of(self.name).is_some() {
            true => Some(self.name),
            false => account.gid.as_deref().filter(|gid| !gid.is_empty()),
        };
        let gid = group.map_or(Some(user.gid), |group| {
            group.parse().ok().or_else(|| number_of(group))
        });
        if gid != Some(user.gid) {
            found.insert("gid", group);
        }

        // The primary group, old or new, is not counted among the others.
        let is_secondary = |name: &String| ![gid, Some(user.gid)].contains(&number_of(name));
        let current = BTreeSet::from_iter(user.groups()?.into_iter().filter(is_secondary));
        let mut wanted = BTreeSet::from_iter(self.groups.clone().into_iter().filter(is_secondary));
        let lists_groups = account.groups.is_some() || !arguments.optional_groups.0.is_empty();
        if !lists_groups || !arguments.remove_groups {
            wanted.extend(current.iter().cloned());
        }
        if wanted != current {
            found.insert("groups", Value::from_iter(wanted));
        }

        let home = account.home.0.as_ref().unwrap_or(&user.home);
        if *home != user.home {
            found.insert("home", home);
        }
        if account.createhome && !Path::new(home).is_dir() {
            found.insert("homeDoesNotExist", home);
        }
        if let Some(shell) = account
            .shell
            .0
            .as_ref()
            .filter(|shell| **shell != user.shell)
        {
            found.insert("shell", shell);
        }
        found.extend(self.password_differences(arguments.enforce_password)?);
        for ((field, given), current) in GECOS_FIELDS
            .into_iter()
            .zip(account.gecos.parts())
            .zip(&user.gecos)
        {
            found.extend(
                given
                    .filter(|text| *text != current)
                    .map(|text| (field, text)),
            );
        }
        Ok(found)
    }

    pub fn password_differences(&self, enforce: bool) -> Result<Map> {
        let (lock, shadow) = (self.arguments.password_lock, accounts::shadow(self.name)?);
        let mut found = Map::new();
        // The mark of a lock that the state asks for is no part of the hash.
        let unlocked = shadow.hash.strip_prefix('!').filter(|_| lock == Some(true));
        let unlocked = unlocked.unwrap_or(&shadow.hash);
        let has_none = ["!", "!!"].contains(&shadow.hash.as_str());
        if let Some(PasswordHash(hash)) = &self.hash
            && (enforce || has_none)
            && *hash != shadow.hash
            && hash != unlocked
        {
            found.insert("passwd", REDACTED);
        }
        if self.arguments.empty_password && !unlocked.is_empty() {
            found.insert("empty_password", true);
        }
        for ((argument, _, days), current) in self.arguments.aging().into_iter().zip(shadow.aging) {
            found.extend(
                days.filter(|&days| days != current)
                    .map(|days| (argument, days)),
            );
        }
        if let Some(lock) = lock.filter(|&lock| lock != shadow.hash.starts_with('!')) {
            found.insert("password_lock", lock);
        }
        Ok(found)
    }

    /// `wanted` are the [`Self::differences`].
    pub fn change_account(&self, permit: Permit, user: &User, wanted: &Map) -> Result<()> {
        let account = &self.arguments.account;
        let mut options = Vec::new();
        for argument in ["uid", "gid", "home", "shell"] {
            options.extend(
                wanted
                    .get(argument)
                    .map(|value| format!("--{argument}={value}")),
            );
        }
        if let Some(groups) = wanted.get("groups") {
            let names = Vec::from_iter(groups.one_or_many().iter().map(Value::to_string));
            options.extend(["--groups".to_owned(), names.join(",")]);
        }
        if wanted.contains("home") && self.arguments.persist_home {
            options.push("--move-home".to_owned());
        }
        if wanted.contains("uid") && !account.unique {
            options.push("--non-unique".to_owned());
        }
        if GECOS_FIELDS.iter().any(|field| wanted.contains(field)) {
            options.extend([
                "--comment".to_owned(),
                account.gecos.over(user.gecos.clone())?,
            ]);
        }
        if ["uid", "gid", "home"]
            .iter()
            .any(|key| wanted.contains(key))
        {
            let home = account.home.0.as_deref();
            accounts::change_with_home(permit, "usermod", &options, self.name, home)?;
        } else if !options.is_empty() {
            accounts::change(permit, "usermod", &options, self.name)?;
        }
        let missing_home = wanted.get("homeDoesNotExist").and_then(Value::as_str);
        missing_home
            .iter()
            .try_for_each(|home| disk::check(home, disk::LastLink::Follow))?;
        if let Some(home) = missing_home.filter(|home| !Path::new(home).is_dir()) {
            let owner = existing(self.name)?;
            disk::create_dir_all(permit, home, 0o777)
                .and_then(|()| disk::chown(permit, home, Some(owner.uid), Some(owner.gid)))
                .with_context(|| format!("cannot create {home}"))?;
        }
        self.change_password(permit, wanted)
    }

    pub fn change_password(&self, permit: Permit, wanted: &Map) -> Result<()> {
        if let Some(hash) = self.hash.as_ref().filter(|_| wanted.contains("passwd")) {
            accounts::set_password_hash(permit, self.name, hash)?;
        }
        if wanted.contains("empty_password") {
            accounts::change(permit, "passwd", &["--delete"], self.name)?;
        }
        // A new hash undoes a lock and sets the date of the last change, so look again.
        let wanted = self.password_differences(false)?;
        if let Some(lock) = wanted.get("password_lock") {
            let option = if lock.is_true() { "--lock" } else { "--unlock" };
            accounts::change(permit, "usermod", &[option], self.name)?;
        }
        for (argument, option, _) in self.arguments.aging() {
            if let Some(days) = wanted.get(argument) {
                accounts::change(permit, "chage", &[option, &days.to_string()], self.name)?;
            }
        }
        Ok(())
    }

    /// A tool may succeed and change nothing.
    pub fn verify(&self) -> Result<()> {
        let remaining = self.differences(&existing(self.name)?)?;
        if !remaining.is_empty() {
            bail!(
                "These values could not be changed: {}",
                Value::Map(remaining)
            );
        }
        Ok(())
    }
}

/// So that the same password gives the same hash.
fn hash_with_present_salt(name: &str, password: &str) -> Result<PasswordHash> {
    let current = accounts::shadow(name)?.hash;
    let rest = current.trim_start_matches('!').strip_prefix("$6$");
    let salt = rest.and_then(|rest| Some(rest.rsplit_once('$')?.0));
    accounts::hash_password(password, 6, salt)
}
