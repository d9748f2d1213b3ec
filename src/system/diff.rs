//! Unified diffs, line for line as Python's `difflib` writes them.
//!
//! The diff crates align lines differently, and a state's `changes` must equal Salt's.

use std::fmt::Write;
use std::ops::Range;

use foldhash::HashMap;

/// Unchanged lines shown around each change.
const CONTEXT: usize = 3;

/// The matching is quadratic at worst. After this many steps, what is left is shown as replaced.
const STEP_BUDGET: usize = 20_000_000;

/// The diff of two lists of lines, which keep their own line endings. Empty when they are equal.
pub fn unified(old: &[&str], new: &[&str]) -> String {
    unified_with(old, new, ("", ""), "")
}

/// As [`unified`], with file names in the header and `separator` between the lines of output.
pub fn unified_with(old: &[&str], new: &[&str], names: (&str, &str), separator: &str) -> String {
    let changes = changes(old, new);
    if changes.is_empty() {
        return String::new();
    }
    let mut out = format!("--- {}\n{separator}+++ {}\n", names.0, names.1);
    for hunk in changes.chunk_by(|one, next| next.old.start - one.old.end <= 2 * CONTEXT) {
        let (Some(first), Some(last)) = (hunk.first(), hunk.last()) else {
            continue;
        };
        let before = first.old.start.min(CONTEXT);
        let after = (old.len() - last.old.end).min(CONTEXT);
        let old_span = first.old.start - before..last.old.end + after;
        let new_span = first.new.start - before..last.new.end + after;
        let _ = writeln!(
            out,
            "{separator}@@ -{} +{} @@",
            span(&old_span),
            span(&new_span)
        );
        let mut show = |mark: char, lines: &[&str]| {
            for line in lines {
                let _ = write!(out, "{separator}{mark}{line}");
            }
        };
        let mut shown = old_span.start;
        for change in hunk {
            show(' ', &old[shown..change.old.start]);
            show('-', &old[change.old.clone()]);
            show('+', &new[change.new.clone()]);
            shown = change.old.end;
        }
        show(' ', &old[shown..old_span.end]);
    }
    out
}

fn span(lines: &Range<usize>) -> String {
    match lines.len() {
        0 => format!("{},0", lines.start),
        1 => lines.end.to_string(),
        length => format!("{},{length}", lines.start + 1),
    }
}

/// Lines of the old text, and those that stand in their place in the new.
struct Pair {
    old: Range<usize>,
    new: Range<usize>,
}

/// What is left, in order, when the longest common runs are taken out one by one.
fn changes(old: &[&str], new: &[&str]) -> Vec<Pair> {
    let mut matcher = Matcher::new(old, new);
    let mut changes = Vec::new();
    let mut pending = vec![Pair {
        old: 0..old.len(),
        new: 0..new.len(),
    }];
    while let Some(part) = pending.pop() {
        if part.old.is_empty() && part.new.is_empty() {
            continue;
        }
        let common = matcher.longest_run(&part);
        if common.old.is_empty() {
            changes.push(part);
        } else {
            pending.push(Pair {
                old: common.old.end..part.old.end,
                new: common.new.end..part.new.end,
            });
            pending.push(Pair {
                old: part.old.start..common.old.start,
                new: part.new.start..common.new.start,
            });
        }
    }
    changes
}

struct Matcher<'a> {
    old: &'a [&'a str],
    new: &'a [&'a str],
    /// Where each line occurs in `new`. Very common lines are left out: they never start a run.
    places: HashMap<&'a str, Vec<usize>>,
    steps: usize,
}

impl<'a> Matcher<'a> {
    fn new(old: &'a [&'a str], new: &'a [&'a str]) -> Self {
        let mut places: HashMap<&str, Vec<usize>> = HashMap::default();
        for (place, line) in new.iter().enumerate() {
            places.entry(line).or_default().push(place);
        }
        if new.len() >= 200 {
            places.retain(|_, found| found.len() <= new.len() / 100 + 1);
        }
        Self {
            old,
            new,
            places,
            steps: 0,
        }
    }

    /// The longest run of lines that both sides of `part` have; of several, the earliest.
    fn longest_run(&mut self, part: &Pair) -> Pair {
        let (mut old_start, mut new_start, mut length) = (part.old.start, part.new.start, 0);
        // By place in `new`: the length of the run that ends there and at the previous old line.
        let mut runs: HashMap<usize, usize> = HashMap::default();
        for line in part.old.clone() {
            if self.steps > STEP_BUDGET {
                break;
            }
            let places = self
                .places
                .get(self.old[line])
                .map_or(&[][..], Vec::as_slice);
            self.steps += 1 + places.len();
            let previous = std::mem::take(&mut runs);
            for &place in places.iter().filter(|place| part.new.contains(place)) {
                let run = 1 + place
                    .checked_sub(1)
                    .and_then(|before| previous.get(&before))
                    .unwrap_or(&0);
                runs.insert(place, run);
                if run > length {
                    (old_start, new_start, length) = (line + 1 - run, place + 1 - run, run);
                }
            }
        }
        while old_start > part.old.start
            && new_start > part.new.start
            && self.old[old_start - 1] == self.new[new_start - 1]
        {
            (old_start, new_start, length) = (old_start - 1, new_start - 1, length + 1);
        }
        while old_start + length < part.old.end
            && new_start + length < part.new.end
            && self.old[old_start + length] == self.new[new_start + length]
        {
            length += 1;
        }
        Pair {
            old: old_start..old_start + length,
            new: new_start..new_start + length,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn diff(old: &str, new: &str) -> String {
        let (old, new): (Vec<_>, Vec<_>) = (
            old.split_inclusive('\n').collect(),
            new.split_inclusive('\n').collect(),
        );
        unified(&old, &new)
    }

    #[test]
    fn equal_texts_have_no_diff() {
        assert_eq!(diff("a\nb\n", "a\nb\n"), "");
    }

    #[test]
    fn an_empty_side_starts_at_line_zero() {
        assert_eq!(diff("", "a\n"), "--- \n+++ \n@@ -0,0 +1 @@\n+a\n");
    }

    #[test]
    fn seven_unchanged_lines_split_a_hunk_and_six_do_not() {
        assert_eq!(
            diff("a\n1\n2\n3\n4\n5\n6\nb\n", "A\n1\n2\n3\n4\n5\n6\nB\n")
                .matches("@@ -")
                .count(),
            1
        );
        assert_eq!(
            diff("a\n1\n2\n3\n4\n5\n6\n7\nb\n", "A\n1\n2\n3\n4\n5\n6\n7\nB\n"),
            "--- \n+++ \n@@ -1,4 +1,4 @@\n-a\n+A\n 1\n 2\n 3\n@@ -6,4 +6,4 @@\n 5\n 6\n 7\n-b\n+B\n"
        );
    }
}
