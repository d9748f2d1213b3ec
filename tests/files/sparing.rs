//! What a state was not asked to remove, replace or give away stays as it is.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::process::Command;
use std::time::{Duration, SystemTime};

use crate::scratch::{Scratch, numbered};

const DAY: Duration = Duration::from_secs(86_400);

fn date(scratch: &Scratch, name: &str, time: SystemTime) {
    let file = File::open(scratch.path(name)).unwrap();
    file.set_modified(time).unwrap();
}

#[test]
fn tidying_heeds_a_limit_that_stands_alone_and_keeps_the_directories_of_what_it_spares() {
    let scratch = Scratch::new();
    let (old, future) = (SystemTime::now() - 40 * DAY, SystemTime::now() + 40 * DAY);
    for name in "aged/old aged/new aged/future aged/used/new aged/idle/old sized/small named/sub/keep named/sub/other".split(' ') {
        scratch.write(name, "");
    }
    scratch.write("sized/large", [0; 2000]);
    for name in ["aged/old", "aged/used", "aged/idle/old", "aged/idle"] {
        date(&scratch, name, old);
    }
    date(&scratch, "aged/future", future);
    for outcome in scratch.apply_all(&numbered(&[
        "file.tidied: [name: @WORK@/aged, age: 30, time_comparison: mtime, rmdirs: True]",
        "file.tidied: [name: @WORK@/sized, size: 1k]",
        "file.tidied: [name: @WORK@/named, exclude: [keep], rmdirs: True]",
    ])) {
        outcome.changed();
    }
    assert_eq!(
        scratch.listing().join(" "),
        "aged aged/future aged/new aged/used aged/used/new named named/sub named/sub/keep sized sized/small"
    );
}

#[test]
fn a_no_deletes_nothing_however_it_is_written() {
    let scratch = Scratch::new();
    scratch.write("data/file", "kept\n");
    let mut outcomes = scratch.apply_all(&numbered(&[
        "module.run: [file.find: [@WORK@/data, delete: False]]",
        "module.run: [file.find: [@WORK@/data, delete: 'false']]",
        "module.run: [file.find: [@WORK@/data, '*.bak', delete]]",
        "file.directory: [name: @WORK@/data, clean: 'False']",
        "file.managed: [name: @WORK@/data/file, contents: new, replace: 'no']",
        "file.managed: [name: @WORK@/shown, contents: old]",
        "file.managed: [name: @WORK@/shown, contents: new, show_changes: 'False']",
    ]));
    assert_eq!(scratch.read("data/file"), "kept\n");
    assert_eq!(
        outcomes.pop().unwrap().changed()["diff"],
        "<show_changes=False>"
    );
    outcomes.remove(2).failed_with("nothing is deleted");
    outcomes.remove(1).failed_with("invalid file type");
    assert_eq!(
        outcomes.remove(0).changed()["file.find"]
            .as_array()
            .unwrap()
            .len(),
        2
    );
}

#[test]
fn a_copy_and_a_backup_go_where_they_are_meant_to() {
    let scratch = Scratch::new();
    for name in [
        "source/new",
        "into/precious",
        "was-a-file",
        "../salt/a/b/file",
    ] {
        scratch.write(name, name);
    }
    for outcome in scratch.apply_all(&numbered(&[
        "file.copy: [name: @WORK@/into, source: @WORK@/source/, subdir: True, force: True]",
        "file.directory: [name: @WORK@/was-a-file, backupname: backup]",
        "module.run: [cp.get_dir: ['salt://./././a////////b', @WORK@/got]]",
    ])) {
        outcome.changed();
    }
    assert_eq!(
        scratch.listing().join(" "),
        "backup got got/b got/b/file into into/precious into/source into/source/new source source/new was-a-file"
    );
}

#[test]
#[cfg_attr(lacks = "root", ignore = "needs root")]
fn a_move_to_a_full_disk_leaves_what_was_there_and_no_half_copy() {
    let mut scratch = Scratch::new();
    scratch.has_own_mounts = true;
    scratch.write("large/a", "fits");
    scratch.write("large/b", vec![1; 100_000]);
    scratch.write("small/a", "fits");
    let prepare = "mkdir disk; mount -t tmpfs -o size=32k none disk; mkdir disk/old disk/gone; touch disk/old/file disk/gone/file";
    let mut outcomes = scratch.apply_all(&numbered(&[
        &format!("cmd.run: [name: '{prepare}', cwd: @WORK@]"),
        "file.rename: [name: @WORK@/disk/new, source: @WORK@/large]",
        "file.rename: [name: @WORK@/disk/old, source: @WORK@/large, force: True]",
        "file.symlink: [name: @WORK@/large, target: x, backupname: @WORK@/disk/old, force: True]",
        "file.rename: [name: @WORK@/disk/gone, source: @WORK@/small, force: True]",
        "cmd.run: [name: 'find . -type f | sort | xargs; ls -A disk | xargs', cwd: @WORK@]",
    ]));
    assert_eq!(
        outcomes.pop().unwrap().changed()["stdout"],
        "./disk/gone/a ./disk/old/file ./large/a ./large/b\ngone old"
    );
    for outcome in outcomes.drain(1..4) {
        outcome.failed_with("No space left on device");
    }
}

#[test]
fn an_edit_keeps_the_lines_and_sections_that_it_is_not_about() {
    let mut scratch = Scratch::new();
    scratch.set_pillar("key:");
    let peers = "[Peer]\nPublicKey = a\n\n[Peer]\nPublicKey = b\n";
    scratch.write("wg0.conf", format!("[Interface]\nDNS = 1\n\n{peers}"));
    scratch.write("settings", "a=1\n");
    scratch.write("key", "secret\n");
    let sls = numbered(&[
        r#"file.keyvalue: [name: @WORK@/settings, key: a, value: "2\nb=3"]"#,
        "file.managed: [name: @WORK@/key, contents_pillar: key]",
        "file.keyvalue: [name: @WORK@/settings, key: z, value: 1, count: -1, append_if_not_found: True]",
        "ini.options_present: [name: @WORK@/wg0.conf, sections: {Interface: {DNS: 2}}]",
    ]);
    let mut outcomes = scratch.apply_all(&sls);
    outcomes.remove(0).failed_with("must fit on one line");
    assert!(
        outcomes[0].0["warnings"]
            .to_string()
            .contains("has no value"),
        "{outcomes:?}"
    );
    assert_eq!(
        ["wg0.conf", "settings", "key"].map(|name| scratch.read(name)),
        [
            &format!("[Interface]\nDNS = 2\n\n{peers}"),
            "a=1\nz=1\n",
            "secret\n"
        ]
    );
    for outcome in scratch.apply_all(&sls).into_iter().skip(1) {
        outcome.unchanged();
    }
}

#[test]
fn a_mount_point_has_one_device_at_boot() {
    let scratch = Scratch::new();
    let others = "/dev/stick /data vfat noauto 0 0\n/data /data none bind,ro 0 0\n/dev/a none swap defaults 0 0\n";
    scratch.write(
        "fstab",
        format!("{others}/dev/old /data ext4 defaults 0 0\n/dev/older /data ext4 defaults 0 0\n"),
    );
    let sls = numbered(&[
        "mount.fstab_present: [name: /dev/new, fs_file: /data, fs_vfstype: ext4, config: @WORK@/fstab, mount: False]",
        "mount.fstab_present: [name: /dev/b, fs_file: none, fs_vfstype: swap, config: @WORK@/fstab]",
    ]);
    scratch.apply_all(&sls);
    assert_eq!(
        scratch.read("fstab"),
        format!(
            "{others}/dev/new\t\t/data\text4\tdefaults\t0 0\n/dev/b\t\tnone\tswap\tdefaults\t0 0\n"
        )
    );
    scratch
        .apply_all(&sls)
        .into_iter()
        .for_each(|it| it.unchanged());
}

#[test]
fn an_empty_list_of_packages_does_not_install_the_states_id() {
    let sls = "my-tools: {pip.installed: [pkgs: []], npm.installed: [pkgs: []]}";
    Scratch::new()
        .preview_all(sls)
        .into_iter()
        .for_each(|it| it.unchanged());
}

#[test]
#[cfg_attr(lacks = "root", ignore = "needs root")]
fn a_user_gains_no_set_id_program_and_no_shared_directory_of_keys() {
    let scratch = Scratch::new();
    for name in ["taken", "left"] {
        let program = scratch.write(name, "old");
        chown(&program, Some(1), Some(1)).unwrap();
        fs::set_permissions(&program, Permissions::from_mode(0o6755)).unwrap();
    }
    for outcome in scratch.apply_all(&numbered(&[
        "file.managed: [name: @WORK@/taken, contents: new, user: root]",
        "file.managed: [name: @WORK@/left, contents: new]",
        "ssh_auth.present: [name: AAAAB3NzaC1yc2E=, user: daemon, config: '@WORK@/keys/%u']",
    ])) {
        outcome.changed();
    }
    let found = |name| scratch.path(name).metadata().unwrap();
    assert_eq!(
        ["taken", "left"].map(|name| (found(name).uid(), found(name).mode() & 0o7777)),
        [(0, 0o755), (1, 0o6755)]
    );
    assert_eq!(
        ["keys", "keys/daemon"].map(|name| found(name).uid()),
        [0, 1]
    );
}

#[test]
fn a_file_that_a_pattern_matches_is_no_option_of_tar() {
    let scratch = Scratch::new();
    scratch.write("--remove-files", "");
    scratch.write("precious", "");
    scratch.apply("configure: test.nop").unchanged();
    let output = Command::new(env!("CARGO_BIN_EXE_qubesctl"))
        .args([
            "--dom0-only",
            "-c",
            "../etc",
            "archive.tar",
            "cf",
            "all.tar",
            "*",
        ])
        .current_dir(scratch.path(""))
        .output()
        .unwrap();
    assert_eq!(
        scratch.listing(),
        ["--remove-files", "all.tar", "precious"],
        "{output:?}"
    );
}
