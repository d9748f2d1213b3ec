//! The filters that rewritten templates are made of.

use anyhow::{Context, Result};
use minijinja::value::{Rest, ValueOrKwargs};
use minijinja::{Environment, State, Value};

use super::builtin::JinjaArguments;
use super::explain::to_engine;
use super::facts::Facts;
use super::imports;
use super::macros::Macro;
use super::python::{self, Dict, List, Missing, View, operators, view};
use super::{filters, run, tests};

/// Gets the value that is filtered, and then the filter's arguments.
type Hook = fn(&mut State, &Value, &[Value]) -> Result<Value>;

const HOOKS: &[(&str, Hook)] = &[
    ("__defined", |_, value, _| python::defined(value).cloned()),
    ("__true", |_, value, _| Ok(python::is_true(value)?.into())),
    ("__not", |_, value, _| Ok((!python::is_true(value)?).into())),
    ("__negate", |_, value, _| operators::negate(value)),
    ("__operate", |_, left, rest| {
        operators::apply(text(rest, 0), left, at(rest, 1))
    }),
    ("__compare", compare),
    ("__attribute", |_, value, rest| {
        python::attribute(value, text(rest, 0))
    }),
    ("__item", |_, value, rest| python::item(value, at(rest, 0))),
    ("__slice", |_, value, rest| {
        python::slice(value, at(rest, 0), at(rest, 1), at(rest, 2))
    }),
    ("__assign", |_, namespace, rest| {
        python::assign(namespace, text(rest, 0), at(rest, 1))
    }),
    ("__call", |state, callee, rest| {
        python::call(state, callee, rest)
    }),
    ("__method", |state, value, rest| {
        python::call_method(state, value, text(rest, 0), after_first(rest))
    }),
    ("__filter", |_, value, rest| {
        filters::named(text(rest, 0))?.call(arguments(value, rest))
    }),
    ("__test", |_, value, rest| {
        tests::named(text(rest, 0))?.call(arguments(value, rest))
    }),
    ("__list", |_, literal, _| {
        List::list(literal.try_iter()?.collect())
    }),
    ("__tuple", |_, literal, _| {
        List::tuple(literal.try_iter()?.collect())
    }),
    ("__dict", |_, literal, _| dict(literal)),
    ("__iterable", |_, value, _| iterable(value)),
    ("__whole", |_, value, _| Facts::whole_if_facts(value)),
    ("__nothing", |_, _, _| Ok(Missing::silent())),
    ("__absent", |_, value, _| {
        Ok(Missing::is_absent_parameter(value).into())
    }),
    ("__macro", |_, body, rest| {
        Ok(Macro::wrap(
            body,
            text(rest, 0),
            text(rest, 1),
            text(rest, 2),
        ))
    }),
    ("__locate", |_, names, rest| {
        imports::locate(names, at(rest, 0).is_true())
    }),
    ("__import", |state, names, rest| {
        imports::import(state, names, at(rest, 0).is_true(), at(rest, 1))
    }),
    ("__must_run", |state, template, _| {
        Ok(imports::begin_with_context(state, template.as_str().unwrap_or_default()).into())
    }),
    ("__module", |state, exports, rest| {
        imports::finish_with_context(state, exports, text(rest, 0));
        Ok(python::NONE.clone())
    }),
    ("__keep", |_, exports, _| {
        imports::keep(exports);
        Ok(python::NONE.clone())
    }),
    ("__kept", |_, _, _| imports::kept()),
    ("__printing", |_, bytes, _| {
        run::count_printed(bytes.as_usize().unwrap_or_default())?;
        Ok(python::NONE.clone())
    }),
];

pub fn install(engine: &mut Environment) {
    for &(name, hook) in HOOKS {
        engine.add_filter(
            name,
            move |state: &mut State, values: Rest<ValueOrKwargs>| {
                let values = values.into_values();
                run::step(values.iter().map(python::text_bytes).sum()).map_err(to_engine)?;
                hook(state, at(&values, 0), after_first(&values)).map_err(to_engine)
            },
        );
    }
    engine.set_formatter(|out, _, value| {
        let text = python::to_output(value).map_err(to_engine)?;
        run::count_printed(text.len()).map_err(to_engine)?;
        Ok(out.write_str(&text)?)
    });
}

fn at(values: &[Value], place: usize) -> &Value {
    values.get(place).unwrap_or(&python::NONE)
}

fn text(values: &[Value], place: usize) -> &str {
    at(values, place).as_str().unwrap_or_default()
}

fn after_first(values: &[Value]) -> &[Value] {
    values.get(1..).unwrap_or_default()
}

/// For a filter or test, whose name comes first in `rest`.
fn arguments(value: &Value, rest: &[Value]) -> JinjaArguments {
    JinjaArguments::split(after_first(rest)).preceded_by(value)
}

/// `a < b <= c`: `rest` holds operators and operands in turn.
fn compare(_: &mut State, first: &Value, rest: &[Value]) -> Result<Value> {
    let mut left = first;
    for [operator, right] in rest.as_chunks().0 {
        if !operators::apply(
            operator.as_str().context("an operator is missing")?,
            left,
            right,
        )?
        .is_true()
        {
            return Ok(false.into());
        }
        left = right;
    }
    Ok(true.into())
}

/// `literal` holds keys and values in turn.
fn dict(literal: &Value) -> Result<Value> {
    let mut values = literal.try_iter()?;
    Dict::of(std::iter::from_fn(|| values.next().zip(values.next())))
}

/// A list is not copied, so a loop sees what its body does to it.
fn iterable(value: &Value) -> Result<Value> {
    match view(value) {
        View::List(list) => run::spend(list.len()).map(|()| value.clone()),
        _ => List::list(python::items(value)?),
    }
}
