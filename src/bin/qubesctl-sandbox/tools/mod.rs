//! Stand-ins for the Qubes programs that people and Salt trees call, with their common options.

mod admin;
mod firewall;
mod inventory;
mod power;
mod qrexec;
mod settings;
mod system;
mod template;
mod volume;

use anyhow::Result;

/// A program's name and its `main`.
pub type Tool = (&'static str, fn() -> Result<u8>);

pub const EVERYWHERE: &[Tool] = &[
    ("qubesdb-read", system::qubesdb_read),
    ("sudo", system::sudo),
];

pub const IN_QUBES: &[Tool] = &[("qrexec-client-vm", qrexec::client_vm)];

pub const IN_DOM0: &[Tool] = &[
    ("qrexec-client", qrexec::client),
    ("qubes-prefs", settings::qubes_prefs),
    ("qubesd-query", admin::query),
    ("qvm-appmenus", system::menus),
    ("qvm-check", inventory::check),
    ("qvm-clone", inventory::clone),
    ("qvm-create", inventory::create),
    ("qvm-features", settings::features),
    ("qvm-firewall", firewall::main),
    ("qvm-kill", power::kill),
    ("qvm-ls", inventory::list),
    ("qvm-pause", power::pause),
    ("qvm-prefs", settings::qvm_prefs),
    ("qvm-remove", inventory::remove),
    ("qvm-run", power::run),
    ("qvm-service", settings::service),
    ("qvm-shutdown", power::shutdown),
    ("qvm-start", power::start),
    ("qvm-sync-appmenus", system::menus),
    ("qvm-tags", settings::tags),
    ("qvm-template", template::main),
    ("qvm-unpause", power::unpause),
    ("qvm-volume", volume::main),
    ("xl", system::xl),
];

pub fn find(name: &str) -> Option<fn() -> Result<u8>> {
    [EVERYWHERE, IN_QUBES, IN_DOM0]
        .concat()
        .into_iter()
        .find(|tool| tool.0 == name)
        .map(|tool| tool.1)
}
