//! The qrexec service by which a chosen qube asks for a run.

use crate::host_greeting;
use crate::sandbox::{Package, Sandbox};

fn host_with_service() -> Sandbox {
    let host = host_greeting(&["vault"]);
    host.write(
        "/etc/qubes-rpc/qubesctl.Run",
        include_str!("../../policy/qubesctl.Run"),
    );
    host.write(
        "/etc/qubes/policy.d/90-qubesctl-rs.policy",
        include_str!("../../policy/90-qubesctl-rs.policy"),
    );
    host.run("ln -s qubesctl /usr/bin/qubesctl-rs").ok();
    host
}

fn ask(host: &Sandbox, argument: &str) -> (i32, String) {
    let run = host.in_qube(
        "work",
        &format!("qrexec-client-vm dom0 'qubesctl.Run+{argument}'"),
    );
    (run.code, run.stdout)
}

#[test]
fn only_what_is_granted_runs() {
    let host = host_with_service();
    assert_eq!(ask(&host, "plan+vault"), (126, String::new()));
    let grants = ["plan+vault", "highstate+vault", "update+debian-12"]
        .map(|grant| format!("qubesctl.Run +{grant} work @adminvm allow\n"));
    host.write("/etc/qubes/policy.d/30-user.policy", grants.concat());
    assert_eq!(ask(&host, "highstate+personal").0, 126);
    assert_eq!(ask(&host, "plan+vault"), (3, "drift\n".into()));
    assert_eq!(ask(&host, "highstate+vault"), (0, "ok\n".into()));
    assert_eq!(ask(&host, "plan+vault"), (0, "ok\n".into()));

    host.apt_repository("debian-12", &[Package::new("tool", "1")]);
    host.in_qube("debian-12", "apt-get update && apt-get install -y tool")
        .ok();
    host.apt_repository("debian-12", &[Package::new("tool", "2")]);
    assert_eq!(ask(&host, "update+debian-12"), (0, "ok\n".into()));
    assert_eq!(
        host.in_qube("debian-12", "cat /usr/share/tool/version")
            .ok(),
        "2\n"
    );
}

#[test]
fn even_a_wide_grant_takes_only_an_action_and_one_qube() {
    let host = host_with_service();
    host.write(
        "/etc/qubes/policy.d/30-user.policy",
        "qubesctl.Run * work @adminvm allow\n",
    );
    for argument in [
        "",
        "cmd.run+vault",
        "highstate+dom0",
        "highstate+--all",
        "highstate+vault+work",
        "highstate+",
    ] {
        assert_eq!(ask(&host, argument), (64, String::new()), "{argument}");
    }
    assert_eq!(ask(&host, "highstate+nosuch"), (2, "failed\n".into()));
    host.run("qvm-features vault prohibit-start yes").ok();
    assert_eq!(ask(&host, "plan+vault"), (1, "failed\n".into()));
}
