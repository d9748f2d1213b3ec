//! `archive.extracted`: a directory that holds what an archive does.

mod destination;
mod extraction;
mod index;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use self::extraction::Extraction;
use self::index::{ArchiveIndex, ExtractionMark};
use crate::data::Value;
use crate::data::arguments::Truthy;
use crate::engine::{Machine, Outcome, State, StateCall, Status};
use crate::system::archive::NameLimit;
use crate::system::files::permissions::Ownership;
use crate::system::files::planned::Planned;
use crate::system::source::{Fetching, Signing, SourceHost};
use crate::system::{disk, paths};
use crate::{arguments, state};

pub const STATES: &[State] = &[state!(
    Host,
    "archive.extracted",
    "A directory that holds what a tar or zip archive does.",
    Extracted,
    extracted,
)
.asking_ahead(super::file::ahead::source_digest)];

arguments! {
    struct Extracted {
        source: Value,
        source_hash: Option<Value>,
        fetching: Fetching,
        signing: Signing,
        source_hash_update: bool = false,
        skip_files_list_verify: bool = false,
        archive_format: Option<String>,
        options: Option<String>,
        password: Truthy<String>,
        force: bool = false,
        overwrite: bool = false,
        clean: bool = false,
        clean_parent: bool = false,
        ownership: Ownership,
        if_missing: Option<PathBuf>,
        trim_output: NameLimit = false,
        extract_perms: bool = true,
        enforce_toplevel: bool = true,
        enforce_ownership_on: Option<PathBuf>,
    }
    ignored ["keep_source", "keep"] "no copy of a source is kept";
    ignored ["list_options", "use_cmd_unzip"] "no program is run";
}

fn extracted(machine: &Machine, call: &StateCall, asked: Extracted) -> Result<Outcome> {
    let directory = asked.check(call)?;
    let is_there = |path: &&PathBuf| match machine.planned_files().at(path, disk::LastLink::Follow)
    {
        None => path.exists(),
        Some(planned) => !matches!(planned, Planned::Absent | Planned::Unknown),
    };
    if let Some(path) = asked.if_missing.as_ref().filter(is_there) {
        return Ok(Outcome::unchanged(format!(
            "Path {} exists",
            path.display()
        )));
    }
    let extraction = Extraction::new(machine, call, &asked, directory)?;
    let location = ArchiveIndex::location(machine, &extraction.source.shown, &extraction.directory);
    let earlier = ArchiveIndex::load(&location);
    let follows_hash = asked.source_hash_update && extraction.demanded.is_some();
    let mark = ExtractionMark::of(&extraction.directory, &call.id);
    let in_index = || Some(earlier.as_ref()?.sha256.clone());
    let last = follows_hash
        .then(|| mark.read().or_else(in_index))
        .flatten();
    let (index, is_kept) = match earlier {
        Some(index) if (extraction.checksum()?).is_some_and(|it| index.describes(&it)) => {
            (index, true)
        }
        _ => {
            let index = ArchiveIndex::of(extraction.archive()?, extraction.demanded.as_ref());
            (index.with_context(|| extraction.cannot_extract())?, false)
        }
    };
    let has_new_hash = last.is_some_and(|last| last != index.sha256);
    if is_kept && follows_hash && asked.skip_files_list_verify && !has_new_hash {
        return Ok(Outcome::unchanged(format!(
            "Archive {} has the same hash as when it was extracted",
            extraction.source.shown
        )));
    }
    let mut outcome = extraction.settle(&index.members, has_new_hash)?;
    let remember = |permit| {
        if follows_hash {
            mark.write(permit, &index.sha256)?;
        }
        match is_kept {
            true => Ok(()),
            false => index.save(permit, &location),
        }
    };
    if let Some(permit) = machine.permit()
        && outcome.status == Status::Succeeded
        && let Err(error) = remember(permit)
    {
        outcome = outcome.with_warning(format!(
            "The archive's hash could not be kept for the next run: {error:#}"
        ));
    }
    Ok(outcome)
}

impl Extracted {
    /// Returns the directory, with a slash at its end.
    fn check(&self, call: &StateCall) -> Result<PathBuf> {
        let name = call.name.trim_end_matches('/');
        if self.skip_files_list_verify && self.fetching.skip_verify {
            bail!("Only one of 'skip_files_list_verify' and 'skip_verify' can be set to True");
        }
        if self.clean && self.clean_parent {
            bail!("Only one of 'clean' and 'clean_parent' can be set to True");
        }
        self.signing.require_a_use()?;
        if !call.name.starts_with('/') {
            bail!("{} is not an absolute path", call.name);
        }
        if Path::new(name).is_file() {
            bail!("{name} exists and is not a directory");
        }
        let directory = PathBuf::from(format!("{name}/"));
        disk::check(&directory, disk::LastLink::Follow)?;
        for (argument, path) in [
            ("if_missing", &self.if_missing),
            ("enforce_ownership_on", &self.enforce_ownership_on),
        ] {
            if path.as_ref().is_some_and(|path| !path.is_absolute()) {
                bail!("Value for '{argument}' is not an absolute path");
            }
        }
        let is_within =
            |path: &PathBuf| paths::normalize(path).starts_with(paths::normalize(&directory));
        if !self.enforce_ownership_on.iter().all(is_within) {
            bail!("Value for 'enforce_ownership_on' must be within {name}/");
        }
        if self.clean_parent && paths::is_root(&directory) {
            bail!("Refusing to remove / for 'clean_parent'");
        }
        Ok(directory)
    }
}
