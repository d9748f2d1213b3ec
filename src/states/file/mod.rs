//! `file.*`: files, directories and links, and edits to text files.

mod append;
mod clean;
mod content;
mod copy;
mod directory;
mod edit;
mod keyvalue;
mod managed;
mod presence;
mod recurse;
mod serialize;
mod symlink;
mod tidied;

use std::path::PathBuf;

use anyhow::{Result, bail};

use crate::engine::{State, StateCall};
use crate::system::paths;

pub const STATES: &[State] = &[
    State::host(
        "file.managed",
        "A file with these contents, owner and mode.",
        managed::ARGUMENTS,
        managed::managed,
    )
    .showing_others_to_template()
    .unsupported(managed::UNSUPPORTED),
    State::host(
        "file.serialize",
        "A file that holds this data as YAML or JSON.",
        serialize::ARGUMENTS,
        serialize::serialize,
    )
    .unsupported(serialize::UNSUPPORTED),
    State::host(
        "file.directory",
        "A directory with this owner and mode.",
        directory::ARGUMENTS,
        directory::directory,
    ),
    State::host(
        "file.recurse",
        "A copy of a directory of the state roots.",
        recurse::ARGUMENTS,
        recurse::recurse,
    )
    .showing_others_to_template()
    .unsupported(managed::UNSUPPORTED),
    State::host(
        "file.symlink",
        "A symbolic link.",
        symlink::ARGUMENTS,
        symlink::symlink,
    ),
    State::host("file.absent", "Nothing at this path.", "", presence::absent),
    State::host(
        "file.exists",
        "Fail unless the path exists.",
        "",
        presence::exists,
    ),
    State::host(
        "file.missing",
        "Fail if the path exists.",
        "",
        presence::missing,
    ),
    State::host(
        "file.touch",
        "Create a file or set its times.",
        "atime mtime makedirs",
        presence::touch,
    ),
    State::host(
        "file.tidied",
        "Remove old or large files from a directory.",
        tidied::ARGUMENTS,
        tidied::tidied,
    ),
    State::host(
        "file.copy",
        "A copy of a file or directory of the same machine.",
        copy::ARGUMENTS,
        copy::copy,
    ),
    State::host(
        "file.rename",
        "Move a file or directory here.",
        "source force makedirs",
        copy::rename,
    ),
    State::host(
        "file.append",
        "This text in a file, added at the end if need be.",
        append::APPEND,
        append::append,
    ),
    State::host(
        "file.prepend",
        "This text in a file, added at the start if need be.",
        append::PREPEND,
        append::prepend,
    ),
    State::host(
        "file.replace",
        "Replace what a regular expression matches.",
        edit::REPLACE,
        edit::replace,
    ),
    State::host(
        "file.line",
        "Insert, replace or delete a line.",
        edit::LINE,
        edit::line,
    ),
    State::host(
        "file.blockreplace",
        "This text between two markers.",
        edit::BLOCK,
        edit::blockreplace,
    ),
    State::host(
        "file.comment",
        "Comment out the lines that match.",
        edit::COMMENT,
        edit::comment,
    ),
    State::host(
        "file.uncomment",
        "Uncomment the lines that match.",
        "regex char backup",
        edit::uncomment,
    ),
    State::host(
        "file.keyvalue",
        "These keys with these values in a file.",
        keyvalue::ARGUMENTS,
        keyvalue::keyvalue,
    ),
];

/// The state's name, which must be an absolute path.
fn target_of(call: &StateCall) -> Result<PathBuf> {
    let name = paths::expand_user(&call.name);
    if name.is_empty() {
        bail!("Must provide name to {}", call.function);
    }
    if !name.starts_with('/') {
        bail!("Specified file {name} is not an absolute path");
    }
    Ok(name.into())
}

/// A path as `changes` shows it.
fn shown(path: &std::path::Path) -> String {
    path.to_string_lossy().into_owned()
}
