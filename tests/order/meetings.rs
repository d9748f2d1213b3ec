//! Where steps meet moves, tolerated failures and dry runs that the command line did not ask for.

use crate::{assert_has, host_with};

const MOVE: &str = "tpl-new: {qvm.clone: [source: debian-12]}\n\
                    vault: {qvm.prefs: [template: tpl-new]}\n";
const FINE: (&str, &str) = ("fine", "/home/made: {file.managed: [contents: x]}");
const BAD: (&str, &str) = ("bad", "bad: test.fail_without_changes");

fn step(id: &str, target: &str, sls: &str) -> String {
    format!("{id}: {{salt.state: [tgt: {target}, sls: {sls}]}}\n")
}

#[test]
fn no_qube_moves_onto_a_template_that_a_step_fails_to_build() {
    let (fails, succeeds) = (step("a", "tpl-new", "bad"), step("b", "tpl-new", "fine"));
    let uses = step("c", "vault", "fine");
    for steps in [[&*fails, &succeeds, &uses], [&uses, &fails, ""]] {
        let host = host_with(
            "",
            &[("steps", &(MOVE.to_owned() + &steps.concat())), FINE, BAD],
        );
        let run =
            host.run("qubesctl apply steps --targets dom0; echo $? $(qvm-prefs vault template)");
        assert_has(&run, &["\n1 debian-12\n"]);
    }
}

#[test]
fn a_chosen_qube_fails_the_command_though_its_step_tolerates_that() {
    let tolerant = "a: {salt.state: [tgt: vault, highstate: True, allow_fail: 1]}";
    let host = host_with("dom0: [steps], vault: [bad]", &[("steps", tolerant), BAD]);
    let run = host.run("qubesctl --targets vault state.highstate");
    assert_has(&run, &["its highstate failed in the step 'a'"]);
    assert_eq!(run.code, 20, "{run}");
    assert_eq!(crate::called(&run, "admin.vm.Start"), ["vault"]);
}

#[test]
fn a_step_is_applied_or_fails_and_is_never_dry_unseen() {
    let host = host_with("", &[("steps", &step("a", "vault", "fine")), FINE]);
    host.write("/srv/pillar/_tops/base/p.top", "base: {vault: [dry]}");
    host.write("/srv/pillar/dry.sls", "test: True");
    let run = host.run("qubesctl state.apply steps");
    assert_has(&run, &["nothing was applied"]);
    assert_eq!(run.code, 1, "{run}");

    host.write("/etc/salt/minion.d/dry.conf", "test: True");
    host.run("qubesctl state.apply steps test=False").ok();
    assert_eq!(host.in_qube("vault", "cat /home/made").ok(), "x\n");
}

#[test]
fn a_qube_whose_pillar_asks_for_a_dry_run_is_not_restarted() {
    let writes = ("writes", "/etc/made: {file.managed: [contents: x]}");
    let host = host_with("debian-12: [writes], vault: [fine]", &[writes, FINE]);
    host.write("/srv/pillar/_tops/base/p.top", "base: {vault: [dry]}");
    host.write("/srv/pillar/dry.sls", "test: True");
    let run =
        host.run("qvm-start vault; qubesctl --skip-dom0 --targets debian-12,vault --restart apply");
    assert_has(&run, &["its pillar has `test: True`"]);
    assert_eq!(crate::called(&run, "admin.vm.Shutdown"), ["debian-12"]);
}
