//! `qubesctl apply`: what it takes, and when it refuses.

use crate::{assert_has, called, host_with};

const MARK: &str = "/home/mark: {file.managed: [contents: here]}";

#[test]
fn an_sls_goes_only_to_the_machines_that_are_named() {
    let host = host_with("", &[("mark", MARK)]);
    let run = host.run("qubesctl apply mark");
    assert_eq!(run.code, 2, "{run}");
    assert_has(&run, &["--targets"]);
    let in_vault = "qvm-run -p -u root vault 'test -e /home/mark'";
    host.run(&format!(
        "qubesctl apply mark --targets vault && {in_vault} && test ! -e /home/mark"
    ))
    .ok();
    let run = host.run("qubesctl apply mark --targets dom0 && test -e /home/mark");
    assert!(called(&run, "admin.vm.Start").is_empty());
    run.ok();
}

#[test]
fn a_fault_in_a_qube_yet_to_be_made_stops_everything() {
    let files = [
        (
            "make",
            "new: {qvm.present: [template: debian-12, label: red]}",
        ),
        ("inside", "/home/x: file.manged"),
    ];
    let host = host_with("dom0: [make], new: [inside]", &files);
    let run = host.run("qubesctl apply; echo $?; qvm-check -q new || echo absent");
    assert_has(&run, &["inside.sls:1", "file.managed", "1\nabsent\n"]);
}

#[test]
fn a_qube_yet_to_be_made_is_previewed_from_its_states() {
    let files = [
        (
            "make",
            "new: {qvm.vm: [present: [template: debian-12, label: red], tags: [add: [mine]]]}",
        ),
        ("mark", MARK),
        (
            "asks",
            "/home/{{ salt['cmd.run']('id -un') }}: file.directory",
        ),
    ];
    let host = host_with("dom0: [make], 'I@qubes:tags:mine': [mark, asks]", &files);
    let run = host.run("qubesctl plan");
    assert_eq!(run.code, 3, "{run}");
    assert_has(
        &run,
        &[
            "not looked at",
            "/home/mark",
            "SLS 'asks' asks the qube for cmd.run",
        ],
    );
    assert!(called(&run, "admin.vm.Start").is_empty());
    assert_eq!(host.run("qubesctl plan --targets new").code, 3);
}

#[test]
fn a_qube_with_disks_is_removed_only_when_the_user_agrees() {
    let hidden = "touch /root/go: cmd.run\nvault: {qvm.absent: [onlyif: test -e /root/go]}";
    let host = host_with(
        "dom0: [mark, remove]",
        &[
            ("mark", MARK),
            ("remove", "work: qvm.absent"),
            ("hidden", hidden),
        ],
    );
    let run = host.run("qubesctl apply; echo $?; qvm-check -q work && test ! -e /home/mark");
    assert_has(&run, &["work", "--yes", "1\n"]);
    run.ok();
    // No preview can see this one.
    let run = host.run("! qubesctl apply hidden --targets dom0 && qvm-check -q vault");
    assert_has(&run, &["--yes"]);
    run.ok();
    host.run("qubesctl apply --yes && ! qvm-check -q work && qubesctl apply")
        .ok();
}

#[test]
#[cfg_attr(lacks = "script", ignore = "needs script")]
fn on_a_terminal_it_asks() {
    let host = host_with("dom0: [remove]", &[("remove", "work: qvm.absent")]);
    let answer = |word| format!("echo {word} | script -qec 'qubesctl apply' /dev/null");
    let (no, yes) = (answer("n"), answer("y"));
    host.run(&format!(
        "! {no} && qvm-check -q work && {yes} && ! qvm-check -q work"
    ))
    .ok();
}
