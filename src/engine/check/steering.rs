//! Where an author lets a qube choose among the files that it is sent.

use std::collections::HashSet;
use std::sync::LazyLock;

use fancy_regex::Regex;

use crate::engine::{Catalog, Fault, FunctionBody, Place, SlsFile};
use crate::tree::grains::NAMING;

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the patterns below are valid")
}

/// `grains.os`, `grains['os']`, `grains.get('os')` and `salt['grains.get']('os')`.
static GRAIN: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"\bgrains(?:\.(?:get|fetch)(?:['"]\])?\(\s*['"]|\[\s*['"]|\.(?!filter_by\b))([\w-]+)"#,
    )
});
static CALL: LazyLock<Regex> = LazyLock::new(|| pattern(r#"\bsalt(?:\[\s*['"]|\.)(\w+\.\w+)"#));
static NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(?<![\w.'"])([A-Za-z_]\w*)"#));
static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"\{%[-+]?\s*(?:set\s+([\w, ]+?)\s*=|for\s+([\w, ]+?)\s+in\b)(.*?)%\}")
});
/// A URL with an expression in it.
static PATH: LazyLock<Regex> = LazyLock::new(|| pattern(r#"salt://(?:\{\{.*?\}\}|[^\s'",\]}])*"#));
static EXPRESSION: LazyLock<Regex> = LazyLock::new(|| pattern(r"\{\{(.*?)\}\}"));

fn captured<'t>(pattern: &'t Regex, text: &'t str) -> impl Iterator<Item = &'t str> {
    let all = pattern.captures_iter(text).flatten();
    all.filter_map(|found| Some(found.get(1)?.as_str()))
}

/// Goes by the text of one file: an answer is followed through `set` and `for`, but not imports.
pub fn steered_paths(file: &std::rc::Rc<SlsFile>, catalog: &Catalog) -> Vec<Fault> {
    let mut variables = HashSet::new();
    let mut faults = Vec::new();
    let lines = || file.source.lines_from(1);
    if !lines().any(|(_, line)| line.contains("salt://") && line.contains("{{")) {
        return faults;
    }
    for (number, line) in lines().filter(|(_, line)| line.contains('{')) {
        for found in ASSIGNMENT.captures_iter(&*line).flatten() {
            let text = |group| found.get(group).map_or("", |part| part.as_str());
            if answer_in(text(3), &variables, catalog).is_some() {
                let names = text(1).split(',').chain(text(2).split(','));
                variables.extend(names.map(|name| name.trim().to_owned()));
            }
        }
        let paths = PATH.find_iter(&*line).flatten();
        let mut expressions = paths.flat_map(|path| captured(&EXPRESSION, path.as_str()));
        let answer = expressions.find_map(|expression| answer_in(expression, &variables, catalog));
        faults.extend(answer.map(|answer| {
            let place = Place {
                sls: file.clone(),
                line: Some(number),
            };
            place.fault(format!(
                "The qube decides {answer}, and so which file this path names; use grains.id or pillar, or choose with 'if'"
            ))
        }));
    }
    faults
}

fn answer_in(expression: &str, variables: &HashSet<String>, catalog: &Catalog) -> Option<String> {
    let asks_the_qube = |name: &&str| {
        let body = catalog.function(name).map(|function| function.body);
        body.is_none_or(|body| matches!(body, FunctionBody::Host(_) | FunctionBody::Changing(_)))
    };
    let grain = captured(&GRAIN, expression).find(|name| !NAMING.contains(name));
    let call = || captured(&CALL, expression).find(asks_the_qube);
    let variable = || captured(&NAME, expression).find(|name| variables.contains(*name));
    (grain.map(|name| format!("the grain '{name}'")))
        .or_else(|| call().map(|name| format!("what {name} returns")))
        .or_else(|| variable().map(|name| format!("the value of '{name}'")))
}
