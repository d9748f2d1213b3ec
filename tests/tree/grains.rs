//! Who says what a machine is called, and the grains that are worked out on demand.

use serde_json::json;

use crate::sandbox::Sandbox;
use crate::scratch::{Tree, assert_says};

const NAMES: [&str; 5] = ["id", "nodename", "host", "localhost", "fqdn"];

#[test]
fn a_pillar_top_that_names_dom0_by_a_grain_gives_a_qube_nothing() {
    let host = Sandbox::new();
    let entries =
        NAMES.map(|name| format!("  'G@{name}:dom0': [of-dom0]\n  'G@{name}:work': [of-work]\n"));
    host.write("/etc/salt/minion.d/names.conf", "grains: {nodename: dom0}")
        .write("/srv/pillar/_tops/base/a.top", format!("base:\n{}", entries.concat()))
        .write("/srv/pillar/of-dom0.sls", "secret: kept-for-dom0")
        .write("/srv/pillar/of-work.sls", "mine: {{ grains.nodename }}-{{ salt['grains.get']('fqdn') }}-{{ salt['network.get_hostname']() }}");
    let items = |target: &str| host.run(&format!("qubesctl {target} pillar.items")).ok();
    assert_says(&items(""), &["kept-for-dom0"]);
    let of_qubes = items("--skip-dom0 --show-output --targets work,vault");
    assert!(!of_qubes.contains("kept-for-dom0"), "{of_qubes}");
    assert_eq!(of_qubes.matches("work-work-work").count(), 1, "{of_qubes}");
}

#[test]
fn a_pillar_target_that_rests_on_a_grain_of_dom0_matches_no_qube() {
    let host = Sandbox::new();
    let top =
        "base:\n  'G@kernel:Linux': [a]\n  'not G@os:None': [a]\n  'work or G@kernel:Linux': [b]\n";
    host.write("/srv/pillar/_tops/base/a.top", top)
        .write("/srv/pillar/a.sls", "a: kept-for-dom0")
        .write(
            "/srv/pillar/b.sls",
            "b: asked-{{ salt['match.grain']('kernel:Linux') }}",
        );
    assert_says(
        &host.run("qubesctl pillar.items").ok(),
        &["kept-for-dom0", "asked-True"],
    );
    let run = host.run("qubesctl --skip-dom0 --show-output --targets work,vault pillar.items");
    assert_says(
        &run.stderr,
        &["dom0's grain 'kernel', so it matches no qube"],
    );
    assert!(!run.stdout.contains("kept-for-dom0"), "{run}");
    assert_eq!(run.stdout.matches("asked-False").count(), 1, "{run}");
}

#[test]
fn a_qube_cannot_name_itself_after_another_and_whonix_is_still_host() {
    let host = Sandbox::with_host(
        "qubes: {fedora-38: {features: {os-distribution: whonix}}, mail: {template: debian-12}}",
    );
    let lie = NAMES.map(|name| format!("{name}: vault\n")).concat();
    host.write_in("debian-12", "/etc/salt/grains", lie + "server_id: 1\n")
        .write("/srv/salt/keys/vault.conf", "of vault\n")
        .write("/srv/salt/keys/mail.conf", "of mail\n")
        .write("/srv/salt/keys/host.conf", "of Whonix\n")
        .write("/srv/salt/names", "{{ grains.host }} {{ salt['grains.get']('fqdn') }} {{ grains.items() | selectattr(1, 'eq', 'vault') | list }} {{ grains.server_id != 1 }}\n")
        .write(
            "/srv/salt/key.sls",
            "/home/key: {file.managed: [source: 'salt://keys/{{ grains.nodename }}.conf']}
/home/names: {file.managed: [source: 'salt://names', template: jinja]}
/home/own: {file.managed: [contents_grains: localhost]}",
        );
    let apply = |flags: &str, qube: &str| {
        let script = format!(
            "qvm-shutdown --wait debian-12; qubesctl --skip-dom0 --show-output {flags} --targets {qube} state.sls key >&2
             qvm-run -p -u root {qube} 'cat /home/key /home/names /home/own; rm /home/key /home/names /home/own'"
        );
        host.run(&script).ok()
    };
    for flags in ["", "--direct"] {
        assert_eq!(apply(flags, "mail"), "of mail\nmail mail [] True\nmail\n");
    }
    let shared = host.run("qubesctl --skip-dom0 --targets work state.sls key");
    assert_says(&shared.stdout, &["which every Whonix qube has"]);
    let guarded = "{% if grains.nodename == 'host' %}".to_owned() + &host.read("/srv/salt/key.sls");
    host.write(
        "/srv/salt/key.sls",
        guarded.replace("{{ grains.nodename }}", "host") + "{% endif %}",
    );
    assert_eq!(apply("", "work"), "of Whonix\nhost host [] True\nhost\n");
}

#[test]
#[cfg_attr(lacks = "strace", ignore = "needs strace")]
fn python_is_started_only_for_a_grain_of_its_own() {
    let tree = Tree::new();
    let usual = "{{ grains.os }}{{ 'role' in grains }}{{ salt['config.get']('a:b') }}{{ salt['grains.get']('a:b') }}{{ grains.dns }}";
    for (template, starts_python) in [(usual, false), ("{{ grains.pythonversion }}", true)] {
        tree.write("/srv/salt/a.sls", template);
        let (run, calls) = tree.trace("slsutil.renderer salt://a.sls default_renderer=jinja");
        assert_eq!(run.code, 0, "{run}");
        assert_eq!(calls.contains("SIGCHLD"), starts_python, "{calls}");
    }
}

#[test]
fn the_grains_of_python_are_those_of_the_machine_and_its_lack_is_named() {
    let host = Sandbox::new();
    host.write(
        "/srv/salt/python.sls",
        "a: {test.nop: [name: 'is {{ grains.get('pythonversion', ['absent'])[0] }}']}",
    )
    .write(
        "/srv/salt/path.sls",
        "a: {test.nop: [name: '{{ grains.pythonpath[0] }}']}",
    );
    let script = "in_vault() { qubesctl --skip-dom0 --show-output --targets vault state.sls $1; }
        qvm-start vault; in_vault python
        qvm-run -p -u root vault 'rm -f /usr/bin/python3 /usr/local/bin/python3'; in_vault python; in_vault path";
    let lack = "grains['pythonpath'] is undefined: this machine has no python3";
    assert_says(&host.run(script).stdout, &["is 3", "is absent", lack]);
}

#[test]
fn a_static_grain_wins_over_one_that_is_worked_out() {
    let tree = Tree::new();
    tree.configure("grains: {fqdn_ip4: [192.0.2.1]}");
    assert_eq!(tree.value("grains.get fqdn_ip4:0"), "192.0.2.1");
    let all = tree.value("grains.items");
    assert_eq!(all["fqdn_ip4"], json!(["192.0.2.1"]));
    assert!(
        all["dns"]["nameservers"].is_array() && all["ssds"].is_array(),
        "{all}"
    );
}
