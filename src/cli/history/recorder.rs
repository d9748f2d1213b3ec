//! Writes the record of the run that is at work.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};

use anyhow::Result;
use jiff::Timestamp;
use nix::unistd::geteuid;

use super::command_line::{Breadth, RecordedCommand};
use super::record::{MachineRecord, RecordLine, RunEnd, RunHeader, Starter, VERSION};
use super::tree_stamp::TreeStamp;
use super::{last_run, store};
use crate::cli::flags::Flags;
use crate::cli::summary::MachineVerdict;
use crate::cli::{console, verdict_lines};
use crate::data::secrets;
use crate::dispatch::dom0::{Ending, Event, QubeReport, RootNews};
use crate::output::{Change, ChangeKind};
use crate::qubes::DOM0;
use crate::system::descent;
use crate::tree::Config;

/// For one machine. Its log has the rest.
const MAX_CHANGES: usize = 200;
const MAX_REMARKS: usize = 20;
const MAX_LINE_LENGTH: usize = 300;
/// Past this, a record gets only verdicts.
const MAX_RECORD_BYTES: u64 = 1 << 20;

/// Commands of ours that can change something, besides functions.
const CHANGING_COMMANDS: [&str; 3] = ["apply", "pull", "selftest"];

pub struct Recorder {
    /// `None` after a failed write.
    file: Mutex<Option<File>>,
    /// The name of this machine in reports, which `--id` can change.
    own_name: String,
    /// Results can quote an argument. They are masked only for what is in pillar.
    may_quote_results: bool,
    has_moves_left: AtomicBool,
}

impl Recorder {
    /// `None` for a run that the history has no use for. A run goes on if it cannot be recorded.
    pub fn begin(id: &str, flags: &Flags, config: &Config) -> Option<Self> {
        let has_qubes = !flags.selection().is_empty();
        // With a configuration of its own, this is plain Salt on any machine.
        let is_usual = flags.salt.config_dir.is_none() && config.is_qubes();
        let is_dom0 = has_qubes || (is_usual && geteuid().is_root());
        let command = is_dom0.then(|| RecordedCommand::of(flags))?;
        let is_wanted = match flags.subcommand() {
            Some(ours) if ours.name() == "doctor" => command.options.contains(&"--fix".into()),
            Some(ours) => CHANGING_COMMANDS.contains(&ours.name()),
            // A look at qubes is kept for `--retry-failed` alone.
            None => command.is_task() && (has_qubes || command.breadth() != Breadth::Look),
        };
        if !is_wanted || flags.task(config).ok()?.is_dry_run() {
            return None;
        }
        let starter = match flags.run.no_record {
            true => Starter::Background,
            false => Starter::User,
        };
        let is_look = command.breadth() == Breadth::Look;
        let header = RunHeader {
            retry_of: flags.retry_of.clone(),
            tree: (!is_look).then(|| TreeStamp::of(config)).flatten(),
            ..header(id, command, starter)
        };
        Self::open(header, &config.id)
    }

    /// For a program of ours whose arguments hold no secret. The history is root's alone.
    pub fn of_program(id: &str, command_line: &str) -> Option<Self> {
        let mut words = command_line.split(' ').map(str::to_owned);
        let command = RecordedCommand {
            program: words.next()?,
            options: words.collect(),
            words: Vec::new(),
        };
        let header = header(id, command, Starter::User);
        (geteuid().is_root().then(|| Self::open(header, DOM0))).flatten()
    }

    fn open(header: RunHeader, own_name: &str) -> Option<Self> {
        let may_quote_results = (header.command.hidden()).all(|word| word.starts_with("pillar="));
        let id = header.id.clone();
        let file = (RecordLine::Began(header).to_bytes()).and_then(|line| store::begin(&id, &line));
        Some(Self {
            file: Mutex::new(Some(file.inspect_err(complain).ok()?)),
            own_name: own_name.to_owned(),
            may_quote_results,
            has_moves_left: AtomicBool::new(false),
        })
    }

    pub fn planned(&self, qubes: &[&str]) {
        let machines = qubes.iter().map(|qube| (*qube).to_owned()).collect();
        self.write(|_| RecordLine::Planned { machines });
    }

    pub fn event(&self, event: &Event) {
        if matches!(
            event,
            Event::Root {
                news: RootNews::WaitsToMove,
                ..
            }
        ) {
            self.has_moves_left.store(true, Ordering::Relaxed);
        }
    }

    pub fn finished(&self, report: &QubeReport) {
        let is_own = report.qube == self.own_name;
        let machine = if is_own { DOM0 } else { &report.qube };
        self.write(|has_room| {
            let mut record = MachineRecord::new(machine, MachineVerdict::of(report));
            record.step = bounded(&report.step, 1).pop();
            record.changed = report.changed;
            record.is_dry_run = report.is_dry_run;
            if has_room && self.may_quote_results {
                let changes = report
                    .changes
                    .iter()
                    .filter(|its| its.kind != ChangeKind::Failed);
                record.cause = bounded(cause(&report.ending), MAX_REMARKS);
                record.warnings = bounded(&report.warnings, MAX_REMARKS);
                record.changes = changes.clone().take(MAX_CHANGES).map(change_line).collect();
                record.is_cut = changes.count() > MAX_CHANGES;
            }
            RecordLine::Verdict(record)
        });
    }

    pub fn close(&self, exit_code: u8) {
        let ended_ms = Timestamp::now().as_millisecond();
        self.write(|_| {
            RecordLine::Ended(RunEnd {
                ended_ms,
                exit_code,
                has_moves_left: self.has_moves_left.load(Ordering::Relaxed),
            })
        });
        // Releases the lock, so that this run counts as over.
        *self.file.lock().unwrap_or_else(PoisonError::into_inner) = None;
        if let Err(error) = last_run::take_over() {
            console::complain(&format!("cannot take over last-run.json: {error:#}"));
        }
    }

    /// `line` is told whether the record has room for more than verdicts.
    fn write(&self, line: impl FnOnce(bool) -> RecordLine) {
        let mut slot = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        let write = |file: &mut File| -> Result<()> {
            let has_room = file.metadata()?.len() < MAX_RECORD_BYTES;
            Ok(file.write_all(&line(has_room).to_bytes()?)?)
        };
        if let Some(Err(error)) = slot.as_mut().map(write) {
            complain(&error);
            *slot = None;
        }
    }
}

fn header(id: &str, command: RecordedCommand, starter: Starter) -> RunHeader {
    RunHeader {
        version: VERSION,
        id: id.to_owned(),
        began_ms: Timestamp::now().as_millisecond(),
        command,
        starter: if is_nested() {
            Starter::AnotherRun
        } else {
            starter
        },
        retry_of: None,
        tree: None,
    }
}

fn complain(error: &anyhow::Error) {
    console::complain(&format!(
        "this run will be missing from the history: {error:#}"
    ));
}

fn cause(ending: &Ending) -> Vec<String> {
    match ending {
        Ending::Succeeded | Ending::Cancelled => Vec::new(),
        Ending::Skipped(reason) => vec![reason.to_string()],
        Ending::NotFound => vec!["vm not found".to_owned()],
        Ending::HeldBack { by } => vec![format!("{by} failed")],
        Ending::Failed(failures) => failures
            .iter()
            .flat_map(verdict_lines::of_failure)
            .collect(),
    }
}

fn bounded(lines: impl IntoIterator<Item = impl ToString>, most: usize) -> Vec<String> {
    let lines = lines.into_iter().take(most);
    lines
        .map(|line| cut(&secrets::mask_all(&line.to_string())))
        .collect()
}

fn cut(line: &str) -> String {
    secrets::mask(line).chars().take(MAX_LINE_LENGTH).collect()
}

/// The history finds a change to a qube by the name before its colon, wherever that came from.
fn change_line(change: &Change) -> String {
    let line = change.to_string();
    let named = match change.function.as_str().starts_with("qvm.") && change.kind != ChangeKind::Run
    {
        true => line.find(':').unwrap_or(line.len()),
        false => 0,
    };
    // Neither this value nor the one before it need be in a pillar.
    if line[..named].contains(" feature vm-config.") {
        return cut(&line[..named]);
    }
    cut(&[&line[..named], &secrets::mask_all(&line[named..])].concat())
}

/// Whether this program is among its own ancestors. Unlike the environment, that survives `sudo`.
fn is_nested() -> bool {
    let program_of = |process: &str| {
        let file = fs::metadata(format!("/proc/{process}/exe")).ok()?;
        Some((file.dev(), file.ino()))
    };
    let own = program_of("self");
    own.is_some() && descent::ancestors().any(|process| program_of(&process.to_string()) == own)
}
