//! `user.present` and `user.absent`.

mod desired;

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail};

use self::desired::DesiredUser;
use super::group::attribute_list;
use crate::data::Map;
use crate::data::arguments::CommaList;
use crate::engine::{Machine, Outcome, State, StateCall};
use crate::system::accounts::{self, PlannedAccounts, User, UserSettings};
use crate::{arguments, state};

#[rustfmt::skip]
pub const STATES: &[State] = &[
    state!(Host, "user.present", "Creates a user, and sets its groups, home, shell and password.", UserPresent, present),
    state!(Host, "user.absent", "Removes a user.", UserAbsent, absent),
];

const REDACTED: &str = "XXX-REDACTED-XXX";

arguments! {
    struct UserPresent {
        account: UserSettings,
        optional_groups: CommaList = [],
        remove_groups: bool = true,
        persist_home: bool = false,
        password: Option<String>,
        hash_password: bool = false,
        enforce_password: bool = true,
        empty_password: bool = false,
        password_lock: Option<bool>,
        date: Option<i64>,
        mindays: Option<i64>,
        maxdays: Option<i64>,
        warndays: Option<i64>,
        inactdays: Option<i64>,
        expire: Option<i64>,
        allow_uid_change: bool = false,
        allow_gid_change: bool = false,
    }
    ignored ["win_homedrive", "win_profile", "win_logonscript", "win_description"] "it is for Windows";
}

impl UserPresent {
    /// For each field of `Shadow::aging`: the argument, the option of `chage` and the wanted value.
    fn aging(&self) -> [(&'static str, &'static str, Option<i64>); 6] {
        [
            ("date", "--lastday", self.date),
            ("mindays", "--mindays", self.mindays),
            ("maxdays", "--maxdays", self.maxdays),
            ("warndays", "--warndays", self.warndays),
            ("inactdays", "--inactive", self.inactdays),
            ("expire", "--expiredate", self.expire),
        ]
    }
}

arguments! {
    struct UserAbsent {
        purge: bool = false,
        force: bool = false,
    }
    ignored ["local"] "only the local accounts are managed";
}

fn existing(name: &str) -> Result<User> {
    accounts::user(name)?.with_context(|| format!("User {name} is not in /etc/passwd"))
}

fn present(machine: &Machine, call: &StateCall, arguments: UserPresent) -> Result<Outcome> {
    let is_real = machine.permit().is_some();
    let planned_groups = match is_real {
        true => BTreeSet::new(),
        false => machine.memory::<PlannedAccounts>().groups.borrow().clone(),
    };
    let desired = DesiredUser::new(&call.name, &arguments, &planned_groups)?;
    if is_real {
        if !desired.missing_groups.is_empty() {
            bail!(
                "The following group(s) are not present: {}",
                desired.missing_groups.join(",")
            );
        }
        desired.require_something_to_unlock()?;
    }
    match accounts::user(&call.name)? {
        Some(user) => update(machine, &arguments, &desired, &user),
        None => create(machine, &call.name, &arguments, &desired),
    }
}

fn create(
    machine: &Machine,
    name: &str,
    arguments: &UserPresent,
    desired: &DesiredUser,
) -> Result<Outcome> {
    let account = &arguments.account;
    let Some(permit) = machine.permit() else {
        let planned = machine.memory::<PlannedAccounts>();
        planned.users.borrow_mut().insert(name.to_owned());
        if account.gid.is_none() && account.usergroup != Some(false) {
            planned.groups.borrow_mut().insert(name.to_owned());
        }
        let pending = match desired.missing_groups.as_slice() {
            [] => String::new(),
            groups => format!(" (pending groups: {})", groups.join(",")),
        };
        return Ok(Outcome::would_change(
            format!("User {name} set to be added{pending}"),
            Map::new(),
        ));
    };
    accounts::add_user(permit, name, account, &desired.groups)
        .with_context(|| format!("Failed to create new user {name}"))?;
    let mut changes = existing(name)?.describe()?;
    if !account.createhome {
        changes.insert("home", "");
    }
    changes.extend(desired.hash.as_ref().map(|_| ("password", REDACTED)));
    changes.extend(arguments.empty_password.then_some(("password", "")));
    let aging = arguments.aging().into_iter();
    changes.extend(aging.filter_map(|(argument, _, days)| Some((argument, days?))));
    let result = desired
        .password_differences(true)
        .and_then(|wanted| desired.change_password(permit, &wanted));
    Ok(match result.and_then(|()| desired.verify()) {
        Ok(()) => Outcome::changed(format!("New user {name} created"), changes),
        Err(error) => {
            Outcome::from(error.context(format!("User {name} created, but not as asked")))
                .with_changes(changes)
        }
    })
}

fn update(
    machine: &Machine,
    arguments: &UserPresent,
    desired: &DesiredUser,
    user: &User,
) -> Result<Outcome> {
    let name = &user.name;
    let mut wanted = desired.differences(user)?;
    for (id, current, is_allowed) in [
        ("uid", user.uid, arguments.allow_uid_change),
        ("gid", user.gid, arguments.allow_gid_change),
    ] {
        if let Some(new) = wanted.get(id).filter(|_| !is_allowed) {
            bail!(
                "Changing {id} ({current} -> {new}) not permitted, set allow_{id}_change to True to force this change. \
                 Note that this will not change file ownership."
            );
        }
    }
    if !desired.missing_groups.is_empty() {
        wanted.insert(
            "groups (pending creation)",
            desired.missing_groups.join(","),
        );
    }
    if wanted.is_empty() {
        return Ok(Outcome::unchanged(format!(
            "User {name} is present and up to date"
        )));
    }
    let Some(permit) = machine.permit() else {
        return Ok(Outcome::would_change(
            attribute_list("user", "are set to be", &wanted),
            Map::new(),
        ));
    };

    let look = || {
        anyhow::Ok([
            existing(name)?.describe()?,
            accounts::describe_shadow(name)?,
        ])
    };
    let before = look()?;
    let result = desired
        .change_account(permit, user, &wanted)
        .and_then(|()| desired.verify());
    let mut changes = Map::new();
    for (old, new) in before.iter().zip(look()?) {
        changes.extend(
            new.into_iter()
                .filter(|(key, value)| old.lookup(key) != Some(value)),
        );
    }
    if let Some(hash) = changes.get_mut("passwd") {
        *hash = REDACTED.into();
    }
    let new_home = wanted.get("homeDoesNotExist").filter(|_| result.is_ok());
    changes.extend(new_home.map(|home| ("home", home)));
    let outcome = result.map_or_else(Outcome::from, |()| {
        Outcome::unchanged(format!("Updated user {name}"))
    });
    Ok(outcome.with_changes(changes))
}

fn absent(machine: &Machine, call: &StateCall, arguments: UserAbsent) -> Result<Outcome> {
    let name = &call.name;
    let is_planned = || {
        machine
            .memory::<PlannedAccounts>()
            .users
            .borrow_mut()
            .remove(name)
    };
    let (user, permit) = match (accounts::user(name)?, machine.permit()) {
        (Some(user), Some(permit)) => (user, permit),
        (user, None) if user.is_some() || is_planned() => {
            return Ok(Outcome::would_change(
                format!("User {name} set for removal"),
                Map::new(),
            ));
        }
        _ => return Ok(Outcome::unchanged(format!("User {name} is not present"))),
    };
    let groups = user.groups()?;
    accounts::delete_user(permit, name, arguments.purge, arguments.force)
        .with_context(|| format!("Failed to remove user {name}"))?;
    let remaining = accounts::groups()?;
    let gone = groups
        .iter()
        .filter(|name| remaining.iter().all(|group| group.name != **name));
    let keys = gone
        .map(|group| format!("{group} group"))
        .chain([name.clone()]);
    Ok(Outcome::changed(
        format!("Removed user {name}"),
        keys.map(|key| (key, "removed")).collect(),
    ))
}
