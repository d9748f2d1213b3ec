//! The trust rules and the faults, shown on scripted stand-ins in the sandbox.

#![allow(clippy::disallowed_methods, reason = "not a part of qubesctl")]

#[path = "../support/sandbox.rs"]
mod sandbox;

mod boots;
mod campaign;
mod dom0_lock;
mod faults;
mod frames;
mod hostile_disposable;
mod hostile_target;
mod interruptions;
mod reports;
mod rollback;
mod secrets;
mod templates;
mod trial;

use sandbox::{Run, Sandbox};
use serde_json::json;

/// For scripts in dom0. `start` runs qubesctl in the background as `$run`, `await` waits for one
/// of its events, and `release` lets a state that runs [`GATE`] finish.
const HELPERS: &str = r#"
start() { : >/root/events; env --default-signal=INT qubesctl --events /root/events --skip-dom0 "$@" & run=$!; }
await() { until grep -q "$1" /root/events; do kill -0 $run || exit 99; sleep 0.02; done; }
said() { until grep -qs "$1" /root/said; do sleep 0.02; done; }
at_gate() { await "$1"; until qvm-run -p -u root "${2:-vault}" 'test -e /run/at-gate'; do sleep 0.02; done; }
release() { qvm-run -p -u root "${1:-vault}" 'touch /run/go'; }
disposables() { qvm-ls --raw-list | grep disp-mgmt; }
leftovers() { disposables; qvm-ls --raw-list --running | grep -vx dom0; ls /var/run/qubes/qubesctl; true; }
no_faults() { echo '{}' >/etc/qubesctl-sandbox/faults.yaml; }
"#;

const GATE: &str =
    "touch /run/at-gate; until test -e /run/go; do sleep 0.02; done; touch /home/passed";

/// A host on which every qube gets `sls`.
fn host_with(sls: &str) -> Sandbox {
    let host = Sandbox::new();
    host.write("/srv/salt/_tops/base/all.top", "base:\n  '*': [all]\n");
    host.write("/srv/salt/all.sls", sls);
    host
}

fn greeting_host() -> Sandbox {
    host_with("/home/hello:\n  file.managed:\n    - contents: hello\n")
}

/// Its first state waits for `release`; a second follows.
fn gated_host() -> Sandbox {
    host_with(&format!(
        "gate:\n  cmd.run:\n    - name: {GATE}\ntouch /home/second: cmd.run\n"
    ))
}

fn run_with_helpers(host: &Sandbox, script: &str) -> Run {
    host.run(&format!("{HELPERS}{script}"))
}

/// A kind, a length and a payload.
fn frame(kind: u8, payload: &[u8]) -> Vec<u8> {
    [&[kind], &(payload.len() as u32).to_le_bytes()[..], payload].concat()
}

/// A shell command that prints these bytes.
fn printing(bytes: &[u8]) -> String {
    let escaped: String = bytes.iter().map(|byte| format!("\\x{byte:02x}")).collect();
    format!("printf '{escaped}'")
}

/// Lets `script` answer in place of the root shell of the qubes that `pattern` matches, and runs a
/// highstate on vault and on an innocent qube. Whatever the script does, vault must fail with
/// `cause`, and nothing else may suffer.
fn contains_misbehaviour(
    host: &Sandbox,
    pattern: &str,
    script: &str,
    flags: &str,
    cause: &str,
) -> Run {
    // Only the first shell is the stand-in, so that the qube can be asked whether it is busy.
    let script = format!("mkdir /run/has-spoken 2>/dev/null || exec bash; {script}");
    let stand_in = json!({"services": {"qubes.VMRootShell": script}, "record": true});
    host.set_faults(&json!({"qubes": {pattern: stand_in}}).to_string());
    let run = run_with_helpers(
        host,
        &format!(
            "/usr/bin/time -qf %M -o /root/peak qubesctl --events /root/events --skip-dom0 {flags} \
               --targets vault,debian-12 state.highstate
             code=$?; leftovers >/root/leftovers; exit $code"
        ),
    );
    assert!(matches!(run.code, 1 | 20), "{run}");
    assert!(run.stdout.contains(cause), "no {cause:?} in {run}");

    let events = host.read("/root/events");
    let verdict = |qube: &str| {
        let events = events
            .lines()
            .map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap());
        let verdicts = events.filter(|event| event["event"] == "verdict" && event["qube"] == qube);
        verdicts
            .map(|event| event["verdict"].clone())
            .collect::<Vec<_>>()
    };
    assert_eq!(verdict("vault"), ["failed"], "{run}");
    assert_eq!(verdict("debian-12"), ["ok"], "{run}");

    let log = host.read("/var/log/qubes/mgmt-vault.log");
    assert!(log.len() <= 32 << 20, "the log has {} bytes", log.len());
    for text in [&run.stdout, &run.stderr, &log, &events] {
        assert!(
            text.bytes().all(|byte| matches!(byte, b' '..=b'~' | b'\n')),
            "{text:.2000?}"
        );
    }
    // The innocent qube's result is the only line in its name.
    assert_eq!(
        run.stdout
            .lines()
            .filter(|line| line.starts_with("debian-12"))
            .count(),
        1,
        "{run}"
    );
    let is_attributed = |line: &str| {
        ["vault:", "debian-12:", "  "]
            .iter()
            .any(|start| line.starts_with(start))
    };
    assert!(
        run.stdout
            .lines()
            .chain(run.stderr.lines())
            .all(is_attributed),
        "{run}"
    );

    let peak_kib: u32 = host.read("/root/peak").trim().parse().unwrap();
    assert!(peak_kib <= 64 << 10, "dom0 used {peak_kib} KiB");
    assert_eq!(host.read("/root/leftovers"), "");
    run
}

fn holds(bytes: &[u8], text: &str) -> bool {
    memchr::memmem::find(bytes, text.as_bytes()).is_some()
}
