//! Signals, and runs that meet each other.

use crate::{gated_host, run_with_helpers};

/// vault is first in the list, and work waits for its turn.
const TWO_QUBES: &str =
    "start --max-concurrency 1 --targets vault,work state.highstate 2>/root/said; at_gate apply";
const HAS_SAID: &str = "said() { until grep -q \"$1\" /root/said; do sleep 0.02; done; }";

#[test]
fn one_interrupt_lets_the_running_qube_finish() {
    let host = gated_host();
    let script = format!(
        "{HAS_SAID}; {TWO_QUBES}; kill -INT $run; said 'nothing new'; release; wait $run; echo $?; leftovers"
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
        let script = format!("{HAS_SAID}; {TWO_QUBES}; {signals}; wait $run; echo $?; leftovers");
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
         next | sort -u; echo ---; release; next; leftovers",
    );
    assert_eq!(
        run.ok(),
        "disp-mgmt-vault: removed; an earlier run left it behind\n\
         vault: left running; it is still finishing a state of an earlier run\nwork: OK\n---\n\
         vault: shut down; an earlier run left it running\nwork: OK\n"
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
        &format!(
            "{HAS_SAID}; start --targets vault state.highstate >/root/first; at_gate apply; own=$(disposables)
             qubesctl --skip-dom0 --targets debian-12 test.ping
             : >/root/said; qubesctl --skip-dom0 --show-output --targets vault file.file_exists /home/second 2>/root/said & second=$!
             said 'waiting for another run'; test \"$(disposables)\" = \"$own\" || echo 'the disposables changed'
             release; wait $run $second; cat /root/first; leftovers"
        ),
    );
    assert_eq!(run.ok(), "debian-12: OK\nvault:\n      True\nvault: OK\n");
}
