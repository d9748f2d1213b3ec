//! The look at the tree before each run, and `qubesctl doctor`.

use std::fs;

use serde_json::json;

use crate::sandbox::Sandbox;
use crate::scratch::{Tree, assert_says};

/// The one line that a run prints about the tree, which it must leave as it is.
#[track_caller]
fn only_finding(tree: &Tree, stops_the_run: bool) -> String {
    let before = tree.fingerprint("/srv");
    let (run, doctor) = (tree.run("test.ping"), tree.run("doctor"));
    assert_eq!(tree.fingerprint("/srv"), before);
    assert_eq!(run.code, i32::from(stops_the_run), "{run}");
    assert_eq!(run.stdout.is_empty(), stops_the_run, "{run}");
    assert_eq!(
        (doctor.code, doctor.stdout.lines().count()),
        (1, 1),
        "{doctor}"
    );
    assert_eq!(run.stderr, format!("qubesctl: {}", doctor.stdout));
    doctor.stdout
}

#[test]
fn a_fresh_dom0_is_sound_and_the_missing_user_dirs_link_is_named_and_made() {
    let host = Sandbox::new();
    assert_eq!(host.run("qubesctl doctor").ok(), "Nothing to fix.\n");
    host.write("/srv/user_salt/top.sls", "user: {dom0: [mine]}")
        .write("/srv/user_salt/mine.sls", "mine: test.nop");
    let link = "/srv/salt/_tops/base/qubes.user-dirs.top";
    let silent = |line: &str| {
        let run = host.run(line);
        assert_eq!((run.code, &*run.stderr), (0, ""), "{run}");
    };
    silent("qubesctl state.highstate && qubesctl doctor");
    host.write("/srv/salt/_modules/topd.py", "# of the original");
    silent("qubesctl test.ping && qubesctl top.enabled");

    let run = host.run(&format!("qubesctl state.highstate && test ! -L {link}"));
    assert_eq!(run.stderr.lines().count(), 1, "{run}");
    assert_says(&run.stderr, &[link, "qubesctl doctor --fix"]);
    assert_says(&run.ok(), &["ID: mine"]);

    assert_eq!(
        host.run("qubesctl doctor --fix && qubesctl doctor --fix")
            .ok(),
        format!(
            "fixed: linked {link} to /srv/salt/qubes/user-dirs.top\nNothing to fix.\nNothing to fix.\n"
        )
    );
    let run = host.run("qubesctl state.highstate");
    assert_eq!((run.code, &*run.stderr), (0, ""), "{run}");
}

#[test]
fn an_enabled_top_that_is_gone_is_named_and_its_link_removed() {
    for root in ["/srv/salt", "/srv/pillar"] {
        let (tree, link) = (Tree::new(), format!("{root}/_tops/base/gone.top"));
        tree.link(&link, "/srv/gone.top");
        assert_says(&only_finding(&tree, false), &[&link, "doctor --fix"]);
        assert_eq!(
            tree.run("doctor --fix").ok(),
            format!("fixed: removed {link}, which led to /srv/gone.top\nNothing to fix.\n")
        );
        assert!(!tree.path(&link).is_symlink());
    }
}

#[test]
fn what_only_the_user_can_repair_is_left_alone() {
    for link in [
        "/srv/user_salt/top.sls",
        "/srv/salt/_modules",
        "/srv/salt/_tops",
        "/srv/pillar/_tops/base",
    ] {
        let tree = Tree::new();
        tree.link(link, "/srv/gone");
        assert_says(&only_finding(&tree, false), &[link, "leads nowhere"]);
        assert_eq!(tree.run("doctor --fix").code, 1);
        assert!(tree.path(link).is_symlink());
    }
}

#[test]
fn a_missing_root_is_named_and_an_unusable_one_stops_every_function() {
    let tree = Tree::new();
    fs::remove_dir(tree.path("/srv/extra")).unwrap();
    assert_says(&only_finding(&tree, false), &["/srv/extra does not exist"]);
    tree.write("/srv/extra", "");
    assert_says(
        &only_finding(&tree, true),
        &["/srv/extra", "make it a directory"],
    );
}

#[test]
fn a_top_sls_that_leaves_out_the_enabled_tops_is_named() {
    let tree = Tree::new();
    tree.write("/srv/salt/top.sls", "base: {dom0: [own]}")
        .drop_in("base/a", "base: {dom0: [a]}");
    assert_says(
        &only_finding(&tree, false),
        &["_tops/base/a.top does not apply", "/srv/salt/top.sls"],
    );
    assert_eq!(tree.value("state.show_top"), json!({"base": ["own"]}));
}

#[test]
fn what_we_cannot_run_stops_the_run_by_its_name() {
    for (options, name) in [
        ("ext_pillar: [{cmd_yaml: cat x}]", "ext_pillar 'cmd_yaml'"),
        ("fileserver_backend: [roots, gitfs]", "fileserver 'gitfs'"),
        ("renderer: mako|yaml", "renderer 'mako'"),
        ("master_tops: {ext_nodes: x}", "master_tops"),
    ] {
        assert_says(&only_finding(Tree::new().configure(options), true), &[name]);
    }
    for path in [
        "/srv/user_salt/_renderers/yaml.py",
        "/srv/salt/_matchers/glob_match.py",
    ] {
        assert_says(&only_finding(Tree::new().write(path, ""), true), &[path]);
    }
}

#[test]
fn the_repair_functions_work_when_the_preflight_fails() {
    let tree = Tree::new();
    tree.configure("ext_pillar: [{cmd_yaml: cat x}]")
        .write("/srv/salt/a.top", "base: {dom0: [a]}");
    assert_eq!(tree.run("state.show_top").code, 1);
    assert_eq!(tree.value("top.enable a")["a.top"]["status"], "enabled");
    assert_eq!(tree.value("saltutil.clear_cache"), true);
    assert_eq!(tree.value("saltutil.sync_all")["modules"], json!([]));
}

#[test]
fn no_states_are_applied_without_a_part_of_the_tree_that_they_use() {
    type Damage = fn(&Tree) -> &Tree;
    // Whether a highstate runs, and whether a named SLS does.
    let cases: [(Damage, [bool; 2]); 7] = [
        (
            |it| it.link("/srv/salt/_tops/base/mine.top", "/srv/gone"),
            [false, true],
        ),
        (
            |it| it.link("/srv/pillar/_tops/base/mine.top", "/srv/gone"),
            [false, false],
        ),
        (
            |it| it.link("/srv/pillar/_tops/base/qvm.top", "/srv/gone"),
            [true, true],
        ),
        (
            |it| it.link("/srv/salt/_grains", "/srv/gone"),
            [false, false],
        ),
        (
            |it| it.write("/srv/salt/top.sls", "").drop_in("base/b", ""),
            [false, true],
        ),
        (|it| without(it, "/srv/extra"), [false, true]),
        (|it| without(it, "/srv/user_pillar"), [false, false]),
    ];
    for (number, (damage, runs)) in cases.into_iter().enumerate() {
        let tree = Tree::new();
        tree.write("/srv/user_salt/top.sls", "user: {dom0: [a]}")
            .write("/srv/user_salt/a.sls", "applied: test.nop");
        damage(&tree);
        for (line, runs) in ["state.apply", "state.apply a"].into_iter().zip(runs) {
            let run = tree.run(line);
            let found = (run.code == 0, run.stdout.contains("applied"));
            assert_eq!(found, (runs, runs), "{number}: {run}");
        }
    }
}

fn without<'a>(tree: &'a Tree, root: &str) -> &'a Tree {
    fs::remove_dir(tree.path(root)).unwrap();
    tree
}

#[test]
fn a_missing_root_behind_the_top_stops_nothing_and_a_step_gets_its_own_preflight() {
    let host = Sandbox::new();
    let roots = "pillar_roots: {base: [/srv/pillar, /srv/pillar/never-made]}";
    host.write("/etc/salt/minion.d/z.conf", roots)
        .write("/srv/user_salt/top.sls", "user: {'*': [a]}")
        .write("/srv/user_salt/a.sls", "a: test.nop")
        .write(
            "/srv/user_salt/step.sls",
            "s: {salt.state: [tgt: vault, highstate: True]}",
        );
    host.run("qubesctl state.apply").ok();
    let run = host.run(
        "mkdir -p /srv/salt/_tops/base; ln -s /srv/gone /srv/salt/_tops/base/mine.top
         qubesctl check >/dev/null; echo check $?; qubesctl state.apply step",
    );
    assert_says(
        &run.stdout,
        &["check 1", "Result: False", "mine.top is a link"],
    );
}
