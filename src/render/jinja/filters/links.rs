//! Jinja's `urlize` filter.

use std::collections::BTreeSet;

use anyhow::Result;
use minijinja::Value;

use super::markup::escaped;
use crate::data::limits::MAX_TEXT_BYTES;
use crate::data::python::is_space;
use crate::data::regex::Regex;
use crate::render::jinja::builtin::Call;
use crate::render::jinja::python::{items, join};
use crate::render::jinja::run::spend;

/// A host after a scheme or `www.`, or else under an old top-level domain; then a port and a path.
const WEB_ADDRESS: &str = r"(?ix) (?:
      (?:https?://|www\.) (?:[\w%-]+\.)* (?:[a-z]{2,63} | xn--[\w%]{2,})
    | https?:// (?:\d{1,3}(?:\.\d{1,3}){3} | \[(?:[\da-f]{0,4}:){2}(?:[\da-f]{0,4}:?){1,6}\])
    | (?:[\w%-]{2,}\.)+ (?:com|edu|gov|info|int|mil|net|org)
    ) (?::\d{1,5})? (?:[/?\#].*)? \Z";
const MAIL_ADDRESS: &str = r".+@\w[\w.-]*\.\w+\Z";

pub fn urlize(call: &Call) -> Result<Value> {
    let (web, mail) = (Regex::new(WEB_ADDRESS)?, Regex::new(MAIL_ADDRESS)?);
    let schemes = call.get("extra_schemes").map_or(Ok(Vec::new()), items)?;
    let schemes: Vec<_> = schemes
        .iter()
        .map(|scheme| call.as_text(scheme))
        .collect::<Result<_>>()?;
    let (attributes, longest) = (
        attributes(call)?,
        call.size_or("trim_url_limit", MAX_TEXT_BYTES)?,
    );
    let link = |word: &str| {
        spend(1 + schemes.len())?;
        let address = word.strip_prefix("mailto:");
        let is_bare = !word.contains(':') && !word.starts_with('@') && !word.starts_with("www.");
        let has_scheme = |scheme: &&str| word != *scheme && word.starts_with(scheme);
        anyhow::Ok(if web.matches_start(word)? {
            let is_whole = word.starts_with("http://") || word.starts_with("https://");
            let scheme = if is_whole { "" } else { "https://" };
            let shown: String = word.chars().take(longest).collect();
            let dots = if shown.len() < word.len() { "..." } else { "" };
            format!("<a href=\"{scheme}{word}\"{attributes}>{shown}{dots}</a>")
        } else if let Some(address) = address.or(is_bare.then_some(word))
            && mail.matches_start(address)?
        {
            format!("<a href=\"mailto:{address}\">{address}</a>")
        } else if schemes.iter().any(has_scheme) {
            format!("<a href=\"{word}\"{attributes}>{word}</a>")
        } else {
            word.to_owned()
        })
    };
    let text = escaped(call.value())?.to_string();
    let pieces = text.split_inclusive(is_space).map(|piece| {
        let (start, end) = without_punctuation(piece.trim_end_matches(is_space));
        Ok([&piece[..start], &link(&piece[start..end])?, &piece[end..]].concat())
    });
    join(pieces, "")
}

fn attributes(call: &Call) -> Result<String> {
    let mut relations: BTreeSet<_> = call.text_or("rel", "")?.split_whitespace().collect();
    relations.extend(call.flag("nofollow", false).then_some("nofollow"));
    relations.insert("noopener");
    let relations = Vec::from_iter(relations).join(" ");
    [
        ("rel", relations.as_str()),
        ("target", call.text_or("target", "")?),
    ]
    .into_iter()
    .filter(|(_, value)| !value.is_empty())
    .map(|(name, value)| Ok(format!(" {name}=\"{}\"", escaped(&value.into())?)))
    .collect()
}

/// Where an address would start and end in an escaped word. It keeps the brackets that it opened.
fn without_punctuation(word: &str) -> (usize, usize) {
    let mut core = word;
    while let Some(rest) = core.strip_prefix(['(', '<']).or(core.strip_prefix("&lt;")) {
        core = rest;
    }
    let start = word.len() - core.len();
    while let Some(rest) = core
        .strip_suffix([')', '>', '.', ','])
        .or(core.strip_suffix("&gt;"))
    {
        core = rest;
    }
    let mut end = start + core.len();
    for (open, close) in [("(", ")"), ("<", ">"), ("&lt;", "&gt;")] {
        let (core, tail) = (&word[start..end], &word[end..]);
        let opened = core.matches(open).count();
        if opened > core.matches(close).count() {
            let last = tail.match_indices(close).take(opened).last();
            end += last.map_or(0, |(place, _)| place + close.len());
        }
    }
    (start, end)
}
