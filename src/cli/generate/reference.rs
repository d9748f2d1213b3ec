//! The reference pages of states and functions, made from their declarations.

use std::fmt::Write;

use anyhow::Result;
use indexmap::IndexMap;

use crate::data::arguments::{Declared, Shape};
use crate::dispatch::CATALOG;
use crate::engine::FunctionBody;

const NOTICE: &str = "This page is generated from the code by `qubesctl generate";

pub fn states_page() -> Result<String> {
    let mut page = format!(
        "# States\n\n{NOTICE} states`.\n\n\
         Every state also takes `name`, the requisites and the global arguments. An argument is shown \
         with its type, and with its default if it has one. A refused argument is one that Salt honours \
         and we do not: the state fails and names it. A near miss of an argument, such as `mdoe`, fails \
         the state too. Any other unknown argument is ignored, with a warning.\n"
    );
    let mut states: Vec<_> = CATALOG.all_states().collect();
    states.sort_by_key(|state| state.name);
    for states in states.chunk_by(|a, b| module_of(a.name) == module_of(b.name)) {
        let module = module_of(states[0].name);
        writeln!(page, "\n## {module}\n\n| State | Arguments |\n|---|---|")?;
        for state in states {
            let watch = state.on_watch.map_or("", |_| " Reacts to `watch`.");
            let (summary, arguments) = (sentence(state.summary), honoured(&state.arguments()));
            writeln!(page, "| `{}`: {summary}{watch} | {arguments} |", state.name)?;
        }
        write_exceptions(&mut page, states.iter().flat_map(|state| state.arguments()))?;
    }
    Ok(page)
}

pub fn functions_page() -> Result<String> {
    let mut page = format!(
        "# Functions\n\n{NOTICE} functions`.\n\n\
         Functions are called on the command line, by `module.run`, and in templates as \
         `salt['module.function'](...)`. For a qube, a \"host\" function runs in that qube and any \
         other in its disposable. A dry run holds back a function that writes, and says so. An argument \
         that ends in `=` is optional.\n"
    );
    let mut functions: Vec<_> = CATALOG.all_functions().collect();
    functions.sort_by_key(|function| function.name);
    for functions in functions.chunk_by(|a, b| module_of(a.name) == module_of(b.name)) {
        let module = module_of(functions[0].name);
        writeln!(
            page,
            "\n## {module}\n\n| Function | Runs on | Purpose |\n|---|---|---|"
        )?;
        for function in functions {
            let place = match function.body {
                FunctionBody::Host(_) => "host",
                FunctionBody::Changing(_) => "host, writes",
                _ => "controller",
            };
            let mut arguments = function.arguments();
            arguments.retain(|argument| {
                !is_exception(argument) && !matches!(argument.shape, Shape::KeywordsOnly)
            });
            let signature = Vec::from_iter(arguments.iter().map(Declared::as_parameter)).join(", ");
            let (name, summary) = (function.name, sentence(function.summary));
            writeln!(page, "| `{name}({signature})` | {place} | {summary} |")?;
        }
        write_exceptions(
            &mut page,
            functions.iter().flat_map(|function| function.arguments()),
        )?;
    }
    Ok(page)
}

fn is_exception(argument: &Declared) -> bool {
    matches!(argument.shape, Shape::Ignored(reason) | Shape::Unsupported(reason) if !reason.is_empty())
}

fn honoured(arguments: &[Declared]) -> String {
    let describe = |&Declared { name, shape }: &Declared| match shape {
        // The engine passes these itself.
        _ if name.starts_with("__") => None,
        Shape::Required { type_name } => Some(format!("`{name}` ({type_name}, required)")),
        Shape::Optional {
            type_name,
            default: None | Some("[]" | "\"\""),
        } => Some(format!("`{name}` ({type_name})")),
        Shape::Optional {
            type_name,
            default: Some(default),
        } => Some(format!("`{name}` ({type_name}, `{}`)", as_written(default))),
        Shape::Keywords => Some("any other".to_owned()),
        _ => None,
    };
    Vec::from_iter(arguments.iter().filter_map(describe)).join(", ")
}

/// A default as a tree would have it, from the Rust that declares it.
fn as_written(default: &str) -> String {
    let number = ["u32", "u64", "i64", "usize"]
        .iter()
        .find_map(|suffix| default.strip_suffix(suffix));
    match (default, number) {
        ("true", _) => "True".to_owned(),
        ("false", _) => "False".to_owned(),
        (_, Some(number)) => number.replace('_', ""),
        _ => match default.split_once("::") {
            Some((_, call)) if call.ends_with(')') => call
                .trim_matches(|other: char| !other.is_ascii_digit())
                .to_owned(),
            Some((_, variant)) => variant.to_lowercase(),
            None => default.trim_matches('"').replace('|', "\\|"),
        },
    }
}

/// What a module ignores and refuses, once for each reason.
fn write_exceptions(page: &mut String, arguments: impl Iterator<Item = Declared>) -> Result<()> {
    let mut by_reason = IndexMap::<_, Vec<_>>::new();
    for argument in arguments.filter(is_exception) {
        let key = match argument.shape {
            Shape::Unsupported(reason) => ("Refused", reason),
            Shape::Ignored(reason) => ("Ignored", reason),
            _ => continue,
        };
        let (names, name) = (
            by_reason.entry(key).or_default(),
            format!("`{}`", argument.name),
        );
        if !names.contains(&name) {
            names.push(name);
        }
    }
    by_reason.sort_by(|(left, _), _, (right, _), _| left.cmp(right));
    page.extend((!by_reason.is_empty()).then_some('\n'));
    for ((fate, reason), names) in by_reason {
        writeln!(page, "- {fate}: {} ({reason}).", names.join(", "))?;
    }
    Ok(())
}

fn module_of(name: &str) -> &str {
    name.split_once('.').map_or(name, |(module, _)| module)
}

fn sentence(summary: &str) -> String {
    format!("{}.", summary.trim_end_matches('.').replace('|', "\\|"))
}
