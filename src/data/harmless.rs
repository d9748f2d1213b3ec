//! Text from a target, with everything taken out that YAML, Jinja or a URL could read as syntax.
//!
//! Nothing is ever applied from such text. It shows what a rendering would have been had the target
//! only answered, and not tried to write states.

use std::collections::HashSet;

use super::{Value, json};

const STAND_IN: char = '_';

/// What makes the controller read the roots: a file, a call, or a template that may include one.
const REACHING_THE_ROOTS: [&str; 4] = ["salt://", "__slot__:", "{{", "{%"];

pub fn reaches_the_roots(text: &str) -> bool {
    REACHING_THE_ROOTS.iter().any(|mark| text.contains(mark))
}

/// As a key, it calls a function in the controller or steers which file a state reads. An entry of
/// `names` can be a mapping of such arguments.
fn steers(key: &Value) -> bool {
    const KEYS: [&str; 5] = ["context", "defaults", "fun", "include", "saltenv"];
    key.as_str().is_some_and(|key| KEYS.contains(&key))
}

/// Plain words, numbers and paths stay as they are.
pub fn value(untrusted: &Value) -> Value {
    match untrusted {
        Value::Str(untrusted) => text(untrusted).into(),
        other => member(other),
    }
}

pub fn text(untrusted: &str) -> String {
    // Templates parse such answers, so their own syntax has to stay.
    if untrusted.trim_start().starts_with(['{', '[', '"'])
        && let Ok(parsed) = json::parse(untrusted)
    {
        let compact = json::JsonLayout {
            separators: Some((",", ":")),
            ..json::JsonLayout::default()
        };
        return json::dump(&member(&parsed), compact);
    }
    without_syntax(untrusted)
}

/// A printed mapping brings its own colons, so a quote in it could leave the author's quotes.
fn member(untrusted: &Value) -> Value {
    let clean = |text: &str| without_syntax(text).replace(['\'', '"'], "_");
    match untrusted {
        Value::Str(text) => clean(text).into(),
        Value::Bytes(bytes) => Value::Bytes(clean(&String::from_utf8_lossy(bytes)).into()),
        Value::List(items) => items.iter().map(member).collect(),
        Value::Map(map) => {
            let key_of = |key: &Value| match steers(key) {
                true => format!("{STAND_IN}{}", &key.to_text()[1..]).into(),
                false => member(key),
            };
            let entries = map.iter().map(|(key, value)| (key_of(key), member(value)));
            Value::Map(entries.collect())
        }
        Value::Null | Value::Bool(_) | Value::Int(_) | Value::Float(_) => untrusted.clone(),
    }
}

fn is_line_break(character: char) -> bool {
    matches!(character, '\n' | '\r' | '\u{85}' | '\u{2028}' | '\u{2029}')
}

/// Keeps the length in bytes. The end counts as the worst that could follow.
fn without_syntax(untrusted: &str) -> String {
    let has_lines = untrusted.contains(is_line_break);
    let is_edge = |side: Option<char>| side.is_none_or(|it| it == '/' || it.is_whitespace());
    let mut harmless = String::with_capacity(untrusted.len());
    let (mut previous, mut starts_line) = (None, true);
    for (at, character) in untrusted.char_indices() {
        let rest = &untrusted[at + character.len_utf8()..];
        let next = rest.chars().next();
        let is_syntax = match character {
            ':' => !is_inside_word(previous, rest, has_lines),
            '-' => starts_line && next.is_none_or(char::is_whitespace),
            '\\' => true,
            '!' => matches!(next, Some('!' | '<')),
            '{' => matches!(next, None | Some('{' | '%')),
            // Beside a dot of the author's, one that stands alone makes `..` too.
            '.' => [previous, next].contains(&Some('.')) || (is_edge(previous) && is_edge(next)),
            '?' => rest.starts_with("saltenv"),
            _ => false,
        };
        harmless.push(if is_syntax { STAND_IN } else { character });
        starts_line = is_line_break(character) || (starts_line && character.is_whitespace());
        previous = Some(character);
    }
    harmless
}

/// As in a time, an address or a line of `/etc/passwd`, which templates split.
fn is_inside_word(previous: Option<char>, rest: &str, has_lines: bool) -> bool {
    let is_word = |character: char| character.is_ascii_alphanumeric() || character == ':';
    // Split at its commas, text of several lines could end a key with this colon.
    let is_plain = |character: char| is_word(character) || (character == ',' && !has_lines);
    let is_path = rest
        .strip_prefix('/')
        .is_some_and(|path| path.starts_with(is_word));
    previous.is_some_and(is_plain) && (rest.starts_with(is_plain) || is_path)
}

/// Whether `harmless` could have been made from `untrusted` character by character.
fn is_version_of(harmless: &str, untrusted: &str) -> bool {
    let is_kept = |(ours, theirs): (u8, u8)| ours == theirs || ours == STAND_IN as u8;
    harmless.len() == untrusted.len() && harmless.bytes().zip(untrusted.bytes()).all(is_kept)
}

/// Whether data from a rendering says no more than that from its harmless twin: the same shape,
/// with other values at most, of which none reaches other files.
pub fn agrees(untrusted: &Value, harmless: &Value) -> bool {
    match (untrusted, harmless) {
        (Value::List(theirs), Value::List(ours)) => {
            let mut items = theirs.iter().zip(ours);
            theirs.len() == ours.len() && items.all(|(theirs, ours)| agrees(theirs, ours))
        }
        (Value::Map(theirs), Value::Map(ours)) => {
            // Between braces, a pair that has lost its colon is still a key, though a longer one.
            let is_same = |((key, value), (our_key, our_value)): ((&Value, _), (&Value, _))| {
                is_version_of(&our_key.to_text(), &key.to_text())
                    && (!steers(key) || key == our_key)
                    && agrees(key, our_key)
                    && agrees(value, our_value)
            };
            theirs.len() == ours.len() && theirs.iter().zip(ours).all(is_same)
        }
        (Value::List(_) | Value::Map(_), _) => false,
        (Value::Bytes(_), _) => untrusted == harmless,
        (Value::Str(theirs), _) if reaches_the_roots(theirs) => {
            let ours = harmless.to_text();
            let count = |text: &str, mark| text.matches(mark).count();
            let marks = REACHING_THE_ROOTS.into_iter().chain(["..", "?saltenv"]);
            is_version_of(&ours, theirs)
                && marks
                    .into_iter()
                    .all(|mark| count(theirs, mark) == count(&ours, mark))
        }
        _ => true,
    }
}

/// Whether all in `untrusted` that reads the roots is in its harmless twin too. For data that a
/// program has made, in which an answer cannot become structure by accident.
pub fn reaches_no_further(untrusted: &Value, harmless: &Value) -> bool {
    fn gather<'v>(value: &'v Value, found: &mut HashSet<&'v Value>) {
        match value {
            Value::Str(text) if !reaches_the_roots(text) => {}
            Value::Str(_) | Value::Bytes(_) => drop(found.insert(value)),
            Value::List(items) => items.iter().for_each(|item| gather(item, found)),
            Value::Map(map) => {
                for (key, value) in map {
                    found.extend(steers(key).then_some(value));
                    gather(key, found);
                    gather(value, found);
                }
            }
            _ => {}
        }
    }
    let (mut theirs, mut ours) = (HashSet::new(), HashSet::new());
    gather(untrusted, &mut theirs);
    gather(harmless, &mut ours);
    theirs.is_subset(&ours) || agrees(untrusted, harmless)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::yaml;

    #[test]
    fn plain_answers_stay() {
        for answer in [
            "debian-12",
            "user:x:1000:1000:,,,:/home/user:/bin/bash",
            "fe80::1 at 12:30",
            "vim\ngit\n",
            "it's 6.1.0-13",
        ] {
            assert_eq!(text(answer), answer);
        }
    }

    /// Whether the answer is accepted in the place of `@`.
    fn accepts(template: &str, answer: &str) -> bool {
        let parse = |answer: &str| yaml::parse(&template.replace('@', answer));
        let theirs = parse(answer).unwrap();
        parse(&text(answer)).is_ok_and(|ours| agrees(&theirs, &ours))
    }

    #[test]
    fn an_answer_may_be_any_value() {
        assert!(accepts("a: '@'", "Status: ok"));
        assert!(accepts("a: |\n  @", "key: C:\\dir\n  - item"));
        assert!(accepts("a: @", r#"{"home": "/home/user", "note": "a: b"}"#));
        assert!(accepts("a: salt://hosts/@.conf", "00:16:3e:5e:6c:00"));
    }

    #[test]
    fn an_answer_may_not_add_to_the_shape_or_name_a_file() {
        for (template, answer) in [
            ("a: @", "x\nb: [c]"),
            ("a: @", "x\n? include\n: [secret]"),
            ("a: @", "salt://secret"),
            ("a: @", r#""\x73alt\x3a//secret""#),
            ("a: @", "!!binary c2FsdDovL3NlY3JldA=="),
            ("a: @", "__slot__:salt:state.sls(secret)"),
            ("a: '@'", "{% include \"secret\" %}"),
            ("a: salt://hosts/@", "../secret"),
            ("a: salt://hosts/@./secret", "."),
            (
                "names: [@]",
                r#"{"x":[{"unless":[{"fun":"state.sls","mods":"secret"}]}]}"#,
            ),
            ("a: salt://hosts/@", "x?saltenv=other"),
            ("{a: '@'}", "x', b: 'y"),
            ("{a: \"@\"}", r#"", b: y, c: ""#),
            ("include:\n- a\n@: test.nop", "- secret\nid"),
            ("@: test.nop", "{include: [secret]} #"),
        ] {
            assert!(!accepts(template, answer), "{answer:?} in {template:?}");
        }
    }
}
