//! A user's Python modules in dom0, through a disposable and with `--direct`.
//! tests/salt/cases/own_modules.yaml compares their behaviour with Salt's.

#![allow(clippy::disallowed_methods, reason = "not a part of qubesctl")]

#[path = "../support/sandbox.rs"]
mod sandbox;

use sandbox::{Run, Sandbox};

/// Each way to run, and the host that it runs on.
const ROUTES: [(&str, &str); 3] = [
    ("", "dom0"),
    ("--skip-dom0 --targets debian-12 --show-output", "debian-12"),
    (
        "--skip-dom0 --targets debian-12 --show-output --direct",
        "debian-12",
    ),
];

fn on_every_route(host: &Sandbox, command: &str, check: impl Fn(&Run, &str)) {
    for (flags, id) in ROUTES {
        check(&host.run(&format!("qubesctl {flags} {command}")), id);
    }
}

#[track_caller]
fn assert_says(run: &Run, succeeds: bool, texts: &[&str]) {
    assert_eq!(run.code == 0, succeeds, "{run}");
    for text in texts {
        assert!(run.to_string().contains(text), "no {text:?} in: {run}");
    }
}

fn write_kit(host: &Sandbox, word: &str) {
    host.write(
        "/srv/salt/_modules/kit.py",
        format!("def word():\n    return '{word}'\n"),
    );
    host.write(
        "/srv/salt/_grains/kit.py",
        format!("def grains():\n    return {{'word': '{word}'}}\n"),
    );
    host.write(
        "/srv/user_salt/_states/kit.py",
        format!(
            "def said(name):\n    return dict(name=name, result=True, changes={{}}, comment=name + '-{word}')\n"
        ),
    );
}

#[test]
fn an_added_edited_or_deleted_module_shows_on_the_next_run() {
    let host = Sandbox::new();
    host.write(
        "/srv/salt/use.sls",
        "{{ salt['kit.word']() }}-{{ grains.word }}: kit.said\n",
    );
    // Of one length, so that a cache that goes by size would miss the edit.
    for word in ["old", "new"] {
        write_kit(&host, word);
        on_every_route(&host, "state.sls use", |run, _| {
            assert_says(run, true, &[&format!("Comment: {word}-{word}-{word}")]);
        });
    }
    // A copy that a sync left must not bring a deleted module back.
    host.run("qubesctl saltutil.sync_all && rm /srv/{salt,user_salt}/_*/kit.py")
        .ok();
    on_every_route(&host, "kit.word", |run, _| {
        assert_says(run, false, &["'kit.word' is not available"]);
    });
    on_every_route(&host, "state.single kit.said x", |run, _| {
        assert_says(run, false, &["'kit.said' was not found"]);
    });
    on_every_route(&host, "grains.get word default=gone", |run, _| {
        assert_says(run, true, &["gone"])
    });
}

#[test]
fn a_state_runs_on_its_host_with_all_the_dunders() {
    let host = Sandbox::new();
    host.write("/srv/pillar/_tops/base/site.top", "base: {'*': [site]}");
    host.write("/srv/pillar/site.sls", "title: Welcome");
    host.write("/srv/salt/site/page", "{{ words }}\n");
    host.write(
        "/srv/salt/_states/long_name.py",
        r#"
import socket

def __virtual__():
    return "site"

def page(name):
    __context__["calls"] = __context__.get("calls", 0) + 1
    words = [__pillar__["title"], __salt__["pillar.get"]("title"), __grains__["id"], __opts__["id"],
             socket.gethostname(), __salt__["cmd.run"]("uname -n"), str(__context__["calls"])]
    return __states__["file.managed"](
        name, source="salt://site/page", template="jinja", context={"words": " ".join(words)})
"#,
    );
    host.write(
        "/srv/salt/pages.sls",
        "/etc/first: site.page\n/etc/second: site.page\n",
    );
    on_every_route(&host, "state.sls pages", |run, id| {
        assert_says(run, true, &["changed=2"]);
        let take = "cat /etc/second && rm /etc/first /etc/second";
        let page = if id == "dom0" {
            host.run(take)
        } else {
            host.in_qube(id, take)
        };
        assert_eq!(
            page.ok(),
            format!("Welcome Welcome {id} {id} {id} {id} 2\n")
        );
    });
    on_every_route(&host, "state.sls pages test=True", |run, _| {
        assert_says(run, true, &["Result: None"]);
    });
    host.run("! test -e /etc/first && qvm-run debian-12 '! test -e /etc/first'")
        .ok();
}

#[test]
fn a_module_that_does_not_load_says_why_where_it_is_called() {
    let host = Sandbox::new();
    host.write("/srv/salt/_states/broken.py", "def f(:\n");
    host.write("/srv/salt/_states/inside.py", "import salt.utils.path\n");
    host.write(
        "/srv/salt/_states/dying.py",
        "import os\ndef f(name):\n    os._exit(3)\n",
    );
    host.write(
        "/srv/salt/_states/polite.py",
        "from salt.exceptions import CommandExecutionError\n\
         def f(name):\n    print('noise')\n    raise CommandExecutionError('not today')\n",
    );
    host.write(
        "/srv/salt/all.sls",
        "a: broken.f\nb: inside.f\nc: dying.f\nd: polite.f\ne: test.nop\n",
    );
    on_every_route(&host, "state.sls all", |run, _| {
        let causes = [
            "cannot load /srv/salt/_states/broken.py: SyntaxError",
            "'salt.utils' is part of Salt",
            "python3 ended unasked",
            "not today",
            "Succeeded: 1",
        ];
        assert_says(run, false, &causes);
    });
    host.write("/srv/salt/_modules/needy.py", "import no_such_library\n");
    host.write(
        "/srv/salt/uses.sls",
        "a: test.nop\n{{ salt['needy.f']() }}: test.nop\n",
    );
    on_every_route(&host, "state.sls uses", |run, _| {
        assert_says(
            run,
            false,
            &["uses.sls", "_modules/needy.py", "no_such_library"],
        );
    });
    // A missing grain could change what the tops match, so no state runs.
    host.write("/srv/salt/_grains/odd.py", "def f():\n    return 1 / 0\n");
    on_every_route(&host, "state.single test.nop x", |run, _| {
        assert_says(run, false, &["_grains/odd.py", "ZeroDivisionError"]);
    });
}

#[test]
fn python_is_started_only_for_a_module_of_the_users_own() {
    let host = Sandbox::new();
    // It comes first on PATH, and leaves a mark.
    let python = "#!/bin/sh\ntouch /etc/python-ran; echo no python here >&2; exit 1\n";
    host.write("/usr/local/bin/python3", python);
    host.write_in("debian-12", "/usr/local/bin/python3", python);
    host.write(
        "/srv/salt/plain.sls",
        "{{ grains.os }} {{ salt['cmd.run']('echo x') }}: test.nop\n",
    );
    let run_plain = || {
        on_every_route(&host, "state.sls plain", |run, _| {
            assert_says(run, true, &[])
        });
        host.run("! test -e /etc/python-ran && qvm-run debian-12 '! test -e /etc/python-ran'")
            .ok();
    };
    run_plain();
    // Neither a stock module nor one that is not called needs it.
    host.write("/srv/salt/_grains/whonix.py", "raise SystemExit");
    host.write("/srv/salt/_modules/kit.py", "def word():\n    return 1\n");
    run_plain();
    on_every_route(&host, "kit.word", |run, _| {
        assert_says(run, false, &["_modules/kit.py", "no python here"]);
    });
    host.run("test -e /etc/python-ran && qvm-run debian-12 'test -e /etc/python-ran'")
        .ok();
}

#[test]
fn a_qube_is_sent_only_the_modules_that_its_states_reach() {
    let host = Sandbox::with_host("network: none");
    host.set_faults("qubes: {vault: {record: true}}")
        .write("/srv/salt/_modules/first.py", "def word():\n    return 'one'\n")
        .write("/srv/salt/_modules/second.py", "import lent\ndef word():\n    return lent.WORD\n")
        .write("/srv/salt/_utils/lent.py", "WORD = 'two'\n")
        .write(
            "/srv/salt/_states/kit.py",
            "def said(name):\n    return dict(name=name, result=True, changes={}, comment=name + __salt__['second.word']())\n",
        )
        .write("/srv/salt/case.sls", "{{ salt['first.word']() }}{{ salt.nosuch is defined }}: kit.said");
    for kind in ["modules", "states", "utils"] {
        let text = "# for-another-qube\ndef __virtual__():\n    return True\n";
        host.write(&format!("/srv/salt/_{kind}/other.py"), text);
    }
    let run = host.run("qubesctl --skip-dom0 --targets vault --show-output state.sls case");
    assert_says(&run, true, &["oneFalsetwo"]);
    let sent = host.sent_to("vault");
    let holds = |text: &str| memchr::memmem::find(&sent, text.as_bytes()).is_some();
    assert!(holds("WORD = 'two'") && !holds("for-another-qube"));
}
