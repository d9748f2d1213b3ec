//! A renderer line such as `#!jinja|yaml|gpg`: each renderer takes what the last one made.

use anyhow::{Result, bail};

use super::stateconf::Stateconf;
use super::{Environment, LineMap, Rendered, SourceError, TemplateFile, answers, gpg, python};
use crate::data::yaml::KeyLines;
use crate::data::{Map, ParseError, Value, json, text, yaml};

#[derive(Clone, Copy, PartialEq)]
enum Renderer {
    Jinja,
    Yaml,
    Json,
    Gpg,
    Python(&'static str),
    Stateconf(Stateconf),
}

pub fn run(
    env: &dyn Environment,
    opts: &Map,
    source: &TemplateFile,
    variables: &Map,
    default_renderers: &str,
) -> Result<Rendered> {
    let text = SourceError::decode(source.origin, source.bytes)?;
    let text = text::unix_newlines(&text);
    if text.trim().is_empty() {
        return Ok(without_lines(Map::new().into()));
    }
    let renderers = parse_renderers(renderer_line(&text).unwrap_or(default_renderers))
        .map_err(|cause| SourceError::new(source.origin, &text, ParseError::at(1, cause)))?;
    run_each(env, opts, source, text.into_owned(), variables, &renderers)
}

fn without_lines(data: Value) -> Rendered {
    Rendered {
        data,
        keys: KeyLines::default(),
        lines: LineMap::default(),
    }
}

fn run_each(
    env: &dyn Environment,
    opts: &Map,
    source: &TemplateFile,
    text: String,
    variables: &Map,
    renderers: &[Renderer],
) -> Result<Rendered> {
    let mut rendered = without_lines(text.into());
    let sls = source.sls.unwrap_or_default();
    let mut holds_secrets = false;
    let makes_data = renderers.contains(&Renderer::Yaml) || renderers.contains(&Renderer::Json);
    let run_jinja = if makes_data {
        answers::render_vetted
    } else {
        answers::render_text_vetted
    };
    for &renderer in renderers {
        let explain =
            |text: &str, fault| explain(source, text, fault, &rendered.lines, holds_secrets);
        match (renderer, &rendered.data) {
            (Renderer::Gpg, _) => {
                env.admit_to_this_machine("the gpg renderer")?;
                gpg::decrypt(&mut rendered.data, opts)
                    .map_err(|error| error.context(source.origin.to_owned()))?;
                holds_secrets = true;
            }
            (Renderer::Jinja, Value::Str(text)) => {
                let (text, lines) = run_jinja(env, opts, source, text, variables)?;
                (rendered.data, rendered.lines) = (text.into(), lines);
            }
            (Renderer::Yaml, Value::Str(text)) => {
                let document = yaml::parse_document(text).map_err(|fault| explain(text, fault))?;
                rendered.keys = document.lines;
                rendered.data = if document.value.is_true() {
                    document.value
                } else {
                    Map::new().into()
                };
            }
            (Renderer::Json, Value::Str(text)) => {
                rendered.data = parse_json(text).map_err(|fault| explain(text, fault))?;
            }
            (Renderer::Python(name), Value::Str(text)) => {
                rendered.data = python::render(env, name, source, text, variables)?;
            }
            (Renderer::Stateconf(options), _) if options.takes_data => {
                options.rewrite(&mut rendered.data, sls)?;
            }
            (Renderer::Stateconf(options), Value::Str(text)) => {
                let parser = if options.is_json {
                    Renderer::Json
                } else {
                    Renderer::Yaml
                };
                rendered = options.render(env, sls, text, variables, &|env, text, variables| {
                    run_each(
                        env,
                        opts,
                        source,
                        text.into(),
                        variables,
                        &[Renderer::Jinja, parser],
                    )
                })?;
            }
            _ => bail!(
                "{}:1: only gpg and `stateconf -p` can follow a renderer that makes data",
                source.origin
            ),
        }
    }
    Ok(rendered)
}

/// What follows `#!` on the first line, unless that is a script's interpreter.
pub fn renderer_line(text: &str) -> Option<&str> {
    let line = text.lines().next()?.strip_prefix("#!")?;
    (!line.starts_with('/')).then_some(line.trim())
}

fn parse_renderers(line: &str) -> Result<Vec<Renderer>, String> {
    let line = match line {
        "yaml_jinja" => "jinja|yaml",
        "json_jinja" => "jinja|json",
        _ => line,
    };
    let parse = |name: &str| match name.trim() {
        "jinja" => Ok(Renderer::Jinja),
        "yaml" => Ok(Renderer::Yaml),
        "json" => Ok(Renderer::Json),
        "gpg" => Ok(Renderer::Gpg),
        "py" => Ok(Renderer::Python("py")),
        "pydsl" => Ok(Renderer::Python("pydsl")),
        "pyobjects" => Ok(Renderer::Python("pyobjects")),
        other => match other.split_once(' ').unwrap_or((other, "")) {
            ("stateconf", options) => Stateconf::parse(options).map(Renderer::Stateconf),
            _ => Err(format!(
                "the renderer '{other}' is not supported; jinja, yaml, json, gpg, stateconf, py, pydsl and pyobjects are"
            )),
        },
    };
    let renderers: Vec<_> = line.split('|').map(parse).collect::<Result<_, _>>()?;
    // Otherwise a target's answer could be pasted into code, or into text that nothing has vetted.
    let reads_the_file = |renderer: &Renderer| match renderer {
        Renderer::Stateconf(options) => !options.takes_data,
        other => matches!(other, Renderer::Python(_)),
    };
    let takes_data = |renderer: &Renderer| {
        matches!(
            renderer,
            Renderer::Gpg
                | Renderer::Stateconf(Stateconf {
                    takes_data: true,
                    ..
                })
        )
    };
    if renderers.iter().any(reads_the_file) && !renderers[1..].iter().all(takes_data) {
        return Err("Python and stateconf come first in a renderer line, and only gpg and `stateconf -p` can follow".into());
    }
    Ok(renderers)
}

fn parse_json(text: &str) -> Result<Value, ParseError> {
    // The newline stays, so that lines keep their numbers.
    let text = match text.strip_prefix("#!") {
        Some(rest) => rest.trim_start_matches(|character| character != '\n'),
        None => text,
    };
    if text.trim().is_empty() {
        Ok(Map::new().into())
    } else {
        json::parse(text)
    }
}

/// Names the line of the file, and shows the text that the parser saw.
fn explain(
    source: &TemplateFile,
    text: &str,
    fault: ParseError,
    lines: &LineMap,
    holds_secrets: bool,
) -> SourceError {
    let mut error = SourceError::new(source.origin, if holds_secrets { "" } else { text }, fault);
    error.line = error.line.map(|line| lines.source_line(line));
    if !lines.is_identity() && !error.excerpt.is_empty() {
        error
            .excerpt
            .insert_str(0, "in the text that Jinja made:\n");
    }
    error
}
