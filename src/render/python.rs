//! The renderers `py`, `pydsl` and `pyobjects`, whose files are Python programs.

use anyhow::Result;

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
    let refusal = |line: Option<u32>, cause: String| -> anyhow::Error {
        SourceError::new(source.origin, text, ParseError { line, cause }).into()
    };
    // Any other text may be a target's, which must not run beside the roots.
    if source.path.is_empty() {
        let cause = format!("the renderer '{renderer}' runs only files of the roots");
        return Err(refusal(Some(1), cause));
    }
    let file = map! {
        "renderer" => renderer, "text" => text, "origin" => source.origin, "saltenv" => source.saltenv,
        "sls" => source.sls.unwrap_or_default(), "variables" => variables.clone(),
    };
    let run = |env: &dyn Environment| {
        let reply = env.run_python(file.clone());
        let reply = reply.map_err(|error| refusal(Some(1), format!("{error:#}")))?;
        let line = reply.get("line").and_then(Value::as_int);
        match reply.get("fault") {
            Some(cause) => Err(refusal(line.map(|it| it as u32), cause.to_string())),
            None => Ok(reply.get("data").cloned().unwrap_or_default()),
        }
    };
    match answers::with_twin(env, &run, &|data| {
        !harmless::reaches_no_further(data, &Value::Null)
    })? {
        (data, Some(twin)) if !harmless::reaches_no_further(&data, &twin) => Err(refusal(
            None,
            "an answer from the target would decide which files these states read, so the file is \
             refused. Only plain words, numbers and paths may do that"
                .to_owned(),
        )),
        (data, _) => Ok(data),
    }
}
