//! Paths as Python's `os.path` treats them.

use std::path::{Component, Path, PathBuf};
use std::sync::Mutex;

use nix::sys::stat::{Mode, umask};
use nix::unistd::{Uid, User};

use super::environment;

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

/// `mode` less the bits that the umask takes from new files.
pub fn masked(mode: u32) -> u32 {
    // It can only be read by setting it. Another thread's file is at worst too private, but two
    // readers at once would leave it set for good.
    static READING: Mutex<()> = Mutex::new(());
    let _alone = READING.lock();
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
    fn threads_that_read_the_umask_do_not_change_it() {
        let before = masked(0o777);
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| assert!((0..20_000).all(|_| masked(0o777) == before)));
            }
        });
    }
}
