//! The `cp.*` functions that put files on the host. The controller picks each file, and the host
//! is offered that one alone.

use std::fs::DirBuilder;
use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::{InRoots, text_of};
use crate::data::{Args, Map, Value};
use crate::engine::{Machine, Params, Session};
use crate::modules::file::cache_directory;
use crate::modules::file::source::Source;
use crate::render::{self, Environment};
use crate::system::atomic::{Overrides, Replacement};
use crate::system::paths;
use crate::tree::EntryKind;

/// The `dest` that stands for the host's cache.
const CACHE: &str = "";

/// `path` or `dest`, which `template=` makes a template itself.
fn rendered_name(session: &Session, params: &Params, argument: &str) -> Result<String> {
    let name = params.required_text(argument)?;
    let Some(language) = params.text("template")? else {
        return Ok(name);
    };
    ensure!(
        language == "jinja",
        "the template engine '{language}' is not supported"
    );
    let source = render::Source {
        saltenv: &super::saltenv(session, params)?,
        path: "",
        origin: argument,
        sls: None,
        bytes: name.as_bytes(),
    };
    render::render_text(session, &source, &Map::new())
}

/// Returns the copy's path, or false. `more` holds further arguments of `cp.receive`.
fn send(session: &Session, params: &Params, url: &str, dest: Value, more: Map) -> Result<Value> {
    let found = InRoots::of(session, params, url)?;
    let url = found.map_or_else(|| url.to_owned(), |found| found.url_of(&found.path));
    let mut args = Args::new().with(url).with(dest);
    for name in ["makedirs", "source_hash", "verify_ssl"] {
        args.keyword
            .extend(params.get(name).map(|value| (name, value)));
    }
    args.keyword.extend(more);
    session.call("cp.receive", args)
}

pub fn get_file(session: &Session, params: &Params) -> Result<Value> {
    let url = rendered_name(session, params, "path")?;
    let dest = rendered_name(session, params, "dest")?;
    if InRoots::required(session, params, &url)?
        .file(session)?
        .is_none()
    {
        return Ok("".into());
    }
    send(session, params, &url, dest.into(), Map::new())
}

pub fn get_dir(session: &Session, params: &Params) -> Result<Value> {
    let directory = InRoots::required(session, params, &rendered_name(session, params, "path")?)?;
    let dest = rendered_name(session, params, "dest")?;
    let (parent, _) = directory.path.rsplit_once('/').unwrap_or_default();
    let entries = session.files().list(&directory.saltenv, &directory.path)?;
    let mut copies = Vec::new();
    for entry in &entries {
        let copy = format!(
            "{dest}/{}",
            entry.path[parent.len()..].trim_start_matches('/')
        );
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

pub fn get_template(session: &Session, params: &Params) -> Result<Value> {
    let mut context = params.named.clone();
    for own in ["path", "dest", "template", "makedirs"] {
        context.remove(own);
    }
    let language = params.text("template")?.unwrap_or("jinja".to_owned());
    let more = crate::map! { "template" => language, "context" => context };
    let (url, dest) = (params.required_text("path")?, params.required_text("dest")?);
    ensure!(dest != CACHE, "'dest' must name a file");
    let copy = send(session, params, &url, dest.into(), more)?;
    Ok(if copy.is_true() { copy } else { "".into() })
}

pub fn get_url(session: &Session, params: &Params) -> Result<Value> {
    let url = params.required_text("path")?;
    let dest = params.named.get("dest").cloned().unwrap_or(CACHE.into());
    send(session, params, &url, dest, Map::new())
}

pub fn cache_file(session: &Session, params: &Params) -> Result<Value> {
    let url = params.required_text("path")?;
    send(session, params, &url, CACHE.into(), Map::new())
}

pub fn cache_files(session: &Session, params: &Params) -> Result<Value> {
    let lists = params.texts("paths")?;
    let urls = lists.iter().flat_map(|list| list.split(','));
    let copies = urls.map(|url| send(session, params, url, CACHE.into(), Map::new()));
    Ok(copies.collect::<Result<Vec<_>>>()?.into())
}

pub fn cache_dir(session: &Session, params: &Params) -> Result<Value> {
    let directory = InRoots::required(session, params, &params.required_text("path")?)?;
    let mut copies = Vec::new();
    for entry in session.files().list(&directory.saltenv, &directory.path)? {
        if entry.kind == EntryKind::File {
            let args = Args::new().with(directory.url_of(&entry.path)).with(CACHE);
            copies.push(session.call("cp.receive", args)?);
        }
    }
    Ok(copies.into())
}

/// Where Salt would keep it.
fn place_in_cache(machine: &Machine, url: &str, saltenv: &str) -> Result<PathBuf> {
    let relative = match InRoots::parse(url, saltenv) {
        Some(InRoots { saltenv, path }) => format!("files/{saltenv}/{path}"),
        None => {
            let (_, address) = url.split_once("://").unwrap_or(("", url));
            let (server, path) = address.split_once('/').unwrap_or((address, ""));
            let server = server.rsplit('@').next().unwrap_or(server);
            let (server, path) = (server.replace(':', ""), path.replace('?', "-"));
            format!("extrn_files/{saltenv}/{server}/{path}")
        }
    };
    ensure!(
        relative.split('/').all(|part| part != ".."),
        "a URL with '..' cannot be cached"
    );
    Ok(cache_directory(machine).join(relative))
}

pub fn is_cached(machine: &Machine, params: &Params) -> Result<Value> {
    let saltenv = params.text("saltenv")?.unwrap_or("base".to_owned());
    let copy = place_in_cache(machine, &params.required_text("path")?, &saltenv)?;
    let copy = Some(copy).filter(|copy| copy.exists()).unwrap_or_default();
    Ok((*copy.to_string_lossy()).into())
}

/// With no `dest`, returns the text itself.
pub fn receive(machine: &Machine, params: &Params) -> Result<Value> {
    let url = params.required_text("source")?;
    let source = Source::new(machine, params, &url)?.with_hash(params.text("source_hash")?);
    if source.is_in_the_roots() && source.find()?.is_none() {
        return Ok(false.into());
    }
    source.require("base")?;
    let demanded = match source.has_hash() {
        true => source.demanded_checksum(None)?,
        false => None,
    };
    let Some(dest) = params.text("dest")? else {
        return text_of(&source.shown, source.read(demanded.as_ref())?);
    };
    let is_template = params.flag("template", false);
    if let Some(path) = source.local_path().filter(|_| !is_template) {
        // As in Salt, a file of the host's own stays where it is.
        return Ok((*path.to_string_lossy()).into());
    }

    let is_for_cache = dest == CACHE;
    let copy = match Path::new(&dest) {
        _ if is_for_cache => place_in_cache(machine, &url, "base")?,
        directory if directory.is_dir() || dest.ends_with('/') => {
            directory.join(source.file_name().split('?').next().unwrap_or_default())
        }
        file => file.to_owned(),
    };
    if !(is_for_cache || params.flag("makedirs", false) || paths::parent(&copy).is_dir()) {
        return Ok(false.into());
    }
    let write = || -> Result<()> {
        let mut replacement = Replacement::begin(&paths::resolve(&copy))?;
        if is_template {
            replacement.write_all(source.render(&Map::new(), None)?.as_bytes())?;
        } else {
            source.copy_to(&mut replacement, demanded.as_ref())?;
        }
        let access = if is_for_cache { 0o700 } else { 0o777 };
        let mut directories = DirBuilder::new();
        directories.recursive(true).mode(access);
        directories.create(paths::parent(&copy))?;
        let mode = if is_template { 0o600 } else { access & 0o666 };
        Ok(replacement.commit(
            crate::system::Permit::unconverted(),
            Overrides::default(),
            paths::masked(mode),
        )?)
    };
    write().with_context(|| format!("cannot copy {} to {}", source.shown, copy.display()))?;
    Ok((*copy.to_string_lossy()).into())
}
