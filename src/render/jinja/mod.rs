//! Salt's Jinja dialect.
//!
//! minijinja parses and runs templates, but its values are not Python's. So each template is first
//! rewritten (`rewrite`) into one in which every operator, filter and call is a `hooks` filter,
//! and those follow Python's rules (`python`).

mod builtin;
mod context;
mod engine;
mod explain;
mod fact_edits;
mod facts;
mod filters;
mod frozen;
mod globals;
mod hooks;
mod imports;
mod jmespath;
mod macros;
mod options;
mod python;
pub(super) mod remembered;
mod rewrite;
mod run;
mod salt;
mod tests;

use anyhow::Result;
use minijinja::OutputSpanKind;

use super::{Environment, LineMap, TemplateFile};
use crate::data::{Map, contain_panic};
pub use fact_edits::FactEdits;
use options::JinjaOptions;
pub use rewrite::check_syntax;
use run::Rendering;

/// Finds the faults of syntax that [`render`] would.
pub fn parse(opts: &Map, source: &TemplateFile, template: &str) -> Result<()> {
    let (options, header) = JinjaOptions::read(opts, source, template)?;
    engine::register(source.origin, template, header, &options)?;
    Ok(())
}

/// Renders `template`, which is the text of `source` with plain newlines.
pub fn render(
    env: &dyn Environment,
    opts: &Map,
    source: &TemplateFile,
    template: &str,
    variables: &Map,
) -> Result<(String, LineMap)> {
    let (options, header) = JinjaOptions::read(opts, source, template)?;
    if header.is_none() && !options.finds_syntax_in(template) {
        return Ok((template.to_owned(), LineMap::default()));
    }
    let name = engine::register(source.origin, template, header, &options)?;
    let run = Rendering::new(env, source, variables, options);
    let outcome = run.enter(|| {
        contain_panic(|| {
            engine::shared()
                .get_template(&name)?
                .render_with_spans(context::root())
                .inspect(|_| fact_edits::collect())
        })
    })?;
    let (mut text, spans) = match outcome {
        Some(Ok(rendering)) => rendering,
        Some(Err(error)) => return Err(explain::explain(&error, source.origin).into()),
        None => anyhow::bail!(
            "{}: the template engine cannot run this template",
            source.origin
        ),
    };

    let mut lines = LineMap::default();
    let mut line = 1;
    for span in spans {
        // What an included file printed is put down to the last line seen of this one.
        let is_ours = span.name() == name;
        if is_ours {
            line = span.line() as u32;
        }
        let piece = text.get(span.output_range()).unwrap_or_default();
        lines.push(piece, line, is_ours && span.kind() == OutputSpanKind::Raw);
        if span.kind() != OutputSpanKind::Raw && !piece.is_empty() {
            lines.push_printed(span.output_range());
        }
    }
    // Jinja drops a template's last newline, and Salt puts it back.
    if template.ends_with('\n') {
        text.push('\n');
    }
    Ok((text, lines))
}
