//! A user's or the machine's `known_hosts`. OpenSSH's own tools match and hash the names.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};

use super::{KeyFile, config_of, fingerprint, fingerprint_algorithm, key_type, user_named};
use crate::data::Value;
use crate::engine::{Function, Params};
use crate::map;
use crate::system::checksum::Algorithm;
use crate::system::process::Program;

pub const FUNCTIONS: &[Function] = &[
    Function::host(
        "ssh.get_known_host_entries",
        "user, hostname, config=, port=, fingerprint_hash_type=",
        "The keys that are known for a host.",
        |_, params| Ok(describe(&open(params)?.entries)),
    ),
    Function::host(
        "ssh.recv_known_host_entries",
        "hostname, enc=, port=, hash_known_hosts=, timeout=, fingerprint_hash_type=",
        "Ask a host for its keys.",
        |_, params| Ok(describe(&scan(&params.required_text("hostname")?, params)?)),
    ),
    Function::host(
        "ssh.check_known_host",
        "user=, hostname=, key=, fingerprint=, config=, port=, fingerprint_hash_type=",
        "Whether a host is known: exists, update or add.",
        |_, params| {
            let known = open(params)?;
            let is_known = !known.entries.is_empty();
            Ok(match known.has_named_key().unwrap_or(is_known) {
                true => "exists",
                false if is_known => "update",
                false => "add",
            }
            .into())
        },
    ),
    Function::host(
        "ssh.set_known_host",
        "user=, hostname=, fingerprint=, key=, port=, enc=, config=, hash_known_hosts=, timeout=, fingerprint_hash_type=",
        "Store the keys of a host.",
        |_, params| {
            let mut known = open(params)?;
            known.check_arguments()?;
            let Some(new) = known.missing_keys()? else {
                let keys = Value::from_iter(known.of_wanted_type().map(|entry| &entry.key));
                return Ok(map! { "status" => "exists", "keys" => keys }.into());
            };
            known.replace(&new)?;
            Ok(map! { "status" => "updated", "old" => describe(&known.entries), "new" => describe(&new) }.into())
        },
    ),
    Function::host(
        "ssh.rm_known_host",
        "user=, hostname=, config=, port=",
        "Forget a host.",
        |_, params| {
            let mut known = open(params)?;
            known.replace(&[])?;
            Ok(map! { "status" => "removed", "comment" => format!("{} updated.", known.config.display()) }.into())
        },
    ),
];

fn open(params: &Params) -> Result<KnownHost<'_>> {
    KnownHost::open(&params.required_text("hostname")?, params)
}

pub struct Entry {
    hostname: String,
    enc: String,
    key: String,
    /// Salt shows none for a key that the state itself gave.
    fingerprint: Option<String>,
    /// Salt shows it only for such a key, and only beside a name that is not hashed.
    port: Option<i64>,
    /// Counted from 0, in the file.
    line: Option<usize>,
}

impl Entry {
    /// Not a comment, nor a line that starts with `@revoked` or `@cert-authority`.
    fn parse(text: &str, line: Option<usize>, algorithm: Algorithm) -> Option<Self> {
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

pub fn describe(entries: &[Entry]) -> Value {
    let one = |entry: &Entry| {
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
    params: &'a Params,
    hostname: String,
    /// As it was given.
    pub config: PathBuf,
    file: KeyFile,
    pub entries: Vec<Entry>,
}

impl<'a> KnownHost<'a> {
    pub fn open(hostname: &str, params: &'a Params) -> Result<Self> {
        let user = params
            .text("user")?
            .filter(|name| !name.is_empty())
            .map(|name| user_named(&name))
            .transpose()?;
        let config = config_of(
            params,
            if user.is_some() {
                ".ssh/known_hosts"
            } else {
                "/etc/ssh/ssh_known_hosts"
            },
        )?;
        let path = user
            .as_ref()
            .map_or(config.clone(), |user| user.dir.join(&config));
        if !path.is_absolute() {
            bail!("If not specifying a \"user\", specify an absolute \"config\".");
        }
        let (file, listed_as) = (KeyFile::open(&path, user)?, listed_name(hostname, params)?);
        let (algorithm, mut entries) = (fingerprint_algorithm(params)?, Vec::new());
        if file.document.exists {
            let found = Program::new("ssh-keygen")
                .args(["-F", &listed_as, "-f"])
                .arg(&path)
                .run(crate::system::Permit::unconverted())?;
            if !matches!(found.retcode, 0 | 1) {
                bail!(
                    "ssh-keygen cannot read {}: {}",
                    path.display(),
                    found.stderr.trim()
                );
            }
            for heading in found
                .stdout
                .lines()
                .filter(|line| line.starts_with("# Host "))
            {
                let number = heading
                    .rsplit_once(" line ")
                    .and_then(|(_, number)| number.trim().parse::<usize>().ok());
                let line = number.and_then(|number| number.checked_sub(1));
                entries.extend(
                    line.and_then(|index| Entry::parse(file.lines.get(index)?, line, algorithm)),
                );
            }
        }
        Ok(Self {
            params,
            hostname: hostname.to_owned(),
            config,
            file,
            entries,
        })
    }

    fn argument(&self, name: &str) -> Option<String> {
        self.params
            .get(name)
            .filter(|value| value.is_true())
            .map(|value| value.to_string().trim().to_owned())
    }

    pub fn check_arguments(&self) -> Result<()> {
        match self.argument("key") {
            Some(_) if self.argument("fingerprint").is_some() => {
                bail!("Specify either \"key\" or \"fingerprint\", not both.")
            }
            Some(_) if self.argument("enc").is_none() => {
                bail!("Required argument \"enc\" if using \"key\" argument.")
            }
            Some(key) if fingerprint(&key, Algorithm::Md5).is_none() => {
                bail!("'key' is not a public key in base64")
            }
            _ => self
                .argument("enc")
                .iter()
                .try_for_each(|enc| key_type(enc).map(drop)),
        }
    }

    fn of_wanted_type(&self) -> impl Iterator<Item = &Entry> {
        let enc = self.argument("enc");
        self.entries.iter().filter(move |entry| {
            enc.as_ref()
                .is_none_or(|enc| key_type(enc).is_ok_and(|enc| enc == entry.enc))
        })
    }

    /// Whether it has the `key` or `fingerprint`; `None` when neither is given.
    pub fn has_named_key(&self) -> Option<bool> {
        match (self.argument("key"), self.argument("fingerprint")) {
            (Some(key), _) => Some(self.of_wanted_type().any(|entry| entry.key == key)),
            (_, named @ Some(_)) => {
                Some(self.entries.iter().any(|entry| entry.fingerprint == named))
            }
            _ => None,
        }
    }

    /// What to store; `None` when the file is right. Without a `key`, this may ask the host.
    pub fn missing_keys(&self) -> Result<Option<Vec<Entry>>> {
        if self.has_named_key() == Some(true) {
            return Ok(None);
        }
        if let (Some(key), Some(enc)) = (self.argument("key"), self.argument("enc")) {
            let (hostname, enc) = (self.hostname.clone(), key_type(&enc)?.to_owned());
            let is_hashed = self.params.flag("hash_known_hosts", true);
            return Ok(Some(vec![Entry {
                hostname,
                enc,
                key,
                fingerprint: None,
                port: self
                    .params
                    .int("port")?
                    .filter(|&port| port != 22 && !is_hashed),
                line: None,
            }]));
        }
        let mut offered = scan(&self.hostname, self.params)?;
        if offered.is_empty() {
            bail!("Unable to receive remote host keys");
        }
        // Anybody can show the right key beside their own, so only the right one is kept.
        let named = self.argument("fingerprint");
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
    pub fn replace(&mut self, new: &[Entry]) -> Result<()> {
        let listed_as = listed_name(&self.hostname, self.params)?;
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
        if !new.is_empty() && self.params.flag("hash_known_hosts", true) {
            added = hash_names(&added)?;
        }
        for index in old.into_iter().rev() {
            self.file.lines.remove(index);
        }
        self.file.lines.extend(added.lines().map(str::to_owned));
        self.file.save()
    }
}

/// With the port, unless that is the usual one.
fn listed_name(hostname: &str, params: &Params) -> Result<String> {
    if hostname.is_empty()
        || hostname.starts_with(['-', '#', '@'])
        || hostname.contains(|letter: char| letter.is_whitespace() || letter.is_control())
    {
        bail!("{hostname:?} cannot be a host's name");
    }
    Ok(match params.int("port")? {
        None | Some(22) => hostname.to_owned(),
        Some(port) => format!("[{hostname}]:{port}"),
    })
}

/// In a file of their own: `ssh-keygen` hashes every line, and leaves a copy with the plain names.
fn hash_names(lines: &str) -> Result<String> {
    let directory = tempfile::tempdir()?;
    let file = directory.path().join("known_hosts");
    fs::write(&file, lines)?;
    Program::new("ssh-keygen")
        .args(["-H", "-f"])
        .arg(&file)
        .output(crate::system::Permit::unconverted())
        .context("cannot hash the host's name")?;
    Ok(fs::read_to_string(file)?)
}

fn scan(hostname: &str, params: &Params) -> Result<Vec<Entry>> {
    listed_name(hostname, params)?;
    let mut scanner = Program::new("ssh-keyscan");
    for (option, argument) in [("-p", "port"), ("-t", "enc")] {
        scanner = scanner.args(
            params
                .text(argument)?
                .iter()
                .flat_map(|value| [option, value]),
        );
    }
    let scanner = scanner.args(params.flag("hash_known_hosts", true).then_some("-H"));
    let scanner = scanner.args([
        "-T",
        &params.int("timeout")?.unwrap_or(5).to_string(),
        hostname,
    ]);
    let algorithm = fingerprint_algorithm(params)?;
    // A busy server drops connections, so Salt too asks five times.
    for _ in 0..5 {
        let entries = Vec::from_iter(
            scanner
                .run(crate::system::Permit::unconverted())?
                .stdout
                .lines()
                .filter_map(|line| Entry::parse(line, None, algorithm)),
        );
        if !entries.is_empty() {
            return Ok(entries);
        }
    }
    Ok(Vec::new())
}
