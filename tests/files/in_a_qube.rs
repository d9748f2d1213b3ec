//! The states in a qube of the sandbox, run through a management disposable.

use std::fs;

use memchr::memmem;
use sha2::{Digest, Sha256};

use crate::archives::tarball;
use crate::sandbox::Sandbox;
use crate::server::{Proxy, Server};

const APPLY: &str = "qubesctl --skip-dom0 --show-output --targets debian-12 state.sls case";

fn host_with(sls: &str) -> Sandbox {
    let host = Sandbox::new();
    host.write("/srv/salt/case.sls", sls);
    host
}

#[test]
#[cfg_attr(lacks = "root", ignore = "needs root")]
fn the_states_work_and_settle_where_there_is_no_python() {
    const KEY: &str = "AAAAC3NzaC1lZDI1NTE5AAAAIAEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEB";
    let host = host_with(&format!(
        "
/etc/app/conf:
  file.managed: [source: 'salt://conf.j2', template: jinja, context: {{colour: red}}, makedirs: True, user: user]
/etc/app/tree: {{file.recurse: [source: 'salt://tree', file_mode: 600]}}
/etc/app/link: {{file.symlink: [target: conf]}}
/etc/app/data: {{file.serialize: [dataset: {{a: 1}}]}}
/etc/app/ini: {{ini.options_present: [sections: {{main: {{a: 1}}}}]}}
/etc/app/notes:
  file.append: [text: first]
/etc/app: {{archive.extracted: [source: 'salt://app.tgz']}}
replaced: {{file.replace: [name: /etc/app/app/run, pattern: '^r(?=un)', repl: f]}}
app.test: {{host.present: [ip: 192.0.2.1]}}
ssh-ed25519 {KEY} me: {{ssh_auth.present: [user: user]}}
known.test: {{ssh_known_hosts.present: [user: user, enc: ssh-ed25519, key: {KEY}]}}
/etc/profile.d/word.sh: {{file.managed: [contents: export WORD=profile]}}
salt://script.sh: {{cmd.script: [runas: user, args: given, creates: /home/user/ran]}}
"
    ));
    host.write(
        "/srv/salt/map.jinja",
        "{% set here = salt['cmd.run']('cat /etc/here') %}",
    )
    .write(
        "/srv/salt/conf.j2",
        "{% from 'map.jinja' import here with context %}{{ here }} {{ colour }} {{ grains.id }}\n",
    )
    .write("/srv/salt/tree/sub/leaf", "leaf\n")
    .write("/srv/salt/app.tgz", tarball())
    .write("/srv/salt/script.sh", "echo $(id -un) $WORD $1 >ran\n");
    // The disposable is based on the second.
    for template in ["debian-12", "fedora-38"] {
        let script = format!(
            "echo in-{template} >/etc/here; rm -f /usr/bin/python* /usr/local/bin/python*; ! compgen -c python"
        );
        host.in_qube(template, &script).ok();
    }
    let preview = host.run(&format!("{APPLY} test=True")).stdout;
    assert!(
        preview.contains("Result: None") && preview.contains("Total states run:     13"),
        "{preview}"
    );
    host.in_qube("debian-12", "test ! -e /etc/app -a ! -e /home/user/.ssh")
        .ok();

    let first = host.run(APPLY).ok();
    assert!(first.contains("Succeeded: 13 (changed=13)"), "{first}");
    let look = "cd /etc/app; cat link tree/sub/leaf data ini notes app/run ~user/ran; grep app.test /etc/hosts
        cd ~user; cat .ssh/authorized_keys; ssh-keygen -F known.test -f .ssh/known_hosts | grep -c '^|1|'
        stat -c '%U %a' /etc/app/conf /etc/app/tree/sub/leaf .ssh .ssh/*";
    assert_eq!(
        host.in_qube("debian-12", look).ok(),
        format!(
            "in-debian-12 red debian-12\nleaf\na: 1\n[main]\na = 1\nfirst\nfun\nuser profile given\n192.0.2.1\t\tapp.test\n\
             ssh-ed25519 {KEY} me\n1\nuser 644\nroot 600\nuser 700\nuser 600\nuser 600\n"
        )
    );
    let second = host.run(APPLY).ok();
    assert!(second.contains("Succeeded: 13\n"), "{second}");
    host.run("test ! -e /etc/app").ok();
}

/// The qubes of a sandbox share one network, so the target is told by what it alone trusts.
#[test]
fn the_target_downloads_with_its_own_names_and_trust_store() {
    let server = Server::start();
    let (archive, digest) = (
        server.offer("/app.tgz", tarball()),
        hex::encode(Sha256::digest(tarball())),
    );
    let sums = server.offer("/SUMS", format!("{digest}  app.tgz\n"));
    let host = host_with(&format!(
        "
localhost: {{host.present: [ip: '::1', clean: True]}}
/home/opt: {{archive.extracted: [source: '{archive}', source_hash: '{sums}']}}
/home/copy: {{file.managed: [source: '{archive}', source_hash: '{sums}']}}
"
    ));
    let refused = host.run(APPLY);
    assert_eq!(
        refused.stdout.matches("not signed by an authority").count(),
        2,
        "{refused}"
    );
    assert!(server.requests().is_empty());

    let authority = fs::read(server.authority()).unwrap();
    host.write_in("debian-12", "/etc/ssl/certs/ca-certificates.crt", authority);
    host.run(APPLY).ok();
    let requests = server.requests();
    assert!(
        requests.len() == 4 && requests.iter().all(|request| request.is_ipv6),
        "{requests:?}"
    );
    assert_eq!(
        host.in_qube("debian-12", "cat /home/opt/app/run; sha256sum </home/copy")
            .ok(),
        format!("run\n{digest}  -\n")
    );
}

/// As a template, which has no network, reaches its updates proxy.
#[test]
fn an_earlier_state_can_choose_the_proxy() {
    let server = Server::start();
    let (proxy, url) = (
        Proxy::start(Some(&server)),
        server.offer("/file", "proxied\n"),
    );
    let host = host_with(&format!(
        "
proxy: {{environ.setenv: [value: {{https_proxy: 'http://{}'}}]}}
/home/file: {{file.managed: [source: '{url}', skip_verify: True, verify_ssl: False]}}
",
        proxy.address
    ));
    host.run(APPLY).ok();
    assert_eq!(proxy.heads().len(), 1);
    assert_eq!(
        host.in_qube("debian-12", "cat /home/file").ok(),
        "proxied\n"
    );
}

#[test]
fn a_large_file_is_streamed_and_sent_only_when_the_target_lacks_it() {
    const MEBIBYTES: usize = 24;
    const MARK: &[u8] = b"\0the large file";
    let peak = "grep VmHWM /proc/$PPID/status";
    let host = host_with(&format!(
        "
before: {{cmd.run: [name: {peak}]}}
/home/large: {{file.managed: [source: 'salt://large']}}
after: {{cmd.run: [name: {peak}]}}
"
    ));
    let mut piece = MARK.to_vec();
    piece.resize(1 << 20, 0);
    host.write("/srv/salt/large", piece.repeat(MEBIBYTES));
    host.set_faults("qubes: {debian-12: {record: true}}");
    let marks_sent = || memmem::find_iter(&host.sent_to("debian-12"), MARK).count();

    let first = host.run(APPLY).ok();
    // The end of a frame may split a mark.
    assert!(marks_sent() > MEBIBYTES / 2);
    let kibibytes = |line: &str| {
        line.split_once("VmHWM:")?
            .1
            .split_whitespace()
            .next()?
            .parse()
            .ok()
    };
    let peaks: Vec<usize> = first.lines().filter_map(kibibytes).collect();
    assert!(
        matches!(peaks[..], [before, after] if after - before < MEBIBYTES << 9),
        "{first}"
    );

    let second = host.run(APPLY).ok();
    assert!(
        second.contains("File /home/large is in the correct state"),
        "{second}"
    );
    assert_eq!(marks_sent(), 0);
    let size = host.in_qube("debian-12", "stat -c %s /home/large").ok();
    assert_eq!(size.trim(), (MEBIBYTES << 20).to_string());
}

/// The daemon holds the command's output, and writes to it only once a later state has told it to.
#[test]
fn a_daemon_that_is_left_behind_hangs_nothing_and_lives_on() {
    let host = host_with(
        "
start:
  cmd.run:
    - name: mkfifo go done; (read <go; echo late; echo late >&2; echo alive >done; exec sleep 900) & echo started
    - cwd: /home
    - shell: /bin/bash
ask: {cmd.run: [name: echo >go; cat done, cwd: /home]}
",
    );
    let printed = host.run(&APPLY.replace("--skip-dom0 ", "")).ok();
    let said = |word| printed.lines().filter(|line| line.trim() == word).count();
    assert_eq!(
        [said("started"), said("alive"), said("late")],
        [2, 2, 0],
        "{printed}"
    );
}

/// Qubes' bind-dirs makes mount points of files in /etc.
#[test]
fn a_mount_point_is_overwritten_and_a_full_disk_spoils_nothing() {
    let host = host_with(
        "
prepare:
  cmd.run:
    - name: echo a longer line | tee /home/kept /mnt/old; touch /etc/bound; mount --bind /home/kept /etc/bound
/etc/bound: {file.managed: [contents: new]}
/mnt/old: {file.managed: [source: 'salt://large']}
look: {cmd.run: [name: 'echo $(cat /home/kept /mnt/old; ls -A /mnt)']}
",
    );
    host.write("/srv/salt/large", vec![b'x'; 1 << 20]);
    host.set_faults("qubes: {debian-12: {full: {/mnt: 64}}}");
    let run = host.run(APPLY);
    for expected in [
        "No space left on device",
        "Failed:    1\n",
        " new a longer line old\n",
    ] {
        assert!(run.stdout.contains(expected), "{expected}: {run}");
    }
}

#[test]
#[cfg_attr(lacks = "root", ignore = "needs root")]
fn a_link_in_a_home_does_not_steer_root_to_another_file() {
    let host = host_with("ssh-ed25519 AAAA: {ssh_auth.present: [user: user]}");
    host.in_qube("debian-12", "mkdir /etc/keys; ln -s /etc/keys ~user/.ssh")
        .ok();
    let run = host.run(APPLY);
    assert!(
        run.stdout
            .contains("leads to /etc/keys, which does not belong to user"),
        "{run}"
    );
    assert_eq!(host.in_qube("debian-12", "ls -A /etc/keys").ok(), "");

    // This one leads nowhere until root has created `missing`.
    let detour =
        "cd ~user; mv .ssh out; mkdir .ssh; ln -s ../missing/../out/new .ssh/authorized_keys";
    host.in_qube("debian-12", detour).ok();
    let run = host.run(APPLY);
    assert!(run.stdout.contains("Failed:    1\n"), "{run}");
    assert_eq!(host.in_qube("debian-12", "ls -A /etc/keys").ok(), "");
}

#[test]
fn a_removal_that_fails_half_way_lists_what_is_gone() {
    let host = host_with(
        "
prepare:
  cmd.run:
    - name: for d in tidied directory recurse; do mkdir /mnt/$d; touch /mnt/$d/a /mnt/$d/b; mount --bind /etc/hostname /mnt/$d/b; done
/mnt/tidied: file.tidied
/mnt/directory: {file.directory: [clean: True]}
/mnt/recurse: {file.recurse: [source: 'salt://tree', clean: True]}
",
    );
    host.write("/srv/salt/tree/file", "");
    let run = host.run(APPLY);
    assert!(run.stdout.contains("Failed:    3\n"), "{run}");
    for state in ["tidied", "directory", "recurse"] {
        let is_listed = |name| run.stdout.contains(&format!("- /mnt/{state}/{name}\n"));
        assert!(is_listed("a") && !is_listed("b"), "{state}: {run}");
    }
}
