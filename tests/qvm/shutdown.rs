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
fn a_slow_shutdown_or_a_refused_one_is_not_cut_short() {
    let sls = "
vault: {qvm.shutdown: [flags: [force]]}
debian-12: {qvm.shutdown: [flags: [force]]}
";
    let host = host("4.3", sls);
    host.set_faults(
        "{qubes: {vault: {shutdown_ms: 2500}}, calls: [{method: admin.vm.Shutdown, qube: debian-12, fault: empty}]}",
    );
    let start = "qvm-prefs vault shutdown_timeout 1; qvm-start vault; qvm-start debian-12";
    let [_, applied] = run(&host, [start, APPLY]);
    assert_eq!(applied.state("vault")["comment"], "'vault' was shut down.");
    applied.failed("debian-12", "did not shut down");
    assert!(!applied.writes().concat().contains("Kill"), "{applied:#?}");
}

#[test]
#[ignore = "takes three minutes"]
fn only_after_three_minutes_is_a_shutdown_given_up_or_forced() {
    let cases = [
        (
            "[]",
            "ignores_shutdown: true",
            "still running after 180 s",
            true,
        ),
        (
            "[force]",
            "ignores_shutdown: true",
            "'vault' was killed",
            false,
        ),
        (
            "[force]",
            "commit_ms: 600000",
            "not saved its disks after 180 s",
            false,
        ),
    ];
    std::thread::scope(|scope| {
        for (flags, fault, words, stays_up) in cases {
            scope.spawn(move || {
                let host = host("4.3", &format!("vault: {{qvm.shutdown: [flags: {flags}]}}"));
                host.set_faults(&format!("qubes: {{vault: {{{fault}}}}}"));
                let script = format!(
                    "qvm-prefs vault shutdown_timeout 1; qvm-start vault; {APPLY}
                     ((SECONDS >= 180)) && echo waited; qvm-check -q --running vault && echo is-up"
                );
                let output = host.command(&["bash", "-c", &script]).output().unwrap();
                let said = String::from_utf8_lossy(&output.stdout);
                assert!(said.contains(words) && said.contains("waited"), "{said}");
                assert_eq!(said.contains("is-up"), stays_up, "{said}");
            });
        }
    });
}

#[test]
fn a_late_greeting_of_the_event_stream_is_waited_for() {
    let host = host("4.3", &format!("{STOP}\nvault: {{qvm.start: []}}"));
    host.set_faults(&format!(
        "{SLOW_COMMIT}\ncalls: [{{method: admin.Events, fault: delay, ms: 5500}}]"
    ));
    let mark = "qvm-run -p -u root debian-12 'echo new >/etc/mark'";
    let [_, applied, seen] = run(&host, [mark, APPLY, "qvm-run -p vault 'cat /etc/mark'"]);
    assert_eq!((applied.code, &*seen.stdout), (0, "new\n"), "{applied:#?}");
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
