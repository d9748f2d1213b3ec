//! States as a person writes them. A qube chooses some of the values, so each stays text for
//! both Jinja and YAML.

use crate::data::{Value, yaml};

const WIDTH: usize = 80;

pub fn state(remark: Option<&str>, id: &str, function: &str, arguments: &[Value]) -> String {
    let remark = remark.map_or_else(String::new, |remark| format!("# {remark}\n"));
    let mut text = format!("\n{remark}{}:\n  {function}:\n", scalar(&id.into()));
    list(&mut text, 4, arguments);
    text
}

/// One key below the top of a pillar file; nothing, if there are no `items`.
pub fn entry(key: &str, items: &[Value]) -> String {
    let mut text = String::new();
    if !items.is_empty() {
        text = format!("  {}:\n", scalar(&key.into()));
        list(&mut text, 4, items);
    }
    text
}

fn list(text: &mut String, indent: usize, items: &[Value]) {
    for item in items {
        *text += &format!("{:indent$}- ", "");
        let Some((key, value)) = item.as_map().and_then(|entry| entry.iter().next()) else {
            *text += &format!("{}\n", scalar(item));
            continue;
        };
        let key = scalar(key);
        let Some(inner) = value.as_list() else {
            *text += &format!("{key}: {}\n", scalar(value));
            continue;
        };
        let is_word = |item: &Value| item.as_str().is_some_and(|word| !word.contains([' ', '=']));
        let line = format!(
            "{key}: [{}]\n",
            Vec::from_iter(inner.iter().map(scalar)).join(", ")
        );
        if inner.iter().all(is_word) && indent + line.len() < WIDTH {
            *text += &line;
        } else {
            *text += &format!("{key}:\n");
            list(text, indent + 2, inner);
        }
    }
}

fn scalar(value: &Value) -> String {
    let Some(text) = value.as_str() else {
        return value.to_string();
    };
    let is_harmless = |c: char| c.is_ascii_alphanumeric() || "_.-/= ".contains(c);
    // Much that starts with a digit is a number or a date to YAML.
    let starts_well = text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '/')
        || (text.starts_with(|c: char| c.is_ascii_digit()) && text.ends_with("iB"));
    let is_plain = starts_well && text.chars().all(is_harmless) && !text.ends_with(' ');
    if is_plain && yaml::resolve_plain(text).is_none() {
        return text.to_owned();
    }
    let mut quoted = String::from('"');
    for c in text.chars() {
        match c {
            '"' | '\\' => quoted.extend(['\\', c]),
            // Each of Jinja's tags begins with it.
            '{' => quoted += "\\x7b",
            ' '..='~' => quoted.push(c),
            '\0'..='\u{ff}' => quoted += &format!("\\x{:02x}", u32::from(c)),
            _ => quoted += &format!("\\U{:08x}", u32::from(c)),
        }
    }
    quoted + "\""
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;
    use crate::map;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn any_text_is_read_back_and_holds_no_jinja(
            word in "(no|null|1|0x|iB|a|2001-01-01|[ -/:-@\\[-`{-~]|\n|\t|\x1b|é|\u{2028}){0,6}"
        ) {
            let items = vec![Value::from(&word), map! { &word => vec![&word] }.into(), map! { "k" => &word }.into()];
            let text = state(None, &word, "f", &items);
            let is_plain = |c| c == '\n' || (c != '{' && (' '..='~').contains(&c));
            prop_assert!(text.chars().all(is_plain));
            prop_assert_eq!(yaml::parse(&text).unwrap(), map! { &word => map! { "f" => items } }.into());
        }
    }
}
