//! Shell-style patterns, as Python's `fnmatch` and `glob` read them.

use std::fs;
use std::path::{Path, PathBuf};

pub fn has_wildcard(pattern: &str) -> bool {
    pattern.contains(['*', '?', '['])
}

/// Python's `fnmatchcase`: `*` also matches a slash, and an unclosed `[` is itself.
pub fn matches(pattern: &str, text: &str) -> bool {
    let (mut pattern, mut text) = (pattern, text);
    // Only the latest star is ever retried, which keeps the work below pattern times text.
    let mut last_star = None;
    loop {
        if let Some(after_star) = pattern.strip_prefix('*') {
            pattern = after_star;
            last_star = Some((pattern, text));
        } else if let Some(rests) = match_one(pattern, text) {
            (pattern, text) = rests;
        } else if pattern.is_empty() && text.is_empty() {
            return true;
        } else if let Some((after_star, unswallowed)) = last_star
            && let Some((_, shorter)) = split_first(unswallowed)
        {
            (pattern, text) = (after_star, shorter);
            last_star = Some((pattern, text));
        } else {
            return false;
        }
    }
}

fn split_first(text: &str) -> Option<(char, &str)> {
    let mut characters = text.chars();
    Some((characters.next()?, characters.as_str()))
}

/// What is left of both, when the pattern's first element takes the text's first character.
fn match_one<'p, 't>(pattern: &'p str, text: &'t str) -> Option<(&'p str, &'t str)> {
    let (wanted, pattern) = split_first(pattern)?;
    let (found, text) = split_first(text)?;
    if wanted == '['
        && let Some((is_in_class, after_class)) = match_class(pattern, found)
    {
        return is_in_class.then_some((after_class, text));
    }
    (wanted == '?' || wanted == found).then_some((pattern, text))
}

/// `pattern` starts after the `[`. `None` when the class is never closed.
fn match_class(pattern: &str, found: char) -> Option<(bool, &str)> {
    let negated = pattern.strip_prefix('!');
    let body = negated.unwrap_or(pattern);
    // A `]` in first place is a member.
    let (close, _) = body.char_indices().skip(1).find(|(_, c)| *c == ']')?;
    let mut members = &body[..close];
    let mut is_member = false;
    while let Some((low, rest)) = split_first(members) {
        let range_end = rest.strip_prefix('-').and_then(split_first);
        let (high, rest) = range_end.unwrap_or((low, rest));
        is_member |= (low..=high).contains(&found);
        members = rest;
    }
    Some((is_member != negated.is_some(), &body[close + 1..]))
}

/// Python's `sorted(glob.glob(pattern))`: what exists, without hidden names unless asked for.
pub fn expand(pattern: &Path) -> Vec<PathBuf> {
    let mut found = vec![PathBuf::new()];
    for part in pattern {
        match part.to_str().filter(|part| has_wildcard(part)) {
            Some(part) => found = found.iter().flat_map(|at| children(at, part)).collect(),
            None => found.iter_mut().for_each(|path| path.push(part)),
        }
    }
    found.retain(|path| path.symlink_metadata().is_ok());
    found.sort_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
    found
}

fn children(directory: &Path, pattern: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(Path::new(".").join(directory));
    let names = entries.into_iter().flatten().flatten();
    names
        .map(|entry| entry.file_name())
        .filter(|name| {
            let name = name.to_string_lossy();
            (pattern.starts_with('.') || !name.starts_with('.')) && matches(pattern, &name)
        })
        .map(|name| directory.join(name))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_match_as_in_python() {
        for (pattern, text, expected) in [
            ("*", "", true),
            ("a*c", "a/b/c", true),
            ("a*c", "abcd", false),
            ("?", "é", true),
            ("?", "", false),
            ("[a-c]x", "bx", true),
            ("[!a-c]x", "bx", false),
            ("[^a]", "^", true),
            ("[]]", "]", true),
            ("[a-]", "-", true),
            ("[z-a]", "m", false),
            ("[ab", "[ab", true),
            ("A", "a", false),
        ] {
            assert_eq!(matches(pattern, text), expected, "{pattern} on {text}");
        }
    }

    #[test]
    fn many_stars_do_not_explode() {
        assert!(!matches(&"*a".repeat(200), &("a".repeat(400) + "b")));
    }

    #[test]
    fn expansion_is_sorted_and_leaves_hidden_files_out() {
        let directory = tempfile::tempdir().unwrap();
        for name in ["b.conf", "a.conf", ".c.conf", "d.conf~"] {
            fs::write(directory.path().join(name), "").unwrap();
        }
        let expected = ["a.conf", "b.conf"].map(|name| directory.path().join(name));
        assert_eq!(expand(&directory.path().join("*.conf")), expected);
    }
}
