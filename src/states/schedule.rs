//! `schedule.present` and `schedule.absent`. Each job runs `qubesctl --dom0-only`.

use anyhow::{Context, Result, bail};

use crate::data::{Map, Value, json};
use crate::engine::{Machine, Outcome, State, StateCall};
use crate::render::Environment;
use crate::system::schedule::{ScheduleTiming, ScheduledJob};
use crate::{arguments, map, state};

#[rustfmt::skip]
pub const STATES: &[State] = &[
    state!(Host, "schedule.present", "Runs a function in dom0 at set times, through a systemd timer.", SchedulePresent, present),
    state!(Host, "schedule.absent", "Removes a scheduled job.", ScheduleAbsent, absent),
];

arguments! {
    struct SchedulePresent {
        function: String,
        job_args: Vec<Value> = [],
        job_kwargs: Option<Map>,
        timing: ScheduleTiming,
        enabled: bool = true,
        persist: bool = true,
    }
    ignored ["offline"] "there is no minion daemon to tell";
    ignored ["maxrunning"] "systemd never runs a job twice at once";
    ignored ["jid_include", "return_job", "metadata"] "it is for a master's job cache";
    unsupported ["returner", "return_config", "return_kwargs"] "a returner would send dom0's results off the machine; they are in the journal";
}

arguments! {
    struct ScheduleAbsent {}
    ignored ["persist"] "the job is removed for good";
    ignored ["offline"] "there is no minion daemon to tell";
}

impl SchedulePresent {
    fn arguments(&self) -> Vec<String> {
        // The command line reads each argument as YAML, of which JSON is a part.
        let word = |value: &Value| json::dump(value, json::JsonLayout::default());
        let keywords = self.job_kwargs.iter().flatten();
        let keywords = keywords.map(|(key, value)| format!("{key}={}", word(value)));
        self.job_args.iter().map(word).chain(keywords).collect()
    }
}

fn present(machine: &Machine, call: &StateCall, wanted: SchedulePresent) -> Result<Outcome> {
    if machine.id() != "dom0" {
        bail!(
            "schedule.present works in dom0 only: a qube keeps no qubesctl that a timer could run"
        );
    }
    if machine.function(&wanted.function).is_none() {
        bail!("'{}' is not available.", wanted.function);
    }
    let (name, job) = (&call.name, ScheduledJob::new(&call.name, wanted.persist)?);
    let program = std::env::current_exe().context("cannot find qubesctl's own path")?;
    let program = program.to_string_lossy();
    let command = [
        &*program,
        "--dom0-only",
        "--no-record",
        "--",
        &wanted.function,
    ];
    let units = job.units(&command, wanted.arguments(), &wanted.timing)?;
    if job.is_installed(&units, wanted.enabled)? {
        return Ok(Outcome::unchanged(format!("Job {name} in correct state")));
    }
    let (change, place) = if job.exists() {
        ("modified", "in")
    } else {
        ("added", "to")
    };
    let changes = map! { name => change };
    let Some(permit) = machine.permit() else {
        return Ok(Outcome::would_change(
            format!("Job: {name} would be {change} {place} schedule."),
            changes,
        ));
    };
    job.install(permit, &units, wanted.enabled)?;
    Ok(Outcome::changed(
        format!("Job {name} was {change} {place} the schedule"),
        changes,
    ))
}

fn absent(machine: &Machine, call: &StateCall, _: ScheduleAbsent) -> Result<Outcome> {
    let (name, job) = (&call.name, ScheduledJob::new(&call.name, true)?);
    if !job.exists() {
        return Ok(Outcome::unchanged(format!(
            "Job {name} not present in schedule"
        )));
    }
    let changes = map! { name => "removed" };
    let Some(permit) = machine.permit() else {
        return Ok(Outcome::would_change(
            format!("Job: {name} would be deleted from schedule."),
            changes,
        ));
    };
    job.remove(permit)?;
    Ok(Outcome::changed(
        format!("Removed job {name} from schedule"),
        changes,
    ))
}
