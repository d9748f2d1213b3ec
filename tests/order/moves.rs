//! Under `apply`, a qube moves to a new template only when that one is ready.

use crate::{RUNNING, Sandbox, assert_has, host_with};

const QUBES: &str = "
{{ pillar.template }}: {qvm.clone: [source: debian-12]}
{% for qube in ['mail', 'chat'] %}
{{ qube }}:
  qvm.vm:
    - present: [template: {{ pillar.template }}, label: red]
    - prefs: [template: {{ pillar.template }}, netvm: none]
{% endfor %}
{% if pillar.get('old') %}{{ pillar.old }}: qvm.absent{% endif %}";
const TEMPLATE: &str = "/etc/made-in: {file.managed: [contents: {{ grains.id }}]}
{% if pillar.get('broken') %}bad: test.fail_without_changes{% endif %}";
const APP: &str = "/home/saw: {file.managed: [source: /etc/made-in]}";
const TEMPLATES: &str = "echo on: $(qvm-prefs mail template) $(qvm-prefs chat template)";

fn host_on_tpl_12() -> Sandbox {
    let files = [("qubes-vm", QUBES), ("template", TEMPLATE), ("app", APP)];
    let host = host_with("dom0: [qubes-vm], 'tpl-*': [template], mail: [app]", &files);
    host.write("/srv/pillar/_tops/base/p.top", "base: {'*': [values]}");
    host.write("/srv/pillar/values.sls", "template: tpl-12");
    host.run("qubesctl apply").ok();
    host
}

#[test]
fn no_qube_moves_onto_a_failed_template() {
    let host = host_on_tpl_12();
    host.write(
        "/srv/pillar/values.sls",
        "{template: tpl-13, broken: {{ grains.id == 'tpl-13' }}}",
    );
    let run = host.run(&format!("qubesctl apply; echo $?; {TEMPLATES}"));
    assert_has(
        &run,
        &[
            "\n20\non: tpl-12 tpl-12\n",
            "mail: ERROR (held back, since tpl-13 failed)",
            "chat: waiting to move to tpl-13: tpl-13 failed",
        ],
    );

    host.write("/srv/pillar/values.sls", "template: tpl-13");
    let run = host.run(&format!("qubesctl --targets mail apply; {TEMPLATES}"));
    assert_has(
        &run,
        &[
            "the states of tpl-13 have not been applied",
            "on: tpl-12 tpl-12\n",
        ],
    );

    let run = host.run(&format!(
        "qubesctl apply && {TEMPLATES} && qubesctl plan && qvm-run -p -u root mail 'cat /home/saw'"
    ));
    assert_has(
        &run,
        &["mail: moved from tpl-12 to tpl-13", "on: tpl-13 tpl-13\n"],
    );
    assert!(run.ok().ends_with("\ntpl-13\n"));
}

#[test]
fn a_retry_mends_the_template_and_then_moves() {
    let host = host_on_tpl_12();
    host.write(
        "/srv/pillar/values.sls",
        "{template: tpl-13, broken: {{ grains.id == 'tpl-13' }}}",
    );
    assert_eq!(host.run("qubesctl apply").code, 20);
    host.write("/srv/pillar/values.sls", "template: tpl-13");
    let run = host.run(&format!("qubesctl --retry-failed && {TEMPLATES}"));
    assert_has(&run, &["on: tpl-13 tpl-13\n"]);
}

#[test]
fn a_running_qube_waits_for_restart_and_the_old_template_for_it() {
    let host = host_on_tpl_12();
    host.write("/srv/pillar/values.sls", "{template: tpl-13, old: tpl-12}");
    let run = host.run(&format!(
        "qvm-start mail; qubesctl plan; echo plan $?
         qubesctl apply --yes && {TEMPLATES} && qubesctl apply --yes --restart && {TEMPLATES}
         {RUNNING}; qvm-run -p -u root mail 'cat /home/saw'; ! qvm-check -q tpl-12"
    ));
    assert_has(
        &run,
        &[
            "mail: it is running, so it moves to tpl-13 only with --restart",
            "plan 3\n",
            "mail: waiting to move to tpl-13: mail is running",
            "tpl-12: not removed, since mail has not moved yet",
            "on: tpl-12 tpl-13\n",
            "on: tpl-13 tpl-13\nrunning: mail\ntpl-13\n",
        ],
    );
    run.ok();
}
