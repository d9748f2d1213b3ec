//! Real package managers in qubes and in dom0, and the update features.

use crate::sandbox::{Package, Sandbox};

const NOTIFY: &str = "/usr/lib/qubes/upgrades-status-notify";

fn features(host: &Sandbox, qube: &str) -> String {
    host.run(&format!(
        "qvm-features {qube} | grep update | sed -E 's/[0-9-]{{10}} [0-9:]{{8}}$/TIME/'"
    ))
    .ok()
}

/// Installs version 1 in a template, then upgrades it to version 2.
fn install_and_upgrade(
    publish: impl Fn(&Sandbox, &[Package]),
    install: &str,
    refresh: &str,
    upgrade: &str,
) {
    let host = Sandbox::new();
    let broken = Package::new("broken", "1").script("exit 1");
    publish(
        &host,
        &[
            Package::new("tiny", "1").depends("tinier"),
            Package::new("tinier", "1"),
            broken,
        ],
    );
    host.in_qube(
        "debian-12",
        &format!("{refresh} && {install} tiny && ! {install} broken"),
    )
    .ok();
    assert_eq!(
        host.in_qube("vault", "cat /usr/share/tin{y,ier}/version")
            .ok(),
        "1\n1\n"
    );
    assert_eq!(host.in_qube("fedora-38", "test -e /usr/share/tiny").code, 1);
    assert!(!std::path::Path::new("/usr/share/tiny").exists());

    publish(&host, &[Package::new("tiny", "2")]);
    host.in_qube("debian-12", &format!("{refresh} && {NOTIFY}"))
        .ok();
    assert_eq!(
        features(&host, "debian-12"),
        "updates-available  1\nlast-updates-check  TIME\n"
    );
    host.in_qube("debian-12", &format!("{upgrade} && {NOTIFY}"))
        .ok();
    assert_eq!(
        features(&host, "debian-12"),
        "updates-available  \nlast-updates-check  TIME\nlast-update  TIME\n"
    );
    assert_eq!(
        host.in_qube("vault", "cat /usr/share/tiny/version").ok(),
        "2\n"
    );
}

#[test]
fn apt_changes_one_template_and_reports_its_updates() {
    let publish =
        |host: &Sandbox, packages: &[Package]| _ = host.apt_repository("debian-12", packages);
    install_and_upgrade(
        publish,
        "apt-get -y install",
        "apt-get update",
        "apt-get -y dist-upgrade",
    );
}

#[test]
#[cfg_attr(lacks = "dnf", ignore = "needs dnf")]
fn dnf_changes_one_template_and_reports_its_updates() {
    let publish =
        |host: &Sandbox, packages: &[Package]| _ = host.dnf_repository("debian-12", packages);
    install_and_upgrade(
        publish,
        "dnf -y install",
        "dnf --refresh makecache",
        "dnf -y upgrade",
    );
}

#[test]
fn qubes_dom0_update_installs_in_dom0_and_says_that_it_is_a_stand_in() {
    let host = Sandbox::new();
    host.apt_repository("dom0", &[Package::new("tiny", "1")]);
    let run = host.run("qubes-dom0-update -y --console --show-output tiny");
    assert!(run.code == 0 && run.stderr.contains("stand-in"), "{run}");
    assert_eq!(host.read("/usr/share/tiny/version"), "1\n");

    host.apt_repository("dom0", &[Package::new("tiny", "2")]);
    assert_eq!(host.run("qubes-dom0-update --check-only").code, 100);
}
