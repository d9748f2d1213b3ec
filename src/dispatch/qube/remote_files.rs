//! The state roots as a controller sees them: dom0's list, and files on demand.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::io::Write;

use anyhow::{Context, Result};

use super::uplink::Uplink;
use crate::dispatch::frames::{FrameKind, MAX_PAYLOAD};
use crate::dispatch::orders::{Offer, OfferedFile};
use crate::tree::{EntryKind, Files, RootEntry, Sha256, normalise};

/// The digests of small files are asked for together, up to this many.
const MOST_DIGESTS_AT_ONCE: usize = 128;
const SMALL_FILE: u64 = 64 << 10;

pub struct RemoteFiles<'a> {
    uplink: &'a Uplink,
    environments: &'a [String],
    /// By environment and path, with each file's number.
    files: BTreeMap<(&'a str, &'a str), (u32, &'a OfferedFile)>,
    /// By number: those that came before they were needed, and each one that was needed.
    digests: RefCell<HashMap<u32, Option<Sha256>>>,
}

impl<'a> RemoteFiles<'a> {
    pub fn new(uplink: &'a Uplink, offer: &'a Offer) -> Self {
        let numbered = (0..).zip(&offer.files);
        let files =
            numbered.map(|(number, file)| ((&*file.saltenv, &*file.entry.path), (number, file)));
        Self {
            uplink,
            environments: &offer.environments,
            files: files.collect(),
            digests: RefCell::default(),
        }
    }

    fn find(&self, saltenv: &str, path: &str) -> Option<(u32, &'a OfferedFile)> {
        self.files
            .get(&(saltenv, normalise(path)?.as_str()))
            .copied()
    }

    fn number(&self, saltenv: &str, path: &str) -> Result<[u8; 4]> {
        let (number, _) = self
            .find(saltenv, path)
            .with_context(|| format!("dom0 did not offer {saltenv}:{path}"))?;
        Ok(number.to_le_bytes())
    }
}

impl Files for RemoteFiles<'_> {
    fn environments(&self) -> Vec<String> {
        self.environments.to_vec()
    }

    fn stat(&self, saltenv: &str, path: &str) -> Result<Option<RootEntry>> {
        Ok(self.find(saltenv, path).map(|(_, file)| file.entry.clone()))
    }

    fn list(&self, saltenv: &str, directory: &str) -> Result<Vec<RootEntry>> {
        let Some(mut prefix) = normalise(directory) else {
            return Ok(Vec::new());
        };
        if !prefix.is_empty() {
            prefix.push('/');
        }
        let below = self.files.range((saltenv, prefix.as_str())..);
        let below =
            below.take_while(|((env, path), _)| *env == saltenv && path.starts_with(&prefix));
        Ok(below.map(|(_, (_, file))| file.entry.clone()).collect())
    }

    fn copy_to(&self, saltenv: &str, path: &str, sink: &mut dyn Write) -> Result<()> {
        let number = self.number(saltenv, path)?;
        tracing::debug!("controller: fetching {saltenv}:{path}");
        let want = |offset: u64| {
            self.uplink
                .send(FrameKind::WantBlock, &[&number, &offset.to_le_bytes()])
        };
        let mut offset = 0;
        want(offset)?;
        loop {
            let block = self.uplink.answer()?;
            if block.len() < MAX_PAYLOAD {
                return Ok(sink.write_all(&block)?);
            }
            // dom0 reads the next block while this one is passed on.
            offset += block.len() as u64;
            want(offset)?;
            if let Err(error) = sink.write_all(&block) {
                // The next question must not get this one's answer.
                let _ = self.uplink.answer();
                return Err(error.into());
            }
        }
    }

    fn digest(&self, saltenv: &str, path: &str) -> Result<Sha256> {
        let wanted = u32::from_le_bytes(self.number(saltenv, path)?);
        let mut digests = self.digests.borrow_mut();
        if let Some(Some(known)) = digests.insert(wanted, None) {
            return Ok(known);
        }
        // A run that has needed many will need more, and most likely of the files that come next.
        let path = normalise(path).unwrap_or_default();
        let next = self
            .files
            .range((saltenv, path.as_str())..)
            .map(|(_, file)| file)
            .take(8 * MOST_DIGESTS_AT_ONCE);
        let next = next.filter(|(number, OfferedFile { entry, .. })| {
            entry.kind == EntryKind::File
                && entry.size <= SMALL_FILE
                && !digests.contains_key(number)
        });
        let ahead = Vec::from_iter(
            next.map(|(number, _)| *number)
                .take((digests.len() - 1).min(MOST_DIGESTS_AT_ONCE)),
        );
        for number in ahead.iter().chain([&wanted]) {
            self.uplink
                .send(FrameKind::WantDigest, &[&number.to_le_bytes()])?;
        }
        let answer = || Ok(self.uplink.answer()?.as_slice().try_into()?);
        digests.extend(ahead.into_iter().map(|number| (number, answer().ok())));
        answer()
    }

    fn origin(&self, saltenv: &str, path: &str) -> String {
        self.find(saltenv, path).map_or_else(
            || format!("{saltenv}:{path}"),
            |(_, file)| file.origin.clone(),
        )
    }
}
