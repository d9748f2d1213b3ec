//! `status`

use serde_json::{Value, json};

use crate::host_greeting;
use crate::sandbox::Sandbox;

fn status(host: &Sandbox, before: &str) -> Value {
    let run = host.run(&format!(
        "{{ {before}; }} >/dev/null; qubesctl status --out json"
    ));
    serde_json::from_str(&run.stdout).unwrap_or_else(|_| panic!("{run}"))
}

fn of<'a>(status: &'a Value, name: &str) -> &'a Value {
    let mut machines = status["machines"].as_array().unwrap().iter();
    machines.find(|machine| machine["name"] == name).unwrap()
}

#[test]
fn it_gives_each_qube_s_last_run_and_what_has_happened_since() {
    let host = host_greeting(&["debian-12", "vault", "work"]);
    host.write("/srv/salt/bad.sls", "a: test.fail_without_changes\n");
    let first = status(
        &host,
        "qvm-start vault; qubesctl --targets debian-12 state.apply
         qubesctl --skip-dom0 --targets work state.sls bad; qubesctl --targets work pillar.items",
    );
    assert_eq!(of(&first, "debian-12")["last_run"]["verdict"], "changed");
    assert_eq!(of(&first, "debian-12")["changed_since"], Value::Null);
    assert_eq!(of(&first, "work")["last_run"]["verdict"], "failed");
    assert_eq!(
        of(&first, "work")["failed_run"],
        of(&first, "work")["last_run"]["id"]
    );
    let vault = of(&first, "vault");
    assert_eq!(
        (&vault["last_run"], &vault["needs_restart"]),
        (&Value::Null, &json!(true))
    );
    assert_eq!(
        (&vault["in_tree"], &of(&first, "personal")["in_tree"]),
        (&json!(true), &json!(false))
    );

    host.write("/srv/salt/hello.sls", "b: test.nop\n");
    let run = host.run("qubesctl status");
    let is_a_read = |call: &String| {
        [".List", ".Get", ".CurrentState", ".Info", ".Check"]
            .iter()
            .any(|it| call.contains(it))
    };
    assert!(run.calls.iter().all(is_a_read), "{:?}", run.calls);
    let text = run.ok();
    let row = |name| text.lines().find(|line| line.starts_with(name)).unwrap();
    assert!(
        row("debian-12 ").ends_with("hello.sls has changed"),
        "{text}"
    );
    assert!(row("dom0 ").ends_with("the tree has changed"), "{text}");
    assert!(row("vault ").ends_with("none on record"), "{text}");
    assert!(row("Not in tree ").contains(" personal"), "{text}");
    assert_eq!(host.run("qubesctl status --targets nosuch").code, 1);
}

#[test]
fn it_names_what_the_tree_made_and_dropped_with_states_that_remove_it() {
    let host = host_greeting(&["dom0"]);
    let kept = "kept:\n  qvm.vm: [name: vault, tags: [add: [kept]], service: [enable: [cups]]]\n\
                /etc/kept: {file.managed: [contents: a]}\n";
    let dropped = "mail:\n  qvm.vm: [present: [label: red], tags: [add: [inner]]]\n\
                   more:\n  qvm.vm: [name: vault, tags: [add: [keys]], features: [set: [colour: blue]]]\n\
                   '/etc/a: b': {file.managed: [contents: a]}\n\
                   /etc/gone: {file.managed: [contents: a]}\n\
                   /etc/mine: {file.managed: [contents: edited]}\n";
    host.write("/etc/mine", "was here before\n");
    host.write("/srv/salt/hello.sls", format!("{kept}{dropped}"));
    host.write(
        "/srv/salt/aside.sls",
        "/etc/aside: {file.managed: [contents: a]}\n",
    );
    let applied = status(&host, "qubesctl state.apply; qubesctl state.sls aside");
    assert_eq!(applied["leftovers"], json!([]));
    assert_eq!(of(&applied, "mail")["in_tree"], true);

    host.write("/srv/salt/hello.sls", "{{ broken");
    let broken = status(&host, "rm /etc/gone");
    assert!(
        broken["leftovers"] == json!([]) && broken["fault"].is_string(),
        "{broken}"
    );

    host.write("/srv/salt/hello.sls", kept);
    let text = host.run("qubesctl status").ok();
    let (_, states) = text.split_once("would remove them:\n").expect(&text);
    let remarks = Vec::from_iter(states.lines().filter_map(|line| line.strip_prefix("  # ")));
    let expected = [
        "qube mail",
        "tag keys of vault",
        "feature colour of vault",
        "file /etc/a: b",
    ];
    assert_eq!(
        remarks,
        expected.map(|what| format!("{what}, made by hello"))
    );

    host.write("/srv/salt/tidy.sls", states);
    let tidied = host.run(
        "qubesctl state.sls tidy >&2 && qvm-tags vault list && ! qvm-check -q mail && ls /etc/a:*",
    );
    assert!(
        tidied.stdout.contains("kept") && !tidied.stdout.contains("keys") && tidied.code == 2,
        "{tidied}"
    );
    assert_eq!(
        status(&host, "rm /srv/salt/tidy.sls")["leftovers"],
        json!([])
    );
}

#[test]
fn only_what_a_qube_read_counts_as_a_change_for_it() {
    let host = host_greeting(&["vault"]);
    let first = status(
        &host,
        "qubesctl --targets vault state.apply; echo 'a: test.nop' >/srv/salt/other.sls",
    );
    assert_eq!(
        (
            &of(&first, "vault")["settled"],
            &of(&first, "vault")["changed_since"]
        ),
        (&json!(true), &Value::Null)
    );
    host.write("/srv/pillar/_tops/base/word.top", "base: {vault: [word]}\n");
    host.write("/srv/pillar/word.sls", "word: new\n");
    let second = status(&host, ":");
    assert_eq!(
        of(&second, "vault")["changed_since"],
        "its pillar has changed"
    );
    assert_eq!(of(&second, "vault")["settled"], false);
}

#[test]
fn a_test_for_a_thing_counts_in_a_macro_and_around_an_include() {
    let host = host_greeting(&["dom0"]);
    let macros = "{% macro once(name) %}{% if name not in salt['cmd.run']('qvm-ls --raw-list').split() %}\n\
        {{ name }}: {qvm.present: [label: red]}\n{% endif %}{% endmacro %}";
    let including = "{% if not salt['file.file_exists']('/etc/a b') %}include: [inner]{% endif %}";
    let by_macro = "{% from 'macros.jinja' import once %}{{ once('mail') }}\n";
    host.write("/srv/salt/hello.sls", "include: [outer, by_macro]\n")
        .write("/srv/salt/macros.jinja", macros)
        .write("/srv/salt/outer.sls", including)
        .write(
            "/srv/salt/inner.sls",
            "/etc/a b: {file.managed: [contents: a]}\n",
        )
        .write(
            "/srv/salt/by_macro.sls",
            format!("{by_macro}/etc/old: {{file.managed: [contents: a]}}\n"),
        );
    assert_eq!(
        status(&host, "qubesctl state.apply")["leftovers"],
        json!([])
    );

    host.write("/srv/salt/by_macro.sls", by_macro);
    let left = &status(&host, "qvm-check -q mail")["leftovers"];
    assert_eq!(left.as_array().unwrap().len(), 1, "{left}");
    assert_eq!(left[0]["removed_by"], "/etc/old: file.absent");
}

#[test]
fn what_the_tree_still_wants_is_never_offered_for_removal() {
    let host = host_greeting(&["dom0"]);
    let step = "step: {salt.state: [tgt: dom0, sls: made, pillar: {name: notes}]}\n";
    host.write("/srv/salt/hello.sls", format!("include: [once, slot]\n{step}"))
        .write(
            "/srv/salt/once.sls",
            "{% if salt['cmd.retcode']('qvm-check -q mail') %}\nmail: {qvm.present: [label: red]}\n{% endif %}\n",
        )
        .write(
            "/srv/salt/slot.sls",
            "a: {file.managed: [name: '__slot__:salt:test.echo(/etc/slot)', contents: a]}\n",
        )
        .write(
            "/srv/salt/made.sls",
            "{{ pillar.get('name', 'other') }}: {qvm.present: [label: red]}\n",
        );
    let applied = status(&host, "qubesctl state.apply");
    assert_eq!(applied["leftovers"], json!([]), "{applied}");
    assert_eq!(of(&applied, "notes")["in_tree"], true);

    host.write("/srv/salt/hello.sls", "nothing: test.nop\n");
    let dropped = status(&host, "true");
    let states = dropped["leftovers"].as_array().unwrap().iter();
    assert_eq!(
        Vec::from_iter(states.map(|it| it["removed_by"].as_str().unwrap())),
        [
            "mail: qvm.absent",
            "notes: qvm.absent",
            "/etc/slot: file.absent"
        ]
    );
}
