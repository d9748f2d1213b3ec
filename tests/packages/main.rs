//! The states that change a system, against real components in the sandbox. `README.md` beside
//! this file describes the tables.

#![allow(clippy::disallowed_methods, reason = "not a part of qubesctl")]

mod judge;
mod observe;
mod paths;
mod runs;
#[path = "../support/sandbox.rs"]
mod sandbox;
mod table;

use std::collections::BTreeSet;

use table::Table;

/// Each table with what it needs. That is root at the least, since package managers change owners.
macro_rules! tables {
    ($($name:ident: $need:tt,)*) => {
        const TABLES: &[&str] = &[$(stringify!($name)),*];

        mod tables {
            $(#[test]
            #[cfg_attr(any(lacks = "root", lacks = $need), ignore = "see tests/packages/README.md")]
            fn $name() {
                crate::judge::check(stringify!($name));
            })*
        }
    };
}

tables! {
    accounts: "root",
    apt: "root",
    apt_names: "root",
    apt_sources: "root",
    apt_stanzas: "gpg",
    cron: "crontab",
    debconf: "root",
    dnf: "dnf",
    dnf5: "dnf5",
    dnf_names: "dnf",
    dnf_sources: "dnf",
    gem: "gem",
    git: "git",
    iptables: "root",
    kernel: "root",
    nftables: "root",
    npm: "npm",
    pacman: "pacman",
    pacman_names: "pacman",
    pip: "root",
    restraint: "git",
    schedule: "systemd",
    selinux: "root",
    service: "systemd",
    service_in_between: "systemd",
    settings: "root",
}

/// Installing firewalld enables it, on the machine and in every qube of the sandbox.
#[test]
#[ignore = "needs root and firewalld: see tests/packages/README.md"]
fn firewalld() {
    judge::check("firewalld");
}

#[test]
#[cfg_attr(lacks = "dnf5", ignore = "see tests/packages/README.md")]
fn dnf5_resolves_names_as_dnf4_does() {
    let table = Table::load("dnf_names");
    judge::check_table(
        "dnf_names",
        &Table {
            dnf5: true,
            ..table
        },
    );
}

const MODULES: &str = "alternatives cron debconf gem git group iptables kmod nftables selinux locale mount npm pip pkg pkgrepo schedule \
                       service sysctl timezone user virtualenv";

#[test]
fn every_state_has_a_case_that_changes_and_one_that_fails() {
    let mut covered = BTreeSet::new();
    for name in TABLES {
        for case in Table::load(name).cases.values() {
            for (id, function) in case.states() {
                covered.insert((function, judge::Role::of(&id)));
            }
        }
    }
    let mut lacking = Vec::new();
    for state in qubesctl::states::ALL.iter().copied().flatten() {
        let (module, _) = state.name.split_once('.').unwrap();
        if MODULES.split_whitespace().any(|own| own == module) {
            let roles = [judge::Role::Changes, judge::Role::Fails];
            let wanted = roles.map(|role| (state.name.to_owned(), role));
            lacking.extend(wanted.into_iter().filter(|pair| !covered.contains(pair)));
        }
    }
    // It changes something in every run.
    lacking.retain(|(state, role)| {
        (&**state, *role) != ("selinux.module_install", judge::Role::Changes)
    });
    assert_eq!(lacking, []);
}
