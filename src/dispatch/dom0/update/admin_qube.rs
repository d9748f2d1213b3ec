//! Updating dom0 itself, which takes root.

use anyhow::{Context, Result, bail};
use nix::unistd::geteuid;

use crate::dispatch::Phase;
use crate::dispatch::dom0::journal::Journal;
use crate::dispatch::dom0::{Ending, Failure, QubeWarning, Reporter, SafeText};
use crate::output::Style;
use crate::qubes::DOM0;
use crate::system::Permit;
use crate::system::process::Program;

pub fn update_dom0(refreshes: bool, command_line: &str, reporter: &dyn Reporter) {
    let journal = Journal::begin(DOM0, format!("update-{DOM0}.log"), reporter);
    journal.enter(Phase::Apply);
    let upgraded = journal
        .open_log(command_line)
        .and_then(|()| upgrade(refreshes, &journal));
    let ending = match upgraded {
        Ok(()) => Ending::Succeeded,
        Err(error) => Failure::of_task(Phase::Upgrade, error).into(),
    };
    let exit_code = super::exit_code(&ending);
    reporter.finished(&mut journal.finish(ending, exit_code));
}

/// Runs `qubesctl --dom0-only pkg.upgrade`, and reads its list of changes.
fn upgrade(refreshes: bool, journal: &Journal) -> Result<()> {
    let qubesctl = std::env::current_exe().context("cannot find our own binary")?;
    // Under that name it would be the updater again.
    if qubesctl.ends_with("qubes-vm-update") {
        bail!("qubes-vm-update must be a link to qubesctl, not a copy");
    }
    let program = if geteuid().is_root() {
        Program::new(qubesctl)
    } else {
        Program::new("sudo").arg("--non-interactive").arg(qubesctl)
    };
    let program = program
        .args(["--dom0-only", "--retcode-passthrough", "--out=json"])
        .args(["pkg.upgrade", &format!("refresh={refreshes}")]);
    #[expect(
        clippy::disallowed_methods,
        reason = "a dry run of the updater ends before this"
    )]
    let finished = program.run(Permit::grant())?;
    let said = finished.stderr.trim();
    if finished.retcode != 0 {
        bail!(
            "{}",
            if said.is_empty() {
                finished.stdout.trim()
            } else {
                said
            }
        );
    }
    if !said.is_empty() {
        journal.warn(QubeWarning::general(said));
    }
    let result: serde_json::Value = serde_json::from_str(&finished.stdout)?;
    let changes = result["local"].as_object();
    let changes = changes.context("pkg.upgrade gave no list of changes")?;
    for (package, change) in changes {
        let version = |which: &str| change[which].as_str().unwrap_or_default();
        let line = format!("{package} {} -> {}", version("old"), version("new"));
        journal.output(Style::Plain, &SafeText::clean(line))?;
    }
    journal.set_changed(u32::try_from(changes.len()).unwrap_or(u32::MAX));
    Ok(())
}
