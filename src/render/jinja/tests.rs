//! What may follow `is`: Jinja's tests and Salt's.

use anyhow::{Context, Result};
use minijinja::Value;

use super::builtin::{self, Builtin, Call, Callable};
use super::filters;
use super::macros::Macro;
use super::python::{self, DictKind, ListKind, View, operators, view};
use super::salt::Functions;

macro_rules! is {
    ($kinds:pat $(if $guard:expr)?) => {
        |call| Ok(matches!(view(call.value()), $kinds $(if $guard)?).into())
    };
}

const TESTS: &[Builtin] = &[
    Builtin("defined", "?value", |call| {
        Ok((!matches!(view(call.value()), View::Missing(_))).into())
    }),
    Builtin("undefined", "?value", is!(View::Missing(_))),
    Builtin("none", "?value", is!(View::None)),
    Builtin("boolean", "?value", is!(View::Bool(_))),
    Builtin("true", "?value", is!(View::Bool(true))),
    Builtin("false", "?value", is!(View::Bool(false))),
    Builtin("integer", "?value", is!(View::Int(_))),
    Builtin("float", "?value", is!(View::Float(_))),
    Builtin(
        "number",
        "?value",
        is!(View::Bool(_) | View::Int(_) | View::Float(_)),
    ),
    Builtin("string", "?value", is!(View::Text(_))),
    Builtin(
        "list",
        "?value",
        is!(View::List(list) if list.kind == ListKind::List),
    ),
    Builtin(
        "mapping",
        "?value",
        is!(View::Dict(dict) if dict.kind != DictKind::Namespace),
    ),
    Builtin(
        "iterable",
        "value",
        is!(View::Text(_) | View::Bytes(_) | View::List(_) | View::Dict(_)),
    ),
    Builtin("sequence", "?value", |call| {
        Ok(is_sequence(call.value()).into())
    }),
    Builtin("callable", "?value", |call| {
        Ok(is_callable(call.value()).into())
    }),
    Builtin("escaped", "?value", |call| {
        Ok(call.value().is_safe().into())
    }),
    Builtin("lower", "value", |call| {
        Ok(python::is_lower(&call.printed()?).into())
    }),
    Builtin("upper", "value", |call| {
        Ok(python::is_upper(&call.printed()?).into())
    }),
    Builtin("odd", "value", |call| leaves(call, &2.into(), 1)),
    Builtin("even", "value", |call| leaves(call, &2.into(), 0)),
    Builtin("divisibleby", "value num", |call| {
        leaves(call, call.at("num"), 0)
    }),
    Builtin("filter", "value", |call| {
        Ok(filters::named(&call.printed()?).is_ok().into())
    }),
    Builtin("test", "value", |call| {
        Ok(named(&call.printed()?).is_ok().into())
    }),
    Builtin("sameas", "?value ?other", |call| {
        Ok(python::is_same(call.value(), call.at("other")).into())
    }),
    Builtin("in", "value other", compare),
    Builtin("==", "value other", compare),
    Builtin("!=", "value other", compare),
    Builtin("<", "value other", compare),
    Builtin("<=", "value other", compare),
    Builtin(">", "value other", compare),
    Builtin(">=", "value other", compare),
    Builtin("match", "txt rgx ignorecase= multiline=", |call| {
        Ok(filters::regex_of(call)?.matches_start(call.text()?)?.into())
    }),
];

pub fn named(name: &str) -> Result<&'static Builtin> {
    let symbol = match name {
        "eq" | "equalto" => "==",
        "ne" => "!=",
        "lt" | "lessthan" => "<",
        "le" => "<=",
        "gt" | "greaterthan" => ">",
        "ge" => ">=",
        _ => name,
    };
    builtin::find(TESTS, symbol).with_context(|| format!("No test named '{name}'."))
}

fn compare(call: &Call) -> Result<Value> {
    operators::apply(call.name, call.value(), call.at("other"))
}

fn leaves(call: &Call, divisor: &Value, remainder: i64) -> Result<Value> {
    operators::apply(
        "==",
        &operators::apply("%", call.value(), divisor)?,
        &remainder.into(),
    )
}

fn is_sequence(value: &Value) -> bool {
    match view(value) {
        View::Text(_) | View::Bytes(_) | View::Dict(_) => true,
        View::List(list) => matches!(
            list.kind,
            ListKind::List | ListKind::Tuple | ListKind::Range { .. }
        ),
        _ => false,
    }
}

fn is_callable(value: &Value) -> bool {
    value.downcast_object_ref::<Macro>().is_some()
        || value.downcast_object_ref::<Callable>().is_some()
        || value
            .downcast_object_ref()
            .is_some_and(Functions::is_function)
}
