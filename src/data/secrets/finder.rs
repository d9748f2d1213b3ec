//! Finds many texts at once. Templates add to them between any two searches, so it has no
//! automaton that would have to be built again.

use std::collections::BTreeSet;
use std::ops::Range;

use foldhash::HashMap;

/// Texts are told apart by this many bytes before anything is looked up.
const HEAD: usize = 4;
/// A shorter length is a bit of a `u64`. Bit 0 stands for all the others.
const LONG: usize = 64;
const SLOTS: usize = 1 << 16;

pub struct TextFinder<T> {
    texts: HashMap<Box<str>, T>,
    /// By a hash of their head, the lengths of the texts.
    lengths: Vec<u64>,
    /// The same for texts without a whole head, by their first byte.
    short_lengths: [u8; 256],
    /// By their first [`LONG`] bytes.
    long_lengths: HashMap<Box<[u8]>, BTreeSet<usize>>,
}

impl<T> Default for TextFinder<T> {
    fn default() -> Self {
        Self {
            texts: HashMap::default(),
            lengths: vec![0; SLOTS],
            short_lengths: [0; 256],
            long_lengths: HashMap::default(),
        }
    }
}

fn slot_of(bytes: &[u8]) -> Option<usize> {
    let head = u32::from_le_bytes(*bytes.first_chunk::<HEAD>()?);
    Some((head.wrapping_mul(0x9e37_79b1) >> 16) as usize)
}

impl<T> TextFinder<T> {
    pub fn get(&self, text: &str) -> Option<&T> {
        self.texts.get(text)
    }

    pub fn insert(&mut self, text: &str, about: T) {
        let (bytes, length) = (text.as_bytes(), text.len());
        match (slot_of(bytes), bytes.first()) {
            (_, None) => return,
            (None, Some(&first)) => self.short_lengths[usize::from(first)] |= 1 << length,
            (Some(slot), _) if length < LONG => self.lengths[slot] |= 1 << length,
            (Some(slot), _) => {
                self.lengths[slot] |= 1;
                let lengths = self.long_lengths.entry(bytes[..LONG].into());
                lengths.or_default().insert(length);
            }
        }
        self.texts.insert(text.into(), about);
    }

    /// Overlapping ones too: by their start, and of those the longest first.
    pub fn find(&self, text: &str) -> Vec<(Range<usize>, &T)> {
        let mut found = Vec::new();
        for (start, &first) in text.as_bytes().iter().enumerate() {
            let rest = &text.as_bytes()[start..];
            let mut lengths = slot_of(rest).map_or(0, |slot| self.lengths[slot])
                | u64::from(self.short_lengths[usize::from(first)]);
            let mut try_length = |length: usize| {
                let place = start..start + length;
                let about = text.get(place.clone()).and_then(|part| self.get(part));
                found.extend(about.map(|about| (place, about)));
            };
            if lengths & 1 != 0 {
                let long = rest.get(..LONG).and_then(|it| self.long_lengths.get(it));
                (long.into_iter().flatten().rev()).for_each(|&length| try_length(length));
            }
            while lengths > 1 {
                let longest = lengths.ilog2();
                try_length(longest as usize);
                lengths ^= 1 << longest;
            }
        }
        found
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_finds_what_a_plain_search_would() {
        let mut random = fastrand::Rng::with_seed(1);
        let text = String::from_iter((0..400).flat_map(|_| random.choice(['a', 'b', 'é'])));
        let (mut finder, mut parts) = (TextFinder::default(), BTreeSet::new());
        for length in 1..140 {
            let start = random.usize(..300);
            parts.extend(text.get(start..start + length));
        }
        parts.iter().for_each(|part| finder.insert(part, ()));
        let mut expected = Vec::new();
        for (start, _) in text.char_indices() {
            let here = parts
                .iter()
                .rev()
                .filter(|it| text[start..].starts_with(**it));
            expected.extend(here.map(|part| start..start + part.len()));
        }
        let found = Vec::from_iter(finder.find(&text).into_iter().map(|(place, ())| place));
        assert!(expected.iter().any(|place| place.len() > LONG));
        assert_eq!(found, expected);
    }
}
