//! Root follows a user's link only to what is that user's.

mod programs;

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, lchown, symlink};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use nix::fcntl::{AT_FDCWD, RenameFlags, renameat2};
use walkdir::WalkDir;

use crate::archives::tarball;
use crate::scratch::{Scratch, numbered};

/// `daemon`.
const USER: u32 = 1;
const SECRET: &str = "key = marked-secret\n";

fn give(path: &Path) {
    lchown(path, Some(USER), Some(USER)).unwrap();
}

/// `home` is the user's, and `closed` is root's.
fn machine() -> Scratch {
    let scratch = Scratch::new();
    for name in ["closed/file", "closed/app/run", "closed/sub/file"] {
        scratch.write(name, SECRET);
    }
    fs::create_dir(scratch.path("closed/empty")).unwrap();
    scratch.write("../salt/tree/sub/file", "new\n");
    scratch.write("../salt/app.tgz", tarball());
    scratch.write("../salt/fix", "--- file\n+++ file\n@@ -0,0 +1 @@\n+new\n");
    give(scratch.write("home/own", "key = own\n").as_ref());
    give(&scratch.path("home"));
    scratch
}

fn link(scratch: &Scratch, name: &str, target: &str) {
    fs::create_dir_all(scratch.path(name).parent().unwrap()).unwrap();
    symlink(scratch.path(target), scratch.path(name)).unwrap();
    give(&scratch.path(name));
}

fn roots_files(scratch: &Scratch) -> impl PartialEq + std::fmt::Debug + use<> {
    let describe = |entry: walkdir::DirEntry| {
        let found = entry.path().symlink_metadata().unwrap();
        let identity = (
            found.ino(),
            found.uid(),
            found.mode(),
            found.nlink(),
            found.ctime(),
            found.ctime_nsec(),
        );
        (
            entry.path().to_owned(),
            identity,
            fs::read(entry.path()).ok(),
        )
    };
    let entries = WalkDir::new(scratch.path("closed"))
        .sort_by_file_name()
        .into_iter();
    Vec::from_iter(entries.map(|entry| describe(entry.unwrap())))
}

/// Each works on the file `@AT@`.
const OF_A_FILE: [&str; 32] = [
    "file.managed: [name: @AT@, contents: new, user: daemon, show_changes: True]",
    "file.managed: [name: @AT@, user: daemon, replace: False]",
    "file.managed: [name: @WORK@/home/copy, source: @AT@, user: daemon]",
    "file.managed: [name: @WORK@/home/copy, source: 'file://@AT@', template: jinja]",
    "file.serialize: [name: @AT@, dataset: {a: 1}, merge_if_exists: True]",
    "file.decode: [name: @AT@, encoded_data: YQ==]",
    "file.append: [name: @AT@, text: new]",
    "file.append: [name: @WORK@/home/own, source: @AT@]",
    "file.prepend: [name: @AT@, text: new]",
    "file.replace: [name: @AT@, pattern: key, repl: new]",
    "file.line: [name: @AT@, mode: delete, match: key]",
    "file.blockreplace: [name: @AT@, content: new, append_if_not_found: True]",
    "file.comment: [name: @AT@, regex: key]",
    "file.uncomment: [name: @AT@, regex: key]",
    "file.keyvalue: [name: @AT@, key: a, value: b, append_if_not_found: True]",
    "file.patch: [name: @AT@, source: 'salt://fix']",
    "file.touch: [name: @AT@]",
    "file.copy: [name: @WORK@/home/copy, source: @AT@, user: daemon]",
    "file.hardlink: [name: @WORK@/home/copy, target: @AT@]",
    "ini.options_present: [name: @AT@, sections: {a: 1}]",
    "ssh_auth.present: [name: AAAA, user: daemon, config: @AT@]",
    "ssh_known_hosts.absent: [name: host, config: @AT@]",
    "archive.extracted: [name: @WORK@/home/to, source: @AT@, archive_format: tar]",
    "file.exists: [name: @AT@]",
    "module.run: [file.file_exists: [@AT@]]",
    "module.run: [file.access: [@AT@, r]]",
    "module.run: [file.stats: [@AT@]]",
    "module.run: [file.get_mode: [@AT@]]",
    "module.run: [file.read: [@AT@]]",
    "module.run: [file.chown: [@AT@, daemon, daemon]]",
    "module.run: [file.write: [@AT@, new]]",
    "module.run: [file.grep: [@AT@, key]]",
];

/// Each works in the directory `@AT@`.
const OF_A_DIRECTORY: [&str; 18] = [
    "file.absent: [name: @AT@/file]",
    "file.managed: [name: @AT@/new/file, contents: new, makedirs: True]",
    "file.directory: [name: @AT@, user: daemon, recurse: [user]]",
    "file.directory: [name: @AT@/, clean: True]",
    "file.directory: [name: @AT@/new]",
    "file.directory: [name: @WORK@/home, user: daemon, recurse: [user], follow_symlinks: True]",
    "file.recurse: [name: @AT@, source: 'salt://tree', user: daemon]",
    "file.recurse: [name: @WORK@/home/below, source: 'salt://tree', user: daemon]",
    "file.symlink: [name: @AT@/file, target: x, force: True]",
    "file.tidied: [name: @AT@]",
    "file.tidied: [name: @WORK@/home, followlinks: True, matches: [file]]",
    "file.pruned: [name: @AT@/empty]",
    "file.copy: [name: @WORK@/home/copy, source: @AT@, user: daemon]",
    "file.copy: [name: @AT@/new, source: @WORK@/home/own]",
    "file.rename: [name: @WORK@/home/moved, source: @AT@/file]",
    "file.patch: [name: @AT@, source: 'salt://fix']",
    "archive.extracted: [name: @AT@, source: 'salt://app.tgz', user: daemon, overwrite: True]",
    "module.run: [file.remove: [@AT@/file]]",
];

#[test]
#[cfg_attr(lacks = "root", ignore = "needs root")]
fn no_state_reads_or_writes_through_a_users_link_to_what_is_roots() {
    let scratch = machine();
    link(&scratch, "home/rc", "closed/file");
    link(&scratch, "home/dir", "closed");
    link(&scratch, "home/chain", "home/rc");
    link(&scratch, "home/below/sub", "closed/sub");
    link(&scratch, "home/dangling", "closed/new");
    link(&scratch, "home/round", "home/missing/../../closed/new");
    // The user can rename a link in their directory, whoever owns it.
    symlink("../closed/file", scratch.path("home/renamed")).unwrap();
    let at = |states: &[&str], name: &str| {
        Vec::from_iter(
            states
                .iter()
                .map(|state| state.replace("@AT@", &format!("@WORK@/home/{name}"))),
        )
    };
    let mut states = ["rc", "dir/file", "chain", "renamed"]
        .map(|name| at(&OF_A_FILE, name))
        .concat();
    states.extend(at(&OF_A_DIRECTORY, "dir"));
    let creating = [
        "file.managed: [name: @AT@, makedirs: True]",
        "file.append: [name: @AT@, text: new]",
        "file.touch: [name: @AT@]",
    ];
    states.extend([at(&creating, "dangling"), at(&creating, "round")].concat());

    let before = roots_files(&scratch);
    let previewed = scratch
        .preview_all(&numbered(&states))
        .into_iter()
        .zip(&states);
    let previewed = previewed.filter(|(_, state)| !state.starts_with("module.run"));
    for (outcome, state) in previewed.chain(
        scratch
            .apply_all(&numbered(&states))
            .into_iter()
            .zip(&states),
    ) {
        let printed = outcome.0.to_string();
        assert!(
            outcome.0["result"] == false && printed.contains("does not belong to daemon"),
            "{state}: {printed}"
        );
        assert!(!printed.contains("marked-secret"), "{state}: {printed}");
    }
    assert_eq!(roots_files(&scratch), before);
    assert_eq!(scratch.read("home/own"), "key = own\n");
    assert!(!scratch.path("home/copy").exists());
}

#[test]
#[cfg_attr(lacks = "root", ignore = "needs root")]
fn a_users_link_to_their_own_keeps_working_and_any_can_be_removed() {
    let scratch = machine();
    give(scratch.write("elsewhere/file", "old\n").as_ref());
    fs::create_dir(scratch.path("home/dotfiles")).unwrap();
    give(&scratch.path("home/dotfiles"));
    link(&scratch, "home/rc", "elsewhere/file");
    link(&scratch, "home/config", "home/dotfiles");
    link(&scratch, "home/dangling", "home/dotfiles/later");
    link(&scratch, "home/removed", "closed");
    link(&scratch, "home/replaced", "closed/file");
    symlink("closed", scratch.path("roots-own")).unwrap();
    let sls = numbered(&[
        "file.managed: [name: @WORK@/home/rc, contents: new, user: daemon]",
        "file.managed: [name: @WORK@/home/dangling, contents: later]",
        "file.recurse: [name: @WORK@/home/config, source: 'salt://tree']",
        "archive.extracted: [name: @WORK@/home/config, source: 'salt://app.tgz', user: daemon]",
        "file.absent: [name: @WORK@/home/removed]",
        "file.managed: [name: @WORK@/home/replaced, contents: new, follow_symlinks: False]",
        "file.append: [name: @WORK@/roots-own/sub/file, text: more]",
    ]);
    let changes = Vec::from_iter(
        scratch
            .apply_all(&sls)
            .into_iter()
            .map(|outcome| outcome.changed()),
    );
    assert_eq!(
        changes[5]["diff"],
        "Replace symbolic link with regular file"
    );
    scratch
        .apply_all(&sls)
        .into_iter()
        .for_each(|outcome| outcome.unchanged());
    let written = [
        "elsewhere/file",
        "home/dotfiles/later",
        "home/dotfiles/sub/file",
        "home/dotfiles/app/run",
        "closed/file",
    ];
    assert_eq!(
        written.map(|name| scratch.read(name)),
        ["new\n", "later\n", "new\n", "run\n", SECRET]
    );
    assert!(scratch.path("home/rc").is_symlink() && !scratch.path("home/replaced").is_symlink());
}

#[test]
#[cfg_attr(lacks = "root", ignore = "needs root")]
fn a_directory_that_keeps_turning_into_a_link_never_leads_out() {
    let scratch = machine();
    fs::create_dir(scratch.path("home/app")).unwrap();
    give(&scratch.path("home/app"));
    link(&scratch, "home/other", "closed");
    let round = [
        "file.managed: [name: @WORK@/home/app/file, contents: new, user: daemon, mode: 666]",
        "file.append: [name: @WORK@/home/app/file, text: more]",
        "file.directory: [name: @WORK@/home, user: daemon, recurse: [user]]",
        "file.absent: [name: @WORK@/home/app/file]",
        "archive.extracted: [name: @WORK@/home, source: 'salt://app.tgz', overwrite: True, force: False, user: daemon]",
    ];
    let (before, is_done) = (roots_files(&scratch), AtomicBool::new(false));
    let [one, other] = ["home/app", "home/other"].map(|name| scratch.path(name));
    let outcomes = std::thread::scope(|threads| {
        threads.spawn(|| {
            while !is_done.load(Ordering::Relaxed) {
                let _ = renameat2(
                    AT_FDCWD,
                    &one,
                    AT_FDCWD,
                    &other,
                    RenameFlags::RENAME_EXCHANGE,
                );
                std::thread::yield_now();
            }
        });
        let outcomes =
            std::panic::catch_unwind(|| scratch.apply_all(&numbered(&round.repeat(100))));
        is_done.store(true, Ordering::Relaxed);
        outcomes.unwrap()
    });
    assert_eq!(roots_files(&scratch), before);
    assert!(
        outcomes
            .iter()
            .all(|outcome| !outcome.0.to_string().contains("marked-secret"))
    );
}

#[test]
#[cfg_attr(lacks = "root", ignore = "needs root")]
fn a_users_pipe_holds_nothing_up_and_their_set_id_program_does_not_become_roots() {
    let scratch = machine();
    nix::unistd::mkfifo(&scratch.path("home/pipe"), nix::sys::stat::Mode::S_IRWXU).unwrap();
    give(&scratch.path("home/pipe"));
    scratch
        .apply("'@WORK@/home/pipe': {file.append: [text: new]}")
        .failed_with("is a pipe of daemon");

    fs::set_permissions(scratch.path("home/own"), Permissions::from_mode(0o4755)).unwrap();
    let sls = numbered(&[
        "file.copy: [name: @WORK@/copy, source: @WORK@/home/own]",
        "file.directory: [name: @WORK@/home, user: root, recurse: [user]]",
    ]);
    scratch.apply(&sls).changed();
    for name in ["copy", "home/own"] {
        let found = scratch.path(name).metadata().unwrap();
        assert_eq!((found.uid(), found.mode() & 0o7777), (0, 0o755), "{name}");
    }
}

#[test]
#[cfg_attr(lacks = "root", ignore = "needs root")]
fn creates_does_not_tell_what_is_behind_a_users_link() {
    let scratch = machine();
    link(&scratch, "home/there", "closed/file");
    link(&scratch, "home/not-there", "closed/nothing");
    let state = |name| format!("cmd.run: [name: 'true', creates: @WORK@/home/{name}]");
    for outcome in scratch.apply_all(&numbered(&["there", "not-there"].map(state))) {
        outcome.unchanged();
    }
}
