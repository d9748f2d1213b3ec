//! `file.cached` and `file.not_cached`: a source in the machine's cache, where `cp.is_cached` finds it.

use anyhow::{Context, Result, bail};

use super::clean;
use crate::data::Map;
use crate::data::arguments::Truthy;
use crate::engine::{Machine, Outcome, StateCall};
use crate::system::atomic::{Overrides, Replacement};
use crate::system::checksum::Algorithm;
use crate::system::files::planned::Planned;
use crate::system::source::{Fetching, FileSource, Signing, SourceHost, place_in_cache};
use crate::system::{disk, paths};
use crate::{arguments, map};

arguments! {
    pub struct Cached {
        source_hash: Truthy<String>,
        fetching: Fetching,
        signing: Signing,
    }
}

pub fn cached(machine: &Machine, call: &StateCall, wanted: Cached) -> Result<Outcome> {
    wanted.signing.require_a_use()?;
    if wanted.signing.signature.0.is_some() {
        bail!(
            "file.cached checks 'source_hash_sig'; 'signature' is for file.managed and archive.extracted"
        );
    }
    let source = FileSource::new(machine, &call.name)?.fetching(&wanted.fetching);
    let source = source
        .with_hash(wanted.source_hash.0)
        .signing(&wanted.signing);
    source.require(&call.saltenv)?;
    let demanded = source.demanded_checksum(None)?;
    if let Some(path) = source.local_path() {
        source.copy_to(&mut std::io::sink(), demanded.as_ref())?;
        return Ok(Outcome::unchanged(format!(
            "File {} is present on the minion",
            path.display()
        )));
    }
    let copy = place_in_cache(machine, &call.name, &call.saltenv)?;
    let known = demanded
        .clone()
        .map_or_else(|| source.checksum(), |demanded| Ok(Some(demanded)))?;
    let algorithm = known
        .as_ref()
        .map_or(Algorithm::Sha256, |known| known.algorithm);
    let (old, name) = (algorithm.of_file(&copy).ok(), copy.display());
    if let Some(old) = old.as_ref().filter(|_| old == known) {
        return Ok(Outcome::unchanged(format!(
            "File is already cached to {name} with hash {}",
            old.hex()
        )));
    }
    let Some(permit) = machine.permit() else {
        machine.planned_files().note(&copy, Planned::SOME_FILE);
        return Ok(Outcome::would_change(
            format!("File will be cached: {}", source.shown),
            Map::new(),
        ));
    };
    let store = || -> Result<_> {
        let mut staged = Replacement::begin(&copy)?;
        source.copy_to(&mut staged, demanded.as_ref())?;
        let new = algorithm.of_file(&staged.staged_path())?;
        disk::create_dir_all(permit, paths::parent(&copy), 0o700)?;
        staged.commit(permit, Overrides::default(), 0o600)?;
        Ok(new)
    };
    let new = store().with_context(|| format!("Failed to cache {}", source.shown))?;
    let change = (old.as_ref() != Some(&new))
        .then(|| map! { "old" => old.map(|old| old.hex()), "new" => new.hex() });
    Ok(Outcome::changed(
        format!("File is cached to {name}"),
        change.map(|change| ("hash", change)).into_iter().collect(),
    ))
}

pub fn not_cached(machine: &Machine, call: &StateCall, (): ()) -> Result<Outcome> {
    let source = FileSource::new(machine, &call.name)?;
    if let Some(path) = source.local_path() {
        return Ok(Outcome::unchanged(format!(
            "File {} is a local path, no action taken",
            path.display()
        )));
    }
    let (copy, planned) = (
        place_in_cache(machine, &call.name, &call.saltenv)?,
        machine.planned_files(),
    );
    if planned.kind(&copy, disk::LastLink::Keep)?.is_none() {
        return Ok(Outcome::unchanged(format!(
            "{} is not cached",
            source.shown
        )));
    }
    let changes = map! { "deleted" => true };
    let Some(permit) = machine.permit() else {
        planned.note(&copy, Planned::Absent);
        return Ok(Outcome::would_change(
            format!("{} would be deleted", copy.display()),
            changes,
        ));
    };
    clean::remove(permit, &copy)?;
    Ok(Outcome::changed(
        format!("{} was deleted", copy.display()),
        changes,
    ))
}
