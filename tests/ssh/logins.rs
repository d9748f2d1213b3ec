//! Host keys, keys, passwords, sudo and jump hosts.

use crate::Server;

const PING: &str = "salt-ssh web1 test.ping";

/// Keeps the arguments and variables of each `ssh` in `/root/calls`.
const SPY: &str = "#!/bin/sh\n{ echo \"call $*\"; env; tr '\\0' ' ' </proc/$PPID/cmdline; echo; } >>/root/calls\nexec /usr/bin/ssh \"$@\"\n";

#[test]
#[cfg_attr(
    lacks = "sshd",
    ignore = "needs root, and the server that .ci/install unpacks"
)]
fn a_new_host_key_needs_consent_and_a_changed_one_is_never_accepted() {
    let server = Server::start();
    server.run("rm .ssh/known_hosts").ok();
    let refusal = ["retcode:\n        255\n", "Host key verification failed."];
    server
        .run(PING)
        .shows(20, &refusal)
        .shows(20, &["or give -i"]);
    server
        .run(&format!("{PING} --ssh-option=StrictHostKeyChecking=yes"))
        .shows(20, &refusal);
    let on_terminal = |answer| {
        server.run(&format!(
            "rm -f seen; {{ until grep -qsE 'yes/no|Script.done' seen; do sleep 0.02; done; echo {answer}; until grep -q Script.done seen; do sleep 0.02; done; }} |
             script -qfec '{PING}' seen"
        ))
    };
    on_terminal("no").shows(20, &["web1: ED25519 key fingerprint is"]);
    on_terminal("yes").shows(0, &["True"]);
    server
        .run(&format!("rm .ssh/known_hosts; {PING} -i && {PING}"))
        .ok();

    server
        .run("echo \"[127.0.0.1]:22022 $(cat .ssh/id_ed25519.pub)\" >.ssh/known_hosts")
        .ok();
    for flags in ["", "-i"] {
        server
            .run(&format!("{PING} {flags}"))
            .shows(20, &["REMOTE HOST IDENTIFICATION HAS CHANGED"]);
    }
}

#[test]
#[cfg_attr(
    lacks = "sshd",
    ignore = "needs root, and the server that .ci/install unpacks"
)]
fn passwords_and_sudo_work_and_no_password_shows() {
    let server = Server::start();
    server.write("/root/bin/ssh", SPY);
    server.write(
        "/etc/salt/master",
        "roster_defaults: {host: 127.0.0.1, port: 22022}\n",
    );
    server.write(
        "/etc/salt/roster",
        "plain: {user: guest, passwd: s3cret pa$$}
asked: {user: guest, passwd: s3cret pa$$, sudo: true}
free: {user: deploy, sudo: true, tty: true}
other: {user: deploy, sudo: true, sudo_user: guest}
locked: {priv: /root/locked, priv_passwd: s3cret phrase, identities_only: true}
wrong: {user: guest, passwd: s3cret guess}
none: {user: guest}
",
    );
    server
        .run("cp .ssh/id_ed25519 locked; ssh-keygen -qp -a 1 -N 's3cret phrase' -f locked")
        .ok();
    let run = server.run(
        "PATH=/root/bin:$PATH salt-ssh -l debug --events events --out json -s '*' cmd.run 'id -un'",
    );
    let users = run.shows(20, &[]).json();
    for (host, user) in [
        ("plain", "guest"),
        ("asked", "root"),
        ("free", "root"),
        ("other", "guest"),
        ("locked", "root"),
    ] {
        assert_eq!(users[host], user, "{host}: {run}");
    }
    for host in ["wrong", "none"] {
        assert!(
            users[host]["stderr"]
                .as_str()
                .unwrap()
                .contains("Permission denied"),
            "{run}"
        );
    }
    assert_eq!(server.run("grep -o 'call -T ' calls | wc -l").ok(), "7\n");

    let given = "PATH=/root/bin:$PATH salt-ssh none --passwd 's3cret pa$$' --sudo cmd.run 'id -un'";
    assert_eq!(server.run(given).ok(), "none:\n    root\n");
    let seen = server.run("cat calls events").ok() + &run.stdout + &run.stderr;
    assert!(
        seen.contains("--passwd ***********") && !seen.contains("s3cret"),
        "{seen}"
    );

    let typing = |keys: &str| {
        server.run(&format!(
            "rm -f shown; {{ until grep -qs Password: shown; do sleep 0.05; done; printf '{keys}'
                until grep -qs ended shown; do sleep 0.05; done; }} |
            script -fqec 'salt-ssh none --askpass -r whoami; echo ended $?; stty -a' shown"
        ))
    };
    let typed = typing(r"s3cret pa$$\n");
    assert!(
        !typed
            .shows(0, &["guest", "ended 0"])
            .stdout
            .contains("s3cret"),
        "{typed}"
    );
    typing(r"s3\003").shows(0, &["ended 130", " echo "]);

    server.run("cp /etc/ssh/keys/{root,guest}").ok();
    server
        .run("salt-ssh --sudo none test.ping")
        .shows(20, &["sudo needs a password"]);
    server
        .run("salt-ssh --sudo wrong test.ping")
        .shows(20, &["sudo refused the password"]);
}

#[test]
#[cfg_attr(
    lacks = "sshd",
    ignore = "needs root, and the server that .ci/install unpacks"
)]
fn the_ssh_configuration_its_agent_and_jump_hosts_apply() {
    let server = Server::start();
    server.write(
        "/root/.ssh/config",
        "Host inner\n  ProxyJump gate\n  User deploy\nHost guarded\n  ProxyJump guest@gate\nHost gate\n\
         Host *\n  HostName 127.0.0.1\n  Port 22022\n",
    );
    let through_agent = server.run(
        "eval $(ssh-agent) >/dev/null; ssh-add -q; rm .ssh/id_ed25519*
         salt-ssh --roster sshconfig --out json -s -L inner,gate cmd.run 'id -un'",
    );
    assert_eq!(
        through_agent.json(),
        serde_json::json!({"inner": "deploy", "gate": "root"})
    );

    // The jump host would accept this password, but it is the target's.
    server.write(
        "/etc/salt/roster",
        "guarded: {user: guest, passwd: s3cret pa$$}\n",
    );
    server
        .run("salt-ssh guarded test.ping")
        .shows(20, &["Permission denied"]);
}

#[test]
#[cfg_attr(
    lacks = "sshd",
    ignore = "needs root, and the server that .ci/install unpacks"
)]
fn a_silent_host_fails_alone_within_its_timeout() {
    let server = Server::start();
    server.write(
        "/etc/salt/roster",
        "web1: {host: 127.0.0.1, port: 22022}
mute: {host: 127.0.0.1, timeout: 1, ssh_options: ['ProxyCommand=\"sleep 999\"']}
",
    );
    let run = server.run("salt-ssh '*' test.ping");
    run.shows(20, &["web1:\n    True\n", "mute:\n"]);
    assert!(
        run.stdout.contains("timed out") || run.stdout.contains("timeout of 1 s"),
        "{run}"
    );
}
