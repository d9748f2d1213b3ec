//! What an imported file made, kept so that a large `map.jinja` is not run again for every SLS.
//!
//! While the file runs, each thing that it asks of its surroundings is noted. A later import asks
//! the same, and uses the result only if every answer is the same. A file that does anything
//! else, such as running a command or defining a macro, is not kept.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::rc::{Rc, Weak};
use std::sync::Arc;

use anyhow::Result;
use indexmap::IndexMap;
use minijinja::Value;

use super::facts::Facts;
use super::python::{Dict, DictKind, List, ListKind, View, deeper, view};
use super::{imports, run};
use crate::data::{self, Args, Map};

/// Their results follow from their arguments.
const PURE: [&str; 6] = [
    "defaults.deepcopy",
    "defaults.merge",
    "defaults.update",
    "slsutil.merge",
    "slsutil.merge_all",
    "slsutil.update",
];
/// They only read, so they can be asked again.
const READING: [&str; 3] = ["config.get", "config.option", "grains.get"];

/// With the answer that it got.
#[derive(Clone)]
pub enum ImportQuestion {
    /// The engine's name for the file, if there is one.
    File(String, Option<String>),
    /// `None` for one that the caller has not given.
    Variable(String, Option<data::Value>),
    /// An entry of `grains`, `pillar` or `opts`.
    Fact(&'static str, String, Option<data::Value>),
    IsBuiltIn(String),
    Pillar(Weak<Map>),
    Call(&'static str, Args, data::Value),
}

/// For each import under way, its questions; `None` once it cannot be kept.
pub type Recordings = RefCell<Vec<Option<IndexMap<String, ImportQuestion>>>>;

pub struct RememberedModule {
    questions: Vec<ImportQuestion>,
    pub exports: Arc<Map>,
    pub printed: Arc<str>,
}

thread_local! {
    static MODULES: RefCell<HashMap<String, Rc<RememberedModule>>> = RefCell::default();
}

impl ImportQuestion {
    /// A question that is asked again and again is noted once.
    fn identity(&self) -> String {
        match self {
            Self::File(name, _) => format!("file {name}"),
            Self::Variable(name, _) => format!("variable {name}"),
            Self::Fact(facts, name, _) => format!("{facts} {name}"),
            Self::IsBuiltIn(name) => format!("function {name}"),
            Self::Pillar(pillar) => format!("pillar at {:p}", pillar.as_ptr()),
            Self::Call(name, args, _) => format!("call {name} {args:?}"),
        }
    }

    fn has_same_answer(&self) -> Result<bool> {
        run::current(|run| {
            Ok(match self {
                Self::File(name, template) => imports::template_of(name)? == *template,
                Self::Variable(name, value) => run.context.given_as_data(name) == value.as_ref(),
                Self::Fact(facts, name, value) => {
                    let variable = run.context.variable(facts)?;
                    let facts = variable.downcast_object_ref::<Facts>();
                    facts
                        .map(|facts| facts.scalar(name))
                        .transpose()?
                        .flatten()
                        .as_ref()
                        == Some(value)
                }
                Self::IsBuiltIn(name) => run.env.is_built_in(name),
                Self::Pillar(pillar) => pillar.ptr_eq(&Rc::downgrade(&run.env.pillar()?)),
                Self::Call(name, args, answer) => run.env.call(name, args.clone())? == *answer,
            })
        })
    }
}

fn is_recording() -> bool {
    run::is_under_way() && run::current(|run| run.recordings.borrow().iter().any(Option::is_some))
}

pub fn note(question: impl FnOnce() -> ImportQuestion) {
    if is_recording() {
        let question = question();
        run::current(|run| {
            for questions in run.recordings.borrow_mut().iter_mut().flatten() {
                questions.insert(question.identity(), question.clone());
            }
        });
    }
}

/// No import that is under way can be kept.
pub fn spoil() {
    if run::is_under_way() {
        run::current(|run| run.recordings.borrow_mut().fill(None));
    }
}

/// To be called with the arguments of each function, before it runs.
pub fn note_call(name: &str, args: &Args) {
    if !is_recording() {
        return;
    }
    let ask = |name: &'static str, args: Args| {
        let answer = run::current(|run| run.env.call(name, args.clone()));
        answer
            .ok()
            .map(|answer| Some(ImportQuestion::Call(name, args, answer)))
    };
    let names_environment = ["pillarenv", "saltenv"]
        .iter()
        .any(|name| args.keyword.contains(name));
    // The outer `None` spoils; the inner one says that there is nothing to ask.
    let question = match name {
        _ if !run::current(|run| run.env.is_built_in(name)) => None,
        _ if PURE.contains(&name) => Some(None),
        "pillar.get" if !names_environment && args.positional.len() <= 5 => {
            let pillar = run::current(|run| run.env.pillar()).ok();
            pillar.map(|pillar| Some(ImportQuestion::Pillar(Rc::downgrade(&pillar))))
        }
        "grains.filter_by" if run::current(|run| run.env.is_built_in("grains.get")) => {
            let grain = args.positional.get(1).or(args.keyword.get("grain"));
            let grain = grain
                .filter(|grain| !grain.is_null())
                .cloned()
                .unwrap_or("os_family".into());
            ask("grains.get", Args::new().with(grain).with("\0absent"))
        }
        _ => READING
            .into_iter()
            .find(|reading| *reading == name)
            .and_then(|name| ask(name, args.clone())),
    };
    let Some(question) = question else {
        return spoil();
    };
    note(|| ImportQuestion::IsBuiltIn(name.to_owned()));
    question.into_iter().for_each(|question| note(|| question));
}

/// `key` holds all that decides the meaning of the file's text.
pub fn recall(key: &str) -> Option<Rc<RememberedModule>> {
    let module = MODULES.with_borrow(|modules| modules.get(key).cloned())?;
    let holds = |question: &ImportQuestion| question.has_same_answer().unwrap_or(false);
    module.questions.iter().all(holds).then_some(())?;
    module
        .questions
        .iter()
        .for_each(|question| note(|| question.clone()));
    Some(module)
}

/// Runs an import, which gives its exports, and keeps the result if it can.
pub fn record(key: String, import: impl FnOnce() -> Result<Value>) -> Result<Value> {
    run::current(|run| run.recordings.borrow_mut().push(Some(IndexMap::new())));
    let exports = import();
    let questions = run::current(|run| run.recordings.borrow_mut().pop()).flatten();
    let exports = exports?;
    let module = questions.and_then(|questions| {
        Some(RememberedModule {
            questions: questions.into_values().collect(),
            exports: Arc::new(run::free_of_charge(|| plain_exports(&exports))?),
            printed: exports.to_string().into(),
        })
    });
    // The importer can change what it shares with this file, and nobody would note that.
    if module
        .as_ref()
        .is_none_or(|module| !module.exports.is_empty())
    {
        spoil();
    }
    MODULES.with_borrow_mut(|modules| modules.extend(module.map(|module| (key, Rc::new(module)))));
    Ok(exports)
}

fn plain_exports(exports: &Value) -> Option<Map> {
    let mut seen = HashSet::new();
    let names = exports.try_iter().ok()?;
    let names = names.filter(|name| !name.as_str().is_some_and(|name| name.starts_with("__")));
    let entry = |name: Value| {
        Some((
            name.as_str()?.to_owned(),
            plain(&exports.get_item(&name).ok()?, 0, &mut seen)?,
        ))
    };
    names.map(entry).collect()
}

/// `None` for what would not be the same as data: a tuple, a macro, or a list with two names.
fn plain(value: &Value, depth: usize, seen: &mut HashSet<usize>) -> Option<data::Value> {
    Some(match view(value) {
        View::None => data::Value::Null,
        View::Bool(flag) => flag.into(),
        View::Int(number) => number.into(),
        View::Float(number) => number.into(),
        View::Text(text) if !value.is_safe() => text.into(),
        View::List(list)
            if list.kind == ListKind::List
                && seen.insert(std::ptr::from_ref::<List>(list).addr()) =>
        {
            let (items, depth) = (list.items().ok()?, deeper(depth).ok()?);
            items
                .iter()
                .map(|item| plain(item, depth, seen))
                .collect::<Option<_>>()?
        }
        View::Dict(dict) if seen.insert(std::ptr::from_ref::<Dict>(dict).addr()) => {
            let mut map = match dict.kind {
                DictKind::Plain => Map::new(),
                DictKind::Ordered => Map::ordered(),
                DictKind::Namespace | DictKind::Status => return None,
            };
            let depth = deeper(depth).ok()?;
            for (key, value) in dict.entries().ok()? {
                map.insert(plain(&key, depth, seen)?, plain(&value, depth, seen)?);
            }
            map.into()
        }
        _ => return None,
    })
}
