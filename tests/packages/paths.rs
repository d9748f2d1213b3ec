//! Paths that are spelt otherwise than the kernel lists them, or that name too much.

use serde_json::json;

use crate::runs::state;
use crate::sandbox::Sandbox;

/// A tmpfs shows any text as its device, so a file stands in for a disk.
const SETUP: &str = "mkdir -p /mnt/real/disk /mnt/real/old /mnt/by-id; touch /mnt/xvdz
ln -s real /mnt/link; ln -s ../xvdz /mnt/by-id/disk
mount -t tmpfs /mnt/xvdz /mnt/real/disk; mount -t tmpfs tmpfs /mnt/real/old";

#[test]
#[cfg_attr(lacks = "root", ignore = "needs root")]
fn mounts_are_recognised_through_links_and_a_failure_shows_no_password() {
    let host = Sandbox::new();
    host.write(
        "/srv/salt/case.sls",
        "
point: {mount.mounted: [name: /mnt/link/disk, device: /mnt/xvdz, fstype: tmpfs, persist: false]}
device: {mount.mounted: [name: /mnt/real/disk, device: /mnt/by-id/disk, fstype: tmpfs, persist: false]}
old: {mount.unmounted: [name: /mnt/link/old]}
refused: {mount.mounted: [name: /mnt/by-id, device: tmpfs, fstype: tmpfs, opts: password=secret]}
",
    );
    let run = host.run(&format!("{SETUP}\nqubesctl --out=json state.sls case"));
    for id in ["point", "device"] {
        let kept = state(&run, id);
        assert_eq!(kept["result"], true, "{run}");
        assert_eq!(kept["changes"], json!({}), "{run}");
    }
    assert_eq!(state(&run, "old")["changes"], json!({"umount": true}));
    assert_eq!(state(&run, "refused")["result"], false);
    assert!(!run.stdout.contains("secret"), "{run}");
}

#[test]
fn force_clone_does_not_empty_the_root_directory() {
    let host = Sandbox::new();
    host.write(
        "/srv/salt/case.sls",
        "root: {git.latest: [name: /mnt/origin, target: /, force_clone: true]}",
    );
    let run = host.run("git init -q /mnt/origin; qubesctl --out=json state.sls case test=True");
    assert_eq!(
        state(&run, "root")["comment"],
        "Refusing to empty / for 'force_clone'"
    );
}

#[test]
fn a_repositorys_key_follows_the_tree() {
    let host = Sandbox::new();
    host.write(
        "/srv/salt/case.sls",
        "repo: {pkgrepo.managed: [name: 'deb [signed-by=/mnt/own.gpg] file:/keyed stable main', key_url: 'salt://key', refresh: false]}",
    );
    // Each is an OpenPGP key packet of two bytes.
    let run = host.run(
        r"for key in A A B; do
            printf '\x98\x02\x04%s' $key >/srv/salt/key
            qubesctl --out=json state.sls case | grep -o 'already configured\|Configured'
            cmp /srv/salt/key /mnt/own.gpg || exit
          done",
    );
    assert_eq!(run.ok(), "Configured\nalready configured\nConfigured\n");
}
