//! The truth rules: looking writes nothing, a run keeps to itself, and success is true.

#![allow(clippy::disallowed_methods, reason = "not a part of qubesctl")]

#[path = "../support/sandbox.rs"]
mod sandbox;

mod answers;
mod every_built_in;
mod looking;
mod nesting;
mod requests;
mod requisites;
mod secrets;
mod sockets;
mod success;

use sandbox::{Run, Sandbox};
use serde_json::Value;

/// A host on which `sls` is `case`, and the highstate of the machines that `target` matches.
fn host_with(target: &str, sls: &str) -> Sandbox {
    let host = Sandbox::with_host("network: none");
    let top = format!("base:\n  '{target}': [case]\n");
    host.write("/srv/salt/_tops/base/case.top", top);
    host.write("/srv/salt/case.sls", sls);
    host
}

fn give_pillar(host: &Sandbox, sls: &str) {
    host.write("/srv/pillar/_tops/base/case.top", "base:\n  '*': [case]\n");
    host.write("/srv/pillar/case.sls", sls);
}

/// The results of dom0's states by their IDs.
#[track_caller]
fn results(host: &Sandbox, arguments: &str) -> Value {
    let run = host.run(&format!("qubesctl --dom0-only --out json {arguments}"));
    let printed: Value = serde_json::from_str(&run.stdout).unwrap_or_else(|_| panic!("{run}"));
    let states = printed["local"]
        .as_object()
        .unwrap_or_else(|| panic!("{run}"));
    let by_id = |state: &Value| (state["__id__"].as_str().unwrap().to_owned(), state.clone());
    Value::Object(states.values().map(by_id).collect())
}

#[track_caller]
fn assert_says(run: &Run, text: &str) {
    let printed = format!("{}{}", run.stdout, run.stderr);
    let words = printed.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(words.contains(text), "no {text:?} in {run}");
}

fn holds(bytes: &[u8], text: &str) -> bool {
    memchr::memmem::find(bytes, text.as_bytes()).is_some()
}
