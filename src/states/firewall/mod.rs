//! The states of a machine's own packet filter.

pub mod firewalld;
pub mod iptables;
pub mod nftables;

use std::cell::Cell;

use anyhow::Result;

use crate::data::Value;
use crate::data::arguments::FromValue;
use crate::engine::{Machine, Outcome, Status};
use crate::map;
use crate::system::Permit;
use crate::system::firewall::SavedRules;

/// `save: True`, or the file to save to.
struct Save(Option<String>);

impl FromValue for Save {
    const TYPE_NAME: &'static str = "flag or path";

    fn from_value(_: &str, value: &Value) -> Result<Self> {
        Ok(Self(value.as_str().map(str::to_owned)))
    }
}

/// An earlier state of a dry run would have removed rules, so those in force say little.
#[derive(Default)]
struct PlannedFlush(Cell<bool>);

/// One change to the rules. `subject` starts the comment, and `done` is its participle.
fn change(
    machine: &Machine,
    name: &str,
    (subject, done): (&str, &str),
    make: impl FnOnce(Permit) -> Result<()>,
) -> Result<Outcome> {
    let Some(permit) = machine.permit() else {
        if ["flushed", "deleted"].contains(&done) {
            machine.memory::<PlannedFlush>().0.set(true);
        }
        return Ok(Outcome::would_change(
            format!("{subject} would be {done}"),
            map! {},
        ));
    };
    make(permit)?;
    // The key is Salt's.
    Ok(Outcome::changed(
        format!("{subject} was {done}"),
        map! { "locale" => name },
    ))
}

/// For a rule that is in force now.
fn already_set(machine: &Machine, subject: &str) -> Outcome {
    match machine.permit().is_none() && machine.memory::<PlannedFlush>().0.get() {
        true => Outcome::unknown(format!(
            "{subject} is set, but an earlier state may remove it"
        )),
        false => Outcome::unchanged(format!("{subject} is already set")),
    }
}

/// Brings the file for the next boot in line, also when the rules were right.
fn and_save(machine: &Machine, mut outcome: Outcome, rules: Option<Result<SavedRules>>) -> Outcome {
    let Some(rules) = rules.filter(|_| outcome.status == Status::Succeeded) else {
        return outcome;
    };
    let saved = rules.and_then(|rules| {
        if rules.is_current()? {
            return Ok(None);
        }
        machine
            .permit()
            .map(|permit| rules.write(permit))
            .transpose()?;
        Ok(Some(rules.path))
    });
    match saved {
        Ok(None) => {}
        Ok(Some(path)) if machine.permit().is_none() => {
            return Outcome::would_change(
                format!("The rules would be saved to {path}"),
                map! { "saved" => path },
            );
        }
        Ok(Some(path)) => {
            outcome.comment += &format!(". The rules were saved to {path}");
            if outcome.changes.is_empty() {
                outcome.changes.insert("saved", path);
            }
        }
        Err(error) => {
            return Outcome::from(error.context("The rules could not be saved"))
                .with_changes(outcome.changes);
        }
    }
    outcome
}
