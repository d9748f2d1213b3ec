//! Keeps pillar values out of logs, events, records and error messages.
//!
//! Nothing marks a secret in a Salt tree, so in what is kept every value counts as one, and so does
//! what a template makes of it. A terminal is spared the masking of names and short values. The list
//! is the process's and only grows: whatever pillar a nested run or a step has rendered, the places
//! that write text need not be told.

mod finder;
mod keys;
mod shapes;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::collections::HashSet;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};

use super::{Map, SafeText, Value};
use finder::TextFinder;
use keys::Secrecy;

/// Below these, a value would be found in any text.
const SHORTEST: usize = 6;
const SHORTEST_CERTAIN: usize = 3;
/// A long value is also known by its parts, since messages cut long lines.
const PART: usize = 16;
/// A longer text holds some name or short value by chance.
const SHORT_TEXT: usize = 256;
/// Past this, templates have made more of the pillar than is worth keeping, and all is hidden.
const MAX_DERIVED_BYTES: usize = 32 << 20;

#[derive(Clone)]
struct Secret {
    /// What stands in its place.
    shown: Arc<str>,
    secrecy: Secrecy,
    is_derived: bool,
}

#[derive(Default)]
struct KnownSecrets {
    texts: TextFinder<Secret>,
    has_any: bool,
    derived_bytes: usize,
}

/// Spares a run without pillar the lock.
static HAS_ANY: AtomicBool = AtomicBool::new(false);

fn known() -> MutexGuard<'static, KnownSecrets> {
    static KNOWN: LazyLock<Mutex<KnownSecrets>> = LazyLock::new(Mutex::default);
    KNOWN.lock().unwrap_or_else(PoisonError::into_inner)
}

fn note(add: impl FnOnce(&mut KnownSecrets)) {
    let mut known = known();
    add(&mut known);
    HAS_ANY.store(known.has_any, Ordering::Release);
}

pub fn are_any_known() -> bool {
    HAS_ANY.load(Ordering::Acquire)
}

pub fn note_pillar(pillar: &Map) {
    note(|known| known.add_entries(pillar, "pillar", Secrecy::Possible, Secrecy::Unlikely));
}

pub fn note_decrypted(text: &str) {
    note(|known| known.add(text, &Secret::at("decrypted", Secrecy::Certain)));
}

/// A filter or function has made `results` of `source`. If that held a value, and they no longer
/// show it, they stand for it.
pub fn note_derived(source: &str, results: impl FnOnce() -> Vec<String>) {
    known().derive(source, Secrecy::Unlikely, results);
}

/// The same for a command, whose output is seldom made of the names in it.
pub fn note_output(command: &str, results: impl FnOnce() -> Vec<String>) {
    known().derive(command, Secrecy::Possible, results);
}

fn masked(text: &str, is_masked: impl Fn(&Secret) -> bool) -> Cow<'_, str> {
    match are_any_known() {
        true => known().mask(text, is_masked),
        false => text.into(),
    }
}

/// For what states have said, where it is kept: `hunter2` becomes `<pillar:db:password>`.
pub fn mask_all(text: &str) -> Cow<'_, str> {
    masked(text, |_| true)
}

/// For messages, in which names and short values stay readable.
pub fn mask(text: &str) -> Cow<'_, str> {
    masked(text, |secret| secret.secrecy >= Secrecy::Possible)
}

/// For what the owner is to review, such as a plan, where other pillar values must stay readable.
pub fn mask_certain(text: &str) -> Cow<'_, str> {
    masked(text, |secret| secret.secrecy == Secrecy::Certain)
}

/// For a controller's words to dom0, which knows the pillar but not what was made of it here.
pub fn mask_derived(text: &str) -> Cow<'_, str> {
    masked(text, |secret| secret.is_derived)
}

impl Secret {
    fn at(path: &str, secrecy: Secrecy) -> Self {
        Self {
            shown: format!("<{}>", SafeText::clean(path)).into(),
            secrecy,
            is_derived: false,
        }
    }

    fn derived(&self) -> Self {
        let shown = match self.is_derived {
            true => self.shown.clone(),
            false => format!("{}, changed>", self.shown.trim_end_matches('>')).into(),
        };
        Self {
            shown,
            secrecy: self.secrecy,
            is_derived: true,
        }
    }
}

impl KnownSecrets {
    /// Values below `least` are left out.
    fn add_entries(&mut self, entries: &Map, path: &str, outer: Secrecy, least: Secrecy) {
        for (key, value) in entries {
            let (key, path) = (key.to_text(), format!("{path}:{key}"));
            let least = match keys::is_configuration(&path, value) {
                true => Secrecy::Certain,
                false => least,
            };
            if !keys::is_fact_of_qubes(&path) {
                self.add_value(value, &path, keys::secrecy_under(&key, outer), least);
            }
        }
    }

    fn add_value(&mut self, value: &Value, path: &str, secrecy: Secrecy, least: Secrecy) {
        match value {
            Value::Map(entries) => self.add_entries(entries, path, secrecy, least),
            Value::List(items) => {
                for (number, item) in items.iter().enumerate() {
                    self.add_value(item, &format!("{path}:{number}"), secrecy, least);
                }
            }
            Value::Null | Value::Bool(_) => {}
            _ if secrecy < least => {}
            Value::Bytes(bytes) => {
                self.add(&String::from_utf8_lossy(bytes), &Secret::at(path, secrecy))
            }
            scalar => self.add(&scalar.to_text(), &Secret::at(path, secrecy)),
        }
    }

    /// Results are shown line by line, cleaned, and at times escaped.
    fn add(&mut self, text: &str, secret: &Secret) {
        let is_certain = secret.secrecy == Secrecy::Certain;
        let shortest = if text.trim().contains('\n') {
            SHORTEST_CERTAIN
        } else {
            1
        };
        for line in text
            .lines()
            .map(str::trim)
            .filter(|line| line.len() >= shortest)
        {
            self.add_form(line, secret, secret.secrecy);
            for form in shapes::quoted(line) {
                if form.len() >= line.len().min(SHORTEST_CERTAIN) {
                    self.add_form(&form, secret, secret.secrecy);
                }
            }
            if is_certain || (line.len() >= 2 * PART && !line.contains([' ', '/'])) {
                for part in SafeText::clean(line).as_str().as_bytes().chunks_exact(PART) {
                    self.add_form(&String::from_utf8_lossy(part), secret, secret.secrecy);
                }
            }
            // YAML folds a phrase at its spaces.
            for word in line
                .split(' ')
                .filter(|word| is_certain && word.len() > SHORTEST_CERTAIN)
            {
                self.add_form(word, secret, Secrecy::Unlikely);
            }
        }
        if is_certain && (SHORTEST_CERTAIN..=SHORT_TEXT).contains(&text.len()) {
            for form in shapes::encoded(text) {
                self.add_form(&form, secret, secret.secrecy);
            }
        }
    }

    fn add_form(&mut self, form: &str, secret: &Secret, secrecy: Secrecy) {
        let secrecy = match (secrecy, form.len()) {
            (_, ..SHORTEST_CERTAIN) | (Secrecy::Possible, ..SHORTEST) => Secrecy::Unlikely,
            _ => secrecy,
        };
        // These stand in our own words too, where a mask would only give them away.
        let is_punctuation = form.len() < SHORTEST_CERTAIN && !form.contains(char::is_alphanumeric);
        let is_digit = form.len() == 1
            && form.starts_with(char::is_numeric)
            && secret.secrecy != Secrecy::Certain;
        if !is_punctuation
            && !is_digit
            && self
                .texts
                .get(form)
                .is_none_or(|known| known.secrecy < secrecy)
        {
            self.texts.insert(
                form,
                Secret {
                    secrecy,
                    ..secret.clone()
                },
            );
            self.has_any = true;
        }
    }

    fn derive(&mut self, source: &str, least: Secrecy, results: impl FnOnce() -> Vec<String>) {
        let is_short = source.len() <= SHORT_TEXT;
        let least = if is_short { least } else { Secrecy::Possible };
        let held = self.find(source, |secret| secret.secrecy >= least);
        if held.is_empty() || self.derived_bytes > MAX_DERIVED_BYTES {
            return;
        }
        let results = results().join("\n");
        let found = self.texts.find(&results).into_iter();
        let still_shown = HashSet::<_>::from_iter(found.map(|(place, _)| &results[place]));
        let lost = held
            .iter()
            .filter(|(place, _)| !still_shown.contains(&source[place.clone()]));
        let Some((_, origin)) = lost.max_by_key(|(place, secret)| (secret.secrecy, place.len()))
        else {
            return;
        };
        let (secret, rest) = (origin.derived(), replaced(source, &held, |_| "\n"));
        let other_lines = HashSet::<_>::from_iter(rest.lines().map(str::trim));
        let is_of_rest =
            |line: &str| other_lines.contains(line) || (is_short && rest.contains(line));
        let made = Vec::from_iter(results.lines().filter(|line| !is_of_rest(line.trim())));
        let made = made.join("\n");
        if self
            .texts
            .get(&made)
            .is_none_or(|known| known.secrecy < secret.secrecy)
        {
            self.derived_bytes += made.len();
            self.add(&made, &secret);
        }
    }

    fn find(
        &self,
        text: &str,
        is_wanted: impl Fn(&Secret) -> bool,
    ) -> Vec<(Range<usize>, &Secret)> {
        let mut found = self.texts.find(text);
        found.retain(|(place, secret)| {
            let is_anywhere = secret.secrecy == Secrecy::Certain && place.len() >= SHORTEST;
            is_wanted(secret) && (is_anywhere || shapes::stands_alone(text, place))
        });
        found
    }

    fn mask<'t>(&self, text: &'t str, is_masked: impl Fn(&Secret) -> bool) -> Cow<'t, str> {
        if self.derived_bytes > MAX_DERIVED_BYTES {
            return "<hidden: templates have made too much of the pillar to mask it>".into();
        }
        let mut found = self.find(text, is_masked);
        if found.is_empty() {
            return text.into();
        }
        let (stand_ins, own_words) = (shapes::stand_ins(text), shapes::own_words(text));
        found.retain(|(place, secret)| {
            let is_own = secret.secrecy == Secrecy::Unlikely && lies_in(place, &own_words);
            !(is_own || lies_in(place, &stand_ins))
        });
        replaced(text, &found, |secret| &secret.shown).into()
    }
}

fn lies_in(place: &Range<usize>, sorted: &[Range<usize>]) -> bool {
    let before = &sorted[..sorted.partition_point(|it| it.start <= place.start)];
    before.last().is_some_and(|it| it.end >= place.end)
}

fn replaced(text: &str, found: &[(Range<usize>, &Secret)], by: fn(&Secret) -> &str) -> String {
    let (mut masked, mut done) = (String::new(), 0);
    for (place, secret) in found {
        if place.start >= done {
            masked.extend([&text[done..place.start], by(secret)]);
        }
        done = done.max(place.end);
    }
    masked + &text[done..]
}
