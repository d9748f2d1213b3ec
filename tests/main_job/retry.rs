//! `--retry-failed`

use crate::host_greeting;
use crate::sandbox::Sandbox;

const NOTHING: &str = "No qube failed in the last run.\n";

/// `check` fails in every machine, until `mend` is run.
fn failing_host() -> Sandbox {
    let host = host_greeting(&[]);
    host.write("/srv/salt/check.sls", "a: test.fail_without_changes\n");
    host.write("/srv/salt/fine.sls", "b: test.nop\n");
    host.write(
        "/usr/local/bin/mend",
        "#!/bin/sh\necho 'a: test.succeed_with_changes' >/srv/salt/check.sls\n",
    );
    host
}

#[test]
fn only_what_failed_is_run_and_the_command_is_printed() {
    let host = failing_host();
    assert_eq!(host.run("qubesctl --retry-failed").code, 1);
    host.write(
        "/srv/salt/check.sls",
        "test {{ grains.id }} != vault: cmd.run\n",
    );
    let failed = host.run("qubesctl --targets vault,personal -- state.sls check");
    assert_eq!(failed.code, 20, "{failed}");

    let preview = host.run("mend; qubesctl --retry-failed plan");
    assert!(
        preview.code == 3 && preview.stdout.starts_with("vault:"),
        "{preview}"
    );
    let retry = host.run("qubesctl --retry-failed test=True >&2; qubesctl --retry-failed");
    let command = "\n  qubesctl --skip-dom0 --targets=vault state.sls check\n";
    assert_eq!(retry.stderr.matches(command).count(), 2, "{retry}");
    assert_eq!(retry.ok(), "vault: OK\n");
    assert_eq!(host.run("qubesctl --retry-failed").ok(), NOTHING);
}

#[test]
fn other_runs_do_not_make_it_forget() {
    let host = failing_host();
    host.write(
        "/srv/salt/outer.sls",
        "qubesctl --skip-dom0 --targets vault state.sls fine: cmd.run\n",
    );
    let run = host.run(
        "q() { qubesctl --skip-dom0 \"$@\"; }
         { q --targets vault state.sls check
           q --targets vault pillar.items
           q --targets vault cmd.run id
           q --targets vault --no-record state.sls fine
           q --targets work state.sls fine
           qubesctl state.sls outer
           qubesctl --dom0-only --no-record state.sls check
           qubesctl apply check
           qubesctl stat.apply
           q --targets vault cmd.run 'cat /nosuch'
         } >/dev/null 2>&1
         mend; qubesctl --retry-failed",
    );
    assert_eq!(run.ok(), "vault: OK\n");
}

#[test]
fn a_run_that_overlaps_it_does_not_either() {
    let host = failing_host();
    host.write(
        "/srv/salt/slow.sls",
        "touch /run/begun; until [ -e /run/go ]; do sleep 0.1; done: cmd.run\n",
    );
    let run = host.run(
        "qubesctl --skip-dom0 --targets work state.sls slow >/dev/null & slow=$!
         until qvm-check -q --running work && qvm-run -p -u root work 'test -e /run/begun'; do sleep 0.2; done
         qubesctl --skip-dom0 --targets vault state.sls check >/dev/null
         qubesctl history | grep -c running
         qvm-run -p -u root work 'touch /run/go'; wait $slow
         mend; qubesctl --retry-failed",
    );
    assert_eq!(run.ok(), "1\nvault: OK\n");
}

#[test]
fn what_a_retry_leaves_out_is_left_for_the_next() {
    let run = failing_host().run(
        "qubesctl --skip-dom0 --targets vault,work,nosuch state.sls check >/dev/null; mend
         qubesctl --retry-failed --exclude 'v*'; qubesctl --retry-failed --exclude vault
         qubesctl --retry-failed; qubesctl --retry-failed",
    );
    let left_out = "Nothing is left to retry but what you have left out: vault.";
    assert_eq!(
        run.ok(),
        format!("work: OK\n{left_out}\nvault: OK\n{NOTHING}")
    );
}

#[test]
fn a_failure_of_dom0_is_retried_before_an_older_one() {
    let host = failing_host();
    let run = host.run(
        "qubesctl --skip-dom0 --targets vault state.sls check >/dev/null
         qubesctl --dom0-only state.sls check >/dev/null; mend
         qubesctl --retry-failed --show-output",
    );
    assert!(
        run.stderr
            .contains("\n  qubesctl --dom0-only state.sls check\n")
            && run
                .stderr
                .contains("left for another --retry-failed; it failed on vault")
            && run.stdout.starts_with("local:")
            && !run.stdout.contains("vault"),
        "{run}"
    );
    assert_eq!(host.run("qubesctl --retry-failed").ok(), "vault: OK\n");

    // The qubes that dom0's failure kept from running are still to do.
    let run = failing_host()
        .run("qubesctl --targets work state.sls check >/dev/null; mend; qubesctl --retry-failed");
    assert!(
        run.stdout.starts_with("local:") && run.stdout.ends_with("work: OK\n"),
        "{run}"
    );
}

#[test]
fn from_another_directory_it_finds_the_tree_and_overwrites_nothing() {
    let host = host_greeting(&[]);
    host.write("/root/tree/a.sls", "a: test.fail_without_changes\n");
    host.write("/root/other/events", "mine");
    let failed = host.run(
        "cd /root; qubesctl --skip-dom0 --targets vault --file-root tree --events events state.sls a",
    );
    assert_eq!(failed.code, 20, "{failed}");
    let events = host.read("/root/events");
    host.write("/root/tree/a.sls", "a: test.nop\n");
    assert_eq!(
        host.run("cd /root/other; qubesctl --retry-failed").ok(),
        "vault: OK\n"
    );
    assert_eq!(host.read("/root/other/events"), "mine");
    assert_eq!(host.read("/root/events"), events);
}

#[test]
fn an_argument_that_may_be_a_secret_is_not_kept_and_must_be_given_again() {
    let host = failing_host();
    host.run(
        "qubesctl --skip-dom0 --targets vault state.sls check pillar='{word: hunter2}'
         qubesctl cmd.run 'echo hunter2'; qubesctl state.single cmd.run 'echo hunter2'",
    );
    assert_eq!(host.run("grep -r hunter2 /var/lib/qubesctl").code, 1);
    host.write(
        "/srv/salt/check.sls",
        "test {{ pillar.word }} = hunter2: cmd.run\n",
    );
    let refused = host.run("qubesctl --retry-failed");
    assert!(
        refused.code == 2
            && refused
                .stderr
                .contains("qubesctl --retry-failed pillar=..."),
        "{refused}"
    );
    assert_eq!(
        host.run("qubesctl --retry-failed pillar='{}' state.apply")
            .code,
        2
    );
    let run =
        host.run("qubesctl --retry-failed pillar='{word: hunter2}' && qubesctl --retry-failed");
    assert_eq!(run.ok(), format!("vault: OK\n{NOTHING}"));
}

#[test]
fn a_preview_never_runs_a_function() {
    let run = failing_host().run(
        "qubesctl cmd.run 'echo >>/root/count; false' >/dev/null
         qubesctl --retry-failed test=True 'echo >>/root/count'; wc -l </root/count",
    );
    assert!(
        run.stdout == "1\n" && run.stderr.contains("qubesctl cmd.run ***"),
        "{run}"
    );
}

#[test]
fn the_first_release_s_record_is_taken_over() {
    let host = failing_host();
    let record = r#"{"version":1,"words":["--all","test.ping"],"unfinished":["vault"],"stopped_early":false}"#;
    host.write("/var/lib/qubesctl/last-run.json", record);
    let run = host.run("qubesctl --retry-failed --show-output; ls /var/lib/qubesctl/*.json");
    assert_eq!(run.stdout, "vault:\n      True\n", "{run}");

    // Its arguments outlast other runs, for as long as a retry needs them.
    let host = failing_host();
    let record = r#"{"version":1,"words":["--ta","vault,work","state.sls","check","pillar={word: hunter2}"],"unfinished":["work"],"stopped_early":false}"#;
    host.write("/var/lib/qubesctl/last-run.json", record);
    host.write(
        "/srv/salt/check.sls",
        "test {{ pillar.word }} = hunter2: cmd.run\n",
    );
    let run = host.run("qubesctl state.sls fine >/dev/null; qubesctl --retry-failed");
    assert_eq!(run.ok(), "work: OK\n");
    assert_eq!(host.run("grep -r hunter2 /var/lib/qubesctl").code, 1);
    let history = host.run("qubesctl history").ok();
    assert!(
        history.starts_with("00000000") && history.contains("check pillar=***"),
        "{history}"
    );
}
