//! Qubes on an old root are named, and `--restart` gives them the new one.

use crate::{RUNNING, Sandbox, assert_has, called, events, host_with, qubes_in};

const TEMPLATE: &str = "/etc/version: {file.managed: [contents: \"{{ pillar.v }}\"]}";
const APP: &str = "grep -x {{ pillar.v }} /etc/version: cmd.run";

fn host(template: &str, app: &str) -> Sandbox {
    let top = format!("{template}: [template], {app}: [app]");
    host_with(&top, &[("template", TEMPLATE), ("app", APP)])
}

#[test]
fn a_stale_root_is_named_and_a_later_restart_mends_it() {
    let host = host("debian-12", "vault");
    let apply = "qubesctl --skip-dom0 --targets debian-12,vault state.apply pillar='{v: 1}'";
    let run = host.run(&format!(
        "qvm-start debian-12; {apply} --events /root/events; {RUNNING}
         qvm-start vault; echo AGAIN; {apply} --restart; {RUNNING}"
    ));
    let (first, second) = run.stdout.split_once("AGAIN\n").unwrap();
    for text in [
        "hint: it was configured on an old root, since debian-12 is running",
        "warning: configured on an old root",
        "Need restart",
        "running: debian-12\n",
    ] {
        assert!(first.contains(text), "{text}\n{run}");
    }
    assert_eq!(
        second, "debian-12: OK\nvault: OK\nrunning: vault\n",
        "{run}"
    );
    assert_eq!(qubes_in(&events(&host), "stale_root"), ["vault"]);

    let apply = apply.replace("v: 1", "v: 2");
    let run = host.run(&format!(
        "qvm-start vault; {apply} --events /root/events; {RUNNING}"
    ));
    assert_has(
        &run,
        &[
            "since it was started before debian-12 changed",
            "running: vault\n",
        ],
    );
    assert_eq!(called(&run, "admin.vm.Shutdown"), ["debian-12"]);
    assert_eq!(qubes_in(&events(&host), "needs_restart"), ["vault"]);
}

#[test]
fn qubes_restart_in_network_order_and_a_disposable_is_left() {
    let host = host("fedora-38", "work");
    let apply =
        "qubesctl --skip-dom0 --targets fedora-38,work --restart state.apply pillar='{v: 1}'";
    let run = host.run(&format!(
        "qvm-create --class DispVM -t default-dvm -l red scratch --property auto_cleanup=True
         for qube in work scratch personal; do qvm-start $qube; done; qvm-pause personal
         {apply} --events /root/events && {apply} && {RUNNING}"
    ));
    assert_has(
        &run,
        &[
            "running: scratch sys-firewall sys-net work\n",
            "Need restart 2",
        ],
    );
    let network = ["fedora-38", "work", "sys-firewall", "sys-net", "fedora-38"];
    assert_eq!(called(&run, "admin.vm.Shutdown"), network, "{run}");
    let starts = ["fedora-38", "sys-net", "sys-firewall", "work", "fedora-38"];
    assert_eq!(called(&run, "admin.vm.Start")[3..], starts);
    assert!(called(&run, "admin.vm.Kill").is_empty());
    assert_has(
        &run,
        &[
            "scratch: not restarted, since it would vanish",
            "personal: not restarted, since it is paused",
        ],
    );
    assert_eq!(
        qubes_in(&events(&host), "restarted"),
        ["sys-net", "sys-firewall", "work"]
    );
}

#[test]
fn a_restart_that_fails_is_a_failure_and_a_dry_run_restarts_nothing() {
    let host = host("debian-12", "nobody");
    host.set_faults(
        "calls: [{method: admin.vm.Shutdown, qube: vault, fault: error, message: busy}]",
    );
    let apply = "qubesctl --skip-dom0 --targets debian-12 --restart state.apply pillar='{v: 1}'";
    let run = host.run(&format!(
        "qvm-start vault; {apply} test=True && {apply}; echo $?; {RUNNING}"
    ));
    assert_has(
        &run,
        &[
            "cannot restart vault: it was not shut down",
            "\n1\nrunning: vault\n",
        ],
    );
    assert_eq!(
        called(&run, "admin.vm.Shutdown"),
        ["debian-12", "debian-12", "vault"]
    );
}

#[test]
fn the_next_run_finishes_a_restart_that_was_killed() {
    let host = host("debian-12", "nobody");
    host.set_faults("calls: [{method: admin.vm.Start, qube: vault, nth: 2, fault: hang}]");
    let apply = "qubesctl --skip-dom0 --targets debian-12 --restart state.apply pillar='{v: 1}'";
    let run = host.run(&format!(
        "qvm-start vault; {apply} &
         until grep -q 'vault -> HANG' /var/log/qubesctl-sandbox/calls.log; do sleep 0.05; done
         kill -9 $!; wait; {apply} && {RUNNING}"
    ));
    assert_has(
        &run,
        &[
            "vault: an earlier --restart left it halted; started",
            "running: vault\n",
        ],
    );
}

#[test]
fn a_change_by_hand_makes_a_root_stale_and_our_own_idle_boots_do_not() {
    let host = host("debian-12", "vault");
    let run = host.run(
        "apply() { qubesctl --skip-dom0 --direct --targets $1 state.apply pillar='{v: 1}' $2; }
         { apply debian-12; qvm-start vault; apply debian-12 test=True; } >/dev/null
         apply debian-12,vault; echo BY HAND
         qvm-run -q -u root debian-12 'touch /etc/new'; qvm-shutdown --wait debian-12
         apply debian-12,vault; apply vault --restart; qvm-run -p vault 'ls /etc/new'",
    );
    let (idle, changed) = run.stdout.split_once("BY HAND\n").unwrap();
    assert_eq!(idle, "debian-12: OK\nvault: OK\n", "{run}");
    assert_eq!(changed.matches("on an old root").count(), 1, "{run}");
    assert!(
        changed.contains("Need restart 1") && changed.ends_with("/etc/new\n"),
        "{run}"
    );
}
