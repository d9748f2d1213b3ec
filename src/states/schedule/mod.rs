//! `schedule.present` and `schedule.absent`. There is no minion to keep a schedule, so each job
//! is a systemd timer that runs `qubesctl --dom0-only`.

mod timing;

use std::path::PathBuf;

use anyhow::{Context, Result, bail};

use crate::data::{Value, json};
use crate::engine::{Machine, Outcome, State, StateCall};
use crate::map;
use crate::render::Environment;
use crate::system::systemd::{self, Unit};
use crate::system::{config_file, paths};

pub const STATES: &[State] = &[
    State::host(
        "schedule.present",
        "Runs a function in dom0 at set times, through a systemd timer.",
        "function job_args job_kwargs seconds minutes hours days when cron once splay run_on_start enabled persist offline",
        present,
    )
    .unsupported("once_fmt range after until skip_during_range run_after_skip_range maxrunning returner return_config return_kwargs metadata"),
    State::host("schedule.absent", "Removes a scheduled job.", "persist offline", absent),
];

const HEADER: &str = "# Written by qubesctl for a schedule.present state, which undoes any edit.";

struct Job {
    timer: Unit,
    /// The service's file, then the timer's.
    files: [PathBuf; 2],
}

impl Job {
    fn named(name: &str) -> Result<Self> {
        // As systemd-escape does, so that no two names share a unit.
        let escaped = String::from_iter(name.bytes().map(|byte| match byte {
            b'-' | b'_' | b'.' | b'0'..=b'9' | b'a'..=b'z' | b'A'..=b'Z' => {
                char::from(byte).to_string()
            }
            other => format!("\\x{other:02x}"),
        }));
        let stem = format!("qubesctl-schedule-{escaped}");
        let files =
            ["service", "timer"].map(|kind| format!("/etc/systemd/system/{stem}.{kind}").into());
        Ok(Self {
            timer: Unit::new(&format!("{stem}.timer"))?,
            files,
        })
    }

    fn exists(&self) -> bool {
        self.files.iter().any(|file| file.exists())
    }

    /// Whether the timer is on or off as wanted, now and for the next boot.
    fn is_switched(&self, on: bool) -> Result<bool> {
        Ok(self.timer.startup()?.counts_as_enabled() == on
            && (!systemd::is_running() || self.timer.is_active()? == on))
    }

    fn switch(&self, on: bool) -> Result<()> {
        self.timer.set_enabled(on)?;
        if systemd::is_running() {
            self.timer
                .control(if on { "restart" } else { "stop" }, true)?;
        }
        Ok(())
    }
}

/// One word of `ExecStart`, with nothing left for systemd to expand or split.
fn quote(word: &str) -> String {
    let escaped = word
        .replace('\\', "\\\\")
        .replace('"', "\\\"")
        .replace('%', "%%")
        .replace('$', "$$");
    format!("\"{}\"", escaped.replace('\n', "\\n").replace('\r', "\\r"))
}

fn service_text(machine: &Machine, call: &StateCall) -> Result<String> {
    let function = call.params.required_text("function")?;
    if machine.function(&function).is_none() {
        bail!("'{function}' is not available.");
    }
    let program = std::env::current_exe().context("cannot find qubesctl's own path")?;
    // The command line reads each argument as YAML, of which JSON is a part.
    let word = |value: &Value| json::dump(value, json::Layout::default());
    let mut words = vec![
        program.to_string_lossy().into_owned(),
        "--dom0-only".to_owned(),
        "--".to_owned(),
        function,
    ];
    words.extend(call.params.list("job_args").iter().map(word));
    words.extend(
        call.params
            .map("job_kwargs")?
            .into_iter()
            .flatten()
            .map(|(key, value)| format!("{key}={}", word(value))),
    );
    let command = Vec::from_iter(words.iter().map(|word| quote(word))).join(" ");
    Ok(format!(
        "{HEADER}\n[Unit]\nAfter=qubesd.service\n\n[Service]\nType=oneshot\nExecStart={command}\n"
    ))
}

fn present(machine: &Machine, call: &StateCall) -> Result<Outcome> {
    if machine.id() != "dom0" {
        bail!(
            "schedule.present works in dom0 only: a qube keeps no qubesctl that a timer could run"
        );
    }
    if !call.params.flag("persist", true) {
        bail!("'persist: False' is not supported: a job lasts until schedule.absent removes it");
    }
    let (name, job) = (&call.name, Job::named(&call.name)?);
    let timer = format!(
        "{HEADER}\n[Timer]\n{}\n\n[Install]\nWantedBy=timers.target\n",
        timing::settings(&call.params)?.join("\n")
    );
    let texts = [service_text(machine, call)?, timer];
    let enabled = call.params.flag("enabled", true);
    let is_written = job
        .files
        .iter()
        .zip(&texts)
        .all(|(file, text)| std::fs::read(file).is_ok_and(|bytes| bytes == text.as_bytes()));
    if is_written && job.is_switched(enabled)? {
        return Ok(Outcome::unchanged(format!("Job {name} in correct state")));
    }
    let (change, planned, done) = match job.exists() {
        true => (
            "modified",
            "modified in",
            format!("Modifying job {name} in schedule"),
        ),
        false => (
            "added",
            "added to",
            format!("Adding new job {name} to schedule"),
        ),
    };
    let changes = map! { name => change };
    if call.test {
        return Ok(Outcome::would_change(
            format!("Job: {name} would be {planned} schedule."),
            changes,
        ));
    }
    for (file, text) in job.files.iter().zip(&texts) {
        config_file::write(crate::system::Permit::unconverted(), file, text.as_bytes())?;
    }
    let switched = systemd::daemon_reload().and_then(|()| job.switch(enabled));
    Ok(switched
        .map_or_else(Outcome::from, |()| Outcome::unchanged(done))
        .with_changes(changes))
}

fn absent(_: &Machine, call: &StateCall) -> Result<Outcome> {
    let (name, job) = (&call.name, Job::named(&call.name)?);
    if !job.exists() {
        return Ok(Outcome::unchanged(format!(
            "Job {name} not present in schedule"
        )));
    }
    let changes = map! { name => "removed" };
    if call.test {
        return Ok(Outcome::would_change(
            format!("Job: {name} would be deleted from schedule."),
            changes,
        ));
    }
    if job.timer.exists()? {
        job.switch(false)?;
    }
    for file in &job.files {
        paths::remove(file).with_context(|| format!("cannot remove {}", file.display()))?;
    }
    systemd::daemon_reload()?;
    Ok(Outcome::changed(
        format!("Removed job {name} from schedule"),
        changes,
    ))
}
