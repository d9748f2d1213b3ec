//! Filters about paths and files.
//!
//! As with salt-ssh, these look at the machine that renders, which for a qube is its management
//! disposable. Functions such as `salt['file.file_exists']` ask the qube itself.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::Context;
use nix::unistd::{User, geteuid};
use walkdir::WalkDir;

use crate::data::python::normalize_path;
use crate::data::text::looks_binary;
use crate::render::jinja::builtin::Builtin;
use crate::render::jinja::python::{List, ListKind};
use crate::system::checksum::Algorithm;
use crate::system::process::which;

pub const FILTERS: &[Builtin] = &[
    Builtin("path_join", "first *parts use_posixpath=", |call| {
        let mut path = normalize_path(call.text()?);
        for part in &call.extra.positional {
            let separator = if path.ends_with('/') { "" } else { "/" };
            path.extend([
                separator,
                normalize_path(call.as_text(part)?).trim_start_matches('/'),
            ]);
        }
        Ok(normalize_path(&path).into())
    }),
    Builtin("is_text_file", "path", |call| {
        Ok(head(call.text()?, 512)
            .is_some_and(|head| !looks_binary(&head))
            .into())
    }),
    Builtin("is_bin_file", "path", |call| {
        Ok(head(call.text()?, 2048)
            .is_some_and(|head| looks_binary(&head))
            .into())
    }),
    Builtin("is_empty", "filename", |call| {
        Ok(std::fs::metadata(call.text()?)
            .is_ok_and(|file| file.len() == 0)
            .into())
    }),
    Builtin("list_files", "directory", |call| {
        let below = WalkDir::new(call.text()?)
            .min_depth(1)
            .follow_links(true)
            .sort_by_file_name();
        let paths = below
            .into_iter()
            .flatten()
            .map(|entry| entry.path().display().to_string());
        List::collect(
            ListKind::List,
            std::iter::once(call.text()?.to_owned()).chain(paths),
        )
    }),
    Builtin("file_hashsum", "path form=", |call| {
        let (path, algorithm) = (
            Path::new(call.text()?),
            Algorithm::named(call.text_or("form", "sha256")?)?,
        );
        anyhow::ensure!(path.is_file(), "{} is not a file", path.display());
        let checksum = algorithm
            .of_file(path)
            .with_context(|| format!("cannot read {}", path.display()))?;
        Ok(hex::encode(checksum.digest).into())
    }),
    Builtin("which", "exe", |call| {
        Ok(which(call.text()?)
            .map(|path| path.display().to_string())
            .into())
    }),
    Builtin("get_uid", "user", |call| match call.get("user") {
        Some(_) => Ok(User::from_name(call.text()?)?
            .map(|user| user.uid.as_raw())
            .into()),
        None => Ok(geteuid().as_raw().into()),
    }),
];

/// The first bytes of a regular file; opening anything else might never return.
fn head(path: &str, length: u64) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    let file = Path::new(path).is_file().then(|| File::open(path).ok())??;
    file.take(length).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}
