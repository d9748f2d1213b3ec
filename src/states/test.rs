//! `test.*` and `stateconf.*`: states that change nothing, for trying out requisites and for assertions.

use anyhow::{Context, Result, bail};

use crate::data::arguments::Keywords;
use crate::data::{Map, Value, path};
use crate::engine::{Outcome, Session, State, StateCall, Status};
use crate::render::Environment;
use crate::{arguments, map, state};

#[rustfmt::skip]
pub const STATES: &[State] = &[
    state!(Controller, "test.nop", "Do nothing.", Pretence, |_, _, _| Ok(Outcome::unchanged("Success!")), on_watch = |_, _, it| it.react()),
    state!(Controller, "test.succeed_without_changes", "Succeed.", Pretence, |_, _, it| Ok(Outcome::unchanged(it.comment("Success!"))), on_watch = |_, _, it| it.react()),
    state!(Controller, "test.succeed_with_changes", "Succeed, and pretend to change something.", Pretence, succeed_with_changes, on_watch = |_, _, it| it.react()),
    state!(Controller, "test.fail_without_changes", "Fail.", Pretence, fail_without_changes, on_watch = |_, _, it| it.react()),
    state!(Controller, "test.fail_with_changes", "Fail, and pretend to change something.", Pretence, fail_with_changes, on_watch = |_, _, it| it.react()),
    state!(Controller, "test.configurable_test_state", "Give the result that the arguments ask for.", Configurable, configurable, on_watch = |_, _, it| it.pretence.react()),
    state!(Controller, "test.show_notification", "Show a text.", Notification, |_, _, it| {
        Ok(Outcome::unchanged(it.text.context("'text' is required")?.to_string()))
    }, on_watch = |_, _, it| it.pretence.react()),
    state!(Controller, "test.check_pillar", "Fail unless pillar has these keys, of these types.", PillarKeys, check_pillar, on_watch = |_, _, it| it.pretence.react()),
    state!(Controller, "stateconf.set", "Do nothing, and hold settings for the `stateconf` renderer.", AnySettings, |_, _, _| Ok(Outcome::unchanged(""))),
    state!(Controller, "stateconf.context", "The same as `stateconf.set`.", AnySettings, |_, _, _| Ok(Outcome::unchanged(""))),
];

arguments! {
    struct AnySettings {
        _settings as "settings": Keywords,
    }
}

arguments! {
    /// Most states use `result` and `changes` only in their reaction to `watch`.
    struct Pretence {
        comment: Option<Value>,
        result: Value = true,
        changes: Option<Value>,
        __watched_changes__: Vec<Value> = [],
    }
}

arguments! {
    struct Configurable {
        pretence: Pretence,
        warnings: Vec<String> = [],
        allow_test_mode_failure: bool = false,
    }
}

arguments! {
    struct Notification {
        text: Option<Value>,
        pretence: Pretence,
    }
}

arguments! {
    struct PillarKeys {
        present: Vec<String> = [],
        boolean: Vec<String> = [],
        integer: Vec<String> = [],
        string: Vec<String> = [],
        listing: Vec<String> = [],
        dictionary: Vec<String> = [],
        verbose: bool = false,
        pretence: Pretence,
    }
}

impl Pretence {
    fn comment(&self, default: &str) -> String {
        match &self.comment {
            Some(text) => {
                Vec::from_iter(text.one_or_many().iter().map(Value::to_string)).join("\n")
            }
            None => default.to_owned(),
        }
    }

    fn react(self) -> Result<Outcome> {
        let comment = self.comment("Watch statement fired.");
        let changes = match self.changes {
            Some(Value::Map(changes)) => changes,
            _ => map! { "Requisites with changes" => self.__watched_changes__ },
        };
        let status = if self.result.is_true() {
            Status::Succeeded
        } else {
            Status::Failed
        };
        Ok(Outcome {
            status,
            ..Outcome::changed(comment, changes)
        })
    }
}

fn pretended() -> Map {
    map! { "testing" => map! { "old" => "Unchanged", "new" => "Something pretended to change" } }
}

fn succeed_with_changes(session: &Session, _: &StateCall, pretence: Pretence) -> Result<Outcome> {
    Ok(match session.permit() {
        None => Outcome::would_change(
            "If we weren't testing, this would be successful with changes",
            pretended(),
        ),
        Some(_) => Outcome::changed(pretence.comment("Success!"), pretended()),
    })
}

fn fail_without_changes(session: &Session, _: &StateCall, pretence: Pretence) -> Result<Outcome> {
    Ok(match session.permit() {
        None => Outcome::failed("If we weren't testing, this would be a failure!"),
        Some(_) => Outcome::failed(pretence.comment("Failure!")),
    })
}

fn fail_with_changes(session: &Session, _: &StateCall, pretence: Pretence) -> Result<Outcome> {
    Ok(match session.permit() {
        None => Outcome::would_change(
            "If we weren't testing, this would be failed with changes",
            pretended(),
        ),
        Some(_) => Outcome::failed(pretence.comment("Failure!")).with_changes(pretended()),
    })
}

fn choice(option: &str, given: Option<&Value>) -> Result<bool> {
    match given {
        None | Some(Value::Null) => Ok(true),
        Some(Value::Bool(chosen)) => Ok(*chosen),
        Some(Value::Str(word)) if word.eq_ignore_ascii_case("random") => Ok(fastrand::bool()),
        Some(other) => bail!("'{option}' must be True, False or 'Random', not '{other}'"),
    }
}

fn configurable(session: &Session, _: &StateCall, arguments: Configurable) -> Result<Outcome> {
    let (pretence, is_dry) = (&arguments.pretence, session.permit().is_none());
    let has_changes = choice("changes", pretence.changes.as_ref())?;
    let status = match (is_dry, choice("result", Some(&pretence.result))?) {
        (false, true) => Status::Succeeded,
        (false, false) => Status::Failed,
        (true, false) if arguments.allow_test_mode_failure => Status::Failed,
        (true, _) if has_changes => Status::WouldChange,
        (true, _) => Status::Succeeded,
    };
    let comment = pretence.comment(if is_dry { "This is a test" } else { "" });
    let changes = if has_changes { pretended() } else { Map::new() };
    Ok(Outcome {
        status,
        warnings: arguments.warnings,
        ..Outcome::changed(comment, changes)
    })
}

fn check_pillar(session: &Session, _: &StateCall, keys: PillarKeys) -> Result<Outcome> {
    let by_type = [
        (&keys.present, None),
        (&keys.boolean, Some("bool")),
        (&keys.integer, Some("int")),
        (&keys.string, Some("str")),
        (&keys.listing, Some("list")),
        (&keys.dictionary, Some("dict")),
    ];
    let pillar = session.pillar()?;
    let (mut failed, mut passed) = (String::new(), String::new());
    for (names, wanted) in by_type {
        let class = wanted.map_or("None".to_owned(), |name| format!("<class '{name}'>"));
        for key in names {
            let found = path::traverse(&pillar, key, ":").filter(|value| !value.is_null());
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
    if keys.verbose && !passed.is_empty() {
        outcome.comment += &format!("Those keys passed the check:\n{passed}");
    }
    Ok(outcome)
}
