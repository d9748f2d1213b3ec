//! A state that is reported as done has done what its author wrote.

use crate::{assert_says, host_with, results};

#[test]
fn a_guard_that_cannot_start_fails_its_state() {
    let host = host_with(
        "dom0",
        "cwd: {cmd.run: [name: 'true', cwd: /nosuch, unless: 'false']}\n\
         shell: {cmd.run: [name: 'true', shell: /nosuch, onlyif: 'true']}\n\
         user: {test.nop: [runas: nosuch, unless: 'false']}",
    );
    let (real, dry) = (
        results(&host, "state.apply"),
        results(&host, "state.apply test=True"),
    );
    for id in ["cwd", "shell", "user"] {
        assert_eq!(real[id]["result"], false, "{real:#}");
        assert!(real[id]["comment"].to_string().contains("could not be run"));
        // An earlier state might make what is missing, but the preview must not say "nothing to do".
        assert!(dry[id]["result"].is_null(), "{dry:#}");
    }
}

#[test]
fn a_guard_does_not_get_the_arguments_that_are_its_states_own() {
    let host = host_with(
        "dom0",
        "a: {user.present: [shell: /usr/sbin/nologin, onlyif: 'true']}\n\
         b: {module.run: [name: user.chshell, m_name: a, shell: /bin/false, onlyif: 'true']}\n\
         c: {file.managed: [name: /root/c, cwd: /etc, onlyif: test -e passwd]}\n\
         d: {module.run: [test.ping: [], cwd: /etc, onlyif: test -e passwd]}",
    );
    let dry = results(&host, "state.apply test=True");
    for id in ["a", "b", "c", "d"] {
        assert!(
            dry[id]["result"].is_null() && dry[id]["warnings"].is_null(),
            "{dry:#}"
        );
    }
}

#[test]
fn a_near_miss_fails_before_any_change() {
    let host = host_with(
        "dom0",
        "mode: {file.managed: [name: /root/new, contents: x, mdoe: 600]}\n\
         Mode: {file.managed: [name: /root/new, source: salt://text, template: jinja, Mode: 600]}\n\
         unless: {cmd.run: [name: touch /root/new, unles: 'true']}\n\
         onlyif: {module.run: [name: file.touch, m_name: /root/new, only_if: 'false']}\n\
         runas: {module.run: [name: cmd.run, cmd: touch /root/new, runsa: user]}\n\
         replace: {file.managed: [name: /root/old, contents: new, replce: False]}\n\
         netvm: {qvm.prefs: [name: work, netvn: none, label: red]}\n\
         given: {file.managed: [name: /root/other, mode: 600, mdoe: 644]}\n\
         far: {file.managed: [name: /root/other, colour: blue]}",
    );
    host.write("/srv/salt/text", "text")
        .write("/root/old", "old");
    let real = results(&host, "state.apply");
    for id in [
        "mode", "Mode", "unless", "onlyif", "runas", "replace", "netvm",
    ] {
        let meant = format!("'{}'", id.to_lowercase());
        assert!(
            real[id]["result"] == false && real[id]["comment"].to_string().contains(&meant),
            "{real:#}"
        );
    }
    for id in ["given", "far"] {
        assert!(
            real[id]["result"] == true && real[id]["warnings"].is_array(),
            "{real:#}"
        );
    }
    let left = host
        .run("cat /root/old /root/new; qvm-prefs work label")
        .stdout;
    assert_eq!(left, "oldblue\n");
    let checked = host.run("qubesctl check");
    assert_says(&checked, "case.sls:3");
    assert_eq!(checked.code, 1, "{checked}");
}

#[test]
fn module_run_fails_with_its_command() {
    let host = host_with(
        "dom0",
        "new: {module.run: [cmd.run: ['echo broke; exit 3', python_shell: True]]}\n\
         old: {module.run: [name: cmd.run, cmd: 'echo broke; exit 3', python_shell: True]}\n\
         all: {module.run: [cmd.run_all: ['echo broke >&2; exit 3', python_shell: True]]}\n\
         code: {module.run: [cmd.retcode: ['false']]}\n\
         ignored: {module.run: [cmd.run_all: ['false', ignore_retcode: True]]}\n\
         allowed: {module.run: [cmd.run: ['false', success_retcodes: [1]]]}",
    );
    let real = results(&host, "state.apply");
    for id in ["new", "old", "all"] {
        let comment = real[id]["comment"].as_str().unwrap();
        assert!(
            real[id]["result"] == false && comment.ends_with("exited with 3: broke"),
            "{real:#}"
        );
    }
    let others = ["code", "ignored", "allowed"].map(|id| real[id]["result"].as_bool());
    assert_eq!(others, [Some(false), Some(true), Some(true)], "{real:#}");
}

#[test]
fn check_cmd_judges_a_command_but_no_state_that_could_not_do_its_work() {
    let host = host_with(
        "dom0",
        "judged: {cmd.run: [name: 'touch /root/made; false', check_cmd: [test -e /root/made]]}\n\
         script: {cmd.script: [source: 'salt://nosuch', check_cmd: ['true']]}\n\
         copy: {file.copy: [name: /root/copy, source: /nosuch, check_cmd: ['true']]}",
    );
    let dry = results(&host, "state.apply test=True");
    assert!(dry["judged"]["result"].is_null(), "{dry:#}");
    let real = results(&host, "state.apply");
    let found = ["judged", "script", "copy"].map(|id| real[id]["result"].as_bool());
    assert_eq!(found, [Some(true), Some(false), Some(false)], "{real:#}");
}

#[test]
#[cfg_attr(lacks = "systemd", ignore = "needs systemctl")]
fn without_systemd_no_service_is_running() {
    let host = host_with(
        "dom0",
        "changed: test.succeed_with_changes\n\
         nosuch: service.running\n\
         watching: {service.running: [name: mine, watch: [changed]]}\n\
         mine: {service.enabled: []}\n\
         stopped: {service.dead: [name: mine, enable: False]}",
    );
    let unit = "[Service]\nExecStart=/bin/true\n[Install]\nWantedBy=multi-user.target\n";
    host.write("/etc/systemd/system/mine.service", unit);
    let (dry, real) = (
        results(&host, "state.apply test=True"),
        results(&host, "state.apply"),
    );
    for state in [&dry["nosuch"], &real["nosuch"], &real["watching"]] {
        let comment = state["comment"].as_str().unwrap();
        assert!(
            state["result"] == false && comment.contains("systemd is not running"),
            "{state:#}"
        );
    }
    assert_eq!(real["mine"]["changes"]["mine"], true, "{real:#}");
    assert_eq!(host.run("systemctl is-enabled mine").stdout, "disabled\n");
}
