//! The short form of `plan` and `apply`, and the plan for programs.

use serde_json::{Value, json};

use crate::host_greeting;
use crate::sandbox::Sandbox;

const OF_DOM0: &str = "
offline:
  qvm.prefs: [name: work, netvm: '']
marks:
  qvm.vm:
    - name: vault
    - tags: [add: [keys]]
    - features: [set: [colour: blue]]
mail:
  qvm.vm:
    - present: [template: debian-12, label: red]
    - prefs: [memory: 500]
personal: qvm.absent
/etc/qubes/policy.d/30-mail.policy:
  file.managed:
    - contents: qubes.Gpg * mail vault alow
    - makedirs: True
/etc/old: file.absent
/etc/tool:
  file.managed:
    - contents: [first, \"level = \\u00e9\", last]
/etc/link:
  file.symlink: [target: /etc/tool]
touch /etc/stamp:
  cmd.run: [creates: /etc/stamp]
";

fn changing_host() -> Sandbox {
    let host = host_greeting(&[]);
    host.write(
        "/srv/salt/_tops/base/hello.top",
        "base:\n  dom0: [machine]\n  'vault or work': [hello]\n",
    );
    host.write("/srv/salt/machine.sls", OF_DOM0);
    host.write(
        "/srv/salt/hello.sls",
        "/home/hello:\n  file.managed: [contents: hi]\n",
    );
    host.write("/etc/old", "")
        .write("/etc/tool", "first\nlevel = 1\nlast\n");
    host
}

const CHANGES: &str = "\
dom0:
 ! ~ work netvm: sys-firewall (default) -> none
   + vault feature colour: blue
   + vault tag keys
   + qube mail (AppVM)
       template: debian-12
       label: red
       memory: 500
 ! - qube personal (AppVM)
 ! + /etc/qubes/policy.d/30-mail.policy
       +qubes.Gpg * mail vault alow
 ! - /etc/old
   ~ /etc/tool
       -level = 1
       +level = \\u{e9}
   + /etc/link -> /etc/tool
   > touch /etc/stamp
vault, work:
   + /home/hello
       +hi
";

#[test]
fn plan_apply_and_history_give_one_line_for_each_change() {
    let host = changing_host();
    let plan = host.run("qubesctl --targets vault,work plan");
    let totals = "Plan: 7 to add, 2 to change, 2 to remove, 1 to run, 4 marked !\n";
    assert_eq!(
        (plan.code, &*plan.stdout),
        (3, &*format!("{CHANGES}{totals}")),
        "{plan}"
    );

    let long = host
        .run("qubesctl --targets vault plan --out highstate")
        .stdout;
    assert!(
        long.contains("ID: /etc/old") && long.contains("ID: /home/hello"),
        "{long}"
    );

    let applied = host
        .run("qubesctl --targets dom0,vault,work apply --yes")
        .ok();
    let totals = "Applied: 7 added, 2 changed, 2 removed, 1 run, 4 marked !\n";
    assert_eq!(applied, format!("{CHANGES}{totals}"));
    assert_eq!(
        host.run("qubesctl --targets vault,work plan").ok(),
        "dom0: OK\nvault: OK\nwork: OK\n"
    );

    let history = host.run("qubesctl history last").ok();
    for line in [
        "    - qube personal (AppVM)\n",
        "  work: changed\n    + /home/hello\n",
    ] {
        assert!(history.contains(line), "{history}");
    }
    let of_work = host.run("qubesctl history --targets work").ok();
    assert!(
        of_work.contains("~ work netvm") && !of_work.contains("vault tag"),
        "{of_work}"
    );
    assert!(!history.contains("alow"), "{history}");
}

#[test]
fn a_program_gets_one_document_whatever_the_plan_finds() {
    let host = changing_host();
    let document = |script: &str| -> (i32, Value) {
        let run = host.run(script);
        let parsed = serde_json::from_str(&run.stdout).unwrap_or_else(|_| panic!("{run}"));
        (run.code, parsed)
    };
    let (code, plan) = document("qubesctl --targets vault,debian-12 plan --out json");
    assert_eq!(
        (code, &plan["exit_code"], &plan["totals"]["remove"]),
        (3, &json!(3), &json!(2))
    );
    let machines = plan["machines"].as_array().unwrap();
    let verdicts = Value::from_iter(machines.iter().map(|it| json!([it["name"], it["verdict"]])));
    assert_eq!(
        verdicts,
        json!([
            ["dom0", "would_change"],
            ["debian-12", "skipped"],
            ["vault", "would_change"]
        ])
    );
    assert_eq!(
        machines[2]["changes"],
        json!([{
            "action": "add", "sensitive": false, "summary": "/home/hello", "details": ["+hi"],
            "state": "/home/hello", "function": "file.managed", "place": "/srv/salt/hello.sls:2",
        }])
    );

    host.write("/srv/salt/machine.sls", "a: test.nop\n");
    let (code, clean) =
        document("qubesctl --dom0-only plan --out json --out-file /root/plan && cat /root/plan");
    assert_eq!(
        (code, &clean["machines"][0]["verdict"]),
        (0, &json!("unchanged"))
    );

    for broken in ["a: test.fail_without_changes\n", "{{ broken"] {
        host.write("/srv/salt/machine.sls", broken);
        for choice in ["--dom0-only", "--targets vault"] {
            let (code, failed) = document(&format!("qubesctl {choice} plan --out json"));
            assert_eq!(
                (code, &failed["machines"][0]["verdict"]),
                (1, &json!("failed"))
            );
        }
    }
}

#[test]
fn every_failure_is_listed_and_a_large_change_is_bounded() {
    let host = host_greeting(&["vault"]);
    host.write(
        "/srv/salt/hello.sls",
        "one: test.fail_without_changes\ntwo: test.fail_without_changes\n\
         /home/long:\n  file.managed: [contents: {{ range(500) | map('string') | list }}]\n\
         /home/hidden:\n  file.managed: [contents: hunter2, show_changes: False]\n",
    );
    let run = host.run("qubesctl --skip-dom0 --targets vault plan");
    for part in [
        "vault: ERROR (exit code 20",
        "the first is 'one'",
        "   x two: ",
        "+39\n       (460 more lines)\n",
    ] {
        assert!(run.code == 20 && run.stdout.contains(part), "{part}: {run}");
    }
    assert!(
        !run.stdout.contains("hunter2") && !run.stdout.contains("x one"),
        "{run}"
    );
    assert!(
        run.stdout
            .ends_with("Plan: 2 to add, 2 failing, ERROR on 1 machine\n"),
        "{run}"
    );
}

#[test]
#[cfg_attr(lacks = "script", ignore = "needs script")]
fn twelve_changes_among_thirty_qubes_fit_on_one_screen() {
    let qubes =
        String::from_iter((1..=21).map(|number| format!("  qube-{number}: {{label: red}}\n")));
    let host = Sandbox::with_host(&format!("qubes:\n{qubes}"));
    host.write("/srv/salt/_tops/base/all.top", "base: {dom0: [all]}\n");
    host.write(
        "/srv/salt/all.sls",
        "{% for number in range(1, 13) %}\nqube-{{ number }}: {qvm.prefs: [netvm: '']}\n{% endfor %}\n",
    );
    let run = host.run("TERM=xterm NO_COLOR=1 script -qec 'qubesctl plan' /dev/null");
    // The live lines have been erased by then.
    let shown = Vec::from_iter(run.stdout.rsplit("\x1b[2K").next().unwrap().lines());
    assert_eq!(
        shown.iter().filter(|line| line.contains("-> none")).count(),
        12,
        "{run}"
    );
    assert!(
        shown.len() < 24 && shown.iter().all(|line| line.len() <= 80),
        "{run}"
    );
}

#[test]
fn what_a_step_does_to_this_machine_is_listed_like_any_change() {
    let host = host_greeting(&["dom0"]);
    host.write(
        "/srv/salt/hello.sls",
        "outer:\n  salt.state: [tgt: dom0, sls: inner]\n",
    );
    host.write(
        "/srv/salt/inner.sls",
        "/etc/qubes/policy.d/x.policy:\n  file.managed: [contents: alow]\n",
    );
    let run = host.run("qubesctl --dom0-only plan");
    let lines = "dom0:\n ! + /etc/qubes/policy.d/x.policy\n       +alow\n";
    assert!(run.stdout.starts_with(lines), "{run}");
}
