//! qubesd reports a qube as halted before it has committed the qube's volumes.

use crate::run::{APPLY, host, run};

const STOP: &str = "debian-12: {qvm.shutdown: []}";
const SLOW_COMMIT: &str = "qubes: {debian-12: {commit_ms: 1000}}";

#[test]
fn a_qube_started_after_its_template_s_shutdown_has_the_new_root() {
    let host = host("4.3", &format!("{STOP}\nvault: {{qvm.start: []}}"));
    host.set_faults(SLOW_COMMIT);
    let [_, applied, seen] = run(
        &host,
        [
            "qvm-run -p -u root debian-12 'echo new >/etc/mark'",
            APPLY,
            "qvm-run -p vault 'cat /etc/mark'",
        ],
    );
    assert_eq!((applied.code, &*seen.stdout), (0, "new\n"), "{applied:#?}");
}

#[test]
fn a_rollback_finds_the_revision_of_a_slow_commit() {
    let sls = "/etc/mark: {file.managed: []}\nfails: {test.fail_without_changes: []}";
    let host = host("4.3", sls);
    host.set_faults(SLOW_COMMIT);
    let [applied, seen] = run(
        &host,
        [
            "qubesctl --skip-dom0 --show-output --rollback --targets debian-12 state.apply case",
            "qvm-run -p debian-12 'ls /etc/mark /etc/passwd'",
        ],
    );
    assert!(applied.stdout.contains("changed=1"), "{applied:#?}");
    assert_eq!(seen.stdout, "/etc/passwd\n", "{applied:#?}");
}

#[test]
fn a_commit_that_does_not_end_fails_the_shutdown() {
    let host = host("4.3", STOP);
    host.set_faults("qubes: {debian-12: {commit_ms: 600000}}");
    let start = "qvm-prefs debian-12 shutdown_timeout 2; qvm-start debian-12";
    let [_, applied] = run(&host, [start, APPLY]);
    applied.failed("debian-12", "has not saved its disks after 2 s");
}

#[test]
fn without_events_the_halt_is_enough() {
    let refused = "{method: admin.Events, fault: empty}";
    let cut = "{method: admin.vm.CurrentState, nth: 1, fault: restart, ms: 50}";
    for fault in [refused, cut] {
        let start = format!(
            "qvm-start debian-12; printf '%s\\n' 'qubes: {{debian-12: {{commit_ms: 600000}}}}' 'calls: [{fault}]' \
             >/etc/qubesctl-sandbox/faults.yaml"
        );
        let [_, applied] = run(&host("4.3", STOP), [&start, APPLY]);
        assert_eq!(
            applied.state("debian-12")["comment"],
            "'debian-12' was shut down."
        );
    }
}
