//! Finding a piece of text among a file's lines without reading the whole file again.

use std::collections::{HashMap, HashSet};

pub struct LineIndex<'a> {
    text: &'a str,
    /// Where each line starts, by its text without white space.
    starts: HashMap<String, Vec<usize>>,
    /// Of the keys of `starts`.
    lengths: HashSet<usize>,
}

impl<'a> LineIndex<'a> {
    pub fn of(text: &'a str) -> Self {
        let (mut starts, mut start) = (HashMap::<String, Vec<usize>>::new(), 0);
        for line in text.split('\n') {
            starts
                .entry(line.split_ascii_whitespace().collect())
                .or_default()
                .push(start);
            start += line.len() + 1;
        }
        let lengths = starts.keys().map(String::len).collect();
        Self {
            text,
            starts,
            lengths,
        }
    }

    pub fn starts_a_line(&self, chunk: &str) -> bool {
        let first_line = chunk.lines().next().unwrap_or_default();
        let starts = self
            .starts
            .get(&String::from_iter(first_line.split_ascii_whitespace()));
        starts
            .into_iter()
            .flatten()
            .any(|&start| self.text[start..].starts_with(chunk))
    }

    /// Whether whole lines consist of the words of `chunk`, with any white space or none between them.
    pub fn holds_words(&self, chunk: &str) -> bool {
        let is_space = |letter: char| letter.is_ascii_whitespace();
        let words: Vec<&str> = chunk.split_ascii_whitespace().collect();
        if words.is_empty() {
            return self.starts.contains_key("");
        }
        let follows = |&start: &usize| {
            let rest = words.iter().try_fold(&self.text[start..], |rest, word| {
                rest.trim_start_matches(is_space).strip_prefix(word)
            });
            rest.is_some_and(|rest| {
                rest.chars()
                    .take_while(|&letter| letter != '\n')
                    .all(is_space)
            })
        };
        let mut first_line = String::new();
        words.iter().any(|word| {
            first_line.push_str(word);
            self.lengths.contains(&first_line.len())
                && self
                    .starts
                    .get(&first_line)
                    .into_iter()
                    .flatten()
                    .any(follows)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::LineIndex;

    #[test]
    fn words_count_only_as_whole_lines() {
        let holds_words = |text, chunk| LineIndex::of(text).holds_words(chunk);
        assert!(holds_words("x\n\t a=  b \r\n\nc\ny", "a = b\nc"));
        assert!(holds_words("a\n= b\n", "a = b"));
        assert!(!holds_words("# a = b\n", "a = b"));
        assert!(!holds_words("a = bc\n", "a = b"));
    }
}
