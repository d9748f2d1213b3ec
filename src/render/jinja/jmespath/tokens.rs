//! Cuts a JMESPath expression into tokens.

use anyhow::{Context, Result, bail, ensure};

use crate::data::limits::MAX_QUERY_TOKENS;
use crate::data::{Value, json};

#[derive(Clone, Debug, PartialEq)]
pub enum Token {
    Sign(&'static str),
    Name(String),
    Literal(Value),
    Number(i64),
}

/// Each comes before those that it starts with.
const SIGNS: &str = "[] [? || && == != <= >= [ ] { } ( ) . * , : @ | & ! < >";

/// Each token with its text.
pub fn tokenize(expression: &str) -> Result<Vec<(Token, &str)>> {
    let mut tokens = Vec::new();
    let mut rest = expression.trim_ascii();
    while let Some(first) = rest.chars().next() {
        ensure!(
            tokens.len() < MAX_QUERY_TOKENS,
            "it has more than the limit of {MAX_QUERY_TOKENS} words and signs"
        );
        let (token, length) = token(first, rest)?;
        tokens.push((token, &rest[..length]));
        rest = rest[length..].trim_ascii_start();
    }
    Ok(tokens)
}

/// The token that `text` starts with, and its length.
fn token(first: char, text: &str) -> Result<(Token, usize)> {
    let run = |continues: fn(&u8) -> bool| 1 + text.bytes().skip(1).take_while(continues).count();
    match first {
        'a'..='z' | 'A'..='Z' | '_' => {
            let length = run(|next| next.is_ascii_alphanumeric() || *next == b'_');
            Ok((Token::Name(text[..length].to_owned()), length))
        }
        '0'..='9' | '-' => {
            let digits = &text[..run(u8::is_ascii_digit)];
            let number = digits.parse().with_context(|| {
                format!("'{digits}' is not an index; a name with a hyphen needs double quotes")
            })?;
            Ok((Token::Number(number), digits.len()))
        }
        '"' | '\'' | '`' => {
            let body = quoted(&text[1..], first).with_context(|| format!("unclosed {first}"))?;
            let plain = body.replace(&format!("\\{first}"), &first.to_string());
            let as_string = |body: &str| json::parse(&format!("\"{body}\""));
            let token = match first {
                '"' => Token::Name(as_string(body)?.to_string()),
                '\'' => Token::Literal(plain.into()),
                // Text may still be written without its quotes.
                _ => {
                    Token::Literal(json::parse(&plain).or_else(|_| as_string(plain.trim_start()))?)
                }
            };
            Ok((token, body.len() + 2))
        }
        _ => match SIGNS.split(' ').find(|sign| text.starts_with(sign)) {
            Some(sign) => Ok((Token::Sign(sign), sign.len())),
            None => bail!("unexpected '{first}'"),
        },
    }
}

/// The text up to the first `quote` that has no backslash.
fn quoted(text: &str, quote: char) -> Option<&str> {
    let mut characters = text.char_indices();
    loop {
        match characters.next()? {
            (end, next) if next == quote => return Some(&text[..end]),
            (_, '\\') => drop(characters.next()),
            _ => {}
        }
    }
}
