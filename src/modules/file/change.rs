//! The `file.*` functions that write.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::document::{Document, backup_suffix, copy_with_owner};
use super::permissions::{Permissions, mode_argument, mode_of, show_mode};
use super::{absolute_argument, edit, line, path_argument, text, transfer};
use crate::data::Value;
use crate::engine::{Function, Machine, Params};
use crate::map;
use crate::system::{atomic, paths};

const LINES: &str = "path, *args, **kwargs";
const REPLACE: &str = "path, pattern, repl, count=, flags=, bufsize=, append_if_not_found=, prepend_if_not_found=, \
                       not_found_content=, backup=, dry_run=, search_only=, show_changes=, ignore_if_missing=, \
                       preserve_inode=, backslash_literal=, encoding=";
const BLOCK: &str = "path, marker_start=, marker_end=, content=, append_if_not_found=, prepend_if_not_found=, backup=, \
                     dry_run=, show_changes=, append_newline=, insert_before_match=, insert_after_match=";
const LINE: &str = "path, content=, match=, mode=, location=, before=, after=, show_changes=, backup=, quiet=, indent=";
const COMMENT: &str = "path, regex, char=, backup=";

pub const FUNCTIONS: &[Function] = &[
    Function::host(
        "file.write",
        LINES,
        "Replace a file with these lines.",
        write,
    ),
    Function::host(
        "file.append",
        LINES,
        "Add lines to the end of a file.",
        append,
    ),
    Function::host(
        "file.prepend",
        LINES,
        "Add lines to the start of a file.",
        prepend,
    ),
    Function::host(
        "file.replace",
        REPLACE,
        "Replace what a regular expression matches in a file.",
        replace,
    ),
    Function::host(
        "file.blockreplace",
        BLOCK,
        "Replace the text between two markers in a file.",
        blockreplace,
    ),
    Function::host(
        "file.line",
        LINE,
        "Insert, replace or delete a line of a file.",
        edit_line,
    ),
    Function::host(
        "file.comment",
        COMMENT,
        "Comment out the lines that match.",
        |_, params| comment(params, edit::comment),
    ),
    Function::host(
        "file.uncomment",
        COMMENT,
        "Uncomment the lines that match.",
        |_, params| comment(params, edit::uncomment),
    ),
    Function::host(
        "file.touch",
        "name, atime=, mtime=",
        "Create a file or set its times.",
        |_, params| {
            transfer::touch(
                &path_argument(params, "name")?,
                params.int("atime")?,
                params.int("mtime")?,
            )?;
            Ok(true.into())
        },
    ),
    Function::host(
        "file.mkdir",
        "dir_path, user=, group=, mode=",
        "Create a directory and those above it.",
        |_, params| {
            create_directories(&path_argument(params, "dir_path")?, params)?;
            Ok(true.into())
        },
    ),
    Function::host(
        "file.makedirs",
        "path, user=, group=, mode=",
        "Create the directories above a path.",
        makedirs,
    ),
    Function::host(
        "file.remove",
        "path, **kwargs",
        "Remove a file, a link or a whole directory.",
        remove,
    ),
    Function::host("file.rmdir", "path", "Remove an empty directory.", rmdir),
    Function::host(
        "file.copy",
        "src, dst, recurse=, remove_existing=",
        "Copy a file or a directory.",
        copy,
    ),
    Function::host(
        "file.move",
        "src, dst",
        "Move a file or a directory, also to another file system.",
        move_path,
    ),
    Function::host(
        "file.rename",
        "src, dst",
        "Rename a file or a directory.",
        |_, params| {
            let (from, to) = (
                absolute_argument(params, "src")?,
                path_argument(params, "dst")?,
            );
            fs::rename(&from, &to).with_context(|| {
                format!(
                    "Could not rename '{}' to '{}'",
                    from.display(),
                    to.display()
                )
            })?;
            Ok(true.into())
        },
    ),
    Function::host(
        "file.link",
        "src, path",
        "Create a hard link.",
        |_, params| {
            let link = path_argument(params, "path")?;
            fs::hard_link(absolute_argument(params, "src")?, &link)
                .with_context(|| format!("Could not create '{}'", link.display()))?;
            Ok(true.into())
        },
    ),
    Function::host(
        "file.symlink",
        "src, path, force=, atomic=",
        "Create a symbolic link.",
        symlink,
    ),
    Function::host(
        "file.set_mode",
        "path, mode",
        "Set a path's mode.",
        set_mode,
    ),
    Function::host(
        "file.chown",
        "path, user, group",
        "Set a path's owner and group.",
        |_, params| set_owner(params, Path::metadata),
    ),
    Function::host(
        "file.lchown",
        "path, user, group",
        "Set the owner and group of a link itself.",
        |_, params| set_owner(params, Path::symlink_metadata),
    ),
    Function::host(
        "file.chgrp",
        "path, group",
        "Set a path's group.",
        |_, params| set_owner(params, Path::metadata),
    ),
];

/// The file, and the lines that follow it or stand in `args=`, as their number and their text.
fn file_and_lines(params: &Params) -> Result<(PathBuf, usize, String)> {
    let lines = if params.named.contains("args") {
        params.list("args")
    } else {
        &params.rest
    };
    Ok((
        path_argument(params, "path")?,
        lines.len(),
        lines.iter().map(|line| format!("{line}\n")).collect(),
    ))
}

fn write(_: &Machine, params: &Params) -> Result<Value> {
    let (path, count, text) = file_and_lines(params)?;
    atomic::write(
        crate::system::Permit::unconverted(),
        &path,
        text.as_bytes(),
        paths::masked(0o666),
    )?;
    Ok(format!("Wrote {count} lines to \"{}\"", path.display()).into())
}

fn append(_: &Machine, params: &Params) -> Result<Value> {
    let (path, count, text) = file_and_lines(params)?;
    let document = Document::open(&path, params)?;
    document.append(&edit::appended(&document.text, &text)[document.text.len()..])?;
    Ok(format!("Wrote {count} lines to \"{}\"", path.display()).into())
}

fn prepend(_: &Machine, params: &Params) -> Result<Value> {
    let (path, count, text) = file_and_lines(params)?;
    let document = Document::open_or_empty(&path, params)?;
    document.save(&(text + &document.text))?;
    Ok(format!("Prepended {count} lines to \"{}\"", path.display()).into())
}

/// Returns the diff, or whether there is one.
fn save(
    document: &Document,
    edited: &str,
    backup: Option<String>,
    params: &Params,
) -> Result<Value> {
    let is_changed = edited != document.text;
    if is_changed && !params.flag("dry_run", false) {
        document.save_with_backup(edited, backup)?;
    }
    Ok(if params.flag("show_changes", true) {
        text::diff(&document.text, edited).into()
    } else {
        is_changed.into()
    })
}

fn replace(_: &Machine, params: &Params) -> Result<Value> {
    let path = path_argument(params, "path")?;
    if params.flag("ignore_if_missing", false) && !path.exists() {
        return Ok(false.into());
    }
    let document = Document::open(&path, params)?;
    if params.flag("search_only", false) {
        let regex = edit::file_regex(&params.required_text("pattern")?, edit::flags(params)?)?;
        return Ok(regex.is_found_in(&document.text)?.into());
    }
    save(
        &document,
        &edit::replace(&document.text, params)?,
        backup_suffix(params),
        params,
    )
}

fn blockreplace(_: &Machine, params: &Params) -> Result<Value> {
    let document = Document::open(&path_argument(params, "path")?, params)?;
    // The function's default is not the state's.
    let mut params = params.clone();
    params.named.entry("append_newline").or_insert(false.into());
    let edited = edit::replace_block(
        &document.text,
        &params.text("content")?.unwrap_or_default(),
        &params,
    )?;
    save(&document, &edited, backup_suffix(&params), &params)
}

fn edit_line(_: &Machine, params: &Params) -> Result<Value> {
    let path = path_argument(params, "path")?;
    if params.flag("quiet", false) && !path.is_file() {
        return Ok(false.into());
    }
    let document = Document::open(&path, params)?;
    let edited = line::edit(&document.text, params)?;
    if edited == document.text {
        return Ok(false.into());
    }
    save(&document, &edited, line::backup_suffix(params), params)
}

fn comment(params: &Params, edit: fn(&str, &str, &str) -> Result<String>) -> Result<Value> {
    let document = Document::open(&path_argument(params, "path")?, params)?;
    let mark = params.text("char")?.unwrap_or_else(|| "#".to_owned());
    let edited = edit(&document.text, &params.required_text("regex")?, &mark)?;
    if edited == document.text {
        return Ok(false.into());
    }
    document.save_with_backup(&edited, backup_suffix(params))?;
    // Salt compares only the lines that it changed.
    let pairs = text::lines(&document.text)
        .into_iter()
        .zip(text::lines(&edited));
    let (old, new): (String, String) = pairs.filter(|(old, new)| old != new).unzip();
    Ok(text::diff(&old, &new).into())
}

fn create_directories(directory: &Path, params: &Params) -> Result<()> {
    let permissions = Permissions::owner_from(params).with_mode(mode_argument(params, "mode")?);
    permissions.require_accounts()?;
    permissions.create_directories(directory)
}

fn makedirs(_: &Machine, params: &Params) -> Result<Value> {
    let path = paths::expand_user(&params.required_text("path")?);
    let directory = paths::normalize(Path::new(path.trim_end_matches(|letter| letter != '/')));
    if directory.is_dir() {
        return Ok(format!("Directory '{}' already exists", directory.display()).into());
    }
    create_directories(&directory, params)?;
    Ok(Value::Null)
}

fn remove(_: &Machine, params: &Params) -> Result<Value> {
    let path = absolute_argument(params, "path")?;
    Ok(paths::remove(&path)
        .with_context(|| format!("Could not remove '{}'", path.display()))?
        .into())
}

fn rmdir(_: &Machine, params: &Params) -> Result<Value> {
    let path = absolute_argument(params, "path")?;
    if !path.is_dir() {
        bail!("A valid directory was not specified: {}", path.display());
    }
    Ok(fs::remove_dir(&path).is_ok().into())
}

fn copy(_: &Machine, params: &Params) -> Result<Value> {
    let (from, to) = (
        absolute_argument(params, "src")?,
        path_argument(params, "dst")?,
    );
    if !from.exists() {
        bail!("No such file or directory '{}'", from.display());
    }
    transfer::refuse_overlap(&from, &to)?;
    if !from.is_dir() && !to.is_dir() {
        copy_with_owner(&from, &paths::resolve(&to))?;
    } else if !params.flag("recurse", false) || !from.is_dir() {
        bail!("Cannot copy overwriting a directory without recurse flag set to true!");
    } else {
        if params.flag("remove_existing", false) {
            paths::remove(&to)?;
        }
        transfer::copy_tree(&from, &to, None)?;
    }
    Ok(true.into())
}

fn move_path(_: &Machine, params: &Params) -> Result<Value> {
    let (from, to) = (
        absolute_argument(params, "src")?,
        absolute_argument(params, "dst")?,
    );
    let inside = from
        .file_name()
        .filter(|_| to.is_dir())
        .map(|name| to.join(name));
    let (source, destination) = (from.display(), to.display());
    transfer::relocate(&from, inside.as_ref().unwrap_or(&to))
        .with_context(|| format!("Unable to move '{source}' to '{destination}'"))?;
    Ok(
        map! { "result" => true, "comment" => format!("'{source}' moved to '{destination}'") }
            .into(),
    )
}

fn symlink(_: &Machine, params: &Params) -> Result<Value> {
    let (target, link) = (
        PathBuf::from(params.required_text("src")?),
        absolute_argument(params, "path")?,
    );
    if fs::read_link(&link)
        .is_ok_and(|current| paths::normalize(&current) == paths::normalize(&target))
    {
        return Ok(true.into());
    }
    if paths::is_present(&link) && !params.flag("force", false) && !params.flag("atomic", false) {
        bail!("{} exists; pass force=True to replace it", link.display());
    }
    transfer::place_link(&target, &link)
        .with_context(|| format!("Could not create '{}'", link.display()))?;
    Ok(true.into())
}

fn set_mode(_: &Machine, params: &Params) -> Result<Value> {
    let path = path_argument(params, "path")?;
    let current = path
        .metadata()
        .with_context(|| format!("{}: File not found", path.display()))?;
    Permissions::default()
        .with_mode(mode_argument(params, "mode")?)
        .apply(&path, &current)?;
    Ok(show_mode(mode_of(&path.metadata()?)).into())
}

fn set_owner(
    params: &Params,
    inspect: fn(&Path) -> std::io::Result<fs::Metadata>,
) -> Result<Value> {
    let (path, owner) = (
        path_argument(params, "path")?,
        Permissions::owner_from(params),
    );
    owner.require_accounts()?;
    let current = inspect(&path).with_context(|| format!("{}: File not found", path.display()))?;
    // As chown(2) does, this drops the set-ID bits.
    let mode = current.is_file().then(|| mode_of(&current) & !0o6000);
    owner.with_mode(mode).apply(&path, &current)?;
    Ok(Value::Null)
}
