//! What only looks writes nothing, and there is one answer to whether a run is dry.

use crate::{assert_says, give_pillar, host_with, results};

const MAKES_A_FILE: &str = "/root/made:\n  file.managed:\n    - contents: x\n";

#[test]
fn a_function_that_pillar_calls_is_held() {
    let host = host_with("*", "a: test.nop");
    give_pillar(
        &host,
        "{% do salt['qvm.tags']('vault', 'add', 'x') %}dry: {{ opts.test }}",
    );
    for command in [
        "state.highstate test=True",
        "--skip-dom0 --targets vault state.highstate test=True",
        "--dom0-only plan",
        "--skip-dom0 --targets vault plan",
        "check",
        "explain vault",
        "state.show_highstate",
        "state.highstate pillar='{test: true}'",
    ] {
        let run = host.run(&format!("qubesctl {command}; qvm-tags vault | grep -x x"));
        assert_eq!(run.code, 1, "{command}: {run}");
        assert_says(&run, "qvm.tags was held back");
    }
    // Nothing but the tag tells a real run that its pillar was first tried without writes.
    let real = host.run("qubesctl --dom0-only pillar.get dry; qvm-tags vault | grep -x x");
    assert_eq!(real.ok(), "local:\n    False\nx\n");
}

#[test]
fn a_pillar_that_asks_for_a_dry_run_writes_nothing_itself() {
    let host = host_with("*", MAKES_A_FILE);
    give_pillar(
        &host,
        "{% do salt['qvm.tags']('vault', 'add', 'x') %}test: True",
    );
    let run = host.run("qubesctl --targets vault --events /root/events state.highstate");
    assert_says(&run, "qvm.tags was held back");
    assert_eq!(
        host.read("/root/events")
            .matches(r#""dry_run":true"#)
            .count(),
        2
    );
    host.run("! qvm-tags vault | grep -x x && ! test -e /root/made")
        .ok();
}

#[test]
fn a_function_that_an_sls_calls_is_held() {
    let host = host_with(
        "dom0",
        "{% do salt['file.remove']('/root/kept') %}a: test.nop",
    );
    host.write("/root/kept", "");
    for command in [
        "state.highstate test=True",
        "--dom0-only plan",
        "check",
        "state.show_sls case",
    ] {
        let run = host.run(&format!("qubesctl {command}; test -e /root/kept"));
        assert_eq!(run.code, 0, "{command}: {run}");
        assert_says(&run, "file.remove was held back");
    }
    host.run("qubesctl explain dom0 case && test -e /root/kept")
        .ok();
    host.run("qubesctl state.highstate && ! test -e /root/kept")
        .ok();
}

#[test]
fn a_template_cannot_leave_a_dry_run() {
    let call = "salt['state.single']('file.managed', '/root/made', contents='x', test=False)";
    let host = host_with("dom0", &format!("{{% do {call} %}}a: test.nop"));
    host.run("qubesctl state.highstate test=True && ! test -e /root/made")
        .ok();
    host.run("qubesctl state.highstate && test -e /root/made")
        .ok();
}

#[test]
fn a_preview_for_prereq_holds_what_its_template_calls() {
    let host = host_with(
        "dom0",
        "stop: {test.fail_without_changes: [prereq: [file: /root/made]]}\n\
         /root/made: {file.managed: [source: salt://text, template: jinja]}",
    );
    host.write(
        "/srv/salt/text",
        "{% do salt['file.remove']('/root/kept') %}",
    );
    host.write("/root/kept", "");
    host.run("! qubesctl state.highstate && test -e /root/kept")
        .ok();
}

#[test]
fn every_way_to_ask_for_a_dry_run_is_reported_as_one() {
    let host = host_with("dom0", MAKES_A_FILE);
    let is_dry = |words: &str| {
        let run = host.run(&format!(
            "qubesctl --events /root/events state.apply {words}"
        ));
        assert!(!run.stderr.contains("no dry run"), "{run}");
        assert!(
            host.read("/root/events").contains(r#""dry_run":true"#),
            "{words}"
        );
        assert!(results(&host, &format!("state.apply {words}"))["/root/made"]["result"].is_null());
    };
    for words in [
        "test=True",
        "Test=True",
        "TEST=yes",
        "test=flase",
        "pillar='{\"test\": true}'",
    ] {
        is_dry(words);
    }
    host.write("/etc/salt/minion.d/test.conf", "test: True");
    is_dry("");
    host.run("! test -e /root/made && qubesctl state.apply test=False && test -e /root/made")
        .ok();
}

#[test]
fn what_was_meant_as_a_dry_run_is_a_usage_error() {
    let host = host_with("*", MAKES_A_FILE);
    for words in [
        "state.highstate tset=True",
        "--skip-dom0 --targets vault state.apply dry_run=True",
        "state.sls case dry-run=True",
        "state.apply whatif=True",
        "state.single file.managed /root/made tests=True",
        "cmd.run 'touch /root/made' test=True",
        "cmd.run 'touch /root/made' dryrun=True",
    ] {
        let run = host.run(&format!("qubesctl {words}"));
        assert_eq!((run.code, &run.calls[..]), (2, &[][..]), "{words}: {run}");
    }
    assert_says(
        &host.run("qubesctl state.apply pilar='{}'"),
        "did you mean pillar=?",
    );
    host.run("! test -e /root/made").ok();
}
