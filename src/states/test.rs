//! `test.*`: states that change nothing, for trying out requisites and for assertions.

use anyhow::{Result, bail};

use crate::data::{Map, Value, path};
use crate::engine::{Outcome, Session, State, StateBody, StateCall, Status, WATCHED_CHANGES};
use crate::map;
use crate::render::Environment;

/// `result` and `changes` are for the reaction to `watch`.
const ARGUMENTS: &str = "comment result changes __watched_changes__";

type Body = fn(&Session, &StateCall) -> Result<Outcome>;

const fn state(
    name: &'static str,
    summary: &'static str,
    arguments: &'static str,
    body: Body,
) -> State {
    State::controller(name, summary, arguments, body).on_watch(StateBody::Controller(react))
}

#[rustfmt::skip]
pub const STATES: &[State] = &[
    state("test.nop", "Do nothing.", "__watched_changes__", |_, _| Ok(Outcome::unchanged("Success!"))),
    state("test.succeed_without_changes", "Succeed.", ARGUMENTS, |_, call| Ok(Outcome::unchanged(comment(call, "Success!")))),
    state("test.succeed_with_changes", "Succeed, and pretend to change something.", ARGUMENTS, succeed_with_changes),
    state("test.fail_without_changes", "Fail.", ARGUMENTS, fail_without_changes),
    state("test.fail_with_changes", "Fail, and pretend to change something.", ARGUMENTS, fail_with_changes),
    state("test.configurable_test_state", "Give the result that the arguments ask for.",
        "changes result comment warnings allow_test_mode_failure __watched_changes__", configurable),
    state("test.show_notification", "Show a text.", "text __watched_changes__",
        |_, call| Ok(Outcome::unchanged(call.params.required("text")?.to_string()))),
    state("test.check_pillar", "Fail unless pillar has these keys, of these types.",
        "present boolean integer string listing dictionary verbose __watched_changes__", check_pillar),
];

fn comment(call: &StateCall, default: &str) -> String {
    match call.params.get("comment") {
        Some(Value::List(lines)) => lines
            .iter()
            .map(Value::to_string)
            .collect::<Vec<_>>()
            .join("\n"),
        Some(text) => text.to_string(),
        None => default.to_owned(),
    }
}

fn pretended() -> Map {
    map! { "testing" => map! { "old" => "Unchanged", "new" => "Something pretended to change" } }
}

fn succeed_with_changes(_: &Session, call: &StateCall) -> Result<Outcome> {
    if call.test {
        return Ok(Outcome::would_change(
            "If we weren't testing, this would be successful with changes",
            pretended(),
        ));
    }
    Ok(Outcome::changed(comment(call, "Success!"), pretended()))
}

fn fail_without_changes(_: &Session, call: &StateCall) -> Result<Outcome> {
    if call.test {
        return Ok(Outcome::failed(
            "If we weren't testing, this would be a failure!",
        ));
    }
    Ok(Outcome::failed(comment(call, "Failure!")))
}

fn fail_with_changes(_: &Session, call: &StateCall) -> Result<Outcome> {
    if call.test {
        return Ok(Outcome::would_change(
            "If we weren't testing, this would be failed with changes",
            pretended(),
        ));
    }
    Ok(Outcome::failed(comment(call, "Failure!")).with_changes(pretended()))
}

fn choice(call: &StateCall, option: &str) -> Result<bool> {
    match call.params.get(option) {
        None => Ok(true),
        Some(Value::Bool(chosen)) => Ok(*chosen),
        Some(Value::Str(word)) if word.eq_ignore_ascii_case("random") => Ok(fastrand::bool()),
        Some(other) => bail!("'{option}' must be True, False or 'Random', not '{other}'"),
    }
}

fn configurable(_: &Session, call: &StateCall) -> Result<Outcome> {
    let (has_changes, succeeds) = (choice(call, "changes")?, choice(call, "result")?);
    let status = match (call.test, succeeds) {
        (false, true) => Status::Succeeded,
        (false, false) => Status::Failed,
        (true, false) if call.params.flag("allow_test_mode_failure", false) => Status::Failed,
        (true, _) if has_changes => Status::WouldChange,
        (true, _) => Status::Succeeded,
    };
    let comment = comment(call, if call.test { "This is a test" } else { "" });
    let changes = if has_changes { pretended() } else { Map::new() };
    Ok(Outcome {
        status,
        warnings: call.params.texts("warnings")?,
        ..Outcome::changed(comment, changes)
    })
}

fn check_pillar(session: &Session, call: &StateCall) -> Result<Outcome> {
    const TYPES: [(&str, Option<&str>); 6] = [
        ("present", None),
        ("boolean", Some("bool")),
        ("integer", Some("int")),
        ("string", Some("str")),
        ("listing", Some("list")),
        ("dictionary", Some("dict")),
    ];
    let pillar = session.pillar()?;
    let (mut failed, mut passed) = (String::new(), String::new());
    for (argument, wanted) in TYPES {
        let class = wanted.map_or("None".to_owned(), |name| format!("<class '{name}'>"));
        for key in call.params.texts(argument)? {
            let found = path::traverse(&pillar, &key, ":").filter(|value| !value.is_null());
            match (found.map(Value::type_name), wanted) {
                (None, _) => failed += &format!("Pillar key \"{key}\" is missing.\n"),
                // In Python a bool is an int.
                (Some(found), Some(wanted))
                    if found != wanted && (found, wanted) != ("bool", "int") =>
                {
                    failed += &format!("Pillar key \"{key}\" is not {class}.\n");
                }
                _ => passed += &format!("- {key} ({class})\n"),
            }
        }
    }
    if failed.is_empty() && passed.is_empty() {
        bail!("no pillar key is named");
    }
    let mut outcome = if failed.is_empty() {
        Outcome::unchanged("")
    } else {
        Outcome::failed(failed)
    };
    if call.params.flag("verbose", false) && !passed.is_empty() {
        outcome.comment += &format!("Those keys passed the check:\n{passed}");
    }
    Ok(outcome)
}

fn react(_: &Session, call: &StateCall) -> Result<Outcome> {
    let changes = match call.params.get("changes") {
        Some(Value::Map(changes)) => changes.clone(),
        _ => map! { "Requisites with changes" => call.params.list(WATCHED_CHANGES).to_vec() },
    };
    let status = if call.params.flag("result", true) {
        Status::Succeeded
    } else {
        Status::Failed
    };
    Ok(Outcome {
        status,
        ..Outcome::changed(comment(call, "Watch statement fired."), changes)
    })
}
