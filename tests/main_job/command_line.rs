//! Flags, layouts and exit codes, as the original has them.

use crate::host_greeting;

#[test]
fn exit_codes() {
    let host = host_greeting(&["vault"]);
    host.write("/srv/salt/bad.sls", "bad: test.fail_without_changes\n");
    let cases = [
        ("test.ping", 0),
        ("test.false", 0),
        ("-- test.ping", 0),
        ("test.ping --out=json -l quiet", 0),
        ("--skip-dom0", 0),
        ("--skip-top --targ vault --skip-d pillar.items", 0),
        ("--ta=vault --skip-d pillar.items", 0),
        ("", 1),
        ("state.sls bad", 1),
        ("--dom0-only state.sls bad", 2),
        ("--dom0-only state.sls missing", 1),
        ("--dom0-only --id=work state.highstate saltenv=user", 2),
        ("a.b", 1),
        ("explain", 2),
        ("generate", 2),
        ("--dom0-only a.b", 255),
        ("--dom0-only test.echo", 1),
        ("-- --out=json test.ping", 1),
        ("test.ping --no-such-option", 1),
        ("--no-such-option test.ping", 2),
        ("--t test.ping", 2),
        ("--s test.ping", 2),
        ("--a test.ping", 2),
        ("--all --targets vault test.ping", 2),
        ("--max-concurrency many test.ping", 2),
        ("test.ping --dom0-only", 2),
        ("--dom0-only --targets vault test.ping", 2),
        ("--skip-dom0 --targets vault state.sls bad", 20),
        ("--skip-dom0 --targets vault a.b", 20),
    ];
    let script: String = cases
        .iter()
        .map(|(words, _)| format!("qubesctl {words} &>/dev/null; echo \"{words} $?\"\n"))
        .collect();
    let expected: String = cases
        .iter()
        .map(|(words, code)| format!("{words} {code}\n"))
        .collect();
    assert_eq!(host.run(&script).ok(), expected);
}

#[test]
fn an_unknown_command_gets_a_hint() {
    let host = host_greeting(&[]);
    for (word, hint) in [
        ("chek", "Did you mean 'check'?"),
        ("state.highstat", "Did you mean 'state.highstate'?"),
        ("help", "`qubesctl --help` lists the commands."),
    ] {
        let run = host.run(&format!("qubesctl {word}"));
        let expected = format!("'{word}' is not available.\n{hint}\n");
        assert!(run.code == 1 && run.stderr.starts_with(&expected), "{run}");
    }
}

#[test]
fn layouts() {
    let host = host_greeting(&["vault"]);
    assert_eq!(
        host.run("qubesctl --targets vault test.ping").ok(),
        "local:\n    True\nvault: OK\n"
    );
    assert_eq!(
        host.run("qubesctl test.ping --targets vault --skip-dom0 --show-output")
            .ok(),
        "vault:\n      True\n"
    );
    assert_eq!(
        host.run("salt-call --local test.ping --out json").ok(),
        "{\n    \"local\": true\n}\n"
    );
    assert_eq!(
        host.run("qubesctl --skip-dom0 --targets work state.apply test=True")
            .ok(),
        "work: SKIP (nothing to do)\n"
    );

    let log = host.read("/var/log/qubes/mgmt-vault.log");
    let messages: Vec<_> = log
        .lines()
        .take(4)
        .map(|line| &line["2026-01-01 00:00:00,000 ".len()..])
        .collect();
    assert_eq!(
        messages,
        [
            "calling 'test.ping'...",
            "output: vault:",
            "output:     True",
            "exit code: 0"
        ]
    );
}

#[test]
fn colour_is_asked_for() {
    let host = host_greeting(&[]);
    let ping = "--show-output --targets vault test.ping";
    assert!(!host.run(&format!("qubesctl {ping}")).ok().contains('\x1b'));
    assert!(
        host.run(&format!("qubesctl --skip-dom0 --force-color {ping}"))
            .ok()
            .contains("\x1b[0;")
    );
}

#[test]
fn dom0_failure_touches_no_qube() {
    let host = host_greeting(&["*"]);
    host.write("/srv/salt/hello.sls", "bad: test.fail_without_changes\n");
    let run = host.run("qubesctl --all state.highstate");
    assert_eq!(
        (run.code, run.stderr.lines().nth_back(1)),
        (1, Some("DOM0 configuration failed, not continuing"))
    );
    assert!(
        !run.calls
            .iter()
            .any(|call| call.starts_with("admin.vm.Start"))
    );
}

#[test]
fn dom0_with_no_top_entry_is_skipped_only_when_qubes_are_chosen() {
    let host = host_greeting(&["vault"]);
    host.run("rm /srv/salt/_tops/base/topd.top").ok();
    assert_eq!(
        host.run("qubesctl --targets vault state.highstate").ok(),
        "dom0: SKIP (nothing to do)\nvault: OK\n"
    );
    let alone = host.run("qubesctl state.highstate");
    assert!(
        alone.code == 1
            && alone
                .stdout
                .contains("No Top file or master_tops data matches found"),
        "{alone}"
    );
}

#[test]
fn a_top_that_asks_the_qube_boots_it() {
    let host = host_greeting(&["G@kernel:Linux and vault", "G@kernel:Hurd"]);
    let run =
        host.run("qubesctl --skip-dom0 --max-concurrency 1 --targets vault,work state.highstate");
    assert_eq!(
        run.stdout, "vault: OK\nwork: SKIP (nothing to do)\n",
        "{run}"
    );
    assert!(
        run.calls
            .iter()
            .any(|call| call.starts_with("admin.vm.Start+ work")),
        "{:?}",
        run.calls
    );
}

#[test]
fn pillar_from_the_command_line_and_templates_reach_a_qube() {
    let host = host_greeting(&["vault"]);
    host.write(
        "/srv/salt/hello.sls",
        "/home/hello:\n  file.managed:\n    - source: salt://hello.j2\n    - template: jinja\n",
    );
    host.write("/srv/salt/hello.j2", "{% from 'map.jinja' import where %}{{ pillar.word }} {{ pillar.qubes.template }} {{ where }}\n");
    host.write(
        "/srv/salt/map.jinja",
        "{% set where = salt['cmd.run']('hostname') %}",
    );
    for (route, word) in [("", "relayed"), ("--direct", "direct")] {
        let run = host.run(&format!(
            "qubesctl --skip-dom0 {route} --targets vault state.apply pillar='{{word: {word}}}'"
        ));
        assert_eq!(
            run.calls.iter().any(|call| call.contains("Create.DispVM")),
            route.is_empty(),
            "{run}"
        );
        run.ok();
        assert_eq!(
            host.in_qube("vault", "cat /home/hello").ok(),
            format!("{word} debian-12 vault\n")
        );
    }
}

#[test]
fn a_large_file_arrives_whole_and_only_once() {
    let host = host_greeting(&["vault"]);
    host.set_faults("qubes: {vault: {record: true}}");
    host.write(
        "/srv/salt/hello.sls",
        "/home/big:\n  file.managed:\n    - source: salt://big\n",
    );
    let sum = host
        .run("head -c 5242880 /dev/urandom | tee /srv/salt/big | sha1sum")
        .ok();
    let sent = || {
        host.run("qubesctl --skip-dom0 --targets vault state.apply")
            .ok();
        host.sent_to("vault").len()
    };
    let (first, second) = (sent(), sent());
    assert!(first > second + 5_000_000, "{first} bytes, then {second}");
    assert_eq!(host.in_qube("vault", "sha1sum </home/big").ok(), sum);
}

#[test]
fn a_conflict_with_dom0_only_names_the_flag_that_was_given() {
    let run = host_greeting(&[]).run("qubesctl --dom0-only plan --show-output");
    let flags = Vec::from_iter(
        run.stderr
            .lines()
            .next()
            .unwrap()
            .split('\'')
            .filter(|it| it.starts_with("--")),
    );
    assert_eq!(
        (run.code, flags),
        (2, vec!["--dom0-only", "--show-output"]),
        "{run}"
    );
    assert!(!run.stderr.contains("--skip-dom0"), "{run}");
}
