//! Python's regular expressions and replacement templates, run by `fancy-regex`.

mod replacement;
mod syntax;

use std::cell::RefCell;
use std::collections::HashMap;
use std::ops::{BitOr, Range};
use std::sync::Arc;

use anyhow::{Result, anyhow, bail, ensure};
use fancy_regex::{Captures, RegexBuilder, RegexInput, RuntimeError};

use super::limits::{MAX_REGEX_BACKTRACKING, MAX_TEXT_BYTES};
pub use replacement::RegexReplacement;
pub(super) use syntax::{control_character, hex_escape, octal_escape};

/// The flags of Python's `re` module, with the same numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct RegexFlags(pub u32);

impl RegexFlags {
    pub const NONE: RegexFlags = RegexFlags(0);
    pub const IGNORECASE: RegexFlags = RegexFlags(2);
    pub const LOCALE: RegexFlags = RegexFlags(4);
    pub const MULTILINE: RegexFlags = RegexFlags(8);
    pub const DOTALL: RegexFlags = RegexFlags(16);
    pub const UNICODE: RegexFlags = RegexFlags(32);
    pub const VERBOSE: RegexFlags = RegexFlags(64);
    pub const ASCII: RegexFlags = RegexFlags(256);

    /// The flag that Python calls `re.NAME`, in its long or one-letter form and in any case.
    pub fn from_name(name: &str) -> Option<RegexFlags> {
        Some(match name.to_ascii_uppercase().as_str() {
            "NOFLAG" => RegexFlags::NONE,
            "I" | "IGNORECASE" => RegexFlags::IGNORECASE,
            "L" | "LOCALE" => RegexFlags::LOCALE,
            "M" | "MULTILINE" => RegexFlags::MULTILINE,
            "S" | "DOTALL" => RegexFlags::DOTALL,
            "U" | "UNICODE" => RegexFlags::UNICODE,
            "X" | "VERBOSE" => RegexFlags::VERBOSE,
            "A" | "ASCII" => RegexFlags::ASCII,
            _ => return None,
        })
    }

    pub fn contains(self, other: RegexFlags) -> bool {
        self.0 & other.0 == other.0
    }
}

impl BitOr for RegexFlags {
    type Output = RegexFlags;

    fn bitor(self, other: RegexFlags) -> RegexFlags {
        RegexFlags(self.0 | other.0)
    }
}

/// A compiled pattern. Cloning is cheap.
#[derive(Clone, Debug)]
pub struct Regex(Arc<CompiledRegex>);

#[derive(Debug)]
struct CompiledRegex {
    pattern: String,
    engine: fancy_regex::Regex,
    group_names: HashMap<String, usize>,
    /// Whether `\w` and its like were narrowed to ASCII to make the pattern fit.
    is_narrowed: bool,
}

/// One match, with its groups.
#[derive(Debug)]
pub struct Match<'t>(Captures<'t, str>);

impl<'t> Match<'t> {
    /// The byte range of the whole match.
    pub fn range(&self) -> Range<usize> {
        self.0.get(0).map_or(0..0, |whole| whole.range())
    }

    pub fn as_str(&self) -> &'t str {
        self.group(0).unwrap_or_default()
    }

    /// The text of a group, unless it took no part in the match.
    pub fn group(&self, number: usize) -> Option<&'t str> {
        self.0.get(number).map(|group| group.as_str())
    }

    /// Python's `groups()`: every group but the whole match.
    pub fn groups(&self) -> Vec<Option<&'t str>> {
        (1..self.0.len()).map(|number| self.group(number)).collect()
    }
}

/// Templates and tops use one pattern many times, and compiling costs far more than matching.
const REMEMBERED_PATTERNS: usize = 256;

thread_local! {
    static COMPILED: RefCell<HashMap<(String, RegexFlags), Regex>> = RefCell::default();
}

impl Regex {
    pub fn new(pattern: &str) -> Result<Regex> {
        Regex::with_flags(pattern, RegexFlags::NONE)
    }

    pub fn with_flags(pattern: &str, flags: RegexFlags) -> Result<Regex> {
        let key = (pattern.to_owned(), flags);
        if let Some(regex) = COMPILED.with_borrow(|compiled| compiled.get(&key).cloned()) {
            return Ok(regex);
        }
        let regex = Regex::compile(pattern, flags)
            .map_err(|cause| anyhow!("invalid regular expression '{pattern:.200}': {cause}"))?;
        COMPILED.with_borrow_mut(|compiled| {
            if compiled.len() >= REMEMBERED_PATTERNS {
                compiled.clear();
            }
            compiled.insert(key, regex.clone());
        });
        Ok(regex)
    }

    fn compile(pattern: &str, flags: RegexFlags) -> Result<Regex> {
        let translation = syntax::translate(pattern, flags)?;
        let build = |pattern: &str| {
            let built = RegexBuilder::new(pattern)
                .backtrack_limit(MAX_REGEX_BACKTRACKING)
                .build();
            built.map_err(|error| match error {
                // The position would be one in the translation, which the user never sees.
                fancy_regex::Error::ParseError(_, cause) => anyhow!("{cause}"),
                other => anyhow!("{other}"),
            })
        };
        // Unicode's `\w` is so large that the engine refuses even `\w{1,255}`.
        let wide = build(&translation.pattern);
        let is_narrowed = wide.is_err();
        let engine = wide
            .or_else(|_| build(&syntax::translate(pattern, flags | RegexFlags::ASCII)?.pattern))?;
        Ok(Regex(Arc::new(CompiledRegex {
            pattern: pattern.to_owned(),
            engine,
            group_names: translation.group_names,
            is_narrowed,
        })))
    }

    fn check_text(&self, text: &str) -> Result<()> {
        ensure!(
            !self.0.is_narrowed || text.is_ascii(),
            "the regular expression '{}' is too large for text outside ASCII",
            self.as_str()
        );
        Ok(())
    }

    /// The pattern as the user wrote it.
    pub fn as_str(&self) -> &str {
        &self.0.pattern
    }

    /// Whether Python's `re.search` would find a match.
    pub fn is_found_in(&self, text: &str) -> Result<bool> {
        self.check_text(text)?;
        self.0
            .engine
            .is_match(text)
            .map_err(|error| self.gave_up(error))
    }

    /// Whether Python's `re.match` would succeed: the match must start at the first character.
    pub fn matches_start(&self, text: &str) -> Result<bool> {
        Ok(self.match_start(text)?.is_some())
    }

    /// Python's `re.search`.
    pub fn search<'t>(&self, text: &'t str) -> Result<Option<Match<'t>>> {
        self.check_text(text)?;
        self.run(RegexInput::new(text))
    }

    /// Python's `re.match`.
    pub fn match_start<'t>(&self, text: &'t str) -> Result<Option<Match<'t>>> {
        self.check_text(text)?;
        self.run(RegexInput::new(text).anchored(true))
    }

    /// Python's `re.finditer`. Unlike Rust's, it allows an empty match right after another match.
    pub fn find_iter<'t>(&self, text: &'t str) -> impl Iterator<Item = Result<Match<'t>>> {
        let mut next_start = Some(0);
        std::iter::from_fn(move || {
            let start = next_start.take()?;
            let found = match start {
                0 => self.search(text),
                _ => self.run(RegexInput::new(text).from_pos(start)),
            };
            let found = found.transpose()?;
            if let Ok(found) = &found {
                let range = found.range();
                next_start = if range.is_empty() {
                    text[range.end..]
                        .chars()
                        .next()
                        .map(|next| range.end + next.len_utf8())
                } else {
                    Some(range.end)
                };
            }
            Some(found)
        })
    }

    /// Python's `re.subn`: the new text and the number of replacements. A `count` of 0 means all.
    pub fn replace(&self, text: &str, template: &str, count: usize) -> Result<(String, usize)> {
        let replacement = RegexReplacement::parse(template, self)?;
        let most = if count == 0 { usize::MAX } else { count };
        let mut replaced = String::with_capacity(text.len());
        let (mut copied, mut added, mut replacements) = (0, 0, 0);
        for found in self.find_iter(text).take(most) {
            let found = found?;
            replaced.push_str(&text[copied..found.range().start]);
            added += replacement.size(&found);
            if added > text.len() + MAX_TEXT_BYTES {
                bail!(
                    "replacing '{}' adds more than the limit of {MAX_TEXT_BYTES} bytes",
                    self.as_str()
                );
            }
            replacement.expand(&found, &mut replaced);
            copied = found.range().end;
            replacements += 1;
        }
        replaced.push_str(&text[copied..]);
        Ok((replaced, replacements))
    }

    fn run<'t>(&self, input: RegexInput<'t, str>) -> Result<Option<Match<'t>>> {
        let found = self.0.engine.captures_input(input);
        Ok(found.map_err(|error| self.gave_up(error))?.map(Match))
    }

    fn gave_up(&self, error: fancy_regex::Error) -> anyhow::Error {
        let pattern = self.as_str();
        match error {
            fancy_regex::Error::RuntimeError(RuntimeError::BacktrackLimitExceeded) => anyhow!(
                "the regular expression '{pattern}' needs more than the limit of \
                 {MAX_REGEX_BACKTRACKING} backtracking steps"
            ),
            other => anyhow!("the regular expression '{pattern}' failed: {other}"),
        }
    }
}

/// Python's `re.escape`.
pub fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if "()[]{}?*+-|^$\\.&~# \t\n\r\x0b\x0c".contains(character) {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn substitutions_agree_with_python() {
        // Pattern, template, text, and what Python 3.11's re.sub gives.
        let cases = [
            ("x*", "-", "abxd", "-a-b--d-"),
            ("a$", "X", "a\na\n", "a\nX\n"),
            ("(?m)a$", "X", "a\na\n", "X\nX\n"),
            (r"a\Z", "X", "a\na\n", "a\na\n"),
            (
                r"(?P<k>\w+)=(\d)\2",
                r"\g<k>:\2\g<0>$1",
                "a=11",
                "a:1a=11$1",
            ),
            (r"(a)|b", r"[\1]", "ab", "[a][]"),
            (r"\<a\>{x}", r"\n\\\.", "<a>{x}", "\n\\\\."),
            (r"[][&&~~]+", "_", "a[]&~b", "a_b"),
            (r"[^]a-]", "_", "]a-b", "]a-_"),
            (r"a{,2}b", "_", "aaab", "a_"),
            ("(?x) a \\  b # note\n [ #]", "_", "a b#", "_"),
            (r"\101\x42\u0043\0?", r"\101", "ABC", "A"),
            (r"(?a)\w+", "_", "aéb", "_é_"),
            (r"(?i)(?#note)(?<=É)(?P<n>a)(?P=n)", "_", "éaA", "é_"),
        ];
        for (pattern, template, text, expected) in cases {
            let (replaced, _) = Regex::new(pattern)
                .unwrap()
                .replace(text, template, 0)
                .unwrap();
            assert_eq!(replaced, expected, "{pattern}");
        }
    }

    #[test]
    fn what_python_rejects_is_rejected() {
        for pattern in [
            r"\h", r"\p{L}", "(a", "a)", "[a", "*a", "[z-a]", r"\1", "a\\", r"[\w-.]",
        ] {
            assert!(Regex::new(pattern).is_err(), "{pattern}");
        }
        let regex = Regex::new("(a)").unwrap();
        for template in [r"\2", r"\q", r"\g<x>", "\\"] {
            assert!(regex.replace("b", template, 0).is_err(), "{template}");
        }
    }

    #[test]
    fn match_is_anchored_at_the_start_only() {
        let regex = Regex::with_flags("b|a", RegexFlags::MULTILINE).unwrap();
        assert!(regex.matches_start("ax").unwrap());
        assert!(!regex.matches_start("x\nb").unwrap());
        assert!(regex.is_found_in("x\nb").unwrap());
    }

    #[test]
    fn runaway_backtracking_names_the_limit() {
        let regex = Regex::new(r"^(a|a|aa)+\1b(?=c)").unwrap();
        let error = regex.search(&format!("{}b", "a".repeat(60))).unwrap_err();
        assert!(error.to_string().contains("backtracking steps"), "{error}");
    }
}
