//! `cp.*`: reading the state roots from a template or the command line.

mod copy;

use std::collections::BTreeSet;

use anyhow::{Context, Result};

use self::copy::Receiving;
use crate::data::arguments::{CommaList, Given, Ignored, Keywords};
use crate::data::{Args, Map, Value};
use crate::engine::{Function, Session};
use crate::render::Environment;
use crate::system::checksum::Algorithm;
use crate::system::source::{Templating, place_in_cache};
use crate::tree::{EntryKind, RootEntry, sls};
use crate::{arguments, function, map};

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    function!(Controller, "cp.envs", "The environments.", (), |session| Ok(BTreeSet::from_iter(session.files().environments()).into_iter().collect())),
    function!(Controller, "cp.list_states", "The names of an environment's SLS.", (saltenv: Option<String>), |session| {
        Ok(sls::matching(session.files(), &chosen_saltenv(session, saltenv.as_deref()), "*")?.into())
    }),
    function!(Controller, "cp.list_master", "An environment's files.", (part: RootsPart), |session| part.list(session, EntryKind::File)),
    function!(Controller, "cp.list_master_dirs", "Its directories.", (part: RootsPart), |session| part.list(session, EntryKind::Directory)),
    function!(Controller, "cp.list_master_symlinks", "Its links, with their targets.", (part: RootsPart), |session| {
        let links = part.entries(session)?.into_iter().filter(|entry| !entry.leaves_root);
        let links = links.filter_map(|entry| Some((entry.path, entry.link_target?)));
        Ok(Map::from_iter(links).into())
    }),
    function!(Controller, "cp.get_file_str", "A file's text; false if there is no such file.", (file: NamedFile), |session| get_file_str(session, file)),
    function!(Controller, "cp.hash_file", "A file's hash, of the configured `hash_type`.", (file: NamedFile), |session| hash_file(session, file)),
    function!(Controller, "cp.stat_file", "A file's mode.", (file: NamedFile, octal: bool = true), |session| stat_file(session, file, octal)),
    function!(Controller, "cp.get_file", "Copies a `salt://` file to the host.",
        (path: String, dest: String, saltenv: Option<String>, makedirs: bool = false, template: Option<String>, _gzip: Ignored), |session| {
        let (file, dest) = copy::rendered_names(session, NamedFile { path, saltenv }, dest, template)?;
        match file.required(session)?.file(session)? {
            Some(_) => copy::send(session, &file, dest.into(), map! { "makedirs" => makedirs }),
            None => Ok("".into()),
        }
    }),
    function!(Controller, "cp.get_dir", "Copies a `salt://` directory into `dest`.",
        (path: String, dest: String, saltenv: Option<String>, template: Option<String>, _gzip: Ignored), |session| {
        let (directory, dest) = copy::rendered_names(session, NamedFile { path, saltenv }, dest, template)?;
        copy::get_dir(session, &directory.required(session)?, &dest)
    }),
    function!(Controller, "cp.get_template", "Renders a file onto the host.",
        (path: String, dest: String, template: String = "jinja", saltenv: Option<String>, makedirs: bool = false, kwargs: Keywords), |session| {
        anyhow::ensure!(dest != copy::CACHE, "'dest' must name a file");
        let mut context = kwargs.0;
        context.extend(saltenv.as_ref().map(|saltenv| ("saltenv", saltenv)));
        let more = map! { "makedirs" => makedirs, "template" => template, "context" => context };
        let copy = copy::send(session, &NamedFile { path, saltenv }, dest.into(), more)?;
        Ok(if copy.is_true() { copy } else { "".into() })
    }),
    function!(Controller, "cp.get_url", "Copies any URL to the host; with `dest=None`, returns its text.",
        (path: String, dest: Given, saltenv: Option<String>, makedirs: bool = false, source_hash: Option<String>), |session| {
        let more = map! { "makedirs" => makedirs, "source_hash" => source_hash };
        copy::send(session, &NamedFile { path, saltenv }, dest.0.unwrap_or(copy::CACHE.into()), more)
    }),
    function!(Controller, "cp.cache_file", "Copies a file to the host's cache, and returns its path there.",
        (file: NamedFile, source_hash: Option<String>, verify_ssl: Option<bool>, _use_etag: Ignored), |session| {
        copy::send(session, &file, copy::CACHE.into(), map! { "source_hash" => source_hash, "verify_ssl" => verify_ssl })
    }),
    function!(Controller, "cp.cache_files", "The same for several files.", (paths: CommaList, saltenv: Option<String>), |session| {
        let cache = |path| copy::send(session, &NamedFile { path, saltenv: saltenv.clone() }, copy::CACHE.into(), Map::new());
        Ok(paths.0.into_iter().map(cache).collect::<Result<Vec<_>>>()?.into())
    }),
    function!(Controller, "cp.cache_dir", "The same for every file below a directory.", (directory: NamedFile), |session| {
        copy::cache_dir(session, &directory.required(session)?)
    }),
    function!(Host, "cp.is_cached", "A file's path in the host's cache, or empty text.", (path: String, saltenv: String = "base"), |machine| {
        let copy = Some(place_in_cache(machine, &path, &saltenv)?).filter(|copy| copy.exists());
        Ok((*copy.unwrap_or_default().to_string_lossy()).into())
    }),
    function!(Host, "cp.receive", "The host's half of the functions that copy.", (asked: Receiving, templating: Templating), |machine| {
        copy::receive(machine, asked, templating.is_asked_for())
    }).reading_sources(),
];

arguments! {
    struct NamedFile {
        path: String,
        saltenv: Option<String>,
    }
}

impl NamedFile {
    fn in_roots(&self, session: &Session) -> Result<Option<InRoots>> {
        InRoots::of(session, self.saltenv.as_deref(), &self.path)
    }

    fn required(&self, session: &Session) -> Result<InRoots> {
        self.in_roots(session)?
            .with_context(|| format!("'{}' is no salt:// URL", self.path))
    }
}

/// By default, that of the SLS that is being rendered.
fn chosen_saltenv(session: &Session, given: Option<&str>) -> String {
    let chosen = given
        .map(str::to_owned)
        .or_else(|| session.config().text("saltenv"));
    chosen.unwrap_or_else(|| session.saltenv())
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
        let rest = rest.strip_prefix('|').unwrap_or(rest);
        let (path, saltenv) = rest.split_once("?saltenv=").unzip();
        Some(Self {
            saltenv: saltenv.unwrap_or(default_saltenv).to_owned(),
            path: path.unwrap_or(rest).trim_matches('/').to_owned(),
        })
    }

    /// Where no environment is named, what the current one lacks is looked for in `base`.
    pub fn of(session: &Session, saltenv: Option<&str>, url: &str) -> Result<Option<Self>> {
        let Some(own) = Self::parse(url, &chosen_saltenv(session, saltenv)) else {
            return Ok(None);
        };
        let is_named = saltenv.is_some() || session.config().flag("saltenv");
        if is_named || session.files().stat(&own.saltenv, &own.path)?.is_some() {
            return Ok(Some(own));
        }
        Ok(Self::parse(url, "base"))
    }

    fn file(&self, session: &Session) -> Result<Option<RootEntry>> {
        let entry = session.files().stat(&self.saltenv, &self.path)?;
        Ok(entry.filter(|entry| entry.kind == EntryKind::File))
    }

    fn url_of(&self, path: &str) -> String {
        format!("salt://{path}?saltenv={}", self.saltenv)
    }
}

arguments! {
    struct RootsPart {
        saltenv: Option<String>,
        prefix: String = "",
    }
}

impl RootsPart {
    /// Only the directory that the prefix lies in is walked.
    fn entries(&self, session: &Session) -> Result<Vec<RootEntry>> {
        let prefix = self.prefix.trim_matches('/');
        let (directory, _) = prefix.rsplit_once('/').unwrap_or_default();
        let mut entries = session
            .files()
            .list(&chosen_saltenv(session, self.saltenv.as_deref()), directory)?;
        entries.retain(|entry| entry.path.starts_with(prefix));
        Ok(entries)
    }

    fn list(&self, session: &Session, kind: EntryKind) -> Result<Value> {
        let entries = self.entries(session)?.into_iter();
        Ok(entries
            .filter(|entry| entry.kind == kind)
            .map(|entry| entry.path)
            .collect())
    }
}

fn get_file_str(session: &Session, file: NamedFile) -> Result<Value> {
    let url = &file.path;
    let Some(InRoots { saltenv, path }) = file.in_roots(session)? else {
        if !url.contains("://") && !is_file_on_host(session, url)? {
            return Ok(false.into());
        }
        return session.call("cp.receive", Args::new().with(url));
    };
    match session.files().read(&saltenv, &path)? {
        Some(bytes) => text_of(url, bytes),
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

fn hash_file(session: &Session, file: NamedFile) -> Result<Value> {
    let url = &file.path;
    let hash_type = session.config().text("hash_type").unwrap_or_default();
    let hash = match file.in_roots(session)? {
        Some(found) if found.file(session)?.is_none() => return Ok("".into()),
        Some(InRoots { saltenv, path }) => {
            let mut hasher = Algorithm::named(&hash_type)?.hasher();
            session.files().copy_to(&saltenv, &path, &mut hasher)?;
            hasher.finish().hex().into()
        }
        None if !is_file_on_host(session, url)? => return Ok(Map::new().into()),
        None => session.call("file.get_hash", Args::new().with(url).with(&hash_type))?,
    };
    Ok(map! { "hsum" => hash, "hash_type" => hash_type }.into())
}

fn stat_file(session: &Session, file: NamedFile, is_octal: bool) -> Result<Value> {
    let url = &file.path;
    let mode = match file.in_roots(session)? {
        Some(found) => found.file(session)?.map(|entry| entry.mode),
        None if !is_file_on_host(session, url)? => None,
        None => {
            let octal = session.call("file.get_mode", Args::new().with(url))?;
            Some(u32::from_str_radix(&octal.to_string(), 8)?)
        }
    };
    Ok(match mode {
        Some(mode) if is_octal => format!("{mode:04o}").into(),
        mode => mode.map(|mode| mode | libc::S_IFREG).into(),
    })
}
