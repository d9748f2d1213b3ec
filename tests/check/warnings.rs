//! What is hardly meant, but would not fail a run.

use crate::{Report, host_with};

#[test]
fn ignored_arguments_and_idle_top_entries_are_warnings() {
    let host = host_with(&[
        (
            "salt/_tops/base/case.top",
            "base:
  work: [a]
  wrok: [a]
  'sys-z*': [a]
",
        ),
        (
            "salt/a.sls",
            "/rw/a:\n  file.managed:\n    - colour: red\n    - use:\n      - file: nothing\n",
        ),
    ]);
    Report::of(&host, "").has("faults", &[]).has(
        "warnings",
        &[
            ("salt/a.sls:3", "'colour'"),
            ("salt/a.sls:5", "'use: nothing' is ignored"),
            ("salt/_tops/base/case.top:3", "'wrok' matches no qube"),
            ("salt/_tops/base/case.top:4", "'sys-z*' matches no qube"),
        ],
    );
}

#[test]
fn a_file_that_an_app_qube_forgets_is_a_warning_there_only() {
    let host = host_with(&[
        (
            "salt/_tops/base/case.top",
            "base:\n  'L@dom0,debian-12,vault': [files]\n",
        ),
        (
            "salt/files.sls",
            "/etc/motd: file.managed
/home/../opt/tool: file.directory
/rwx/file: {file.append: [text: x]}
clone: {git.cloned: [name: /rw/origin, target: /srv/code]}
/home/user/kept: file.managed
/rw/config/kept: file.managed
/usr/local/bin/kept: file.managed
/etc/only-looked-at: file.exists
",
        ),
    ]);
    let lost =
        "will not survive a restart: an app qube keeps only /home, /rw and /usr/local [vault]";
    let expected = [1, 2, 3, 4].map(|line| format!("salt/files.sls:{line}"));
    let expected = expected.each_ref().map(|place| (place.as_str(), lost));
    Report::of(&host, "")
        .has("faults", &[])
        .has("warnings", &expected);
}

#[test]
fn a_qvm_state_that_a_top_gives_to_a_qube_is_a_warning() {
    let host = host_with(&[
        ("salt/_tops/base/case.top", "base:\n  'L@dom0,vault': [a]\n"),
        ("salt/a.sls", "work: qvm.exists\n"),
    ]);
    let expected = "qvm.exists works only in dom0, and fails in a qube [vault]";
    Report::of(&host, "").has("warnings", &[("salt/a.sls:1", expected)]);
    Report::of(&host, "a").has("warnings", &[]);
}

#[test]
fn a_pillar_top_that_compares_a_grain_of_dom0_is_a_warning() {
    let host = host_with(&[
        (
            "pillar/_tops/base/case.top",
            "base:
  'G@os:Fedora': [a]
  'G@nodename:dom0': [a]
  'dom0 and G@virtual:Qubes': [a]
  'S@10.137.0.0/16 and {{ \"work\" }}': [a]
",
        ),
        ("pillar/a.sls", ""),
    ]);
    Report::of(&host, "").has("faults", &[]).has(
        "warnings",
        &[
            ("pillar/_tops/base/case.top:2", "dom0's grain 'os'"),
            ("pillar/_tops/base/case.top:5", "dom0's grain 'ipv4'"),
        ],
    );
}

#[test]
fn a_path_that_a_qube_can_steer_is_a_warning() {
    let sls = "{% set role = salt['cmd.run']('cat /rw/role') %}{% set file = role ~ '.conf' %}
{% set own = salt['grains.filter_by']({'Debian': 'a'}) %}
a: {file.managed: [source: 'salt://keys/{{ grains['role'] }}']}
b: {file.managed: [source: 'salt://keys/{{ slspath }}/{{ file | lower }}']}
c: {file.managed: [source: salt://{{ salt.file.read('/rw/x') }}]}
d: {file.managed: [source: 'salt://{{ grains.nodename }}/{{ own }}/{{ pillar.role }}', name: {{ role }}]}
";
    let host = host_with(&[
        ("salt/_tops/base/case.top", "base: {work: [a]}"),
        ("salt/a.sls", sls),
    ]);
    Report::with_flags(&host, "--targets work", "").has(
        "warnings",
        &[
            ("salt/a.sls:3", "the grain 'role'"),
            ("salt/a.sls:4", "the value of 'file'"),
            ("salt/a.sls:5", "what file.read returns"),
        ],
    );
}
