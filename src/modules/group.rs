//! `group.*`: the local groups.

use crate::data::arguments::{CommaList, Ignored};
use crate::engine::Function;
use crate::function;
use crate::system::accounts::{self, Group, GroupNumber};

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    function!(Host, "group.info", "A group's entry and members; empty if there is none.", (name: String), |_| {
        Ok(accounts::group(&name)?.as_ref().map(Group::describe).unwrap_or_default().into())
    }),
    function!(Host, "group.getent", "Every group's entry.", (_refresh: Ignored), |_| {
        Ok(accounts::groups()?.iter().map(Group::describe).collect())
    }),
    function!(Changing, "group.add", "Creates a group.", (name: String, gid: Option<u32>, system: bool = false, non_unique: bool = false), |_, permit| {
        accounts::add_group(permit, &name, &GroupNumber { gid, non_unique }, system).map(|()| true.into())
    }),
    function!(Changing, "group.delete", "Removes a group.", (name: String), |_, permit| {
        accounts::delete_group(permit, &name).map(|()| true.into())
    }),
    function!(Changing, "group.chgid", "Changes a group's number.", (name: String, gid: u32, non_unique: bool = false), |_, permit| {
        accounts::renumber_group(permit, &name, &GroupNumber { gid: Some(gid), non_unique }).map(|()| true.into())
    }),
    function!(Changing, "group.adduser", "Adds a user to a group.", (name: String, username: String), |_, permit| {
        accounts::set_member(permit, &name, &username, true).map(|()| true.into())
    }),
    function!(Changing, "group.deluser", "Takes a user out of a group.", (name: String, username: String), |_, permit| {
        accounts::set_member(permit, &name, &username, false).map(|()| true.into())
    }),
    function!(Changing, "group.members", "Replaces a group's members.", (name: String, members_list: CommaList), |_, permit| {
        accounts::set_members(permit, &name, &members_list.0).map(|()| true.into())
    }),
];
