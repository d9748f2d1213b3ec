//! Carries errors through minijinja, and turns what comes out into a file, a line and a cause.

use std::error::Error as _;

use minijinja::{Error, ErrorKind};

use super::engine;
use crate::data::ParseError;
use crate::data::limits::{MAX_TEMPLATE_RECURSION, MAX_TEMPLATE_STEPS};
use crate::render::SourceError;

/// How many of the imports and macro calls that led to an error are listed.
const LONGEST_TRAIL: usize = 6;

/// For returning to minijinja, which adds the line that it is running.
pub fn to_engine(error: anyhow::Error) -> Error {
    let passing = || Error::from(ErrorKind::BadInclude);
    match error.downcast::<Error>() {
        Ok(inner) if inner.line().is_some() => passing().with_source(inner),
        Ok(inner) => inner,
        Err(error) => match error.downcast::<SourceError>() {
            Ok(inner) => passing().with_source(inner),
            Err(error) => Error::new(ErrorKind::InvalidOperation, format!("{error:#}")),
        },
    }
}

pub fn explain(error: &Error, origin: &str) -> SourceError {
    let chain: Vec<&Error> =
        std::iter::successors(Some(error), |&error| error.source()?.downcast_ref()).collect();
    let innermost = chain.last().copied().unwrap_or(error);
    let mut places: Vec<_> = chain
        .iter()
        .rev()
        .filter_map(|error| Some((engine::original(error.name()?)?, error.line()?)))
        .collect();
    places.dedup();
    let mut places = places.into_iter();

    let mut explained = match innermost
        .source()
        .and_then(|source| source.downcast_ref::<SourceError>())
    {
        Some(in_other_file) => in_other_file.clone(),
        None => match places.next() {
            Some((file, line)) => SourceError::new(
                &file.origin,
                &file.text,
                ParseError::at(line, cause(innermost)),
            ),
            None => SourceError::new(
                origin,
                "",
                ParseError {
                    line: None,
                    cause: cause(innermost),
                },
            ),
        },
    };
    for (file, line) in places.take(LONGEST_TRAIL) {
        explained.excerpt += &format!("\nreached from {}:{line}", file.origin);
    }
    explained.excerpt = explained.excerpt.trim_start_matches('\n').to_owned();
    explained
}

pub fn cause(error: &Error) -> String {
    match (error.kind(), error.detail()) {
        (ErrorKind::OutOfFuel, _) => {
            format!("the template runs for more than the limit of {MAX_TEMPLATE_STEPS} steps")
        }
        (_, Some("recursion limit exceeded")) => {
            format!(
                "macros, imports and includes call each other deeper than the limit of {MAX_TEMPLATE_RECURSION} frames"
            )
        }
        (_, Some("template exceeds maximum recursion limits")) => {
            "tags or brackets nest deeper than the parser's recursion limit of 150".to_owned()
        }
        (ErrorKind::SyntaxError, Some(detail)) => format!("Jinja syntax error: {detail}"),
        (_, Some(detail)) => detail.to_owned(),
        (kind, None) => format!("Jinja error: {kind}"),
    }
}
