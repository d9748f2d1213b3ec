//! The `file.*` functions that create, move and remove paths, and set their owners and modes.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use crate::data::Value;
use crate::data::arguments::{Given, Ignored, Keywords, Rest};
use crate::engine::Function;
use crate::system::disk::{self, LastLink};
use crate::system::files::HomePath;
use crate::system::files::find::FileSearch;
use crate::system::files::mode::{OptionalMode, mode_of, show_mode};
use crate::system::files::permissions::Permissions;
use crate::system::files::prune::Pruning;
use crate::system::files::transfer::{self, Seconds};
use crate::system::{Permit, paths};
use crate::{arguments, function, map};

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    function!(Changing, "file.touch", "Create a file or set its times.", (name: HomePath, atime: Option<Seconds>, mtime: Option<Seconds>), |_, permit| {
        transfer::touch(permit, &name, atime, mtime).map(|()| true.into())
    }),
    function!(Changing, "file.mkdir", "Create a directory and those above it.", (dir_path: HomePath, wanted: NewDirectory), |_, permit| {
        wanted.create(permit, &dir_path).map(|()| true.into())
    }),
    function!(Changing, "file.makedirs", "Create the directories above a path.", (path: String, wanted: NewDirectory), |_, permit| {
        let path = paths::expand_user(&path);
        let directory = paths::normalize(Path::new(path.trim_end_matches(|letter| letter != '/')));
        if directory.is_dir() {
            return Ok(format!("Directory '{}' already exists", directory.display()).into());
        }
        wanted.create(permit, &directory).map(|()| Value::Null)
    }),
    function!(Changing, "file.remove", "Remove a file, a link or a whole directory.", (path: HomePath, _kwargs: Keywords), |_, permit| {
        Ok(disk::remove(permit, path.absolute()?).with_context(|| format!("Could not remove '{}'", path.display()))?.into())
    }),
    function!(Changing, "file.rmdir", "Remove an empty directory, or all those below it too.",
        (path: HomePath, recurse: bool = false, verbose: bool = false, older_than: Option<u32>), |_, permit| {
        if !path.absolute()?.is_dir() {
            bail!("A valid directory was not specified: {}", path.display());
        }
        let pruned = Pruning { recurse, older_than }.run(Some(permit), &path)?;
        let (mut report, is_done) = (pruned.to_map(), pruned.kept.is_empty() && (recurse || !pruned.deleted.is_empty()));
        report.insert("result", is_done);
        Ok(if verbose { report.into() } else { is_done.into() })
    }),
    function!(Host, "file.find", "Search a tree by name, type, owner, size, age or contents.",
        (path: String, args: Rest, mindepth: usize = 0usize, maxdepth: Option<usize>, test: bool = false, kwargs: Keywords), |machine| {
        let search = FileSearch::new(&args.0, &kwargs.0)?;
        if search.deletes && !test && machine.permit().is_none() {
            machine.hold("file.find");
        }
        search.run(machine.permit().filter(|_| !test), &path, mindepth, maxdepth)
    }),
    function!(Changing, "file.copy", "Copy a file or a directory.",
        (src: HomePath, dst: HomePath, recurse: bool = false, remove_existing: bool = false), |_, permit| {
        copy(permit, src.absolute()?, &dst, recurse, remove_existing).map(|()| true.into())
    }),
    function!(Changing, "file.move", "Move a file or a directory, also to another file system.",
        (src: HomePath, dst: HomePath, disallow_copy_and_unlink: bool = false), |_, permit| {
        let (from, to) = (src.absolute()?, dst.absolute()?);
        let place = from.file_name().filter(|_| to.is_dir()).map_or(to.to_owned(), |name| to.join(name));
        let (source, destination) = (from.display(), to.display());
        let moved = match disallow_copy_and_unlink {
            true => disk::rename(permit, from, place).map_err(Into::into),
            false => transfer::relocate(permit, from, &place),
        };
        moved.with_context(|| format!("Unable to move '{source}' to '{destination}'"))?;
        Ok(map! { "result" => true, "comment" => format!("'{source}' moved to '{destination}'") }.into())
    }),
    function!(Changing, "file.rename", "Rename a file or a directory.", (src: HomePath, dst: HomePath), |_, permit| {
        disk::rename(permit, src.absolute()?, &*dst).with_context(|| format!("Could not rename '{}' to '{}'", src.display(), dst.display()))?;
        Ok(true.into())
    }),
    function!(Changing, "file.link", "Create a hard link.", (src: HomePath, path: HomePath), |_, permit| {
        disk::hard_link(permit, src.absolute()?, &*path).with_context(|| format!("Could not create '{}'", path.display()))?;
        Ok(true.into())
    }),
    function!(Changing, "file.symlink", "Create a symbolic link.",
        (src: PathBuf, path: HomePath, force: bool = false, atomic: bool = false, _follow_symlinks: Ignored), |_, permit| {
        if !path.is_absolute() {
            bail!("Link path must be absolute: {}", path.display());
        }
        match disk::read_link(&*path) {
            Ok(current) if paths::normalize(&current) == paths::normalize(&src) => return Ok(true.into()),
            _ if force || atomic || !paths::is_present(&path) => {}
            Ok(_) => bail!("Found existing symlink: {}; pass force=True to replace it", path.display()),
            Err(_) => bail!("Existing path is not a symlink: {}; pass force=True to replace it", path.display()),
        }
        disk::place_link(permit, &src, &*path).with_context(|| format!("Could not create '{}'", path.display()))?;
        Ok(true.into())
    }),
    function!(Changing, "file.set_mode", "Set a path's mode.", (path: HomePath, mode: OptionalMode), |_, permit| {
        Permissions::default().with_mode(mode.0).apply(permit, &path, &found(&path, LastLink::Follow)?)?;
        Ok(show_mode(mode_of(&path.metadata()?)).into())
    }),
    function!(Changing, "file.chown", "Set a path's owner and group.", (path: HomePath, user: Value, group: Value), |_, permit| {
        set_owner(permit, &path, LastLink::Follow, Some(&user), &group)
    }),
    function!(Changing, "file.lchown", "Set the owner and group of a link itself.", (path: HomePath, user: Value, group: Value), |_, permit| {
        set_owner(permit, &path, LastLink::Keep, Some(&user), &group)
    }),
    function!(Changing, "file.chgrp", "Set a path's group.", (path: HomePath, group: Value), |_, permit| {
        set_owner(permit, &path, LastLink::Follow, None, &group)
    }),
];

arguments! {
    struct NewDirectory {
        user: Given,
        group: Given,
        mode: OptionalMode,
    }
}

impl NewDirectory {
    fn create(&self, permit: Permit, directory: &Path) -> Result<()> {
        let permissions = Permissions::owned_by(self.user.0.as_ref(), self.group.0.as_ref())
            .with_mode(self.mode.0);
        permissions.require_accounts()?;
        permissions.create_directories(permit, directory)
    }
}

fn found(path: &Path, last: LastLink) -> Result<std::fs::Metadata> {
    disk::look(path, last)?.with_context(|| format!("{}: File not found", path.display()))
}

fn copy(
    permit: Permit,
    from: &Path,
    to: &Path,
    recurses: bool,
    removes_existing: bool,
) -> Result<()> {
    if disk::look(from, LastLink::Follow)?.is_none() {
        bail!("No such file or directory '{}'", from.display());
    }
    transfer::refuse_overlap(from, to)?;
    if !from.is_dir() && !to.is_dir() {
        return transfer::copy_with_owner(permit, from, &disk::resolve(to)?);
    }
    if !recurses || !from.is_dir() {
        bail!("Cannot copy overwriting a directory without recurse flag set to true!");
    }
    if removes_existing {
        disk::remove(permit, to)?;
    }
    transfer::copy_tree(permit, from, to, None)
}

fn set_owner(
    permit: Permit,
    path: &Path,
    last: LastLink,
    user: Option<&Value>,
    group: &Value,
) -> Result<Value> {
    let owner = Permissions::owned_by(user, Some(group));
    owner.require_accounts()?;
    let current = found(path, last)?;
    // As chown(2) does, this drops the set-ID bits.
    let mode = current.is_file().then(|| mode_of(&current) & !0o6000);
    owner.with_mode(mode).apply(permit, path, &current)?;
    Ok(Value::Null)
}
