//! `module.run`: an execution function as a state.

use anyhow::{Result, bail};

use crate::data::{Args, Map, Value};
use crate::engine::{Outcome, Session, State, StateBody, StateCall, Status};
use crate::map;
use crate::render::Environment;

const RUN: StateBody = StateBody::Controller(run);

#[rustfmt::skip]
pub const STATES: &[State] = &[
    State::controller("module.run", "Call execution functions.", "**", run).unsupported("returner").on_watch(RUN),
    State::controller("module.wait", "Call execution functions when a watched state changes.", "**", wait).unsupported("returner").on_watch(RUN),
    State::controller("module.watch", "The same as module.wait.", "**", wait).unsupported("returner").on_watch(RUN),
];

fn wait(_: &Session, _: &StateCall) -> Result<Outcome> {
    Ok(Outcome::unchanged(""))
}

/// In the new style every argument is a function; in the old one, `name` is.
fn run(session: &Session, call: &StateCall) -> Result<Outcome> {
    let arguments = &call.params.named;
    if !arguments.is_empty()
        && arguments
            .keys()
            .all(|key| key.as_str().is_some_and(|key| key.contains('.')))
    {
        run_listed(session, call)
    } else {
        run_named(session, call)
    }
}

/// `function:suffix` lets one function be listed more than once.
fn function_of(key: &Value) -> &str {
    key.as_str()
        .and_then(|key| key.split(':').next())
        .unwrap_or_default()
}

fn run_listed(session: &Session, call: &StateCall) -> Result<Outcome> {
    let listed = &call.params.named;
    let (known, missing): (Vec<_>, Vec<_>) = listed
        .keys()
        .map(function_of)
        .partition(|name| session.function(name).is_some());
    let mut outcome = if !missing.is_empty() {
        Outcome::failed(format!("Unavailable function: {}.", missing.join(", ")))
    } else if call.test {
        Outcome::would_change(
            format!("Function {} to be executed.", known.join(", ")),
            Map::new(),
        )
    } else {
        call_each(session, listed)
    };
    outcome.name = Some(listed.keys().collect());
    Ok(outcome)
}

fn call_each(session: &Session, listed: &Map) -> Outcome {
    let (mut failures, mut successes, mut changes) = (Vec::new(), Vec::new(), Map::new());
    for (key, arguments) in listed {
        let comment = |returned: &Value, default: &str| match returned {
            Value::Map(map) => map
                .get("comment")
                .map_or(default.to_owned(), Value::to_string),
            other => other.to_string(),
        };
        match session.call(function_of(key), listed_arguments(arguments)) {
            Ok(returned) if reports_success(&returned) => {
                successes.push(format!("{key}: {}", comment(&returned, "Success")));
                changes.insert(key, returned);
            }
            Ok(Value::Bool(_)) => failures.push(format!("'{key}': False")),
            Ok(returned) => failures.push(format!(
                "'{key}' failed: {}",
                comment(&returned, "(error message N/A)")
            )),
            Err(error) => failures.push(format!("'{key}' failed: {error:#}")),
        }
    }
    let status = if failures.is_empty() {
        Status::Succeeded
    } else {
        Status::Failed
    };
    Outcome {
        status,
        ..Outcome::changed([failures, successes].concat().join(", "), changes)
    }
}

/// Mappings are keyword arguments; anything else is positional.
fn listed_arguments(arguments: &Value) -> Args {
    let mut args = Args::new();
    for argument in arguments
        .one_or_many()
        .iter()
        .filter(|_| !arguments.is_null())
    {
        match argument {
            Value::Map(keywords) => args.keyword.extend(keywords),
            other => args.positional.push(other.clone()),
        }
    }
    args
}

fn run_named(session: &Session, call: &StateCall) -> Result<Outcome> {
    let name = &call.name;
    if session.function(name).is_none() {
        bail!("Module function {name} is not available");
    }
    if call.test {
        return Ok(Outcome::would_change(
            format!("Module function {name} is set to execute"),
            Map::new(),
        ));
    }
    let signature = session
        .catalog()
        .function(name)
        .map_or(vec!["**kwargs".to_owned()], |function| {
            function.parameters()
        });
    let returned = match session.call(
        name,
        named_arguments(&signature, call.params.named.clone())?,
    ) {
        Ok(returned) => returned,
        Err(error) => bail!("Module function {name} threw an exception. Exception: {error:#}"),
    };
    let status = if reports_success(&returned) {
        Status::Succeeded
    } else {
        Status::Failed
    };
    Ok(Outcome {
        status,
        ..Outcome::changed(
            format!("Module function {name} executed"),
            map! { "ret" => returned },
        )
    })
}

/// A parameter whose name a state uses itself is written with `m_`; `*args` and `**kwargs` go by
/// their own names.
fn named_arguments(signature: &[String], mut given: Map) -> Result<Args> {
    let mut args = Args::new();
    for parameter in signature {
        let name = parameter.trim_matches(['*', '=']);
        let Some(value) = given
            .remove(&format!("m_{name}"))
            .or_else(|| given.remove(name))
        else {
            continue;
        };
        match (parameter.matches('*').count(), value) {
            (0, value) => drop(args.keyword.insert(name, value)),
            (1, Value::List(rest)) => {
                // Whatever stands before `*args` has to be positional too.
                args.positional.extend(
                    std::mem::take(&mut args.keyword)
                        .into_iter()
                        .map(|(_, value)| value),
                );
                args.positional.extend(rest);
            }
            (1, _) => bail!("'{name}' must be a list."),
            (_, Value::Map(keywords)) => args.keyword.extend(keywords),
            _ => bail!("'{name}' must be a dict."),
        }
    }
    // Many a function of ours takes in `**kwargs` what Salt's lists by name.
    if signature
        .iter()
        .any(|parameter| parameter.starts_with("**"))
    {
        args.keyword.extend(given.into_iter().map(|(key, value)| {
            match key.as_str().and_then(|key| key.strip_prefix("m_")) {
                Some(name) => (name.into(), value),
                None => (key, value),
            }
        }));
    }
    Ok(args)
}

/// `False` is a failure, and so is `result: False` or a `retcode` other than 0 at any depth.
fn reports_success(returned: &Value) -> bool {
    match returned {
        Value::Bool(succeeded) => *succeeded,
        Value::Map(map) => map.iter().all(|(key, value)| match (key.as_str(), value) {
            (Some("result"), Value::Bool(false)) => false,
            (Some("retcode"), code) => *code == Value::Int(0),
            (_, Value::Map(_)) => reports_success(value),
            _ => true,
        }),
        _ => true,
    }
}
