//! `mine.*`. As in masterless Salt, a machine's mine holds its own answers alone. They are worked
//! out when they are asked for.

use anyhow::{Result, ensure};

use crate::data::arguments::{CommaList, FromValue, Ignored};
use crate::data::{Args, Map, Value};
use crate::engine::Function;
use crate::render::Environment;
use crate::{function, map};

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    function!(Anywhere, "mine.get", "This machine's answer to one of its `mine_functions`, if `tgt` matches it.",
        (tgt: Value, fun: Value, tgt_type: String = "glob", exclude_minion: bool = false), |env| {
        let is_matched = env.call(&format!("match.{tgt_type}"), Args::new().with(tgt))?.is_true();
        if is_matched && !exclude_minion { get(env, &fun) } else { Ok(Map::new().into()) }
    }),
    function!(Anywhere, "mine.update", "Calls each of `mine_functions`, and fails if one does. Nothing has to be stored.", (_clear: Ignored), |env| {
        let definitions = definitions(env)?;
        for (name, definition) in &definitions {
            answer(env, &name.to_string(), definition)?;
        }
        Ok((!definitions.is_empty()).then_some(true).into())
    }),
];

fn definitions(env: &dyn Environment) -> Result<Map> {
    let merged = env.call(
        "config.merge",
        Args::new().with("mine_functions").with(Map::new()),
    )?;
    Ok(merged.as_map().cloned().unwrap_or_default())
}

/// A definition holds the arguments, and the function itself if the name is an alias.
fn answer(env: &dyn Environment, name: &str, definition: &Value) -> Result<Value> {
    let mut args = Args::new();
    for item in definition
        .one_or_many()
        .iter()
        .filter(|_| matches!(definition, Value::List(_) | Value::Map(_)))
    {
        match item {
            Value::Map(keywords) => args.keyword.extend(keywords),
            other => args.positional.push(other.clone()),
        }
    }
    args.keyword
        .retain(|key, _| !matches!(key.as_str(), Some("allow_tgt" | "allow_tgt_type")));
    let function = args
        .keyword
        .remove("mine_function")
        .map_or(name.to_owned(), |function| function.to_string());
    ensure!(
        !function.starts_with("mine."),
        "'{name}' of mine_functions calls the mine itself"
    );
    env.call(&function, args)
}

fn get(env: &dyn Environment, asked: &Value) -> Result<Value> {
    let (names, definitions) = (CommaList::from_value("fun", asked)?.0, definitions(env)?);
    let mut answers = Map::new();
    for name in &names {
        if let Some(definition) = definitions.get(name) {
            answers.insert(name, map! { env.id() => answer(env, name, definition)? });
        }
    }
    Ok(match &names[..] {
        [only] if asked.as_list().is_none() => answers.remove(only).unwrap_or(Map::new().into()),
        _ => answers.into(),
    })
}
