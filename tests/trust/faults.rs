//! A fault in each phase ends in a verdict that names qube, phase and cause.

use crate::sandbox::Sandbox;
use crate::{GATE, gated_host, greeting_host, host_with, run_with_helpers};

const HIGHSTATE: &str = "--targets vault state.highstate";

/// After `script`, a run without faults must leave nothing behind that the user was not told of.
fn fails(host: &Sandbox, script: &str, phase: &str, cause: &str) -> String {
    let run = run_with_helpers(
        host,
        &format!(
            "{script}
             code=$?; leftovers >/root/at-once; no_faults
             qubesctl --skip-dom0 --targets debian-12 pillar.items &>/root/next; leftovers >/root/later; exit $code"
        ),
    );
    assert!(matches!(run.code, 1 | 20), "{run}");
    assert!(run.stdout.starts_with("vault: ERROR (exit code "), "{run}");
    let from_phase = run
        .stdout
        .split_once(&format!("\n  {phase}: "))
        .map(|(_, rest)| rest);
    assert!(
        from_phase.is_some_and(|rest| rest.contains(cause)),
        "no {phase}: {cause} in {run}"
    );
    let may_stay = run.stdout.contains("run `qvm-shutdown --wait vault`");
    let expected = if may_stay { "vault\n" } else { "" };
    assert_eq!(
        host.read("/root/later"),
        expected,
        "{}",
        host.read("/root/next")
    );
    host.read("/root/at-once")
}

/// Returns what the failed run itself left behind.
fn fails_under(faults: &str, flags: &str, phase: &str, cause: &str) -> String {
    let host = greeting_host();
    host.set_faults(faults);
    fails(
        &host,
        &format!("qubesctl --skip-dom0 {flags} {HIGHSTATE}"),
        phase,
        cause,
    )
}

fn survives(faults: &str) {
    let host = greeting_host();
    host.set_faults(faults);
    let run = run_with_helpers(
        &host,
        &format!("qubesctl --skip-dom0 {HIGHSTATE}; leftovers"),
    );
    assert_eq!(run.stdout, "vault: OK\n", "{faults}: {run}");
    host.set_faults("{}");
    assert_eq!(host.in_qube("vault", "cat /home/hello").ok(), "hello\n");
}

const CALLS_BY_PHASE: [(&str, &str); 4] = [
    ("create", "admin.vm.Create.DispVM"),
    ("boot", "admin.vm.Start"),
    ("shutdown", "admin.vm.Shutdown"),
    ("remove", "admin.vm.Kill"),
];

#[test]
fn qubesd_answers_with_zero_bytes() {
    for (phase, method) in CALLS_BY_PHASE {
        fails_under(
            &format!("calls: [{{method: {method}, fault: empty}}]"),
            "",
            phase,
            method,
        );
    }
}

#[test]
fn qubesd_restarts_when_the_call_has_taken_effect() {
    for (phase, method) in &CALLS_BY_PHASE[..2] {
        let faults =
            format!("calls: [{{method: {method}, nth: 1, fault: restart, ms: 200, after: true}}]");
        assert_eq!(fails_under(&faults, "", phase, method), "");
    }
    survives("calls: [{method: admin.vm.Kill, nth: 1, fault: restart, ms: 200, after: true}]");
    survives("calls: [{method: admin.vm.CurrentState, nth: 2, fault: restart, ms: 200}]");
}

#[test]
fn qubesd_never_answers() {
    std::thread::scope(|scope| {
        for (phase, method) in CALLS_BY_PHASE {
            scope.spawn(move || {
                fails_under(
                    &format!("calls: [{{method: {method}, fault: hang}}]"),
                    "--timeout 6",
                    phase,
                    method,
                )
            });
        }
    });
}

#[test]
fn a_qube_fails_to_boot() {
    assert_eq!(
        fails_under("qubes: {vault: {fails_to_boot: true}}", "", "boot", "vault"),
        ""
    );
    assert_eq!(
        fails_under(
            "qubes: {'disp-*': {fails_to_boot: true}}",
            "",
            "boot",
            "the management disposable did not start"
        ),
        ""
    );
}

#[test]
fn a_qube_cannot_be_created() {
    let faults = "qubes: {vault: {cannot_be_created: true}}";
    assert_eq!(
        fails_under(faults, "", "boot", "failed to create new domain"),
        ""
    );
}

#[test]
fn the_binary_finds_a_place_or_says_why_not() {
    survives("qubes: {'*': {noexec: [/tmp, /run, /dev/shm]}}");
    survives("qubes: {'*': {full: {/tmp: 64}}}");
    let nowhere = "{noexec: [/run, /dev/shm], full: {/tmp: 64, /var/tmp: 64}}";
    for qube in ["vault", "disp-*"] {
        assert_eq!(
            fails_under(
                &format!("qubes: {{'{qube}': {nowhere}}}"),
                "",
                "push",
                "free bytes and allows execution"
            ),
            ""
        );
    }
}

#[test]
fn a_noisy_profile_is_skipped() {
    survives(
        r#"qubes: {'*': {services: {qubes.VMRootShell: 'printf "\e[1mWelcome\1qubesctl\n"; echo fortune >&2; exec bash'}}}"#,
    );
}

#[test]
fn a_full_disk_keeps_the_old_file() {
    let host = host_with("/mnt/file:\n  file.managed:\n    - source: salt://large\n");
    host.write("/srv/salt/large", vec![b'x'; 1 << 20]);
    host.set_faults("qubes: {vault: {full: {/mnt: 64}}}");
    let run = host.run(&format!(
        "qvm-run -p -u root vault 'echo old >/mnt/file'; qubesctl --skip-dom0 {HIGHSTATE}; qvm-run -p -u root vault 'ls -A /mnt; cat /mnt/file'"
    ));
    assert!(
        run.stdout.contains("  apply: ") && run.stdout.contains("No space left on device"),
        "{run}"
    );
    assert!(run.stdout.ends_with("\nfile\nold\n"), "{run}");
}

fn gated_in(phase: &str) -> Sandbox {
    match phase {
        "render" => host_with(&format!(
            "{{% do salt['cmd.shell']('{GATE}') %}}\nnothing: test.nop\n"
        )),
        _ => gated_host(),
    }
}

#[test]
fn a_qube_dies() {
    for phase in ["render", "apply"] {
        let at_gate = format!("start {HIGHSTATE}; at_gate {phase}");
        assert_eq!(
            fails(
                &gated_in(phase),
                &format!("{at_gate}; qvm-kill vault; wait $run"),
                phase,
                "lost the target"
            ),
            ""
        );

        let host = gated_in(phase);
        let script = format!("{at_gate}; qvm-kill $(disposables); sleep 0.7; release; wait $run");
        assert_eq!(fails(&host, &script, phase, "lost the controller"), "");
        // The agent finished what it was doing, and began nothing else.
        host.in_qube("vault", "test -e /home/passed && test ! -e /home/second")
            .ok();
    }
}

#[test]
fn a_qube_is_paused() {
    let script = format!(
        "qvm-prefs vault qrexec_timeout 10; start {HIGHSTATE}; at_gate apply; qvm-pause vault; wait $run"
    );
    assert_eq!(
        fails(&gated_host(), &script, "apply", "vault has been paused"),
        ""
    );

    let before = greeting_host().run(&format!(
        "qvm-start vault; qvm-pause vault; qubesctl --skip-dom0 {HIGHSTATE}"
    ));
    assert!(
        before.code == 1 && before.stdout.contains("  boot: the qube is paused"),
        "{before}"
    );
}

#[test]
fn a_start_that_shows_only_after_the_timeout_is_undone() {
    let host = greeting_host();
    host.set_faults("calls: [{method: admin.vm.Start, qube: vault, fault: delay, ms: 4000}]");
    let script =
        format!("(qubesctl --skip-dom0 --timeout 3 {HIGHSTATE}; code=$?; sleep 2; exit $code)");
    assert_eq!(fails(&host, &script, "boot", "admin.vm.Start"), "");
}

#[test]
fn a_timeout_ends_a_state() {
    let script = format!("qubesctl --skip-dom0 --timeout 5 {HIGHSTATE}");
    assert_eq!(
        fails(&gated_host(), &script, "apply", "--timeout of 5 s"),
        ""
    );
}

#[test]
fn a_closed_stdout_does_not_stop_the_run() {
    for closing in ["| true", ">&-", ">/dev/full"] {
        let host = greeting_host();
        let run = run_with_helpers(
            &host,
            &format!(
                "qubesctl --show-output --targets vault,debian-12 state.highstate {closing}; echo ${{PIPESTATUS[0]}}; leftovers"
            ),
        );
        assert_eq!(
            run.stdout,
            if closing == ">/dev/full" {
                "1\n"
            } else {
                "0\n"
            },
            "{run}"
        );
        host.in_qube("vault", "test -e /home/hello").ok();
    }
}
