//! A qube is made whole or not at all, and nothing is stopped in vain.

use serde_json::json;

use crate::run::{APPLY, DRY_RUN, RELEASES, host, run};

#[test]
fn a_state_that_cannot_finish_writes_nothing() {
    let sls = "
anon: {qvm.vm: [present: [label: red], prefs: [netvm: sys-whonix]]}
direct: {qvm.present: [label: red, netvm: sys-whonix]}
on-app: {qvm.present: [label: red, template: work]}
personal: {qvm.prefs: [memory: 700, netvm: sys-whonix]}
copy-dm: {qvm.clone: [source: work, flags: [shutdown]]}
copy: {qvm.vm: [clone: [source: work, flags: [shutdown]], prefs: [label: pink]]}
stop-first: {qvm.vm: [name: work, actions: [shutdown, prefs], shutdown: [], prefs: [template: nosuch]]}
sys-firewall: {qvm.absent: []}
sys-net: {qvm.vm: [tags: [add: [a]], shutdown: []]}
after: {qvm.missing: [name: anon]}
";
    for release in RELEASES {
        let [_, preview, applied] = run(&host(release, sls), ["qvm-start work", DRY_RUN, APPLY]);
        for step in [&preview, &applied] {
            for (id, words) in [
                ("anon", "no qube named 'sys-whonix'"),
                ("direct", "no qube named 'sys-whonix'"),
                ("on-app", "'work' is of class AppVM, not a template"),
                ("personal", "Nothing was changed"),
                ("copy-dm", "-dm"),
                ("copy", "no label 'pink'"),
                ("stop-first", "no qube named 'nosuch'"),
            ] {
                assert_eq!(step.failed(id, words)["changes"], json!({}));
            }
            assert_eq!(step.state("after")["result"], true);
            assert_eq!(step.writes(), [""; 0]);
        }
        applied.failed("sys-firewall", "in use as the global default_netvm");
        applied.failed("sys-net", "provides the network of sys-firewall");
    }
}

#[test]
fn a_new_qube_has_the_properties_that_it_was_made_with() {
    let sls = "
offline: {qvm.present: [label: red, netvm: none, maxmem: 800]}
copy: {qvm.clone: [source: work, netvm: none, label: green]}
solo: {qvm.vm: [present: [label: red, template: debian-12, flags: [standalone]], prefs: [template_for_dispvms: true]]}
";
    let look = "qvm-prefs offline netvm; qvm-prefs offline maxmem; qvm-prefs copy netvm; qvm-prefs copy label";
    let [applied, seen, again] = run(&host("4.3", sls), [APPLY, look, APPLY]);
    assert_eq!(
        (applied.code, &*seen.stdout),
        (0, "\n800\n\ngreen\n"),
        "{applied:#?}"
    );
    assert!(
        again.writes().is_empty() && !again.stdout.contains("warnings"),
        "{again:#?}"
    );
}

#[test]
fn a_qube_that_a_failing_state_has_made_does_not_stay() {
    let sls = "
kernel: {qvm.vm: [present: [label: red], prefs: [memory: 500, kernel: nosuch]]}
boots: {qvm.vm: [present: [label: red, netvm: none], start: []]}
lost: {qvm.present: [label: red]}
tolerated: {qvm.vm: [actions: [{present: pass}], present: [label: red, kernel: nosuch]]}
image: {qvm.vm: [present: [label: red, class: StandaloneVM, root-move-from: /srv/image], prefs: [kernel: nosuch]]}
work: {qvm.vm: [present: [label: red], prefs: [kernel: nosuch]]}
";
    let host = host("4.3", sls);
    host.write("/srv/image", "")
        .write("/usr/local/bin/qvm-volume", "#!/bin/sh\n");
    host.set_faults(
        "{qubes: {boots: {fails_to_boot: true}}, calls: [{method: admin.vm.Create.*, nth: 3, fault: empty, after: true}]}",
    );
    let look = "qvm-ls --raw-list; ls /srv/image";
    let [before, applied, after] = run(&host, [look, APPLY, look]);
    for id in ["kernel", "boots", "lost", "image"] {
        assert_eq!(
            applied.failed(id, "was removed again")["changes"],
            json!({})
        );
    }
    applied.failed("work", "not installed");
    assert_eq!(before.stdout, after.stdout);
}

#[test]
fn a_qube_that_exists_is_not_left_on_another_network_than_present_says() {
    let sls = "
work: {qvm.present: [label: red, netvm: none, maxmem: 800]}
personal: {qvm.clone: [source: work, netvm: sys-net]}
vault: {qvm.vm: [present: [label: red, netvm: sys-net], prefs: [netvm: sys-net]]}
";
    let look = "for qube in work personal vault; do qvm-prefs $qube netvm; done";
    let [preview, applied, seen, again] = run(&host("4.3", sls), [DRY_RUN, APPLY, look, APPLY]);
    assert!(preview.state("work")["result"].is_null());
    for step in [&preview, &applied] {
        step.failed("personal", "is 'sys-firewall', not 'sys-net'");
    }
    assert_eq!(seen.stdout, "\nsys-firewall\nsys-net\n");
    assert_eq!(again.writes(), [""; 0]);
}

#[test]
fn an_obstacle_fails_a_plan_unless_an_earlier_state_may_remove_it() {
    let sls = "
first: {qvm.absent: [name: debian-12]}
move them: cmd.run
second: {qvm.absent: [name: debian-12]}
";
    let [plan] = run(&host("4.3", sls), ["qubesctl --dom0-only plan case"]);
    for line in [
        "the first is 'first': 'debian-12' cannot be removed",
        "- qube debian-12",
        "? second: it fails unless an earlier state mends this",
    ] {
        assert!(plan.stdout.contains(line), "{line}: {plan:#?}");
    }
}
