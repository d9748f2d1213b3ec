//! `salt`, `grains`, `pillar` and `opts`.

use std::fmt;
use std::sync::{Arc, OnceLock};

use anyhow::{Result, anyhow};
use minijinja::value::{Object, ObjectRepr};
use minijinja::{Error, State, Value};

use super::builtin::JinjaArguments;
use super::explain::to_engine;
use super::python::{Dict, DictKind, Missing, View, contains, from_data, to_data, view};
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

/// `grains`, `pillar` or `opts`, fetched a key at a time: a template that reads only
/// `grains['id']` must not make dom0 start the qube.
#[derive(Debug)]
pub struct Facts {
    name: &'static str,
    /// The entries handed out so far, which the template may have changed.
    fetched: Dict,
    whole: OnceLock<Value>,
}

impl Facts {
    pub const NAMES: [&str; 3] = ["grains", "pillar", "opts"];

    pub fn named(name: &str) -> Option<Value> {
        Some(Value::from_object(Self {
            name: Self::NAMES.into_iter().find(|known| *known == name)?,
            fetched: Dict::empty(DictKind::Plain),
            whole: OnceLock::new(),
        }))
    }

    fn fetch_all(&self) -> Result<std::rc::Rc<data::Map>> {
        run::current(|run| match self.name {
            "grains" => match run.env.call("grains.items", Args::new())? {
                data::Value::Map(grains) => Ok(grains.into()),
                other => Err(anyhow!("grains.items gave a {}", other.type_name())),
            },
            "pillar" => run.env.pillar(),
            _ => Ok(run.env.opts()),
        })
    }

    /// A mapping that answers for `key` as the whole would.
    pub fn part(&self, key: &Value) -> Result<Value> {
        let (None, Some(name)) = (self.whole.get(), key.as_str()) else {
            return self.whole();
        };
        if self.fetched.get(key)?.is_none() {
            let entry = match self.name {
                "grains" => run::current(|run| run.env.grain(name))?,
                _ => self.fetch_all()?.get(name).cloned(),
            };
            if let Some(entry) = entry {
                self.fetched.insert(key.clone(), from_data(&entry)?)?;
            }
        }
        Dict::of(self.fetched.get(key)?.map(|entry| (key.clone(), entry)))
    }

    /// What stands for a grain of Salt's that this machine cannot have.
    pub fn lacking(&self, key: &Value) -> Result<Option<Value>> {
        let name = key.as_str().filter(|_| self.name == "grains");
        let why = name.and_then(|name| run::current(|run| run.env.why_no_grain(name)));
        Ok(match why {
            Some(why) if !contains(&self.part(key)?, key)? => Some(Missing::because(format!(
                "grains['{key}'] is undefined: {why}"
            ))),
            _ => None,
        })
    }

    pub fn whole(&self) -> Result<Value> {
        if let Some(whole) = self.whole.get() {
            return Ok(whole.clone());
        }
        let whole = Dict::from_map(&*self.fetch_all()?, 0)?;
        for (key, value) in self.fetched.entries()? {
            whole.insert(key, value)?;
        }
        Ok(self.whole.get_or_init(|| Value::from_object(whole)).clone())
    }

    /// The template may have given the name to something else, which is returned as it is.
    pub fn whole_if_facts(value: &Value) -> Result<Value> {
        value
            .downcast_object_ref()
            .map_or_else(|| Ok(value.clone()), Self::whole)
    }
}

impl Object for Facts {}
