//! A user's or the machine's `known_hosts`. OpenSSH's own tools match and hash the names.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Result, bail};

use super::scan::{hash_names, lines_naming};
use super::{FingerprintHash, KeyFile, fingerprint, key_type, user_named};
use crate::data::Value;
use crate::data::arguments::Truthy;
use crate::system::Permit;
use crate::system::checksum::Algorithm;
use crate::system::files::planned::PlannedFiles;
use crate::{arguments, map};

arguments! {
    /// Which file, and what is wanted of a host in it.
    #[derive(Default)]
    pub struct HostQuery {
        user: Truthy<String>,
        fingerprint: Truthy<String>,
        key: Truthy<String>,
        port: Option<u32>,
        enc: Truthy<String>,
        config: Truthy<String>,
        hash_known_hosts: bool = true,
        timeout: Option<u32>,
        fingerprint_hash_type: Option<FingerprintHash>,
    }
}

fn trimmed(argument: &Truthy<String>) -> Option<String> {
    argument.0.as_ref().map(|text| text.trim().to_owned())
}

pub struct HostKey {
    hostname: String,
    enc: String,
    key: String,
    /// Salt shows none for a key that the state itself gave.
    fingerprint: Option<String>,
    /// Salt shows it only for such a key, and only beside a name that is not hashed.
    port: Option<u32>,
    /// Counted from 0, in the file.
    line: Option<usize>,
}

impl HostKey {
    /// Not a comment, nor a line that starts with `@revoked` or `@cert-authority`.
    pub(super) fn parse(text: &str, line: Option<usize>, algorithm: Algorithm) -> Option<Self> {
        let mut words = text.split_whitespace().map(str::to_owned);
        let (hostname, enc, key) = (
            words
                .next()
                .filter(|first| !first.starts_with(['#', '@']))?,
            words.next()?,
            words.next()?,
        );
        let fingerprint = Some(fingerprint(&key, algorithm)?);
        Some(Self {
            hostname,
            enc,
            key,
            fingerprint,
            port: None,
            line,
        })
    }
}

pub fn describe(entries: &[HostKey]) -> Value {
    let one = |entry: &HostKey| {
        let mut described =
            map! { "hostname" => &entry.hostname, "key" => &entry.key, "enc" => &entry.enc };
        described.extend(
            entry
                .fingerprint
                .as_ref()
                .map(|fingerprint| ("fingerprint", fingerprint)),
        );
        described.extend(entry.port.map(|port| ("port", port)));
        described
    };
    if entries.is_empty() {
        Value::Null
    } else {
        entries.iter().map(one).collect()
    }
}

/// One host in one file.
pub struct KnownHost<'a> {
    query: &'a HostQuery,
    hostname: String,
    /// As it was given.
    pub config: PathBuf,
    file: KeyFile,
    pub entries: Vec<HostKey>,
}

impl<'a> KnownHost<'a> {
    pub fn open(hostname: &str, query: &'a HostQuery, planned: &PlannedFiles) -> Result<Self> {
        let user = query.user.0.as_deref().map(user_named).transpose()?;
        let usual = if user.is_some() {
            ".ssh/known_hosts"
        } else {
            "/etc/ssh/ssh_known_hosts"
        };
        let config = PathBuf::from(query.config.0.as_deref().unwrap_or(usual));
        let path = user
            .as_ref()
            .map_or(config.clone(), |user| user.dir.join(&config));
        if !path.is_absolute() {
            bail!("If not specifying a \"user\", specify an absolute \"config\".");
        }
        let (file, algorithm) = (KeyFile::open(&path, user, planned)?, query.algorithm());
        let places = lines_naming(&query.listed_name(hostname)?, &file.text())?.into_iter();
        let entries = places
            .filter_map(|place| HostKey::parse(file.lines.get(place)?, Some(place), algorithm))
            .collect();
        Ok(Self {
            query,
            hostname: hostname.to_owned(),
            config,
            file,
            entries,
        })
    }

    pub fn keys_of_wanted_type(&self) -> impl Iterator<Item = &String> {
        self.of_wanted_type().map(|entry| &entry.key)
    }

    fn of_wanted_type(&self) -> impl Iterator<Item = &HostKey> {
        let enc = trimmed(&self.query.enc);
        self.entries.iter().filter(move |entry| {
            enc.as_ref()
                .is_none_or(|enc| key_type(enc).is_ok_and(|enc| enc == entry.enc))
        })
    }

    /// Whether it has the `key` or `fingerprint`; `None` when neither is given.
    pub fn has_named_key(&self) -> Option<bool> {
        match (trimmed(&self.query.key), trimmed(&self.query.fingerprint)) {
            (Some(key), _) => Some(self.of_wanted_type().any(|entry| entry.key == key)),
            (_, named @ Some(_)) => {
                Some(self.entries.iter().any(|entry| entry.fingerprint == named))
            }
            _ => None,
        }
    }

    /// What to store; `None` when the file is right. Without a `key`, this may ask the host.
    pub fn missing_keys(&self) -> Result<Option<Vec<HostKey>>> {
        if self.has_named_key() == Some(true) {
            return Ok(None);
        }
        if let (Some(key), Some(enc)) = (trimmed(&self.query.key), trimmed(&self.query.enc)) {
            let (hostname, enc) = (self.hostname.clone(), key_type(&enc)?.to_owned());
            let is_hashed = self.query.hash_known_hosts;
            return Ok(Some(vec![HostKey {
                hostname,
                enc,
                key,
                fingerprint: None,
                port: self.query.port.filter(|&port| port != 22 && !is_hashed),
                line: None,
            }]));
        }
        let mut offered = self.query.scan(&self.hostname)?;
        if offered.is_empty() {
            bail!("Unable to receive remote host keys");
        }
        // Anybody can show the right key beside their own, so only the right one is kept.
        let named = trimmed(&self.query.fingerprint);
        offered.retain(|entry| named.is_none() || entry.fingerprint == named);
        if offered.is_empty() {
            bail!(
                "Remote host public keys found but none of their fingerprints match the one you have provided"
            );
        }
        let stored = BTreeSet::from_iter(self.of_wanted_type().map(|entry| &entry.key));
        Ok((stored != offered.iter().map(|entry| &entry.key).collect()).then_some(offered))
    }

    /// Puts `new` in place of the host's keys, or of those of the type `enc`.
    pub fn replace(&mut self, permit: Permit, new: &[HostKey]) -> Result<()> {
        let listed_as = self.query.listed_name(&self.hostname)?;
        let mut added: String = new
            .iter()
            .map(|entry| format!("{listed_as} {} {}\n", entry.enc, entry.key))
            .collect();
        let old: Vec<usize> = self
            .of_wanted_type()
            .filter_map(|entry| entry.line)
            .collect();
        if new.is_empty() && old.is_empty() {
            return Ok(());
        }
        if !new.is_empty() && self.query.hash_known_hosts {
            added = hash_names(&added)?;
        }
        for index in old.into_iter().rev() {
            self.file.lines.remove(index);
        }
        self.file.lines.extend(added.lines().map(str::to_owned));
        self.file.save(permit)
    }
}

impl HostQuery {
    pub fn check(&self) -> Result<()> {
        match trimmed(&self.key) {
            Some(_) if trimmed(&self.fingerprint).is_some() => {
                bail!("Specify either \"key\" or \"fingerprint\", not both.")
            }
            Some(_) if trimmed(&self.enc).is_none() => {
                bail!("Required argument \"enc\" if using \"key\" argument.")
            }
            Some(key) if fingerprint(&key, Algorithm::Md5).is_none() => {
                bail!("'key' is not a public key in base64")
            }
            _ => trimmed(&self.enc)
                .iter()
                .try_for_each(|enc| key_type(enc).map(drop)),
        }
    }

    pub(super) fn algorithm(&self) -> Algorithm {
        self.fingerprint_hash_type.unwrap_or_default().0
    }

    /// With the port, unless that is the usual one.
    pub(super) fn listed_name(&self, hostname: &str) -> Result<String> {
        if hostname.is_empty()
            || hostname.starts_with(['-', '#', '@'])
            || hostname.contains(|letter: char| letter.is_whitespace() || letter.is_control())
        {
            bail!("{hostname:?} cannot be a host's name");
        }
        Ok(match self.port {
            None | Some(22) => hostname.to_owned(),
            Some(port) => format!("[{hostname}]:{port}"),
        })
    }
}
