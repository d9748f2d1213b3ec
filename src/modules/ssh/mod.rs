//! `ssh.*`: authorized keys and known hosts.

pub mod authorized;
pub mod known_hosts;

use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use nix::unistd::User;

use super::file::document::Document;
use super::file::permissions::{Account, Permissions};
use crate::engine::Params;
use crate::system::atomic::Replacement;
use crate::system::checksum::Algorithm;
use crate::system::paths;

/// A file of keys, one a line, that may belong to a user.
struct KeyFile {
    document: Document,
    owner: Option<User>,
    lines: Vec<String>,
}

impl KeyFile {
    fn open(path: &Path, owner: Option<User>) -> Result<Self> {
        if let Some(user) = &owner {
            refuse_link_out_of_home(path, user)?;
        }
        let document = Document::open_or_empty(path, &Params::default())?;
        let lines = document
            .text
            .trim_start_matches('\u{feff}')
            .lines()
            .map(str::to_owned)
            .collect();
        Ok(Self {
            document,
            owner,
            lines,
        })
    }

    /// A new file of a user, and a new directory for it, are that user's alone.
    fn save(&self) -> Result<()> {
        let text = String::from_iter(self.lines.iter().flat_map(|line| [line, "\n"]));
        if self.document.exists {
            return self.document.save(&text);
        }
        let path = paths::resolve(&self.document.path);
        let (mut permissions, directory) = (Permissions::default(), paths::parent(&path));
        // Every user's ssh has to read the machine's own list.
        let mut mode = 0o644;
        if let Some(user) = &self.owner {
            if path.starts_with(&user.dir) && !user.dir.is_dir() {
                bail!(
                    "The home directory {} of {} does not exist",
                    user.dir.display(),
                    user.name
                );
            }
            Permissions::default().create_directories(paths::parent(directory))?;
            permissions.user = Some(Account::user(&user.uid.as_raw().into()));
            permissions.group = Some(Account::group(&user.gid.as_raw().into()));
            mode = 0o600;
        }
        permissions
            .with_mode(self.owner.as_ref().map(|_| 0o700))
            .create_directories(directory)?;
        let create = || {
            let mut file = Replacement::begin(&path)?;
            file.write_all(text.as_bytes())?;
            file.commit(
                crate::system::Permit::unconverted(),
                permissions.overrides(),
                mode,
            )
        };
        create().with_context(|| format!("cannot write {}", path.display()))
    }
}

/// A user controls the links in their home, and must not steer root to a file that is not theirs.
fn refuse_link_out_of_home(path: &Path, user: &User) -> Result<()> {
    let Ok(home) = user.dir.canonicalize() else {
        return Ok(());
    };
    let resolved = paths::resolve(path);
    // `missing/..` may lead anywhere once we have created `missing`.
    let real = resolved
        .ancestors()
        .find(|path| path.exists() || path.file_name().is_none())
        .and_then(|path| path.canonicalize().ok());
    let is_theirs = real.as_ref().is_some_and(|real| {
        real.starts_with(home)
            || real
                .metadata()
                .is_ok_and(|found| found.uid() == user.uid.as_raw())
    });
    if path.starts_with(&user.dir) && !user.uid.is_root() && !is_theirs {
        bail!(
            "{} leads to {}, which does not belong to {}",
            path.display(),
            real.unwrap_or(resolved).display(),
            user.name
        );
    }
    Ok(())
}

fn user_named(name: &str) -> Result<User> {
    User::from_name(name)?.with_context(|| format!("User '{name}' does not exist"))
}

/// The argument `config`, or else `default`.
fn config_of(params: &Params, default: &str) -> Result<PathBuf> {
    let given = params.text("config")?.filter(|config| !config.is_empty());
    Ok(given.unwrap_or_else(|| default.to_owned()).into())
}

fn fingerprint_algorithm(params: &Params) -> Result<Algorithm> {
    Algorithm::named(
        &params
            .text("fingerprint_hash_type")?
            .map_or("sha256".to_owned(), |name| name.to_lowercase()),
    )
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
