//! `group.*`: the local groups.

use anyhow::Result;

use super::user::list;
use crate::data::{Map, Value};
use crate::engine::{Function, Params};
use crate::map;
use crate::system::accounts::{self, Group};

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    Function::host("group.info", "name", "A group's entry and members; empty if there is none.", |_, params| {
        Ok(accounts::group(&params.required_text("name")?)?.as_ref().map(describe).unwrap_or_default().into())
    }),
    Function::host("group.getent", "refresh=", "Every group's entry.", |_, _| Ok(accounts::groups()?.iter().map(describe).collect())),
    Function::host("group.add", "name, gid=, system=, non_unique=", "Creates a group.", |_, params| on(params, |name| add(name, params))),
    Function::host("group.delete", "name", "Removes a group.", |_, params| on(params, delete)),
    Function::host("group.chgid", "name, gid, non_unique=", "Changes a group's number.", |_, params| on(params, |name| renumber(name, params))),
    Function::host("group.adduser", "name, username", "Adds a user to a group.", |_, params| {
        on(params, |name| set_member(name, &params.required_text("username")?, true))
    }),
    Function::host("group.deluser", "name, username", "Takes a user out of a group.", |_, params| {
        on(params, |name| set_member(name, &params.required_text("username")?, false))
    }),
    Function::host("group.members", "name, members_list", "Replaces a group's members.", |_, params| {
        on(params, |name| set_members(name, &list(params, "members_list")?))
    }),
];

fn on(params: &Params, change: impl FnOnce(&str) -> Result<()>) -> Result<Value> {
    change(&params.required_text("name")?)?;
    Ok(true.into())
}

pub fn describe(group: &Group) -> Map {
    map! { "name" => &group.name, "passwd" => &group.password, "gid" => group.gid, "members" => group.members.clone() }
}

fn number_options(params: &Params) -> Result<Vec<String>> {
    let mut options = Vec::from_iter(params.int("gid")?.map(|gid| format!("--gid={gid}")));
    if !options.is_empty() && params.flag("non_unique", false) {
        options.push("--non-unique".to_owned());
    }
    Ok(options)
}

pub fn add(name: &str, params: &Params) -> Result<()> {
    let mut options = number_options(params)?;
    options.extend(params.flag("system", false).then(|| "--system".to_owned()));
    accounts::change("groupadd", &options, name)
}

pub fn renumber(name: &str, params: &Params) -> Result<()> {
    accounts::change("groupmod", &number_options(params)?, name)
}

pub fn delete(name: &str) -> Result<()> {
    accounts::change("groupdel", &[] as &[&str], name)
}

pub fn set_member(name: &str, user: &str, is_member: bool) -> Result<()> {
    accounts::change(
        "gpasswd",
        &[if is_member { "--add" } else { "--delete" }, user],
        name,
    )
}

pub fn set_members(name: &str, members: &[String]) -> Result<()> {
    accounts::change("gpasswd", &["--members", &members.join(",")], name)
}
