//! The second argument of Python's `re.sub`: text with `\1`, `\g<name>` and escapes.

use anyhow::{Context, Result, bail, ensure};

use super::syntax::{control_character, octal_escape};
use super::{Match, Regex};

#[derive(Debug)]
pub struct RegexReplacement(Vec<Piece>);

#[derive(Debug)]
enum Piece {
    Character(char),
    Group(usize),
}

impl RegexReplacement {
    pub fn parse(template: &str, regex: &Regex) -> Result<RegexReplacement> {
        let mut pieces = Vec::new();
        let mut rest = template.chars();
        while let Some(character) = rest.next() {
            pieces.push(match character {
                '\\' => escape(&mut rest, regex).map_err(|cause| {
                    anyhow::anyhow!("invalid replacement '{template}': {cause}")
                })?,
                _ => Piece::Character(character),
            });
        }
        Ok(RegexReplacement(pieces))
    }

    /// The most bytes that [`RegexReplacement::expand`] adds.
    pub fn size(&self, found: &Match) -> usize {
        let size = |piece: &Piece| match *piece {
            Piece::Character(character) => character.len_utf8(),
            // An empty group is work too.
            Piece::Group(number) => found.group(number).map_or(0, str::len).max(1),
        };
        self.0.iter().map(size).sum()
    }

    /// Python's `match.expand`, appending to `out`.
    pub fn expand(&self, found: &Match, out: &mut String) {
        for piece in &self.0 {
            match *piece {
                Piece::Character(character) => out.push(character),
                Piece::Group(number) => out.push_str(found.group(number).unwrap_or_default()),
            }
        }
    }
}

/// Reads what follows a backslash.
fn escape(rest: &mut std::str::Chars, regex: &Regex) -> Result<Piece> {
    if let Some(character) = octal_escape(rest, false) {
        return Ok(Piece::Character(character));
    }
    let text = rest.as_str();
    let first = text.chars().next().context("bad escape (end of pattern)")?;
    let (number, length) = match first {
        '1'..='9' => {
            let length = text.bytes().take(2).take_while(u8::is_ascii_digit).count();
            (text[..length].parse()?, length)
        }
        'g' => {
            let bracketed = text
                .strip_prefix("g<")
                .and_then(|text| text.split_once('>'));
            let (name, _) = bracketed.context("\\g needs a group name in <>")?;
            let named = regex.0.group_names.get(name).copied();
            let number = name.parse().ok().or(named);
            (
                number.with_context(|| format!("unknown group name '{name}'"))?,
                name.len() + 3,
            )
        }
        _ => {
            let character = match control_character(first) {
                Some(control) => control,
                None if first == '\\' => first,
                None if first.is_ascii_alphabetic() => bail!("bad escape \\{first}"),
                // Python keeps both the backslash and what follows.
                None => return Ok(Piece::Character('\\')),
            };
            rest.next();
            return Ok(Piece::Character(character));
        }
    };
    ensure!(
        number < regex.0.engine.captures_len(),
        "invalid group reference {number}"
    );
    *rest = text[length..].chars();
    Ok(Piece::Group(number))
}
