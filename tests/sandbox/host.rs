//! Making and running a host: its description, its limits, and life without root.

use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Output, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use walkdir::WalkDir;

use crate::sandbox::{PROGRAM, Sandbox, scratch_directory, scratch_in_memory};

const NOBODY: u32 = 65534;

fn stderr(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).into_owned()
}

/// Starts a script and waits for its first line.
fn start(host: &Sandbox, script: &str) -> (Child, BufReader<ChildStdout>) {
    let mut child = host
        .command(&["bash", "-c", script])
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut output = BufReader::new(child.stdout.take().unwrap());
    output.read_line(&mut String::new()).unwrap();
    (child, output)
}

#[test]
fn streams_and_the_exit_code_pass_through() {
    let run = Sandbox::new().run_with_input("cat; hostname >&2; exit 42", b"input");
    assert_eq!(
        (run.code, &*run.stdout, &*run.stderr),
        (42, "input", "dom0\n")
    );
}

#[test]
fn a_signal_reaches_the_command_and_a_second_run_is_refused() {
    let host = Sandbox::new();
    let (mut child, _output) = start(&host, "trap 'exit 9' TERM; sleep 500 & echo; wait");
    assert!(
        host.run("true")
            .stderr
            .contains("another run is using this sandbox")
    );
    kill(Pid::from_raw(child.id().cast_signed()), Signal::SIGTERM).unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(9));
}

#[test]
fn no_process_outlives_a_killed_run_and_the_host_still_works() {
    let host = Sandbox::new();
    let (mut child, mut output) = start(
        &host,
        "sleep 500 & qvm-run -p vault 'setsid sleep 500 & echo; sleep 500'",
    );
    child.kill().unwrap();
    child.wait().unwrap();
    // All three hold this pipe, so it ends only when they are gone.
    output.read_to_end(&mut Vec::new()).unwrap();
    assert_eq!(host.in_qube("vault", "hostname").ok(), "vault\n");
}

#[test]
fn the_kernel_s_settings_are_out_of_a_qube_s_reach() {
    // It only asks, so that a failure changes nothing on this machine.
    let script = "find /etc/passwd /proc/sys /proc/sysrq-trigger /proc/irq /proc/bus /sys/power /sys/kernel/mm -writable";
    assert_eq!(
        Sandbox::new().in_qube("vault", script).stdout,
        "/etc/passwd\n"
    );
}

#[test]
fn a_description_shapes_the_host() {
    let host = Sandbox::with_host(
        "\u{feff}release: 4.2\r
memory_mib: 8000
network: none
without: [sys-net, sys-firewall, personal, default-dvm]
properties: {default_template: debian-12}
qubes:
  work: {properties: {memory: 900}}
  mail: {label: green, features: {service.x: true, service.y: false}, tags: [t]}
  bare:",
    );
    let script = "cat /etc/qubes-release; xl info total_memory; grep -c : /proc/net/dev; qvm-features mail
        qvm-ls --raw-data -O name,label,template,netvm,memory --exclude default-mgmt-dvm | grep -- '|[a-z]*-[0-9]'";
    let expected = "Qubes release 4.2 (R4.2)\n8000\n1\nservice.x  1\nservice.y  \n\
        bare|red|debian-12|-|400\nmail|green|debian-12|-|400\nvault|black|debian-12|-|400\nwork|blue|fedora-38|-|900\n";
    assert_eq!(host.run(script).ok(), expected);
}

#[test]
fn a_bad_description_is_named_and_leaves_nothing() {
    let cases = [
        ("release: 4.1", "neither 4.2 nor 4.3"),
        (
            "qubes:\n  a: {colour: red}",
            "host.yaml: qubes.a: unknown field `colour`",
        ),
        (
            "qubes: {a: {template: nosuch}}",
            "qube a: No such domain: 'nosuch'",
        ),
        (
            "qubes: {work: {properties: {memory: lots}}}",
            "qube work: memory: Failed to parse",
        ),
        (
            "qubes: {t: {class: TemplateVM, root: .}}",
            "is not a root file system",
        ),
        ("mounts: {/srv/x: missing}", "missing: No such file"),
        ("mounts: {/: .}", "not an absolute path below /"),
    ];
    for (description, message) in cases {
        let scratch = scratch_directory();
        fs::write(scratch.path().join("host.yaml"), description).unwrap();
        let output = Command::new(PROGRAM)
            .args(["init", "host", "--host", "host.yaml"])
            .current_dir(&scratch)
            .output()
            .unwrap();
        assert!(
            output.status.code() == Some(1) && stderr(&output).contains(message),
            "{output:?}"
        );
        assert_eq!(
            fs::read_dir(scratch.path().join("host"))
                .into_iter()
                .flatten()
                .count(),
            0
        );
    }
}

#[test]
fn a_used_directory_and_another_format_are_refused() {
    let host = Sandbox::new();
    let again = Command::new(PROGRAM)
        .arg("init")
        .arg(host.directory())
        .output()
        .unwrap();
    assert!(stderr(&again).contains("is not empty"), "{again:?}");
    host.run("true").ok();

    fs::write(host.directory().join("state.json"), r#"{"format": 99}"#).unwrap();
    assert!(host.run("true").stderr.contains("has format 99"));
}

#[test]
fn a_place_inside_the_system_is_refused_and_not_created() {
    let parent = tempfile::tempdir_in("/var/tmp").unwrap();
    let output = Command::new(PROGRAM)
        .arg("init")
        .arg(parent.path().join("new/host"))
        .output()
        .unwrap();
    assert!(stderr(&output).contains("outside /var"), "{output:?}");
    assert_eq!(fs::read_dir(&parent).unwrap().count(), 0);
}

#[test]
fn dom0_changes_its_view_of_a_mounted_tree_and_never_the_original() {
    let tree = scratch_directory();
    fs::write(tree.path().join("top.sls"), "one\n").unwrap();
    let host = Sandbox::with_host(&format!(
        "mounts: {{/srv/user_salt: {0}, /etc/salt/minion.d/x.conf: {0}/top.sls}}",
        tree.path().display()
    ));
    host.run("echo two >>/srv/user_salt/top.sls").ok();
    fs::write(tree.path().join("new.sls"), "three\n").unwrap();

    assert_eq!(
        host.run("cat /srv/user_salt/{top,new}.sls /etc/salt/minion.d/x.conf")
            .ok(),
        "one\ntwo\nthree\none\n"
    );
    assert_eq!(
        fs::read_to_string(tree.path().join("top.sls")).unwrap(),
        "one\n"
    );
}

#[test]
fn a_template_can_have_an_unpacked_root() {
    let root = scratch_directory();
    let build = "mkdir -p etc usr/bin; ln -s usr/bin bin; ln -s bash usr/bin/sh; chmod 755 .
        cp --parents /usr/bin/bash $(ldd /usr/bin/bash | grep -o '/[^ ]*') .
        echo root:x:0:0::/root:/bin/bash >etc/passwd; echo root:x:0: >etc/group; echo ID=tiny >etc/os-release";
    assert!(
        Command::new("sh")
            .args(["-ec", build])
            .current_dir(&root)
            .status()
            .unwrap()
            .success()
    );
    let host = Sandbox::with_host(&format!(
        "qubes: {{tiny: {{class: TemplateVM, root: {}}}, app: {{template: tiny}}}}",
        root.path().display()
    ));

    host.in_qube("tiny", "echo changed >>/etc/os-release").ok();
    assert_eq!(
        host.run("qvm-run -p app 'echo $UID $(</etc/os-release); type -p ls'")
            .stdout,
        "1000 ID=tiny changed\n"
    );
    assert_eq!(
        fs::read_to_string(root.path().join("etc/os-release")).unwrap(),
        "ID=tiny\n"
    );
}

fn host_with_systemd() -> Sandbox {
    Sandbox::with_host("qubes: {vault: {features: {sandbox-systemd: true}}}")
}

#[test]
#[cfg_attr(lacks = "systemd", ignore = "needs systemd")]
fn no_control_group_outlives_a_run_that_ends_or_is_killed() {
    let host = host_with_systemd();
    for signal in [Signal::SIGTERM, Signal::SIGKILL] {
        let script = "qvm-start vault; echo; exec sleep 500";
        let mut command = host.command(&["bash", "-c", script]);
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let output = child.stdout.as_mut().unwrap();
        output.read_exact(&mut [0]).unwrap();
        let prefix = format!("qubesctl-sandbox-{}-", child.id());
        let mut groups = WalkDir::new("/sys/fs/cgroup").into_iter().flatten();
        let group = groups
            .find(|entry| entry.file_name().to_string_lossy().starts_with(&prefix))
            .expect("the qube has a control group");

        kill(Pid::from_raw(child.id().cast_signed()), signal).unwrap();
        if signal == Signal::SIGKILL {
            // The process that removes the group holds the run's standard error.
            child.wait_with_output().unwrap();
        } else {
            child.wait().unwrap();
        }
        assert!(!group.path().exists(), "{signal}: {group:?}");
    }
}

#[test]
#[cfg_attr(lacks = "systemd", ignore = "needs systemd")]
fn systemd_starts_a_service_that_the_template_enabled() {
    let host = host_with_systemd();
    let unit = "[Service]\nExecStart=/bin/sleep 500\n[Install]\nWantedBy=multi-user.target\n";
    host.write_in("debian-12", "/etc/systemd/system/idle.service", unit);
    host.in_qube("debian-12", "systemctl enable idle").ok();
    let script =
        "cat /proc/1/comm; systemctl is-active idle; systemctl stop idle; systemctl is-active idle";
    let run = host.in_qube("vault", script);
    assert_eq!(run.stdout, "systemd\nactive\ninactive\n", "{run}");
}

/// Copies both programs to where `nobody` can run them, and returns a way to do so.
fn without_root(scratch: &Path) -> impl Fn(&[&str]) -> Command {
    for (name, program) in [
        ("qubesctl-sandbox", PROGRAM),
        ("qubesctl", env!("CARGO_BIN_EXE_qubesctl")),
    ] {
        // `cp`, since a file that this process had open for writing could be busy in another test's child.
        assert!(
            Command::new("cp")
                .arg(program)
                .arg(scratch.join(name))
                .status()
                .unwrap()
                .success()
        );
    }
    let is_root = nix::unistd::geteuid().is_root();
    if is_root {
        std::os::unix::fs::chown(scratch, Some(NOBODY), Some(NOBODY)).unwrap();
    }
    move |words| {
        let mut command = Command::new(words[0]);
        command.args(&words[1..]).current_dir(scratch);
        if is_root {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }
}

#[test]
fn a_host_works_without_root() {
    let scratch = scratch_in_memory();
    let command = without_root(scratch.path());
    let init = command(&["./qubesctl-sandbox", "init", "host"])
        .output()
        .unwrap();
    assert!(init.status.success(), "{init:?}");
    let script = "qvm-run -p -u root debian-12 'echo hello | tee -a /etc/profile.x >/usr/share/x' && qvm-shutdown --wait debian-12
        qvm-run -p vault 'cat /etc/profile.x /usr/share/x; id -un; sudo id -un'";
    let run = command(&[
        "./qubesctl-sandbox",
        "run",
        "host",
        "--",
        "bash",
        "-c",
        script,
    ])
    .output()
    .unwrap();
    assert_eq!(run.stdout, b"hello\nhello\nuser\nroot\n", "{run:?}");
}

#[test]
fn the_demo_works_with_and_without_root_and_leaves_nothing() {
    let scratch = scratch_in_memory();
    let ordinary = without_root(scratch.path())(&["./qubesctl-sandbox"]);
    for mut command in [Command::new(PROGRAM), ordinary] {
        let output = command
            .arg("demo")
            .env("TMPDIR", scratch.path())
            .output()
            .unwrap();
        let shown = String::from_utf8_lossy(&output.stdout);
        assert!(
            output.status.success() && shown.contains("\nThe key that only keys holds"),
            "{shown}{}",
            stderr(&output)
        );
        assert!(
            shown.contains("sys-vpn: OK (in step set-up-vpn)"),
            "{shown}"
        );
        // Only the two programs are there.
        assert_eq!(fs::read_dir(&scratch).unwrap().count(), 2);
    }
}

#[test]
fn where_namespaces_are_refused_sudo_is_offered() {
    let scratch = scratch_directory();
    let command = without_root(scratch.path());
    // A user namespace that maps no id may not make another.
    let output = command(&["unshare", "--user", "./qubesctl-sandbox", "demo"])
        .output()
        .unwrap();
    assert!(
        output.status.code() == Some(1) && stderr(&output).contains("sudo /"),
        "{output:?}"
    );
}
