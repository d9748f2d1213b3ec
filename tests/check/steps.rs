//! Declared steps are followed, and `apply` is stopped only by what it would do.

use crate::{Report, host_with};

const TOP: &str = "salt/_tops/base/case.top";

#[test]
fn a_step_is_followed_into_its_machines_with_its_pillar() {
    let host = host_with(&[
        (TOP, "base: {dom0: [steps], vault: [from-a-qube]}"),
        (
            "salt/steps.sls",
            "tpl-new: {qvm.clone: [source: debian-12]}
in-new: {salt.state: [tgt: 'tpl-*', sls: [one, two], pillar: {kind: given}]}
here: {salt.state: [tgt: dom0, sls: nosuch]}
again: {salt.state: [tgt: '*', sls: steps]}
typo: {salt.function: [name: test.ping, tgt: wrok]}
by-grain: {salt.state: [tgt: 'work and G@role:x', tgt_type: compound, highstate: True]}
empty: {salt.state: [tgt: work]}
",
        ),
        ("salt/one.sls", "one: {test.nop: [require: [two]]}"),
        (
            "salt/two.sls",
            "two: test.nop\nbad: {{ pillar.kind }}.{{ grains.os }}",
        ),
        (
            "salt/from-a-qube.sls",
            "out: {salt.state: [tgt: work, sls: one]}",
        ),
    ]);
    Report::of(&host, "")
        .has(
            "faults",
            &[
                (
                    "salt/two.sls:2",
                    "'given.Debian' is not available. [tpl-new]",
                ),
                ("salt/steps.sls:3", "'nosuch'"),
                ("salt/steps.sls:6", "cannot tell its qubes"),
                ("salt/steps.sls:7", "No highstate or sls"),
                (
                    "salt/from-a-qube.sls:1",
                    "only a state of dom0 reaches another machine [vault]",
                ),
            ],
        )
        .has("warnings", &[("salt/steps.sls:5", "names 'wrok'")]);
}

#[test]
fn apply_checks_its_own_machines_with_its_own_arguments() {
    let host = host_with(&[
        (
            TOP,
            "base: {dom0: [make], mail: [broken], by-command: [broken]}",
        ),
        ("salt/make.sls", "mail: {qvm.present: [label: red]}"),
        ("salt/broken.sls", "broken: test.nopp"),
        (
            "salt/one.sls",
            "one: {test.nop: [name: '{{ pillar.name }}', require: [two]]}",
        ),
        ("salt/two.sls", "two: test.nop"),
    ]);
    let run = host.run("qubesctl apply; echo $?; qvm-check -q mail; echo $?");
    assert_eq!(run.stdout, "1\n1\n", "{run}");
    assert!(
        run.stderr.contains("broken.sls:1") && run.stderr.contains("[mail]"),
        "{run}"
    );
    host.run("qubesctl --targets dom0 apply one,two,broken pillar='{name: x}' exclude=broken")
        .ok();
    host.run("qubesctl apply --exclude 'mail,*-*,work,vault,personal' && qvm-check -q mail")
        .ok();
}
