//! The Saltfile, `master`, the roster and targets.

use crate::Server;

#[test]
#[cfg_attr(
    lacks = "sshd",
    ignore = "needs root, and the server that .ci/install unpacks"
)]
fn settings_come_from_the_command_line_the_saltfile_and_master() {
    let server = Server::start();
    server.write(
        "/root/Saltfile",
        "salt-ssh:\n  config_dir: conf\n  ssh_wipe: True\n  ssh_user: guest\n  output: txt\n",
    );
    server.write(
        "/root/conf/master",
        "ssh_user: nobody\nssh_port: 22022\nssh_list_nodegroups: {pair: 'a,b1'}\n",
    );
    server.write(
        "/root/conf/master.d/roots.conf",
        "file_roots: {base: [/root/states]}\n",
    );
    server.write("/root/states/mask.sls", "umask; echo $PATH: cmd.run\n");
    server.write("/root/prepare", "echo \"$1\" >/srv/prepared\n");
    server.write(
        "/root/conf/roster",
        "\u{feff}a: 127.0.0.1\r\nb1: {host: 127.0.0.1, user: root, cmd_umask: 0077, set_path: '$PATH:/opt/x', ssh_pre_flight: prepare, ssh_pre_flight_args: [two words]}\r\n",
    );
    let users = |choice: &str| {
        server
            .run(&format!(
                "salt-ssh -w -W -t --python3-bin x --user deploy {choice} cmd.run 'id -un' | sort"
            ))
            .ok()
    };
    assert_eq!(users("-N pair"), "a: deploy\nb1: root\n");
    server.on_host("! test -e /srv/prepared");
    assert_eq!(users("--pre-flight -E 'b|1'"), "b1: root\n");
    assert_eq!(server.on_host("cat /srv/prepared"), "two words\n");
    server
        .run("salt-ssh --out highstate b1 state.apply mask")
        .shows(0, &["0077\n", ":/opt/x\n"]);
    assert_eq!(
        server.run("salt-ssh -H --out json").json()["/root/conf/roster"]["a"],
        "127.0.0.1"
    );
}

#[test]
#[cfg_attr(
    lacks = "sshd",
    ignore = "needs root, and the server that .ci/install unpacks"
)]
fn bad_input_is_named_and_nothing_is_connected_to() {
    let server = Server::start();
    server.write("/usr/local/bin/ssh", "#!/bin/sh\ntouch /root/called\n");
    let run = |words: &str| server.run(&format!("PATH=/usr/local/bin:$PATH salt-ssh {words}"));
    for target in ["nope", "localhost", "root@127.0.0.1"] {
        run(&format!("{target} test.ping")).complains(2, "No matching targets found in roster");
    }
    run("-G os:Debian test.ping").complains(64, "--grain is not supported");
    run("--key-deploy web1 test.ping").complains(64, "--key-deploy is not supported");
    run("--roster ansible web1 test.ping").complains(1, "the roster 'ansible' is not supported");
    run("web1 state.apply tset=True").complains(64, "test=True");

    for (field, text) in [
        ("host", "-oProxyCommand=touch /root/called"),
        ("host", "$(touch /root/called)"),
        ("user", "root; touch /root/called"),
        ("sudo_user", "root touch"),
        ("set_path", "`touch /root/called`"),
        ("port", "22 -v"),
    ] {
        server.write(
            "/etc/salt/roster",
            &format!("odd: {{sudo: true, {field}: '{text}'}}\n"),
        );
        run("odd test.ping").shows(20, &["/etc/salt/roster: 'odd'", field]);
    }
    server.write("/etc/salt/roster", "web1:\n  passwd: s3cret\n user: [\n");
    let broken = run("web1 test.ping");
    broken.complains(1, "/etc/salt/roster:3");
    assert!(!broken.stderr.contains("s3cret"), "{broken}");
    server.run("! test -e called").ok();
}

#[test]
#[cfg_attr(
    lacks = "sshd",
    ignore = "needs root, and the server that .ci/install unpacks"
)]
fn a_host_s_own_options_and_forwards_hold_or_it_fails() {
    let server = Server::start();
    server.write(
        "/etc/salt/master",
        "roster_defaults: {host: 127.0.0.1, port: 22022}
pillar_roots: {base: [/srv/pillar], dev: [/srv/dev]}\n",
    );
    server.write(
        "/etc/salt/roster",
        "dry: {minion_opts: {test: true, pillarenv: base, grains: {role: db}}}
real: {remote_port_forwards: '22030:127.0.0.1:22022'}
unbound: {user: deploy, remote_port_forwards: '80:127.0.0.1:22022'}
slip: {usre: deploy, ports: [80]}\n",
    );
    for (environment, root) in [("base", "pillar"), ("dev", "dev")] {
        server.write(
            &format!("/srv/{root}/top.sls"),
            &format!("{environment}: {{'*': [p]}}\n"),
        );
        server.write(
            &format!("/srv/{root}/p.sls"),
            &format!("{environment}: seen\n"),
        );
    }
    server.write(
        "/srv/salt/a.sls",
        "/srv/{{ grains.id }}-{{ pillar.get('dev', 'unseen') }}: file.directory
{% if grains.id == 'real' %}bash -c 'true </dev/tcp/127.0.0.1/22030': cmd.run{% endif %}\n",
    );
    let run = server.run("salt-ssh --out json --static '*' state.apply a");
    run.shows(
        20,
        &[
            "/srv/dry-unseen",
            "port forwarding failed",
            "did you mean 'user'?",
        ],
    );
    let states = run.json()["real"].as_object().unwrap().clone();
    assert!(
        states.len() == 2 && states.values().all(|it| it["result"] == true),
        "{run}"
    );
    assert_eq!(server.on_host("ls /srv"), "real-seen\n");
}
