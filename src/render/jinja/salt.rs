//! The variable `salt`.

use std::fmt;
use std::rc::Rc;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use minijinja::value::{Object, ObjectRepr};
use minijinja::{Error, State, Value};

use super::builtin::JinjaArguments;
use super::explain::to_engine;
use super::python::{Dict, DictKind, LentMap, Missing, View, from_data, to_data, view};
use super::remembered::{self, ImportQuestion};
use super::run;
use crate::data::python::Repr;
use crate::data::{self, Args};
use crate::render::{Returns, SourceError};

/// These change their first argument, and templates call them for that.
const CHANGE_IN_PLACE: [&str; 3] = ["defaults.merge", "defaults.update", "slsutil.update"];

/// These may be given an undefined default, which is an error only if it is returned and used.
const RETURN_THEIR_DEFAULT: [&str; 3] = ["pillar.get", "grains.get", "config.get"];
const UNDEFINED_DEFAULT: &str = "\0undefined";

/// `salt`, or one module of it such as `salt.cmd`, or one function.
#[derive(Debug)]
pub struct Functions {
    path: String,
}

impl Functions {
    pub fn all() -> Value {
        Value::from_object(Self {
            path: String::new(),
        })
    }

    pub fn is_all(&self) -> bool {
        self.path.is_empty()
    }

    pub fn is_function(&self) -> bool {
        self.path.contains('.')
    }
}

impl Object for Functions {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn get_value(self: &Arc<Self>, name: &Value) -> Option<Value> {
        let path = format!("{}.{}", self.path, name.as_str()?)
            .trim_start_matches('.')
            .to_owned();
        let found = Self { path };
        let exists = run::current(|run| match found.is_function() {
            true => run.env.function(&found.path).is_some(),
            false => run.env.has_module(&found.path),
        });
        // A call notes more; this is for a template that only asks whether there is such a function.
        let is_core = ["config", "defaults", "grains", "pillar", "slsutil"].contains(&&*found.path);
        match run::current(|run| run.env.is_built_in(&found.path)) {
            true => remembered::note(|| ImportQuestion::IsBuiltIn(found.path.clone())),
            false if is_core => {}
            false => remembered::spoil(),
        }
        Some(match exists {
            true => Value::from_object(found),
            false => Missing::because(format!(
                "salt['{0}'] is undefined: '{0}' is not available",
                found.path
            )),
        })
    }

    fn call(self: &Arc<Self>, _: &mut State, values: &[Value]) -> Result<Value, Error> {
        call(&self.path, &JinjaArguments::split(values)).map_err(to_engine)
    }

    fn render(self: &Arc<Self>, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "<salt {}>", self.path)
    }
}

pub fn call(name: &str, arguments: &JinjaArguments) -> Result<Value> {
    if matches!(name, "pillar.get" | "config.get")
        && let Some(part) = part_of_pillar(name, arguments)?
    {
        return Ok(part);
    }
    let mut undefined_default = None;
    let mut convert = |value: &Value, is_default: bool| match view(value) {
        View::Missing(_) if is_default && RETURN_THEIR_DEFAULT.contains(&name) => {
            undefined_default = Some(value.clone());
            Ok(UNDEFINED_DEFAULT.into())
        }
        _ => to_data(value),
    };
    let mut args = Args::new();
    for (place, value) in arguments.positional.iter().enumerate() {
        args.positional.push(convert(value, place == 1)?);
    }
    for (keyword, value) in &arguments.keyword {
        args.keyword
            .insert(keyword, convert(value, keyword == "default")?);
    }
    let in_place = args
        .keyword
        .get("in_place")
        .or(args.positional.get(3).filter(|_| name != "slsutil.update"));
    let changes_argument =
        CHANGE_IN_PLACE.contains(&name) && in_place.is_none_or(data::Value::is_true);

    remembered::note_call(name, &args);
    let (result, returns) = run::current(|run| (run.env.call(name, args), run.env.function(name)));
    let result = result.map_err(|error| match error.is::<SourceError>() {
        true => error,
        false => anyhow!("Problem running salt function in Jinja template: {name}: {error:#}"),
    })?;
    if let Some(missing) = undefined_default.filter(|_| result.as_str() == Some(UNDEFINED_DEFAULT))
    {
        return Ok(missing);
    }
    let result = from_data(&result)?;
    let keyword_dest = arguments
        .keyword
        .iter()
        .find(|(keyword, _)| keyword == "dest");
    let first = arguments
        .positional
        .first()
        .or(keyword_dest.map(|(_, value)| value));
    match (view(&result), first) {
        (View::Dict(changed), Some(first)) if changes_argument => {
            copy_into(first, changed)?;
            Ok(first.clone())
        }
        (View::Dict(status), _) if returns == Some(Returns::Status) => {
            let text = status.get(&"stdout".into())?.unwrap_or_default();
            let mut entries = status.entries()?;
            entries.push(("comment".into(), text));
            entries.push(("result".into(), status.has_passed().into()));
            Dict::new(DictKind::Status, entries)
        }
        _ => Ok(result),
    }
}

/// A plain call that finds its value in the pillar, without the copy that the function would make.
fn part_of_pillar(function: &str, arguments: &JinjaArguments) -> Result<Option<Value>> {
    let is_plain = arguments.positional.len() + arguments.keyword.len() <= 2
        && arguments.keyword.iter().all(|(name, _)| name == "default")
        && run::current(|run| run.env.is_built_in(function));
    let path = arguments.positional.first().and_then(Value::as_str);
    // The function says why, if `qubes` is not to be had.
    let Some(path) = path.filter(|path| is_plain && !path.starts_with("qubes")) else {
        return Ok(None);
    };
    if function == "config.get" && !is_left_to_pillar(path) {
        return Ok(None);
    }
    let pillar = run::current(|run| run.env.pillar())?;
    remembered::note(|| ImportQuestion::Pillar(Rc::downgrade(&pillar)));
    let mut keys = path.split(':').map(data::Value::from);
    let last = keys.next_back().unwrap_or_default();
    let above = keys.try_fold(LentMap::of_pillar(&pillar), |lent, key| lent.inner(&key));
    let is_large =
        |found: &data::Value| matches!(found, data::Value::Map(_) | data::Value::List(_));
    (above.filter(|above| above.map().lookup(&last).is_some_and(is_large)))
        .map_or(Ok(None), |above| above.entry(&last))
}

/// Whether neither the options nor the grains have it.
fn is_left_to_pillar(path: &str) -> bool {
    let args = Args::new().with(path).with(UNDEFINED_DEFAULT);
    let args = (args.with_keyword("omit_pillar", true)).with_keyword("omit_master", true);
    remembered::note_call("config.get", &args);
    let found = run::current(|run| run.env.call("config.get", args));
    found.is_ok_and(|found| found.as_str() == Some(UNDEFINED_DEFAULT))
}

/// Keeps each mapping of `target`, and all that did not change: the template may have other names for them.
fn copy_into(target: &Value, changed: &Dict) -> Result<()> {
    let View::Dict(target) = view(target) else {
        return Ok(());
    };
    for (key, value) in changed.entries()? {
        match (target.get(&key)?, view(&value)) {
            (Some(old), View::Dict(new)) if is_merged_into(&old, new)? => copy_into(&old, new)?,
            (Some(old), _) if is_unchanged(&old, &value)? => {}
            _ => target.insert(key, value)?,
        }
    }
    Ok(())
}

fn is_unchanged(old: &Value, new: &Value) -> Result<bool> {
    // As printed, so that the order of keys counts.
    Ok(Repr(&to_data(old)?).to_string() == Repr(&to_data(new)?).to_string())
}

/// A mapping that has lost a key was replaced.
fn is_merged_into(old: &Value, new: &Dict) -> Result<bool> {
    let View::Dict(old) = view(old) else {
        return Ok(false);
    };
    let is_kept = |(key, _): &(Value, Value)| matches!(new.get(key), Ok(Some(_)));
    Ok(old.entries()?.iter().all(is_kept))
}
