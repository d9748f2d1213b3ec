//! A qube is started only when a top entry matches it, or only it can tell.

use crate::sandbox::{Run, Sandbox};
use crate::scratch::assert_says;

const HIGHSTATE: &str = "qubesctl --skip-dom0 --targets vault state.highstate";

fn was_started(run: &Run, qube: &str) -> bool {
    let start = format!("admin.vm.Start+ {qube} ");
    let calls = run.calls.iter();
    calls
        .map(|call| call.replace("Start ", "Start+ "))
        .any(|call| call.starts_with(&start))
}

fn host_with_top(top: &str) -> Sandbox {
    let host = Sandbox::new();
    host.write("/srv/user_salt/top.sls", top)
        .write("/srv/user_salt/a.sls", "a: test.nop");
    host
}

#[test]
fn names_pillar_and_the_id_grain_are_judged_in_dom0() {
    let host = host_with_top(
        "user:
           work: [a]
           'I@qubes:type:template': [a]
           'G@id:work': [a]
           'work and G@os:Debian': [a]
           'G@os:Debian and I@qubes:tags:nosuch': [a]
           {% if grains.id == 'work' or salt['grains.get']('id') == 'work' or salt['pillar.get']('qubes:netvm') != 'None' %}
           '*': [a]
           {% endif %}",
    );
    for command in [
        HIGHSTATE,
        &HIGHSTATE.replace("highstate", "apply test=True"),
    ] {
        let run = host.run(command);
        assert!(!was_started(&run, "vault"), "{:?}", run.calls);
        assert_says(&run.ok(), &["vault: SKIP (nothing to do)"]);
    }
}

#[test]
fn a_qube_that_is_asked_and_matches_nothing_is_skipped_too() {
    for top in [
        "user: {'G@kernel:Hurd': [a]}",
        "user: { {{ salt['cmd.run']('echo work') }}: [a] }",
    ] {
        let run = host_with_top(top).run(HIGHSTATE);
        assert!(was_started(&run, "vault"), "{:?}", run.calls);
        assert_says(&run.ok(), &["vault: SKIP (nothing to do)"]);
    }
}

#[test]
fn grains_in_a_top_are_the_qubes_own() {
    let host = host_with_top("user: {'G@colour:blue and not G@roles:dom0': [a]}");
    host.write_in("debian-12", "/etc/salt/grains", "colour: blue");
    assert_says(&host.run(HIGHSTATE).ok(), &["vault: OK"]);
}

#[test]
fn pillar_functions_are_answered_in_dom0() {
    let run = Sandbox::new()
        .run("qubesctl --skip-dom0 --show-output --targets vault pillar.get qubes:template");
    assert!(!was_started(&run, "vault"), "{:?}", run.calls);
    assert_says(&run.ok(), &["debian-12"]);
}
