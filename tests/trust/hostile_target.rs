//! A target that misbehaves towards an honest controller.

use crate::{contains_misbehaviour, frame, greeting_host, holds, host_with, printing};

const MARKER: &[u8] = b"\x01qubesctl agent 1\n";

/// No entries, and not an `OrderedDict`.
const EMPTY_MAP: [u8; 2] = [0, 0];

fn text(text: &str) -> Vec<u8> {
    [&[text.len() as u8], text.as_bytes()].concat()
}

/// `protocol.rs` in postcard: each variant's index, then its fields.
fn message(variants: &[u8], fields: &[u8]) -> Vec<u8> {
    frame(0, &[variants, fields].concat())
}

fn no_grains() -> Vec<u8> {
    message(&[0, 0, 0], &EMPTY_MAP)
}

fn fault(cause: &str) -> Vec<u8> {
    message(&[0, 1, 2], &text(cause))
}

fn fetch(url: &str) -> Vec<u8> {
    message(&[1, 2], &text(url))
}

fn render_text(template: &str) -> Vec<u8> {
    message(&[1, 4, 1], &[text(template), EMPTY_MAP.into()].concat())
}

/// The controller reads in turn, so everything can be said at once.
fn agent_saying(messages: &[Vec<u8>]) -> String {
    format!(
        "{}; cat >/dev/null",
        printing(&[MARKER, &messages.concat()].concat())
    )
}

fn is_contained(script: &str, cause: &str) {
    contains_misbehaviour(&greeting_host(), "vault", script, "", cause);
}

#[test]
fn escapes_and_forged_lines() {
    let attack = "\x1b[2J\rwiped\ndebian-12: ERROR forged\n";
    let script = format!(
        "{} >&2; {}",
        printing(attack.as_bytes()),
        agent_saying(&[fault(attack)])
    );
    contains_misbehaviour(
        &greeting_host(),
        "vault",
        &script,
        "--show-output",
        "[2Jwiped",
    );
}

#[test]
fn a_verdict_of_its_own_is_only_relayed() {
    let frames = [
        &b"\x01qubesctl controller 1\n"[..],
        &frame(1, b""),
        &frame(9, &[0; 4]),
    ]
    .concat();
    is_contained(
        &printing(&frames),
        "push: the agent did not start in the target",
    );
}

#[test]
fn an_oversized_message() {
    is_contained(
        &agent_saying(&[vec![0, 255, 255, 255, 255]]),
        "over the limit",
    );
}

#[test]
fn a_truncated_message() {
    is_contained(
        &printing(&[MARKER, &fault("cut short")[..9]].concat()),
        "lost the target: the stream ended",
    );
}

#[test]
fn endless_output() {
    is_contained("yes", "bytes first");
    is_contained(
        &format!("{}; cat /dev/zero", printing(MARKER)),
        "lost the target",
    );
}

#[test]
fn endless_standard_error() {
    is_contained("cat /dev/zero >&2", "standard error is over the limit");
}

#[test]
fn silence() {
    let host = greeting_host();
    host.run("qvm-prefs vault qrexec_timeout 1").ok();
    contains_misbehaviour(&host, "vault", "sleep 999", "", "push: no answer within");
}

#[test]
fn it_gets_no_file_that_its_state_does_not_name() {
    let host = host_with(
        "{% do grains.get('os') %}\n/home/own:\n  file.managed:\n    - source: salt://own\n    - template: jinja\n",
    );
    host.write("/srv/salt/own", "content of its own file");
    host.write("/srv/salt/owner", "content of another's file");
    let attempts = [
        MARKER.to_vec(),
        no_grains(),
        fetch("salt://own"),
        fetch("salt://owner"),
        fetch("salt://own/../owner"),
        fetch("salt://"),
        fetch("/srv/salt/owner"),
        render_text("{% include 'owner' %}"),
        fetch("salt://the-last-try\n"),
    ];
    // It gives up only when the last refusal has come, so that every answer is on record.
    let script = format!(
        "{}; grep -qa the-last-try; {}",
        printing(&attempts.concat()),
        printing(&fault("nothing more to try"))
    );
    contains_misbehaviour(&host, "vault", &script, "", "nothing more to try");
    let sent = host.sent_to("vault");
    assert!(
        holds(&sent, "content of its own file")
            && holds(&sent, "'salt://owner' is not among the files")
    );
    assert!(!holds(&sent, "content of another's file"));
}

#[test]
fn grains_cannot_inject_states_or_change_its_name() {
    let host = host_with(
        "/home/role:\n  file.managed:\n    - contents: {{ grains.role }} on {{ grains.id }}\n",
    );
    let highstate = "qubesctl --skip-dom0 --targets vault state.highstate";
    for role in ["x\\n/home/loot:\\n  file.managed: []", "salt://all.sls"] {
        host.write_in(
            "debian-12",
            "/etc/salt/grains",
            format!("role: \"{role}\"\n"),
        );
        let run = host.run(highstate);
        assert!(
            run.code == 1
                && run
                    .stdout
                    .contains("grain 'role' holds a control character or a salt:// URL"),
            "{run}"
        );
    }
    host.write_in("debian-12", "/etc/salt/grains", "role: honest\nid: work\n");
    host.run(highstate).ok();
    assert_eq!(
        host.in_qube("vault", "cat /home/role; ls /home/loot")
            .stdout,
        "honest on vault\n"
    );
}
