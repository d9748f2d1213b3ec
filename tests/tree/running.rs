//! What one state leaves for those after it.

use crate::scratch::{Tree, assert_says};

#[test]
fn a_plan_doubts_a_guard_after_any_pending_change() {
    let guarded = "two: {cmd.run: [name: 'true', onlyif: 'false']}\n";
    let step = "two: {salt.state: [tgt: dom0, sls: guarded]}\n";
    for (first, second) in [("check_cmd: ['true']", guarded), ("", step)] {
        let tree = Tree::new();
        let sls = format!("one: {{cmd.run: [name: 'true', {first}]}}\n{second}");
        tree.write("/srv/salt/a.sls", sls)
            .write("/srv/salt/guarded.sls", guarded);
        assert_says(&tree.run("plan a").stdout, &["1 unknown"]);
    }
}

#[test]
fn a_reaction_keeps_the_warnings_of_its_state() {
    let module = "def calm(name):
    return dict(name=name, result=True, changes={}, comment='', warnings=['mind this'])

def mod_watch(name, **_):
    return dict(name=name, result=True, changes={'a': 1}, comment='reacted')
";
    let tree = Tree::new();
    tree.write("/srv/salt/_states/own.py", module).write(
        "/srv/salt/a.sls",
        "one: test.succeed_with_changes\ntwo: {own.calm: [watch: [one]]}",
    );
    assert_says(&tree.run("state.apply a").ok(), &["reacted", "mind this"]);
}
