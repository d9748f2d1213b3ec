//! What a state will ask of the controller even when it has nothing to do. Each function here runs
//! at the controller and asks just that, so that the answers can travel with the state. A question
//! that is left out, or put differently, costs a trip and nothing else.

use anyhow::Result;

use super::append::TextSources;
use super::inline::pillar_value;
use super::managed::{Decode, ManagedArguments};
use super::serialize::Serialize;
use crate::arguments;
use crate::data::arguments::Arguments;
use crate::data::{Map, Value};
use crate::engine::{StateCall, Supplier, Template};
use crate::system::source::Templating;
use crate::tree::{EntryKind, RootEntry};

/// A larger file is hashed only when the target's has the same size.
const HASHED_SIZE: u64 = 1 << 20;
const SENT_SIZE: u64 = 64 << 10;

/// The source that the state will choose, if that is a file of the roots.
fn chosen(supplier: &dyn Supplier, source: &Value) -> Result<Option<(String, RootEntry)>> {
    for candidate in source.one_or_many() {
        let url = candidate
            .as_map()
            .and_then(|hashed| hashed.keys().next())
            .unwrap_or(candidate)
            .to_string();
        if !url.starts_with("salt://") {
            break;
        }
        if let Some(entry) = supplier.stat(&url)? {
            return Ok((entry.kind == EntryKind::File).then_some((url, entry)));
        }
    }
    Ok(None)
}

/// For a file that is compared with the source, or with what it renders to given `variables`.
pub(super) fn comparison(
    supplier: &dyn Supplier,
    url: String,
    size: u64,
    variables: Option<Map>,
) -> Result<()> {
    if let Some(mut variables) = variables {
        variables.insert("source", &url);
        supplier.render(&Template::Source(url), &variables)?;
    } else if size <= HASHED_SIZE {
        supplier.digest(&url)?;
    }
    Ok(())
}

fn text(supplier: &dyn Supplier, source: &Value, is_template: bool) -> Result<()> {
    match chosen(supplier, source)? {
        Some((url, _)) if is_template => supplier
            .render(&Template::Source(url), &Map::new())
            .map(drop),
        Some((url, entry)) if entry.size <= SENT_SIZE => supplier.fetch(&url, &mut std::io::sink()),
        _ => Ok(()),
    }
}

pub fn managed(call: &StateCall, supplier: &dyn Supplier) -> Result<()> {
    // Most have plain `contents`.
    if !["source", "template", "contents_pillar"]
        .iter()
        .any(|name| call.params.named.contains(name))
    {
        return Ok(());
    }
    let wanted = ManagedArguments::parse(&call.params)?;
    wanted.check_combination()?;
    let Some(source) = &wanted.source.0 else {
        return wanted
            .inline
            .content(supplier, None, &wanted.rendering)
            .map(drop);
    };
    // A template may run commands, so it is rendered only if the state is sure to ask for it.
    if !wanted.replace || !wanted.create || !call.name.starts_with('/') {
        return Ok(());
    }
    let variables = || {
        wanted
            .writing
            .template_variables(call.name.as_ref(), wanted.mode)
    };
    let variables = wanted.rendering.templating.is_asked_for().then(variables);
    chosen(supplier, source)?.map_or(Ok(()), |(url, entry)| {
        comparison(supplier, url, entry.size, variables)
    })
}

pub fn serialize(call: &StateCall, supplier: &dyn Supplier) -> Result<()> {
    let key = Serialize::parse(&call.params)?.dataset_pillar;
    key.map_or(Ok(()), |key| pillar_value(supplier, &key, ":").map(drop))
}

pub fn decode(call: &StateCall, supplier: &dyn Supplier) -> Result<()> {
    let key = Decode::parse(&call.params)?.contents_pillar.0;
    key.map_or(Ok(()), |key| pillar_value(supplier, &key, ":").map(drop))
}

/// For `file.append` and its like.
pub fn texts(call: &StateCall, supplier: &dyn Supplier) -> Result<()> {
    let sources = TextSources::parse(&call.params)?;
    let mut urls = sources.source.0.iter().chain(&sources.sources.0).flatten();
    urls.try_for_each(|url| text(supplier, &url.into(), sources.renders(true)))
}

arguments! {
    struct OneSource {
        source: Option<Value>,
        templating: Templating,
    }
}

/// For a state that reads its `source` on every run.
pub fn whole_source(call: &StateCall, supplier: &dyn Supplier) -> Result<()> {
    let asked = OneSource::parse(&call.params)?;
    asked
        .source
        .iter()
        .try_for_each(|source| text(supplier, source, asked.templating.is_asked_for()))
}

/// For a state that knows its `source` by its digest, whatever its size.
pub fn source_digest(call: &StateCall, supplier: &dyn Supplier) -> Result<()> {
    let asked = OneSource::parse(&call.params)?;
    let source = asked
        .source
        .map(|source| chosen(supplier, &source))
        .transpose()?
        .flatten();
    let is_needed = !["if_missing", "source_hash"]
        .iter()
        .any(|name| call.params.named.contains(name));
    source
        .filter(|_| is_needed)
        .map_or(Ok(()), |(url, _)| supplier.digest(&url).map(drop))
}
