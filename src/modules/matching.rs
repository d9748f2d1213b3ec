//! `match.*`: the matchers of top files, for templates.

use anyhow::{Context, Result};

use super::lookup;
use crate::data::Value;
use crate::engine::{Function, Params};
use crate::render::Environment;
use crate::tree::matchers::{self, Rule};

const BY_NAME: &str = "tgt, minion_id=";
const BY_PATH: &str = "tgt, delimiter=";

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    Function::anywhere("match.compound", BY_NAME, "Whether a compound target matches.", |machine, params| by("compound", machine, params)),
    Function::anywhere("match.glob", BY_NAME, "Whether a glob matches the name.", |machine, params| by("glob", machine, params)),
    Function::anywhere("match.list", BY_NAME, "Whether a list has the name.", |machine, params| by("list", machine, params)),
    Function::anywhere("match.pcre", BY_NAME, "Whether a regular expression matches the name.", |machine, params| by("pcre", machine, params)),
    Function::anywhere("match.grain", BY_PATH, "Whether `KEY:GLOB` matches the grains.", |machine, params| by("grain", machine, params)),
    Function::anywhere("match.grain_pcre", BY_PATH, "Whether `KEY:REGEX` matches the grains.", |machine, params| by("grain_pcre", machine, params)),
    Function::anywhere("match.pillar", BY_PATH, "Whether `KEY:GLOB` matches the pillar.", |machine, params| by("pillar", machine, params)),
    Function::anywhere("match.pillar_pcre", BY_PATH, "Whether `KEY:REGEX` matches the pillar.", |machine, params| by("pillar_pcre", machine, params)),
    Function::anywhere("match.ipcidr", "tgt", "Whether the machine has an address in a network.", |machine, params| by("ipcidr", machine, params)),
    Function::anywhere("match.filter_by", "lookup, tgt_type=, minion_id=, merge=, merge_lists=, default=", "The value of the first target that matches.", filter_by),
    Function::anywhere("match.search_by", "lookup, tgt_type=, minion_id=", "The keys under which some target matches.", search_by),
    Function::anywhere("match.ifelse", "*pairs, tgt_type=, minion_id=, merge=, merge_lists=", "The value after the first target that matches, or else the last.", ifelse),
];

fn is_match(
    matcher: &str,
    target: &Value,
    machine: &dyn Environment,
    params: &Params,
) -> Result<bool> {
    let rule = match (matcher, target) {
        ("list", Value::List(names)) => Rule::Names(names.iter().map(Value::to_string).collect()),
        ("compound", Value::Str(target)) => {
            Rule::parse(matcher, target, &matchers::nodegroups(&machine.opts()))?
        }
        (_, Value::Str(target)) => Rule::simple(matcher, target, &lookup::delimiter(params)?)?,
        _ => return Ok(false),
    };
    let id = params.text("minion_id")?;
    rule.matches_as(id.as_deref().unwrap_or(machine.id()), machine)
}

fn by(matcher: &str, machine: &dyn Environment, params: &Params) -> Result<Value> {
    Ok(is_match(matcher, params.required("tgt")?, machine, params)?.into())
}

fn is_match_by_type(target: &Value, machine: &dyn Environment, params: &Params) -> Result<bool> {
    let matcher = params.text("tgt_type")?.unwrap_or("compound".to_owned());
    // Salt's function for `list` is called `list_`, and that is the name it wants here.
    is_match(matcher.trim_end_matches('_'), target, machine, params)
}

fn filter_by(machine: &dyn Environment, params: &Params) -> Result<Value> {
    let choices = params.map("lookup")?.context("'lookup' is required")?;
    for (target, choice) in choices {
        if is_match_by_type(target, machine, params)? {
            return lookup::with_merge_argument(choice.clone(), params);
        }
    }
    let default = params.get("default").cloned().unwrap_or("default".into());
    Ok(choices.lookup(&default).into())
}

fn search_by(machine: &dyn Environment, params: &Params) -> Result<Value> {
    let mut found = Vec::new();
    for (key, targets) in params.map("lookup")?.context("'lookup' is required")? {
        let targets = targets.as_list();
        for target in targets.with_context(|| format!("'{key}' must have a list of targets"))? {
            if is_match_by_type(target, machine, params)? {
                found.push(key);
            }
        }
    }
    Ok(Some(found).filter(|found| !found.is_empty()).into())
}

fn ifelse(machine: &dyn Environment, params: &Params) -> Result<Value> {
    let (pairs, otherwise) = params.rest.as_chunks();
    let otherwise = otherwise.first();
    let otherwise =
        otherwise.context("The ifelse function must have an odd number of arguments!")?;
    for [target, choice] in pairs {
        if *target == Value::Bool(true) || is_match_by_type(target, machine, params)? {
            return lookup::with_merge_argument(choice.clone(), params);
        }
    }
    Ok(otherwise.clone())
}
