//! Checksums of files, as `source_hash` gives them.

use std::io::{self, Write};
use std::path::Path;

use anyhow::{Result, anyhow};
use sha2::digest::DynDigest;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Algorithm {
    Md5,
    Sha1,
    Sha224,
    Sha256,
    Sha384,
    Sha512,
}

impl Algorithm {
    const ALL: [Self; 6] = [
        Self::Md5,
        Self::Sha1,
        Self::Sha224,
        Self::Sha256,
        Self::Sha384,
        Self::Sha512,
    ];

    pub fn named(name: &str) -> Result<Self> {
        let known = Self::ALL
            .into_iter()
            .find(|algorithm| algorithm.name() == name);
        known.ok_or_else(|| {
            let names = Self::ALL.map(Self::name).join(", ");
            anyhow!("Invalid hash type '{name}'. Supported hash types are: {names}")
        })
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Md5 => "md5",
            Self::Sha1 => "sha1",
            Self::Sha224 => "sha224",
            Self::Sha256 => "sha256",
            Self::Sha384 => "sha384",
            Self::Sha512 => "sha512",
        }
    }

    pub fn hasher(self) -> Hasher {
        let state: Box<dyn DynDigest> = match self {
            Self::Md5 => Box::new(md5::Md5::default()),
            Self::Sha1 => Box::new(sha1::Sha1::default()),
            Self::Sha224 => Box::new(sha2::Sha224::default()),
            Self::Sha256 => Box::new(sha2::Sha256::default()),
            Self::Sha384 => Box::new(sha2::Sha384::default()),
            Self::Sha512 => Box::new(sha2::Sha512::default()),
        };
        Hasher {
            algorithm: self,
            state,
        }
    }

    pub fn of_bytes(self, bytes: &[u8]) -> Checksum {
        let mut hasher = self.hasher();
        hasher.state.update(bytes);
        hasher.finish()
    }

    pub fn of_file(self, path: &Path) -> io::Result<Checksum> {
        let mut hasher = self.hasher();
        io::copy(&mut super::disk::open_to_read(path)?, &mut hasher)?;
        Ok(hasher.finish())
    }
}

pub struct Hasher {
    algorithm: Algorithm,
    state: Box<dyn DynDigest>,
}

impl Hasher {
    pub fn finish(self) -> Checksum {
        Checksum {
            algorithm: self.algorithm,
            digest: self.state.finalize().into(),
        }
    }
}

impl Write for Hasher {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.state.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Checksum {
    pub algorithm: Algorithm,
    pub digest: Vec<u8>,
}

impl Checksum {
    /// The length tells the algorithm.
    pub fn from_hex(digits: &str) -> Option<Self> {
        let digest = hex::decode(digits).ok()?;
        let fits = |algorithm: &Algorithm| algorithm.hasher().state.output_size() == digest.len();
        let algorithm = Algorithm::ALL.into_iter().find(fits)?;
        Some(Self { algorithm, digest })
    }

    /// Bare digits, or `sha256=DIGITS`.
    pub fn parse(text: &str) -> Result<Self> {
        let (name, digits) = match text.split_once('=') {
            Some((name, digits)) => (Some(name.trim()), digits.trim()),
            None => (None, text.trim()),
        };
        let named = name.map(Algorithm::named).transpose()?;
        let checksum = Self::from_hex(digits).ok_or_else(|| {
            anyhow!(
                "Source hash {text} format is invalid. It must be a hash, <hash_type>=<hash>, \
                 or the path or URL of a file of hashes"
            )
        })?;
        match named {
            Some(named) if named != checksum.algorithm => Err(anyhow!(
                "Invalid length ({}) for hash type '{}'",
                digits.len(),
                named.name()
            )),
            _ => Ok(checksum),
        }
    }

    /// From a file like `sha256sum` writes: the checksum on the line that names the first of
    /// `names` that is listed, or else the first checksum there is.
    pub fn find_in(listing: &str, names: &[&str]) -> Option<Self> {
        let listed: Vec<(&str, Self)> = listing
            .lines()
            .filter_map(|line| {
                let mut words = line.split(|letter: char| !letter.is_ascii_alphanumeric());
                Some((line.trim(), words.find_map(Self::from_hex)?))
            })
            .collect();
        let named = names
            .iter()
            .find_map(|name| listed.iter().find(|(line, _)| line_names(line, name)));
        named
            .or(listed.first())
            .map(|(_, checksum)| checksum.clone())
    }

    pub fn hex(&self) -> String {
        hex::encode(&self.digest)
    }

    pub fn matches_file(&self, path: &Path) -> io::Result<bool> {
        Ok(self.algorithm.of_file(path)? == *self)
    }
}

/// The name may come last, first, or in brackets as BSD's tools write it.
fn line_names(line: &str, name: &str) -> bool {
    line.strip_suffix(name)
        .is_some_and(|before| before.ends_with([' ', '\t', '/', '\\', '*']))
        || line
            .strip_prefix(name)
            .is_some_and(|after| after.starts_with([' ', '\t']))
        || line.contains(&format!("({name})"))
}

#[cfg(test)]
mod tests {
    use super::*;

    const EMPTY_MD5: &str = "d41d8cd98f00b204e9800998ecf8427e";

    #[test]
    fn a_hash_is_read_with_or_without_its_type() {
        let expected = Algorithm::Md5.of_bytes(b"");
        assert_eq!(Checksum::parse(EMPTY_MD5).unwrap(), expected);
        assert_eq!(
            Checksum::parse(&format!("md5={}", EMPTY_MD5.to_uppercase())).unwrap(),
            expected
        );
        assert!(Checksum::parse(&format!("sha256={EMPTY_MD5}")).is_err());
        assert!(Checksum::parse("d41d").is_err());
    }

    #[test]
    fn a_listing_gives_the_named_line_in_every_style() {
        let other = "0".repeat(32);
        for line in [
            format!("{EMPTY_MD5}  app.tgz"),
            format!("{EMPTY_MD5} *app.tgz\r"),
            format!("{EMPTY_MD5}  ./dist/app.tgz"),
            format!("app.tgz {EMPTY_MD5}"),
            format!("MD5 (app.tgz) = {EMPTY_MD5}"),
        ] {
            let listing = format!("{other}  my-app.tgz\n{line}\n");
            assert_eq!(
                Checksum::find_in(&listing, &["app.tgz"]).unwrap().hex(),
                EMPTY_MD5,
                "{line}"
            );
        }
    }
}
