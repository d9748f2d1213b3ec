//! `top.enable` and its kin, whose results have the shapes of the original's.

use std::fs;

use serde_json::{Value, json};

use crate::sandbox::Sandbox;
use crate::scratch::{Tree, assert_says, ids};

const TOP: &str = "base: {dom0: [ok]}";

#[test]
fn a_top_goes_on_and_off_in_the_states_and_in_the_pillar() {
    for (root, kind) in [("/srv/salt", ""), ("/srv/pillar", "pillar=True")] {
        let tree = Tree::new();
        let (source, link) = (
            format!("{root}/ok.top"),
            format!("{root}/_tops/base/ok.top"),
        );
        tree.write(&source, TOP)
            .write(&format!("{root}/ok.sls"), "ok: test.nop");
        let top = |line: &str| tree.value(&format!("top.{line} {kind}"));
        let applies = || match kind {
            "" => tree.value("state.show_top") == json!({"base": ["ok"]}),
            _ => tree.value("pillar.items") == json!({"ok": "test.nop"}),
        };

        assert_eq!(top("enabled"), json!({}));
        assert_eq!(top("disabled"), json!({"base": [source]}));
        assert_eq!(
            top("is_enabled ok"),
            json!({"disabled": {"base": [source]}})
        );
        assert!(!applies());

        assert_eq!(top("enable ok"), json!({"ok.top": {"status": "enabled"}}));
        assert_eq!(top("enable ok"), json!({"ok.top": {"status": "unchanged"}}));
        assert_eq!(fs::read_link(tree.path(&link)).unwrap(), tree.path(&source));
        assert_eq!(top("enabled"), json!({"base": [link]}));
        assert_eq!(top("disabled"), json!({}));
        assert_eq!(top("is_enabled ok"), json!({"enabled": {"base": [link]}}));
        assert!(applies());

        assert_eq!(top("disable ok ok"), json!({"disabled": ["ok.top"]}));
        assert_eq!(top("disable ok"), json!({"unchanged": ["ok.top"]}));
        assert!(tree.path(&source).exists() && !applies());
    }
}

#[test]
fn a_name_is_the_path_with_dots_without_init_and_in_lower_case() {
    let tree = Tree::new();
    for path in ["salt/a/b", "salt/c/init", "salt/MyTop", "user_salt/mine"] {
        tree.write(&format!("/srv/{path}.top"), TOP);
    }
    tree.value("top.enable a.b c MyTop mine");
    assert_eq!(
        tree.value("top.enabled"),
        json!({
            "base": [
                "/srv/salt/_tops/base/a.b.top",
                "/srv/salt/_tops/base/c.top",
                "/srv/salt/_tops/base/mytop.top",
            ],
            "user": ["/srv/salt/_tops/user/mine.top"],
        })
    );
}

#[test]
fn an_unknown_name_fails_and_changes_nothing() {
    let tree = Tree::new();
    tree.write("/srv/salt/ok.top", TOP)
        .write("/srv/outside.top", TOP);
    let before = tree.fingerprint("/srv");
    for line in ["top.enable ok nosuch", "top.disable nosuch"] {
        let run = tree.run(line);
        assert_eq!(run.code, 1, "{run}");
        assert_says(&run.stderr, &["Could not find relpath for nosuch.top"]);
    }
    assert_eq!(tree.run("top.enable ../outside").code, 1);
    assert_eq!(
        tree.value("top.enable"),
        json!({"error": "No valid top names provided: ()"})
    );
    assert_eq!(tree.fingerprint("/srv"), before);
}

#[test]
fn a_plain_file_among_the_links_is_never_removed() {
    let tree = Tree::new();
    tree.drop_in("base/plain", TOP);
    let run = tree.run("top.disable plain");
    assert_eq!(run.code, 1, "{run}");
    assert_says(&run.stderr, &["is a file, not a link"]);
    assert_eq!(tree.value("state.show_top"), json!({"base": ["ok"]}));
}

#[test]
fn a_link_that_leads_nowhere_can_be_disabled_or_made_anew() {
    let tree = Tree::new();
    tree.link("/srv/salt/_tops/base/gone.top", "/srv/salt/gone.top")
        .link("/srv/salt/_tops/base/moved.top", "/srv/salt/moved.top")
        .write("/srv/salt/moved/init.top", TOP);
    assert_eq!(
        tree.value("top.disable gone")["disabled"],
        json!(["gone.top"])
    );
    assert_eq!(
        tree.value("top.enable moved")["moved.top"]["status"],
        "enabled"
    );
    assert_eq!(tree.run("doctor").ok(), "Nothing to fix.\n");
    assert_eq!(tree.value("state.show_top"), json!({"base": ["ok"]}));
}

/// `/srv/pillar/base` is a root that lies inside another, which the original trips over.
#[test]
fn a_dom0_finds_tops_in_its_formulas_and_nested_pillar_roots() {
    let host = Sandbox::new();
    host.write(
        "/srv/formulas/base/virtual-machines-formula/qvm/work.top",
        TOP,
    )
    .write("/srv/pillar/base/qvm/usb.top", TOP);
    let output = host.run(
        "set -e; top() { qubesctl top.\"$@\" --out=json --out-indent=-1; }
         top disabled pillar=True
         top enable qvm.usb pillar=True; top enabled pillar=True; top disable qvm.usb pillar=True
         top enable qvm.work >/dev/null; top enabled",
    );
    let results: Vec<Value> = (output.ok().lines())
        .map(|line| serde_json::from_str::<Value>(line).unwrap()["local"].take())
        .collect();
    let links = |root: &str, names: [&str; 2]| json!({"base": names.map(|name| format!("/srv/{root}/_tops/base/{name}.top"))});
    assert_eq!(
        results,
        [
            json!({"base": ["/srv/pillar/base/qvm/usb.top"]}),
            json!({"qvm.usb.top": {"status": "enabled"}}),
            links("pillar", ["qvm.usb", "topd.config"]),
            json!({"disabled": ["qvm.usb.top"]}),
            links("salt", ["qvm.work", "topd"]),
        ]
    );
}

#[test]
fn a_dry_run_neither_makes_nor_removes_a_link() {
    let tree = Tree::new();
    tree.write("/srv/salt/up.top", "base: {}")
        .write("/srv/salt/down.top", TOP)
        .write("/srv/salt/_modules/own.py", "")
        .write(
            "/srv/salt/calls.sls",
            "{% for call in ['top.enable', 'top.disable'] %}
{{ call }}: {test.nop: [name: '{{ salt[call]('up', 'down') }}']}
{% endfor %}{% do salt['saltutil.sync_all']() %}",
        );
    tree.value("top.enable up");
    let before = tree.fingerprint("/");
    let printed = tree.run("state.sls calls test=True").ok();
    assert_says(&printed, &["top.enable was held", "top.disable was held"]);
    let of_the_tree = |all: std::collections::BTreeMap<std::path::PathBuf, _>| {
        let is_ours = |path: &std::path::Path| {
            path.starts_with(tree.path("/srv")) || path.ends_with("own.py")
        };
        Vec::from_iter(all.into_iter().filter(|(path, _)| is_ours(path)))
    };
    assert_eq!(of_the_tree(tree.fingerprint("/")), of_the_tree(before));
}

#[test]
fn a_fault_in_an_enabled_top_is_cited_where_people_edit_it() {
    let tree = Tree::new();
    tree.write("/srv/salt/mail/init.top", "base:\n  dom0:\n    - nosuch\n");
    tree.value("top.enable mail");
    for line in ["check", "explain dom0", "state.highstate"] {
        let printed = tree.run(line).stdout;
        assert_says(&printed, &["/srv/salt/mail/init.top:"]);
        assert!(!printed.contains("_tops"), "{printed}");
    }
}

#[test]
fn what_macos_and_emacs_leave_beside_a_file_is_passed_over() {
    let tree = Tree::new();
    let apple_double = b"\0\x05\x16\x07\0\x02\0\0Mac OS X\xb0";
    tree.drop_in("base/a", "base: {dom0: ['pack.*']}")
        .write("/srv/salt/pack/one.sls", "one: test.nop")
        .link("/srv/salt/_tops/base/.#a.top", "/nowhere");
    for path in ["_tops/base/._a.top", "._b.top", "pack/._one.sls"] {
        tree.write(&format!("/srv/salt/{path}"), apple_double);
    }
    tree.write("/etc/salt/minion.d/._test.conf", apple_double);
    assert_eq!(ids(&tree.value("state.highstate")), ["one"]);
    assert_eq!(tree.value("top.disabled"), json!({}));
    assert_eq!(tree.run("doctor").ok(), "Nothing to fix.\n");
}
