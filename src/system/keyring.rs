//! The public keys in a gpg keyring.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use nix::unistd::{Uid, User};

use super::disk::{self, LastLink};
use super::process::{self, Program};
use super::{Permit, Purpose, paths, running_as};
use crate::arguments;
use crate::data::Value;
use crate::data::arguments::{FromValue, Truthy};

/// Salt's word, the number in `--import-ownertrust`, and the letter in a listing.
const TRUST_LEVELS: [(&str, u8, &str); 6] = [
    ("expired", 1, "e"),
    ("unknown", 2, "q"),
    ("not_trusted", 3, "n"),
    ("marginally", 4, "m"),
    ("fully", 5, "f"),
    ("ultimately", 6, "u"),
];

#[derive(Clone, Copy, PartialEq)]
pub struct OwnerTrust {
    pub word: &'static str,
    number: u8,
    letter: &'static str,
}

impl FromValue for OwnerTrust {
    const TYPE_NAME: &'static str = "text";

    fn from_value(_: &str, value: &Value) -> Result<Self> {
        let level = TRUST_LEVELS
            .into_iter()
            .find(|level| Some(level.0) == value.as_str());
        let (word, number, letter) =
            level.with_context(|| format!("Invalid trust level {value}"))?;
        Ok(Self {
            word,
            number,
            letter,
        })
    }
}

/// A fingerprint, or its end.
pub struct KeyId(pub String);

impl FromValue for KeyId {
    const TYPE_NAME: &'static str = "text";

    fn from_value(name: &str, value: &Value) -> Result<Self> {
        let id = String::from_value(name, value)?;
        let digits = id.trim_start_matches("0x");
        let is_valid = digits.len() >= 8 && digits.bytes().all(|byte| byte.is_ascii_hexdigit());
        ensure!(is_valid, "'{id}' is not a key's ID or fingerprint");
        Ok(Self(id))
    }
}

pub struct PublicKey {
    fingerprint: String,
    trust_letter: String,
}

impl PublicKey {
    pub fn has(&self, trust: OwnerTrust) -> bool {
        self.trust_letter == trust.letter
    }
}

arguments! {
    pub struct KeyringPlace {
        user: Truthy<String>,
        gnupghome: Truthy<String>,
        keyring: Truthy<String>,
    }
}

pub struct Keyring {
    gpg: Program,
    home: PathBuf,
    /// When it is not the home's usual one.
    pub file: Option<PathBuf>,
}

impl Keyring {
    pub fn new(place: &KeyringPlace) -> Result<Self> {
        let mut user = place.user.0.clone().or_else(running_as::default_user);
        let home = match (&place.gnupghome.0, &user) {
            (Some(home), _) => PathBuf::from(home),
            (None, Some(user)) => process::user_named(user)?.dir.join(".gnupg"),
            (None, None) => paths::expand_user("~/.gnupg").into(),
        };
        let file = place.keyring.0.as_ref().map(|file| home.join(file));
        // The owner of a home can name programs in its gpg.conf, so root does not use it.
        if running_as::is_ourselves(user.as_deref()) {
            match disk::look(&home, LastLink::Follow)?.map(|found| Uid::from_raw(found.uid())) {
                Some(owner) if Uid::effective().is_root() && !owner.is_root() => {
                    let owner = User::from_uid(owner)?
                        .with_context(|| format!("{} belongs to no known user", home.display()))?;
                    user = Some(owner.name);
                }
                _ => file
                    .iter()
                    .try_for_each(|file| disk::check(file, LastLink::Follow))?,
            }
        }
        let mut gpg = Program::new("gpg")
            .user(user.as_deref())
            .args(["--batch", "--no-tty", "--homedir"])
            .arg(&home);
        if let Some(file) = &file {
            gpg = gpg.args(["--no-default-keyring", "--keyring"]).arg(file);
        }
        Ok(Self { gpg, home, file })
    }

    /// The primary keys.
    pub fn keys(&self) -> Result<Vec<PublicKey>> {
        let has = |name: &str| self.home.join(name).exists();
        let exists = self.file.as_deref().map_or_else(
            || has("pubring.kbx") || has("pubring.gpg") || has("public-keys.d"),
            Path::exists,
        );
        // Merely listing would create a keyring, and a database of trust.
        if !exists {
            return Ok(Vec::new());
        }
        let stand_in = (!self.home.exists()).then_some("--no-options");
        let without_trust = (!has("trustdb.gpg")).then_some("--trust-model=always");
        let listing = self.gpg.clone().args(stand_in).args(without_trust).args([
            "--no-auto-check-trustdb",
            "--with-colons",
            "--list-keys",
        ]);
        let (mut keys, mut primary) = (Vec::new(), None);
        for line in listing.output(Purpose::Look)?.lines() {
            match line.split(':').collect::<Vec<_>>()[..] {
                ["pub", _, _, _, _, _, _, _, "" | "-" | "?", ..] => primary = Some("q"),
                ["pub", _, _, _, _, _, _, _, trust, ..] => primary = Some(trust),
                ["fpr", _, _, _, _, _, _, _, _, fingerprint, ..] => {
                    keys.extend(primary.take().map(|trust| PublicKey {
                        fingerprint: fingerprint.to_owned(),
                        trust_letter: trust.to_owned(),
                    }));
                }
                _ => {}
            }
        }
        Ok(keys)
    }

    pub fn find(&self, id: &KeyId) -> Result<Option<PublicKey>> {
        let ending = id.0.trim_start_matches("0x").to_uppercase();
        Ok(self
            .keys()?
            .into_iter()
            .find(|key| key.fingerprint.ends_with(&ending)))
    }

    pub fn receive(&self, permit: Permit, server: &str, id: &KeyId) -> Result<PublicKey> {
        self.gpg
            .clone()
            .args(["--keyserver", server, "--recv-keys", &id.0])
            .output(permit)?;
        self.find(id)?
            .with_context(|| format!("{server} gave no usable key {}", id.0))
    }

    pub fn set_trust(&self, permit: Permit, key: &PublicKey, trust: OwnerTrust) -> Result<()> {
        let line = format!("{}:{}:\n", key.fingerprint, trust.number);
        self.gpg
            .clone()
            .arg("--import-ownertrust")
            .stdin(line)
            .output(permit)
            .map(drop)
    }

    /// gpg refuses while the secret key is there.
    pub fn delete(&self, permit: Permit, key: &PublicKey) -> Result<()> {
        self.gpg
            .clone()
            .args(["--yes", "--delete-keys", &key.fingerprint])
            .output(permit)
            .map(drop)
    }
}
