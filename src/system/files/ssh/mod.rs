//! Authorized keys and known hosts.

pub mod authorized;
pub mod known_hosts;
mod scan;

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use nix::unistd::User;

use crate::data::Value;
use crate::data::arguments::FromValue;
use crate::system::atomic::Replacement;
use crate::system::checksum::Algorithm;
use crate::system::files::document::Document;
use crate::system::files::permissions::{Account, Permissions};
use crate::system::files::planned::PlannedFiles;
use crate::system::{Permit, disk, paths};

/// A file of keys, one a line, that may belong to a user.
pub struct KeyFile {
    pub document: Document,
    owner: Option<User>,
    lines: Vec<String>,
}

impl KeyFile {
    fn open(path: &Path, owner: Option<User>, planned: &PlannedFiles) -> Result<Self> {
        let document = Document::foresee(path, Default::default(), planned)?;
        let lines = document.text.lines().map(str::to_owned).collect();
        Ok(Self {
            document,
            owner,
            lines,
        })
    }

    pub fn text(&self) -> String {
        self.lines.iter().flat_map(|line| [line, "\n"]).collect()
    }

    /// A new file of a user is that user's alone, and so is a new directory for that user only.
    pub fn save(&self, permit: Permit) -> Result<()> {
        let text = self.text();
        if self.document.exists {
            return self.document.save(permit, &text);
        }
        let path = disk::resolve(&self.document.path)?;
        let (mut permissions, directory) = (Permissions::default(), paths::parent(&path));
        // Every user's ssh has to read the machine's own list.
        let (mut mode, mut for_directory) = (0o644, Permissions::default());
        if let Some(user) = &self.owner {
            if path.starts_with(&user.dir) && !user.dir.is_dir() {
                bail!(
                    "The home directory {} of {} does not exist",
                    user.dir.display(),
                    user.name
                );
            }
            permissions.user = Some(Account::user(&user.uid.as_raw().into()));
            permissions.group = Some(Account::group(&user.gid.as_raw().into()));
            mode = 0o600;
            // The owner of a shared one, as for `/etc/ssh/keys/%u`, could put root's keys there.
            let is_at_home = directory.starts_with(&user.dir);
            if is_at_home || directory.ends_with(&user.name) {
                for_directory = permissions.with_mode(Some(0o700));
            }
            if !is_at_home {
                Permissions::default().create_directories(permit, paths::parent(directory))?;
            }
        }
        for_directory.create_directories(permit, directory)?;
        let create = || {
            let mut file = Replacement::begin(&path)?;
            file.write_all(text.as_bytes())?;
            file.commit(permit, permissions.overrides(), mode)
        };
        create().with_context(|| format!("cannot write {}", path.display()))
    }
}

fn user_named(name: &str) -> Result<User> {
    User::from_name(name)?.with_context(|| format!("User '{name}' does not exist"))
}

/// The argument `fingerprint_hash_type`.
#[derive(Clone, Copy)]
pub struct FingerprintHash(Algorithm);

impl Default for FingerprintHash {
    fn default() -> Self {
        Self(Algorithm::Sha256)
    }
}

impl FromValue for FingerprintHash {
    const TYPE_NAME: &'static str = "text";

    fn from_value(_: &str, value: &Value) -> Result<Self> {
        Algorithm::named(&value.to_string().to_lowercase()).map(Self)
    }
}

/// Pairs of digits with colons between them. `None` when `key` is not one.
fn fingerprint(key: &str, algorithm: Algorithm) -> Option<String> {
    let bytes = BASE64_STANDARD
        .decode(key)
        .ok()
        .filter(|bytes| !bytes.is_empty())?;
    let digest = algorithm.of_bytes(&bytes).digest;
    Some(Vec::from_iter(digest.iter().map(|byte| format!("{byte:02x}"))).join(":"))
}

fn is_key_type(word: &str) -> bool {
    ["ssh-", "ecdsa-", "sk-", "rsa-sha2-"]
        .iter()
        .any(|start| word.starts_with(start))
        && word
            .chars()
            .all(|letter| letter.is_ascii_alphanumeric() || "-@._".contains(letter))
}

/// The full name of a type of key.
fn key_type(enc: &str) -> Result<&str> {
    Ok(match enc {
        "r" | "rsa" => "ssh-rsa",
        "d" | "dsa" | "dss" => "ssh-dss",
        "e" | "ecdsa" => "ecdsa-sha2-nistp256",
        "ed25519" => "ssh-ed25519",
        full if is_key_type(full) => full,
        _ => bail!("Incorrect encryption key type '{enc}'."),
    })
}
