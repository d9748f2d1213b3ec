//! Nothing is built on a failure, and a fault that dom0 can see costs no boot.

use crate::{RUNNING, assert_has, called, events, furnish, host_with};

const NEEDS_SWITCH: &str =
    "{% if salt['pillar.get']('broken') %}bad: test.fail_without_changes{% endif %}
/etc/built: {file.managed: [contents: good]}";
const COPIES_ONCE: &str = "cat /etc/built >/home/copy: {cmd.run: [creates: /home/copy]}";

fn break_pillar(host: &crate::Sandbox, is_broken: bool) {
    host.write("/srv/pillar/_tops/base/p.top", "base: {'*': [switch]}");
    host.write("/srv/pillar/switch.sls", format!("broken: {is_broken}"));
}

#[test]
fn a_qube_is_held_back_with_its_template_and_retried_with_it() {
    let files = [("template", NEEDS_SWITCH), ("app", COPIES_ONCE)];
    let host = host_with("debian-12: [template], vault: [app]", &files);
    host.run("qvm-create -t debian-12 -l red idle").ok();
    break_pillar(&host, true);
    let command = "qubesctl --skip-dom0 --targets vault,idle,debian-12 state.apply";

    let run = host.run(&format!("{command} --events /root/events"));
    assert_eq!(run.code, 20, "{run}");
    let rest = "idle: SKIP (nothing to do)\nvault: ERROR (held back, since debian-12 failed)\n";
    assert!(
        run.stdout.starts_with("debian-12: ERROR") && run.stdout.ends_with(rest),
        "{run}"
    );
    assert_eq!(called(&run, "admin.vm.Start"), ["debian-12"]);
    let is_held =
        |it: &serde_json::Value| it["qube"] == "vault" && it["held_back_by"] == "debian-12";
    assert!(events(&host).iter().any(is_held));

    break_pillar(&host, false);
    assert_eq!(
        host.run("qubesctl --retry-failed").ok(),
        "debian-12: OK\nvault: OK\n"
    );

    break_pillar(&host, true);
    let run = host.run(&format!("{command} --keep-going; qubesctl --skip-dom0 --targets vault,debian-12 cmd.run 'test -e /home/copy'"));
    assert_eq!(run.stdout.matches("debian-12: ERROR").count(), 2, "{run}");
    assert_eq!(run.stdout.matches("vault: OK").count(), 2, "{run}");
}

#[test]
fn a_netvm_goes_before_its_clients_and_is_halted_again() {
    let files = [
        ("good", "good: test.nop"),
        ("bad", "bad: test.fail_without_changes"),
    ];
    let host = host_with("'L@cli,vpn': [good]", &files);
    let run = host.run(&format!(
        "qvm-create -t debian-12 -l red vpn --property provides_network=True --property netvm=
         qvm-create -t debian-12 -l red cli --property netvm=vpn
         qubesctl --targets cli,vpn --max-concurrency 1 plan; {RUNNING}
         qubesctl --skip-dom0 --targets cli,vpn state.apply bad; {RUNNING}"
    ));
    assert_eq!(run.stdout.matches("running:\n").count(), 2, "{run}");
    assert_has(&run, &["cli: ERROR (held back, since vpn failed)"]);
    assert_eq!(called(&run, "admin.vm.Start"), ["vpn", "cli", "vpn"]);
}

#[test]
fn a_cycle_is_named_and_only_counts_among_qubes_with_states() {
    let host = host_with(
        "'L@fedora-38,sys-net': [good]",
        &[("good", "good: test.nop")],
    );
    let command = "qubesctl --skip-dom0 --targets fedora-38,sys-net state.apply";
    let run = host.run(&format!("qvm-prefs fedora-38 netvm sys-net; {command}"));
    assert_eq!(run.code, 1, "{run}");
    assert_has(
        &run,
        &["fedora-38 gets its network from sys-net, and sys-net is based on fedora-38"],
    );
    assert!(called(&run, "admin.vm.Start").is_empty());

    let run = host.run(&format!("{command} --keep-going && {RUNNING}"));
    assert_eq!(run.ok(), "fedora-38: OK\nsys-net: OK\nrunning:\n");
    furnish(&host, "fedora-38: [good]", &[]);
    assert_eq!(
        host.run(command).ok(),
        "fedora-38: OK\nsys-net: SKIP (nothing to do)\n"
    );
}

#[test]
fn a_fault_that_dom0_can_see_costs_no_boot() {
    let host = host_with("vault: [gone]", &[("hello", "hello: test.nop")]);
    host.write(
        "/etc/salt/minion.d/z.conf",
        "file_roots: {base: [/srv/salt], user: [/srv/user_salt]}",
    );
    host.write("/srv/user_salt/other.sls", "");
    for (words, cause) in [
        (
            "state.apply helo",
            "'helo' in env 'base'\n    It is not in env 'user' either.",
        ),
        ("state.sls hello,helo test=True", "'helo' in env 'base'"),
        ("state.highstate", "No matching sls found for 'gone'"),
        ("test.pign", "Did you mean 'test.ping'?"),
        (
            "state.single file.manged /x",
            "Did you mean 'file.managed'?",
        ),
    ] {
        let run = host.run(&format!("qubesctl --skip-dom0 --targets vault {words}"));
        assert_eq!(run.code, 20, "{run}");
        assert_has(&run, &[cause]);
        assert!(
            !run.calls
                .iter()
                .any(|call| call.contains("Start") || call.contains("Create"))
        );
    }
}

#[test]
fn a_function_for_a_qube_leaves_dom0s_tops_alone() {
    let host = host_with("", &[]);
    host.write("/srv/salt/x.top", "base: {}");
    let is_enabled = "test -L /srv/salt/_tops/base/x.top";
    let run = host.run(&format!(
        "qubesctl --skip-dom0 --targets work top.enable x; echo $?; ! {is_enabled}"
    ));
    assert_has(&run, &["the tops are kept in dom0", "\n20\n"]);
    run.ok();
    let run = host.run(&format!(
        "qubesctl --targets work top.enable x && {is_enabled}"
    ));
    assert!(
        run.ok()
            .ends_with("work: SKIP (the tops are kept in dom0)\n")
    );
    host.run(&format!(
        "! qubesctl --skip-dom0 --targets work top.disable x && {is_enabled}"
    ))
    .ok();
}

#[test]
fn when_dom0_fails_the_qubes_that_never_ran_are_named() {
    let host = host_with("", &[("bad", "bad: test.fail_without_changes")]);
    let run = host.run("qubesctl --targets work,vault state.apply bad");
    assert_eq!(run.code, 1, "{run}");
    assert_has(
        &run,
        &[
            "DOM0 configuration failed, not continuing\n",
            "vault, work",
            "--skip-dom0",
        ],
    );
    assert!(called(&run, "admin.vm.Start").is_empty());
}
