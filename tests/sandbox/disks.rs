//! What lasts in which kind of qube, and volumes: clones and revisions.

use crate::sandbox::Sandbox;

/// `as QUBE COMMAND` runs a command as root; `once` also shuts the qube down.
const HELPERS: &str = r#"set -e
    as() { qvm-run -p -u root "$@"; }
    once() { as "$@"; qvm-shutdown --wait "$1"; }
"#;

fn run(host: &Sandbox, script: &str) -> String {
    host.run(&format!("{HELPERS}{script}")).ok()
}

#[test]
fn an_app_qube_keeps_only_its_private_directories() {
    let host = Sandbox::new();
    let places =
        "/etc/x /usr/x /var/log/x /opt/x /srv/x /tmp/x /run/x /home/user/x /rw/x /usr/local/x";
    host.in_qube("vault", &format!("touch {places}")).ok();
    assert_eq!(
        host.in_qube("vault", &format!("ls {places}")).stdout,
        "/home/user/x\n/rw/x\n/usr/local/x\n"
    );

    host.in_qube("fedora-38", &format!("touch {places}")).ok();
    assert_eq!(
        host.in_qube("work", &format!("ls {places}")).stdout,
        "/etc/x\n/opt/x\n/srv/x\n/usr/x\n/var/log/x\n"
    );
    assert_eq!(host.run(&format!("ls {places}")).stdout, "");
}

#[test]
fn a_template_change_shows_after_its_shutdown_and_the_qube_s_restart() {
    let script = "
        look() { as vault 'cat /etc/x 2>/dev/null || echo old'; qvm-volume info vault:root is_outdated; }
        as debian-12 'echo new >/etc/x'; look
        qvm-shutdown --wait debian-12; look
        qvm-shutdown --wait vault; look";
    assert_eq!(
        run(&Sandbox::new(), script),
        "old\nFalse\nold\nTrue\nnew\nFalse\n"
    );
}

#[test]
fn a_disposable_starts_from_its_template_s_home_and_keeps_nothing() {
    let script = "
        once default-mgmt-dvm 'echo template >/home/user/x'
        qvm-create -C DispVM -t default-mgmt-dvm -l red d
        once d 'cat /home/user/x; echo changed >/home/user/x'
        as d 'cat /home/user/x'";
    assert_eq!(run(&Sandbox::new(), script), "template\ntemplate\n");
}

#[test]
fn a_clone_has_the_content_and_then_goes_its_own_way() {
    let script = "
        once debian-12 'echo original >/etc/x'
        qvm-clone debian-12 copy; qvm-create -C StandaloneVM -t debian-12 -l red solo
        once copy 'cat /etc/x; echo changed >/etc/x'
        for qube in debian-12 copy solo; do as $qube 'cat /etc/x'; done";
    assert_eq!(
        run(&Sandbox::new(), script),
        "original\noriginal\nchanged\noriginal\n"
    );
}

#[test]
fn reverting_a_root_volume_undoes_the_last_boot() {
    let host = Sandbox::new();
    let script = "
        once debian-12 'echo good >/etc/x'
        as debian-12 'echo bad >/etc/x; rm /usr/bin/tac'
        qvm-volume revert debian-12:root 2>&1 || qvm-shutdown --wait debian-12";
    assert!(run(&host, script).contains("not cleanly stopped"));
    assert_eq!(
        run(
            &host,
            "qvm-volume revert debian-12:root; as vault 'tac /etc/x'"
        ),
        "good\n"
    );
}

/// So many boots that the layers are merged twice.
#[test]
#[cfg_attr(lacks = "root", ignore = "needs root")]
fn many_boots_keep_every_change_and_every_deletion() {
    let host = Sandbox::new();
    let script = "
        once debian-12 'mkdir -p /opt/d/old; touch /opt/gone /opt/becomes; rm /usr/bin/tac'
        once debian-12 'rm -r /opt/d /opt/gone /opt/becomes /usr/lib/apt; mkdir -p /opt/d/new /opt/becomes /usr/lib/apt'
        once debian-12 'chown user /opt/d; chmod 710 /opt/d'
        for boot in $(seq 25); do once debian-12 'echo >>/etc/count'; done";
    run(&host, script);
    let found = host.in_qube(
        "vault",
        "wc -l </etc/count; find /opt /usr/lib/apt /usr/bin/ta[c] | sort; stat -c '%U %a' /opt/d",
    );
    assert_eq!(
        found.stdout,
        "25\n/opt\n/opt/becomes\n/opt/d\n/opt/d/new\n/usr/lib/apt\nuser 710\n"
    );
    assert!(
        std::fs::read_dir(host.directory().join("layers"))
            .unwrap()
            .count()
            < 25
    );
}
