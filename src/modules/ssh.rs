//! `ssh.*`: authorized keys and known hosts.

use anyhow::Result;

use crate::data::arguments::{Ignored, Truthy};
use crate::data::{Map, Value};
use crate::engine::{Function, Machine};
use crate::system::files::ssh::authorized::{AuthorizedKey, AuthorizedKeys, KeyDetails, KeyEffect};
use crate::system::files::ssh::known_hosts::{HostQuery, KnownHost, describe};
use crate::system::source::SourceHost;
use crate::{function, map};

/// The argument `fingerprint_hash_type`.
type Hash = Option<crate::system::files::ssh::FingerprintHash>;

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    function!(Host, "ssh.auth_keys", "A user's authorized keys.", (user: String, config: Truthy<String>, fingerprint_hash_type: Hash), |machine| {
        let keys = authorized(machine, &user, &config)?.keys();
        Ok(Map::from_iter(keys.iter().map(|key| (&key.key, key.describe(fingerprint_hash_type.unwrap_or_default())))).into())
    }),
    function!(Host, "ssh.check_key", "Whether a key is authorized: exists, update or add.",
        (user: String, key: String, details: KeyDetails, config: Truthy<String>, _cache_keys: Ignored, _fingerprint_hash_type: Ignored), |machine| {
        Ok(match authorized(machine, &user, &config)?.set(&AuthorizedKey::of(&key, &details)?) {
            KeyEffect::Unchanged => "exists",
            KeyEffect::Updated => "update",
            KeyEffect::Added => "add",
        }.into())
    }),
    function!(Changing, "ssh.set_auth_key", "Authorize a key.",
        (user: String, key: String, details: KeyDetails, config: Truthy<String>, _cache_keys: Ignored, _fingerprint_hash_type: Ignored), |machine, permit| {
        let mut keys = authorized(machine, &user, &config)?;
        let said = match keys.set(&AuthorizedKey::of(&key, &details)?) {
            KeyEffect::Unchanged => return Ok("no change".into()),
            KeyEffect::Updated => "replace",
            KeyEffect::Added => "new",
        };
        keys.file.save(permit).map(|()| said.into())
    }),
    function!(Changing, "ssh.rm_auth_key", "Remove an authorized key.",
        (user: String, key: String, config: Truthy<String>, _fingerprint_hash_type: Ignored), |machine, permit| {
        let mut keys = authorized(machine, &user, &config)?;
        if !keys.remove(&key) {
            return Ok("Key not present".into());
        }
        keys.file.save(permit).map(|()| "Key removed".into())
    }),
    function!(Host, "ssh.get_known_host_entries", "The keys that are known for a host.",
        (user: Truthy<String>, hostname: String, config: Truthy<String>, port: Option<u32>, fingerprint_hash_type: Hash), |machine| {
        let query = HostQuery { user, config, port, fingerprint_hash_type, ..HostQuery::default() };
        Ok(describe(&known(machine, &hostname, &query)?.entries))
    }),
    function!(Host, "ssh.recv_known_host_entries", "Ask a host for its keys.",
        (hostname: String, enc: Truthy<String>, port: Option<u32>, hash_known_hosts: bool = true, timeout: Option<u32>, fingerprint_hash_type: Hash), |_| {
        Ok(describe(&HostQuery { enc, port, hash_known_hosts, timeout, fingerprint_hash_type, ..HostQuery::default() }.scan(&hostname)?))
    }),
    function!(Host, "ssh.check_known_host", "Whether a host is known: exists, update or add.",
        (user: Truthy<String>, hostname: String, key: Truthy<String>, fingerprint: Truthy<String>, config: Truthy<String>, port: Option<u32>, fingerprint_hash_type: Hash), |machine| {
        let query = HostQuery { user, key, fingerprint, config, port, fingerprint_hash_type, ..HostQuery::default() };
        let known = known(machine, &hostname, &query)?;
        let is_known = !known.entries.is_empty();
        Ok(match known.has_named_key().unwrap_or(is_known) {
            true => "exists",
            false if is_known => "update",
            false => "add",
        }.into())
    }),
    function!(Changing, "ssh.set_known_host", "Store the keys of a host.", 
        (user: Truthy<String>, hostname: String, query: HostQuery), |machine, permit| {
        let query = HostQuery { user, ..query };
        let mut known = known(machine, &hostname, &query)?;
        query.check()?;
        let Some(new) = known.missing_keys()? else {
            return Ok(map! { "status" => "exists", "keys" => Value::from_iter(known.keys_of_wanted_type()) }.into());
        };
        known.replace(permit, &new)?;
        Ok(map! { "status" => "updated", "old" => describe(&known.entries), "new" => describe(&new) }.into())
    }),
    function!(Changing, "ssh.rm_known_host", "Forget a host.",
        (user: Truthy<String>, hostname: String, config: Truthy<String>, port: Option<u32>), |machine, permit| {
        let query = HostQuery { user, config, port, ..HostQuery::default() };
        let mut known = known(machine, &hostname, &query)?;
        known.replace(permit, &[])?;
        Ok(map! { "status" => "removed", "comment" => format!("{} updated.", known.config.display()) }.into())
    }),
];

fn authorized(machine: &Machine, user: &str, config: &Truthy<String>) -> Result<AuthorizedKeys> {
    AuthorizedKeys::open(user, config.0.as_deref(), &machine.planned_files())
}

fn known<'a>(machine: &Machine, hostname: &str, query: &'a HostQuery) -> Result<KnownHost<'a>> {
    KnownHost::open(hostname, query, &machine.planned_files())
}
