//! A renderer line such as `#!jinja|yaml|gpg`: each renderer takes what the last one made.

use anyhow::{Result, bail};

use super::{Environment, LineMap, Rendered, SourceError, TemplateFile, answers, gpg, jinja};
use crate::data::yaml::KeyLines;
use crate::data::{Map, ParseError, Value, json, text, yaml};

#[derive(Clone, Copy, PartialEq)]
enum Renderer {
    Jinja,
    Yaml,
    Json,
    Gpg,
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
    let mut rendered = Rendered {
        data: Map::new().into(),
        keys: KeyLines::default(),
        lines: LineMap::default(),
    };
    if text.trim().is_empty() {
        return Ok(rendered);
    }
    let renderers = parse_renderers(renderer_line(&text).unwrap_or(default_renderers))
        .map_err(|cause| SourceError::new(source.origin, &text, ParseError::at(1, cause)))?;

    rendered.data = text.into_owned().into();
    let mut holds_secrets = false;
    let makes_data = renderers.contains(&Renderer::Yaml) || renderers.contains(&Renderer::Json);
    let run_jinja = if makes_data {
        answers::render_vetted
    } else {
        jinja::render
    };
    for renderer in renderers {
        let explain =
            |text: &str, fault| explain(source, text, fault, &rendered.lines, holds_secrets);
        match (renderer, &rendered.data) {
            (Renderer::Gpg, _) => {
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
            _ => bail!(
                "{}:1: only gpg can follow a renderer that makes data",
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
        other => Err(format!(
            "the renderer '{other}' is not supported; jinja, yaml, json and gpg are"
        )),
    };
    line.split('|').map(parse).collect()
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
