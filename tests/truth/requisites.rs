//! Every requisite takes every form of reference, and a cycle is named.

use std::fmt::Write;

use serde_json::Value;

use crate::{assert_says, host_with, results};

/// Each names `N-other`, the second entry of its `names`, or its SLS.
const REFERENCES: [&str; 8] = [
    "N-other",
    "N-second",
    "test: N-other",
    "test: N-second",
    "id: N-other",
    "test: 'N-oth*'",
    "'N-sec*'",
    "sls: 'oth*N'",
];

#[test]
fn every_requisite_orders_by_every_reference() {
    let host = host_with("dom0", "");
    let first_and_then = [
        "require",
        "watch",
        "onchanges",
        "onfail",
        "require_any",
        "onchanges_any",
        "prereq_in",
    ];
    let then_and_first = [
        "require_in",
        "watch_in",
        "onchanges_in",
        "onfail_in",
        "prereq",
    ];
    let keys = first_and_then.iter().chain(&then_and_first);
    let cases: Vec<_> = keys
        .flat_map(|key| REFERENCES.map(|reference| (*key, reference)))
        .collect();
    let mut sls = "include: [other*]\n".to_owned();
    for (number, (key, reference)) in cases.iter().enumerate() {
        let name = format!("n{number}x");
        // Without the requisite, the order would be the other one.
        let order = if first_and_then.contains(key) {
            "first"
        } else {
            "last"
        };
        let reference = reference.replace('N', &name);
        writeln!(
            sls,
            "{name}: {{test.succeed_with_changes: [order: {order}, {key}: [{reference}]]}}"
        )
        .unwrap();
        let other = format!(
            "{name}-other: {{test.succeed_with_changes: [names: [{name}-first, {name}-second]]}}"
        );
        host.write(&format!("/srv/salt/other-{name}.sls"), other);
    }
    host.write("/srv/salt/case.sls", sls);
    let run = host.run("qubesctl --dom0-only --out json state.apply").ok();
    let printed: Value = serde_json::from_str(&run).unwrap();
    let position = |name: &str| {
        let mut states = printed["local"].as_object().unwrap().values();
        states.find(|state| state["name"] == name).unwrap()["__run_num__"].as_u64()
    };
    for (number, (key, reference)) in cases.iter().enumerate() {
        let is_after = position(&format!("n{number}x")) > position(&format!("n{number}x-second"));
        assert_eq!(is_after, first_and_then.contains(key), "{key}: {reference}");
    }
}

#[test]
fn an_entry_of_names_gets_only_what_names_it() {
    let host = host_with(
        "dom0",
        "broken: {test.fail_without_changes: [require_in: [file: /root/b]]}\n\
         both: {file.touch: [names: [/root/a, /root/b]]}\n\
         changed: test.succeed_with_changes\n\
         heard: {cmd.wait: [name: touch /root/c, listen: ['chan*']]}",
    );
    assert_eq!(
        host.run("qubesctl state.apply >/dev/null; cd /root; ls ?")
            .stdout,
        "a\nc\n"
    );
}

#[test]
fn a_real_cycle_is_named_also_behind_a_prereq() {
    let host = host_with(
        "dom0",
        "a: {test.nop: [prereq: [b]]}\nb: {test.nop: [require: [c]]}\nc: {test.nop: [require: [b]]}",
    );
    assert!(
        results(&host, "state.apply")
            .to_string()
            .contains("Recursive requisite found")
    );
    assert_says(&host.run("qubesctl check"), "Recursive requisite found");
}
