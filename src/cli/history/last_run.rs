//! `last-run.json`, in which the first release kept its last run. The history takes it over.

use std::fs;
use std::io::ErrorKind;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use serde::Deserialize;

use super::command_line::RecordedCommand;
use super::record::{MachineRecord, RunEnd, RunHeader, RunRecord, Starter, VERSION};
use super::{standing, store};
use crate::cli::flags::Flags;
use crate::cli::summary::MachineVerdict;
use crate::qubes::Admin;

const FILE: &str = "/var/lib/qubesctl/last-run.json";
const ID: &str = "00000000";

#[derive(Deserialize)]
struct LastRunFile {
    version: u32,
    words: Vec<String>,
    /// Failed or cancelled.
    unfinished: Vec<String>,
    /// It was killed, or reached no qube, so the whole command is still to do.
    stopped_early: bool,
}

pub fn read() -> Result<Option<RunRecord>> {
    let Some((last, flags)) = load().with_context(|| format!("cannot read {FILE}"))? else {
        return Ok(None);
    };
    let time_ms = Timestamp::try_from(fs::metadata(FILE)?.modified()?)?.as_millisecond();
    let failed = |qube: &String| MachineRecord::new(qube, MachineVerdict::Failed);
    Ok(Some(RunRecord {
        header: RunHeader {
            version: VERSION,
            id: ID.to_owned(),
            began_ms: time_ms,
            command: RecordedCommand::of(&flags),
            starter: Starter::User,
            retry_of: None,
            tree: None,
        },
        verdicts: last.unfinished.iter().map(failed).collect(),
        end: (!last.stopped_early).then_some(RunEnd {
            ended_ms: time_ms,
            exit_code: u8::from(!last.unfinished.is_empty()),
            has_moves_left: false,
        }),
        planned: last.unfinished,
        is_running: false,
    }))
}

/// That file holds every argument, so a retry of its run needs none to be given again.
pub fn whole_command_of(run: &RunRecord) -> Option<Vec<String>> {
    let (_, flags) = load().ok()?.filter(|_| run.first_id() == ID)?;
    Some(flags.command)
}

/// Moves it into the history, unless that would lose arguments which a retry still needs.
#[expect(clippy::disallowed_methods, reason = "our own record")]
pub fn take_over() -> Result<()> {
    let Ok(Some(record)) = read() else {
        return Ok(());
    };
    if record.header.command.hidden().next().is_some() {
        let runs = store::read_all()?;
        let failures = standing::failures(&runs, &Admin::new());
        if failures.iter().any(|failure| failure.run.first_id() == ID) {
            return Ok(());
        }
    }
    store::adopt(&record)?;
    match fs::remove_file(FILE) {
        Err(error) if error.kind() != ErrorKind::NotFound => Err(error.into()),
        _ => Ok(()),
    }
}

fn load() -> Result<Option<(LastRunFile, Flags)>> {
    let bytes = match fs::read(FILE) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        bytes => bytes?,
    };
    let last: LastRunFile = serde_json::from_slice(&bytes)?;
    ensure!(
        last.version == 1,
        "it is of version {}, which this release does not know",
        last.version
    );
    let flags = Flags::parse_quietly(&last.words).context("its command is not a valid one")?;
    Ok(Some((last, flags)))
}
