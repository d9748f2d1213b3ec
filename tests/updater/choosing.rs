//! Which qubes are chosen, as `--dry-run` prints them.

use crate::sandbox::Sandbox;

const INDEPENDENT: &str = "Following templates and standalones will be updated:";

/// Runs each line of flags in one life of the host, and compares what it prints.
#[track_caller]
fn check(host: &Sandbox, setup: &str, cases: &[(&str, &str)]) {
    let runs: String = cases
        .iter()
        .map(|(flags, _)| {
            format!("qubes-vm-update --dry-run {flags} 2>&1 || echo exit $?; echo --\n")
        })
        .collect();
    let output = host.run(&format!("set -e\n{setup}\n{runs}")).ok();
    let printed: Vec<_> = output.split_terminator("--\n").collect();
    assert_eq!(printed.len(), cases.len(), "{output}");
    for ((flags, expected), printed) in cases.iter().zip(printed) {
        assert_eq!(
            printed.trim_end(),
            expected.replace('@', INDEPENDENT),
            "{flags}"
        );
    }
}

fn checked(qube: &str, ago: &str) -> String {
    format!("qvm-features {qube} last-updates-check \"$(date -d '{ago} ago' '+%F %T')\"\n")
}

#[test]
fn classes_and_names_choose_on_both_releases() {
    for release in ["4.2", "4.3"] {
        let host = Sandbox::with_host(&format!("release: '{release}'"));
        let setup = "qvm-create --class StandaloneVM --template debian-12 --label red alone
                     qvm-start vault; qvm-features fedora-38 skip-update 1";
        check(
            &host,
            setup,
            &[
                ("-q --force-update", "@alone,debian-12"),
                ("-q --force-update --templates", "@debian-12"),
                ("-q --force-update --standalones", "@alone"),
                (
                    "-q --force-update --apps",
                    "Following qubes will be updated:vault",
                ),
                ("-q --force-update --all --skip alone", "@debian-12"),
                ("-q --force-update --skip 'work, alone'", "@debian-12"),
                ("--force-update --targets ''", "No qube selected for update"),
                (
                    "-q --force-update --targets work,fedora-38",
                    "@fedora-38\nFollowing qubes will be updated:work",
                ),
                ("-q --force-update --update-if-stale 7 --stand", "@alone"),
                (
                    "--force-update -T",
                    "@debian-12\nSkipped fedora-38 (skip-update is set)",
                ),
                (
                    "--force-update --targets dom0",
                    "Skipped dom0 (it is updated with qubes-dom0-update)\nNo qube selected for update",
                ),
                (
                    "--targets debian-12,nosuch",
                    "Unknown qube name: nosuch\nexit 64",
                ),
                (
                    "--targets 'deb*,nosuch'",
                    "Unknown qube names: deb*, nosuch\nexit 64",
                ),
            ],
        );
    }
}

#[test]
fn a_qube_is_chosen_when_it_has_updates_or_was_checked_too_long_ago() {
    let host = Sandbox::new();
    // Whole days count, so 7 days and 22 hours are not more than 7.
    let setup = checked("debian-12", "190 hours") + &checked("fedora-38", "194 hours");
    check(
        &host,
        &setup,
        &[
            ("-q", "@fedora-38"),
            ("-q --update-if-stale 6", "@debian-12,fedora-38"),
            ("-q --update-if-stale 8", ""),
            ("-q --update-if-available --signal-no-updates", "exit 100"),
        ],
    );
    let setup = "qvm-features dom0 qubes-vm-update-update-if-stale 30
                 qvm-features debian-12 updates-available 1";
    check(
        &host,
        setup,
        &[
            ("-q", "@debian-12"),
            ("-q --update-if-available", "@debian-12"),
        ],
    );
    let setup = "qvm-features fedora-38 last-updates-check never";
    check(&host, setup, &[("-q", "@debian-12,fedora-38")]);
}

#[test]
fn after_r4_3_the_first_line_is_about_dom0() {
    let host = Sandbox::new();
    host.write("/etc/qubes-release", "Qubes release 4.4 (R4.4)\n");
    let without = "The admin VM will not be updated.";
    check(
        &host,
        "qvm-features fedora-38 prohibit-start broken",
        &[
            (
                "-q --force-update",
                "The admin VM (dom0) will be updated.\n@ debian-12, fedora-38",
            ),
            ("-q -T", &format!("{without}\n@ debian-12")),
            (
                "-q --force-update --targets dom0",
                "The admin VM (dom0) will be updated.\nNo templates and standalones will be updated.",
            ),
            ("-q --update-if-available", ""),
        ],
    );
}

#[test]
fn bad_flags_are_refused_before_anything_is_asked() {
    let host = Sandbox::new();
    for flags in [
        "--update-if-stale=-1",
        "-x 0",
        "-r -R",
        "-q -v",
        "debian-12",
    ] {
        let run = host.run(&format!("qubes-vm-update {flags}"));
        assert_eq!((run.code, run.calls.len()), (2, 0), "{flags}: {run}");
    }
}
