//! What reaches dom0 of a qube's run: warnings, progress, large results and debug messages.

use serde_json::Value;

use crate::host_with;
use crate::sandbox::Sandbox;

/// The events of one machine that concern states, each as its name and its state.
fn state_events(host: &Sandbox, qube: &str) -> Vec<String> {
    let events = host.read("/root/events");
    let events = events
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap());
    events
        .filter(|event| event["qube"] == qube)
        .filter_map(|event| {
            Some(format!(
                "{} {}",
                event["event"].as_str()?,
                event["state"].as_str()?
            ))
        })
        .collect()
}

#[test]
fn nested_states_pair_up_and_their_warnings_are_their_own() {
    let host =
        host_with("outer:\n  salt.state:\n    - tgt: '*'\n    - sls: inner\nlast: test.nop\n");
    host.write(
        "/srv/salt/inner.sls",
        "inner:\n  test.configurable_test_state:\n    - warnings: look at this\n",
    );
    host.run("qubesctl --events /root/events --targets vault state.highstate")
        .ok();
    for machine in ["dom0", "vault"] {
        let mut events = state_events(&host, machine);
        events.retain(|event| event != "warning outer" && !event.contains("topd-"));
        assert_eq!(
            events,
            [
                "state_started outer",
                "state_started inner",
                "warning inner",
                "state_finished inner",
                "state_finished outer",
                "state_started last",
                "state_finished last"
            ],
            "in {machine}"
        );
    }
    assert!(
        host.read("/var/log/qubes/mgmt-vault.log")
            .contains("warning: inner: look at this")
    );
}

#[test]
fn a_large_result_is_shortened_and_keeps_its_verdict() {
    let host = host_with(
        "{% do salt['log.warning']('noise\\n' * 900000) %}
seq 500000: cmd.run\nbetween: test.nop\nyes abcdefgh | head -c 9000000: cmd.run\n",
    );
    let run =
        host.run("qubesctl --skip-dom0 --show-output --targets vault state.highstate >/root/out");
    assert_eq!(run.code, 0, "{run}");
    let output = host.read("/root/out");
    for text in [
        " 1\n",
        "lines are left out]",
        " 500000\n",
        "ID: between",
        "the result was too long",
        "Succeeded: 3",
    ] {
        assert!(output.contains(text), "no {text:?}");
    }
    let log = host.read("/var/log/qubes/mgmt-vault.log");
    assert!(log.contains("warning: the output was too long"));

    let run = host.run("qubesctl --skip-dom0 --targets vault cmd.run 'seq 600000; exit 3'");
    assert!(
        run.code == 20 && run.stdout.contains("failed with code"),
        "{run}"
    );
}

#[test]
fn debug_shows_the_controller_and_the_agent_and_no_log_has_secrets() {
    let host = host_with(
        "{% do salt['log.debug'](pillar.key) %}\nnothing: test.nop\n/home/x: file.touch\n",
    );
    let run = host.run(
        "qubesctl --skip-dom0 -l debug --targets vault state.highstate 'pillar={\"key\": \"hush hush\"}' saltenv=base",
    );
    for line in [
        "vault: controller: fetching base:all.sls",
        "vault: controller: state 2 of 2, /home/x",
        "vault: agent: running file.touch",
    ] {
        assert!(run.stderr.contains(line), "no {line:?} in {run}");
    }
    let log = host.read("/var/log/qubes/mgmt-vault.log");
    assert!(
        log.contains("calling 'state.highstate pillar=... saltenv=base'") && !log.contains("hush"),
        "{log}"
    );
}
