//! What is printed, and the exit code. The layouts are those of salt-ssh 3007.16.

use serde_json::json;

use crate::Server;

const ERROR: &str = "    _error:\n        The command resulted in a non-zero exit code\n";

#[test]
#[cfg_attr(
    lacks = "sshd",
    ignore = "needs root, and the server that .ci/install unpacks"
)]
fn each_kind_of_result() {
    let server = Server::start();
    server.write(
        "/srv/salt/good.sls",
        "/srv/file:\n  file.managed:\n    - contents: {{ grains.id }} on {{ grains.nodename }}\n",
    );
    server.write("/srv/salt/bad.sls", "nope: test.fail_without_changes\n");
    server.write("/srv/salt/broken.sls", "{{ missing.value }}\n");
    server.write("/srv/salt/top.sls", "base: {other: [good]}\n");

    assert_eq!(
        server.run("salt-ssh web1 test.ping").ok(),
        "web1:\n    True\n"
    );
    let good = server.run("qubesctl ssh web1 state.apply good");
    good.shows(
        0,
        &[
            "web1:\n----------\n          ID: /srv/file\n",
            "\nSummary for web1\n",
        ],
    );
    assert_eq!(
        server.on_host("cat /srv/file; ! python3 -V"),
        "web1 on server\n"
    );
    server
        .run("salt-ssh web1 state.apply bad")
        .shows(20, &["      Result: False\n", "\nSummary for web1\n"]);
    server
        .run("salt-ssh web1 state.apply broken")
        .shows(20, &["web1:\n    - Rendering SLS 'base:broken' failed"]);
    server.run("salt-ssh web1 state.apply nosuch").shows(
        20,
        &["web1:\n    - No matching sls found for 'nosuch' in env 'base'"],
    );
    server
        .run("salt-ssh web1 state.highstate")
        .shows(20, &["web1:\n    - No top entry"]);
    server.run("salt-ssh web1 no.such").shows(
        20,
        &[
            ERROR,
            "retcode:\n        255\n",
            "'no.such' is not available.",
        ],
    );

    let refused = "down:\n    ssh: connect to host 127.0.0.1 port 22023: Connection refused\n";
    let listed = server.run("salt-ssh -L web1,down,nope test.ping");
    listed
        .shows(20, &["web1:\n    True\n", refused])
        .complains(20, "has no host 'nope'");
    server
        .run("salt-ssh --frobnicate web1 test.ping")
        .complains(64, "Usage: salt-ssh");
}

#[test]
#[cfg_attr(
    lacks = "sshd",
    ignore = "needs root, and the server that .ci/install unpacks"
)]
fn data_is_one_document_for_each_host_or_for_all() {
    let server = Server::start();
    server.write(
        "/etc/salt/roster",
        "{% for n in [1, 2] %}\nweb{{ n }}: {host: 127.0.0.1, port: 22022}\n{% endfor %}",
    );
    let each = server
        .run("salt-ssh --out json --out-indent -1 '*' test.echo 'é' | sort")
        .ok();
    assert_eq!(each, "{\"web1\": \"\\u00e9\"}\n{\"web2\": \"\\u00e9\"}\n");
    let all = server
        .run("salt-ssh --out json --static '*' cmd.run 'seq 100000' --out-file out >&2; cat out")
        .json();
    assert_eq!(all["web2"].as_str().unwrap().lines().count(), 100_000);
    assert_eq!(all["web1"], all["web2"]);
    assert_eq!(
        server.run("salt-ssh --out yaml web1 test.ping").ok(),
        "web1: true\n"
    );
}

#[test]
#[cfg_attr(
    lacks = "sshd",
    ignore = "needs root, and the server that .ci/install unpacks"
)]
fn a_raw_command_needs_no_agent_and_its_text_is_cleaned() {
    let server = Server::start();
    let raw =
        server.run(r"salt-ssh --out json web1 -r 'printf \\033[2Jhi\\n; echo oops >&2; exit 3'");
    let error = "The command resulted in a non-zero exit code";
    let expected = json!({"stdout": "[2Jhi\n", "stderr": "oops\n", "retcode": 3, "parsed": null, "_error": error});
    assert_eq!((raw.code, &raw.json()["web1"]), (20, &expected));
    server
        .run("salt-ssh web1 -r hostname")
        .shows(0, &["    stdout:\n        server\n"]);
}

#[test]
#[cfg_attr(
    lacks = "sshd",
    ignore = "needs root, and the server that .ci/install unpacks"
)]
fn plan_apply_check_explain_and_events() {
    let server = Server::start();
    server.write("/srv/salt/top.sls", "base: {'web*': [site]}\n");
    server.write("/srv/salt/site.sls", "/srv/site: file.directory\n");
    server.run("salt-ssh web1 explain").shows(0, &["1. site"]);
    server.run("salt-ssh '*' check").ok();
    server
        .run("salt-ssh web1 plan")
        .shows(3, &["web1", "/srv/site"]);
    let looks = "echo before >o; for words in 'web1 plan' 'web1 check' 'web1 explain' -H 'web1 -r true'
        do salt-ssh $words --out-file o --out-file-append; done >printed; ! test -s printed && cat o";
    server.run(looks).shows(
        0,
        &[
            "before\n", "1 to add", "0 faults", "1. site", "down:", "retcode",
        ],
    );
    server
        .run("salt-ssh web1 -r true --out-file /dev/stdout --out-file-append")
        .shows(0, &["retcode"]);
    server
        .run("salt-ssh web1 apply --out-file /nosuch/o")
        .complains(1, "cannot write /nosuch/o");
    server.on_host("! test -e /srv/site");
    let applied = server.run("salt-ssh --events - web1 apply");
    applied.shows(
        0,
        &[
            r#""phase":"connect""#,
            r#""state":"/srv/site""#,
            r#""verdict":"ok""#,
            r#""exit_code":0"#,
        ],
    );
    server.run("salt-ssh web1 plan").ok();
    let live = server.run("TERM=xterm script -qec 'salt-ssh web1 state.apply' /dev/null");
    live.shows(0, &["0 of 1 ", "Summary for web1"]);

    server.write(
        "/srv/salt/site.sls",
        "/srv/other: file.directory\nx: file.mnaaged\n",
    );
    server.run("salt-ssh web1 check").shows(1, &["site.sls:2"]);
    server.run("salt-ssh web1 apply").complains(1, "site.sls:2");
    server.on_host("! test -e /srv/other");

    // An SLS for another kind of host does not stop this one, and a pillar can ask for a dry run.
    server.write(
        "/srv/salt/top.sls",
        "base: {'*': [secret], 'G@os:Windows': [site]}\n",
    );
    server.write(
        "/srv/salt/secret.sls",
        "a-{{ pillar.password }}: {file.directory: [name: /srv/dry, {{ pillar.password }}: 1]}\n",
    );
    server.write("/srv/pillar/top.sls", "base: {'*': [p]}\n");
    server.write(
        "/srv/pillar/p.sls",
        "password: hunter2hunter2\ntest: true\n",
    );
    server
        .run("salt-ssh web1 apply")
        .shows(0, &["Plan: 1 to add"]);
    server.on_host("! test -e /srv/dry");
    let events = server.run("salt-ssh --events - web1 state.apply");
    events.shows(0, &[r#""dry_run":true"#, "a-<pillar:password>"]);
    assert!(!events.stdout.contains("hunter2"), "{events}");
}

/// From a public report against Salt.
#[test]
#[cfg_attr(
    lacks = "sshd",
    ignore = "needs root, and the server that .ci/install unpacks"
)]
fn a_tarball_and_its_md5_come_over_https() {
    let server = Server::start();
    server.write("/srv/salt/top.sls", "base: {'*': [app]}\n");
    server.write(
        "/srv/salt/app.sls",
        "/srv/app: file.directory
unpack:
  archive.extracted:
    - name: /srv/app
    - source: https://localhost:8443/app.tar.gz
    - source_hash: https://localhost:8443/app.tar.gz.md5
",
    );
    let run = server.run(
        "mkdir -p www/app; cd www; echo hello >app/readme; tar czf app.tar.gz app; md5sum app.tar.gz >app.tar.gz.md5
         openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost -keyout ../key -out ../cert \
             -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE 2>/dev/null
         cat ../cert >>/etc/ssl/certs/ca-certificates.crt
         openssl s_server -WWW -accept 127.0.0.1:8443 -key ../key -cert ../cert &>../served </dev/zero &
         until grep -q ACCEPT ../served; do sleep 0.02; done
         rm ~/.ssh/known_hosts; salt-ssh web1 state.highstate -i test=False && salt-ssh web1 state.highstate",
    );
    run.shows(0, &["Succeeded: 2 (changed=2)\n", "Succeeded: 2\n"]);
    let left = "find /tmp /run /var/tmp /var/cache /var/lib /root -mindepth 1 ! -name 'sshd*' ! -name mount";
    assert_eq!(
        server.on_host(&format!("cat /srv/app/app/readme; {left}")),
        "hello\n"
    );
}
