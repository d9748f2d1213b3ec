//! The check boots nothing, applies nothing, and runs in dom0 nothing that is meant for a qube.

use crate::sandbox::Run;
use crate::{Report, host_with};

const TOP: &str = "salt/_tops/base/case.top";
const MARKS: &str = "/var/lib/marks";

#[track_caller]
fn assert_only_reads(run: &Run) {
    let reads = [
        "List",
        "Get",
        "GetAll",
        "CheckWithTemplate",
        "Info",
        "Assigned",
    ];
    let writes = run.calls.iter().filter(|call| {
        let method = call.split(['+', ' ']).next().unwrap();
        !reads.contains(&method.rsplit('.').next().unwrap())
    });
    assert!(!run.calls.is_empty(), "the calls were not logged");
    assert_eq!(Vec::from_iter(writes), [""; 0]);
}

#[test]
fn a_qubes_commands_run_nowhere_and_its_sls_is_named() {
    let host = host_with(&[
        (
            TOP,
            "base:\n  work: [command, script, hushed, nested, tops, own, imports, python]\n",
        ),
        (
            "salt/_tops/base/asks.top",
            "{% if grains.id == 'vault' %}\n{{ salt.cmd.run('touch /var/lib/marks/top') }}\n{% endif %}\n",
        ),
        (
            "salt/command.sls",
            "\n{{ salt.cmd.shell('touch /var/lib/marks/command') }}\n",
        ),
        (
            "salt/script.sls",
            "{{ salt.cmd.script('salt://mark.sh').stdout }}\n",
        ),
        ("salt/mark.sh", "touch /var/lib/marks/script\n"),
        (
            "salt/hushed.sls",
            "{% do salt.test.try('cmd.run', cmd='touch /var/lib/marks/hushed') %}\n",
        ),
        (
            "salt/nested.sls",
            "{% do salt.state.single('file.touch', '/var/lib/marks/nested') %}\n",
        ),
        ("salt/tops.sls", "{% do salt.top.enable('spare') %}\n"),
        ("salt/spare.top", "base: {}\n"),
        ("salt/own.sls", "{{ salt['mine.answer']() }}\n"),
        (
            "salt/_modules/mine.py",
            "open('/var/lib/marks/own', 'w').close()\ndef answer():\n    return ''\n",
        ),
        (
            "salt/python.sls",
            "#!py\nopen('/var/lib/marks/python', 'w')\n",
        ),
        ("salt/imports.sls", "{% import 'map.jinja' as map %}\n"),
        (
            "salt/map.jinja",
            "{% do salt.file.write('/var/lib/marks/imports', 'x') %}\n",
        ),
    ]);
    host.run(&format!("mkdir {MARKS}")).ok();
    let report = Report::of(&host, "");
    report
        .has(
            "faults",
            &[("salt/tops.sls:1", "the tops are kept in dom0")],
        )
        .has(
            "unjudged",
            &[
                (
                    "salt/_tops/base/asks.top:2",
                    "The top file asks the qube for cmd.run [vault]",
                ),
                (
                    "salt/command.sls:2",
                    "SLS 'command' asks the qube for cmd.shell [work]",
                ),
                ("salt/script.sls:1", "cmd.script"),
                ("salt/hushed.sls:null", "cmd.run"),
                ("salt/nested.sls:null", "file.touch"),
                ("salt/python.sls:1", "what its Python makes"),
                ("salt/own.sls:1", "mine.answer"),
                (
                    "salt/map.jinja:1",
                    "SLS 'imports' asks the qube for file.write",
                ),
            ],
        );
    assert_only_reads(&report.run);

    // Without a top, nothing says that an SLS is not a qube's.
    let report = Report::with_flags(&host, "--dom0-only", "command");
    report.has("unjudged", &[("salt/command.sls:2", "cmd.shell [dom0]")]);
    assert_only_reads(&Report::of(&host, "'*'").run);
    assert_eq!(
        host.run(&format!("ls {MARKS}; find /srv -name spare.top"))
            .ok(),
        "/srv/salt/spare.top\n"
    );
}

#[test]
fn dom0s_templates_are_rendered_but_no_state_or_condition_runs() {
    let host = host_with(&[
        (TOP, "base:\n  dom0: [own]\n"),
        (
            "salt/own.sls",
            "{% do salt.cmd.run('touch /var/lib/marks/rendered') %}
{% do salt.state.single('file.touch', '/var/lib/marks/nested') %}
touch /var/lib/marks/state:
  cmd.run:
    - onlyif: touch /var/lib/marks/condition
    - cwd: __slot__:salt:cmd.run(\"touch /var/lib/marks/slot\")
/var/lib/marks/file:
  file.managed: [source: 'salt://file.j2', template: jinja]
work: qvm.start
",
        ),
        (
            "salt/file.j2",
            "{{ salt.cmd.run('touch /var/lib/marks/template') }}",
        ),
    ]);
    host.run(&format!("mkdir {MARKS}")).ok();
    let report = Report::of(&host, "");
    report.has("faults", &[]).has("unjudged", &[]);
    assert_only_reads(&report.run);
    assert_eq!(host.run(&format!("ls {MARKS}")).ok(), "rendered\n");
}

#[test]
fn what_depends_on_the_running_qube_is_not_judged_and_no_fault() {
    let host = host_with(&[
        (
            TOP,
            "base:\n  work: [cpu, needy, own]\n  'vault and G@role:web': [web, absent]\n",
        ),
        (
            "salt/cpu.sls",
            "tuned: {test.nop: [name: '{{ grains.num_cpus }}']}\n",
        ),
        ("salt/needy.sls", "a: {test.nop: [require: [tuned]]}\n"),
        ("salt/own.sls", "b: mine.done\n"),
        ("salt/_states/mine.py", "def done(name):\n    pass\n"),
        ("salt/web.sls", "c: test.nopp\n"),
    ]);
    Report::of(&host, "")
        .has(
            "unjudged",
            &[
                (
                    "salt/cpu.sls:1",
                    "asks the qube for its grain 'num_cpus' [work]",
                ),
                ("salt/needy.sls:1", "tuned"),
                ("salt/own.sls:1", "whether a Python module has mine.done"),
                ("salt/_tops/base/case.top:3", "for its grain 'role' [vault]"),
            ],
        )
        .has(
            "faults",
            &[
                ("salt/web.sls:1", "[vault]"),
                ("salt/_tops/base/case.top:3", "'absent'"),
            ],
        );
}
