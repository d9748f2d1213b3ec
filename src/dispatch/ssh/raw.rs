//! `-r`: a command for the host's own shell, with no agent and, as in Salt, no sudo.

use std::time::Instant;

use anyhow::Result;

use super::SshRun;
use super::login::{Login, RawResult};
use crate::dispatch::Phase;
use crate::dispatch::dom0::{Ending, Event, Failure, Patience, QubeReport};

pub fn report(run: &SshRun, id: &str, command: &str, keep: impl Fn(&str, RawResult)) -> QubeReport {
    let began = Instant::now();
    run.reporter.event(id, &Event::Phase(Phase::Apply));
    let ending = match execute(run, id, command, &[], Patience::new(run.timeout)) {
        Ok(result) => {
            let retcode = result.retcode;
            keep(id, result);
            match retcode {
                0 => Ending::Succeeded,
                _ => Failure::of_task(Phase::Apply, format!("it exited with {retcode}")).into(),
            }
        }
        Err(error) => Failure::new(Phase::Connect, error).into(),
    };
    QubeReport {
        time_by_phase: vec![(Phase::Apply, began.elapsed())],
        ..QubeReport::new(id, ending)
    }
}

pub fn execute(
    run: &SshRun,
    id: &str,
    command: &str,
    input: &[u8],
    patience: Patience,
) -> Result<RawResult> {
    let host = run.roster.host(id)?;
    Login::start(
        &run.tree.config,
        (id, &host),
        command,
        run.terminal,
        patience,
    )?
    .finish(input)
}
