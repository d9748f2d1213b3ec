//! Paths as Python's `os.path` treats them, and whole trees of them.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Component, Path, PathBuf};

use nix::sys::stat::{Mode, umask};
use nix::unistd::{Uid, User};

use super::environment;

/// As many links as the kernel follows in one path.
const LINK_LIMIT: usize = 40;

/// Replaces a leading `~` or `~user`. An unknown user leaves the path as it is.
pub fn expand_user(path: &str) -> String {
    let Some(after_tilde) = path.strip_prefix('~') else {
        return path.to_owned();
    };
    let (user, rest) = after_tilde.split_at(after_tilde.find('/').unwrap_or(after_tilde.len()));
    let home_of = |user: nix::Result<Option<User>>| Some(user.ok()??.dir.to_str()?.to_owned());
    let home = match user {
        "" => environment::get("HOME").or_else(|| home_of(User::from_uid(Uid::current()))),
        user => home_of(User::from_name(user)),
    };
    match home {
        Some(home) if rest.is_empty() => home,
        Some(home) => format!("{}{rest}", home.trim_end_matches('/')),
        None => path.to_owned(),
    }
}

/// Without `.`, `..` and doubled slashes, by the text alone.
pub fn normalize(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for part in path.components() {
        match (part, normal.components().next_back()) {
            (Component::CurDir, _) | (Component::ParentDir, Some(Component::RootDir)) => {}
            (Component::ParentDir, Some(Component::Normal(_))) => drop(normal.pop()),
            (part, _) => normal.push(part),
        }
    }
    normal
}

/// What a link finally leads to, whether or not that exists. Anything else is itself.
pub fn resolve(path: &Path) -> PathBuf {
    let mut path = path.to_owned();
    for _ in 0..LINK_LIMIT {
        let Ok(target) = fs::read_link(&path) else {
            break;
        };
        path.pop();
        path.push(target);
    }
    path
}

/// Whether there is anything at `path`, be it a link that leads nowhere.
pub fn is_present(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

pub fn parent(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

/// `path` if it is a directory, or else the closest one above it.
pub fn nearest_directory(path: &Path) -> &Path {
    let found = path.ancestors().find(|ancestor| ancestor.is_dir());
    found.unwrap_or(Path::new("."))
}

/// In any spelling: `/{{ nothing }}/` is the root too.
pub fn is_root(path: &Path) -> bool {
    path.canonicalize().is_ok_and(|real| real == Path::new("/"))
}

/// Removes a file, a link or a whole directory, and says whether there was one.
pub fn remove(path: &Path) -> io::Result<bool> {
    // With a trailing slash, the kernel would follow a link.
    let path = path.components().as_path();
    match path.symlink_metadata() {
        Ok(found) if found.is_dir() && is_root(path) => {
            return Err(io::Error::other("it is the root directory"));
        }
        Ok(found) if found.is_dir() => fs::remove_dir_all(path)?,
        Ok(_) => fs::remove_file(path)?,
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            return Ok(false);
        }
        Err(error) => return Err(error),
    }
    Ok(true)
}

/// Everything below a directory, by name, each directory before what it holds. `directory` may
/// be a link; those below it are not followed.
pub fn below(directory: &Path, max_depth: Option<usize>) -> io::Result<Vec<PathBuf>> {
    let walk = walkdir::WalkDir::new(directory.join(""))
        .min_depth(1)
        .max_depth(max_depth.unwrap_or(usize::MAX).max(1))
        .sort_by(|one, other| one.file_name().cmp(other.file_name()));
    if max_depth == Some(0) {
        return Ok(Vec::new());
    }
    walk.into_iter()
        .map(|entry| Ok(entry?.path().to_owned()))
        .collect()
}

/// `mode` less the bits that the umask takes from new files.
pub fn masked(mode: u32) -> u32 {
    // It can only be read by setting it. Another thread's file is at worst too private.
    let mask = umask(Mode::from_bits_truncate(0o077));
    umask(mask);
    mode & !mask.bits()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn normalizing_never_climbs_above_the_root() {
        assert_eq!(normalize(Path::new("/a/./b//../../../c/")), Path::new("/c"));
        assert_eq!(normalize(Path::new("../a/../../b")), Path::new("../../b"));
    }

    #[test]
    fn removing_a_link_with_a_trailing_slash_spares_its_target() {
        let scratch = tempfile::tempdir().unwrap();
        fs::create_dir_all(scratch.path().join("real/kept")).unwrap();
        std::os::unix::fs::symlink("real", scratch.path().join("link")).unwrap();
        assert!(remove(&scratch.path().join("link/")).unwrap());
        assert!(scratch.path().join("real/kept").is_dir());
        assert!(!is_present(&scratch.path().join("link")));
    }
}
