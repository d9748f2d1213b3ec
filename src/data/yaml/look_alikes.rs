//! Characters that text from a web page brings along. They look like a space, or like nothing.

use crate::data::ParseError;

const NO_BREAK_SPACES: [char; 2] = ['\u{a0}', '\u{202f}'];

fn is_invisible(character: char) -> bool {
    matches!(character, '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}' | '\u{feff}')
}

pub fn are_in(text: &str) -> bool {
    !text.is_ascii()
        && text
            .contains(|character| is_invisible(character) || NO_BREAK_SPACES.contains(&character))
}

/// A no-break space where this line's syntax needs a space.
pub fn false_space(content: &str, line: usize) -> Option<ParseError> {
    let (before, _) = content.split_once(NO_BREAK_SPACES)?;
    let code = u32::from(content[before.len()..].chars().next()?);
    let after_dashes = before.trim_start_matches([' ', '-']);
    let place = match after_dashes.trim_end().strip_suffix(':') {
        _ if before.trim_start().is_empty() => "in the indentation, where YAML allows only spaces",
        _ if after_dashes.is_empty() => "after the dash, where YAML needs a space",
        Some(key) if !key.contains(": ") && before.ends_with(':') => {
            "after the colon, where YAML needs a space"
        }
        _ => return None,
    };
    Some(ParseError::at(
        line,
        format!("a no-break space (U+{code:04X}) {place}"),
    ))
}

/// Other scripts and emoji have a use for these characters, but a name in ASCII has none.
pub fn hidden_in(name: &str, line: u32) -> Option<ParseError> {
    let core = name.trim_matches(NO_BREAK_SPACES);
    let is_hidden = |character: &char| !character.is_ascii();
    let hidden = name.chars().find(is_hidden)?;
    let visible: String = core
        .chars()
        .filter(|character| !is_invisible(*character))
        .collect();
    let code = u32::from(hidden);
    (visible.is_ascii() && !visible.is_empty()).then(|| {
        let cause = format!(
            "an invisible character (U+{code:04X}) makes this another name than it seems; \
             delete it, or write it as \\u{code:04x} between double quotes"
        );
        ParseError::at(line, cause)
    })
}
