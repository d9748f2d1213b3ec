//! Updates by `qubes-vm-update` and by the `update.*` states, with real apt and dnf in the sandbox.

#![allow(clippy::disallowed_methods, reason = "not a part of qubesctl")]

#[path = "../support/sandbox.rs"]
mod sandbox;

mod choosing;
mod dom0;
mod fallback;
mod protocol;
mod repairs;
mod restarts;
mod upgrading;

use sandbox::{Package, Run, Sandbox};

/// The GUI's command line since R4.2, less the names.
const GUI: &str = "qubes-vm-update --show-output --just-print-progress --force-update --targets";
const TEMPLATE: &str = "debian-12";

#[derive(Clone, Copy)]
enum Manager {
    Apt,
    Dnf,
}

impl Manager {
    fn publish(self, host: &Sandbox, qube: &str, packages: &[Package]) {
        match self {
            Self::Apt => host.apt_repository(qube, packages),
            Self::Dnf => host.dnf_repository(qube, packages),
        };
    }

    /// Installs version 1 of `tool`, and then offers `update`.
    fn outdate(self, host: &Sandbox, qube: &str, update: Package) {
        self.publish(host, qube, &[Package::new("tool", "1")]);
        let install = match self {
            Self::Apt => "dpkg -i /var/local/apt/*.deb",
            Self::Dnf => "rpm -i /var/local/dnf/*/*.rpm",
        };
        match qube {
            "dom0" => host.run(install).ok(),
            _ => host.in_qube(qube, install).ok(),
        };
        self.publish(host, qube, &[update]);
    }
}

fn outdated_host(manager: Manager) -> Sandbox {
    let host = Sandbox::new();
    manager.outdate(&host, TEMPLATE, Package::new("tool", "2"));
    host
}

fn version_in(host: &Sandbox, qube: &str) -> String {
    let version = host.in_qube(qube, "cat /usr/share/tool/version").ok();
    version.trim().to_owned()
}

/// The exit code, and the `done` lines in their order.
fn results(run: &Run) -> (i32, Vec<&str>) {
    let is_done = |line: &&str| line.split(' ').nth(1) == Some("done");
    (run.code, run.stderr.lines().filter(is_done).collect())
}
