//! dom0's part of `qubes-vm-update`: which qubes, and what to restart afterwards.
//!
//! The update itself goes by [`Route::Update`], so it shares the order, the boundary, the locks and
//! the cleaning up with every other command.

mod admin_qube;
mod choice;
mod restart;

use std::fs;

use anyhow::Result;

use super::local::Tree;
use super::{
    Concurrency, Conductor, Ending, Failure, JobOptions, Reporter, Route, RunOptions, Selection,
};
use crate::data::Map;
use crate::dispatch::{Phase, Task, UpdateOptions};
use crate::qubes::DOM0;
use crate::tree::Config;

pub use super::log::Log;
pub use admin_qube::update_dom0;
pub use choice::{Choice, Chosen, UnknownQubes, UpdateNeed};
pub use restart::{Restarts, apply_updates};

/// The original's exit codes. The highest is the run's.
pub mod exit {
    pub const GENERAL: u8 = 1;
    pub const TEMPLATE_SHUTDOWN: u8 = 11;
    pub const APP_SHUTDOWN: u8 = 12;
    pub const APP_START: u8 = 13;
    pub const IN_QUBE: u8 = 21;
    pub const REPAIR: u8 = 22;
    pub const REFRESH: u8 = 23;
    pub const UPGRADE: u8 = 24;
    pub const CLEAN: u8 = 25;
    pub const UNHANDLED: u8 = 26;
    pub const QREXEC: u8 = 40;
    pub const UNKNOWN_QUBE: u8 = 64;
    pub const NO_UPDATES: u8 = 100;
}

/// Only a qube that was really brought up to date gets 0; one that was skipped was not.
pub fn exit_code(ending: &Ending) -> u8 {
    let of_failure = |failure: &Failure| match failure.phase {
        Phase::Repair => exit::REPAIR,
        Phase::Refresh => exit::REFRESH,
        Phase::Upgrade => exit::UPGRADE,
        Phase::Clean => exit::CLEAN,
        _ if failure.is_of_task => exit::IN_QUBE,
        Phase::Push | Phase::Apply => exit::QREXEC,
        Phase::Shutdown => exit::TEMPLATE_SHUTDOWN,
        _ => exit::UNHANDLED,
    };
    match ending {
        Ending::Succeeded => 0,
        Ending::Skipped(_) | Ending::HeldBack { .. } => exit::GENERAL,
        Ending::Failed(failures) => failures.iter().map(of_failure).fold(exit::GENERAL, u8::max),
        Ending::NotFound => exit::UNKNOWN_QUBE,
        Ending::Cancelled => super::interrupt::EXIT_CODE,
    }
}

/// After R4.3, dom0 is one of the qubes to update, and the GUI reads `--dry-run` differently.
pub fn is_after_r4_3() -> bool {
    let text = fs::read_to_string("/etc/qubes-release").unwrap_or_default();
    let release = text.split_whitespace().find_map(|word| {
        let mut numbers = word.split(['.', '-']).map(str::parse::<u32>);
        numbers.next()?.ok().zip(numbers.next()?.ok())
    });
    release.is_some_and(|release| release > (4, 3))
}

/// Every qube gets a report, unless this fails; then none was touched.
pub fn update_qubes(
    qubes: Vec<String>,
    update: UpdateOptions,
    concurrency: Concurrency,
    command_line: &str,
    reporter: &dyn Reporter,
) -> Result<()> {
    // No configuration is read, so a broken Salt tree cannot hold up security updates.
    let tree = Tree::new(Config {
        id: DOM0.to_owned(),
        opts: Map::new(),
    });
    let task = Task::of_updater();
    let options = RunOptions {
        jobs: JobOptions {
            route: Route::Update(update),
            skip_top_check: true,
            timeout: None,
            rollback: false,
            keep_running: false,
            command_line: command_line.to_owned(),
        },
        concurrency,
        // A qube's own packages are not built on its template's.
        keeps_going: true,
        restarts: false,
        only_changed: false,
        is_whole: false,
        has_dom0: false,
    };
    let selection = Selection {
        targets: qubes,
        ..Selection::default()
    };
    Conductor::new(&tree, &task, &selection, &options, reporter).configure_qubes()
}
