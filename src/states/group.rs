//! `group.present` and `group.absent`.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail};

use crate::data::{Map, Value};
use crate::engine::{Machine, Outcome, Params, State, StateCall};
use crate::map;
use crate::modules::group;
use crate::system::accounts::{self, Group};

pub const STATES: &[State] = &[
    State::host(
        "group.present",
        "Creates a group and sets its members.",
        "gid system addusers delusers members non_unique",
        present,
    )
    .unsupported("local"),
    State::host("group.absent", "Removes a group.", "", absent).unsupported("local"),
];

/// What differs, under the names of the state's arguments.
fn differences(group: &Group, params: &Params) -> Result<Map> {
    let mut differences = Map::new();
    if let Some(gid) = params
        .int("gid")?
        .filter(|&gid| gid != i64::from(group.gid))
    {
        differences.insert("gid", gid);
    }
    let members = params.texts("members")?;
    if params.get("members").is_some()
        && BTreeSet::from_iter(&members) != BTreeSet::from_iter(&group.members)
    {
        differences.insert("members", members);
    }
    for (argument, to_be_member) in [("addusers", true), ("delusers", false)] {
        let mut users = params.texts(argument)?;
        users.retain(|user| group.members.contains(user) != to_be_member);
        if !users.is_empty() {
            differences.insert(argument, users);
        }
    }
    Ok(differences)
}

fn existing(name: &str) -> Result<Group> {
    accounts::group(name)?.with_context(|| format!("Group {name} is not in /etc/group"))
}

fn settle(group: &Group, params: &Params) -> Result<()> {
    let wanted = Params::from(differences(group, params)?);
    if wanted.get("gid").is_some() {
        group::renumber(&group.name, params)?;
    }
    if wanted.get("members").is_some() {
        group::set_members(&group.name, &wanted.texts("members")?)?;
    }
    for (argument, is_member) in [("addusers", true), ("delusers", false)] {
        for user in wanted.texts(argument)? {
            group::set_member(&group.name, &user, is_member)?;
        }
    }
    Ok(())
}

fn present(_: &Machine, call: &StateCall) -> Result<Outcome> {
    let (name, params) = (&call.name, &call.params);
    if params.get("members").is_some()
        && params.get("addusers").or(params.get("delusers")).is_some()
    {
        bail!(
            "Error: Conflicting options \"members\" with \"addusers\" and/or \"delusers\" can not be used together."
        );
    }
    if params
        .list("addusers")
        .iter()
        .any(|user| params.list("delusers").contains(user))
    {
        bail!("Error. Same user(s) can not be added and deleted simultaneously");
    }
    let Some(group) = accounts::group(name)? else {
        return create(call);
    };
    let wanted = differences(&group, params)?;
    if wanted.is_empty() {
        return Ok(Outcome::unchanged(format!(
            "Group {name} is present and up to date"
        )));
    }
    let comment = attribute_list("group", &wanted);
    if call.test {
        return Ok(Outcome::would_change(comment, Map::new()));
    }
    let result = settle(&group, params);
    let remaining = differences(&existing(name)?, params)?;
    Ok(match remaining.is_empty() {
        true => Outcome::changed(
            comment,
            map! { "Final" => "All changes applied successfully" },
        ),
        false => incomplete(
            format!("{comment}Some changes could not be applied"),
            result,
            remaining,
        ),
    })
}

/// Salt's comment on what is about to change.
pub fn attribute_list(kind: &str, attributes: &Map) -> String {
    let lines = String::from_iter(
        attributes
            .iter()
            .map(|(key, value)| format!("{key}: {value}\n")),
    );
    format!("The following {kind} attributes are set to be changed:\n{lines}")
}

fn incomplete(comment: String, result: Result<()>, remaining: Map) -> Outcome {
    let cause = result
        .err()
        .map(|error| format!(": {error:#}"))
        .unwrap_or_default();
    Outcome::failed(comment + &cause).with_changes(map! { "Failed" => Value::Map(remaining) })
}

fn create(call: &StateCall) -> Result<Outcome> {
    let (name, params) = (&call.name, &call.params);
    // An earlier state of the real run may free the number.
    if call.test {
        return Ok(Outcome::would_change(
            format!("Group {name} set to be added"),
            Map::new(),
        ));
    }
    if let Some(gid) = params
        .int("gid")?
        .filter(|_| !params.flag("non_unique", false))
        && let Some(owner) = accounts::groups()?
            .iter()
            .find(|group| i64::from(group.gid) == gid)
    {
        bail!(
            "Group {name} is not present but gid {gid} is already taken by group {}",
            owner.name
        );
    }
    group::add(name, params).with_context(|| format!("Failed to create new group {name}"))?;
    let result = settle(&existing(name)?, params);
    let group = existing(name)?;
    let remaining = differences(&group, params)?;
    Ok(match remaining.is_empty() {
        true => Outcome::changed(format!("New group {name} created"), group::describe(&group)),
        false => incomplete(
            format!("Group {name} has been created but, some changes could not be applied"),
            result,
            remaining,
        ),
    })
}

fn absent(_: &Machine, call: &StateCall) -> Result<Outcome> {
    let name = &call.name;
    if accounts::group(name)?.is_none() {
        return Ok(Outcome::unchanged("Group not present"));
    }
    if call.test {
        return Ok(Outcome::would_change(
            format!("Group {name} is set for removal"),
            Map::new(),
        ));
    }
    group::delete(name).with_context(|| format!("Failed to remove group {name}"))?;
    Ok(Outcome::changed(
        format!("Removed group {name}"),
        map! { name => "" },
    ))
}
