//! `module.run`: an execution function as a state.

use anyhow::{Result, bail};

use crate::data::arguments::Keywords;
use crate::data::{Args, Map, Value};
use crate::engine::{Answer, Execution, Outcome, Session, State, StateCall, Status};
use crate::render::Environment;
use crate::system::Mode;
use crate::{arguments, map, state};

#[rustfmt::skip]
pub const STATES: &[State] = &[
    state!(Controller, "module.run", "Call execution functions.", Calls, run, on_watch = run),
    state!(Controller, "module.wait", "Call execution functions when a watched state changes.", Calls, wait, on_watch = run),
    state!(Controller, "module.watch", "The same as module.wait.", Calls, wait, on_watch = run),
];

arguments! {
    struct Calls {
        given: Keywords,
    }
    unsupported ["returner"] "results are not sent anywhere";
}

fn wait(_: &Session, _: &StateCall, _: Calls) -> Result<Outcome> {
    Ok(Outcome::unchanged(""))
}

/// In the new style every argument is a function; in the old one, `name` is.
fn run(session: &Session, call: &StateCall, Calls { given }: Calls) -> Result<Outcome> {
    let is_function = |key: &Value| key.as_str().is_some_and(|key| key.contains('.'));
    if !given.0.is_empty() && given.0.keys().all(is_function) {
        Ok(run_listed(session, &given.0))
    } else {
        run_named(session, &call.name, given.0)
    }
}

/// `function:suffix` lets one function be listed more than once.
fn function_of(key: &Value) -> &str {
    key.as_str()
        .and_then(|key| key.split(':').next())
        .unwrap_or_default()
}

fn run_listed(session: &Session, listed: &Map) -> Outcome {
    let (known, missing): (Vec<_>, Vec<_>) = listed
        .keys()
        .map(function_of)
        .partition(|name| session.function(name).is_some());
    let mut outcome = if !missing.is_empty() {
        Outcome::failed(format!("Unavailable function: {}.", missing.join(", ")))
    } else if session.mode() == Mode::Dry {
        Outcome::would_change(
            format!("Function {} to be executed.", known.join(", ")),
            Map::new(),
        )
    } else {
        call_each(session, listed)
    };
    outcome.name = Some(listed.keys().collect());
    outcome
}

fn call_each(session: &Session, listed: &Map) -> Outcome {
    let (mut failures, mut successes, mut changes) = (Vec::new(), Vec::new(), Map::new());
    for (key, arguments) in listed {
        let (name, args) = (function_of(key), listed_arguments(arguments));
        let heeds_retcode = heeds_retcode(&args);
        let execution = match session.invoke(name, args) {
            Ok(execution) => execution,
            Err(error) => {
                failures.push(format!("'{key}' failed: {error:#}"));
                continue;
            }
        };
        match (
            failure_of(&execution, heeds_retcode),
            execution.answer.into_value(),
        ) {
            (Some(_), Value::Bool(_)) => failures.push(format!("'{key}': False")),
            (Some(cause), _) => failures.push(format!("'{key}' failed: {cause}")),
            (None, returned) => {
                let comment = match &returned {
                    Value::Map(map) => map.get("comment").map_or("Success".into(), Value::to_text),
                    other => other.to_text(),
                };
                successes.push(format!("{key}: {comment}"));
                changes.insert(key, returned);
            }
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

fn run_named(session: &Session, name: &str, mut given: Map) -> Result<Outcome> {
    if session.function(name).is_none() {
        bail!("Module function {name} is not available");
    }
    if session.mode() == Mode::Dry {
        return Ok(Outcome::would_change(
            format!("Module function {name} is set to execute"),
            Map::new(),
        ));
    }
    let built_in = session.catalog().function(name);
    let signature = built_in.map_or(vec!["**kwargs".to_owned()], |found| found.parameters());
    let args = named_arguments(&signature, &mut given)?;
    let heeds_retcode = heeds_retcode(&args);
    let execution = match session.invoke(name, args) {
        Ok(execution) => execution,
        Err(error) => bail!("Module function {name} threw an exception. Exception: {error:#}"),
    };
    let mut outcome = match failure_of(&execution, heeds_retcode) {
        // Salt's words, where there is no more to say.
        Some(_) if matches!(execution.answer, Answer::Value(Value::Bool(_))) => {
            Outcome::failed(format!("Module function {name} executed"))
        }
        Some(cause) => Outcome::failed(format!("Module function {name} failed: {cause}")),
        None => Outcome::unchanged(format!("Module function {name} executed")),
    };
    let unused = |key| format!("'{key}' is not an argument of {name}, and is ignored.");
    outcome.warnings.extend(given.keys().map(unused));
    Ok(outcome.with_changes(map! { "ret" => execution.answer.into_value() }))
}

/// A parameter whose name a state uses itself is written with `m_`; `*args` and `**kwargs` go by
/// their own names. What the function cannot take stays in `given`.
fn named_arguments(signature: &[String], given: &mut Map) -> Result<Args> {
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
    // Salt's function may take `**kwargs` where ours lists its arguments, and the other way round.
    if let Some(Value::Map(keywords)) = given.remove("kwargs") {
        args.keyword.extend(keywords);
    }
    if signature.iter().any(|word| word.starts_with("**")) {
        let others = std::mem::take(given).into_iter();
        args.keyword.extend(others.map(|(key, value)| {
            match key.as_str().and_then(|key| key.strip_prefix("m_")) {
                Some(name) => (name.into(), value),
                None => (key, value),
            }
        }));
    }
    Ok(args)
}

fn heeds_retcode(args: &Args) -> bool {
    !args
        .keyword
        .get("ignore_retcode")
        .is_some_and(Value::is_true)
}

/// Why the call counts as failed, if it does.
fn failure_of(execution: &Execution, heeds_retcode: bool) -> Option<String> {
    let returned = match &execution.answer {
        Answer::Value(returned) => returned,
        Answer::NotRun(errors) | Answer::NotShown(errors) => return Some(errors.join("\n")),
        Answer::States(report) => {
            let first = report.failed().next().filter(|_| execution.retcode != 0)?;
            return Some(format!("'{}': {}", first.id, first.outcome.comment));
        }
    };
    let has_exited_badly = heeds_retcode && execution.retcode != 0;
    if !has_exited_badly && reports_success(returned, heeds_retcode) {
        return None;
    }
    let said = |key| returned.get(key).filter(|said| said.is_true());
    if let Some(comment) = said("comment") {
        return Some(comment.to_string());
    }
    let words = said("stderr").or(said("stdout")).unwrap_or(returned);
    let of_value = returned.get("retcode").and_then(Value::as_int);
    Some(match of_value.unwrap_or(execution.retcode.into()) {
        0 => format!("it returned {returned}"),
        code if words.as_str().is_none_or(str::is_empty) => format!("it exited with {code}"),
        code => format!("it exited with {code}: {words}"),
    })
}

/// `False` is a failure, and so is `result: False` or a `retcode` other than 0 at any depth.
fn reports_success(returned: &Value, heeds_retcode: bool) -> bool {
    match returned {
        Value::Bool(succeeded) => *succeeded,
        Value::Map(map) => map.iter().all(|(key, value)| match (key.as_str(), value) {
            (Some("result"), Value::Bool(false)) => false,
            (Some("retcode"), code) => !heeds_retcode || *code == Value::Int(0),
            (_, Value::Map(_)) => reports_success(value, heeds_retcode),
            _ => true,
        }),
        _ => true,
    }
}
