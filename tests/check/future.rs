//! The qubes that the tree will create, and SLS files that read options.

use crate::{Report, host_with};

const TOP: &str = "salt/_tops/base/case.top";
const CREATE: &str = "
tpl-mail: {qvm.clone: [source: debian-12]}
mail: {qvm.vm: [present: [template: tpl-mail, label: red], tags: [add: [post]]]}
personal: qvm.absent
";

#[test]
fn a_qube_that_dom0_creates_is_checked_however_the_top_finds_it() {
    let host = host_with(&[
        (
            TOP,
            "base:
  dom0: [create]
  'dom0 or tpl-mail': [a]
  'tpl-*': [b]
  'I@qubes:tags:post': [c]
  'dom0 or by-command': [d]
  'pers*': [b]
",
        ),
        ("salt/create.sls", CREATE),
        (
            "salt/a.sls",
            "{% if grains.id != 'dom0' %}a: test.nopp{% endif %}",
        ),
        ("salt/b.sls", "b: {{ grains.os }}.thing"),
        ("salt/c.sls", "c: {{ pillar.qubes.template }}.thing"),
        (
            "salt/d.sls",
            "{% if grains.id != 'dom0' %}d: test.nopp{% endif %}",
        ),
    ]);
    let faults = [
        ("salt/a.sls:1", "[tpl-mail]"),
        (
            "salt/b.sls:1",
            "'Debian.thing' is not available. [tpl-mail]",
        ),
        ("salt/c.sls:1", "'tpl-mail.thing' is not available. [mail]"),
    ];
    let by_command = [("salt/d.sls:1", "[by-command]")];
    let report = Report::of(&host, "");
    report
        .has("faults", &[&faults[..], &by_command].concat())
        .has(
            "warnings",
            &[("salt/_tops/base/case.top:7", "'pers*' matches no qube")],
        );
    let is_write =
        |call: &&String| call.contains("Create") || call.contains("Set") || call.contains("Remove");
    assert_eq!(report.run.calls.iter().find(is_write), None);
    Report::with_flags(&host, "--targets mail", "").has("faults", &faults[2..]);

    assert_eq!(
        host.run("qubesctl explain mail").ok(),
        "mail does not exist yet; dom0's highstate creates it.
The tops give mail these SLS, in this order:
  1. c  /srv/salt/_tops/base/case.top:5  'I@qubes:tags:post' (compound) in base
"
    );
    let run = host.run("qubesctl explain mial");
    assert!(
        run.code == 1 && run.stderr.contains("no qube 'mial'"),
        "{run}"
    );
}

#[test]
fn a_named_sls_that_reads_options_is_judged() {
    let host = host_with(&[
        (
            "salt/a.sls",
            "{% set kind = salt['config.get']('mail:lookup:kind', 'usual') ~ salt['config.option']('mail.size') %}
a: {{ kind }}.{{ salt['config.get']('os_family') if grains.id != 'dom0' else 'here' }}
",
        ),
        ("salt/b.sls", "b: {test.nop: [name: x{{ salt['config.get']('mem_total') }}{{ grains.get('role') }}]}"),
    ]);
    Report::of(&host, "a b")
        .has(
            "faults",
            &[
                ("salt/a.sls:2", "'usual.here' is not available. [dom0]"),
                (
                    "salt/a.sls:2",
                    "'usual.Debian' is not available. [debian-12]",
                ),
                (
                    "salt/a.sls:2",
                    "'usual.RedHat' is not available. [fedora-38]",
                ),
            ],
        )
        .has(
            "unjudged",
            &[("salt/b.sls:1", "'mem_total' [debian-12,fedora-38]")],
        );
}
