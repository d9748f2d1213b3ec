//! Matching `key:subkey:pattern` against grains or pillar: Salt's `subdict_match`.

use std::cell::Cell;

use anyhow::{Result, ensure};

use crate::data::path::traverse;
use crate::data::regex::Regex;
use crate::data::{Map, Value};
use crate::system::glob;

/// Each `*:` multiplies the ways of splitting an expression.
const MAX_STEPS: usize = 1_000_000;
const MAX_KEYS: usize = 64;

/// Case never counts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PatternKind {
    Glob,
    Regex,
    Exact,
}

pub fn matches(data: &Map, expression: &str, delimiter: &str, by: PatternKind) -> Result<bool> {
    let keys = expression.matches(delimiter).count();
    ensure!(
        keys.max(expression.matches(':').count()) <= MAX_KEYS,
        "the target has more than the limit of {MAX_KEYS} keys"
    );
    let search = NestedSearch {
        comparison: by,
        steps: Cell::new(0),
    };
    let is_found = search.below_some_key(data, expression, delimiter);
    ensure!(
        search.steps.get() <= MAX_STEPS,
        "'{expression}' takes more than the limit of {MAX_STEPS} steps to match"
    );
    Ok(is_found)
}

struct NestedSearch {
    comparison: PatternKind,
    steps: Cell<usize>,
}

impl NestedSearch {
    fn may_go_on(&self) -> bool {
        self.steps.set(self.steps.get() + 1);
        self.steps.get() <= MAX_STEPS
    }

    /// The pattern may itself hold the delimiter, so every split is tried.
    fn below_some_key(&self, data: &Map, expression: &str, delimiter: &str) -> bool {
        expression.match_indices(delimiter).any(|(at, _)| {
            let (key, pattern) = (&expression[..at], &expression[at + delimiter.len()..]);
            match key {
                // With another delimiter Salt would recurse without end.
                "*" => expression.starts_with("*:") && self.in_mapping(data, expression),
                _ => traverse(data, key, delimiter).is_some_and(|found| self.at(found, pattern)),
            }
        })
    }

    fn at(&self, found: &Value, pattern: &str) -> bool {
        match found {
            Value::Map(map) => !map.is_empty() && self.in_mapping(map, pattern),
            Value::List(items) => items.iter().any(|item| {
                let is_inside = |map| self.in_mapping(map, pattern);
                item.as_map().is_some_and(is_inside) || self.compare(item, pattern)
            }),
            scalar => self.compare(scalar, pattern),
        }
    }

    fn in_mapping(&self, map: &Map, pattern: &str) -> bool {
        let under_any_key = pattern.strip_prefix("*:");
        let pattern = under_any_key.unwrap_or(pattern);
        let holds = |value: &Value| match value {
            Value::Map(inner) => self.in_mapping(inner, pattern),
            Value::List(items) => items.iter().any(|item| self.compare(item, pattern)),
            scalar => self.compare(scalar, pattern),
        };
        self.may_go_on()
            && (pattern == "*"
                || map.contains(pattern)
                || map.keys().any(|key| self.compare(key, pattern))
                || self.below_some_key(map, pattern, ":")
                || (under_any_key.is_some() && map.values().any(holds)))
    }

    fn compare(&self, value: &Value, pattern: &str) -> bool {
        if !self.may_go_on() {
            return false;
        }
        let (text, pattern) = (value.to_string().to_lowercase(), pattern.to_lowercase());
        match self.comparison {
            PatternKind::Glob => glob::matches(&pattern, &text),
            PatternKind::Exact => text == pattern,
            // One way of splitting may cut a sound expression in two, so this is no error.
            PatternKind::Regex => Regex::new(&pattern)
                .and_then(|regex| regex.matches_start(&text))
                .unwrap_or(false),
        }
    }
}
