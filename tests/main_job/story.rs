//! The R4.2 bug report: a user top that failed every second run, and in templates always.

use crate::sandbox::{Package, Sandbox};

const TOP: &str = "user:\n  'dom0':\n    - qubes-vm\n  'fedora-38':\n    - package\n";
const QUBES_VM: &str = "\
create-qubes-www:
  qvm.vm:
    - name: WWW
    - present:
      - template: fedora-38
      - label: orange
    - prefs:
      - label: orange
";
const LINK: &str = "/srv/salt/_tops/base/qubes.user-dirs.top";

/// The report installs jq, which this machine may have already.
fn reporters_host() -> Sandbox {
    let host = Sandbox::new();
    host.run("qubesctl state.sls qubes.user-dirs").ok();
    // By this module we know that the original is installed.
    host.write("/srv/salt/_modules/topd.py", "");
    host.write("/srv/user_salt/top.sls", TOP);
    host.write("/srv/user_salt/qubes-vm.sls", QUBES_VM);
    host.write("/srv/user_salt/package.sls", "story-jq:\n  pkg.installed\n");
    host
}

fn works_ten_times(host: &Sandbox, arguments: &str, has_link: bool) {
    let command = format!("qubesctl --show-output --targets fedora-38 state.highstate {arguments}");
    for round in 0..10 {
        let run = host.run(&format!("{command} && qvm-ls --raw-list --running"));
        assert_eq!(run.code, 0, "round {round}: {run}");
        for expected in ["ID: create-qubes-www", "fedora-38:\n", "ID: story-jq"] {
            assert!(
                run.stdout.contains(expected),
                "round {round} lacks {expected}: {run}"
            );
        }
        assert_eq!(
            run.stdout.matches("(changed=").count(),
            if round == 0 { 2 } else { 0 },
            "round {round}: {run}"
        );
        assert!(
            run.stdout.ends_with("\ndom0\n"),
            "a qube was left running: {run}"
        );
        let warnings: Vec<_> = run.stderr.lines().collect();
        if has_link {
            assert!(warnings.is_empty(), "{run}");
        } else {
            assert!(
                matches!(warnings[..], [line] if line.contains(LINK) && line.contains("doctor --fix")),
                "{run}"
            );
        }
    }
    assert_eq!(
        host.run("qvm-prefs WWW label; qvm-prefs WWW template").ok(),
        "orange\nfedora-38\n"
    );
    let installed = "cat /usr/share/story-jq/version";
    assert_eq!(host.in_qube("WWW", installed).ok(), "1.0\n");
    assert_ne!(host.in_qube("debian-12", installed).code, 0);
    assert_ne!(host.run(installed).code, 0);
    assert!(!std::path::Path::new("/usr/share/story-jq").exists());
    assert!(!host.run("qvm-ls --raw-list").ok().contains("disp-mgmt"));
}

fn with_apt(prepare: &str, arguments: &str, has_link: bool) {
    let host = reporters_host();
    host.apt_repository("fedora-38", &[Package::new("story-jq", "1.0")]);
    host.run(prepare).ok();
    works_ten_times(&host, arguments, has_link);
    assert_eq!(
        host.in_qube("fedora-38", "dpkg-query -Wf '${Status}' story-jq")
            .ok(),
        "install ok installed"
    );
}

#[test]
fn with_the_link() {
    with_apt(&format!("test -L {LINK}"), "", true);
}

#[test]
fn with_the_link_and_saltenv() {
    with_apt(&format!("test -L {LINK}"), "saltenv=user", true);
}

#[test]
fn without_the_link() {
    with_apt(&format!("rm {LINK}"), "", false);
}

#[test]
fn with_no_base_top() {
    with_apt("rm /srv/salt/_tops/base/*", "", false);
}

#[test]
fn with_no_base_top_and_saltenv() {
    with_apt("rm /srv/salt/_tops/base/*", "saltenv=user", false);
}

#[test]
#[cfg_attr(lacks = "dnf", ignore = "needs dnf")]
fn with_dnf() {
    let host = reporters_host();
    host.dnf_repository("fedora-38", &[Package::new("story-jq", "1.0")]);
    works_ten_times(&host, "", true);
    host.in_qube("fedora-38", "rpm -q story-jq").ok();
}

#[test]
fn doctor_makes_the_link() {
    let host = reporters_host();
    let before = host.run(&format!("rm {LINK}; qubesctl doctor"));
    assert!(before.code == 1 && before.stdout.contains(LINK), "{before}");
    host.run(&format!(
        "test ! -e {LINK} && qubesctl doctor --fix && test -e {LINK}"
    ))
    .ok();
    assert_eq!(host.run("qubesctl doctor").ok(), "Nothing to fix.\n");
}

#[test]
fn syncing_takes_nothing_away() {
    let host = reporters_host();
    for sync in [
        "saltutil.sync_all refresh=true",
        "saltutil.clear_cache",
        "--sync-extmods test.ping",
    ] {
        let command = format!("qubesctl {sync}");
        assert_eq!(host.run(&command).ok(), host.run(&command).ok());
        host.run("qubesctl state.highstate").ok();
    }
}
