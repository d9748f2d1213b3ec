//! The events of a document that has only block lists and mappings, with a scalar to a line.
//!
//! Loops make long files of that kind, and libyaml takes five times as long over them. This gives
//! up on anything else, and on every fault, and libyaml then reads the whole file.

use crate::data::text::is_printable_ascii;

/// libyaml refuses a key of over 1024 bytes.
const LONGEST_KEY: usize = 1000;

#[derive(Clone, Copy, PartialEq)]
pub enum SimpleEvent<'a> {
    Plain(&'a str),
    Quoted(&'a str),
    ListStart,
    MappingStart,
    End,
}

use SimpleEvent::{End, ListStart, MappingStart, Plain, Quoted};

/// Calls `visit` with each event and its line, from 1. `None` if either gave up.
pub fn for_each<'a>(
    text: &'a str,
    visit: &mut dyn FnMut(SimpleEvent<'a>, u32) -> Option<()>,
) -> Option<()> {
    // The column of each list and mapping that is open, and the event that began it.
    let mut open: Vec<(usize, SimpleEvent)> = Vec::new();
    let (mut awaits_node, mut number) = (true, 0);
    for line in text.split('\n') {
        number += 1;
        if !is_printable_ascii(line) {
            return None;
        }
        let mut rest = line.trim_ascii_start();
        if is_over(rest) {
            continue;
        }
        let mut follows_dash = false;
        loop {
            let column = line.len() - rest.len();
            let (kind, key, after) = match rest.strip_prefix("- ") {
                Some(item) => (ListStart, None, item),
                None => match scalar(rest)? {
                    (item, after) if follows_dash && is_over(after) => {
                        visit(item, number)?;
                        awaits_node = false;
                        break;
                    }
                    (key, after) if rest.len() - after.len() < LONGEST_KEY => {
                        (MappingStart, Some(key), after_colon(after)?)
                    }
                    _ => return None,
                },
            };
            // A list may stand in the column of its key.
            let is_inside = |&(outer, outer_kind): &(usize, SimpleEvent)| {
                column > outer || (column == outer && kind == ListStart && outer_kind != kind)
            };
            if awaits_node && open.last().is_none_or(is_inside) {
                open.push((column, kind));
                visit(kind, number)?;
            } else {
                if awaits_node {
                    visit(Plain(""), number)?;
                }
                while open.last() != Some(&(column, kind)) {
                    open.pop_if(|last| last.0 > column || *last == (column, ListStart))?;
                    visit(End, number)?;
                }
            }
            rest = after.trim_ascii_start();
            awaits_node = true;
            let Some(key) = key else {
                follows_dash = true;
                continue;
            };
            visit(key, number)?;
            if !is_over(rest) {
                let (value, _) = scalar(rest).filter(|(_, after)| is_over(after))?;
                visit(value, number)?;
                awaits_node = false;
            }
            break;
        }
    }
    if awaits_node && !open.is_empty() {
        visit(Plain(""), number)?;
    }
    open.iter().try_for_each(|_| visit(End, number))
}

fn is_over(rest: &str) -> bool {
    matches!(rest.as_bytes().first(), None | Some(b'#'))
}

fn after_colon(rest: &str) -> Option<&str> {
    (rest.strip_prefix(':')).filter(|after| after.is_empty() || after.starts_with(' '))
}

/// The scalar that `text` starts with, and what follows it and its spaces.
fn scalar(text: &str) -> Option<(SimpleEvent<'_>, &str)> {
    let bytes = text.as_bytes();
    match *bytes.first()? {
        quote @ (b'\'' | b'"') => {
            let length = bytes[1..].iter().position(|&byte| byte == quote)?;
            let (inside, after) = (&text[1..=length], &text[length + 2..]);
            let has_escape = quote == b'"' && inside.contains('\\');
            (!has_escape && !after.starts_with('#'))
                .then(|| (Quoted(inside), after.trim_ascii_start()))
        }
        b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'/' | b'_' | b'$' => {
            let ends_it = |&at: &usize| match bytes[at] {
                b':' => matches!(bytes.get(at + 1), None | Some(b' ')),
                b'#' => bytes[at - 1] == b' ',
                _ => false,
            };
            let (plain, after) =
                text.split_at((1..bytes.len()).find(ends_it).unwrap_or(text.len()));
            Some((Plain(plain.trim_ascii_end()), after))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::super::load::{load_any, load_simple};

    const SCALARS: [&str; 40] = [
        "a",
        "b",
        "c",
        "d",
        "e",
        "f",
        "g",
        "h",
        "two words",
        "/etc/x.y",
        "0644",
        "yes",
        "1:30",
        "a:b",
        "a#b",
        "a, [b]",
        "$x",
        "_",
        "a - b",
        "a 'b'",
        "'a'",
        "'a: #b'",
        "''",
        "'a''b'",
        "\"a\"",
        "\"a\\n\"",
        "'a\\'",
        "'open",
        "-",
        "-a",
        "~",
        "<<",
        "&x a",
        "[a]",
        "{}",
        "|",
        "? a",
        "...",
        "---",
        "\u{e9}",
    ];
    const ENDINGS: [&str; 9] = ["", "", "", "", " ", " # c: d", "#c", "\t", "\r"];

    fn random_document(dice: &mut fastrand::Rng) -> String {
        // Tame documents get further, and wild ones find the edges.
        let (scalars, endings) = if dice.bool() { (23, 6) } else { (40, 9) };
        let mut lines = Vec::new();
        for _ in 0..dice.usize(..7) {
            let mut line = " ".repeat([0, 0, 0, 1, 2, 2, 2, 4][dice.usize(..8)]);
            line += ["", "", "", "- ", "- ", "-   ", "- - "][dice.usize(..7)];
            let [key, value] = [(); 2].map(|()| SCALARS[dice.usize(..scalars)]);
            line += &match dice.u8(..12) {
                0..4 => format!("{key}:"),
                4..8 => format!("{key}: {value}"),
                8 => format!("{key} :  {value}"),
                9 => format!("{key}:{value}: a"),
                10 => key.to_owned(),
                _ => String::new(),
            };
            lines.push(line + ENDINGS[dice.usize(..endings)]);
        }
        lines.join("\n") + ["", "\n"][dice.usize(..2)]
    }

    #[test]
    fn whatever_it_reads_is_what_libyaml_reads() {
        let (mut dice, mut nested) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..60_000 {
            let text = random_document(&mut dice);
            if let Some(simple) = load_simple(&text, true) {
                let general = load_any(&text, true).expect(&text);
                // As printed too, since the order of keys counts.
                let printed = [&simple, &general].map(|it| it.value.to_string());
                assert!(simple == general && printed[0] == printed[1], "{text}");
                nested += usize::from(printed[0].matches(['[', '{']).count() > 3);
            }
        }
        assert!(nested > 300, "only {nested} nested documents were compared");
    }

    #[test]
    fn a_key_that_libyaml_refuses_is_left_to_it() {
        let text = format!("{}: a", "k".repeat(1100));
        assert!(load_simple(&text, true).is_none() && load_any(&text, true).is_err());
    }
}
