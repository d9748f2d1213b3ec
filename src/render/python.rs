//! The renderers `py`, `pydsl` and `pyobjects`, whose files are Python programs.

use anyhow::{Result, bail};

use super::{Environment, SourceError, TemplateFile, answers};
use crate::data::{Map, ParseError, Value, harmless};
use crate::map;

pub fn render(
    env: &dyn Environment,
    renderer: &str,
    source: &TemplateFile,
    text: &str,
    variables: &Map,
) -> Result<Value> {
    let make = |env: &dyn Environment| run(env, renderer, source, text, variables);
    let reads_the_roots = |data: &Value| !harmless::reaches_no_further(data, &Value::Null);
    match answers::with_twin(env, &make, &reads_the_roots)? {
        (data, Some(twin)) if !harmless::reaches_no_further(&data, &twin) => bail!(
            "{}: an answer from the target would decide which files these states read, so the \
             file is refused. Only plain words, numbers and paths may do that",
            source.origin
        ),
        (data, _) => Ok(data),
    }
}

/// As for `template: py`.
pub fn render_python_text(
    env: &dyn Environment,
    source: &TemplateFile,
    variables: &Map,
) -> Result<String> {
    let text = SourceError::decode(source.origin, source.bytes)?;
    match run(env, "py", source, &text, variables)? {
        Value::Str(text) => Ok(text),
        other => bail!(
            "{}: run() must return text, not {}",
            source.origin,
            other.type_name()
        ),
    }
}

fn run(
    env: &dyn Environment,
    renderer: &str,
    source: &TemplateFile,
    text: &str,
    variables: &Map,
) -> Result<Value> {
    let refusal = |line, cause| SourceError::new(source.origin, text, ParseError { line, cause });
    // Any other text may be a target's, which must not run beside the roots.
    if source.path.is_empty() {
        bail!(refusal(
            Some(1),
            format!("the renderer '{renderer}' runs only files of the roots")
        ));
    }
    let reply = env.run_python(map! {
        "renderer" => renderer, "text" => text, "origin" => source.origin, "saltenv" => source.saltenv,
        "sls" => source.sls.unwrap_or_default(), "variables" => variables.clone(),
    });
    let reply = reply.map_err(|error| refusal(Some(1), format!("{error:#}")))?;
    let line = reply.get("line").and_then(Value::as_int);
    match reply.get("fault") {
        Some(cause) => bail!(refusal(line.map(|it| it as u32), cause.to_string())),
        None => Ok(reply.get("data").cloned().unwrap_or_default()),
    }
}
