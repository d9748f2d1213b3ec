//! `qubesctl pull`, from an honest qube and from a scripted one.

use serde_json::json;

use crate::run::{host, run, run_all};

const LOOK: &str =
    "cd /srv; find user_salt* -printf '%p %m\\n' | sort; cat user_salt/top.sls; ls -A";

#[test]
fn a_tree_is_shown_agreed_to_and_swapped_whole() {
    let host = host("4.3", "");
    host.write("/srv/user_salt/top.sls", "same\nold\n")
        .write("/srv/user_salt/gone.sls", "");
    host.in_qube(
        "work",
        r#"mkdir -p /home/user/salt/{sub,.git}; cd /home/user/salt; touch .git/config
           printf 'same\n# x\rnew\033[2J\n' >top.sls; printf '\0\377' >sub/blob
           echo "{{ salt['cmd.run']('touch /tmp/rendered') }}" >'sub/a b.sls'
           echo '#!/bin/sh' >run; chmod 4777 run"#,
    )
    .ok();
    let pull = "qubesctl pull work:salt --yes";
    let link = "qvm-run -p -u root work 'ln -s /etc/passwd /home/user/salt/link'";
    let [
        before,
        unasked,
        kept,
        pulled,
        after,
        again,
        _,
        linked,
        missing,
    ] = run(
        &host,
        [
            &format!("chmod 750 /srv/user_salt; {LOOK}"),
            "qubesctl pull work:/home/user/salt",
            LOOK,
            pull,
            "cd /srv; find user_salt* -printf '%p %m\\n' | sort; cat user_salt.previous/top.sls
             qvm-ls --raw-list --running; ls /tmp/rendered",
            pull,
            link,
            pull,
            "qubesctl pull work:/nosuch --yes",
        ],
    );
    assert!(
        unasked.code == 1 && unasked.stderr.contains("--yes"),
        "{unasked:#?}"
    );
    assert_eq!(before.stdout, kept.stdout);
    let difference = r"- gone.sls
+ run (executable)
    +#!/bin/sh
+ sub/
+ sub/a b.sls
    +{{ salt['cmd.run']('touch /tmp/rendered') }}
+ sub/blob
    binary, 2 bytes: NOT SHOWN
~ top.sls
    @@ -1,2 +1,2 @@
     same
    -old
    +# x\x0dnew\x1b[2J
4 to add, 1 to change, 1 to remove.
";
    assert_eq!(unasked.stdout, difference);
    assert_eq!(pulled.code, 0, "{pulled:#?}");
    let tree = "user_salt 750
user_salt.previous 750
user_salt.previous/gone.sls 644
user_salt.previous/top.sls 644
user_salt/run 755
user_salt/sub 755
user_salt/sub/a b.sls 644
user_salt/sub/blob 644
user_salt/top.sls 644
same
old
dom0
";
    assert_eq!(after.stdout, tree);
    assert!(
        again.code == 0 && again.stdout.contains("already the same"),
        "{again:#?}"
    );
    assert!(
        linked.code == 1 && linked.stderr.contains("\"link\": it is a link"),
        "{linked:#?}"
    );
    assert!(
        missing.code == 1 && missing.stderr.contains("not a directory"),
        "{missing:#?}"
    );
}

/// A frame, as `printf` is given it.
fn frame(kind: u8, payload: &[u8]) -> String {
    let length = u32::try_from(payload.len()).unwrap().to_le_bytes();
    let bytes = [&[kind][..], &length, payload].concat();
    bytes.iter().map(|byte| format!("\\x{byte:02x}")).collect()
}

#[test]
fn a_scripted_qube_is_refused_and_leaves_the_tree_as_it_was() {
    let file = |path: &[u8]| frame(2, &[&[0], path].concat());
    let (end, content) = (frame(4, b""), frame(3, b"x"));
    let whole = |frames: &[&str]| format!("printf '{}{end}'", frames.concat());
    let long = "a".repeat(256);
    let bad_names: [&[u8]; 9] = [
        b"../evil",
        b"/etc/evil",
        b"a/../../evil",
        b"",
        b".",
        b".git",
        b"a\x1b[2J",
        b"a\0b",
        long.as_bytes(),
    ];
    let mut cases =
        Vec::from_iter(bad_names.map(|name| (whole(&[&file(name), &content]), "malformed")));
    cases.extend([
        // There is no frame for a link, and no mode but "executable".
        (whole(&[&frame(6, b"link\0/etc")]), "malformed"),
        (whole(&[&frame(2, b"\x08link")]), "malformed"),
        (
            whole(&[&file(b"a"), &file(b"a/b")]),
            "without its directory",
        ),
        (whole(&[&file(b"a"), &frame(1, b"a")]), "twice"),
        (whole(&[&content]), "belongs to no file"),
        (whole(&[&file(b"a"), &frame(3, b"")]), "malformed"),
        (
            whole(&[&frame(5, b"no\x1b[2J\ndom0: OK")]),
            "it said: no[2J dom0: OK",
        ),
        (format!("printf '{}{content}'", file(b"a")), "ended"),
        (
            r"printf '\3\377\377\377\377'; cat /dev/zero".to_owned(),
            "over the limit",
        ),
        (
            format!(
                r"printf '{}'; while printf '\3\0\0\4\0' && head -c 262144 /dev/zero; do :; done",
                file(b"a")
            ),
            "limit of 64 MiB",
        ),
        (
            r"for ((n = 100000; ; n++)); do printf '\1\6\0\0\0%s' $n || exit; done".to_owned(),
            "limit of 10000",
        ),
        ("exec sleep 600".to_owned(), "within 2 s"),
    ]);

    let host = host("4.3", "");
    host.write("/srv/user_salt/top.sls", "mine\n");
    let mut commands = vec![format!("qvm-start vault; {LOOK}")];
    // The last is well formed, which shows that the others fail for their fault.
    let fine = (whole(&[&file(b"top.sls"), &content]), "");
    for (number, (script, words)) in cases.iter().chain([&fine]).enumerate() {
        let script = format!("printf '\\1qubesctl sender 1\\n'; {script}");
        let faults = json!({"qubes": {"vault": {"services": {"qubes.VMRootShell": script}}}});
        host.write(&format!("/faults/{number}"), faults.to_string());
        let seconds = if words.contains("within") { 2 } else { 120 };
        commands.push(format!(
            "install -D /faults/{number} /etc/qubesctl-sandbox/faults.yaml
             qubesctl pull vault:/salt --yes --timeout {seconds} >/dev/null; code=$?; {LOOK}; exit $code"
        ));
    }
    let steps = run_all(&host, &commands);
    for ((script, words), step) in cases.iter().zip(&steps[1..]) {
        assert!(
            step.code == 1 && step.stderr.contains(words),
            "{script}: {step:#?}"
        );
        assert_eq!(step.stdout, steps[0].stdout, "{script}");
    }
    assert_eq!(host.read("/srv/user_salt/top.sls"), "x");
}

#[test]
fn no_pull_deletes_work_that_was_done_in_dom0() {
    let host = host("4.3", "");
    host.write("/srv/user_salt/a.sls", "by hand\n");
    let run = host.run(
        "qvm-start vault
         pull() { qvm-run -p -u root vault \"mkdir -p /home/t; echo $1 >/home/t/a.sls\"; qubesctl pull vault:/home/t --yes >>/root/said; }
         pull 1; pull 2; echo edited >/srv/user_salt/a.sls; pull 3; pull 4; pull 5
         cd /srv; grep -r '' user_salt* | LC_ALL=C sort; grep -c 'work done in dom0' /root/said",
    );
    assert_eq!(
        run.ok(),
        "user_salt.previous.1/a.sls:by hand\nuser_salt.previous.2/a.sls:edited\n\
         user_salt.previous/a.sls:4\nuser_salt/a.sls:5\n2\n"
    );
}
