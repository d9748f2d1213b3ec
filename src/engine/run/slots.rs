//! Slots: `__slot__:salt:module.function(args).key ~ text`, filled just before the state runs.

use anyhow::{Context, Result, bail};

use crate::data::{Args, Value, harmless, path};
use crate::engine::Session;
use crate::render::Environment;

const PREFIX: &str = "__slot__:salt:";

/// Fills an argument, its items, or the values of the mappings among them. Salt looks no deeper.
pub fn fill(session: &Session, argument: &mut Value) -> Result<()> {
    let fill_item = |item: &mut Value| match item {
        Value::Map(entries) => entries
            .values_mut()
            .try_for_each(|value| fill_text(session, value)),
        other => fill_text(session, other),
    };
    match argument {
        Value::List(items) => items.iter_mut().try_for_each(fill_item),
        other => fill_item(other),
    }
}

/// Whether there is a slot in an argument.
pub fn is_in(argument: &Value) -> bool {
    match argument {
        Value::List(items) => items.iter().any(is_in),
        Value::Map(entries) => entries.values().any(is_in),
        other => function_of(other).is_some(),
    }
}

/// The function that a slot calls.
pub fn function_of(value: &Value) -> Option<&str> {
    let (function, _) = value.as_str()?.strip_prefix(PREFIX)?.split_once('(')?;
    Some(function.trim())
}

fn fill_text(session: &Session, value: &mut Value) -> Result<()> {
    if let Some(expression) = value.as_str().and_then(|text| text.strip_prefix(PREFIX)) {
        *value = evaluate(session, expression)
            .with_context(|| format!("Cannot fill the slot '{value}'"))?;
    }
    Ok(())
}

fn evaluate(session: &Session, expression: &str) -> Result<Value> {
    let (function, rest) = expression.split_once('(').context("it has no '('")?;
    let (args, rest) = parse_arguments(rest).context("its brackets or quotes are not closed")?;
    let (keys, suffix) = rest.split_once('~').unwrap_or((rest, ""));
    let (value, may_be_syntax) = session.listening(|session| session.call(function.trim(), args));
    let mut value = value?;
    if may_be_syntax && harmless::reaches_the_roots(&value.to_string()) {
        bail!("the target answered with a salt:// URL, a slot or Jinja");
    }
    if let Some((_, keys)) = keys.split_once('.') {
        value = keys
            .trim()
            .split('.')
            .try_fold(&value, path::step)
            .cloned()
            .unwrap_or_default();
    }
    if let Value::Str(text) = &mut value {
        let suffix = suffix.trim();
        let unquoted = |quote| suffix.strip_prefix(quote)?.strip_suffix(quote);
        text.push_str(unquoted('"').or(unquoted('\'')).unwrap_or(suffix));
    }
    Ok(value)
}

/// Reads up to the closing bracket and returns what follows it. Every argument is text, and spaces
/// count only inside quotes.
fn parse_arguments(text: &str) -> Option<(Args, &str)> {
    let (mut args, mut word, mut key) = (Args::new(), String::new(), None);
    let (mut quote, mut depth) = (None, 0_usize);
    let mut characters = text.chars();
    loop {
        match (characters.next()?, quote) {
            ('\\', _) => {
                let escaped = characters.next()?;
                if quote.is_some_and(|quote| escaped != quote && escaped != '\\') {
                    word.push('\\');
                }
                word.push(escaped);
            }
            (closing, Some(opening)) if closing == opening => quote = None,
            (quoted, Some(_)) => word.push(quoted),
            (opening @ ('"' | '\''), None) => quote = Some(opening),
            ('=', None) if depth == 0 => key = Some(std::mem::take(&mut word)),
            (end @ (',' | ')'), None) if depth == 0 => {
                match (key.take(), std::mem::take(&mut word)) {
                    (Some(key), value) => drop(args.keyword.insert(key, value)),
                    (None, value) if value.is_empty() => {}
                    (None, value) => args.positional.push(value.into()),
                }
                if end == ')' {
                    return Some((args, characters.as_str()));
                }
            }
            (other, None) => {
                match other {
                    '(' | '[' | '{' => depth += 1,
                    ')' | ']' | '}' => depth = depth.checked_sub(1)?,
                    _ => {}
                }
                word.extend(Some(other).filter(|other| !other.is_whitespace()));
            }
        }
    }
}
