//! What the states promise, on both releases, without the recordings.

use serde_json::json;

use crate::run::{APPLY, DRY_RUN, RELEASES, host, run};

/// Uses every state but `run`, each on the work of those before it.
const CHAIN: &str = "
debian-13: {qvm.template_installed: []}
tpl-mail: {qvm.clone: [source: debian-13]}
sys-mail: {qvm.present: [template: tpl-mail, label: red, mem: 300, flags: [proxy]]}
dvm-mail:
  qvm.vm:
    - prefs: [template_for_dispvms: true, netvm: sys-mail]
    - present: [template: tpl-mail, label: blue]
    - features: [enable: [appmenus-dispvm]]
disp-mail:
  qvm.vm:
    - present: [template: dvm-mail, label: blue, class: DispVM]
    - prefs: [netvm: sys-mail, vcpus: 1]
    - features: [enable: [appmenus-dispvm, own]]
solo: {qvm.present: [template: tpl-mail, label: gray, flags: [standalone]]}
prefs: {qvm.prefs: [name: solo, memory: '600', virt_mode: HVM, shutdown_timeout: 9, pcidevs: ['00:1f.6'], pci_strictreset: false]}
devices: {qvm.devices: [name: solo, attach: ['pci:dom0:00_14.0': [permissive: true]]]}
features: {qvm.features: [name: solo, set: [count: 5, flag: true]]}
service: {qvm.service: [name: solo, enable: [cups], disable: [meminfo-writer]]}
tags: {qvm.tags: [name: solo, add: [mail]]}
firewall: {qvm.firewall: [name: solo, set: [action=accept dsthost=192.0.2.1, action=accept expire=1500000000, action=drop]]}
volume: {qvm.volume: [name: solo, private: 3GiB, root: 1G]}
solo-copy: {qvm.clone: [source: solo]}
copy-has-it-all:
  qvm.vm:
    - name: solo-copy
    - exists: []
    - halted: []
    - prefs: [memory: 600, label: gray, pcidevs: ['00:1f.6']]
    - volume: [private: 3GiB]
    - devices: [attach: ['pci:dom0:00_14.0': [permissive: true]]]
    - service: [enable: [cups], disable: [meminfo-writer]]
    - firewall: [set: [action=accept dst4=192.0.2.1/32, action=drop]]
    - tags: [add: [mail]]
start: {qvm.start: [name: sys-mail]}
is-running: {qvm.running: [name: sys-mail]}
pause: {qvm.pause: [name: work]}
unpause: {qvm.unpause: [name: personal]}
kill: {qvm.kill: [name: default-dvm]}
shutdown: {qvm.shutdown: [name: debian-12]}
vault: {qvm.absent: []}
is-missing: {qvm.missing: [name: vault]}
";
const START: &str = "set -e; for q in work personal default-dvm debian-12 vault; do qvm-start $q; done; qvm-pause personal";

#[test]
fn a_dry_run_previews_a_chain_that_then_settles() {
    for release in RELEASES {
        let [start, preview, first, second, settled] = run(
            &host(release, CHAIN),
            [START, DRY_RUN, APPLY, APPLY, DRY_RUN],
        );
        assert_eq!(start.code, 0, "{start:?}");
        for quiet in [&preview, &second, &settled] {
            assert_eq!(quiet.writes(), [""; 0]);
        }
        for done in first.states() {
            let id = done["__id__"].as_str().unwrap();
            let changes = !["copy-has-it-all", "is-running", "is-missing"].contains(&id);
            assert_eq!(
                (&done["result"], done["changes"] != json!({})),
                (&json!(true), changes),
                "{done:#}"
            );

            let foreseen = preview.state(id);
            assert_eq!(
                foreseen["result"],
                if changes { json!(null) } else { json!(true) },
                "{foreseen:#}"
            );
            // Only qvm-template knows the version, and only qubesd the tags that it adds.
            if !["debian-13", "tags"].contains(&id) {
                assert_eq!(foreseen["changes"], done["changes"], "{id}");
            }
            for again in [second.state(id), settled.state(id)] {
                assert_eq!(
                    (&again["result"], &again["changes"]),
                    (&json!(true), &json!({})),
                    "{again:#}"
                );
            }
        }
    }
}

#[test]
fn a_clone_has_the_files_of_its_source() {
    let host = host(
        "4.3",
        "copy: {qvm.clone: [source: vault, flags: [shutdown]]}",
    );
    let [_, cloned, read] = run(
        &host,
        [
            "qvm-run -p vault 'echo secret >/home/user/note'",
            APPLY,
            "qvm-run -p copy 'cat /home/user/note'",
        ],
    );
    assert_eq!(
        cloned.state("copy")["changes"]["qvm.clone"]["power_state of vault"]["new"],
        "Halted"
    );
    assert_eq!(read.stdout, "secret\n", "{read:?}");
}

#[test]
fn what_is_ignored_gets_a_warning() {
    let sls = "
work: {qvm.present: [template: debian-12, class: StandaloneVM, label: red]}
personal: {qvm.present: [template: fedora-38, label: red]}
vault:
  qvm.vm:
    - present: [maxmem: 123, flags: [nosuch]]
    - tags: [colours: [red]]
    - prefs: [colour: red]
";
    let [applied] = run(&host("4.3", sls), [APPLY]);
    assert_eq!(
        (applied.code, applied.writes().len()),
        (0, 0),
        "{applied:#?}"
    );
    for (id, words) in [
        ("work", "based on 'fedora-38', not 'debian-12'"),
        ("work", "of class AppVM, not StandaloneVM"),
        ("vault", "the maxmem of 'vault' is"),
        ("vault", "no argument 'colours'"),
        ("vault", "no flag 'nosuch'"),
        ("vault", "no property 'colour'"),
    ] {
        assert!(
            applied.state(id)["warnings"].to_string().contains(words),
            "{words}: {:#}",
            applied.state(id)
        );
    }
    assert!(applied.state("personal").get("warnings").is_none());
}

#[test]
fn a_prereq_does_not_use_up_the_preview() {
    let sls = "
before: {test.succeed_with_changes: [prereq: [qvm: new]]}
new: {qvm.present: [label: red]}
";
    let [preview, real] = run(&host("4.3", sls), [DRY_RUN, APPLY]);
    for step in [preview, real] {
        assert_eq!(
            step.state("new")["changes"],
            json!({"qvm.create": {"new": {"old": null, "new": "AppVM"}}})
        );
    }
}

#[test]
fn functions_in_jinja_answer_and_keep_to_a_dry_run() {
    let sls = "
{% do salt['qvm.tags']('work', 'add', 'seen', test=False) %}
answers:
  status.create:
    - comment: {{ salt['qvm.check']('new', 'missing').passed() }} {{ salt['qvm.check']('new').failed() }}
        {{ salt['qvm.check']('new').result }} {{ opts.test }}
        {{ salt['qvm.state']('work').stdout }} {{ salt['qvm.prefs']('work', 'label').comment.split()[-1] }}
";
    let [preview, real] = run(&host("4.3", sls), [DRY_RUN, APPLY]);
    assert_eq!(preview.writes(), [""; 0]);
    let said = [&*preview.stdout, &preview.stderr].concat();
    assert!(said.contains("qvm.tags was held"), "{preview:#?}");
    assert_eq!(real.writes(), ["admin.vm.tag.Set+seen work -> ok"]);
    assert_eq!(
        (real.code, &real.state("answers")["comment"]),
        (0, &json!("True True False False Halted blue"))
    );
    assert_eq!(
        preview.state("answers")["comment"],
        "True True False True Halted blue"
    );
}

#[test]
fn debug_mode_lists_calls_and_status_can_fail() {
    let sls = "
debug-on: {debug.mode: [enable: [qvm.exists]]}
work: {qvm.exists: []}
debug-off: {debug.mode: [disable-all: true]}
vault: {qvm.exists: []}
alert: {status.create: [comment: look here, result: false]}
";
    let [applied] = run(&host("4.3", sls), [APPLY]);
    assert_eq!(
        applied.state("work")["comment"],
        "'work' exists.\n[DEBUG] admin.vm.List on work"
    );
    assert_eq!(applied.state("vault")["comment"], "'vault' exists.");
    applied.failed("alert", "look here");
}

#[test]
fn a_dry_run_warns_of_a_removal_that_qubesd_would_refuse() {
    let sls = "
new: {qvm.present: [template: fedora-38, label: red]}
vault: {qvm.absent: []}
debian-12: {qvm.absent: []}
fedora-38: {qvm.absent: []}
";
    let [preview] = run(&host("4.3", sls), [DRY_RUN]);
    assert!(preview.state("debian-12").get("warnings").is_none());
    let warnings = preview.state("fedora-38")["warnings"].to_string();
    for words in [
        "the global default_template",
        "template of new",
        "template of work",
    ] {
        assert!(warnings.contains(words), "{warnings}");
    }
}

#[test]
fn the_pci_grains_name_devices_that_can_be_assigned() {
    let sls =
        "sys-net: {qvm.prefs: [pcidevs: {{ (grains.pci_net_devs + grains.pci_usb_devs) | yaml }}]}";
    for release in RELEASES {
        let [applied] = run(&host(release, sls), [APPLY]);
        let assigned = &applied.state("sys-net")["changes"]["qvm.create"]["pcidevs"]["new"];
        assert_eq!(*assigned, json!(["00:1f.6", "00:14.0"]));
    }
}

#[test]
fn fifty_settled_qubes_cost_fewer_calls_than_with_the_original() {
    // What the original spent on these six actions in the second run of the recording `vm`.
    const ORIGINAL_CALLS: usize = 21;
    let sls = "
{% for number in range(50) %}
app{{ number }}:
  qvm.vm:
    - present: [template: debian-12, label: green]
    - prefs: [memory: 600, netvm: none]
    - service: [enable: [cups]]
    - features: [enable: [f1]]
    - firewall: [set: [action=drop]]
    - tags: [add: [t1]]
{% endfor %}
";
    for release in RELEASES {
        let [first, settled] = run(&host(release, sls), [APPLY, APPLY]);
        assert_eq!(
            (first.code, settled.code, settled.states().len()),
            (0, 0, 50)
        );
        assert_eq!(settled.writes(), [""; 0]);
        let (ours, theirs) = (settled.calls.len(), 50 * ORIGINAL_CALLS);
        eprintln!("R{release}: {ours} calls, against {theirs}");
        assert!(ours <= theirs);
    }
}

#[test]
fn a_stray_word_in_a_part_of_vm_is_ignored_with_a_warning() {
    let sls = "mail: {qvm.vm: [present: [label: red], features: [internal], tags: [add: [mail]]]}";
    let [applied] = run(&host("4.3", sls), [APPLY]);
    let state = applied.state("mail");
    assert_eq!(state["result"], true, "{state:#}");
    assert!(state["changes"].get("qvm.tags").is_some(), "{state:#}");
    let warnings = state["warnings"].to_string();
    assert!(warnings.contains("'internal' is not one of"), "{state:#}");
}

#[test]
fn menus_take_a_list_and_a_rule_can_expire_from_now() {
    let sls = "
work:
  qvm.vm:
    - features: [set: [menu-items: [a.desktop, b.desktop]]]
    - firewall: [set: [action=accept proto=tcp dst4=192.0.2.1 expire=+600, action=drop]]
vault: {qvm.running: []}
";
    let reads = [
        "qvm-features work menu-items",
        "date +%s",
        "qvm-firewall --raw work",
    ];
    let [applied, menus, now, rules] =
        run(&host("4.3", sls), [APPLY, reads[0], reads[1], reads[2]]);
    applied.failed("vault", "qvm.start starts a qube");
    assert_eq!(menus.stdout, "a.desktop b.desktop\n");
    let expiry = rules
        .stdout
        .strip_prefix("action=accept proto=tcp dst4=192.0.2.1/32 expire=");
    let expiry = expiry.and_then(|rest| rest.strip_suffix("\naction=drop\n"));
    let number = |text: &str| text.trim().parse::<i64>().unwrap();
    let left = number(expiry.expect(&rules.stdout)) - number(&now.stdout);
    assert!((420..=600).contains(&left), "{left}");
}
