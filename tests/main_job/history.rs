//! `history`, and the records behind it.

use serde_json::{Value, json};

use crate::host_greeting;
use crate::sandbox::Sandbox;

fn runs(host: &Sandbox, arguments: &str) -> Vec<Value> {
    let text = host
        .run(&format!("qubesctl history --out json {arguments}"))
        .ok();
    let document: Value = serde_json::from_str(&text).unwrap();
    document["runs"].as_array().unwrap().clone()
}

#[test]
fn every_run_that_could_change_something_is_listed() {
    let host = host_greeting(&["dom0", "vault"]);
    let commit = "0123456789abcdef0123456789abcdef01234567";
    host.write("/srv/salt/.git/HEAD", "ref: refs/heads/main\n");
    host.write(
        "/srv/salt/.git/packed-refs",
        format!("{commit} refs/heads/main\n"),
    );
    host.run(
        "qubesctl --targets vault,work state.apply; qubesctl --dom0-only state.apply
         qubesctl --targets work pillar.items; qubesctl --dom0-only plan; qubesctl check
         echo 'bad: test.fail_without_changes' >>/srv/salt/hello.sls; qubesctl state.apply",
    );
    let all = runs(&host, "");
    let column = |name: &str| Value::from_iter(all.iter().map(|run| run[name].clone()));
    assert_eq!(
        column("command"),
        json!([
            "qubesctl --targets=vault,work state.apply",
            "qubesctl --dom0-only state.apply",
            "qubesctl state.apply"
        ])
    );
    assert_eq!(column("exit_code"), json!([0, 0, 1]));
    assert_eq!(all[0]["tree"], all[1]["tree"]);
    assert_ne!(all[1]["tree"]["digest"], all[2]["tree"]["digest"]);
    assert_eq!(all[0]["tree"]["commits"], json!({ "/srv/salt": commit }));

    let list = host.run("qubesctl history").ok();
    for part in [
        "git 0123456\n",
        "  Changed 2        dom0 vault\n  Skipped 1        work\n",
    ] {
        assert!(list.contains(part), "{list}");
    }
    let last = host.run("qubesctl history last").ok();
    assert!(
        last.contains("  dom0: failed\n") && last.contains("the first is 'bad'"),
        "{last}"
    );
    let of_vault = runs(&host, "--targets vault");
    assert_eq!(of_vault.len(), 1);
    assert_eq!(of_vault[0]["machines"].as_array().unwrap().len(), 1);
    assert_eq!(host.run("qubesctl history zzz").code, 1);
    let modes = host.run("cd /var/lib/qubesctl; stat -c %a history history/* | uniq");
    assert_eq!(modes.ok(), "700\n600\n");
}

#[test]
fn a_torn_or_unknown_record_spoils_no_other() {
    let host = host_greeting(&["dom0"]);
    let run = host.run(
        r#"qubesctl state.apply >/dev/null; cd /var/lib/qubesctl/history; truncate -s -9 *
         echo '{"version":2}' >000002-aaaaaaaa.jsonl; : >000003-bbbbbbbb.jsonl; qubesctl history"#,
    );
    assert!(
        run.code == 0
            && run.stdout.contains("  killed  ")
            && run.stdout.contains("Changed 1        dom0")
            && run
                .stderr
                .contains("000002-aaaaaaaa.jsonl: it is of version 2")
            && run.stderr.contains("000003-bbbbbbbb.jsonl: it is damaged"),
        "{run}"
    );
}

#[test]
fn it_is_bounded_and_keeps_each_qube_s_last_run() {
    let host = host_greeting(&["dom0"]);
    let run = host.run(
        r#"qubesctl --skip-dom0 --targets vault state.sls nosuch >/dev/null; qubesctl state.apply >/dev/null
         cd /var/lib/qubesctl/history; record=$(cat 000002-*)
         for n in {3..1000}; do echo "$record" >$n-x.jsonl; done
         qubesctl state.apply >/dev/null; ls | wc -l; ls 000001-* | wc -l"#,
    );
    assert_eq!(run.ok(), "901\n1\n");
}

#[test]
fn updates_are_listed_and_never_retried() {
    let host = host_greeting(&[]);
    let run = host.run(
        "qvm-features debian-12 qrexec ''; qubes-vm-update --force-update --targets debian-12 >&2
         qubesctl history --out yaml; qubesctl --retry-failed",
    );
    for part in [
        "command: qubes-vm-update --force-update --targets debian-12\n",
        "No qube failed",
    ] {
        assert!(run.stdout.contains(part), "{run}");
    }
}
