//! The local users and groups, read from their files. They are changed through shadow's tools.

mod change;

use std::cell::RefCell;
use std::collections::BTreeSet;

use anyhow::Result;

pub use self::change::{
    Gecos, GroupNumber, PasswordHash, UserSettings, add_group, add_user, change, change_with_home,
    delete_group, delete_user, hash_password, renumber_group, set_member, set_members,
    set_password_hash,
};
use super::config_file;
use crate::data::Map;
use crate::map;

#[derive(Clone, Debug)]
pub struct User {
    pub name: String,
    pub password: String,
    pub uid: u32,
    pub gid: u32,
    /// The parts that [`GECOS_FIELDS`] names.
    pub gecos: [String; 5],
    pub home: String,
    pub shell: String,
}

pub const GECOS_FIELDS: [&str; 5] = ["fullname", "roomnumber", "workphone", "homephone", "other"];

#[derive(Clone, Debug)]
pub struct Group {
    pub name: String,
    pub password: String,
    pub gid: u32,
    pub members: Vec<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Shadow {
    pub hash: String,
    /// Last change, minimum, maximum, warning, inactivity and expiry, in days; -1 where unset.
    pub aging: [i64; 6],
}

fn records<T>(path: &str, parse: impl Fn(&[&str]) -> Option<T>) -> Result<Vec<T>> {
    let bytes = config_file::read_bytes(path.as_ref())?;
    let text = String::from_utf8_lossy(&bytes);
    Ok(text
        .lines()
        .filter_map(|line| parse(&Vec::from_iter(line.split(':'))))
        .collect())
}

pub fn users() -> Result<Vec<User>> {
    records("/etc/passwd", |fields| {
        let &[name, password, uid, gid, gecos, home, shell] = fields else {
            return None;
        };
        let mut parts = gecos.splitn(GECOS_FIELDS.len(), ',');
        Some(User {
            name: name.to_owned(),
            password: password.to_owned(),
            uid: uid.parse().ok()?,
            gid: gid.parse().ok()?,
            gecos: std::array::from_fn(|_| parts.next().unwrap_or_default().to_owned()),
            home: home.to_owned(),
            shell: shell.to_owned(),
        })
    })
}

pub fn groups() -> Result<Vec<Group>> {
    records("/etc/group", |fields| {
        let &[name, password, gid, members] = fields else {
            return None;
        };
        Some(Group {
            name: name.to_owned(),
            password: password.to_owned(),
            gid: gid.parse().ok()?,
            members: members
                .split(',')
                .filter(|member| !member.is_empty())
                .map(str::to_owned)
                .collect(),
        })
    })
}

pub fn user(name: &str) -> Result<Option<User>> {
    Ok(users()?.into_iter().find(|user| user.name == name))
}

pub fn group(name: &str) -> Result<Option<Group>> {
    Ok(groups()?.into_iter().find(|group| group.name == name))
}

pub fn shadow(name: &str) -> Result<Shadow> {
    let found = records("/etc/shadow", |fields| match fields {
        [user, hash, days @ ..] if *user == name => Some(Shadow {
            hash: (*hash).to_owned(),
            aging: std::array::from_fn(|index| {
                days.get(index)
                    .and_then(|day| day.parse().ok())
                    .unwrap_or(-1)
            }),
        }),
        _ => None,
    })?;
    Ok(found.into_iter().next().unwrap_or_default())
}

impl User {
    /// The primary group and the others, sorted.
    pub fn groups(&self) -> Result<Vec<String>> {
        let own = groups()?
            .into_iter()
            .filter(|group| group.gid == self.gid || group.members.contains(&self.name));
        let mut names = Vec::from_iter(own.map(|group| group.name));
        names.sort();
        Ok(names)
    }

    /// As `user.info` gives it.
    pub fn describe(&self) -> Result<Map> {
        let mut info = map! {
            "gid" => self.gid, "groups" => self.groups()?, "home" => &self.home, "name" => &self.name,
            "passwd" => &self.password, "shell" => &self.shell, "uid" => self.uid,
        };
        info.extend(GECOS_FIELDS.into_iter().zip(&self.gecos));
        Ok(info)
    }
}

impl Group {
    pub fn describe(&self) -> Map {
        map! { "name" => &self.name, "passwd" => &self.password, "gid" => self.gid, "members" => self.members.clone() }
    }
}

/// As `shadow.info` gives it.
pub fn describe_shadow(name: &str) -> Result<Map> {
    const AGING_KEYS: [&str; 6] = ["lstchg", "min", "max", "warn", "inact", "expire"];
    let shadow = shadow(name)?;
    let mut info = map! { "name" => name, "passwd" => shadow.hash };
    info.extend(AGING_KEYS.into_iter().zip(shadow.aging));
    Ok(info)
}

/// The accounts that the states of a dry run would have made so far.
#[derive(Default)]
pub struct PlannedAccounts {
    pub users: RefCell<BTreeSet<String>>,
    pub groups: RefCell<BTreeSet<String>>,
}
