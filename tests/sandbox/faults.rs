//! The delays and failures that tests can ask for.

use crate::sandbox::{Run, Sandbox};

fn run_with(faults: &str, script: &str) -> Run {
    Sandbox::with_host(&format!("faults: {faults}")).run(script)
}

fn outcomes(run: &Run) -> Vec<&str> {
    run.calls
        .iter()
        .map(|call| call.rsplit(' ').next().unwrap())
        .collect()
}

#[test]
fn a_call_fault_hits_by_method_qube_and_count() {
    let faults = "{calls: [{method: '*.Get+memory', qube: 'w*', nth: 2, times: 2, fault: empty}]}";
    let run = run_with(
        faults,
        "qvm-prefs vault memory; qvm-prefs work vcpus; for n in 1 2 3 4; do qvm-prefs work memory; done",
    );
    assert_eq!(outcomes(&run), ["ok", "ok", "ok", "EMPTY", "EMPTY", "ok"]);
}

#[test]
fn a_failed_call_takes_effect_only_when_the_fault_comes_after_it() {
    let faults = "{calls: [{method: '*.Set+memory', fault: error, error: Odd, message: broken},
                           {method: '*.Set+vcpus', fault: hang, after: true}]}";
    let script = "qvm-prefs work memory 999; timeout 1 qvm-prefs work vcpus 7; echo $?; qvm-prefs work memory; qvm-prefs work vcpus";
    let run = run_with(faults, script);
    assert_eq!(
        (&*run.stdout, &*run.stderr),
        ("124\n400\n7\n", "qvm-prefs: broken\n")
    );
    assert_eq!(
        run.calls[0],
        "admin.vm.property.Set+memory work \"999\" -> Odd"
    );
}

#[test]
fn a_restart_takes_the_socket_away_for_a_while() {
    let script = "qvm-ls; test -e /var/run/qubesd.sock; echo $?; until qvm-prefs work name 2>/dev/null; do sleep 0.1; done";
    assert_eq!(
        run_with("{calls: [{nth: 1, fault: restart, ms: 1000}]}", script).ok(),
        "1\nwork\n"
    );
}

#[test]
fn a_slow_boot_holds_up_no_other_call_and_can_be_killed() {
    let script = "
        qvm-start vault & until [ $(qvm-ls --raw-data -O state vault) = Transient ]; do sleep 0.02; done
        qvm-run -p debian-12 hostname; qrexec-client -d vault root:true; echo $?
        qvm-kill vault; wait $!; echo $?";
    assert_eq!(
        run_with("{qubes: {vault: {boot_ms: 600000}}}", script).ok(),
        "debian-12\n125\n1\n"
    );
}

#[test]
fn a_qube_dies_when_told_to() {
    let run = run_with(
        "{qubes: {vault: {dies_after_ms: 1000}}}",
        "qvm-run -p vault 'sleep 500'",
    );
    assert_eq!(run.code, 255, "{run}");
}

#[test]
fn directories_can_be_noexec_or_full() {
    let script = r#"qvm-run -p -u root vault '
        for d in /run /tmp /var/tmp /dev/shm; do cp /usr/bin/true $d/t && $d/t && echo $d; done
        head -c 9000 /dev/zero >/etc/x; grep -c ^root: /etc/passwd'"#;
    let run = run_with(
        "{qubes: {vault: {noexec: [/run, /var/tmp], full: {/dev/shm: 0, /etc: 8}}}}",
        script,
    );
    assert_eq!(run.stdout, "/tmp\n1\n", "{run}");
    assert_eq!(
        (
            run.stderr.matches("Permission denied").count(),
            run.stderr.matches("No space").count()
        ),
        (2, 2),
        "{run}"
    );
}

#[test]
fn a_script_replaces_a_service_in_the_qubes_that_match() {
    let faults = "{qubes: {'*': {services: {qubes.VMShell: 'echo fake $1 in $(hostname)'}}, 'deb*': {services: {}}}}";
    let script = "for qube in vault debian-12; do echo echo real | qvm-run -p --service $qube qubes.VMShell+x; done";
    assert_eq!(run_with(faults, script).ok(), "fake x in vault\nreal\n");
}

#[test]
fn streams_can_be_recorded_and_cut() {
    let host = Sandbox::with_host("faults: {qubes: {vault: {record: true, cut_after_bytes: 4}}}");
    let run = host.run("qvm-start vault; printf 'one\\0two' | qrexec-client -d vault root:cat");
    assert_eq!((run.code, &*run.stdout), (255, "one\0"));
    assert_eq!(host.sent_to("vault"), b"root:cat\none\0two");
}

#[test]
fn a_misspelt_fault_fails_every_call_and_is_named() {
    let run = Sandbox::new()
        .run("echo 'qubes: {work: {boot_sm: 1}}' >/etc/qubesctl-sandbox/faults.yaml; qvm-ls");
    assert!(
        run.code == 1
            && run
                .stderr
                .contains("faults.yaml: qubes: work: unknown field `boot_sm`"),
        "{run}"
    );
}
