//! A slip in a name or a value is found by `check`, and fails its state before any change.

use crate::run::{APPLY, host, run};

const SLIPS: [(&str, &str); 15] = [
    (
        "qvm.prefs: [memory: 700, netvn: none]",
        "Did you mean 'netvm'",
    ),
    ("qvm.prefs: [NetVM: none]", "no property 'NetVM'"),
    (
        "qvm.prefs: [set: [provides-netwrk: true]]",
        "'provides_network'",
    ),
    (
        "qvm.prefs: [memory: 700, unles: 'true']",
        "Did you mean 'unless'",
    ),
    ("qvm.prefs: [virt_mode: hmv]", "'hmv' is not one of"),
    (
        "qvm.present: [label: red, tempalte: debian-12]",
        "'template'",
    ),
    (
        "qvm.present: [label: red, flags: [standalon]]",
        "'standalone'",
    ),
    (
        "qvm.clone: [source: work, labl: red]",
        "Did you mean 'label'",
    ),
    (
        "qvm.vm: [tags: [add: [a]], perfs: []]",
        "Did you mean 'prefs'",
    ),
    ("qvm.vm: [tags: [ad: [a]]]", "Did you mean 'add'"),
    ("qvm.vm: [prefs: [maxmen: 0]]", "Did you mean 'maxmem'"),
    (
        "qvm.vm: [prefs: {netvm: none}]",
        "start each line with '- '",
    ),
    (
        "qvm.vm: [prefs: [netvm none, vcpus: 1]]",
        "'netvm none' has no value",
    ),
    ("qvm.vm: [firewall: [set: [action=acept]]]", "not 'acept'"),
    ("qvm.vm: [volume: [privat: 3G]]", "no volume 'privat'"),
];

#[test]
fn check_and_a_run_name_each_slip() {
    let states = SLIPS.iter().enumerate();
    let states = states.map(|(number, (state, _))| format!("case{number}:\n  {state}\n"));
    let host = host(
        "4.3",
        &String::from_iter(states).replace(": [memory: 700", ": [name: work, memory: 700"),
    );
    let [checked, applied] = run(&host, ["qubesctl --dom0-only check case", APPLY]);
    assert_ne!(checked.code, 0);
    for (number, (_, words)) in SLIPS.iter().enumerate() {
        let said = [&*checked.stdout, &checked.stderr].concat();
        assert!(said.contains(words), "{words}: {said}");
        applied.failed(&format!("case{number}"), words);
    }
    assert_eq!(applied.writes(), [""; 0]);
}

#[test]
fn a_stray_beside_the_name_that_it_resembles_is_only_a_warning() {
    let host = host("4.3", "work: {qvm.prefs: [netvm: none, netvn: sys-net]}");
    let [applied, netvm] = run(&host, [APPLY, "qvm-prefs work netvm"]);
    let warnings = applied.state("work")["warnings"].to_string();
    assert!(warnings.contains("no property 'netvn'"), "{applied:#?}");
    assert_eq!((applied.code, netvm.stdout.trim()), (0, ""));
}
