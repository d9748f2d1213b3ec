//! The states that hand their work to one of dom0's programs.

use serde_json::json;

use crate::run::{APPLY, DRY_RUN, host, run};

#[test]
#[cfg_attr(lacks = "root", ignore = "needs root")]
fn run_starts_nothing_in_a_dry_run_and_reports_output_and_failure() {
    let sls = r#"
says:
  qvm.run: [name: vault, user: root, flags: [pass-io], cmd: "'id -un; printf \"\\033[2J\"'"]
fails:
  qvm.run: [name: vault, flags: [pass-io], cmd: "'exit 3'"]
"#;
    let [preview, real] = run(&host("4.3", sls), [DRY_RUN, APPLY]);
    assert_eq!(
        (&preview.state("says")["result"], preview.writes().len()),
        (&json!(null), 0)
    );
    assert_eq!(
        real.state("says")["changes"]["qvm.run"]["stdout"],
        "root\n[2J"
    );
    real.failed("fails", "exited with 3");
}

#[test]
#[cfg_attr(lacks = "root", ignore = "needs root")]
fn nothing_that_a_qube_says_to_run_reaches_a_terminal_or_a_log_uncleaned() {
    let sls = "
says: {qvm.run: [name: vault, flags: [pass-io, no-filter-escape-chars], cmd: say]}
relayed:
  status.create:
    - comment: {{ salt['qvm.run']('vault', 'say', flags=['pass-io']).stdout | json }}
";
    let host = host("4.3", sls);
    // An escape sequence, a bell, a carriage return, a backspace, C1's CSI, a change of writing
    // direction, a byte that is no UTF-8 and NUL.
    let noise = r"<\033]0;x\a\r\b\302\233\342\200\256\377\0>";
    let say = format!("#!/bin/sh\nprintf 'out{noise}'; printf 'err{noise}' >&2; exit 1\n");
    host.write_in("vault", "/usr/local/bin/say", say);
    // dom0's own states have no log file: their log is standard error.
    let [json, highstate, function] = run(
        &host,
        [
            APPLY,
            "qubesctl -l debug state.apply case",
            "qubesctl -l debug qvm.run vault say flags=[pass-io]",
        ],
    );
    let cleaned = "<]0;x>";
    let changes = &json.failed("says", "exited with 1")["changes"]["qvm.run"];
    assert_eq!(changes["stdout"], format!("out{cleaned}"));
    assert_eq!(changes["stderr"], format!("err{cleaned}"));
    assert_eq!(json.state("relayed")["comment"], format!("out{cleaned}"));
    for step in [highstate, function] {
        assert!(step.stdout.contains(cleaned), "{step:#?}");
        let is_clean = |text: &str| text.chars().all(|c| matches!(c, ' '..='~' | '\n'));
        assert!(
            is_clean(&step.stdout) && is_clean(&step.stderr),
            "{step:#?}"
        );
    }
}

#[test]
#[cfg_attr(lacks = "root", ignore = "needs root")]
fn what_the_admin_api_cannot_do_goes_to_the_qubes_tools() {
    let sls = "
solo: {qvm.present: [label: red, class: StandaloneVM, root-move-from: /srv/root image]}
vault: {qvm.start: [cdrom: 'work:/home/user/a b.iso']}
piped: {qvm.run: [name: vault, cmd: cat, localcmd: echo a; b, flags: [pass-io]]}
copy: {qvm.clone: [source: work]}
";
    let host = host("4.3", sls);
    host.write("/srv/root image", "");
    let note = "#!/bin/sh\n{ printf %s \"$(id -un) ${0##*/}\"; printf ' [%s]' \"$@\"; echo; } >>/tmp/notes\n";
    for tool in ["volume", "start", "run", "appmenus"] {
        host.write(&format!("/usr/local/bin/qvm-{tool}"), note);
    }
    let [_, preview, quiet, real, notes] = run(
        &host,
        [
            "install -m 666 /dev/null /tmp/notes",
            DRY_RUN,
            "cat /tmp/notes; ls /srv/root*",
            APPLY,
            "cat /tmp/notes; ls /srv/root*",
        ],
    );
    assert_eq!((preview.code, real.code), (0, 0), "{preview:#?}{real:#?}");
    assert_eq!(quiet.stdout, "/srv/root image\n");
    assert_eq!(
        notes.stdout,
        "root qvm-volume [import] [solo:root] [/srv/root image]
user qvm-start [--quiet] [--cdrom=work:/home/user/a b.iso] [vault]
user qvm-run [--pass-io] [--localcmd=echo a; b] [vault] [cat]
user qvm-appmenus [--init] [--update] [--source] [work] [copy]
"
    );
}
