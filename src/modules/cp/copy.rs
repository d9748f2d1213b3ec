//! The `cp.*` functions that put files on the host. The controller picks each file, and the host
//! is offered that one alone.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::{InRoots, NamedFile, text_of};
use crate::arguments;
use crate::data::{Args, Map, Value};
use crate::engine::{Machine, Session};
use crate::render::{self, Environment};
use crate::system::atomic::{Overrides, Replacement};
use crate::system::source::{Fetching, FileSource, place_in_cache};
use crate::system::{disk, paths, scratch};
use crate::tree::EntryKind;

/// The `dest` that stands for the host's cache.
pub const CACHE: &str = "";

/// `template=` makes templates of `path` and `dest` themselves.
pub(super) fn rendered_names(
    session: &Session,
    file: NamedFile,
    dest: String,
    template: Option<String>,
) -> Result<(NamedFile, String)> {
    let Some(language) = template else {
        return Ok((file, dest));
    };
    ensure!(
        language == "jinja",
        "the template engine '{language}' is not supported"
    );
    let saltenv = &super::chosen_saltenv(session, file.saltenv.as_deref());
    let rendered = |origin, name: &str| {
        let source = render::TemplateFile {
            saltenv,
            path: "",
            origin,
            sls: None,
            bytes: name.as_bytes(),
        };
        render::render_text(session, &source, &Map::new())
    };
    let path = rendered("path", &file.path)?;
    Ok((NamedFile { path, ..file }, rendered("dest", &dest)?))
}

/// Returns the copy's path, or false. `more` holds further arguments of `cp.receive`.
pub(super) fn send(session: &Session, file: &NamedFile, dest: Value, more: Map) -> Result<Value> {
    let url = file
        .in_roots(session)?
        .map_or_else(|| file.path.clone(), |found| found.url_of(&found.path));
    let mut args = Args::new().with(url).with(dest);
    args.keyword.extend(more);
    session.call("cp.receive", args)
}

pub(super) fn get_dir(session: &Session, directory: &InRoots, dest: &str) -> Result<Value> {
    let plain = paths::normalize(Path::new(&directory.path));
    let entries = session.files().list(&directory.saltenv, &directory.path)?;
    let mut copies = Vec::new();
    for entry in &entries {
        let relative = Path::new(&entry.path).strip_prefix(paths::parent(&plain))?;
        let copy = format!("{dest}/{}", relative.display());
        let below = format!("{}/", entry.path);
        if entry.kind == EntryKind::File {
            let args = Args::new().with(directory.url_of(&entry.path)).with(copy);
            copies.push(session.call("cp.receive", args.with(true))?);
        } else if entry.kind == EntryKind::Directory
            && !entries.iter().any(|other| other.path.starts_with(&below))
        {
            session.call("file.mkdir", Args::new().with(&copy))?;
            copies.push(copy.into());
        }
    }
    Ok(copies.into())
}

pub(super) fn cache_dir(session: &Session, directory: &InRoots) -> Result<Value> {
    let mut copies = Vec::new();
    for entry in session.files().list(&directory.saltenv, &directory.path)? {
        if entry.kind == EntryKind::File {
            let args = Args::new().with(directory.url_of(&entry.path)).with(CACHE);
            copies.push(session.call("cp.receive", args)?);
        }
    }
    Ok(copies.into())
}

arguments! {
    pub struct Receiving {
        source: String,
        dest: Option<String>,
        makedirs: bool = false,
        source_hash: Option<String>,
        verify_ssl: Option<bool>,
    }
}

/// With no `dest`, returns the text itself.
pub fn receive(machine: &Machine, asked: Receiving, is_template: bool) -> Result<Value> {
    let (url, fetching) = (
        &asked.source,
        Fetching {
            verify_ssl: asked.verify_ssl,
            ..Fetching::default()
        },
    );
    let source = FileSource::new(machine, url)?
        .fetching(&fetching)
        .with_hash(asked.source_hash);
    if source.is_in_the_roots() && source.find()?.is_none() {
        return Ok(false.into());
    }
    source.require("base")?;
    let demanded = match source.has_hash() {
        true => source.demanded_checksum(None)?,
        false => None,
    };
    let Some(dest) = asked.dest else {
        return text_of(&source.shown, source.read(demanded.as_ref())?);
    };
    if let Some(path) = source.local_path().filter(|_| !is_template) {
        // As in Salt, a file of the host's own stays where it is.
        return Ok((*path.to_string_lossy()).into());
    }

    let is_for_cache = dest == CACHE;
    let copy = match Path::new(&dest) {
        _ if is_for_cache => place_in_cache(machine, url, "base")?,
        directory if directory.is_dir() || dest.ends_with('/') => {
            directory.join(source.file_name().split('?').next().unwrap_or_default())
        }
        file => file.to_owned(),
    };
    if !(is_for_cache || asked.makedirs || paths::parent(&copy).is_dir()) {
        return Ok(false.into());
    }
    // A template that is being rendered for a dry run goes on to read what it has cached.
    let Some(permit) = machine
        .permit()
        .or(is_for_cache.then(scratch::permit_for_own_files))
    else {
        machine.hold(&format!("The copy to {}", copy.display()));
        return Ok((*copy.to_string_lossy()).into());
    };
    let write = || -> Result<()> {
        let mut replacement = Replacement::begin(&disk::resolve(&copy)?)?;
        if is_template {
            replacement.write_all(source.render(&Map::new(), None)?.as_bytes())?;
        } else {
            source.copy_to(&mut replacement, demanded.as_ref())?;
        }
        let access = if is_for_cache { 0o700 } else { 0o777 };
        disk::create_dir_all(permit, paths::parent(&copy), access)?;
        let mode = if is_template { 0o600 } else { access & 0o666 };
        Ok(replacement.commit(permit, Overrides::default(), paths::masked(mode))?)
    };
    write().with_context(|| format!("cannot copy {} to {}", source.shown, copy.display()))?;
    Ok((*copy.to_string_lossy()).into())
}
