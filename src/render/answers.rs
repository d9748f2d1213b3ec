//! Keeps a target's answers from becoming states of its choosing.
//!
//! Jinja pastes an answer into text that is then parsed as YAML, where a line break could begin
//! a state that fetches another qube's file. So the text is parsed a second time with harmless
//! answers in the same places, and the two must agree.

use std::collections::HashSet;

use anyhow::{Result, bail};

use super::{Environment, LineMap, SourceError, TemplateFile, hearing, jinja};
use crate::data::{Map, ParseError, Value, harmless, json, yaml};

type AnsweredRendering = (String, LineMap);

/// Runs Jinja on text that is to be parsed as data.
pub fn render_vetted(
    env: &dyn Environment,
    opts: &Map,
    source: &TemplateFile,
    template: &str,
    variables: &Map,
) -> Result<AnsweredRendering> {
    let is_in_doubt =
        |it: &AnsweredRendering| printed(it).any(|piece| harmless::text(piece) != piece);
    let (real, twin) = render_twice(env, opts, source, template, variables, is_in_doubt)?;
    let Some(twin) = twin else {
        return Ok(real);
    };
    // A template that parses an answer may fail on a harmless one, or take another branch.
    let twin = twin.ok();
    let (harmless_text, first_change) = made_harmless(&real, twin.as_ref());
    let (Some(offset), Some(untrusted)) = (first_change, parse(&real.0)) else {
        return Ok(real);
    };
    let mut harmless_texts = twin.iter().map(|(text, _)| text).chain([&harmless_text]);
    if harmless_texts
        .any(|text| parse(text).is_some_and(|data| harmless::agrees(&untrusted, &data)))
    {
        return Ok(real);
    }
    let rendered_line = real.0[..offset].matches('\n').count() as u32 + 1;
    let cause = "an answer from the target would add to these states or name a file of its \
        choosing, so the file is refused. If the answer is meant as text, write `{{ answer | json }}`; \
        it cannot hold a salt:// URL, a slot or Jinja";
    let fault = ParseError::at(real.1.source_line(rendered_line), cause);
    Err(SourceError::new(source.origin, template, fault).into())
}

/// Runs Jinja on text that stays text. Only the data that it loads on the way needs vetting.
pub fn render_text_vetted(
    env: &dyn Environment,
    opts: &Map,
    source: &TemplateFile,
    template: &str,
    variables: &Map,
) -> Result<AnsweredRendering> {
    Ok(render_twice(env, opts, source, template, variables, |_| false)?.0)
}

/// The rendering and, if that is in doubt and a target has answered with syntax, its harmless twin.
fn render_twice(
    env: &dyn Environment,
    opts: &Map,
    source: &TemplateFile,
    template: &str,
    variables: &Map,
    is_in_doubt: fn(&AnsweredRendering) -> bool,
) -> Result<(AnsweredRendering, Option<Result<AnsweredRendering>>)> {
    let render = |env: &dyn Environment| jinja::render(env, opts, source, template, variables);
    let mut renderings = Vec::new();
    env.with_and_without_answers(&mut |env| {
        let (rendering, heard) = hearing::of(!renderings.is_empty(), || render(env));
        let needs_twin = rendering
            .as_ref()
            .is_ok_and(|it| heard.has_loads_in_doubt() || is_in_doubt(it));
        renderings.push((rendering, heard));
        needs_twin
    });
    let mut renderings = renderings.into_iter();
    let Some((real, heard)) = renderings.next() else {
        return Ok((hearing::unheard(|| render(env))?, None));
    };
    let ((text, lines), origin) = (real?, source.origin);
    let pieces = lines
        .printed()
        .iter()
        .map(|at| (&text[..at.start], &text[at.clone()]));
    if let Some(name) = heard.shared_name_in_path(template, pieces) {
        bail!(
            "{origin}: a file is chosen by the host name '{name}', which every Whonix qube has, so \
             they would all get it; build the path from `grains.id`"
        );
    }
    let (twin, heard_by_twin) = renderings.next().unzip();
    if heard_by_twin.is_some_and(|twin| heard.has_steered_data(&twin)) {
        bail!(
            "{origin}: an answer from the target would add to the data that this template loads, so \
             it is refused. If the answer is meant as text, write `{{{{ answer | json }}}}`"
        );
    }
    Ok(((text, lines), twin))
}

/// Makes data and, if that is in doubt and a target has answered with syntax, makes it again from
/// harmless answers. A twin that fails is `Null`.
pub fn with_twin(
    env: &dyn Environment,
    make: &dyn Fn(&dyn Environment) -> Result<Value>,
    is_in_doubt: &dyn Fn(&Value) -> bool,
) -> Result<(Value, Option<Value>)> {
    let mut made = Vec::new();
    env.with_and_without_answers(&mut |env| {
        made.push(make(env));
        made[0].as_ref().is_ok_and(is_in_doubt)
    });
    let mut made = made.into_iter();
    let real = made.next().unwrap_or_else(|| make(env))?;
    Ok((real, made.next().map(Result::unwrap_or_default)))
}

/// What expressions printed, as opposed to the template's own text.
fn printed((text, lines): &AnsweredRendering) -> impl Iterator<Item = &str> {
    lines.printed().iter().map(|range| &text[range.clone()])
}

/// What the twin printed too is the author's, as a macro's states are. Also returns where the
/// first change is.
fn made_harmless(
    real: &AnsweredRendering,
    twin: Option<&AnsweredRendering>,
) -> (String, Option<usize>) {
    let authored: HashSet<_> = twin.into_iter().flat_map(printed).collect();
    let (text, lines) = real;
    let (mut harmless_text, mut done, mut first_change) = (String::new(), 0, None);
    for range in lines.printed() {
        let piece = &text[range.clone()];
        let replacement = harmless::text(piece);
        if replacement != piece && !authored.contains(piece) {
            first_change.get_or_insert(range.start);
            harmless_text.extend([&text[done..range.start], &replacement]);
            done = range.end;
        }
    }
    harmless_text += &text[done..];
    (harmless_text, first_change)
}

/// Text that is neither is no states, and its own parser will say so.
fn parse(text: &str) -> Option<Value> {
    let without_renderer_line = match text.strip_prefix("#!") {
        Some(rest) => rest.trim_start_matches(|character| character != '\n'),
        None => text,
    };
    yaml::parse(text)
        .or_else(|_| json::parse(without_renderer_line))
        .ok()
}
