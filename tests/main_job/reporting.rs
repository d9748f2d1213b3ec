//! `plan`, `--retry-failed`, `--events` and the time by phase.

use serde_json::{Value, json};

use crate::{host_greeting, sorted_lines};

#[test]
fn plan_shows_only_drift_and_writes_nothing() {
    let host = host_greeting(&["vault"]);
    host.write(
        "/srv/salt/hello.sls",
        "settled: test.nop\n/home/hello:\n  file.managed:\n    - contents: new\n",
    );
    host.write_in("vault", "/home/hello", "old\n");
    let drift = host.run("qubesctl plan");
    assert_eq!(drift.code, 3, "{drift}");
    assert!(
        drift.stdout.contains("-old")
            && drift.stdout.contains("+new")
            && !drift.stdout.contains("ID: settled"),
        "{drift}"
    );
    assert_eq!(host.in_qube("vault", "cat /home/hello").ok(), "old\n");

    host.run("qubesctl --targets vault state.apply").ok();
    assert_eq!(
        host.run("qubesctl --targets vault plan").ok(),
        "dom0: OK\nvault: OK\n"
    );
    host.write("/srv/salt/hello.sls", "{{ broken");
    assert_eq!(host.run("qubesctl --targets vault plan").code, 20);
}

#[test]
fn retry_failed_runs_only_what_failed() {
    let host = host_greeting(&["vault", "personal"]);
    assert_eq!(host.run("qubesctl --retry-failed").code, 1);
    host.write(
        "/srv/salt/check.sls",
        "test {{ grains.id }} != vault -a {{ pillar.word }} = kept: cmd.run\n",
    );
    assert_eq!(
        host.run("qubesctl --targets vault,personal -- state.sls check pillar='{word: kept}'")
            .code,
        20
    );
    assert_eq!(
        host.run("stat -c %a /var/lib/qubesctl/last-run.json").ok(),
        "600\n"
    );
    host.run("qubesctl --targets vault plan; qubesctl --targets personal state.test hello");
    host.run("qubesctl --no-record --targets work pillar.items")
        .ok();

    host.write(
        "/srv/salt/check.sls",
        "test {{ pillar.word }} = kept: cmd.run\n",
    );
    assert_eq!(host.run("qubesctl --retry-failed").ok(), "vault: OK\n");
    assert_eq!(
        host.run("qubesctl --retry-failed").ok(),
        "No qube failed in the last run.\n"
    );
}

#[test]
fn retry_failed_finds_a_relative_root_from_another_directory() {
    let host = host_greeting(&[]);
    host.write("/root/tree/a.sls", "a: test.fail_without_changes\n");
    let failed =
        host.run("cd /root; qubesctl --skip-dom0 --targets vault --file-root tree state.sls a");
    assert_eq!(failed.code, 20, "{failed}");
    host.write("/root/tree/a.sls", "a: test.nop\n");
    assert_eq!(
        host.run("cd /; qubesctl --retry-failed").ok(),
        "vault: OK\n"
    );
}

#[test]
fn a_version_1_record_of_the_last_run_is_read() {
    let host = host_greeting(&[]);
    let record = r#"{"version":1,"words":["--all","test.ping"],"unfinished":["vault"],"stopped_early":false}"#;
    host.write("/var/lib/qubesctl/last-run.json", record);
    assert_eq!(
        host.run("qubesctl --retry-failed --show-output").ok(),
        "vault:\n      True\n"
    );
}

#[test]
fn events_tell_the_whole_run() {
    let host = host_greeting(&["vault"]);
    let run =
        host.run("qubesctl --events - --skip-dom0 --targets vault,work,nosuch state.highstate");
    assert_eq!(
        sorted_lines(&run.stderr),
        [
            "nosuch: ERROR (vm not found)",
            "vault: OK",
            "work: SKIP (nothing to do)"
        ]
    );
    let events: Vec<Value> = run
        .stdout
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    assert!(events.iter().all(|event| event["version"] == 1));
    let field = |qube: &str, event: &str, field: &str| -> Value {
        events
            .iter()
            .filter(|line| line["qube"] == qube && line["event"] == event)
            .map(|line| line[field].clone())
            .collect()
    };
    assert_eq!(
        field("vault", "phase", "phase"),
        json!([
            "prepare", "create", "boot", "push", "render", "apply", "shutdown"
        ])
    );
    assert_eq!(
        field("vault", "state_started", "state"),
        json!(["/home/hello"])
    );
    assert_eq!(field("vault", "state_finished", "result"), json!([true]));
    assert_eq!(field("vault", "verdict", "changed"), json!([1]));
    assert_eq!(field("work", "verdict", "verdict"), json!(["skipped"]));
    assert_eq!(field("nosuch", "verdict", "verdict"), json!(["failed"]));
    assert_eq!(
        events.last(),
        Some(&json!({"version": 1, "event": "end", "exit_code": 2}))
    );
}

#[test]
fn the_profile_gives_each_phase() {
    let output = host_greeting(&["vault"])
        .run("qubesctl --skip-dom0 --targets vault state.highstate --out profile")
        .ok();
    for phase in ["create", "boot", "push", "render", "apply", "shutdown"] {
        assert!(
            output
                .lines()
                .any(|line| line.starts_with(&format!("  {phase} ")) && line.ends_with(" ms")),
            "{output}"
        );
    }
}

#[test]
fn a_terminal_gets_a_summary_with_the_qubes_to_restart() {
    let host = host_greeting(&["debian-12"]);
    let run = host.run("qvm-start vault; TERM=xterm NO_COLOR=1 script -qec 'qubesctl --templates state.highstate' /dev/null");
    for row in [
        "Changed 1        debian-12",
        "Skipped 1        fedora-38",
        "Need restart 1   vault",
    ] {
        assert!(run.stdout.contains(row), "{run}");
    }
}

#[test]
fn events_never_keep_an_earlier_success() {
    let host = host_greeting(&["dom0"]);
    host.write("/root/events", "earlier");
    host.write("/etc/salt/minion.d/broken.conf", "[");
    assert_eq!(
        host.run("qubesctl --events /root/events state.highstate; cat /root/events; stat -c %a /root/events").stdout,
        "{\"version\":1,\"event\":\"end\",\"exit_code\":1}\n600\n"
    );
}

#[test]
fn control_characters_in_dom0_s_result_do_not_pass_a_pipe() {
    let output = host_greeting(&[])
        .run(r#"qubesctl cmd.run "printf 'a\302\233b\ac'" | cat"#)
        .ok();
    assert_eq!(output, "local:\n    a?b?c\n");
}
