//! What a host keeps from one run, or one release, to the next.

use std::fs;
use std::process::Command;

use crate::recordings;
use crate::sandbox::{PROGRAM, Sandbox, scratch_directory};

#[test]
fn an_edit_to_a_mounted_tree_shows_whatever_dom0_has_done_to_the_file() {
    let tree = scratch_directory();
    let outside = |script: &str| {
        let status = Command::new("sh")
            .args(["-ec", script])
            .current_dir(&tree)
            .status();
        assert!(status.unwrap().success());
    };
    outside(
        "mkdir gone remade; for f in top.sls replaced deleted removed gone/a remade/a kept; do echo old >$f; done",
    );
    let host = Sandbox::with_host(&format!(
        "mounts: {{/srv/user_salt: {}}}",
        tree.path().display()
    ));
    host.run(
        "set -e; cd /srv/user_salt; chmod 600 top.sls removed gone/a; sed -i s/old/dom0/ replaced kept
         rm -r deleted remade; mkdir remade; echo dom0 >own",
    )
    .ok();
    outside(
        "for f in top.sls deleted remade/a; do echo new >$f; done; echo new >x; mv x replaced; rm -r removed gone",
    );
    let look = "cd /srv/user_salt; grep -r . | sort; test ! -e gone";
    let expected = "deleted:new\nkept:dom0\nown:dom0\nremade/a:new\nreplaced:new\ntop.sls:new\n";
    assert_eq!(host.run(look).ok(), expected);
    assert_eq!(host.run(look).ok(), expected);
}

#[test]
fn a_host_file_reads_like_the_files_of_a_tree() {
    let scratch = scratch_directory();
    let init = |name: &str, bytes: Vec<u8>| {
        let file = scratch.path().join(format!("{name}.yaml"));
        fs::write(&file, bytes).unwrap();
        let mut command = Command::new(PROGRAM);
        command
            .arg("init")
            .arg(scratch.path().join(name))
            .arg("--host")
            .arg(file);
        String::from_utf8(command.output().unwrap().stderr).unwrap()
    };
    let notepad = "\u{feff}qubes:\r\n  mail: {label: green}\r\n".encode_utf16();
    assert_eq!(
        init("notepad", notepad.flat_map(u16::to_le_bytes).collect()),
        ""
    );
    let state = fs::read_to_string(scratch.path().join("notepad/state.json")).unwrap();
    assert!(state.contains("\"mail\""));
    for (text, cause) in [
        ("qubes:\n\u{a0} mail:\n", "no-break space"),
        ("qubes:\n\tmail:\n", "a tab"),
    ] {
        let said = init("pasted", text.into());
        assert!(
            said.contains("pasted.yaml") && said.contains('2') && said.contains(cause),
            "{said}"
        );
    }
}

/// `tests/recordings/README.md` says what the archive holds.
#[test]
#[cfg_attr(lacks = "root", ignore = "needs root")]
fn a_host_and_enabled_tops_of_the_first_release_still_work() {
    let (host, tree) = (Sandbox::new(), scratch_directory());
    let unpack = r#"mv layers/1 ..; rm -r ./*; tar -xpzf "$0"; mv ../1 layers/; sed -i "s#@TREE@#$1#" state.json"#;
    let mut shell = Command::new("sh");
    shell
        .args(["-ec", unpack])
        .arg(recordings("host-of-format-1.tar.gz"))
        .arg(tree.path());
    assert!(
        shell
            .current_dir(host.directory())
            .status()
            .unwrap()
            .success()
    );
    fs::write(
        tree.path().join("mail.top"),
        "user: {'I@qubes:tags:post': [mail]}",
    )
    .unwrap();
    fs::write(
        tree.path().join("mail.sls"),
        "/home/kept: {file.append: [text: and now]}",
    )
    .unwrap();
    let script = "set -e; qubesctl doctor; qubesctl --skip-dom0 --targets mail state.highstate
        qvm-prefs mail label; qvm-run -p mail 'cat /etc/kept /home/kept'
        qubesctl top.disable mail --out json --out-indent=-1";
    assert_eq!(
        host.run(script).ok(),
        "Nothing to fix.\nmail: OK\ngreen\nin the template\nin the qube\nand now\n{\"local\": {\"disabled\": [\"mail.top\"]}}\n"
    );
}
