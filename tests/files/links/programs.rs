//! Programs that root runs: no user's link leads them astray, and their arguments hold no secret.

use std::fs;
use std::os::unix::fs::{PermissionsExt, lchown, symlink};

use crate::scratch::{Scratch, numbered};

/// `home` is daemon's, and `closed` is root's.
fn machine() -> Scratch {
    let mut scratch = Scratch::new();
    for name in ["closed/app", "home/sub/app"] {
        fs::create_dir_all(scratch.path(name)).unwrap();
    }
    lchown(scratch.path("home"), Some(1), Some(1)).unwrap();
    let path = format!(
        "{}:/usr/sbin:/usr/bin:/sbin:/bin",
        scratch.path("bin").display()
    );
    scratch.environment = vec![
        ("PATH", path),
        ("HOME", scratch.path("").display().to_string()),
    ];
    scratch
}

/// `script` runs in the place of `program`, in the work directory.
fn stand_in(scratch: &Scratch, program: &str, script: &str) {
    let text = format!("#!/bin/sh\ncd {}\n{script}\n", scratch.path("").display());
    let path = scratch.write(&format!("bin/{program}"), text);
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

/// What the user could do once the paths are checked, seen from outside the program's namespace.
const SWAP: &str =
    "w=/proc/$PPID/root$PWD; mv $w/home/sub $w/home/moved; ln -s $PWD/closed $w/home/sub";

const ORIGIN: &str = "cmd.run: [name: 'git init -q origin && cd origin && touch file && git add . && \
    git -c user.name=a -c user.email=a@a commit -qm a', cwd: @WORK@/home/]";

#[test]
#[cfg_attr(any(lacks = "root", lacks = "git"), ignore = "needs root and git")]
fn git_stays_in_the_directory_that_was_checked() {
    let scratch = machine();
    stand_in(
        &scratch,
        "git",
        &format!(
            "case \"$*\" in *clone*sub/app) {SWAP};; *init*|*add*|*commit*) cd $OLDPWD;; esac; exec /usr/bin/git \"$@\""
        ),
    );
    let states = [
        ORIGIN,
        "git.cloned: [name: @WORK@/home/origin, target: @WORK@/home/sub/app]",
        "git.latest: [name: @WORK@/home/origin, target: @WORK@/home/new/app]",
    ];
    for outcome in scratch.apply_all(&numbered(&states)) {
        outcome.changed();
    }
    assert!(
        scratch.path("home/moved/app/file").exists() && scratch.path("home/new/app/file").exists()
    );
    assert!(!scratch.path("closed/app/.git").exists());
    scratch.apply(&numbered(&states[2..])).unchanged();
    lchown(scratch.path("closed/app"), Some(1), None).unwrap();
    let users = "a: {git.cloned: [name: @WORK@/home/origin, target: @WORK@/closed/app]}";
    scratch.apply(users).failed_with("belongs to another user");
}

#[test]
#[cfg_attr(lacks = "root", ignore = "needs root")]
fn useradd_follows_no_link_that_comes_after_the_check() {
    let scratch = machine();
    stand_in(&scratch, "useradd", &format!("{SWAP}; mkdir home/sub/new"));
    let state = "a: {module.run: [user.add: [name: qubesctl-nobody, home: @WORK@/home/sub/new]]}";
    scratch.apply(state).failed_with("symbolic links");
    assert!(!scratch.path("closed/new").exists());
}

#[test]
#[cfg_attr(lacks = "root", ignore = "needs root")]
fn a_file_system_lands_on_the_directory_that_was_checked() {
    let mut scratch = machine();
    scratch.has_own_mounts = true;
    stand_in(
        &scratch,
        "mount",
        &format!("test -e home/moved || {{ {SWAP}; }}; exec /usr/bin/mount \"$@\""),
    );
    let outcomes = scratch.apply_all(&numbered(&[
        "module.run: [mount.mount: [@WORK@/home/sub/app, none, {fstype: ramfs}]]",
        "cmd.run: [name: 'stat -fc %T home/moved/app; ! mountpoint -q closed/app', cwd: @WORK@]",
        "mount.unmounted: [name: @WORK@/home/moved/app]",
        "cmd.run: [name: '! mountpoint -q @WORK@/home/moved/app']",
    ]));
    let changes = Vec::from_iter(outcomes.into_iter().map(|outcome| outcome.changed()));
    assert_eq!(changes[1]["stdout"], "ramfs");
}

#[test]
#[cfg_attr(any(lacks = "root", lacks = "git"), ignore = "needs root and git")]
fn no_password_is_an_argument_of_git_or_pip() {
    let scratch = machine();
    symlink(
        scratch.write("linked", "# mine\n"),
        scratch.path(".gitconfig"),
    )
    .unwrap();
    stand_in(
        &scratch,
        "git",
        "echo \"$@\" >>arguments; exec /usr/bin/git \"$@\"",
    );
    stand_in(
        &scratch,
        "pip",
        "echo \"$@\" >>arguments; { echo $PIP_INDEX_URL; cat $3; } >>given",
    );
    let states = numbered(&[
        r##"git.config_set: [name: a.b, global: True, multivar: [' MARK/&\1"#', "MARK\n\tx", '']]"##,
        "git.config_set: [name: core.autocrlf, value: input, global: True]",
        "module.run: [pip.install: [pkgs: ['git+https://me:MARK@c.invalid/c'], bin_env: @WORK@/bin/pip, \
         index_url: 'https://me:MARK@a.invalid', extra_index_url: 'https://MARK@b.invalid']]",
    ]);
    for outcome in scratch.apply_all(&states) {
        outcome.changed();
    }
    scratch.apply_all(&states).remove(0).unchanged();
    assert!(scratch.path(".gitconfig").is_symlink() && scratch.read("linked").contains("MARK"));
    assert!(!scratch.read("arguments").contains("MARK"));
    for url in ["MARK@a.invalid", "MARK@b.invalid", "MARK@c.invalid"] {
        assert!(scratch.read("given").contains(url), "{url}");
    }
}

#[test]
#[cfg_attr(lacks = "root", ignore = "needs root")]
fn tar_follows_a_users_link_only_as_its_argument_and_to_their_own() {
    let scratch = machine();
    scratch.write("packed/below/file", "new");
    symlink("sub", scratch.path("home/own")).unwrap();
    symlink("../closed", scratch.path("home/below")).unwrap();
    let mut outcomes = scratch.apply_all(&numbered(&[
        "module.run: [archive.tar: [cf, @WORK@/home/a.tar, {sources: below/file}, {cwd: @WORK@/packed}]]",
        "module.run: [archive.tar: [xf, a.tar, {dest: own}, {cwd: @WORK@/home}]]",
        "module.run: [archive.tar: [xf, a.tar, {cwd: @WORK@/home}]]",
    ]));
    outcomes.remove(2).failed_with("below/file");
    assert_eq!(scratch.read("home/sub/below/file"), "new");
    assert!(!scratch.path("closed/file").exists());
}
