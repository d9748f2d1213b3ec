//! Which machines and which SLS files are checked.

use std::fs;
use std::process::Command;

use serde_json::json;

use crate::sandbox::{PROGRAM, scratch_directory};
use crate::{Report, host_with};

const TOP: &str = "salt/_tops/base/case.top";

#[test]
fn each_qube_gets_its_own_name_pillar_and_system() {
    let host = host_with(&[
        (
            TOP,
            "base:\n  'L@work,vault': [a]\n  'vault and G@os_family:Debian': [b]\n  'work and G@os_family:Debian': [c]\n",
        ),
        (
            "salt/a.sls",
            "a: {{ grains.id }}.{{ grains.os }}_{{ pillar.qubes.type }}\n",
        ),
        (
            "salt/b.sls",
            "b: {{ salt.grains.filter_by({'Debian': 'apt'}) }}.thing\n",
        ),
    ]);
    let expected = [
        ("salt/a.sls:1", "'work.Fedora_app' is not available. [work]"),
        (
            "salt/a.sls:1",
            "'vault.Debian_app' is not available. [vault]",
        ),
        ("salt/b.sls:1", "'apt.thing' is not available. [vault]"),
    ];
    Report::of(&host, "")
        .has("faults", &expected)
        .has("unjudged", &[]);
}

#[test]
fn the_usual_flags_choose_the_machines() {
    let host = host_with(&[]);
    for (flags, expected) in [
        ("--dom0-only", json!(["dom0"])),
        ("--targets work", json!(["dom0", "work"])),
        ("--skip-dom0 --templates", json!(["debian-12", "fedora-38"])),
    ] {
        assert_eq!(Report::with_flags(&host, flags, "").data["qubes"], expected);
    }
    let run = host.run("qubesctl --targets wrok check");
    assert!(
        run.code == 1 && run.stderr.contains("no qube 'wrok'"),
        "{run}"
    );
}

#[test]
fn a_qube_that_is_yet_to_be_created_is_checked() {
    let host = host_with(&[
        (TOP, "base:\n  mail: [a]\n"),
        ("salt/a.sls", "a: test.nopp\n"),
    ]);
    Report::of(&host, "").has("faults", &[("salt/a.sls:1", "[mail]")]);
}

#[test]
fn named_sls_are_checked_alone_and_once() {
    let host = host_with(&[
        (
            "salt/inner/one.sls",
            "same: test.nop\nfor: {{ grains.os_family }}.thing\n",
        ),
        ("salt/inner/two.sls", "same: test.nop\n"),
        ("user_salt/mine.sls", "mine: test.nopp\n"),
    ]);
    host.write(
        "/etc/salt/minion.d/inner.conf",
        "file_roots:\n  base: [/srv/salt, /srv/salt/inner]\n",
    );
    let report = Report::with_flags(&host, "--skip-dom0", "'*one' two,mine");
    let expected = [
        (
            "salt/inner/one.sls:2",
            "in SLS 'one'\nReason: 'Debian.thing' is not available. [debian-12]",
        ),
        (
            "salt/inner/one.sls:2",
            "'RedHat.thing' is not available. [fedora-38]",
        ),
        ("user_salt/mine.sls:1", "[debian-12,fedora-38]"),
    ];
    assert_eq!(report.has("faults", &expected).data["sls_checked"], 3);
    Report::of(&host, "mien").has("faults", &[(":null", "Did you mean 'mine'?")]);
}

/// The line is taken from the manual, and run in a directory that stands for a repository.
#[test]
fn the_recipe_for_ci_fails_on_a_fault_only() {
    let manual = include_str!("../../docs/check.md");
    let recipe = manual
        .lines()
        .find(|line| line.starts_with("qubesctl-sandbox init"));
    let scratch = scratch_directory();
    let (repository, programs) = (
        scratch.path().join("repository"),
        PROGRAM.rsplit_once('/').unwrap().0,
    );
    fs::create_dir(&repository).unwrap();
    fs::write(repository.join("top.sls"), "user:\n  work: [a]\n").unwrap();
    for (state, code) in [("test.nop", 0), ("test.nopp", 1)] {
        fs::write(repository.join("a.sls"), format!("a: {state}\n")).unwrap();
        let host = scratch.path().join(state).display().to_string();
        let output = Command::new("sh")
            .args(["-c", &recipe.unwrap().replace("/tmp/host", &host)])
            .env(
                "PATH",
                format!("{programs}:{}", std::env::var("PATH").unwrap()),
            )
            .current_dir(&repository)
            .output()
            .unwrap();
        let has_fault =
            String::from_utf8_lossy(&output.stdout).contains("/srv/user_salt/a.sls:1: error");
        assert_eq!(
            (output.status.code(), has_fault),
            (Some(code), code == 1),
            "{output:?}"
        );
    }
}

#[test]
fn a_template_has_its_codename_and_architecture() {
    let sls = "a: {{ grains.oscodename }}.{{ grains.osarch }}\n";
    let host = host_with(&[("salt/a.sls", sls)]);
    Report::with_flags(&host, "--skip-dom0 --targets debian-12", "a")
        .has("faults", &[("salt/a.sls:1", "'bookworm.amd64'")]);
}

#[test]
fn the_top_of_a_root_inside_another_is_no_sls() {
    let host = host_with(&[("salt/mine/top.sls", "base: {dom0: [topd]}\n")]);
    let roots = "file_roots: {base: [/srv/salt/mine, /srv/salt]}\n";
    host.write("/etc/salt/minion.d/mine.conf", roots);
    Report::of(&host, "'*'").has("faults", &[]);
}

#[test]
fn it_takes_the_arguments_of_a_run_and_an_out_file() {
    let host = host_with(&[
        ("salt/a.sls", "a: test.nopp\n"),
        ("user_salt/a.sls", "a: test.{{ pillar.function }}\n"),
    ]);
    Report::with_flags(
        &host,
        "--dom0-only",
        "a saltenv=user pillar='{function: nope}'",
    )
    .has(
        "faults",
        &[("user_salt/a.sls:1", "'test.nope' is not available")],
    );
    let run = host.run(
        "qubesctl --dom0-only check --out-file /root/o; grep -c '0 faults' /root/o
         for words in 'check a saltnev=user' 'explain work saltenv=user'; do qubesctl $words; echo $?; done",
    );
    assert_eq!(run.stdout, "1\n2\n2\n", "{run}");
}
