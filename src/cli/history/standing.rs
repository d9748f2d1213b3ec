//! Which failures still stand, because no later run has mended them or taken them over.

use std::cell::LazyCell;
use std::collections::HashSet;

use super::command_line::Breadth;
use super::record::{RunRecord, Starter};
use crate::cli::flags::Flags;
use crate::dispatch::CATALOG;
use crate::qubes::{Admin, DOM0, Qube};

pub struct StandingFailure<'a> {
    pub run: &'a RunRecord,
    /// Sorted. With dom0 among them, the whole command is still to do.
    pub machines: Vec<String>,
}

/// Newest first, but side issues come last. A qube that is gone has nothing left to do.
pub fn failures<'a>(runs: &'a [RunRecord], admin: &Admin) -> Vec<StandingFailure<'a>> {
    let qubes = LazyCell::new(|| admin.list().ok());
    let mut failures = Vec::new();
    for (index, run) in runs.iter().enumerate().rev() {
        if !is_retryable(run) || run.end.is_some_and(|end| end.exit_code == 0) {
            continue;
        }
        let later = &runs[index + 1..];
        let is_repeated = |later: &RunRecord| {
            is_retryable(later)
                && later.header.command == run.header.command
                && is_same_task(later, run)
        };
        if later.iter().any(is_repeated) {
            continue;
        }
        let mut machines = unfinished(run, admin, qubes.as_deref());
        machines.retain(|machine| {
            let is_there = |all: &Vec<Qube>| all.iter().any(|qube| qube.name == *machine);
            (machine == DOM0 || qubes.as_ref().is_none_or(is_there))
                && !later.iter().any(|later| settles(later, run, machine))
        });
        machines.sort();
        machines.dedup();
        if !machines.is_empty() {
            failures.push(StandingFailure { run, machines });
        }
    }
    let breadth = |failure: &StandingFailure| failure.run.header.command.breadth();
    let of_states = failures
        .iter()
        .filter(|its| breadth(its) >= Breadth::SomeStates);
    let under_repair = HashSet::<String>::from_iter(of_states.flat_map(|its| its.machines.clone()));
    failures.sort_by_key(|failure| match breadth(failure) {
        Breadth::Look => true,
        // Most likely a slip, or part of finding out why the states failed there.
        Breadth::Function => {
            CATALOG
                .function(failure.run.header.command.function())
                .is_none()
                || failure.machines.iter().any(|it| under_repair.contains(it))
        }
        Breadth::SomeStates | Breadth::Highstate => false,
    });
    failures
}

pub fn is_retryable(run: &RunRecord) -> bool {
    let is_usage_error = run.verdicts.is_empty() && run.end.is_some_and(|end| end.exit_code == 2);
    !is_usage_error
        && run.header.starter == Starter::User
        && run.header.command.is_task()
        && !run.is_running
}

/// Where a run failed, and where it was to go and never came.
fn unfinished(run: &RunRecord, admin: &Admin, all: Option<&[Qube]>) -> Vec<String> {
    let has_failed = |machine: &str| {
        run.own_record(machine)
            .is_some_and(|its| !its.verdict.is_done())
    };
    let mut machines = Vec::from_iter(run.verdicts.iter().map(|its| its.machine.clone()));
    machines.retain(|machine| has_failed(machine));
    if run.end.is_some_and(|end| end.has_moves_left) {
        machines.push(DOM0.to_owned());
    }
    let Some(flags) = Flags::parse_quietly(&run.header.command.to_arguments()) else {
        return machines;
    };
    let is_killed = run.end.is_none();
    if is_killed || run.planned.is_empty() || has_failed(DOM0) {
        let selection = flags.selection();
        let chosen = all.and_then(|all| selection.choose(admin, all).ok());
        let chosen = chosen.into_iter().flat_map(|chosen| chosen.qubes);
        let dom0 = (!flags.run.skip_dom0).then(|| DOM0.to_owned());
        let meant = chosen.map(|qube| qube.name).chain(dom0);
        machines.extend(meant.filter(|machine| is_killed || run.own_record(machine).is_none()));
    }
    machines
}

/// Arguments that were not recorded may differ, except between a run and its retries.
fn is_same_task(later: &RunRecord, earlier: &RunRecord) -> bool {
    let command = &later.header.command;
    later.first_id() == earlier.first_id()
        || (command.words == earlier.header.command.words
            && command.hidden().next().is_none()
            && !command.has_saved_plan())
}

/// Whether `later` has mended what `failed` left on `machine`, or is to be retried there instead.
fn settles(later: &RunRecord, failed: &RunRecord, machine: &str) -> bool {
    let Some(record) = later.own_record(machine) else {
        return false;
    };
    if record.is_dry_run
        && failed
            .own_record(machine)
            .is_some_and(|its| !its.is_dry_run)
    {
        return false;
    }
    if is_same_task(later, failed) {
        return record.verdict.is_done() || is_retryable(later);
    }
    // The user has seen the failure and moved on. A run that began before it was no answer to it.
    let failed_at = failed
        .end
        .map_or(failed.header.began_ms, |end| end.ended_ms);
    is_retryable(later)
        && later.header.began_ms >= failed_at
        && later.header.command.breadth() >= failed.header.command.breadth()
}
