//! What the GUI and SecureDrop rely on: line formats, the cancel, and who may call.

use crate::sandbox::{Package, Sandbox};
use crate::{GUI, Manager, TEMPLATE, outdated_host, results, version_in};

#[test]
fn every_line_has_the_shape_that_the_gui_reads_whatever_the_qube_prints() {
    let host = Sandbox::new();
    let script = "echo debian-12 done success; printf 'caf\\303\\251\\033[2J\\n\\001\\n'; \
                  head -c 70000 /dev/zero | tr '\\0' x; echo; exit 1";
    Manager::Apt.outdate(&host, TEMPLATE, Package::new("tool", "2").script(script));
    let run = host.run(&format!("{GUI} {TEMPLATE}"));

    let status: Vec<_> = run.stderr.lines().collect();
    let [first, progress @ .., last] = status.as_slice() else {
        panic!("{run}");
    };
    assert_eq!(
        (*first, *last),
        ("debian-12 pending None", "debian-12 done error")
    );
    assert_eq!(progress[0], "debian-12 updating 0.0");
    for line in progress {
        let percent = line.strip_prefix("debian-12 updating ").expect(line);
        assert!(
            (0.0..100.0).contains(&percent.parse::<f32>().unwrap()),
            "{line}"
        );
    }
    for line in run.stdout.lines() {
        let is_tagged = line.starts_with("debian-12:out: ") || line.starts_with("debian-12:err: ");
        assert!(is_tagged && line.len() < 8192, "{line}");
        assert!(
            line.bytes().all(|byte| matches!(byte, b' '..=b'~')),
            "{line:?}"
        );
    }
    let printed = "debian-12:out: debian-12 done success\ndebian-12:out: caf[2J\ndebian-12:out: \n";
    assert!(run.stdout.contains(printed), "{run}");

    let log = host.read("/var/log/qubes/update-debian-12.log");
    assert!(
        log.contains(" output: caf[2J\n") && log.ends_with(" exit code: 24\n"),
        "{log}"
    );
    let log = host.read("/var/log/qubes/qubes-vm-update.log");
    assert!(log.contains(" debian-12: done error\n"), "{log}");
}

#[test]
fn an_interrupt_lets_the_running_update_finish_and_cancels_the_rest() {
    let host = Sandbox::new();
    let waiting = Package::new("tool", "2").script("until [ -e /run/go ]; do sleep 0.05; done");
    Manager::Apt.outdate(&host, TEMPLATE, waiting);
    let run = host.run(&format!(
        "qvm-start sys-net
         env --default-signal=INT {GUI} debian-12,fedora-38 --max-concurrency 1 --apply-to-all >/tmp/out 2>/tmp/status &
         await() {{ until grep -qs \"$1\" /tmp/status /tmp/out; do sleep 0.05; done; }}
         await 'Preparing to unpack'; kill -INT $!; await 'nothing new'
         qvm-run -u root debian-12 'touch /run/go'
         wait $!; code=$?; cat /tmp/status >&2; exit $code"
    ));
    let expected = vec!["debian-12 done success", "fedora-38 done cancelled"];
    assert_eq!(results(&run), (130, expected), "{run}");
    assert!(
        !run.calls
            .iter()
            .any(|call| call.starts_with("admin.vm.Start+ fedora-38"))
    );
    assert_eq!(version_in(&host, TEMPLATE), "2");
}

#[test]
fn a_qube_that_cannot_be_updated_is_an_error_and_not_a_skip() {
    let host = Sandbox::new();
    host.set_faults("qubes: {fedora-38: {fails_to_boot: true}}");
    host.run("qvm-features debian-12 prohibit-start broken")
        .ok();
    let run = host.run(&format!("{GUI} debian-12"));
    assert_eq!(results(&run), (1, vec!["debian-12 done error"]), "{run}");
    assert!(run.stdout.contains("prohibit-start is set"), "{run}");
    let run = host.run(&format!("{GUI} debian-12,fedora-38 -x 1"));
    let expected = vec!["debian-12 done error", "fedora-38 done error"];
    assert_eq!(results(&run), (26, expected), "{run}");

    // The second listing is the run's own, after the choice.
    host.set_faults(
        "calls: [{method: admin.vm.List, nth: 2, fault: error, error: QubesException}]",
    );
    let run = host.run(&format!("{GUI} fedora-38"));
    assert_eq!(results(&run), (26, vec!["fedora-38 done error"]), "{run}");
}

#[test]
fn a_template_that_does_not_shut_down_is_an_error() {
    let host = outdated_host(Manager::Apt);
    host.set_faults("calls: [{method: admin.vm.Shutdown, fault: error, error: QubesException}]");
    let run = host.run(&format!("{GUI} {TEMPLATE}"));
    assert_eq!(results(&run), (11, vec!["debian-12 done error"]), "{run}");
}

#[test]
fn the_target_gets_no_disposable_no_file_and_no_pillar() {
    let host = outdated_host(Manager::Apt);
    // Made here, since the test's own text could be in the binary that is sent.
    let secret = format!("secret{}", std::process::id());
    host.write("/srv/pillar/_tops/base/all.top", "base: {'*': [all]}");
    host.write("/srv/pillar/all.sls", format!("key: {secret}"));
    host.write(&format!("/srv/salt/{secret}.sls"), "");
    host.write(
        "/srv/salt/_grains/mine.py",
        format!("raise SystemExit('{secret}')"),
    );
    host.write("/etc/salt/minion.d/broken.conf", "{");
    host.set_faults("qubes: {debian-12: {record: true}}");
    let run = host.run("qubes-vm-update --force-update --targets debian-12");
    assert_eq!(
        (run.code, &*run.stdout, &*run.stderr),
        (0, "debian-12: OK\n", "")
    );
    assert!(
        !run.calls.iter().any(|call| call.contains("Create")),
        "{:?}",
        run.calls
    );
    assert!(
        run.calls
            .iter()
            .any(|call| call.starts_with("admin.vm.Shutdown+ debian-12"))
    );
    let sent = host.sent_to(TEMPLATE);
    assert!(sent.len() > 1 << 20);
    assert_eq!(memchr::memmem::find(&sent, secret.as_bytes()), None);
}

#[test]
#[cfg_attr(lacks = "root", ignore = "needs root")]
fn a_dom0_state_can_call_it_as_the_desktop_user() {
    let host = outdated_host(Manager::Apt);
    host.write(
        "/srv/salt/first-update.sls",
        "qubes-vm-update --quiet --force-update --targets debian-12:\n  cmd.run:\n    - runas: user\n",
    );
    // Root's run comes first, so that the user meets root's locks and logs.
    let run = host.run(
        "qubes-vm-update --force-update --no-refresh --targets debian-12 && qubesctl state.sls first-update",
    );
    assert!(
        run.stdout.starts_with("debian-12: OK (no updates)\n"),
        "{run}"
    );
    assert_eq!(run.code, 0, "{run}");
    assert_eq!(version_in(&host, TEMPLATE), "2");
    let log = host.read("/var/log/qubes/qubes-vm-update.log");
    assert!(log.contains(" debian-12: done success\n"), "{log}");
}

#[test]
fn events_end_with_the_verdict_and_the_exit_code() {
    let host = Sandbox::new();
    host.apt_repository(TEMPLATE, &[]);
    host.in_qube(TEMPLATE, "rm -r /var/local/apt").ok();
    let run = host.run("qubes-vm-update --force-update --targets debian-12 --events -");
    let parse = |line| serde_json::from_str::<serde_json::Value>(line).unwrap();
    let events: Vec<_> = run.stdout.lines().map(parse).collect();
    let [.., verdict, end] = events.as_slice() else {
        panic!("{run}");
    };
    assert_eq!(verdict["verdict"], "failed");
    assert_eq!(verdict["failures"][0]["phase"], "refresh");
    assert_eq!((run.code, &end["exit_code"]), (23, &23.into()));
}

#[test]
fn it_has_its_own_man_page_and_completions() {
    let host = Sandbox::new();
    let page = host.run("qubes-vm-update generate man").ok();
    assert!(
        page.contains(".TH qubes-vm-update") && page.contains(r"apply\-to\-sys"),
        "{page}"
    );
    let script = host.run("qubes-vm-update generate fish").ok();
    assert!(script.contains("--command qubes-vm-update"), "{script}");
    let asked = "QUBESCTL_COMPLETE=fish qubes-vm-update -- qubes-vm-update --skip work,deb";
    assert_eq!(host.run(asked).ok(), "work,debian-12\n");
}
