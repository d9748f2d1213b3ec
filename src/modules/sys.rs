//! `sys.*`: which functions and states there are.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use crate::data::arguments::{Keywords, Rest};
use crate::data::{Map, Value};
use crate::engine::{Function, Session, State};
use crate::extensions::{Definition, ModuleKind};
use crate::system::glob;
use crate::{function, map};

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    function!(Controller, "sys.doc", "What functions do, and their arguments.", (args: Rest), |s| describe(functions(s)?, &args.0, function_doc)),
    function!(Controller, "sys.argspec", "The arguments of functions.", (args: Rest), |s| describe(functions(s)?, &args.0, argspec)),
    function!(Controller, "sys.state_doc", "What states do, and their arguments.", (args: Rest), |s| describe(states(s)?, &args.0, state_doc)),
    function!(Controller, "sys.list_functions", "The names of functions.", (args: Rest, _kwargs: Keywords), |s| list(functions(s)?, &args.0)),
    function!(Controller, "sys.list_state_functions", "The names of states.", (args: Rest, _kwargs: Keywords), |s| list(states(s)?, &args.0)),
    function!(Controller, "sys.list_modules", "The names of the execution modules.", (args: Rest), |s| modules(functions(s)?, &args.0)),
    function!(Controller, "sys.list_state_modules", "The names of the state modules.", (args: Rest), |s| modules(states(s)?, &args.0)),
    function!(Anywhere, "sys.reload_modules", "Does nothing: there is no module cache to reload.", (), |_| Ok(Value::Null)),
];

enum Described<T: 'static> {
    BuiltIn(&'static T),
    UsersOwn(Definition),
}

type ByName<T> = BTreeMap<String, Described<T>>;

fn functions(session: &Session) -> Result<ByName<Function>> {
    let built_in = session.catalog().all_functions();
    by_name(
        session,
        ModuleKind::Modules,
        built_in.map(|one| (one.name, one)),
    )
}

fn states(session: &Session) -> Result<ByName<State>> {
    let built_in = session.catalog().all_states();
    by_name(
        session,
        ModuleKind::States,
        built_in.map(|one| (one.name, one)),
    )
}

fn by_name<T>(
    session: &Session,
    kind: ModuleKind,
    built_in: impl Iterator<Item = (&'static str, &'static T)>,
) -> Result<ByName<T>> {
    let own = session.inventory(kind, "", false)?;
    if let Some(fault) = own.fault {
        tracing::warn!("{fault}");
    }
    let own = own.definitions.into_iter();
    Ok(built_in
        .map(|(name, one)| (name.to_owned(), Described::BuiltIn(one)))
        .chain(own.map(|one| (one.name.clone(), Described::UsersOwn(one))))
        .collect())
}

fn module_of(name: &str) -> &str {
    name.split('.').next().unwrap_or(name)
}

/// An argument is a glob, a module or a full name. With none, everything is chosen.
fn is_chosen(name: &str, wanted: &[Value]) -> bool {
    let chooses =
        |word: String| glob::matches(&word, name) || word.trim_end_matches('.') == module_of(name);
    wanted.is_empty() || wanted.iter().map(Value::to_string).any(chooses)
}

fn list<T>(all: ByName<T>, wanted: &[Value]) -> Result<Value> {
    Ok(all
        .into_keys()
        .filter(|name| is_chosen(name, wanted))
        .collect())
}

fn modules<T>(all: ByName<T>, wanted: &[Value]) -> Result<Value> {
    let modules: BTreeSet<_> = all.keys().map(|name| module_of(name)).collect();
    Ok(modules
        .into_iter()
        .filter(|module| is_chosen(module, wanted))
        .collect())
}

fn describe<T>(
    all: ByName<T>,
    wanted: &[Value],
    describe_one: fn(Described<T>) -> Value,
) -> Result<Value> {
    let chosen = all.into_iter().filter(|(name, _)| is_chosen(name, wanted));
    Ok(chosen
        .map(|(name, one)| (name, describe_one(one)))
        .collect::<Map>()
        .into())
}

fn function_doc(function: Described<Function>) -> Value {
    let function = match function {
        Described::BuiltIn(function) => function,
        Described::UsersOwn(own) => return own.doc.into(),
    };
    format!(
        "{}\n\n{}({})",
        function.summary,
        function.name,
        function.parameters().join(", ").replace('=', "=...")
    )
    .into()
}

fn state_doc(state: Described<State>) -> Value {
    let state = match state {
        Described::BuiltIn(state) => state,
        Described::UsersOwn(own) => return own.doc.into(),
    };
    let listed = |names: &str| {
        names
            .split_whitespace()
            .filter(|name| !name.starts_with("__"))
            .collect::<Vec<_>>()
            .join(", ")
    };
    let mut doc = format!(
        "{}\n\nArguments: {}",
        state.summary,
        listed(&format!("name {}", state.accepted().join(" ")))
    );
    if !state.refused().is_empty() {
        doc += &format!("\nNot supported: {}", state.refused().join(", "));
    }
    doc.into()
}

fn argspec(function: Described<Function>) -> Value {
    let parameters: Vec<String> = match &function {
        Described::BuiltIn(function) => function.parameters(),
        Described::UsersOwn(own) => own.parameters.clone(),
    };
    let has = |stars| {
        parameters
            .iter()
            .any(|word| word.len() - word.trim_start_matches('*').len() == stars)
            .then_some(true)
    };
    let named = parameters.iter().filter(|word| !word.starts_with('*'));
    let args: Vec<_> = named.map(|word| word.trim_end_matches('=')).collect();
    map! { "args" => Some(args).filter(|args| !args.is_empty()), "varargs" => has(1), "kwargs" => has(2) }.into()
}
