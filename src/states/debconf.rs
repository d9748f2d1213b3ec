//! `debconf.set` and `debconf.set_file`: answers that Debian's packages find when they are installed.

use anyhow::{Context, Result, bail, ensure};

use crate::data::arguments::FromValue;
use crate::data::{Map, Value};
use crate::engine::{Machine, Outcome, State, StateCall};
use crate::system::debconf::{self, DebconfAnswer};
use crate::system::source::{FileSource, Templating};
use crate::{arguments, state};

#[rustfmt::skip]
pub const STATES: &[State] = &[
    state!(Host, "debconf.set", "Answers a package's debconf questions.", Set, set),
    state!(Host, "debconf.set_file", "Gives debconf the answers in a file.", SetFile, set_file),
];

arguments! {
    struct Set {
        data: Questions,
    }
}

arguments! {
    struct SetFile {
        source: String,
        templating: Templating,
    }
}

/// `QUESTION: {type: TYPE, value: VALUE}`. The package is the state's name.
struct Questions(Vec<DebconfAnswer>);

impl FromValue for Questions {
    const TYPE_NAME: &'static str = "mapping";

    fn from_value(name: &str, value: &Value) -> Result<Self> {
        let mut answers = Vec::new();
        for (question, answer) in &Map::from_value(name, value)? {
            let (Some(kind), Some(value)) = (answer.get("type"), answer.get("value")) else {
                bail!("'{name}': the answer to {question} needs a 'type' and a 'value'");
            };
            let value = match value {
                Value::Bool(on) => on.to_string(),
                // Salt takes the text 'false' for true.
                _ if kind.as_str() == Some("boolean") => {
                    let is_off =
                        ["false", "no"].contains(&value.to_string().to_lowercase().as_str());
                    (value.is_true() && !is_off).to_string()
                }
                Value::Null => String::new(),
                _ => Vec::<String>::from_value("value", value)?
                    .join(", ")
                    .trim()
                    .to_owned(),
            };
            answers.push(DebconfAnswer {
                package: String::new(),
                question: question.to_string(),
                kind: kind.to_string(),
                value,
            });
        }
        Ok(Self(answers))
    }
}

fn set(machine: &Machine, call: &StateCall, arguments: Set) -> Result<Outcome> {
    let of_package = |answer| DebconfAnswer {
        package: call.name.trim().to_owned(),
        ..answer
    };
    give(
        machine,
        &Vec::from_iter(arguments.data.0.into_iter().map(of_package)),
    )
}

fn set_file(machine: &Machine, _: &StateCall, arguments: SetFile) -> Result<Outcome> {
    let source = FileSource::new(machine, &arguments.source)?;
    let text = match arguments.templating.is_asked_for() {
        true => source.render(&Map::new(), None)?,
        false => String::from_utf8(source.read(None)?)
            .with_context(|| format!("{} is not UTF-8", source.shown))?,
    };
    give(machine, &debconf::parse(&text).context(source.shown)?)
}

fn give(machine: &Machine, answers: &[DebconfAnswer]) -> Result<Outcome> {
    let due = debconf::differing(answers)?;
    if due.is_empty() {
        return Ok(Outcome::unchanged("All specified answers are already set"));
    }
    let changes = |prefix: &str| {
        Map::from_iter(
            due.iter()
                .map(|answer| (&answer.question, format!("{prefix}{}", answer.shown()))),
        )
    };
    let Some(permit) = machine.permit() else {
        return Ok(Outcome::would_change(
            "Debconf selections would have been set.",
            changes("New value: "),
        ));
    };
    debconf::set(permit, &due)?;
    let failed = Vec::from_iter(
        debconf::differing(&due)?
            .into_iter()
            .map(|answer| answer.question),
    );
    ensure!(
        failed.is_empty(),
        "Some settings failed to be applied: {}",
        failed.join(", ")
    );
    Ok(Outcome::changed(
        "Debconf selections were set.",
        changes(""),
    ))
}
