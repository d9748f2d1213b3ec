//! `group.present` and `group.absent`.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail};

use crate::data::arguments::CommaList;
use crate::data::{Map, Value};
use crate::engine::{Machine, Outcome, State, StateCall};
use crate::system::Permit;
use crate::system::accounts::{self, Group, GroupNumber, PlannedAccounts};
use crate::{arguments, map, state};

#[rustfmt::skip]
pub const STATES: &[State] = &[
    state!(Host, "group.present", "Creates a group and sets its members.", GroupPresent, present),
    state!(Host, "group.absent", "Removes a group.", GroupAbsent, absent),
];

arguments! {
    struct GroupPresent {
        number: GroupNumber,
        system: bool = false,
        addusers: Option<CommaList>,
        delusers: Option<CommaList>,
        members: Option<CommaList>,
    }
    ignored ["local"] "only the local accounts are managed";
}

arguments! {
    struct GroupAbsent {}
    ignored ["local"] "only the local accounts are managed";
}

fn names(list: &Option<CommaList>) -> &[String] {
    list.as_ref().map_or(&[], |list| &list.0)
}

impl GroupPresent {
    fn new_number(&self, group: &Group) -> Option<u32> {
        self.number.gid.filter(|&gid| gid != group.gid)
    }

    fn new_members(&self, group: &Group) -> Option<&[String]> {
        let members = &self.members.as_ref()?.0;
        (BTreeSet::from_iter(members) != BTreeSet::from_iter(&group.members)).then_some(members)
    }

    /// Those who have to join, or else to leave.
    fn moving(&self, group: &Group, joins: bool) -> Vec<String> {
        let mut users = names(if joins {
            &self.addusers
        } else {
            &self.delusers
        })
        .to_vec();
        users.retain(|user| group.members.contains(user) != joins);
        users
    }

    /// What differs, under the names of the state's arguments.
    fn differences(&self, group: &Group) -> Map {
        let mut differences = Map::new();
        differences.extend(self.new_number(group).map(|gid| ("gid", gid)));
        differences.extend(
            self.new_members(group)
                .map(|members| ("members", members.to_vec())),
        );
        for (argument, joins) in [("addusers", true), ("delusers", false)] {
            let users = self.moving(group, joins);
            differences.extend((!users.is_empty()).then_some((argument, users)));
        }
        differences
    }

    /// gpasswd would find out only after the group was made or renumbered.
    fn require_users(&self) -> Result<()> {
        let users = accounts::users()?;
        let mut wanted = names(&self.members).iter().chain(names(&self.addusers));
        match wanted.find(|name| users.iter().all(|user| user.name != **name)) {
            Some(name) => bail!("user '{name}' does not exist"),
            None => Ok(()),
        }
    }

    fn settle(&self, permit: Permit, group: &Group) -> Result<()> {
        if self.new_number(group).is_some() {
            accounts::renumber_group(permit, &group.name, &self.number)?;
        }
        if let Some(members) = self.new_members(group) {
            accounts::set_members(permit, &group.name, members)?;
        }
        for joins in [true, false] {
            for user in self.moving(group, joins) {
                accounts::set_member(permit, &group.name, &user, joins)?;
            }
        }
        Ok(())
    }
}

fn existing(name: &str) -> Result<Group> {
    accounts::group(name)?.with_context(|| format!("Group {name} is not in /etc/group"))
}

fn present(machine: &Machine, call: &StateCall, wanted: GroupPresent) -> Result<Outcome> {
    let name = &call.name;
    if wanted.members.is_some() && (wanted.addusers.is_some() || wanted.delusers.is_some()) {
        bail!(
            "Error: Conflicting options \"members\" with \"addusers\" and/or \"delusers\" can not be used together."
        );
    }
    if names(&wanted.addusers)
        .iter()
        .any(|user| names(&wanted.delusers).contains(user))
    {
        bail!("Error. Same user(s) can not be added and deleted simultaneously");
    }
    let Some(group) = accounts::group(name)? else {
        return create(machine, name, &wanted);
    };
    let differences = wanted.differences(&group);
    if differences.is_empty() {
        return Ok(Outcome::unchanged(format!(
            "Group {name} is present and up to date"
        )));
    }
    let Some(permit) = machine.permit() else {
        let comment = attribute_list("group", "are set to be", &differences);
        return Ok(Outcome::would_change(comment, Map::new()));
    };
    let result = wanted
        .require_users()
        .and_then(|()| wanted.settle(permit, &group));
    let remaining = wanted.differences(&existing(name)?);
    Ok(match remaining.is_empty() {
        true => Outcome::changed(
            attribute_list("group", "were", &differences),
            map! { "Final" => "All changes applied successfully" },
        ),
        false => incomplete(
            attribute_list("group", "could not be", &remaining),
            result,
            remaining,
        ),
    })
}

pub fn attribute_list(kind: &str, fate: &str, attributes: &Map) -> String {
    let lines = String::from_iter(
        attributes
            .iter()
            .map(|(key, value)| format!("{key}: {value}\n")),
    );
    format!("The following {kind} attributes {fate} changed:\n{lines}")
}

fn incomplete(comment: String, result: Result<()>, remaining: Map) -> Outcome {
    let cause = result
        .err()
        .map(|error| format!("{error:#}"))
        .unwrap_or_default();
    Outcome::failed(comment + &cause).with_changes(map! { "Failed" => Value::Map(remaining) })
}

fn create(machine: &Machine, name: &str, wanted: &GroupPresent) -> Result<Outcome> {
    // An earlier state of the real run may free the number, or add the members.
    let Some(permit) = machine.permit() else {
        machine
            .memory::<PlannedAccounts>()
            .groups
            .borrow_mut()
            .insert(name.to_owned());
        return Ok(Outcome::would_change(
            format!("Group {name} set to be added"),
            Map::new(),
        ));
    };
    if let Some(gid) = wanted.number.gid.filter(|_| !wanted.number.non_unique)
        && let Some(owner) = accounts::groups()?.iter().find(|group| group.gid == gid)
    {
        bail!(
            "Group {name} is not present but gid {gid} is already taken by group {}",
            owner.name
        );
    }
    wanted
        .require_users()
        .and_then(|()| accounts::add_group(permit, name, &wanted.number, wanted.system))
        .with_context(|| format!("Failed to create new group {name}"))?;
    let result = wanted.settle(permit, &existing(name)?);
    let group = existing(name)?;
    let remaining = wanted.differences(&group);
    Ok(match remaining.is_empty() {
        true => Outcome::changed(format!("New group {name} created"), group.describe()),
        false => incomplete(
            format!("Group {name} was created, but not as asked\n"),
            result,
            remaining,
        ),
    })
}

fn absent(machine: &Machine, call: &StateCall, _: GroupAbsent) -> Result<Outcome> {
    let name = &call.name;
    let exists = accounts::group(name)?.is_some();
    match machine.permit() {
        None if exists
            || machine
                .memory::<PlannedAccounts>()
                .groups
                .borrow_mut()
                .remove(name) =>
        {
            Ok(Outcome::would_change(
                format!("Group {name} is set for removal"),
                Map::new(),
            ))
        }
        Some(permit) if exists => {
            accounts::delete_group(permit, name)
                .with_context(|| format!("Failed to remove group {name}"))?;
            Ok(Outcome::changed(
                format!("Removed group {name}"),
                map! { name => "" },
            ))
        }
        _ => Ok(Outcome::unchanged("Group not present")),
    }
}
