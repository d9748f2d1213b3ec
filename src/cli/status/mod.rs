//! `qubesctl status`: how each machine stands to the tree, as far as dom0 knows. It boots nothing.

mod declared;
pub mod made;
mod view;

use anyhow::{Result, bail};

use super::commands::{Subcommand, no_flags};
use super::flags::Flags;
use super::history::{History, LastRun};
use super::{doctor, document};
use crate::dispatch::Task;
use crate::dispatch::dom0::local::Tree;
use crate::dispatch::dom0::order;
use crate::dispatch::dom0::settled::{Settledness, Standing};
use crate::engine::{AbsentHost, Unobserved};
use crate::qubes::{DOM0, Qube};
use crate::system::Mode;
use crate::tree::tops::{self, TopRequest};
use declared::DeclaredByTree;

pub const COMMAND: Subcommand = Subcommand {
    form: "status",
    summary: "Show how each qube stands to the tree; starts none",
    flags: no_flags,
    run: |tree, flags, _| run(tree, flags),
};

struct MachineStatus {
    name: String,
    last_run: Option<LastRun>,
    /// What is no longer as it was for its last run, in a sentence.
    change: Option<String>,
    /// `--changed` would leave it out.
    is_settled: bool,
    /// An earlier run whose failure here no later run has mended.
    failed_run: Option<String>,
    needs_restart: bool,
    /// A top entry may match it.
    has_states: bool,
    /// It has states, or one of dom0's states names it.
    is_mentioned: bool,
}

struct UndeclaredLeftover {
    thing: crate::output::MadeThing,
    sls: String,
}

struct HostStatus {
    machines: Vec<MachineStatus>,
    leftovers: Vec<UndeclaredLeftover>,
    /// Why dom0's states could not be read.
    fault: Option<String>,
}

fn run(tree: &Tree, flags: &Flags) -> Result<u8> {
    if !flags.arguments().is_empty() {
        return document::usage_error("status takes no argument; choose qubes with --targets");
    }
    if !doctor::preflight(&tree.config, "status") {
        return Ok(1);
    }
    let status = gather(&tree.remembering_tops(), flags)?;
    let code = document::print(flags, || view::lines(&status), || view::json(&status))?;
    Ok(code.max(status.fault.is_some().into()))
}

fn gather(tree: &Tree, flags: &Flags) -> Result<HostStatus> {
    let all = tree.admin.list()?;
    let names = chosen(tree, flags, &all)?;
    let (history, made) = (History::read(tree)?, made::read()?);
    let declared = DeclaredByTree::read(tree, &made);
    let stale = order::needs_restart(&tree.admin);
    let (settledness, highstate) = (Settledness::new(tree), Task::highstate());
    let machine = |name: &String| {
        let last_run = history.last_run(name);
        let has_states = name == DOM0 || may_match_a_top(tree, name);
        let is_named = declared
            .as_ref()
            .map_or(true, |it| it.mentions.contains(name));
        let qube = all.iter().find(|qube| qube.name == *name && name != DOM0);
        let standing = qube.map(|qube| settledness.standing(&highstate, qube));
        let change = match &standing {
            Some(Standing::Changed(reason)) => Some(reason.clone()),
            Some(Standing::Settled | Standing::Unknown(_)) => None,
            // What it read is not on record, so any file may be one of those.
            Some(Standing::NeverRun) | None => (last_run.as_ref())
                .filter(|run| run.has_same_tree == Some(false))
                .map(|_| "the tree has changed".to_owned()),
        };
        MachineStatus {
            name: name.clone(),
            is_settled: standing == Some(Standing::Settled),
            change,
            failed_run: history.standing_failure(name),
            last_run,
            needs_restart: stale.iter().any(|mark| mark.qube == *name),
            has_states,
            is_mentioned: has_states || is_named,
        }
    };
    let mut leftovers = Vec::new();
    if let Ok(declared) = &declared {
        for (thing, provenance) in declared.leftovers(tree, &all, &made)? {
            if names
                .iter()
                .any(|name| name == thing.qube().unwrap_or(DOM0))
            {
                let (thing, sls) = (thing.clone(), provenance.sls.clone());
                leftovers.push(UndeclaredLeftover { thing, sls });
            }
        }
    }
    Ok(HostStatus {
        machines: names.iter().map(machine).collect(),
        leftovers,
        fault: declared.as_ref().err().map(|error| format!("{error:#}")),
    })
}

/// With no choice, dom0 and every qube but disposables.
fn chosen(tree: &Tree, flags: &Flags, all: &[Qube]) -> Result<Vec<String>> {
    let mut selection = flags.selection();
    let has_dom0 = selection.is_empty() || selection.targets.iter().any(|name| name == DOM0);
    selection.all |= selection.is_empty() && !flags.dom0_only;
    let selected = selection.choose(&tree.admin, all)?;
    if let Some(name) = selected.unknown.first() {
        bail!("there is no qube '{name}'");
    }
    let mut names = Vec::from_iter(selected.qubes.into_iter().map(|qube| qube.name));
    names.sort();
    names.splice(
        ..0,
        (has_dom0 && !flags.run.skip_dom0).then(|| DOM0.to_owned()),
    );
    Ok(names)
}

/// False only if it is certain that none does.
fn may_match_a_top(tree: &Tree, qube: &str) -> bool {
    let absent = AbsentHost::default();
    tree.with_qube_session(qube, &absent, Mode::Dry, &Unobserved, |session| {
        let request = TopRequest::default();
        let matches = tops::matches(session, session.files(), session.config(), &request);
        absent.was_asked() || !matches.is_ok_and(|matches| matches.is_empty())
    })
}
