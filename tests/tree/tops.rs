//! How top files are merged, where that is not as in Salt.

use serde_json::json;

use crate::sandbox::Sandbox;
use crate::scratch::{Tree, assert_says, ids, returned};

#[test]
fn environments_run_as_base_user_and_the_rest_unless_env_order_says_otherwise() {
    let tree = Tree::new();
    for (saltenv, root) in [("extra", "extra"), ("user", "user_salt"), ("base", "salt")] {
        tree.drop_in(
            &format!("{saltenv}/a"),
            &format!("{saltenv}: {{dom0: [a]}}"),
        );
        tree.write(
            &format!("/srv/{root}/a.sls"),
            format!("{saltenv}: test.nop"),
        );
    }
    assert_eq!(
        ids(&tree.value("state.highstate")),
        ["base", "user", "extra"]
    );
    tree.configure("env_order: [extra, user, base]");
    assert_eq!(
        ids(&tree.value("state.highstate")),
        ["extra", "user", "base"]
    );
}

#[test]
fn a_matcher_never_leaks_into_another_file() {
    let tree = Tree::new();
    tree.configure("nodegroups: {dom0: other}")
        .drop_in("base/a", "base: {dom: [{match: pcre}, by-regex]}")
        .drop_in("base/b", "base: {dom: [by-other-name], dom0: [by-name]}")
        .drop_in("base/c", "base: {dom0: [{match: nodegroup}, by-group]}");
    let run = tree.run("state.show_top --out=json");
    assert_says(
        &run.stderr,
        &[
            "/srv/salt/_tops/base/b.top:1: 'by-name' applies",
            "'match: nodegroup' of /srv/salt/_tops/base/c.top:1",
        ],
    );
    assert_eq!(returned(run), json!({"base": ["by-regex", "by-name"]}));
}

#[test]
fn matchers_that_mean_the_same_are_not_warned_of() {
    let tree = Tree::new();
    tree.configure("nodegroups: {dom0: dom0}")
        .drop_in("base/a", "base: {dom0: [{match: nodegroup}, a]}")
        .drop_in("base/b", "base: {dom0: [b]}");
    assert_eq!(tree.run("doctor").ok(), "Nothing to fix.\n");
}

#[test]
fn the_user_top_counts_with_nothing_enabled() {
    let tree = Tree::new();
    tree.write("/srv/user_salt/top.sls", "user: {dom0: [mine]}");
    for line in ["state.show_top", "state.show_top saltenv=user"] {
        assert_eq!(tree.value(line), json!({"user": ["mine"]}));
    }
}

#[test]
fn the_user_top_counts_beside_a_drop_in_for_user_and_the_preflight_says_so() {
    let tree = Tree::new();
    tree.write("/srv/user_salt/top.sls", "user: {dom0: [mine]}")
        .drop_in("user/a", "user: {dom0: [enabled, mine]}");
    for line in ["state.show_top", "state.show_top saltenv=user"] {
        let run = tree.run(&format!("{line} --out=json"));
        assert_says(
            &run.stderr,
            &["/srv/user_salt/top.sls applies 'mine'", "_tops/user/a.top"],
        );
        assert_eq!(returned(run), json!({"user": ["mine", "enabled"]}));
    }
}

#[test]
fn an_entry_with_no_sls_loses_nothing_and_is_not_warned_of() {
    let tree = Tree::new();
    tree.write("/srv/user_salt/top.sls", "user: {dom0: []}")
        .drop_in("user/a", "user: {dom: [{match: pcre}, a]}")
        .drop_in("user/b", "user: {dom: []}");
    assert_eq!(tree.run("doctor").ok(), "Nothing to fix.\n");
}

#[test]
fn a_path_with_dots_means_the_same_in_dom0_and_in_a_qube() {
    let host = Sandbox::new();
    host.write("/srv/salt/f", "found\n")
        .write("/srv/salt/sub/g", "")
        .write("/srv/outside", "outside\n")
        .write(
            "/srv/salt/dots.sls",
            "/home/inside: {file.managed: [source: 'salt://sub/../f']}
/home/outside: {file.managed: [source: 'salt://sub/../../outside']}",
        );
    let look = "cat /home/inside; test -e /home/outside || echo refused";
    let script = format!(
        "qubesctl state.sls dots >&2; qubesctl --skip-dom0 --show-output --targets vault state.sls dots >&2
         {look}; qvm-run -p vault '{look}'"
    );
    let run = host.run(&script);
    assert_eq!(run.stdout, "found\nrefused\n".repeat(2), "{run}");
}

#[test]
fn a_section_that_salt_ignores_is_ignored_with_a_warning() {
    let tree = Tree::new();
    tree.write(
        "/srv/user_salt/top.sls",
        "base: {dom0: [a]}\nuser: {dom0: [b]}",
    );
    let run = tree.run("state.show_top --out=json");
    assert_says(
        &run.stderr,
        &["/srv/user_salt/top.sls: the 'base:' section is ignored"],
    );
    assert_eq!(returned(run), json!({"user": ["b"]}));
}

#[test]
fn drop_ins_are_rendered_and_other_files_beside_them_are_not_read() {
    let tree = Tree::new();
    tree.drop_in("base/a", "base: { {{ grains.id }}: [for-{{ opts.id }}] }")
        .write("/srv/salt/_tops/base/b.top~", "base: {'*': [backup]}")
        .write("/srv/salt/_tops/base/README", "]");
    assert_eq!(
        tree.value("--id=work state.show_top"),
        json!({"base": ["for-work"]})
    );
}

#[test]
fn a_broken_drop_in_stops_the_run_with_its_file_and_line() {
    for (top, cause) in [
        ("base:\n  dom0: a\n", "not formed as a list"),
        ("base:\n  {{ nosuch.name }}: [a]\n", "nosuch"),
        ("base:\n  *: [a]\n", "alias"),
    ] {
        let tree = Tree::new();
        tree.drop_in("base/good", "base: {dom0: [good]}")
            .write("/srv/salt/good.sls", "ran: test.nop")
            .drop_in("base/bad", top);
        let run = tree.run("state.highstate");
        assert_eq!(run.code, 1, "{run}");
        assert_says(&run.stdout, &["/srv/salt/_tops/base/bad.top:2", cause]);
        assert!(!run.stdout.contains("ID: ran"), "{run}");
    }
}

#[test]
fn pillar_drop_ins_merge_in_the_same_order() {
    let tree = Tree::new();
    for name in ["9", "10"] {
        tree.write(
            &format!("/srv/pillar/_tops/base/{name}.top"),
            format!("base: {{'*': [p{name}]}}"),
        )
        .write(
            &format!("/srv/pillar/p{name}.sls"),
            format!("{{last_of_base: {name}, last: {name}}}"),
        );
    }
    tree.write("/srv/user_pillar/top.sls", "user: {'*': [mine]}")
        .write("/srv/user_pillar/mine.sls", "last: user");
    assert_eq!(
        tree.value("pillar.items"),
        json!({"last_of_base": 9, "last": "user"})
    );
}

#[test]
fn a_qube_runs_its_states_in_the_order_that_dom0_does() {
    let host = Sandbox::new();
    host.write("/srv/salt/_tops/base/b.top", "base: {'*': [c, a]}")
        .write("/srv/salt/_tops/base/a.top", "base: {'*': [d, c]}")
        .write("/srv/salt/_tops/user/a.top", "user: {'*': [b]}");
    for path in ["salt/a", "user_salt/b", "salt/c", "salt/d"] {
        let state = "{{ sls }}:\n  cmd.run:\n    - name: printf {{ sls }} >>/home/order\n";
        host.write(&format!("/srv/{path}.sls"), state);
    }
    let script = "qubesctl --targets vault state.highstate >&2
                  cat /home/order; echo; qvm-run -p vault 'cat /home/order'";
    assert_eq!(host.run(script).ok(), "dcab\ndcab");
}

#[test]
fn a_missing_pillar_sls_gets_its_line_and_the_near_name() {
    let tree = Tree::new();
    tree.write(
        "/srv/pillar/top.sls",
        "base:\n  '*':\n    - mail\n    - secrts\n",
    )
    .write("/srv/pillar/mail.sls", "a: secret\ninclude:\n  - secret\n")
    .write("/srv/pillar/secrets.sls", "");
    let said = tree.run("pillar.items").stderr;
    let places = ["/srv/pillar/top.sls:4: ", "/srv/pillar/mail.sls:3: "];
    assert_says(&said, &places);
    assert_says(&said, &["> 4 |     - secrts", "> 3 |   - secret"]);
    assert_eq!(said.matches("Did you mean 'secrets'?").count(), 2, "{said}");
}

#[test]
fn a_malformed_target_stops_the_run_and_touching_parentheses_do_not() {
    let tree = Tree::new();
    tree.write("/srv/user_salt/a.sls", "a: test.nop");
    for (entry, cause) in [
        ("dom0 work: [a]", "expected 'and' or 'or' before 'work'"),
        ("dom0 or: [a]", "a name is missing"),
        ("not(a or b): [a]", "needs spaces"),
        ("dom0,work: [a]", "a list is written 'L@dom0,work'"),
        ("'dom0, work': [match: list, a]", "as an exact name"),
        ("L@dom*: [a]", "as an exact name"),
        ("dom0 or N@nosuch: [a]", "'nosuch' is not defined"),
        ("G@os: [a]", "KEY:VALUE"),
        ("X@dom0: [a]", "no matcher 'X@'"),
        ("no: [a]", "quote it"),
    ] {
        let top = format!("user:\n  '*': [a]\n  {entry}\n");
        let run = tree.write("/srv/user_salt/top.sls", top).run("state.apply");
        assert_ne!(run.code, 0, "{run}");
        assert_says(&run.to_string(), &["/srv/user_salt/top.sls:3", cause]);
    }
    tree.write(
        "/srv/user_salt/top.sls",
        "{include: [gone], user: {'*': [a]}}",
    );
    assert_says(
        &tree.run("state.apply").to_string(),
        &["'gone' names no file"],
    );

    // Salt takes these for parts of names.
    let top = "user: {'(dom0 or x) and E@(z|dom)0': [b], '( dom0 or x )': [a], '': [d]}";
    let run = tree.write("/srv/user_salt/top.sls", top).run("state.apply");
    assert_eq!(run.code, 0, "{run}");
    assert_says(
        &run.stderr,
        &["top.sls:1", "write '( dom0 or x ) and E@(z|dom)0'"],
    );
}
