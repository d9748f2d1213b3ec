//! The record of the last command on qubes, for `--retry-failed`.

use std::fs::{self, DirBuilder};
use std::io::ErrorKind;
use std::os::unix::fs::DirBuilderExt;
use std::path::{self, Path};

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};

use super::console;
use super::flags::{Flags, QubeChoice, Usage};
use super::summary::{Outcomes, Verdict};
use crate::output::Style;
use crate::system::atomic;

/// For root alone: a command line can hold `pillar=` secrets.
const DIRECTORY: &str = "/var/lib/qubesctl";
const FILE: &str = "last-run.json";
const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct LastRun {
    version: u32,
    words: Vec<String>,
    /// Failed or cancelled.
    unfinished: Vec<String>,
    /// It was killed, or reached no qube, so the whole command is still to do.
    stopped_early: bool,
}

pub fn remember(flags: &Flags, outcomes: &Outcomes, stopped_early: bool) {
    let unfinished = [Verdict::Failed, Verdict::Cancelled]
        .into_iter()
        .flat_map(|verdict| outcomes.with(verdict));
    let record = LastRun {
        version: VERSION,
        words: with_absolute_roots(flags),
        unfinished: unfinished.collect(),
        stopped_early,
    };
    let write = || -> Result<()> {
        let (path, bytes) = (
            Path::new(DIRECTORY).join(FILE),
            serde_json::to_vec(&record)?,
        );
        if fs::read(&path).is_ok_and(|old| old == bytes) {
            return Ok(());
        }
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(DIRECTORY)?;
        atomic::write(crate::system::Permit::unconverted(), &path, &bytes, 0o600)
    };
    if let Err(error) = write() {
        console::complain(&format!(
            "--retry-failed will not know of this run: {error:#}"
        ));
    }
}

/// With `--retry-failed`, the last run's flags, with those given now laid over them.
pub fn resolve(given: Flags) -> Result<Flags, Usage> {
    if !given.qubes.retry_failed {
        return Ok(given);
    }
    let last = read().map_err(Usage::Failed)?;
    if last.unfinished.is_empty() && !last.stopped_early {
        console::print(false, |page| {
            page.line(Style::Plain, "No qube failed in the last run.")
        });
        return Err(Usage::Shown(0));
    }
    let is_retry = |word: &String| word.len() > 2 && "--retry-failed".starts_with(word.as_str());
    let others = given.words.into_iter().filter(|word| !is_retry(word));
    let words = with_options(last.words, others);
    let mut flags = Flags::read(&words)?;
    if !last.stopped_early {
        flags.run.skip_dom0 = true;
        flags.qubes = QubeChoice {
            targets: Some(last.unfinished.join(",")),
            exclude: flags.qubes.exclude,
            ..QubeChoice::default()
        };
    }
    Ok(flags)
}

/// A retry from another directory must find the same tree.
fn with_absolute_roots(flags: &Flags) -> Vec<String> {
    let given = flags.config_overrides();
    let roots = [
        ("--config-dir", given.config_dir),
        ("--file-root", given.file_root),
        ("--pillar-root", given.pillar_root),
    ];
    let absolute = roots.into_iter().filter_map(|(option, root)| {
        let root = path::absolute(root.filter(|root| root.is_relative())?).ok()?;
        Some(format!("{option}={}", root.to_str()?))
    });
    with_options(flags.words.clone(), absolute)
}

/// Of an option that is given twice, the later one counts.
fn with_options(mut words: Vec<String>, options: impl Iterator<Item = String>) -> Vec<String> {
    let end = words.iter().position(|word| word == "--");
    let end = end.unwrap_or(words.len());
    words.splice(end..end, options);
    words
}

fn read() -> Result<LastRun> {
    let path = Path::new(DIRECTORY).join(FILE);
    let cannot_read = || format!("cannot read {}", path.display());
    let bytes = match fs::read(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            bail!("no command has been run on qubes yet")
        }
        read => read.with_context(cannot_read)?,
    };
    let last: LastRun = serde_json::from_slice(&bytes).with_context(cannot_read)?;
    if last.version != VERSION {
        bail!(
            "{} is of version {}, which this release does not know",
            path.display(),
            last.version
        );
    }
    Ok(last)
}
