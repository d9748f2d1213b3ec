//! No torn root is committed, and no run undoes work that it did not do.

use crate::sandbox::{Run, Sandbox};
use crate::{GATE, host_with, run_with_helpers};

const BEGIN: &str =
    "start $flags --targets debian-12 state.highstate 2>/root/said; at_gate apply debian-12";
/// Prints the exit code, what is left running, and what an app qube then finds in the root.
const END: &str = "wait $run; echo \"exit $?\"; leftovers; cat /root/said >&2; no_faults
    qvm-run -p -u root vault 'cd /etc; ls begun finished owner 2>/dev/null'; true";
const IS_BACK: &str = "debian-12: the root volume is back as it was before this run";

fn tearable_host() -> Sandbox {
    host_with(&format!(
        "work:\n  cmd.run:\n    - name: touch /etc/begun; {GATE}; touch /etc/finished\n"
    ))
}

fn disturb(host: &Sandbox, flags: &str, disturbance: &str) -> Run {
    run_with_helpers(
        host,
        &format!("flags='{flags}'; {BEGIN}; {disturbance}\n{END}"),
    )
}

#[track_caller]
fn ends_with(run: &Run, end: &str) {
    assert!(run.stdout.ends_with(end), "no {end:?} at the end of {run}");
}

#[test]
fn a_closed_terminal_lets_the_state_finish() {
    let hangups = "kill -HUP $run; said 'nothing new'; kill -HUP $run; release debian-12";
    let run = disturb(&tearable_host(), "", hangups);
    assert_eq!(
        run.stdout, "debian-12: OK\nexit 130\nbegun\nfinished\n",
        "{run}"
    );
}

#[test]
fn an_ignored_signal_stays_ignored() {
    let script = format!(
        "trap '' HUP TERM; {BEGIN}; kill -HUP $run; kill -TERM $run; release debian-12; {END}"
    );
    let run = run_with_helpers(&tearable_host(), &script);
    assert_eq!(
        run.stdout, "debian-12: OK\nexit 0\nbegun\nfinished\n",
        "{run}"
    );
}

#[test]
fn a_cut_stream_is_waited_out() {
    for flags in ["", "--direct"] {
        let host = tearable_host();
        host.set_faults("qubes: {debian-12: {cut_when: /run/cut}}");
        let run = disturb(
            &host,
            flags,
            "touch /run/cut; said 'waiting for the running state'; release debian-12",
        );
        ends_with(&run, "\nexit 1\nbegun\nfinished\n");
        assert!(
            run.stdout.contains("  apply: lost the ") && !run.stdout.contains("vchan"),
            "{run}"
        );
    }
}

#[test]
fn a_qube_that_cannot_be_asked_is_left_running() {
    let host = tearable_host();
    host.set_faults("qubes: {debian-12: {cut_when: /run/cut}}");
    let run = disturb(
        &host,
        "",
        "rm /var/run/qubes/qrexec.debian-12; touch /run/cut",
    );
    ends_with(&run, "\nexit 1\ndebian-12\n");
    let note = "left running, since it cannot be asked whether its state has finished; to shut it \
                down, run `qvm-shutdown --wait debian-12`, and then `qvm-volume revert debian-12:root`";
    assert!(run.stderr.contains(note), "{run}");
}

#[test]
fn a_cut_off_root_goes_back_without_any_flag_however_late_it_is_saved() {
    let host = tearable_host();
    let kill_agent =
        "qvm-run -p -u root debian-12 'kill -KILL $(grep -lx qubesctl /proc/*/comm | cut -d/ -f3)'";
    for (flags, disturbance, code, faults) in [
        ("", "kill -TERM $run", 130, "[]"),
        (
            "",
            "kill -INT $run; said 'nothing new'; kill -INT $run",
            130,
            "[{method: admin.Events, fault: empty}]",
        ),
        (
            "",
            "qvm-kill debian-12",
            1,
            "[{method: admin.vm.volume.Revert, nth: 1, fault: empty}]",
        ),
        (
            "--rollback",
            "qvm-kill debian-12",
            1,
            "[{method: admin.vm.volume.Revert, fault: empty, after: true}]",
        ),
        ("--direct", kill_agent, 1, "[]"),
    ] {
        host.set_faults(&format!(
            "qubes: {{debian-12: {{commit_ms: 500}}}}\ncalls: {faults}"
        ));
        let run = disturb(&host, flags, disturbance);
        ends_with(&run, &format!("\nexit {code}\n"));
        assert!(run.stderr.contains(IS_BACK), "{disturbance}: {run}");
    }
}

#[test]
fn a_timeout_puts_the_root_back_and_a_plain_failure_does_not() {
    let host = tearable_host();
    let run = disturb(&host, "--timeout 10", ":");
    ends_with(&run, "--timeout of 10 s\nexit 1\n");

    host.write("/srv/salt/all.sls", "touch /etc/begun; false: cmd.run\n");
    let run = run_with_helpers(
        &host,
        &format!("start --targets debian-12 state.highstate 2>/root/said; {END}"),
    );
    ends_with(&run, "\nexit 20\nbegun\n");
}

#[test]
fn a_state_that_loses_its_files_counts_as_cut_off() {
    let host = host_with("/etc/late: late.fetched");
    host.write("/srv/salt/file", "text\n");
    host.write(
        "/srv/salt/_states/late.py",
        format!(
            "def fetched(name):\n    __salt__['cmd.shell']('touch /etc/begun; {GATE}')\n    \
             return __states__['file.managed'](name, source='salt://file')\n"
        ),
    );
    host.set_faults("qubes: {debian-12: {cut_when: /run/cut}}");
    let run = disturb(
        &host,
        "",
        "touch /run/cut; said 'waiting for the running state'; release debian-12",
    );
    ends_with(&run, "\nexit 1\n");
    assert!(run.stderr.contains(IS_BACK), "{run}");
}

#[test]
fn without_a_revision_the_state_is_left_to_finish_or_the_damage_is_named() {
    let host = tearable_host();
    host.run("qvm-volume config debian-12:root revisions_to_keep 0")
        .ok();
    let run = disturb(&host, "", "kill -TERM $run");
    ends_with(&run, "\nexit 130\ndebian-12\n");
    assert!(
        run.stderr
            .contains("left running, since no revision of its root is kept"),
        "{run}"
    );

    let run = disturb(&host, "", "qvm-kill debian-12");
    assert!(
        run.stderr
            .contains("no revision of its root is kept, so the root may be half changed"),
        "{run}"
    );
}

#[test]
fn the_owners_work_after_a_killed_run_is_never_undone() {
    let work = "qvm-run -p -u root debian-12 'flock /run/qubesctl.lock touch /etc/owner'";
    let stop = "qvm-shutdown --wait debian-12";
    for (owner, stays_up) in [
        (format!("{stop}; {work}; {stop}"), ""),
        (work.to_owned(), "debian-12\n"),
    ] {
        let host = tearable_host();
        let run = run_with_helpers(
            &host,
            &format!(
                "flags=--rollback; {BEGIN}; kill -KILL $run; wait $run; release debian-12; {owner}
                 qubesctl --skip-dom0 --targets work plan nothing &>/root/dry; disposables | wc -l
                 qubesctl --skip-dom0 --targets work pillar.items &>/root/real; leftovers"
            ),
        );
        assert_eq!(run.stdout, format!("1\n{stays_up}"), "{run}");
        assert!(
            host.read("/root/dry")
                .contains("the next real run removes it")
        );
        for said in [host.read("/root/dry"), host.read("/root/real")] {
            assert!(
                said.contains("`qvm-volume revert debian-12:root`"),
                "{said}"
            );
        }
        host.in_qube("vault", "test -e /etc/owner").ok();
    }
}

#[test]
fn records_of_the_first_release_are_understood() {
    let run = run_with_helpers(
        &tearable_host(),
        r#"qvm-start vault; mkdir /var/run/qubes/qubesctl; cd /var/run/qubes/qubesctl
        echo '{"version":1,"kind":"started","xid":"'$(qvm-prefs vault xid)'","revisions":null}' >vault.json
        echo '{"version":1,"kind":"started","xid":"7","revisions":["1"]}' >debian-12.json
        echo '{"version":1,"kind":"preloaded","uuid":null}' >disp1234.json
        qubesctl --skip-dom0 --targets work pillar.items; leftovers"#,
    );
    assert_eq!(run.stdout, "work: OK\nvault\n", "{run}");
    for advice in [
        "`qvm-shutdown --wait vault`",
        "`qvm-volume revert debian-12:root`",
    ] {
        assert!(run.stderr.contains(advice), "{run}");
    }
}

#[test]
#[cfg_attr(lacks = "root", ignore = "needs root")]
fn a_root_is_not_put_back_under_its_owners_open_terminal() {
    let terminal = "qvm-run -p -u user debian-12 'script -qc \"touch /tmp/open; sleep 999\" /dev/null' </dev/null &>/dev/null &
        until qvm-run -p debian-12 'test -e /tmp/open'; do sleep 0.02; done; kill -TERM $run";
    let run = disturb(&tearable_host(), "", terminal);
    ends_with(&run, "\nexit 130\ndebian-12\n");
    assert!(run.stderr.contains("a terminal is open in it"), "{run}");
}

#[test]
fn a_qube_that_may_have_the_torn_root_is_named_and_a_revert_can_be_undone() {
    let script = format!(
        "{BEGIN}; qvm-start vault; kill -TERM $run; wait $run; cat /root/said >&2
         qvm-volume revert debian-12:root; qvm-run -p debian-12 'ls /etc/begun'"
    );
    let run = run_with_helpers(&tearable_host(), &script);
    assert!(run.stderr.contains("vault was started meanwhile"), "{run}");
    ends_with(&run, "\n/etc/begun\n");
}
