//! What the orchestrator tells whoever shows a run: events on the way, and a report per qube.

use std::path::PathBuf;
use std::time::Duration;

use super::log::Transcript;
use super::{QubeWarning, SafeText};
use crate::data::secrets;
use crate::dispatch::Phase;
use crate::dispatch::inquiries::Inquiries;
use crate::engine::Status;
use crate::output::Change;

pub trait Reporter: Sync {
    /// The qubes that will be worked on, before the first of them starts.
    fn planned(&self, qubes: &[&str]);
    fn event(&self, qube: &str, event: &Event);
    /// Once per planned qube.
    fn finished(&self, report: &mut QubeReport);
}

pub enum Event<'a> {
    Phase(Phase),
    StateStarted {
        number: u32,
        total: u32,
        id: &'a SafeText,
    },
    /// A state may hold a run of its own, whose states start and finish before it does.
    StateFinished {
        number: u32,
        id: &'a SafeText,
        status: Status,
        changed: bool,
        took: Duration,
    },
    /// Once for each warning that the report will hold. A state's come just before it finishes.
    Warning(&'a QubeWarning),
    Percent(f32),
    /// The latest output of a running program. It is for the live line alone.
    Activity(&'a SafeText),
    /// A line of the result, which the report will hold too.
    Output(&'a SafeText),
    /// A line of the qube's or its disposable's standard error.
    ErrorOutput(&'a SafeText),
    /// Something that dom0 has to say and that is no failure.
    Note(&'a str),
    /// A state of dom0 begins to work on these qubes.
    Step {
        id: &'a str,
        qubes: &'a [&'a str],
    },
    /// `text` says it in a sentence.
    Root {
        news: RootNews,
        template: &'a str,
        text: &'a str,
    },
}

/// How a qube stands to the template that gives it its root.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RootNews {
    /// It is configured without the template's latest changes.
    Stale,
    NeedsRestart,
    Restarted,
    Moved,
    WaitsToMove,
}

impl RootNews {
    pub fn name(self) -> &'static str {
        match self {
            Self::Stale => "stale_root",
            Self::NeedsRestart => "needs_restart",
            Self::Restarted => "restarted",
            Self::Moved => "moved",
            Self::WaitsToMove => "waits_to_move",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Failure {
    pub phase: Phase,
    /// At least one line.
    pub cause: Vec<SafeText>,
    /// The states or the function are at fault, not the way to them.
    pub is_of_task: bool,
}

impl Failure {
    pub fn new(phase: Phase, cause: impl std::fmt::Display) -> Self {
        Self {
            phase,
            cause: SafeText::clean_lines(&*secrets::mask(&format!("{cause:#}"))),
            is_of_task: false,
        }
    }

    pub fn of_task(phase: Phase, cause: impl std::fmt::Display) -> Self {
        Self {
            is_of_task: true,
            ..Self::new(phase, cause)
        }
    }
}

#[derive(Clone, Debug)]
pub enum Ending {
    Succeeded,
    Skipped(&'static str),
    /// In the order in which they happened: cleaning up after one failure can meet another.
    Failed(Vec<Failure>),
    NotFound,
    /// Interrupted before it began.
    Cancelled,
    /// Not begun, since it would have been built on this machine, which failed.
    HeldBack {
        by: String,
    },
}

impl Ending {
    pub const NOTHING_TO_DO: Self = Self::Skipped("nothing to do");

    pub const UNCHANGED: Self = Self::Skipped("unchanged since its last run");

    pub fn is_skipped_as(&self, other: &Self) -> bool {
        matches!((self, other), (Self::Skipped(its), Self::Skipped(reason)) if its == reason)
    }

    /// The original's codes. The highest is the run's.
    pub fn exit_code(&self) -> u8 {
        match self {
            Self::Succeeded | Self::Skipped(_) => 0,
            Self::Failed(failures) if failures.iter().any(|failure| failure.is_of_task) => 20,
            Self::Failed(_) | Self::HeldBack { .. } => 1,
            Self::NotFound => 2,
            Self::Cancelled => 130,
        }
    }

    pub fn add_failure(&mut self, failure: Failure) {
        match self {
            Self::Failed(failures) => failures.push(failure),
            _ => *self = Self::Failed(vec![failure]),
        }
    }
}

impl From<Failure> for Ending {
    fn from(mut failure: Failure) -> Self {
        // A controller's cause arrives as it was written.
        failure.cause = SafeText::masked_lines(&failure.cause);
        Self::Failed(vec![failure])
    }
}

pub struct QubeReport {
    pub qube: String,
    pub ending: Ending,
    /// The ID of the step that ran the qube. That state of dom0 answers for a failure.
    pub step: Option<String>,
    /// A preview made without the qube, which does not exist yet.
    pub is_unseen: bool,
    /// The command asked for that, or the machine's pillar.
    pub is_dry_run: bool,
    /// How many states changed something, or would have.
    pub changed: u32,
    /// What they did, for the short plan and the history.
    pub changes: Vec<Change>,
    pub warnings: Vec<QubeWarning>,
    /// The formatted result.
    pub output: Transcript,
    /// With `pillar_fingerprint`, what the run depended on.
    pub inquiries: Option<Inquiries>,
    pub pillar_fingerprint: Option<String>,
    pub log_path: Option<PathBuf>,
    pub time_by_phase: Vec<(Phase, Duration)>,
}

impl QubeReport {
    pub fn new(qube: &str, ending: Ending) -> Self {
        Self {
            qube: qube.to_owned(),
            ending,
            step: None,
            is_unseen: false,
            is_dry_run: false,
            changed: 0,
            changes: Vec::new(),
            warnings: Vec::new(),
            output: Transcript::default(),
            inquiries: None,
            pillar_fingerprint: None,
            log_path: None,
            time_by_phase: Vec::new(),
        }
    }

    pub fn took(&self) -> Duration {
        self.time_by_phase.iter().map(|(_, time)| *time).sum()
    }
}
