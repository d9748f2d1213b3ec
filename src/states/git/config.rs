//! `git.config_set` and `git.config_unset`.

use std::path::Path;

use anyhow::{Context, Result, bail};

use crate::data::arguments::{CommaList, FromValue};
use crate::data::{Map, Value};
use crate::engine::{Machine, Outcome, StateCall};
use crate::system::download::redact;
use crate::system::git::{GitConfiguration, GitUser};
use crate::system::process::NotThereYet;
use crate::{arguments, map};

arguments! {
    pub struct Scope {
        repo: Option<String>,
        global: bool = false,
        user: GitUser,
    }
}

impl Scope {
    fn open(&self) -> Result<GitConfiguration> {
        let configuration =
            GitConfiguration::new(self.global, ("repo", self.repo.as_deref()), &self.user)?;
        match self
            .repo
            .as_ref()
            .filter(|repo| !self.global && !Path::new(repo).exists())
        {
            Some(repo) => bail!(NotThereYet(format!("There is no repository at {repo}"))),
            None => Ok(configuration),
        }
    }
}

arguments! {
    pub struct GitSetting {
        value: Option<String>,
        multivar: Option<Value>,
        scope: Scope,
    }
}

/// A URL among them may hold a token.
fn shown(values: &[String]) -> Value {
    values.iter().map(|value| redact(value)).collect()
}

pub fn set(machine: &Machine, call: &StateCall, setting: GitSetting) -> Result<Outcome> {
    let wanted = match (&setting.value, &setting.multivar) {
        (Some(value), None) => vec![value.clone()],
        (None, Some(values @ Value::List(_))) => Vec::from_value("multivar", values)?,
        (None, Some(values)) => CommaList::from_value("multivar", values)?.0,
        _ => bail!("Exactly one of 'value' and 'multivar' is required"),
    };
    let goal = setting.value.map_or_else(
        || shown(&wanted).to_string(),
        |value| format!("'{}'", redact(&value)),
    );
    let key = redact(&call.name);
    let subject = format!(
        "{}'{key}'",
        if setting.scope.global {
            "Global key "
        } else {
            ""
        }
    );
    let configuration = setting.scope.open()?;
    let current = configuration.get(&call.name)?;
    let verb = if current.is_empty() {
        "added as"
    } else {
        "set to"
    };
    let change =
        map! { "old" => (!current.is_empty()).then(|| shown(&current)), "new" => shown(&wanted) };
    let mut outcome = match machine.permit() {
        _ if current == wanted => Outcome::unchanged(format!("{subject} is already set to {goal}")),
        None => Outcome::would_change(format!("{subject} would be {verb} {goal}"), change),
        Some(permit) => {
            configuration
                .set(permit, &call.name, &wanted)
                .with_context(|| format!("Failed to set {subject} to {goal}"))?;
            Outcome::changed(
                format!("{subject} was {verb} {goal}"),
                map! { &key => change },
            )
        }
    };
    outcome.name = Some(key.into());
    Ok(outcome)
}

arguments! {
    pub struct Unsetting {
        value_regex: Option<String>,
        all: bool = false,
        scope: Scope,
    }
}

pub fn unset(machine: &Machine, call: &StateCall, unsetting: Unsetting) -> Result<Outcome> {
    let (configuration, value_regex) = (unsetting.scope.open()?, unsetting.value_regex.as_deref());
    let pattern = format!(
        "^{}$",
        call.name.trim_start_matches('^').trim_end_matches('$')
    );
    let matching = configuration.find(&pattern, value_regex)?;
    if matching.is_empty() {
        return Ok(Outcome::unchanged("No matching keys are set"));
    }
    if let Some(key) = matching
        .iter()
        .find_map(|(key, values)| (values.len() > 1 && !unsetting.all).then_some(key))
    {
        bail!(
            "Several values of '{}' match. Set 'all' to True to remove them all",
            redact(key)
        );
    }
    let Some(permit) = machine.permit() else {
        let changes = matching
            .iter()
            .map(|(key, values)| (redact(key), shown(values)));
        return Ok(Outcome::would_change(
            format!("{} key(s) would have value(s) unset", matching.len()),
            changes.collect(),
        ));
    };
    let mut changes = Map::new();
    for (key, values) in &matching {
        if let Err(error) = configuration.unset(permit, key, value_regex) {
            return Ok(
                Outcome::from(error.context(format!("Failed to unset '{}'", redact(key))))
                    .with_changes(changes),
            );
        }
        changes.insert(redact(key), shown(values));
    }
    Ok(Outcome::changed("Value(s) successfully unset", changes))
}
