//! `user.*` and `shadow.*`: the local accounts.

use anyhow::{Context, Result};

use crate::data::Value;
use crate::data::arguments::{CommaList, Ignored};
use crate::engine::Function;
use crate::function;
use crate::system::Permit;
use crate::system::accounts::{self, PasswordHash, User, UserSettings};

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    function!(Host, "user.info", "A user's entry and groups; empty if there is none.", (name: String), |_| {
        Ok(accounts::user(&name)?.as_ref().map(User::describe).transpose()?.unwrap_or_default().into())
    }),
    function!(Host, "user.getent", "Every user's entry.", (_refresh: Ignored), |_| accounts::users()?.iter().map(User::describe).collect()),
    function!(Host, "user.list_users", "The names of all users.", (), |_| list_users()),
    function!(Host, "user.list_groups", "The groups that a user is in.", (name: String), |_| {
        Ok(accounts::user(&name)?.as_ref().map(User::groups).transpose()?.unwrap_or_default().into())
    }),
    function!(Host, "user.primary_group", "The name of a user's primary group.", (name: String), |_| primary_group(&name)),
    function!(Changing, "user.add", "Creates a user.", (name: String, settings: UserSettings), |_, permit| {
        let groups = settings.groups.clone().unwrap_or_default();
        accounts::add_user(permit, &name, &settings, &groups.0).map(|()| true.into())
    }),
    function!(Changing, "user.delete", "Removes a user, and with `remove` the home directory.", (name: String, remove: bool = false, force: bool = false), |_, permit| {
        accounts::delete_user(permit, &name, remove, force).map(|()| true.into())
    }),
    function!(Changing, "user.chshell", "Changes a user's shell.", (name: String, shell: String), |_, permit| modify(permit, &name, ["--shell", &shell], None)),
    function!(Changing, "user.chuid", "Changes a user's number.", (name: String, uid: String), |_, permit| modify(permit, &name, ["--uid", &uid], None)),
    function!(Changing, "user.chgid", "Changes a user's primary group.", (name: String, gid: String), |_, permit| modify(permit, &name, ["--gid", &gid], None)),
    function!(Changing, "user.chhome", "Changes a user's home, and with `persist` moves the files.", (name: String, home: String, persist: bool = false), |_, permit| {
        modify(permit, &name, ["--home", &home], persist.then_some("--move-home"))
    }),
    function!(Changing, "user.chgroups", "Sets or extends a user's groups.", (name: String, groups: CommaList, append: bool = false), |_, permit| {
        modify(permit, &name, ["--groups", &groups.0.join(",")], append.then_some("--append"))
    }),
    function!(Host, "shadow.info", "A user's password hash and its aging.", (name: String), |_| Ok(accounts::describe_shadow(&name)?.into())),
    function!(Changing, "shadow.set_password", "Sets a user's password hash.", (name: String, password: PasswordHash), |_, permit| {
        accounts::set_password_hash(permit, &name, &password).map(|()| true.into())
    }),
];

fn list_users() -> Result<Value> {
    let mut names = Vec::from_iter(accounts::users()?.into_iter().map(|user| user.name));
    names.sort();
    Ok(names.into())
}

fn primary_group(name: &str) -> Result<Value> {
    let user = accounts::user(name)?.context("there is no such user")?;
    let group = accounts::groups()?
        .into_iter()
        .find(|group| group.gid == user.gid);
    Ok(group
        .with_context(|| format!("no group has the number {}", user.gid))?
        .name
        .into())
}

fn modify(permit: Permit, name: &str, setting: [&str; 2], flag: Option<&str>) -> Result<Value> {
    let options = Vec::from_iter(setting.into_iter().chain(flag));
    match setting {
        [option @ ("--home" | "--uid" | "--gid"), value] => {
            let new_home = (option == "--home").then_some(value);
            accounts::change_with_home(permit, "usermod", &options, name, new_home)
        }
        _ => accounts::change(permit, "usermod", &options, name),
    }
    .map(|()| true.into())
}
