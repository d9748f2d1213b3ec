//! What an imported file made, kept so that a large `map.jinja` is not run again for every SLS.
//!
//! While the file runs, each thing that it asks of its surroundings is noted. A later import asks
//! the same, and uses the result only if every answer is the same. A file that does anything
//! else, such as running a command or defining a macro, is not kept.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::{Rc, Weak};

use anyhow::Result;
use indexmap::IndexMap;
use minijinja::{State, Value};

use super::facts::Facts;
use super::frozen::{self, FrozenModules};
use super::{context, engine, imports, run};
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

/// For each import under way; `None` once it cannot be kept.
pub type Recordings = RefCell<Vec<Option<Recording>>>;

pub struct Recording {
    questions: IndexMap<String, ImportQuestion>,
    modules_before: usize,
}

struct RememberedModule {
    questions: Vec<ImportQuestion>,
    /// Under an import with context, every name that the files mention.
    importers_variables: Vec<(String, Option<data::Value>)>,
    modules: FrozenModules,
}

thread_local! {
    static MODULES: RefCell<HashMap<(String, String), Rc<RememberedModule>>> = RefCell::default();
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
            for recording in run.recordings.borrow_mut().iter_mut().flatten() {
                recording
                    .questions
                    .insert(question.identity(), question.clone());
            }
        });
    }
}

/// No import that is under way can be kept.
pub fn spoil() {
    if run::is_under_way() {
        run::current(|run| run.recordings.borrow_mut().fill_with(|| None));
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

/// The module, and then those that it imports. `key` holds all that decides the meaning of the
/// file's text, but for the environment.
pub fn recall(key: &str, importer: &State) -> Option<Vec<Value>> {
    let known = MODULES.with_borrow(|modules| modules.get(&in_environment(key)).cloned())?;
    let is_as_it_was = |(name, value): &(String, Option<data::Value>)| {
        scalar_variable(importer, name).as_ref() == Some(value)
    };
    let holds = |question: &ImportQuestion| question.has_same_answer().unwrap_or(false);
    // The importer may have changed what it has imported already.
    let is_the_same = !known.modules.templates().skip(1).any(imports::is_imported)
        && known.importers_variables.iter().all(is_as_it_was)
        && known.questions.iter().all(holds);
    let modules = is_the_same.then(|| known.modules.thaw())?.ok()?;
    (known.questions.iter()).for_each(|question| note(|| question.clone()));
    Some(modules)
}

/// Before a file runs.
pub fn begin(modules_before: usize) {
    let recording = Recording {
        questions: IndexMap::new(),
        modules_before,
    };
    run::current(|run| run.recordings.borrow_mut().push(Some(recording)));
}

/// Keeps what the file made, if it can. `importer` is given if the file saw its variables.
pub fn finish(key: &str, module: &Value, importer: Option<&State>) -> Option<()> {
    let recording = run::current(|run| run.recordings.borrow_mut().pop())??;
    let mut modules = imports::modules_after(recording.modules_before);
    modules.insert(0, module.clone());
    let modules = run::free_of_charge(|| FrozenModules::of(&modules))?;
    let questions = Vec::from_iter(recording.questions.into_values());
    let mut importers_variables = Vec::new();
    if let Some(importer) = importer {
        let loaded = questions.iter().filter_map(|question| match question {
            ImportQuestion::File(_, template) => template.as_deref(),
            _ => None,
        });
        for template in modules.templates().take(1).chain(loaded) {
            for name in engine::original(template)?.names()? {
                let value = scalar_variable(importer, &name)?;
                importers_variables.push((name, value));
            }
        }
    }
    let remembered = Rc::new(RememberedModule {
        questions,
        importers_variables,
        modules,
    });
    MODULES.with_borrow_mut(|modules| modules.insert(in_environment(key), remembered));
    Some(())
}

fn in_environment(key: &str) -> (String, String) {
    run::current(|run| (run.source.saltenv.to_owned(), key.to_owned()))
}

/// `Some(None)` if the importer has no such variable, and `None` if it is no scalar.
fn scalar_variable(importer: &State, name: &str) -> Option<Option<data::Value>> {
    match context::own_variable(importer, name) {
        Some(value) => frozen::scalar(&value).map(Some),
        None => Some(None),
    }
}
