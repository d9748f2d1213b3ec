//! qrexec: the recordings of the real programs, and calls from qubes to dom0.

use serde_json::Value;

use crate::sandbox::Sandbox;
use crate::{json_lines, recordings, text};

/// The shell commands that arrange what an experiment's title describes.
fn preparation(experiment: &Value) -> String {
    let mut script =
        "rm -rf /{etc,run}/qubes/policy.d/{*,.??*} /etc/qubesctl-sandbox/*\n".to_owned();
    for (name, rules) in experiment["policy_files"].as_object().into_iter().flatten() {
        script += &format!(
            "printf %s {} >/etc/qubes/policy.d/{name}\n",
            quote(rules.as_str().unwrap())
        );
    }
    let title = text(experiment, "what");
    if title.contains("/run/qubes/policy.d") {
        script += "mkdir -p /run/qubes/policy.d
            echo 'qubes.VMShell * disp-mgmt-work work allow user=root' >/run/qubes/policy.d/30-test.policy\n";
    } else if title.contains("/etc/profile.d") {
        script +=
            "qvm-run -q -u root work 'echo echo hello from profile >/etc/profile.d/hello.sh'\n";
    } else if title.contains("which descriptors") {
        // The streams are sockets, as recorded, only where the sandbox relays them.
        script += "echo 'qubes: {work: {record: true}}' >/etc/qubesctl-sandbox/faults.yaml\n";
    }
    script
}

fn quote(word: &str) -> String {
    shlex::try_quote(word).unwrap().into_owned()
}

fn replay_release(release: &str) {
    let path = recordings(&format!("qrexec/r{release}.jsonl"));
    let all = json_lines(&path);
    // Left out: what has no single outcome, and `-e`, which the sandbox lacks.
    let experiments: Vec<&Value> = all
        .iter()
        .filter(|line| line["exit_code"].is_number() && line["argv"][1] != "-e")
        .collect();
    let mut script =
        "qvm-create -C DispVM -t default-mgmt-dvm -l black disp-mgmt-work; qvm-start work\n"
            .to_owned();
    for (number, experiment) in experiments.iter().enumerate() {
        let words: Vec<String> = experiment["argv"]
            .as_array()
            .unwrap()
            .iter()
            .map(|word| quote(word.as_str().unwrap()))
            .collect();
        let caller = if words[0] == "qrexec-client-vm" {
            "qvm-run -p disp-mgmt-work -- "
        } else {
            ""
        };
        script += &preparation(experiment);
        script += &format!(
            "printf %s {} | {caller}{} >/root/{number}.out 2>/root/{number}.err; echo $?\n",
            quote(text(experiment, "stdin")),
            words.join(" ")
        );
    }
    let host = Sandbox::with_host(&format!("release: '{release}'"));
    let codes = host.run(&script).ok();
    assert_eq!(codes.lines().count(), experiments.len());

    for (number, (experiment, code)) in experiments.iter().zip(codes.lines()).enumerate() {
        let stream = |name| -> String {
            std::fs::read(host.dom0_path(&format!("/root/{number}.{name}")))
                .unwrap()
                .into_iter()
                .map(char::from)
                .collect()
        };
        assert_eq!(
            (code, &*stream("out")),
            (
                &*experiment["exit_code"].to_string(),
                text(experiment, "stdout")
            ),
            "{experiment}"
        );
        // qrexec's own messages hold times and source lines; there, only their presence counts.
        match text(experiment, "stderr") {
            volatile if volatile.starts_with('<') => assert_ne!(stream("err"), "", "{experiment}"),
            exact => assert_eq!(stream("err"), exact, "{experiment}"),
        }
    }
    eprintln!(
        "R{release}: {} of {} qrexec experiments replayed",
        experiments.len(),
        all.len()
    );
}

#[test]
fn qrexec_behaves_as_recorded_on_r42() {
    replay_release("4.2");
}

#[test]
fn qrexec_behaves_as_recorded_on_r43() {
    replay_release("4.3");
}

#[test]
fn a_pushed_program_runs_and_then_talks_on_the_same_stream() {
    let script = r#"
        qvm-start vault
        coproc qrexec-client -d vault 'root:QUBESRPC qubes.VMRootShell dom0'
        { cat /usr/bin/cat; head -c 3000001 /dev/urandom; } >/tmp/program
        size=$(stat -c %s /tmp/program)
        { echo "head -c $size >/run/p && chmod +x /run/p && sha256sum </run/p && exec /run/p; exit 1"; cat /tmp/program; } >&${COPROC[1]}
        read -r -u ${COPROC[0]} sum
        [ "$sum" = "$(sha256sum </tmp/program)" ] && echo intact
        for round in 1 2 3; do echo $round >&${COPROC[1]}; read -r -u ${COPROC[0]} answer; echo $answer; done"#;
    for faults in ["", "qubes: {vault: {record: true}}"] {
        assert_eq!(
            Sandbox::new().set_faults(faults).run(script).ok(),
            "intact\n1\n2\n3\n",
            "{faults}"
        );
    }
}

#[test]
fn killing_a_qube_ends_its_processes_and_streams() {
    let script = "
        exec 3< <(qvm-run -p vault 'sleep 500 & echo up; sleep 500'; echo code $?)
        read -r -u 3 && qvm-kill vault && cat <&3";
    assert_eq!(Sandbox::new().run(script).ok(), "code 255\n");
}

#[test]
fn a_paused_qube_does_nothing_until_it_is_unpaused() {
    let script = "
        coproc qvm-run -p vault 'echo up; cat'
        read -r -u ${COPROC[0]} && qvm-pause vault && echo hello >&${COPROC[1]}
        read -r -t 0.3 -u ${COPROC[0]} || echo silent
        qvm-unpause vault && read -r -u ${COPROC[0]} && echo $REPLY";
    assert_eq!(Sandbox::new().run(script).ok(), "silent\nhello\n");
}

#[test]
fn a_qube_reaches_a_dom0_service_only_as_the_policy_says() {
    let host = Sandbox::with_host("qubes: {vault: {tags: [trusted]}}");
    host.write(
        "/etc/qubes-rpc/test.Hello",
        "#!/bin/sh\necho \"$(hostname) $QREXEC_REMOTE_DOMAIN $1 $(cat)\"; exit 7\n",
    );
    host.write(
        "/etc/qubes/policy.d/30-test.policy",
        "test.Hello +no * * deny\ntest.Hello * @tag:trusted @adminvm allow\n",
    );
    let call = |qube, service| {
        host.in_qube(
            qube,
            &format!("echo input | qrexec-client-vm dom0 '{service}'"),
        )
    };

    let allowed = call("vault", "test.Hello+a/b");
    assert_eq!(
        (allowed.code, &*allowed.stdout),
        (7, "dom0 vault a_b input\n"),
        "{allowed}"
    );
    for refused in [
        call("vault", "test.Hello+no"),
        call("debian-12", "test.Hello+a"),
    ] {
        assert_eq!(
            (refused.code, &*refused.stdout, &*refused.stderr),
            (126, "", "Request refused\n")
        );
    }
}
