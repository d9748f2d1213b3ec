//! Translates a Python pattern into one that means the same to `fancy-regex`.
//!
//! Every literal character is written out in a form that has no second meaning, because the two
//! dialects disagree about `\<`, `\h`, `{`, `[[`, `&&` and more.

use std::collections::HashMap;
use std::fmt::Write;
use std::str::Chars;

use anyhow::{Context, Result, bail, ensure};

use super::RegexFlags;

pub struct Translation {
    pub pattern: String,
    pub group_names: HashMap<String, usize>,
}

pub fn translate(pattern: &str, flags: RegexFlags) -> Result<Translation> {
    let mut translator = Translator {
        rest: pattern.chars(),
        out: String::new(),
        flags,
        outer_flags: Vec::new(),
        groups: 0,
        group_names: HashMap::new(),
    };
    translator.leading_flags()?;
    let letters = engine_flags(translator.flags);
    write!(translator.out, "(?{letters})")?;
    translator.body()?;
    Ok(Translation {
        pattern: translator.out,
        group_names: translator.group_names,
    })
}

struct Translator<'p> {
    rest: Chars<'p>,
    out: String,
    flags: RegexFlags,
    /// The flags to return to at the end of each open group.
    outer_flags: Vec<RegexFlags>,
    groups: usize,
    group_names: HashMap<String, usize>,
}

/// What a `*`, `+`, `?` or `{}` would apply to.
#[derive(Clone, Copy, PartialEq)]
enum LastPiece {
    /// The start of a group or a branch, or an anchor.
    Nothing,
    Item,
    /// It can still be made lazy or possessive.
    Repeat,
    FinishedRepeat,
}

impl LastPiece {
    fn repeated_by(self, sign: char) -> Result<Self> {
        match (self, sign) {
            (Self::Item, _) => Ok(Self::Repeat),
            (Self::Repeat, '?' | '+') => Ok(Self::FinishedRepeat),
            (Self::Nothing, _) => bail!("nothing to repeat"),
            _ => bail!("multiple repeat"),
        }
    }

    /// After white space or a comment.
    fn set_apart(self) -> Self {
        match self {
            Self::Repeat => Self::FinishedRepeat,
            other => other,
        }
    }
}

enum Escape {
    Literal(char),
    Class(&'static str),
}

impl<'p> Translator<'p> {
    fn eat(&mut self, prefix: &str) -> bool {
        let after = self.rest.as_str().strip_prefix(prefix);
        after.map(|after| self.rest = after.chars()).is_some()
    }

    fn take_until(&mut self, end: char) -> Result<&'p str> {
        let split = self.rest.as_str().split_once(end);
        let (taken, after) = split.with_context(|| format!("missing {end}"))?;
        self.rest = after.chars();
        Ok(taken)
    }

    fn leading_flags(&mut self) -> Result<()> {
        while let Some(after) = self.rest.as_str().strip_prefix("(?")
            && let Some((letters, after)) = after.split_once(')')
            && !letters.is_empty()
            && letters.bytes().all(|letter| letter.is_ascii_alphabetic())
        {
            self.flags = self.flags | parse_flags(letters)?;
            self.rest = after.chars();
        }
        Ok(())
    }

    fn body(&mut self) -> Result<()> {
        let mut last = LastPiece::Nothing;
        while let Some(character) = self.rest.next() {
            last = self.piece(character, last)?;
        }
        ensure!(
            self.outer_flags.is_empty(),
            "missing ), unterminated subpattern"
        );
        Ok(())
    }

    fn piece(&mut self, character: char, last: LastPiece) -> Result<LastPiece> {
        let verbose = self.flags.contains(RegexFlags::VERBOSE);
        match character {
            ' ' | '\t'..='\r' if verbose => return Ok(last.set_apart()),
            '#' if verbose => {
                while self.rest.next().is_some_and(|next| next != '\n') {}
                return Ok(last.set_apart());
            }
            '(' if self.eat("?#") => return self.take_until(')').map(|_| last.set_apart()),
            '(' if self.eat("?P=") => {
                let name = self.take_until(')')?;
                let number = self.group_number(name)?;
                write!(self.out, r"(?:\{number})")?;
            }
            '(' => return self.open_group().map(|()| LastPiece::Nothing),
            ')' => {
                self.flags = self.outer_flags.pop().context("unbalanced parenthesis")?;
                self.out.push(')');
            }
            '\\' if self.anchor() => return Ok(LastPiece::Nothing),
            '\\' => self.escape_outside_class()?,
            '[' => self.class()?,
            '{' if self.counted_repeat()? => return last.repeated_by(character),
            '*' | '+' | '?' => {
                self.out.push(character);
                return last.repeated_by(character);
            }
            // Python's `$` also matches before a last newline.
            '$' if !self.flags.contains(RegexFlags::MULTILINE) => {
                self.out.push_str(r"(?=\n?\z)");
                return Ok(LastPiece::Nothing);
            }
            '$' | '^' | '|' => {
                self.out.push(character);
                return Ok(LastPiece::Nothing);
            }
            '.' => self.out.push(character),
            _ => self.literal(character)?,
        }
        Ok(LastPiece::Item)
    }

    fn literal(&mut self, character: char) -> Result<()> {
        if character.is_alphabetic() {
            self.out.push(character);
        } else {
            write!(self.out, r"\x{{{:x}}}", u32::from(character))?;
        }
        Ok(())
    }

    /// False if the brace is only a character.
    fn counted_repeat(&mut self) -> Result<bool> {
        let text = self.rest.as_str();
        let length = text
            .bytes()
            .take_while(|&byte| byte.is_ascii_digit() || byte == b',')
            .count();
        let (bounds, after) = text.split_at(length);
        if bounds.is_empty() || bounds.matches(',').count() > 1 || !after.starts_with('}') {
            return Ok(false);
        }
        if let Some((least, most)) = bounds.split_once(',')
            && let (Ok(least), Ok(most)) = (least.parse::<u64>(), most.parse())
        {
            ensure!(least <= most, "min repeat greater than max repeat");
        }
        self.rest = after[1..].chars();
        let least = if bounds.starts_with(',') { "0" } else { "" };
        write!(self.out, "{{{least}{bounds}}}")?;
        Ok(true)
    }

    fn open_group(&mut self) -> Result<()> {
        self.outer_flags.push(self.flags);
        let plain = ["?:", "?=", "?!", "?<=", "?<!", "?>"];
        if let Some(opener) = plain.into_iter().find(|opener| self.eat(opener)) {
            write!(self.out, "({opener}")?;
        } else if self.eat("?(") {
            let name = self.take_until(')')?;
            let number = self.group_number(name)?;
            // With no branch, the engine would take it to demand that group.
            let branches = if self.rest.as_str().starts_with(')') {
                "a{0}|a{0}"
            } else {
                ""
            };
            write!(self.out, "(?({number}){branches}")?;
        } else if self.eat("?P<") {
            // Names become numbers: the engine refuses `\1` in a pattern that has named groups.
            let name = self.take_until('>')?;
            self.groups += 1;
            let earlier = self.group_names.insert(name.to_owned(), self.groups);
            ensure!(earlier.is_none(), "redefinition of group name '{name}'");
            self.out.push('(');
        } else if self.eat("?") {
            let letters = self
                .take_until(':')
                .ok()
                .filter(|letters| !letters.contains(')'));
            let letters = letters.context("unknown extension, or flags not at the start")?;
            let (on, off) = letters.split_once('-').unwrap_or((letters, ""));
            self.flags = RegexFlags((self.flags | parse_flags(on)?).0 & !parse_flags(off)?.0);
            write!(self.out, "(?{}:", engine_flags(self.flags))?;
        } else {
            self.groups += 1;
            self.out.push('(');
        }
        Ok(())
    }

    fn group_number(&self, name: &str) -> Result<usize> {
        let number = name.parse().ok().or(self.group_names.get(name).copied());
        number
            .filter(|number| (1..=self.groups).contains(number))
            .with_context(|| format!("invalid group reference {name}"))
    }

    fn anchor(&mut self) -> bool {
        let Some(letter) = ["A", "Z", "b", "B"]
            .into_iter()
            .find(|letter| self.eat(letter))
        else {
            return false;
        };
        let anchor = match (letter, self.flags.contains(RegexFlags::ASCII)) {
            ("A", _) => r"\A",
            ("Z", _) => r"\z",
            ("b", false) => r"\b",
            ("b", true) => "(?-i:(?<=W)(?!W)|(?<!W)(?=W))",
            // Python's never matches in an empty text.
            (_, false) => r"(?:(?!\A\z)\B)",
            (_, true) => r"(?-i:(?<=W)(?=W)|(?!\A\z)(?<!W)(?!W))",
        };
        self.out.push_str(&anchor.replace('W', "[0-9A-Za-z_]"));
        true
    }

    fn escape_outside_class(&mut self) -> Result<()> {
        if let Some(character) = octal_escape(&mut self.rest, false) {
            return self.literal(character);
        }
        let text = self.rest.as_str();
        let digits = text.bytes().take(2).take_while(u8::is_ascii_digit).count();
        if digits > 0 {
            let number = self.group_number(&text[..digits])?;
            self.rest = text[digits..].chars();
            return Ok(write!(self.out, r"(?:\{number})")?);
        }
        let escape = self.escape()?;
        self.emit(escape)
    }

    fn emit(&mut self, escape: Escape) -> Result<()> {
        match escape {
            Escape::Literal(character) => return self.literal(character),
            Escape::Class(class) => self.out.push_str(class),
        }
        Ok(())
    }

    /// The escapes that mean the same inside and outside a character class.
    fn escape(&mut self) -> Result<Escape> {
        let letter = self.rest.next().context("bad escape (end of pattern)")?;
        let ascii = self.flags.contains(RegexFlags::ASCII);
        let class = |narrow, wide| Escape::Class(if ascii { narrow } else { wide });
        Ok(match letter {
            'd' => class("[0-9]", r"\d"),
            'D' => class("[^0-9]", r"\D"),
            'w' => class("[0-9A-Za-z_]", r"\w"),
            'W' => class("[^0-9A-Za-z_]", r"\W"),
            's' => class(r"[\x20\x09-\x0d]", r"[\s\x1c-\x1f]"),
            'S' => class(r"[^\x20\x09-\x0d]", r"[^\s\x1c-\x1f]"),
            'x' | 'u' | 'U' => Escape::Literal(
                hex_escape(letter, &mut self.rest)
                    .with_context(|| format!("incomplete escape \\{letter}"))?,
            ),
            _ => match control_character(letter) {
                Some(control) => Escape::Literal(control),
                None if letter.is_ascii_alphanumeric() => bail!("bad escape \\{letter}"),
                None => Escape::Literal(letter),
            },
        })
    }

    fn class(&mut self) -> Result<()> {
        let opener = if self.eat("^") { "[^" } else { "[" };
        self.out.push_str(opener);
        loop {
            let member = self.class_member()?;
            if !self.rest.as_str().starts_with("-]") && self.eat("-") {
                match (member, self.class_member()?) {
                    (Escape::Literal(low), Escape::Literal(high)) if low <= high => {
                        self.literal(low)?;
                        self.out.push('-');
                        self.literal(high)?;
                    }
                    _ => bail!("bad character range"),
                }
            } else {
                self.emit(member)?;
            }
            if self.eat("]") {
                self.out.push(']');
                return Ok(());
            }
        }
    }

    fn class_member(&mut self) -> Result<Escape> {
        match self.rest.next().context("unterminated character set")? {
            '\\' => match octal_escape(&mut self.rest, true) {
                Some(character) => Ok(Escape::Literal(character)),
                None => self.escape(),
            },
            character => Ok(Escape::Literal(character)),
        }
    }
}

fn parse_flags(letters: &str) -> Result<RegexFlags> {
    letters.chars().try_fold(RegexFlags::NONE, |flags, letter| {
        let flag = "aiLmsux"
            .contains(letter)
            .then(|| RegexFlags::from_name(&letter.to_string()));
        Ok(flags
            | flag
                .flatten()
                .with_context(|| format!("unknown flag {letter}"))?)
    })
}

/// The flags that the engine applies itself, each turned on or off.
fn engine_flags(flags: RegexFlags) -> String {
    let all = [
        ('i', RegexFlags::IGNORECASE),
        ('m', RegexFlags::MULTILINE),
        ('s', RegexFlags::DOTALL),
    ];
    let letters = |wanted: bool| -> String {
        let chosen = all
            .iter()
            .filter(|(_, flag)| flags.contains(*flag) == wanted);
        chosen.map(|(letter, _)| letter).collect()
    };
    format!("{}-{}", letters(true), letters(false))
        .trim_end_matches('-')
        .to_owned()
}

/// The character that `\n`, `\t` and their like stand for.
pub fn control_character(letter: char) -> Option<char> {
    Some(match letter {
        'a' => '\x07',
        'b' => '\x08',
        'f' => '\x0c',
        'n' => '\n',
        'r' => '\r',
        't' => '\t',
        'v' => '\x0b',
        _ => return None,
    })
}

/// Reads the digits after `\x`, `\u` or `\U`.
pub fn hex_escape(letter: char, rest: &mut Chars) -> Option<char> {
    let length = match letter {
        'x' => 2,
        'u' => 4,
        _ => 8,
    };
    let (digits, after) = rest.as_str().split_at_checked(length)?;
    digits
        .bytes()
        .all(|digit| digit.is_ascii_hexdigit())
        .then_some(())?;
    *rest = after.chars();
    char::from_u32(u32::from_str_radix(digits, 16).ok()?)
}

/// Reads an octal escape. Where group numbers exist, one needs a leading zero or three digits.
pub fn octal_escape(rest: &mut Chars, always_octal: bool) -> Option<char> {
    let text = rest.as_str();
    let length = text
        .bytes()
        .take(3)
        .take_while(|digit| matches!(digit, b'0'..=b'7'))
        .count();
    if !(always_octal || length == 3 || text.starts_with('0')) {
        return None;
    }
    let code = u32::from_str_radix(&text[..length], 8).ok()?;
    *rest = text[length..].chars();
    char::from_u32(code)
}
