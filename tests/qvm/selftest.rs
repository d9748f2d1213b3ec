//! `qubesctl selftest` passes on a sound host, and each of its checks can fail.

use serde_json::{Value, json};

use crate::run::{RELEASES, Step, run, run_all};
use crate::sandbox::{Package, Sandbox};

const SELFTEST: &str = "qubesctl selftest --yes";
const LOOK: &str =
    "qvm-ls --raw-list; qvm-ls --raw-list --running; ls /var/log/qubes; ls -d /run/qubesctl-*";
const OURS: &str = "qubesctl-selftest-*";

/// Its default template claims SELinux and Whonix, and has stand-ins for their programs.
fn host(release: &str) -> Sandbox {
    let host = Sandbox::with_host(&format!(
        "{{release: '{release}', network: none, qubes: {{fedora-38: {{features: {{selinux: 1, whonix-ws: 1}}}}}}}}"
    ));
    host.apt_repository("fedora-38", &[Package::new("tool", "1")]);
    let stand_ins = "cd /usr/bin; rm -f getenforce matchpathcon systemctl
        printf '#!/bin/sh\\necho Enforcing\\n' >getenforce
        printf '#!/bin/sh\\n[ -z \"$WRONG\" ] || { echo has context tmp_t; exit 1; }\\n' >matchpathcon
        printf '#!/bin/sh\\necho ${BOOT:-running}\\n' >systemctl
        chmod +x getenforce matchpathcon systemctl";
    host.in_qube("fedora-38", stand_ins).ok();
    host
}

/// Runs `script` in each throw-away qube before the shell that dom0 asks for.
fn before_shell(script: &str) -> Value {
    json!({"services": {"qubes.VMRootShell": format!("mkdir -p /run/systemd/system; {script}; exec bash")}})
}

fn checks<'a>(step: &'a Step, word: &str) -> Vec<&'a str> {
    let lines = step
        .stdout
        .lines()
        .filter_map(|line| line.strip_prefix(&format!("  {word:<10} ")));
    lines.map(|line| line[..21].trim()).collect()
}

#[test]
#[cfg_attr(lacks = "root", ignore = "needs root")]
fn it_passes_on_a_sound_host_and_leaves_nothing() {
    for release in RELEASES {
        let host = host(release);
        host.write("/srv/pillar/top.sls", "{{ broken");
        host.set_faults(&json!({"qubes": {OURS: before_shell(":")}}).to_string());
        let [before, unasked, tested, after] =
            run(&host, [LOOK, "qubesctl selftest", SELFTEST, LOOK]);
        assert!(
            unasked.code == 1 && unasked.writes().is_empty(),
            "{unasked:#?}"
        );
        assert_eq!(tested.code, 0, "{}{}", tested.stdout, tested.stderr);
        let untried = Vec::from_iter((release == "4.2").then_some("preloaded disposable"));
        assert_eq!(checks(&tested, "not tried"), untried);
        assert_eq!(checks(&tested, "passed").len(), 14 - untried.len());
        assert_eq!(before.stdout, after.stdout);
        for call in tested.writes() {
            let is_ours = call.contains("qubesctl-selftest-") || call.contains("disp");
            assert!(is_ours || call.contains("CloneFrom"), "{call}");
        }
    }
}

/// Expects exactly these checks to fail, each with these words, and nothing to be left.
fn fails(faults: Value, set_up: &str, failures: &[(&str, &str)]) -> (Step, String) {
    let host = host("4.3");
    host.set_faults(&faults.to_string());
    let command = format!("{set_up}; {SELFTEST} --report /report");
    let [before, tested, after] = run(&host, [LOOK, &command, LOOK]);
    let said = &tested.stdout;
    let names = Vec::from_iter(failures.iter().map(|(name, _)| *name));
    assert_eq!(
        (tested.code, checks(&tested, "FAILED")),
        (1, names),
        "{said}{}",
        tested.stderr
    );
    for ((name, words), section) in failures.iter().zip(said.split("FAILED").skip(1)) {
        let (cause, _) = section.split_once("Next: ").expect(name);
        assert!(cause.contains(words), "{name}: {said}");
    }
    assert_eq!(before.stdout, after.stdout);
    (tested, host.read("/report"))
}

#[test]
#[cfg_attr(lacks = "root", ignore = "needs root")]
fn each_check_that_needs_the_push_fails_for_its_fault() {
    let mut qube = before_shell("export WRONG=1 BOOT=starting; rm -rf /var/local/apt");
    qube["cut_after_bytes"] = json!(2_000_000);
    let refusal = json!({"method": "admin.vm.volume.Revert", "fault": "error", "message": "guest-sys-net.log, network"});
    let (_, report) = fails(
        json!({"qubes": {OURS: qube}, "calls": [refusal, {"method": "admin.vm.CreateDisposable", "fault": "empty"}]}),
        "chmod 700 /var/log/qubes",
        &[
            ("labels of new files", "has context tmp_t"),
            ("large stream", "ended"),
            ("group qubes", "cannot open the log"),
            ("preloaded disposable", "CreateDisposable"),
            ("end of boot", "systemd says: starting"),
            ("package manager", "/var/local/apt"),
            ("revert", "sys-net"),
        ],
    );
    assert!(
        report.contains("Qubes: Qubes release 4.3") && report.contains("guest-<qube>.log, network"),
        "{report}"
    );
    assert!(
        ["fedora-38", "sys-net", "/var/local/apt"]
            .iter()
            .all(|name| !report.contains(name)),
        "{report}"
    );
}

#[test]
#[cfg_attr(lacks = "root", ignore = "needs root")]
fn a_disposable_that_does_not_start_fails_only_its_check() {
    let faults = json!({"qubes": {"disp-mgmt-*": {"fails_to_boot": true}}});
    let (tested, _) = fails(faults, ":", &[("disposable", "did not start")]);
    assert_eq!(
        checks(&tested, "not tried"),
        ["preloaded disposable", "end of boot"]
    );
}

#[test]
fn what_depends_on_a_failed_check_is_not_tried() {
    let noexec = json!({"qubes": {OURS: {"noexec": ["/tmp", "/run", "/dev/shm", "/var/tmp"]}}});
    let pushes =
        ["push", "push under SELinux", "push under Whonix"].map(|name| (name, "allows execution"));
    let (tested, _) = fails(noexec, ":", &pushes);
    assert_eq!(checks(&tested, "passed"), ["new qubes", "power", "removal"]);

    let (tested, _) = fails(
        json!({"qubes": {OURS: {"fails_to_boot": true}}}),
        ":",
        &[("power", "qrexec agent")],
    );
    assert_eq!(checks(&tested, "passed"), ["new qubes", "removal"]);

    let full = json!({"calls": [{"method": "admin.vm.volume.CloneTo", "fault": "error", "message": "pool is full"}]});
    let (tested, _) = fails(full, ":", &[("new qubes", "pool is full")]);
    assert_eq!(checks(&tested, "passed"), ["removal"]);
}

#[test]
fn its_qubes_go_after_a_signal_and_on_the_run_after_a_kill_or_a_failed_removal() {
    let host = crate::run::host("4.3", "");
    host.set_faults(
        &json!({"qubes": {OURS: {"services": {"qubes.VMRootShell": "exec sleep 600"}}}})
            .to_string(),
    );
    let signalled = |signal: &str| {
        format!(
            "{SELFTEST} >/tmp/out & until grep -q 'passed *power' /tmp/out; do sleep 0.1; done
             kill -{signal} $!; wait $!; code=$?; cat /tmp/out; rm /tmp/out; exit $code"
        )
    };
    let refusing = |methods: &str| {
        format!(
            "echo 'calls: [{{method: admin.vm.Pause, fault: error}}, {{method: {methods}, fault: error}}]' \
             >/etc/qubesctl-sandbox/faults.yaml; {SELFTEST}"
        )
    };
    let commands = [
        LOOK.to_owned(),
        signalled("TERM"),
        LOOK.to_owned(),
        signalled("KILL"),
        refusing("nothing"),
        refusing("admin.vm.Remove"),
        refusing("nothing"),
        LOOK.to_owned(),
    ];
    let [before, ended, after, _, next, stuck, last, at_last] = &run_all(&host, &commands)[..]
    else {
        unreachable!()
    };
    assert_eq!(
        (ended.code, checks(ended, "FAILED").len()),
        (130, 0),
        "{}",
        ended.stdout
    );
    assert_eq!(checks(stuck, "FAILED"), ["power", "removal"]);
    for step in [next, last] {
        assert_eq!(
            step.stdout
                .matches("which an earlier selftest left")
                .count(),
            2,
            "{}{}",
            step.stdout,
            step.stderr
        );
    }
    assert_eq!([&after.stdout, &at_last.stdout], [&before.stdout; 2]);
}
