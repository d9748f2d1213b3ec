//! `qubesctl explain QUBE [SLS]`

use crate::sandbox::Sandbox;
use crate::scratch::{Tree, assert_says};

fn host() -> Sandbox {
    let host = Sandbox::new();
    host.write(
        "/srv/user_salt/top.sls",
        "user:
  'I@qubes:type:app':
    - apps
  'G@os:Debian':
    - debian
  work,personal:
    - match: list
    - mail
    - apps
",
    )
    .write("/srv/salt/_tops/base/all.top", "base:\n  '*': ['pack.*']\n")
    .write("/srv/salt/pack/b.sls", "")
    .write("/srv/salt/pack/a.sls", "")
    .write("/srv/user_salt/apps.sls", "include: [common]")
    .write("/srv/user_salt/common.sls", "")
    .write("/srv/user_salt/debian.sls", "")
    .write("/srv/user_salt/mail.sls", "");
    host
}

/// It must start no qube.
#[track_caller]
fn explain(host: &Sandbox, arguments: &str) -> String {
    let run = host.run(&format!("qubesctl explain {arguments}"));
    let starts = |call: &String| call.starts_with("admin.vm.Start");
    assert!(!run.calls.iter().any(starts), "{:?}", run.calls);
    run.ok()
}

#[test]
fn each_sls_is_listed_in_order_with_its_entry_matcher_and_environment() {
    assert_eq!(
        explain(&host(), "work"),
        "\
The tops give work these SLS, in this order:
  1. pack.a  /srv/salt/_tops/base/all.top:2  '*' (compound) in base
  2. pack.b  /srv/salt/_tops/base/all.top:2  '*' (compound) in base
  3. apps    /srv/user_salt/top.sls:2  'I@qubes:type:app' (compound) in user
  4. debian  /srv/user_salt/top.sls:4  'G@os:Debian' (compound) in user; only if the running qube's grains match
  5. mail    /srv/user_salt/top.sls:6  'work,personal' (list) in user
"
    );
}

#[test]
fn a_named_sls_gets_a_verdict_and_its_reason() {
    let host = host();
    for (arguments, expected) in [
        (
            "work mail",
            "mail applies to work:\n  /srv/user_salt/top.sls:6  'work,personal' (list) in user\n",
        ),
        (
            "vault mail",
            "mail does not apply to vault:\n  /srv/user_salt/top.sls:6  'work,personal' (list) in user does not match vault\n",
        ),
        (
            "vault common",
            "common applies to vault:\n  included by apps: /srv/user_salt/top.sls:2  'I@qubes:type:app' (compound) in user\n",
        ),
    ] {
        assert_eq!(explain(&host, arguments), expected);
    }
    assert_says(
        &explain(&host, "vault debian"),
        &["debian may apply to vault:"],
    );

    let run = host.run("qubesctl explain wrok");
    assert_eq!(run.code, 1, "{run}");
    assert_says(&run.stderr, &["there is no qube 'wrok'"]);
}

#[test]
fn what_needs_the_running_qube_is_not_judged_and_is_not_run_in_dom0() {
    let host = host();
    let asks = "{{ salt['cmd.run']('touch /home/asked') }}";
    host.write("/srv/user_salt/apps.sls", asks);
    assert_says(
        &explain(&host, "vault mail"),
        &["mail is not known to apply to vault:", "Not judged: apps"],
    );
    host.write("/srv/salt/_tops/base/all.top", asks);
    assert_says(
        &explain(&host, "vault"),
        &["1. apps", "Not judged: /srv/salt/_tops/base/all.top"],
    );
    host.run("test ! -e /home/asked").ok();

    host.write("/srv/salt/_tops/base/broken.top", "base: [");
    let run = host.run("qubesctl explain vault");
    assert_eq!(run.code, 1, "{run}");
    assert_says(&run.stderr, &["broken.top"]);
}

#[test]
fn each_cause_of_an_sls_not_applying_is_named() {
    let tree = Tree::new();
    assert_eq!(
        tree.run("explain dom0").ok(),
        "No top entry matches dom0.\n"
    );
    tree.write(
        "/srv/user_salt/top.sls",
        "base:\n  dom0: [misplaced]\nuser:\n  dom0: [missing]\n",
    )
    .write("/srv/salt/idle.top", "base:\n  dom0: [idle]\n")
    .write(
        "/srv/salt/templated.top",
        "base:\n  {{ grains.id }}: [templated]\n",
    )
    .write("/srv/salt/unnamed.sls", "");
    for (name, cause) in [
        ("misplaced", "top.sls:2  the 'base:' section is ignored"),
        ("missing", "but user has no such SLS"),
        (
            "idle",
            "/srv/salt/idle.top:2  is not enabled; run `qubesctl top.enable idle`",
        ),
        ("templated", "/srv/salt/templated.top  is not enabled"),
        (
            "unnamed",
            "unnamed does not apply to dom0:\n  no top entry names it",
        ),
        (
            "unamed",
            "no such SLS in any environment; did you mean 'unnamed'?",
        ),
    ] {
        assert_says(&tree.run(&format!("explain dom0 {name}")).ok(), &[cause]);
    }
    assert_eq!(tree.run("explain").code, 2);
}

#[test]
fn templates_change_nothing_in_dom0() {
    let tree = Tree::new();
    let mark = tree.path("/srv/mark");
    let touches = format!("{{% do salt.state.single('file.touch', {mark:?}) %}}");
    tree.write(
        "/srv/user_salt/top.sls",
        "user: {dom0: [own], work: [tops]}",
    )
    .write("/srv/user_salt/own.sls", touches)
    .write(
        "/srv/user_salt/tops.sls",
        "{% do salt.top.enable('spare') %}",
    )
    .write("/srv/salt/spare.top", "base: {}");
    let before = tree.fingerprint("/srv");
    assert_says(&tree.run("explain dom0 other").ok(), &["does not apply"]);
    assert_says(&tree.run("explain work other").ok(), &["Not judged: tops"]);
    assert_eq!(tree.fingerprint("/srv"), before);
}
