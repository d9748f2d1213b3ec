//! Rewrites a Salt template into one that minijinja runs with the same meaning, line for line.
//!
//! First `tags` edits what minijinja's parser would not accept. Then the parsed template is printed
//! again by `statements`, `loops` and `expressions`, in terms of the filters in `hooks`.

mod expressions;
mod loops;
mod printer;
mod statements;
mod tags;

use std::ops::Range;

use minijinja::machinery;

use super::options::JinjaOptions;
use super::{engine, explain};
use crate::data::{ParseError, contain_panic};
use printer::TemplatePrinter;

pub fn rewrite(template: &str, options: &JinjaOptions) -> Result<String, ParseError> {
    options.refuse_line_comments(template)?;
    let rewritten = contain_panic(|| {
        let syntax = options.syntax().map_err(|error| syntax_error(&error))?;
        let edited = tags::edit(template, syntax.clone())?;
        let tree =
            machinery::parse(&edited.text, "", syntax).map_err(|error| syntax_error(&error))?;
        let mut printer = TemplatePrinter::new(edited.notes, edited.names);
        printer.statement(&tree)?;
        Ok(printer.out)
    });
    rewritten.unwrap_or_else(|| {
        Err(ParseError::at(
            1,
            "the template parser cannot read this file",
        ))
    })
}

/// Leaves out one of the first lines. Those below it keep their numbers.
pub fn rewrite_without_line(
    template: &str,
    line: Range<usize>,
    options: &JinjaOptions,
) -> Result<String, ParseError> {
    let rest = [&template[..line.start], &template[line.end..]].concat();
    let rewritten = rewrite(&rest, options).map_err(|fault| ParseError {
        line: fault.line.map(|line| line + 1),
        ..fault
    })?;
    Ok(format!("{{#\n#}}{rewritten}"))
}

/// Rewrites `template` without running it; for fuzzing. Panics if the rewriter accepts a template
/// and makes of it one that does not parse.
pub fn check_syntax(template: &str) -> Result<(), ParseError> {
    let rewritten = rewrite(template, &JinjaOptions::default())?;
    if let Err(error) = machinery::parse(&rewritten, "", engine::rewritten_syntax()) {
        let is_past_limit = explain::cause(&error).contains("recursion limit");
        assert!(is_past_limit, "{template:?} became {rewritten:?}: {error}");
    }
    Ok(())
}

fn syntax_error(error: &minijinja::Error) -> ParseError {
    ParseError::at(error.line().unwrap_or(1), explain::cause(error))
}
