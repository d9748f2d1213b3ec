//! `plan --save` and `apply --plan`.

use crate::{Sandbox, assert_has, called, host_with};

const SECRET: &str = "hunter2-in-pillar";
const SAVE: &str = "cd /srv/salt; qubesctl plan mark --targets vault --save plan.json pillar='{word: given-secret}'";
const APPLY: &str = "qubesctl apply --plan /srv/salt/plan.json pillar='{word: given-secret}'";

fn host() -> Sandbox {
    let host = host_with(
        "",
        &[("mark", "/home/mark: {file.managed: [contents_pillar: key]}")],
    );
    host.write("/srv/pillar/_tops/base/p.top", "base: {'*': [values]}");
    host.write(
        "/srv/pillar/values.sls",
        "key: {{ salt['file.read']('/root/key') }}",
    );
    host.write("/root/key", SECRET);
    let run = host.run(SAVE);
    assert_eq!(run.code, 3, "{run}");
    host
}

#[test]
fn a_plan_applies_to_its_own_sls_and_machines_and_holds_no_secret() {
    let host = host();
    let saved = host.read("/srv/salt/plan.json");
    assert!(!saved.contains(SECRET) && !saved.contains("given-secret"));
    // Neither a running qube nor a disposable is a setting.
    let run = host.run(&format!(
        "qvm-create --class DispVM -t default-dvm -l red scratch --property auto_cleanup=True; qvm-start vault
         {APPLY} >&2 && test ! -e /home/mark && qvm-run -p -u root vault 'cat /home/mark'"
    ));
    assert_eq!(run.ok(), format!("{SECRET}\n"));
}

#[test]
fn whatever_differs_is_named_before_any_change() {
    let host = host();
    let cases = [
        (
            "echo >>/srv/salt/mark.sls",
            "truncate -s -1 /srv/salt/mark.sls",
            "changed: /srv/salt/mark.sls",
        ),
        (
            "touch /srv/pillar/new.sls",
            "rm /srv/pillar/new.sls",
            "new: /srv/pillar/new.sls",
        ),
        (
            "echo x >>/root/key",
            "truncate -s -2 /root/key",
            "changed: the pillar of vault",
        ),
        (
            "qvm-prefs vault netvm sys-net",
            "qvm-prefs vault netvm none",
            "changed: the properties of vault",
        ),
        (
            "qvm-features work a 1",
            "qvm-features --unset work a",
            "changed: the features of work",
        ),
        (
            "qvm-create -l red new",
            "qvm-remove -f new",
            "new: the properties of new",
        ),
    ];
    for (change, undo, named) in cases {
        let run = host.run(&format!(
            "{change}; {APPLY}; echo $?; {undo}; test ! -e /home/mark"
        ));
        assert_has(&run, &[named, "nothing was changed"]);
        assert!(called(&run, "admin.vm.Start").is_empty());
        assert_eq!(run.ok(), "1\n");
    }
    let run = host.run(&format!(
        "! qubesctl apply --plan /srv/salt/plan.json && ! {APPLY} --targets work && ! {APPLY} other
         ! qubesctl apply --plan /srv/salt/mark.sls && ! qubesctl plan nosuch --save /root/failed
         test ! -e /home/mark -a ! -e /root/failed && {APPLY}"
    ));
    assert_has(
        &run,
        &[
            "missing: the argument pillar=",
            "saved for other machines",
            "saved for other SLS",
            "mark.sls is not a file from `plan --save`",
            "the plan failed, so it was not saved",
        ],
    );
    run.ok();
}

#[test]
fn a_plan_of_an_sls_covers_the_machines_that_apply_would() {
    let host = host();
    let run = host.run(&format!(
        "{APPLY} mark --targets vault && ! ls /home/mark && qubesctl plan mark --targets dom0"
    ));
    assert_eq!(
        (run.code, run.stdout.matches("dom0:").count()),
        (3, 1),
        "{run}"
    );
}
