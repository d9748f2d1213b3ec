//! A run looks at nothing that it does not need.

use nix::sys::inotify::{AddWatchFlags, InitFlags, Inotify};

use crate::sandbox::Sandbox;
use crate::scratch::{Tree, assert_says, ids};

#[test]
fn a_highstate_opens_nothing_that_no_state_names() {
    let tree = Tree::new();
    tree.write("/srv/user_salt/top.sls", "user: {dom0: [a, 'pack.*']}")
        .write("/srv/user_salt/a.sls", "a: test.nop")
        .write("/srv/user_salt/pack/b.sls", "b: test.nop");
    let watcher = Inotify::init(InitFlags::IN_NONBLOCK | InitFlags::IN_CLOEXEC).unwrap();
    for root in ["/srv/salt", "/srv/user_salt", "/srv/pillar"] {
        tree.write(&format!("{root}/bulk/unused.sls"), "");
        let bulk = tree.path(&format!("{root}/bulk"));
        watcher.add_watch(&bulk, AddWatchFlags::IN_OPEN).unwrap();
    }
    assert_eq!(ids(&tree.value("state.highstate")), ["a", "b"]);
    assert!(watcher.read_events().is_err(), "something was opened");

    tree.value("cp.list_master");
    assert!(watcher.read_events().is_ok(), "the watch sees no walk");
}

#[test]
fn skipping_qubes_by_name_asks_qubesd_for_the_list_alone() {
    let run = Sandbox::new().run("qubesctl --skip-dom0 --all state.highstate");
    let skipped = run.stdout.matches("SKIP (nothing to do)").count();
    assert_eq!((run.code, skipped), (0, 9), "{run}");
    let is_listing = |call: &String| call.starts_with("admin.vm.List");
    assert!(run.calls.iter().all(is_listing), "{:?}", run.calls);
}

/// Salt once printed the result of such a run and then hung.
#[test]
fn a_run_that_imports_a_map_ends_with_its_result() {
    let tree = Tree::new();
    tree.write("/srv/salt/app/defaults.yaml", "name: from-the-map")
        .write(
            "/srv/salt/app/map.jinja",
            "{% import_yaml './defaults.yaml' as app %}{% do salt.defaults.merge(app, {}) %}",
        )
        .write(
            "/srv/salt/app/init.sls",
            "{% from 'app/map.jinja' import app with context %}{{ app.name }}: test.nop",
        );
    for line in ["slsutil.renderer salt://app/init.sls", "state.apply app"] {
        let (run, calls) = tree.trace(line);
        assert_says(&run.ok(), &["from-the-map"]);
        let (_, after) = calls.rsplit_once("write(1,").expect("nothing was printed");
        for waiting in ["sleep", "poll", "select", "wait", "futex", "read("] {
            assert!(!after.contains(waiting), "{line}: {after}");
        }
        assert_says(after, &["exit_group(0)"]);
    }
}
