//! `cron.*`: jobs and variables in a user's crontab.

use std::ops::RangeInclusive;

use anyhow::{Context, Result, bail};

use crate::data::arguments::{Given, Truthy};
use crate::data::{Map, Value};
use crate::engine::{Machine, Outcome, SourceRendering, State, StateCall};
use crate::system::config_file::one_line;
use crate::system::cron::{self, CronJob, Crontab, TIME_FIELDS, is_variable};
use crate::system::files::disclosure::{Disclosure, FileSecrecy};
use crate::system::files::text;
use crate::system::source::{Fetching, FileSource, Templating};
use crate::{arguments, map, state};

#[rustfmt::skip]
pub const STATES: &[State] = &[
    state!(Host, "cron.present", "Puts a job in a user's crontab.", CronPresent, present),
    state!(Host, "cron.absent", "Takes a job out of a user's crontab.", CronAbsent, absent),
    state!(Host, "cron.env_present", "Sets a variable in a user's crontab.", EnvPresent, env_present),
    state!(Host, "cron.env_absent", "Takes a variable out of a user's crontab.", EnvAbsent, env_absent),
    state!(Host, "cron.file", "Replaces a user's crontab with the file that `name` gives.", WholeFile, file)
        .showing_others_to_template().rendering(SourceRendering::Script),
];

arguments! {
    struct CronPresent {
        user: String = "root",
        minute: String = "*",
        hour: String = "*",
        daymonth: String = "*",
        month: String = "*",
        dayweek: String = "*",
        special: Truthy<String>,
        comment: Option<String>,
        commented: bool = false,
        identifier: Given,
    }
}

arguments! {
    struct CronAbsent {
        user: String = "root",
        identifier: Given,
    }
    ignored ["special", "minute", "hour", "daymonth", "month", "dayweek", "comment", "commented"]
        "a job is found by its identifier or command";
}

arguments! {
    struct EnvPresent {
        user: String = "root",
        value: String = "",
    }
}

arguments! {
    struct EnvAbsent {
        user: String = "root",
    }
}

/// What `random` chooses from in each time field; every month has the 28th.
const RANDOM_RANGES: [RangeInclusive<u64>; 5] = [0..=59, 0..=23, 1..=28, 1..=12, 0..=6];

enum CrontabEdit {
    Added,
    Updated,
    Removed,
    AlreadyPresent,
    AlreadyAbsent,
}

/// Reads the crontab, lets `edit` change it and, outside a dry run, installs the result.
fn with_crontab(
    machine: &Machine,
    call: &StateCall,
    (kind, user): (&str, &str),
    edit: impl FnOnce(&mut Crontab, &str) -> Result<CrontabEdit>,
) -> Result<Outcome> {
    let name = one_line("a crontab entry", call.name.trim())?;
    let mut crontab = Crontab::read(user)?;
    let (verb, place) = match edit(&mut crontab, name)? {
        CrontabEdit::AlreadyPresent => {
            return Ok(Outcome::unchanged(format!("{kind} {name} already present")));
        }
        CrontabEdit::AlreadyAbsent => {
            return Ok(Outcome::unchanged(format!("{kind} {name} already absent")));
        }
        CrontabEdit::Added => ("added", format!(" to {user}'s crontab")),
        CrontabEdit::Updated => ("updated", String::new()),
        CrontabEdit::Removed => ("removed", format!(" from {user}'s crontab")),
    };
    let Some(permit) = machine.permit() else {
        return Ok(Outcome::would_change(
            format!("{kind} {name} is set to be {verb}"),
            Map::new(),
        ));
    };
    crontab
        .install(permit, user)
        .with_context(|| format!("{kind} {name} for user {user} failed to commit"))?;
    Ok(Outcome::changed(
        format!("{kind} {name} {verb}{place}"),
        map! { user => name },
    ))
}

/// The command identifies a job, unless the state gives an identifier or a null.
fn identifier(given: &Given, command: &str) -> Result<Option<String>> {
    match &given.0 {
        None | Some(Value::Bool(false)) => Ok(Some(command.to_owned())),
        Some(Value::Null) => Ok(None),
        Some(given) => Ok(
            Some(one_line("'identifier'", &given.to_string())?.to_owned())
                .filter(|text| !text.is_empty()),
        ),
    }
}

fn schedule(arguments: &CronPresent, current: Option<&CronJob>) -> Result<Vec<String>> {
    let mut fields = Vec::from_iter(arguments.special.0.clone());
    if fields.iter().any(|special| !special.starts_with('@')) {
        bail!("'special' must be a word such as @reboot or @daily");
    }
    if fields.is_empty() {
        let current = current
            .map(|job| job.schedule.as_slice())
            .filter(|fields| fields.len() == TIME_FIELDS.len());
        let given = [
            &arguments.minute,
            &arguments.hour,
            &arguments.daymonth,
            &arguments.month,
            &arguments.dayweek,
        ];
        for (index, (field, range)) in given.into_iter().zip(RANDOM_RANGES).enumerate() {
            let mut field = field.to_lowercase();
            if field == "random" {
                let drawn = fastrand::u64(range);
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

fn present(machine: &Machine, call: &StateCall, arguments: CronPresent) -> Result<Outcome> {
    with_crontab(
        machine,
        call,
        ("Cron", &arguments.user),
        |crontab, command| {
            let identifier = identifier(&arguments.identifier, command)?;
            let position = crontab.position(identifier.as_deref(), command);
            let current = position.and_then(|index| crontab.jobs.get_mut(index));
            let comment = arguments
                .comment
                .clone()
                .or(current.as_ref().map(|job| job.comment.clone()))
                .unwrap_or_default();
            let job = CronJob {
                schedule: schedule(&arguments, current.as_deref())?,
                command: command.to_owned(),
                identifier,
                comment: Vec::from_iter(comment.trim().lines().map(str::trim_start)).join("\n"),
                disabled: arguments.commented,
            };
            Ok(match current {
                Some(current) if *current == job => CrontabEdit::AlreadyPresent,
                Some(current) => {
                    *current = job;
                    CrontabEdit::Updated
                }
                None => {
                    crontab.jobs.push(job);
                    CrontabEdit::Added
                }
            })
        },
    )
}

fn absent(machine: &Machine, call: &StateCall, arguments: CronAbsent) -> Result<Outcome> {
    with_crontab(
        machine,
        call,
        ("Cron", &arguments.user),
        |crontab, command| {
            let Some(index) = crontab.position(
                identifier(&arguments.identifier, command)?.as_deref(),
                command,
            ) else {
                return Ok(CrontabEdit::AlreadyAbsent);
            };
            crontab.jobs.remove(index);
            Ok(CrontabEdit::Removed)
        },
    )
}

fn env_present(machine: &Machine, call: &StateCall, arguments: EnvPresent) -> Result<Outcome> {
    with_crontab(
        machine,
        call,
        ("Cron env", &arguments.user),
        |crontab, name| {
            if !is_variable(name) {
                bail!("{name:?} is not the name of a variable");
            }
            // cron wants an empty value quoted.
            let value = Some(arguments.value.trim_start().trim_end_matches('\n'))
                .filter(|value| !value.is_empty());
            let value = one_line("'value'", value.unwrap_or("\"\""))?.to_owned();
            Ok(
                match crontab
                    .variables
                    .iter_mut()
                    .find(|(variable, _)| variable == name)
                {
                    Some((_, current)) if *current == value => CrontabEdit::AlreadyPresent,
                    Some((_, current)) => {
                        *current = value;
                        CrontabEdit::Updated
                    }
                    None => {
                        crontab.variables.push((name.to_owned(), value));
                        CrontabEdit::Added
                    }
                },
            )
        },
    )
}

fn env_absent(machine: &Machine, call: &StateCall, arguments: EnvAbsent) -> Result<Outcome> {
    with_crontab(
        machine,
        call,
        ("Cron env", &arguments.user),
        |crontab, name| {
            let removed = crontab
                .variables
                .extract_if(.., |(variable, _)| variable == name)
                .count();
            Ok(if removed == 0 {
                CrontabEdit::AlreadyAbsent
            } else {
                CrontabEdit::Removed
            })
        },
    )
}

arguments! {
    struct WholeFile {
        user: String = "root",
        source_hash: Truthy<String>,
        fetching: Fetching,
        templating: Templating,
        replace: bool = true,
        show_changes: Disclosure,
    }
    ignored ["backup"] "Salt backs up only its own temporary copy";
}

fn file(machine: &Machine, call: &StateCall, arguments: WholeFile) -> Result<Outcome> {
    let (user, old) = (&arguments.user, cron::raw(&arguments.user)?);
    if !arguments.replace && !old.trim().is_empty() {
        return Ok(Outcome::unchanged(format!(
            "User {user} already has a crontab. No changes made"
        )));
    }
    let source = FileSource::new(machine, &call.name)?
        .fetching(&arguments.fetching)
        .with_hash(arguments.source_hash.0);
    source.require(&call.saltenv)?;
    let demanded = source.demanded_checksum(None)?;
    let given = match arguments.templating.is_asked_for() {
        true => source.render(&Map::new(), demanded.as_ref())?,
        false => String::from_utf8(source.read(demanded.as_ref())?)
            .with_context(|| format!("{} is not UTF-8", source.shown))?,
    };
    // cron would take a carriage return for a part of the command, and refuses an unended line.
    let new = String::from_iter(
        given
            .trim_start_matches('\u{feff}')
            .lines()
            .flat_map(|line| [line, "\n"]),
    );
    if new == old {
        return Ok(Outcome::unchanged(format!(
            "Crontab for user {user} is in the correct state"
        )));
    }
    let diff = arguments
        .show_changes
        .show(FileSecrecy::OwnersOnly, || text::diff(&old, &new));
    let Some(permit) = machine.permit() else {
        return Ok(Outcome::would_change(
            format!("Crontab for user {user} is set to be updated"),
            map! { "diff" => diff },
        ));
    };
    cron::install_raw(permit, user, &new)
        .with_context(|| format!("Unable to update the crontab of {user}"))?;
    Ok(Outcome::changed(
        format!("Crontab for user {user} was updated"),
        map! { "diff" => diff },
    ))
}
