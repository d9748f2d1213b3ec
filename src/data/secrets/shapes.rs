//! How a value can look in a result, and where such a text is something else by chance.

use std::collections::BTreeSet;
use std::ops::Range;

use crate::data::encoding::base64_encode;
use crate::data::{SafeText, json};

/// Nothing this long turns up inside a word by chance.
const UNMISTAKABLE: usize = 12;

/// As cleaning, JSON, YAML, Python and shells write a line.
pub fn quoted(line: &str) -> BTreeSet<String> {
    let is_plain = |byte: u8| matches!(byte, b' '..=b'~') && !b"\\\"'<>&".contains(&byte);
    if line.bytes().all(is_plain) {
        return BTreeSet::new();
    }
    let layout = json::JsonLayout {
        ensure_ascii: true,
        ..json::JsonLayout::default()
    };
    let as_json = json::dump(&line.into(), layout);
    let as_json = &as_json[1..as_json.len() - 1];
    let for_html = "<>&'".chars().fold(as_json.to_owned(), |text, special| {
        text.replace(special, &format!("\\u{:04x}", u32::from(special)))
    });
    let escaped = line.replace('\\', r"\\").replace('\t', r"\t");
    let in_quotes = escaped.replace('"', "\\\"");
    let spelt = |text: &str, spell: fn(char) -> String| {
        let each = |it: char| if it.is_ascii() { it.into() } else { spell(it) };
        String::from_iter(text.chars().map(each))
    };
    let for_yaml = spelt(&in_quotes, |letter| match u32::from(letter) {
        code @ ..0x100 => format!("\\x{code:02X}"),
        code @ ..0x1_0000 => format!("\\u{code:04X}"),
        code => format!("\\U{code:08X}"),
    });
    let mut forms = BTreeSet::from([
        SafeText::clean(line).to_string(),
        spelt(line, |letter| letter.escape_default().to_string()),
        escaped.replace('\'', "\\'"),
        as_json.to_owned(),
        for_html,
        for_yaml,
        in_quotes,
    ]);
    forms.extend(["''", r"'\''", r#"'"'"'"#].map(|quote| line.replace('\'', quote)));
    forms
}

/// As programs commonly encode a secret that they were given.
pub fn encoded(text: &str) -> [String; 4] {
    let for_url = |byte: u8| match byte.is_ascii_alphanumeric() || b"_.-~".contains(&byte) {
        true => char::from(byte).into(),
        false => format!("%{byte:02X}"),
    };
    [
        base64_encode(text.as_bytes()),
        base64_encode(format!("{text}\n").as_bytes()),
        hex::encode(text),
        text.bytes().map(for_url).collect(),
    ]
}

/// `install` is not in `installed`, nor `1` in `6.1.0`.
pub fn stands_alone(text: &str, place: &Range<usize>) -> bool {
    let (before, rest) = text.as_bytes().split_at(place.start);
    let (own, after) = rest.split_at(place.len());
    let goes_on = |edge: &u8, next: Option<&u8>, beyond: Option<&u8>| match next {
        Some(next) if own.len() <= 2 => {
            next.is_ascii_alphanumeric()
                || (b".:-+~".contains(next) && beyond.is_some_and(u8::is_ascii_digit))
        }
        Some(next) if next.is_ascii_digit() => edge.is_ascii_digit(),
        Some(next) => next.is_ascii_alphabetic() && edge.is_ascii_alphabetic(),
        None => false,
    };
    // The letter before it is an escape's or an option's.
    let is_set_off = matches!(before, [.., b'\\', _] | [.., b' ', b'-', _]) && own.len() > 2;
    let joins_before = !is_set_off && goes_on(&own[0], before.last(), before.iter().nth_back(1));
    own.len() >= UNMISTAKABLE
        || !(joins_before || goes_on(&own[own.len() - 1], after.first(), after.get(1)))
}

/// What an earlier masking has put there, in order.
pub fn stand_ins(text: &str) -> Vec<Range<usize>> {
    const LONGEST: usize = 200;
    let place = |(start, _): (usize, &str)| {
        let mut rest = text.as_bytes()[start..].iter().take(LONGEST);
        Some(start..start + rest.position(|&byte| byte == b'>')? + 1)
    };
    text.match_indices("<pillar:").filter_map(place).collect()
}

/// The counts and places in our own messages, in order. They are no values, whatever they equal.
pub fn own_words(line: &str) -> Vec<Range<usize>> {
    const COUNT: &str = " states failed; the first is ";
    let is_number = |text: &str| text.trim_matches([' ', '>']).parse::<i32>().is_ok();
    let exit_code = line.trim_start().strip_prefix("it exited with ");
    let start = match line.split_once(" | ") {
        _ if exit_code.is_some_and(is_number) || line.starts_with("@@ -") => line.len(),
        Some((number, _)) if is_number(number) => number.len(),
        _ => line.find(COUNT).map_or(0, |at| at + COUNT.len()),
    };
    let (mut places, mut at) = (Vec::from_iter(std::iter::once(0..start)), start);
    for word in line[start..].split_inclusive(' ') {
        if word.starts_with('/') && word.contains(".sls:") {
            places.push(at..at + word.len());
        }
        at += word.len();
    }
    places
}
