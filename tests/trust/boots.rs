//! The boots that a run causes: waiting for them, ending them, and what they leave in dom0.

use crate::sandbox::Sandbox;
use crate::{GATE, greeting_host, host_with, run_with_helpers};

#[test]
fn a_slow_shutdown_outlasts_the_qubes_own_timeout() {
    let host = greeting_host();
    host.set_faults("qubes: {vault: {shutdown_ms: 2500}}");
    let run = host
        .run("qvm-prefs vault shutdown_timeout 1; qubesctl --skip-dom0 --targets vault test.ping");
    let is_kill = |call: &String| call.starts_with("admin.vm.Kill+ vault");
    assert!(
        run.stdout == "vault: OK\n" && !run.calls.iter().any(is_kill),
        "{run}"
    );
}

#[test]
#[ignore = "takes three minutes"]
fn a_qube_that_ignores_shutdown_is_killed_after_180_s() {
    let host = greeting_host();
    host.set_faults("qubes: {vault: {ignores_shutdown: true}}");
    let script = "qubesctl --skip-dom0 --targets vault test.ping; ((SECONDS >= 180)) && qvm-ls --raw-list --running";
    let output = host.command(&["bash", "-c", script]).output().unwrap();
    let text = String::from_utf8_lossy(&output.stdout);
    assert!(
        text.ends_with("did not halt in time, and was killed\ndom0\n"),
        "{text}"
    );
}

#[test]
fn netvms_that_a_start_pulled_up_are_shut_down_again() {
    let host = greeting_host();
    let run = run_with_helpers(
        &host,
        "qubesctl --skip-dom0 --max-concurrency 1 --targets work,sys-firewall test.ping | sort; leftovers
         qvm-start sys-net; qubesctl --skip-dom0 --targets work test.ping; leftovers",
    );
    assert_eq!(run.ok(), "sys-firewall: OK\nwork: OK\nwork: OK\nsys-net\n");
}

#[test]
fn keep_running_leaves_only_a_failed_qube_up() {
    let host = host_with("{{ 'false' if grains.id == 'vault' else 'true' }} x: cmd.run\n");
    let run = run_with_helpers(
        &host,
        "qubesctl --skip-dom0 --keep-running --targets vault,debian-12 state.highstate >/dev/null
         qubesctl --skip-dom0 --targets work pillar.items; leftovers",
    );
    assert_eq!(run.stdout, "work: OK\nvault\n", "{run}");
    let note = "vault: left running, since --keep-running was given; to shut it down, run `qvm-shutdown --wait vault`\n";
    assert_eq!(run.stderr, note);
}

#[test]
fn a_disposable_leaves_no_log() {
    let run = greeting_host().run(
        "cd /var/log/qubes; touch qrexec.disp-mgmt-old_0123abcd.log qrexec.disp-mgmt-work.log
         qubesctl --skip-dom0 --targets vault test.ping; ls qrexec.*",
    );
    assert_eq!(
        run.ok(),
        "vault: OK\nqrexec.disp-mgmt-work.log\nqrexec.vault.log\n"
    );
}

#[test]
#[cfg_attr(
    any(lacks = "root", lacks = "systemd"),
    ignore = "needs root and systemd"
)]
fn the_end_of_the_boot_is_waited_for_but_not_for_ever() {
    let host = Sandbox::with_host("qubes: {vault: {features: {sandbox-systemd: true}}}");
    host.write_in(
        "debian-12",
        "/etc/systemd/system/slow.service",
        format!("[Service]\nType=oneshot\nExecStart=/bin/sh -c '{GATE}'\n"),
    );
    let wants = "/etc/systemd/system/multi-user.target.wants";
    host.in_qube(
        "debian-12",
        &format!("mkdir -p {wants}; ln -s ../slow.service {wants}"),
    )
    .ok();
    host.write(
        "/srv/salt/late.sls",
        "/home/early: file.touch\nrm /home/passed: cmd.run\n",
    );
    host.set_faults("qubes: {vault: {still_booting: true}}");
    let run = run_with_helpers(
        &host,
        "start -l debug --targets vault state.sls late 2>/root/said; said 'waiting for the boot'
         qvm-run -p vault 'ls /home/early'; release; wait $run
         qvm-prefs vault qrexec_timeout 8; qubesctl --skip-dom0 --targets vault state.single cmd.run id",
    );
    assert!(
        run.stdout
            .starts_with("/home/early\nvault: OK\nvault: OK\n"),
        "{run}"
    );
    let log = host.read("/var/log/qubes/mgmt-vault.log");
    assert_eq!(
        log.matches("warning: id: the qube had not finished booting")
            .count(),
        1,
        "{log}"
    );
}

#[test]
fn a_start_that_outlasts_the_timeout_behind_its_netvm_is_ended() {
    let host = greeting_host();
    host.set_faults("qubes: {sys-net: {boot_ms: 9000}}");
    let run = run_with_helpers(
        &host,
        "qubesctl --skip-dom0 --direct --timeout 4 --targets work test.ping >&2; ((SECONDS >= 9)) && leftovers",
    );
    assert_eq!(run.ok(), "");
}
