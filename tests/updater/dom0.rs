//! dom0's own update, through the sandbox's stand-in for `qubes-dom0-update`.

use crate::sandbox::{Package, Sandbox};
use crate::{GUI, Manager, results};

#[test]
#[cfg_attr(lacks = "dnf", ignore = "needs dnf")]
fn each_route_upgrades_dom0_and_fails_without_its_repository() {
    let host = Sandbox::new();
    host.write("/etc/qubes-release", "Qubes release 4.4 (R4.4)\n");
    let backend = format!("{GUI} dom0");
    let routes = [
        (
            "qubesctl --dom0-only --no-color pkg.upgrade refresh=True",
            "2",
        ),
        ("qubesctl state.sls update.qubes-dom0", "3"),
        (&backend, "4"),
    ];
    Manager::Dnf.outdate(&host, "dom0", Package::new("tool", "2"));
    for (command, version) in routes {
        host.dnf_repository("dom0", &[Package::new("tool", version)]);
        let output = host.run(command).ok();
        assert!(output.contains(&format!("{version}-1")), "{output}");
        assert_eq!(host.read("/usr/share/tool/version").trim(), version);
    }
    assert_eq!(
        results(&host.run(&backend)),
        (0, vec!["dom0 done no_updates"])
    );

    host.run("rm -r /var/local/dnf").ok();
    for (command, _) in &routes[..2] {
        assert_eq!(host.run(command).code, 1, "{command}");
    }
    let run = host.run(&backend);
    assert_eq!(results(&run), (24, vec!["dom0 done error"]), "{run}");
    assert!(run.stdout.contains("refreshing the package lists"), "{run}");
}
