//! `user.*` and `shadow.*`: the local accounts.

use anyhow::{Context, Result};

use crate::data::{Map, Value};
use crate::engine::{Function, Machine, Params};
use crate::map;
use crate::system::accounts::{self, GECOS_FIELDS, User};

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    Function::host("user.info", "name", "A user's entry and groups; empty if there is none.", |_, params| {
        Ok(named(params)?.as_ref().map(describe).transpose()?.unwrap_or_default().into())
    }),
    Function::host("user.getent", "refresh=", "Every user's entry.", |_, _| accounts::users()?.iter().map(describe).collect()),
    Function::host("user.list_users", "", "The names of all users.", list_users),
    Function::host("user.list_groups", "name", "The groups that a user is in.", |_, params| {
        Ok(named(params)?.as_ref().map(User::groups).transpose()?.unwrap_or_default().into())
    }),
    Function::host("user.primary_group", "name", "The name of a user's primary group.", primary_group),
    Function::host("user.add", ADD, "Creates a user.", |_, params| {
        add(&params.required_text("name")?, params, &list(params, "groups")?).map(|()| true.into())
    }),
    Function::host("user.delete", "name, remove=, force=", "Removes a user, and with `remove` the home directory.", |_, params| {
        delete(&params.required_text("name")?, params.flag("remove", false), params.flag("force", false)).map(|()| true.into())
    }),
    Function::host("user.chshell", "name, shell", "Changes a user's shell.", |_, params| modify(params, &["--shell", &params.required_text("shell")?])),
    Function::host("user.chuid", "name, uid", "Changes a user's number.", |_, params| modify(params, &["--uid", &params.required_text("uid")?])),
    Function::host("user.chgid", "name, gid", "Changes a user's primary group.", |_, params| modify(params, &["--gid", &params.required_text("gid")?])),
    Function::host("user.chhome", "name, home, persist=", "Changes a user's home, and with `persist` moves the files.", |_, params| {
        let home = params.required_text("home")?;
        modify(params, &Vec::from_iter(["--home", &home].into_iter().chain(params.flag("persist", false).then_some("--move-home"))))
    }),
    Function::host("user.chgroups", "name, groups, append=", "Sets or extends a user's groups.", |_, params| {
        let groups = list(params, "groups")?.join(",");
        modify(params, &Vec::from_iter(["--groups", &groups].into_iter().chain(params.flag("append", false).then_some("--append"))))
    }),
    Function::host("shadow.info", "name", "A user's password hash and its aging.", |_, params| Ok(describe_shadow(&params.required_text("name")?)?.into())),
    Function::host("shadow.set_password", "name, password", "Sets a user's password hash.", |_, params| {
        accounts::set_password_hash(&params.required_text("name")?, &params.required_text("password")?).map(|()| true.into())
    }),
];

const ADD: &str = "name, uid=, gid=, groups=, home=, shell=, unique=, system=, fullname=, roomnumber=, workphone=, \
                   homephone=, other=, createhome=, nologinit=, usergroup=";

/// The names that `shadow.info` gives to the fields of `Shadow::aging`.
const AGING_KEYS: [&str; 6] = ["lstchg", "min", "max", "warn", "inact", "expire"];

fn named(params: &Params) -> Result<Option<User>> {
    accounts::user(&params.required_text("name")?)
}

/// Names as a list, or in one text with commas.
pub fn list(params: &Params, argument: &str) -> Result<Vec<String>> {
    let texts = params.texts(argument)?;
    Ok(texts
        .iter()
        .flat_map(|text| text.split(','))
        .filter(|name| !name.is_empty())
        .map(str::to_owned)
        .collect())
}

pub fn describe(user: &User) -> Result<Map> {
    let mut info = map! {
        "gid" => user.gid, "groups" => user.groups()?, "home" => &user.home, "name" => &user.name,
        "passwd" => &user.password, "shell" => &user.shell, "uid" => user.uid,
    };
    info.extend(GECOS_FIELDS.into_iter().zip(&user.gecos));
    Ok(info)
}

pub fn describe_shadow(name: &str) -> Result<Map> {
    let shadow = accounts::shadow(name)?;
    let mut info = map! { "name" => name, "passwd" => shadow.hash };
    info.extend(AGING_KEYS.into_iter().zip(shadow.aging));
    Ok(info)
}

fn list_users(_: &Machine, _: &Params) -> Result<Value> {
    let mut names = Vec::from_iter(accounts::users()?.into_iter().map(|user| user.name));
    names.sort();
    Ok(names.into())
}

fn primary_group(_: &Machine, params: &Params) -> Result<Value> {
    let user = named(params)?.context("there is no such user")?;
    let group = accounts::groups()?
        .into_iter()
        .find(|group| group.gid == user.gid);
    Ok(group
        .with_context(|| format!("no group has the number {}", user.gid))?
        .name
        .into())
}

fn modify(params: &Params, options: &[&str]) -> Result<Value> {
    accounts::change("usermod", options, &params.required_text("name")?)?;
    Ok(true.into())
}

/// The comment field: `current`, with the parts that `params` gives.
pub fn gecos(params: &Params, mut current: [String; 5]) -> Result<String> {
    for (field, part) in GECOS_FIELDS.into_iter().zip(&mut current) {
        if let Some(text) = params.text(field)? {
            anyhow::ensure!(
                field == "other" || !text.contains(','),
                "Unsupported char ',' in {text}"
            );
            *part = text;
        }
    }
    Ok(current.join(",").trim_end_matches(',').to_owned())
}

pub fn add(name: &str, params: &Params, groups: &[String]) -> Result<()> {
    let mut options = vec![format!("--comment={}", gecos(params, Default::default())?)];
    for (argument, option) in [
        ("shell", "--shell"),
        ("uid", "--uid"),
        ("gid", "--gid"),
        ("home", "--home-dir"),
    ] {
        options.extend(
            params
                .text(argument)?
                .filter(|value| !value.is_empty())
                .map(|value| format!("{option}={value}")),
        );
    }
    let own_group = params.get("usergroup").map(Value::is_true);
    // useradd refuses to make the user's own group when it exists.
    let joins_own = own_group == Some(true) || groups.iter().any(|group| group == name);
    if params.get("gid").is_none() && joins_own {
        options.push(if accounts::group(name)?.is_some() {
            format!("--gid={name}")
        } else {
            "--user-group".to_owned()
        });
    }
    options.extend((!groups.is_empty()).then(|| format!("--groups={}", groups.join(","))));
    let creates_home = params.flag("createhome", true);
    let flags = [
        ("--no-user-group", own_group == Some(false)),
        ("--create-home", creates_home),
        ("--no-create-home", !creates_home),
        ("--no-log-init", params.flag("nologinit", false)),
        ("--non-unique", !params.flag("unique", true)),
        ("--system", params.flag("system", false)),
    ];
    options.extend(
        flags
            .into_iter()
            .filter(|(_, wanted)| *wanted)
            .map(|(flag, _)| flag.to_owned()),
    );
    accounts::change("useradd", &options, name)
}

pub fn delete(name: &str, with_home: bool, force: bool) -> Result<()> {
    let options = [with_home.then_some("--remove"), force.then_some("--force")];
    accounts::change(
        "userdel",
        &Vec::from_iter(options.into_iter().flatten()),
        name,
    )
}
