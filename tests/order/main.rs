//! Order across qubes, `apply`, restarts and steps, end to end in the sandbox.

#![allow(clippy::disallowed_methods, reason = "not a part of qubesctl")]

#[path = "../support/sandbox.rs"]
mod sandbox;

mod apply;
mod changed;
mod failures;
mod meetings;
mod moves;
mod old_scripts;
mod random_machines;
mod restarts;
mod saved_plans;
mod steps;

use sandbox::{Run, Sandbox};
use serde_json::Value;

/// Prints the names of the running qubes on one line.
const RUNNING: &str = "echo running: $(qvm-ls --running --raw-list | grep -v dom0)";

/// A stock host with these lines under `base:` in a top, and these SLS.
fn host_with(top: &str, files: &[(&str, &str)]) -> Sandbox {
    let host = Sandbox::new();
    furnish(&host, top, files);
    host
}

fn furnish(host: &Sandbox, top: &str, files: &[(&str, &str)]) {
    if !top.is_empty() {
        host.write(
            "/srv/salt/_tops/base/test.top",
            format!("base: {{{top}}}\n"),
        );
    }
    for (name, text) in files {
        host.write(&format!("/srv/salt/{name}.sls"), text);
    }
}

/// What `--events /root/events` recorded.
fn events(host: &Sandbox) -> Vec<Value> {
    let text = host.read("/root/events");
    text.lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

/// The qubes of the events of one kind.
fn qubes_in(events: &[Value], kind: &str) -> Vec<String> {
    let of_kind = events.iter().filter(|event| event["event"] == kind);
    of_kind
        .map(|event| event["qube"].as_str().unwrap().to_owned())
        .collect()
}

/// The qubes on which an Admin API method was called, in order, but for disposables.
fn called(run: &Run, method: &str) -> Vec<String> {
    let calls = run.calls.iter().filter(|call| call.starts_with(method));
    let qubes = calls.filter_map(|call| call.split(' ').nth(1));
    qubes
        .filter(|qube| !qube.starts_with("disp"))
        .map(str::to_owned)
        .collect()
}

#[track_caller]
fn assert_has(run: &Run, texts: &[&str]) {
    for text in texts {
        assert!(
            run.stdout.contains(text) || run.stderr.contains(text),
            "no {text:?} in\n{run}"
        );
    }
}
