//! The directory of records. Each run writes a file of its own, so runs need no lock between them.

#![expect(clippy::disallowed_methods, reason = "our own records")]

use std::collections::HashSet;
use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::last_run;
use super::record::{RunRecord, Starter};
use crate::cli::console;

const DIRECTORY: &str = "/var/lib/qubesctl/history";
const MAX_RUNS: usize = 1000;
const MAX_BYTES: u64 = 32 << 20;

/// A file named `NUMBER-ID.jsonl`. The number gives the order, since dom0's clock can jump.
struct RecordFile {
    number: u64,
    path: PathBuf,
}

/// Oldest first. A record that cannot be read is named on standard error, and left out.
pub fn read_all() -> Result<Vec<RunRecord>> {
    let files = list().with_context(|| format!("cannot read {DIRECTORY}"))?;
    let records = [last_run::read()].into_iter();
    let records = records.chain(files.iter().map(RecordFile::read));
    let complain = |error: &anyhow::Error| console::complain(&format!("{error:#}"));
    let readable = records.filter_map(|record| record.inspect_err(complain).ok()?);
    Ok(readable.collect())
}

/// The file stays locked for as long as it is open, which tells a live run from a killed one.
pub fn begin(id: &str, first_line: &[u8]) -> Result<File> {
    let begin = || {
        let files = list()?;
        let file = create(
            files.last().map_or(1, |last| last.number + 1),
            id,
            first_line,
        )?;
        prune(files);
        io::Result::Ok(file)
    };
    begin().with_context(|| format!("cannot write in {DIRECTORY}"))
}

/// Adds a whole record as the oldest.
pub fn adopt(record: &RunRecord) -> Result<()> {
    Ok(create(0, &record.header.id, &record.to_bytes()?)?.sync_all()?)
}

/// It has its beginning and its lock before it has a name that others read.
fn create(number: u64, id: &str, beginning: &[u8]) -> io::Result<File> {
    let mut directory = DirBuilder::new();
    directory.recursive(true).mode(0o700).create(DIRECTORY)?;
    let path = Path::new(DIRECTORY).join(format!("{number:06}-{id}.jsonl"));
    let staged = path.with_extension("new");
    let mut options = File::options();
    options.write(true).create(true).truncate(true).mode(0o600);
    let mut file = options.open(&staged)?;
    (file.lock())
        .and_then(|()| file.write_all(beginning))
        .and_then(|()| fs::rename(&staged, &path))
        .inspect_err(|_| drop(fs::remove_file(&staged)))?;
    Ok(file)
}

fn list() -> io::Result<Vec<RecordFile>> {
    let entries = match fs::read_dir(DIRECTORY) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries?,
    };
    let mut files = Vec::from_iter(entries.flatten().filter_map(|entry| {
        let name = entry.file_name().into_string().ok()?;
        let (number, _id) = name.strip_suffix(".jsonl")?.split_once('-')?;
        Some(RecordFile {
            number: number.parse::<u32>().ok()?.into(),
            path: entry.path(),
        })
    }));
    files.sort_by(|a, b| (a.number, &a.path).cmp(&(b.number, &b.path)));
    Ok(files)
}

/// The oldest go first, but each machine's last run of states goes last: a job that runs every
/// minute must not make `status` and `--retry-failed` forget the others.
fn prune(files: Vec<RecordFile>) {
    let mut count = files.len();
    let mut bytes: u64 = files.iter().map(RecordFile::size).sum();
    if count < MAX_RUNS && bytes < MAX_BYTES {
        return;
    }
    let mut seen = HashSet::new();
    let mut ranked = Vec::new();
    for file in files.into_iter().rev() {
        let mut is_a_last = false;
        if let Ok(Some(record)) = file.read() {
            if record.is_running {
                continue;
            }
            let breadth = record.header.command.breadth();
            for verdict in &record.verdicts {
                let is_of_user = record.header.starter == Starter::User;
                is_a_last |= seen.insert((verdict.machine.clone(), breadth, is_of_user));
            }
        }
        ranked.push((is_a_last, file));
    }
    ranked.sort_by_key(|(is_a_last, file)| (*is_a_last, file.number));
    // A tenth more than needed, so that few runs have to read them all.
    for (_, file) in ranked {
        if count <= MAX_RUNS / 10 * 9 && bytes <= MAX_BYTES / 10 * 9 {
            break;
        }
        (count, bytes) = (count - 1, bytes.saturating_sub(file.size()));
        let _ = fs::remove_file(&file.path);
    }
}

impl RecordFile {
    fn size(&self) -> u64 {
        fs::metadata(&self.path).map_or(0, |metadata| metadata.len())
    }

    /// `None` if another run has just pruned it.
    fn read(&self) -> Result<Option<RunRecord>> {
        let read = || {
            let file = match File::open(&self.path) {
                Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
                file => file?,
            };
            let is_running = matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock));
            let mut bytes = Vec::new();
            file.take(MAX_BYTES).read_to_end(&mut bytes)?;
            RunRecord::parse(&bytes, is_running).map(Some)
        };
        read().with_context(|| format!("cannot read {}", self.path.display()))
    }
}
