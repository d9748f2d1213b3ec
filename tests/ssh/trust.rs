//! What a host gets, what is left on it, and what a lost connection does.

use crate::Server;

/// Copies what each `ssh` is sent to `/root/sent`.
const TAP: &str = "#!/bin/bash\nexec /usr/bin/ssh \"$@\" < <(tee -a /root/sent)\n";

#[test]
#[cfg_attr(
    lacks = "sshd",
    ignore = "needs root, and the server that .ci/install unpacks"
)]
fn a_host_gets_its_own_pillar_and_a_packed_binary() {
    let server = Server::start();
    server.write("/root/bin/ssh", TAP);
    server.write(
        "/etc/salt/roster",
        "web1: {host: 127.0.0.1, port: 22022, grains: {tier: front, kernel: Linux}}\ndb: {host: localhost, port: 22023}\n",
    );
    server.write(
        "/srv/pillar/top.sls",
        "base:\n  'G@tier:front and G@kernel:Linux': [front]\n  'db or G@role:db': [db]\n",
    );
    server.write(
        "/srv/pillar/front.sls",
        "word: for {{ grains.id }} in {{ grains.tier }}\n",
    );
    server.write("/srv/pillar/db.sls", "other: marked-for-db\n");
    server.write("/srv/salt/db.sls", "# marked-for-db\n");
    server.write("/srv/salt/word.sls", "/srv/word:\n  file.managed:\n    - contents: {{ pillar.word }} as {{ grains.role }}, {{ pillar | length }}\n");
    server.on_host("echo 'role: db' >/etc/salt/grains");
    server
        .run("PATH=/root/bin:$PATH salt-ssh web1 state.apply word")
        .ok();
    assert_eq!(
        server.on_host("cat /srv/word"),
        "for web1 in front as db, 1\n"
    );
    server
        .run("grep -qa 'for web1' sent && ! grep -qa marked-for-db sent")
        .ok();
    server
        .run("(($(stat -c %s sent) * 2 < $(stat -c %s /usr/bin/qubesctl)))")
        .ok();

    server.on_host("echo 'os: Chosen' >/etc/salt/grains");
    server.write("/srv/pillar/top.sls", "base:\n  'G@os:Chosen': [db]\n");
    server.run("salt-ssh web1 pillar.items").shows(
        20,
        &["the grain 'os', for which a host could claim anything"],
    );

    server.write("/srv/pillar/top.sls", "base:\n  web1: [front]\n");
    server.on_host("echo 'nodename: db' >/etc/salt/grains");
    server
        .run("salt-ssh web1 state.apply word")
        .shows(20, &["is 'db', which is another host of the roster"]);
}

#[test]
#[cfg_attr(
    lacks = "sshd",
    ignore = "needs root, and the server that .ci/install unpacks"
)]
fn a_state_outlives_its_connection_and_nothing_is_left() {
    let server = Server::start();
    server.write(
        "/srv/salt/slow.sls",
        "touch /srv/begun; until test -e /srv/go; do sleep 0.02; done; touch /srv/finished: cmd.run\ntouch /srv/second: cmd.run\n",
    );
    server.write(
        "/root/bin/ssh",
        "#!/bin/sh\necho $$ >/root/pid\nexec /usr/bin/ssh \"$@\"\n",
    );
    let run = server.run(
        "PATH=/root/bin:$PATH salt-ssh web1 state.apply slow & run=$!
         until on-host 'test -e /srv/begun'; do kill -0 $run || exit; sleep 0.05; done; kill -KILL $(cat pid); wait $run",
    );
    run.shows(20, &["lost the target"])
        .complains(20, "goes on to its end on the host");
    let left = server.on_host(
        "touch /srv/go; while test -e /run/qubesctl.lock; do sleep 0.02; done
         ls /srv; find /tmp /var/tmp /var/cache -mindepth 1",
    );
    assert_eq!(left, "begun\nfinished\ngo\n");
}

#[test]
#[cfg_attr(
    lacks = "sshd",
    ignore = "needs root, and the server that .ci/install unpacks"
)]
fn another_cpu_needs_a_binary_of_its_own_and_a_bare_host_needs_no_unpacker() {
    let server = Server::start();
    server.write("/root/bin/ssh", TAP);
    let pose_as = |cpu: &str| {
        server.write(
            "/usr/local/bin/uname",
            &format!("#!/bin/sh\necho Linux {cpu}\n"),
        );
        server.run("PATH=/root/bin:$PATH salt-ssh web1 test.ping")
    };
    pose_as("riscv64").shows(
        20,
        &["the host's CPU is riscv64", "as /usr/bin/qubesctl.riscv64"],
    );
    server
        .run("cp /usr/bin/true /usr/bin/qubesctl.riscv64")
        .ok();
    pose_as("riscv64").shows(20, &["is not version"]);
    server
        .run("ln -sf qubesctl /usr/bin/qubesctl.riscv64; ln -s qubesctl /usr/bin/qubesctl.other")
        .ok();
    pose_as("riscv64").shows(20, &["is not built for riscv64"]);
    server.run("! test -s sent").ok();

    server.run("rm /usr/bin/zstd /usr/bin/gzip").ok();
    pose_as("other").shows(0, &["True"]);
}
