//! What `source_hash` demands of a source.

use std::io::{Read, Seek};
use std::path::Path;

use anyhow::{Context, Result, bail};

use super::FileSource;
use crate::system::checksum::Checksum;
use crate::system::scratch;

impl FileSource<'_> {
    pub fn is_signed(&self) -> bool {
        self.signing.signature.0.is_some()
    }

    /// Checks `signature`, if there is one, against a copy of the source.
    pub fn verify(&self, copy: &std::fs::File) -> Result<()> {
        let check = |signature| {
            self.signing
                .verify(self.host, &self.fetching, copy, signature)
                .map(drop)
        };
        self.signing.signature.0.as_ref().map_or(Ok(()), check)
    }

    pub fn has_signed_hash(&self) -> bool {
        self.signing.source_hash_sig.0.is_some()
    }

    /// A download needs a hash or a signature, unless the state waives that. `destination` helps
    /// to pick the line in a file of hashes.
    pub fn demanded_checksum(&self, destination: Option<&Path>) -> Result<Option<Checksum>> {
        let is_listing = self
            .source_hash
            .as_ref()
            .is_some_and(|given| given.starts_with('/') || given.contains("://"));
        if self.has_signed_hash() && (!is_listing || self.fetching.skip_verify) {
            bail!(
                "'source_hash_sig' needs a file of hashes as 'source_hash', and no 'skip_verify'"
            );
        }
        if self.fetching.skip_verify {
            return Ok(None);
        }
        let Some(given) = &self.source_hash else {
            if self.is_on_the_web() && !self.fetching.use_etag && !self.is_signed() {
                bail!(
                    "Unable to verify upstream hash of source file {}, please set source_hash or set skip_verify to True",
                    self.shown
                );
            }
            return Ok(None);
        };
        if !is_listing {
            return Checksum::parse(given).map(Some);
        }
        let listing = Self::new(self.host, given)?.fetching(&self.fetching);
        if listing.find()?.is_none() {
            bail!("Source hash file {} not found", listing.shown);
        }
        let destination = destination.and_then(|path| path.file_name()?.to_str());
        let names = [
            self.fetching.source_hash_name.as_deref(),
            destination,
            Some(self.file_name()),
        ];
        let text = self.signed_part(listing.read(None)?)?;
        Checksum::find_in(
            &String::from_utf8_lossy(&text),
            &Vec::from_iter(names.into_iter().flatten()),
        )
        .map(Some)
        .with_context(|| format!("Source hash file {} holds no hash", listing.shown))
    }

    fn signed_part(&self, mut listing: Vec<u8>) -> Result<Vec<u8>> {
        let Some(signature) = &self.signing.source_hash_sig.0 else {
            return Ok(listing);
        };
        let mut file = scratch::large_file()?;
        std::io::Write::write_all(&mut file, &listing)?;
        if let Some(mut signed) =
            self.signing
                .verify(self.host, &self.fetching, &file, signature)?
        {
            listing.clear();
            signed.rewind()?;
            signed.read_to_end(&mut listing)?;
        }
        Ok(listing)
    }
}
