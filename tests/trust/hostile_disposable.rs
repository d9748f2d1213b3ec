//! A controller that misbehaves. Each case runs in a disposable, and with `--direct` in the target.

use serde_json::json;

use crate::{contains_misbehaviour, frame, greeting_host, printing};

const MARKER: &[u8] = b"\x01qubesctl controller 1\n";
const READY: u8 = 1;
const LINE: u8 = 2;
const STATE_STARTED: u8 = 3;
const STATE_FINISHED: u8 = 4;
const WANT_BLOCK: u8 = 6;
const WANT_DIGEST: u8 = 7;
const RELAY: u8 = 8;
const SUCCEEDED: u8 = 9;
const FAILED: u8 = 11;
const DRY: u8 = 19;

const ATTACK: &[u8] = b"\x1b]0;title\x07\x1b[2J\xc2\x9b\r\x08\ndebian-12: ERROR forged\n";

fn after_handshake(frames: &[Vec<u8>]) -> String {
    printing(&[MARKER, &frame(READY, b""), &frames.concat()].concat())
}

fn state_started(id: &[u8]) -> Vec<u8> {
    frame(STATE_STARTED, &[&[1, 0, 0, 0, 1, 0, 0, 0], id].concat())
}

fn success() -> Vec<u8> {
    frame(SUCCEEDED, &[0; 4])
}

fn endless(kind: u8) -> String {
    let header = printing(&frame(kind, &[0; 60_000])[..6]);
    format!(
        "{}; {{ {header}; head -c 59999 /dev/zero | tr '\\0' x; }} >/tmp/f
         while cat /tmp/f{{,,,,,,,,,,,,,,,}}; do :; done",
        after_handshake(&[])
    )
}

fn is_contained(script: &str, cause: &str) {
    contains_misbehaviour(&greeting_host(), "disp-mgmt-vault_*", script, "", cause);
    contains_misbehaviour(&greeting_host(), "vault", script, "--direct", cause);
}

#[test]
fn escapes_and_forged_lines() {
    let apply_phase = 6;
    let frames = [
        frame(LINE, &[&[0], ATTACK].concat()),
        state_started(ATTACK),
        frame(FAILED, &[&[0, 0, 0, 0, apply_phase], ATTACK].concat()),
    ];
    let script = format!("{} >&2; {}", printing(ATTACK), after_handshake(&frames));
    is_contained(&script, "\n    debian-12: ERROR forged\n");
    let shown = "vault:\n  ]0;title[2Jdebian-12: ERROR forged\n";
    contains_misbehaviour(
        &greeting_host(),
        "disp-mgmt-vault_*",
        &script,
        "--show-output",
        shown,
    );
}

#[test]
fn a_real_run_that_is_called_dry() {
    is_contained(
        &after_handshake(&[frame(DRY, b""), success()]),
        "which dom0 decides",
    );
}

#[test]
fn an_oversized_frame() {
    is_contained(
        &after_handshake(&[vec![LINE, 255, 255, 255, 255]]),
        "a frame of 4294967295 bytes is over the limit",
    );
}

#[test]
fn a_truncated_verdict() {
    is_contained(
        &after_handshake(&[success()[..8].to_vec()]),
        "the stream ended without a verdict",
    );
}

#[test]
fn an_unknown_frame() {
    is_contained(&after_handshake(&[frame(200, b"")]), "a frame is malformed");
}

#[test]
fn exit_code_0_is_no_verdict() {
    is_contained(
        "echo 'Succeeded: 1'; exit 0",
        "the stream ended without a verdict",
    );
}

#[test]
fn a_false_verdict() {
    let failed = [qubesctl::engine::Status::Failed as u8, 0];
    let failed_state = frame(
        STATE_FINISHED,
        &[&[1, 0, 0, 0], &failed[..], &[0; 8]].concat(),
    );
    for script in [
        printing(&[MARKER, &success()].concat()),
        after_handshake(&[state_started(b"unfinished"), success()]),
        after_handshake(&[state_started(b"failing"), failed_state, success()]),
    ] {
        contains_misbehaviour(
            &greeting_host(),
            "disp-mgmt-vault_*",
            &script,
            "",
            "contradicts its own progress",
        );
    }
}

#[test]
fn a_file_that_was_not_offered() {
    let cause = "it asked for a file that it was not offered";
    is_contained(
        &after_handshake(&[frame(
            WANT_BLOCK,
            &[255, 255, 255, 255, 0, 0, 0, 0, 0, 0, 0, 0],
        )]),
        cause,
    );
    is_contained(
        &after_handshake(&[frame(WANT_DIGEST, &[0, 0, 1, 0])]),
        cause,
    );
}

#[test]
fn endless_noise() {
    is_contained("yes", "bytes came before the start marker");
}

#[test]
fn endless_lines() {
    is_contained(&endless(LINE), "the output is over the limit of 32 MiB");
}

#[test]
fn endless_relay_bytes() {
    is_contained(&endless(RELAY), "the output is over the limit of 32 MiB");
}

/// The disposable reads nothing, so dom0 can never hand it the credit for what the target took.
#[test]
fn endless_relay_bytes_that_the_target_takes_for_a_while() {
    let host = greeting_host();
    let pushed = std::fs::metadata(env!("CARGO_BIN_EXE_qubesctl"))
        .unwrap()
        .len();
    let shell = |script: String| json!({"services": {"qubes.VMRootShell": script}});
    let faults = json!({"qubes": {
        "disp-mgmt-vault_*": shell(endless(RELAY)),
        "vault": shell(format!("head -c {} >/dev/null", pushed + (16 << 20))),
    }});
    host.set_faults(&faults.to_string());
    let run = host.run("qubesctl --skip-dom0 --timeout 60 --targets vault state.highstate");
    assert!(run.stdout.contains("over the limit of 32 MiB"), "{run}");
    assert_ne!(run.code, 0, "{run}");
}

#[test]
fn endless_standard_error() {
    is_contained("cat /dev/zero >&2", "standard error is over the limit");
}

#[test]
fn silence() {
    let host = greeting_host();
    host.run("qvm-prefs vault qrexec_timeout 1").ok();
    contains_misbehaviour(
        &host,
        "disp-mgmt-vault_*",
        "sleep 999",
        "",
        "push: no answer within",
    );
}
