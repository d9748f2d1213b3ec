//! The list of files that controllers may ask for, and serving them by number.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::dispatch::frames::MAX_PAYLOAD;
use crate::dispatch::orders::{Offer, OfferedFile};
use crate::tree::{Config, EntryKind, Files, Roots};

pub struct OfferedRoots {
    roots: Option<Roots>,
    offer: Offer,
    encoded: Vec<u8>,
}

impl OfferedRoots {
    /// `saltenv` is the one asked for, which a root for `__env__` may serve without naming it.
    pub fn of(config: &Config, saltenv: Option<String>) -> Result<Self> {
        let roots = Roots::offered_to_qubes(config)?;
        let mut offer = Offer {
            environments: roots.environments(),
            files: Vec::new(),
        };
        let unnamed = saltenv.filter(|name| !offer.environments.contains(name));
        for saltenv in offer.environments.iter().chain(&unnamed) {
            let files = roots.list_located(saltenv, "")?.into_iter();
            offer.files.extend(files.map(|file| OfferedFile {
                saltenv: saltenv.clone(),
                origin: file.origin(),
                entry: file.entry,
            }));
        }
        Self::new(Some(roots), offer)
    }

    pub fn nothing() -> Result<Self> {
        Self::new(None, Offer::default())
    }

    fn new(roots: Option<Roots>, offer: Offer) -> Result<Self> {
        Ok(Self {
            roots,
            encoded: postcard::to_stdvec(&offer)?,
            offer,
        })
    }

    pub fn encoded(&self) -> &[u8] {
        &self.encoded
    }

    /// By their numbers.
    pub fn entries(&self) -> &[OfferedFile] {
        &self.offer.files
    }

    pub fn path_of(&self, number: u32) -> Option<PathBuf> {
        let file = self.offer.files.get(number as usize)?;
        self.roots
            .as_ref()?
            .path_of(&file.saltenv, &file.entry.path)
            .ok()?
    }

    /// `None` for a number that was not offered as a file.
    pub fn file(&self, number: u32) -> Option<Offered<'_>> {
        let file = self
            .offer
            .files
            .get(number as usize)
            .filter(|file| file.entry.kind == EntryKind::File)?;
        Some(Offered {
            roots: self.roots.as_ref()?,
            number,
            file,
        })
    }
}

pub struct Offered<'a> {
    roots: &'a Roots,
    number: u32,
    file: &'a OfferedFile,
}

/// Kept open between blocks, so that a file replaced meanwhile arrives in one version.
#[derive(Default)]
pub struct FileInTransit(Option<(u32, File)>);

impl Offered<'_> {
    pub fn digest(&self) -> Result<Vec<u8>> {
        Ok(self
            .roots
            .digest(&self.file.saltenv, &self.file.entry.path)?
            .to_vec())
    }

    pub fn block(&self, offset: u64, in_transit: &mut FileInTransit) -> Result<Vec<u8>> {
        let mut file = match in_transit.0.take() {
            Some((number, file)) if number == self.number && offset > 0 => file,
            _ => self.roots.open(&self.file.saltenv, &self.file.entry.path)?,
        };
        let mut block = Vec::with_capacity(self.file.entry.size.min(MAX_PAYLOAD as u64) as usize);
        file.seek(SeekFrom::Start(offset))
            .and_then(|_| (&file).take(MAX_PAYLOAD as u64).read_to_end(&mut block))
            .with_context(|| format!("cannot read {}", self.file.origin))?;
        in_transit.0 = Some((self.number, file));
        Ok(block)
    }
}
