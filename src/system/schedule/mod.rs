//! Scheduled jobs. There is no minion to keep a schedule, so each is a systemd timer.

mod calendar;
mod timing;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

pub use self::timing::ScheduleTiming;
use super::systemd::{self, Unit};
use super::{Permit, atomic, config_file, disk};

const HEADER: &str = "# Written by qubesctl for a schedule.present state, which undoes any edit.";
/// Under /var/lib.
const STAMPS: &str = "qubesctl-schedule";

pub struct ScheduledJob {
    stem: String,
    timer: Unit,
    /// Otherwise it is gone after the next boot.
    persists: bool,
}

/// The service's text, the timer's, and that of the job's arguments.
pub struct JobUnits([String; 3]);

/// A job's command ends with this and the file of its arguments. In the unit itself, or on a
/// command line, every user could read them.
pub const ARGUMENTS_OPTION: &str = "--job-arguments";
const ARGUMENTS_VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct JobArguments {
    version: u32,
    words: Vec<String>,
}

pub fn read_arguments(path: &str) -> Result<Vec<String>> {
    let read = || {
        let arguments: JobArguments = serde_json::from_slice(&disk::read(path)?)?;
        ensure!(
            arguments.version == ARGUMENTS_VERSION,
            "a newer qubesctl wrote it"
        );
        Ok(arguments.words)
    };
    read().with_context(|| format!("cannot read {path}"))
}

impl ScheduledJob {
    pub fn new(name: &str, persists: bool) -> Result<Self> {
        // As systemd-escape does, so that no two names share a unit.
        let escaped = String::from_iter(name.bytes().map(|byte| match byte {
            b'-' | b'_' | b'.' | b'0'..=b'9' | b'a'..=b'z' | b'A'..=b'Z' => {
                char::from(byte).to_string()
            }
            other => format!("\\x{other:02x}"),
        }));
        let stem = format!("qubesctl-schedule-{escaped}");
        Ok(Self {
            timer: Unit::new(&format!("{stem}.timer"))?,
            stem,
            persists,
        })
    }

    fn files(&self, persistent: bool) -> [PathBuf; 3] {
        let place = if persistent { "etc" } else { "run" };
        ["service", "timer", "json"]
            .map(|kind| format!("/{place}/systemd/system/{}.{kind}", self.stem).into())
    }

    fn stamp(&self) -> String {
        format!("/var/lib/{STAMPS}/{}", self.stem)
    }

    pub fn units(
        &self,
        command: &[&str],
        words: Vec<String>,
        timing: &ScheduleTiming,
    ) -> Result<JobUnits> {
        let [.., file] = self.files(self.persists);
        let file = file.to_string_lossy();
        let command = &[command, &[ARGUMENTS_OPTION, &file]].concat();
        let mut settings = timing.settings(&self.stamp())?;
        settings
            .service
            .push(format!("ExecStart={}", command_line(command)));
        let (service, timer) = (settings.service.join("\n"), settings.timer.join("\n"));
        Ok(JobUnits([
            format!(
                "{HEADER}\n[Unit]\nAfter=qubesd.service\n\n[Service]\nType=oneshot\nStateDirectory={STAMPS}\n{service}\n"
            ),
            format!("{HEADER}\n[Timer]\n{timer}\n\n[Install]\nWantedBy=timers.target\n"),
            serde_json::to_string(&JobArguments {
                version: ARGUMENTS_VERSION,
                words,
            })?,
        ]))
    }

    pub fn exists(&self) -> bool {
        [true, false]
            .into_iter()
            .flat_map(|persistent| self.files(persistent))
            .any(|file| file.exists())
    }

    /// Whether it is as wanted, now and for the next boot.
    pub fn is_installed(&self, units: &JobUnits, is_on: bool) -> Result<bool> {
        let holds = |(file, text): (&PathBuf, &String)| {
            std::fs::read(file).is_ok_and(|bytes| bytes == text.as_bytes())
        };
        Ok(self.files(self.persists).iter().zip(&units.0).all(holds)
            && self.timer.startup()?.counts_as_enabled() == (is_on && self.persists)
            && (!systemd::is_running() || self.timer.is_up()? == is_on))
    }

    pub fn install(&self, permit: Permit, units: &JobUnits, is_on: bool) -> Result<()> {
        if self.files(!self.persists).iter().any(|file| file.exists()) {
            self.remove(permit)?;
        }
        let [service, timer, arguments] = self.files(self.persists);
        config_file::write(permit, service, units.0[0].as_bytes())?;
        config_file::write(permit, timer, units.0[1].as_bytes())?;
        atomic::write(permit, &arguments, units.0[2].as_bytes(), 0o600)?;
        systemd::daemon_reload(permit)?;
        self.switch(permit, is_on)
    }

    fn switch(&self, permit: Permit, is_on: bool) -> Result<()> {
        self.timer.set_enabled(permit, is_on && self.persists)?;
        if systemd::is_running() {
            self.timer
                .control(permit, if is_on { "restart" } else { "stop" }, true)?;
        }
        Ok(())
    }

    pub fn remove(&self, permit: Permit) -> Result<()> {
        if self.timer.exists()? {
            self.switch(permit, false)?;
        }
        // With these left, a later job of this name would make up for runs that it never missed.
        let stamps = [
            self.stamp(),
            format!("/var/lib/systemd/timers/stamp-{}.timer", self.stem),
        ]
        .map(PathBuf::from);
        for file in [&self.files(true)[..], &self.files(false), &stamps]
            .into_iter()
            .flatten()
            .filter(|file| Path::exists(file))
        {
            disk::remove_file(permit, file)
                .with_context(|| format!("cannot remove {}", file.display()))?;
        }
        systemd::daemon_reload(permit)
    }
}

/// For `ExecStart` and its like, with nothing left for systemd to expand or split.
fn command_line(words: &[&str]) -> String {
    let quote = |word: &&str| {
        let escaped = word
            .replace('\\', "\\\\")
            .replace('"', "\\\"")
            .replace('%', "%%")
            .replace('$', "$$");
        format!("\"{}\"", escaped.replace('\n', "\\n").replace('\r', "\\r"))
    };
    Vec::from_iter(words.iter().map(quote)).join(" ")
}
