//! The states by what they can be called.

use std::cell::OnceCell;
use std::cmp::{Ordering, min_by_key};
use std::collections::HashMap;

use crate::engine::compile::Low;
use crate::system::glob;

type Positions<'a> = HashMap<&'a str, Vec<usize>>;

/// Each part is built when a requisite first needs it.
pub struct Index<'a> {
    states: &'a [Low],
    by_id_or_name: OnceCell<Positions<'a>>,
    by_sls: OnceCell<Positions<'a>>,
    sorted_names: OnceCell<SortedNames<'a>>,
    sorted_sls: OnceCell<SortedNames<'a>>,
}

impl<'a> Index<'a> {
    pub fn new(states: &'a [Low]) -> Self {
        Self {
            states,
            by_id_or_name: OnceCell::new(),
            by_sls: OnceCell::new(),
            sorted_names: OnceCell::new(),
            sorted_sls: OnceCell::new(),
        }
    }

    fn build<I: Iterator<Item = &'a str>>(&self, keys: impl Fn(&'a Low) -> I) -> Positions<'a> {
        let mut index: HashMap<_, Vec<usize>> = HashMap::new();
        for (position, low) in self.states.iter().enumerate() {
            for key in keys(low) {
                let positions = index.entry(key).or_default();
                if positions.last() != Some(&position) {
                    positions.push(position);
                }
            }
        }
        index
    }

    /// The states with exactly this ID or name. The module `id` stands for any.
    pub fn called(&self, module: &str, name: &str) -> Vec<usize> {
        let named = self
            .by_id_or_name
            .get_or_init(|| self.build(id_and_name))
            .get(name)
            .into_iter()
            .flatten();
        named
            .copied()
            .filter(|&position| is_of(&self.states[position], module))
            .collect()
    }

    /// An SLS stands also for what was first included through it.
    fn in_sls(&self, sls: &str) -> Vec<usize> {
        let lineage = |low: &'a Low| {
            std::iter::once(&low.sls.name)
                .chain(&low.sls.included_from)
                .map(String::as_str)
        };
        self.by_sls
            .get_or_init(|| self.build(lineage))
            .get(sls)
            .cloned()
            .unwrap_or_default()
    }

    /// In order.
    pub fn matching(&self, module: &str, pattern: &str) -> Vec<usize> {
        let mut found = match (module, glob::has_wildcard(pattern)) {
            ("sls", false) => return self.in_sls(pattern),
            (_, false) => return self.called(module, pattern),
            ("sls", true) => {
                let own_sls = |low: &'a Low| std::iter::once(low.sls.name.as_str());
                let sorted = self
                    .sorted_sls
                    .get_or_init(|| SortedNames::of(self.build(own_sls)));
                return sorted.matching(pattern);
            }
            (_, true) => self
                .sorted_names
                .get_or_init(|| SortedNames::of(self.build(id_and_name)))
                .matching(pattern),
        };
        found.retain(|&position| is_of(&self.states[position], module));
        found
    }
}

/// Names in two orders, so that a glob is tried only on those that start, or end, as it does.
struct SortedNames<'a> {
    positions: Positions<'a>,
    by_start: Vec<&'a str>,
    by_end: Vec<&'a str>,
    /// For a glob that starts and ends with a wildcard: the names that have each three bytes.
    by_trigram: OnceCell<HashMap<&'a [u8], Vec<&'a str>>>,
}

impl<'a> SortedNames<'a> {
    fn of(positions: Positions<'a>) -> Self {
        let mut by_start: Vec<_> = positions.keys().copied().collect();
        by_start.sort_unstable();
        let mut by_end = by_start.clone();
        by_end.sort_unstable_by(|left, right| from_the_end(left, right));
        Self {
            positions,
            by_start,
            by_end,
            by_trigram: OnceCell::new(),
        }
    }

    /// The fewest names among which are all that have the glob's literal text, if it has enough.
    fn containing(&self, pattern: &str) -> Option<&[&'a str]> {
        let literal = pattern.split('[').next()?;
        let by_trigram = self.by_trigram.get_or_init(|| {
            let mut index: HashMap<_, Vec<&str>> = HashMap::new();
            for name in &self.by_start {
                for trigram in name.as_bytes().windows(3) {
                    index.entry(trigram).or_default().push(name);
                }
            }
            index
        });
        let trigrams = literal
            .split(['*', '?'])
            .flat_map(|part| part.as_bytes().windows(3));
        trigrams
            .map(|trigram| by_trigram.get(trigram).map_or(&[][..], Vec::as_slice))
            .min_by_key(|names| names.len())
    }

    fn matching(&self, pattern: &str) -> Vec<usize> {
        let start = pattern.split(['*', '?', '[']).next().unwrap_or_default();
        let starting = &self.by_start[self.by_start.partition_point(|name| *name < start)..];
        let starting = &starting[..starting.partition_point(|name| name.starts_with(start))];

        let end = pattern.rsplit(['*', '?', ']']).next().unwrap_or_default();
        let is_before = |name: &&str| from_the_end(name, end).is_lt();
        let ending = &self.by_end[self.by_end.partition_point(is_before)..];
        let ending = &ending[..ending.partition_point(|name| name.ends_with(end))];

        const FEW: usize = 16;
        let mut candidates = min_by_key(starting, ending, |names| names.len());
        if candidates.len() > FEW
            && let Some(containing) = self.containing(pattern)
        {
            candidates = min_by_key(candidates, containing, |names| names.len());
        }
        let mut found: Vec<_> = candidates
            .iter()
            .filter(|name| glob::matches(pattern, name))
            .flat_map(|name| &self.positions[name])
            .copied()
            .collect();
        found.sort_unstable();
        found.dedup();
        found
    }
}

fn from_the_end(left: &str, right: &str) -> Ordering {
    left.bytes().rev().cmp(right.bytes().rev())
}

pub fn id_and_name(low: &Low) -> impl Iterator<Item = &str> {
    std::iter::once(low.id.as_str()).chain(low.name.as_str())
}

pub fn is_of(low: &Low, module: &str) -> bool {
    module == "id" || low.module == module
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_glob_finds_what_a_scan_finds(
            names in prop::collection::btree_set(r"[abé\[\]]{0,5}", 0..200),
            pattern in r"[abé*?!\[\]]{1,6}",
        ) {
            let numbered = || names.iter().map(String::as_str).zip(0..);
            let sorted = SortedNames::of(numbered().map(|(name, at)| (name, vec![at])).collect());
            let scanned = numbered().filter(|(name, _)| glob::matches(&pattern, name));
            prop_assert_eq!(sorted.matching(&pattern), Vec::from_iter(scanned.map(|(_, at)| at)));
        }
    }
}
