//! The preflight before each run, and `qubesctl doctor`.

use clap::Args;

use super::commands::Subcommand;
use super::console;
use crate::output::Style;
use crate::tree::{Config, preflight};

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
    let findings = preflight::inspect(config);
    if tracing::enabled!(kind: tracing::metadata::Kind::EVENT, tracing::Level::WARN)
        || findings.iter().any(|finding| finding.is_fatal)
    {
        findings
            .iter()
            .for_each(|finding| console::complain(&finding.message));
    }
    let is_repair = function.starts_with("saltutil.") || function.starts_with("top.");
    is_repair || findings.iter().all(|finding| !finding.is_fatal)
}

/// Exits with 1 while anything is left to fix.
fn run(config: &Config, fixes: bool) -> u8 {
    let say = |text: &str| console::print(false, |page| page.line(Style::Plain, text));
    if fixes {
        for finding in preflight::inspect(config) {
            match finding.repair() {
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
