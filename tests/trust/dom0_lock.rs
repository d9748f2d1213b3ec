//! Two runs do not change dom0 at once.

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
