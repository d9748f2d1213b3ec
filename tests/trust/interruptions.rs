//! Signals, and runs that meet each other.

use crate::{gated_host, greeting_host, run_with_helpers};

/// vault is first in the list, and work waits for its turn.
const TWO_QUBES: &str =
    "start --max-concurrency 1 --targets vault,work state.highstate 2>/root/said; at_gate apply";

#[test]
fn one_interrupt_lets_the_running_qube_finish() {
    let host = gated_host();
    let script = format!(
        "{TWO_QUBES}; kill -INT $run; said 'nothing new'; release; wait $run; echo $?; leftovers"
    );
    assert_eq!(
        run_with_helpers(&host, &script).ok(),
        "vault: OK\nwork: ERROR (cancelled)\n130\n"
    );
    host.in_qube("vault", "test -e /home/second").ok();
}

#[test]
fn two_interrupts_or_sigterm_abort_and_clean_up() {
    for signals in [
        "kill -INT $run; said 'nothing new'; kill -INT $run",
        "kill -TERM $run",
    ] {
        let script = format!("{TWO_QUBES}; {signals}; wait $run; echo $?; leftovers");
        assert_eq!(
            run_with_helpers(&gated_host(), &script).ok(),
            "vault: ERROR (exit code 1, details in /var/log/qubes/mgmt-vault.log)\n  apply: aborted by a signal\n\
             work: ERROR (cancelled)\n130\n"
        );
    }
}

#[test]
fn the_next_run_cleans_up_after_a_killed_one_but_cuts_no_state_short() {
    let host = gated_host();
    let run = run_with_helpers(
        &host,
        "next() { qubesctl --skip-dom0 --targets work pillar.items 2>&1 | sed 's/_[0-9a-f]*:/:/' | uniq; }
         start --targets vault state.highstate; at_gate apply; kill -KILL $run; wait $run
         next | sort -u; echo ---; release; qvm-run -p -u root vault 'flock /run/qubesctl.lock true'; next; next; leftovers",
    );
    assert_eq!(
        run.ok(),
        "disp-mgmt-vault: removed; an earlier run left it behind\n\
         vault: it is still finishing a state of an earlier run\nwork: OK\n---\n\
         vault: a run that was killed started it, and it may be in use by now; \
         to shut it down, run `qvm-shutdown --wait vault`\nwork: OK\nwork: OK\nvault\n"
    );
    host.in_qube("vault", "test -e /home/passed && test ! -e /home/second")
        .ok();
}

#[test]
fn a_qube_that_the_user_started_again_is_left_alone() {
    let run = run_with_helpers(
        &gated_host(),
        "start --targets vault state.highstate; at_gate apply; kill -KILL $run; wait $run
         qvm-kill vault; qvm-start vault; qubesctl --skip-dom0 --targets work pillar.items &>/dev/null; leftovers",
    );
    assert_eq!(run.ok(), "vault\n");
}

#[test]
fn a_second_run_waits_for_the_qube_and_leaves_the_first_alone() {
    let run = run_with_helpers(
        &gated_host(),
            "start --targets vault state.highstate >/root/first; at_gate apply; own=$(disposables)
             qubesctl --skip-dom0 --targets debian-12 test.ping
             : >/root/said; qubesctl --skip-dom0 --show-output --targets vault file.file_exists /home/second 2>/root/said & second=$!
             said 'waiting for another run'; test \"$(disposables)\" = \"$own\" || echo 'the disposables changed'
             release; wait $run $second; cat /root/first; leftovers",
    );
    assert_eq!(run.ok(), "debian-12: OK\nvault:\n      True\nvault: OK\n");
}

#[test]
fn a_run_on_the_same_qube_outwaits_the_state_of_a_killed_one() {
    let host = gated_host();
    let run = run_with_helpers(
        &host,
        "start --targets vault state.highstate; at_gate apply; kill -KILL $run; wait $run
         qvm-prefs vault qrexec_timeout 1; start --targets vault pillar.items &>/dev/null; wait $run
         start --timeout 4 --targets vault test.ping 2>/dev/null; wait $run
         qvm-prefs -D vault qrexec_timeout; start --targets vault test.ping 2>/dev/null; await wait
         release; wait $run; leftovers",
    );
    let output = run.ok();
    assert!(
        output.contains("  wait: another run is configuring this qube")
            && output.ends_with("\nvault: OK\nvault\n"),
        "{output}"
    );
    host.in_qube("vault", "test -e /home/passed").ok();
}

#[test]
fn ctrl_c_spares_a_state_in_dom0_until_it_is_repeated() {
    // With job control the run has a process group of its own, to which a terminal sends Ctrl-C.
    let script = "set -m; qubesctl state.highstate >/dev/null 2>/root/said & run=$!; set +m
         until test -e /run/at-gate; do sleep 0.02; done; kill -INT -- -$run; said 'nothing new'";
    let finish =
        format!("{script}; touch /run/go; wait $run; echo $?; ls /home/passed /home/second");
    assert_eq!(
        run_with_helpers(&gated_host(), &finish).stdout,
        "130\n/home/passed\n"
    );
    let abort = format!(
        "{script}; kill -INT -- -$run; wait $run; echo $?
         while grep -qs 'at-gat[e]; until' /proc/[0-9]*/cmdline; do sleep 0.02; done; ls /home/passed"
    );
    assert_eq!(run_with_helpers(&gated_host(), &abort).stdout, "130\n");
}

#[test]
fn a_killed_run_is_retried_whole() {
    let run = run_with_helpers(
        &gated_host(),
        "qubesctl --skip-dom0 --targets work test.ping >/dev/null
         start --targets vault state.highstate; at_gate apply; kill -KILL $run; wait $run
         qvm-kill vault; echo 'a: test.nop' >/srv/salt/all.sls; qubesctl --retry-failed",
    );
    assert_eq!(run.ok(), "vault: OK\n");
}

#[test]
fn root_follows_no_link_that_the_group_could_have_made() {
    for (trap, cause) in [
        ("ln -s /root/own /var/run/qubes/qubesctl", "cannot lock"),
        (
            "mkdir /var/run/qubes/qubesctl; mkfifo /var/run/qubes/qubesctl/vault.lock",
            "cannot lock",
        ),
        (
            "ln -s /root/own/vault.json /var/log/qubes/mgmt-vault.log",
            "cannot open the log",
        ),
        (
            "mkfifo /var/log/qubes/mgmt-vault.log",
            "cannot open the log",
        ),
    ] {
        let run = greeting_host().run(&format!(
            "mkdir /root/own; cd /root/own; echo kept | tee vault.json >other.lock; {trap}
             qubesctl --skip-dom0 --targets vault test.ping >&2; echo $?; grep . *"
        ));
        assert_eq!(run.stdout, "1\nother.lock:kept\nvault.json:kept\n", "{run}");
        assert!(run.stderr.contains(cause), "{run}");
    }
}
