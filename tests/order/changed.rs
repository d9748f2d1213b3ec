//! `--changed` boots only the qubes whose run could come out differently.

use crate::{Sandbox, called, furnish};

const HOST: &str = "qubes:
  tpl: {class: TemplateVM}
  one: {template: tpl, properties: {netvm: null}}
  two: {template: tpl, properties: {netvm: null}}";
const TOP: &str = "tpl: [base], one: [one], two: [two]";
const FILES: [(&str, &str); 3] = [
    (
        "base",
        "/etc/base: {file.managed: [source: salt://base.txt]}",
    ),
    (
        "one",
        "
/home/word: {file.managed: [contents: \"{{ pillar.get('word') }}\"]}
/home/first: {file.managed: [source: [salt://maybe.txt, salt://one.txt]]}
date >/home/once: {cmd.run: [creates: /home/once]}",
    ),
    (
        "two",
        "
/home/copies: {file.recurse: [source: salt://copies, clean: True]}
/home/from-base: {file.managed: [source: /etc/base]}",
    ),
];

fn settled_host() -> Sandbox {
    let host = Sandbox::with_host(HOST);
    furnish(&host, TOP, &FILES);
    for file in ["base.txt", "one.txt", "copies/a"] {
        host.write(&format!("/srv/salt/{file}"), "first\n");
    }
    host.write("/srv/pillar/_tops/base/p.top", "base: {one: [word]}");
    host.write("/srv/pillar/word.sls", "word: first");
    host.run("qubesctl apply").ok();
    host
}

/// The qubes that `--changed` looks at after `script`.
fn looked_at(host: &Sandbox, script: &str, command: &str) -> String {
    let run = host.run(&format!(
        "{script}\nqubesctl --changed {command} --events /root/events"
    ));
    assert!(matches!(run.code, 0 | 3), "{run}");
    let events = crate::events(host);
    let booted = events.iter().filter(|it| it["phase"] == "boot");
    let mut qubes = Vec::from_iter(booted.map(|it| it["qube"].as_str().unwrap()));
    qubes.sort_unstable();
    qubes.join(" ")
}

#[test]
fn only_the_qubes_that_a_change_concerns_are_booted() {
    let host = settled_host();
    let run = host.run("qubesctl apply --changed && qubesctl plan --changed && qubesctl --changed --all state.highstate");
    assert!(
        called(&run, "admin.vm.Start").is_empty() && called(&run, "admin.vm.Create").is_empty()
    );
    assert!(
        run.ok()
            .contains("one: SKIP (unchanged since its last run)\n")
    );

    let another_entry = "echo 'base: {nosuch: [one]}' >/srv/salt/_tops/base/z.top; echo '#' >>/srv/salt/_tops/base/test.top";
    for (script, expected) in [
        ("touch /srv/salt/*.*; echo x >/srv/salt/unused.sls", ""),
        (another_entry, ""),
        ("echo second >/srv/salt/one.txt", "one"),
        ("echo third >/srv/salt/maybe.txt", "one"),
        ("echo 'word: second' >/srv/pillar/word.sls", "one"),
        ("echo b >/srv/salt/copies/b", "two"),
        (
            "echo 'a: test.nop' >/srv/salt/more.sls; echo 'base: {two: [more]}' >/srv/salt/_tops/base/z.top",
            "two",
        ),
        ("qvm-prefs one memory 500", "one"),
        ("qvm-run -p one true; qvm-shutdown --wait one", "one"),
        ("echo second >/srv/salt/base.txt", "one tpl two"),
        ("qvm-volume config two:private revisions_to_keep 0", "two"),
        ("", "two"),
    ] {
        assert_eq!(
            looked_at(&host, script, "apply"),
            expected,
            "after {script}"
        );
    }
    assert_eq!(
        looked_at(&host, "qvm-start one", "--targets one apply"),
        "one"
    );
    assert_eq!(looked_at(&host, "", "--targets tpl apply base"), "tpl");
}

#[test]
fn what_goes_by_the_outside_or_the_clock_is_always_looked_at() {
    let host = Sandbox::new();
    let cases = [
        ("echo: cmd.run", "vault"),
        ("echo: {cmd.run: [unless: 'false']}", "vault"),
        (
            "echo: {cmd.run: [unless: 'test $(date +%Y) -gt 1']}",
            "vault",
        ),
        ("a{{ None | strftime('%Y') }}: test.nop", "vault"),
        ("a{{ salt['cmd.run']('echo') }}: test.nop", "vault"),
        ("a: {module.run: [test.ping: []]}", "vault"),
        ("a: test.fail_without_changes", "vault"),
        ("echo: {cmd.run: [unless: 'true']}", ""),
        (
            "/home/a: file.managed\necho: {cmd.run: [onchanges: [file: /home/a]]}",
            "",
        ),
    ];
    for (text, expected) in cases {
        furnish(&host, "", &[("case", text)]);
        let command = "qubesctl --skip-dom0 --targets vault --direct state.apply case";
        let run = host.run(&format!("{command}; {command} --changed"));
        assert_eq!(
            called(&run, "admin.vm.Start")[1..].join(" "),
            expected,
            "{text}\n{run}"
        );
    }
}

/// A full run after `--changed` finds nothing to change, so both leave the same machine.
#[test]
fn after_random_edits_boots_and_reverts_it_leaves_what_a_full_run_would() {
    let seeds = std::env::var("CHANGED_SEEDS").map_or(2, |count| count.parse().unwrap());
    for seed in 0..seeds {
        let (host, mut random) = (settled_host(), fastrand::Rng::with_seed(seed));
        for round in 0..4 {
            let mut script = String::new();
            for _ in 0..random.usize(1..3) {
                script += &random_event(&mut random, &format!("{seed}-{round}"));
                script += "\n";
            }
            let run = host.run(&format!(
                "{script}qubesctl apply --changed --direct && qubesctl apply --direct --events /root/events"
            ));
            assert_eq!(run.code, 0, "seed {seed}: {script}{run}");
            let events = crate::events(&host);
            let mut verdicts = events.iter().filter(|it| it["event"] == "verdict");
            assert!(
                verdicts.all(|it| it["changed"] == 0),
                "seed {seed}: {script}{run}"
            );
        }
    }
}

fn random_event(random: &mut fastrand::Rng, word: &str) -> String {
    let (qube, volume, path) = random
        .choice([
            ("tpl", "root", "/etc/base"),
            ("one", "private", "/home/word"),
            ("two", "private", "/home/copies/a"),
        ])
        .unwrap();
    let damage =
        format!("qvm-run -p -u root {qube} 'echo {word} >{path}'; qvm-shutdown --wait {qube}");
    let file = random
        .choice(["base.txt", "one.txt", "maybe.txt", "copies/a", "copies/b"])
        .unwrap();
    match random.usize(..7) {
        0 | 1 => format!("echo {word} >/srv/salt/{file}"),
        2 => "rm -f /srv/salt/maybe.txt /srv/salt/copies/b".to_owned(),
        3 => format!("echo 'word: w{word}' >/srv/pillar/word.sls"),
        4 => format!(
            "echo 'base: {{two: [{}]}}' >/srv/salt/_tops/base/z.top",
            random.choice(["one", "two"]).unwrap()
        ),
        5 => damage,
        // The revision before the last run has the damage.
        _ => format!(
            "{damage}; qubesctl apply --changed --direct; qvm-volume revert {qube}:{volume}"
        ),
    }
}
