//! The keys that sign apt's repositories. Debian 13 has neither `apt-key` nor, always, gpg.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::apt_entry::AptEntry;
use crate::arguments;
use crate::data::Value;
use crate::data::arguments::FromValue;
use crate::system::checksum::Algorithm;
use crate::system::source::{Fetching, FileSource, SourceHost};
use crate::system::{config_file, download, glob};

const ARMOR: &str = "-----BEGIN PGP PUBLIC KEY BLOCK-----";
const ARMOR_END: &str = "-----END PGP PUBLIC KEY BLOCK-----";
const TRUSTED: &str = "/etc/apt/trusted.gpg.d";
const PUBLIC_KEY_PACKET: u8 = 6;

arguments! {
    pub struct KeyOptions {
        key_url: Option<String>,
        key_text: Option<String>,
        keyid: Vec<AptKeyId> = [],
        keyserver: Option<String>,
        aptkey: bool = true,
        allow_insecure_key: bool = true,
        verify_ssl: Option<bool>,
    }
}

/// A fingerprint, or its last 16 digits.
#[derive(Clone, Debug)]
pub struct AptKeyId(String);

impl FromValue for AptKeyId {
    const TYPE_NAME: &'static str = "fingerprint";

    fn from_value(name: &str, value: &Value) -> Result<Self> {
        let text = String::from_value(name, value)?.to_lowercase();
        let digits = String::from_iter(text.trim().trim_start_matches("0x").split_whitespace());
        let is_hex = digits.bytes().all(|byte| byte.is_ascii_hexdigit());
        match digits.len() {
            16 | 40 | 64 if is_hex => Ok(Self(digits)),
            8 => bail!(
                "'{name}': anyone can make a key with the short ID {value}; give its fingerprint"
            ),
            _ => bail!("'{name}' must be a key's fingerprint, in quotes, not '{value}'"),
        }
    }
}

impl KeyOptions {
    pub(super) fn is_given(&self) -> bool {
        self.key_url.is_some() || self.key_text.is_some() || !self.keyid.is_empty()
    }

    /// Where the key belongs: at `signed-by`, or else among the keys that `apt-key` would trust.
    pub(super) fn destination(&self, entry: &AptEntry) -> Result<Option<PathBuf>> {
        match (
            &self.key_url,
            &self.key_text,
            self.keyid.is_empty(),
            &self.keyserver,
        ) {
            (None, None, true, None) => return Ok(None),
            (Some(_), Some(_), ..) => {
                bail!("You may not use both \"key_url\" and \"key_text\" argument.")
            }
            (None, None, false, None) | (None, None, true, Some(_)) => {
                bail!("both keyserver and keyid options required.")
            }
            (Some(url), ..) if url.starts_with("http:") && !self.allow_insecure_key => {
                bail!("'key_url' uses http, and 'allow_insecure_key' is False")
            }
            _ => {}
        }
        match entry.option("signed-by") {
            Some(path) if path.starts_with('/') && !path.contains(',') => Ok(Some(path.into())),
            Some(other) => bail!("signed-by={other} is not the path of one file to put the key in"),
            None if !self.aptkey => bail!("missing 'signedby' option when apt-key is missing"),
            None => {
                let name =
                    download::redact(&entry.uri).replace(|c: char| !c.is_ascii_alphanumeric(), "_");
                Ok(Some(format!("{TRUSTED}/{name}.gpg").into()))
            }
        }
    }

    /// A key of the tree is compared, so that a renewed one arrives. No server is asked.
    pub(super) fn is_in(&self, host: &dyn SourceHost, keyring: &Path) -> Result<bool> {
        let is_in_roots = |url: &String| url.trim().starts_with("salt://");
        let is_in_tree = self.key_text.is_some() || self.key_url.iter().any(is_in_roots);
        if !keyring.exists() || (self.keyid.is_empty() && !is_in_tree) {
            return Ok(keyring.exists());
        }
        // apt cannot read a damaged one either, so it holds nothing.
        let keys = keys_in(&config_file::read_bytes(keyring)?).unwrap_or_default();
        if !is_in_tree {
            let is_there = |id| keys.iter().any(|key| key.has(id));
            return Ok(self.keyid.iter().all(is_there));
        }
        let is_there = |wanted: &AptPublicKey| keys.iter().any(|key| key.packets == wanted.packets);
        Ok(keys_in(&self.fetch(host, keyring)?)?.iter().all(is_there))
    }

    /// What `keyring` is to hold. With `keyid`, those keys alone are taken, whatever else comes.
    pub(super) fn fetch(&self, host: &dyn SourceHost, keyring: &Path) -> Result<Vec<u8>> {
        let fetching = Fetching {
            verify_ssl: self.verify_ssl,
            ..Fetching::default()
        };
        let read = |url: &str| {
            FileSource::new(host, url.trim())?
                .fetching(&fetching)
                .read(None)
        };
        let given = match &self.key_url {
            Some(url) => Some(read(url)?),
            None => self.key_text.clone().map(String::into_bytes),
        };
        // apt goes by the file's ending: only `.asc` is armored.
        let wants_armor = keyring.extension().is_some_and(|ending| ending == "asc");
        let packets = match &given {
            Some(bytes) if self.keyid.is_empty() => {
                let packets = unarmored(bytes)?;
                if wants_armor && packets != *bytes {
                    return Ok(bytes.clone());
                }
                packets
            }
            _ => {
                let mut keys = keys_in(&config_file::read_bytes(keyring)?)?;
                for id in &self.keyid {
                    let offered = match &given {
                        Some(bytes) => bytes.clone(),
                        None => read(&lookup_url(
                            self.keyserver.as_deref().unwrap_or_default(),
                            id,
                        ))?,
                    };
                    let key = keys_in(&offered)?.into_iter().find(|key| key.has(id));
                    let key = key.with_context(|| {
                        format!("the key that came is not {}", id.0.to_uppercase())
                    })?;
                    keys.retain(|old| old.fingerprint != key.fingerprint);
                    keys.push(key);
                }
                keys.into_iter().flat_map(|key| key.packets).collect()
            }
        };
        Ok(if wants_armor {
            armored(&packets)
        } else {
            packets
        })
    }
}

/// The trusted keyrings that hold this key and no other.
pub(super) fn trusted_files_of(id: &AptKeyId) -> Vec<PathBuf> {
    let mut files = glob::expand(&Path::new(TRUSTED).join("*"));
    files.retain(|file| {
        let keys = config_file::read_bytes(file).and_then(|bytes| keys_in(&bytes));
        keys.is_ok_and(|keys| !keys.is_empty() && keys.iter().all(|key| key.has(id)))
    });
    files
}

/// HKP is a plain web request.
fn lookup_url(keyserver: &str, id: &AptKeyId) -> String {
    let keyserver = keyserver.trim().trim_end_matches('/');
    let (scheme, host) = keyserver.split_once("://").unwrap_or(("", keyserver));
    let base = match (scheme, host.contains(':')) {
        ("hkp", false) => format!("http://{host}:11371"),
        ("hkp" | "", true) => format!("http://{host}"),
        ("hkps" | "", _) => format!("https://{host}"),
        _ => keyserver.to_owned(),
    };
    format!(
        "{base}/pks/lookup?op=get&options=mr&search=0x{}",
        id.0.to_uppercase()
    )
}

/// A primary key, with its subkeys and signatures.
struct AptPublicKey {
    fingerprint: String,
    packets: Vec<u8>,
}

impl AptPublicKey {
    /// A subkey's ID does not count: anyone can attach another's subkey to a key of their own.
    fn has(&self, id: &AptKeyId) -> bool {
        match self.fingerprint.len() {
            40 => self.fingerprint.ends_with(&id.0),
            _ => self.fingerprint.starts_with(&id.0),
        }
    }
}

fn keys_in(bytes: &[u8]) -> Result<Vec<AptPublicKey>> {
    if bytes.is_empty() {
        return Ok(Vec::new());
    }
    let (all, mut keys) = (unarmored(bytes)?, Vec::new());
    let mut rest = all.as_slice();
    while !rest.is_empty() {
        let (tag, body, after) = packet(rest).context("the key is damaged")?;
        if tag == PUBLIC_KEY_PACKET {
            keys.push(AptPublicKey {
                fingerprint: fingerprint(body),
                packets: Vec::new(),
            });
        }
        if let Some(key) = keys.last_mut() {
            key.packets.extend(&rest[..rest.len() - after.len()]);
        }
        rest = after;
    }
    Ok(keys)
}

/// The first packet's tag and body, and what follows it: RFC 9580, section 4.2.
fn packet(bytes: &[u8]) -> Option<(u8, &[u8], &[u8])> {
    let number = |digits: &[u8]| {
        digits
            .iter()
            .fold(0, |sum, &digit| sum << 8 | usize::from(digit))
    };
    let (&head, rest) = bytes.split_first()?;
    let (tag, length, rest) = match (head >> 6, rest) {
        (0b10, _) if head & 3 != 3 => {
            let (length, rest) = rest.split_at_checked(1 << (head & 3))?;
            (head >> 2 & 0xf, number(length), rest)
        }
        (0b11, [short @ ..192, rest @ ..]) => (head & 0x3f, usize::from(*short), rest),
        (0b11, [high @ ..224, low, rest @ ..]) => {
            (head & 0x3f, number(&[high - 192, *low]) + 192, rest)
        }
        (0b11, [255, a, b, c, d, rest @ ..]) => (head & 0x3f, number(&[*a, *b, *c, *d]), rest),
        _ => return None,
    };
    let (body, after) = rest.split_at_checked(length)?;
    Some((tag, body, after))
}

/// Empty for a key of another version than 4 or 6.
fn fingerprint(body: &[u8]) -> String {
    let length = u32::try_from(body.len()).unwrap_or(0).to_be_bytes();
    match body.first() {
        Some(4) => Algorithm::Sha1
            .of_bytes(&[&[0x99], &length[2..], body].concat())
            .hex(),
        Some(6) => Algorithm::Sha256
            .of_bytes(&[&[0x9b], &length[..], body].concat())
            .hex(),
        _ => String::new(),
    }
}

fn unarmored(bytes: &[u8]) -> Result<Vec<u8>> {
    let Some(text) = str::from_utf8(bytes)
        .ok()
        .filter(|text| text.contains(ARMOR))
    else {
        // Every OpenPGP packet starts with a set high bit.
        ensure!(
            bytes.first().is_some_and(|byte| byte & 0x80 != 0),
            "the key is not an OpenPGP public key"
        );
        return Ok(bytes.to_vec());
    };
    let mut packets = Vec::new();
    for block in text.split(ARMOR).skip(1) {
        let lines = block
            .lines()
            .map(str::trim)
            .take_while(|line| !line.starts_with(['=', '-']));
        let encoded = String::from_iter(lines.filter(|line| !line.contains(':')));
        packets.extend(
            STANDARD
                .decode(encoded)
                .context("the key's armor is damaged")?,
        );
    }
    Ok(packets)
}

fn armored(packets: &[u8]) -> Vec<u8> {
    let lines = Vec::from_iter(packets.chunks(48).map(|line| STANDARD.encode(line)));
    format!("{ARMOR}\n\n{}\n{ARMOR_END}\n", lines.join("\n")).into_bytes()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn armor_comes_off() {
        let armored = format!("{ARMOR}\r\nComment: x\r\n\r\nmQEC\r\nAw==\r\n=AAAA\r\n{ARMOR_END}");
        assert_eq!(unarmored(armored.as_bytes()).unwrap(), [0x99, 1, 2, 3]);
    }

    #[test]
    fn a_key_that_is_cut_short_is_an_error() {
        for bytes in [
            &[0x99, 1, 2, 3][..],
            &[0xc6],
            &[0xc6, 255, 255, 255, 255, 255],
        ] {
            assert!(keys_in(bytes).is_err());
        }
    }
}
