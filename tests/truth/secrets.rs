//! Marked secrets, through successes and failures, reach no log, event, record or other qube.

use crate::{assert_says, holds, host_with};

const SLS: &str = r#"
{% set secret = pillar.db.password %}
/home/from-pillar: {file.managed: [contents_pillar: "db:password"]}
/home/pasted: {file.managed: [contents: "x={{ pillar.note }} y={{ pillar.get('given') }}"]}
/home/key: {file.managed: [contents_pillar: key]}
/home/own: {file.managed: [source: "salt://keys/{{ grains.id }}", mode: 600]}
echo {{ secret }}; echo {{ pillar.note }} >&2: cmd.run
stray: {test.nop: [{{ secret }}: 1]}
{% if pillar.get('fails') %}
fails: {cmd.run: [name: "echo {{ secret }} >&2; exit 1"]}
{% endif %}
"#;

fn pillar(round: u32) -> String {
    format!(
        "db: {{password: MARK-{round}-of-{{{{ grains.id }}}}}}\nnote: MARK-note-{round}\n\
         key: |\n  MARK-first-{round}\n  MARK-second-{round}\n"
    )
}

#[test]
fn no_log_event_or_record_holds_one() {
    let host = host_with("*", SLS);
    host.set_faults("qubes: {'*': {record: true}}");
    for (round, more) in [(1, ""), (2, ", fails: true")] {
        crate::give_pillar(&host, &pillar(round));
        for machine in ["dom0", "vault", "work"] {
            host.write(
                &format!("/srv/salt/keys/{machine}"),
                format!("MARK-file-{round}-of-{machine}\n"),
            );
        }
        let pillar = format!("pillar='{{given: MARK-given-{round}{more}}}'");
        for (name, flags) in [
            ("dom0", "--dom0-only"),
            ("qube", "--skip-dom0 --targets vault"),
        ] {
            for (kind, command) in [("dry", "state.apply test=True"), ("real", "state.apply")] {
                let events = format!("--events /root/events-{round}-{name}-{kind}");
                let run = host.run(&format!("qubesctl {flags} {events} {command} {pillar}"));
                assert_eq!(run.code == 0, round == 1 || kind == "dry", "{run}");
                assert!(name == "dom0" || !run.to_string().contains("MARK"), "{run}");
            }
        }
        let sent = host.sent_to("vault");
        assert!(holds(&sent, &format!("MARK-{round}-of-vault")));
        assert!(!holds(&sent, "-of-work") && !holds(&sent, "-of-dom0"));
    }
    let kept = "/var/log/qubes /var/lib/qubesctl /var/run/qubes/qubesctl /root/events-*";
    assert_eq!(host.run(&format!("grep -rs MARK {kept}")).stdout, "");
    let log = host.read("/var/log/qubes/mgmt-vault.log");
    assert!(
        log.contains("echo <pillar:db:password> >&2; exit 1"),
        "{log}"
    );
}

#[test]
fn no_error_quotes_one() {
    let host = host_with(
        "*",
        "a:\n  test.nop:\n    - x: {{ pillar.note }}\n   - y: [{{ pillar.key }}\n",
    );
    crate::give_pillar(&host, &pillar(1));
    let commands = [
        "state.apply",
        "--skip-dom0 --show-output --targets vault state.apply",
        "check",
        "--dom0-only plan",
    ];
    let assert_hidden = |place: &str| {
        for command in commands {
            let run = host.run(&format!("qubesctl {command} --events /root/events"));
            assert_says(&run, place);
            assert!(
                !(run.to_string() + &host.read("/root/events")).contains("MARK"),
                "{run}"
            );
        }
    };
    assert_hidden("/srv/salt/case.sls:4");
    host.write("/srv/salt/case.sls", "{{ {}[pillar.note] }}");
    assert_hidden("/srv/salt/case.sls:1");
    // A pillar that does not parse cannot say which of its words are values.
    crate::give_pillar(&host, "a: MARK-a\nb:\n  - MARK-b\n c: MARK-c\nd: MARK-d\n");
    assert_hidden("/srv/pillar/case.sls:4");
    crate::give_pillar(&host, "a: MARK-a\n{% set b = 'MARK-b' ~ nosuch %}\n");
    assert_hidden("/srv/pillar/case.sls:2");
    assert_eq!(
        host.run("grep -rs MARK /var/log/qubes /var/lib/qubesctl")
            .stdout,
        ""
    );
}

#[test]
fn nor_a_short_one_a_name_or_what_a_template_made_of_one() {
    const MADE: [(&str, &str); 12] = [
        ("pillar.code", "q7z"),
        ("pillar.user", "quincy"),
        ("pillar.port", "47113"),
        ("pillar.note | base64_encode", "aHVzaCBodXNo"),
        ("('me:' ~ pillar.code) | base64_encode", "bWU6cTd6"),
        ("pillar.note.encode().hex()", "687573682068757368"),
        ("pillar.note | urlencode", "hush%20hush"),
        ("{'a': pillar.note} | urlencode", "hush+hush"),
        ("pillar.user | upper | reverse", "YCNIUQ"),
        ("pillar.user[1:]", "uincy"),
        (
            "salt['hashutil.md5_digest'](pillar.abc)",
            "900150983cd24fb0d6963f7d28e17f72",
        ),
        (
            "salt['cmd.shell']('echo ' ~ pillar.note ~ ' | tr h j')",
            "jusj jusj",
        ),
    ];
    let words = MADE.map(|(how, _)| format!("{{{{ {how} }}}}")).join(" ");
    let host = host_with(
        "*",
        &format!(
            "{{% set words %}}{words}{{% endset %}}
'echo {{{{ words }}}} >&2; exit 1': cmd.run
'echo {{{{ words }}}}': cmd.run
printf un%s 7known: cmd.run
/home/open: {{file.append: [text: line-for-all]}}
/root/closed: {{file.append: [text: line-for-root]}}
"
        ),
    );
    crate::give_pillar(
        &host,
        "{code: q7z, user: quincy, port: 47113, note: hush hush, abc: abc, n: 1}",
    );
    let run = host.run(
        "qubesctl --dom0-only --events /root/events-dom0 state.apply >/dev/null
         qvm-run -p -u root vault 'chmod 700 /root'
         qubesctl --skip-dom0 --targets vault cmd.run 'printf un%s 7known'
         qubesctl --skip-dom0 --targets vault --show-output --events /root/events-qube state.apply",
    );
    let kept = host
        .run("cat /var/log/qubes/mgmt-* /var/lib/qubesctl/history/* /root/events-*")
        .ok();
    let hidden = MADE.map(|(_, made)| made).into_iter();
    for text in hidden.chain(["un7known", "+line-for-root"]) {
        assert!(run.stdout.contains(text), "no {text} in {run}");
        assert!(!kept.contains(text), "{text} in {kept}");
    }
    for text in [
        "1 of 5 states failed; the first is 'echo <pillar:code> <pillar:user> <pillar:port> <pillar:note, changed>",
        "it exited with 1",
        "Failed:    1",
        "+line-for-all",
    ] {
        assert!(kept.contains(text), "no {text} in {kept}");
    }
}

#[test]
fn a_command_line_does_not_show_what_only_the_shell_needs() {
    let host = host_with(
        "dom0",
        "a: {cmd.run: [name: ': MARK; cat /proc/$$/cmdline; env; nosuch', shell: /bin/sh]}",
    );
    let changes = &crate::results(&host, "state.apply")["a"]["changes"];
    let printed = changes["stdout"].as_str().unwrap();
    assert!(
        printed.starts_with("/bin/sh\0-c\0") && !printed.contains("MARK"),
        "{printed}"
    );
    assert_eq!(changes["stderr"], "/bin/sh: 1: nosuch: not found");
}

#[test]
fn nor_the_journal_nor_a_value_that_one_replaces() {
    let host = host_with(
        "vault",
        "a: {ini.options_present: [name: /home/a, sections: {s: {k: {{ pillar.code }} }}]}",
    );
    crate::give_pillar(&host, "code: q7z");
    let printed = host.run(
        "touch /root/journal; export JOURNAL_STREAM=$(stat -c %d:%i /root/journal)
         qubesctl --dom0-only --out txt pillar.get code | cat
         qubesctl --dom0-only --out txt pillar.get code >>/root/journal; cat /root/journal
         qvm-run -p -u root vault 'printf \"[s]\\nk = former\\n\" >/home/a'
         qubesctl --skip-dom0 --targets vault state.apply",
    );
    assert_eq!(
        printed.ok(),
        "local: q7z\nlocal: <pillar:code>\nvault: OK\n"
    );
    let log = host.read("/var/log/qubes/mgmt-vault.log");
    assert!(
        log.contains("<pillar:code>") && !log.contains("former"),
        "{log}"
    );
}

#[test]
fn a_jobs_arguments_and_a_features_value_are_in_no_unit_or_record() {
    let host = host_with(
        "dom0",
        "job: {schedule.present: [function: test.echo, job_args: [MARK], hours: 1]}
vault: {qvm.features: [set: [vm-config.token: MARK]]}",
    );
    let printed = host.run(
        "qubesctl --dom0-only state.apply >/dev/null; cd /etc/systemd/system
         grep -rl MARK . /var/lib/qubesctl | xargs stat -c '%a %n'
         eval \"$(sed -n s/^ExecStart=//p qubesctl-schedule-job.service)\"
         qubesctl history last | grep -o 'vault feature.*'",
    );
    assert_eq!(
        printed.ok(),
        "600 ./qubesctl-schedule-job.json\nlocal:\n    MARK\nvault feature vm-config.token\n"
    );
}
