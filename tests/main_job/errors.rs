//! Bad input: a clear error, a non-zero exit, and nothing left behind.

use crate::host_greeting;
use crate::sandbox::{Run, Sandbox};

fn fails_cleanly(host: &Sandbox, command: &str, code: i32, expected: &[&str]) -> Run {
    let run = host.run(&format!("{command}; code=$?; qvm-ls --raw-list >/root/all; qvm-ls --raw-list --running >/root/up; exit $code"));
    assert_eq!(run.code, code, "{run}");
    for text in expected {
        assert!(
            run.stdout.contains(text) || run.stderr.contains(text),
            "no {text:?} in {run}"
        );
    }
    assert!(!host.read("/root/all").contains("disp"), "{run}");
    assert_eq!(host.read("/root/up"), "dom0\n", "{run}");
    run
}

const IN_VAULT: &str = "qubesctl --skip-dom0 --targets vault state.highstate";
const VAULT_FAILED: &str =
    "vault: ERROR (exit code 20, details in /var/log/qubes/mgmt-vault.log)\n  render: ";

#[test]
fn a_broken_top_boots_nothing() {
    let host = host_greeting(&["*"]);
    host.write(
        "/srv/salt/_tops/base/broken.top",
        "base:\n  vault: [a\n  work: b\n",
    );
    let run = fails_cleanly(&host, IN_VAULT, 20, &[VAULT_FAILED, "broken.top:3"]);
    assert!(
        !run.calls
            .iter()
            .any(|call| call.starts_with("admin.vm.Start")),
        "{:?}",
        run.calls
    );
    fails_cleanly(
        &host,
        "qubesctl --all state.highstate",
        1,
        &["broken.top:3", "DOM0 configuration failed, not continuing"],
    );
}

#[test]
fn broken_yaml_jinja_and_a_missing_sls() {
    let host = host_greeting(&["*"]);
    for (source, expected) in [
        ("a:\n  test.nop:\n - b: c\n", "/srv/salt/hello.sls:3"),
        (
            "a: test.nop\n{{ no_such_name }}: test.nop\n",
            "/srv/salt/hello.sls:2",
        ),
        ("include: [helo]\n", "helo"),
    ] {
        host.write("/srv/salt/hello.sls", source);
        fails_cleanly(&host, IN_VAULT, 20, &[VAULT_FAILED, expected]);
        assert!(
            host.read("/var/log/qubes/mgmt-vault.log")
                .contains(expected)
        );
        fails_cleanly(
            &host,
            "qubesctl state.highstate",
            1,
            &["Data failed to compile:", expected],
        );
    }
    fails_cleanly(
        &host,
        "qubesctl --skip-dom0 --targets vault state.sls nope",
        20,
        &["No matching sls found for 'nope' in env 'base'"],
    );
}

#[test]
fn a_failed_state_is_named() {
    let host = host_greeting(&["vault"]);
    host.write(
        "/srv/salt/hello.sls",
        "fine: test.nop\nbad:\n  test.fail_without_changes:\n    - comment: on purpose\n",
    );
    fails_cleanly(
        &host,
        IN_VAULT,
        20,
        &[
            "  apply: 1 of 2 states failed; the first is 'bad': on purpose\n    at /srv/salt/hello.sls:3\n",
        ],
    );
}

#[test]
fn a_failed_state_is_placed_in_the_outer_run() {
    let host = host_greeting(&["vault"]);
    host.write("/srv/salt/inner.sls", "bad: test.fail_without_changes\n");
    host.write(
        "/srv/salt/hello.sls",
        "{% do salt['state.sls']('inner') %}\nworse:\n  test.fail_without_changes\n",
    );
    let run = fails_cleanly(&host, IN_VAULT, 20, &["\n    at /srv/salt/hello.sls:"]);
    assert!(!run.stdout.contains("inner.sls"), "{run}");
}

#[test]
fn a_failed_state_shows_the_lines_that_name_the_cause() {
    let host = host_greeting(&["vault"]);
    for (sls, cause) in [
        (
            "a: {cmd.run: [name: seq 9 >&2; exit 3]}",
            "exit 3\" run\n    it exited with 3\n    ...\n    6\n    7\n    8\n    9\n",
        ),
        (
            "a: {test.nop: [require: [pkg: absent]]}",
            "were not found:\n    require:\n    pkg: absent\n",
        ),
    ] {
        host.write("/srv/salt/hello.sls", sls);
        fails_cleanly(&host, IN_VAULT, 20, &[cause]);
    }
}

#[test]
fn a_second_sls_after_a_space_is_said_to_make_a_dry_run() {
    let host = host_greeting(&[]);
    let run = host.run("qubesctl --skip-dom0 --targets vault state.sls hello other");
    assert!(
        run.code == 0 && run.stderr.contains("this is a dry run, since 'other'"),
        "{run}"
    );
    assert_eq!(host.run("test -e /var/lib/qubesctl/history").code, 1);
}

#[test]
fn an_unknown_qube_does_not_stop_the_others() {
    let host = host_greeting(&["*"]);
    let run = fails_cleanly(
        &host,
        "qubesctl --skip-dom0 --targets nosuch,,vault, state.highstate",
        2,
        &[],
    );
    assert_eq!(run.stdout, "nosuch: ERROR (vm not found)\nvault: OK\n");
}

#[test]
fn an_unreachable_qubesd() {
    let host = host_greeting(&["*"]);
    let command = format!(
        "mv /run/qubesd.sock /run/away; {IN_VAULT}; code=$?; mv /run/away /run/qubesd.sock; (exit $code)"
    );
    fails_cleanly(
        &host,
        &command,
        1,
        &["cannot reach qubesd at /var/run/qubesd.sock"],
    );
}

#[test]
fn a_qube_without_a_management_disposable() {
    let host = host_greeting(&["*"]);
    host.run("qvm-prefs vault management_dispvm ''").ok();
    fails_cleanly(
        &host,
        IN_VAULT,
        1,
        &["  create: the qube has no management_dispvm"],
    );
}

#[test]
fn a_misspelt_environment_or_top_file_is_not_a_skip() {
    let host = host_greeting(&["vault"]);
    fails_cleanly(
        &host,
        &format!("{IN_VAULT} saltenv=usr"),
        20,
        &["there is no environment 'usr'"],
    );
    fails_cleanly(
        &host,
        "qubesctl --targets vault state.highstate saltenv=usr",
        1,
        &["DOM0 configuration failed"],
    );
    fails_cleanly(
        &host,
        "qubesctl --skip-dom0 --targets vault state.top nosuch.sls",
        20,
        &["vault: ERROR"],
    );
}

#[test]
fn a_top_that_is_hidden_as_pillar_is_not_a_skip() {
    let host = host_greeting(&["dom0"]);
    host.write("/srv/salt/app/init.top", "base:\n  vault: [hello]\n");
    host.run("qubesctl top.enable app; ln -s /srv/salt/app /srv/pillar/app")
        .ok();
    fails_cleanly(&host, IN_VAULT, 20, &["a pillar root holds or links to"]);
}
