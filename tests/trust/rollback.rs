//! `--rollback`: a half-configured template never reaches its app qubes.

use crate::host_with;

const HALF: &str = "touch /etc/half /home/half: cmd.run\nthen: test.fail_without_changes\n";
const TEMPLATE: &str = "qubesctl --skip-dom0 --targets debian-12 state.highstate";

#[test]
fn a_failed_run_is_undone_and_a_good_one_is_kept() {
    let host = host_with("touch /etc/good: cmd.run\n");
    host.run(&format!("{TEMPLATE} --rollback")).ok();
    host.write("/srv/salt/all.sls", HALF);
    let run = host.run(&format!("{TEMPLATE} --rollback"));
    assert!(
        run.code == 20 && run.stderr.contains("debian-12: the root volume is back"),
        "{run}"
    );
    assert_eq!(
        host.in_qube("vault", "ls /etc/good /etc/half").stdout,
        "/etc/good\n"
    );

    assert_eq!(host.run(TEMPLATE).code, 20);
    host.in_qube("vault", "test -e /etc/half").ok();
}

#[test]
fn only_a_template_that_we_started_is_rolled_back() {
    let run = host_with(HALF).run("qvm-start debian-12; qubesctl --skip-dom0 --rollback --targets debian-12,vault state.highstate");
    assert_eq!(run.code, 20, "{run}");
    let notes: Vec<_> = run.stderr.lines().collect();
    assert_eq!(
        notes,
        ["debian-12: it is already running, so --rollback cannot undo this run"]
    );
    assert!(
        !run.calls.iter().any(|call| call.contains("Revert")),
        "{:?}",
        run.calls
    );
}

#[test]
fn without_revisions_nothing_is_tried() {
    let run = host_with(HALF).run(&format!(
        "qvm-volume config debian-12:root revisions_to_keep 0; {TEMPLATE} --rollback"
    ));
    assert!(
        run.code == 1 && run.stdout.contains("--rollback needs a revision"),
        "{run}"
    );
    assert!(
        !run.calls
            .iter()
            .any(|call| call.starts_with("admin.vm.Start")),
        "{:?}",
        run.calls
    );
}

#[test]
fn a_refused_rollback_is_reported() {
    let host = host_with(HALF);
    host.set_faults("calls: [{method: admin.vm.volume.Revert, fault: error}]");
    let run = host.run(&format!("{TEMPLATE} --rollback"));
    assert!(
        run.code == 20
            && run
                .stdout
                .contains("  rollback: the root volume was left as it is"),
        "{run}"
    );
}

#[test]
fn a_failed_dry_run_reverts_nothing() {
    let run = host_with(HALF).run(&format!("{TEMPLATE} --rollback test=True"));
    let is_revert = |call: &String| call.contains("Revert");
    assert!(run.code == 20 && !run.calls.iter().any(is_revert), "{run}");
}
