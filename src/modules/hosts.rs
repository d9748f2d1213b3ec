//! `hosts.*`: names in `/etc/hosts`.

use anyhow::Result;

use crate::data::Value;
use crate::engine::{Function, Machine};
use crate::function;
use crate::system::Permit;
use crate::system::files::hosts::Hosts;

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    function!(Host, "hosts.list_hosts", "Every address, with its names and comment.", (), |machine| Ok(Hosts::open(machine)?.to_map().into())),
    function!(Host, "hosts.get_ip", "The first address of a name.", (host: String), |machine| {
        Ok(Hosts::open(machine)?.addresses_of(&host).into_iter().next().unwrap_or_default().into())
    }),
    function!(Host, "hosts.get_alias", "The names of an address.", (ip: String), |machine| Ok(Hosts::open(machine)?.names_of(&ip).into())),
    function!(Host, "hosts.has_pair", "Whether an address has these names.", (ip: String, alias: Vec<String>), |machine| {
        let names = Hosts::open(machine)?.names_of(&ip);
        Ok(alias.iter().all(|alias| names.contains(alias)).into())
    }),
    function!(Changing, "hosts.add_host", "Give an address another name.", (ip: String, alias: String), |machine, permit| {
        edit(machine, permit, |hosts| hosts.add(&ip, &alias).map(|()| true))
    }),
    function!(Changing, "hosts.rm_host", "Take a name from an address.", (ip: String, alias: String), |machine, permit| {
        edit(machine, permit, |hosts| {
            hosts.remove(&ip, &alias);
            Ok(true)
        })
    }),
    function!(Changing, "hosts.set_host", "Replace the names of an address.", (ip: String, alias: Vec<String>, comment: Option<String>), |machine, permit| {
        edit(machine, permit, |hosts| hosts.set(&ip, &alias.join(" "), comment).map(|()| true))
    }),
    function!(Changing, "hosts.set_comment", "Set the comment of an address.", (ip: String, comment: String), |machine, permit| {
        edit(machine, permit, |hosts| hosts.set_comment(&ip, &comment))
    }),
];

fn edit(
    machine: &Machine,
    permit: Permit,
    change: impl FnOnce(&mut Hosts) -> Result<bool>,
) -> Result<Value> {
    let mut hosts = Hosts::open(machine)?;
    let is_done = change(&mut hosts)?;
    hosts.save(permit)?;
    Ok(is_done.into())
}
