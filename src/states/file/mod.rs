//! `file.*`: files, directories and links, and edits to text files.

pub mod ahead;
mod append;
mod cached;
mod clean;
mod combined;
mod comment;
mod content;
mod copy;
mod directory;
mod edit;
mod hardlink;
mod inline;
mod keyvalue;
mod managed;
mod patch;
mod presence;
pub mod preview;
mod recurse;
mod repairs;
mod serialize;
mod symlink;
mod tidied;
mod writing;

use std::path::PathBuf;

use anyhow::{Result, bail};

use crate::engine::{SourceRendering, State, StateCall};
use crate::state;
use crate::system::disk::{self, LastLink};
use crate::system::files::shown;
use crate::system::paths;

#[rustfmt::skip]
pub const STATES: &[State] = &[
    state!(Host, "file.managed", "A file with these contents, owner and mode.", managed::ManagedArguments, managed::managed)
        .showing_others_to_template().asking_ahead(ahead::managed),
    state!(Host, "file.serialize", "A file that holds this data as YAML, JSON or the like.", serialize::Serialize, serialize::serialize)
        .asking_ahead(ahead::serialize),
    state!(Host, "file.decode", "A file with these contents, given in base64.", managed::Decode, managed::decode).asking_ahead(ahead::decode),
    state!(Host, "file.directory", "A directory with this owner and mode.", directory::Directory, directory::directory),
    state!(Host, "file.recurse", "A copy of a directory of the state roots.", recurse::Recurse, recurse::recurse)
        .showing_others_to_template().asking_ahead(recurse::ask_ahead),
    state!(Host, "file.symlink", "A symbolic link.", symlink::Symlink, symlink::symlink),
    state!(Host, "file.hardlink", "Another name for a file.", hardlink::Hardlink, hardlink::hardlink),
    state!(Host, "file.absent", "Nothing at this path.", (), presence::absent),
    state!(Host, "file.exists", "Fail unless the path exists.", (), presence::exists),
    state!(Host, "file.missing", "Fail if the path exists.", (), presence::missing),
    state!(Host, "file.touch", "Create a file or set its times.", presence::Touch, presence::touch),
    state!(Host, "file.tidied", "Remove old or large files from a directory.", tidied::Tidied, tidied::tidied),
    state!(Host, "file.pruned", "Remove a directory, or those below it, if empty.", presence::Prune, presence::pruned),
    state!(Host, "file.copy", "A copy of a file or directory of the same machine.", copy::Copy, copy::copy),
    state!(Host, "file.rename", "Move a file or directory here.", copy::Transfer, copy::rename),
    state!(Host, "file.append", "This text in a file, added at the end if need be.", append::Append, append::append)
        .rendering(SourceRendering::RootsByDefault).asking_ahead(ahead::texts),
    state!(Host, "file.prepend", "This text in a file, added at the start if need be.", append::Prepend, append::prepend)
        .rendering(SourceRendering::RootsByDefault).asking_ahead(ahead::texts),
    state!(Host, "file.replace", "Replace what a regular expression matches.", edit::Replace, edit::replace),
    state!(Host, "file.line", "Insert, replace or delete a line.", edit::LineArguments, edit::line),
    state!(Host, "file.blockreplace", "This text between two markers.", edit::BlockEdit, edit::blockreplace)
        .rendering(SourceRendering::RootsByDefault).asking_ahead(ahead::texts),
    state!(Host, "file.comment", "Comment out the lines that match.", comment::Comment, comment::comment),
    state!(Host, "file.uncomment", "Uncomment the lines that match.", comment::CommentMarking, comment::uncomment),
    state!(Host, "file.keyvalue", "These keys with these values in a file.", keyvalue::KeyValue, keyvalue::keyvalue),
    state!(Host, "file.patch", "A file or directory with this patch applied.", patch::Patch, patch::patch).asking_ahead(ahead::whole_source),
    state!(Host, "file.cached", "This source in the machine's cache.", cached::Cached, cached::cached),
    state!(Host, "file.not_cached", "Not this source in the machine's cache.", (), cached::not_cached),
];

/// The state's name, which must be an absolute path.
fn name_of(call: &StateCall) -> Result<PathBuf> {
    let name = paths::expand_user(&call.name);
    if name.is_empty() {
        bail!("Must provide name to {}", call.function);
    }
    if !name.starts_with('/') {
        bail!("Specified file {name} is not an absolute path");
    }
    Ok(name.into())
}

/// As [`name_of`]. A user's link that a write would refuse fails the state now, in a dry run too.
fn target_of(call: &StateCall, last: LastLink) -> Result<PathBuf> {
    let path = name_of(call)?;
    disk::check(&path, last)?;
    Ok(path)
}
