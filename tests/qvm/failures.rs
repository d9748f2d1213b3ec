//! Bad input, and a qubesd or a qube that fails.

use serde_json::json;

use crate::run::{APPLY, DRY_RUN, host, run};

#[test]
fn bad_input_is_explained_and_changes_nothing() {
    let cases = [
        (
            "qvm.present: [name: 'a label=red', label: red]",
            "cannot be a name",
        ),
        ("qvm.present: [label: 'red pool=other']", "label"),
        ("qvm.present: [label: red, template: nosuch]", "nosuch"),
        (
            "qvm.present: [label: red, root-copy-from: /etc/hostname]",
            "no root volume of its own",
        ),
        ("qvm.clone: [source: dom0]", "cannot be cloned"),
        ("qvm.clone: []", "'source' is required"),
        ("qvm.absent: [name: dom0]", "cannot be removed"),
        (
            "qvm.absent: [name: work, flags: [just-db]]",
            "does not support 'just-db'",
        ),
        (
            "qvm.prefs: [name: work, netvm: personal]",
            "does not provide network",
        ),
        (
            "qvm.prefs: [name: work, memory: lots]",
            "'lots' is not a whole number",
        ),
        ("qvm.prefs: [name: work, pcidevs: [00:14.0]]", "in quotes"),
        (
            "qvm.prefs: [name: work, pcidevs: ['00:09.0']]",
            "00:09.0 does not exist",
        ),
        (
            "qvm.features: [name: work, enable: ['a dom0 name vault']]",
            "without spaces",
        ),
        ("qvm.tags: [name: work, add: [fine, a.b]]", "the tag 'a.b'"),
        (
            "qvm.firewall: [name: work, set: [\"action=drop comment=\\naction=accept\"]]",
            "one line",
        ),
        (
            "qvm.devices: [name: work, attach: [00_14.0x]]",
            "CLASS:BACKEND:PORT",
        ),
        ("qvm.volume: [name: work, private: big]", "not a size"),
        ("qvm.volume: [name: work, home: 1G]", "no volume 'home'"),
        ("qvm.volume: [name: work, root: 99G]", "its template's"),
        ("qvm.template_installed: [name: work]", "not a template"),
        ("qvm.template_installed: [name: --help]", "cannot be a name"),
        (
            "qvm.vm: [name: work, tags: [add: [a]], start: null]",
            "write 'start: []'",
        ),
        (
            "qvm.vm: [name: work, tags: [add: [a]], perfs: []]",
            "Unknown action keyword: perfs",
        ),
    ];
    let sls: String = cases
        .iter()
        .enumerate()
        .map(|(number, (state, _))| format!("case{number}: {{{state}}}\n"))
        .collect();
    for step in run(&host("4.3", &sls), [DRY_RUN, APPLY]) {
        for (number, (_, words)) in cases.iter().enumerate() {
            assert_eq!(
                step.failed(&format!("case{number}"), words)["changes"],
                json!({})
            );
        }
        assert!(
            !step.writes().iter().any(|call| call.ends_with("-> ok")),
            "{:#?}",
            step.writes()
        );
    }
}

#[test]
fn a_clone_that_fails_is_removed_so_that_the_next_run_tries_again() {
    let host = host("4.3", "copy: {qvm.clone: [source: work]}");
    host.set_faults("calls: [{method: admin.vm.volume.CloneTo, nth: 1, fault: error, error: StoragePoolException, message: pool is full}]");
    let [first, check, second] = run(&host, [APPLY, "qvm-check copy", APPLY]);
    first.failed("copy", "pool is full");
    assert_ne!(check.code, 0);
    assert!(
        second.code == 0 && second.state("copy")["changes"] != json!({}),
        "{second:#?}"
    );
}

#[test]
fn a_refusal_halfway_puts_the_settings_back() {
    let sls = "
work:
  qvm.vm:
    - present: [netvm: none]
    - prefs: [memory: 700, label: red]
    - volume: [private: 3GiB]
    - devices: [attach: ['pci:dom0:00_14.0': []]]
    - features: [set: [a: b]]
    - firewall: [set: [action=drop]]
    - tags: [add: [fine, refused]]
vault: {qvm.prefs: [kernel: nosuch, debug: true]}
personal: {qvm.vm: [prefs: [memory: 700], start: []]}
default-dvm: {qvm.vm: [prefs: [memory: 700, vcpus: 1]]}
";
    let host = host("4.3", sls);
    host.set_faults(
        "qubes: {personal: {fails_to_boot: true}}
calls:
  - {method: admin.vm.tag.Set+refused, fault: error}
  - {method: admin.vm.property.Set+vcpus, fault: empty}
  - {method: admin.vm.property.Reset+memory, qube: default-dvm, fault: error}",
    );
    let look = "qubesctl import work vault | grep -v 'volume:\\|private:'";
    let [before, applied, after] = run(&host, [look, APPLY, look]);
    assert_eq!(before.stdout, after.stdout);
    assert_eq!(
        applied.failed("vault", "were put back")["changes"],
        json!({})
    );
    // A volume cannot shrink again.
    let changes = &applied.failed("work", "were put back")["changes"];
    assert!(
        changes.as_object().unwrap().keys().eq(["qvm.volume"]),
        "{changes:#}"
    );
    let memory = json!({"qvm.prefs": {"qvm.create": {"memory": {"old": "*default*", "new": 700}}}});
    assert_eq!(applied.failed("personal", "qrexec")["changes"], memory);
    assert_eq!(
        applied.failed("default-dvm", "keeps some of these")["changes"],
        memory
    );
}

#[test]
fn a_device_keeps_its_assignment_when_new_options_are_refused() {
    let sls = "
first: {qvm.devices: [name: sys-net, attach: ['pci:dom0:00_14.0': [permissive: true]]]}
second: {qvm.devices: [name: sys-net, attach: ['pci:dom0:00_14.0': [permissive: \"it's\"]]]}
list: {qvm.devices: [name: sys-net]}
";
    let [applied] = run(&host("4.2", sls), [APPLY]);
    applied.failed("second", "keeps its old options");
    assert_eq!(
        applied.state("list")["comment"],
        "[ATTACHED]:\n    pci:dom0:00_14.0 (permissive=True)"
    );
}

#[test]
fn a_silent_qubesd_is_not_taken_for_a_missing_qube() {
    let host = host("4.3", "work: {qvm.missing: []}");
    host.write(
        "/srv/salt/asks.sls",
        "{% if not salt['qvm.check']('work') %}work: {qvm.present: [label: red]}{% endif %}",
    );
    host.set_faults("calls: [{method: admin.vm.List, qube: work, fault: empty}]");
    let [state, jinja] = run(&host, [APPLY, "qubesctl --dom0-only state.apply asks"]);
    state.failed("work", "without an answer");
    assert!(
        jinja.stdout.contains("Rendering SLS") && jinja.stdout.contains("without an answer"),
        "{jinja:#?}"
    );
}
