//! Which package managers a whole run starts: through a disposable, and in dom0.

use serde_json::{Value, json};

use crate::sandbox::{Package, Run, Sandbox};

const QUBE: &str = "debian-12";

/// Puts a script in front of each program that notes its call in `/var/log/started`.
fn noting(programs: &str) -> String {
    format!(
        r#"for name in {programs}; do
            printf '#!/bin/sh\necho %s "$@" >>/var/log/started\nPATH=/usr/bin:/usr/sbin exec %s "$@"\n' $name $name |
                install -D /dev/stdin /usr/local/sbin/$name
        done; : >/var/log/started"#
    )
}

const TAKE_NOTES: &str = "cat /var/log/started; : >/var/log/started";

fn count(notes: &str, program: &str, word: &str) -> usize {
    let calls = notes.lines().filter(|line| line.starts_with(program));
    calls
        .filter(|line| line.split(' ').any(|each| each == word))
        .count()
}

/// The result of the state with this ID, in the JSON that `run` printed.
pub fn state(run: &Run, id: &str) -> Value {
    let printed: Value = serde_json::from_str(&run.stdout).unwrap_or_else(|_| panic!("{run}"));
    let mut states = printed["local"].as_object().unwrap().values();
    states.find(|state| state["__id__"] == id).unwrap().clone()
}

#[test]
#[cfg_attr(lacks = "root", ignore = "needs root")]
fn through_a_disposable_apt_refreshes_once_and_only_for_a_change() {
    let host = Sandbox::new();
    let packages = ["one", "two", "three"].map(|name| Package::new(name, "1"));
    host.apt_repository(QUBE, &packages);
    let forget = ": >/var/lib/dpkg/status; rm -rf /var/lib/dpkg/triggers/* /etc/apt/apt.conf.d/[1-9a-z]* /usr/bin/python*";
    let programs = noting("apt-get apt-cache apt-mark dpkg dpkg-query");
    host.in_qube(QUBE, &format!("{forget}\n{programs}")).ok();
    host.write(
        "/srv/salt/both.sls",
        "one: {pkg.installed: [refresh: true]}\ntwo: pkg.installed\nabsent: pkg.removed\n",
    );
    host.write("/srv/salt/third.sls", "three: pkg.installed\n");
    let apply = |sls: &str| {
        let run = host.run(&format!(
            "qubesctl --skip-dom0 --show-output --targets {QUBE} state.sls {sls}"
        ));
        (run, host.in_qube(QUBE, TAKE_NOTES).ok())
    };

    let (run, notes) = apply("both");
    assert!(run.ok().contains("Succeeded: 3 (changed=2)"));
    assert_eq!(count(&notes, "apt-get", "update"), 1, "{notes}");
    assert_eq!(count(&notes, "apt-get", "install"), 2, "{notes}");

    let (run, notes) = apply("both");
    assert!(run.ok().contains("Succeeded: 3\n"));
    assert_eq!(notes, "");

    // The lists in hand would do for this package, so only the refresh can fail it.
    let unreachable = "echo 'deb [trusted=yes] file:/nowhere ./' >>/etc/apt/sources.list";
    host.in_qube(QUBE, unreachable).ok();
    let (run, notes) = apply("third");
    assert_ne!(run.code, 0, "{run}");
    assert!(run.stdout.contains("file:/nowhere"), "{run}");
    assert_eq!(count(&notes, "apt-get", "install"), 0, "{notes}");
}

/// A dom0 that calls itself Qubes OS, as a real one does.
fn dom0_with(packages: &[Package]) -> Sandbox {
    let host = Sandbox::new();
    host.dnf_repository("dom0", packages);
    host.run(r#"printf 'NAME="Qubes OS"\nID=qubes\nVERSION_ID=4.3\n' >/etc/os-release"#)
        .ok();
    host
}

#[test]
#[cfg_attr(lacks = "root", ignore = "needs root")]
fn dom0_installs_and_upgrades_through_qubes_dom0_update() {
    let published = [("one", "1-1"), ("stale", "1-1"), ("stale", "2-1")];
    let host = dom0_with(&published.map(|(name, version)| Package::new(name, version)));
    host.run(&noting("qubes-dom0-update dnf")).ok();
    host.write(
        "/srv/salt/both.sls",
        "one: pkg.installed\nstale: {pkg.installed: [version: 1-1]}\n",
    );
    host.write(
        "/srv/salt/later.sls",
        "all: pkg.uptodate\none: pkg.removed\n",
    );
    let apply = |sls: &str| {
        let run = host.run(&format!("qubesctl --out json state.sls {sls}"));
        (run, host.run(TAKE_NOTES).ok())
    };
    let change = |name: &str, old, new| json!({name: {"old": old, "new": new}});

    let (run, notes) = apply("both");
    assert_eq!(state(&run, "one")["changes"], change("one", "", "1-1"));
    assert_eq!(state(&run, "stale")["changes"], change("stale", "", "1-1"));
    assert_eq!(count(&notes, "qubes-dom0-update", "--clean"), 1, "{notes}");
    assert_eq!(count(&notes, "qubes-dom0-update", "--action=install"), 2);
    assert!(!notes.contains("dnf"), "{notes}");

    let (run, notes) = apply("both");
    assert_eq!((run.code, notes.as_str()), (0, ""), "{run}");

    let (run, notes) = apply("later");
    assert_eq!(state(&run, "all")["changes"], change("stale", "1-1", "2-1"));
    assert_eq!(state(&run, "one")["changes"], change("one", "1-1", ""));
    assert_eq!(count(&notes, "qubes-dom0-update", "--action=upgrade"), 1);
    // Removing needs no repository.
    assert_eq!(notes.lines().last(), Some("dnf remove -y one"));
}

#[test]
#[cfg_attr(lacks = "root", ignore = "needs root")]
fn dom0_neither_trusts_nor_echoes_the_update_qube() {
    let host = dom0_with(&[]);
    host.write("/srv/salt/one.sls", "one: pkg.installed\n");
    let apply_with = |tool: &str| {
        host.write(
            "/usr/local/sbin/qubes-dom0-update",
            format!("#!/bin/sh\n{tool}\n"),
        );
        let one = state(&host.run("qubesctl --out json state.sls one"), "one");
        assert_eq!(
            (&one["result"], &one["changes"]),
            (&json!(false), &json!({}))
        );
        one["comment"].as_str().unwrap().to_owned()
    };

    let comment = apply_with("echo Nothing downloaded >&2");
    assert!(
        comment.contains("failed to install/update: one"),
        "{comment}"
    );

    for failing in ["true", "echo $* | grep -q action=install"] {
        let comment = apply_with(&format!(
            r"if {failing}; then printf 'no\033[2J\303\251way'; exit 1; fi"
        ));
        assert!(comment.ends_with("no[2Jway"), "{comment:?}");
    }
}

#[test]
#[cfg_attr(any(lacks = "root", lacks = "dnf"), ignore = "needs root and dnf")]
fn in_dom0_a_template_is_installed_found_and_removed_by_its_package_name() {
    let host = dom0_with(&[Package::new("one", "1-1")]);
    host.write(
        "/srv/salt/add.sls",
        "add: {pkg.installed: [pkgs: [qubes-template-debian-13, one]]}
again: {pkg.installed: [name: qubes-template-debian-13, reinstall: true]}
file: {pkg.installed: [sources: [one: /var/local/dnf/noarch/one-1-1.noarch.rpm], reinstall: true]}",
    );
    host.write(
        "/srv/salt/drop.sls",
        "drop: {pkg.removed: [name: qubes-template-debian-13]}",
    );
    let apply = |words: &str| host.run(&format!("qubesctl --out json state.sls {words}"));
    let exists = || host.run("qvm-check --template debian-13").code == 0;

    let run = apply("add");
    let added = state(&run, "add");
    assert_eq!(added["changes"]["one"]["new"], "1-1", "{run}");
    assert_eq!(
        added["changes"]["qubes-template-debian-13"]["new"],
        "4.3.0-0"
    );
    let refusal = |id| state(&run, id)["comment"].as_str().unwrap().to_owned();
    assert!(refusal("again").contains("would discard"), "{run}");
    assert!(refusal("file").contains("is not signed"), "{run}");
    let settled = state(&apply("add test=True"), "add");
    assert_eq!(
        (&settled["result"], &settled["changes"]),
        (&json!(true), &json!({}))
    );

    assert_eq!(
        state(&apply("drop test=True"), "drop")["result"],
        Value::Null
    );
    assert!(exists());
    assert_eq!(state(&apply("drop"), "drop")["result"], true);
    assert!(!exists());
}

#[test]
#[cfg_attr(any(lacks = "root", lacks = "dnf"), ignore = "needs root and dnf")]
fn one_interrupt_ends_a_refresh_of_dom0_that_hangs() {
    let host = dom0_with(&[]);
    host.write("/srv/salt/one.sls", "one: pkg.installed\n");
    let hanging = "#!/bin/sh\necho \"$@\" >>/tmp/asked; sleep 1000\n";
    host.write("/usr/local/sbin/qubes-dom0-update", hanging);
    let run = host.run(
        "env --default-signal=INT qubesctl state.sls one >&2 &
         until [ -s /tmp/asked ]; do sleep 0.05; done
         kill -INT $!; wait $!; echo $?; grep -c . /tmp/asked",
    );
    assert_eq!(run.stdout, "130\n1\n", "{run}");
}
