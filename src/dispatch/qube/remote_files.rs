//! The state roots as a controller sees them: dom0's list, and files on demand.

use std::collections::BTreeMap;
use std::io::Write;

use anyhow::{Context, Result};

use super::uplink::Uplink;
use crate::dispatch::frames::{FrameKind, MAX_PAYLOAD};
use crate::dispatch::orders::{Offer, OfferedFile};
use crate::tree::{Files, RootEntry, Sha256, normalise};

pub struct RemoteFiles<'a> {
    uplink: &'a Uplink,
    environments: &'a [String],
    /// By environment and path, with each file's number.
    files: BTreeMap<(&'a str, &'a str), (u32, &'a OfferedFile)>,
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
        self.uplink
            .send(FrameKind::WantDigest, &[&self.number(saltenv, path)?])?;
        Ok(self.uplink.answer()?.as_slice().try_into()?)
    }

    fn origin(&self, saltenv: &str, path: &str) -> String {
        self.find(saltenv, path).map_or_else(
            || format!("{saltenv}:{path}"),
            |(_, file)| file.origin.clone(),
        )
    }
}
