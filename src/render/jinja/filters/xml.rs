//! Salt's `xml` filter.

use anyhow::{Result, bail, ensure};

use crate::data::{Map, Value};
use crate::render::jinja::builtin::Call;
use crate::render::jinja::python::check_size;

pub fn document(call: &Call) -> Result<minijinja::Value> {
    let data = call.data()?;
    let mut out = "<?xml version=\"1.0\" ?>\n".to_owned();
    match Vec::from_iter(data.as_map().into_iter().flatten()).as_slice() {
        [(name, content)] if content.as_list().is_none() => element(&mut out, name, content, 0)?,
        _ => bail!("xml needs a mapping with one key, the root element, which is not a list"),
    }
    Ok(out.into())
}

/// A list repeats the element. In a mapping, scalars are attributes and the rest are children.
fn element(out: &mut String, name: &Value, content: &Value, depth: usize) -> Result<()> {
    let name_text = checked_name(name)?;
    let (entries, text) = match content {
        Value::List(items) => {
            return items
                .iter()
                .try_for_each(|item| element(out, name, item, depth));
        }
        Value::Null | Value::Bytes(_) => {
            bail!(
                "xml cannot write {} as the content of <{name}>",
                content.type_name()
            )
        }
        Value::Map(entries) => (entries, String::new()),
        scalar => (&Map::new(), escaped(scalar)?),
    };
    let (children, mut attributes): (Vec<_>, Vec<_>) = entries
        .iter()
        .partition(|(_, value)| matches!(value, Value::List(_) | Value::Map(_)));
    // Python writes the namespaces first.
    attributes.sort_by_key(|(name, _)| name.to_text().split(':').next() != Some("xmlns"));

    let margin = " ".repeat(depth);
    out.extend([&margin, "<", name_text]);
    for (name, value) in attributes {
        out.extend([" ", checked_name(name)?, "=\"", &escaped(value)?, "\""]);
    }
    if !children.is_empty() {
        out.push_str(">\n");
        for (name, content) in children {
            element(out, name, content, depth + 1)?;
        }
        out.extend([&margin, "</", name_text, ">\n"]);
    } else if text.is_empty() {
        out.push_str("/>\n");
    } else {
        out.extend([">", &text, "</", name_text, ">\n"]);
    }
    check_size(out.len())
}

fn checked_name(name: &Value) -> Result<&str> {
    let text = name.as_str().unwrap_or_default();
    ensure!(
        text.starts_with(|first: char| first.is_alphabetic() || first == '_')
            && text
                .chars()
                .all(|next| next.is_alphanumeric() || "_-.:".contains(next)),
        "'{name:.80}' is not a name in XML"
    );
    Ok(text)
}

fn escaped(value: &Value) -> Result<String> {
    let text = value.to_text();
    ensure!(
        !text.contains(|next| next < ' ' && !matches!(next, '\t' | '\n' | '\r')),
        "XML cannot hold a control character"
    );
    let text = text.replace('&', "&amp;").replace('"', "&quot;");
    Ok(text.replace('<', "&lt;").replace('>', "&gt;"))
}
