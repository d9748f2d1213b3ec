//! Every fault is reported, with its file and line.

use crate::{Report, host_with};

const TOP: &str = "salt/_tops/base/case.top";

#[test]
fn a_sound_tree_passes() {
    let host = host_with(&[
        (TOP, "base:\n  dom0: [create]\n  work: [notes]\n"),
        ("salt/create.sls", "mail: {qvm.present: [label: red]}\n"),
        ("salt/notes.txt", "{{ grains.anything }}"),
        ("salt/unused.sls", "{{ broken"),
        (
            "salt/notes.sls",
            "/home/user/notes:
  file.managed:
    - source: [salt://absent.txt, salt://notes.txt]
    - template: jinja
    - require: [pkg: vim]
vim: pkg.installed
",
        ),
    ]);
    let report = Report::of(&host, "");
    report
        .has("faults", &[])
        .has("warnings", &[])
        .has("unjudged", &[]);
    assert_eq!(report.data["qubes"].as_array().unwrap().len(), 11);
    let text = host.run("qubesctl check").ok();
    assert!(
        text.contains("for 11 machines: 0 faults, 0 warnings, 0 not judged."),
        "{text}"
    );
    assert!(
        text.contains("qubesctl check '*' checks them all"),
        "{text}"
    );
}

#[test]
fn every_kind_of_fault_is_found_in_one_pass() {
    let host = host_with(&[
        (
            TOP,
            "base:
  dom0:
    - jinja
    - stats
  work:
    - yaml
    - includes
    - states
  vault:
    - requisites
",
        ),
        ("salt/jinja.sls", "a: test.nop\n{% if %}\n"),
        ("salt/yaml.sls", "b: test.nop\nc: d: e\n"),
        ("salt/includes.sls", "include:\n  - states\n  - absent\n"),
        (
            "salt/states.sls",
            "/rw/one:
  file.manged: []
/rw/two:
  file.managed:
    - source: salt://nowhere.txt
/rw/three:
  file.recurse:
    - source: salt://nowhere
salt://nowhere.sh: cmd.script
/rw/four:
  file.managed:
    - source: salt://broken.j2
    - template: jinja
",
        ),
        ("salt/broken.j2", "fine\n{{ 1 + }}\n"),
        (
            "salt/requisites.sls",
            "first:
  test.nop:
    - require:
      - test: secnd
    - listen:
      - test: nobody
second: {test.nop: [require: [third]]}
third: {test.nop: [watch: [fourth]]}
fourth: {test.nop: [onchanges: [second]]}
fifth:
  test.nop:
    - require_in:
      - test: sixth
",
        ),
    ]);
    Report::of(&host, "").has(
        "faults",
        &[
            (
                "salt/_tops/base/case.top:4",
                "Did you mean 'states'? [dom0]",
            ),
            ("salt/jinja.sls:2", "Jinja syntax error"),
            ("salt/yaml.sls:2", "mapping values are not allowed"),
            ("salt/includes.sls:3", "Specified SLS absent"),
            ("salt/states.sls:2", "Did you mean 'file.managed'? [work]"),
            ("salt/states.sls:5", "salt://nowhere.txt"),
            ("salt/states.sls:8", "salt://nowhere of"),
            ("salt/states.sls:9", "salt://nowhere.sh"),
            ("salt/broken.j2:2", "Jinja syntax error"),
            ("salt/requisites.sls:4", "Did you mean 'second'? [vault]"),
            ("salt/requisites.sls:6", "'listen: test: nobody'"),
            (
                "salt/requisites.sls:9",
                "second needs third needs fourth needs second",
            ),
            ("salt/requisites.sls:13", "Cannot extend ID 'sixth'"),
        ],
    );
}

#[test]
fn what_is_not_supported_is_a_fault() {
    let host = host_with(&[
        (TOP, "base:\n  work: [python, others]\n"),
        ("salt/python.sls", "#!mako|yaml\na: test.nop\n"),
        ("salt/text", ""),
        (
            "salt/others.sls",
            "state: docker_container.running
argument:
  test.nop:
    - runas_password: x
/rw/language:
  file.managed:
    - source: salt://text
    - template: mako
/rw/scheme:
  file.managed:
    - source: s3://bucket/text
function:
  module.run:
    - test.pnig: []
network.wol: module.run
condition:
  test.nop:
    - unless:
      - fun: disk.usage
slot:
  test.succeed_without_changes:
    - comment: __slot__:salt:mysql.get(x)
",
        ),
    ]);
    host.write(
        "/etc/salt/minion.d/vault.conf",
        "fileserver_backend: [roots, gitfs]\ndisabled_requisites: [watch]\n",
    );
    Report::of(&host, "").has(
        "faults",
        &[
            (":null", "gitfs"),
            (":null", "disabled_requisites"),
            ("salt/python.sls:1", "the renderer 'mako' is not supported"),
            (
                "salt/others.sls:1",
                "'docker_container.running' is not available",
            ),
            (
                "salt/others.sls:4",
                "'runas_password' of test.nop is not supported",
            ),
            ("salt/others.sls:7", "mako is not supported"),
            ("salt/others.sls:11", "s3://"),
            ("salt/others.sls:14", "Did you mean 'test.ping'?"),
            ("salt/others.sls:15", "'network.wol' is not available"),
            ("salt/others.sls:19", "'disk.usage' is not available"),
            ("salt/others.sls:22", "'mysql.get' is not available"),
        ],
    );
}

#[test]
fn a_broken_top_hides_no_other_fault() {
    let host = host_with(&[
        ("salt/_tops/base/a.top", "base:\n  work: a\n"),
        ("salt/_tops/base/b.top", "base:\n  {{ nothing }}: [b]\n"),
        ("salt/_tops/base/c.top", "base:\n  work: [c]\n"),
        (
            "salt/c.sls",
            "c: test.nopp\nd: {test.nop: [require: [sls: a]]}\n",
        ),
    ]);
    Report::of(&host, "")
        .has(
            "faults",
            &[
                ("salt/_tops/base/a.top:2", "not formed as a list"),
                ("salt/_tops/base/b.top:2", "'nothing' is undefined"),
                ("salt/c.sls:1", "test.nopp"),
            ],
        )
        .has("unjudged", &[("salt/c.sls:2", "'require: sls: a'")]);
}

#[test]
fn a_broken_pillar_hides_no_other_fault_and_adds_none() {
    let host = host_with(&[
        (
            "pillar/_tops/base/case.top",
            "base:\n  work: [one, two, three]\n",
        ),
        ("pillar/one.sls", "key: value\na: b: c\n"),
        ("pillar/two.sls", "{{ nothing }}\n"),
        (TOP, "base:\n  work: [reader, other]\n"),
        ("salt/reader.sls", "{{ pillar.key }}: test.nop\n"),
        ("salt/other.sls", "a: test.nopp\n"),
    ]);
    Report::of(&host, "")
        .has(
            "faults",
            &[
                ("pillar/one.sls:2", "[work]"),
                ("pillar/two.sls:1", "[work]"),
                ("pillar/_tops/base/case.top:2", "'three'"),
                ("salt/other.sls:1", "test.nopp"),
            ],
        )
        .has(
            "unjudged",
            &[("salt/reader.sls:1", "reads the pillar, which failed")],
        );
}

#[test]
fn a_state_in_a_broken_file_is_not_also_missing() {
    let host = host_with(&[
        (TOP, "base:\n  work: [broken, needy]\n"),
        (
            "salt/broken.sls",
            "there:\n  test.nop:\n    - name: named\na: b: c\n",
        ),
        (
            "salt/needy.sls",
            "a:\n  test.nop:\n    - require:\n      - there\n      - named\n      - gone\n",
        ),
    ]);
    let expected = [
        ("salt/broken.sls:4", "mapping values"),
        ("salt/needy.sls:6", "gone"),
    ];
    Report::of(&host, "").has("faults", &expected);
}

#[test]
fn the_text_shows_a_fault_once_with_its_excerpt_and_includes() {
    let host = host_with(&[
        (TOP, "base:\n  '*': [outer]\n"),
        ("salt/outer.sls", "include: [inner]\n"),
        ("salt/inner.sls", "a:\n  test.nopp: []\n"),
    ]);
    let run = host.run("qubesctl check");
    let expected = "\
/srv/salt/inner.sls:2: error: State 'test.nopp' was not found in SLS 'inner' [dom0, debian-12, default-dvm, 7 more]
    Reason: 'test.nopp' is not available.
    Did you mean 'test.nop'?
      1 | a:
    > 2 |   test.nopp: []
      included from outer
Checked ";
    assert!(run.stdout.starts_with(expected), "{run}");
    assert!(run.stdout.contains(": 1 fault, 0 warnings"), "{run}");
    assert_eq!(run.code, 1);
}

#[test]
fn a_stray_word_is_not_also_an_unknown_state() {
    let host = host_with(&[("salt/a.sls", "a:\n  test.nop:\n    - stray\n")]);
    Report::of(&host, "a").has("faults", &[("salt/a.sls:2", "Too many functions")]);
}

#[test]
fn a_grains_module_that_fails_is_a_fault() {
    let host = host_with(&[(
        "salt/_grains/g.py",
        "def g():\n    raise ValueError('no')\n",
    )]);
    Report::of(&host, "").has("faults", &[(":null", "_grains/g.py: ValueError: no")]);
}
