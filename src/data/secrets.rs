//! Keeps pillar values out of logs, events, records and error messages.
//!
//! Nothing marks a secret in a Salt tree, so every value counts as one unless it is short or its
//! key says that it is a name. The list is the process's and only grows: whatever pillar a nested
//! run or a step has rendered, the places that write text need not be told.

use std::borrow::Cow;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};

use aho_corasick::{AhoCorasick, MatchKind};
use indexmap::IndexMap;

use super::{Map, SafeText, Value};

/// Below these, a value would be found in any text.
const SHORTEST: usize = 6;
const SHORTEST_CERTAIN: usize = 3;
/// A long value is also known by its parts, since messages cut long lines.
const PART: usize = 16;

const SECRET_KEY_PARTS: [&str; 6] = ["pass", "secret", "token", "key", "credential", "private"];
const SECRET_KEYS: [&str; 6] = ["pin", "psk", "pw", "pwd", "auth", "seed"];

/// The last word of a key, in the singular, whose values are needed to make sense of a log.
const PUBLIC_KEYS: [&str; 21] = [
    "dir", "dispvm", "group", "home", "label", "name", "netvm", "package", "path", "pkg", "qube",
    "release", "service", "sls", "state", "tag", "target", "template", "user", "version", "vm",
];

#[derive(Clone, Copy, PartialEq)]
enum Secrecy {
    Public,
    Possible,
    /// Its key says so, or it was encrypted.
    Certain,
}

#[derive(Default)]
struct KnownSecrets {
    /// Each with what is shown in its place.
    texts: IndexMap<String, (Arc<str>, Secrecy)>,
    /// Of `texts` as they were when it was last needed.
    finder: Option<AhoCorasick>,
}

fn known() -> MutexGuard<'static, KnownSecrets> {
    static KNOWN: LazyLock<Mutex<KnownSecrets>> = LazyLock::new(Mutex::default);
    KNOWN.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn note_pillar(pillar: &Map) {
    known().add_entries(pillar, "pillar", Secrecy::Possible);
}

pub fn note_decrypted(text: &str) {
    known().add(text, "decrypted", Secrecy::Certain);
}

/// For what is kept or passed on: `hunter2` becomes `<pillar:db:password>`.
pub fn mask(text: &str) -> Cow<'_, str> {
    known().mask(text, Secrecy::Possible)
}

/// For what the owner is to review, such as a plan, where other pillar values must stay readable.
pub fn mask_certain(text: &str) -> Cow<'_, str> {
    known().mask(text, Secrecy::Certain)
}

fn secrecy_under(key: &str, outer: Secrecy) -> Secrecy {
    let key = key.to_lowercase();
    let last_word = key.rsplit(['_', '-', '.']).next().unwrap_or_default();
    let is_public = |word| PUBLIC_KEYS.contains(&word);
    let names_a_thing = is_public(last_word) || last_word.strip_suffix('s').is_some_and(is_public);
    let is_secret = |word: &str| {
        SECRET_KEY_PARTS.iter().any(|part| word.contains(part)) || SECRET_KEYS.contains(&word)
    };
    // `key_path` is where a key is, but `password_user` is that user's password.
    let is_about_a_secret = key.split(['_', '-', '.']).any(is_secret);
    let is_a_place = ["dir", "name", "path"].contains(&last_word);
    match outer {
        Secrecy::Certain => outer,
        _ if is_about_a_secret && !is_a_place => Secrecy::Certain,
        _ if names_a_thing || key == "master" => Secrecy::Public,
        _ => Secrecy::Possible,
    }
}

impl KnownSecrets {
    fn add_entries(&mut self, entries: &Map, path: &str, outer: Secrecy) {
        for (key, value) in entries {
            let key = key.to_text();
            // The facts about a qube, and dom0's configuration, are deep and hold only names.
            let is_of_qubes = outer == Secrecy::Public
                && ["pillar:qubes", "pillar:master"]
                    .iter()
                    .any(|facts| path.starts_with(facts));
            let secrecy = match secrecy_under(&key, outer) {
                Secrecy::Possible if is_of_qubes => Secrecy::Public,
                secrecy => secrecy,
            };
            self.add_value(value, &format!("{path}:{key}"), secrecy);
        }
    }

    fn add_value(&mut self, value: &Value, path: &str, secrecy: Secrecy) {
        match value {
            Value::Map(entries) => self.add_entries(entries, path, secrecy),
            Value::List(items) => {
                (items.iter()).for_each(|item| self.add_value(item, path, secrecy))
            }
            Value::Null | Value::Bool(_) => {}
            _ if secrecy == Secrecy::Public => {}
            Value::Bytes(bytes) => self.add(&String::from_utf8_lossy(bytes), path, secrecy),
            scalar => self.add(&scalar.to_text(), path, secrecy),
        }
    }

    /// Results are shown line by line, cleaned, and at times escaped.
    fn add(&mut self, text: &str, path: &str, secrecy: Secrecy) {
        let shortest = if secrecy == Secrecy::Certain {
            SHORTEST_CERTAIN
        } else {
            SHORTEST
        };
        let shown: Arc<str> = format!("<{}>", SafeText::clean(path)).into();
        for line in text.lines().map(str::trim) {
            let escaped = line.replace('\\', r"\\");
            let quoted = [escaped.replace('"', "\\\""), escaped.replace('\'', "\\'")];
            let cleaned = SafeText::clean(line);
            let cleaned = cleaned.as_str();
            let is_one_long_word = cleaned.len() >= 2 * PART && !cleaned.contains([' ', '/']);
            let has_parts = is_one_long_word || secrecy == Secrecy::Certain;
            let starts = (0..cleaned.len() / PART).filter(|_| has_parts);
            let parts = starts.map(|part| &cleaned[part * PART..][..PART]);
            for form in [line, cleaned, &quoted[0], &quoted[1]]
                .into_iter()
                .chain(parts)
            {
                let is_new = (self.texts.get(form))
                    .is_none_or(|(_, known)| *known != secrecy && secrecy == Secrecy::Certain);
                if form.len() >= shortest && is_new {
                    self.texts.insert(form.to_owned(), (shown.clone(), secrecy));
                    self.finder = None;
                }
            }
        }
    }

    fn mask<'t>(&mut self, text: &'t str, least: Secrecy) -> Cow<'t, str> {
        if self.texts.is_empty() {
            return text.into();
        }
        if self.finder.is_none() {
            let mut builder = AhoCorasick::builder();
            self.finder = builder
                .match_kind(MatchKind::Standard)
                .build(self.texts.keys())
                .ok();
        }
        let Some(finder) = &self.finder else {
            return "<hidden: the pillar is too large to be masked>".into();
        };
        let is_word = |byte: Option<&u8>| byte.is_some_and(u8::is_ascii_alphabetic);
        let mut found: Vec<_> = finder
            .find_overlapping_iter(text)
            .filter(|found| {
                let (_, secrecy) = self.texts[found.pattern().as_usize()];
                let before = text.as_bytes()[..found.start()].last();
                // `install` is not in `installed`. Nothing long turns up inside a word by chance.
                let stands_alone = found.len() >= 2 * SHORTEST
                    || (secrecy == Secrecy::Certain && found.len() >= SHORTEST)
                    || !(is_word(before) || is_word(text.as_bytes().get(found.end())));
                stands_alone && (least == Secrecy::Possible || secrecy == least)
            })
            .collect();
        if found.is_empty() {
            return text.into();
        }
        found.sort_by_key(|found| (found.start(), std::cmp::Reverse(found.end())));
        let (mut masked, mut done) = (String::new(), 0);
        for found in found {
            if found.start() >= done {
                masked += &text[done..found.start()];
                masked += &self.texts[found.pattern().as_usize()].0;
            }
            done = done.max(found.end());
        }
        (masked + &text[done..]).into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::yaml;

    fn masked(pillar: &str, text: &str, least: Secrecy) -> String {
        let mut secrets = KnownSecrets::default();
        let pillar = yaml::parse(pillar).unwrap();
        secrets.add_entries(pillar.as_map().unwrap(), "pillar", Secrecy::Possible);
        secrets.mask(text, least).into_owned()
    }

    #[test]
    fn values_are_masked_and_names_stay() {
        let pillar = "{db: {password: abc, motto: install}, template: debian-12, \
            users: {alice: {note: 'meet at dawn'}}, qubes: {type: standalone}}";
        let text = "abc abcd, installed, install on standalone debian-12: meet at dawn";
        assert_eq!(
            masked(pillar, text, Secrecy::Possible),
            "<pillar:db:password> abcd, installed, <pillar:db:motto> on standalone debian-12: \
             <pillar:users:alice:note>"
        );
        assert_eq!(
            masked(pillar, text, Secrecy::Certain),
            text.replacen("abc", "<pillar:db:password>", 1)
        );
    }

    #[test]
    fn a_key_that_ends_in_a_name_may_still_be_a_secrets() {
        let pillar = "{password_user: hunter2, luks_master: sesame99, key_path: /rw/keys}";
        assert_eq!(
            masked(pillar, "hunter2 sesame99 /rw/keys", Secrecy::Possible),
            "<pillar:password_user> <pillar:luks_master> /rw/keys"
        );
    }

    #[test]
    fn a_line_a_part_or_an_escaped_form_is_masked_too() {
        let pillar = r#"{key: "first line\n0123456789abcdefghijklmnopqrstuvwxyz\nsay \"grüß\""}"#;
        for (text, expected) in [
            ("+first line", "+<pillar:key>"),
            ("0123456789abcdefghi...", "<pillar:key>ghi..."),
            ("say \"gr\"", "<pillar:key>"),
            (r#"{"a": "say \"grüß\""}"#, r#"{"a": "<pillar:key>"}"#),
        ] {
            assert_eq!(masked(pillar, text, Secrecy::Certain), expected);
        }
    }
}
