//! `plan`, warnings, `--events` and the time by phase.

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
    let last = events.last().unwrap();
    assert_eq!(
        (&last["event"], &last["exit_code"]),
        (&json!("end"), &json!(2))
    );
    let id = last["run"].as_str().unwrap();
    assert!(events.iter().all(|event| event["run"] == id));
    let time = |event: &Value| {
        event["time"]
            .as_str()
            .unwrap()
            .parse::<jiff::Timestamp>()
            .unwrap()
    };
    assert!(events.iter().map(time).is_sorted());
    assert!(host.run("qubesctl history").ok().starts_with(id));
}

#[test]
fn a_qube_s_warnings_reach_every_view() {
    let host = host_greeting(&["vault"]);
    host.write(
        "/srv/salt/hello.sls",
        "/etc:\n  file.directory:\n    - colourful: 1\n",
    );
    let run = host.run(
        "qubesctl --skip-dom0 --targets vault --events /root/events state.apply >/root/plain
         qubesctl --skip-dom0 --targets vault plan >/root/plan
         TERM=xterm NO_COLOR=1 script -qec 'qubesctl --targets vault state.apply' /dev/null",
    );
    assert!(run.stdout.contains("Warnings 1       vault"), "{run}");
    for view in ["/root/plain", "/root/plan"] {
        let text = host.read(view);
        assert!(
            text.starts_with("vault: OK\n  warning: /etc: ") && text.contains("colourful"),
            "{text}"
        );
    }
    let events = host.read("/root/events");
    let named = |name: &str| -> Vec<Value> {
        let all = events
            .lines()
            .map(|line| serde_json::from_str(line).unwrap());
        all.filter(|event: &Value| event["event"] == name).collect()
    };
    let [warning] = &named("warning")[..] else {
        panic!("{events}")
    };
    assert_eq!(
        (&warning["qube"], &warning["state"]),
        (&json!("vault"), &json!("/etc"))
    );
    assert!(
        named("verdict")[0]["warnings"][0]
            .to_string()
            .contains("colourful")
    );
}

#[test]
fn events_finish_each_state_once_also_around_a_nested_run() {
    let host = host_greeting(&["dom0", "vault"]);
    host.write("/srv/salt/inner.sls", "inner: test.nop\n");
    host.write(
        "/srv/salt/hello.sls",
        "outer:\n  salt.state:\n    - tgt: '*'\n    - sls: inner\nafter: test.nop\n",
    );
    let events = host
        .run("qubesctl --events - --targets vault state.sls hello")
        .ok();
    for machine in ["dom0", "vault"] {
        let all = events
            .lines()
            .map(|line| serde_json::from_str::<Value>(line).unwrap());
        let finished = all.filter(|its| its["qube"] == machine && its["event"] == "state_finished");
        let states = Value::from_iter(finished.map(|event| event["state"].clone()));
        assert_eq!(states, json!(["inner", "outer", "after"]), "{events}");
    }
}

#[test]
fn a_pipe_gets_the_verdicts_in_one_order_whichever_qube_ends_first() {
    let host = host_greeting(&["personal"]);
    let run = host.run("qubesctl --skip-dom0 --targets personal,vault,work state.apply");
    assert_eq!(
        run.ok(),
        "personal: OK\nvault: SKIP (nothing to do)\nwork: SKIP (nothing to do)\n"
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
    let run = host.run("qubesctl --events /root/events state.highstate; stat -c %a /root/events");
    assert_eq!(run.stdout, "600\n");
    let only: Value = serde_json::from_str(&host.read("/root/events")).unwrap();
    assert_eq!(
        (&only["event"], &only["exit_code"]),
        (&json!("end"), &json!(1))
    );
}

#[test]
fn control_characters_in_dom0_s_result_do_not_pass_a_pipe() {
    let output = host_greeting(&[])
        .run(r#"qubesctl cmd.run "printf 'a\302\233b\ac'" | cat"#)
        .ok();
    assert_eq!(output, "local:\n    a?b?c\n");
}

#[test]
fn a_result_of_many_short_lines_is_printed_without_being_kept() {
    // To keep these two million lines would take over 130 MB.
    let run = host_greeting(&[]).run(
        "mkfifo /root/pipe
         peak() { qubesctl --dom0-only \"$@\" >/root/pipe & { head -c 100K >/dev/null; grep VmHWM /proc/$!/status; kill -KILL $!; } </root/pipe; wait; }
         peak cmd.run 'yes | head -c 4M'; peak state.single cmd.run 'yes | head -c 4M'",
    );
    let peaks = run
        .stdout
        .split_whitespace()
        .filter_map(|word| word.parse().ok());
    let peaks: Vec<u32> = peaks.collect();
    assert!(
        peaks.len() == 2 && peaks.iter().all(|kilobytes| *kilobytes < 100_000),
        "{run}"
    );
}

#[test]
#[cfg_attr(lacks = "script", ignore = "needs script")]
fn the_live_line_has_the_latest_output_of_a_command() {
    let host = host_greeting(&["dom0", "vault"]);
    // The command goes on until its words are on the screen.
    host.write(
        "/srv/salt/hello.sls",
        "hidden:\n  cmd.run: [name: 'echo hush$((1+1)); sleep 1', hide_output: True]\n\
         long:\n  cmd.run: [name: 'printf \"old\\r{{ grains.id }} at $((40+2))\"; until [ -e /run/seen ]; do sleep 0.1; done']\n",
    );
    let run = host.run(
        "TERM=xterm script -qfec 'qubesctl --targets vault --events /root/events state.apply' /root/screen >/dev/null &
         until grep -qs '| dom0 at 42' /root/screen; do sleep 0.2; done; touch /run/seen
         until grep -qs '| vault at 42' /root/screen; do sleep 0.2; done; qvm-run -p -u root vault 'touch /run/seen'
         wait $!",
    );
    assert_eq!(run.code, 0, "{run}");
    assert!(!host.read("/root/screen").contains("hush2"));
    assert!(!host.read("/root/events").contains("at 42"));
}

#[test]
#[cfg_attr(lacks = "script", ignore = "needs script")]
fn steps_and_held_back_qubes_are_in_the_summary_and_the_events() {
    let host = host_greeting(&["dom0", "vault"]);
    host.write("/srv/salt/bad.sls", "bad: test.fail_without_changes\n");
    host.write(
        "/srv/salt/hello.sls",
        "{% if grains.id == 'dom0' %}try:\n  salt.state: [tgt: debian-12, sls: bad, allow_fail: 1]\n\
         {% else %}a: test.nop{% endif %}\n",
    );
    let run = host.run(
        "TERM=xterm NO_COLOR=1 script -qec 'qubesctl --targets vault --events /root/events state.apply' /dev/null",
    );
    for part in [
        "step 'try' goes to debian-12",
        "Held back 1      vault",
        "Failed 1         debian-12",
    ] {
        assert!(run.code == 1 && run.stdout.contains(part), "{part}: {run}");
    }
    let events = host.read("/root/events");
    let all = events
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap());
    let verdicts = all.filter(|event| event["event"] == "verdict");
    assert_eq!(
        Value::from_iter(verdicts.map(|it| json!([
            it["qube"],
            it["verdict"],
            it["step"],
            it["held_back_by"]
        ]))),
        json!([
            ["debian-12", "failed", "try", null],
            ["dom0", "ok", null, null],
            ["vault", "cancelled", null, "debian-12"]
        ])
    );
}
