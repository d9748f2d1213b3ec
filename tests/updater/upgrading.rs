//! Both routes with both package managers: an upgrade, nothing to do, and each way to fail.

use crate::sandbox::{Package, Sandbox, dnf5_root};
use crate::{GUI, Manager, TEMPLATE, outdated_host, results, version_in};

/// The R4.1 GUI's command line.
const STATE: &str =
    "qubesctl --skip-dom0 --targets=debian-12 --show-output state.sls update.qubes-vm";
const FAILED: &str = "debian-12 done error";

fn feature(host: &Sandbox, name: &str) -> String {
    let run = host.run(&format!("qvm-features {TEMPLATE} {name}"));
    run.stdout.trim().to_owned()
}

fn backend_upgrades_once(host: Sandbox, change: &str) {
    host.run("qvm-features debian-12 updates-available 1").ok();
    let run = host.run(&format!("{GUI} {TEMPLATE} --signal-no-updates"));
    assert_eq!(results(&run), (0, vec!["debian-12 done success"]), "{run}");
    let listed = format!("debian-12:out: Updated packages:\ndebian-12:out: {change}\n");
    assert!(run.stdout.contains(&listed), "{run}");

    // 0 and 10 are the steps' own marks; what lies above comes from the package manager.
    let percentages = run.stderr.lines().filter_map(|line| {
        let number = line.strip_prefix("debian-12 updating ")?;
        Some(number.parse::<f32>().unwrap())
    });
    let percentages: Vec<_> = percentages.collect();
    assert!(percentages.is_sorted(), "{run}");
    assert!(
        percentages.iter().any(|p| (11.0..100.0).contains(p)),
        "{run}"
    );
    assert_eq!(percentages.last(), Some(&100.0));

    assert_eq!(version_in(&host, "vault"), "2");
    assert_eq!(feature(&host, "updates-available"), "");
    assert!(feature(&host, "last-update").starts_with("20"));
    let again = host.run(&format!("{GUI} {TEMPLATE} --signal-no-updates"));
    assert_eq!(
        results(&again),
        (100, vec!["debian-12 done no_updates"]),
        "{again}"
    );
}

#[test]
fn the_backend_upgrades_once_with_apt() {
    backend_upgrades_once(outdated_host(Manager::Apt), "tool 1 -> 2");
}

#[test]
#[cfg_attr(lacks = "dnf", ignore = "needs dnf")]
fn the_backend_upgrades_once_with_dnf() {
    backend_upgrades_once(outdated_host(Manager::Dnf), "tool 1-1 -> 2-1");
}

fn state_upgrades_once(host: Sandbox) {
    host.run("qvm-features debian-12 updates-available 1").ok();
    let output = host.run(STATE).ok();
    assert!(output.contains("Upgrade ran successfully"), "{output}");
    assert_eq!(version_in(&host, "vault"), "2");
    assert_eq!(feature(&host, "updates-available"), "");
    let again = host.run(STATE).ok();
    assert!(again.contains("System is already up-to-date"), "{again}");
    assert!(!again.contains("changed="), "{again}");
}

#[test]
fn the_state_upgrades_once_with_apt() {
    state_upgrades_once(outdated_host(Manager::Apt));
}

#[test]
#[cfg_attr(lacks = "dnf", ignore = "needs dnf")]
fn the_state_upgrades_once_with_dnf() {
    state_upgrades_once(outdated_host(Manager::Dnf));
}

fn failures_are_errors(host: Sandbox, manager: Manager) {
    let fails = |backend_code, state_code, cause: &str| {
        let run = host.run(&format!("{GUI} {TEMPLATE} --signal-no-updates"));
        assert_eq!(results(&run), (backend_code, vec![FAILED]), "{run}");
        let is_cause = |line: &str| line.starts_with("debian-12:err: ") && line.contains(cause);
        assert!(run.stdout.lines().any(is_cause), "{run}");
        let run = host.run(STATE);
        assert_eq!(run.code, state_code, "{run}");
        assert!(run.stdout.contains(cause), "{run}");
    };
    let broken = Package::new("tool", "2").script("echo out of tea; exit 1");
    manager.outdate(&host, TEMPLATE, broken);
    fails(24, 20, "out of tea");
    assert_eq!(feature(&host, "updates-available"), "1");

    host.in_qube(TEMPLATE, "rm -rf /var/local/apt /var/local/dnf")
        .ok();
    fails(23, 20, "refreshing the package lists");
    assert_eq!(version_in(&host, TEMPLATE), "1");

    host.set_faults("qubes: {debian-12: {cut_after_bytes: 60}}");
    fails(40, 1, "the stream ended");
}

#[test]
fn a_failing_script_a_missing_repository_and_a_cut_stream_are_errors_with_apt() {
    failures_are_errors(Sandbox::new(), Manager::Apt);
}

#[test]
#[cfg_attr(lacks = "dnf", ignore = "needs dnf")]
fn a_failing_script_a_missing_repository_and_a_cut_stream_are_errors_with_dnf() {
    failures_are_errors(Sandbox::new(), Manager::Dnf);
}

#[test]
fn a_stream_cut_during_the_upgrade_does_not_cut_dpkg_short() {
    let host = Sandbox::new();
    let talkative = Package::new("tool", "2").script("seq 5000; sleep 2");
    Manager::Apt.outdate(&host, TEMPLATE, talkative);
    host.set_faults("qubes: {debian-12: {cut_after_bytes: 10000}}");
    let run = host.run(&format!("{GUI} {TEMPLATE}"));
    assert_eq!(results(&run), (40, vec![FAILED]), "{run}");
    assert_eq!(version_in(&host, TEMPLATE), "2");
}

#[test]
fn a_forced_upgrade_happens_and_is_still_an_error() {
    let host = outdated_host(Manager::Apt);
    let gone = "deb [trusted=yes] file:/var/local/gone ./\n";
    host.write_in(TEMPLATE, "/etc/apt/sources.list.d/gone.list", gone);
    let run = host.run(&format!("{GUI} {TEMPLATE} --force-upgrade"));
    assert_eq!(results(&run), (23, vec![FAILED]), "{run}");
    assert_eq!(version_in(&host, TEMPLATE), "2");
    let run = host.run(&format!("{GUI} {TEMPLATE} --no-refresh"));
    assert_eq!(
        results(&run),
        (0, vec!["debian-12 done no_updates"]),
        "{run}"
    );
}

#[test]
fn leave_obsolete_keeps_back_what_needs_a_new_package_and_says_so() {
    let host = outdated_host(Manager::Apt);
    let packages = [
        Package::new("tool", "2").depends("part"),
        Package::new("part", "1"),
    ];
    host.apt_repository(TEMPLATE, &packages);
    let run = host.run(&format!("{GUI} {TEMPLATE} --leave-obsolete"));
    assert!(
        run.stdout.contains("apt keeps back these upgrades"),
        "{run}"
    );
    assert_eq!(version_in(&host, TEMPLATE), "1");
    let output = host.run(&format!("{GUI} {TEMPLATE}")).ok();
    assert!(
        output.contains("Installed packages:\ndebian-12:out: part 1\n"),
        "{output}"
    );
}

#[test]
fn an_unneeded_kernel_is_removed_and_nothing_else() {
    let host = Sandbox::new();
    let packages = [
        Package::new("linux-image-old.x", "1"),
        Package::new("part", "1"),
    ];
    host.apt_repository(TEMPLATE, &packages);
    let install = "dpkg -i /var/local/apt/*.deb && apt-mark auto linux-image-old.x part";
    host.in_qube(TEMPLATE, install).ok();
    let output = host.run(&format!("{GUI} {TEMPLATE}")).ok();
    assert!(
        output.ends_with("Removed packages:\ndebian-12:out: linux-image-old.x 1\n"),
        "{output}"
    );
    host.in_qube(TEMPLATE, "test -e /usr/share/part").ok();
}

fn replacing_is_an_update(host: Sandbox) {
    let successor = Package::new("successor", "1").obsoletes("tool");
    Manager::Dnf.outdate(&host, TEMPLATE, successor);
    let state = format!("update.qubes-vm --targets {TEMPLATE}");
    let run = host.run(&format!(
        "qubesctl plan {state}; qubesctl apply {state}; qvm-volume revert {TEMPLATE}:root"
    ));
    assert_eq!(
        run.stdout.matches("+ package successor 1-1").count(),
        2,
        "{run}"
    );
    assert!(!run.stdout.contains("dom0"), "{run}");
    let run = host.run(&format!("{GUI} {TEMPLATE}"));
    assert_eq!(results(&run), (0, vec!["debian-12 done success"]), "{run}");
    host.in_qube(TEMPLATE, "rpm -q successor && ! rpm -q tool")
        .ok();
}

#[test]
fn a_package_that_only_replaces_another_is_an_update() {
    replacing_is_an_update(Sandbox::new());
}

#[test]
#[cfg_attr(lacks = "dnf5", ignore = "needs dnf5")]
fn dnf5_does_as_dnf4() {
    let root = dnf5_root();
    let fresh = || Sandbox::with_host(&format!("qubes: {{{TEMPLATE}: {{root: {root:?}}}}}"));
    let outdated = || {
        let host = fresh();
        Manager::Dnf.outdate(&host, TEMPLATE, Package::new("tool", "2"));
        host
    };
    backend_upgrades_once(outdated(), "tool 1-1 -> 2-1");
    state_upgrades_once(outdated());
    failures_are_errors(fresh(), Manager::Dnf);
    replacing_is_an_update(fresh());
}
