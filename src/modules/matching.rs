//! `match.*`: the matchers of top files, for templates.

use anyhow::{Context, Result};

use super::lookup;
use crate::data::arguments::Rest;
use crate::data::{Map, Value};
use crate::engine::Function;
use crate::render::Environment;
use crate::tree::matchers::{self, TargetRule};
use crate::{arguments, function};

macro_rules! by_name {
    ($matcher:literal, $summary:literal) => {
        function!(Anywhere, concat!("match.", $matcher), $summary, (tgt: Value, minion_id: Option<String>), |machine| {
            let matcher = ChosenMatcher { tgt_type: $matcher.to_owned(), minion_id };
            Ok(matcher.matches(&tgt, machine)?.into())
        })
    };
}

macro_rules! by_path {
    ($matcher:literal, $summary:literal) => {
        function!(Anywhere, concat!("match.", $matcher), $summary, (tgt: Value, delimiter: String = ":"), |machine| {
            by_path($matcher, &tgt, &delimiter, machine)
        })
    };
}

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    by_name!("compound", "Whether a compound target matches."),
    by_name!("glob", "Whether a glob matches the name."),
    by_name!("list", "Whether a list has the name."),
    by_name!("pcre", "Whether a regular expression matches the name."),
    by_path!("grain", "Whether `KEY:GLOB` matches the grains."),
    by_path!("grain_pcre", "Whether `KEY:REGEX` matches the grains."),
    by_path!("pillar", "Whether `KEY:GLOB` matches the pillar."),
    by_path!("pillar_pcre", "Whether `KEY:REGEX` matches the pillar."),
    function!(Anywhere, "match.ipcidr", "Whether the machine has an address in a network.", (tgt: Value), |machine| by_path("ipcidr", &tgt, ":", machine)),
    function!(Anywhere, "match.filter_by", "The value of the first target that matches.",
        (lookup: Map, matcher: ChosenMatcher, merge: Option<Value>, merge_lists: bool = false, default: Option<Value>), |machine| {
        match matcher.first_match(&lookup, machine)? {
            Some(choice) => lookup::overlay(choice.clone(), merge.as_ref(), merge_lists),
            None => Ok(lookup.lookup(&default.unwrap_or("default".into())).into()),
        }
    }),
    function!(Anywhere, "match.search_by", "The keys under which some target matches.", (lookup: Map, matcher: ChosenMatcher), |machine| {
        search_by(&lookup, &matcher, machine)
    }),
    function!(Anywhere, "match.ifelse", "The value after the first target that matches, or else the last.",
        (pairs: Rest, matcher: ChosenMatcher, merge: Option<Value>, merge_lists: bool = false), |machine| {
        let (pairs, otherwise) = pairs.0.as_chunks();
        let otherwise = otherwise.first().context("The ifelse function must have an odd number of arguments!")?;
        for [target, choice] in pairs {
            if *target == Value::Bool(true) || matcher.matches(target, machine)? {
                return lookup::overlay(choice.clone(), merge.as_ref(), merge_lists);
            }
        }
        Ok(otherwise.clone())
    }),
];

arguments! {
    struct ChosenMatcher {
        tgt_type: String = "compound",
        minion_id: Option<String>,
    }
}

impl ChosenMatcher {
    fn matches(&self, target: &Value, machine: &dyn Environment) -> Result<bool> {
        // Salt's function for `list` is called `list_`, and that is the name it wants here.
        let matcher = self.tgt_type.trim_end_matches('_');
        let rule = match (matcher, target) {
            ("list", Value::List(names)) => {
                TargetRule::Names(names.iter().map(Value::to_string).collect())
            }
            ("compound", Value::Str(target)) => {
                TargetRule::parse(matcher, target, &matchers::nodegroups(&machine.opts()))?
            }
            (_, Value::Str(target)) => TargetRule::simple(matcher, target, ":")?,
            _ => return Ok(false),
        };
        rule.matches_as(self.minion_id.as_deref().unwrap_or(machine.id()), machine)
    }

    fn first_match<'a>(
        &self,
        choices: &'a Map,
        machine: &dyn Environment,
    ) -> Result<Option<&'a Value>> {
        for (target, choice) in choices {
            if self.matches(target, machine)? {
                return Ok(Some(choice));
            }
        }
        Ok(None)
    }
}

fn by_path(
    matcher: &str,
    target: &Value,
    delimiter: &str,
    machine: &dyn Environment,
) -> Result<Value> {
    let Some(target) = target.as_str() else {
        return Ok(false.into());
    };
    Ok(TargetRule::simple(matcher, target, delimiter)?
        .matches(machine)?
        .into())
}

fn search_by(lookup: &Map, matcher: &ChosenMatcher, machine: &dyn Environment) -> Result<Value> {
    let mut found = Vec::new();
    for (key, targets) in lookup {
        let targets = targets.as_list();
        for target in targets.with_context(|| format!("'{key}' must have a list of targets"))? {
            if matcher.matches(target, machine)? {
                found.push(key);
            }
        }
    }
    Ok(Some(found).filter(|found| !found.is_empty()).into())
}
