//! The `file.*` functions that only read.

use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Context, Result, bail};
use nix::unistd::AccessFlags;

use super::document::{Document, read_whole};
use super::permissions::{Account, group_name, mode_of, parse_mode, show_mode, user_name};
use super::source::Source;
use super::{absolute_argument, edit, find, path_argument, text};
use crate::data::Value;
use crate::data::python::normalize_path;
use crate::data::regex::{Flags, Regex};
use crate::engine::{Function, Machine, Params};
use crate::map;
use crate::modules::cmd::invocation::{self, Line};
use crate::system::checksum::{Algorithm, Checksum};
use crate::system::{glob, paths};

const FOLLOWING: &str = "path, follow_symlinks=";

pub const FUNCTIONS: &[Function] = &[
    Function::host(
        "file.file_exists",
        "path",
        "Whether a path is a file.",
        |_, params| Ok(path_argument(params, "path")?.is_file().into()),
    ),
    Function::host(
        "file.directory_exists",
        "path",
        "Whether a path is a directory.",
        |_, params| Ok(path_argument(params, "path")?.is_dir().into()),
    ),
    Function::host(
        "file.is_link",
        "path",
        "Whether a path is a symbolic link.",
        |_, params| Ok(path_argument(params, "path")?.is_symlink().into()),
    ),
    Function::host(
        "file.path_exists_glob",
        "path",
        "Whether anything matches a shell pattern.",
        |_, params| Ok((!glob::expand(&path_argument(params, "path")?).is_empty()).into()),
    ),
    Function::host(
        "file.access",
        "path, mode",
        "Whether a path exists (f) or may be read (r), written (w) or run (x).",
        access,
    ),
    Function::host(
        "file.find",
        "path, *args, **kwargs",
        "Search a tree by name, type, owner, size, age or contents.",
        find::find,
    ),
    Function::host("file.read", "path, binary=", "A file's contents.", read),
    Function::host("file.readdir", "path", "The names in a directory.", readdir),
    Function::host(
        "file.readlink",
        "path, canonicalize=",
        "What a symbolic link points to.",
        readlink,
    ),
    Function::host(
        "file.stats",
        "path, hash_type=, follow_symlinks=",
        "A path's type, owner, mode, size and times.",
        stats,
    ),
    Function::host("file.lstat", "path", "The fields of lstat(2).", lstat),
    Function::host("file.get_mode", FOLLOWING, "A path's mode.", |_, params| {
        Ok(show_mode(mode_of(&metadata(params)?)).into())
    }),
    Function::host(
        "file.get_user",
        FOLLOWING,
        "The name of a path's owner.",
        |_, params| Ok(user_name(metadata(params)?.uid())),
    ),
    Function::host(
        "file.get_group",
        FOLLOWING,
        "The name of a path's group.",
        |_, params| Ok(group_name(metadata(params)?.gid())),
    ),
    Function::host(
        "file.get_uid",
        FOLLOWING,
        "The number of a path's owner.",
        |_, params| Ok(metadata(params)?.uid().into()),
    ),
    Function::host(
        "file.get_gid",
        FOLLOWING,
        "The number of a path's group.",
        |_, params| Ok(metadata(params)?.gid().into()),
    ),
    Function::host(
        "file.user_to_uid",
        "user",
        "A user's number, or empty text.",
        |_, params| {
            Ok(Account::user(params.required("user")?)
                .id
                .map_or("".into(), Value::from))
        },
    ),
    Function::host(
        "file.group_to_gid",
        "group",
        "A group's number, or empty text.",
        |_, params| {
            Ok(Account::group(params.required("group")?)
                .id
                .map_or("".into(), Value::from))
        },
    ),
    Function::host("file.uid_to_user", "uid", "A user's name.", |_, params| {
        Ok(Account::user(params.required("uid")?)
            .id
            .map_or("".into(), user_name))
    }),
    Function::host(
        "file.gid_to_group",
        "gid",
        "A group's name.",
        |_, params| {
            Ok(Account::group(params.required("gid")?)
                .id
                .map_or("".into(), group_name))
        },
    ),
    Function::host(
        "file.get_hash",
        "path, form=, chunk_size=",
        "A file's checksum; SHA-256 by default.",
        get_hash,
    ),
    Function::host(
        "file.get_sum",
        "path, form=",
        "Another name for file.get_hash.",
        get_hash,
    ),
    Function::host(
        "file.check_hash",
        "path, file_hash",
        "Whether a file has a checksum.",
        |_, params| {
            let expected = Checksum::parse(&params.required_text("file_hash")?.replace(':', "="))?;
            Ok((checksum(&path_argument(params, "path")?, expected.algorithm)? == expected).into())
        },
    ),
    Function::host(
        "file.get_diff",
        "file1, file2, saltenv=, show_filenames=, show_changes=",
        "The unified diff of two files.",
        get_diff,
    ),
    Function::host(
        "file.search",
        "path, pattern, flags=, bufsize=, ignore_if_missing=, multiline=",
        "Whether a regular expression is found in a file.",
        search,
    ),
    Function::host(
        "file.contains",
        "path, text",
        "Whether a file holds a text.",
        |_, params| {
            Ok(text_if_present(params)?
                .is_some_and(|text| {
                    params
                        .get("text")
                        .is_some_and(|wanted| text.contains(wanted.to_string().trim()))
                })
                .into())
        },
    ),
    Function::host(
        "file.contains_regex",
        "path, regex, lchar=",
        "Whether a regular expression is found in a line of a file.",
        contains_regex,
    ),
    Function::host(
        "file.grep",
        "path, pattern, *opts",
        "Run grep on the files that a shell pattern matches.",
        grep,
    ),
    Function::anywhere(
        "file.basename",
        "path",
        "The last part of a path.",
        |_, params| Ok(params.required_text("path")?.rsplit('/').next().into()),
    ),
    Function::anywhere(
        "file.dirname",
        "path",
        "A path without its last part.",
        |_, params| {
            let path = params.required_text("path")?;
            let head = path.trim_end_matches(|letter| letter != '/');
            Ok(Some(head.trim_end_matches('/'))
                .filter(|trimmed| !trimmed.is_empty())
                .unwrap_or(head)
                .into())
        },
    ),
    Function::anywhere(
        "file.join",
        "*args",
        "The parts as one path.",
        |_, params| {
            let joined: std::path::PathBuf = params.rest.iter().map(Value::to_string).collect();
            Ok(shown(&joined))
        },
    ),
    Function::anywhere(
        "file.normpath",
        "path",
        "A path without redundant parts.",
        |_, params| Ok(normalize_path(&params.required_text("path")?).into()),
    ),
    Function::anywhere(
        "file.normalize_mode",
        "mode",
        "A mode as four octal digits.",
        |_, params| Ok(show_mode(parse_mode("mode", params.required("mode")?)?).into()),
    ),
];

pub(super) struct Kind {
    pub letter: &'static str,
    pub name: &'static str,
}

pub(super) fn kind_of(metadata: &Metadata) -> Kind {
    let (letter, name) = match metadata.mode() & libc::S_IFMT {
        libc::S_IFDIR => ("d", "dir"),
        libc::S_IFLNK => ("l", "link"),
        libc::S_IFBLK => ("b", "block"),
        libc::S_IFCHR => ("c", "char"),
        libc::S_IFIFO => ("p", "pipe"),
        libc::S_IFSOCK => ("s", "socket"),
        _ => ("f", "file"),
    };
    Kind { letter, name }
}

fn shown(path: &Path) -> Value {
    path.to_string_lossy().as_ref().into()
}

fn metadata(params: &Params) -> Result<Metadata> {
    let path = path_argument(params, "path")?;
    let followed = params
        .flag("follow_symlinks", true)
        .then(|| path.metadata().ok())
        .flatten();
    followed
        .or_else(|| path.symlink_metadata().ok())
        .with_context(|| format!("Path not found: {}", path.display()))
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

fn stats(_: &Machine, params: &Params) -> Result<Value> {
    let (path, found) = (path_argument(params, "path")?, metadata(params)?);
    let [accessed, modified, changed] = times(&found);
    let mut stats = map! {
        "inode" => found.ino(), "uid" => found.uid(), "gid" => found.gid(),
        "group" => group_name(found.gid()), "user" => user_name(found.uid()),
        "atime" => accessed, "mtime" => modified, "ctime" => changed,
        "size" => found.len(), "mode" => show_mode(mode_of(&found)),
    };
    if let Some(name) = params.text("hash_type")? {
        stats.insert("sum", checksum(&path, Algorithm::named(&name)?)?.hex());
    }
    stats.insert("type", kind_of(&found).name);
    let target = if params.flag("follow_symlinks", true) {
        real_path(&path)?
    } else {
        std::path::absolute(&path)?
    };
    stats.insert("target", shown(&paths::normalize(&target)));
    Ok(stats.into())
}

fn real_path(path: &Path) -> Result<std::path::PathBuf> {
    Ok(path.canonicalize().or_else(|_| {
        std::path::absolute(paths::resolve(path)).map(|path| paths::normalize(&path))
    })?)
}

fn lstat(_: &Machine, params: &Params) -> Result<Value> {
    let Ok(found) = absolute_argument(params, "path")?.symlink_metadata() else {
        return Ok(map! {}.into());
    };
    let [accessed, modified, changed] = times(&found);
    Ok(map! {
        "st_atime" => accessed, "st_ctime" => changed, "st_gid" => found.gid(), "st_mode" => found.mode(),
        "st_mtime" => modified, "st_nlink" => found.nlink(), "st_size" => found.len(), "st_uid" => found.uid(),
    }
    .into())
}

fn access(_: &Machine, params: &Params) -> Result<Value> {
    let wanted = match params.required_text("mode")?.as_str() {
        "f" | "0" => AccessFlags::F_OK,
        "r" | "4" => AccessFlags::R_OK,
        "w" | "2" => AccessFlags::W_OK,
        "x" | "1" => AccessFlags::X_OK,
        _ => bail!("Invalid mode specified."),
    };
    Ok(
        nix::unistd::access(&absolute_argument(params, "path")?, wanted)
            .is_ok()
            .into(),
    )
}

fn read(_: &Machine, params: &Params) -> Result<Value> {
    let path = path_argument(params, "path")?;
    let bytes = read_whole(&path).with_context(|| format!("cannot read {}", path.display()))?;
    if params.flag("binary", false) {
        return Ok(Value::Bytes(bytes));
    }
    let text = String::from_utf8(bytes)
        .with_context(|| format!("{} is not UTF-8; pass binary=True", path.display()))?;
    Ok(text.into())
}

fn readdir(_: &Machine, params: &Params) -> Result<Value> {
    let path = absolute_argument(params, "path")?;
    if !path.is_dir() {
        bail!("A valid directory was not specified: {}", path.display());
    }
    let entries = paths::below(&path, Some(1))?;
    let names = entries
        .iter()
        .filter_map(|entry| Some(shown(entry.file_name()?.as_ref())));
    Ok([".".into(), "..".into()].into_iter().chain(names).collect())
}

fn readlink(_: &Machine, params: &Params) -> Result<Value> {
    let path = absolute_argument(params, "path")?;
    let target = fs::read_link(&path)
        .ok()
        .with_context(|| format!("A valid link was not specified: {}", path.display()))?;
    Ok(shown(&if params.flag("canonicalize", false) {
        real_path(&path)?
    } else {
        target
    }))
}

fn checksum(path: &Path, algorithm: Algorithm) -> Result<Checksum> {
    algorithm
        .of_file(path)
        .with_context(|| format!("cannot read {}", path.display()))
}

fn get_hash(_: &Machine, params: &Params) -> Result<Value> {
    let algorithm = params
        .text("form")?
        .map_or(Ok(Algorithm::Sha256), |name| Algorithm::named(&name))?;
    Ok(checksum(&path_argument(params, "path")?, algorithm)?
        .hex()
        .into())
}

fn get_diff(machine: &Machine, params: &Params) -> Result<Value> {
    let open = |name| Source::new(machine, params, &params.required_text(name)?);
    let (first, second) = (open("file1")?, open("file2")?);
    let (old, new) = (first.read(None)?, second.read(None)?);
    let names = if params.flag("show_filenames", true) {
        (&*first.shown, &*second.shown)
    } else {
        ("", "")
    };
    Ok(match old == new {
        true => "".into(),
        false if params.flag("show_changes", true) => {
            text::describe_replacement(&old, &new, names).into()
        }
        false => text::HIDDEN_DIFF.into(),
    })
}

fn search(_: &Machine, params: &Params) -> Result<Value> {
    let path = path_argument(params, "path")?;
    if params.flag("ignore_if_missing", false) && !path.exists() {
        return Ok(false.into());
    }
    let multiline = if params.flag("multiline", false) {
        Flags::MULTILINE
    } else {
        Flags::NONE
    };
    let regex = edit::file_regex(
        &params.required_text("pattern")?,
        edit::flags(params)? | multiline,
    )?;
    Ok(regex
        .is_found_in(&Document::open(&path, params)?.text)?
        .into())
}

fn text_if_present(params: &Params) -> Result<Option<String>> {
    let path = path_argument(params, "path")?;
    if !path.is_file() {
        return Ok(None);
    }
    let bytes = read_whole(&path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(Some(String::from_utf8_lossy(&bytes).into_owned()))
}

fn contains_regex(_: &Machine, params: &Params) -> Result<Value> {
    let regex = Regex::new(&params.required_text("regex")?)?;
    let skipped = params.text("lchar")?.unwrap_or_default();
    for line in text::lines(&text_if_present(params)?.unwrap_or_default()) {
        if regex.is_found_in(line.trim_start_matches(|letter| skipped.contains(letter)))? {
            return Ok(true.into());
        }
    }
    Ok(false.into())
}

fn grep(_: &Machine, params: &Params) -> Result<Value> {
    let path = path_argument(params, "path")?;
    let files = Some(glob::expand(&path))
        .filter(|files| !files.is_empty())
        .unwrap_or_else(|| vec![path]);
    let mut words = vec!["grep".to_owned()];
    words.extend(params.rest.iter().map(Value::to_string));
    words.extend([
        "-e".to_owned(),
        params.required_text("pattern")?,
        "--".to_owned(),
    ]);
    words.extend(files.iter().map(|file| file.to_string_lossy().into_owned()));
    Ok(
        invocation::run(&Line::Words(words), &Params::default(), false)?
            .into_map()
            .into(),
    )
}
