//! Checking an OpenPGP signature of a source, with `gpg` and the keys that this machine has.

use std::fs::File;
use std::io::{Read, Seek};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::{Fetching, FileSource, READ_LIMIT, SourceHost};
use crate::arguments;
use crate::data::Value;
use crate::data::arguments::{FromValue, Truthy};
use crate::system::disk::{self, LastLink};
use crate::system::process::{Program, which};
use crate::system::{Purpose, environment, paths, running_as, scratch};

/// How a signed message in text begins and ends.
const ARMOURS: [(&[u8], &[u8]); 2] = [
    (
        b"-----BEGIN PGP SIGNED MESSAGE-----",
        b"-----END PGP SIGNATURE-----",
    ),
    (b"-----BEGIN PGP MESSAGE-----", b"-----END PGP MESSAGE-----"),
];

arguments! {
    #[derive(Clone, Debug, Default)]
    pub struct Signing {
        signature: Truthy<SourceSignature>,
        source_hash_sig: Truthy<SourceSignature>,
        signed_by_any: Vec<KeyFingerprint> = [],
        signed_by_all: Vec<KeyFingerprint> = [],
        keyring: Truthy<String>,
        gnupghome: Truthy<String>,
    }
}

#[derive(Clone, Debug)]
pub enum SourceSignature {
    /// The signed file holds it.
    Inline,
    /// Its path or URL.
    Detached(String),
}

impl FromValue for SourceSignature {
    const TYPE_NAME: &'static str = "source or flag";

    fn from_value(name: &str, value: &Value) -> Result<Self> {
        match value {
            Value::Bool(_) => Ok(Self::Inline),
            other => String::from_value(name, other).map(Self::Detached),
        }
    }
}

#[derive(Clone, Debug)]
pub struct KeyFingerprint(String);

impl FromValue for KeyFingerprint {
    const TYPE_NAME: &'static str = "fingerprint";

    fn from_value(name: &str, value: &Value) -> Result<Self> {
        let digits = value.to_string().replace(' ', "").to_uppercase();
        let is_whole = matches!(digits.len(), 40 | 64)
            && digits.bytes().all(|digit| digit.is_ascii_hexdigit());
        ensure!(
            is_whole,
            "'{name}' must have whole fingerprints, since a short ID can be forged, not '{value}'"
        );
        Ok(Self(digits))
    }
}

impl Signing {
    /// Signers that nothing is checked against would only look like a protection.
    pub fn require_a_use(&self) -> Result<()> {
        let names_signers = !(self.signed_by_any.is_empty() && self.signed_by_all.is_empty());
        ensure!(
            !names_signers || self.signature.0.is_some() || self.source_hash_sig.0.is_some(),
            "'signed_by_any' and 'signed_by_all' need 'signature' or 'source_hash_sig'"
        );
        Ok(())
    }

    /// Fails unless `file` is signed as asked. Of an inline signature, returns the signed text.
    pub fn verify(
        &self,
        host: &dyn SourceHost,
        fetching: &Fetching,
        file: &File,
        signature: &SourceSignature,
    ) -> Result<Option<File>> {
        ensure!(
            which("gpg").is_some(),
            "Checking a signature needs the program gpg"
        );
        let for_child = |file: &File| format!("/proc/{}/fd/{}", own_number(), file.as_raw_fd());
        let home = scratch::directory()?;
        let mut gpg = running_as::as_ourselves(|| Program::new("gpg"))
            .args([
                "--no-options",
                "--no-tty",
                "--batch",
                "--yes",
                "--status-fd=1",
                "--no-auto-key-retrieve",
            ])
            // Nothing is written to the keyring's directory.
            .args([
                "--trust-model=always",
                "--no-random-seed-file",
                "--lock-never",
            ]);
        let unverified =
            |cause: anyhow::Error| anyhow!("The file's signature could not be verified: {cause:#}");
        let lacks_key = |cause| {
            host.planned_files()
                .excuse(unverified(cause), &["gpg", "cmd", "pkg", "file"])
        };
        gpg = match self.keys(host)?.map_err(lacks_key)? {
            Keys::Home(directory) => gpg.arg("--homedir").arg(directory),
            Keys::Ring(ring) => gpg
                .arg("--homedir")
                .arg(home.path())
                .args(["--no-default-keyring", "--keyring"])
                .arg(ring),
        };
        let mut other = scratch::large_file()?;
        gpg = match signature {
            SourceSignature::Inline => {
                refuse_unsigned_margins(file).map_err(unverified)?;
                let limit = format!("--max-output={READ_LIMIT}");
                gpg.args([
                    &limit,
                    "--output",
                    &for_child(&other),
                    "--verify",
                    &for_child(file),
                ])
            }
            SourceSignature::Detached(url) => {
                let source = FileSource::new(host, url)?.fetching(fetching);
                source.find()?.with_context(|| {
                    format!("Detached signature file {} not found", source.shown)
                })?;
                source.copy_to(&mut other, None)?;
                gpg.args(["--verify", &for_child(&other), &for_child(file)])
            }
        };
        let status = gpg.run(Purpose::Look)?.stdout;
        match self.judge(&status) {
            Ok(()) => Ok(matches!(signature, SourceSignature::Inline).then_some(other)),
            Err(cause) if status.contains("[GNUPG:] NO_PUBKEY ") => Err(lacks_key(cause)),
            Err(cause) => Err(unverified(cause)),
        }
    }

    /// The inner error says that there are none.
    fn keys(&self, host: &dyn SourceHost) -> Result<Result<Keys>> {
        let home = self
            .gnupghome
            .0
            .clone()
            .or_else(|| environment::get("GNUPGHOME"));
        let home = PathBuf::from(paths::expand_user(home.as_deref().unwrap_or("~/.gnupg")));
        let Some(ring) = &self.keyring.0 else {
            disk::check(&home, LastLink::Follow)?;
            let has_keys = ["pubring.kbx", "pubring.gpg", "public-keys.d"]
                .iter()
                .any(|name| home.join(name).exists());
            return Ok(if has_keys {
                Ok(Keys::Home(home))
            } else {
                Err(anyhow!("{} holds no keys", home.display()))
            });
        };
        let ring = if ring.contains('/') {
            std::path::absolute(paths::expand_user(ring))?
        } else {
            home.join(ring)
        };
        if host.planned_files().at(&ring, LastLink::Follow).is_some() {
            return Err(crate::system::files::planned::not_known_yet(&ring));
        }
        Ok(match disk::look(&ring, LastLink::Follow)? {
            Some(_) => Ok(Keys::Ring(ring)),
            None => Err(anyhow!("there is no keyring {}", ring.display())),
        })
    }

    /// By the status lines: the exit code is bad also when just one of several keys is missing.
    fn judge(&self, status: &str) -> Result<()> {
        let (mut signers, mut is_good, mut trouble) = (Vec::new(), false, "it has no signature");
        for line in status
            .lines()
            .filter_map(|line| line.strip_prefix("[GNUPG:] "))
        {
            let mut words = line.split(' ');
            match words.next().unwrap_or_default() {
                "NEWSIG" => is_good = false,
                "GOODSIG" => is_good = true,
                // The signing key comes first, and its primary key last.
                "VALIDSIG" if is_good => {
                    signers.extend(words.next().into_iter().chain(words.next_back()))
                }
                "BADSIG" => bail!("the signature is not that of these contents"),
                "ERROR" if line.contains("proc_pkt.plaintext") => {
                    bail!("it holds more than one message")
                }
                "NO_PUBKEY" => trouble = "the keyring lacks the key that signed it",
                "EXPKEYSIG" | "EXPSIG" => trouble = "the key or the signature has expired",
                "REVKEYSIG" => trouble = "the key that signed it is revoked",
                _ => {}
            }
        }
        let has_signed = |key: &KeyFingerprint| signers.contains(&key.0.as_str());
        if let Some(key) = self.signed_by_all.iter().find(|key| !has_signed(key)) {
            bail!(
                "Public key {} has not provided a valid signature, but was listed in signed_by_all",
                key.0
            );
        }
        ensure!(
            self.signed_by_any.is_empty() || self.signed_by_any.iter().any(has_signed),
            "None of the public keys listed in signed_by_any provided a valid signature"
        );
        ensure!(!signers.is_empty(), "{trouble}");
        Ok(())
    }
}

enum Keys {
    Home(PathBuf),
    Ring(PathBuf),
}

/// As `/proc` knows us, which in a container need not be our process ID.
fn own_number() -> String {
    let link = std::fs::read_link(Path::new("/proc/self"));
    link.map_or_else(
        |_| std::process::id().to_string(),
        |number| number.display().to_string(),
    )
}

/// `gpg` passes over text before and after a signed message, and anybody can add some.
fn refuse_unsigned_margins(mut file: &File) -> Result<()> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.take(READ_LIMIT as u64 + 1).read_to_end(&mut bytes)?;
    ensure!(
        bytes.len() <= READ_LIMIT,
        "above {} MiB, a signature must be detached",
        READ_LIMIT >> 20
    );
    let text = bytes.trim_ascii();
    let find = |mark: &[u8]| text.windows(mark.len()).position(|part| part == mark);
    let is_whole = |(first, last): &(&[u8], &[u8])| {
        text.starts_with(first) && find(last).is_some_and(|at| at + last.len() == text.len())
    };
    ensure!(
        find(b"-----BEGIN PGP ").is_none() || ARMOURS.iter().any(is_whole),
        "it has text outside the signed part"
    );
    Ok(())
}
