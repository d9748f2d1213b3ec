//! `qubesctl import`: the qubes of this machine as an SLS, or as a host for the sandbox.

mod host_file;
mod inventory;
mod ordering;
mod settings;
mod sls;
mod text;

use anyhow::Result;
use clap::Args;

use super::commands::Subcommand;
use super::flags::Flags;
use super::{console, document};
use crate::dispatch::dom0::local::Tree;
use crate::output::Style;
use crate::qubes::DOM0;
use inventory::MachineInventory;

pub const COMMAND: Subcommand = Subcommand {
    form: "import [QUBE]...",
    summary: "Print the qubes and their settings as an SLS",
    flags: ImportFlags::augment_args,
    run: |tree, flags, _| run(tree, flags),
};

#[derive(Args)]
struct ImportFlags {
    /// Print a description of this machine for qubesctl-sandbox instead
    #[arg(long)]
    host_file: bool,
    /// Print the values of vm-config features instead, as a pillar file for dom0
    #[arg(long, conflicts_with = "host_file")]
    private: bool,
}

fn run(tree: &Tree, flags: &Flags) -> Result<u8> {
    let ImportFlags {
        host_file: wants_host,
        private,
    } = flags.own()?;
    let mut selection = flags.selection();
    let named = flags.arguments().iter().flat_map(|names| names.split(','));
    selection.targets.extend(named.map(str::to_owned));
    let is_whole = selection.is_empty();
    if flags.salt.out.is_some() {
        return document::usage_error("import prints YAML, and takes no --out");
    }
    if wants_host && (!is_whole || !selection.exclude.is_empty() || flags.dom0_only) {
        return document::usage_error("--host-file describes the whole machine; choose no qubes");
    }

    let inventory = MachineInventory::read(&tree.admin)?;
    let listed = inventory.listed();
    let mut has_dom0 = selection.targets.iter().any(|name| name == DOM0);
    if is_whole {
        has_dom0 = !flags.run.skip_dom0;
        let all = listed.iter().filter(|_| !flags.dom0_only);
        selection.targets = all.map(|qube| qube.name.clone()).collect();
    }
    let selected = selection.choose(&tree.admin, &listed)?;
    if let Some(name) = selected.unknown.first() {
        return document::usage_error(&format!("there is no qube '{name}' that can be imported"));
    }
    let mut chosen = Vec::from_iter(selected.qubes.iter().map(|qube| qube.name.as_str()));
    chosen.extend(has_dom0.then_some(DOM0));

    let text = match wants_host {
        true => host_file::write(&inventory)?,
        false if private => sls::write_pillar(&inventory, &chosen),
        false => sls::write(&inventory, &chosen),
    };
    match &flags.salt.out_file {
        Some(path) => document::write_out_file(path, &text)?,
        None => console::print(false, |page| {
            text.lines().for_each(|line| page.line(Style::Plain, line));
        }),
    }
    Ok(0)
}
