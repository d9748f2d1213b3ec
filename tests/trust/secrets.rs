//! What leaves dom0, who can read what stays, and what the program opens.

use crate::{greeting_host, holds, host_with};

#[test]
fn no_qube_is_sent_anothers_pillar() {
    let host = host_with(
        "/home/everything:\n  file.recurse:\n    - source: salt://shared\n\
         /home/pillar:\n  file.managed:\n    - contents_pillar: password\n",
    );
    // The second pillar root lies inside a state root, and the first is linked into one.
    host.write(
        "/etc/salt/minion.d/zz-roots.conf",
        "file_roots: {base: [/srv/salt]}\npillar_roots: {base: [/srv/pillar, /srv/salt/shared/nested]}\n\
         pillar_opts: true\nlocal_note: secret-of-dom0\n",
    );
    host.write(
        "/srv/pillar/_tops/base/secrets.top",
        "base:\n  vault: [of_vault]\n  work: [of_work, more_of_work]\n",
    );
    host.write("/srv/pillar/of_vault.sls", "password: secret-of-vault\n");
    host.write("/srv/pillar/of_work.sls", "password: secret-of-work\n");
    host.write(
        "/srv/salt/shared/nested/more_of_work.sls",
        "token: secret-of-work\n",
    );
    host.write("/srv/salt/shared/public", "text-for-everyone\n");
    host.write("/srv/salt/unnamed", "text-that-no-state-names\n");
    host.run("cd /srv/salt/shared; ln -s /srv/pillar directory; ln -s ../../pillar/of_work.sls file; ln -s nested alias; ln nested/more_of_work.sls hard").ok();
    assert_eq!(
        host.run("qubesctl --dom0-only --id work pillar.items")
            .ok()
            .matches("secret-of-work")
            .count(),
        2
    );

    host.set_faults("qubes: {'*': {record: true}}");
    for (route, receivers) in [("", &["disp-mgmt-", "vault"][..]), ("--direct", &["vault"])] {
        host.run("qvm-run -p -u root vault 'rm -rf /home/everything /home/pillar'")
            .ok();
        host.run(&format!(
            "qubesctl --skip-dom0 {route} --targets vault state.highstate"
        ))
        .ok();
        for receiver in receivers {
            let sent = host.sent_to(receiver);
            assert!(
                holds(&sent, "secret-of-vault") && holds(&sent, "text-for-everyone"),
                "{receiver} {route}"
            );
            for secret in [
                "secret-of-work",
                "secret-of-dom0",
                "text-that-no-state-names",
            ] {
                assert!(
                    !holds(&sent, secret),
                    "{receiver} {route} was sent {secret}"
                );
            }
        }
    }
}

#[test]
fn logs_and_records_are_not_world_readable() {
    let host = greeting_host();
    let modes = host.run(
        "umask 0; install -m 664 /dev/null /var/log/qubes/mgmt-debian-12.log
         qubesctl --skip-dom0 --events /root/events --targets vault,debian-12 state.highstate >/dev/null
         stat -c %a /var/log/qubes/mgmt-{vault,debian-12}.log /var/lib/qubesctl/history/* /root/events /var/run/qubes/qubesctl",
    );
    assert_eq!(modes.ok(), "660\n660\n600\n600\n2770\n");
}

#[test]
fn each_target_gets_a_new_disposable_with_no_network_and_no_grant() {
    let host = greeting_host();
    let run = host.run(
        "qvm-prefs default-mgmt-dvm netvm sys-firewall; policy() { find /etc/qubes /run/qubes/policy.d -type f -exec cat {} + 2>/dev/null; }
         before=$(policy); for round in 1 2; do qubesctl --skip-dom0 --targets vault test.ping; done; test \"$before\" = \"$(policy)\"",
    );
    let created: Vec<_> = run
        .calls
        .iter()
        .filter(|call| call.starts_with("admin.vm.Create"))
        .collect();
    assert!(
        created.len() == 2 && created[0] != created[1],
        "{created:?}"
    );
    assert!(
        created
            .iter()
            .all(|call| call.starts_with("admin.vm.Create.DispVM+default-mgmt-dvm ")),
        "{created:?}"
    );
    let place = |start: &str| {
        run.calls
            .iter()
            .position(|call| call.starts_with(start))
            .unwrap_or_else(|| panic!("no {start}"))
    };
    for property in ["netvm", "default_dispvm"] {
        assert!(
            place(&format!("admin.vm.property.Set+{property} disp-mgmt-"))
                < place("admin.vm.Start+ disp-mgmt-")
        );
    }
    assert!(
        !run.calls
            .iter()
            .any(|call| call.starts_with("admin.vm.Start+ sys-")),
        "{:?}",
        run.calls
    );
    run.ok();
}

#[test]
fn no_role_listens() {
    const TRACE: &str = "strace -f -qq -e signal=none -e trace=listen,bind,execve";
    let host = greeting_host();
    host.write(
        "/etc/salt/minion.d/network.conf",
        "ipv6: true\nipc_mode: tcp\nmaster: localhost\n",
    );
    // In a qube the trace goes to standard error, and so to the log.
    host.set_faults(&format!(
        "qubes: {{'*': {{services: {{qubes.VMRootShell: 'exec {TRACE} bash'}}}}}}"
    ));
    host.run(&format!(
        "{TRACE} -o /root/trace qubesctl --targets vault grains.items"
    ))
    .ok();
    let traces = host.read("/root/trace") + &host.read("/var/log/qubes/mgmt-vault.log");
    for role in ["\"grains.items\"", "--as-controller", "--as-agent"] {
        assert!(traces.contains(role), "{role} was not traced: {traces}");
    }
    // Listing the addresses binds a netlink socket, which nobody can connect to.
    let listens = |line: &&str| {
        line.contains("listen(") || (line.contains("bind(") && !line.contains("AF_NETLINK"))
    };
    assert_eq!(traces.lines().find(listens), None);
}
