//! A dry run judges each state by what the earlier ones would have done.

use serde_json::Value;

use crate::archives::tarball;
use crate::sandbox::Sandbox;
use crate::scratch::{Outcome, Scratch, numbered};

fn has_work(outcome: &Outcome) -> bool {
    assert_ne!(outcome.0["result"], false, "{:#}", outcome.0);
    outcome.0["result"].is_null() || outcome.0["changes"] != serde_json::json!({})
}

#[test]
fn a_dry_run_tells_what_the_real_run_then_does() {
    let scratch = Scratch::new();
    scratch.write("../salt/conf", "a=1\n#b=2\n");
    scratch.write("../salt/tree/leaf", "a=1\n");
    scratch.write(
        "../salt/fix",
        "--- leaf\n+++ leaf\n@@ -1 +1 @@\n-a=1\n+a=2\n",
    );
    scratch
        .apply("'@WORK@/open/file': {file.managed: [mode: 644, dir_mode: 755, makedirs: True]}")
        .changed();
    scratch.write("there", "edited\n");
    scratch.write("doomed/file", "same\n");
    let sls = numbered(&[
        "file.managed: [name: @WORK@/new/conf, source: 'salt://conf', makedirs: True]",
        "file.replace: [name: @WORK@/new/conf, pattern: a=1, repl: a=3]",
        "file.replace: [name: @WORK@/new/conf, pattern: a=1, repl: a=4]",
        "file.uncomment: [name: @WORK@/new/conf, regex: b]",
        "file.comment: [name: @WORK@/new/conf, regex: a=3]",
        "file.blockreplace: [name: @WORK@/new/conf, content: c=3, append_if_not_found: True]",
        "file.line: [name: @WORK@/new/conf, mode: insert, after: c=3, content: d=4]",
        "file.keyvalue: [name: @WORK@/new/conf, key: d, value: '5']",
        "file.append: [name: @WORK@/new/conf, text: d=5]",
        "file.exists: [name: @WORK@/new/conf]",
        "file.copy: [name: @WORK@/copy, source: @WORK@/new/conf]",
        "ini.options_present: [name: @WORK@/copy, sections: {b: 2}]",
        "file.managed: [name: @WORK@/second, source: @WORK@/copy]",
        "file.symlink: [name: @WORK@/link, target: second]",
        "file.replace: [name: @WORK@/link, pattern: d=5, repl: d=6]",
        "file.rename: [name: @WORK@/moved, source: @WORK@/second]",
        "file.missing: [name: @WORK@/second]",
        "file.absent: [name: @WORK@/moved]",
        "file.recurse: [name: @WORK@/tree, source: 'salt://tree']",
        "file.patch: [name: @WORK@/tree, source: 'salt://fix']",
        "file.tidied: [name: @WORK@/tree, matches: [leaf]]",
        // The disk has what these want, but only until an earlier state has run.
        "file.managed: [name: @WORK@/there, contents: stock]",
        "file.replace: [name: @WORK@/there, pattern: stock, repl: edited]",
        "file.absent: [name: @WORK@/doomed]",
        "file.managed: [name: @WORK@/doomed/file, contents: same, makedirs: True]",
        "file.directory: [name: @WORK@/open, dir_mode: 700, file_mode: 600, recurse: [mode]]",
        "file.directory: [name: @WORK@/open, mode: 700]",
        "file.directory: [name: @WORK@/open, mode: 755]",
        "file.managed: [name: @WORK@/open/file, mode: 644, replace: False]",
    ]);
    let before = scratch.listing();
    let previewed = scratch.preview_all(&sls);
    assert_eq!(scratch.listing(), before);
    let applied = scratch.apply_all(&sls);
    for (previewed, applied) in previewed.iter().zip(&applied) {
        assert_eq!(
            has_work(previewed),
            has_work(applied),
            "{:#}\n{:#}",
            previewed.0,
            applied.0
        );
    }
    for number in [1, 5, 6, 7, 14, 22] {
        assert_eq!(previewed[number].0["changes"], applied[number].0["changes"]);
    }
}

#[test]
fn what_cannot_be_known_says_so_and_a_plain_mistake_still_fails() {
    let scratch = Scratch::new();
    scratch.write("../salt/app.tgz", tarball());
    let mut outcomes = scratch.preview_all(&numbered(&[
        "file.replace: [name: @WORK@/typo, pattern: a, repl: b]",
        "archive.extracted: [name: @WORK@/opt, source: 'salt://app.tgz']",
        "file.replace: [name: @WORK@/opt/app/run, pattern: a, repl: b]",
        "cmd.run: [name: 'touch @WORK@/made']",
        "file.replace: [name: @WORK@/made, pattern: a, repl: b]",
        "file.replace: [name: @WORK@/made, pattern: a, repl: b, ignore_if_missing: True]",
        "file.copy: [name: @WORK@/copy, source: @WORK@/made]",
        "archive.extracted: [name: @WORK@/other, source: @WORK@/made.tar]",
    ]));
    for number in [2, 4, 5, 6, 7] {
        let outcome = &outcomes[number].0;
        assert!(
            outcome["result"].is_null() && outcome["comment"].to_string().contains("cannot tell"),
            "{outcome:#}"
        );
    }
    outcomes.remove(0).failed_with("file not found");
}

#[test]
fn a_prereq_does_not_pass_for_the_state_itself() {
    let scratch = Scratch::new();
    let sls = numbered(&[
        "file.managed: [name: @WORK@/first, contents: a]",
        "test.succeed_with_changes: [prereq: [file: s2]]",
        "file.append: [name: @WORK@/first, text: b]",
        "file.replace: [name: @WORK@/first, pattern: 'a\\nb', repl: c]",
    ]);
    let previewed = scratch.preview_all(&sls);
    assert!(previewed.iter().all(has_work));
    assert_eq!(previewed[3].0["changes"], scratch.apply(&sls).changed());
}

#[test]
#[cfg_attr(lacks = "root", ignore = "needs root")]
fn a_plan_shows_a_new_files_text_unless_it_is_secret() {
    let host = Sandbox::new();
    let sls = numbered(&[
        "file.managed: [name: /etc/policy, source: 'salt://policy']",
        "file.managed: [name: /etc/private, contents: private-text, mode: 600]",
        "file.managed: [name: /etc/long, source: 'salt://long']",
        "ini.options_present: [name: /etc/new.ini, sections: {colour: red}]",
    ]);
    host.write("/srv/salt/case.sls", sls)
        .write("/srv/salt/policy", "qubes.Filecopy * work vault alow\n")
        .write("/srv/salt/long", "line\n".repeat(10_000) + "last-line\n");
    for machine in ["--dom0-only", "--skip-dom0 --targets debian-12"] {
        let plan = host.run(&format!("qubesctl {machine} plan case")).stdout;
        assert!(
            plan.contains("work vault alow") && plan.contains("colour = red"),
            "{plan}"
        );
        assert!(
            !plan.contains("private-text") && !plan.contains("last-line"),
            "{plan}"
        );
    }
    let salts: Value = serde_json::from_str(
        &host
            .run("qubesctl --dom0-only --out json state.sls case test=True")
            .stdout,
    )
    .unwrap();
    assert_eq!(
        salts["local"]["file_|-s0_|-/etc/policy_|-managed"]["changes"],
        serde_json::json!({"newfile": "/etc/policy"})
    );
}

#[test]
fn a_plan_is_not_certain_of_what_an_earlier_state_may_undo() {
    let host = Sandbox::new();
    let sls = numbered(&[
        "cmd.run: [name: 'false', unless: test -e /root/stamp]",
        "file.absent: [name: /root/stamp]",
        "cmd.run: [name: touch /root/other, unless: test -e /root/stamp]",
        "file.managed: [name: /root/kept, contents: a]",
        "cmd.run: [name: touch /root/stamp, creates: /root/stamp]",
        "file.managed: [name: /root/kept, contents: a]",
        "file.directory: [name: /root/new/]",
        "file.tidied: [name: /root/new/]",
    ]);
    host.write("/srv/salt/case.sls", sls)
        .write("/root/stamp", "")
        .write("/root/kept", "a\n");
    let plan = host.run("qubesctl --dom0-only plan case");
    assert_eq!(plan.code, 3, "{plan}");
    for text in [
        "> touch /root/stamp\n",
        "such as 's1' may change that:\n       s2, s5\n",
    ] {
        assert!(plan.stdout.contains(text), "{text}: {plan}");
    }
}
