//! What matters of a source that is a file of this machine.

use std::io;
use std::path::Path;

use anyhow::Result;

use super::{FileSource, Location};
use crate::data::{Map, Value};
use crate::system::disk::{self, LastLink};
use crate::system::files::disclosure::FileSecrecy;
use crate::system::files::mode::mode_of;
use crate::system::files::planned::Planned;

impl FileSource<'_> {
    /// What an earlier state of a dry run would have made of a file of this machine.
    pub fn planned(&self) -> Option<Planned> {
        self.host
            .planned_files()
            .at(self.local_path()?, LastLink::Follow)
    }

    pub fn secrecy(&self) -> FileSecrecy {
        match (self.planned(), self.local_path().map(Path::metadata)) {
            (Some(Planned::File { secrecy, .. }), _) => secrecy,
            (None, Some(Ok(found))) => FileSecrecy::of_mode(mode_of(&found)),
            _ => FileSecrecy::Open,
        }
    }

    /// In dom0, a file of the roots is a file of the machine too.
    pub fn is_the_file_at(&self, path: &Path) -> Result<bool> {
        let is_same = |own: &Path| {
            Ok::<_, io::Error>(
                disk::real_path(own, LastLink::Follow)? == disk::real_path(path, LastLink::Follow)?,
            )
        };
        let url = match &self.location {
            Location::Local(own) => return Ok(is_same(own)?),
            Location::Roots(url) => url
                .trim_start_matches("salt://")
                .split("?saltenv=")
                .next()
                .unwrap_or_default(),
            Location::Web(_) => return Ok(false),
        };
        let environments = self
            .host
            .options()
            .get("file_roots")
            .and_then(Value::as_map);
        let roots = environments
            .into_iter()
            .flat_map(Map::values)
            .flat_map(Value::one_or_many);
        let mut candidates = roots
            .filter_map(Value::as_str)
            .map(|root| Path::new(root).join(url))
            .filter(|own| own.exists());
        Ok(candidates.any(|own| is_same(&own).unwrap_or(false))
            && self
                .checksum()?
                .is_some_and(|own| own.matches_file(path).unwrap_or(false)))
    }
}
