//! Which qubes are configured, and in which order.

use crate::{host_greeting, sorted_lines};

#[test]
fn selection_flags() {
    let host = host_greeting(&["dom0"]);
    host.run("qvm-tags work add office; qvm-tags vault add office; qvm-create --class DispVM -t default-dvm -l red work-disp").ok();
    for (flags, expected) in [
        ("--templates", "debian-12 fedora-38"),
        ("--standalones", ""),
        (
            "--templates --app --exclude 'sys-*,default-*'",
            "debian-12 fedora-38 personal vault work",
        ),
        ("--all --exclude '*-*'", "personal vault work"),
        ("--templates --targets vault,dom0", "vault"),
        ("--targets 'sys-*,w*'", "sys-firewall sys-net work"),
        ("--targets work-disp", "work-disp"),
        ("--targets ''", ""),
        ("--tags office", "vault work"),
        ("--based-on debian-12", "vault"),
        ("--tags office --based-on fedora-38", "work"),
    ] {
        let output = host
            .run(&format!("qubesctl --skip-dom0 {flags} state.highstate"))
            .ok();
        let chosen: Vec<_> = sorted_lines(&output)
            .iter()
            .map(|line| line.trim_end_matches(": SKIP (nothing to do)"))
            .collect();
        assert_eq!(chosen.join(" "), expected, "{flags}");
    }
    let typo = host.run("qubesctl --skip-dom0 --based-on debain-12 state.highstate");
    assert!(
        typo.code == 1 && typo.stderr.contains("no qube 'debain-12'"),
        "{typo}"
    );
}

#[test]
fn unmanageable_qubes_are_skipped_without_a_boot() {
    let host = host_greeting(&["*"]);
    let run = host.run(
        "qvm-features work os Windows; qvm-features personal qrexec ''; qvm-features vault prohibit-start compromised
         qubesctl --skip-dom0 --targets work,personal,vault state.highstate",
    );
    assert!(
        !run.calls
            .iter()
            .any(|call| call.contains("Start") || call.contains("Create")),
        "{:?}",
        run.calls
    );
    assert_eq!(
        sorted_lines(&run.ok()),
        [
            "personal: SKIP (no qrexec agent)",
            "vault: SKIP (prohibit-start is set)",
            "work: SKIP (Windows cannot be managed)"
        ]
    );
}

#[test]
fn a_template_finishes_before_its_qubes_and_concurrency_is_kept() {
    let host = host_greeting(&["*"]);
    let run = host.run("qubesctl --skip-dom0 --max-concurrency 2 --targets 'debian-12,fedora-38,personal,vault,work' state.highstate");
    assert_eq!(run.code, 0, "{run}");
    let (mut alive, mut most, mut targets) = (0, 0, Vec::new());
    for call in &run.calls {
        if let Some((_, name)) = call.split_once("name=disp-mgmt-") {
            alive += 1;
            most = most.max(alive);
            targets.push((name.split('_').next().unwrap(), alive));
        } else if call.starts_with("admin.vm.Kill+ disp-mgmt-") {
            alive -= 1;
        }
    }
    assert_eq!((most, alive, targets.len()), (2, 0, 5), "{targets:?}");
    let place = |text: String| run.calls.iter().position(|call| call.contains(&text));
    for (template, qube) in [("debian-12", "vault"), ("fedora-38", "work")] {
        let ended = place(format!("admin.vm.Kill+ disp-mgmt-{template}")).unwrap();
        let began = place(format!("name=disp-mgmt-{qube}")).unwrap();
        assert!(ended < began, "{qube} began beside {template}");
    }
}

#[test]
fn a_running_qube_stays_running() {
    let host = host_greeting(&["*"]);
    let run = host.run("qvm-start vault; qubesctl --skip-dom0 --max-concurrency auto --targets vault state.highstate; qvm-ls --raw-list --running");
    assert_eq!(run.ok(), "vault: OK\ndom0\nvault\n");
}

#[test]
fn an_unknown_tag_is_an_error_and_dom0_can_be_excluded() {
    let host = host_greeting(&["*"]);
    let typo = host.run("qubesctl --skip-dom0 --tags ofice state.highstate");
    assert!(
        typo.code == 1 && typo.stderr.contains("no qube has the tag 'ofice'"),
        "{typo}"
    );
    let run = host
        .run("qubesctl --targets vault --exclude dom0 state.highstate && test ! -e /home/hello");
    assert_eq!(run.ok(), "vault: OK\n");
}

#[test]
fn a_root_for_any_environment_reaches_a_qube() {
    let host = host_greeting(&["dom0"]);
    host.write(
        "/etc/salt/minion.d/z.conf",
        "file_roots:\n  base: [/srv/salt]\n  __env__: [/srv/envs/__env__]\n",
    );
    host.write("/srv/envs/dev/top.sls", "dev:\n  vault: [tool]\n");
    host.write("/srv/envs/dev/tool.sls", "/home/tool: file.touch\n");
    host.run("qubesctl --skip-dom0 --targets vault state.highstate saltenv=dev")
        .ok();
    host.in_qube("vault", "test -e /home/tool").ok();
}

#[test]
fn typos_that_widen_a_run_are_pointed_out() {
    let host = host_greeting(&["*"]);
    let run =
        host.run("qubesctl --skip-dom0 --targets vault --exclude valut,work,'x*' state.apply");
    let note = "valut: --exclude names it, but there is no such qube\n";
    assert_eq!(run.stderr, note);
    assert_eq!(run.ok(), "vault: OK\n");
}
