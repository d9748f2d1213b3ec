//! Trees of 20,000 states.

#![allow(clippy::disallowed_methods, reason = "not a part of qubesctl")]

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

const STATES: usize = 20_000;

/// What `state.sls case` returns.
fn apply(case: &str, other: &str) -> Value {
    let directory = tempfile::tempdir().unwrap();
    let root = directory.path();
    let config = json!({"id": "large", "root_dir": root, "file_roots": {"base": [root]}, "pillar_roots": {"base": []}});
    fs::write(root.join("minion"), config.to_string()).unwrap();
    fs::write(root.join("case.sls"), case).unwrap();
    fs::write(root.join("other.sls"), other).unwrap();
    let output = Command::new(env!("CARGO_BIN_EXE_qubesctl"))
        .args(["--dom0-only", "--out=json", "state.sls", "case", "-c"])
        .arg(root)
        .output()
        .unwrap();
    let printed = serde_json::from_slice::<Value>(&output.stdout);
    printed.unwrap_or_else(|_| panic!("{output:?}"))["local"].take()
}

/// `count` states, each from the Jinja text `state` with its number in `n`.
fn repeat(count: usize, state: &str) -> String {
    format!("{{% for n in range({count}) %}}\n{state}\n{{% endfor %}}\n")
}

fn result<'a>(results: &'a Value, id: &str, function: &str) -> &'a Value {
    &results[format!("test_|-{id}_|-{id}_|-{function}")]
}

#[test]
fn a_chain_of_globs_through_every_state_runs_from_its_far_end() {
    let chain = repeat(
        STATES,
        "s{{ n }}x: {test.nop: [require: [test: 's{{ n + 1 }}x*']]}",
    );
    let results = apply(&format!("{chain}s{STATES}x: test.nop"), "");
    for n in 0..=STATES {
        let result = result(&results, &format!("s{n}x"), "nop");
        assert_eq!(
            (&result["result"], &result["__run_num__"]),
            (&json!(true), &json!(STATES - n))
        );
    }
}

#[test]
fn half_the_states_can_require_the_other_half_and_name_few_of_them() {
    let needy = repeat(STATES / 2, "s{{ n }}: {test.nop: [require: [sls: other]]}");
    let failing = repeat(STATES / 2, "f{{ n }}: test.fail_without_changes");
    let results = apply(&format!("include: [other]\n{needy}"), &failing);
    assert_eq!(results.as_object().unwrap().len(), STATES);
    let comment = result(&results, "s9999", "nop")["comment"]
        .as_str()
        .unwrap();
    assert!(
        comment.ends_with("other.f18, other.f19, ..."),
        "{comment:.300}"
    );
}

#[test]
fn too_many_inverse_requisites_are_refused() {
    let eager = repeat(1000, "s{{ n }}: {test.nop: [require_in: [sls: other]]}");
    let errors = apply(
        &format!("include: [other]\n{eager}"),
        &repeat(1000, "o{{ n }}: test.nop"),
    );
    let error = errors[0].as_str().unwrap();
    assert!(
        error.contains("the limit of 500000 links") && error.contains("case.sls:3"),
        "{error}"
    );
}
