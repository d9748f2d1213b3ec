//! `cron.*`: jobs and variables in a user's crontab.

use std::hash::{BuildHasher, RandomState};
use std::ops::RangeInclusive;

use anyhow::{Context, Result, bail};

use crate::data::{Map, Value};
use crate::engine::{Machine, Outcome, State, StateCall};
use crate::map;
use crate::modules::cron::{Crontab, Job, TIME_FIELDS, is_variable};
use crate::system::config_file::one_line;

pub const STATES: &[State] = &[
    State::host(
        "cron.present",
        "Puts a job in a user's crontab.",
        "user minute hour daymonth month dayweek special comment commented identifier",
        present,
    ),
    State::host(
        "cron.absent",
        "Takes a job out of a user's crontab.",
        "user identifier special",
        absent,
    ),
    State::host(
        "cron.env_present",
        "Sets a variable in a user's crontab.",
        "user value",
        env_present,
    ),
    State::host(
        "cron.env_absent",
        "Takes a variable out of a user's crontab.",
        "user",
        env_absent,
    ),
];

/// What `random` chooses from in each time field; every month has the 28th.
const RANDOM_RANGES: [RangeInclusive<u64>; 5] = [0..=59, 0..=23, 1..=28, 1..=12, 0..=6];

enum Edit {
    Added,
    Updated,
    Removed,
    AlreadyPresent,
    AlreadyAbsent,
}

/// Reads the crontab, lets `edit` change it and, outside a dry run, installs the result.
fn with_crontab(
    call: &StateCall,
    kind: &str,
    edit: impl FnOnce(&mut Crontab, &str) -> Result<Edit>,
) -> Result<Outcome> {
    let name = one_line("a crontab entry", call.name.trim())?;
    let user = call.params.text("user")?.unwrap_or("root".to_owned());
    let mut crontab = Crontab::read(&user)?;
    let (verb, place) = match edit(&mut crontab, name)? {
        Edit::AlreadyPresent => {
            return Ok(Outcome::unchanged(format!("{kind} {name} already present")));
        }
        Edit::AlreadyAbsent if call.test => {
            return Ok(Outcome::unchanged(format!("{kind} {name} is absent")));
        }
        Edit::AlreadyAbsent => {
            return Ok(Outcome::unchanged(format!("{kind} {name} already absent")));
        }
        Edit::Added => ("added", format!(" to {user}'s crontab")),
        Edit::Updated => ("updated", String::new()),
        Edit::Removed => ("removed", format!(" from {user}'s crontab")),
    };
    if call.test {
        return Ok(Outcome::would_change(
            format!("{kind} {name} is set to be {verb}"),
            Map::new(),
        ));
    }
    crontab
        .install(&user)
        .with_context(|| format!("{kind} {name} for user {user} failed to commit"))?;
    Ok(Outcome::changed(
        format!("{kind} {name} {verb}{place}"),
        map! { user => name },
    ))
}

/// The command identifies a job, unless the state gives an identifier or a null.
fn identifier(call: &StateCall, command: &str) -> Result<Option<String>> {
    match call.params.named.get("identifier") {
        None | Some(Value::Bool(false)) => Ok(Some(command.to_owned())),
        Some(Value::Null) => Ok(None),
        Some(given) => Ok(
            Some(one_line("'identifier'", &given.to_string())?.to_owned())
                .filter(|text| !text.is_empty()),
        ),
    }
}

fn schedule(call: &StateCall, current: Option<&Job>) -> Result<Vec<String>> {
    let mut fields = Vec::from_iter(call.params.text("special")?);
    if fields.iter().any(|special| !special.starts_with('@')) {
        bail!("'special' must be a word such as @reboot or @daily");
    }
    if fields.is_empty() {
        let current = current
            .map(|job| job.schedule.as_slice())
            .filter(|fields| fields.len() == TIME_FIELDS.len());
        for (index, (argument, range)) in TIME_FIELDS.into_iter().zip(RANDOM_RANGES).enumerate() {
            let mut field = call
                .params
                .text(argument)?
                .unwrap_or("*".to_owned())
                .to_lowercase();
            if field == "random" {
                let drawn = range.start()
                    + RandomState::new().hash_one(index) % (range.end() - range.start() + 1);
                let kept = current
                    .and_then(|fields| fields.get(index))
                    .filter(|field| *field != "*");
                field = kept.cloned().unwrap_or(drawn.to_string());
            }
            fields.push(field);
        }
    }
    if let Some(field) = fields
        .iter()
        .find(|field| field.is_empty() || field.contains(char::is_whitespace))
    {
        bail!("{field:?} is not a time field of a crontab");
    }
    Ok(fields)
}

fn present(_: &Machine, call: &StateCall) -> Result<Outcome> {
    with_crontab(call, "Cron", |crontab, command| {
        let identifier = identifier(call, command)?;
        let position = crontab.position(identifier.as_deref(), command);
        let current = position.and_then(|index| crontab.jobs.get_mut(index));
        let comment = call
            .params
            .text("comment")?
            .or(current.as_ref().map(|job| job.comment.clone()))
            .unwrap_or_default();
        let job = Job {
            schedule: schedule(call, current.as_deref())?,
            command: command.to_owned(),
            identifier,
            comment: Vec::from_iter(comment.trim().lines().map(str::trim_start)).join("\n"),
            disabled: call.params.flag("commented", false),
        };
        Ok(match current {
            Some(current) if *current == job => Edit::AlreadyPresent,
            Some(current) => {
                *current = job;
                Edit::Updated
            }
            None => {
                crontab.jobs.push(job);
                Edit::Added
            }
        })
    })
}

fn absent(_: &Machine, call: &StateCall) -> Result<Outcome> {
    with_crontab(call, "Cron", |crontab, command| {
        let Some(index) = crontab.position(identifier(call, command)?.as_deref(), command) else {
            return Ok(Edit::AlreadyAbsent);
        };
        crontab.jobs.remove(index);
        Ok(Edit::Removed)
    })
}

fn env_present(_: &Machine, call: &StateCall) -> Result<Outcome> {
    with_crontab(call, "Cron env", |crontab, name| {
        if !is_variable(name) {
            bail!("{name:?} is not the name of a variable");
        }
        // cron wants an empty value quoted.
        let value = call
            .params
            .text("value")?
            .filter(|value| !value.trim().is_empty())
            .unwrap_or("\"\"".to_owned());
        let value = one_line("'value'", value.trim_start())?.to_owned();
        Ok(
            match crontab
                .variables
                .iter_mut()
                .find(|(variable, _)| variable == name)
            {
                Some((_, current)) if *current == value => Edit::AlreadyPresent,
                Some((_, current)) => {
                    *current = value;
                    Edit::Updated
                }
                None => {
                    crontab.variables.push((name.to_owned(), value));
                    Edit::Added
                }
            },
        )
    })
}

fn env_absent(_: &Machine, call: &StateCall) -> Result<Outcome> {
    with_crontab(call, "Cron env", |crontab, name| {
        let removed = crontab
            .variables
            .extract_if(.., |(variable, _)| variable == name)
            .count();
        Ok(if removed == 0 {
            Edit::AlreadyAbsent
        } else {
            Edit::Removed
        })
    })
}
