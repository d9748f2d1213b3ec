//! Tells [`secrets`] what a template has made of a text, which may be from pillar.

use minijinja::Value;

use super::{View, view};
use crate::data::secrets;

/// `how` is the filter or method.
pub fn note(how: &str, source: &Value, result: &Value) {
    // What these read is still there, in their data.
    let is_parsing = how.starts_with("load_");
    let has_text = matches!(view(result), View::Text(_) | View::Bytes(_) | View::List(_));
    if !secrets::are_any_known() || is_parsing || !has_text {
        return;
    }
    let results = || texts_in(result, 1);
    match source.as_bytes() {
        Some(bytes) => secrets::note_derived(&String::from_utf8_lossy(bytes), results),
        None if how == "urlencode" => {
            secrets::note_derived(&texts_in(source, 2).join(" "), results)
        }
        None => {}
    }
}

fn texts_in(value: &Value, depth: usize) -> Vec<String> {
    let inner = match view(value) {
        View::Text(text) => return vec![text.to_owned()],
        View::Bytes(bytes) => return vec![String::from_utf8_lossy(bytes).into_owned()],
        View::List(list) if depth > 0 => list.items().unwrap_or_default(),
        View::Dict(dict) if depth > 0 => dict.pairs().unwrap_or_default(),
        _ => Vec::new(),
    };
    inner
        .iter()
        .flat_map(|item| texts_in(item, depth - 1))
        .collect()
}
