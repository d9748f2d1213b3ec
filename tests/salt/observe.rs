//! Runs a case and reduces what happened to the part that both programs must agree on.

use anyhow::{Context, Result};
use serde_json::{Value, json};

use crate::case::Case;
use crate::program::{Output, Program};
use crate::scratch::Scratch;

pub struct Observation {
    pub steps: Vec<Value>,
    /// All that the program printed.
    pub printed: String,
}

pub fn run(case: &Case, program: &mut dyn Program) -> Result<Observation> {
    let scratch = Scratch::new(case)?;
    let mut observation = Observation {
        steps: Vec::new(),
        printed: String::new(),
    };
    let mut files = scratch.snapshot()?;
    for line in &case.run {
        let mut step = if let Some(script) = line.strip_prefix("$ ") {
            let output = scratch.shell(script)?;
            json!({"exit": output.exit, "text": scratch.abbreviate(&output.stdout)})
        } else {
            let words =
                shlex::split(&scratch.expand(line)).context("unbalanced quotes in `run`")?;
            let output = program.call(&scratch, words)?;
            observation.printed +=
                &scratch.abbreviate(&format!("{}{}", output.stdout, output.stderr));
            summarise(&scratch, &output)
        };
        let files_now = scratch.snapshot()?;
        if files_now != files {
            step["files"] = files_now.clone().into();
            files = files_now;
        }
        observation.steps.push(step);
    }
    Ok(observation)
}

/// The exit code with one of `states` (in the order in which they ran), `return`, `error` or `text`.
pub fn summarise(scratch: &Scratch, output: &Output) -> Value {
    let exit = output.exit;
    let stdout = scratch.abbreviate(&output.stdout);
    let printed: Option<Value> = serde_json::from_str(&stdout).ok();
    match printed.as_ref().and_then(|printed| printed.get("local")) {
        Some(Value::Object(results))
            if !results.is_empty() && results.keys().all(|tag| tag.contains("_|-")) =>
        {
            let mut results: Vec<_> = results.iter().collect();
            results.sort_by_key(|(_, result)| result["__run_num__"].as_u64());
            let states: Vec<_> = results
                .into_iter()
                .map(|(tag, result)| state(tag, result))
                .collect();
            json!({"exit": exit, "states": states})
        }
        Some(Value::Array(errors)) if exit != 0 && errors.iter().all(Value::is_string) => {
            let errors: Vec<_> = errors
                .iter()
                .filter_map(Value::as_str)
                .map(without_traceback)
                .collect();
            json!({"exit": exit, "error": errors.join("\n")})
        }
        Some(value) => json!({"exit": exit, "return": value}),
        None if exit != 0 => {
            let stderr = scratch.abbreviate(&output.stderr);
            json!({"exit": exit, "error": stderr.lines().rfind(|line| !line.trim().is_empty())})
        }
        None => json!({"exit": exit, "text": stdout}),
    }
}

fn state(tag: &str, result: &Value) -> Value {
    let comment = match result["comment"].as_str() {
        Some(text) => without_traceback(text).into(),
        None => result["comment"].clone(),
    };
    json!({"state": tag, "result": result["result"], "changes": result["changes"], "comment": comment})
}

/// A traceback names the paths of the machine that recorded it; its last line is the cause.
fn without_traceback(text: &str) -> String {
    match text.split_once("Traceback (most recent call last)") {
        Some((start, trace)) => format!(
            "{start}{}",
            trace.trim_end().lines().last().unwrap_or_default()
        ),
        None => text.to_owned(),
    }
}

/// Drops from a step what the case does not compare. Errors must coincide, but their wording is ours.
pub fn comparable(case: &Case, mut step: Value) -> Value {
    if let Some(error) = step.get_mut("error") {
        *error = true.into();
    }
    if !case.comments {
        let states = step
            .get_mut("states")
            .and_then(Value::as_array_mut)
            .into_iter()
            .flatten();
        for state in states.filter_map(Value::as_object_mut) {
            state.shift_remove("comment");
        }
    }
    drop_keys(&mut step, &case.ignore);
    step.sort_all_objects();
    step
}

fn drop_keys(value: &mut Value, keys: &[String]) {
    match value {
        Value::Object(map) => {
            map.retain(|key, _| !keys.contains(key));
            map.values_mut().for_each(|value| drop_keys(value, keys));
        }
        Value::Array(items) => items.iter_mut().for_each(|value| drop_keys(value, keys)),
        _ => {}
    }
}

pub fn difference(salt: &Value, ours: &Value) -> String {
    let (salt, ours) = (format!("{salt:#}\n"), format!("{ours:#}\n"));
    similar::TextDiff::from_lines(&salt, &ours)
        .unified_diff()
        .context_radius(5)
        .header("expected", "qubesctl")
        .to_string()
}
