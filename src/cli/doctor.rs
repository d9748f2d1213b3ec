//! The preflight before each run, and `qubesctl doctor`.

use clap::Args;

use super::commands::Subcommand;
use super::console;
use crate::dispatch::Task;
use crate::output::Style;
use crate::system::Permit;
use crate::tree::Config;
use crate::tree::preflight::{self, TreeUse};

pub const COMMAND: Subcommand = Subcommand {
    form: "doctor [--fix]",
    summary: "Look at the roots and their links",
    flags: DoctorFlags::augment_args,
    run: |tree, flags, _| Ok(run(&tree.config, flags.own::<DoctorFlags>()?.fix)),
};

#[derive(Args)]
struct DoctorFlags {
    /// Make the repairs
    #[arg(long)]
    fix: bool,
}

/// Prints each finding. Returns whether `function` may run.
pub fn preflight(config: &Config, function: &str) -> bool {
    allows(config, function, TreeUse::NoStates)
}

/// The same for a task, which must not apply states without a part of the tree that it uses.
pub fn preflight_of(config: &Config, task: &Task) -> bool {
    let command = match task.applies_states() {
        true if task.is_highstate() => TreeUse::Highstate,
        true => TreeUse::NamedStates,
        false => TreeUse::NoStates,
    };
    allows(config, &task.function, command)
}

fn allows(config: &Config, function: &str, command: TreeUse) -> bool {
    let mut findings = preflight::inspect(config);
    let reads_the_tops = matches!(function, "state.highstate" | "state.apply");
    findings.retain(|finding| reads_the_tops || !finding.is_about_the_original);
    let is_stopped = findings.iter().any(|finding| finding.stops(command));
    if tracing::enabled!(kind: tracing::metadata::Kind::EVENT, tracing::Level::WARN) || is_stopped {
        findings
            .iter()
            .for_each(|finding| console::complain(&finding.message));
    }
    let is_repair = function.starts_with("saltutil.") || function.starts_with("top.");
    is_repair || !is_stopped
}

/// Exits with 1 while anything is left to fix.
fn run(config: &Config, fixes: bool) -> u8 {
    let say = |text: &str| console::print(false, |page| page.line(Style::Plain, text));
    if fixes {
        #[expect(clippy::disallowed_methods, reason = "the user asked for the repairs")]
        let permit = Permit::grant();
        for finding in preflight::inspect(config) {
            match finding.repair(permit) {
                Ok(Some(done)) => say(&format!("fixed: {done}")),
                Ok(None) => {}
                Err(error) => console::complain(&format!("{error:#}")),
            }
        }
    }
    let findings = preflight::inspect(config);
    findings.iter().for_each(|finding| say(&finding.message));
    if findings.is_empty() {
        say("Nothing to fix.");
    }
    u8::from(!findings.is_empty())
}
