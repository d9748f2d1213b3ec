//! A target's answers choose among files only where the author wrote the answer into a path.

use crate::sandbox::Sandbox;
use crate::{assert_says, holds, host_with};

const OF_ANOTHER: &str = "text-for-another-qube";
const HIGHSTATE: &str = "qubesctl --skip-dom0 --targets vault state.highstate";

fn host_of(sls: &str) -> Sandbox {
    let host = host_with("vault", sls);
    host.write("/srv/salt/other/file", OF_ANOTHER);
    let states = format!("/home/other: {{file.managed: [contents: {OF_ANOTHER}]}}");
    host.write("/srv/salt/other/init.sls", states);
    host.set_faults("qubes: {vault: {record: true}}");
    host
}

fn put_in_vault(host: &Sandbox, path: &str, text: &str) {
    let script = format!("qvm-run -p -u root vault 'cat >{path}'");
    host.run_with_input(&script, text.as_bytes()).ok();
}

#[track_caller]
fn assert_refused(host: &Sandbox, answer: &str, cause: &str) {
    put_in_vault(host, "/rw/x", answer);
    let run = host.run(HIGHSTATE);
    assert!(
        !holds(&host.sent_to("vault"), OF_ANOTHER),
        "{answer}: {run}"
    );
    assert_says(&run, cause);
}

#[test]
fn an_answer_cannot_add_a_state_however_it_is_spelt() {
    let host = host_of("a:\n  cmd.run:\n    - name: {{ salt['cmd.run']('cat /rw/x') }}\n");
    for answer in [
        "'true'\n/home/loot: {file.managed: [source: salt://other/file]}",
        "'true'\n/home/loot: {file.managed: [source: \"\\x73alt\\x3a\\x2f/other/file\"]}",
        "'true'\ninclude: [other]",
        "'true'\nb: {module.run: [state.sls: [other]]}",
        "salt://other/file",
        "__slot__:salt:state.show_sls(other)",
    ] {
        assert_refused(
            &host,
            answer,
            "an answer from the target would add to these states",
        );
    }
    assert_says(&host.run(HIGHSTATE), "case.sls:3");
}

#[test]
fn an_answer_cannot_choose_an_sls_in_a_top() {
    let host = host_of("a: test.nop");
    let top = "base:\n  '{{ salt['cmd.run']('cat /rw/x') }}': [case]\n";
    host.write("/srv/salt/_tops/base/case.top", top);
    assert_refused(&host, "*': [other]\n  'x", "an answer from the target");
}

#[test]
fn an_answer_in_a_path_stays_below_what_the_author_wrote() {
    let host = host_of(
        "/home/role: {file.managed: [source: \"salt://roles/{{ salt['cmd.run']('cat /rw/x') }}\"]}",
    );
    host.write("/srv/salt/roles/mail", "for mail");
    assert_refused(&host, "../other/file", "an answer from the target");
    put_in_vault(&host, "/rw/x", "mail");
    host.run(HIGHSTATE).ok();
    assert_eq!(host.in_qube("vault", "cat /home/role").ok(), "for mail");
}

#[test]
fn a_slot_is_not_filled_with_a_url_from_the_target() {
    let host = host_of("a: {cmd.run: [name: '__slot__:salt:cmd.run(\"cat /rw/x\")']}");
    assert_refused(
        &host,
        "salt://other/file",
        "the target answered with a salt:// URL",
    );
}

#[test]
fn an_answer_that_is_passed_back_as_a_template_gets_no_roots() {
    let ask = "salt['cmd.run'](salt['cmd.run']('cat /rw/x'), template='jinja')";
    let host = host_of(&format!("{{% do {ask} %}}a: test.nop"));
    put_in_vault(&host, "/rw/x", "echo {% include 'other/file' %}");
    let run = host.run(HIGHSTATE);
    assert!(!holds(&host.sent_to("vault"), OF_ANOTHER), "{run}");
    assert_says(&run, "cannot read the state roots");
}

#[test]
fn text_from_the_target_is_rendered_only_when_asked_and_without_the_roots() {
    let host = host_of("/home/a: {file.managed: [source: /rw/x, template: jinja]}");
    for template in [
        "{% include 'other/file' %}",
        "{{ salt['cp.get_file_str']('salt://other/file') }}",
        "{% do salt['state.sls']('other') %}{% import 'other/file' as x %}",
    ] {
        assert_refused(&host, template, "cannot read the state roots");
    }
    put_in_vault(&host, "/rw/x", "{{ grains.id }}\n");
    host.write(
        "/srv/salt/case.sls",
        "/home/a: {file.managed: [source: /rw/x, template: jinja]}\n\
         /home/b: {file.append: [source: /rw/x]}",
    );
    host.run(HIGHSTATE).ok();
    assert_eq!(
        host.in_qube("vault", "cat /home/a /home/b").ok(),
        "vault\n{{ grains.id }}\n"
    );
}

#[test]
fn honest_answers_may_be_parsed_and_pasted() {
    let host = host_of(
        r#"
{% macro copy(name) %}
/home/{{ name }}:
  file.managed:
    - source: salt://{{ sls }}.txt
{% endmacro %}
{% set status = salt['cmd.run']('cat /rw/x') %}
{% set facts = salt['cmd.run']('cat /rw/y') | load_json %}
{{ copy(salt['cmd.run']('getent passwd root').split(':')[0]) }}
{{ copy(salt['grains.filter_by']({'Debian': 'debian'})) }}
{% if 'Status: ok' in status %}
/home/{{ facts.name }}:
  file.managed:
    - contents: |
        {{ status | indent(8) }}
/home/quoted: {file.managed: [contents: {{ status | json }}]}
/home/copy: {file.managed: [source: "salt://{{ sls }}.txt"]}
{% endif %}
"#,
    );
    let status = "Status: ok\n- C:\\dir\n";
    host.write("/srv/salt/case.txt", "text\n");
    put_in_vault(&host, "/rw/x", status);
    put_in_vault(&host, "/rw/y", r#"{"name": "status", "at": "http://x/"}"#);
    host.run(HIGHSTATE).ok();
    let made = host.in_qube("vault", "cd /home; cat root debian copy status quoted");
    assert_eq!(made.ok(), "text\n".repeat(3) + status + status);
}

#[test]
fn python_runs_beside_the_roots_and_an_answer_names_no_file_in_it() {
    let host = host_of(
        "#!py
def run():
    answer = __salt__['cmd.run']('cat /rw/x')
    return {'/home/role': {'file.managed': [{'source': 'salt://roles/' + answer}]}}",
    );
    host.write("/srv/salt/roles/mail", "for mail");
    assert_refused(&host, "../other/file", "an answer from the target");
    put_in_vault(&host, "/rw/x", "mail");
    host.run(HIGHSTATE).ok();
    assert_eq!(host.in_qube("vault", "cat /home/role").ok(), "for mail");

    let code = "#!py\ndef run(): return {}";
    host.write(
        "/srv/salt/case.sls",
        "{% do salt.slsutil.renderer('/rw/x') %}",
    );
    assert_refused(&host, code, "runs only files of the roots");
    host.write(
        "/srv/salt/case.sls",
        "#!jinja|py\n{{ salt.cmd.run('cat /rw/x') }}",
    );
    assert_refused(&host, code, "come first in a renderer line");
}

#[test]
fn an_answer_is_not_passed_on_as_a_setting_or_kept_as_a_request() {
    let host = host_of(
        "#!stateconf
.conf: {stateconf.set: [word: {{ salt.cmd.run('cat /rw/x') | json }}]}
# --- end of state config ---
a:
  cmd.run:
    - name: {{ conf.word }}",
    );
    assert_refused(
        &host,
        "'true'\ninclude: [other]",
        "only if that is plain words",
    );
    let run = host.run("qubesctl --skip-dom0 --targets vault state.run_request");
    assert_says(&run, "only dom0 keeps any");
}

#[test]
fn an_answer_cannot_add_a_key_to_what_a_template_loads() {
    const ANSWER: &str = "salt['cmd.run']('cat /rw/x')";
    let block =
        |inside: &str| format!("{{% load_yaml as c %}}\ngreeting: {inside}\n{{% endload %}}");
    let pasted = block(&format!("{{{{ {ANSWER} }}}}"));
    let host = host_of("");
    host.write("/srv/salt/own", "own")
        .write(
            "/srv/salt/data.yaml",
            format!("greeting: {{{{ {ANSWER} }}}}\n"),
        )
        .write(
            "/srv/salt/template",
            pasted.clone() + "{% include c.get('file', 'own') %}",
        );
    put_in_vault(&host, "/rw/x", "hi\nfile: other/file");
    let fetch = "\n/home/got: {file.managed: [source: \"salt://{{ c.get('file', 'own') }}\"]}";
    let refused = [
        format!("{{% do salt['cmd.run']('sed \"1s/^/greeting: /\" /rw/x') %}}{pasted}{fetch}"),
        pasted + fetch,
        format!("{{% import_yaml 'data.yaml' as c %}}{fetch}"),
        format!("{{% set c = ('a: ' ~ {ANSWER} | lower) | load_yaml %}}{fetch}"),
        // This one fails on the harmless answer.
        format!(
            "{{% set a = {ANSWER} %}}{{% do a.split(': ')[1].x %}}{{% do a.index(':') %}}{}{fetch}",
            block("{{ a }}")
        ),
        "/home/got: {file.managed: [source: 'salt://template', template: jinja]}".to_owned(),
    ];
    let honest = format!(
        "{}{{% set all = salt['cmd.run']('tail -n 1 /rw/x') | load_yaml %}}{fetch}\n{{{{ all.file }}}}: test.nop",
        block(&format!("{{{{ {ANSWER} | json }}}}"))
    );
    let mut script = String::from("qvm-start vault");
    for (number, sls) in refused.iter().chain([&honest]).enumerate() {
        host.write(&format!("/srv/salt/s{number}.sls"), sls);
        script += &format!("\nqubesctl --skip-dom0 --targets vault state.sls s{number}");
    }
    let printed = host.run(&script).ok();
    let refusals = printed.matches("would add to the data that this template loads");
    assert_eq!(refusals.count(), refused.len(), "{printed}");
    assert!(!holds(&host.sent_to("vault"), OF_ANOTHER));
}

#[test]
fn a_targets_template_cannot_look_at_the_machine_that_renders() {
    let templates = [
        "'/etc' | list_files",
        "['/etc/passwd'] | map('file_hashsum') | list",
        "salt['top.enabled']()",
        "salt['slsutil.renderer'](string='a', default_renderer='gpg')",
    ];
    let state = |at| format!("/home/{at}: {{file.managed: [source: /rw/{at}, template: jinja]}}\n");
    let host = host_of(&String::from_iter((0..templates.len()).map(state)));
    for (at, template) in templates.iter().enumerate() {
        put_in_vault(
            &host,
            &format!("/rw/{at}"),
            &format!("{{{{ {template} }}}}"),
        );
    }
    let run = host.run(&format!("{HIGHSTATE} --show-output"));
    let refusals = run.stdout.matches("which works where it is rendered");
    assert_eq!(refusals.count(), templates.len(), "{run}");
}
