//! What the stock updater does around an upgrade, and what must not hold one up.

use crate::sandbox::{Package, Sandbox};
use crate::{GUI, Manager, TEMPLATE, outdated_host, results, version_in};

/// No kernel here has SELinux, so its three tools keep a file.
const FEDORA: &str = r#"
tool() { printf '#!/bin/sh\n%s\n' "$2" | install /dev/stdin /usr/sbin/$1; }
tool getenforce 'tail -n 1 /etc/modes'
tool setenforce '[ $1 = 1 ] && echo Enforcing >>/etc/modes || echo Permissive >>/etc/modes'
tool chcon 'echo "$@" >/etc/labelled'
tool meminfo-writer :
echo Enforcing >/etc/modes
echo 'exec socat STDIO TCP:localhost:8082' >/etc/qubes-rpc/qubes.UpdatesProxy
printf '%s\n' 'best=1' '### QUBES BEGIN ###' 'deltarpm=True' '### QUBES END ###' >>/etc/dnf/dnf.conf
printf '[copr]\nbaseurl=file:///nowhere\nskip_if_unavailable=True\n' >/etc/yum.repos.d/copr.repo
rpm -i /var/local/dnf/*/{tool,stuck}-1-*"#;

#[test]
#[cfg_attr(lacks = "dnf", ignore = "needs dnf")]
fn fedora_is_repaired_and_permissive_meanwhile_and_neither_a_dead_copr_nor_a_broken_package_stops_it()
 {
    let host = Sandbox::new();
    let packages = [
        Package::new("tool", "1"),
        Package::new("tool", "2").script("/usr/sbin/getenforce >/etc/meanwhile"),
        Package::new("stuck", "1"),
        Package::new("stuck", "2").depends("nothing"),
    ];
    host.dnf_repository(TEMPLATE, &packages);
    host.in_qube(TEMPLATE, FEDORA).ok();
    let run = host.run(&format!(
        "qvm-prefs sys-net template {TEMPLATE}; qvm-start sys-net; {GUI} {TEMPLATE} --apply-to-sys"
    ));
    assert_eq!(results(&run), (0, vec!["debian-12 done success"]), "{run}");
    for cause in [
        "The repository 'copr' cannot be reached",
        "passed over them: stuck",
    ] {
        let is_warning =
            |line: &str| line.starts_with("debian-12:err: warning: ") && line.contains(cause);
        assert!(run.stdout.lines().any(is_warning), "{run}");
    }
    let starts = run
        .calls
        .iter()
        .filter(|call| call.starts_with("admin.vm.Start+ sys-net"));
    assert_eq!(starts.count(), 2, "{:?}", run.calls);
    let look = "cd /etc; cat meanwhile modes labelled qubes-rpc/qubes.UpdatesProxy; grep deltarpm dnf/dnf.conf";
    assert_eq!(
        host.in_qube(TEMPLATE, look).ok(),
        "Permissive\nEnforcing\nPermissive\nEnforcing\n\
         -t qubes_meminfo_writer_exec_t /usr/sbin/meminfo-writer\n\
         exec socat STDIO TCP4:127.0.0.1:8082\ndeltarpm=False\n"
    );

    // A failure puts SELinux back too, on both routes.
    host.in_qube(TEMPLATE, "rm -r /var/local/dnf; echo Enforcing >/etc/modes")
        .ok();
    assert_eq!(host.run(&format!("{GUI} {TEMPLATE}")).code, 23);
    let state = format!("qubesctl --skip-dom0 --targets {TEMPLATE} state.sls update.qubes-vm");
    assert_eq!(host.run(&state).code, 20);
    assert_eq!(
        host.in_qube(TEMPLATE, "xargs </etc/modes").ok(),
        "Enforcing Permissive Enforcing Permissive Enforcing\n"
    );

    // The next update ends what a killed one began.
    let killer = "printf '#!/bin/sh\\nrm $0; kill -9 $PPID\\n' | install /dev/stdin /usr/local/bin/setenforce.once";
    let hook = "echo '[ -x /usr/local/bin/setenforce.once ] && exec /usr/local/bin/setenforce.once; :' >>/usr/sbin/setenforce";
    host.in_qube(TEMPLATE, &format!("{killer}; {hook}")).ok();
    let mode = format!("qvm-run -p -u root {TEMPLATE} getenforce");
    let update = format!("{GUI} {TEMPLATE} &>/dev/null");
    let run = host.run(&format!(
        "qvm-start {TEMPLATE}; {update}; {mode}; {update}; {mode}"
    ));
    assert_eq!(run.stdout, "Permissive\nEnforcing\n", "{run}");
}

#[test]
#[cfg_attr(lacks = "gpg", ignore = "needs gpg")]
fn debian_12_gets_its_backports_and_an_expired_whonix_key_names_the_stock_program() {
    let host = Sandbox::new();
    host.apt_repository(TEMPLATE, &[Package::new("pipewire", "1")]);
    let prepare = "dpkg -i /var/local/apt/*.deb; echo 'deb file:/deb.debian.org/debian/ bookworm main' >/etc/apt/sources.list";
    host.in_qube(TEMPLATE, prepare).ok();
    host.write(
        "/srv/salt/case.sls",
        "a: {pkg.uptodate: [qubes_repairs: True]}",
    );
    let plan = host.run(&format!("qubesctl plan case --targets {TEMPLATE}"));
    let line = "~ Would write /etc/apt/sources.list.d/backports.list and";
    assert!(plan.code == 3 && plan.stdout.contains(line), "{plan}");
    let said = host.run(&format!("{GUI} {TEMPLATE} --no-refresh")).ok();
    assert!(said.contains("Wrote /etc/apt/sources.list.d/"), "{said}");
    assert_eq!(
        host.in_qube(
            TEMPLATE,
            "cd /etc/apt; cat sources.list.d/backports.list preferences.d/backports_pins"
        )
        .ok(),
        "deb file:/deb.debian.org/debian bookworm-backports main contrib non-free-firmware\n\
         Package: src:pipewire\nPin: release n=bookworm-backports\nPin-Priority: 600\n\n"
    );

    let expired = "export GNUPGHOME=$(mktemp -d)
        gpg -q --batch --passphrase '' --faked-system-time 20200101T000000 --quick-generate-key old ed25519 sign 1d
        gpg --export --armor >/usr/share/keyrings/derivative.asc; gpgconf --kill gpg-agent";
    host.in_qube(TEMPLATE, expired).ok();
    // Only a failed refresh can be forced past.
    let run = host.run(&format!("{GUI} {TEMPLATE} --force-upgrade"));
    assert!(!run.stdout.contains("Refreshing package info"), "{run}");
    assert_eq!(results(&run), (22, vec!["debian-12 done error"]), "{run}");
    assert!(
        run.stdout.contains(
            "has expired. Update this qube with the stock program, /usr/bin/qubes-vm-update"
        ),
        "{run}"
    );
}

#[test]
fn an_update_that_was_killed_while_unpacking_is_finished() {
    let host = Sandbox::new();
    let killing = Package::new("tool", "2")
        .script("[ -e /etc/killed ] || { touch /etc/killed; kill -KILL $PPID; }");
    Manager::Apt.outdate(&host, TEMPLATE, killing);
    let interrupt =
        "! dpkg -i /var/local/apt/*.deb && apt-get -y upgrade 2>&1 | grep 'dpkg was interrupted'";
    host.in_qube(TEMPLATE, interrupt).ok();
    let run = host.run(&format!("{GUI} {TEMPLATE}"));
    assert_eq!(results(&run), (0, vec!["debian-12 done success"]), "{run}");
    assert!(run.stdout.contains("dpkg had been interrupted"), "{run}");
    assert_eq!(version_in(&host, TEMPLATE), "2");
}

#[test]
fn one_interrupt_ends_a_refresh_that_hangs() {
    let host = outdated_host(Manager::Apt);
    let hook = r#"APT::Update::Pre-Invoke {"echo hanging; sleep 1000";};"#;
    host.write_in(TEMPLATE, "/etc/apt/apt.conf.d/50hang", hook);
    // A running template is not shut down, so the refresh itself has to end.
    let run = host.run(&format!(
        "qvm-start {TEMPLATE}
         env --default-signal=INT {GUI} {TEMPLATE} >/tmp/out &
         until grep -qs hanging /tmp/out; do sleep 0.05; done
         kill -INT $!; wait $!; code=$?
         while qvm-run -q -u root {TEMPLATE} 'pgrep -x \"sleep|apt-get\"'; do sleep 0.1; done; exit $code"
    ));
    assert_eq!(
        results(&run),
        (130, vec!["debian-12 done cancelled"]),
        "{run}"
    );
    assert_eq!(version_in(&host, TEMPLATE), "1");
}
