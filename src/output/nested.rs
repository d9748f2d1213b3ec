//! Salt's `nested` outputter.

use super::{Page, Style};
use crate::data::{Value, python};

pub fn show(page: &mut Page, value: &Value, indent: usize) {
    show_item(page, value, indent, "");
}

fn show_item(page: &mut Page, value: &Value, indent: usize, prefix: &str) {
    let margin = " ".repeat(indent);
    match value {
        Value::Str(text) => show_text(page, text, &margin, prefix),
        Value::Bytes(bytes) => show_text(
            page,
            std::str::from_utf8(bytes).unwrap_or_default(),
            &margin,
            prefix,
        ),
        Value::List(items) => {
            for item in items {
                if matches!(item, Value::List(_) | Value::Map(_)) {
                    page.push(Style::Green, &format!("{margin}|_"));
                    show(page, item, indent + 2);
                } else {
                    show_item(page, item, indent, "- ");
                }
            }
        }
        Value::Map(map) => {
            page.push(Style::Cyan, &format!("{margin}----------"));
            let entries = if map.is_ordered() {
                map.iter().collect()
            } else {
                python::sorted_entries(map)
            };
            for (key, item) in entries {
                page.push(Style::Cyan, &format!("{margin}{key}:"));
                show(page, item, indent + 4);
            }
        }
        scalar => page.push(Style::Yellow, &format!("{margin}{prefix}{scalar}")),
    }
}

fn show_text(page: &mut Page, text: &str, margin: &str, prefix: &str) {
    for (index, line) in python::lines(text).enumerate() {
        let bullet = if index == 0 { prefix } else { "" };
        page.push(
            Style::Green,
            &format!("{margin}{bullet:width$}{line}", width = prefix.len()),
        );
    }
}
