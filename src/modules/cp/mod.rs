//! `cp.*`: reading the state roots from a template or the command line.

mod copy;

use std::collections::BTreeSet;

use anyhow::{Context, Result};

use crate::data::{Args, Map, Value};
use crate::engine::{Function, Params, Session};
use crate::map;
use crate::render::Environment;
use crate::system::checksum::Algorithm;
use crate::tree::{Entry, EntryKind, sls};

const ONE: &str = "path, saltenv=";
const LISTING: &str = "saltenv=, prefix=";

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    Function::controller("cp.envs", "", "The environments.", |session, _| Ok(BTreeSet::from_iter(session.files().environments()).into_iter().collect())),
    Function::controller("cp.list_states", "saltenv=", "The names of an environment's SLS.", |session, params| Ok(sls::matching(session.files(), &saltenv(session, params)?, "*")?.into())),
    Function::controller("cp.list_master", LISTING, "An environment's files.", |session, params| list(session, params, EntryKind::File)),
    Function::controller("cp.list_master_dirs", LISTING, "Its directories.", |session, params| list(session, params, EntryKind::Directory)),
    Function::controller("cp.list_master_symlinks", LISTING, "Its links, with their targets.", list_links),
    Function::controller("cp.get_file_str", ONE, "A file's text; false if there is no such file.", get_file_str),
    Function::controller("cp.hash_file", ONE, "A file's hash, of the configured `hash_type`.", hash_file),
    Function::controller("cp.stat_file", "path, saltenv=, octal=", "A file's mode.", stat_file),
    Function::controller("cp.get_file", "path, dest, saltenv=, makedirs=, template=, gzip=", "Copies a `salt://` file to the host.", copy::get_file),
    Function::controller("cp.get_dir", "path, dest, saltenv=, template=, gzip=", "Copies a `salt://` directory into `dest`.", copy::get_dir),
    Function::controller("cp.get_template", "path, dest, template=, saltenv=, makedirs=, **kwargs", "Renders a file onto the host.", copy::get_template),
    Function::controller("cp.get_url", "path, dest=, saltenv=, makedirs=, source_hash=", "Copies any URL to the host; with `dest=None`, returns its text.", copy::get_url),
    Function::controller("cp.cache_file", "path, saltenv=, source_hash=, verify_ssl=", "Copies a file to the host's cache, and returns its path there.", copy::cache_file),
    Function::controller("cp.cache_files", "paths, saltenv=", "The same for several files.", copy::cache_files),
    Function::controller("cp.cache_dir", "path, saltenv=", "The same for every file below a directory.", copy::cache_dir),
    Function::host("cp.is_cached", ONE, "A file's path in the host's cache, or empty text.", copy::is_cached),
    Function::host("cp.receive", "source, dest=, makedirs=, source_hash=, verify_ssl=, template=, context=", "The host's half of the functions that copy.", copy::receive),
];

/// By default, that of the SLS that is being rendered.
fn saltenv(session: &Session, params: &Params) -> Result<String> {
    let chosen = params.text("saltenv")?;
    let chosen = chosen.or_else(|| session.config().text("saltenv"));
    Ok(chosen.unwrap_or_else(|| session.saltenv()))
}

/// What a `salt://` URL names.
pub(super) struct InRoots {
    pub saltenv: String,
    pub path: String,
}

impl InRoots {
    /// `None` for any other kind of URL.
    fn parse(url: &str, default_saltenv: &str) -> Option<Self> {
        let rest = url.strip_prefix("salt://")?;
        let (path, saltenv) = rest.split_once("?saltenv=").unzip();
        Some(Self {
            saltenv: saltenv.unwrap_or(default_saltenv).to_owned(),
            path: path.unwrap_or(rest).trim_matches('/').to_owned(),
        })
    }

    /// Where no environment is named, what the current one lacks is looked for in `base`.
    pub fn of(session: &Session, params: &Params, url: &str) -> Result<Option<Self>> {
        let Some(own) = Self::parse(url, &saltenv(session, params)?) else {
            return Ok(None);
        };
        let is_named = params.get("saltenv").is_some() || session.config().flag("saltenv");
        if is_named || session.files().stat(&own.saltenv, &own.path)?.is_some() {
            return Ok(Some(own));
        }
        Ok(Self::parse(url, "base"))
    }

    fn required(session: &Session, params: &Params, url: &str) -> Result<Self> {
        Self::of(session, params, url)?.with_context(|| format!("'{url}' is no salt:// URL"))
    }

    fn file(&self, session: &Session) -> Result<Option<Entry>> {
        let entry = session.files().stat(&self.saltenv, &self.path)?;
        Ok(entry.filter(|entry| entry.kind == EntryKind::File))
    }

    fn url_of(&self, path: &str) -> String {
        format!("salt://{path}?saltenv={}", self.saltenv)
    }
}

/// Only the directory that the prefix lies in is walked.
fn entries(session: &Session, params: &Params) -> Result<Vec<Entry>> {
    let prefix = params.text("prefix")?.unwrap_or_default();
    let prefix = prefix.trim_matches('/');
    let (directory, _) = prefix.rsplit_once('/').unwrap_or_default();
    let saltenv = saltenv(session, params)?;
    let mut entries = session.files().list(&saltenv, directory)?;
    entries.retain(|entry| entry.path.starts_with(prefix));
    Ok(entries)
}

fn list(session: &Session, params: &Params, kind: EntryKind) -> Result<Value> {
    let mut entries = entries(session, params)?;
    entries.retain(|entry| entry.kind == kind);
    Ok(entries.into_iter().map(|entry| entry.path).collect())
}

fn list_links(session: &Session, params: &Params) -> Result<Value> {
    let with_target = |entry: Entry| Some((entry.path, entry.link_target?));
    let links = entries(session, params)?.into_iter();
    Ok(Map::from_iter(links.filter_map(with_target)).into())
}

fn get_file_str(session: &Session, params: &Params) -> Result<Value> {
    let url = params.required_text("path")?;
    let Some(InRoots { saltenv, path }) = InRoots::of(session, params, &url)? else {
        if !url.contains("://") && !is_file_on_host(session, &url)? {
            return Ok(false.into());
        }
        return session.call("cp.receive", Args::new().with(url));
    };
    match session.files().read(&saltenv, &path)? {
        Some(bytes) => text_of(&url, bytes),
        None => Ok(false.into()),
    }
}

fn text_of(url: &str, bytes: Vec<u8>) -> Result<Value> {
    let text = String::from_utf8(bytes).with_context(|| format!("{url} is not UTF-8"))?;
    Ok(crate::data::text::unix_newlines(&text).into_owned().into())
}

fn is_file_on_host(session: &Session, path: &str) -> Result<bool> {
    let exists = session.call("file.file_exists", Args::new().with(path))?;
    Ok(exists.is_true())
}

fn hash_file(session: &Session, params: &Params) -> Result<Value> {
    let url = params.required_text("path")?;
    let hash_type = session.config().text("hash_type").unwrap_or_default();
    let hash = match InRoots::of(session, params, &url)? {
        Some(found) if found.file(session)?.is_none() => return Ok("".into()),
        Some(InRoots { saltenv, path }) => {
            let mut hasher = Algorithm::named(&hash_type)?.hasher();
            session.files().copy_to(&saltenv, &path, &mut hasher)?;
            hasher.finish().hex().into()
        }
        None if !is_file_on_host(session, &url)? => return Ok(Map::new().into()),
        None => session.call("file.get_hash", Args::new().with(url).with(&hash_type))?,
    };
    Ok(map! { "hsum" => hash, "hash_type" => hash_type }.into())
}

fn stat_file(session: &Session, params: &Params) -> Result<Value> {
    let url = params.required_text("path")?;
    let mode = match InRoots::of(session, params, &url)? {
        Some(found) => found.file(session)?.map(|entry| entry.mode),
        None if !is_file_on_host(session, &url)? => None,
        None => {
            let octal = session.call("file.get_mode", Args::new().with(url))?;
            Some(u32::from_str_radix(&octal.to_string(), 8)?)
        }
    };
    Ok(match mode {
        Some(mode) if params.flag("octal", true) => format!("{mode:04o}").into(),
        mode => mode.map(|mode| mode | libc::S_IFREG).into(),
    })
}
