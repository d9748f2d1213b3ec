//! `salt.state`, `salt.function` and `state.orchestrate` in dom0.

use crate::{RUNNING, assert_has, called, events, host_with};

const MARK: &str =
    "/home/mark: {file.managed: [contents: \"{{ grains.id }} {{ pillar.get('word') }}\"]}";
const BAD: &str =
    "bad: {test.configurable_test_state: [result: False, changes: False, comment: qube-said-this]}";

#[test]
fn a_step_reaches_its_target_and_dom0_can_follow_it() {
    let recipe = "
new: {qvm.vm: [present: [template: debian-12, label: red], prefs: [netvm: none], tags: [add: [mine]]]}
inside: {salt.state: [tgt: 'I@qubes:tags:mine or vault', tgt_type: compound, sls: mark, pillar: {word: hi}, batch: 50%]}
echo ran >>/root/after: {cmd.run: [onchanges: [salt: inside]]}";
    let host = host_with("", &[("recipe", recipe), ("mark", MARK)]);

    let run = host.run("qubesctl state.orchestrate recipe test=True && ! qvm-check -q new");
    assert_has(&run, &["Updating new, vault.", "Result: None"]);
    assert_eq!(called(&run, "admin.vm.Start"), ["vault"]);
    run.ok();

    let run = host.run(&format!(
        "qubesctl state.orchestrate recipe --events /root/events && qubesctl state.orchestrate recipe
         {RUNNING}; test ! -e /home/mark && cat /root/after && qvm-run -p -u root new 'cat /home/mark'"
    ));
    assert_has(
        &run,
        &[
            "Updating new, vault.",
            "No changes made to new, vault.",
            "running:\nran\nnew hi\n",
        ],
    );
    assert!(
        run.calls
            .iter()
            .any(|call| call.starts_with("admin.vm.Start") && call.contains("disp-mgmt"))
    );
    let events = events(&host);
    let story = events
        .iter()
        .filter_map(|event| match event["event"].as_str()? {
            "step" => Some(event["qubes"].to_string()),
            "verdict" => Some(format!("{} {}", event["qube"], event["step"])),
            "phase" if event["phase"] == "boot" => Some("boot".to_owned()),
            _ => None,
        });
    let expected = r#"["new","vault"], boot, "new" "inside", boot, "vault" "inside", "dom0" null"#;
    assert_eq!(Vec::from_iter(story).join(", "), expected);
}

#[test]
fn a_failed_step_fails_what_requires_it_unless_that_is_allowed() {
    let recipe = "
fails: {salt.state: [tgt: debian-12, sls: bad]}
needs: {test.succeed_with_changes: [require: [salt: fails]]}
rescue: {test.succeed_with_changes: [onfail: [salt: fails]]}
on-it: {salt.state: [tgt: vault, sls: mark]}
nobody: {salt.state: [tgt: 'nosuch*', sls: mark]}
ping: {salt.function: [name: cmd.run, tgt: [vault], arg: ['exit 3']]}";
    let allowed = "
one: {salt.state: [tgt: 'vault,nosuch', tgt_type: list, sls: bad, allow_fail: 1, fail_minions: nosuch]}
two: {salt.function: [name: file.touch, tgt: vault, kwarg: {name: /home/touched}]}";
    let host = host_with(
        "",
        &[
            ("recipe", recipe),
            ("allowed", allowed),
            ("touch", allowed.lines().last().unwrap()),
            ("bad", BAD),
            ("mark", MARK),
        ],
    );
    let run = host.run("qubesctl --dom0-only --out json state.orchestrate recipe");
    assert_eq!(run.code, 2, "{run}");
    assert!(
        !run.stdout.contains("qube-said-this") && run.stderr.contains("qube-said-this"),
        "{run}"
    );
    let results: serde_json::Value = serde_json::from_str(&run.stdout).unwrap();
    let results = results["local"].as_object().unwrap().values();
    let results = results.map(|it| format!("{} {}", it["result"], it["comment"].as_str().unwrap()));
    let expected = [
        "false Run failed on minions: debian-12\ndebian-12: details in /var/log/qubes/mgmt-debian-12.log",
        "false One or more requisite failed",
        "true Success!",
        "false Run failed on minions: vault\nvault: held back, since debian-12 failed",
        "false No minions returned",
        "false Running function cmd.run failed on minions: vault",
    ];
    assert_eq!(results.len(), expected.len());
    for (result, expected) in results.zip(expected) {
        assert!(result.starts_with(expected), "{result}");
    }
    host.run(
        "is_touched() { qvm-run -p -u root vault 'test -e /home/touched'; }
         qubesctl state.sls touch test=True | grep -q 'Result: None' && ! is_touched &&
         qubesctl state.sls allowed && is_touched && qubesctl state.sls touch | grep -q 'Result: True'",
    )
    .ok();
}

#[test]
fn only_its_name_or_a_bare_star_means_dom0_and_a_qube_reaches_no_other() {
    let host = host_with(
        "",
        &[
            ("mark", MARK),
            ("star", "step: {salt.state: [tgt: '*', sls: mark]}"),
            ("pattern", "step: {salt.state: [tgt: 'd?m0', sls: mark]}"),
            ("to-work", "step: {salt.state: [tgt: work, sls: mark]}"),
        ],
    );
    let run = host.run("! qubesctl state.sls pattern && test ! -e /home/mark && qubesctl state.sls star && cat /home/mark");
    assert!(called(&run, "admin.vm.Start").is_empty());
    assert!(run.ok().ends_with("dom0 None\n"));

    let run = host.run("qubesctl --exclude work state.sls to-work");
    assert_has(&run, &["work: --exclude names it"]);
    assert!(called(&run, "admin.vm.Start").is_empty());

    let run = host.run("qubesctl --skip-dom0 --targets vault state.sls to-work; qubesctl --skip-dom0 --targets vault state.sls star");
    assert_has(&run, &["'tgt: work' is not vault", "vault: OK"]);
}

#[test]
fn a_step_gets_its_template_first_and_no_highstate_runs_twice() {
    let files = [
        (
            "recipe",
            "inside: {salt.state: [tgt: vault, highstate: True]}",
        ),
        ("template", "/etc/built: {file.managed: [contents: good]}"),
        ("app", "/home/copy: {file.managed: [source: /etc/built]}"),
    ];
    let host = host_with(
        "dom0: [recipe], debian-12: [template], vault: [app]",
        &files,
    );
    let run = host.run("qubesctl apply");
    assert_eq!(called(&run, "admin.vm.Start"), ["debian-12", "vault"]);
    run.ok();
}
