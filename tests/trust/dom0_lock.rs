//! Two runs do not change dom0 at once.

use crate::sandbox::Sandbox;
use crate::{GATE, host_with, run_with_helpers};

#[test]
fn a_second_run_waits_but_a_look_and_a_states_own_run_do_not() {
    let host = host_with(&format!(
        "sudo qubesctl state.single file.touch /home/nested: cmd.run\ngate:\n  cmd.run:\n    - name: {GATE}\n"
    ));
    let run = run_with_helpers(
        &host,
        "qubesctl state.highstate >/dev/null & first=$!
         until test -e /run/at-gate; do sleep 0.02; done; ls /home/nested
         for look in pillar.items state.show_top 'state.highstate test=True' test.ping; do
             qubesctl $look >/dev/null || echo \"$look failed\"
         done
         qubesctl state.single cmd.run 'rm /home/passed' >/dev/null 2>/root/said & second=$!
         said 'waiting for another run in dom0'; touch /run/go
         wait $first && wait $second && leftovers",
    );
    assert_eq!(run.ok(), "/home/nested\n");
}

/// The sandbox's dom0 has no systemd, so a qube stands in for it.
#[test]
#[cfg_attr(
    any(lacks = "root", lacks = "systemd"),
    ignore = "needs root and systemd"
)]
fn a_run_that_a_state_has_systemd_start_does_not_wait_but_a_timers_run_does() {
    let host = Sandbox::with_host("qubes: {vault: {features: {sandbox-systemd: true}}}");
    let script = r#"cd /run/systemd/system; mkdir -p /var/run/qubes /etc/own
        q='/home/qubesctl --dom0-only -c /etc/own state.single'
        unit() { printf '[Unit]\n%s\n[Service]\nType=oneshot\nExecStart=%s\n' "$3" "$2" >$1.service; }
        for name in named pulled timed; do unit $name "$q file.touch /home/$name"; done
        unit puller /bin/true $'Wants=pulled.service\nAfter=pulled.service'
        unit gate "/bin/sh -c 'touch /run/at-gate; until test -e /run/go; do sleep 0.02; done'"
        echo StandardError=file:/run/said >>timed.service; systemctl daemon-reload
        $q cmd.run "systemctl start named && systemctl start puller && systemd-run --service-type=oneshot $q file.touch /home/transient && systemctl start gate" >/dev/null &
        until test -e /run/at-gate; do kill -0 $! || exit; sleep 0.02; done; systemctl start timed &
        until grep -qs waiting /run/said || test -e /home/timed; do sleep 0.02; done
        cd /home; echo named* pulled* ti* tr*; touch /run/go; wait; ls timed"#;
    host.write("/root/script", script);
    let run = host.run(
        "qvm-run -p -u root vault 'install /dev/stdin /home/qubesctl' <$(which qubesctl)
         qvm-run -p -u root vault 'cat >/home/script; bash /home/script' </root/script",
    );
    assert_eq!(run.ok(), "named pulled ti* transient\ntimed\n");
}
