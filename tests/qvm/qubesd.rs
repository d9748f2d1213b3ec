//! What the real qubesd and qrexec do that their recordings do not show.

use serde_json::json;

use crate::run::{APPLY, DRY_RUN, host, run};

#[test]
fn a_value_that_is_stored_and_then_refused_is_taken_back() {
    let sls = "
new: {qvm.features: [name: work, set: [custom-persist.new: nonsense]]}
old: {qvm.features: [name: work, set: [custom-persist.old: nonsense]]}
tag: {qvm.tags: [name: work, add: [created-by-nobody]]}
property: {qvm.prefs: [name: work, memory: 700]}
rules: {qvm.firewall: [name: work, set: [action=drop]]}
";
    let host = host("4.3", sls);
    host.set_faults(
        "calls: [{method: admin.vm.property.Set+memory, fault: error, after: true},
                 {method: admin.vm.firewall.Set, fault: empty, after: true}]",
    );
    let look = "qvm-features work; qvm-tags work; qvm-prefs work; qvm-firewall --raw work";
    let [_, before, first, second, after, broken] = run(
        &host,
        [
            "qvm-features work custom-persist.old dir:user:user:0700:/home/user/a",
            look,
            APPLY,
            APPLY,
            look,
            "qvm-features vault custom-persist.x nonsense; qvm-start vault",
        ],
    );
    for id in ["new", "old", "tag", "property", "rules"] {
        for step in [&first, &second] {
            assert_eq!(step.failed(id, "so that was undone")["changes"], json!({}));
        }
    }
    assert_eq!(before.stdout, after.stdout);
    assert_ne!(
        broken.code, 0,
        "what is left stored keeps a qube from starting"
    );
}

#[test]
fn a_volume_that_grew_without_its_file_system_is_reported() {
    let host = host("4.3", "vault: {qvm.volume: [private: 3GiB]}");
    let start = "qvm-start vault; mkdir -p /etc/qubesctl-sandbox
        echo 'qubes: {vault: {loses_qrexec: true}}' >/etc/qubesctl-sandbox/faults.yaml";
    let [_, applied] = run(&host, [start, APPLY]);
    let state = applied.failed("vault", "its file system has not; restart 'vault'");
    assert_eq!(
        state["changes"]["qvm.volume"]["private"]["new"],
        3_u64 << 30
    );
}

#[test]
fn a_qube_that_is_its_own_guivm_can_be_repaired() {
    let host = host("4.3", "work: {qvm.prefs: [guivm: dom0]}");
    let [broken, preview, applied, after] = run(
        &host,
        [
            "qvm-prefs work guivm work; qubesd-query -e dom0 admin.vm.property.GetAll work",
            DRY_RUN,
            APPLY,
            "qvm-prefs work guivm",
        ],
    );
    assert_eq!(broken.stdout, "");
    for step in [preview, applied] {
        let change = &step.state("work")["changes"]["qvm.create"]["guivm"];
        assert_eq!(*change, json!({"old": "work", "new": "dom0"}));
    }
    assert_eq!(after.stdout, "dom0\n");
}

#[test]
fn disposables_hold_their_template_unless_they_are_preloaded() {
    let sls = "
held: {qvm.prefs: [autostart: true, template_for_dispvms: false]}
count: {qvm.features: [name: held, set: [preload-dispvm-max: many]]}
free: {qvm.absent: []}
";
    let host = host("4.3", sls);
    let [set_up, flag, count, preview, applied, left] = run(
        &host,
        [
            "set -e; for q in held free; do
                qvm-create -l red $q; qvm-prefs $q template_for_dispvms True; qvm-prefs $q netvm ''
             done
             qvm-create -l red -C DispVM -t held named; qvm-features free preload-dispvm-max 1
             until qvm-check -q --paused $(qvm-features free preload-dispvm); do sleep 0.1; done",
            "qvm-prefs held template_for_dispvms False",
            "qvm-features held preload-dispvm-max many",
            DRY_RUN,
            APPLY,
            "qvm-ls --raw-list | grep -E '^(free|disp[0-9])'; qvm-prefs held autostart",
        ],
    );
    assert_eq!(set_up.code, 0, "{set_up:#?}");
    assert!(flag.code != 0 && count.code != 0);
    assert!(preview.state("free").get("warnings").is_none());
    applied.failed("held", "in use as template of named");
    applied.failed("count", "must be a whole number");
    assert_eq!(left.stdout, "False\n", "{applied:#?}");
}

#[test]
fn a_refusal_does_not_quote_a_python_object() {
    let host = host(
        "4.3",
        "new: {qvm.present: [label: red, template: debian-12]}",
    );
    let create = "printf 'name=x label=red' | qubesd-query dom0 admin.vm.Create.AppVM dom0 work";
    let [dumped] = run(&host, [create]);
    let dump = dumped.stdout.split('\0').nth(3).unwrap();
    assert!(dump.len() > 500, "{dump}");
    let fault =
        json!({"calls": [{"method": "admin.vm.Create.*", "fault": "error", "message": dump}]});
    host.set_faults(&fault.to_string());
    let [applied] = run(&host, [APPLY]);
    applied.failed("new", "domains['work'] is of type AppVM");
}

#[test]
fn a_clone_of_a_qube_without_rules_sends_one_that_drops_all() {
    let host = host("4.3", "copy: {qvm.clone: [source: work]}");
    let [_, applied] = run(&host, ["qvm-firewall work del --rule-no 0", APPLY]);
    let sent = r#"admin.vm.firewall.Set+ copy "action=drop\n" -> ok"#;
    assert!(applied.writes().contains(&sent), "{applied:#?}");
}

#[test]
fn a_qube_that_is_slow_to_connect_is_waited_for() {
    let host = host("4.3", "");
    host.set_faults("qubes: {vault: {connect_ms: 5200}}");
    let run = host.run(
        "qvm-start vault; qrexec-client -w 1 -d vault root:true && exit 9
         qubesctl --skip-dom0 --direct --targets vault test.ping",
    );
    assert_eq!(run.code, 0, "{run}");
}
