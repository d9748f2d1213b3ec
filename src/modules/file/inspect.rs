//! The `file.*` functions that tell of a path without opening it.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use nix::unistd::AccessFlags;

use super::read::checksum;
use crate::data::Value;
use crate::data::arguments::Rest;
use crate::data::python::normalize_path;
use crate::engine::Function;
use crate::system::checksum::Algorithm;
use crate::system::disk::{self, LastLink, glimpse};
use crate::system::files::find::type_of;
use crate::system::files::mode::{FileMode, mode_of, show_mode};
use crate::system::files::permissions::{Account, group_name, user_name};
use crate::system::files::{HomePath, shown};
use crate::system::{glob, paths};
use crate::{arguments, function, map};

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    function!(Host, "file.file_exists", "Whether a path is a file.", (path: HomePath), |_| Ok(glimpse(&path, LastLink::Follow)?.is_some_and(|found| found.is_file()).into())),
    function!(Host, "file.directory_exists", "Whether a path is a directory.", (path: HomePath), |_| Ok(glimpse(&path, LastLink::Follow)?.is_some_and(|found| found.is_dir()).into())),
    function!(Host, "file.is_link", "Whether a path is a symbolic link.", (path: HomePath), |_| Ok(glimpse(&path, LastLink::Keep)?.is_some_and(|found| found.is_symlink()).into())),
    function!(Host, "file.is_hardlink", "Whether a file has another name.", (path: HomePath), |_| {
        Ok(glimpse(&path, LastLink::Keep)?.is_some_and(|found| found.nlink() > 1).into())
    }),
    function!(Host, "file.path_exists_glob", "Whether anything matches a shell pattern.", (path: HomePath), |_| {
        Ok(glob::expand(&path).iter().any(|found| glimpse(found, LastLink::Keep).is_ok()).into())
    }),
    function!(Host, "file.access", "Whether a path exists (f) or may be read (r), written (w) or run (x).", (path: HomePath, mode: String), |_| {
        let wanted = match mode.as_str() {
            "f" | "0" => AccessFlags::F_OK,
            "r" | "4" => AccessFlags::R_OK,
            "w" | "2" => AccessFlags::W_OK,
            "x" | "1" => AccessFlags::X_OK,
            _ => bail!("Invalid mode specified."),
        };
        let is_there = glimpse(path.absolute()?, LastLink::Follow)?.is_some();
        Ok((is_there && nix::unistd::access(path.absolute()?, wanted).is_ok()).into())
    }),
    function!(Host, "file.readlink", "What a symbolic link points to.", (path: HomePath, canonicalize: bool = false), |_| {
        if !path.is_absolute() {
            bail!("Path to link must be absolute: {}", path.display());
        }
        glimpse(&path, LastLink::Keep)?;
        let target = disk::read_link(&*path).ok().with_context(|| format!("A valid link was not specified: {}", path.display()))?;
        Ok(shown(&if canonicalize { real_path(&path)? } else { target }).into())
    }),
    function!(Host, "file.stats", "A path's type, owner, mode, size and times.", (path: HomePath, hash_type: Option<String>, follow_symlinks: bool = true), |_| {
        stats(InspectedFile { path, follow_symlinks }, hash_type)
    }),
    function!(Host, "file.lstat", "The fields of lstat(2).", (path: HomePath), |_| {
        let Some(found) = glimpse(path.absolute()?, LastLink::Keep)? else {
            return Ok(map! {}.into());
        };
        let [accessed, modified, changed] = times(&found);
        Ok(map! {
            "st_atime" => accessed, "st_ctime" => changed, "st_gid" => found.gid(), "st_mode" => found.mode(),
            "st_mtime" => modified, "st_nlink" => found.nlink(), "st_size" => found.len(), "st_uid" => found.uid(),
        }.into())
    }),
    function!(Host, "file.get_mode", "A path's mode.", (subject: InspectedFile), |_| Ok(show_mode(mode_of(&subject.metadata()?)).into())),
    function!(Host, "file.get_user", "The name of a path's owner.", (subject: InspectedFile), |_| Ok(user_name(subject.metadata()?.uid()))),
    function!(Host, "file.get_group", "The name of a path's group.", (subject: InspectedFile), |_| Ok(group_name(subject.metadata()?.gid()))),
    function!(Host, "file.get_uid", "The number of a path's owner.", (subject: InspectedFile), |_| Ok(subject.metadata()?.uid().into())),
    function!(Host, "file.get_gid", "The number of a path's group.", (subject: InspectedFile), |_| Ok(subject.metadata()?.gid().into())),
    function!(Host, "file.user_to_uid", "A user's number, or empty text.", (user: Value), |_| Ok(Account::user(&user).id.map_or("".into(), Value::from))),
    function!(Host, "file.group_to_gid", "A group's number, or empty text.", (group: Value), |_| Ok(Account::group(&group).id.map_or("".into(), Value::from))),
    function!(Host, "file.uid_to_user", "A user's name.", (uid: Value), |_| Ok(Account::user(&uid).id.map_or("".into(), user_name))),
    function!(Host, "file.gid_to_group", "A group's name.", (gid: Value), |_| Ok(Account::group(&gid).id.map_or("".into(), group_name))),
    function!(Anywhere, "file.basename", "The last part of a path.", (path: String), |_| Ok(path.rsplit('/').next().into())),
    function!(Anywhere, "file.dirname", "A path without its last part.", (path: String), |_| {
        let head = path.trim_end_matches(|letter| letter != '/');
        Ok(Some(head.trim_end_matches('/')).filter(|trimmed| !trimmed.is_empty()).unwrap_or(head).into())
    }),
    function!(Anywhere, "file.join", "The parts as one path.", (args: Rest), |_| Ok(shown(&PathBuf::from_iter(args.0.iter().map(Value::to_string))).into())),
    function!(Anywhere, "file.normpath", "A path without redundant parts.", (path: String), |_| Ok(normalize_path(&path).into())),
    function!(Anywhere, "file.normalize_mode", "A mode as four octal digits.", (mode: FileMode), |_| Ok(show_mode(mode.0).into())),
];

arguments! {
    struct InspectedFile {
        path: HomePath,
        follow_symlinks: bool = true,
    }
}

impl InspectedFile {
    fn metadata(&self) -> Result<Metadata> {
        let followed = self
            .follow_symlinks
            .then(|| glimpse(&self.path, LastLink::Follow));
        (followed.transpose()?.flatten())
            .or(glimpse(&self.path, LastLink::Keep)?)
            .with_context(|| format!("Path not found: {}", self.path.display()))
    }
}

/// Accessed, modified and changed, in seconds.
fn times(metadata: &Metadata) -> [f64; 3] {
    [
        (metadata.atime(), metadata.atime_nsec()),
        (metadata.mtime(), metadata.mtime_nsec()),
        (metadata.ctime(), metadata.ctime_nsec()),
    ]
    .map(|(seconds, nanoseconds)| seconds as f64 + nanoseconds as f64 * 1e-9)
}

fn stats(subject: InspectedFile, hash_type: Option<String>) -> Result<Value> {
    let (path, found) = (&*subject.path, subject.metadata()?);
    let [accessed, modified, changed] = times(&found);
    let mut stats = map! {
        "inode" => found.ino(), "uid" => found.uid(), "gid" => found.gid(),
        "group" => group_name(found.gid()), "user" => user_name(found.uid()),
        "atime" => accessed, "mtime" => modified, "ctime" => changed,
        "size" => found.len(), "mode" => show_mode(mode_of(&found)),
    };
    if let Some(name) = hash_type {
        stats.insert("sum", checksum(path, Algorithm::named(&name)?)?.hex());
    }
    stats.insert("type", type_of(&found).1);
    let target = if subject.follow_symlinks {
        real_path(path)?
    } else {
        std::path::absolute(path)?
    };
    stats.insert("target", shown(&paths::normalize(&target)));
    Ok(stats.into())
}

fn real_path(path: &Path) -> Result<PathBuf> {
    Ok(paths::normalize(&disk::real_path(path, LastLink::Follow)?))
}
