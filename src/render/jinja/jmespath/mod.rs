//! JMESPath for the `json_query` filter, as Python's `jmespath` runs it.
//!
//! It works on the template's own values, so mappings keep their order and the limits hold.

mod functions;
mod parser;
mod tokens;

use anyhow::{Context, Result, bail};
use minijinja::Value;

use super::python::{self, Dict, List, ListKind, NONE, View, operators, view};
use super::run;
use parser::QueryNode;

pub fn search(expression: &str, value: &Value) -> Result<Value> {
    parser::parse(expression)
        .and_then(|tree| evaluate(&tree, value))
        .with_context(|| format!("json_query '{expression:.200}'"))
}

/// JMESPath's name for the type. A tuple or a generator has none, and gives null.
fn kind(value: &Value) -> &'static str {
    match python::type_name(value) {
        "NoneType" => "null",
        "bool" => "boolean",
        "int" | "float" => "number",
        "str" => "string",
        "list" => "array",
        "dict" => "object",
        other => other,
    }
}

/// Every number is true.
fn is_true(value: &Value) -> Result<bool> {
    Ok(kind(value) == "number" || python::is_true(value)?)
}

fn evaluate(node: &QueryNode, value: &Value) -> Result<Value> {
    run::step(0)?;
    let of = |node: &QueryNode| evaluate(node, value);
    // Anything but a list gives null.
    let with_list = |node: &QueryNode, work: &dyn Fn(&Value, &List) -> Result<Value>| {
        let value = of(node)?;
        match view(&value) {
            View::List(list) if list.kind == ListKind::List => work(&value, list),
            _ => Ok(NONE.clone()),
        }
    };
    let or_null = |found: Option<Value>| Ok(found.unwrap_or_else(|| NONE.clone()));
    match node {
        QueryNode::Current => Ok(value.clone()),
        QueryNode::Literal(literal) => Ok(literal.clone()),
        QueryNode::Field(name) => match view(python::defined(value)?) {
            View::Dict(dict) => or_null(dict.get(&name.into())?),
            _ => or_null(None),
        },
        QueryNode::Index(list, index) => with_list(list, &|_, list| {
            or_null(python::place_of(*index, list.len()).and_then(|place| list.get(place)))
        }),
        QueryNode::Slice(list, bounds) => with_list(list, &|list, _| {
            let [start, stop, step] = bounds.map(Value::from);
            python::slice(list, &start, &stop, &step)
        }),
        QueryNode::Flatten(list) => with_list(list, &|_, list| {
            gather(list, |item| match kind(&item) {
                "array" => python::items(&item),
                _ => Ok(vec![item]),
            })
        }),
        QueryNode::Filter(list, condition) => with_list(list, &|_, list| {
            gather(list, |item| {
                let passes = is_true(&evaluate(condition, &item)?)?;
                Ok(Vec::from_iter(passes.then_some(item)))
            })
        }),
        QueryNode::Project(list, each) => with_list(list, &|_, list| {
            gather(list, |item| {
                let found = evaluate(each, &item)?;
                Ok(Vec::from_iter((!found.is_none()).then_some(found)))
            })
        }),
        QueryNode::Values(mapping) => match view(&of(mapping)?) {
            View::Dict(dict) => List::list(dict.values()?),
            _ => or_null(None),
        },
        QueryNode::Binary(sign, left, right) => {
            let left = of(left)?;
            match *sign {
                "|" => evaluate(right, &left),
                "||" | "&&" if is_true(&left)? == (*sign == "||") => Ok(left),
                "||" | "&&" => of(right),
                _ => compare(sign, &left, &of(right)?),
            }
        }
        QueryNode::Not(operand) => Ok((!is_true(&of(operand)?)?).into()),
        QueryNode::List(_) | QueryNode::Mapping(_) if value.is_none() => or_null(None),
        QueryNode::List(items) => List::list(items.iter().map(of).collect::<Result<_>>()?),
        QueryNode::Mapping(entries) => {
            let entries = entries.iter().map(|(name, node)| Ok((name, of(node)?)));
            Dict::of(entries.collect::<Result<Vec<_>>>()?)
        }
        QueryNode::Call(name, arguments) => functions::call(name, arguments, value),
        QueryNode::Reference(_) => {
            bail!("only map, sort_by, min_by and max_by take an &expression")
        }
    }
}

/// A list of all that the items of `list` give.
fn gather(list: &List, give: impl Fn(Value) -> Result<Vec<Value>>) -> Result<Value> {
    let mut gathered = Vec::new();
    for item in list.items()? {
        let given = give(item)?;
        List::make_room(gathered.len(), given.len())?;
        gathered.extend(given);
    }
    List::list(gathered)
}

fn compare(sign: &str, left: &Value, right: &Value) -> Result<Value> {
    match (sign, [kind(left), kind(right)]) {
        // To Python, `True` is 1.
        ("==" | "!=", ["number", "boolean"] | ["boolean", "number"]) => Ok((sign == "!=").into()),
        ("==" | "!=", _) | (_, ["number" | "string", "number" | "string"]) => {
            operators::apply(sign, left, right)
        }
        _ => Ok(NONE.clone()),
    }
}
