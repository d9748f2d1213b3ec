//! Adding, changing and removing apt's sources, so that apt can still read them afterwards.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::apt_check::{check_readable, is_blamed_in};
use super::apt_entry::{AptEntry, EMBEDDED_KEY};
use super::apt_file::SourcesFile;
use super::ppa::PersonalArchive;
use super::{AptKeyId, FileEdits, RepositoryOptions, apt_keys, differences};
use crate::data::Map;
use crate::map;
use crate::system::source::SourceHost;
use crate::system::{Permit, glob};

const MAIN_LIST: &str = "/etc/apt/sources.list";
const PARTS: &str = "/etc/apt/sources.list.d";

fn is_read_by_apt(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_-.:".contains(&byte);
    path == Path::new(MAIN_LIST)
        || path.parent() == Some(Path::new(PARTS))
            && (name.ends_with(".list") || name.ends_with(".sources"))
            && name.bytes().all(is_plain)
}

pub(super) fn source_files() -> Result<Vec<SourcesFile>> {
    let mut paths = vec![PathBuf::from(MAIN_LIST)];
    paths.extend(glob::expand(&Path::new(PARTS).join("*")));
    paths.retain(|path| is_read_by_apt(path));
    paths.into_iter().map(SourcesFile::read).collect()
}

fn live_entries(files: &[SourcesFile]) -> impl Iterator<Item = AptEntry> {
    let entries = files.iter().flat_map(SourcesFile::entries);
    entries.filter(|entry| !entry.disabled)
}

/// Each URI, without its last slash, with each suite that apt takes packages from there.
pub fn suites_in_use() -> Result<Vec<(String, String)>> {
    let files = source_files()?;
    let binary = live_entries(&files).filter(|entry| entry.kind == "deb");
    Ok(binary
        .map(|entry| (entry.uri.trim_end_matches('/').to_owned(), entry.suite))
        .collect())
}

fn edits_between(before: &[SourcesFile], after: &[SourcesFile]) -> FileEdits {
    let mut edits = FileEdits::default();
    for (_, file) in before.iter().zip(after).filter(|(old, new)| old != new) {
        match file.path == Path::new(MAIN_LIST) {
            true => edits.write_lines(file.path.clone(), &file.lines),
            false => edits.shorten(file.path.clone(), &file.lines),
        }
    }
    edits
}

fn wanted_entry(name: &str, options: &RepositoryOptions) -> Result<AptEntry> {
    let mut entry = AptEntry::named(name)?;
    entry.disabled = !options.is_enabled()?;
    entry.suite = options.dist.clone().unwrap_or(entry.suite);
    entry.uri = options.uri.clone().unwrap_or(entry.uri);
    if let Some(components) = &options.comps {
        entry.components.clone_from(&components.0);
    }
    for (name, values) in [
        ("arch", &options.architectures),
        ("signed-by", &options.signedby),
    ] {
        if !values.0.is_empty() {
            entry.set_option(name, &values.0.join(","));
        }
    }
    if let Some(comments) = &options.comments {
        entry.comment = comments.join(" ");
    }
    AptEntry::named(&entry.to_string())
}

/// How the sources must change to have one entry as wanted.
pub struct AptPlan {
    pub changes: Map,
    wanted: AptEntry,
    edits: FileEdits,
    keyring: Option<PathBuf>,
}

impl AptPlan {
    pub fn of(host: &dyn SourceHost, name: &str, options: &RepositoryOptions) -> Result<Self> {
        let mut wanted = wanted_entry(name, options)?;
        let chosen = options.file.clone().unwrap_or(MAIN_LIST.into());
        ensure!(
            is_read_by_apt(&chosen),
            "apt would not read {}: it takes {MAIN_LIST}, and the .list and .sources files of {PARTS} \
             whose names have only letters, digits and _-.:",
            chosen.display()
        );
        ensure!(
            !options.clean_file || options.file.is_some(),
            "'clean_file' needs 'file'"
        );
        let mut before = source_files()?;
        if before.iter().all(|file| file.path != chosen) {
            before.push(SourcesFile::read(chosen.clone())?);
        }
        let entries = before
            .iter()
            .flat_map(|file| file.entries().into_iter().map(|entry| (&file.path, entry)));
        // A live entry matters more than one that is commented out.
        let found = entries
            .filter(|(_, entry)| entry.overlaps(&wanted))
            .min_by_key(|(path, entry)| (entry.disabled, **path != chosen));
        let (home, current) = found.map_or((&chosen, None), |(path, entry)| (path, Some(entry)));
        let names_its_key = wanted.option("signed-by").is_some();
        if !names_its_key && !options.key.is_given() {
            keep_key(&mut wanted, current.as_ref(), &before);
        }
        let mut changes = map! { "repo" => name.trim() };
        if let Some(current) = &current {
            keep_unnamed_parts(&mut wanted, current);
            changes = differences(&current.settings(), &wanted.settings());
        }

        let (mut after, mut unplaced, mut others) = (before.clone(), current.clone(), Vec::new());
        for file in &mut after {
            let (path, mut has_changed_another) = (file.path.clone(), false);
            file.edit(|entry| {
                if path == *home && unplaced.take_if(|current| current == entry).is_some() {
                    let rest = entry
                        .without(&wanted)
                        .filter(|_| wanted.disabled && !entry.disabled);
                    return rest.into_iter().chain([wanted.clone()]).collect();
                }
                let new = beside(entry, &wanted, names_its_key, options.consolidate);
                has_changed_another |= new != [entry.clone()];
                new
            });
            others.extend(has_changed_another.then(|| path.display().to_string()));
            if path != *home {
                continue;
            }
            ensure!(
                file.can_hold(&wanted),
                "{} cannot hold an option of '{wanted}'",
                path.display()
            );
            if current.is_none() {
                file.add(&wanted);
            }
            let is_another = |entry: AptEntry| entry.canonical() != wanted.canonical();
            if options.clean_file && path == chosen {
                if live_entries(std::slice::from_ref(file)).any(is_another) {
                    changes.insert("repo", name.trim());
                }
                file.edit(|entry| {
                    Vec::from_iter((!is_another(entry.clone())).then(|| entry.clone()))
                });
            }
        }
        if !others.is_empty() {
            changes.insert("other_entries_in", others);
        }
        let has_siblings = live_entries(&after)
            .filter(|it| it.shares_release_with(&wanted))
            .count()
            > 1;
        if !changes.is_empty() || has_siblings {
            check_readable(&before, &after, &wanted)?;
        }
        let keyring = options.key.destination(&wanted)?;
        if let Some(keyring) = keyring.as_ref().filter(|_| changes.is_empty())
            && !options.key.is_in(host, keyring)?
        {
            changes.insert("key", keyring.display().to_string());
        }
        let edits = edits_between(&before, &after);
        Ok(Self {
            changes,
            wanted,
            edits,
            keyring,
        })
    }

    /// Whether apt's `complaint` is about this repository.
    pub fn is_blamed_in(&self, complaint: &str) -> bool {
        is_blamed_in(&self.wanted, complaint)
    }

    /// Returns the edits that take it back.
    pub fn apply(
        &mut self,
        permit: Permit,
        host: &dyn SourceHost,
        options: &RepositoryOptions,
    ) -> Result<FileEdits> {
        let mut edits = std::mem::take(&mut self.edits);
        if let Some(keyring) = self.keyring.take() {
            let key = options.key.fetch(host, &keyring)?;
            edits.0.insert(0, (keyring, Some(key)));
        }
        edits.apply(permit)
    }
}

/// A state that names no key keeps the one in use. Without it apt would trust every key that it has.
fn keep_key(wanted: &mut AptEntry, current: Option<&AptEntry>, files: &[SourcesFile]) {
    let sibling = live_entries(files).find(|entry| entry.shares_release_with(wanted));
    let of_sibling = sibling.as_ref().and_then(|entry| entry.option("signed-by"));
    let own = current.and_then(|entry| entry.option("signed-by"));
    if let Some(key) = own.or(of_sibling.filter(|key| *key != EMBEDDED_KEY)) {
        wanted.set_option("signed-by", key);
    }
}

fn keep_unnamed_parts(wanted: &mut AptEntry, current: &AptEntry) {
    if wanted.comment.is_empty() {
        wanted.comment.clone_from(&current.comment);
    }
    if wanted.disabled
        && wanted
            .options
            .iter()
            .all(|option| current.options.contains(option))
    {
        wanted.options.clone_from(&current.options);
    }
    if wanted.canonical() == current.canonical() {
        *wanted = current.clone();
    }
}

/// What becomes of another entry, so that it neither undoes nor contradicts the wanted one.
fn beside(
    entry: &AptEntry,
    wanted: &AptEntry,
    names_its_key: bool,
    consolidates: bool,
) -> Vec<AptEntry> {
    let mut kept = Some(entry.clone());
    if entry.disabled {
        return Vec::from_iter(kept);
    }
    if entry.overlaps(wanted) && wanted.disabled {
        let mut off = entry.clone();
        off.disabled = true;
        off.components
            .retain(|it| wanted.components.is_empty() || wanted.components.contains(it));
        return entry.without(wanted).into_iter().chain([off]).collect();
    }
    if entry.overlaps(wanted)
        && (consolidates || entry.canonical().options != wanted.canonical().options)
    {
        kept = entry.without(wanted);
    }
    if let (Some(kept), Some(key)) = (&mut kept, wanted.option("signed-by"))
        && names_its_key
        && !wanted.disabled
        && kept.shares_release_with(wanted)
        && kept.option("signed-by") != Some(key)
    {
        kept.set_option("signed-by", key);
    }
    Vec::from_iter(kept)
}

/// The edits that take the repository out of every file, and its key from the trusted ones.
pub fn without(name: &str, keys: &[AptKeyId]) -> Result<FileEdits> {
    let before = source_files()?;
    let mut after = before.clone();
    if let Some(archive) = PersonalArchive::named(name)? {
        for file in &mut after {
            file.edit(|entry| Vec::from_iter((!archive.is(entry)).then(|| entry.clone())));
        }
    } else {
        let unwanted = AptEntry::named(name)?;
        for file in &mut after {
            file.edit(|entry| match entry.overlaps(&unwanted) {
                true => Vec::from_iter(entry.without(&unwanted)),
                false => vec![entry.clone()],
            });
        }
    }
    let mut edits = edits_between(&before, &after);
    let keyrings = keys.iter().flat_map(apt_keys::trusted_files_of);
    edits.0.extend(keyrings.map(|keyring| (keyring, None)));
    Ok(edits)
}
