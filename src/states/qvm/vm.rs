//! `qvm.vm`: several actions on one qube.

use anyhow::{Context, Result, bail, ensure};

use crate::data::Value;
use crate::engine::{Outcome, Params, StateCall, Status};
use crate::modules::qvm::{
    Action, checks, devices, features, firewall, lifecycle, power, prefs, tags, tools, volume,
};
use crate::qubes::Editor;

/// The order of the actions, however the file lists them, unless `actions` gives another.
const ORDER: [&Action; 20] = [
    &checks::EXISTS,
    &checks::RUNNING,
    &checks::MISSING,
    &checks::HALTED,
    &lifecycle::ABSENT,
    &lifecycle::PRESENT,
    &lifecycle::CLONE,
    &prefs::PREFS,
    &volume::VOLUME,
    &devices::DEVICES,
    &features::SERVICE,
    &features::FEATURES,
    &firewall::FIREWALL,
    &tags::TAGS,
    &power::UNPAUSE,
    &power::PAUSE,
    &power::SHUTDOWN,
    &power::KILL,
    &power::START,
    &tools::RUN,
];

struct Step {
    action: &'static Action,
    params: Params,
    /// `ACTION: pass` in `actions`.
    may_fail: bool,
}

fn keyword(action: &Action) -> &'static str {
    action.name.trim_start_matches("qvm.")
}

pub fn apply(editor: &Editor, call: &StateCall) -> Result<Outcome> {
    let mut whole = Outcome::unchanged("");
    let mut sections = Vec::new();
    // Every step is read before the first one runs, so a typing error changes nothing.
    for Step {
        action,
        params,
        may_fail,
    } in steps(&call.params, &mut whole.warnings)?
    {
        let heading = format!("====== ['{}'] ======", keyword(action));
        if whole.status == Status::Failed {
            sections.push(format!(
                "{heading}\n[SKIP] Skipping due to previous failure!"
            ));
            continue;
        }
        let outcome = action.perform(editor, &call.name, &params).outcome;
        sections.push(format!("{heading}\n{}", outcome.comment));
        whole.warnings.extend(action.unknown_arguments(&params));
        whole.warnings.extend(outcome.warnings);
        if !outcome.changes.is_empty() {
            whole.changes.insert(action.name, outcome.changes);
        }
        if outcome.status == Status::Failed && !may_fail {
            whole.status = Status::Failed;
        } else if editor.is_dry_run() && !whole.changes.is_empty() {
            whole.status = Status::WouldChange;
        }
    }
    whole.comment = sections.join("\n\n");
    Ok(whole)
}

fn steps(params: &Params, warnings: &mut Vec<String>) -> Result<Vec<Step>> {
    let order: Vec<(String, bool)> = match params.get("actions") {
        Some(_) => params.list("actions").iter().map(listed_action).collect(),
        None => ORDER
            .iter()
            .map(|action| (keyword(action).to_owned(), false))
            .collect(),
    };
    for key in params
        .named
        .keys()
        .map(ToString::to_string)
        .filter(|key| key != "actions")
    {
        ensure!(
            order.iter().any(|(name, _)| *name == key),
            "Unknown action keyword: {key}"
        );
    }
    let mut steps = Vec::new();
    for (name, may_fail) in order {
        let Some(options) = params.named.get(&name) else {
            continue;
        };
        let action = ORDER
            .into_iter()
            .chain([&tools::TEMPLATE_INSTALLED])
            .find(|action| keyword(action) == name);
        let action = action.with_context(|| format!("Unknown action keyword: {name}"))?;
        let mut params = read_options(&name, options, warnings)?;
        // The original drops the bare words that it has no use for.
        if let Err(error) = action.read_verb(&mut params) {
            warnings.push(format!("{error}; it was ignored"));
            params.rest.clear();
        }
        steps.push(Step {
            action,
            params,
            may_fail,
        });
    }
    Ok(steps)
}

fn listed_action(item: &Value) -> (String, bool) {
    match item.as_map().and_then(|map| map.iter().next()) {
        Some((name, manner)) => (
            name.to_string(),
            manner.to_string().to_lowercase().contains("pass"),
        ),
        None => (item.to_string(), false),
    }
}

fn read_options(name: &str, options: &Value, warnings: &mut Vec<String>) -> Result<Params> {
    let mut params = Params::default();
    match options {
        Value::List(items) => {
            for item in items {
                match item {
                    Value::Map(named) => params.named.extend(named),
                    word => params.rest.push(word.clone()),
                }
            }
        }
        // The original sees only the keys. Applying the values now would change qubes that it left alone.
        Value::Map(named) => {
            params.rest.extend(named.keys().cloned());
            if !named.is_empty() {
                warnings.push(format!("the values under '{name}' were ignored: start each line with '- ' to make it a list"));
            }
        }
        _ => bail!("'{name}' takes a list of options; for none, write '{name}: []'"),
    }
    Ok(params)
}
